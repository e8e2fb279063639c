//! The headline: what is the matter with a group, how late it is, and what it has lost.

use super::{application, shared};
use crate::assess::{Diagnosis, GroupFacts, Loss};
use crate::export::words::{count, counted, percent, some_of, span};
use crate::model::{Cause, EventKind, Hint, Status, Vanishing};

pub fn of(diagnosis: Diagnosis, facts: &GroupFacts<'_>) -> String {
    let group = facts.group;
    let size = match (diagnosis, group.lag, group.wait) {
        (Diagnosis::SteadilyLate | Diagnosis::Delayed { .. } | Diagnosis::Found(Cause::Backlog), Some(lag), _) => {
            format!(" It is {} behind.", counted(lag, "record"))
        }
        (
            Diagnosis::CaughtUp
            | Diagnosis::AtRest
            | Diagnosis::Unowned
            | Diagnosis::Found(Cause::UnassignedPartition | Cause::CommitPastEnd | Cause::DeadLetters | Cause::NoOutput),
            ..,
        )
        | (_, None, _) => String::new(),
        (Diagnosis::Found(Cause::CheckpointsFailing), Some(lag), _) => {
            format!(" Its position is {} behind.", counted(lag, "record"))
        }
        (_, Some(lag), Some(age)) => format!(" It is {} and {} behind.", counted(lag, "record"), span(age)),
        (_, Some(lag), None) => format!(" It is {} behind.", counted(lag, "record")),
    };
    let Loss { deleted, skipped } = Loss::of_group(group, facts.now);
    let skipped = (skipped > 0).then(|| format!(" It has skipped about {}.", counted(skipped, "record")));
    let deleted =
        (deleted > 0).then(|| format!(" It has lost {}, deleted before being read.", counted(deleted, "record")));
    let moved = facts.doubted_move().filter(|_| group.verdict.cause.is_some()).map(|kind| match kind {
        EventKind::Reset { .. } => " Its offsets were reset, and no consumer has run since.".to_owned(),
        _ => " Its commits have moved once, which may have been a reset.".to_owned(),
    });
    let drift = facts.drift().filter(|(_, drift)| drift.partition.is_none()).map(|(_, drift)| drift.unread_share);
    let drift = drift.map(|share| format!(" It leaves {} of the writes unread.", percent(share)));
    let details: String = [moved, skipped, deleted, drift].into_iter().flatten().collect();
    let matter = application::matter(diagnosis, facts).unwrap_or_else(|| matter(diagnosis, facts));
    let lead = facts.shared_cause(diagnosis).map(|cause| shared::headline(cause) + " ").unwrap_or_default();
    format!("{lead}{} {matter}.{details}{size}", group.name)
}

