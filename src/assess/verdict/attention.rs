//! Who hears of what. The alert rules and the notifiers follow this, and hold no limit of their own.

use crate::assess::history::GroupTopicHistory;
use crate::assess::thresholds::{
    EXPIRY_IS_NEAR, LOSS_IS_NEAR, LOSS_IS_NEAR_SHARE, NOTABLE_WAIT, SEVERAL, WAIT_FOR_OTHERS, scaled,
};
use crate::config::Notifier;
use crate::model::{
    Alert, Cause, Condition, Ending, Finding, GroupReport, Incident, Level, Millis, Position, Problem, Report, Status,
    TopicLag, Verdict,
};

pub const UNSEEN: Alert = Alert { level: Level::Inform, problem: Problem::Unseen };

/// `finding` is `None` once nothing is wrong but the lag that the trouble left.
pub fn alert(finding: Option<Finding>, cause: Cause) -> Alert {
    let (level, problem) = match (finding, cause) {
        (_, Cause::Abandoned) => (Level::Inform, Problem::Abandoned),
        (_, Cause::OffsetsExpired) => (Level::Notify, Problem::OffsetsExpired),
        (_, Cause::Missing) => (Level::Page, Problem::Missing),
        (None, _) => (Level::Inform, Problem::Recovering),
        (Some(Finding::Stalled | Finding::Stopped | Finding::Failed), _) => (Level::Page, Problem::Stopped),
        (Some(Finding::DeadLetters), _) => (Level::Page, Problem::DeadLetters),
        (Some(Finding::CheckpointsFailing), _) => (Level::Notify, Problem::CheckpointsFailing),
        (Some(Finding::NoOutput), _) => (Level::Notify, Problem::NoOutput),
        (Some(Finding::AtRest), Cause::Standby) => (Level::Inform, Problem::Standby),
        (Some(Finding::AtRest), _) => (Level::Inform, Problem::Paused),
        (Some(Finding::Unassigned), _) => (Level::Page, Problem::UnassignedPartition),
        (Some(Finding::Rewound), _) => (Level::Notify, Problem::Rewound),
        (Some(Finding::CommitPastEnd), _) => (Level::Notify, Problem::CommitPastEnd),
        (Some(Finding::TooLate), _) => (Level::Notify, Problem::Late),
        (Some(_), Cause::NoMembers | Cause::CrashLoop) => (Level::Notify, Problem::Stopped),
        (Some(_), _) => (Level::Notify, Problem::Behind),
    };
    Alert { level, problem }
}

/// What the judge knows of a topic that its report does not show.
#[derive(Clone, Copy)]
pub struct Standing {
    pub is_late: bool,
    pub has_incident: bool,
}

/// Beside the verdict's own alert. The topic must have its verdict and its forecast.
pub fn concerns(
    lag: &TopicLag,
    kept: &GroupTopicHistory,
    standing: Standing,
    offsets_expire_in: Option<Millis>,
) -> [Option<Alert>; 4] {
    let own = lag.verdict.alert;
    if own.is_some_and(|alert| matches!(alert.problem, Problem::Abandoned | Problem::Standby)) {
        return [None; 4];
    }
    let age = lag.max_age().unwrap_or(0);
    let near = if standing.has_incident { LOSS_IS_NEAR } else { LOSS_IS_NEAR.min(age) };
    let is_near = |left: Millis| left <= near.max(scaled(age, LOSS_IS_NEAR_SHARE));
    let is_loss_near = lag.notes.loss_forecast.as_ref().is_some_and(|forecast| is_near(forecast.deadline.left));
    // A running consumer that uses assign() has a countdown too, and always a little lag.
    let has_waited = lag.wait > Some(NOTABLE_WAIT);
    let is_expiry_near = has_waited && offsets_expire_in.is_some_and(|left| left < EXPIRY_IS_NEAR);
    // It may have paged before lagscope started.
    let is_unproven = has_waited
        && !kept.policy.never_stalls()
        && own.is_none_or(|alert| alert.level < Level::Page && alert.problem != Problem::Paused)
        && kept.commits.iter().any(|commit| commit.position == Position::Unproven && !commit.keeps_pace());
    let alert = |level: Level, problem: Problem| Alert { level, problem };
    [
        standing.is_late.then_some(alert(Level::Notify, Problem::Late)).filter(|&late| own != Some(late)),
        is_loss_near.then_some(alert(Level::Page, Problem::DataExpiring)),
        is_expiry_near.then_some(alert(Level::Notify, Problem::OffsetsExpiring)),
        (is_unproven || standing.has_incident && lag.verdict.status.is_none()).then_some(UNSEEN),
    ]
}

