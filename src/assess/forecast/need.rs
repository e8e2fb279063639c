//! How many members a group needs.

use super::assignment::{Assignment, Goal, Load, useful_sizes};
use super::demand::Demand;
use super::flow;
use super::speed::{self, ReadTopic};
use crate::assess::history::{Capacity, CommitHistory, GroupTopicHistory, MAX_STALL_TIMEOUT, Membership};
use crate::model::{
    Cause, Description, GroupReport, GroupState, GroupType, Hint, Moment, Need, NeedReason, NeedUnknown, Position,
    Rates, Sizing, Topic,
};

/// Members are planned so that the writes take no more than this part of the busiest one's capacity.
const PLANNED_UTILIZATION: f64 = 0.9;

/// A group without a backlog is too small only if the writes are this far beyond its capacity. A smaller excess may pass,
/// and if it does not, the backlog soon shows it.
const CLEAR_OVERLOAD: f64 = 1.25;

/// What is remembered to size one group.
#[derive(Debug, Default)]
pub struct Sizer {
    /// Only once the group has been behind.
    capacity: Option<Box<Capacity>>,
    last_need: Option<usize>,
}

/// A group that can be read, and that has topics.
struct Subject<'a> {
    group: &'a GroupReport,
    description: &'a Description,
    topics: &'a [ReadTopic<'a>],
    logs: &'a [Topic],
    /// The members that have partitions.
    busy: usize,
    members_changed: bool,
    now: Moment,
}

impl Sizer {
    pub fn restored(capacity: Option<f64>) -> Self {
        Self { capacity: capacity.map(|it| Box::new(Capacity::restored(it))), last_need: None }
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
        let is_read = |it: &ReadTopic<'_>| {
            let has_partitions = !it.lag.partitions.is_empty() || it.lag.uncommitted_partitions > 0;
            it.lag.position.is_some() && !it.lag.unsubscribed && has_partitions
        };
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
        let is_unreadable = |it: &ReadTopic<'_>| it.lag.unknown_partitions() > 0;
        let need = match description {
            Some(_) if !group.commits_known || topics.iter().any(is_unreadable) => Err(NeedUnknown::Unreadable),
            Some(_) if topics.is_empty() => Err(NeedUnknown::NoCommits),
            Some(description) => {
                let busy = description.members.len() - idle;
                let members_changed = membership.changed_within(MAX_STALL_TIMEOUT, now);
                self.need(
                    &Subject { group, description, topics: &topics, logs, busy, members_changed, now },
                    member_capacity,
                )
            }
            None => Err(NeedUnknown::Unreadable),
        };
        if need != Err(NeedUnknown::Unreadable) {
            self.last_need = need.ok().map(|need| need.members);
        }
        let is_settled = description.is_some_and(|it| matches!(it.state, GroupState::Stable | GroupState::Empty));
        Sizing { idle_members: is_settled.then_some(idle), member_capacity, need }
    }

    fn need(&self, subject: &Subject<'_>, capacity: Option<f64>) -> Result<Need, NeedUnknown> {
        let Subject { group, description, busy, .. } = *subject;
        let (members, rates) = (description.members.len(), speed::total_rates(subject.topics));
        let fixed = |members: usize, reason: NeedReason| Ok(Need { members, reason, catch_up: None, rates });
        // Members that join one by one must not talk an autoscaler out of the number that it was given.
        let held = self.last_need.map(|need| need.max(1));
        // Nor must one that has just crashed.
        let stuck = fixed(held.filter(|_| subject.members_changed).unwrap_or(1).max(busy), NeedReason::Stuck);
        let has_cause = |cause: Cause| subject.topics.iter().any(|topic| topic.lag.verdict.cause == Some(cause));
        if group.last_alive_at.is_some() && group.last_member_at.is_none() && members == 0 {
            return Err(NeedUnknown::NoMembership);
        } else if has_cause(Cause::CrashLoop) {
            return stuck;
        } else if !matches!(description.state, GroupState::Stable | GroupState::Empty) {
            return fixed(held.ok_or(NeedUnknown::NoCapacity)?, NeedReason::Rebalancing);
        } else if !subject.has_unread()? && (members == 0 || subject.is_silent()) {
            return fixed(0, NeedReason::NothingToRead);
        } else if members > 0 && (has_cause(Cause::StuckMember) || has_cause(Cause::OpenTransaction)) {
            return stuck;
        }
        match capacity.zip(rates) {
            Some((capacity, rates)) => {
                let demands: Vec<Demand> = subject.topics.iter().map(Demand::of).collect();
                let need = subject.plan(&demands, capacity, rates);
                let growth_failed = self.capacity.as_ref().is_some_and(|it| it.growth_failed);
                match () {
                    // Each step on the way down would cost a rebalance.
                    () if need.reason == NeedReason::TooMany && Demand::is_falling(&demands) => {
                        let held = held.unwrap_or(0).clamp(need.members, members);
                        fixed(held, if held == members { NeedReason::Enough } else { NeedReason::TooMany })
                    }
                    () if need.members <= busy || members == 0 => Ok(need),
                    () if growth_failed => fixed(busy, NeedReason::NoGain),
                    () if subject.may_be_stuck() => stuck,
                    () => Ok(need),
                }
            }
            None if members == 0 => fixed(1, NeedReason::AtLeastOne),
            None if (1..members).contains(&busy) || busy >= subject.most_useful() && subject.has_backlog() => {
                fixed(busy, NeedReason::PartitionCount)
            }
            None if commits(subject.topics).next().is_none() => Err(NeedUnknown::NoCommits),
            None => Err(if capacity.is_none() { NeedUnknown::NoCapacity } else { NeedUnknown::NoRates }),
        }
    }
}

