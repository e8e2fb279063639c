//! The verdict on one group and topic, step by step.

use std::sync::Arc;

use super::abandoned::is_abandoned;
use super::attention::{self, Standing};
use super::findings::{Background, Findings};
use super::hint;
use super::incident::OpenIncident;
use super::situation::Situation;
use super::state::{State, Transition};
use super::status::{self, PartitionVerdict};
use super::symptom;
use super::vanishing::Remains;
use crate::model::saved::{Resume, SavedVerdict};
use crate::model::{
    Cause, Condition, Drift, Ending, EventKind, Finding, Hint, Incident, Millis, Moment, Now, Rates, Symptom, TopicLag,
    Verdict,
};

/// What the judge remembers from one collection to the next.
#[derive(Debug, Default)]
pub struct TopicJudge {
    state: State,
    remains: Remains,
    is_abandoned: bool,
    is_late: bool,
}

/// What it says in one collection.
pub struct Judgement {
    pub events: [Option<EventKind>; 2],
    partitions: Vec<PartitionVerdict>,
    verdict: Verdict,
    incident: Option<Arc<Incident>>,
    ending: Option<Ending>,
    hint: Option<Hint>,
    symptom: Option<Symptom>,
    rates: Option<Rates>,
    catch_up: Option<Millis>,
    drift: Option<Drift>,
}

impl TopicJudge {
    /// One that has only ever seen a group without lag.
    pub fn calm(last_look: Moment) -> Self {
        let remains = Remains { unread_since: Some(last_look), ..Remains::default() };
        Self { state: State::Ok, remains, ..Self::default() }
    }

    /// Whether [`Self::calm`] is the same.
    pub fn is_calm(&self) -> bool {
        matches!(self.state, State::Ok) && self.remains.shown_until.is_none() && !self.is_abandoned && !self.is_late
    }

    pub fn judge(self, seen: &Situation<'_>) -> (Self, Judgement) {
        let (judge, vanished, first_ending) = self.after_disappearance(seen);
        let remains = judge.remains.aged(seen);
        let is_abandoned = judge.is_abandoned(seen);
        let background = Background {
            is_abandoned,
            has_expired: remains.has_expired,
            had_incident: judge.has_incident(),
            finding: judge.state.finding(),
            was_late: judge.is_late,
        };
        let findings = Findings::of(seen, background);
        let Transition { state, event, ending } = judge.state.next(seen, &findings);
        let partitions = status::of_partitions(seen, &findings, &state);
        let verdict = status::of_topic(seen, &findings, &state, &partitions);

        let is_falling_behind = seen.is_whole() && state.finding() == Some(Finding::FallingBehind);
        let judgement = Judgement {
            events: [vanished, event],
            partitions,
            verdict,
            incident: state.incident().filter(|_| verdict.cause.is_some()).map(|incident| Arc::clone(&incident.facts)),
            ending: first_ending.or(ending),
            hint: hint::of(seen),
            symptom: symptom::of(seen, &findings, &state),
            rates: seen.is_whole().then(|| seen.series.rates(seen.kept.rhythm)).flatten(),
            catch_up: hint::catch_up(seen),
            drift: verdict.cause.filter(|_| is_falling_behind).and_then(|cause| hint::drift(seen, cause)),
        };
        let is_late = findings.lateness.is_some() || judge.is_late && !seen.is_whole() && state.incident().is_some();
        // A first look cannot tell old records from a wrong clock, so it binds nobody.
        let is_abandoned = is_abandoned && (seen.are_waits_checked || judge.is_abandoned);
        (Self { state, remains, is_abandoned, is_late }, judgement)
    }

    fn after_disappearance(self, seen: &Situation<'_>) -> (Self, Option<EventKind>, Option<Ending>) {
        let Some(gone) = &seen.kept.news.disappearance else { return (self, None, None) };
        let (remains, vanished) = self.remains.after(gone, self.is_abandoned, seen);
        let ending = vanished.ending.filter(|_| self.has_incident());
        (Self { remains, ..if vanished.ending.is_some() { Self::default() } else { self } }, vanished.event, ending)
    }

