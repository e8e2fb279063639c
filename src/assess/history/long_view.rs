//! A group that is behind, seen over a longer time than its rates cover. The later it is, the longer that time.

use super::window::Sample;
use crate::model::{Age, Millis, Moment};

/// The view is at least this long. Great ages are less exact, so for those it is a part of the age.
const LEAST_SPAN: Millis = 60_000;
const PART_OF_AGE: Millis = 8;

#[derive(Clone, Copy, Debug)]
struct Reading {
    sample: Sample,
    /// The oldest unread record was written no earlier.
    oldest_written: Moment,
}

#[derive(Debug)]
pub struct LongView {
    older: Reading,
    newer: Reading,
}

/// What it shows. Each figure allows for commits that are seen up to a period late.
#[derive(Clone, Copy, Debug)]
pub struct LongTrend {
    /// The most seconds of the log that the group can have covered in a second.
    pub highest_pace: f64,
    /// The part of the writes that went unread, if there is no doubt that some did.
    pub unread_share: Option<f64>,
}

impl LongView {
    /// `age` is that of the oldest unread record.
    pub fn new(sample: Sample, age: Age) -> Self {
        let reading = Reading { sample, oldest_written: sample.progress.at + -age.most };
        Self { older: reading, newer: reading }
    }

    pub fn observe(&mut self, sample: Sample, age: Age, period: Millis) -> Option<LongTrend> {
        let now = sample.progress.at;
        if now - self.newer.sample.progress.at >= LEAST_SPAN.max(age.likely / PART_OF_AGE) {
            (self.older, self.newer) = (self.newer, Self::new(sample, age).newer);
        }
        let Reading { sample: first, oldest_written } = self.older;
        let span = sample.since(&first);
        if span < LEAST_SPAN.max(2 * period) {
            return None;
        }
        let covered = ((now + -age.least) - oldest_written).max(0);
        let written = sample.progress.written.saturating_sub(first.progress.written);
        let share = sample.unread.saturating_sub(first.unread) as f64 / written.max(1) as f64;
        Some(LongTrend {
            highest_pace: covered as f64 / (span - period) as f64,
            unread_share: Some(share).filter(|&share| share > period as f64 / span as f64),
        })
    }
}
