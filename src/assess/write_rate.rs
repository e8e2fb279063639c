//! How fast a topic is written, whether or not any group reads it.

use crate::assess::rates;
use crate::model::{Millis, Moment, Progress};

/// The rate covers between one and two of these.
const STEP: Millis = 30_000;

#[derive(Clone, Copy, Debug)]
struct Sample {
    at: Moment,
    written: i64,
}

#[derive(Debug, Default)]
pub struct WriteRate {
    /// The older one first.
    samples: Option<[Sample; 2]>,
    pub per_second: Option<f32>,
}

impl WriteRate {
    /// `written` is the sum of the logs' ends.
    pub fn observe(&mut self, written: Option<i64>, now: Moment) {
        let Some(written) = written else { return *self = Self::default() };
        let latest = Sample { at: now, written };
        let [older, newer] = self.samples.get_or_insert([latest; 2]);
        if now - newer.at >= STEP {
            *older = std::mem::replace(newer, latest);
        }
        let progress = |Sample { at, written }: Sample| Progress { at, written, ..Progress::default() };
        self.per_second = rates::between(&progress(*older), &progress(latest)).map(|rates| rates.produced as f32);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_follows_a_change_within_a_minute_and_is_unknown_after_a_gap() {
        let mut rate = WriteRate::default();
        let samples = [(0, Some(0)), (15, Some(150)), (30, Some(300)), (60, Some(300)), (75, None), (90, Some(900))];
        let rates = samples.map(|(second, written)| {
            rate.observe(written, Moment(second * 1000));
            rate.per_second
        });
        assert_eq!(rates, [None, Some(10.0), Some(10.0), Some(0.0), None, None]);
    }
}
