//! The one kind of history: running totals in time, thinned with age. It leaves out blind time and jumps.

use std::cell::OnceCell;

use smallvec::SmallVec;

use crate::assess::thresholds::{
    HORIZON, IN_FLIGHT, LATE_COMMIT, LEAST_RATE_SPAN, LEAST_SETTLING, LONG_RATE_SPAN, MOST_SETTLING, RATE_SPAN,
    SETTLING_SHARE, Steps, scaled,
};
use crate::model::saved::{Resume, SavedSample};
use crate::model::{Millis, Moment, Now, Packed, Point, Progress, Rates, Row};

/// Samples of this age are all kept. Older ones lie up to a quarter of their age apart, so an onset is no more exact.
const KEPT_WHOLE: Steps = LONG_RATE_SPAN;
const THINNING: Millis = 4;

/// A long gap between scrapes must not push out the time before it.
const LEAST_KEPT: usize = 12;

/// The scale of time on which a series is read.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rhythm {
    /// The usual time between two commits, as far as collections show it. 0 until it is known.
    pub period: Millis,
    pub step: Millis,
    /// How far back samples are kept.
    pub horizon: Millis,
}

impl Rhythm {
    pub fn of_commits(period: Millis, step: Millis) -> Self {
        Self { period, step, horizon: HORIZON.max(2 * LONG_RATE_SPAN * step) }
    }
}

/// A commit that takes longer is late.
pub fn late_after(period: Millis) -> Millis {
    scaled(period, LATE_COMMIT) + IN_FLIGHT
}

/// What happened between two collections.
#[derive(Clone, Copy, Debug, Default)]
pub struct Change {
    pub written: i64,
    pub read: i64,
    /// Written and not read, on partitions that have a commit.
    pub unread: i64,
    pub committed: bool,
}

impl Change {
    pub fn and(self, other: Self) -> Self {
        Self {
            written: self.written.saturating_add(other.written),
            read: self.read.saturating_add(other.read),
            unread: self.unread.saturating_add(other.unread),
            committed: self.committed || other.committed,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sample {
    pub progress: Progress,
    /// The running total of [`Change::unread`]. Unlike the lag, it falls only by reading.
    pub unread: i64,
    pub lag: i64,
    /// Taken just after a commit, or without lag: at the bottom of the sawtooth.
    pub at_commit: bool,
}

impl Sample {
    pub fn at(&self) -> Moment {
        self.progress.at
    }

    /// The time that was watched.
    pub fn since(&self, earlier: &Self) -> Millis {
        self.progress.watched_since(&earlier.progress)
    }

    /// By about `span` or more. Scrapes are never exactly on time.
    fn is_after(&self, earlier: &Self, span: Millis) -> bool {
        self.since(earlier) >= (span - span / 16).max(1)
    }

    pub fn rates_since(&self, earlier: &Self) -> Option<Rates> {
        self.progress.rates_since(&earlier.progress)
    }

    /// How much more is unread.
    pub fn growth_since(&self, earlier: &Self) -> f64 {
        self.unread.saturating_sub(earlier.unread) as f64
    }

    fn after(&self, counted: Option<Change>, lag: i64, now: Moment) -> Self {
        let Change { written, read, unread, committed } = counted.unwrap_or_default();
        let progress = Progress {
            at: now,
            blind: self.progress.blind + if counted.is_some() { 0 } else { now - self.at() },
            written: self.progress.written.saturating_add(written),
            read: self.progress.read.saturating_add(read),
        };
        Self { progress, unread: self.unread.saturating_add(unread), lag, at_commit: committed || lag == 0 }
    }

    fn with_time(self, at: Moment) -> Self {
        Self { progress: Progress { at, ..self.progress }, ..self }
    }
}

impl Row for Sample {
    type Numbers = [i64; 7];

    fn to_numbers(self) -> [i64; 7] {
        let Progress { at, blind, written, read } = self.progress;
        [at.0, blind, written, read, self.unread, self.lag, self.at_commit.into()]
    }

    fn from_numbers([at, blind, written, read, unread, lag, at_commit]: [i64; 7]) -> Self {
        Self { progress: Progress { at: Moment(at), blind, written, read }, unread, lag, at_commit: at_commit != 0 }
    }
}

/// The latest of `samples` that is about `span` or more before `later`.
pub fn before<'a>(samples: &'a [Sample], later: &Sample, span: Millis) -> Option<&'a Sample> {
    samples.iter().rfind(|sample| later.is_after(sample, span))
}

/// Those from a moment on.
pub fn from(samples: &[Sample], moment: Moment) -> &[Sample] {
    &samples[samples.partition_point(|sample| sample.at() < moment)..]
}

/// The rates over about the last `span` of the samples, or over all if they cover less.
pub fn rates_over(samples: &[Sample], span: Millis) -> Option<Rates> {
    let (last, earlier) = samples.split_last()?;
    rates_back_from(*last, earlier.iter().rev().copied(), span)
}

/// The same, where the `earlier` samples come newest first. Only those that are needed are read.
fn rates_back_from(last: Sample, earlier: impl Iterator<Item = Sample>, span: Millis) -> Option<Rates> {
    let mut first = None;
    for sample in earlier {
        first = Some(sample);
        if last.is_after(&sample, span) {
            break;
        }
    }
    last.rates_since(&first?)
}

#[derive(Clone, Debug)]
pub struct Series {
    /// Newest first, since rates need only those. Those between two commits are dropped when the second comes.
    samples: Packed<Sample>,
    pub latest: Sample,
    /// No present rate reaches back further: before it lies blind time, a jump or a stop.
    measured_from: Moment,
}

impl Series {
    pub fn new(lag: i64, is_at_commit: bool, now: Moment) -> Self {
        let progress = Progress { at: now, ..Progress::default() };
        let latest = Sample { progress, unread: 0, lag, at_commit: is_at_commit || lag == 0 };
        Self { samples: [latest].into_iter().collect(), latest, measured_from: now }
    }

