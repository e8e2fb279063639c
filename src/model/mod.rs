//! Plain data: what Kafka said ([`Snapshot`]) and what it means ([`Report`]).

mod answer;
mod course;
mod failure;
mod group;
mod log;
mod packed;
mod partition_lag;
mod report;
mod sightings;
mod snapshot;
mod verdict;

pub use answer::{ListedGroup, Listing, Metadata};
pub use course::{Point, Rates, Totals, Trouble};
pub use failure::{Error, ErrorKind, Failure, Failures, Stage};
pub use group::{Assignment, Description, GroupState, GroupType, Member, Reconciliation};
pub use log::{FirstRecord, Stamped, TopicAccess, TopicSettings};
pub use packed::{Packed, Row};
pub use partition_lag::PartitionLag;
pub use report::{GroupReport, Report, ShardRole, TopicLag};
pub use sightings::{Sighting, Sightings};
pub use snapshot::{Broker, Commit, Group, Partition, Snapshot, Topic, TopicCommits};
pub use verdict::{Age, Cause, Status};

/// A group or topic name, cheap to copy.
pub type Name = std::sync::Arc<str>;

pub type BrokerId = i32;

/// Milliseconds: a span, or an instant counted from the Unix epoch as Kafka's timestamps are.
pub type Millis = i64;
