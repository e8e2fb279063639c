//! An open incident: what was fixed when it opened, how its cause may change, and what closes it.

use std::sync::Arc;

use super::cause;
use super::findings::Findings;
use super::situation::Situation;
use crate::assess::evidence::pace::Pace;
use crate::assess::evidence::rise;
use crate::assess::history::{from, rates_over};
use crate::assess::thresholds::{
    LEFT_AFTER_RECOVERY, LONG_RATE_SPAN, PROOF_AFTER_SKIP, RATE_CAUSE_HOLD, READ_AFTER_SKIP, RESET_AWAY,
    STOP_CAUSE_HOLD, scaled,
};
use crate::config::Policy;
use crate::model::saved::{Resume, SavedIncident};
use crate::model::{Cause, Ending, EventKind, Finding, Incident, Millis, Moment, Now, Rates};

#[derive(Debug)]
pub struct OpenIncident {
    pub facts: Arc<Incident>,
    pub cause: Cause,
    /// Another cause that the evidence has pointed to since then.
    rival: Option<(Cause, Moment)>,
    skipped_at: Option<Moment>,
    lag_before: i64,
    joins_before: u32,
    /// See [`checksum`].
    rules: Option<u32>,
}

impl OpenIncident {
    pub fn open(onset: Moment, seen: &Situation<'_>) -> Self {
        let Situation { kept, membership, now, .. } = *seen;
        let (commits, latest) = (seen.series.commits(), seen.series.latest());
        // What was there at the first look is older than the watching.
        let known_onset = Some(onset).filter(|&onset| onset > kept.watched_since);
        let gap = known_onset.and_then(|onset| kept.gap.as_ref()?.around(onset));
        let calm = known_onset.and_then(|onset| commits.iter().rfind(|sample| sample.at() <= onset));
        let facts = Incident {
            onset: gap.map(|gap| gap.to).or(known_onset),
            earliest_onset: gap.map(|gap| gap.from),
            opened: now,
            rates_before: known_onset.and_then(|onset| rise::rates_before(commits, onset, kept.rhythm)),
            rates_during: None,
            peak_lag: kept.news.disappearance.as_ref().map_or(latest.lag, |gone| gone.unread),
            joins: 0,
            skipped: 0,
            reset: 0,
        };
        Self {
            facts: Arc::new(facts),
            cause: Cause::Unknown,
            rival: None,
            skipped_at: None,
            lag_before: calm.or(commits.first()).map_or(latest.lag.saturating_sub(latest.unread), |sample| sample.lag),
            joins_before: membership.joins.saturating_sub(membership.joins_since(onset)),
            rules: None,
        }
    }

    /// With what this collection has shown.
    pub fn measured(mut self: Box<Self>, seen: &Situation<'_>) -> Box<Self> {
        let news = &seen.kept.news;
        let mut facts = *self.facts;
        facts.joins = seen.membership.joins.saturating_sub(self.joins_before);
        facts.skipped = facts.skipped.saturating_add(news.skipped);
        facts.reset = facts.reset.saturating_add(news.reset);
        if seen.is_whole() {
            facts.peak_lag = facts.peak_lag.max(seen.series.latest().lag);
            self.rules = Some(checksum(&seen.kept.policy));
        }
        // They are to show what changed at the onset, and not what the traffic does later.
        let may_improve = |rates: Rates| rates.over < LONG_RATE_SPAN * seen.kept.rhythm.step && self.is_at_peak(seen);
        if seen.is_whole() && facts.rates_during.is_none_or(may_improve) {
            let commits = seen.commits_after(facts.onset);
            let up_to_peak = commits.len() - rise::peak(commits).map_or(0, |peak| from(commits, peak.at() + 1).len());
            facts.rates_during = rates_over(&commits[..up_to_peak], Millis::MAX).or(facts.rates_during);
        }
        if facts != *self.facts {
            self.facts = Arc::new(facts);
        }
        self.skipped_at = (news.skipped > 0).then_some(seen.now).or(self.skipped_at);
        self
    }

    pub fn has_other_rules(&self, seen: &Situation<'_>) -> bool {
        self.rules.is_some_and(|rules| rules != checksum(&seen.kept.policy))
    }

    fn is_at_peak(&self, seen: &Situation<'_>) -> bool {
        let commits = seen.commits_after(self.facts.onset);
        rise::peak(commits) == commits.last()
    }

    /// Whether the lag is still growing, and all of it is there.
    pub fn is_at_its_worst(&self, seen: &Situation<'_>) -> bool {
        self.skipped_at.is_none() && self.facts.reset == 0 && self.is_at_peak(seen)
    }

    /// The one debounce. The cause that the evidence points to replaces the present one when it has held for a while.
    pub fn explained(
        mut self: Box<Self>,
        before: Option<Finding>,
        finding: Finding,
        seen: &Situation<'_>,
        findings: &Findings,
    ) -> Box<Self> {
        // Whether a stopped partition has an owner can change from one look to the next.
        let kind = |finding: Finding| if finding == Finding::Stalled { Finding::Stopped } else { finding };
        let is_new_kind = before.map(kind) != Some(kind(finding));
        let evident = cause::of(finding, &self, is_new_kind, seen, findings);
        let cause = evident.unwrap_or(if is_new_kind { Cause::Unknown } else { self.cause });
        let hold = match (self.cause, cause) {
            _ if is_new_kind => 0,
            // There was no cause to hold on to, or the new one took time to show.
            (Cause::Unknown | Cause::Abandoned, _) | (_, Cause::CrashLoop | Cause::Abandoned) => 0,
            _ if finding <= Finding::FallingBehind => RATE_CAUSE_HOLD * seen.kept.rhythm.step,
            _ => STOP_CAUSE_HOLD.min(seen.kept.stall_timeout() / 2),
        };
        let since = self.rival.filter(|&(rival, _)| rival == cause).map_or(seen.now, |(_, since)| since);
        if seen.now - since >= hold {
            self.cause = cause;
        }
        self.rival = (cause != self.cause).then_some((cause, since));
        self
    }

