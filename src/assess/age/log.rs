//! What is remembered of topics and their logs.

use std::num::NonZero;

use super::ages::{Ages, Unread};
use super::search::{Bracket, LogState};
use crate::model::{
    Age, FirstRecord, Millis, Moment, Now, Partition, Stamped, Timestamp, Topic, TopicAccess, TopicSettings,
};

/// How long a topic's settings, our rights on it, and timestamps in a compacted log, are believed.
const SHELF_LIFE: Millis = 10 * 60_000;

/// Sightings of the end that are kept: the first and the latest.
const ENDS_KEPT: usize = 6;

#[derive(Debug, Default)]
pub struct TopicHistory {
    /// Differs between topics that have had the same name.
    pub generation: u64,
    pub silence_window: Millis,
    id: Option<u128>,
    /// With the time at which it was learned.
    access: Option<(Moment, TopicAccess)>,
    pub settings: Option<TopicSettings>,
    settings_asked_at: Option<Moment>,
    /// The index is the partition's number.
    pub logs: Vec<Log>,
}

impl TopicHistory {
    pub fn new(generation: u64, silence_window: Millis) -> Self {
        Self { generation, silence_window, ..Self::default() }
    }

    /// False if this is no longer the same topic: its id has changed, or a log has become shorter.
    pub fn continues_as(&self, topic: &Topic, access: Option<TopicAccess>) -> bool {
        let ids = self.id.zip(topic.id.or(access.and_then(|new| new.id)));
        let shrank =
            |(log, partition): (&Log, &Partition)| log.end.zip(partition.end).is_some_and(|((_, old), new)| new < old);
        ids.is_none_or(|(old, new)| old == new) && !self.logs.iter().zip(&topic.partitions).any(shrank)
    }

    /// Whether to ask for the topic's id and our rights on it. One without lag is judged without its past, so its
    /// being recreated need not be noticed until it has some.
    pub fn wants_access(&self, topic: &Topic, has_lag: bool, now: Moment) -> bool {
        match topic.id {
            None => has_lag || self.access.is_none(),
            Some(_) => has_lag && (topic.id != self.id || self.access.is_none_or(|(at, _)| now - at >= SHELF_LIFE)),
        }
    }

    /// Part of the topic's id: enough to tell it from another topic that had the same name.
    pub fn short_id(&self) -> Option<NonZero<u64>> {
        NonZero::new(self.id? as u64)
    }

    pub fn may_read(&self) -> bool {
        self.access.is_some_and(|(_, access)| access.may_read)
    }

    pub fn observe(&mut self, topic: &Topic, access: Option<TopicAccess>, now: Now) {
        self.id = topic.id.or(access.and_then(|access| access.id)).or(self.id);
        self.access = access.map(|access| (now.moment, access)).or(self.access);
        self.logs.reserve_exact(topic.partitions.len().saturating_sub(self.logs.len()));
        self.logs.resize_with(self.logs.len().max(topic.partitions.len()), Log::default);
        let may_have_gaps = self.may_have_gaps();
        let mut partitions = topic.partitions.iter();
        for log in &mut self.logs {
            log.observe(
                partitions.next().and_then(|partition| Some((partition.start, partition.end?))),
                may_have_gaps,
                now,
            );
        }
    }

    pub fn wants_settings(&self, now: Moment) -> bool {
        self.access.is_some_and(|(_, access)| access.may_describe_settings)
            && self.settings_asked_at.is_none_or(|at| now - at >= SHELF_LIFE)
            && self.logs.iter().any(Log::is_behind)
    }

    /// `None` if they were refused.
    pub fn learn_settings(&mut self, settings: Option<TopicSettings>, now: Moment) {
        let was_compacted = self.settings.is_some_and(|old| old.compacted);
        (self.settings, self.settings_asked_at) = (settings, Some(now));
        let may_have_gaps = self.may_have_gaps();
        for log in &mut self.logs {
            log.may_have_gaps = may_have_gaps;
            if was_compacted && let Some(behind) = &mut log.behind {
                behind.ages.expire();
            }
        }
    }

    pub fn retention(&self) -> Option<Millis> {
        self.settings?.retention
    }

    fn may_have_gaps(&self) -> bool {
        self.settings.is_none_or(|settings| settings.compacted)
    }

    pub fn silent(&self, now: Moment) -> Option<bool> {
        let mut logs = self.logs.iter().map(|log| log.silent(now + -self.silence_window));
        if logs.clone().any(|silent| silent == Some(false)) {
            return Some(false);
        }
        (!self.logs.is_empty() && logs.all(|silent| silent.is_some())).then_some(true)
    }

    /// The time whose lookup would tell whether the topic is silent, if nothing else does.
    pub fn silence_lookup(&self, now: Now) -> Option<Now> {
        let window_start =
            Now { moment: now.moment + -self.silence_window, wall: (now.wall - self.silence_window).max(0) };
        self.silent(now.moment).is_none().then_some(window_start)
    }
}

#[derive(Debug, Default)]
pub struct Log {
    /// The latest sighting of the end, and the one before it.
    end: Option<(Timestamp, i64)>,
    previous_end: Option<(Timestamp, i64)>,
    /// The end was read in this collection.
    seen: bool,
    may_have_gaps: bool,
    /// The end has not moved since then, and whether it is known to have moved at about that time.
    quiet_since: Moment,
    moved: bool,
    stable: Option<i64>,
    behind: Option<Box<Behind>>,
}

