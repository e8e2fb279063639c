//! How fast one member of a group reads. Only a member with a backlog shows that: the others wait for records.

use super::series::{Change, Rhythm, Series, before};
use crate::assess::thresholds::{
    CAPACITY_COMMITS, CLEARLY_FASTER, IN_FLIGHT, LEAST_CAPACITY_SPAN, LEAST_HELP, LONGEST_CAPACITY_SPAN, OTHER_SPEED,
};
use crate::model::{Millis, Moment};

/// Commits that are closer together than two seconds count as one.
const RHYTHM: Rhythm = Rhythm { period: 0, step: IN_FLIGHT, horizon: LONGEST_CAPACITY_SPAN };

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

#[derive(Debug)]
struct MemberHistory {
    key: u64,
    committed: i64,
    /// Its commits, while it has had records to read all the time.
    series: Option<Series>,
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
                self.growth_failed = now.per_second - before.per_second < LEAST_HELP * expected;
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
        Self { key, committed, series: has_just_committed.then(|| Series::new(0, true, now)) }
    }

    fn observe(&mut self, reading: &Reading, longest_pause: Millis, now: Moment) {
        let read = reading.committed.wrapping_sub(std::mem::replace(&mut self.committed, reading.committed));
        self.series.take_if(|series| now - series.latest.at() > longest_pause || read != 0 && !reading.has_backlog);
        match &mut self.series {
            _ if read == 0 => {}
            Some(series) => {
                _ = series.observe(Some(Change { read, committed: true, ..Change::default() }), 0, RHYTHM, now)
            }
            series => *series = Some(Series::new(0, true, now)),
        }
    }

    fn speed(&self) -> Option<f64> {
        let view = self.series.as_ref()?.view();
        let commits = view.commits();
        let last = commits.last()?;
        let firsts = &commits[..=commits.len().checked_sub(CAPACITY_COMMITS)?];
        let rates = last.rates_since(before(firsts, last, LONGEST_CAPACITY_SPAN).unwrap_or(&firsts[0]))?;
        (rates.over >= LEAST_CAPACITY_SPAN && rates.consumed > 0.0).then_some(rates.consumed)
    }
}
