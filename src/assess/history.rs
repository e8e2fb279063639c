//! All that is remembered of a cluster between collections. It holds nothing about what no longer exists.

use std::collections::HashMap;
use std::sync::Arc;

use super::chart::LagChart;
use super::group_topic::GroupTopicHistory;
use super::log::TopicHistory;
use super::{align, status};
use crate::config::Rules;
use crate::model::{BrokerId, GroupReport, Millis, Name, PartitionLag, Report, Topic, TopicAccess, TopicLag, Totals};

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
    watched_since: Option<Millis>,
    chart: LagChart,
    seen_at: Millis,
    coordinator: Option<BrokerId>,
    /// In step with the group's topics in the report.
    topics: Vec<GroupTopicHistory>,
}

impl History {
    pub fn new(rules: Arc<Rules>) -> Self {
        Self { rules, topics: Vec::new(), groups: HashMap::new(), generations: 0, observed_at: 0 }
    }

    /// The topics whose id and rights must be asked for before the report is observed.
    pub fn topics_to_identify(&self, report: &Report, now: Millis) -> Vec<Name> {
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
        report.observed_at = now;
        for (topic, (_, history)) in report.topics.iter_mut().zip(&self.topics) {
            (topic.silent, topic.settings) = (history.silent(now), history.settings);
            for (partition, log) in topic.partitions.iter_mut().zip(&history.logs) {
                partition.stable = log.stable();
            }
        }
        for group in &mut report.groups {
            let Some(history) = self.groups.get_mut(&group.name) else { continue };
            let mut lags = std::mem::take(&mut group.topics);
            for (lag, group_topic) in lags.iter_mut().zip(&mut history.topics) {
                if let Some(index) = lag.position {
                    let owners = group.owners(&lag.topic);
                    group_topic.judge(lag, &self.topics[index].1, group.description.as_ref(), &owners, now);
                }
            }
            // Commits on a topic that is gone take no part.
            let existing = lags.iter().zip(&history.topics).filter(|(_, group_topic)| group_topic.generation > 0);
            let partitions = existing.flat_map(|(lag, _)| &lag.partitions);
            group.status = status::of_group(partitions.clone().map(|partition| partition.status));
            group.totals = totals(partitions.clone());
            group.max_age = PartitionLag::max_age(partitions);
            history.chart.observe(group.totals, now);
            (group.chart, group.watched_since) = (history.chart.points.clone(), history.watched_since);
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
        let new_coordinator = std::mem::replace(&mut history.coordinator, group.coordinator) != group.coordinator;
        history.watched_since.get_or_insert(now);
        let fresh =
            |lag: &TopicLag| GroupTopicHistory::new(lag.topic.clone(), 0, self.rules.policy(&group.name, &lag.topic));
        align(&mut history.topics, &group.topics, |group_topic, lag| group_topic.topic.cmp(&lag.topic), fresh);
        for (group_topic, lag) in history.topics.iter_mut().zip(&group.topics) {
            let topic = lag.position.map(|index| &mut self.topics[index].1);
            let generation = topic.as_ref().map_or(0, |topic| topic.generation);
            if group_topic.generation != generation {
                *group_topic = GroupTopicHistory::new(lag.topic.clone(), generation, group_topic.policy);
            }
            if let Some(topic) = topic {
                group_topic.observe(lag, &mut topic.logs, new_coordinator, previous_collection, now);
            }
        }
    }
}

fn totals<'a>(mut partitions: impl Iterator<Item = &'a PartitionLag>) -> Option<Totals> {
    let sum = partitions.try_fold(Totals::default(), |sum, partition| {
        let (lag, committed) =
            (sum.lag.checked_add(partition.lag()?)?, sum.committed.checked_add(partition.commit()?)?);
        Some(Totals { lag, committed, partitions: sum.partitions + 1 })
    });
    sum.filter(|sum| sum.partitions > 0)
}

fn find(topics: &[(Name, TopicHistory)], name: &str) -> Option<usize> {
    topics.binary_search_by(|(known, _)| (**known).cmp(name)).ok()
}