/// Kept only for logs on which some group has been behind.
#[derive(Debug, Default)]
struct Behind {
    ages: Ages,
    /// Records before each of these ends existed by its time.
    ends: Vec<(Timestamp, i64)>,
}

/// Where a record is worth reading, and how much lag stands there.
#[derive(Clone, Copy, Debug)]
pub struct RecordRead {
    pub offset: i64,
    pub lag: i64,
}

impl Log {
    fn observe(&mut self, offsets: Option<(Option<i64>, i64)>, may_have_gaps: bool, now: Now) {
        (self.seen, self.may_have_gaps) = (offsets.is_some(), may_have_gaps);
        let Some((_, end)) = offsets else { return };
        self.previous_end = self.end.replace((now.wall, end));
        match self.previous_end {
            None => self.quiet_since = if end == 0 { Moment(Millis::MIN) } else { now.moment },
            Some((_, previous)) if previous != end => (self.quiet_since, self.moved) = (now.moment, true),
            Some(_) => {}
        }
        // It never moves back, so one that has reached the end holds until the end moves.
        self.stable = self.stable.filter(|&stable| stable >= end).or((end == 0).then_some(0));
    }

    fn state(&self) -> Option<LogState> {
        let (now, end) = self.end.filter(|_| self.seen)?;
        Some(LogState { end, may_have_gaps: self.may_have_gaps, now })
    }

    /// Says that a group stands at `offset`, before the end.
    pub fn want(&mut self, offset: i64, overdue: bool) {
        let Some((now, end)) = self.end else { return };
        let previous = self.previous_end.filter(|&(_, previous)| previous <= offset);
        let arrival = || previous.map(|(then, previous)| Bracket::between((previous, then), (end, now), offset as f64));
        let behind = self.behind.get_or_insert_default();
        behind.ages.want(offset, overdue, arrival);
        if behind.ends.last().is_none_or(|&(_, last)| last != end) {
            if behind.ends.len() == ENDS_KEPT {
                behind.ends.remove(1);
            }
            behind.ends.reserve_exact(1);
            behind.ends.push((now, end));
        }
    }

    /// Call after every group has said what it wants.
    pub fn sweep(&mut self, start: Option<i64>) {
        if self.seen
            && let Some(behind) = &mut self.behind
        {
            behind.ages.sweep(start);
        }
    }

    pub fn is_behind(&self) -> bool {
        self.seen && self.behind.as_ref().is_some_and(|behind| behind.ages.is_behind())
    }

    /// The last stable offset, if it is known for this collection's end.
    pub fn stable(&self) -> Option<i64> {
        self.stable.filter(|_| self.seen)
    }

    pub fn learn_stable(&mut self, stable: i64) {
        self.stable = Some(stable);
    }

    /// The time to look up next, and how uncertain the age that needs it is.
    pub fn next_lookup(&mut self) -> Option<(Millis, Millis)> {
        let state = self.state()?;
        self.behind.as_mut()?.ages.next_lookup(state)
    }

    pub fn learn_lookup(&mut self, at: Timestamp, found: Option<Stamped>, now: Timestamp) {
        let Some((state, behind)) = self.state().zip(self.behind.as_mut()) else { return };
        let first_sight = found.and_then(|found| behind.ends.iter().find(|&&(_, end)| end > found.offset));
        behind.ages.learn_lookup(at, found, first_sight.map_or(now, |&(at, _)| at), state);
    }

    pub fn next_read(&self, now: Moment) -> Option<RecordRead> {
        let state = self.state()?;
        let offset = self.behind.as_ref()?.ages.next_read(self.stable()?, state, now)?;
        Some(RecordRead { offset, lag: state.end - offset })
    }

    pub fn learn_read(&mut self, offset: i64, first: Option<FirstRecord>, now: Moment) {
        if let Some(behind) = &mut self.behind {
            behind.ages.learn_read(offset, first, now);
        }
    }

    /// The first offset from `offset` on that may hold something to deliver.
    pub fn first_unread(&self, offset: i64) -> i64 {
        self.behind.as_ref().map_or(offset, |behind| behind.ages.first_unread(offset))
    }

    pub fn unread(&self, offset: i64) -> Option<Unread> {
        let state = self.state()?;
        let first = self.first_unread(offset);
        if first >= state.end {
            return Some(Unread { first, age: Some(Age::default()), confirmed: false });
        }
        self.behind.as_ref()?.ages.unread(offset, state)
    }

    fn silent(&self, window_start: Moment) -> Option<bool> {
        match (self.quiet_since <= window_start, self.moved) {
            (true, _) => self.seen.then_some(true),
            (false, true) => Some(false),
            (false, false) => None,
        }
    }

    pub fn needs_silence_lookup(&self, window_start: Now) -> bool {
        self.seen && self.quiet_since > window_start.moment && !self.moved
    }

    /// A record within the window counts as written when watching began: finding out exactly would take a search.
    pub fn learn_silence(&mut self, window_start: Now, found: Option<Stamped>) {
        match found {
            Some(_) => self.moved = true,
            None => self.quiet_since = if window_start.wall == 0 { Moment(Millis::MIN) } else { window_start.moment },
        }
    }
}
