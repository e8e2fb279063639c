//! A parent and its open children: what it records of them, and what each notifier hears.

use std::collections::{BTreeMap, BTreeSet};

use super::open::Open;
use super::output::Output;
use super::parents::Children;
use crate::assess::attention::Call;
use crate::config::Notifier;
use crate::export::explain::{explain, explain_alarms, explain_shared};
use crate::export::notification::Change;
use crate::export::words::rfc3339;
use crate::model::explanation::Explanation;
use crate::model::record::{Details, IncidentKind, IncidentRecord};
use crate::model::{Ending, GroupReport, Name, Report, SharedCause, SharedKind, Status};
use crate::state::Heard;

pub struct Family<'a> {
    pub cluster: &'a str,
    pub report: &'a Report,
    /// There is at least one.
    pub children: Vec<&'a Open>,
    /// What they have in common, unless they are alarms.
    pub shared: Option<&'a SharedCause>,
    pub group: Option<&'a GroupReport>,
    pub all: Children<'a>,
    /// The other parents.
    pub others: &'a BTreeMap<Name, Box<Open>>,
}

fn is_err(status: &str) -> bool {
    status == Status::Err.label()
}

/// What all have, if that is the same.
fn common<'a>(mut values: impl Iterator<Item = &'a Option<String>>) -> Option<String> {
    let first = values.next()?;
    first.clone().filter(|_| values.all(|other| other == first))
}

