//! Whether lag keeps rising. Only its low points count, so the sawtooth of commits and bursts does not.

use crate::model::{Age, Millis, Packed, Row};

const BUCKETS_PER_SPAN: Millis = 4;

/// Lag in seconds must grow by more than this part of the time that passes.
const GROWTH: f64 = 0.05;

/// The lowest values from `since` until the next bucket.
#[derive(Clone, Copy, Debug)]
pub struct Bucket {
    since: Millis,
    lag: i64,
    age: Option<Millis>,
}

impl Row for Bucket {
    type Numbers = [i64; 3];

    fn to_numbers(self) -> [i64; 3] {
        [self.since, self.lag, self.age.unwrap_or(-1)]
    }

    fn from_numbers([since, lag, age]: [i64; 3]) -> Self {
        Self { since, lag, age: (age >= 0).then_some(age) }
    }
}

#[derive(Debug)]
pub enum Trend {
    /// There was no lag at this time. Nothing earlier can matter, so a group that keeps up needs no buckets.
    Level(Millis),
    /// The first is the last time without lag, if one was seen.
    Behind(Packed<Bucket>),
}

impl Default for Trend {
    fn default() -> Self {
        Self::Behind(Packed::default())
    }
}

impl Trend {
    pub fn observe(&mut self, lag: i64, age: Option<Age>, span: Millis, now: Millis) {
        if lag == 0 {
            *self = Self::Level(now);
            return;
        }
        // An estimate that could be out by all of the growth is no evidence.
        let age = age
            .filter(|age| age.uncertainty().is_none_or(|width| (width as f64) < span as f64 * GROWTH))
            .map(|age| age.likely);
        let mut buckets = self.buckets();
        buckets.retain(|bucket| bucket.lag == 0 || now - bucket.since < 3 * span);
        match buckets.last_mut().filter(|bucket| bucket.lag > 0 && now - bucket.since < span / BUCKETS_PER_SPAN) {
            Some(bucket) => (bucket.lag, bucket.age) = (bucket.lag.min(lag), bucket.age.into_iter().chain(age).min()),
            None => buckets.push(Bucket { since: now, lag, age }),
        }
        *self = Self::Behind(buckets.into_iter().collect());
    }

    fn buckets(&self) -> Vec<Bucket> {
        match self {
            Self::Level(at) => vec![Bucket { since: *at, lag: 0, age: Some(0) }],
            Self::Behind(buckets) => buckets.to_vec(),
        }
    }

    pub fn is_rising(&self, span: Millis, now: Millis) -> bool {
        let buckets = self.buckets();
        let lowest = |spans_ago: Millis| {
            let within = buckets.iter().filter(|bucket| (now - bucket.since) / span == spans_ago);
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
