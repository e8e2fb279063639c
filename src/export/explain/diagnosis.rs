//! A diagnosis in a sentence, and what to do about it.

use crate::assess::{Diagnosis, GroupFacts, PartitionView};
use crate::export::words::{counted, some_of, span};
use crate::model::Cause;

pub fn summary(diagnosis: Diagnosis, facts: &GroupFacts<'_>) -> String {
    let matter = match diagnosis {
        Diagnosis::Unreadable => return format!("{} cannot be read, so its lag is unknown.", facts.group.name),
        Diagnosis::NoCommits => {
            return format!("{} has no commit on any topic, so it has no lag to measure.", facts.group.name);
        }
        Diagnosis::CaughtUp => return format!("{} has nothing left to read.", facts.group.name),
        Diagnosis::Found(Cause::NoMembers) if facts.group.members().is_empty() => "has stopped: no consumer is running",
        Diagnosis::Found(Cause::NoMembers) => "has stopped on partitions that none of its members owns",
        Diagnosis::Found(Cause::StuckMember) => "is stuck: a member is alive but no longer commits",
        Diagnosis::Found(Cause::Rebalancing) => "is held up by a rebalance",
        Diagnosis::Found(Cause::Rewound) => "was rewound, and reads records a second time",
        Diagnosis::Found(Cause::OpenTransaction) | Diagnosis::Suspected(Cause::OpenTransaction) => {
            "waits behind a producer's open transaction"
        }
        Diagnosis::Found(Cause::ProducerSurge) => "fell behind because producers surged",
        Diagnosis::Found(Cause::ConsumerSlowdown) => "fell behind because its consumers slowed down",
        Diagnosis::Found(Cause::HotPartition) => "fell behind on partitions that get far more records than the rest",
        Diagnosis::Found(Cause::SlowMember) => "fell behind because one member is slow",
        Diagnosis::Suspected(Cause::StuckMember) => "looks stuck: a member is alive but has not committed",
        Diagnosis::Suspected(_) => "looks stopped: no member owns what is unread, and nothing has been committed",
        Diagnosis::Growing => "is falling behind",
        Diagnosis::CatchingUp => "is catching up",
        Diagnosis::Late | Diagnosis::Found(Cause::Unknown) => "is late, for no reason that shows yet",
        Diagnosis::PartlyUnknown => "is fine where it can be read, but some partitions cannot be",
        Diagnosis::KeepingUp if facts.partitions.iter().any(PartitionView::has_moved) => "is keeping up",
        Diagnosis::KeepingUp => "is only just behind, and has yet to be seen committing",
    };
    let size = match (facts.group.totals, facts.group.max_age) {
        (Some(totals), Some(age)) => format!(" It is {} and {} behind.", counted(totals.lag, "record"), span(age)),
        (Some(totals), None) => format!(" It is {} behind.", counted(totals.lag, "record")),
        (None, _) => String::new(),
    };
    format!("{} {matter}.{size}", facts.group.name)
}

pub fn next_step(diagnosis: Diagnosis, facts: &GroupFacts<'_>) -> String {
    let suspects = facts.suspects();
    let member = suspects.iter().find_map(|view| view.owner);
    let member = member.map_or("the member".into(), |member| format!("{} on {}", member.client_id, member.address()));
    let worst = some_of(suspects.iter().map(|view| view.name()));
    let total =
        |sum: fn(&PartitionView<'_>) -> Option<i64>| facts.partitions.iter().filter_map(sum).any(|count| count > 0);
    match diagnosis {
            Diagnosis::Unreadable | Diagnosis::PartlyUnknown => "Run lagscope doctor to see which broker or right is missing.".into(),
            Diagnosis::NoCommits => "If it should commit, check enable.auto.commit, or that the application calls commit.".into(),
            Diagnosis::Found(cause) | Diagnosis::Suspected(cause) if facts.catch_up().is_none() => match cause {
                Cause::NoMembers if suspects.iter().all(|view| view.topic.unsubscribed) => {
                    "Start the application that read this topic. If the group has left it for good, set ignore_unsubscribed.".into()
                }
                Cause::NoMembers => "Start the application, or find out why it exited. If it is retired, delete the group.".into(),
                Cause::StuckMember => format!("Look at {member} for a poison record or a blocked call, then restart it."),
                Cause::Rebalancing => "Look for a member that keeps restarting, or that exceeds max.poll.interval.ms.".into(),
                Cause::Rewound => "Find out who reset the offsets, or whether auto.offset.reset did.".into(),
                Cause::OpenTransaction => format!("Find the producer that writes {worst}, with kafka-transactions find-hanging."),
                Cause::ProducerSurge => "Add consumers, up to one for each partition, or ask the producers what changed.".into(),
                Cause::HotPartition => format!("Look at the keys that go to {worst}; more consumers will not help."),
                Cause::SlowMember => format!("Look at {member}, and at its host."),
                Cause::ConsumerSlowdown | Cause::Unknown => "Look at the last deployment, and at what the consumer calls.".into(),
            },
            Diagnosis::Found(_) | Diagnosis::Suspected(_) | Diagnosis::CatchingUp => "Wait: it reads faster than is written.".into(),
            Diagnosis::Growing | Diagnosis::Late => "Add consumers or make them faster, and check whether producers write more than usual.".into(),
            _ if total(|view| view.lag.past_end()) => "Find out who committed past the end, or whether the topic was made anew; then reset the offsets.".into(),
            _ if total(|view| view.lag.lost()) => "Tell the group's owners of the loss, then reset its offsets to the earliest.".into(),
            Diagnosis::KeepingUp | Diagnosis::CaughtUp => "None is needed.".into(),
        }
}
