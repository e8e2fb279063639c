//! How fast one group's topic is written and read, now and before trouble began.

use crate::model::{Millis, Packed, Rates, Row};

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

impl Row for Sample {
    type Numbers = [i64; 3];

    fn to_numbers(self) -> [i64; 3] {
        [self.at, self.committed, self.lag]
    }

    fn from_numbers([at, committed, lag]: [i64; 3]) -> Self {
        Self { at, committed, lag }
    }
}

fn rates_over(samples: &[Sample]) -> Option<Rates> {
    let (first, last) = (samples.first()?, samples.last()?);
    Rates::of(last.committed - first.committed, last.lag - first.lag, last.at - first.at)
}

/// Samples are taken when a commit has moved, so each is at the bottom of the sawtooth.
#[derive(Debug, Default)]
pub struct RateWindow {
    samples: Packed<Sample>,
    partitions: usize,
}

impl RateWindow {
    pub fn observe(&mut self, partitions: usize, committed: i64, lag: i64, span: Millis, now: Millis) {
        let mut samples = self.samples.to_vec();
        // Sums over other partitions, or across a rewind, cannot be compared.
        if std::mem::replace(&mut self.partitions, partitions) != partitions
            || samples.last().is_some_and(|last| committed < last.committed)
        {
            samples.clear();
        }
        let still = |sample: &Sample| sample.committed == committed;
        match samples[..] {
            [.., last] if still(&last) && now - last.at < span => return,
            // The newest sample is provisional until it is far enough from the one before, or if nothing happens.
            [.., before, last]
                if last.at - before.at < span / SAMPLES_PER_SPAN || still(&before) && before.lag == lag =>
            {
                samples.pop();
            }
            _ => {}
        }
        let kept = samples.into_iter().filter(|sample| now - sample.at <= SPANS_KEPT * span);
        self.samples = kept.chain([Sample { at: now, committed, lag }]).collect();
    }

    fn recent(&self, span: Millis) -> Vec<Sample> {
        let mut samples = self.samples.to_vec();
        let since = samples.last().map_or(0, |last| last.at - span);
        let first = samples.partition_point(|sample| sample.at < since);
        samples.drain(..first.min(samples.len().saturating_sub(2)));
        samples
    }

    pub fn rates(&self, span: Millis) -> Option<Rates> {
        rates_over(&self.recent(span))
    }

    /// The rates up to the last time that lag was near its lowest.
    pub fn rates_before_trouble(&self) -> Option<Rates> {
        let samples = self.samples.to_vec();
        let lowest = samples.iter().map(|sample| sample.lag).min()?;
        let calm = lowest + (samples.last()?.lag - lowest) / 10;
        rates_over(&samples[..=samples.iter().rposition(|sample| sample.lag <= calm)?])
    }

    /// How long `lag` will take to clear, judged by the time since it began to fall.
    pub fn catch_up(&self, lag: i64, span: Millis) -> Option<Millis> {
        let recent = (lag > 0).then(|| self.recent(2 * span))?;
        let peak = recent.windows(2).rposition(|pair| pair[1].lag >= pair[0].lag).map_or(0, |before| before + 1);
        // The consumer may have sped up only part of the way through the first interval.
        let falling = recent.get(peak + 1..).filter(|falling| {
            falling.len() >= 2 && falling[falling.len() - 1].at - falling[0].at >= span / SAMPLES_PER_SPAN
        })?;
        let Rates { produced, consumed } = rates_over(falling)?;
        (consumed - produced > consumed * LEAST_GAIN).then(|| (lag as f64 / (consumed - produced) * 1000.0) as Millis)
    }
}
