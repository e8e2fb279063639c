//! Applies the rules for a partition to each of a group's commits on one topic.

use std::collections::{BTreeMap, HashMap};

use super::status::{self, Evidence, Owner, Trouble};
use crate::assess::age::{Estimate, TopicHistory, draw_together};
use crate::assess::history::{CommitHistory, GroupTopicHistory, MAX_STALL_TIMEOUT, Membership, Offsets};
use crate::model::{Finding, GroupReport, Member, Millis, Moment, Position, Status, TopicLag, Unassigned};

/// What the rules found on a topic's partitions.
#[derive(Default)]
pub struct Findings {
    /// The most serious, with the earliest onset of its kind.
    pub worst: Option<Trouble>,
    /// A commit is much later than usual, and will be overdue after this long.
    pub overdue_in: Option<Millis>,
    /// A commit is so late that a stall is likelier than a slowdown.
    pub may_be_stalling: bool,
    /// Members have kept leaving and joining while a commit waited.
    pub crashing: bool,
    pub all_keep_pace: bool,
    pub unread: i64,
}

impl Findings {
    pub fn add(&mut self, trouble: Trouble) {
        let rank = |trouble: &Trouble| (trouble.finding, std::cmp::Reverse(trouble.onset));
        self.worst = self.worst.into_iter().chain([trouble]).max_by_key(rank);
    }
}

#[derive(Clone, Copy)]
struct Work {
    since_commit: Millis,
    age: Millis,
}

/// Members that are working through a backlog, by id. `None` stands for consumers that use `assign()`.
#[derive(Default)]
pub struct BusyMembers<'a>(HashMap<Option<&'a str>, Work>);

impl<'a> BusyMembers<'a> {
    pub fn of<'h>(
        group: &'a GroupReport,
        topics: impl Iterator<Item = &'h GroupTopicHistory>,
        membership: &Membership,
    ) -> Self {
        let mut busy = HashMap::new();
        for topic in topics.filter(|topic| topic.commits.iter().any(|history| history.position == Position::Trailing)) {
            let (owners, step) = (group.owners(&topic.topic), topic.rhythm().step);
            for history in topic.commits.iter().filter(|it| it.position == Position::Trailing && it.age() > step) {
                let owner = owners.get(&history.partition).map(|member| member.id.as_str());
                if owner.is_some() || membership.last_member_at.is_none() {
                    let work = Work { since_commit: history.waited(), age: history.age() };
                    let latest: &mut Work = busy.entry(owner).or_insert(work);
                    *latest = if work.since_commit < latest.since_commit { work } else { *latest };
                }
            }
        }
        Self(busy)
    }

    /// Whether a partition only waits for its turn. That has a limit, unless the other backlog is about as old.
    fn keep_waiting(&self, owner: Option<&'a Member>, history: &CommitHistory, stall_timeout: Millis) -> bool {
        self.0.get(&owner.map(|member| member.id.as_str())).is_some_and(|work| {
            work.since_commit < (history.waited() / 2).min(stall_timeout)
                && (history.waited() < MAX_STALL_TIMEOUT || history.age() < 2 * work.age)
        })
    }
}

pub struct Context<'a> {
    pub topic: &'a TopicHistory,
    pub owners: &'a BTreeMap<i32, &'a Member>,
    pub members_hidden: bool,
    pub busy: &'a BusyMembers<'a>,
    pub membership: &'a Membership,
    pub now: Moment,
}