fn matter(diagnosis: Diagnosis, facts: &GroupFacts<'_>) -> String {
    let is_ok = facts.group.verdict.status == Some(Status::Ok);
    let for_now =
        |sign: &str| if is_ok { format!("is OK for now, but {sign}") } else { format!("is late, and {sign}") };
    match diagnosis {
        Diagnosis::Unreadable => "cannot be read, so its lag is unknown".into(),
        Diagnosis::PartlyUnreadable => "cannot be read on some partitions; the others show no trouble".into(),
        Diagnosis::NoCommits => "has no commit on any topic, so it has no lag to measure".into(),
        Diagnosis::NeverCommits => {
            format!(
                "has members but has no commit on {}, so it cannot be judged",
                some_of(facts.group.topics.iter().map(|lag| &lag.topic))
            )
        }
        Diagnosis::Vanished(how) => {
            let (topic, unread) =
                facts.vanished().map(|it| (it.topic, counted(it.unread, "record"))).unwrap_or_default();
            match how {
                Vanishing::TopicDeleted => {
                    format!(
                        "has nothing to read: its topic {topic} was deleted, with {unread} unread when it was last seen"
                    )
                }
                Vanishing::CommitsDeleted => {
                    format!(
                        "has no commits any more: those on {topic} were deleted, with {unread} unread when it was last seen"
                    )
                }
                Vanishing::CommitsExpired => {
                    format!(
                        "has no commits any more: those on {topic} expired, with {unread} unread when it was last seen"
                    )
                }
            }
        }
        Diagnosis::Found(cause) => found(cause, facts),
        Diagnosis::Recovering(_) if facts.catch_up().is_some() => "is catching up, but has not recovered yet".into(),
        Diagnosis::Recovering(_) => "has not recovered yet".into(),
        Diagnosis::Suspected { cause, .. } => for_now(&match cause {
            Cause::OpenTransaction => "waits behind a producer's open transaction".into(),
            Cause::NoMembers => looks_stopped(facts),
            _ => format!("has not committed lately{}", only_on(facts).unwrap_or_default()),
        }),
        Diagnosis::AtRest => "is not meant to read".into(),
        Diagnosis::Starting => "is starting".into(),
        Diagnosis::Growing => for_now("its lag is growing"),
        Diagnosis::CatchingUp => "is catching up".into(),
        Diagnosis::TooEarly if is_ok => "has records waiting; it is too early to tell whether that is usual".into(),
        Diagnosis::TooEarly => "is late; it is too early to tell why".into(),
        Diagnosis::SteadilyLate => format!("is steadily {}", late(facts)),
        Diagnosis::Delayed { by, is_expected: true } => {
            format!("is on time: its records are meant to wait {}", span(by))
        }
        Diagnosis::Delayed { by, is_expected: false } => format!("is steadily {} late, perhaps on purpose", span(by)),
        Diagnosis::Unowned => {
            let names = some_of(facts.unowned().map(|(lag, it)| format!("{}-{}", lag.topic, it.partition)));
            let sign = format!("records wait on {names}, which no member owns");
            if is_ok { for_now(&sign) } else { format!("cannot be judged yet: {sign}") }
        }
        Diagnosis::KeepingUp if facts.partitions.iter().any(|view| view.has_moved()) => "is keeping up".into(),
        Diagnosis::KeepingUp => "is only just behind, and has not been seen to commit yet".into(),
        Diagnosis::CaughtUp => "has nothing left to read".into(),
    }
}

/// Where a group does not commit, if it still does on other partitions.
fn only_on(facts: &GroupFacts<'_>) -> Option<String> {
    facts.commits_elsewhere().then(|| format!(" on {}", some_of(facts.suspects().iter().map(|view| view.name()))))
}

fn looks_stopped(facts: &GroupFacts<'_>) -> String {
    match only_on(facts) {
        Some(place) => format!("looks stopped{place}: it has no members, and is not committing there"),
        None => "looks stopped: it has no members, and is not committing".into(),
    }
}

