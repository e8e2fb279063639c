//! All that is remembered of a cluster between collections.

use std::collections::HashMap;
use std::sync::Arc;

use super::age::TopicHistory;
use super::group::{GroupHistory, Topics};
use super::{align, verdict};
use crate::config::Rules;
use crate::model::{
    BrokerId, Cause, Description, GroupReport, Millis, Moment, Name, Now, Report, Status, Topic, TopicAccess, Verdict,
};

/// How long the history of a group that cannot be read is kept.
const MAX_UNSEEN: Millis = 60 * 60_000;

/// Kafka's default for `offsets.retention.minutes`.
const DEFAULT_OFFSETS_RETENTION: Millis = 7 * 24 * 3_600_000;

/// The brokers cannot change that setting without a restart.
const OFFSETS_RETENTION_SHELF_LIFE: Millis = 60 * 60_000;

pub struct History {
    rules: Arc<Rules>,
    required_groups: Vec<Name>,
    /// In step with the topics of the last report that had any broker.
    topics: Vec<(Name, TopicHistory)>,
    groups: HashMap<Name, GroupHistory>,
    generations: u64,
    observed: Now,
    offsets_retention: Millis,
    offsets_retention_asked_at: Option<Moment>,
}

impl History {
    pub fn new(rules: Arc<Rules>, required_groups: Vec<Name>) -> Self {
        Self {
            rules,
            required_groups,
            topics: Vec::new(),
            groups: HashMap::new(),
            generations: 0,
            observed: Now::default(),
            offsets_retention: DEFAULT_OFFSETS_RETENTION,
            offsets_retention_asked_at: None,
        }
    }

    /// The topics whose id and rights must be asked for before the report is observed.
    pub fn topics_to_identify(&self, report: &Report, now: Moment) -> Vec<Name> {
        let unknown = TopicHistory::default();
        let wanted = report.groups.iter().flat_map(|group| &group.topics).filter_map(|lag| {
            let topic = &report.topics[lag.position?];
            // Usually no topic has come or gone.
            let in_place = self.topics.get(lag.position?).filter(|(name, _)| *name == lag.topic);
            let history = in_place
                .or_else(|| self.topics.get(find(&self.topics, &lag.topic)?))
                .map_or(&unknown, |(_, history)| history);
            let has_lag = lag.partitions.iter().any(|partition| partition.lag() > Some(0));
            history.wants_access(topic, has_lag, now).then(|| topic.name.clone())
        });
        let mut names: Vec<Name> = wanted.collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// Compares the report with the past, and adds the groups and topics that are missed in it.
    pub fn observe(&mut self, report: &mut Report, access: &HashMap<Name, TopicAccess>, now: Now) {
        let previous = std::mem::replace(&mut self.observed, now);
        report.observed = now;
        self.groups.retain(|name, history| match report.group(name) {
            Some(group) => group.commits_known || now.moment - history.seen_at < MAX_UNSEEN,
            None => history.outlasts_group(now.moment),
        });
        if !report.kafka_up() {
            return;
        }
        self.observe_topics(&report.topics, access, now);
        // The collector keeps a group in the report until its coordinator says that it is gone.
        let mut absent: Vec<&Name> =
            self.groups.keys().chain(&self.required_groups).filter(|name| report.group(name).is_none()).collect();
        absent.sort_unstable();
        absent.dedup();
        report.absent_groups = absent
            .into_iter()
            .map(|name| GroupReport { name: name.clone(), commits_known: true, ..GroupReport::default() })
            .collect();

        let others = std::mem::take(&mut report.other_topics);
        let mut topics = Topics { reported: &report.topics, histories: &mut self.topics, others: &others };
        for group in report.groups.iter_mut().chain(&mut report.absent_groups).filter(|group| group.commits_known) {
            let history = self.groups.entry(group.name.clone()).or_default();
            history.observe(group, &mut topics, &self.rules, previous, now);
        }
        for ((_, history), topic) in self.topics.iter_mut().zip(&report.topics) {
            for (log, partition) in history.logs.iter_mut().zip(&topic.partitions) {
                log.sweep(partition.start);
            }
        }
    }

    /// The history of each of the observed report's topics, in its order.
    pub fn topics(&mut self) -> impl Iterator<Item = &mut TopicHistory> {
        self.topics.iter_mut().map(|(_, history)| history)
    }

    /// Whether to ask a broker how long commits are kept. That matters only once a group in trouble has no members.
    pub fn wants_offsets_retention(&self) -> bool {
        self.offsets_retention_asked_at.is_none_or(|at| self.observed.moment - at >= OFFSETS_RETENTION_SHELF_LIFE)
            && self.groups.values().any(GroupHistory::may_expire)
    }

    /// `None` if it was refused.
    pub fn learn_offsets_retention(&mut self, retention: Option<Millis>) {
        self.offsets_retention = retention.unwrap_or(DEFAULT_OFFSETS_RETENTION);
        self.offsets_retention_asked_at = Some(self.observed.moment);
    }

    /// The groups whose members are worth asking for between collections, with their coordinators. A member that
    /// crashes may be there for only a few seconds. The latest trouble comes first.
    pub fn groups_to_poll(&self) -> Vec<(Name, BrokerId)> {
        let suspects = self.groups.iter().filter_map(|(name, history)| {
            Some((history.suspicious_wait(self.observed.moment)?, name, history.coordinator?))
        });
        let mut suspects: Vec<_> = suspects.collect();
        suspects.sort_unstable();
        suspects.into_iter().map(|(_, name, coordinator)| (name.clone(), coordinator)).collect()
    }

    pub fn learn_members(&mut self, group: &str, description: &Description, now: Moment) {
        if let Some(history) = self.groups.get_mut(group) {
            history.membership.observe(description, now);
        }
    }

    /// Adds seconds, status and causes to the report that was observed.
    pub fn judge(&mut self, report: &mut Report) {
        let now = self.observed.moment;
        for (topic, (_, history)) in report.topics.iter_mut().zip(&self.topics) {
            (topic.silent, topic.settings) = (history.silent(now), history.settings);
            for (partition, log) in topic.partitions.iter_mut().zip(&history.logs) {
                partition.stable = log.stable();
            }
        }
        for group in report.groups.iter_mut().chain(&mut report.absent_groups) {
            group.required = self.required_groups.contains(&group.name);
            if let Some(history) = self.groups.get_mut(&group.name) {
                history.judge(group, &self.topics, self.offsets_retention, now);
            }
        }
        for group in report.absent_groups.iter_mut().filter(|group| group.required) {
            let (cause, alert) = (Some(Cause::Missing), Some(verdict::alert(None, Cause::Missing)));
            group.verdict = Verdict { status: Some(Status::Err), watching: false, cause, alert };
        }
    }

    fn observe_topics(&mut self, topics: &[Topic], access: &HashMap<Name, TopicAccess>, now: Now) {
        align(
            &mut self.topics,
            topics,
            |(name, _), topic| name.cmp(&topic.name),
            |topic| (topic.name.clone(), TopicHistory::default()),
        );
        for ((_, history), topic) in self.topics.iter_mut().zip(topics) {
            let access = access.get(&topic.name).copied();
            if history.generation == 0 || !history.continues_as(topic, access) {
                self.generations += 1;
                *history = TopicHistory::new(self.generations, self.rules.silence_window(&topic.name));
            }
            history.observe(topic, access, now);
        }
    }
}

fn find(topics: &[(Name, TopicHistory)], name: &str) -> Option<usize> {
    topics.binary_search_by(|(known, _)| (**known).cmp(name)).ok()
}
