//! The histories of a group's commits on one topic. There may be a million in all, so they are packed into a quarter
//! of their size whenever the group is not being judged.

use std::borrow::Cow;
use std::ops::{Deref, DerefMut};

use super::CommitHistory;
use crate::assess::evidence::pace::Pace;
use crate::assess::history::habit::Habit;
use crate::assess::history::look::Obstacle;
use crate::assess::history::trend::Trend;
use crate::model::{CommitSamples, Moment, Mover, OptionalMoment, Packed, Position, Row, TopicSamples};

/// Sorted by partition. It is a list only while it is unpacked; at other times, use [`Self::view`].
#[derive(Debug, Default)]
pub struct Commits {
    form: Form,
    unpacked: Vec<CommitHistory>,
    /// These two keep their memory while it is unpacked, since it will most likely fit again.
    samples: TopicSamples,
    rest: Packed<Numbers>,
    /// Of those that have one.
    trends: Box<[Box<Trend>]>,
    worst_pace: Pace,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Form {
    #[default]
    Unpacked,
    /// It is unpacked, and has not changed since its samples were packed.
    Sampled,
    Packed,
}

impl Commits {
    pub fn prefetch(&self) {
        self.samples.prefetch();
        self.rest.prefetch();
    }

    pub fn unpack(&mut self) {
        if self.form == Form::Packed {
            let trends = std::mem::take(&mut self.trends);
            self.unpacked = self.unpacked_with(trends.into_iter());
            self.form = Form::Sampled;
        }
    }

    pub fn pack(&mut self) {
        if self.form != Form::Packed {
            self.pack_samples();
            self.worst_pace = self.worst_pace();
            self.rest.set(self.unpacked.iter().map(Numbers::of));
            self.trends = self.unpacked.iter_mut().filter_map(|commit| commit.trend.take()).collect();
            self.unpacked = Vec::new();
            self.form = Form::Packed;
        }
    }

    /// For a report.
    pub fn pack_samples(&mut self) -> &TopicSamples {
        if self.form == Form::Unpacked {
            self.samples.set(self.unpacked.iter().map(|commit| (commit.partition, &commit.samples)));
            self.form = Form::Sampled;
        }
        &self.samples
    }

    /// Packed or not.
    pub fn view(&self) -> Cow<'_, [CommitHistory]> {
        match self.form {
            Form::Packed => Cow::Owned(self.unpacked_with(self.trends.iter().cloned())),
            Form::Unpacked | Form::Sampled => Cow::Borrowed(&self.unpacked),
        }
    }

    /// Packed or not.
    pub fn worst_pace(&self) -> Pace {
        match self.form {
            Form::Packed => self.worst_pace,
            Form::Unpacked | Form::Sampled => self.iter().map(|commit| commit.pace).max().unwrap_or_default(),
        }
    }

    fn unpacked_with(&self, mut trends: impl Iterator<Item = Box<Trend>>) -> Vec<CommitHistory> {
        let mut rest = self.rest.iter();
        let each = self.samples.iter();
        each.map(|(partition, samples)| rest.next().unwrap_or_default().unpack(partition, samples, &mut trends))
            .collect()
    }
}

impl FromIterator<CommitHistory> for Commits {
    fn from_iter<Each: IntoIterator<Item = CommitHistory>>(commits: Each) -> Self {
        Self { unpacked: commits.into_iter().collect(), ..Self::default() }
    }
}

impl Deref for Commits {
    type Target = Vec<CommitHistory>;

    fn deref(&self) -> &Self::Target {
        debug_assert_ne!(self.form, Form::Packed);
        &self.unpacked
    }
}

impl DerefMut for Commits {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.unpack();
        self.form = Form::Unpacked;
        &mut self.unpacked
    }
}

/// `index` is where it is likely to be.
pub fn find(commits: &[CommitHistory], index: usize, partition: i32) -> Option<&CommitHistory> {
    let search = || commits.get(commits.binary_search_by_key(&partition, |it| it.partition).ok()?);
    commits.get(index).filter(|commit| commit.partition == partition).or_else(search)
}

/// A history without its partition, samples and trend. Most of these are the same from one partition to the next.
#[derive(Clone, Copy, Debug, Default)]
struct Numbers([i64; 14]);

// In the order in which they are declared.
const POSITIONS: [Position; 5] =
    [Position::Unproven, Position::KeepingPace, Position::Trailing, Position::PastEnd, Position::Overwritten];
const PACES: [Pace; 7] =
    [Pace::Level, Pace::NotDue, Pace::OnTime, Pace::InQueue, Pace::Late, Pace::Halted, Pace::Overdue];
const OBSTACLES: [Obstacle; 3] = [Obstacle::None, Obstacle::PerhapsAMarker, Obstacle::OpenTransaction];
const MOVERS: [Mover; 3] = [Mover::Consumer, Mover::Reset, Mover::Untold];