/// Kafka knows nothing of a group until it has run, so only its topics show whether it should start.
pub fn for_group_without_commits(topics: &[&Topic]) -> Result<Need, NeedUnknown> {
    if topics.is_empty() {
        return Err(NeedUnknown::NoCommits);
    }
    let holds_records = |topic: &&Topic| {
        let each = topic.partitions.iter().map(|log| Some(log.end? > log.start?));
        each.reduce(|a, b| Some(a? | b?)).flatten().ok_or(NeedUnknown::Unreadable)
    };
    let (members, reason) = match topics.iter().map(holds_records).collect::<Result<Vec<_>, _>>()?.contains(&true) {
        true => (1, NeedReason::AtLeastOne),
        false => (0, NeedReason::NothingToRead),
    };
    Ok(Need { members, reason, catch_up: None, rates: None })
}

fn commits<'a>(topics: &'a [ReadTopic<'a>]) -> impl Iterator<Item = &'a CommitHistory> {
    topics.iter().flat_map(|topic| &topic.kept.commits)
}

impl Subject<'_> {
    fn has_unread(&self) -> Result<bool, NeedUnknown> {
        let mut uncommitted = self.topics.iter().filter(|topic| topic.lag.uncommitted_partitions > 0);
        let waiting = uncommitted.try_fold(false, |found, topic| Some(found | (topic.lag.uncommitted_backlog? > 0)));
        Ok(waiting.ok_or(NeedUnknown::Unreadable)? || commits(self.topics).any(|it| it.waiting_since().is_some()))
    }

    fn has_backlog(&self) -> bool {
        self.busy == 0 || commits(self.topics).any(CommitHistory::has_backlog)
    }

    fn is_silent(&self) -> bool {
        self.topics.iter().all(|topic| topic.lag.position.is_some_and(|index| self.logs[index].silent == Some(true)))
    }

    /// A commit is much later than usual, though not yet late enough for a verdict.
    fn may_be_stuck(&self) -> bool {
        self.topics.iter().any(|topic| matches!(topic.lag.hint, Some(Hint::CommitLate { .. })))
            && !commits(self.topics).any(|history| history.has_backlog() && history.waited() == 0)
    }

    /// An empty group has no assignor, and Java's default is range. Kafka Streams too keeps equal numbers together.
    fn assigns_by_range(&self) -> bool {
        self.description.group_type == GroupType::Streams
            || matches!(&*self.description.assignor, "" | "range" | "stream")
    }

    fn most_useful(&self) -> usize {
        let counts = self.topics.iter().map(|topic| topic.lag.partitions.len() + topic.lag.uncommitted_partitions);
        let most = if self.assigns_by_range() { counts.max().unwrap_or(0) } else { counts.sum() };
        most.max(self.busy)
    }

    /// For each topic, by partition number.
    fn loads(&self, demands: &[Demand]) -> Vec<Vec<Load>> {
        let of_topic = |(&ReadTopic { lag, kept }, demand): (&ReadTopic<'_>, &Demand)| {
            let total = demand.planned;
            let count = lag.partitions.len() + lag.uncommitted_partitions;
            let mut loads = vec![Load { written: total / count as f64, backlog: 0.0 }; count];
            let each = lag.partitions.iter().zip(&kept.commits).zip(flow::write_rates(lag, Some(total), self.now));
            for ((partition, history), written) in each {
                let keeps_pace = self.busy > 0 && history.position == Position::KeepingPace;
                let backlog = partition.readable_lag().filter(|_| !keeps_pace && partition.has_unread());
                if let Some(load) = loads.get_mut(partition.partition as usize) {
                    *load = Load { written, backlog: backlog.unwrap_or(0) as f64 };
                }
            }
            loads
        };
        self.topics.iter().zip(demands).map(of_topic).collect()
    }

    fn present_assignment(&self, loads: &[Vec<Load>]) -> Assignment {
        let busy = self.group.members().iter().filter(|member| !member.is_idle());
        let shares = busy.map(|member| {
            let owned = member.assignment.iter().flat_map(|(name, partitions)| {
                let topic = self.topics.iter().position(|topic| topic.lag.topic == *name);
                partitions.iter().filter_map(move |&number| loads[topic?].get(number as usize).copied())
            });
            owned.collect()
        });
        Assignment(shares.collect())
    }

    fn plan(&self, demands: &[Demand], capacity: f64, rates: Rates) -> Need {
        let (loads, has_backlog, most) = (self.loads(demands), self.has_backlog(), self.most_useful());
        let catch_up_within = self.topics.iter().map(|it| it.kept.policy.catch_up_within).min().unwrap_or_default();
        let goal = Goal { capacity, utilization: PLANNED_UTILIZATION, catch_up_within };
        let planned = |members: usize| Assignment::planned(&loads, members, self.assigns_by_range());
        let least = useful_sizes(most).find(|&members| planned(members).is_enough(&goal)).unwrap_or(most);

        // A group that will do, if only just, is left alone: each change costs a rebalance.
        let allowance = if has_backlog { 1.0 } else { CLEAR_OVERLOAD };
        let lenient = Goal { capacity: allowance * capacity, utilization: 1.0, catch_up_within: 2 * catch_up_within };
        let present = self.present_assignment(&loads);
        let stays = self.busy > 0
            && if least > self.busy { present.is_enough(&lenient) } else { least == self.busy || has_backlog };
        let (members, assignment) = if stays { (self.busy, present) } else { (least, planned(least)) };

        let overloaded = assignment.overloaded_members(&lenient);
        let reason = match members.cmp(&self.group.members().len()) {
            _ if overloaded > 0 && (2 * overloaded <= members || members < most) => NeedReason::HotPartition,
            _ if overloaded > 0 => NeedReason::PartitionCount,
            std::cmp::Ordering::Greater => NeedReason::TooFew,
            std::cmp::Ordering::Less => NeedReason::TooMany,
            std::cmp::Ordering::Equal if has_backlog => NeedReason::CatchingUp,
            std::cmp::Ordering::Equal => NeedReason::Enough,
        };
        let written = loads.iter().flatten().map(|load| load.written).sum();
        let catch_up = assignment.catch_up(capacity).filter(|_| has_backlog);
        Need { members, reason, catch_up, rates: Some(Rates { produced: written, ..rates }) }
    }
}
