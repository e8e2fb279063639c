//! Takes the readings from which a member's capacity is measured.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use crate::assess::history::{Capacity, GroupTopicHistory, Membership, Reading};
use crate::model::{GroupReport, GroupState, Member, Millis, Moment, Position, Rates, TopicLag};

/// A member that has not committed for this long, and for several of its periods, has paused.
const LEAST_PAUSE: Millis = 15_000;
const PERIODS_MISSED: Millis = 3;

/// A topic that the group reads.
#[derive(Clone, Copy)]
pub struct ReadTopic<'a> {
    pub lag: &'a TopicLag,
    pub kept: &'a GroupTopicHistory,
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
        |kept: &GroupTopicHistory| kept.news.change.is_some() && kept.news.skipped == 0 && !kept.news.rewound;
    if !committed().any(|kept| kept.commits.iter().any(|history| history.position == Position::Trailing)) {
        capacity.note_no_backlog();
    } else if is_stable && committed().all(is_plain) {
        let mut readings: Vec<Reading> = busy().map(|member| reading(member, topics, now)).collect();
        readings.sort_unstable_by_key(|reading| reading.key);
        let period = committed().filter_map(GroupTopicHistory::period).max().unwrap_or(Millis::MAX / PERIODS_MISSED);
        capacity.observe(&readings, LEAST_PAUSE.max(PERIODS_MISSED * period), now);
    } else {
        capacity.interrupt();
    }
    // Rates end at the last commit, so they can reach back further than they are long.
    let rates = total_rates(topics).filter(|rates| is_stable && !membership.changed_within(2 * rates.over, now));
    if let Some(rates) = rates.filter(|rates| rates.over >= LEAST_PAUSE) {
        capacity.note_speed(rates.consumed / busy().count().max(1) as f64);
    }
}

fn reading(member: &Member, topics: &[ReadTopic<'_>], now: Moment) -> Reading {
    let (mut committed, mut count, mut has_just_committed, mut has_backlog) = (0_i64, 0, false, false);
    for (name, partitions) in &member.assignment {
        let Some(ReadTopic { lag, kept }) = topics.iter().find(|topic| topic.lag.topic == *name) else { continue };
        for number in partitions {
            let Ok(index) = lag.partitions.binary_search_by_key(number, |it| it.partition) else { continue };
            let Some(history) = kept.commits.get(index) else { continue };
            let Some(latest) = history.samples.latest() else { continue };
            (committed, count) = (committed.wrapping_add(latest.offset), count + 1);
            has_just_committed |= latest.at == now;
            has_backlog |= latest.at == now && history.has_backlog();
        }
    }
    // A partition's first commit would look like a great deal of reading, so the count is part of the key.
    Reading {
        key: FixedState::default().hash_one((&member.id, &member.assignment, count)),
        committed,
        has_just_committed,
        has_backlog,
    }
}