impl Numbers {
    #[inline(always)]
    fn of(commit: &CommitHistory) -> Self {
        let CommitHistory {
            partition: _,
            ref samples,
            habit,
            position,
            pace,
            obstacle,
            ref trend,
            read_at,
            start,
            end,
            expected_since,
            expected_for,
            excused,
            wait_seconds,
            rewound_at,
            had_another_try,
            last_was_skip,
            was_deleted_unattended,
            is_signed,
            last_mover,
            moves_since_reset,
        } = *commit;
        let flags = [
            trend.is_some(),
            expected_since.get().is_some(),
            rewound_at.get().is_some(),
            is_signed,
            had_another_try,
            last_was_skip,
            was_deleted_unattended,
        ];
        let flags = flags.iter().rfold(0, |higher, &flag| higher << 1 | u8::from(flag));
        let marks = [flags, pace as u8, position as u8, obstacle as u8, last_mover as u8, moves_since_reset, 0, 0];
        let before_reading = |moment: OptionalMoment| moment.get().map_or(0, |it| read_at.0.wrapping_sub(it.0));
        let [a, b, c, d, e] = habit.to_numbers();
        Self([
            i64::from_le_bytes(marks),
            read_at.0,
            start,
            end.wrapping_sub(offset_of(samples)),
            before_reading(expected_since),
            before_reading(rewound_at),
            expected_for.into(),
            excused.into(),
            wait_seconds.into(),
            a,
            b,
            c,
            d,
            e,
        ])
    }

    #[inline(always)]
    fn unpack(
        self,
        partition: i32,
        samples: CommitSamples,
        trends: &mut impl Iterator<Item = Box<Trend>>,
    ) -> CommitHistory {
        let [marks, read_at, start, lag, expected, rewound, expected_for, excused, wait_seconds, habit @ ..] = self.0;
        let [flags, pace, position, obstacle, last_mover, moves_since_reset, ..] = marks.to_le_bytes();
        let [has_trend, is_expected, is_rewound, is_signed, had_another_try, last_was_skip, was_deleted_unattended] =
            std::array::from_fn(|index| flags >> index & 1 == 1);
        let before_reading = |time: i64| Moment(read_at.wrapping_sub(time));
        CommitHistory {
            partition,
            habit: Habit::from_numbers(habit),
            position: POSITIONS[usize::from(position)],
            pace: PACES[usize::from(pace)],
            obstacle: OBSTACLES[usize::from(obstacle)],
            trend: if has_trend { trends.next() } else { None },
            read_at: Moment(read_at),
            start,
            end: lag.wrapping_add(offset_of(&samples)),
            expected_since: is_expected.then(|| before_reading(expected)).into(),
            expected_for: expected_for as u32,
            excused: excused as u32,
            wait_seconds: wait_seconds as u32,
            rewound_at: is_rewound.then(|| before_reading(rewound)).into(),
            had_another_try,
            last_was_skip,
            was_deleted_unattended,
            is_signed,
            last_mover: MOVERS[usize::from(last_mover)],
            moves_since_reset,
            samples,
        }
    }
}

fn offset_of(samples: &CommitSamples) -> i64 {
    samples.latest().map_or(0, |latest| latest.offset)
}

impl Row for Numbers {
    type Numbers = [i64; 14];

    fn to_numbers(self) -> [i64; 14] {
        self.0
    }

    fn from_numbers(numbers: [i64; 14]) -> Self {
        Self(numbers)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::assess::history::Series;
    use crate::model::CommitSample;

    fn any_history(partition: i32, random: &mut fastrand::Rng) -> CommitHistory {
        let mut number = || random.i64(..) >> random.u8(..64);
        let samples = [(); 3].map(|()| CommitSample::from_numbers([number(), number(), number()]));
        let habit = Habit::from_numbers([(); 5].map(|()| number()));
        let [read_at, expected_since, rewound_at] = [(); 3].map(|()| Moment(number()));
        let [start, end] = [number(), number()];
        CommitHistory {
            partition,
            samples: CommitSamples::of(&samples[..random.usize(..=3)]),
            habit,
            position: random.choice(POSITIONS).unwrap(),
            pace: random.choice(PACES).unwrap(),
            obstacle: random.choice(OBSTACLES).unwrap(),
            trend: random.bool().then(|| Box::new(Trend::new(Series::new(start, true, read_at), None))),
            read_at,
            start,
            end,
            expected_since: random.bool().then_some(expected_since).into(),
            expected_for: random.u32(..),
            excused: random.u32(..),
            wait_seconds: random.u32(..),
            rewound_at: random.bool().then_some(rewound_at).into(),
            had_another_try: random.bool(),
            last_was_skip: random.bool(),
            was_deleted_unattended: random.bool(),
            is_signed: random.bool(),
            last_mover: random.choice(MOVERS).unwrap(),
            moves_since_reset: random.u8(..),
        }
    }

    #[test]
    fn packing_loses_nothing() {
        let mut random = fastrand::Rng::with_seed(15);
        let mut commits = Commits::default();
        for count in (0..60).chain([0, 5]) {
            *commits = (0..count).map(|index| any_history(3 * index, &mut random)).collect();
            let (expected, worst_pace) = (format!("{:?}", *commits), commits.worst_pace());
            commits.pack();
            assert_eq!((format!("{:?}", commits.view()), commits.worst_pace()), (expected.clone(), worst_pace));
            commits.unpack();
            assert_eq!(format!("{:?}", *commits), expected);
        }
    }
}
