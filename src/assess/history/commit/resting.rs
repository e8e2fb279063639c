//! A commit that has always been seen at the end of its log, and never seen to move.

use super::CommitHistory;
use crate::model::{CommitSample, CommitSamples, Moment, PartitionLag, Position, Row};

#[derive(Clone, Copy, Debug)]
pub struct RestingCommit {
    partition: i32,
    offset: i64,
    start: i64,
    is_signed: bool,
}

impl CommitHistory {
    /// Only if it was first seen at that moment.
    pub fn resting(&self, since: Moment) -> Option<RestingCommit> {
        let CommitSample { at, offset, lag } = self.samples.only()?;
        let Self { partition, start, is_signed, .. } = *self;
        let is_level = at == since && lag == 0 && offset == self.end && self.position == Position::KeepingPace;
        is_level.then_some(RestingCommit { partition, offset, start, is_signed })
    }
}

impl RestingCommit {
    pub fn is_same_as(self, partition: &PartitionLag) -> bool {
        let kept = (self.partition, Some(self.offset), Some(self.start), self.is_signed);
        partition.is_at_end()
            && kept == (partition.partition, partition.commit(), partition.start(), partition.is_signed())
    }

    pub fn awake(self, since: Moment, read_at: Moment) -> CommitHistory {
        let Self { partition, offset, start, is_signed } = self;
        CommitHistory {
            samples: CommitSamples::of(&[CommitSample { at: since, offset, lag: 0 }]),
            position: Position::KeepingPace,
            read_at,
            start,
            end: offset,
            is_signed,
            ..CommitHistory::new(partition)
        }
    }
}

impl Row for RestingCommit {
    type Numbers = [i64; 4];

    fn to_numbers(self) -> [i64; 4] {
        [self.partition.into(), self.offset, self.start, self.is_signed.into()]
    }

    fn from_numbers([partition, offset, start, is_signed]: [i64; 4]) -> Self {
        Self { partition: partition as i32, offset, start, is_signed: is_signed != 0 }
    }
}
