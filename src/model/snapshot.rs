//! What Kafka said in one collection. `None` always means that it could not be read.

use std::sync::Arc;

use smallvec::SmallVec;

use super::optional::OptionalNumber;
use super::{
    ApplicationReport, BrokerId, DeadLetters, Description, Error, ErrorKind, Failures, GroupType, Labels, Lack,
    LogSizes, Name, Notice, SourceId, SourceReading, TopicSettings,
};

#[derive(Debug, Default)]
pub struct Snapshot {
    pub cluster_id: Option<String>,
    /// Sorted by id; empty if no broker answered.
    pub brokers: Vec<Broker>,
    /// Sorted by name.
    pub topics: Vec<Topic>,
    /// Topics that exist, but that this process does not report. Sorted.
    pub other_topics: Vec<Name>,
    pub internal_topics: InternalTopics,
    /// The login may not describe every topic. Kafka then leaves out the commits on the others, without an error.
    pub topics_may_be_denied: bool,
    /// Sorted by name.
    pub groups: Vec<Group>,
    /// Read before the ends of the logs.
    pub sources: Vec<SourceReading>,
    /// A source's own positions, also where a commit in Kafka overrides them in `groups`.
    pub source_groups: Vec<(SourceId, Group)>,
    pub failures: Failures,
    pub notices: Vec<Notice>,
}

/// What Kafka's own topics show, also where a filter or a shard leaves them out.
#[derive(Clone, Copy, Debug, Default)]
pub struct InternalTopics {
    pub has_transactions: bool,
    pub are_offsets_out_of_sync: bool,
}

