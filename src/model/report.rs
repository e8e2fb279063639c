//! What a collection means. `None` always means unknown, and is never shown as a number.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Broker, Description, Member, Millis, Name, Topic};

#[derive(Debug, Default)]
pub struct Report {
    pub finished_at: Millis,
    pub duration: Duration,
    /// False if any offset or group could not be read.
    pub complete: bool,
    pub brokers: Vec<Broker>,
    pub topics: Vec<Topic>,
    pub groups: Vec<GroupReport>,
}

impl Report {
    pub fn kafka_up(&self) -> bool {
        !self.brokers.is_empty()
    }

    pub fn unknown_groups(&self) -> usize {
        self.groups.iter().filter(|group| !group.commits_known).count()
    }
}

#[derive(Debug)]
pub struct GroupReport {
    pub name: Name,
    pub description: Option<Description>,
    pub commits_known: bool,
    /// Topics with a commit or a subscriber, sorted.
    pub topics: Vec<TopicLag>,
}

impl GroupReport {
    /// The member that is assigned each partition of a topic.
    pub fn owners(&self, topic: &str) -> BTreeMap<i32, &Member> {
        let members = self.description.iter().flat_map(|description| &description.members);
        let owned = members.flat_map(|member| {
            let assigned = member.assignment.iter().filter(|(assigned, _)| **assigned == *topic);
            assigned.flat_map(|(_, partitions)| partitions).map(move |&partition| (partition, member))
        });
        owned.collect()
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct TopicLag {
    pub topic: Name,
    /// Partitions with a commit, sorted.
    pub partitions: Vec<PartitionLag>,
    /// The group is live, and none of its members reads this topic.
    pub unsubscribed: bool,
    pub uncommitted_partitions: usize,
    /// The records held by partitions without a commit.
    pub uncommitted_backlog: Option<i64>,
    pub backlog_exceeded: Option<bool>,
}

impl TopicLag {
    pub fn lag_sum(&self) -> Option<i64> {
        self.whole_sum(PartitionLag::lag)
    }

    pub fn commit_sum(&self) -> Option<i64> {
        self.whole_sum(|partition| partition.commit)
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

/// One commit and the log it points into. Offsets are never negative.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PartitionLag {
    pub partition: i32,
    pub commit: Option<i64>,
    pub start: Option<i64>,
    pub end: Option<i64>,
}

impl PartitionLag {
    pub fn lag(&self) -> Option<i64> {
        Some((self.end? - self.commit?).max(0))
    }

    pub fn past_end(&self) -> Option<i64> {
        Some((self.commit? - self.end?).max(0))
    }

    /// Offsets deleted before they were read.
    pub fn lost(&self) -> Option<i64> {
        Some((self.start? - self.commit?).max(0))
    }
}