    /// Until it is seen alive. Once it has paged, it does not end in silence.
    fn is_abandoned(&self, seen: &Situation<'_>) -> bool {
        let has_paged = self.state.finding() >= Some(Finding::Unassigned) && self.cause() != Some(Cause::Abandoned);
        let is_unexplained = seen.group.condition == Condition::Unknown;
        is_unexplained && seen.last_alive_at.is_none() && (self.is_abandoned || !has_paged && is_abandoned(seen))
    }

    fn cause(&self) -> Option<Cause> {
        self.state.incident().map(|incident| incident.cause)
    }

    pub fn has_incident(&self) -> bool {
        self.state.incident().is_some()
    }

    /// An incident that must not end just because it has been out of sight for long.
    pub fn has_trouble(&self) -> bool {
        self.cause().is_some_and(|cause| !attention::is_left_alone(cause))
    }

    pub fn is_stuck(&self) -> bool {
        self.state.finding().is_some() && matches!(self.cause(), Some(Cause::StuckMember | Cause::CrashLoop))
    }

    pub fn standing(&self) -> Standing {
        Standing { is_late: self.is_late, has_incident: self.has_incident() }
    }

    /// Only once its commits have been reported as gone.
    pub fn shown_until(&self) -> Option<Moment> {
        self.remains.shown_until
    }

    /// Whether its commits could expire while it is in trouble.
    pub fn may_expire(&self) -> bool {
        matches!(self.cause(), Some(Cause::NoMembers | Cause::CrashLoop))
    }

    pub fn save(&self, now: Now) -> SavedVerdict {
        let time = |moment: Option<Moment>| moment.map(|moment| now.wall_at(moment));
        SavedVerdict {
            incident: self.state.incident().map(|incident| incident.save(self.state.finding(), now)),
            doubted_since: if let State::Watching { since } = self.state { time(Some(since)) } else { None },
            abandoned: self.is_abandoned,
            unread_since: time(self.remains.unread_since),
            shown_until: time(self.remains.shown_until),
            has_expired: self.remains.has_expired,
            is_late: self.is_late,
        }
    }

    pub fn restore(saved: SavedVerdict, resume: Resume) -> Self {
        let moment = |time| resume.moment(time);
        let is_about_expiry = saved.incident.as_ref().is_some_and(|incident| incident.cause == Cause::OffsetsExpired);
        let state = match &saved.incident {
            None => saved.doubted_since.map_or(State::Ok, |since| State::Watching { since: moment(since) }),
            Some(open) => match (OpenIncident::restore(open, resume), open.finding) {
                (incident, _) if is_about_expiry => State::Open(Box::new(incident), Finding::Expired),
                (incident, Some(finding)) => State::Open(Box::new(incident), finding),
                (incident, None) => State::Recovering(Box::new(incident)),
            },
        };
        let remains = Remains {
            shown_until: saved.shown_until.map(moment),
            has_expired: saved.has_expired || is_about_expiry,
            unread_since: saved.unread_since.map(moment),
        };
        Self { state, remains, is_abandoned: saved.abandoned, is_late: saved.is_late }
    }
}

impl Judgement {
    pub fn write_to(self, lag: &mut TopicLag) {
        for (partition, verdict) in lag.partitions_mut().iter_mut().zip(self.partitions) {
            partition.status = verdict.status;
            partition.watching = verdict.watching;
            partition.may_hold_deleted = verdict.may_hold_deleted;
            partition.set_commit_late(verdict.is_commit_late);
        }
        lag.verdict = self.verdict;
        lag.rates = self.rates;
        lag.notes.edit(|notes| {
            notes.incident = self.incident;
            notes.ending = self.ending;
            notes.hint = self.hint;
            notes.symptom = self.symptom.map(Box::new);
            notes.catch_up = self.catch_up;
            notes.drift = self.drift.map(Box::new);
        });
    }
}
