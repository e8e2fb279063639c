//! What a snapshot means. Everything here is pure, and is told the time.
//!
//! [`measure`] gives lag in offsets. A [`History`] then observes that report, says what is worth asking the brokers,
//! and learns the answers. [`History::judge`] takes each group through these steps:
//!
//! ```text
//! history/      evidence/          verdict/                      forecast/       explanation/
//! series   ->   pace, movement, -> findings, state, cause,  ->   loss, expiry, -> what there is to say
//! and commits   rise, skip         status, attention             members
//! ```
//!
//! `shared/` then looks across the groups. Every number that they rest on is in [`thresholds`].

mod age;
mod alarms;
mod applications;
pub mod check;
mod cluster;
mod dead_letters;
mod evidence;
mod explanation;
mod forecast;
mod group;
mod group_topic;
mod group_topics;
mod history;
mod hosts;
pub mod labels;
mod lag;
mod mute;
mod output;
pub mod probe;
mod record_sizes;
mod shared;
mod storage;
pub mod thresholds;
mod verdict;
mod watched;
mod write_rate;

pub use age::{Log, Lookup, RecordRead, Siblings, StampCheck, TopicHistory};
pub use alarms::{Alarms, failed_connectors};
pub use cluster::{History, MOST_QUIET_TOPICS};
pub use dead_letters::dead_letter_topics;
pub use explanation::{Diagnosis, GroupEvent, GroupFacts, Loss, MoreMembers, PartitionView, is_idle, rank};
pub use forecast::{Caveat, Ceilings, NoNumber, ScaleAnswer, ScaleQuestion};
pub use group::Urgency;
pub use output::group_of_transaction;
#[cfg(test)]
pub use shared::SharedCauses;
pub use verdict::{attention, worst};
pub use watched::Watched;

use crate::config::Rules;
use crate::model::{GroupType, Report, Snapshot, SourceReading, SourceReport, Stage, TopicLag};

pub fn measure(snapshot: Snapshot, rules: &Rules) -> Report {
    let Snapshot {
        cluster_id,
        brokers,
        topics,
        other_topics,
        internal_topics,
        topics_may_be_denied,
        mut groups,
        sources,
        mut source_groups,
        mut failures,
        notices,
    } = snapshot;
    for reading in sources.iter().filter(|source| source.is_own).filter_map(|source| source.reading.as_ref()) {
        failures.append(reading.failures.clone());
    }
    let mut logs = lag::LogIndex::of(&topics);
    let of_source = |source: SourceReading| {
        let own = source_groups.extract_if(.., |(id, _)| *id == source.id);
        SourceReport { groups: own.map(|(_, group)| lag::of_group(group, &mut logs, rules)).collect(), source }
    };
    let sources = sources.into_iter().map(of_source).collect();
    let share_groups: Vec<_> = groups.extract_if(.., |group| group.group_type == Some(GroupType::Share)).collect();
    // In the order in which their commits were allocated, so that each report can have the memory of those before.
    groups.sort_by_cached_key(|group| (group.coordinator, group.topics().next().cloned()));
    let mut groups: Vec<_> = groups.into_iter().map(|group| lag::of_group(group, &mut logs, rules)).collect();
    groups.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    for group in &mut groups {
        group.unexpected_members = hosts::unexpected_members(group, rules);
    }
    // Commits can outlive their topic for good, and nothing is then left unread.
    let short = |lag: &TopicLag| lag.unknown_partitions() > 0 && lag.position.is_some();
    let mut shared =
        share_groups.iter().flat_map(|group| group.commits.iter().flatten()).flat_map(|topic| &topic.commits);
    let complete = failures.iter().all(|failure| failure.stage == Stage::Sources)
        && shared.all(|commit| commit.offset().is_some())
        && !groups.iter().flat_map(|group| &group.topics).any(short);
    Report {
        cluster_id,
        complete,
        failures,
        notices,
        brokers,
        topics,
        other_topics,
        internal_topics,
        topics_may_be_denied,
        groups,
        share_groups,
        sources,
        ..Report::default()
    }
}

/// Gives `kept` one entry for each of `current`, both being sorted, and keeps the entries that were there.
fn align<K, C>(
    kept: &mut Vec<K>,
    current: &[C],
    compare: impl Fn(&K, &C) -> std::cmp::Ordering,
    mut fresh: impl FnMut(&C) -> K,
) {
    if kept.len() == current.len() && kept.iter().zip(current).all(|(kept, current)| compare(kept, current).is_eq()) {
        return;
    }
    let mut old = std::mem::take(kept).into_iter().peekable();
    *kept = current
        .iter()
        .map(|item| {
            while old.next_if(|entry| compare(entry, item).is_lt()).is_some() {}
            old.next_if(|entry| compare(entry, item).is_eq()).unwrap_or_else(|| fresh(item))
        })
        .collect();
}
