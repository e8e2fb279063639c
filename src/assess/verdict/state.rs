//! The one state machine: the life of a group on a topic.
//!
//! ```text
//! Watching --evidence of health--> Ok --a long gap--> Watching
//! Watching, Ok --a finding--> Open <--> Recovering
//! Open, Recovering --an ending--> Ok
//! ```
//!
//! `Watching` shows as OK too, until a partition's records have waited long: see `status::lacks_evidence`.

use super::findings::{Findings, Trouble};
use super::incident::OpenIncident;
use super::situation::Situation;
use crate::assess::evidence::rise;
use crate::assess::history::from;
use crate::assess::thresholds::WATCHING;
use crate::model::{Ending, EventKind, Finding, Moment};

#[derive(Debug)]
pub enum State {
    /// Nothing is found, but a late group has yet to show that it is neither stalled nor slow.
    Watching {
        since: Moment,
    },
    Ok,
    Open(Box<OpenIncident>, Finding),
    /// The trouble has ended, and its lag has not.
    Recovering(Box<OpenIncident>),
}

impl Default for State {
    fn default() -> Self {
        Self::Watching { since: Moment(i64::MIN) }
    }
}

pub struct Transition {
    pub state: State,
    pub event: Option<EventKind>,
    pub ending: Option<Ending>,
}

impl From<State> for Transition {
    fn from(state: State) -> Self {
        Self { state, event: None, ending: None }
    }
}

impl State {
    pub fn incident(&self) -> Option<&OpenIncident> {
        match self {
            Self::Open(incident, _) | Self::Recovering(incident) => Some(incident),
            Self::Watching { .. } | Self::Ok => None,
        }
    }

    pub fn finding(&self) -> Option<Finding> {
        if let Self::Open(_, finding) = self { Some(*finding) } else { None }
    }

    pub fn next(self, seen: &Situation<'_>, findings: &Findings) -> Transition {
        let open = |onset: Moment| Box::new(OpenIncident::open(onset, seen));
        match (self, findings.worst.or(findings.lateness)) {
            (Self::Open(incident, finding), _) => follow(incident, Some(finding), seen, findings),
            (Self::Recovering(incident), _) => follow(incident, None, seen, findings),
            (_, Some(Trouble { finding, onset })) => explain(open(onset).measured(seen), None, finding, seen, findings),
            (_, None) if seen.kept.news.skipped > 0 => Self::Recovering(open(seen.now).measured(seen)).into(),
            (_, None) if has_backlog_after_gap(seen) => Self::Watching { since: seen.now }.into(),
            (Self::Watching { since }, None) if !has_shown_health(since, seen) => Self::Watching { since }.into(),
            (Self::Watching { .. } | Self::Ok, None) => Self::Ok.into(),
        }
    }
}

/// `before` is the finding of the collection before. The first rule that fits decides. Findings compare by
/// how serious they are, and none is the least.
fn follow(
    incident: Box<OpenIncident>,
    before: Option<Finding>,
    seen: &Situation<'_>,
    findings: &Findings,
) -> Transition {
    let were_rules_changed = incident.has_other_rules(seen);
    let incident = incident.measured(seen);
    // Lateness that follows other trouble is what that trouble has left.
    let was_mild = before.is_some_and(|before| before < Finding::FallingBehind);
    let found = findings.worst.or(findings.lateness.filter(|_| was_mild)).map(|trouble| trouble.finding);
    let is_mending = || incident.is_mending(seen, findings);
    match (before, found) {
        (Some(Finding::Expired), None) => end(&incident, Ending::Expired, seen),
        // What cannot be read may be what the trouble rests on.
        (Some(before), _) if !seen.is_whole() && found <= Some(before) => State::Open(incident, before).into(),
        (None, None) if !seen.is_whole() => State::Recovering(incident).into(),
        (Some(_), None) if were_rules_changed => end(&incident, Ending::Unwatched, seen),
        (Some(Finding::Unassigned), None) if seen.lag.unsubscribed => end(&incident, Ending::Unwatched, seen),
        // A group that has stopped losing is still behind, until it gains.
        (Some(before @ Finding::FallingBehind), _) if found < Some(before) && !is_mending() => {
            explain(incident, Some(before), before, seen, findings)
        }
        (_, Some(found)) => explain(incident, before, found, seen, findings),
        (_, None) if findings.lateness.is_some() || incident.awaits_reading(seen) => State::Recovering(incident).into(),
        (_, None) if (was_mild && !seen.has_halted()) || is_mending() => end(&incident, incident.ending(seen), seen),
        (_, None) => State::Recovering(incident).into(),
    }
}

fn explain(
    incident: Box<OpenIncident>,
    before: Option<Finding>,
    finding: Finding,
    seen: &Situation<'_>,
    findings: &Findings,
) -> Transition {
    let from = incident.cause;
    let incident = incident.explained(before, finding, seen, findings);
    let event = incident.change_of_cause(from);
    Transition { state: State::Open(incident, finding), event, ending: None }
}

fn end(incident: &OpenIncident, ending: Ending, seen: &Situation<'_>) -> Transition {
    Transition { state: State::Ok, event: Some(incident.last_event(ending, seen.now)), ending: Some(ending) }
}

/// More is unread than is written in a step, and nobody saw how that came about.
fn has_backlog_after_gap(seen: &Situation<'_>) -> bool {
    let rhythm = seen.kept.rhythm;
    let usual_lag = || seen.series.rates(rhythm).map_or(0.0, |rates| rates.produced * rhythm.step as f64 / 1000.0);
    seen.kept.news.was_unwatched && seen.series.latest().lag as f64 > usual_lag()
}

/// It keeps pace, or is catching up, or would have shown a rise by now.
fn has_shown_health(since: Moment, seen: &Situation<'_>) -> bool {
    let commits = from(seen.series.commits(), since);
    let watched = commits.first().zip(commits.last()).map_or(0, |(first, last)| last.since(first));
    // A slow rise looks like a delay at first.
    let rests_on_guess = seen.kept.delay().usual > 0 && seen.kept.policy.expected_delay.is_none();
    seen.is_whole() && seen.all_keep_pace() && !rests_on_guess
        || watched >= WATCHING * seen.kept.rhythm.step
        || rise::is_falling(commits, seen.kept.rhythm)
}
