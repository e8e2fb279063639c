//! The recent past of a group on a topic, or on one partition: the samples that rates and trends are taken from.

use crate::assess::rates;
use crate::model::saved::{Resume, SavedSample};
use crate::model::{Millis, Moment, Now, Packed, Progress, Rates, Row};

/// How many steps are kept: the longest trend, and the calm time before it.
const STEPS_KEPT: Millis = 18;

/// A long gap between scrapes must not push out the time before it.
const LEAST_KEPT: usize = 24;

/// Producers flush their buffers after an outage. For a tenth of its length, within these limits, nothing is counted.
const LEAST_SETTLING: Millis = 5000;
const MOST_SETTLING: Millis = 60_000;

/// The scale of time on which a group is judged.
#[derive(Clone, Copy, Debug)]
pub struct Rhythm {
    /// The usual time between two commits, as far as collections show it. Lag varies by this much in good health.
    pub period: Millis,
    /// The shortest time in which a change of lag means anything.
    pub step: Millis,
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
    pub fn since(&self, earlier: &Self) -> Millis {
        self.progress.watched_since(&earlier.progress)
    }

    pub fn rates_since(&self, earlier: &Self) -> Option<Rates> {
        rates::between(&earlier.progress, &self.progress)
    }

    pub fn save(&self, now: Now) -> SavedSample {
        let Progress { at, blind, written, read } = self.progress;
        [now.wall_at(at), blind, written, read, self.unread, self.lag, self.at_commit.into()]
    }

    pub fn restore([at, blind, written, read, unread, lag, at_commit]: SavedSample, resume: Resume) -> Self {
        Self {
            progress: Progress { at: resume.moment(at), blind, written, read },
            unread,
            lag,
            at_commit: at_commit != 0,
        }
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

#[derive(Debug)]
pub struct RateWindow {
    /// Oldest first. Only the first, and those since the last commit, can be other than at a commit.
    samples: Packed<Sample>,
    pub latest: Sample,
    settled_at: Moment,
}

impl RateWindow {
    pub fn new(lag: i64, now: Moment) -> Self {
        let latest =
            Sample { progress: Progress { at: now, ..Progress::default() }, unread: 0, lag, at_commit: lag == 0 };
        Self { samples: [latest].into_iter().collect(), latest, settled_at: now }
    }

    /// `change` is `None` after a collection that could not read the offsets. Returns it if it was counted.
    pub fn observe(&mut self, change: Option<Change>, lag: i64, rhythm: Rhythm, now: Moment) -> Option<Change> {
        let previous = self.latest;
        let elapsed = now - previous.progress.at;
        if change.is_none() {
            self.settled_at = self.settled_at.max(now + (elapsed / 10).clamp(LEAST_SETTLING, MOST_SETTLING));
        }
        let counted = change.filter(|_| previous.progress.at >= self.settled_at);
        let Change { written, read, unread, committed } = counted.unwrap_or_default();
        self.latest = Sample {
            progress: Progress {
                at: now,
                blind: previous.progress.blind + if counted.is_some() { 0 } else { elapsed },
                written: previous.progress.written.saturating_add(written),
                read: previous.progress.read.saturating_add(read),
            },
            unread: previous.unread.saturating_add(unread),
            lag,
            at_commit: committed || lag == 0,
        };
        // A group in which nothing happens costs nothing.
        if committed || written > 0 {
            self.record(previous, rhythm);
        }
        counted
    }

    fn record(&mut self, previous: Sample, rhythm: Rhythm) {
        let mut samples = self.samples.to_vec();
        let ends_idle_time = previous.lag == 0 && samples.last() != Some(&previous);
        for sample in ends_idle_time.then_some(previous).into_iter().chain([self.latest]) {
            add(&mut samples, sample, rhythm.step);
        }
        let too_old = samples.partition_point(|sample| self.latest.since(sample) > STEPS_KEPT * rhythm.step);
        self.samples = samples[too_old.min(samples.len().saturating_sub(LEAST_KEPT))..].iter().copied().collect();
    }

    pub fn save(&self, now: Now) -> Vec<SavedSample> {
        self.samples
            .iter()
            .filter(|sample| *sample != self.latest)
            .chain([self.latest])
            .map(|sample| sample.save(now))
            .collect()
    }

    pub fn restore(saved: Vec<SavedSample>, resume: Resume) -> Option<Self> {
        let latest = Sample::restore(*saved.last()?, resume);
        Some(Self {
            samples: saved.into_iter().map(|sample| Sample::restore(sample, resume)).collect(),
            latest,
            settled_at: latest.progress.at,
        })
    }

    /// The samples at commits, oldest first, and the present if there is no lag.
    pub fn at_commits(&self) -> Vec<Sample> {
        let mut samples = self.samples.to_vec();
        samples.retain(|sample| sample.at_commit);
        if self.latest.lag == 0 && samples.last() != Some(&self.latest) {
            samples.push(self.latest);
        }
        samples
    }

    /// Over about each of these spans, up to the present.
    pub fn write_rates<const N: usize>(&self, spans: [Millis; N]) -> [Option<f64>; N] {
        let samples = self.samples.to_vec();
        spans.map(|span| Some(self.latest.rates_since(before(&samples, &self.latest, span)?)?.produced))
    }

    /// Over the last two steps. While commits keep coming they run from one commit to another, since lag rises
    /// between any two.
    pub fn recent_rates(&self, at_commits: &[Sample], rhythm: Rhythm) -> Option<Rates> {
        let span = 2 * rhythm.step;
        match at_commits {
            [first, .., last] if self.latest.since(last) <= 2 * rhythm.period => {
                last.rates_since(before(at_commits, last, span).unwrap_or(first))
            }
            _ => {
                let stood_still = at_commits
                    .last()
                    .filter(|last| self.latest.since(last) > 2 * rhythm.period && at_commits.len() > 1);
                let mut samples = self
                    .samples
                    .iter()
                    .filter(|sample| stood_still.is_none_or(|last| sample.progress.at >= last.progress.at));
                let first = samples.next()?;
                self.latest
                    .rates_since(&samples.filter(|sample| self.latest.since(sample) >= span).last().unwrap_or(first))
            }
        }
    }
}

/// The latest sample that is about `span` or more before `later`. Scrapes are never exactly on time.
pub fn before<'a>(samples: &'a [Sample], later: &Sample, span: Millis) -> Option<&'a Sample> {
    samples.iter().rfind(|sample| later.since(sample) >= (span - span / 16).max(1))
}

fn add(samples: &mut Vec<Sample>, sample: Sample, step: Millis) {
    let settled = samples.iter().rposition(|sample| sample.at_commit).unwrap_or(0) + 1;
    if sample.at_commit {
        samples.truncate(settled);
        // The newest sample is provisional until it is far enough from the one before.
        if let [.., before, last] = samples[..]
            && before.at_commit
            && last.since(&before) < step * 2 / 5
        {
            samples.pop();
        }
    } else if samples.last().is_some_and(|last| sample.since(last) < 2 * step) {
        return;
    } else if samples.len() > settled + 1 {
        samples.remove(settled);
    }
    samples.push(sample);
}
