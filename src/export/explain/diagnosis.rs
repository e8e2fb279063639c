//! What is the matter with a group, in a sentence, and what to do about it.

use super::facts::{GroupFacts, PartitionView};
use crate::export::words::{counted, some_of, span};
use crate::model::{Cause, Millis};

/// Consumers commit every five seconds by default, so younger lag says nothing.
const SUSPICIOUS_AGE: Millis = 10_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Diagnosis {
    Unreadable,
    NoCommits,
    Found(Cause),
    /// The status has no cause, but the evidence points to one.
    Suspected(Cause),
    Growing,
    CatchingUp,
    Late,
    PartlyUnknown,
    KeepingUp,
    CaughtUp,
}

impl Diagnosis {
    pub fn of(facts: &GroupFacts<'_>) -> Self {
        let suspects = facts.suspects();
        let suspicion = suspects.iter().filter(|view| !view.has_moved()).find_map(|view| match view.owner {
            _ if view.lag.lag() == Some(view.unstable()) => Some(Cause::OpenTransaction),
            _ if view.lag.age.is_some_and(|age| age.least < SUSPICIOUS_AGE) => None,
            Some(_) => Some(Cause::StuckMember),
            None => Some(Cause::NoMembers),
        });
        let moving = suspects.iter().any(|view| view.has_moved());
        let late = facts.group.cause().is_some() || facts.group.max_age.is_none_or(|age| age >= SUSPICIOUS_AGE);
        match (facts.group.cause(), suspicion.filter(|_| facts.group.description.is_some())) {
            _ if !facts.group.commits_known => Self::Unreadable,
            _ if facts.partitions.is_empty() => Self::NoCommits,
            (Some(cause), _) if cause != Cause::Unknown => Self::Found(cause),
            // A slow consumer may spend all of a short look on some of its partitions.
            (_, Some(cause)) if !moving => Self::Suspected(cause),
            _ if late && facts.catch_up().is_some() => Self::CatchingUp,
            _ if !suspects.is_empty() && facts.grew_from().is_some() => Self::Growing,
            (_, Some(cause)) => Self::Suspected(cause),
            (Some(_), _) => Self::Late,
            _ if facts.group.totals.is_none() => Self::PartlyUnknown,
            _ if suspects.is_empty() => Self::CaughtUp,
            _ => Self::KeepingUp,
        }
    }

    pub fn suspicion(self) -> Option<Cause> {
        if let Self::Suspected(cause) = self { Some(cause) } else { None }
    }

    pub fn is_trouble(self) -> bool {
        matches!(self, Self::Found(_) | Self::Suspected(_) | Self::Growing | Self::CatchingUp | Self::Late)
    }

    pub fn summary(self, facts: &GroupFacts<'_>) -> String {
        let matter = match self {
            Self::Unreadable => return format!("{} cannot be read, so its lag is unknown.", facts.group.name),
            Self::NoCommits => {
                return format!("{} has no commit on any topic, so it has no lag to measure.", facts.group.name);
            }
            Self::CaughtUp => return format!("{} has nothing left to read.", facts.group.name),
            Self::Found(Cause::NoMembers) if facts.group.members().is_empty() => "has stopped: no consumer is running",
            Self::Found(Cause::NoMembers) => "has stopped on partitions that none of its members owns",
            Self::Found(Cause::StuckMember) => "is stuck: a member is alive but no longer commits",
            Self::Found(Cause::Rebalancing) => "is held up by a rebalance",
            Self::Found(Cause::Rewound) => "was rewound, and reads records a second time",
            Self::Found(Cause::OpenTransaction) | Self::Suspected(Cause::OpenTransaction) => {
                "waits behind a producer's open transaction"
            }
            Self::Found(Cause::ProducerSurge) => "fell behind because producers surged",
            Self::Found(Cause::ConsumerSlowdown) => "fell behind because its consumers slowed down",
            Self::Found(Cause::HotPartition) => "fell behind on partitions that get far more records than the rest",
            Self::Found(Cause::SlowMember) => "fell behind because one member is slow",
            Self::Suspected(Cause::StuckMember) => "looks stuck: a member is alive but has not committed",
            Self::Suspected(_) => "looks stopped: no member owns what is unread, and nothing has been committed",
            Self::Growing => "is falling behind",
            Self::CatchingUp => "is catching up",
            Self::Late | Self::Found(Cause::Unknown) => "is late, for no reason that shows yet",
            Self::PartlyUnknown => "is fine where it can be read, but some partitions cannot be",
            Self::KeepingUp if facts.partitions.iter().any(PartitionView::has_moved) => "is keeping up",
            Self::KeepingUp => "is only just behind, and has yet to be seen committing",
        };
        let size = match (facts.group.totals, facts.group.max_age) {
            (Some(totals), Some(age)) => format!(" It is {} and {} behind.", counted(totals.lag, "record"), span(age)),
            (Some(totals), None) => format!(" It is {} behind.", counted(totals.lag, "record")),
            (None, _) => String::new(),
        };
        format!("{} {matter}.{size}", facts.group.name)
    }

    pub fn next_step(self, facts: &GroupFacts<'_>) -> String {
        let suspects = facts.suspects();
        let member = suspects.iter().find_map(|view| view.owner);
        let member =
            member.map_or("the member".into(), |member| format!("{} on {}", member.client_id, member.address()));
        let worst = some_of(suspects.iter().map(|view| view.name()));
        let total =
            |sum: fn(&PartitionView<'_>) -> Option<i64>| facts.partitions.iter().filter_map(sum).any(|count| count > 0);
        match self {
            Self::Unreadable | Self::PartlyUnknown => "Run lagscope doctor to see which broker or right is missing.".into(),
            Self::NoCommits => "If it should commit, check enable.auto.commit, or that the application calls commit.".into(),
            Self::Found(cause) | Self::Suspected(cause) if facts.catch_up().is_none() => match cause {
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
            Self::Found(_) | Self::Suspected(_) | Self::CatchingUp => "Wait: it reads faster than is written.".into(),
            Self::Growing | Self::Late => "Add consumers or make them faster, and check whether producers write more than usual.".into(),
            _ if total(|view| view.lag.past_end()) => "Find out who committed past the end, or whether the topic was made anew; then reset the offsets.".into(),
            _ if total(|view| view.lag.lost()) => "Tell the group's owners of the loss, then reset its offsets to the earliest.".into(),
            Self::KeepingUp | Self::CaughtUp => "None is needed.".into(),
        }
    }
}
