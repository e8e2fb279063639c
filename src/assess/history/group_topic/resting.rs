//! A group on a topic where nothing has been written or read since the watching began, in a tenth of the memory.
//!
//! Most commits of a large cluster are like that. Gaps in the watching are forgotten: the same offsets on both sides
//! prove that nothing happened in them.

use std::num::NonZero;
use std::sync::Arc;

use super::GroupTopicHistory;
use crate::assess::age::TopicHistory;
use crate::assess::history::commit::{CommitHistory, Commits, RestingCommit};
use crate::assess::history::series::Series;
use crate::assess::history::trend::Trend;
use crate::config::Policy;
use crate::model::{Moment, Name, Packed, TopicLag};

#[derive(Debug)]
pub struct RestingTopic {
    pub topic: Name,
    pub policy: Arc<Policy>,
    commits: Packed<RestingCommit>,
    pub watched_since: Moment,
    pub read_at: Moment,
    generation: u64,
    topic_id: Option<NonZero<u64>>,
}

impl GroupTopicHistory {
    /// Right after a collection. `None` unless that is all there is to remember.
    pub fn resting(&self) -> Option<RestingTopic> {
        let (read_at, _) = self.written.filter(|_| self.news.is_whole)?;
        let progress = self.trend.as_ref()?.series.latest.progress;
        let has_no_past = (progress.written, progress.read) == (0, 0) && self.events.events().is_empty();
        if !has_no_past || self.commits.len() != self.partition_count || !self.unassigned.is_empty() {
            return None;
        }
        Some(RestingTopic {
            commits: self.commits.iter().map(|commit| commit.resting(self.watched_since)).collect::<Option<_>>()?,
            topic: self.topic.clone(),
            policy: Arc::clone(&self.policy),
            watched_since: self.watched_since,
            read_at,
            generation: self.generation,
            topic_id: self.topic_id,
        })
    }
}

impl RestingTopic {
    /// Whether a collection shows it exactly as the one before did.
    pub fn is_unchanged(&self, lag: &TopicLag, logs: &TopicHistory) -> bool {
        let mut commits = self.commits.iter();
        (&self.topic, self.generation, self.topic_id) == (&lag.topic, logs.generation, logs.short_id())
            && lag.uncommitted_partitions == 0
            && lag.partitions.iter().all(|partition| commits.next().is_some_and(|kept| kept.is_same_as(partition)))
            && commits.next().is_none()
    }

    pub fn awake(&self) -> GroupTopicHistory {
        let mut commits = Commits::default();
        commits.reserve_exact(self.commits.iter().count());
        commits.extend(self.commits.iter().map(|commit| commit.awake(self.watched_since, self.read_at)));
        let written = commits.iter().map(CommitHistory::end).fold(0, i64::saturating_add);
        GroupTopicHistory {
            partition_count: commits.len(),
            commits,
            trend: Some(Trend::new(Series::level(self.watched_since, self.read_at), None)),
            watched_since: self.watched_since,
            wait: Some(0),
            generation: self.generation,
            topic_id: self.topic_id,
            written: Some((self.read_at, written)),
            ..GroupTopicHistory::new(self.topic.clone(), Arc::clone(&self.policy))
        }
    }
}
