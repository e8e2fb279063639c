//! How fast one group's topic is written and read, now and before trouble began.

use crate::model::{Millis, Rates};

const SAMPLES_PER_SPAN: Millis = 6;
const SPANS_KEPT: Millis = 5;

/// A group is gaining only if it reads this much faster than is written; less is the noise of commits.
const LEAST_GAIN: f64 = 0.05;

/// Offsets summed over the group's partitions.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Sample {
    at: Millis,
    committed: i64,
    lag: i64,
}

fn rates_over(samples: &[Sample]) -> Option<Rates> {
    let (first, last) = (samples.first()?, samples.last()?);
    Rates::of(last.committed - first.committed, last.lag - first.lag, last.at - first.at)
}

/// Samples are taken when a commit has moved, so each is at the bottom of the sawtooth.
#[derive(Debug, Default)]
pub struct Flow {
    samples: Vec<Sample>,
    partitions: usize,
}

impl Flow {
    pub fn observe(&mut self, partitions: usize, committed: i64, lag: i64, span: Millis, now: Millis) {
        // Sums over other partitions, or across a rewind, cannot be compared.
        if std::mem::replace(&mut self.partitions, partitions) != partitions
            || self.samples.last().is_some_and(|last| committed < last.committed)
        {
            self.samples.clear();
        }
        let still = |sample: &Sample| sample.committed == committed;
        match self.samples[..] {
            [.., last] if still(&last) && now - last.at < span => return,
            // The newest sample is provisional until it is far enough from the one before, or if nothing happens.
            [.., before, last]
                if last.at - before.at < span / SAMPLES_PER_SPAN || still(&before) && before.lag == lag =>
            {
                self.samples.pop();
            }
            _ => self.samples.reserve_exact(1),
        }
        self.samples.retain(|sample| now - sample.at <= SPANS_KEPT * span);
        self.samples.push(Sample { at: now, committed, lag });
    }

    fn recent(&self, span: Millis) -> &[Sample] {
        let since = self.samples.last().map_or(0, |last| last.at - span);
        let first = self.samples.partition_point(|sample| sample.at < since);
        &self.samples[first.min(self.samples.len().saturating_sub(2))..]
    }

    pub fn rates(&self, span: Millis) -> Option<Rates> {
        rates_over(self.recent(span))
    }

    /// The rates up to the last time that lag was near its lowest.
    pub fn rates_before_trouble(&self) -> Option<Rates> {
        let lowest = self.samples.iter().map(|sample| sample.lag).min()?;
        let calm = lowest + (self.samples.last()?.lag - lowest) / 10;
        rates_over(&self.samples[..=self.samples.iter().rposition(|sample| sample.lag <= calm)?])
    }

    /// How long `lag` will take to clear, judged by the time since it began to fall.
    pub fn catch_up(&self, lag: i64, span: Millis) -> Option<Millis> {
        let recent = self.recent(2 * span);
        let peak = recent.windows(2).rposition(|pair| pair[1].lag >= pair[0].lag).map_or(0, |before| before + 1);
        // The consumer may have sped up only part of the way through the first interval.
        let falling = recent.get(peak + 1..).filter(|falling| {
            falling.len() >= 2 && falling[falling.len() - 1].at - falling[0].at >= span / SAMPLES_PER_SPAN
        })?;
        let Rates { produced, consumed } = rates_over(falling)?;
        (lag > 0 && consumed - produced > consumed * LEAST_GAIN)
            .then(|| (lag as f64 / (consumed - produced) * 1000.0) as Millis)
    }
}
