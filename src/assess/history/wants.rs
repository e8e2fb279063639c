//! Says at which offsets an age is wanted, and how well it must be known.

use super::group_topic::GroupTopicHistory;
use super::look::Offsets;
use super::{commit, unassigned};
use crate::assess::age::{Need, TopicHistory};
use crate::model::{GroupReport, Moment, Topic, TopicLag};

/// `kept` has yet to observe this collection. `is_running` tells whether anything shows that the group has a consumer.
pub fn want_ages(
    kept: &GroupTopicHistory,
    (group, lag): (&GroupReport, &TopicLag),
    (topic, history): (&Topic, &mut TopicHistory),
    is_running: bool,
    now: Moment,
) {
    if lag.is_level() {
        return;
    }
    let commits = kept.commits.view();
    let worst = commits.iter().rev().max_by_key(|commit| commit.wait()).map(|commit| commit.partition);
    let size_limit = history.settings.and_then(|settings| settings.retention_bytes);
    let is_streams = group.description.as_ref().is_some_and(|description| !description.subtopologies.is_empty());
    for (index, partition) in lag.partitions.iter().enumerate() {
        let number = partition.partition as usize;
        let offsets = Offsets::of(partition).filter(|offsets| offsets.next() < offsets.end);
        let Some((offsets, log)) = offsets.zip(history.logs.get_mut(number)) else { continue };
        let commit = commit::find(&commits, index, partition.partition);
        let need = commit.map_or(Need::Exact, |it| it.need(partition, &kept.policy, kept.late_limit(), now));
        let least = if worst == Some(partition.partition) { Need::Sample } else { Need::Estimate };
        log.want(offsets.next(), need.max(least));
        // Their transactions are so short that an open one is hardly ever seen.
        if is_streams {
            log.expect_markers();
        }
        if !commit.is_some_and(|it| it.differs_from(partition) || is_running && it.keeps_pace()) {
            history.storage.note_waiting(number, offsets.next()..offsets.end, size_limit);
        }
    }
    for number in unassigned::candidates(&kept.unassigned, group, lag, topic) {
        let bounds = topic.partition(number).and_then(|log| log.start.zip(log.end));
        if let Some(((start, _), log)) =
            bounds.filter(|(start, end)| start < end).zip(history.logs.get_mut(number as usize))
        {
            log.want(start, Need::Exact);
        }
    }
}
