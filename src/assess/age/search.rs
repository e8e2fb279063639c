//! Finding the timestamp at an offset by asking for the offsets at timestamps.
//!
//! A lookup at time `t` returns the first record stamped `t` or later. If that is at or before the target, its stamp
//! is a lower bound; if it is after, everything up to the target is stamped before `t`.

use std::ops::RangeInclusive;

use crate::model::{Age, Millis, Stamped};

/// How far a producer's clock may be ahead of ours before its stamps are doubted.
pub const CLOCK_SLACK: Millis = 5000;

/// Enough for any one search; the rest make way.
const MAX_POINTS: usize = 64;

/// Between searches, more points than this are thinned out.
const IDLE_POINTS: usize = 8;

/// Points kept past each commit, which it will come to if it trails.
const POINTS_AHEAD: usize = 3;

/// Twice what a search over all of time takes. Only a broker that contradicts itself gets here.
const MAX_STEPS: u16 = 256;

/// The answer to one lookup.
#[derive(Clone, Copy, Debug)]
struct Point {
    asked: Millis,
    /// Every record before this is stamped before `asked`.
    offset: i64,
    /// `None` if there was no such record, and `offset` is where the log ended.
    stamp: Option<Millis>,
    /// The stamp is later than the record can have been written, so it hides those behind it.
    misleading: bool,
}

/// What lookups have told of one log. New answers go at the end.
#[derive(Debug, Default)]
pub struct Points(Vec<Point>);

impl Points {
    /// `written_by` is a time at which the record that was found already existed.
    pub fn learn(&mut self, asked: Millis, found: Option<Stamped>, end: i64, written_by: Millis) {
        let stamp = found.map(|found| found.stamp);
        let misleading = stamp.is_some_and(|stamp| stamp > written_by + CLOCK_SLACK);
        let new = Point { asked, offset: found.map_or(end, |found| found.offset), stamp, misleading };
        // Compaction and retention remove records, and with them the truth of older answers.
        let contradicts = |a: &Point, b: &Point| a.offset < b.offset && a.stamp >= Some(b.asked);
        self.0.retain(|old| !contradicts(old, &new) && !contradicts(&new, old));
        self.0.push(new);
        self.keep_newest(MAX_POINTS);
    }

    /// Whether the record at `target` can have been stamped in this time.
    pub fn allow(&self, target: i64, time: RangeInclusive<Millis>) -> bool {
        self.0.iter().all(|point| match point.offset > target {
            true => point.asked > *time.start(),
            false => point.stamp <= Some(*time.end()),
        })
    }

    /// Whether a lookup at this time would tell anything new about `target`.
    pub fn would_narrow(&self, target: i64, at: Millis) -> bool {
        self.0.iter().all(|point| if point.offset > target { at < point.asked } else { Some(at) > point.stamp })
    }

    pub fn forget_before(&mut self, start: i64) {
        self.0.retain(|point| point.offset >= start);
    }

    /// Keeps the points next to these offsets and to the log's end, where the next searches will start.
    pub fn keep_around(&mut self, targets: impl Iterator<Item = i64>) {
        if self.0.len() <= IDLE_POINTS {
            return;
        }
        self.0.sort_unstable_by_key(|point| (point.offset, point.asked));
        let mut kept: Vec<bool> = self.0.iter().map(|point| point.misleading).collect();
        for target in targets.chain([i64::MAX]) {
            let (before, after) = kept.split_at_mut(self.0.partition_point(|point| point.offset <= target));
            if let Some(floor) = self.0[..before.len()].iter().rposition(|point| point.stamp.is_some()) {
                before[floor] = true;
            }
            after.iter_mut().take(POINTS_AHEAD).for_each(|is_kept| *is_kept = true);
        }
        let mut kept = kept.into_iter();
        self.0.retain(|_| kept.next() == Some(true));
        self.0.shrink_to(IDLE_POINTS);
    }

    /// Misleading points go last: once their time has passed, a new lookup could not tell.
    fn keep_newest(&mut self, count: usize) {
        while self.0.len() > count {
            let oldest = self.0[..self.0.len() / 2].iter().position(|point| !point.misleading);
            self.0.remove(oldest.unwrap_or(0));
        }
    }
}

/// The times between which a record is stamped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bracket {
    pub earliest: Millis,
    pub likely: Millis,
    pub latest: Millis,
}

impl Bracket {
    pub fn exact(stamp: Millis) -> Self {
        Self { earliest: stamp, likely: stamp, latest: stamp }
    }

    /// Places `offset` between two points of offset and time, as if records came evenly.
    pub fn between((first, earliest): (i64, Millis), (last, latest): (i64, Millis), offset: f64) -> Self {
        let share = ((offset - first as f64) / (last - first).max(1) as f64).clamp(0.0, 1.0);
        let latest = latest.max(earliest);
        Self { earliest, likely: (earliest + ((latest - earliest) as f64 * share) as Millis).min(latest), latest }
    }

    pub fn width(&self) -> Millis {
        self.latest - self.earliest
    }

