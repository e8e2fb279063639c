//! What is remembered of one group on one topic, and the verdict that follows.

use std::collections::BTreeMap;

use super::align;
use super::cause::{self, CauseInput};
use super::commit::{CommitHistory, MAX_STALL_TIMEOUT};
use super::log::{Log, TopicHistory};
use super::rates::RateWindow;
use super::status::{self, Evidence, Finding};
use crate::config::Policy;
use crate::model::{Cause, CommitSample, Description, Member, Millis, Name, PartitionLag, Status, TopicLag, Trouble};

#[derive(Default)]
pub struct GroupTopicHistory {
    pub topic: Name,
    /// That of the topic's history; 0 if there is no such topic.
    pub generation: u64,
    pub policy: Policy,
    /// In step with the partitions in the report.
    commits: Vec<CommitHistory>,
    window: RateWindow,
    /// Outlasts the samples that showed it, until the trouble ends.
    cause_from_rates: Option<Cause>,
    trouble: Option<Box<Trouble>>,
}

impl GroupTopicHistory {
    pub fn new(topic: Name, generation: u64, policy: Policy) -> Self {
        Self { topic, generation, policy, ..Self::default() }
    }

    pub fn observe(
        &mut self,
        lag: &TopicLag,
        logs: &mut [Log],
        new_coordinator: bool,
        previous_collection: Millis,
        now: Millis,
    ) {
        align(
            &mut self.commits,
            &lag.partitions,
            |history, lag| history.partition.cmp(&lag.partition),
            |lag| CommitHistory::new(lag.partition),
        );
        for (history, partition) in self.commits.iter_mut().zip(&lag.partitions) {
            let Some((known, log)) = Known::of(partition).zip(logs.get_mut(partition.partition as usize)) else {
                continue;
            };
            let behind = known.lag > self.policy.allowed_lag && log.first_unread(known.next) < known.end;
            let sample = CommitSample { at: now, offset: known.commit, lag: known.lag };
            history.observe(sample, behind, new_coordinator, previous_collection);
            if known.next < known.end {
                log.want(known.next, history.is_overdue(history.stall_timeout(&self.policy)));
            }
        }
    }

    pub fn judge(
        &mut self,
        lag: &mut TopicLag,
        topic: &TopicHistory,
        description: Option<&Description>,
        owners: &BTreeMap<i32, &Member>,
        now: Millis,
    ) {
        let mut findings = Vec::new();
        for (history, partition) in self.commits.iter_mut().zip(&mut lag.partitions) {
            partition.samples = history.samples.clone();
            let Some((known, log)) = Known::of(partition).zip(topic.logs.get(partition.partition as usize)) else {
                continue;
            };
            let Some(unread) = log.unread(known.next) else { continue };
            let drained = unread.first >= known.end;
            if drained {
                history.catch_up();
            }
            history.trend.observe(
                if drained { 0 } else { known.lag },
                unread.age,
                history.stall_timeout(&self.policy),
                now,
            );
            let owned = owners.contains_key(&partition.partition);
            let evidence = Evidence { lag: known.lag, end: known.end, stable: log.stable(), unread, owned, history };
            let finding = status::of_partition(&evidence, &self.policy, now);
            (partition.age, partition.status) = (unread.age, Some(finding.status()));
            findings.extend(Some(finding).filter(|&finding| finding != Finding::Fine));
        }

        let stall_timeout = self
            .commits
            .iter()
            .filter(|history| history.has_moved())
            .map(|history| history.stall_timeout(&self.policy))
            .min();
        let span = stall_timeout.or(self.policy.stall_after).unwrap_or(MAX_STALL_TIMEOUT).min(MAX_STALL_TIMEOUT);
        let moving =
            !lag.partitions.iter().any(|partition| matches!(partition.status, Some(Status::Stop | Status::Stall)));
        if let Some((committed, total)) = lag.commit_sum().zip(lag.lag_sum()) {
            self.window.observe(lag.partitions.len(), committed, total, span, now);
            lag.catch_up = self.window.catch_up(total, span).filter(|_| moving);
        }
        lag.retention_headroom =
            lag.max_age().filter(|&age| age > 0).zip(topic.retention()).map(|(age, retention)| retention - age);

        if findings.is_empty() {
            if lag.unknown_partitions() == 0 {
                (self.cause_from_rates, self.trouble) = (None, None);
            }
            return;
        }
        let input = CauseInput {
            partitions: &lag.partitions,
            findings: &findings,
            description,
            owners,
            window: &self.window,
            span,
            now,
        };
        let trouble = self.trouble.get_or_insert_with(|| Box::new(Trouble { since: now, rates: None }));
        if let Some(cause) = cause::from_rates(&input) {
            (self.cause_from_rates, trouble.rates) =
                (Some(cause), self.window.rates_before_trouble().zip(self.window.rates(span)));
        }
        lag.trouble = Some(trouble.clone());
        lag.cause = cause::evident(&input).or(self.cause_from_rates).or(Some(Cause::Unknown));
    }
}

/// A partition whose lag is known.
struct Known {
    commit: i64,
    lag: i64,
    end: i64,
    /// The commit, or the log's start if that is later.
    next: i64,
}

impl Known {
    fn of(partition: &PartitionLag) -> Option<Self> {
        let commit = partition.commit()?;
        Some(Self {
            commit,
            lag: partition.lag()?,
            end: partition.end()?,
            next: commit.max(partition.start().unwrap_or(0)),
        })
    }
}
