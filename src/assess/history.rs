//! All that is remembered of a cluster between collections. It holds nothing about what no longer exists.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::cause::{self, Case};
use super::commit::{CommitHistory, MOST_PATIENCE};
use super::flow::Flow;
use super::log::{Log, TopicHistory};
use super::status::{self, Evidence, Finding};
use crate::config::{Policy, Rules};
use crate::model::{
    Cause, Description, GroupReport, Member, Millis, Name, PartitionLag, Report, Sighting, Status, Topic, TopicAccess,
    TopicLag,
};

/// How long the history of a group that cannot be read is kept.
const MAX_UNSEEN: Millis = 60 * 60_000;

pub struct History {
    rules: Arc<Rules>,
    /// In step with the topics of the last report that had any broker.
    topics: Vec<(Name, TopicHistory)>,
    groups: HashMap<Name, GroupHistory>,
    generations: u64,
    observed_at: Millis,
}

#[derive(Default)]
struct GroupHistory {
    seen_at: Millis,
    /// In step with the group's topics in the report.
    topics: Vec<Reading>,
}

/// One group on one topic.
#[derive(Default)]
struct Reading {
    topic: Name,
    /// That of the topic's history; 0 if there is no such topic.
    generation: u64,
    policy: Policy,
    /// In step with the partitions in the report.
    commits: Vec<CommitHistory>,
    flow: Flow,
    /// Outlasts the samples that showed it, until the trouble ends.
    cause_from_rates: Option<Cause>,
}

impl History {
    pub fn new(rules: Arc<Rules>) -> Self {
        Self { rules, topics: Vec::new(), groups: HashMap::new(), generations: 0, observed_at: 0 }
    }

