//! How fast one member of a group reads. Only a member with a backlog shows that: the others wait for records.

use crate::model::{Millis, Moment};

/// A speed is taken from at least this many commits, and this much time.
const LEAST_COMMITS: usize = 4;
const LEAST_SPAN: Millis = 15_000;

/// Older commits are dropped, so that the speed is that of the present.
const LONGEST_SPAN: Millis = 120_000;

/// Commits that are closer together than this count as one.
const LEAST_SPACING: Millis = 2000;

/// New members that add less than this part of what was expected have not helped.
const LEAST_GAIN: f64 = 0.1;

/// A group whose speed has changed by this part is no longer held back by the same thing.
const OTHER_SPEED: f64 = 0.25;

/// Rates are not exact, so a member must beat its capacity by this factor to prove it wrong.
const CLEARLY_FASTER: f64 = 1.1;

/// One member in one collection.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    /// Changes with the member and its partitions.
    pub key: u64,
    /// The sum of the commits on its partitions.
    pub committed: i64,
    pub has_just_committed: bool,
    /// It has just committed, and old records still wait there.
    pub has_backlog: bool,
}

#[derive(Clone, Copy, Debug)]
struct Mark {
    at: Moment,
    committed: i64,
}

#[derive(Debug)]
struct MemberHistory {
    key: u64,
    committed: i64,
    /// Oldest first. The member had records to read all the time from the first to the last.
    marks: Vec<Mark>,
}

/// The group when all its members had a backlog.
#[derive(Clone, Copy, Debug)]
struct FlatOut {
    members: usize,
    per_second: f64,
}

#[derive(Debug, Default)]
pub struct Capacity {
    /// In records a second.
    pub per_member: Option<f64>,
    /// That is from several commits in a row, and is no first estimate.
    pub is_settled: bool,
    members: Vec<MemberHistory>,
    flat_out: Option<FlatOut>,
    /// The members that were added last did not make the group faster.
    pub growth_failed: bool,
}

impl Capacity {
    pub fn restored(per_member: f64) -> Self {
        let per_member = Some(per_member).filter(|speed| speed.is_finite() && *speed > 0.0);
        Self { per_member, is_settled: per_member.is_some(), ..Self::default() }
    }

    /// What has been read since the last collection says nothing of speed.
    pub fn interrupt(&mut self) {
        self.members = Vec::new();
    }

    pub fn note_no_backlog(&mut self) {
        (self.flat_out, self.growth_failed) = (None, false);
        self.interrupt();
    }

    /// `readings` are those of all members that have partitions, sorted by key. A member that does not commit for
    /// `longest_pause` is not reading.
    pub fn observe(&mut self, readings: &[Reading], longest_pause: Millis, now: Moment) {
        if !self.members.iter().map(|member| member.key).eq(readings.iter().map(|reading| reading.key)) {
            self.members = readings.iter().map(|reading| MemberHistory::new(reading, now)).collect();
            return;
        }
        for (member, reading) in self.members.iter_mut().zip(readings) {
            member.observe(reading, longest_pause, now);
        }
        let mut speeds: Vec<f64> = self.members.iter().filter_map(MemberHistory::speed).collect();
        let Some(speed) = median(&mut speeds) else { return };
        (self.per_member, self.is_settled) = (Some(speed), true);
        if speeds.len() == self.members.len() {
            self.compare(FlatOut { members: speeds.len(), per_second: speeds.iter().sum() });
        }
    }

    /// Takes the members' speeds between just two commits. The highest estimate stays: one that is too high leads to a
    /// backlog, which corrects it, and one that is too low never would.
    pub fn estimate(&mut self, speeds: &mut [f64]) {
        if let Some(speed) = median(speeds).filter(|_| !self.is_settled) {
            self.per_member = Some(self.per_member.map_or(speed, |known| known.max(speed)));
        }
    }

    fn compare(&mut self, now: FlatOut) {
        match self.flat_out {
            Some(before) if now.members > before.members => {
                let expected = before.per_second / before.members as f64 * (now.members - before.members) as f64;
                self.growth_failed = now.per_second - before.per_second < LEAST_GAIN * expected;
            }
            // Keep the speed at which growth failed, to see when that changes.
            Some(before) if self.growth_failed && (now.per_second / before.per_second - 1.0).abs() < OTHER_SPEED => {
                self.flat_out = Some(FlatOut { members: now.members, ..before });
                return;
            }
            _ => self.growth_failed = false,
        }
        self.flat_out = Some(now);
    }

    /// Members that keep up show the least that they can do. So a speed from a time of trouble does not stay for good.
    pub fn note_speed(&mut self, per_member: f64) {
        self.per_member =
            self.per_member.map(|known| if per_member > CLEARLY_FASTER * known { per_member } else { known });
    }
}

/// Not the mean, since one member may be on a slow host.
fn median(speeds: &mut [f64]) -> Option<f64> {
    speeds.sort_by(f64::total_cmp);
    Some(speeds[speeds.len().checked_sub(1)? / 2].midpoint(speeds[speeds.len() / 2]))
}

impl MemberHistory {
    fn new(&Reading { key, committed, has_just_committed, .. }: &Reading, now: Moment) -> Self {
        Self { key, committed, marks: Vec::from_iter(has_just_committed.then_some(Mark { at: now, committed })) }
    }

    fn observe(&mut self, reading: &Reading, longest_pause: Millis, now: Moment) {
        let has_committed = std::mem::replace(&mut self.committed, reading.committed) != reading.committed;
        let has_paused = self.marks.last().is_some_and(|last| now - last.at > longest_pause);
        if has_paused || has_committed && !reading.has_backlog {
            self.marks.clear();
        }
        if has_committed && self.marks.last().is_none_or(|it| now - it.at >= LEAST_SPACING) {
            self.marks.push(Mark { at: now, committed: reading.committed });
            while self.marks.len() > LEAST_COMMITS && now - self.marks[0].at > LONGEST_SPAN {
                self.marks.remove(0);
            }
        }
    }

    fn speed(&self) -> Option<f64> {
        let (first, last) = self.marks.first().zip(self.marks.last())?;
        let (span, read) = (last.at - first.at, last.committed.saturating_sub(first.committed));
        (self.marks.len() >= LEAST_COMMITS && span >= LEAST_SPAN && read > 0)
            .then(|| 1000.0 * read as f64 / span as f64)
    }
}
