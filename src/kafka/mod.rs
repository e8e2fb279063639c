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
    BrokerId, Description, Error, ErrorKind, FirstRecord, GroupType, Listing, Metadata, Millis, Name, Stamped,
    TopicAccess, TopicCommits, TopicSettings,
};

pub type Result<T> = std::result::Result<T, Error>;

pub trait Client: Send + Sync + 'static {
    /// Every broker and topic, without offsets.
    fn metadata(&self, deadline: Instant) -> impl Future<Output = Result<Metadata>> + Send;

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
        partitions: &[(Name, i32)],
        bound: Bound,
        deadline: Instant,
    ) -> impl Future<Output = Vec<Result<i64>>> + Send;

    /// The first record stamped at or after each time, if there is one. No partition may be named twice.
    ///
    /// A broker serves a connection's requests in turn and these may be slow, so they have their own.
    fn lookups(
        &self,
        leader: BrokerId,
        times: &[At],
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

    /// What is at each offset, and the bytes that finding out took. It stops soon after `byte_limit`. No partition
    /// may be named twice.
    fn first_records(
        &self,
        offsets: &[At],
        byte_limit: u64,
        deadline: Instant,
    ) -> impl Future<Output = (Vec<Result<FirstRecord>>, u64)> + Send;
}

/// A time or an offset in one partition.
#[derive(Clone, Debug)]
pub struct At {
    pub topic: Name,
    pub partition: i32,
    pub at: i64,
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
}

impl Bound {
    /// The ListOffsets questions for this bound.
    fn questions(self, partitions: &[(Name, i32)]) -> Vec<At> {
        let at = if self == Self::Start { -2 } else { -1 };
        partitions.iter().map(|(topic, partition)| At { topic: topic.clone(), partition: *partition, at }).collect()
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

/// Called with the name of each request that an engine sends.
pub type RequestObserver = Arc<dyn Fn(&'static str) + Send + Sync>;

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
        36 => "SaslAuthenticate",
        69 => "ConsumerGroupDescribe",
        77 => "ShareGroupDescribe",
        89 => "StreamsGroupDescribe",
        90 => "DescribeShareGroupOffsets",
        _ => "Other",
    }
}