    /// The topics whose id and rights must be asked for before the report is observed.
    pub fn topics_to_identify(&self, report: &Report, now: Millis) -> Vec<Name> {
        let unknown = TopicHistory::default();
        let wanted = report.groups.iter().flat_map(|group| &group.topics).filter_map(|lag| {
            let topic = Topic::find(&report.topics, &lag.topic)?;
            let history = find(&self.topics, &lag.topic).map_or(&unknown, |index| &self.topics[index].1);
            let has_lag = lag.partitions.iter().any(|partition| partition.lag() > Some(0));
            history.wants_access(topic, has_lag, now).then(|| topic.name.clone())
        });
        let mut names: Vec<Name> = wanted.collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    pub fn observe(&mut self, report: &Report, access: &HashMap<Name, TopicAccess>, now: Millis) {
        let previous_collection = std::mem::replace(&mut self.observed_at, now);
        if report.kafka_up() {
            self.observe_topics(&report.topics, access, now);
        }
        self.groups.retain(|name, history| {
            report.group(name).is_some_and(|group| group.commits_known || now - history.seen_at < MAX_UNSEEN)
        });
        for group in report.groups.iter().filter(|group| group.commits_known) {
            self.observe_group(group, previous_collection, now);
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

    /// Adds seconds, status and causes to the report that was observed.
    pub fn judge(&mut self, report: &mut Report) {
        let now = self.observed_at;
        for (topic, (_, history)) in report.topics.iter_mut().zip(&self.topics) {
            topic.silent = history.silent(now);
            for (partition, log) in topic.partitions.iter_mut().zip(&history.logs) {
                partition.stable = log.stable();
            }
        }
        for group in report.groups.iter_mut().filter(|group| group.commits_known) {
            let Some(history) = self.groups.get_mut(&group.name) else { continue };
            let mut lags = std::mem::take(&mut group.topics);
            for (lag, reading) in lags.iter_mut().zip(&mut history.topics) {
                if let Some(index) = find(&self.topics, &lag.topic) {
                    let owners = group.owners(&lag.topic);
                    reading.judge(lag, &self.topics[index].1, group.description.as_ref(), &owners, now);
                }
            }
            // Commits on a topic that is gone take no part.
            let existing = lags.iter().zip(&history.topics).filter(|(_, reading)| reading.generation > 0);
            group.status =
                status::of_group(existing.flat_map(|(lag, _)| &lag.partitions).map(|partition| partition.status));
            group.topics = lags;
        }
    }

    fn observe_topics(&mut self, topics: &[Topic], access: &HashMap<Name, TopicAccess>, now: Millis) {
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

    fn observe_group(&mut self, group: &GroupReport, previous_collection: Millis, now: Millis) {
        let history = self.groups.entry(group.name.clone()).or_default();
        history.seen_at = now;
        let fresh = |lag: &TopicLag| Reading {
            topic: lag.topic.clone(),
            policy: self.rules.policy(&group.name, &lag.topic),
            ..Reading::default()
        };
        align(&mut history.topics, &group.topics, |reading, lag| reading.topic.cmp(&lag.topic), fresh);
        for (reading, lag) in history.topics.iter_mut().zip(&group.topics) {
            let topic = find(&self.topics, &lag.topic).map(|index| &mut self.topics[index].1);
            let generation = topic.as_ref().map_or(0, |topic| topic.generation);
            if reading.generation != generation {
                *reading =
                    Reading { topic: lag.topic.clone(), generation, policy: reading.policy, ..Reading::default() };
            }
            if let Some(topic) = topic {
                reading.observe(lag, &mut topic.logs, previous_collection, now);
            }
        }
    }
}

impl Reading {
    fn observe(&mut self, lag: &TopicLag, logs: &mut [Log], previous_collection: Millis, now: Millis) {
        align(
            &mut self.commits,
            &lag.partitions,
            |history, lag| history.partition.cmp(&lag.partition),
            |lag| CommitHistory::new(lag.partition),
        );
        for (history, partition) in self.commits.iter_mut().zip(&lag.partitions) {
            let Some((known, log)) = Known::of(partition).zip(logs.get_mut(partition.partition as usize)) else {
                continue;
            };
            let behind = known.lag > self.policy.allowed_lag && log.first_unread(known.next) < known.end;
            history.observe(Sighting { at: now, offset: known.commit, lag: known.lag }, behind, previous_collection);
            if known.next < known.end {
                log.want(known.next, history.is_overdue(history.patience(&self.policy), now));
            }
        }
    }

    fn judge(
        &mut self,
        lag: &mut TopicLag,
        topic: &TopicHistory,
        description: Option<&Description>,
        owners: &BTreeMap<i32, &Member>,
        now: Millis,
    ) {
        let mut findings = Vec::new();
        for (history, partition) in self.commits.iter_mut().zip(&mut lag.partitions) {
            partition.sightings = Arc::clone(&history.sightings);
            let Some((known, log)) = Known::of(partition).zip(topic.logs.get(partition.partition as usize)) else {
                continue;
            };
            let Some(unread) = log.unread(known.next) else { continue };
            let drained = unread.first >= known.end;
            if drained {
                history.catch_up(now);
            }
            history.trend.observe(if drained { 0 } else { known.lag }, unread.age, history.patience(&self.policy), now);
            let owned = owners.contains_key(&partition.partition);
            let evidence = Evidence { lag: known.lag, end: known.end, stable: log.stable(), unread, owned, history };
            let finding = status::of_partition(&evidence, &self.policy, now);
            (partition.age, partition.status) = (unread.age, Some(finding.status()));
            findings.extend(Some(finding).filter(|&finding| finding != Finding::Fine));
        }

        let patience = self
            .commits
            .iter()
            .filter(|history| history.has_moved())
            .map(|history| history.patience(&self.policy))
            .min();
        let span = patience.or(self.policy.stall_after).unwrap_or(MOST_PATIENCE).min(MOST_PATIENCE);
        let moving =
            !lag.partitions.iter().any(|partition| matches!(partition.status, Some(Status::Stop | Status::Stall)));
        if let Some((committed, total)) = lag.commit_sum().zip(lag.lag_sum()) {
            self.flow.observe(lag.partitions.len(), committed, total, span, now);
            lag.catch_up = self.flow.catch_up(total, span).filter(|_| moving);
        }
        lag.retention_headroom =
            lag.max_age().filter(|&age| age > 0).zip(topic.retention()).map(|(age, retention)| retention - age);

        if findings.is_empty() {
            self.cause_from_rates = self.cause_from_rates.filter(|_| lag.unknown_partitions() > 0);
            return;
        }
        let case =
            Case { partitions: &lag.partitions, findings: &findings, description, owners, flow: &self.flow, span, now };
        self.cause_from_rates = cause::from_rates(&case).or(self.cause_from_rates);
        lag.cause = cause::evident(&case).or(self.cause_from_rates).or(Some(Cause::Unknown));
    }
}

/// A partition whose lag is known.
struct Known {
    commit: i64,
    lag: i64,
    end: i64,
    /// The commit, or the log's start if that is later.
    next: i64,
}

impl Known {
    fn of(partition: &PartitionLag) -> Option<Self> {
        let commit = partition.commit?;
        Some(Self {
            commit,
            lag: partition.lag()?,
            end: partition.end?,
            next: commit.max(partition.start.unwrap_or(0)),
        })
    }
}

fn find(topics: &[(Name, TopicHistory)], name: &str) -> Option<usize> {
    topics.binary_search_by(|(known, _)| (**known).cmp(name)).ok()
}

/// Gives `kept` one entry for each of `current`, both being sorted, and keeps the entries that were there.
fn align<K, C>(
    kept: &mut Vec<K>,
    current: &[C],
    compare: impl Fn(&K, &C) -> std::cmp::Ordering,
    fresh: impl Fn(&C) -> K,
) {
    if kept.len() == current.len() && kept.iter().zip(current).all(|(kept, current)| compare(kept, current).is_eq()) {
        return;
    }
    let mut old = std::mem::take(kept).into_iter().peekable();
    *kept = current
        .iter()
        .map(|item| {
            while old.next_if(|entry| compare(entry, item).is_lt()).is_some() {}
            old.next_if(|entry| compare(entry, item).is_eq()).unwrap_or_else(|| fresh(item))
        })
        .collect();
}
