//! Turns one report after another into incidents that open, change and close.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashSet};

use super::Services;
use super::alarms::OpenAlarms;
use super::open::Open;
use super::output::Output;
use super::parents::{Children, Parents};
use super::subject::{Kinship, Subject};
use crate::assess::{History, attention};
use crate::model::record::{Details, IncidentKind, IncidentRecord};
use crate::model::{Ending, GroupReport, Millis, Name, Report, TopicLag};
use crate::state::{Progress, Write};

/// A large cluster can have thousands of leftover groups. In memory, past this many open incidents, those of groups
/// that have never been seen alive are only listed.
const MOST_DETAILED_IN_MEMORY: usize = 100;
/// Past this many, such a group is listed on only one of its topics, unless a notifier could want to hear of the others.
const MOST_COMPLETE_IN_MEMORY: usize = 500;

/// A group, and a topic unless the incident has none.
pub type GroupKey = (Name, Option<Name>);

pub struct OpenIncidents {
    cluster: Name,
    services: Services,
    groups: BTreeMap<GroupKey, Box<Open>>,
    alarms: OpenAlarms,
    parents: Parents,
    has_unsaved: bool,
    /// Until the first notification that waits for a shared cause is due.
    pub shortest_wait: Option<Millis>,
}

impl OpenIncidents {
    pub fn new(cluster: Name, services: Services) -> Self {
        Self {
            alarms: OpenAlarms::new(cluster.clone()),
            parents: Parents::new(cluster.clone()),
            cluster,
            services,
            groups: BTreeMap::new(),
            has_unsaved: false,
            shortest_wait: None,
        }
    }

    /// Takes up those that are open in the database, newest first. One that another has replaced is closed.
    pub fn take_up(&mut self, saved: Vec<(IncidentRecord, Progress)>) -> Vec<Write> {
        let mut output = Output::new(&self.services);
        for (record, progress) in saved {
            let open = Open::restored(record, progress);
            let replaced = match open.record.kind {
                IncidentKind::Parent => self.parents.take_up(open),
                IncidentKind::Alarm => self.alarms.take_up(open),
                IncidentKind::Group => {
                    let group = open.record.group.as_deref().unwrap_or_default().into();
                    take_up(&mut self.groups, (group, open.record.topic.as_deref().map(Into::into)), open)
                }
            };
            replaced.into_iter().for_each(|open| close_unseen(open, &mut output));
        }
        output.writes
    }

    fn all(&mut self) -> impl Iterator<Item = &mut Open> {
        let others = self.alarms.open.values_mut().chain(self.parents.open.values_mut());
        self.groups.values_mut().chain(others).map(|open| &mut **open)
    }

    /// Has each saved again, and explained anew at the next report, since the database may have lost it.
    pub fn record_anew(&mut self) {
        self.has_unsaved = true;
        for open in self.all() {
            open.is_unsaved = true;
            open.progress.explained_at = 0;
        }
    }

    /// Before a stop. A peak alone is no reason to save an incident, and the next process may not have its group.
    pub fn save_peaks(&mut self) {
        self.has_unsaved = true;
        self.groups.values_mut().for_each(|open| open.is_unsaved = true);
    }

    pub fn has_unsaved(&self) -> bool {
        self.has_unsaved
    }

    pub fn save_some(&mut self, count: usize) -> Vec<Write> {
        if !self.has_unsaved {
            return Vec::new();
        }
        let services = self.services.clone();
        let mut output = Output::new(&services);
        for open in self.all().filter(|open| open.is_unsaved).take(count) {
            open.is_unsaved = false;
            output.store(open, Details::default(), None);
        }
        self.has_unsaved = output.writes.len() == count;
        output.writes
    }

    /// `forgotten` are the groups whose history was dropped, so what is reported of them is another story.
    pub fn close_ended(&mut self, report: &Report, history: &History, forgotten: &HashSet<Name>) -> Vec<Write> {
        let mut output = Output::new(&self.services);
        self.shortest_wait = None;
        let subject = |(group, topic): &GroupKey| {
            let group = report.present_or_absent_group(group).filter(|_| !forgotten.contains(group))?;
            let lag = if let Some(topic) = topic { Some(group.topic(topic)?) } else { None };
            Some(Subject { cluster: &self.cluster, report, history, group, lag })
        };
        let ending = |key @ (group, topic): &GroupKey, open: &Open| match topic {
            None => attention::ending_without_topic(report.present_or_absent_group(group)),
            Some(topic) => subject(key).and_then(|subject| subject.lag?.notes.ending).or_else(|| {
                let is_forgotten = forgotten.contains(group) || !history.has_incident(group, topic);
                is_forgotten.then(|| attention::ending_of_forgotten(&open.record.cause))
            }),
        };
        let ended: Vec<_> =
            self.groups.iter().filter_map(|(key, open)| Some((key.clone(), ending(key, open)?))).collect();
        for (key, ending) in ended {
            let Some(mut open) = self.groups.remove(&key) else { continue };
            self.parents.lose(&open, ending);
            // Its notification may have stood for the group's other topics.
            self.groups.range((key.0.clone(), None)..).take_while(|(other, _)| other.0 == key.0).for_each(|(_, it)| {
                self.parents.touch(it);
            });
            match subject(&key) {
                Some(subject) => subject.close(*open, ending, &mut output),
                None => {
                    let now = open.time_at(report.observed);
                    open.close(ending, None, Details::default(), now, &mut output);
                }
            }
        }
        output.writes
    }

