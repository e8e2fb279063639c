//! The latest commits of one group on one partition.

use smallvec::SmallVec;

use super::{Moment, Packed, Progress, Row};

/// A commit as it was first seen.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CommitSample {
    pub at: Moment,
    pub offset: i64,
    pub lag: i64,
}

impl CommitSample {
    /// How many are kept: the size of Burrow's window.
    pub const KEPT: usize = 10;

    /// The partition's totals at this commit, with no time taken for blind.
    pub fn progress(&self) -> Progress {
        Progress { at: self.at, blind: 0, written: self.offset.saturating_add(self.lag), read: self.offset }
    }
}

impl Row for CommitSample {
    type Numbers = [i64; 3];

    fn to_numbers(self) -> [i64; 3] {
        [self.at.0, self.offset, self.lag]
    }

    fn from_numbers([at, offset, lag]: [i64; 3]) -> Self {
        Self { at: Moment(at), offset, lag }
    }
}

/// The latest first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CommitSamples(Packed<CommitSample>);

impl CommitSamples {
    pub fn of(oldest_first: &[CommitSample]) -> Self {
        let mut samples = Self::default();
        samples.set(oldest_first);
        samples
    }

    pub fn set(&mut self, oldest_first: &[CommitSample]) {
        let kept = &oldest_first[oldest_first.len().saturating_sub(CommitSample::KEPT)..];
        self.0.set(kept.iter().rev().copied());
    }

    #[inline]
    pub fn latest(&self) -> Option<CommitSample> {
        self.0.iter().next()
    }

    /// Of a commit that has never been seen to move.
    pub fn only(&self) -> Option<CommitSample> {
        let mut all = self.0.iter();
        all.next().filter(|_| all.next().is_none())
    }

    /// With room for one more. There is a call for each commit that moves, so it does not allocate.
    pub fn oldest_first(&self) -> SmallVec<[CommitSample; CommitSample::KEPT + 1]> {
        let mut all = [CommitSample::default(); CommitSample::KEPT + 1];
        let mut count = 0;
        for (place, sample) in all.iter_mut().zip(self.0.iter()) {
            *place = sample;
            count += 1;
        }
        all[..count].reverse();
        SmallVec::from_buf_and_len(all, count)
    }

    pub fn show_movement(&self) -> bool {
        self.0.iter().nth(1).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_ten_are_kept() {
        let (mut kept, mut all) = (CommitSamples::default(), Vec::new());
        for step in 0..15 {
            let sample = CommitSample { at: Moment(1000 * step), offset: step * step, lag: step % 3 };
            all.push(sample);
            kept = CommitSamples::of(&[kept.oldest_first().to_vec(), vec![sample]].concat());
            assert_eq!(kept.oldest_first()[..], all[all.len().saturating_sub(10)..]);
            assert_eq!((kept.latest(), kept.show_movement()), (Some(sample), step > 0));
        }
    }
}
