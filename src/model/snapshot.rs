//! What Kafka said in one collection. `None` always means that it could not be read.

use super::{BrokerId, Description, Failures, Name};

#[derive(Debug, Default)]
pub struct Snapshot {
    /// Sorted by id; empty if no broker answered.
    pub brokers: Vec<Broker>,
    /// Sorted by name.
    pub topics: Vec<Topic>,
    /// Sorted by name.
    pub groups: Vec<Group>,
    pub failures: Failures,
}

#[derive(Clone, Debug)]
pub struct Broker {
    pub id: BrokerId,
    pub address: String,
}

#[derive(Clone, Debug, Default)]
pub struct Topic {
    pub name: Name,
    /// The index is the partition's number. Empty if the topic's metadata came with an error.
    pub partitions: Vec<Partition>,
    /// Whether no end has moved for the silence window.
    pub silent: Option<bool>,
    /// Another shard reports it; it is here only because a group of this shard reads it.
    pub borrowed: bool,
}

impl Topic {
    pub fn new(name: Name, partitions: Vec<Partition>) -> Self {
        Self { name, partitions, silent: None, borrowed: false }
    }

    pub fn find<'a>(sorted: &'a [Self], name: &str) -> Option<&'a Self> {
        sorted.get(Self::position(sorted, name)?)
    }

    pub fn position(sorted: &[Self], name: &str) -> Option<usize> {
        sorted.binary_search_by(|topic| (*topic.name).cmp(name)).ok()
    }

    pub fn partition(&self, number: i32) -> Option<&Partition> {
        self.partitions.get(usize::try_from(number).ok()?)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Partition {
    pub leader: Option<BrokerId>,
    pub leader_is_preferred: bool,
    pub replicas: u16,
    pub in_sync: u16,
    pub start: Option<i64>,
    /// The high watermark, read after every commit in the snapshot.
    pub end: Option<i64>,
    /// The last stable offset, read after the end, and only where a group is behind.
    pub stable: Option<i64>,
}

#[derive(Clone, Debug, Default)]
pub struct Group {
    pub name: Name,
    pub description: Option<Description>,
    /// Sorted by topic.
    pub commits: Option<Vec<TopicCommits>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TopicCommits {
    pub topic: Name,
    /// Sorted by partition. Partitions without a commit are left out.
    pub commits: Vec<Commit>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Commit {
    pub partition: i32,
    pub offset: Option<i64>,
}