    pub fn change_of_cause(&self, from: Cause) -> Option<EventKind> {
        (from != self.cause && from != Cause::Unknown).then_some(EventKind::CauseChanged { from, to: self.cause })
    }

    /// By reading, the group has removed its lag, brought it back to its earlier level, or been reducing it for a while.
    pub fn is_mending(&self, seen: &Situation<'_>, findings: &Findings) -> bool {
        let rhythm = seen.kept.rhythm;
        let has_kept_up_since = |skip: Moment| {
            rates_over(from(seen.series.commits(), skip), Millis::MAX).is_some_and(|rates| {
                rates.over >= PROOF_AFTER_SKIP * rhythm.step && rates.consumed >= READ_AFTER_SKIP * rates.produced
            })
        };
        let has_deleted_records = seen.kept.unread > 0 && seen.lag.partitions.iter().any(|it| it.deleted() > Some(0));
        let growth = self.facts.peak_lag.saturating_sub(self.lag_before).max(0);
        let earlier_level = self.lag_before.saturating_add(scaled(growth, LEFT_AFTER_RECOVERY));
        let is_lag_going = seen.all_keep_pace()
            || seen.series.latest().lag <= earlier_level
            || rise::is_falling(seen.commits_after(self.facts.onset), rhythm);
        is_lag_going
            && !(findings.is_crashing || seen.has_halted() || has_deleted_records || self.awaits_reading(seen))
            && self.skipped_at.is_none_or(has_kept_up_since)
    }

    /// A commit has moved, and no consumer has been seen at work since. With nothing to read, a member is enough, or
    /// a stall timeout without a record.
    pub fn awaits_reading(&self, seen: &Situation<'_>) -> bool {
        seen.kept.doubted_move_at.get().is_some_and(|at| {
            let cannot_show_more = seen.membership.has_members() || seen.now - at >= seen.kept.stall_timeout();
            !(seen.kept.commits.worst_pace() == Pace::Level && cannot_show_more)
        })
    }

    /// For one whose lag has gone.
    pub fn ending(&self, seen: &Situation<'_>) -> Ending {
        let is_reset_away = self.facts.reset > 0 && self.facts.reset >= scaled(self.facts.peak_lag, RESET_AWAY);
        if is_reset_away || seen.kept.doubted_move_at.get().is_some() { Ending::Reset } else { Ending::Recovered }
    }

    pub fn last_event(&self, ending: Ending, now: Moment) -> EventKind {
        let lasted = now - self.facts.onset.unwrap_or(self.facts.opened);
        match ending {
            Ending::Recovered => EventKind::Recovered { cause: self.cause, lasted, peak_lag: self.facts.peak_lag },
            ending => EventKind::Ended { ending },
        }
    }

    pub fn save(&self, finding: Option<Finding>, now: Now) -> SavedIncident {
        let Incident { onset, earliest_onset, opened, rates_before, rates_during, peak_lag, skipped, reset, .. } =
            *self.facts;
        SavedIncident {
            cause: self.cause,
            finding,
            onset: onset.map(|onset| now.wall_at(onset)),
            earliest_onset: earliest_onset.map(|onset| now.wall_at(onset)),
            opened: now.wall_at(opened),
            rates_before,
            rates_during,
            lag_before: self.lag_before,
            peak_lag,
            joins_before: self.joins_before,
            skipped,
            skipped_at: self.skipped_at.map(|at| now.wall_at(at)),
            reset,
            rules: self.rules,
        }
    }

    pub fn restore(saved: &SavedIncident, resume: Resume) -> Self {
        let moment = |time| resume.moment(time);
        let facts = Incident {
            onset: saved.onset.map(moment),
            earliest_onset: saved.earliest_onset.map(moment),
            opened: moment(saved.opened),
            rates_before: saved.rates_before,
            rates_during: saved.rates_during,
            peak_lag: saved.peak_lag,
            joins: 0,
            skipped: saved.skipped,
            reset: saved.reset,
        };
        Self {
            facts: Arc::new(facts),
            cause: saved.cause,
            rival: None,
            skipped_at: saved.skipped_at.map(moment),
            lag_before: saved.lag_before,
            joins_before: saved.joins_before,
            rules: saved.rules,
        }
    }
}

/// Of the rules that can take a finding away. It is saved, so it must stay the same from one release to the next.
fn checksum(policy: &Policy) -> u32 {
    let Policy { stall_after, allowed_lag, max_age, expected_delay, abandoned_after, .. } = *policy;
    let mut sum = crc32fast::Hasher::new();
    for number in [stall_after, Some(allowed_lag), max_age, expected_delay, Some(abandoned_after)] {
        sum.update(&number.unwrap_or(-1).to_le_bytes());
    }
    sum.finalize()
}