    /// Opens and updates the incidents of these groups.
    pub fn follow(&mut self, report: &Report, history: &History, groups: &[&GroupReport]) -> Vec<Write> {
        let mut output = Output::new(&self.services);
        for &group in groups {
            let is_leftover =
                !self.services.store.is_on_disk() && group.last_alive_at.is_none() && !group.condition.is_failure();
            let is_brief = is_leftover
                && self.groups.len() >= MOST_COMPLETE_IN_MEMORY
                && group.shared.is_none()
                && output.notifiers.is_empty();
            let mut lags: Vec<&TopicLag> = group.topics.iter().filter(|lag| lag.verdict.cause.is_some()).collect();
            if is_brief {
                lags = self.listed_topics(group, &lags);
            }
            for lag in lags.into_iter().map(Some).chain(group.verdict_without_topic().map(|_| None)) {
                let subject = Subject { cluster: &self.cluster, report, history, group, lag };
                output.keeps_details = !is_leftover || self.groups.len() < MOST_DETAILED_IN_MEMORY;
                let key = (group.name.clone(), lag.map(|lag| lag.topic.clone()));
                let open = self.groups.entry(key).or_insert_with(|| Box::new(subject.open()));
                // A parent's figures would be those of the one topic.
                let has_changed = (!is_brief || open.parent_key().is_some()) && self.parents.place(open, subject);
                let parent = open.parent_key().cloned();
                let defers = |notifier: &str| parent.as_ref().is_some_and(|key| self.parents.speaks_to(key, notifier));
                if subject.update(open, &Kinship { has_changed, defers: &defers }, &mut output) {
                    self.parents.touch(open);
                }
                self.shortest_wait = self.shortest_wait.into_iter().chain(subject.wait_for_others()).min();
            }
        }
        output.writes
    }

    /// Those of `in_trouble` that have an incident, or else the one that gives the group its verdict.
    fn listed_topics<'a>(&self, group: &GroupReport, in_trouble: &[&'a TopicLag]) -> Vec<&'a TopicLag> {
        let open = Children { groups: &self.groups, alarms: &self.alarms.open }.of_group(&group.name);
        let topics: Vec<&str> = open.filter_map(|open| open.record.topic.as_deref()).collect();
        let is_listed = |lag: &&TopicLag| topics.binary_search(&&*lag.topic).is_ok();
        let listed: Vec<&TopicLag> = in_trouble.iter().copied().filter(is_listed).collect();
        let has_verdict = |lag: &&TopicLag| lag.verdict.status == group.verdict.status;
        if listed.iter().any(has_verdict) {
            return listed;
        }
        listed.into_iter().chain(in_trouble.iter().copied().find(has_verdict)).collect()
    }

    /// Call it after the groups, and also while Kafka is away.
    pub fn follow_alarms_and_parents(&mut self, report: &Report) -> Vec<Write> {
        let mut output = Output::new(&self.services);
        self.alarms.follow(report, &mut self.parents, &mut output);
        self.parents.follow(report, Children { groups: &self.groups, alarms: &self.alarms.open }, &mut output);
        output.writes
    }

    /// For a cluster that is not watched any more.
    pub fn close_all(&mut self) -> Vec<Write> {
        let mut output = Output::new(&self.services);
        let groups = std::mem::take(&mut self.groups).into_values();
        let alarms = std::mem::take(&mut self.alarms.open).into_values();
        let parents = std::mem::take(&mut self.parents.open).into_values();
        groups.chain(alarms).chain(parents).for_each(|open| close_unseen(*open, &mut output));
        output.writes
    }
}

/// Gives it back if another incident has its place.
pub fn take_up<K: Ord>(among: &mut BTreeMap<K, Box<Open>>, key: K, open: Open) -> Option<Open> {
    match among.entry(key) {
        Entry::Vacant(vacant) => _ = vacant.insert(Box::new(open)),
        Entry::Occupied(known) if known.get().record.id == open.record.id => {}
        Entry::Occupied(_) => return Some(open),
    }
    None
}

/// Without a report.
fn close_unseen(open: Open, output: &mut Output<'_>) {
    let now = jiff::Timestamp::now().as_millisecond().max(open.latest_time());
    let ending: Ending = attention::ending_of_forgotten(&open.record.cause);
    open.close(ending, None, Details::default(), now, output);
}
