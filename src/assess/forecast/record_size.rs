//! How many bytes the records of a log take, as far as its size shows.

use crate::model::{LogSize, PartitionLag};

/// In bytes.
#[derive(Clone, Copy, Debug)]
pub struct RecordSize {
    /// Of all unread records together.
    pub unread: f64,
    /// Of one that is read next.
    pub at_commit: f64,
    /// Of one that is written next.
    pub at_end: f64,
}

impl RecordSize {
    /// `None` if the log was empty when its size was read.
    pub fn of(partition: &PartitionLag, size: LogSize) -> Option<Self> {
        let records = size.end.checked_sub(size.start).filter(|&records| records > 0)?;
        let mean = size.bytes as f64 / records as f64;
        let at_end = size.new_record_bytes.map_or(mean, f64::from);
        let lag = partition.readable_lag()?;
        let newer = (partition.end()? - size.end).clamp(0, lag);
        let unread = newer as f64 * at_end + (lag - newer) as f64 * mean;
        Some(Self { unread, at_commit: if newer == lag { at_end } else { mean }, at_end })
    }
}
