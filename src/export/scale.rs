//! How many members a group needs: as a sentence, and as JSON for an autoscaler.

use serde::Serialize;

use super::words::{counted, rate, span};
use crate::model::{Need, NeedReason, NeedUnknown, Sizing};

/// Kubernetes's autoscaler does nothing about a difference of up to this part.
const HPA_TOLERANCE: f64 = 0.1;

#[derive(Debug, Serialize)]
pub struct Scale {
    pub cluster: String,
    pub group: String,
    pub members_needed: usize,
    /// The pods that hold that many members.
    pub replicas: usize,
    pub reason: &'static str,
    pub message: String,
    pub members: usize,
    pub idle_members: Option<usize>,
    pub member_capacity: Option<f64>,
    pub catch_up_seconds: Option<f64>,
}

/// A group, with the members that it has now.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub cluster: &'a str,
    pub group: &'a str,
    pub members: usize,
    pub sizing: Sizing,
}

impl Scale {
    pub fn of(subject: Subject<'_>, members_per_pod: usize) -> Result<Self, NeedUnknown> {
        let Subject { cluster, group, members, sizing } = subject;
        let need = sizing.need?;
        let (replicas, pods) = (need.members.div_ceil(members_per_pod), members.div_ceil(members_per_pod));
        let mut message = sentence(need, members, &sizing);
        if replicas != pods && replicas.abs_diff(pods) as f64 <= HPA_TOLERANCE * pods as f64 {
            message += " An HPA ignores a change of 10% or less, so it will not make this one.";
        }
        Ok(Self {
            cluster: cluster.into(),
            group: group.into(),
            members_needed: need.members,
            replicas,
            reason: need.reason.label(),
            message,
            members,
            idle_members: sizing.idle_members,
            member_capacity: sizing.member_capacity.map(|capacity| (1000.0 * capacity).round() / 1000.0),
            catch_up_seconds: need.catch_up.map(|millis| (millis / 1000) as f64),
        })
    }
}

pub fn sentence(need: Need, members: usize, sizing: &Sizing) -> String {
    let (needed, idle) = (need.members, sizing.idle_members.unwrap_or(0));
    let present = match need.rates {
        _ if members == 0 => "The group has no members".into(),
        Some(rates) => format!(
            "{} {} {} of {}",
            counted(members, "member"),
            if members == 1 { "reads" } else { "read" },
            rate(rates.consumed),
            rate(rates.produced)
        ),
        None => format!("The group has {}", counted(members, "member")),
    };
    let outcome = need.catch_up.map_or("keep up".into(), |time| format!("catch up in {}", span(time)));
    let idle = if idle > 0 {
        format!(" {idle} of them {} no partition.", if idle == 1 { "has" } else { "have" })
    } else {
        String::new()
    };
    let beyond = if needed > members { format!("It can use {needed}. More than that") } else { "More members".into() };
    match need.reason {
        NeedReason::NothingToRead => "The group has nothing to read, so it needs no member now.".into(),
        NeedReason::AtLeastOne => format!("{present}, and records wait. It needs at least 1."),
        NeedReason::Enough => format!("{present}. That is enough for now."),
        NeedReason::TooFew => format!("{present}; {needed} would {outcome}."),
        NeedReason::TooMany => format!("{present}.{idle} {needed} would be enough."),
        NeedReason::CatchingUp => format!("{present}. That is enough to {outcome}."),
        NeedReason::PartitionCount if needed < members => {
            format!("{present}.{idle} Only {needed} can be used, because a partition has only one reader.")
        }
        NeedReason::PartitionCount => format!(
            "{present}. {beyond} cannot help, because a partition has only one reader. Make the members faster, or add partitions."
        ),
        NeedReason::HotPartition => format!(
            "{present}.{idle} One partition has more work than a member can do. {beyond} cannot help with that. Look at the keys that go to it."
        ),
        NeedReason::Stuck => format!("{present}. More members cannot help, because a commit is stuck."),
        NeedReason::Rebalancing => format!("The group is rebalancing. Before that, it needed {needed}."),
        NeedReason::NoGain => format!(
            "{present}. The members that were added last did not make it faster, so more will not. Look at what they all wait for, such as a database."
        ),
    }
}

pub fn why_unknown(unknown: NeedUnknown) -> &'static str {
    match unknown {
        NeedUnknown::Unreadable => "The group's members or offsets cannot be read. Run lagscope doctor to see why.",
        NeedUnknown::NoCommits => {
            "The group has no commits. If it has never run, name its topic with the parameter topic."
        }
        NeedUnknown::NoMembership => {
            "The group commits without joining, as with assign(), so its members cannot be counted."
        }
        NeedUnknown::NoCapacity => {
            "The speed of one member is not known yet. It is measured when the group has a backlog. You can also set member_capacity in a rule."
        }
        NeedUnknown::NoRates => "The write rate is not known yet. It takes two collections.",
    }
}
