//! One commit, and the log that it points into.

use super::optional::OptionalNumber;
use super::{Age, Commit, Millis, Partition, Status};

/// There may be a million of these, so its offsets are kept without `Option`, which would double their size.
#[derive(Clone, Debug, PartialEq)]
pub struct PartitionLag {
    pub partition: i32,
    flags: u8,
    commit: OptionalNumber,
    start: OptionalNumber,
    end: OptionalNumber,
    /// `None` if it is unknown, or 0.
    age: Option<Box<Age>>,
    pub status: Option<Status>,
    /// It has no status because it is late, and has not been watched long enough.
    pub watching: bool,
    /// The consumer still commits, so it may hold the deleted records in its buffer.
    pub may_hold_deleted: bool,
}

const IS_SIGNED: u8 = 1;
const HAS_AGE: u8 = 2;
const IS_COMMIT_LATE: u8 = 4;

impl PartitionLag {
    pub fn new(commit: &Commit, log: Option<&Partition>) -> Self {
        let start = OptionalNumber::new(log.and_then(|log| log.start));
        let end = OptionalNumber::new(log.and_then(|log| log.end));
        Self {
            partition: commit.partition,
            flags: if commit.is_signed { IS_SIGNED } else { 0 },
            commit: OptionalNumber::new(commit.offset()),
            start,
            end,
            age: None,
            status: None,
            watching: false,
            may_hold_deleted: false,
        }
    }

    /// The age on the worst partition, which is unknown if any is.
    pub fn max_age<'a>(mut partitions: impl Iterator<Item = &'a Self>) -> Option<Millis> {
        partitions.try_fold(None, |worst, partition| Some(worst.max(Some(partition.age()?.likely))))?
    }

    pub fn age(&self) -> Option<Age> {
        (self.flags & HAS_AGE != 0).then(|| self.age.as_deref().copied().unwrap_or_default())
    }

    pub fn set_age(&mut self, age: Option<Age>) {
        self.set_flag(HAS_AGE, age.is_some());
        self.age = age.filter(|&age| age != Age::default()).map(Box::new);
    }

    /// Its commit is later than usual, but not yet overdue.
    pub fn is_commit_late(&self) -> bool {
        self.flags & IS_COMMIT_LATE != 0
    }

    pub fn set_commit_late(&mut self, is_late: bool) {
        self.set_flag(IS_COMMIT_LATE, is_late);
    }

    fn set_flag(&mut self, flag: u8, is_set: bool) {
        self.flags = if is_set { self.flags | flag } else { self.flags & !flag };
    }

    /// See [`Commit`].
    pub fn is_signed(&self) -> bool {
        self.flags & IS_SIGNED != 0
    }

    pub fn is_at_end(&self) -> bool {
        self.end().is_some() && self.commit == self.end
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

    /// Without the records that have been deleted.
    pub fn readable_lag(&self) -> Option<i64> {
        Some((self.lag()? - self.deleted().unwrap_or(0)).max(0))
    }

    /// Has lag that is not known to be only markers or deleted records.
    pub fn has_unread(&self) -> bool {
        self.lag() > Some(0) && self.age().is_none_or(|age| age.most > 0)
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