fn found(cause: Cause, facts: &GroupFacts<'_>) -> String {
    let (group, topic) = (facts.group, facts.worst_topic());
    let sure = group.verdict.status == Some(Status::Err);
    let fixed = match cause {
        Cause::CrashLoop => {
            let stuck = facts
                .suspects()
                .into_iter()
                .filter_map(|view| Some(format!("offset {} of {}", count(view.lag.commit()?), view.name())));
            return format!(
                "is in a crash loop: its members keep leaving and joining, and it does not get past {}",
                some_of(stuck)
            );
        }
        Cause::UnassignedPartition => {
            return unassigned(facts);
        }
        Cause::Backlog => {
            return match topic.and_then(|topic| topic.notes.hint) {
                _ if facts.catch_up().is_some() => format!("is {}, and is catching up", late(facts)),
                Some(Hint::LagGrowing) => format!("is {}, and its lag is growing", late(facts)),
                Some(Hint::TooEarly | Hint::CommitLate { .. }) => format!("is {}", late(facts)),
                _ => format!("is steadily {}", late(facts)),
            };
        }
        Cause::OffsetsExpired => {
            let vanished = topic.and_then(|lag| facts.vanished_on(&lag.topic));
            let unread = vanished.map(|vanished| format!(", with {} unread", counted(vanished.unread, "record")));
            let topic = topic.map(|lag| format!(" on {}", lag.topic)).unwrap_or_default();
            return format!("did not commit{topic} for so long that its commits expired{}", unread.unwrap_or_default());
        }
        Cause::NoMembers if !sure && group.last_alive_at.is_some() => {
            return looks_stopped(facts);
        }
        Cause::NoMembers if !sure => "looks stopped: it has no members, and has not been seen to commit",
        Cause::NoMembers if !group.members().is_empty() => "has stopped on partitions that none of its members owns",
        Cause::NoMembers if facts.commits_without_members() => {
            let place = only_on(facts).unwrap_or_default();
            return format!("has stopped committing{place}; it never had members, so it may be stuck or gone");
        }
        Cause::NoMembers if group.last_member_at.is_none() => "has stopped: it has no members, and does not commit",
        Cause::NoMembers => "has stopped: no consumer is running",
        Cause::StuckMember if group.description.as_ref().is_some_and(|it| it.members.is_empty()) => {
            "was stuck, and then left its group. Its process may still be alive"
        }
        Cause::StuckMember if group.shared.is_some() => "is held up: its members are alive, but a commit does not move",
        Cause::StuckMember => {
            return format!("is stuck: a member is alive but no longer commits{}", only_on(facts).unwrap_or_default());
        }
        Cause::Rebalancing => "is delayed by a rebalance",
        Cause::Rewound => "was rewound, and reads records a second time",
        Cause::OpenTransaction => "waits behind a producer's open transaction",
        Cause::ProducerSurge => "fell behind because producers write more than before",
        Cause::ConsumerSlowdown => "fell behind because its consumers slowed down",
        Cause::HotPartition => "fell behind on partitions that get far more records than the rest",
        Cause::OwnOutput => "fell behind on a topic that it writes itself: it is its own producer",
        Cause::SlowMember => "fell behind because one member is slow",
        Cause::CommitPastEnd => "has a commit past the end of the log, so it may skip the records that are arriving",
        Cause::Missing => "is a required group, and does not exist",
        Cause::Abandoned => "looks abandoned: it has not been seen alive, and its unread records are old",
        Cause::TaskFailed | Cause::JobFailed => "has failed",
        Cause::CheckpointsFailing | Cause::DeadLetters | Cause::Paused | Cause::Standby => {
            "does not work through its records"
        }
        Cause::NoOutput => {
            let topics = some_of(group.output.iter().flat_map(|output| &output.declared));
            return format!("reads, but writes nothing to {topics}");
        }
        Cause::Unknown if sure => "has stopped, and its members cannot be seen",
        Cause::Unknown if facts.is_not_gaining() => "is not keeping up, and the reason is not known yet",
        Cause::Unknown => "is late, and the reason is not known yet",
    };
    fixed.into()
}

fn late(facts: &GroupFacts<'_>) -> String {
    facts.group.wait.map_or("late".into(), |wait| format!("{} late", span(wait)))
}

fn unassigned(facts: &GroupFacts<'_>) -> String {
    let is_concerned = |cause: Option<Cause>| cause == Some(Cause::UnassignedPartition);
    let stopped = facts
        .partitions
        .iter()
        .filter(|view| view.lag.status == Some(Status::Stop) && is_concerned(view.topic.verdict.cause));
    let uncommitted = facts.unowned().filter(|(lag, it)| it.overdue && is_concerned(lag.verdict.cause));
    let uncommitted = uncommitted.map(|(lag, it)| (format!("{}-{}", lag.topic, it.partition), it.backlog));
    let all: Vec<(String, i64)> =
        stopped.map(|view| (view.name(), view.lag.lag().unwrap_or(0))).chain(uncommitted).collect();
    let waiting = all.iter().map(|&(_, backlog)| backlog).fold(0, i64::saturating_add);
    let why = match facts.unwanted() {
        Some((member, topic)) => {
            format!(". The member {} was given partitions of {topic}, and does not subscribe to it", member.client_id)
        }
        None => String::new(),
    };
    let names = some_of(all.iter().map(|(name, _)| name));
    let owner = if facts.unwanted().is_some() { "reads" } else { "owns" };
    format!("does not read {names}, which no member {owner}; {} wait there{why}", counted(waiting, "record"))
}
