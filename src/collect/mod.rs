//! Asks Kafka in the right order under one deadline, and shares the result.

mod asked_topics;
mod cache;
mod clock;
mod cluster;
mod collector;
mod counters;
mod event_log;
mod failure_log;
#[cfg(test)]
mod fake;
mod filters;
mod freshness;
mod groups;
mod logs;
mod lookups;
mod outlines;
mod recheck;
mod schedule;
mod task;
mod throttling;

pub use cache::Cache;
pub use clock::wall_clock;
pub use cluster::{Cluster, Clusters, Prepared};
pub use collector::Collector;
pub use counters::Counters;
#[cfg(test)]
pub use fake::Nobody;
pub use task::Observer;
