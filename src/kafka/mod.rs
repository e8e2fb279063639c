//! The questions that lagscope asks Kafka.
//!
//! Each is put to one broker about many things at once, returns by its deadline, and has a result per entry in the
//! order asked. Whom to ask, and when to ask again, is the collector's business.

mod batched;
mod consumer_protocol;
pub mod credentials;
mod engine;
pub mod librdkafka;
mod wire;

use std::sync::Arc;

use tokio::time::Instant;

pub use self::batched::{Dialer, Step};
pub use self::engine::Engine;
use crate::model::{
    Broker, BrokerId, Description, Error, ErrorKind, FirstRecord, GroupType, LeaderEpoch, Listing, LogDirContents,
    Metadata, Millis, Name, Stamped, Tier, Topic, TopicAccess, TopicCommits, TopicSettings, Transaction,
};

pub type Result<T> = std::result::Result<T, Error>;

/// On a tiered topic, each lookup takes one of the 110 places that a broker has for all remote reads. A topic may be
/// tiered without our knowing.
pub const LOOKUPS_PER_REQUEST: usize = 16;

/// Where the settings show that no topic is tiered. Each lookup then costs a broker a third less. If tiering has just been
/// switched on, the requests of two replicas still fit those places.
pub const UNTIERED_LOOKUPS_PER_REQUEST: usize = 48;

/// A broker that keeps silent for one in this many parts of the time for metadata is joined by another.
const METADATA_TURNS: u32 = 19;

/// The version of OffsetFetch that came with Kafka 3.7, which began to cap `min.insync.replicas` at the replica count.
const OFFSET_FETCH_OF_CAPPED_MIN_IN_SYNC: i16 = 9;

pub trait Client: Send + Sync + 'static {
    /// Every broker and topic, without offsets; from that broker if the engine can, and it answers.
    fn metadata(&self, from: Option<BrokerId>, deadline: Instant) -> impl Future<Output = Result<Metadata>> + Send;

    /// The brokers that one broker believes to be in the cluster.
    fn broker_ids(&self, broker: BrokerId, deadline: Instant) -> impl Future<Output = Result<Vec<BrokerId>>> + Send;

    fn list_groups(&self, brokers: &[BrokerId], deadline: Instant) -> impl Future<Output = Listing> + Send;

    /// `None` for a group that the engine has no way to describe, or that is gone.
    fn describe_groups(
        &self,
        coordinator: BrokerId,
        groups: &[GroupRef],
        deadline: Instant,
    ) -> impl Future<Output = Vec<Result<Option<Description>>>> + Send;

    /// All commits of each group; of a share group, its start offsets and lag.
    fn commits(
        &self,
        coordinator: BrokerId,
        groups: &[GroupRef],
        deadline: Instant,
    ) -> impl Future<Output = Vec<Result<Vec<TopicCommits>>>> + Send;

    /// No partition may be named twice.
    fn offsets(
        &self,
        leader: BrokerId,
        partitions: &[PartitionRef],
        bound: Bound,
        deadline: Instant,
    ) -> impl Future<Output = Vec<Result<i64>>> + Send;

    /// The first record stamped at or after each time, if there is one. No partition may be named twice.
    ///
    /// A broker serves a connection's requests in turn and these may be slow, so each tier has its own. The broker
    /// works on at most `per_request` of them at a time.
    fn lookups(
        &self,
        leader: BrokerId,
        tier: Tier,
        times: &[At],
        per_request: usize,
        deadline: Instant,
    ) -> impl Future<Output = Vec<Result<Option<Stamped>>>> + Send;

    fn topic_access(
        &self,
        broker: BrokerId,
        topics: &[Name],
        deadline: Instant,
    ) -> impl Future<Output = Vec<Result<TopicAccess>>> + Send;

    fn topic_settings(
        &self,
        broker: BrokerId,
        topics: &[Name],
        deadline: Instant,
    ) -> impl Future<Output = Vec<Result<TopicSettings>>> + Send;

    /// How long the broker keeps the commits of a group that has no members.
    fn offsets_retention(&self, broker: BrokerId, deadline: Instant) -> impl Future<Output = Result<Millis>> + Send;

    /// The directories of a broker that are in order, with all replicas in them, or `only` these.
    fn log_dirs(
        &self,
        broker: &Broker,
        only: Option<&[PartitionRef]>,
        deadline: Instant,
    ) -> impl Future<Output = Result<Vec<LogDirContents>>> + Send;

    /// The open transactions that a broker coordinates, of those whose ids are wanted. Kafka 3.0 began to tell them.
    fn transactions(
        &self,
        _coordinator: BrokerId,
        _is_wanted: &(dyn Fn(&str) -> bool + Sync),
        _deadline: Instant,
    ) -> impl Future<Output = Result<Vec<Transaction>>> + Send {
        async { Err(Error::new(ErrorKind::Unsupported, "this engine cannot ask for transactions")) }
    }

    /// What is at each offset. It stops soon after `byte_limit`. No partition may be named twice.
    fn first_records(
        &self,
        tier: Tier,
        places: &[RecordPlace],
        byte_limit: u64,
        deadline: Instant,
    ) -> impl Future<Output = FirstRecords> + Send;
}

