//! Whether a group that has never been seen alive was left behind long ago.

use super::situation::Situation;
use crate::assess::thresholds::LEAST_GROWTH;
use crate::model::{Millis, PartitionLag, Progress};

/// Time in which nobody looked says nothing of the group, so it does not count.
pub fn is_abandoned(seen: &Situation<'_>) -> bool {
    let policy = &seen.kept.policy;
    // A batch job may be expected to stay away for longer, and a delay makes records wait on purpose.
    let limit = policy.abandoned_after.max(policy.stall_after.unwrap_or(0)) + policy.expected_delay.unwrap_or(0);
    let not_counted = seen.skew.saturating_add(seen.series.latest().progress.blind);
    let is_old = |partition: &PartitionLag| {
        age_at_commit(partition, seen).is_some_and(|age| age.saturating_sub(not_counted) > limit)
    };
    seen.group.description.is_some()
        && seen.lag.partitions.iter().any(|partition| partition.lag() > Some(policy.allowed_lag) && is_old(partition))
}

/// If the record there is deleted, its age comes from the distance to the log's start and the write rate. Deleted
/// records alone prove nothing: with a short retention, they mean a group that is losing data now.
fn age_at_commit(partition: &PartitionLag, seen: &Situation<'_>) -> Option<Millis> {
    let now = seen.now;
    let age = partition.age()?.least;
    let deleted = partition.deleted().unwrap_or(0);
    if deleted == 0 {
        return Some(age);
    }
    let end = Progress { at: now, written: partition.end()?, ..Progress::default() };
    let rate_since = |earlier: Progress| Some(end.rates_since(&earlier)?.produced);
    // A few records must not prove a great age.
    let in_log = rate_since(Progress { at: now + -age, written: partition.start()? - LEAST_GROWTH, ..end })?;
    let watched = seen.lag.samples(partition).latest().and_then(|first| rate_since(first.progress()));
    Some(age.saturating_add((deleted as f64 * 1000.0 / in_log.max(watched.unwrap_or(0.0))) as Millis))
}
