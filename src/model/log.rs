//! What can be learned about a log beyond its offsets.

use super::{Millis, Timestamp};

/// A record that a timestamp lookup found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamped {
    pub offset: i64,
    pub stamp: Timestamp,
}

/// What a `read_committed` consumer would get from an offset.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FirstRecord {
    Record {
        stamp: Option<Timestamp>,
    },
    /// Only markers, aborted records and gaps, up to the log's end or an open transaction.
    NoneBefore(i64),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TopicAccess {
    /// Changes when a topic is deleted and made again. Brokers before Kafka 2.8 have none.
    pub id: Option<u128>,
    pub may_read: bool,
    pub may_describe_settings: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TopicSettings {
    pub compacted: bool,
    /// `None` if records are not deleted by time.
    pub retention: Option<Millis>,
}

impl TopicSettings {
    pub const KEYS: [&str; 2] = ["cleanup.policy", "retention.ms"];

    /// From the values of [`Self::KEYS`].
    pub fn parse([policy, retention]: [&str; 2]) -> Self {
        let retention = retention.parse().ok().filter(|&millis| millis >= 0 && policy.contains("delete"));
        Self { compacted: policy.contains("compact"), retention }
    }
}
