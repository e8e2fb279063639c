//! What the probe sees of each broker, and what it makes of that.

use super::{BrokerId, Millis};

/// How the names of the probe's groups begin.
pub const GROUP_PREFIX: &str = "lagscope-probe-";

/// The brokers, and who leads the probe's topic, by the word of one broker.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Layout {
    /// Sorted.
    pub brokers: Vec<BrokerId>,
    /// Another for a topic that was made anew. 0 if there is none, or the brokers are too old to tell.
    pub topic_id: u128,
    /// The index is the partition's number. Empty if there is no such topic.
    pub leaders: Vec<Option<BrokerId>>,
}

/// Something that is counted for a broker.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Sent,
    Acknowledged(Millis),
    Failed,
    /// With the time since it was sent.
    Received(Millis),
    /// It has been received, too.
    Late,
    Lost,
    Committed(Millis),
    CommitFailed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Problem {
    /// It stopped answering before it had handed over its partitions.
    Unreachable,
    Produce,
    Fetch,
    Commit,
}

impl Problem {
    pub const ALL: [Self; 4] = [Self::Unreachable, Self::Produce, Self::Fetch, Self::Commit];

    pub fn label(self) -> &'static str {
        match self {
            Self::Unreachable => "unreachable",
            Self::Produce => "produce",
            Self::Fetch => "fetch",
            Self::Commit => "commit",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Standing {
    pub broker: BrokerId,
    /// Whether it leads a partition of the topic. `None` while it is not in the cluster.
    pub leads: Option<bool>,
    /// Whether it coordinates one of the probe's groups.
    pub coordinates: Option<bool>,
    pub problems: Vec<Problem>,
}
