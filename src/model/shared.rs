//! Trouble that several groups have for one reason, and what that is found from.

use serde::{Deserialize, Serialize};

use super::{Millis, Moment, Name, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SharedKind {
    Broker,
    Coordinator,
    Host,
    Upstream,
    Simultaneous,
}

impl SharedKind {
    pub const ALL: [Self; 5] = [Self::Broker, Self::Coordinator, Self::Host, Self::Upstream, Self::Simultaneous];

    pub fn label(self) -> &'static str {
        match self {
            Self::Broker => "broker",
            Self::Coordinator => "coordinator",
            Self::Host => "host",
            Self::Upstream => "upstream",
            Self::Simultaneous => "simultaneous",
        }
    }
}

/// It is saved with each of its groups, so its names are a stored format.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct SharedCause {
    /// It stays when the culprit becomes known.
    pub id: Name,
    pub kind: SharedKind,
    pub subject: Name,
    /// `None` for a writer, whose own incident has the onset.
    pub onset: Option<Timestamp>,
    pub evidence: Evidence,
}

impl SharedCause {
    /// The subject where no coordinator takes commits.
    pub const ALL: &str = "all";
    /// The subject where no culprit is known.
    pub const SEVERAL: &str = "several";
}

/// As it was when the cause was found.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Evidence {
    pub groups: usize,
    /// From the first of their onsets to the last.
    pub spread: Millis,
    /// Most of them still read, but too slowly.
    pub is_slowdown: bool,
    /// Groups that have kept reading, at the suspect and away from it.
    pub well_there: usize,
    pub well_elsewhere: usize,
    /// `__consumer_offsets` lacks replicas in sync.
    pub offsets_lack_replicas: bool,
    /// The one that a writer starves or floods.
    pub topic: Option<Name>,
    pub is_flood: bool,
}

/// Trouble on a topic whose beginning was seen. It shows a minute before most verdicts, so no page waits for the rest.
#[derive(Clone, Debug, PartialEq)]
pub struct Symptom {
    pub kind: SymptomKind,
    /// It began between these two.
    pub earliest: Moment,
    pub latest: Moment,
    /// It has a verdict.
    pub is_confirmed: bool,
    /// Sorted.
    pub partitions: Vec<i32>,
}

/// From the one that tells least about a culprit to the one that tells most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SymptomKind {
    /// It has a cause of its own, which is no broker or host.
    Explained,
    Slow,
    Stop,
}

/// The topics that a group is known to write.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Output {
    /// By the rule `writes`.
    pub declared: Vec<Name>,
    /// From its transactions.
    pub learned: Vec<Name>,
    /// It has read since then, for their whole silence window, and written to none of the declared ones.
    pub missing_since: Option<Moment>,
}

impl Output {
    pub fn topics(&self) -> impl Iterator<Item = &Name> {
        self.declared.iter().chain(&self.learned)
    }
}

/// One that is open.
#[derive(Clone, Debug, PartialEq)]
pub struct Transaction {
    pub id: Name,
    pub topics: Vec<Name>,
}