impl Family<'_> {
    pub fn update(&self, parent: &mut Open, output: &mut Output<'_>) {
        let is_recovering = self.children.iter().all(|child| child.call == Call::None);
        let keeps_summary = is_recovering && !parent.record.summary.is_empty();
        let before = std::mem::take(&mut parent.record);
        let present = self.record(&before, &self.children);
        let explanation = self.explanation(&present, &self.children);
        parent.record = self.merged(before, present);
        if !keeps_summary {
            parent.record.summary.clone_from(&explanation.summary);
        }
        parent.progress.explained_at = parent.latest_time();
        for notifier in output.notifiers.clone() {
            self.announce(parent, &notifier, output);
        }
        // A large cluster can have thousands of leftover groups, whose own incidents say all that there is.
        let is_leftover = self.children.iter().all(|child| child.record.onset.is_none());
        let details =
            Details { explanation: (!keeps_summary && !is_leftover).then_some(explanation), ..Details::default() };
        output.store(parent, details, None);
    }

    /// The parent as if it had only these children, and no past.
    fn record(&self, parent: &IncidentRecord, children: &[&Open]) -> IncidentRecord {
        let records = || children.iter().map(|child| &child.record);
        let worst = children.iter().max_by_key(|child| (is_err(&child.progress.status), child.call != Call::None));
        let first = records().min_by_key(|record| record.since());
        let mut labels = first.map(|record| record.labels.clone()).unwrap_or_default();
        labels.retain(|name, value| records().all(|record| record.labels.get(name) == Some(value)));
        let groups: BTreeSet<&String> = records().filter_map(|record| record.group.as_ref()).collect();
        let own_cause = || worst.map(|child| child.record.cause.clone()).unwrap_or_default();
        let own_onset = || first.and_then(|record| record.onset.clone());
        IncidentRecord {
            id: parent.id.clone(),
            key: parent.key.clone(),
            kind: IncidentKind::Parent,
            cluster: parent.cluster.clone(),
            group: common(records().map(|record| &record.group)),
            groups: groups.into_iter().cloned().collect(),
            topic: common(records().map(|record| &record.topic)),
            status: worst.map(|child| child.progress.status.as_str().into()).unwrap_or_default(),
            cause: self.shared.map_or_else(own_cause, |shared| shared.kind.label().into()),
            subject: self.shared.map(|shared| shared.subject.to_string()),
            labels,
            onset: self.shared.and_then(|shared| shared.onset).map(rfc3339).or_else(own_onset),
            earliest_onset: first.filter(|_| self.shared.is_none()).and_then(|record| record.earliest_onset.clone()),
            opened: parent.opened.clone(),
            peak_lag: records().map(|record| record.peak_lag).fold(0, i64::saturating_add),
            ..IncidentRecord::default()
        }
    }

    /// With the children that it had before.
    fn merged(&self, before: IncidentRecord, mut present: IncidentRecord) -> IncidentRecord {
        if before.status.is_empty() {
            return present;
        }
        present.labels.retain(|name, value| before.labels.get(name) == Some(value));
        let groups: BTreeSet<String> = before.groups.into_iter().chain(present.groups).collect();
        IncidentRecord {
            group: common([&before.group, &present.group].into_iter()),
            topic: common([&before.topic, &present.topic].into_iter()),
            groups: groups.into_iter().collect(),
            status: if is_err(&before.status) { before.status } else { present.status },
            onset: before.onset,
            earliest_onset: before.earliest_onset,
            peak_lag: before.peak_lag.max(present.peak_lag),
            summary: before.summary,
            ..present
        }
    }

    fn explanation(&self, record: &IncidentRecord, children: &[&Open]) -> Explanation {
        let is_recovering = children.iter().all(|child| child.call == Call::None);
        let explanation = match (self.shared, self.group) {
            (Some(shared), _) => explain_shared(self.report, shared, record, is_recovering),
            (None, Some(group)) => explain(self.cluster, self.report, group),
            (None, None) => {
                let summaries: Vec<&str> = children.iter().map(|child| child.record.summary.as_str()).collect();
                explain_alarms(
                    self.report,
                    record,
                    &summaries,
                    children.first().map_or("", |it| &it.progress.next_step),
                )
            }
        };
        Explanation { status: Some(record.status.to_string()), ..explanation }
    }

    fn announce(&self, parent: &mut Open, notifier: &Notifier, output: &mut Output<'_>) {
        let is_wanted = |child: &&Open| {
            let causes = [&child.record.cause, &parent.record.cause];
            child.call.is_for(notifier) && causes.iter().any(|cause| notifier.matches(&child.record, cause))
        };
        let heard = parent.progress.heard.get(&notifier.key);
        let was_told_of = |child: &Open| {
            let has_group =
                |heard: &Heard| child.record.group.as_ref().is_none_or(|it| heard.groups.binary_search(it).is_ok());
            heard.is_some_and(has_group) && notifier.matches_but_for_cause(&child.record) && !child.progress.is_muted
        };
        let children: Vec<&Open> =
            self.children.iter().copied().filter(|it| is_wanted(it) || was_told_of(it)).collect();
        let is_only_muted =
            || self.children.iter().any(|it| it.progress.is_muted && notifier.matches_but_for_cause(&it.record));
        let record = self.record(&parent.record, &children);
        let state = self.state(&record, &children);
        let change = match heard {
            None if children.iter().all(|child| self.has_heard(child, &notifier.key)) => return,
            None => Some(Change::Opened),
            Some(_) if children.is_empty() && is_only_muted() => None,
            Some(_) if children.is_empty() => Some(Change::Closed),
            Some(heard) => (heard.state != state).then_some(Change::Changed),
        };
        let known = heard.into_iter().flat_map(|heard| &heard.groups);
        let groups: BTreeSet<&String> = known.chain(&record.groups).collect();
        let mut now_heard = Heard {
            state,
            groups: groups.into_iter().cloned().collect(),
            summary: heard.map(|heard| heard.summary.clone()).unwrap_or_default(),
        };
        let to = std::slice::from_ref(&notifier.key);
        parent.progress.sequence += u32::from(change.is_some());
        match change {
            Some(Change::Closed) => {
                let ending = parent.progress.ending.unwrap_or(Ending::Ended).label().into();
                let record = IncidentRecord { ending: Some(ending), ..now_heard.record(&parent.record) };
                output.queue(
                    Change::Closed,
                    parent,
                    &record,
                    self.all.left_in_trouble(self.report, &record).as_ref(),
                    to,
                );
                parent.progress.heard.remove(&notifier.key);
                return;
            }
            Some(change) => {
                let explanation = self.explanation(&record, &children);
                if children.iter().any(|child| child.call != Call::None) {
                    now_heard.summary.clone_from(&explanation.summary);
                }
                output.queue(change, parent, &record, Some(&explanation), to);
            }
            None => {}
        }
        parent.progress.heard.insert(notifier.key.clone(), now_heard);
    }

    /// A notifier hears when this changes, and not when one more group joins.
    fn state(&self, record: &IncidentRecord, children: &[&Open]) -> String {
        let causes: BTreeSet<&str> = match self.shared {
            Some(shared) => [shared.kind.label(), &shared.subject].into(),
            None => children.iter().map(|child| child.record.cause.as_str()).collect(),
        };
        format!("{} {}", record.status, Vec::from_iter(causes).join(" "))
    }

    /// Whether it has been told of this trouble without the parent: on any of the group's topics, or of its writer.
    fn has_heard(&self, child: &Open, notifier: &str) -> bool {
        let is_as_bad = |other: &Open| is_err(&other.progress.told_status) || !is_err(&child.progress.status);
        let is_same_trouble = |other: &Open| other.record.cause == child.record.cause && is_as_bad(other);
        let has_parent_told = |other: &Open| {
            other
                .parent_key()
                .and_then(|key| self.others.get(key))
                .is_some_and(|it| it.progress.heard.contains_key(notifier))
        };
        let writer = self.shared.filter(|shared| shared.kind == SharedKind::Upstream).map(|shared| &*shared.subject);
        let own_group = child.record.group.as_deref().filter(|_| child.record.kind == IncidentKind::Group);
        let mut own = own_group.into_iter().flat_map(|group| self.all.of_group(group));
        let mut writers = writer.into_iter().flat_map(|writer| self.all.of_group(writer));
        own.any(|other| other.has_told(notifier) && is_same_trouble(other))
            || writers.any(|other| other.has_told(notifier) || has_parent_told(other))
    }
}
