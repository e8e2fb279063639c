//! The incidents that stand for others: those of a shared cause, of one group, or of alarms that came together.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use super::family::Family;
use super::incidents::{GroupKey, take_up};
use super::open::Open;
use super::output::Output;
use super::subject::Subject;
use crate::assess::attention::Call;
use crate::config::Notifier;
use crate::export::explain::{explain, explain_left};
use crate::export::words::rfc3339;
use crate::model::explanation::Explanation;
use crate::model::record::{Details, IncidentKind, IncidentRecord};
use crate::model::{AlarmKey, Ending, Name, Report, SharedCause, Timestamp};
use crate::plumbing::hash::short_hash;

/// How the key of each kind of parent begins. It is saved.
const OF_SHARED_CAUSE: &str = "shared/";
const OF_GROUP: &str = "group/";
const OF_ALARMS: &str = "alarms/";
const CLOSED_KEPT: usize = 100;

#[derive(Clone, Copy)]
pub struct Children<'a> {
    pub groups: &'a BTreeMap<GroupKey, Box<Open>>,
    pub alarms: &'a BTreeMap<AlarmKey, Box<Open>>,
}

impl<'a> Children<'a> {
    pub fn of_group(self, group: &'a str) -> impl Iterator<Item = &'a Open> {
        self.groups.range((group.into(), None)..).take_while(move |(key, _)| key.0 == group).map(|(_, open)| &**open)
    }

    /// For the end of a shared cause, which must not read as an all-clear for the groups that have outlasted it.
    pub fn left_in_trouble(self, report: &Report, record: &IncidentRecord) -> Option<Explanation> {
        let is_in_trouble = |group: &&str| self.of_group(group).any(|open| matches!(open.call, Call::Trouble(_)));
        let left: Vec<&str> =
            record.shared_cause().iter().flat_map(|_| record.all_groups()).filter(is_in_trouble).collect();
        (!left.is_empty()).then(|| explain_left(report, record, &left))
    }
}

pub struct Parents {
    cluster: Name,
    pub open: BTreeMap<Name, Box<Open>>,
    /// As the last report had them.
    causes: BTreeMap<Name, Arc<SharedCause>>,
    /// The keys of the latest shared causes that have closed. One that opens again needs another id.
    closed: VecDeque<Name>,
    /// Those with news of a child.
    touched: BTreeSet<Name>,
    notifiers: Vec<Arc<Notifier>>,
}

impl Parents {
    pub fn new(cluster: Name) -> Self {
        Self {
            cluster,
            open: BTreeMap::new(),
            causes: BTreeMap::new(),
            closed: VecDeque::new(),
            touched: BTreeSet::new(),
            notifiers: Vec::new(),
        }
    }

    pub fn take_up(&mut self, open: Open) -> Option<Open> {
        let key = open.progress.key.clone();
        self.touched.insert(key.clone());
        take_up(&mut self.open, key, open)
    }

    pub fn touch(&mut self, child: &Open) {
        self.touched.extend(child.parent_key().cloned());
    }

    /// For a child that has ended, or has gone to another parent.
    pub fn lose(&mut self, child: &Open, ending: Ending) {
        self.touch(child);
        if let Some(parent) = child.parent_key().and_then(|key| self.open.get_mut(key)) {
            let is_as_the_others = ending == Ending::Merged || parent.progress.ending.is_none_or(|it| it == ending);
            parent.progress.ending = Some(if is_as_the_others { ending } else { Ending::Ended });
        }
    }

    /// A kill can come between the saving of a child and that of its parent.
    pub fn forget_if_lost(&self, child: &mut Open) {
        if child.parent_key().is_some_and(|key| !self.open.contains_key(key)) {
            child.progress.parent = None;
            child.record.parent = None;
        }
    }

    /// Whether a notifier hears of a child's changes from this parent.
    pub fn speaks_to(&self, key: &str, notifier: &str) -> bool {
        key.starts_with(OF_SHARED_CAUSE)
            || self.open.get(key).is_some_and(|it| it.progress.heard.contains_key(notifier))
    }

