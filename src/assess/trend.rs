//! Whether lag keeps rising. Only its low points count, so the sawtooth of commits and bursts does not.

use crate::model::{Age, Millis};

const BUCKETS_PER_SPAN: Millis = 4;

/// Lag in seconds must grow by more than this part of the time that passes.
const GROWTH: f64 = 0.05;

/// The lowest values from `since` until the next bucket.
#[derive(Clone, Copy, Debug)]
struct Bucket {
    since: Millis,
    lag: i64,
    age: Option<Millis>,
}

#[derive(Debug, Default)]
pub struct Trend {
    /// When there last was no lag. Nothing earlier can matter, so a group that keeps up needs no buckets.
    level_at: Option<Millis>,
    buckets: Vec<Bucket>,
}

impl Trend {
    pub fn observe(&mut self, lag: i64, age: Option<Age>, span: Millis, now: Millis) {
        if lag == 0 {
            *self = Self { level_at: Some(now), buckets: Vec::new() };
            return;
        }
        // An estimate that could be out by all of the growth is no evidence.
        let age = age
            .filter(|age| age.uncertainty().is_none_or(|width| (width as f64) < span as f64 * GROWTH))
            .map(|age| age.likely);
        self.buckets.retain(|bucket| now - bucket.since < 3 * span);
        match self.buckets.last_mut().filter(|bucket| now - bucket.since < span / BUCKETS_PER_SPAN) {
            Some(bucket) => (bucket.lag, bucket.age) = (bucket.lag.min(lag), bucket.age.into_iter().chain(age).min()),
            None => {
                self.buckets.reserve_exact(1);
                self.buckets.push(Bucket { since: now, lag, age });
            }
        }
    }

    pub fn is_rising(&self, span: Millis, now: Millis) -> bool {
        let level = self.level_at.map(|since| Bucket { since, lag: 0, age: Some(0) });
        let lowest = |spans_ago: Millis| {
            let within = level.iter().chain(&self.buckets).filter(|bucket| (now - bucket.since) / span == spans_ago);
            (within.clone().map(|bucket| bucket.lag).min(), within.filter_map(|bucket| bucket.age).min())
        };
        match [2, 1, 0].map(lowest) {
            [(Some(first), Some(first_age)), (Some(second), _), (Some(third), Some(third_age))] => {
                first < second && second < third && (third_age - first_age) as f64 > 3.0 * span as f64 * GROWTH
            }
            _ => false,
        }
    }
}
