//! The likeliest reason why a group is not OK on a topic.

use std::collections::BTreeMap;

use super::findings::Findings;
use super::incident::OpenIncident;
use super::situation::Situation;
use crate::assess::output::is_internal_topic_of;
use crate::assess::thresholds::{EXPLAINED, HOT, HOT_LAG, LONG_REBALANCE, SLOW, SLOW_LAG, scaled};
use crate::model::{Cause, Condition, Finding, Incident, Moment, PartitionLag, Progress, Rates, TopicLag};

/// The first rule that fits decides. `None` if the evidence points to nothing.
pub fn of(
    finding: Finding,
    incident: &OpenIncident,
    is_new_kind: bool,
    seen: &Situation<'_>,
    findings: &Findings,
) -> Option<Cause> {
    use Finding::{FallingBehind, LateAndStill, Stalled, Stopped};
    let Situation { group, membership, now, .. } = *seen;
    let stall_timeout = seen.kept.stall_timeout();
    // A crash loop can get past a record now and then, and still go on.
    let goes_on_crashing = incident.cause == Cause::CrashLoop && membership.changed_within(stall_timeout, now);
    let is_crashing = (findings.is_crashing || goes_on_crashing) && !seen.lag.unsubscribed;
    let rebalancing_for = membership.rebalancing_since.map(|since| now - since);
    let is_empty = group.description.as_ref().is_some_and(|it| it.members.is_empty());
    Some(match finding {
        Finding::Expired => Cause::OffsetsExpired,
        Finding::Failed | Finding::AtRest | Finding::CheckpointsFailing => group.condition.cause(group.kind)?,
        Finding::DeadLetters => Cause::DeadLetters,
        Finding::NoOutput => Cause::NoOutput,
        _ if findings.is_abandoned() => Cause::Abandoned,
        Stalled | Stopped | LateAndStill | FallingBehind | Finding::TooLate if is_crashing => Cause::CrashLoop,
        Stalled | Stopped if rebalancing_for.is_some() => Cause::Rebalancing,
        Stalled => Cause::StuckMember,
        Stopped if matches!(group.condition, Condition::Running | Condition::CheckpointsFailing) => Cause::StuckMember,
        // A consumer that is blocked leaves its group after max.poll.interval.ms.
        Stopped if incident.cause == Cause::StuckMember && membership.have_left() => Cause::StuckMember,
        // Where members cannot be seen, neither can their absence.
        Stopped if group.description.is_some() => Cause::NoMembers,
        LateAndStill if is_empty && group.condition == Condition::Unknown => Cause::NoMembers,
        Finding::TooLate if seen.has_halted() && membership.have_left() => Cause::NoMembers,
        Finding::Unassigned => Cause::UnassignedPartition,
        Finding::Rewound => Cause::Rewound,
        Finding::CommitPastEnd => Cause::CommitPastEnd,
        Finding::OpenTransaction => Cause::OpenTransaction,
        _ if rebalancing_for > Some(scaled(stall_timeout, LONG_REBALANCE)) => Cause::Rebalancing,
        Finding::TooLate => Cause::Backlog,
        // How the lag is spread says nothing once it drains, or has been skipped.
        FallingBehind if is_new_kind || incident.cause == Cause::Unknown || incident.is_at_its_worst(seen) => {
            from_rates(&incident.facts, seen)?
        }
        Stopped | LateAndStill | FallingBehind | Finding::PerhapsAMarker => return None,
    })
}

/// For a group that is moving, but too slowly.
fn from_rates(incident: &Incident, seen: &Situation<'_>) -> Option<Cause> {
    let since = incident.onset.unwrap_or(seen.kept.watched_since);
    let change =
        incident.rates_before.zip(incident.rates_during).and_then(|(before, during)| change(before, during, seen));
    let lone_member = lone_member_behind(seen);
    match change {
        Some(Cause::ProducerSurge) | None if has_hot_partitions(since, seen) => Some(Cause::HotPartition),
        // In a surge, the member with most to read falls behind first, without being slow.
        Some(Cause::ProducerSurge) if lone_member.is_some_and(|id| reads_least(id, since, seen)) => {
            Some(Cause::SlowMember)
        }
        Some(Cause::ConsumerSlowdown) | None if lone_member.is_some() => Some(Cause::SlowMember),
        Some(Cause::ProducerSurge) if is_internal_topic_of(&seen.group.name, &seen.lag.topic) => Some(Cause::OwnOutput),
        change => change,
    }
}

