//! How many members a group needs, and when there is no such number.

use super::ceiling::Ceiling;
use super::demand::Demand;
use super::plan::Planner;
use super::speed::{self, ReadTopic, commits};
use crate::assess::history::{Capacity, CommitHistory, GroupTopicHistory, Membership, has_owner};
use crate::assess::thresholds::{MAX_STALL_TIMEOUT, SETTLED_AFTER};
use crate::model::{
    Cause, GroupReport, GroupState, Headcount, HiddenTopic, Hint, Member, Moment, Need, NeedReason, NeedUnknown,
    Position, Sizing, Status, Topic,
};

/// What is remembered to size one group.
#[derive(Debug, Default)]
pub struct Sizer {
    /// Only once the group has been behind.
    capacity: Option<Box<Capacity>>,
    last_need: Option<usize>,
    /// For those who scale on the metric, and may take each member for a pod.
    ceiling: Option<Ceiling>,
}

struct Subject<'a> {
    group: &'a GroupReport,
    planner: Planner<'a>,
    members_changed: bool,
}

impl Sizer {
    pub fn restored(capacity: Option<f64>) -> Self {
        Self { capacity: capacity.map(|it| Box::new(Capacity::restored(it))), ..Self::default() }
    }

    pub fn is_measuring(&self) -> bool {
        self.capacity.is_some()
    }

    pub fn measured_capacity(&self) -> Option<f64> {
        self.capacity.as_ref()?.per_member
    }

    /// `kept` is in step with the group's topics, which have their verdicts.
    pub fn size<'a>(
        &mut self,
        group: &'a GroupReport,
        kept: impl Iterator<Item = &'a GroupTopicHistory>,
        membership: &Membership,
        logs: &[Topic],
        now: Moment,
    ) -> Sizing {
        let topics = group.topics.iter().zip(kept).map(|(lag, kept)| ReadTopic { lag, kept });
        let is_read =
            |it: &ReadTopic<'_>| it.lag.position.is_some() && !it.lag.unsubscribed && it.partition_count() > 0;
        let topics: Vec<ReadTopic<'_>> = topics.filter(is_read).collect();
        let trails = |history: &CommitHistory| history.position == Position::Trailing;
        if self.capacity.is_none() && !group.members().is_empty() && commits(&topics).any(trails) {
            self.capacity = Some(Box::default());
        }
        if let Some(capacity) = &mut self.capacity {
            speed::measure(capacity, group, &topics, membership, now);
        }
        let given = topics.iter().find_map(|topic| topic.kept.policy.member_capacity);
        let member_capacity = given.or(self.measured_capacity());
        let description = group.description.as_ref().filter(|it| !it.foreign && !group.members_hidden);
        let idle = group.members().iter().filter(|member| member.is_idle()).count();
        let is_unreadable = topics.iter().any(|it| it.lag.unknown_partitions() > 0)
            || group.topics.iter().any(|lag| lag.position.is_some_and(|index| logs[index].partitions.is_empty()));
        let need = match (description, &group.hidden_topic) {
            _ if group.is_denied => Err(NeedUnknown::Denied),
            (_, Some(HiddenTopic::Filtered(_))) => Err(NeedUnknown::FilteredTopic),
            (_, Some(HiddenTopic::Denied(_))) => Err(NeedUnknown::UnreadableTopic),
            (Some(_), _) if !group.commits_known || is_unreadable => Err(NeedUnknown::Unreadable),
            (Some(_), _) if topics.is_empty() => Err(NeedUnknown::NoCommits),
            (Some(description), _) => {
                let planner =
                    Planner { description, topics: &topics, logs, busy: description.members.len() - idle, now };
                let members_changed = membership.changed_within(MAX_STALL_TIMEOUT, now);
                self.need(&Subject { group, planner, members_changed }, member_capacity)
            }
            (None, _) => Err(NeedUnknown::Unreadable),
        };
        if need != Err(NeedUnknown::Unreadable) {
            self.last_need = need.ok().map(|need| need.members);
        }
        let headcount = headcount(group.members(), membership, now);
        if let Ok(need) = need {
            self.ceiling = Some(Ceiling::next(self.ceiling, headcount, need, 1));
        }
        let may_be_feedback = need.ok().zip(self.ceiling).is_some_and(|(need, ceiling)| need.members > ceiling.pods);
        let is_assigned = description.is_some_and(|it| matches!(it.state, GroupState::Stable | GroupState::Empty));
        Sizing { headcount, idle_members: is_assigned.then_some(idle), member_capacity, need, may_be_feedback }
    }

    fn need(&self, subject: &Subject<'_>, capacity: Option<f64>) -> Result<Need, NeedUnknown> {
        let Subject { group, planner, .. } = *subject;
        let Planner { description, topics, busy, .. } = planner;
        let members = description.members.len();
        let rates = speed::total_rates(topics);
        let fixed = |members: usize, reason: NeedReason| Ok(Need { members, reason, catch_up: None, rates });
        // Members that join one by one must not talk an autoscaler out of the number that it was given.
        let held = self.last_need.map(|need| need.max(1));
        // Nor must one that has just crashed.
        let stuck = fixed(held.filter(|_| subject.members_changed).unwrap_or(1).max(busy), NeedReason::Stuck);
        let has_cause = |cause: Cause| topics.iter().any(|topic| topic.lag.verdict.cause == Some(cause));
        if group.last_alive_at.is_some() && group.last_member_at.is_none() && members == 0 {
            return Err(NeedUnknown::NoMembership);
        } else if has_cause(Cause::CrashLoop) {
            return stuck;
        } else if !matches!(description.state, GroupState::Stable | GroupState::Empty) {
            return fixed(held.ok_or(NeedUnknown::NoCapacity)?, NeedReason::Rebalancing);
        }
        let has_unread = subject.has_unread()?;
        if !has_unread && (members == 0 || subject.is_silent()) {
            return fixed(0, NeedReason::NothingToRead);
        } else if members > 0 && subject.has_unowned_records() {
            // Its idle members may be the ones that should read them.
            return fixed(members, NeedReason::Stuck);
        } else if members > 0 && (has_cause(Cause::StuckMember) || has_cause(Cause::OpenTransaction)) {
            return stuck;
        }
        let Some((capacity, rates)) = capacity.zip(rates) else {
            return if members == 0 {
                fixed(1, NeedReason::AtLeastOne)
            } else if (1..members).contains(&busy) || planner.has_backlog() && busy >= planner.most_useful() {
                fixed(busy, NeedReason::PartitionCount)
            } else if !has_unread || group.verdict.status == Some(Status::Ok) {
                fixed(members, NeedReason::Unmeasured)
            } else if commits(topics).next().is_none() {
                Err(NeedUnknown::NoCommits)
            } else {
                Err(if capacity.is_none() { NeedUnknown::NoCapacity } else { NeedUnknown::NoRates })
            };
        };
        let demands: Vec<Demand> = topics.iter().map(Demand::of).collect();
        let need = planner.plan(&demands, capacity, rates);
        if need.reason == NeedReason::TooMany && Demand::is_falling(&demands) {
            // Each step on the way down would cost a rebalance.
            let held = held.unwrap_or(0).clamp(need.members, members);
            fixed(held, if held == members { NeedReason::Enough } else { NeedReason::TooMany })
        } else if need.members <= busy || members == 0 {
            Ok(need)
        } else if self.capacity.as_ref().is_some_and(|it| it.growth_failed) {
            fixed(busy, NeedReason::NoGain)
        } else if subject.may_be_stuck() {
            stuck
        } else {
            Ok(need)
        }
    }
}

