//! The ages at the commits in one log, shared by every group that reads it.

use super::search::{Bracket, LogState, Points, Search, Step};
use crate::model::{Age, FirstRecord, Millis, Moment, Stamped};

/// Points worth keeping once every search has ended, as a start for the next commits.
const IDLE_POINTS: usize = 8;

/// The pause before a record that could not be read is tried again.
const READ_RETRY: Millis = 60_000;

#[derive(Debug, Default)]
pub struct Ages {
    points: Points,
    /// Sorted by offset.
    targets: Vec<Target>,
}

/// An offset at which some group stands.
#[derive(Debug, Default)]
struct Target {
    offset: i64,
    /// Later than `offset` where reading showed nothing to deliver before it.
    first_unread: i64,
    search: Search,
    result: Option<Step>,
    /// When we saw the end pass it: a stand-in until the search does better.
    arrival: Option<Bracket>,
    read: bool,
    read_not_before: Moment,
    /// A group stands here in this collection, and whether one is about to be called stopped.
    wanted: bool,
    overdue: bool,
}

/// What is known of the records from an offset on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unread {
    pub first: i64,
    pub age: Option<Age>,
    /// A deliverable record has been seen there.
    pub confirmed: bool,
}

impl Ages {
    /// Says that a group stands at `offset`, before the end.
    pub fn want(&mut self, offset: i64, overdue: bool, arrival: impl FnOnce() -> Option<Bracket>) {
        let index = self.index(offset).unwrap_or_else(|index| {
            self.targets.reserve_exact(1);
            self.targets
                .insert(index, Target { offset, first_unread: offset, arrival: arrival(), ..Target::default() });
            index
        });
        self.targets[index].wanted = true;
        self.targets[index].overdue |= overdue;
    }

    /// Drops what no group has wanted since the last sweep.
    pub fn sweep(&mut self, start: Option<i64>) {
        self.targets.retain_mut(|target| std::mem::take(&mut target.wanted));
        self.points.forget_before(start.unwrap_or(0));
        if self.targets.iter().all(|target| target.result.is_some()) {
            self.points.keep_newest(IDLE_POINTS);
        }
    }

    /// Forgets timestamps, as compaction may have removed their records.
    pub fn expire(&mut self) {
        self.points = Points::default();
        for target in &mut self.targets {
            // The old answer stands in, so that the age does not vanish while it is sought again.
            let stand_in = target.result.and_then(bracket_of).or(target.arrival);
            *target = Target {
                offset: target.offset,
                first_unread: target.first_unread,
                arrival: stand_in,
                ..Target::default()
            };
        }
    }

    pub fn is_behind(&self) -> bool {
        !self.targets.is_empty()
    }

    /// The time to look up next, for the oldest commit still sought, and how wide its bracket is.
    pub fn next_lookup(&mut self, state: LogState) -> Option<(Millis, Millis)> {
        for target in self.targets.iter_mut().filter(|target| target.is_sought(state)) {
            match target.search.next(target.first_unread, &self.points, state) {
                Step::Ask { at, so_far } => {
                    let width = narrowest(so_far, target.arrival).map_or(Millis::MAX, |bracket| bracket.width());
                    return Some((at, width));
                }
                result => target.result = Some(result),
            }
        }
        None
    }

    pub fn learn_lookup(&mut self, at: Millis, found: Option<Stamped>, written_by: Millis, state: LogState) {
        self.points.learn(at, found, state.end, written_by);
        if let Some(target) = self.targets.iter_mut().find(|target| target.is_sought(state)) {
            target.search.count_step(target.first_unread, &self.points, state);
        }
    }

    /// The offset at which a record is most worth reading. Nothing from `stable` on could be delivered.
    pub fn next_read(&self, stable: i64, state: LogState, now: Moment) -> Option<i64> {
        let worth_it = |target: &&Target| {
            let in_doubt = matches!(target.result, Some(Step::Gap(_) | Step::Hidden));
            (in_doubt || target.overdue || state.end - target.first_unread == 1)
                && !target.read
                && target.read_not_before <= now
                && target.first_unread < stable.min(state.end)
        };
        self.targets.iter().rfind(worth_it).map(|target| target.first_unread)
    }

    /// `None` if it could not be read.
    pub fn learn_read(&mut self, offset: i64, first: Option<FirstRecord>, now: Moment) {
        for target in self.targets.iter_mut().filter(|target| target.first_unread == offset) {
            match first {
                Some(FirstRecord::Record { stamp }) => {
                    target.read = true;
                    target.result = Some(stamp.map_or(Step::Hidden, |stamp| Step::Found(Bracket::exact(stamp))));
                }
                Some(FirstRecord::NoneBefore(next)) if next > offset => {
                    *target = Target { offset: target.offset, first_unread: next, ..Target::default() };
                }
                _ => target.read_not_before = now + READ_RETRY,
            }
        }
    }

    pub fn first_unread(&self, offset: i64) -> i64 {
        self.index(offset).map_or(offset, |index| self.targets[index].first_unread)
    }

    pub fn unread(&self, offset: i64, state: LogState) -> Option<Unread> {
        let target = &self.targets[self.index(offset).ok()?];
        let bracket =
            match target.result.unwrap_or_else(|| target.search.next(target.first_unread, &self.points, state)) {
                Step::Ask { so_far, .. } => narrowest(so_far, target.arrival),
                result => bracket_of(result),
            };
        Some(Unread {
            first: target.first_unread,
            age: bracket.and_then(|bracket| bracket.age(state.now)),
            confirmed: target.read,
        })
    }

    fn index(&self, offset: i64) -> Result<usize, usize> {
        self.targets.binary_search_by_key(&offset, |target| target.offset)
    }
}

impl Target {
    fn is_sought(&self, state: LogState) -> bool {
        self.result.is_none() && self.first_unread < state.end
    }
}

fn bracket_of(result: Step) -> Option<Bracket> {
    match result {
        Step::Found(bracket) | Step::Gap(bracket) => Some(bracket),
        Step::Ask { .. } | Step::Hidden => None,
    }
}

/// The time of arrival is used only where the timestamps seen so far allow it: records may be stamped long before.
fn narrowest(searched: Option<Bracket>, arrival: Option<Bracket>) -> Option<Bracket> {
    match (searched, arrival) {
        (Some(searched), Some(arrival))
            if arrival.width() >= searched.width()
                || !(searched.earliest..=searched.latest).contains(&arrival.likely) =>
        {
            Some(searched)
        }
        _ => arrival.or(searched),
    }
}
