//! A series of lag, and the rise that it shows. A group has one for each topic, and one for each partition that
//! trails, since a small partition can fall behind while the sum hardly shows it.

use super::series::{self, Change, Rhythm, Series};
use crate::assess::evidence::rise::{self, Rise};
use crate::assess::thresholds::{LONG_RATE_SPAN, RISE_UNDONE, scaled};
use crate::model::Moment;

/// What the commits behind a trend are doing. Of several, the last that fits any decides.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Course {
    /// They keep up with the writes, so any growth is only more traffic.
    Level,
    Trailing,
    /// Retention has overtaken one, which proves that the growth is not passing.
    Overtaken,
    /// One has halted. The growth may be that stop's.
    Halted,
    /// One is overdue or has jumped, so what comes next is another story.
    Broken,
}

#[derive(Clone, Debug)]
pub struct Trend {
    pub series: Series,
    /// As the last commit showed it.
    pub rise: Option<Box<Rise>>,
    /// The onset of a lasting rise. It stays until the lag falls.
    pub rising_since: Option<Moment>,
    /// Earlier commits belong to trouble that is over.
    sought_from: Moment,
    trailed_at: Moment,
}

impl Trend {
    pub fn new(series: Series, rising_since: Option<Moment>) -> Self {
        Self { trailed_at: series.latest.at(), series, rise: None, rising_since, sought_from: Moment(i64::MIN) }
    }

    /// Returns the change if it was counted.
    pub fn observe(
        &mut self,
        change: Option<Change>,
        lag: i64,
        course: Course,
        rhythm: Rhythm,
        now: Moment,
    ) -> Option<Change> {
        let counted = self.series.observe(change, lag, rhythm, now);
        let was_rising = self.rising_since.is_some();
        if course != Course::Level {
            self.trailed_at = now;
        }
        // A rise cannot be told from the sawtooth until the period is known.
        let is_at_commit = rhythm.period > 0 && counted.is_some_and(|change| change.committed);
        match course {
            Course::Trailing | Course::Overtaken if is_at_commit => self.seek_rise(course, rhythm),
            Course::Level if self.rising_since.is_some_and(|onset| !self.is_undone(onset, rhythm)) => {}
            Course::Level | Course::Broken => (self.rise, self.rising_since) = (None, None),
            _ => {}
        }
        if course == Course::Broken || was_rising && self.rising_since.is_none() {
            self.sought_from = now;
        }
        counted
    }

    /// A group that loses slowly reaches the end that we last saw now and then, without having gained anything.
    fn is_undone(&self, onset: Moment, rhythm: Rhythm) -> bool {
        let view = self.series.view();
        let lags = series::from(view.commits(), onset).iter().map(|sample| sample.lag);
        let first = lags.clone().next().unwrap_or(0);
        let left = view.latest().lag - first;
        left <= scaled(lags.max().unwrap_or(0) - first, RISE_UNDONE)
            || view.latest().at() - self.trailed_at >= LONG_RATE_SPAN * rhythm.step
    }

    fn seek_rise(&mut self, course: Course, rhythm: Rhythm) {
        let view = self.series.view();
        let rise = rise::find(series::from(view.commits(), self.sought_from), rhythm);
        let goes_on = |&onset: &Moment| !rise::is_falling(series::from(view.commits(), onset), rhythm);
        let lasting = rise.filter(|rise| rise.is_lasting || course == Course::Overtaken);
        self.rising_since = self.rising_since.filter(goes_on).or(lasting.map(|rise| rise.onset).filter(goes_on));
        self.rise = rise.map(Box::new);
    }
}