/// Whether the reads have fallen, or the writes have risen.
fn change(before: Rates, during: Rates, seen: &Situation<'_>) -> Option<Cause> {
    // A group that kept up read what was written, and that is known more exactly.
    let noise = before.produced * seen.kept.rhythm.period as f64 / before.over as f64;
    let read_before =
        if (before.consumed - before.produced).abs() <= noise { before.produced } else { before.consumed };
    let deficit = during.produced - during.consumed;
    let changes = [
        (read_before - during.consumed, Cause::ConsumerSlowdown),
        (during.produced - before.produced, Cause::ProducerSurge),
    ];
    changes.into_iter().find(|&(change, _)| deficit > 0.0 && change > EXPLAINED * deficit).map(|(_, cause)| cause)
}

/// The partitions that a cause lies in, once they have their status. None, for a cause that lies elsewhere.
pub fn culprits(lag: &TopicLag, cause: Cause) -> Vec<&PartitionLag> {
    match cause {
        Cause::HotPartition => split_by_lag(lag, HOT_LAG, PartitionLag::in_trouble).0,
        Cause::SlowMember => split_by_lag(lag, SLOW_LAG, PartitionLag::in_trouble).0,
        _ => Vec::new(),
    }
}

/// The partitions with at least that `share` of the highest lag, and the rest.
fn split_by_lag(
    lag: &TopicLag,
    share: f64,
    is_behind: impl Fn(&PartitionLag) -> bool,
) -> (Vec<&PartitionLag>, Vec<&PartitionLag>) {
    // Members commit at different times, so the lag of a healthy partition is taken at its last commit.
    let size = |it: &PartitionLag| {
        if is_behind(it) { it.lag() } else { it.lag().min(lag.samples(it).latest().map(|last| last.lag)) }
    };
    let highest = lag.partitions.iter().filter_map(size).max().unwrap_or(0);
    lag.partitions.iter().partition(|partition| size(partition) >= Some(scaled(highest, share)))
}

fn is_behind(partition: &PartitionLag, seen: &Situation<'_>) -> bool {
    seen.kept.commit(partition.partition as usize, partition.partition).is_some_and(|commit| !commit.keeps_pace())
}

fn has_hot_partitions(since: Moment, seen: &Situation<'_>) -> bool {
    let write_rate = |partition: &&PartitionLag| {
        let samples = seen.lag.samples(partition).oldest_first();
        // The oldest commit since the onset, or else the last before it.
        let first = samples.iter().find(|sample| (since..seen.now).contains(&sample.at)).or(samples.last())?;
        let now = Progress { at: seen.now, written: partition.end()?, ..Progress::default() };
        Some(now.rates_since(&first.progress())?.produced)
    };
    let (worst, rest) = split_by_lag(seen.lag, HOT_LAG, |partition| is_behind(partition, seen));
    let usual: Vec<f64> = rest.iter().filter_map(write_rate).collect();
    let limit = HOT * usual.iter().sum::<f64>() / usual.len() as f64;
    !usual.is_empty() && worst.iter().all(|partition| write_rate(partition).is_some_and(|rate| rate > limit))
}

/// The id of the member that has all of the worst partitions, if another member is fine.
fn lone_member_behind<'a>(seen: &Situation<'a>) -> Option<&'a str> {
    let owner = |partition: &&PartitionLag| seen.owners.get(&partition.partition).map(|member| member.id.as_str());
    let (worst, rest) = split_by_lag(seen.lag, SLOW_LAG, |partition| is_behind(partition, seen));
    let suspect = owner(worst.first()?)?;
    let is_alone = worst.iter().all(|partition| owner(partition) == Some(suspect));
    let mut fine = rest.iter().filter(|partition| !is_behind(partition, seen)).filter_map(owner);
    (is_alone && fine.any(|other| other != suspect)).then_some(suspect)
}

/// Whether a member reads clearly less than another, although it has a backlog.
fn reads_least(suspect: &str, since: Moment, seen: &Situation<'_>) -> bool {
    let mut reads: BTreeMap<&str, f64> = BTreeMap::new();
    for partition in seen.lag.partitions.iter() {
        let samples = seen.lag.samples(partition).oldest_first();
        let first = samples.iter().rfind(|sample| sample.at <= since).or(samples.first());
        let Some((first, last)) = first.zip(samples.last()) else { continue };
        // A partition that waits for its turn adds nothing now.
        let last = Progress { at: if is_behind(partition, seen) { seen.now } else { last.at }, ..last.progress() };
        if let Some((member, rates)) = seen.owners.get(&partition.partition).zip(last.rates_since(&first.progress())) {
            *reads.entry(&member.id).or_default() += rates.consumed;
        }
    }
    reads.get(suspect).is_some_and(|own| reads.values().any(|other| *own < SLOW * other))
}