fn headcount(members: &[Member], membership: &Membership, now: Moment) -> Headcount {
    let mut addresses: Vec<&str> = members.iter().map(Member::address).collect();
    addresses.sort_unstable();
    Headcount {
        members: members.len(),
        most_at_one_address: addresses.chunk_by(|a, b| a == b).map(<[&str]>::len).max().unwrap_or(0),
        is_settled: !membership.changed_within(SETTLED_AFTER, now) && membership.rebalancing_since.is_none(),
    }
}

impl Subject<'_> {
    fn has_unread(&self) -> Result<bool, NeedUnknown> {
        let topics = self.planner.topics;
        let mut uncommitted = topics.iter().filter(|topic| topic.lag.uncommitted_partitions > 0);
        let waiting = uncommitted.try_fold(false, |found, topic| Some(found | (topic.lag.uncommitted_backlog? > 0)));
        Ok(waiting.ok_or(NeedUnknown::Unreadable)? || commits(topics).any(CommitHistory::is_waiting))
    }

    fn has_unowned_records(&self) -> bool {
        self.planner.topics.iter().any(|ReadTopic { lag, kept }| {
            let owners = self.group.owners(&lag.topic);
            let is_unowned = |it: &CommitHistory| it.is_waiting() && !has_owner(&owners, &lag.topic, it.partition);
            lag.notes.unassigned.iter().any(|it| it.backlog > 0) || kept.commits.iter().any(is_unowned)
        })
    }

    fn is_silent(&self) -> bool {
        let Planner { topics, logs, .. } = self.planner;
        topics.iter().all(|topic| topic.lag.position.is_some_and(|index| logs[index].silent == Some(true)))
    }

    /// A commit is much later than usual, though not yet late enough for a verdict.
    fn may_be_stuck(&self) -> bool {
        let topics = self.planner.topics;
        topics.iter().any(|topic| matches!(topic.lag.notes.hint, Some(Hint::CommitLate { .. })))
            && !commits(topics).any(|history| history.has_backlog() && history.expected_for() == 0)
    }
}
