//! The rules that find trouble: on each partition, and on the topic as a whole.

use std::cmp::Reverse;

use super::situation::Situation;
use crate::assess::evidence::pace::Pace;
use crate::assess::history::{CommitHistory, Obstacle};
use crate::assess::thresholds::{SETTLED_AFTER, STILL_LATE, scaled};
use crate::model::{Condition, Finding, Moment, Position, RunState};

/// A finding, and when its trouble began.
#[derive(Clone, Copy, Debug)]
pub struct Trouble {
    pub finding: Finding,
    pub onset: Moment,
}

/// What is known from the steps before, and from the last verdict.
#[derive(Clone, Copy)]
pub struct Background {
    pub is_abandoned: bool,
    pub has_expired: bool,
    pub had_incident: bool,
    pub finding: Option<Finding>,
    pub was_late: bool,
}

pub struct Findings {
    background: Background,
    /// A long wait may open an incident.
    trusts_waits: bool,
    /// Members have kept leaving and joining while a commit waited.
    pub is_crashing: bool,
    /// The most serious but for lateness, with the earliest onset of its kind.
    pub worst: Option<Trouble>,
    /// Records have waited beyond `max_lag_seconds`.
    pub lateness: Option<Trouble>,
}

impl Findings {
    pub fn of(seen: &Situation<'_>, background: Background) -> Self {
        let findings = Self {
            background,
            trusts_waits: background.had_incident || seen.are_waits_checked && !seen.is_just_after_gap(),
            is_crashing: seen.commits().any(|commit| is_crashing(commit, seen)),
            worst: None,
            lateness: None,
        };
        let on_partitions = seen.commits().filter_map(|commit| findings.on_partition(commit, seen));
        if seen.group.condition.is_at_rest() {
            return Self { worst: on_partitions.min_by_key(|trouble| trouble.onset), ..findings };
        }
        let troubles = on_partitions
            .chain(findings.on_topic(seen))
            .chain(findings.of_application(seen))
            .filter(|it| it.finding != Finding::TooLate);
        let worst = troubles.max_by_key(|trouble| (trouble.finding, Reverse(trouble.onset)));
        let late = seen.commits().filter_map(|commit| findings.lateness(commit, seen)).chain(late_unassigned(seen));
        let lateness = late.min_by_key(|trouble| trouble.onset);
        Self { worst, lateness, ..findings }
    }

    pub fn is_abandoned(&self) -> bool {
        self.background.is_abandoned
    }

    /// The first rule that fits decides.
    pub fn on_partition(&self, commit: &CommitHistory, seen: &Situation<'_>) -> Option<Trouble> {
        let found = |finding: Finding, onset: Moment| Some(Trouble { finding, onset });
        match seen.group.condition {
            condition if condition.is_at_rest() => {
                return found(Finding::AtRest, commit.expected_since()?.max(declared_at(seen)));
            }
            // The other tasks may have taken the partition.
            _ if self.is_failing(seen) && commit.is_waiting() && !seen.is_owned(commit) => {
                return found(Finding::Failed, declared_at(seen));
            }
            _ => {}
        }
        if commit.position == Position::Overwritten {
            return found(Finding::CommitPastEnd, commit.samples.latest()?.at);
        }
        let expected_since = commit.expected_since()?;
        let stall_timeout = commit.habit.stall_timeout(&seen.kept.policy);
        let has_waited_out_timeout = || commit.wait() - seen.kept.delay().due_after > stall_timeout;
        let trouble = if commit.pace == Pace::Overdue {
            found(self.overdue(commit, seen), commit.due_since()?)
        } else if let Some(at) = commit.rewound_at(stall_timeout, seen.now) {
            return found(Finding::Rewound, at);
        } else if let Some(onset) = commit.trend.as_ref().and_then(|trend| trend.rising_since) {
            rise(onset, seen).or_else(|| self.lateness(commit, seen))
        } else if commit.position == Position::Unproven && self.trusts_waits && has_waited_out_timeout() {
            found(Finding::LateAndStill, expected_since)
        } else {
            self.lateness(commit, seen)
        }?;
        // The consumer cannot be blamed for what it is not allowed to read.
        let is_blocked = commit.obstacle == Obstacle::OpenTransaction;
        found(if is_blocked { Finding::OpenTransaction } else { trouble.finding }, trouble.onset)
    }

    fn overdue(&self, commit: &CommitHistory, seen: &Situation<'_>) -> Finding {
        // Members that come and go leave partitions without an owner for a while.
        let may_pass =
            self.is_crashing || seen.membership.changed_within(SETTLED_AFTER, seen.now) || seen.is_just_after_gap();
        let is_settled = seen.group.is_settled() && (self.background.finding == Some(Finding::Unassigned) || !may_pass);
        match () {
            () if commit.obstacle == Obstacle::PerhapsAMarker => Finding::PerhapsAMarker,
            () if seen.is_owned(commit) => Finding::Stalled,
            () if is_settled && !seen.lag.unsubscribed => Finding::Unassigned,
            () => Finding::Stopped,
        }
    }

