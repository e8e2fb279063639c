//! What is remembered of one partition's log.

use super::ages::{Ages, Lookup, Need, Unread};
use super::peers::Siblings;
use super::search::LogState;
use crate::model::{Age, FirstRecord, Millis, Moment, Now, Stamped, Timestamp};

/// Samples of the end that are kept: the first and the latest.
const ENDS_KEPT: usize = 6;

#[derive(Debug, Default)]
pub struct Log {
    /// The latest sample of the end, and the one before it.
    pub(super) end: Option<EndSample>,
    pub(super) previous_end: Option<EndSample>,
    /// The end was read in this collection.
    seen: bool,
    pub(super) may_have_gaps: bool,
    /// The end has not moved since then, and whether it is known to have moved at about that time.
    quiet_since: Moment,
    moved: bool,
    stable: Option<i64>,
    pub(super) behind: Option<Box<Behind>>,
}

/// The end of a log, and when it was read.
#[derive(Clone, Copy, Debug)]
pub(super) struct EndSample {
    at: Timestamp,
    pub offset: i64,
}

/// Kept only for logs on which some group has been behind.
#[derive(Debug, Default)]
pub(super) struct Behind {
    pub ages: Ages,
    /// Records before each of these ends existed by its time.
    ends: Vec<EndSample>,
    /// The offset of the last of them, which spares each commit a look at far memory.
    latest_end: Option<i64>,
    /// When its stamps were last seen to agree with the times of arrival, unless they have disagreed since.
    pub agreed_at: Option<Timestamp>,
}

/// Where a record is worth reading, and how much lag stands there.
#[derive(Clone, Copy, Debug)]
pub struct RecordRead {
    pub offset: i64,
    pub lag: i64,
}

impl Log {
    pub(super) fn observe(&mut self, offsets: Option<(Option<i64>, i64)>, may_have_gaps: bool, now: Now) {
        (self.seen, self.may_have_gaps) = (offsets.is_some(), may_have_gaps);
        let Some((_, end)) = offsets else { return };
        self.previous_end = self.end.replace(EndSample { at: now.wall, offset: end });
        match self.previous_end {
            None => self.quiet_since = if end == 0 { Moment(Millis::MIN) } else { now.moment },
            Some(previous) if previous.offset != end => (self.quiet_since, self.moved) = (now.moment, true),
            Some(_) => {}
        }
        // It never moves back, so one that has reached the end holds until the end moves.
        self.stable = self.stable.filter(|&stable| stable >= end).or((end == 0).then_some(0));
    }

    fn state(&self) -> Option<LogState> {
        let EndSample { at: now, offset: end } = self.end.filter(|_| self.seen)?;
        Some(LogState { end, may_have_gaps: self.may_have_gaps, now })
    }

    pub(super) fn end(&self) -> Option<i64> {
        Some(self.state()?.end)
    }

    /// The time of the sample before this collection's, if the end has moved since.
    pub(super) fn moved_since(&self) -> Option<Timestamp> {
        self.previous_end.filter(|previous| self.end().is_some_and(|end| end != previous.offset)).map(|it| it.at)
    }

    /// Says that a group stands at `offset`, before the end.
    pub fn want(&mut self, offset: i64, need: Need) {
        let Some(end) = self.end else { return };
        let behind = self.behind.get_or_insert_default();
        behind.ages.want(offset, need);
        if behind.latest_end.replace(end.offset) != Some(end.offset) {
            if behind.ends.len() == ENDS_KEPT {
                behind.ends.remove(1);
            }
            behind.ends.reserve_exact(1);
            behind.ends.push(end);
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
        self.seen && self.oldest_wanted().is_some()
    }

    pub(super) fn oldest_wanted(&self) -> Option<i64> {
        self.behind.as_ref()?.ages.oldest()
    }

    /// The different offsets at which an estimate would do.
    pub fn moving_commits(&self) -> usize {
        self.behind.as_ref().map_or(0, |behind| behind.ages.needs().filter(|&need| need < Need::Exact).count())
    }

    pub fn needs_stable(&self) -> bool {
        self.seen && self.behind.as_ref().is_some_and(|behind| behind.ages.needs_stable())
    }

    /// The last stable offset, if it is known for this collection's end.
    pub fn stable(&self) -> Option<i64> {
        self.stable.filter(|_| self.seen)
    }

    pub fn learn_stable(&mut self, stable: i64) {
        self.stable = Some(stable);
        if self.end().is_some_and(|end| stable < end) {
            self.expect_markers();
        }
    }

    /// Says that it may hold transactions.
    pub fn expect_markers(&mut self) {
        if let Some(behind) = &mut self.behind {
            behind.ages.markers.get_or_insert_default();
        }
    }

    pub fn has_shown_markers(&self) -> bool {
        self.behind.as_ref().is_some_and(|behind| behind.ages.markers.is_some())
    }

    /// Asks for its last offset to be read. If its writers use transactions, that is a marker, or one is open.
    pub fn look_for_markers(&mut self) {
        if let Some(end) = self.end().filter(|_| self.moved_since().is_some()) {
            self.want(end - 1, Need::Proof);
        }
    }

    /// How much older its records' stamps are than those of the transaction markers among them.
    pub(super) fn hidden_by_markers(&self) -> Millis {
        self.behind.as_ref().and_then(|behind| behind.ages.markers.as_ref()).map_or(0, |markers| markers.hide)
    }

    /// For an age that is not known as well as it must be.
    pub fn next_lookup(&mut self, siblings: &Siblings) -> Option<Lookup> {
        let state = self.state()?;
        self.behind.as_mut()?.ages.next_lookup(siblings, state)
    }

    /// One that would only improve an estimate.
    pub fn next_refinement(&mut self) -> Option<Lookup> {
        let state = self.state()?;
        self.behind.as_mut()?.ages.next_refinement(state)
    }

    pub fn learn_lookup(&mut self, lookup: Lookup, found: Option<Stamped>, now: Timestamp) {
        let Some((state, behind)) = self.state().zip(self.behind.as_mut()) else { return };
        let first_sight = found.and_then(|found| behind.ends.iter().find(|end| end.offset > found.offset));
        behind.ages.learn_lookup(lookup, found, first_sight.map_or(now, |end| end.at), state);
    }

    /// Adds the stamps that have been found here.
    pub fn tell(&self, siblings: &mut Siblings) {
        if let Some((state, behind)) = self.state().zip(self.behind.as_ref()) {
            behind.ages.tell(siblings, state);
        }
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
        // Most commits are at the end, and need not wait for memory that is far away.
        let behind = self.behind.as_ref().filter(|_| self.end.is_none_or(|end| offset < end.offset));
        behind.map_or(offset, |behind| behind.ages.first_unread(offset))
    }

    /// Whether a record that a consumer would get has been seen at the first unread offset.
    pub fn has_record_at(&self, offset: i64) -> bool {
        self.behind.as_ref().is_some_and(|behind| behind.ages.has_record_at(offset))
    }

    pub fn unread(&self, offset: i64) -> Option<Unread> {
        let state = self.state()?;
        if self.first_unread(offset) >= state.end {
            return Some(Unread { age: Some(Age::default()), noise: 0 });
        }
        self.behind.as_ref()?.ages.unread(offset, state)
    }

    pub(super) fn silent(&self, window_start: Moment) -> Option<bool> {
        match (self.quiet_since <= window_start, self.moved) {
            (true, _) => self.seen.then_some(true),
            (false, true) => Some(false),
            (false, false) => None,
        }
    }

    /// Whether it is known to have been written to, at some time.
    pub fn has_moved(&self) -> bool {
        self.moved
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
