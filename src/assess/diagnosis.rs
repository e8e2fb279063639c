//! What is the matter with a group.

use super::facts::GroupFacts;
use crate::model::{Cause, Millis};

/// The least stall timeout. Before this much has been seen, only a short `stall_after` can give a verdict.
const SHORT_LOOK: Millis = 120_000;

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

    /// Whether a longer look could change this.
    pub fn is_tentative(self, facts: &GroupFacts<'_>) -> bool {
        facts.watched < SHORT_LOOK
            && !matches!(self, Self::Unreadable | Self::NoCommits | Self::CaughtUp | Self::Found(_))
    }
}
