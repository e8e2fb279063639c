//! What a snapshot means. Everything here is pure.

mod lag;

use std::time::Duration;

use crate::config::Rules;
use crate::model::{Millis, Report, Snapshot, Topic, TopicLag};

pub fn report(snapshot: Snapshot, rules: &Rules, now: Millis, duration: Duration) -> Report {
    let Snapshot { brokers, topics, groups, failures } = snapshot;
    let groups: Vec<_> = groups.into_iter().map(|group| lag::of_group(group, &topics, rules)).collect();
    // Commits can outlive their topic for good, and nothing is then left unread.
    let short = |lag: &TopicLag| lag.unknown_partitions() > 0 && Topic::position(&topics, &lag.topic).is_some();
    let complete = failures.is_empty() && !groups.iter().flat_map(|group| &group.topics).any(short);
    Report { finished_at: now, duration, complete, brokers, topics, groups }
}
