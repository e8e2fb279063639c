//! How fast a topic is written, whether or not any group reads it.

use super::history::{Change, Rhythm, Series};
use super::thresholds::{RATE_SPAN, STEP};
use crate::model::Moment;

const RHYTHM: Rhythm = Rhythm { period: STEP, step: STEP, horizon: RATE_SPAN * STEP };

#[derive(Debug, Default)]
pub struct WriteRate {
    /// With the sum of the logs' ends at its latest sample.
    series: Option<(Series, i64)>,
    pub per_second: Option<f32>,
}

impl WriteRate {
    /// `written` is the sum of the logs' ends.
    pub fn observe(&mut self, written: Option<i64>, now: Moment) {
        let Some(written) = written else { return *self = Self::default() };
        let (series, before) = self.series.get_or_insert_with(|| (Series::new(0, true, now), written));
        let change = Change { written: written - std::mem::replace(before, written), ..Change::default() };
        series.observe(Some(change), 0, RHYTHM, now);
        if change.written != 0 || self.per_second != Some(0.0) {
            self.per_second = series.rates(RHYTHM).map(|rates| rates.produced as f32);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_follows_a_change_within_a_minute_and_is_unknown_after_a_gap() {
        let mut rate = WriteRate::default();
        let samples = [(0, Some(0)), (15, Some(150)), (30, Some(300)), (90, Some(300)), (105, None), (120, Some(900))];
        let rates = samples.map(|(second, written)| {
            rate.observe(written, Moment(second * 1000));
            rate.per_second
        });
        assert_eq!(rates, [None, Some(10.0), Some(10.0), Some(0.0), None, None]);
    }
}