    /// Without lag, and with nothing written or read, for all of this time.
    pub fn level(from: Moment, to: Moment) -> Self {
        let series = Self::new(0, true, from);
        Self { latest: series.latest.with_time(to), ..series }
    }

    /// `change` is `None` after blind time. Returns it if it was counted.
    pub fn observe(&mut self, change: Option<Change>, lag: i64, rhythm: Rhythm, now: Moment) -> Option<Change> {
        let previous = self.latest;
        if change.is_none() {
            let settling = scaled(now - previous.at(), SETTLING_SHARE).clamp(LEAST_SETTLING, MOST_SETTLING);
            self.measured_from = self.measured_from.max(now + settling);
        }
        let counted = change.filter(|_| previous.at() >= self.measured_from);
        self.latest = previous.after(counted, lag, now);
        match counted {
            None if now >= self.measured_from => self.start_rates_anew(rhythm),
            // A series in which nothing happens costs nothing.
            Some(change) if change.committed || change.written > 0 => self.record(Some(previous), rhythm),
            _ => {}
        }
        counted
    }

    /// From the latest sample.
    pub fn start_rates_anew(&mut self, rhythm: Rhythm) {
        self.measured_from = self.measured_from.max(self.latest.at());
        self.record(None, rhythm);
    }

    fn record(&mut self, previous: Option<Sample>, rhythm: Rhythm) {
        let mut samples = Samples::new();
        samples.extend(self.samples.iter());
        samples.reverse();
        let end_of_idle_time = previous.filter(|previous| previous.lag == 0);
        for sample in end_of_idle_time.into_iter().chain([self.latest]) {
            self.add(&mut samples, sample, rhythm);
        }
        let too_old = samples.partition_point(|sample| self.latest.since(sample) > rhythm.horizon);
        let first = too_old.min(samples.len().saturating_sub(LEAST_KEPT));
        let kept = self.thin(&mut samples[first..], rhythm);
        self.samples.set(kept.iter().rev().copied());
    }

    fn add(&self, samples: &mut Samples, sample: Sample, rhythm: Rhythm) {
        let may_go = |old: &Sample| old.at() != self.measured_from;
        if samples.last().is_some_and(|last| last.at() == sample.at()) {
            samples.pop();
        }
        while sample.at_commit && samples.last().is_some_and(|last| !last.at_commit && may_go(last)) {
            samples.pop();
        }
        // The newest sample is provisional until it is far enough from the one before.
        if let [.., before, last] = samples[..]
            && last.at_commit == sample.at_commit
            && before.at_commit >= last.at_commit
            && last.since(&before) < scaled(rhythm.step, LEAST_RATE_SPAN)
            && may_go(&last)
        {
            samples.pop();
        }
        samples.push(sample);
    }

