//! Plain data: what Kafka said ([`Snapshot`]) and what it means ([`Report`]).

mod alarm;
mod answer;
mod application;
mod boxed_list;
mod chart;
mod commit_samples;
pub mod explanation;
mod failure;
mod forecast;
mod group;
mod incident;
mod labels;
mod log;
mod notice;
mod optional;
pub mod outline;
mod packed;
mod partition_lag;
pub mod probe;
pub mod record;
mod report;
pub mod saved;
mod shard;
mod shared;
mod shared_bytes;
mod sizes;
mod snapshot;
mod source;
mod sparse;
mod time;
mod verdict;

pub use alarm::{Alarm, AlarmKey, AlarmKind};
pub use answer::{ListedGroup, Listing, Metadata};
pub use application::{ApplicationReport, Condition, DeadLetters, Discarding, Listed, SourceReport};
pub use chart::{Point, Progress, Rates};
pub use commit_samples::{CommitSample, CommitSamples, TopicSamples};
pub use failure::{Error, ErrorKind, Failure, Failures, Stage};
pub use forecast::{Deadline, Drift, Headcount, LossForecast, Need, NeedReason, NeedUnknown, RetentionLimit, Sizing};
pub use group::{Assignment, Description, GroupState, GroupType, LastMember, Member, Reconciliation};
pub use incident::{Event, EventCounts, EventKind, EventLog, Incident, Vanishing};
pub use labels::Labels;
pub use log::{FirstRecord, NEWEST_RECORD, Rights, Stamped, Tier, TopicAccess, TopicSettings};
pub use notice::{Lack, Notice};
pub use packed::{Packed, Row};
pub use partition_lag::PartitionLag;
pub use report::{GroupReport, Owners, Report, ShardRole, TopicLag, Unassigned};
pub use shard::MissingShard;
pub use shared::{Evidence, Output, SharedCause, SharedKind, Symptom, SymptomKind, Transaction};
pub use sizes::{LogDir, LogDirContents, LogSize, LogSizes, ReplicaSize, TopicReplicas};
pub use snapshot::{
    Broker, Commit, Group, HiddenTopic, InternalTopics, LeaderEpoch, Partition, Snapshot, Topic, TopicCommits,
    TopicIndex, is_same_topic,
};
pub use source::{
    Absence, Application, ApplicationKind, Checkpoints, Fault, GroupName, Positions, Reading, RunState, SaidPositions,
    SourceId, SourceKind, SourceReading, Task, TaskState, Whereabouts,
};
pub use time::{Gap, Millis, Moment, Now, OptionalMoment, Timestamp, timestamp};
pub use verdict::{Age, Alert, Cause, Ending, Finding, Hint, Level, Mover, Position, Problem, Status, Verdict};

/// A group or topic name, cheap to copy. A short one is held in place, which spares a scrape many cache misses.
pub type Name = smol_str::SmolStr;

pub type BrokerId = i32;