/// Gives each partition its age and status.
pub fn judge(lag: &mut TopicLag, kept: &mut GroupTopicHistory, context: &Context<'_>) -> Findings {
    let Context { topic, owners, members_hidden, busy, membership, now } = *context;
    let mut findings = Findings { all_keep_pace: true, ..Findings::default() };
    let members_left = membership.last_member_at.is_some() && !membership.has_members();
    let mut estimates = Vec::new();
    for (index, (history, partition)) in kept.commits.iter_mut().zip(&mut lag.partitions).enumerate() {
        partition.samples = history.samples.clone();
        let Some((offsets, log)) = Offsets::of(partition).zip(topic.logs.get(partition.partition as usize)) else {
            continue;
        };
        let Some(unread) = log.unread(offsets.next()) else { continue };
        let stall_timeout = history.habit.stall_timeout(&kept.policy);
        let overdue = history.waited() > stall_timeout;
        // A stall does not end because its records were deleted.
        let deleted_in_stall = overdue && offsets.start > offsets.commit;
        if offsets.lag() <= kept.policy.allowed_lag || unread.first >= offsets.end && !deleted_in_stall {
            history.catch_up();
        } else {
            findings.unread = findings.unread.saturating_add(offsets.lag());
        }
        history.note_age(unread.age, now);

        let member = owners.get(&partition.partition).copied();
        let crashing = history.waiting_since().is_some_and(|since| membership.is_crashing(since, stall_timeout, now));
        findings.crashing |= crashing;
        let owner = match member {
            _ if busy.keep_waiting(member, history, stall_timeout) && !crashing => Owner::BusyElsewhere,
            Some(_) => Owner::Member,
            None if members_hidden => Owner::Member,
            None => Owner::Nobody,
        };
        let trouble = status::of_partition(
            &Evidence { offsets, stable: log.stable(), unread, owner, history, clock_gain: kept.clock_gain },
            &kept.policy,
            now,
        );
        partition.set_age(unread.age);
        if let Some(age) = unread.age.filter(|age| age.most > 0) {
            estimates.push(Estimate { index, owner: member.map(|it| it.id.as_str()), age, noise: unread.noise });
        }
        partition.status = Some(trouble.map_or(Status::Ok, |trouble| trouble.finding.status()));
        partition.may_hold_deleted = history.has_moved()
            && !members_left
            && (!overdue || owner == Owner::BusyElsewhere)
            && history.waiting_since().is_some();
        trouble.into_iter().for_each(|trouble| findings.add(trouble));

        let longer_than_usual =
            |least: Millis| history.habit.period().is_some_and(|period| history.waited() > least.max(2 * period));
        findings.all_keep_pace &=
            matches!(history.position, Position::KeepingPace | Position::PastEnd) && !longer_than_usual(0);
        if !overdue && owner != Owner::BusyElsewhere && history.waiting_since().is_some() {
            findings.may_be_stalling |= longer_than_usual(stall_timeout / 2);
            if (members_left || longer_than_usual(stall_timeout / 4)) && !kept.policy.never_stalls() {
                let left = stall_timeout - history.waited();
                findings.overdue_in = Some(findings.overdue_in.map_or(left, |other| other.min(left)));
            }
        }
    }
    if estimates.iter().any(|estimate| estimate.noise > 0) {
        draw_together(&mut estimates);
        estimates.into_iter().for_each(|estimate| lag.partitions[estimate.index].set_age(Some(estimate.age)));
    }
    findings
}

pub fn judge_unassigned(lag: &mut TopicLag, kept: &GroupTopicHistory, topic: &TopicHistory, findings: &mut Findings) {
    if kept.unassigned.is_empty() {
        return;
    }
    let each = kept.unassigned.iter().filter(|history| !history.owned).map(|history| {
        let overdue = history.overdue;
        if let Some(onset) = history.waiting_since.filter(|_| overdue && kept.news.whole) {
            findings.add(Trouble { finding: Finding::Unassigned, onset });
        }
        let unread = topic.logs.get(history.partition as usize).and_then(|log| log.unread(history.start));
        Unassigned {
            partition: history.partition,
            backlog: history.backlog,
            age: unread.and_then(|unread| unread.age),
            overdue,
        }
    });
    lag.unassigned = each.collect();
    let backlogs = lag.unassigned.iter().map(|unassigned| unassigned.backlog);
    if backlogs.chain(lag.partitions.iter().filter_map(|partition| partition.lag())).fold(0, i64::saturating_add)
        > kept.policy.backlog_threshold
    {
        lag.backlog_exceeded = Some(true);
    }
    let mut overdue = kept
        .unassigned
        .iter()
        .zip(&lag.unassigned)
        .filter(|(_, it)| kept.policy.max_age.zip(it.age).is_some_and(|(limit, age)| age.least > limit));
    if let Some((history, _)) = overdue.next() {
        findings.add(Trouble { finding: Finding::TooLate, onset: history.waiting_since.unwrap_or(kept.watched_since) });
    }
}

/// Makes WARN of the partitions that do not keep pace; if all can be read and none stands out, of the one with most
/// lag. False if that leaves none in trouble.
pub fn mark_those_behind(lag: &mut TopicLag, kept: &GroupTopicHistory) -> bool {
    for (partition, history) in lag.partitions.iter_mut().zip(&kept.commits) {
        let behind = history.position != Position::KeepingPace
            || history.habit.period().is_some_and(|period| history.waited() > 2 * period);
        if partition.status == Some(Status::Ok) && history.waiting_since().is_some() && behind {
            partition.status = Some(Status::Warn);
        }
    }
    if kept.news.whole && !lag.partitions.iter().any(|partition| partition.in_trouble()) {
        lag.partitions
            .iter_mut()
            .max_by_key(|partition| partition.lag())
            .into_iter()
            .for_each(|worst| worst.status = Some(Status::Warn));
    }
    lag.partitions.iter().any(|partition| partition.in_trouble())
}