impl InternalTopics {
    pub fn among(sorted: &[Topic]) -> Self {
        let offsets = Topic::find(sorted, Topic::OFFSETS).map_or(&[][..], |topic| &topic.partitions);
        Self {
            has_transactions: Topic::find(sorted, Topic::TRANSACTIONS).is_some(),
            are_offsets_out_of_sync: offsets.iter().any(|log| log.in_sync < log.replicas),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Broker {
    pub id: BrokerId,
    pub address: String,
}

impl Broker {
    pub fn new(id: BrokerId, host: &str, port: i32) -> Self {
        Self { id, address: if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") } }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Topic {
    pub name: Name,
    /// Where the engine gets it with the metadata.
    pub id: Option<u128>,
    /// The index is the partition's number. Empty if the topic's metadata came with an error.
    pub partitions: Vec<Partition>,
    /// Whether no end has moved for the silence window.
    pub silent: Option<bool>,
    /// It is silent, and its writer is known to be stopped or idle, or to write it only for itself.
    pub is_starved: bool,
    /// Offsets a second, over about the last minute.
    pub write_rate: Option<f32>,
    /// Only where the login may read them.
    pub settings: Option<TopicSettings>,
    pub settings_lack: Lack,
    pub sizes: LogSizes,
    /// Only of a dead-letter topic.
    pub dead_letters: Option<DeadLetters>,
    /// This process does not report it. It is here only because a group reads it, or an autoscaler named it.
    pub is_borrowed: bool,
    pub labels: Labels,
}

impl Topic {
    /// It holds the commits.
    pub const OFFSETS: &str = "__consumer_offsets";
    /// It exists once a producer has used transactions.
    pub const TRANSACTIONS: &str = "__transaction_state";

    pub fn new(name: Name, partitions: Vec<Partition>) -> Self {
        Self {
            name,
            id: None,
            partitions,
            silent: None,
            is_starved: false,
            write_rate: None,
            settings: None,
            settings_lack: Lack::Pending,
            sizes: LogSizes::default(),
            dead_letters: None,
            is_borrowed: false,
            labels: Labels::default(),
        }
    }

    pub fn is_internal(&self) -> bool {
        self.name.starts_with("__")
    }

    pub fn size(&self) -> Option<i64> {
        self.sizes.total(self.partitions.len()).filter(|_| !self.partitions.is_empty())
    }

    /// The sum of its logs' ends.
    pub fn written(&self) -> Option<i64> {
        self.partitions.iter().try_fold(0_i64, |sum, log| sum.checked_add(log.end?))
    }

    /// Partitions that refuse writes with `acks=all`.
    pub fn under_min_in_sync(&self) -> Option<usize> {
        let settings = self.settings?;
        let least = settings.min_in_sync?;
        let needed = |log: &Partition| if settings.min_in_sync_is_strict { least } else { least.min(log.replicas) };
        Some(self.partitions.iter().filter(|log| log.replicas > 0 && log.in_sync < needed(log)).count())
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

/// Finds topics by name, for a pass over all commits.
pub struct TopicIndex<'a> {
    pub topics: &'a [Topic],
    positions: foldhash::HashMap<Name, usize>,
}

impl<'a> TopicIndex<'a> {
    pub fn of(topics: &'a [Topic]) -> Self {
        Self { topics, positions: topics.iter().map(|topic| topic.name.clone()).zip(0..).collect() }
    }

    pub fn position(&self, name: &Name) -> Option<usize> {
        self.positions.get(name).copied()
    }

    pub fn find(&self, name: &Name) -> Option<&'a Topic> {
        self.topics.get(self.position(name)?)
    }
}

/// Kafka allows no two topics whose names differ only in dots and underscores, since metrics do not tell them apart.
pub fn is_same_topic(a: &str, b: &str) -> bool {
    let plain = |byte: u8| if byte == b'.' { b'_' } else { byte };
    a.bytes().map(plain).eq(b.bytes().map(plain))
}

/// Grows with each change of a partition's leader. Negative where the engine does not tell it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LeaderEpoch(pub i32);

impl Default for LeaderEpoch {
    fn default() -> Self {
        Self(-1)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Partition {
    pub leader: Option<BrokerId>,
    pub leader_epoch: LeaderEpoch,
    pub leader_is_preferred: bool,
    pub replicas: u16,
    pub in_sync: u16,
    pub start: Option<i64>,
    /// The high watermark, read after every commit in the snapshot.
    pub end: Option<i64>,
    /// The last stable offset, read after the end, and only where a commit is waiting.
    pub stable: Option<i64>,
}

impl Partition {
    pub fn new(leader: BrokerId, first_replica: Option<BrokerId>, replicas: usize, in_sync: usize) -> Self {
        let leader = Some(leader).filter(|&leader| leader >= 0);
        let leader_is_preferred = leader.is_some() && leader == first_replica;
        Self { leader, leader_is_preferred, replicas: replicas as u16, in_sync: in_sync as u16, ..Self::default() }
    }

    /// Puts each at the index of its number.
    pub fn in_order(mut numbered: Vec<(i32, Self)>) -> Result<Vec<Self>, Error> {
        numbered.sort_unstable_by_key(|&(number, _)| number);
        match numbered.iter().zip(0..).find(|((number, _), index)| number != index) {
            Some((_, missing)) => Err(Error::new(ErrorKind::Other, format!("the metadata lacks partition {missing}"))),
            None => Ok(numbered.iter().map(|&(_, partition)| partition).collect()),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Group {
    pub name: Name,
    pub group_type: Option<GroupType>,
    pub coordinator: Option<BrokerId>,
    pub description: Option<Description>,
    /// It has members, but Kafka will not name them, as they read a topic that we may not describe.
    pub members_hidden: bool,
    /// The login may not describe it.
    pub is_denied: bool,
    /// One of the topics that it reads or has commits on, and that are out of our sight.
    pub hidden_topic: Option<HiddenTopic>,
    /// Sorted by topic.
    pub commits: Option<Vec<TopicCommits>>,
    /// Where a source knows it.
    pub application: Option<Arc<ApplicationReport>>,
    /// Only of share groups, which go into the report as they are.
    pub labels: Labels,
}

#[derive(Clone, Debug, PartialEq)]
pub enum HiddenTopic {
    Filtered(Name),
    /// A member has partitions of it, and the brokers do not show it to us. For newer groups they hide its name too.
    Denied(Option<Name>),
}

impl Group {
    /// Of a share group, on one topic or on all. `None` if any of it is unknown.
    pub fn share_lag(&self, topic: Option<&str>) -> Option<i64> {
        let topics = self.commits.as_ref()?.iter().filter(|it| topic.is_none_or(|topic| *it.topic == *topic));
        topics.flat_map(|topic| &topic.commits).try_fold(0_i64, |sum, commit| sum.checked_add(commit.share_lag()?))
    }

    pub fn topics(&self) -> impl Iterator<Item = &Name> {
        self.commits.iter().flatten().map(|commits| &commits.topic)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct TopicCommits {
    pub topic: Name,
    /// Sorted by partition. Partitions without a commit are left out. Most topics have few, and need no allocation.
    pub commits: SmallVec<[Commit; 4]>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Commit {
    pub partition: i32,
    /// It has a leader epoch or metadata. Most consumers send one of them, and tools that reset offsets do not.
    pub is_signed: bool,
    offset: OptionalNumber,
    share_lag: OptionalNumber,
}

impl Commit {
    /// `None` if it was read, and there is no commit.
    pub fn new(partition: i32, offset: i64, read: bool) -> Option<Self> {
        (!read || offset >= 0).then_some(Self::at(partition, read.then_some(offset)))
    }

    pub fn at(partition: i32, offset: Option<i64>) -> Self {
        Self { partition, is_signed: false, offset: OptionalNumber::new(offset), share_lag: OptionalNumber::new(None) }
    }

    pub fn sent_with(self, leader_epoch: LeaderEpoch, has_metadata: bool) -> Self {
        Self { is_signed: leader_epoch.0 >= 0 || has_metadata, ..self }
    }

    pub fn with_share_lag(self, lag: Option<i64>) -> Self {
        Self { share_lag: OptionalNumber::new(lag), ..self }
    }

    /// Of a share group, the start offset.
    pub fn offset(&self) -> Option<i64> {
        self.offset.get()
    }

    /// The broker's own figure, for share groups only.
    pub fn share_lag(&self) -> Option<i64> {
        self.share_lag.get()
    }
}