    /// `None` for a record from the future.
    pub fn age(&self, now: Millis) -> Option<Age> {
        let since = |stamp: Millis| (now - stamp).max(0);
        (self.earliest <= now + CLOCK_SLACK).then(|| Age {
            likely: since(self.likely),
            least: since(self.latest),
            most: since(self.earliest),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Ask {
        at: Millis,
        so_far: Option<Bracket>,
    },
    Found(Bracket),
    /// The record either shares the earliest time, or was compacted away and the next one has the latest.
    Gap(Bracket),
    /// Lookups cannot tell: the log has no timestamps, or one from the future is in the way.
    Hidden,
}

/// The log as it is now.
#[derive(Clone, Copy, Debug)]
pub struct LogState {
    pub end: i64,
    pub may_have_gaps: bool,
    pub now: Millis,
}

/// How narrow a bracket must become.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Goal {
    Exact,
    /// A group that trails walks along its log, so one wide bracket serves it for several collections.
    Rough,
}

impl Goal {
    pub fn width(self, age: Millis) -> Millis {
        match self {
            // Half the tolerance leaves room for clocks that are slightly out of order.
            Self::Exact => Age::tolerance(age) / 2,
            Self::Rough => (age / 20).max(15_000),
        }
    }
}

/// The search for the first record at or after one offset.
#[derive(Clone, Copy, Debug, Default)]
pub struct Search {
    steps: u16,
    /// Steps since the bracket was last halved, and about its width then; 0 at first.
    stalled: u8,
    width: f32,
}

impl Search {
    pub fn next(&self, target: i64, points: &Points, state: LogState) -> Step {
        self.towards(Goal::Exact, target, points, state)
    }

    pub fn towards(&self, goal: Goal, target: i64, points: &Points, state: LogState) -> Step {
        let (mut floor, mut ceiling, mut next_record) = (None, None::<&Point>, Millis::MAX);
        for point in &points.0 {
            if point.offset <= target {
                floor = floor.max(point.stamp.map(|stamp| (stamp, point.offset, point.misleading)));
            } else {
                ceiling = ceiling.filter(|lowest| lowest.asked <= point.asked).or(Some(point));
                next_record = next_record.min(point.stamp.unwrap_or(point.asked - 1));
            }
        }
        let (earliest, floor_offset) = match (floor, ceiling) {
            (Some((stamp, offset, _)), _) if offset == target => return Step::Found(Bracket::exact(stamp)),
            (Some((_, _, true)), _) => return Step::Hidden,
            // Nothing comes before the log's first record, so the target was removed.
            (_, Some(Point { asked: 0, stamp, .. })) => {
                return stamp.map_or(Step::Hidden, |stamp| Step::Found(Bracket::exact(stamp)));
            }
            _ if self.steps >= MAX_STEPS => return Step::Hidden,
            (None, _) => return Step::Ask { at: 0, so_far: None },
            (Some((stamp, offset, _)), _) => (stamp, offset),
        };
        let (ceiling_offset, top) = ceiling.map_or((state.end, state.now), |point| (point.offset, point.asked - 1));
        let place = |offset: f64| Bracket::between((floor_offset, earliest), (ceiling_offset, top), offset);
        let mut bracket = place(target as f64);
        if state.may_have_gaps {
            bracket.latest = ceiling.map_or(top, |_| next_record).max(bracket.latest);
        }

        let goal = goal.width(state.now - bracket.latest);
        if bracket.width() <= goal {
            return Step::Found(bracket);
        }
        if top <= earliest {
            return Step::Gap(bracket);
        }
        // Just before the target, since a lookup returns the next record.
        let guess = place(target as f64 - 0.5).likely;
        let reach = goal * 3 / 4;
        let at = if self.stalled >= 2 {
            earliest + (top - earliest + 1) / 2
        } else if top - earliest <= reach {
            earliest + 1
        } else {
            // A guess close to one end is moved to where a hit ends the search.
            guess.max(earliest + reach).min(top - reach)
        };
        Step::Ask { at: at.clamp(earliest + 1, top), so_far: Some(bracket) }
    }

    /// Notes that the lookup of a [`Step::Ask`] is being made.
    pub fn count_step(&mut self, target: i64, points: &Points, state: LogState) {
        self.steps += 1;
        let Step::Ask { so_far: Some(bracket), .. } =
            self.next(target, points, LogState { may_have_gaps: false, ..state })
        else {
            // Only a possible gap is left to rule out: alternate between the next record and the middle.
            self.stalled = if self.stalled >= 2 { 0 } else { 2 };
            return;
        };
        if self.width == 0.0 || bracket.width() as f32 <= self.width / 2.0 {
            (self.width, self.stalled) = (bracket.width() as f32, 0);
        } else {
            self.stalled = self.stalled.saturating_add(1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Millis = 1_800_000_000_000;

    fn lookup(log: &[Stamped], at: Millis) -> Option<Stamped> {
        log.iter().find(|record| record.stamp >= at).copied()
    }

    /// Every step of a search, the last being its result.
    fn search(log: &[Stamped], target: i64, points: &mut Points, may_have_gaps: bool) -> Vec<Step> {
        let state = LogState { end: log.last().map_or(target, |last| last.offset) + 1, may_have_gaps, now: NOW };
        let (mut search, mut steps) = (Search::default(), Vec::new());
        loop {
            steps.push(search.next(target, points, state));
            let Some(&Step::Ask { at, .. }) = steps.last() else { return steps };
            points.learn(at, lookup(log, at), state.end, NOW);
            search.count_step(target, points, state);
        }
    }

    fn log_of(stamps: impl IntoIterator<Item = Millis>) -> Vec<Stamped> {
        stamps.into_iter().zip(0..).map(|(stamp, offset)| Stamped { offset, stamp }).collect()
    }

    /// Runs of equal stamps, bursts, steady traffic and silences, with a trimmed start and perhaps compaction.
    fn random_log(random: &mut fastrand::Rng, compacted: bool) -> Vec<Stamped> {
        let (mut stamp, mut stamps) = (NOW - random.i64(0..3_600_000), Vec::new());
        for _ in 0..random.usize(1..8) {
            let step = [0, 1, 20, 1000, 60_000][random.usize(..5)];
            for _ in 0..random.usize(1..300) {
                stamps.push(stamp);
                stamp -= random.i64(0..=2 * step);
            }
            stamp -= [0, 5000, 86_400_000][random.usize(..3)];
        }
        let mut log = log_of(stamps.into_iter().rev());
        let last = log.len() as i64 - 1;
        let (start, keep) = (random.i64(0..=last / 2), random.f64());
        log.retain(|record| record.offset == last || record.offset >= start && (!compacted || random.f64() < keep));
        log
    }

    #[test]
    fn the_truth_is_always_within_the_bracket_and_the_steps_are_bounded() {
        let mut random = fastrand::Rng::with_seed(4);
        let (mut lookups, mut searches, mut gaps) = (0, 0, 0);
        for case in 0..1500 {
            let compacted = case % 3 == 0;
            let log = random_log(&mut random, compacted);
            let mut points = Points::default();
            for _ in 0..4 {
                let target = random.i64(if compacted { 0 } else { log[0].offset }..=log[log.len() - 1].offset);
                let truth = log.iter().find(|record| record.offset >= target).unwrap().stamp;
                let steps = search(&log, target, &mut points, compacted);
                for step in &steps {
                    if let Step::Ask { so_far: Some(bracket), .. } | Step::Found(bracket) | Step::Gap(bracket) = step {
                        assert!((bracket.earliest..=bracket.latest).contains(&truth), "case {case}: {truth} {steps:?}");
                        assert!((bracket.earliest..=bracket.latest).contains(&bracket.likely));
                    }
                }
                match steps[steps.len() - 1] {
                    Step::Found(bracket) => assert!(bracket.width() <= Age::tolerance(NOW - truth)),
                    Step::Gap(_) if compacted => gaps += 1,
                    other => panic!("case {case} ended in {other:?}"),
                }
                assert!(steps.len() <= 60, "case {case} took {} steps", steps.len());
                (lookups, searches) = (lookups + steps.len() - 1, searches + 1);
            }
        }
        assert!(lookups < 10 * searches && gaps > 0, "{lookups} lookups in {searches} searches; {gaps} gaps");
    }

    #[test]
    fn steady_traffic_takes_three_lookups_and_none_the_next_time() {
        let log = log_of((0..100_000).map(|offset| NOW - 10_000_000 + 100 * offset));
        let mut points = Points::default();
        assert!(search(&log, 12_345, &mut points, false).len() <= 4);
        assert_eq!(search(&log, 12_345, &mut points, false).len(), 1);
    }

    #[test]
    fn a_stamp_from_the_future_hides_only_what_is_behind_it() {
        let log = log_of(
            (0..1000).map(|offset| if offset == 300 { NOW + 1_800_000 } else { NOW - 1_000_000 + 1000 * offset }),
        );
        let result = |target| search(&log, target, &mut Points::default(), false).pop().unwrap();
        assert!(matches!(result(100), Step::Found(bracket) if (bracket.likely - log[100].stamp).abs() < 9000));
        assert_eq!(result(500), Step::Hidden);
        assert!(matches!(result(300), Step::Found(bracket) if bracket.age(NOW).is_none()));
    }

    #[test]
    fn a_log_without_timestamps_proves_nothing() {
        assert_eq!(search(&log_of([-1; 10]), 5, &mut Points::default(), false).pop(), Some(Step::Hidden));
    }

    #[test]
    fn a_gap_gives_the_older_time_and_reaches_to_the_newer() {
        let log = [Stamped { offset: 0, stamp: NOW - 900_000 }, Stamped { offset: 9, stamp: NOW - 100_000 }];
        let gap = Bracket { earliest: NOW - 900_000, likely: NOW - 900_000, latest: NOW - 100_000 };
        assert_eq!(search(&log, 5, &mut Points::default(), true).pop(), Some(Step::Gap(gap)));
    }
}
