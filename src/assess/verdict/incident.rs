//! An open incident: what was fixed when it opened, how its cause may change, and what closes it.

use std::sync::Arc;

use crate::assess::history::{Rhythm, Sample, trend};
use crate::model::saved::{Resume, SavedIncident};
use crate::model::{Cause, EventKind, EventLog, Finding, Incident, Millis, Moment, Now};

/// After a skip, the group must read at least this share of the writes for this many steps.
const READ_AFTER_SKIP: f64 = 0.98;
const STEPS_AFTER_SKIP: Millis = 8;

#[derive(Debug)]
pub struct OpenIncident {
    pub facts: Arc<Incident>,
    pub cause: Cause,
    /// The most serious finding at the last collection.
    pub finding: Option<Finding>,
    /// Another cause that the evidence has pointed to since then.
    rival: Option<(Cause, Moment)>,
    /// The sum over the topic was found rising. Only recovery ends that.
    pub rising: bool,
    skipped_at: Option<Moment>,
    lag_before: i64,
    joins_before: u32,
    /// Only once a commit has been seen, which most leftover groups never make.
    extremes: Option<Box<Extremes>>,
}

#[derive(Debug)]
struct Extremes {
    /// The first commit after the onset.
    first: Sample,
    /// Where most was unread.
    peak: Sample,
    at_peak: bool,
}

/// The state of a group on a topic, of which every partition could be read.
pub struct Situation<'a> {
    pub at_commits: &'a [Sample],
    pub latest: Sample,
    pub rhythm: Rhythm,
    pub all_keep_pace: bool,
    pub has_deleted_records: bool,
}

impl OpenIncident {
    /// `onset` is `None` if the trouble is older than the watching. `joins_before` is the group's count at the onset.
    pub fn open(onset: Option<Moment>, situation: &Situation<'_>, joins_before: u32, now: Moment) -> Self {
        let Situation { at_commits, latest, rhythm, .. } = *situation;
        let calm = onset.and_then(|onset| at_commits.iter().rfind(|sample| sample.progress.at <= onset));
        let rates_before = onset.and_then(|onset| trend::rates_before(at_commits, onset, rhythm));
        Self {
            facts: Arc::new(Incident {
                onset,
                opened: now,
                rates_before,
                rates_during: None,
                peak_lag: latest.lag,
                joins: 0,
                skipped: 0,
            }),
            cause: Cause::Unknown,
            finding: None,
            rival: None,
            rising: false,
            skipped_at: None,
            lag_before: calm
                .or(at_commits.first())
                .map_or(latest.lag.saturating_sub(latest.unread), |sample| sample.lag),
            joins_before,
            extremes: None,
        }
    }

    pub fn count(&mut self, all_joins: u32, skipped: i64, now: Moment) {
        let joins = all_joins.saturating_sub(self.joins_before);
        if joins != self.facts.joins || skipped > 0 {
            let facts = Arc::make_mut(&mut self.facts);
            (facts.joins, facts.skipped) = (joins, facts.skipped.saturating_add(skipped));
        }
        self.skipped_at = (skipped > 0).then_some(now).or(self.skipped_at);
    }

    /// Follows the lag up to its peak.
    pub fn measure(&mut self, situation: &Situation<'_>) {
        let mut facts = *self.facts;
        facts.peak_lag = facts.peak_lag.max(situation.latest.lag);
        let mut since_onset = situation.at_commits.iter().filter(|sample| Some(sample.progress.at) > facts.onset);
        if let Some(&last) = since_onset.clone().next_back() {
            let first = since_onset.next().copied().unwrap_or(last);
            let extremes = self.extremes.get_or_insert_with(|| Box::new(Extremes { first, peak: last, at_peak: true }));
            extremes.at_peak = last.unread >= extremes.peak.unread;
            if extremes.at_peak {
                extremes.peak = last;
                facts.rates_during = last.rates_since(&extremes.first);
            }
        }
        if facts != *self.facts {
            *Arc::make_mut(&mut self.facts) = facts;
        }
    }

    /// Whether the lag is still growing, and all of it is there.
    pub fn is_at_peak(&self) -> bool {
        self.skipped_at.is_none() && self.extremes.as_ref().is_none_or(|extremes| extremes.at_peak)
    }