/// Nobody needs a closer look at the group on this topic.
pub fn keeps_up(lag: &TopicLag) -> bool {
    lag.verdict.status == Some(Status::Ok)
        && lag.wait.is_some_and(|wait| wait < NOTABLE_WAIT)
        && lag.alerts().all(|alert| alert.problem == Problem::Muted)
}

/// Something is wrong now, whether or not it is muted.
pub fn is_trouble(verdict: Verdict) -> bool {
    verdict.cause.is_some_and(|cause| !is_left_alone(cause))
        && verdict.alert.is_none_or(|alert| alert.problem != Problem::Recovering)
}

/// What a notifier that has not heard of an incident would make of it now.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Call {
    /// It is recovering, or cannot be seen.
    #[default]
    None,
    Muted,
    LeftAlone(Status),
    Trouble(Status),
}

impl Call {
    pub fn of(verdict: Verdict) -> Self {
        match (verdict.status, verdict.cause) {
            (Some(status), Some(cause)) if is_left_alone(cause) => Self::LeftAlone(status),
            _ if !is_trouble(verdict) => Self::None,
            _ if verdict.alert.is_some_and(|alert| alert.level == Level::Inform) => Self::Muted,
            (status, _) => status.map_or(Self::None, Self::Trouble),
        }
    }

    pub fn of_alarm(level: Level) -> Self {
        Self::Trouble(level.status())
    }

    /// If its labels match.
    pub fn is_for(self, notifier: &Notifier) -> bool {
        match self {
            Self::LeftAlone(_) if !notifier.abandoned => false,
            Self::LeftAlone(status) | Self::Trouble(status) => {
                status == Status::Err || notifier.min_status == Status::Warn
            }
            Self::None | Self::Muted => false,
        }
    }
}

/// How long a notification still waits for a shared cause. Only a failure that a source tells of has no early sign.
pub fn wait_for_others(report: &Report, group: &GroupReport, incident: &Incident) -> Option<Millis> {
    let left = WAIT_FOR_OTHERS - (report.observed.moment - incident.opened);
    let has_others = || report.groups.iter().filter(|it| it.application.is_some()).nth(SEVERAL - 1).is_some();
    let may_be_shared = group.condition.is_failure() && group.shared.is_none() && incident.onset.is_some();
    (left > 0 && may_be_shared && has_others()).then_some(left)
}

/// Whether a group's shared cause is announced in its place. A loss is each group's own.
pub fn is_shared(alert: Alert) -> bool {
    alert.level > Level::Inform && !matches!(alert.problem, Problem::DataExpiring | Problem::OffsetsExpiring)
}

/// Nobody means it to read.
pub fn is_left_alone(cause: Cause) -> bool {
    matches!(cause, Cause::Abandoned | Cause::Paused | Cause::Standby)
}

/// How an incident that has no topic has ended, if it has. `group` is `None` if it is not reported.
pub fn ending_without_topic(group: Option<&GroupReport>) -> Option<Ending> {
    match group {
        Some(group) if !group.commits_known || group.verdict_without_topic().is_some() => None,
        Some(group) if group.condition.is_failure() || group.condition == Condition::Starting => None,
        Some(group) if group.required || group.condition == Condition::Running => Some(Ending::Recovered),
        _ => Some(Ending::Unwatched),
    }
}

/// How an incident has ended of which nothing is remembered any more. `cause` is the label of its last.
pub fn ending_of_forgotten(cause: &str) -> Ending {
    if cause == Cause::OffsetsExpired.label() { Ending::Expired } else { Ending::Unwatched }
}