    /// Gives the incident of a group the parent that it should have now. Returns whether that is another.
    pub fn place(&mut self, child: &mut Open, subject: Subject<'_>) -> bool {
        let Subject { group, report, .. } = subject;
        self.forget_if_lost(child);
        let present = child.parent_key().map(Name::as_str);
        let topics_in_trouble =
            || group.topics.iter().filter(|it| it.verdict.cause.is_some() || it.notes.symptom.is_some());
        let wanted = match (&group.shared, present) {
            (Some(shared), _) => Some(Name::from(format!("{OF_SHARED_CAUSE}{}", shared.id))),
            // What only recovers stays with its cause.
            (None, Some(key)) if key.starts_with(OF_GROUP) || Call::of(subject.verdict()) == Call::None => {
                return false;
            }
            (None, _) => topics_in_trouble().nth(1).map(|_| format!("{OF_GROUP}{}", group.name).into()),
        };
        if let Some((key, shared)) = wanted.as_ref().zip(group.shared.as_ref()) {
            let known = self.causes.insert(key.clone(), Arc::clone(shared));
            if known.is_none_or(|known| (known.kind, &known.subject) != (shared.kind, &shared.subject)) {
                self.touched.insert(key.clone());
            }
        }
        if wanted.as_deref() == present {
            return false;
        }
        let former = child.parent_key().filter(|key| key.starts_with(OF_GROUP)).cloned();
        self.lose(child, if former.is_some() { Ending::Merged } else { Ending::Ended });
        self.adopt(child, wanted, report.observed.wall);
        if let Some(former) = former.and_then(|key| self.open.get_mut(&key)) {
            former.record.parent.clone_from(&child.record.parent);
        }
        true
    }

    pub fn place_in_batch(&mut self, alarm: &mut Open, now: Timestamp) {
        self.adopt(alarm, Some(format!("{OF_ALARMS}{}/{now}", alarm.record.cause).into()), now);
    }

    fn adopt(&mut self, child: &mut Open, key: Option<Name>, now: Timestamp) {
        if let Some(key) = key.as_ref().filter(|key| !self.open.contains_key(*key)) {
            self.open.insert(key.clone(), Box::new(self.new_parent(key, now)));
        }
        child.record.parent = key.as_ref().and_then(|key| self.open.get(key)).map(|parent| parent.record.id.clone());
        child.progress.parent = key;
    }

    /// Replicas see an onset at different times, so no time goes into the key that receivers compare. Shards agree on
    /// a cause, and so give it one id, by which their lists are merged.
    fn new_parent(&self, key: &Name, now: Timestamp) -> Open {
        let has_onset = self.causes.get(key).is_some_and(|cause| cause.onset.is_some());
        let timeless =
            key.rsplit_once('/').filter(|_| has_onset || key.starts_with(OF_ALARMS)).map_or(&**key, |it| it.0);
        let (cluster, opened) = (self.cluster.clone(), rfc3339(now).into());
        let record = IncidentRecord { kind: IncidentKind::Parent, cluster, opened, ..IncidentRecord::default() };
        let mut parent = Open::new(record.clone(), &timeless.into(), now);
        // Two that are open together must differ, or the end of one would resolve both.
        for number in 2.. {
            if timeless == key || self.open.values().all(|other| other.record.key != parent.record.key) {
                break;
            }
            parent = Open::new(record.clone(), &serde_json::json!([timeless, number]), now);
        }
        if has_onset && !self.closed.contains(key) {
            parent.record.id = short_hash(&serde_json::json!([self.cluster, key]).to_string()).into();
        }
        parent.progress.key = key.clone();
        parent
    }

    /// Updates those that were touched, and closes those that have no open child left.
    pub fn follow(&mut self, report: &Report, all: Children<'_>, output: &mut Output<'_>) {
        let has_same_notifiers = self.notifiers.iter().map(Arc::as_ptr).eq(output.notifiers.iter().map(Arc::as_ptr));
        if !has_same_notifiers {
            self.notifiers.clone_from(&output.notifiers);
            self.touched.extend(self.open.keys().cloned());
        }
        let mut families: BTreeMap<Name, Vec<&Open>> =
            std::mem::take(&mut self.touched).into_iter().map(|key| (key, Vec::new())).collect();
        if families.is_empty() {
            return;
        }
        for child in all.groups.values().chain(all.alarms.values()) {
            child.parent_key().and_then(|key| families.get_mut(key)).into_iter().for_each(|it| it.push(child));
        }
        for (key, children) in families {
            let Some(mut parent) = self.open.remove(&key) else { continue };
            let now = parent.time_at(report.observed);
            let group = key.strip_prefix(OF_GROUP).and_then(|name| report.present_or_absent_group(name));
            if children.is_empty() {
                if self.causes.remove(&key).is_some() {
                    self.closed.truncate(CLOSED_KEPT - 1);
                    self.closed.push_front(key.clone());
                }
                let ending = parent.progress.ending.unwrap_or(Ending::Ended);
                let of_group = group.map(|group| explain(&self.cluster, report, group));
                let last_words =
                    |record: &IncidentRecord| of_group.clone().or_else(|| all.left_in_trouble(report, record));
                parent.close_with(ending, last_words, Details::default(), now, output);
                continue;
            }
            let shared = self.causes.get(&key).map(Arc::as_ref);
            // Its cause is known again with the first report that shows a child.
            if shared.is_some() || !key.starts_with(OF_SHARED_CAUSE) {
                let family =
                    Family { cluster: &self.cluster, report, children, shared, group, all, others: &self.open };
                family.update(&mut parent, output);
            }
            self.open.insert(key, parent);
        }
    }
}