    /// Moves those that are kept to the front, and returns them.
    fn thin<'a>(&self, samples: &'a mut [Sample], rhythm: Rhythm) -> &'a [Sample] {
        let mut count = 0;
        for index in 0..samples.len() {
            let sample = samples[index];
            let is_spare = samples[..count].last().zip(samples.get(index + 1)).is_some_and(|(kept, next)| {
                let age = self.latest.since(next);
                age > KEPT_WHOLE * rhythm.step
                    && next.since(kept) <= age / THINNING
                    && (next.at_commit && kept.at_commit || !sample.at_commit)
            });
            if !is_spare {
                samples[count] = sample;
                count += 1;
            }
        }
        &samples[..count]
    }

    /// Newest first, from the present on.
    fn backwards(&self) -> impl Iterator<Item = Sample> {
        [self.latest].into_iter().chain(self.samples.iter().skip_while(|sample| *sample == self.latest))
    }

    pub fn view(&self) -> View<'_> {
        View { series: Some(self), ..View::default() }
    }

    /// From one commit to another while commits keep coming, and otherwise since the last.
    pub fn rates(&self, rhythm: Rhythm) -> Option<Rates> {
        let span = RATE_SPAN * rhythm.step;
        let measured = || self.backwards().take_while(|sample| sample.at() >= self.measured_from);
        let mut commits = measured().filter(|sample| sample.at_commit);
        match (commits.next(), commits.next()) {
            (Some(last), Some(before)) if self.latest.since(&last) <= late_after(rhythm.period) => {
                rates_back_from(last, [before].into_iter().chain(commits), span)
            }
            (Some(last), Some(_)) => {
                rates_back_from(self.latest, measured().skip(1).take_while(|sample| sample.at() >= last.at()), span)
            }
            _ => rates_back_from(self.latest, measured().skip(1), span),
        }
    }

    pub fn prefetch(&self) {
        self.samples.prefetch();
    }

    /// Over about `span`, up to the present. `None` if less has been measured.
    pub fn write_rate(&self, span: Millis) -> Option<f64> {
        let mut measured = self.samples.iter().take_while(|sample| sample.at() >= self.measured_from);
        let earlier = measured.find(|sample| self.latest.is_after(sample, span))?;
        Some(self.latest.rates_since(&earlier)?.produced)
    }

    pub fn save(&self, now: Now) -> Vec<SavedSample> {
        let in_wall_time = |sample: Sample| sample.with_time(Moment(now.wall_at(sample.at()))).to_numbers();
        self.view().samples().iter().copied().map(in_wall_time).collect()
    }

    pub fn restore(saved: Vec<SavedSample>, resume: Resume) -> Option<Self> {
        let sample = |numbers: SavedSample| Sample::from_numbers(numbers).with_time(resume.moment(numbers[0]));
        let latest = sample(*saved.last()?);
        Some(Self { samples: saved.into_iter().rev().map(sample).collect(), latest, measured_from: latest.at() })
    }
}

/// On the stack, for all but the longest series.
type Samples = SmallVec<[Sample; 64]>;

/// A series, which is unpacked once it is read.
#[derive(Default)]
pub struct View<'a> {
    series: Option<&'a Series>,
    samples: OnceCell<Vec<Sample>>,
    commits: OnceCell<Vec<Sample>>,
}

impl View<'_> {
    pub fn latest(&self) -> Sample {
        self.series.map(|series| series.latest).unwrap_or_default()
    }

    /// Oldest first, up to the present.
    fn samples(&self) -> &[Sample] {
        self.samples.get_or_init(|| self.unpack(|_| true))
    }

    /// Those at commits. Lag rises between any two, so only these show a trend.
    pub fn commits(&self) -> &[Sample] {
        self.commits.get_or_init(|| self.unpack(|sample| sample.at_commit))
    }

    fn unpack(&self, is_wanted: fn(&Sample) -> bool) -> Vec<Sample> {
        let mut samples: Vec<Sample> = self.series.into_iter().flat_map(Series::backwards).filter(is_wanted).collect();
        samples.reverse();
        samples
    }

    /// For a chart.
    pub fn points(&self) -> Vec<Point> {
        self.samples().iter().map(|sample| Point { progress: sample.progress, lag: Some(sample.lag) }).collect()
    }

    /// The commits that a present rate may rest on.
    pub fn recent_commits(&self) -> &[Sample] {
        self.series.map_or(&[], |series| from(self.commits(), series.measured_from))
    }

    pub fn rates(&self, rhythm: Rhythm) -> Option<Rates> {
        self.series?.rates(rhythm)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RHYTHM: Rhythm = Rhythm { period: 15_000, step: 30_000, horizon: HORIZON };

    fn steady(read: i64) -> Option<Change> {
        Some(Change { written: 150, read, unread: 150 - read, committed: read > 0 })
    }

    #[test]
    fn a_day_keeps_an_hour_in_few_samples_that_grow_apart_with_age() {
        let mut series = Series::new(1, false, Moment(0));
        for scrape in 1..5760 {
            series.observe(steady(150), 1, RHYTHM, Moment(15_000 * scrape));
        }
        let samples = series.view().commits().to_vec();
        assert!(samples.len() < 45 && series.latest.since(&samples[0]) > HORIZON * 3 / 4, "{}", samples.len());
        assert!(samples.windows(2).all(|it| it[1].since(&it[0]) <= (series.latest.since(&it[1]) / 4).max(15_000)));
    }

    #[test]
    fn no_present_rate_spans_blind_time_or_a_stop() {
        let mut series = Series::new(1, true, Moment(0));
        let changes = [steady(150), steady(150), None, steady(900), steady(30), steady(30), steady(0), steady(0)];
        let rates = changes.into_iter().zip(1..).map(|(change, scrape)| {
            series.observe(change, 1, RHYTHM, Moment(15_000 * scrape));
            series.rates(RHYTHM).map(|rates| rates.consumed)
        });
        let expected = [Some(10.0), Some(10.0), None, None, Some(2.0), Some(2.0), Some(2.0), Some(0.0)];
        assert_eq!(rates.collect::<Vec<_>>(), expected);
    }
}