    fn lateness(&self, commit: &CommitHistory, seen: &Situation<'_>) -> Option<Trouble> {
        let limit = seen.kept.late_limit();
        // On a quiet topic the wait drops with each record that is read, though each is read late.
        let read_wait = if commit.position == Position::Trailing { seen.kept.last_read_wait } else { 0 };
        let is_late = match self.background.was_late {
            true => commit.wait().max(read_wait) > scaled(limit, STILL_LATE),
            false => self.trusts_waits && commit.wait() > limit,
        };
        (is_late && commit.is_waiting())
            .then(|| Trouble { finding: Finding::TooLate, onset: seen.now + -commit.wait() })
    }

    /// What no partition with a commit shows.
    fn on_topic(&self, seen: &Situation<'_>) -> impl Iterator<Item = Trouble> {
        let Situation { kept, now, .. } = *seen;
        let Background { is_abandoned, has_expired, .. } = self.background;
        let found = |finding: Finding| move |onset: Moment| Trouble { finding, onset };
        let overdue = kept.unassigned.iter().filter(|it| it.overdue && !it.owned && !has_expired && seen.is_whole());
        let has_unread = || seen.commits().any(CommitHistory::is_waiting);
        [
            overdue.filter_map(|it| it.waiting_since).min().map(found(Finding::Unassigned)),
            kept.trend.as_ref().and_then(|trend| rise(trend.rising_since?, seen)).filter(|_| seen.is_whole()),
            (is_abandoned && has_unread()).then_some(kept.watched_since).map(found(Finding::LateAndStill)),
            has_expired.then_some(now).map(found(Finding::Expired)),
        ]
        .into_iter()
        .flatten()
    }

    /// What a source says, and what the dead letters and the output show.
    fn of_application(&self, seen: &Situation<'_>) -> Option<Trouble> {
        let Situation { group, lag, .. } = *seen;
        let discarding = group.discarding.iter().find(|it| it.topic.as_ref().is_none_or(|topic| *topic == lag.topic));
        let (finding, onset) = match (group.condition, discarding) {
            _ if lag.position.is_none() || lag.unsubscribed => return None,
            _ if self.is_failing(seen) => (Finding::Failed, declared_at(seen)),
            (_, Some(discarding)) if lag.is_measured() => (Finding::DeadLetters, discarding.since),
            (Condition::CheckpointsFailing, _) => (Finding::CheckpointsFailing, declared_at(seen)),
            _ => (Finding::NoOutput, group.output.as_ref()?.missing_since.filter(|_| lag.is_measured())?),
        };
        Some(Trouble { finding, onset })
    }

    /// A failure is held for a while after its end. That keeps an incident open, and opens none.
    fn is_failing(&self, seen: &Situation<'_>) -> bool {
        let is_held = seen.group.condition == Condition::Failed
            && seen.group.application.as_ref().is_some_and(|it| it.said.state != RunState::Failed);
        seen.group.condition.is_failure() && (!is_held || self.background.had_incident)
    }
}

fn declared_at(seen: &Situation<'_>) -> Moment {
    seen.group.application.as_ref().map_or(seen.now, |application| application.since)
}

/// A batch job has no trend.
fn rise(onset: Moment, seen: &Situation<'_>) -> Option<Trouble> {
    let Situation { kept, .. } = *seen;
    // A partition has a trend only since it began to trail.
    let onset = kept.trend.as_ref().and_then(|trend| trend.rise.as_ref()).map_or(onset, |rise| rise.onset.min(onset));
    // An onset at the very first commits is only where the watching began.
    let onset = if onset - kept.watched_since <= kept.rhythm.step { kept.watched_since } else { onset };
    (!kept.policy.never_stalls()).then_some(Trouble { finding: Finding::FallingBehind, onset })
}

/// One restart is no loop, however long a partition has waited for its turn.
fn is_crashing(commit: &CommitHistory, seen: &Situation<'_>) -> bool {
    let since = commit.due_since().filter(|_| commit.pace != Pace::NotDue);
    since.is_some_and(|since| {
        seen.membership.is_crashing(since, commit.habit.stall_timeout(&seen.kept.policy), seen.now)
    })
}

/// Records on a partition without a commit may be older than the group, so only a limit that was set applies to them.
fn late_unassigned(seen: &Situation<'_>) -> Option<Trouble> {
    seen.kept.policy.max_age?;
    let mut ages = seen.lag.notes.unassigned.iter().filter_map(|unassigned| unassigned.age);
    let is_late = ages.any(|age| age.least.saturating_sub(seen.skew) > seen.kept.late_limit());
    is_late.then_some(Trouble { finding: Finding::TooLate, onset: seen.kept.watched_since })
}
