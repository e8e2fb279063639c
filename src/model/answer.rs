//! Answers from brokers, before the collector has put them together.

use super::{Broker, BrokerId, Description, Error, GroupType, Name, Topic};

#[derive(Debug, Default)]
pub struct Metadata {
    pub cluster_id: Option<String>,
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
    pub group_type: Option<GroupType>,
    /// Present where listing the group was enough to describe it.
    pub description: Option<Description>,
}
