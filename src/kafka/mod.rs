//! The questions that lagscope asks Kafka.
//!
//! Each is put to one broker about many things at once, returns by its deadline, and has a result per entry in the
//! order asked. Whom to ask, and when to ask again, is the collector's business.

mod consumer_protocol;
pub mod librdkafka;

use tokio::time::Instant;

use crate::model::{Broker, BrokerId, Description, Error, Name, Topic, TopicCommits};

pub type Result<T> = std::result::Result<T, Error>;

pub trait Client: Send + Sync + 'static {
    /// Every broker and topic, without offsets.
    fn metadata(&self, deadline: Instant) -> impl Future<Output = Result<Metadata>> + Send;

    fn list_groups(&self, brokers: &[BrokerId], deadline: Instant) -> impl Future<Output = Listing> + Send;

    /// `None` for a group that the engine has no way to describe, or that is gone.
    fn describe_groups(
        &self,
        coordinator: BrokerId,
        groups: &[Name],
        deadline: Instant,
    ) -> impl Future<Output = Vec<Result<Option<Description>>>> + Send;

    /// All commits of each group.
    fn commits(
        &self,
        coordinator: BrokerId,
        groups: &[Name],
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
}

#[derive(Debug, Default)]
pub struct Metadata {
    pub brokers: Vec<Broker>,
    pub topics: Vec<Topic>,
    pub topic_errors: Vec<(Name, Error)>,
}

#[derive(Debug, Default)]
pub struct Listing {
    /// A group that is moving may be listed by two brokers, or by none.
    pub groups: Vec<ListedGroup>,
    pub errors: Vec<(Option<BrokerId>, Error)>,
}

#[derive(Clone, Debug)]
pub struct ListedGroup {
    pub name: Name,
    pub coordinator: BrokerId,
    /// Present where listing the group was enough to describe it.
    pub description: Option<Description>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bound {
    Start,
    End,
}

/// Called with the name of each request that an engine sends.
pub type RequestObserver = Box<dyn Fn(&'static str) + Send + Sync>;

/// The name in Kafka's protocol guide, from a small set that suits a label.
fn request_name(api_key: i16) -> &'static str {
    match api_key {
        2 => "ListOffsets",
        3 => "Metadata",
        9 => "OffsetFetch",
        10 => "FindCoordinator",
        15 => "DescribeGroups",
        16 => "ListGroups",
        17 => "SaslHandshake",
        18 => "ApiVersions",
        36 => "SaslAuthenticate",
        69 => "ConsumerGroupDescribe",
        _ => "Other",
    }
}
