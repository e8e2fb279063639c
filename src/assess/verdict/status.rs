//! The status of a partition, a topic and a group. Each is decided here, and nowhere else.

use super::findings::Findings;
use super::situation::Situation;
use super::state::State;
use super::{attention, hint};
use crate::assess::evidence::pace::Pace;
use crate::assess::history::CommitHistory;
use crate::assess::thresholds::NOTABLE_WAIT;
use crate::model::{
    Alert, Cause, Finding, GroupReport, Level, PartitionLag, Position, Problem, Status, TopicLag, Verdict,
};

#[derive(Clone, Copy, Default)]
pub struct PartitionVerdict {
    pub status: Option<Status>,
    pub watching: bool,
    pub may_hold_deleted: bool,
    pub is_commit_late: bool,
}

/// One for each of the topic's partitions, in their order.
pub fn of_partitions(seen: &Situation<'_>, findings: &Findings, state: &State) -> Vec<PartitionVerdict> {
    let cause = state.incident().map(|incident| incident.cause);
    // The rules for one partition may find nothing, while the sum is rising or has yet to recover.
    let marks_those_behind = cause.is_some() && matches!(state.finding(), None | Some(Finding::FallingBehind));
    let shows_none = || seen.commits().all(|it| it.keeps_pace() && findings.on_partition(it, seen).is_none());
    let stand_in = (marks_those_behind && seen.is_whole() && shows_none())
        .then(|| seen.lag.partitions.iter().max_by_key(|partition| partition.lag()))
        .flatten();
    let each = seen.lag.partitions.iter().enumerate().map(|(index, partition)| {
        let commit = seen.kept.commit(index, partition.partition).filter(|commit| commit.was_read_at(seen.now))?;
        let status = match findings.on_partition(commit, seen).map(|trouble| trouble.finding) {
            // Whether it has an owner depends on the moment of the scrape.
            Some(Finding::Stalled) if cause == Some(Cause::CrashLoop) => Some(Status::Stop),
            Some(finding) => Some(finding.status()),
            None if marks_those_behind && !commit.keeps_pace() => Some(Status::Warn),
            None if stand_in.is_some_and(|it| it.partition == partition.partition) => Some(Status::Warn),
            None if lacks_evidence(partition, commit, seen, state) => None,
            None => Some(Status::Ok),
        };
        let is_being_read = commit.is_waiting() && commit.pace != Pace::Overdue && !seen.membership.have_left();
        Some(PartitionVerdict {
            status,
            watching: status.is_none(),
            may_hold_deleted: is_being_read && commit.has_moved(),
            is_commit_late: hint::overdue_in(commit, seen).is_some(),
        })
    });
    each.map(Option::unwrap_or_default).collect()
}

/// OK needs evidence too: a late partition has none until it is known to be neither stalled nor slow.
fn lacks_evidence(partition: &PartitionLag, commit: &CommitHistory, seen: &Situation<'_>, state: &State) -> bool {
    let policy = &seen.kept.policy;
    let is_known =
        !matches!(state, State::Watching { .. }) && (commit.habit.is_learned() || policy.stall_after.is_some());
    let limit = NOTABLE_WAIT.max(policy.stall_after.unwrap_or(0)) + policy.expected_delay.unwrap_or(0);
    let may_be_late = commit.position == Position::Unproven && partition.age().is_none() && !policy.never_stalls();
    !is_known && commit.is_waiting() && (commit.wait() > limit || may_be_late)
}

