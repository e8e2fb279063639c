//! Takes the readings from which a member's capacity is measured.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use crate::assess::history::{Capacity, CommitHistory, GroupTopicHistory, Membership, Reading};
use crate::assess::thresholds::{HALTED_COMMIT, LEAST_CAPACITY_SPAN, LEAST_FIRST_SPAN, NOT_SLOWED, scaled};
use crate::model::{CommitSample, GroupReport, GroupState, Member, Millis, Moment, Position, Rates, TopicLag};

/// A topic that the group reads.
#[derive(Clone, Copy)]
pub struct ReadTopic<'a> {
    pub lag: &'a TopicLag,
    pub kept: &'a GroupTopicHistory,
}

impl ReadTopic<'_> {
    pub fn partition_count(&self) -> usize {
        self.lag.partitions.len() + self.lag.uncommitted_partitions
    }
}

pub fn commits<'a>(topics: &'a [ReadTopic<'a>]) -> impl Iterator<Item = &'a CommitHistory> {
    topics.iter().flat_map(|topic| topic.kept.commits.iter())
}

/// Summed over the topics that have commits.
pub fn total_rates(topics: &[ReadTopic<'_>]) -> Option<Rates> {
    Rates::sum(topics.iter().filter(|topic| !topic.lag.partitions.is_empty()).map(|topic| topic.lag.rates))
}

pub fn measure(
    capacity: &mut Capacity,
    group: &GroupReport,
    topics: &[ReadTopic<'_>],
    membership: &Membership,
    now: Moment,
) {
    let committed = || topics.iter().filter(|topic| !topic.lag.partitions.is_empty()).map(|topic| topic.kept);
    let busy = || group.members().iter().filter(|member| !member.is_idle());
    let is_stable = group.description.as_ref().is_some_and(|it| it.state == GroupState::Stable);
    let is_plain =
        |kept: &GroupTopicHistory| kept.news.change.is_some() && kept.news.skipped == 0 && !kept.news.has_jumped;
    if !committed().any(|kept| kept.commits.iter().any(|history| history.position == Position::Trailing)) {
        capacity.note_no_backlog();
    } else if is_stable && committed().all(is_plain) {
        let mut readings: Vec<Reading> = busy().map(|member| reading(member, topics, now)).collect();
        readings.sort_unstable_by_key(|reading| reading.key);
        let period = committed().map(|kept| kept.rhythm.period).filter(|&period| period > 0).max();
        let longest_pause = period.map_or(Millis::MAX, |period| scaled(period, HALTED_COMMIT).max(LEAST_CAPACITY_SPAN));
        capacity.observe(&readings, longest_pause, now);
        if let Some(rates) = total_rates(topics).filter(|_| !capacity.is_settled) {
            let sprints = busy().filter_map(|member| Sprint::of(member, topics, now)).filter(|sprint| {
                (LEAST_FIRST_SPAN..=longest_pause).contains(&sprint.span)
                    && !membership.changed_within(2 * sprint.span, now)
                    && sprint.speed >= NOT_SLOWED * rates.consumed / readings.len() as f64
            });
            capacity.estimate(&mut sprints.map(|sprint| sprint.speed).collect::<Vec<_>>());
        }
    } else {
        capacity.interrupt();
    }
    // Rates end at the last commit, so they can reach back further than they are long.
    let rates = total_rates(topics).filter(|rates| is_stable && !membership.changed_within(2 * rates.over, now));
    if let Some(rates) = rates.filter(|rates| rates.over >= LEAST_CAPACITY_SPAN) {
        capacity.note_speed(rates.consumed / busy().count().max(1) as f64);
    }
}

fn commits_of<'a>(member: &'a Member, topics: &'a [ReadTopic<'a>]) -> impl Iterator<Item = &'a CommitHistory> {
    member.assignment.iter().flat_map(|(name, partitions)| {
        let topic = topics.iter().find(|topic| topic.lag.topic == *name);
        partitions.iter().filter_map(move |number| {
            let ReadTopic { lag, kept } = topic?;
            kept.commits.get(lag.partitions.binary_search_by_key(number, |it| it.partition).ok()?)
        })
    })
}

/// The time between a member's last two commits, in which it did not get through what was waiting at the first.
struct Sprint {
    span: Millis,
    /// In records a second.
    speed: f64,
}

impl Sprint {
    /// Only if it has just committed.
    fn of(member: &Member, topics: &[ReadTopic<'_>], now: Moment) -> Option<Self> {
        let (mut read, mut earlier) = (0_i64, Vec::<CommitSample>::new());
        for history in commits_of(member, topics) {
            let samples = history.samples.oldest_first();
            let before = samples.iter().rposition(|sample| sample.at < now)?;
            read = read.saturating_add(samples.last()?.offset.saturating_sub(samples[before].offset));
            // The first sample may be our first sight and not a commit.
            earlier.extend((before > 0).then_some(samples[before]));
        }
        let began = earlier.iter().map(|sample| sample.at).max()?;
        let waiting = earlier.iter().filter(|it| it.at == began).map(|it| it.lag).fold(0, i64::saturating_add);
        let span = now - began;
        (1..waiting).contains(&read).then(|| Self { span, speed: 1000.0 * read as f64 / span as f64 })
    }
}

fn reading(member: &Member, topics: &[ReadTopic<'_>], now: Moment) -> Reading {
    let (mut committed, mut count, mut has_just_committed, mut has_backlog) = (0_i64, 0, false, false);
    for history in commits_of(member, topics) {
        let Some(latest) = history.samples.latest() else { continue };
        (committed, count) = (committed.wrapping_add(latest.offset), count + 1);
        has_just_committed |= latest.at == now;
        has_backlog |= latest.at == now && history.has_backlog();
    }
    // A partition's first commit would look like a great deal of reading, so the count is part of the key.
    Reading {
        key: FixedState::default().hash_one((&member.id, &member.assignment, count)),
        committed,
        has_just_committed,
        has_backlog,
    }
}
