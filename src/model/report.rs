//! What a collection means. `None` always means unknown, and is never shown as a number.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{
    Broker, BrokerId, Cause, Description, ErrorKind, Failures, Group, Member, Millis, Name, Packed, PartitionLag,
    Point, Stage, Status, Topic, Totals, Trouble,
};

#[derive(Debug, Default)]
pub struct Report {
    /// When the offsets had been read: the "now" of ages, waits and rates.
    pub observed_at: Millis,
    pub finished_at: Millis,
    pub duration: Duration,
    /// False if any offset or group could not be read.
    pub complete: bool,
    pub failures: Failures,
    pub brokers: Vec<Broker>,
    pub shard: ShardRole,
    pub topics: Vec<Topic>,
    pub groups: Vec<GroupReport>,
    /// As the brokers report them: the formula for lag does not apply.
    pub share_groups: Vec<Group>,
    /// Lag by ZooKeeper's offsets alone, without seconds or status.
    pub zookeeper_groups: Vec<GroupReport>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ShardRole {
    #[default]
    Only,
    First,
    Other,
}

impl Report {
    /// Only one shard reports what belongs to no group or topic.
    pub fn reported_brokers(&self) -> &[Broker] {
        if self.shard == ShardRole::Other { &[] } else { &self.brokers }
    }

    pub fn kafka_up(&self) -> bool {
        !self.brokers.is_empty()
    }

    pub fn group(&self, name: &str) -> Option<&GroupReport> {
        self.groups.get(self.groups.binary_search_by(|group| (*group.name).cmp(name)).ok()?)
    }

    pub fn denied_groups(&self) -> usize {
        let denials = self
            .failures
            .iter()
            .filter(|failure| (failure.stage, failure.error.kind) == (Stage::Commits, ErrorKind::Denied));
        denials.map(|failure| failure.count).sum()
    }

    pub fn unknown_groups(&self) -> usize {
        self.groups.iter().filter(|group| !group.commits_known).count()
            + self.share_groups.iter().filter(|group| group.commits.is_none()).count()
    }
}

#[derive(Debug, Default)]
pub struct GroupReport {
    pub name: Name,
    pub coordinator: Option<BrokerId>,
    pub description: Option<Description>,
    pub commits_known: bool,
    /// Topics with a commit or a subscriber, sorted.
    pub topics: Vec<TopicLag>,
    pub status: Option<Status>,
    /// Over the topics that exist. `None` if any of it is unknown, or there is no commit.
    pub totals: Option<Totals>,
    /// The age on the worst of those topics.
    pub max_age: Option<Millis>,
    /// Earlier totals, oldest first.
    pub chart: Packed<Point>,
    pub watched_since: Option<Millis>,
    /// Members outside `allowed_hosts`, where that is set.
    pub unexpected_members: Option<usize>,
}

impl GroupReport {
    pub fn members(&self) -> &[Member] {
        self.description.as_ref().map_or(&[], |description| &description.members)
    }

    /// That of the topic with the worst partition.
    pub fn cause(&self) -> Option<Cause> {
        let severity = |lag: &&TopicLag| {
            lag.partitions.iter().map(|partition| (Status::severity(partition.status), partition.lag())).max()
        };
        self.topics.iter().filter(|lag| lag.cause.is_some()).max_by_key(severity)?.cause
    }

    /// The course up to `now`.
    pub fn points(&self, now: Millis) -> Vec<Point> {
        self.chart.iter().chain([Point { at: now, totals: self.totals }]).collect()
    }

    pub fn topic(&self, name: &str) -> Option<&TopicLag> {
        self.topics.get(self.topics.binary_search_by(|lag| (*lag.topic).cmp(name)).ok()?)
    }

    /// The member that is assigned each partition of a topic.
    pub fn owners(&self, topic: &str) -> BTreeMap<i32, &Member> {
        let owned = self.members().iter().flat_map(|member| {
            let assigned = member.assignment.iter().filter(|(assigned, _)| **assigned == *topic);
            assigned.flat_map(|(_, partitions)| partitions).map(move |&partition| (partition, member))
        });
        owned.collect()
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct TopicLag {
    pub topic: Name,
    /// Where it is among the report's topics; `None` if it no longer exists.
    pub position: Option<usize>,
    /// Partitions with a commit, sorted.
    pub partitions: Vec<PartitionLag>,
    /// The group is live, and none of its members reads this topic.
    pub unsubscribed: bool,
    pub uncommitted_partitions: usize,
    /// The records held by partitions without a commit.
    pub uncommitted_backlog: Option<i64>,
    pub backlog_exceeded: Option<bool>,
    /// Only while a partition is not OK.
    pub cause: Option<Cause>,
    pub trouble: Option<Box<Trouble>>,
    /// Only while behind and gaining.
    pub catch_up: Option<Millis>,
    /// Until the oldest unread record may be deleted; below 0 once it is overdue.
    pub retention_headroom: Option<Millis>,
}

impl TopicLag {
    pub fn lag_sum(&self) -> Option<i64> {
        self.whole_sum(PartitionLag::lag)
    }

    pub fn commit_sum(&self) -> Option<i64> {
        self.whole_sum(PartitionLag::commit)
    }

    pub fn end_sum(&self) -> Option<i64> {
        self.whole_sum(PartitionLag::end)
    }

    pub fn max_age(&self) -> Option<Millis> {
        PartitionLag::max_age(self.partitions.iter())
    }

    pub fn age_uncertainty(&self) -> Option<Millis> {
        self.partitions.iter().filter_map(|partition| partition.age?.uncertainty()).max()
    }

    pub fn partition(&self, number: i32) -> Option<&PartitionLag> {
        self.partitions.get(self.partitions.binary_search_by_key(&number, |lag| lag.partition).ok()?)
    }

    pub fn unknown_partitions(&self) -> usize {
        self.partitions.iter().filter(|partition| partition.lag().is_none()).count()
    }

    /// A sum with a term missing would look like an improvement, so there is none.
    fn whole_sum(&self, term: impl Fn(&PartitionLag) -> Option<i64>) -> Option<i64> {
        if self.partitions.is_empty() {
            return None;
        }
        self.partitions.iter().try_fold(0_i64, |sum, partition| sum.checked_add(term(partition)?))
    }
}
