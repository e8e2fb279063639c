//! One commit, and the log that it points into.

use super::{Age, CommitSamples, Millis, Partition, Status};

/// There may be a million of these, so its offsets are kept without `Option`, which would double their size.
#[derive(Clone, Debug, PartialEq)]
pub struct PartitionLag {
    pub partition: i32,
    commit: Offset,
    start: Offset,
    end: Offset,
    pub age: Option<Age>,
    pub status: Option<Status>,
    /// It has no status because it is late, and has not been watched long enough.
    pub watching: bool,
    /// The consumer still commits, so it may hold the deleted records in its buffer.
    pub may_hold_deleted: bool,
    pub samples: CommitSamples,
}

/// Negative if unknown.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Offset(i64);

impl Offset {
    fn new(offset: Option<i64>) -> Self {
        Self(offset.unwrap_or(-1))
    }

    fn get(self) -> Option<i64> {
        (self.0 >= 0).then_some(self.0)
    }
}

impl PartitionLag {
    pub fn new(partition: i32, commit: Option<i64>, log: Option<&Partition>) -> Self {
        let [commit, start, end] =
            [commit, log.and_then(|log| log.start), log.and_then(|log| log.end)].map(Offset::new);
        Self {
            partition,
            commit,
            start,
            end,
            age: None,
            status: None,
            watching: false,
            may_hold_deleted: false,
            samples: CommitSamples::default(),
        }
    }

    /// The age on the worst partition, which is unknown if any is.
    pub fn max_age<'a>(mut partitions: impl Iterator<Item = &'a Self>) -> Option<Millis> {
        partitions.try_fold(None, |worst, partition| Some(worst.max(Some(partition.age?.likely))))?
    }

    pub fn in_trouble(&self) -> bool {
        self.status.is_some_and(|status| status != Status::Ok)
    }

    pub fn commit(&self) -> Option<i64> {
        self.commit.get()
    }

    pub fn start(&self) -> Option<i64> {
        self.start.get()
    }

    pub fn end(&self) -> Option<i64> {
        self.end.get()
    }

    pub fn lag(&self) -> Option<i64> {
        Some((self.end()? - self.commit()?).max(0))
    }

    pub fn past_end(&self) -> Option<i64> {
        Some((self.commit()? - self.end()?).max(0))
    }

    /// Offsets deleted before they were committed.
    pub fn deleted(&self) -> Option<i64> {
        Some((self.start()? - self.commit()?).max(0))
    }

    /// Those of the deleted offsets that will never be read.
    pub fn lost(&self) -> Option<i64> {
        self.deleted().filter(|_| !self.may_hold_deleted)
    }

    /// Those of the deleted offsets that may still be read.
    pub fn at_risk(&self) -> Option<i64> {
        self.deleted().filter(|_| self.may_hold_deleted)
    }
}
