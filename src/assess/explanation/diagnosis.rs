//! What there is to say about a group. It follows from the verdict, so a sentence cannot contradict a badge.

use super::facts::{GroupFacts, Loss};
use crate::assess::verdict::{attention, severity};
use crate::model::{Cause, Condition, GroupReport, Hint, Millis, Now, Problem, Status, Vanishing};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Diagnosis {
    Unreadable,
    /// No partition is known to be in trouble, but some cannot be read.
    PartlyUnreadable,
    NoCommits,
    /// It has members, and no commit.
    NeverCommits,
    Vanished(Vanishing),
    /// WARN or ERR.
    Found(Cause),
    /// WARN: the trouble has ended, and its lag has not.
    Recovering(Cause),
    /// OK or watching, but the evidence points to a stall.
    Suspected {
        cause: Cause,
        overdue_in: Option<Millis>,
    },
    /// Paused or on standby, with nothing waiting.
    AtRest,
    /// Its application has an excuse for not committing.
    Starting,
    /// Records have begun to wait on a partition that has no commit and no owner.
    Unowned,
    /// OK or watching, and the lag has grown for too short a time to call it a trend.
    Growing,
    CatchingUp,
    TooEarly,
    SteadilyLate,
    /// Its records wait, and are read when they have waited this long.
    Delayed {
        by: Millis,
        is_expected: bool,
    },
    KeepingUp,
    CaughtUp,
}

impl Diagnosis {
    pub fn of(facts: &GroupFacts<'_>) -> Self {
        let verdict = facts.group.verdict;
        match verdict.cause {
            Some(cause) if verdict.alert.is_some_and(|alert| alert.problem == Problem::Recovering) => {
                Self::Recovering(cause)
            }
            Some(cause) => Self::Found(cause),
            None if !facts.group.commits_known => Self::Unreadable,
            None if facts.group.topics.iter().any(|lag| lag.is_hidden) && verdict.status.is_none() => {
                if facts.partitions.is_empty() { Self::Unreadable } else { Self::PartlyUnreadable }
            }
            None if facts.group.condition.is_at_rest() => Self::AtRest,
            None if facts.partitions.is_empty() => Self::without_commits(facts),
            None if facts.partitions.iter().all(|view| view.lag.lag().is_none()) => Self::Unreadable,
            None if verdict.status.is_none() && !verdict.watching => Self::PartlyUnreadable,
            None => Self::without_trouble(facts),
        }
    }

    fn without_commits(facts: &GroupFacts<'_>) -> Self {
        let vanished = facts.vanished().map(|vanished| Self::Vanished(vanished.how));
        let never_commits = facts.group.verdict.alert.is_some_and(|alert| alert.problem == Problem::NeverCommits);
        let unowned = facts.unowned().next().map(|_| Self::Unowned);
        vanished.or(unowned).unwrap_or(if never_commits { Self::NeverCommits } else { Self::NoCommits })
    }

    fn without_trouble(facts: &GroupFacts<'_>) -> Self {
        let hints = || facts.group.topics.iter().filter_map(|topic| topic.notes.hint);
        let has = |hint: Hint| hints().any(|given| given == hint);
        let overdue_in = hints()
            .filter_map(|hint| if let Hint::CommitLate { overdue_in } = hint { Some(overdue_in) } else { None })
            .min();
        let delay = hints().find_map(|hint| match hint {
            Hint::Delayed { by, is_expected } => Some(Self::Delayed { by, is_expected }),
            _ => None,
        });
        let (suspects, watching) = (facts.suspects(), facts.group.verdict.watching);
        let still = suspects.iter().all(|view| !view.has_moved());
        let blocked = suspects
            .iter()
            .any(|view| view.lag.lag() == Some(view.unstable()) && (overdue_in.is_some() || !view.has_moved()));
        let stall = match suspects.iter().any(|view| view.owner.is_some()) {
            _ if facts.group.description.is_none() => Cause::Unknown,
            false if facts.group.members().is_empty() => Cause::NoMembers,
            _ => Cause::StuckMember,
        };
        // A member that has not committed in a short look may only commit rarely.
        // Nor does it say anything that a mirror or a query has no members: it never has any.
        let never_joins = facts.group.has_own_positions();
        let may_be_gone = stall == Cause::NoMembers && facts.group.condition != Condition::Running && !never_joins;
        let looks_stalled = still && (watching || has(Hint::TooEarly) && may_be_gone);
        match () {
            () if overdue_in.is_none() && facts.unowned().next().is_some() => Self::Unowned,
            () if suspects.is_empty() => Self::CaughtUp,
            () if facts.is_starting() => Self::Starting,
            () if blocked => Self::Suspected { cause: Cause::OpenTransaction, overdue_in: None },
            () if overdue_in.is_some() || looks_stalled => Self::Suspected { cause: stall, overdue_in },
            () if has(Hint::LagGrowing) => Self::Growing,
            () if facts.catch_up().is_some() && (watching || has(Hint::SteadilyLate)) => Self::CatchingUp,
            () if watching || has(Hint::TooEarly) => Self::TooEarly,
            () if has(Hint::SteadilyLate) => Self::SteadilyLate,
            () => delay.unwrap_or(Self::KeepingUp),
        }
    }

    pub fn suspicion(self) -> Option<Cause> {
        if let Self::Suspected { cause, .. } = self {
            Some(cause).filter(|&cause| cause != Cause::Unknown)
        } else {
            None
        }
    }

    /// Whether it is worth saying since when, where, and what will happen.
    pub fn is_trouble(self) -> bool {
        matches!(
            self,
            Self::Found(_)
                | Self::Recovering(_)
                | Self::Suspected { .. }
                | Self::Growing
                | Self::CatchingUp
                | Self::SteadilyLate
        )
    }

    /// Whether commits have stopped, and are not only too slow.
    pub fn is_standstill(self) -> bool {
        use Cause::{
            Abandoned, CrashLoop, JobFailed, NoMembers, OpenTransaction, Paused, Rebalancing, StuckMember, TaskFailed,
        };
        matches!(
            self,
            Self::Suspected { .. }
                | Self::Found(
                    Abandoned
                        | CrashLoop
                        | NoMembers
                        | OpenTransaction
                        | Rebalancing
                        | StuckMember
                        | TaskFailed
                        | JobFailed
                        | Paused
                )
        )
    }

    /// Whether a longer look could change it.
    pub fn is_tentative(self) -> bool {
        matches!(self, Self::Suspected { overdue_in: None, .. } | Self::Growing | Self::TooEarly)
    }
}

/// It has nothing to judge, which is not the same as being unreadable.
pub fn is_idle(group: &GroupReport) -> bool {
    group.commits_known
        && group.verdict.status.is_none()
        && group.topics.iter().all(|topic| topic.partitions.is_empty() && !topic.is_hidden)
}

/// For lists that put the worst group first. A leftover group comes after those that somebody should look at.
pub fn rank(group: &GroupReport, now: Now) -> u8 {
    match group.verdict.cause {
        Some(cause) if attention::is_left_alone(cause) => severity(None),
        _ if is_idle(group) => severity(Some(Status::Ok)),
        _ if Loss::of_group(group, now).total() > 0 => severity(group.verdict.status).max(severity(Some(Status::Warn))),
        _ => severity(group.verdict.status),
    }
}
