//! How many members a group needs: as a sentence, and as JSON for an autoscaler.

use serde::Serialize;

use super::words::{counted, rate, rfc3339, span};
use crate::assess::{Caveat, NoNumber, ScaleAnswer, ScaleQuestion};
use crate::model::{Need, NeedReason, NeedUnknown, Sizing, Timestamp};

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
    /// When Kafka was read, in RFC 3339.
    pub as_of: String,
}

impl Scale {
    pub fn of(cluster: &str, question: &ScaleQuestion, answer: &ScaleAnswer, as_of: Timestamp) -> Self {
        let ScaleAnswer { need, replicas, sizing, caveat } = *answer;
        let members = sizing.headcount.members;
        let message = sentence(need, &sizing)
            + &match caveat {
                Some(Caveat::HeldBack) => format!(
                    " replicas stays at {replicas}, because the members have grown beyond the last answer. That may be a rolling update. If it lasts, members_per_pod is too low."
                ),
                Some(Caveat::WithinTolerance) => {
                    " An HPA ignores a change of 10% or less, so it will not make this one.".into()
                }
                None => String::new(),
            };
        Self {
            cluster: cluster.into(),
            group: question.group.clone(),
            members_needed: need.members,
            replicas,
            reason: need.reason.label(),
            message,
            members,
            idle_members: sizing.idle_members,
            member_capacity: sizing.member_capacity.map(|capacity| (1000.0 * capacity).round() / 1000.0),
            catch_up_seconds: need.catch_up.map(|millis| (millis / 1000) as f64),
            as_of: rfc3339(as_of),
        }
    }
}

pub fn sentence(need: Need, sizing: &Sizing) -> String {
    let needed = need.members;
    let members = sizing.headcount.members;
    let idle = sizing.idle_members.unwrap_or(0);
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
        NeedReason::Unmeasured => {
            format!("{present}. It keeps its size until its members have been timed with a backlog.")
        }
        NeedReason::CatchingUp if need.catch_up.is_none() => format!("{present}. That is enough for its backlog."),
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

pub fn why_unknown(unknown: &NoNumber) -> String {
    let topic = unknown.topic.as_ref().map_or("one of its topics".into(), |topic| format!("the topic {topic:?}"));
    let fixed = match unknown.reason {
        NeedUnknown::FilteredTopic => {
            return format!("lagscope's topic filter leaves out {topic}. Change --topic.filter or --topic.exclude.");
        }
        NeedUnknown::UnreadableTopic => {
            return format!(
                "lagscope cannot read {topic}. Check its name, that the login has Describe on it, and that its partitions have leaders."
            );
        }
        NeedUnknown::Unreadable => {
            "The group's members or offsets cannot be read, or not in time. If that lasts, run lagscope doctor."
        }
        NeedUnknown::NotFound => {
            "No group of this name can be seen. Check the name, and that the login has Describe on it. If you know that it has never run, add new=true and its topic."
        }
        NeedUnknown::OtherShard => "Another shard watches this group. Set --shard.peers, so that any shard can answer.",
        NeedUnknown::Filtered => {
            "lagscope's group filter leaves out this group. Change --group.filter or --group.exclude."
        }
        NeedUnknown::Denied => "The login may not describe this group. Grant Describe on it.",
        NeedUnknown::MayHaveHiddenTopics => {
            "The group has nothing to read on the topics that this login may describe, but it may have commits on others. Name all its topics with the parameter topic, or grant Describe on all topics."
        }
        NeedUnknown::ShareGroup => "This is a share group. lagscope cannot size those; scale on kafka_sharegroup_lag.",
        NeedUnknown::NoCommits => {
            "The group has no commits. If it is not running, name its topics with the parameter topic."
        }
        NeedUnknown::NoMembership => {
            "The group commits without joining, as with assign(), so its members cannot be counted."
        }
        NeedUnknown::NoCapacity => {
            "The speed of one member is not known yet. It is measured when the group has a backlog. You can also set member_capacity in a rule."
        }
        NeedUnknown::NoRates => "The write rate is not known yet. It takes two collections.",
    };
    fixed.into()
}
