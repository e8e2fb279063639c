//! How often a group commits on a partition, and so how long a commit may be waited for.

use crate::assess::thresholds::{
    COMMITS_TO_LEARN, MAX_STALL_TIMEOUT, MIN_STALL_TIMEOUT, RECENT_COMMITS, RESTART, STALL_MARGIN, UNUSUAL_INTERVAL,
    WAITS_REMEMBERED, WAITS_TO_TRUST, scaled,
};
use crate::config::Policy;
use crate::model::saved::SavedHabit;
use crate::model::{CommitSample, Millis, Row};

/// Times are milliseconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Habit {
    /// The current round of waits, and the one before.
    longest_waits: [u32; 2],
    waits_in_round: u8,
    waits_seen: u8,
    /// For this many more commits, another stall shows a new habit.
    stall_is_recent_for: u8,
    /// The most that the group seems to need for a commit.
    longest: u32,
    period: u32,
}

impl Habit {
    /// Learns from a commit that came after `wait`. `samples` are the latest commits, oldest first.
    pub fn learn(&mut self, wait: Millis, was_overdue: bool, samples: &[CommitSample]) {
        // One stall is no habit. If it were, the next one would go unreported for longer.
        let wait = if was_overdue && self.stall_is_recent_for == 0 { 0 } else { wait };
        self.stall_is_recent_for =
            if was_overdue { RECENT_COMMITS as u8 } else { self.stall_is_recent_for.saturating_sub(1) };
        if usize::from(self.waits_in_round) == WAITS_REMEMBERED {
            (self.longest_waits, self.waits_in_round) = ([0, self.longest_waits[0]], 0);
        }
        self.longest_waits[0] = self.longest_waits[0].max(wait.clamp(0, MAX_STALL_TIMEOUT) as u32);
        (self.waits_in_round, self.waits_seen) = (self.waits_in_round + 1, self.waits_seen.saturating_add(1));

        let mut intervals = [0; CommitSample::KEPT];
        for (interval, pair) in intervals.iter_mut().zip(samples.windows(2)) {
            *interval = pair[1].at - pair[0].at;
        }
        let intervals = &mut intervals[..samples.len().saturating_sub(1)];
        let longest_interval = intervals.iter().rev().take(RECENT_COMMITS).copied().max().unwrap_or(0);
        // The oldest sample may be our first sight and not a commit, so the interval after it can be too short.
        let [_, usual @ ..] = intervals else { return };
        if usual.is_empty() {
            return;
        }
        // On a quiet topic the intervals are the producer's, and only the waits tell of the consumer.
        let doubt = WAITS_TO_TRUST.pow(2).div_ceil(usize::from(self.waits_seen).pow(2)) as u32;
        let longest = longest_interval.min(Millis::from(doubt * self.longest_waits[0].max(self.longest_waits[1])));
        usual.sort_unstable();
        let limit = scaled(usual[(usual.len() - 1) / 2], UNUSUAL_INTERVAL);
        let usual = &usual[..usual.partition_point(|&interval| interval <= limit)];
        // One commit that failed must not lengthen the period, and with it the time to a verdict.
        let usual = if usual.len() >= RECENT_COMMITS { &usual[1..usual.len() - 1] } else { usual };
        let mean = usual.iter().sum::<Millis>() / usual.len().max(1) as Millis;
        [self.longest, self.period] = [longest, mean.min(longest)].map(|time| time.clamp(1, MAX_STALL_TIMEOUT) as u32);
    }

    /// The usual time between two commits, once two have been seen.
    pub fn period(&self) -> Option<Millis> {
        (self.period > 0).then_some(self.period.into())
    }

    pub fn is_learned(&self) -> bool {
        usize::from(self.waits_seen) >= COMMITS_TO_LEARN
    }

    pub fn stall_timeout(&self, policy: &Policy) -> Millis {
        let learned = |period: Millis| {
            scaled(self.longest.into(), STALL_MARGIN).max(RESTART + period).clamp(MIN_STALL_TIMEOUT, MAX_STALL_TIMEOUT)
        };
        policy.stall_after.or(self.period().filter(|_| self.is_learned()).map(learned)).unwrap_or(MAX_STALL_TIMEOUT)
    }

    pub fn save(&self) -> Option<SavedHabit> {
        let (waits, longest_wait) = (self.waits_seen, self.longest_waits[0].max(self.longest_waits[1]));
        (waits > 0).then_some(SavedHabit { waits, longest_wait, longest: self.longest, period: self.period })
    }

    pub fn restore(saved: SavedHabit) -> Self {
        let [longest_wait, longest, period] =
            [saved.longest_wait, saved.longest, saved.period].map(|time| time.min(MAX_STALL_TIMEOUT as u32));
        Self { longest_waits: [0, longest_wait], waits_seen: saved.waits, longest, period, ..Self::default() }
    }
}

impl Row for Habit {
    type Numbers = [i64; 5];

    fn to_numbers(self) -> [i64; 5] {
        let Self { longest_waits: [current, before], waits_in_round, waits_seen, stall_is_recent_for, longest, period } =
            self;
        let counts = u32::from_le_bytes([waits_in_round, waits_seen, stall_is_recent_for, 0]);
        [current, before, counts, longest, period].map(i64::from)
    }

    fn from_numbers(numbers: [i64; 5]) -> Self {
        let [current, before, counts, longest, period] = numbers.map(|number| number as u32);
        let [waits_in_round, waits_seen, stall_is_recent_for, _] = counts.to_le_bytes();
        Self { longest_waits: [current, before], waits_in_round, waits_seen, stall_is_recent_for, longest, period }
    }
}
