//! Whether a group that has never been seen alive was left behind long ago.

use crate::assess::rates;
use crate::config::Policy;
use crate::model::{Millis, Moment, PartitionLag, Progress, TopicLag};

/// Added to a count of records before a rate is taken from it, so that a few records cannot prove a great age.
const DOUBT: i64 = 10;

pub fn is_abandoned(lag: &TopicLag, policy: &Policy, clock_gain: Millis, now: Moment) -> bool {
    // A batch job may be expected to stay away for longer.
    let limit = policy.abandoned_after.max(policy.stall_after.unwrap_or(0)) + clock_gain;
    lag.partitions
        .iter()
        .filter(|partition| partition.lag() > Some(policy.allowed_lag))
        .any(|partition| age_at_commit(partition, now) > Some(limit))
}

/// If the record there is deleted, its age comes from the distance to the log's start and the write rate. Deleted
/// records alone prove nothing: with a short retention, they mean a group that is losing data now.
fn age_at_commit(partition: &PartitionLag, now: Moment) -> Option<Millis> {
    let age = partition.age()?.least;
    let deleted = partition.deleted().unwrap_or(0);
    if deleted == 0 {
        return Some(age);
    }
    let end = Progress { at: now, written: partition.end()?, ..Progress::default() };
    let rate_since = |at: Moment, written: i64| Some(rates::between(&Progress { at, written, ..end }, &end)?.produced);
    let in_log = rate_since(now + -age, partition.start()? - DOUBT)?;
    let watched =
        partition.samples.latest().and_then(|first| rate_since(first.at, first.offset.saturating_add(first.lag)));
    Some(age.saturating_add((deleted as f64 * 1000.0 / in_log.max(watched.unwrap_or(0.0))) as Millis))
}
