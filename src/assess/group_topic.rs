//! One group on one topic between collections: its history, and what the judge and the forecasts remember.

use std::sync::Arc;

use super::age::TopicHistory;
use super::forecast::AgeHistory;
use super::history::{GroupTopicHistory, RestingTopic};
use super::thresholds::{DELETED_SHOWN, MAX_STALL_TIMEOUT};
use super::verdict::TopicJudge;
use crate::config::Policy;
use crate::model::saved::{Resume, SavedTopic};
use crate::model::{Moment, Name, Now, PartitionLag, TopicLag, Unassigned};

pub struct GroupTopic {
    pub kept: GroupTopicHistory,
    pub judge: TopicJudge,
    /// Only while some partition trails.
    pub ages: Option<Box<AgeHistory>>,
}

impl GroupTopic {
    pub fn new(topic: Name, policy: Arc<Policy>) -> Self {
        Self { kept: GroupTopicHistory::new(topic, policy), judge: TopicJudge::default(), ages: None }
    }

    pub fn resting(&self) -> Option<RestingTopic> {
        self.judge.is_calm().then(|| self.kept.resting())?
    }

    pub fn awake(resting: &RestingTopic) -> Self {
        Self { kept: resting.awake(), judge: TopicJudge::calm(resting.read_at), ages: None }
    }

    /// Whether it must be judged although the group has no commit on the topic any more.
    pub fn is_at_stake(&self, now: Moment) -> bool {
        let is_long_hidden = self.kept.hidden_since.get().is_some_and(|since| now - since >= DELETED_SHOWN);
        self.judge.shown_until() > Some(now) || self.outlasts_hiding(is_long_hidden)
    }

    /// Trouble is reported however long it is out of sight. What is only unread or abandoned is not.
    pub fn outlasts_hiding(&self, is_long_hidden: bool) -> bool {
        let has_something_open = self.judge.has_incident() || self.kept.unread > 0;
        self.judge.has_trouble() || (has_something_open && !is_long_hidden)
    }

    /// Whether more than the time has changed.
    pub fn is_active(&self) -> bool {
        let news = &self.kept.news;
        news.has_read
            || news.has_jumped
            || news.change.is_none_or(|change| change.written > 0)
            || self.kept.commits.iter().any(|commit| (1..MAX_STALL_TIMEOUT).contains(&commit.expected_for()))
    }

    /// What the history knows, and a report shows as it is.
    pub fn add_history_to(&mut self, lag: &mut TopicLag, logs: Option<&TopicHistory>) {
        lag.commit_samples = self.kept.commits.pack_samples().clone();
        let kept = &self.kept;
        lag.wait = kept.wait.filter(|_| lag.is_measured());
        lag.period = kept.rhythm.period;
        lag.gap = kept.gap.clone();
        let Some(logs) = logs.filter(|_| !kept.unassigned.is_empty()) else { return };
        let unassigned = kept.unassigned.iter().filter(|history| !history.owned).map(|history| Unassigned {
            partition: history.partition,
            backlog: history.backlog,
            age: logs.logs.get(history.partition as usize).and_then(|log| log.unread(history.start)?.age),
            has_new_records: history.waiting_since.is_some(),
            overdue: history.overdue,
        });
        lag.notes.edit(|notes| notes.unassigned = unassigned.collect());
        let backlogs = lag.notes.unassigned.iter().map(|unassigned| unassigned.backlog);
        let unread = backlogs.chain(lag.partitions.iter().filter_map(PartitionLag::lag)).fold(0, i64::saturating_add);
        if unread > kept.policy.backlog_threshold {
            lag.backlog_exceeded = Some(true);
        }
    }

    pub fn save(&self, now: Now) -> SavedTopic {
        SavedTopic { verdict: self.judge.save(now), ..self.kept.save(now) }
    }

    pub fn restore(mut saved: SavedTopic, policy: Arc<Policy>, resume: Resume) -> Self {
        let judge = TopicJudge::restore(std::mem::take(&mut saved.verdict), resume);
        Self { kept: GroupTopicHistory::restore(saved, policy, resume), judge, ages: None }
    }
}
