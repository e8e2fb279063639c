//! Whether dead letters arrive much faster than they used to.

use crate::assess::history::{Change, Rhythm, Sample, Series, before};
use crate::assess::thresholds::{DEAD_LETTER_RISE, DEAD_LETTER_SPAN, LEAST_DEAD_LETTERS, NEW_NORMAL_AFTER, STEP};
use crate::model::Moment;

#[derive(Default)]
pub struct Arrivals {
    /// With the sum of the topic's ends at its latest sample.
    series: Option<(Series, i64)>,
    rise: Option<Rise>,
}

#[derive(Clone, Copy)]
struct Rise {
    since: Moment,
    /// Records a second before it.
    usual: f64,
}

impl Arrivals {
    /// `written` is the sum of the topic's ends. Tells whether they are rising.
    pub fn observe(&mut self, written: Option<i64>, now: Moment) -> bool {
        let Some(written) = written else { return self.rise.is_some() };
        let (series, earlier) = self.series.get_or_insert_with(|| (Series::new(0, true, now), written));
        let count = (written - std::mem::replace(earlier, written)).max(0);
        let change = Change { written: count, read: count, unread: 0, committed: count > 0 };
        series.observe(Some(change), 0, Rhythm::of_commits(0, STEP), now);

        let view = series.view();
        let (samples, latest) = (view.commits(), view.latest());
        let Some(split) = start_of_span(samples, &latest) else { return false };
        let recent = latest.rates_since(&split).map_or(0.0, |rates| rates.produced);
        let Some(past) = samples.first().and_then(|first| split.rates_since(first)) else { return false };
        let usual = past.produced;
        let rise = self.rise.filter(|rise| now - rise.since < NEW_NORMAL_AFTER).unwrap_or(Rise { since: now, usual });
        let is_many = latest.progress.written - split.progress.written >= LEAST_DEAD_LETTERS;
        self.rise = (is_many && recent > DEAD_LETTER_RISE * rise.usual).then_some(rise);
        self.rise.is_some()
    }
}

/// The totals as they were a span ago. A quiet time has samples only at its ends.
fn start_of_span(samples: &[Sample], latest: &Sample) -> Option<Sample> {
    let mut start = *before(samples, latest, DEAD_LETTER_SPAN)?;
    let next = samples.iter().find(|sample| sample.at() > start.at())?;
    if next.progress.written == start.progress.written {
        start.progress.at = start.at().max(latest.at() + -DEAD_LETTER_SPAN);
    }
    Some(start)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each phase is minutes and records a second. Gives the first and the last minute of the rise.
    fn rise(phases: &[(i64, f64)]) -> Option<(i64, i64)> {
        let (mut arrivals, mut written) = (Arrivals::default(), 0.0);
        let rates = phases.iter().flat_map(|&(minutes, rate)| std::iter::repeat_n(rate, 4 * minutes as usize));
        let rising = rates.zip(0..).filter(|&(rate, scrape)| {
            written += 15.0 * rate;
            arrivals.observe(Some(written as i64), Moment(15_000 * scrape))
        });
        let minutes: Vec<i64> = rising.map(|(_, scrape)| scrape / 4).collect();
        minutes.first().copied().zip(minutes.last().copied())
    }

    #[test]
    fn a_rise_is_many_records_at_several_times_the_usual_rate() {
        assert_eq!(rise(&[(10, 0.02), (180, 9.0), (10, 0.02)]), Some((10, 191)));
        assert_eq!(rise(&[(10, 0.0), (5, 1.0), (10, 0.0)]).map(|(first, _)| first), Some(10));
        assert_eq!(rise(&[(90, 0.0), (1, 50.0), (10, 0.0)]), Some((90, 92)));
        assert_eq!(rise(&[(60, 9.0)]), None);
        assert_eq!(rise(&[(10, 2.0), (30, 6.0)]), None);
        assert_eq!(rise(&[(10, 0.0), (30, 0.1)]), None);
        assert_eq!(rise(&[(10, 0.02), (1600, 9.0)]), Some((10, 10 + 24 * 60 - 1)));
    }
}
