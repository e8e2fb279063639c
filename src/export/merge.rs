//! Makes one list of the incidents of several shards. A shared cause has the same id on each, and is listed once.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::collections::hash_map::Entry;

use crate::model::record::{Family, IncidentRecord, WholeIncident};
use crate::model::{Name, Status, timestamp};

/// That of the database's lists.
fn order(record: &IncidentRecord) -> impl Ord + use<> {
    (record.closed.is_some(), Reverse(timestamp(&record.opened)), record.id.clone())
}

pub fn records(parts: Vec<Vec<IncidentRecord>>) -> Vec<IncidentRecord> {
    list(parts, |record| record, record)
}

/// A parent keeps at most `most_children`.
pub fn families(parts: Vec<Vec<Family>>, most_children: usize) -> Vec<Family> {
    let family = |a: Family, b: Family| {
        let mut children = records(vec![a.children, b.children]);
        children.truncate(most_children);
        Family { record: record(a.record, b.record), children, count: a.count + b.count }
    };
    list(parts, |family| &family.record, family)
}

pub fn incident(a: WholeIncident, b: WholeIncident) -> WholeIncident {
    let details = if speaks_for_both(&a.record, &b.record) { a.details } else { b.details };
    WholeIncident { record: record(a.record, b.record), details }
}

fn list<T>(mut parts: Vec<Vec<T>>, record_of: fn(&T) -> &IncidentRecord, merge: impl Fn(T, T) -> T) -> Vec<T> {
    if parts.len() == 1 {
        return parts.swap_remove(0);
    }
    let mut by_id: HashMap<Name, T> = HashMap::new();
    for item in parts.into_iter().flatten() {
        match by_id.entry(record_of(&item).id.clone()) {
            Entry::Vacant(place) => drop(place.insert(item)),
            Entry::Occupied(place) => {
                let (id, known) = place.remove_entry();
                by_id.insert(id, merge(known, item));
            }
        }
    }
    let mut all: Vec<T> = by_id.into_values().collect();
    all.sort_by_cached_key(|item| order(record_of(item)));
    all
}

/// The one that is open, or ended last; and then the larger. Every shard makes the same choice.
fn speaks_for_both(a: &IncidentRecord, b: &IncidentRecord) -> bool {
    let weight = |it: &IncidentRecord| (it.closed.is_none(), it.closed.clone(), it.groups.len(), it.groups.clone());
    weight(a) >= weight(b)
}

fn record(a: IncidentRecord, b: IncidentRecord) -> IncidentRecord {
    let (mut whole, other) = if speaks_for_both(&a, &b) { (a, b) } else { (b, a) };
    whole.groups.extend(other.groups);
    whole.groups.sort_unstable();
    whole.groups.dedup();
    whole.group.take_if(|group| Some(&*group) != other.group.as_ref());
    whole.topic.take_if(|topic| Some(&*topic) != other.topic.as_ref());
    whole.labels.retain(|name, value| other.labels.get(name) == Some(value));
    whole.opened = whole.opened.min(other.opened);
    whole.peak_lag = whole.peak_lag.saturating_add(other.peak_lag);
    if other.status == Status::Err.label() {
        whole.status = other.status;
    }
    whole
}
