//! Whether lag keeps rising, or keeps falling. Only samples at commits count, so the sawtooth between them does not.

use super::window::{Change, RateWindow, Rhythm, Sample, before};
use crate::model::{Millis, Moment, Rates};

/// A test for rising lag: over 4.5 times `steps` steps, at least `share` of the writes go unread.
#[derive(Clone, Copy)]
struct Test {
    steps: Millis,
    share: f64,
}

const FAST: Test = Test { steps: 1, share: 0.15 };
const SLOW: Test = Test { steps: 2, share: 0.05 };

/// After this many steps, the slow test would have found a trend.
pub const STEPS_TO_TRUST: Millis = 12;

/// A few records are no trend, however quiet the topic.
const LEAST_GROWTH: f64 = 10.0;

/// The calm time over which the rates before an incident are taken, in steps.
const CALM_STEPS: Millis = 8;

/// A group is gaining only if it reads this much faster than is written; less is the noise of commits.
const LEAST_GAIN: f64 = 0.05;

/// How much lag varies in good health: what is written between two commits.
fn noise(rates: Rates, rhythm: Rhythm) -> f64 {
    rates.produced * rhythm.period as f64 / 1000.0
}

fn growth(from: &Sample, to: &Sample) -> f64 {
    to.unread.saturating_sub(from.unread) as f64
}

/// The last sample before lag began to rise, if it keeps rising.
pub fn rising_from(samples: &[Sample], rhythm: Rhythm) -> Option<Sample> {
    [FAST, SLOW].into_iter().find_map(|test| passes(samples, test, rhythm))
}

/// The last sample before lag began to rise, if it has risen at the start of the test's time, at its end, and between
/// them. A burst or a deployment that is over in three steps cannot fill all three.
fn passes(samples: &[Sample], test: Test, rhythm: Rhythm) -> Option<Sample> {
    let edge = test.steps * rhythm.step;
    let last = samples.last()?;
    let third = before(samples, last, edge)?;
    let second = before(samples, third, edge * 5 / 2)?;
    let first = before(samples, second, edge)?;
    let (rates, total) = (last.rates_since(first)?, growth(first, last));
    let slope = total / rates.over as f64;
    let rises = |from: &Sample, to: &Sample| growth(from, to) > slope * to.since(from) as f64 / 3.0;
    let rising = total
        > noise(rates, rhythm).max(LEAST_GROWTH).max(test.share * rates.produced * rates.over as f64 / 1000.0)
        && [third, last].iter().all(|sample| sample.lag as f64 > noise(rates, rhythm))
        // Two bursts, with a recovery between them, are no trend.
        && samples.iter().filter(|sample| sample.progress.at >= second.progress.at).all(|sample| rises(first, sample))
        && rises(second, third)
        && rises(third, last);
    rising.then(|| knee(samples, second, slope))?
}

/// The sample before `limit` that lies lowest under a line of half the slope.
fn knee(samples: &[Sample], limit: &Sample, slope: f64) -> Option<Sample> {
    let height = |sample: &&Sample| growth(limit, sample) + slope / 2.0 * limit.since(sample) as f64;
    let candidates = samples.iter().filter(|sample| sample.progress.at < limit.progress.at);
    candidates.min_by(|a, b| height(a).total_cmp(&height(b))).copied()
}

/// The last sample before lag began to rise, if it has grown lately, though perhaps for too short a time to be a trend.
pub fn growing_from(samples: &[Sample], rhythm: Rhythm) -> Option<Sample> {
    let [first, .., last] = samples else { return None };
    let from = before(samples, last, 2 * rhythm.step).unwrap_or(first);
    let (rates, total) = (last.rates_since(from)?, growth(from, last));
    let unread = FAST.share * rates.produced * rates.over as f64 / 1000.0;
    (total > noise(rates, rhythm).max(LEAST_GROWTH).max(unread))
        .then(|| knee(samples, last, total / rates.over as f64))?
}

/// Whether the group has been reducing its lag by reading since `peak`, for four steps or more, and still is.
pub fn is_falling(samples: &[Sample], peak: &Sample, rhythm: Rhythm) -> bool {
    let Some(last) = samples.last() else { return false };
    let Some((rates, lately)) = last.rates_since(peak).zip(before(samples, last, rhythm.step)) else { return false };
    rates.over >= 4 * rhythm.step - rhythm.step / 2
        && -growth(peak, last) > noise(rates, rhythm)
        && growth(lately, last) < 0.0
}

/// The rates in the calm time up to `onset`.
pub fn rates_before(samples: &[Sample], onset: Moment, rhythm: Rhythm) -> Option<Rates> {
    let calm = &samples[..samples.partition_point(|sample| sample.progress.at <= onset)];
    // The trouble may have begun just before the last of them.
    let ([first, .., last, _] | [first, last]) = calm else { return None };
    last.rates_since(before(calm, last, CALM_STEPS * rhythm.step).unwrap_or(first))
        .filter(|rates| rates.over >= rhythm.step * 2 / 5)
}

/// How long `lag` will take to clear, judged by the time since it began to fall.
pub fn catch_up(samples: &[Sample], lag: i64, rhythm: Rhythm) -> Option<Millis> {
    let last = samples.last().filter(|_| lag > 0)?;
    let recent = &samples[samples.partition_point(|sample| last.since(sample) > 8 * rhythm.step)..];
    let peak = recent.windows(2).rposition(|pair| pair[1].unread >= pair[0].unread).map_or(0, |before| before + 1);
    // The consumer may have sped up only part of the way through the first interval.
    let from = recent.get(peak + 1)?;
    let rates = last.rates_since(from).filter(|rates| rates.over >= rhythm.step * 2 / 3)?;
    let gain = -growth(from, last) / rates.over as f64;
    (gain * 1000.0 > rates.consumed * LEAST_GAIN).then(|| (lag as f64 / gain) as Millis)
}

/// One partition can fall behind while the sum over the topic hardly shows it.
#[derive(Debug)]
pub struct PartitionTrend {
    window: RateWindow,
    pub trailing_since: Moment,
    /// While it is falling behind.
    rise: Option<Rise>,
}

#[derive(Clone, Copy, Debug)]
struct Rise {
    onset: Moment,
    peak: Sample,
}

impl PartitionTrend {
    pub fn new(lag: i64, now: Moment) -> Self {
        Self { window: RateWindow::new(lag, now), trailing_since: now, rise: None }
    }

    pub fn observe(&mut self, change: Option<Change>, lag: i64, rhythm: Rhythm, now: Moment) {
        if !self.window.observe(change, lag, rhythm, now).is_some_and(|change| change.committed) {
            return;
        }
        let (samples, latest) = (self.window.at_commits(), self.window.latest);
        self.rise = match self.rise {
            Some(rise) if latest.unread >= rise.peak.unread => Some(Rise { peak: latest, ..rise }),
            Some(rise) => Some(rise).filter(|rise| !is_falling(&samples, &rise.peak, rhythm)),
            None => rising_from(&samples, rhythm).map(|knee| Rise { onset: knee.progress.at, peak: latest }),
        };
    }

    /// One that was rising before a restart.
    pub fn resumed(onset: Moment, lag: i64, read_at: Moment) -> Self {
        let window = RateWindow::new(lag, read_at);
        Self { rise: Some(Rise { onset, peak: window.latest }), window, trailing_since: onset }
    }

    pub fn rising_since(&self) -> Option<Moment> {
        self.rise.map(|rise| rise.onset)
    }
}