/// A time or an offset in one partition.
#[derive(Clone, Debug)]
pub struct At {
    pub topic: Name,
    pub partition: i32,
    pub at: i64,
}

/// Where a record is to be read.
#[derive(Clone, Debug)]
pub struct RecordPlace {
    pub leader: BrokerId,
    pub offset: At,
}

pub struct FirstRecords {
    /// In the order of the places.
    pub answers: Vec<Result<FirstRecord>>,
    pub bytes_read: u64,
}

/// For each partition. A broker sends the first batch whole however small the limit, and one is nearly always enough.
const FETCH_BYTES: i32 = 16_384;

/// Kafka 3.6 and 3.7 cancel a remote read when this ends.
fn fetch_wait_ms(tier: Tier) -> i32 {
    if tier == Tier::Remote { 1000 } else { 10 }
}

/// A broker refuses to answer for another leader epoch than its own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PartitionRef {
    pub topic: Name,
    pub partition: i32,
    pub leader_epoch: LeaderEpoch,
}

impl PartitionRef {
    pub fn new(topic: &Topic, partition: usize) -> Self {
        let leader_epoch = topic.partitions[partition].leader_epoch;
        Self { topic: topic.name.clone(), partition: partition as i32, leader_epoch }
    }
}

#[derive(Clone, Debug)]
pub struct GroupRef {
    pub name: Name,
    /// As it was last listed.
    pub group_type: Option<GroupType>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bound {
    Start,
    End,
    /// The start of the oldest open transaction, or the end.
    Stable,
    /// The start of what is not only in a remote tier. librdkafka cannot ask for it.
    LocalStart,
}

/// One entry of a ListOffsets request.
#[derive(Clone, Copy)]
struct OffsetQuery<'a> {
    topic: &'a str,
    partition: i32,
    leader_epoch: LeaderEpoch,
    /// A time, or one of the protocol's numbers for a bound.
    at: i64,
}

impl<'a> OffsetQuery<'a> {
    fn place(&self) -> (&'a str, i32) {
        (self.topic, self.partition)
    }
}

const LATEST: i64 = -1;
const EARLIEST: i64 = -2;
const EARLIEST_LOCAL: i64 = -4;

impl<'a> From<&'a At> for OffsetQuery<'a> {
    fn from(time: &'a At) -> Self {
        Self { topic: &time.topic, partition: time.partition, leader_epoch: LeaderEpoch::default(), at: time.at }
    }
}

impl Bound {
    fn queries(self, partitions: &[PartitionRef]) -> Vec<OffsetQuery<'_>> {
        let at = match self {
            Self::Start => EARLIEST,
            Self::LocalStart => EARLIEST_LOCAL,
            Self::End | Self::Stable => LATEST,
        };
        let each = partitions.iter();
        each.map(|it| OffsetQuery { topic: &it.topic, partition: it.partition, leader_epoch: it.leader_epoch, at })
            .collect()
    }

    fn offset(answer: Result<Option<Stamped>>) -> Result<i64> {
        answer?.map(|found| found.offset).ok_or_else(|| Error::new(ErrorKind::Other, "the broker gave no offset"))
    }
}

const OFFSETS_RETENTION_KEY: &str = "offsets.retention.minutes";

fn parse_offsets_retention(minutes: &str) -> Result<Millis> {
    let minutes: u32 = minutes
        .parse()
        .map_err(|_| Error::new(ErrorKind::Other, format!("the broker gave no {OFFSETS_RETENTION_KEY}")))?;
    Ok(Millis::from(minutes) * 60_000)
}

/// Is told what becomes of an engine's requests.
pub type RequestObserver = Arc<dyn Fn(RequestEvent) + Send + Sync>;

#[derive(Clone, Copy, Debug)]
pub enum RequestEvent {
    /// With its name.
    Sent(&'static str),
    /// A quota has made the broker hold back its answer, or the next request.
    Throttled,
}

/// The name in Kafka's protocol guide, from a small set that suits a label.
fn request_name(api_key: i16) -> &'static str {
    match api_key {
        1 => "Fetch",
        2 => "ListOffsets",
        3 => "Metadata",
        9 => "OffsetFetch",
        10 => "FindCoordinator",
        15 => "DescribeGroups",
        16 => "ListGroups",
        17 => "SaslHandshake",
        18 => "ApiVersions",
        32 => "DescribeConfigs",
        35 => "DescribeLogDirs",
        36 => "SaslAuthenticate",
        65 => "DescribeTransactions",
        66 => "ListTransactions",
        69 => "ConsumerGroupDescribe",
        77 => "ShareGroupDescribe",
        89 => "StreamsGroupDescribe",
        90 => "DescribeShareGroupOffsets",
        _ => "Other",
    }
}