pub fn of_topic(seen: &Situation<'_>, findings: &Findings, state: &State, partitions: &[PartitionVerdict]) -> Verdict {
    let of = |status: Option<Status>, watching: bool| Verdict {
        status: status.map(widened),
        watching,
        ..Verdict::default()
    };
    let is_in_sight = seen.is_whole() || state.finding() == Some(Finding::Expired);
    let of_state =
        state.incident().filter(|_| is_in_sight).map(|_| state.finding().map_or(Status::Warn, Finding::status));
    let parts = partitions.iter().map(|it| of(it.status, it.watching)).chain(of_state.map(|it| of(Some(it), false)));
    let verdict = worst(parts);
    match (state.incident(), verdict.status) {
        // The partitions that made it ERR cannot be read.
        (Some(_), Some(Status::Warn)) if state.finding().is_some_and(|it| widened(it.status()) == Status::Err) => {
            Verdict::default()
        }
        (Some(incident), Some(Status::Warn | Status::Err)) => Verdict {
            cause: Some(incident.cause),
            alert: Some(attention::alert(state.finding(), incident.cause)),
            ..verdict
        },
        _ if findings.is_abandoned() => Verdict { alert: Some(attention::alert(None, Cause::Abandoned)), ..verdict },
        (None, _) if never_commits(seen) => {
            Verdict { alert: Some(Alert { level: Level::Inform, problem: Problem::NeverCommits }), ..verdict }
        }
        _ => verdict,
    }
}

/// In a group that does commit, a topic without a commit is only new or quiet.
fn never_commits(seen: &Situation<'_>) -> bool {
    !seen.has_commits && seen.lag.uncommitted_partitions > 0 && seen.membership.has_members()
}

/// Commits on a topic that is gone take no part.
pub fn of_group(topics: &[TopicLag]) -> Verdict {
    let counts = |lag: &&TopicLag| lag.is_measured() || lag.is_hidden || lag.verdict.alert.is_some();
    worst(topics.iter().filter(counts).map(|lag| lag.verdict))
}

/// For an application that has failed with no topic to show that on.
pub fn of_failure(group: &GroupReport) -> Option<Verdict> {
    let is_shown = group.verdict.status == Some(Status::Err) || group.concern.is_some();
    let cause = group.condition.cause(group.kind).filter(|_| group.condition.is_failure() && !is_shown)?;
    Some(without_topic(cause, Some(Finding::Failed)))
}

pub fn of_missing() -> Verdict {
    without_topic(Cause::Missing, None)
}

fn without_topic(cause: Cause, finding: Option<Finding>) -> Verdict {
    Verdict {
        status: Some(Status::Err),
        watching: false,
        cause: Some(cause),
        alert: Some(attention::alert(finding, cause)),
    }
}

/// For ordering. Not knowing is worse than OK, and better than knowing of trouble.
pub fn severity(status: Option<Status>) -> u8 {
    match status {
        Some(Status::Ok) => 0,
        None => 1,
        Some(Status::Warn) => 2,
        Some(_) => 3,
    }
}

/// A partition's status in the words for groups.
fn widened(status: Status) -> Status {
    if matches!(status, Status::Ok | Status::Warn) { status } else { Status::Err }
}

/// The verdict of the worst part. What cannot be read is worse than what is being watched.
pub fn worst(verdicts: impl Iterator<Item = Verdict>) -> Verdict {
    let rank = |verdict: &Verdict| {
        let level: Option<Level> = verdict.alert.map(|alert| alert.level);
        (severity(verdict.status), !verdict.watching, level, verdict.cause.is_some())
    };
    verdicts.max_by_key(rank).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_is_as_bad_as_its_worst_topic_and_never_ok_by_default() {
        let [ok, warn, err] = [Status::Ok, Status::Warn, Status::Err]
            .map(|status| Verdict { status: Some(status), ..Verdict::default() });
        let (unknown, watching) = (Verdict::default(), Verdict { watching: true, ..Verdict::default() });
        for (topics, expected) in [
            (&[][..], unknown),
            (&[ok, ok], ok),
            (&[ok, unknown], unknown),
            (&[watching, ok], watching),
            (&[unknown, watching], unknown),
            (&[unknown, warn, ok], warn),
            (&[err, warn, watching], err),
        ] {
            assert_eq!(worst(topics.iter().copied()), expected, "{topics:?}");
        }
    }
}