    /// Takes the cause that the evidence points to now. It replaces the present one only after it has held for `hold`,
    /// unless the trouble is of a new kind, or the evidence took time to gather.
    pub fn consider(&mut self, finding: Finding, cause: Cause, hold: Millis, events: &mut EventLog, now: Moment) {
        let kind = |finding: Finding| match finding {
            Finding::Stalled => Finding::Stopped,
            Finding::TooLate => Finding::FallingBehind,
            other => other,
        };
        let new_kind = self.finding.replace(finding).map(kind) != Some(kind(finding));
        // That the evidence has aged is no reason to forget a cause.
        if cause == self.cause || cause == Cause::Unknown && !new_kind {
            self.rival = None;
            return;
        }
        let rival_since = self.rival.filter(|&(rival, _)| rival == cause).map_or(now, |(_, since)| since);
        self.rival = Some((cause, rival_since));
        let at_once = new_kind
            || matches!(cause, Cause::CrashLoop | Cause::Abandoned)
            || matches!(self.cause, Cause::Unknown | Cause::Abandoned);
        if at_once || now - rival_since >= hold {
            if self.cause != Cause::Unknown {
                events.add(now, EventKind::CauseChanged { from: self.cause, to: cause });
            }
            (self.cause, self.rival) = (cause, None);
        }
    }

    /// By reading, the group has removed its lag, brought it back to its earlier level, or been reducing it for a while.
    pub fn has_recovered(&self, situation: &Situation<'_>) -> bool {
        let Situation { at_commits, latest, rhythm, .. } = *situation;
        let kept_up_since = |skip: Moment| {
            let from = at_commits.iter().find(|sample| sample.progress.at >= skip);
            from.zip(at_commits.last()).and_then(|(from, last)| last.rates_since(from)).is_some_and(|rates| {
                rates.over >= STEPS_AFTER_SKIP * rhythm.step && rates.consumed >= READ_AFTER_SKIP * rates.produced
            })
        };
        let earlier_level = self.lag_before.saturating_add((self.facts.peak_lag - self.lag_before).max(0) / 10);
        let falling = || self.extremes.as_ref().is_some_and(|it| trend::is_falling(at_commits, &it.peak, rhythm));
        !situation.has_deleted_records
            && self.skipped_at.is_none_or(kept_up_since)
            && (situation.all_keep_pace || latest.lag <= earlier_level || falling())
    }

    pub fn recovery(&self, now: Moment) -> EventKind {
        let lasted = now - self.facts.onset.unwrap_or(self.facts.opened);
        EventKind::Recovered { cause: self.cause, lasted, peak_lag: self.facts.peak_lag }
    }
}

impl OpenIncident {
    pub fn save(&self, now: Now) -> SavedIncident {
        let Incident { onset, opened, rates_before, rates_during, peak_lag, skipped, .. } = *self.facts;
        SavedIncident {
            cause: self.cause,
            finding: self.finding,
            onset: onset.map(|onset| now.wall_at(onset)),
            opened: now.wall_at(opened),
            rates_before,
            rates_during,
            lag_before: self.lag_before,
            peak_lag,
            joins_before: self.joins_before,
            skipped,
            skipped_at: self.skipped_at.map(|at| now.wall_at(at)),
            rising: self.rising,
            extremes: self.extremes.as_ref().map(|extremes| (extremes.first.save(now), extremes.peak.save(now))),
        }
    }

    pub fn restore(saved: SavedIncident, resume: Resume) -> Self {
        let SavedIncident {
            cause,
            finding,
            rates_before,
            rates_during,
            lag_before,
            peak_lag,
            joins_before,
            skipped,
            rising,
            ..
        } = saved;
        let (onset, opened) = (saved.onset.map(|onset| resume.moment(onset)), resume.moment(saved.opened));
        let extremes = |(first, peak)| Extremes {
            first: Sample::restore(first, resume),
            peak: Sample::restore(peak, resume),
            at_peak: false,
        };
        Self {
            facts: Arc::new(Incident { onset, opened, rates_before, rates_during, peak_lag, joins: 0, skipped }),
            cause,
            finding,
            rival: None,
            rising,
            skipped_at: saved.skipped_at.map(|at| resume.moment(at)),
            lag_before,
            joins_before,
            extremes: saved.extremes.map(extremes).map(Box::new),
        }
    }
}
