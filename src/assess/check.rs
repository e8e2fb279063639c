//! The states of `lagscope check`.

use super::explanation::Loss;
use crate::config::Policy;
use crate::model::{
    Age, Cause, Failure, GroupReport, Level, Millis, Now, Problem, Progress, Rates, Report, Stage, Status, Topic,
    TopicLag,
};

/// From the best to the worst. What is known to be critical outranks what is not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Ok,
    Abandoned,
    NeverCommits,
    Silent,
    Warn,
    Watching,
    RequiredNeverCommits,
    Unknown,
    Late,
    Backlog,
    Err,
    Missing,
    Lost,
}

/// What a monitoring plugin reports; the number is its exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Ok = 0,
    Warning = 1,
    Critical = 2,
    Unknown = 3,
}

impl State {
    pub const ALL: [Self; 13] = [
        Self::Ok,
        Self::Abandoned,
        Self::NeverCommits,
        Self::Silent,
        Self::Warn,
        Self::Watching,
        Self::RequiredNeverCommits,
        Self::Unknown,
        Self::Late,
        Self::Backlog,
        Self::Err,
        Self::Missing,
        Self::Lost,
    ];

    pub fn outcome(self) -> Outcome {
        match self {
            Self::Ok | Self::Abandoned | Self::NeverCommits => Outcome::Ok,
            Self::Silent | Self::Warn => Outcome::Warning,
            Self::Watching | Self::RequiredNeverCommits | Self::Unknown => Outcome::Unknown,
            Self::Late | Self::Backlog | Self::Err | Self::Missing | Self::Lost => Outcome::Critical,
        }
    }
}

/// Of a group as a whole, where its topics do not say it all. Only a required group must be judged.
pub fn of_group(group: &GroupReport) -> Option<State> {
    match group.verdict.alert.map(|alert| alert.problem) {
        Some(Problem::Stopped) if group.verdict_without_topic().is_some() => Some(State::Err),
        _ if !group.commits_known => Some(State::Unknown),
        Some(Problem::Missing) => Some(State::Missing),
        _ if group.required
            && group.verdict.status.is_none()
            && group.topics.iter().all(|lag| lag.partitions.is_empty()) =>
        {
            Some(State::RequiredNeverCommits)
        }
        _ => None,
    }
}

/// By its limits, for a look that is too short for a verdict. `None` if there is nothing to say.
pub fn by_limits(lag: &TopicLag, policy: &Policy, now: Now) -> Option<State> {
    // A source's word needs no long look.
    match lag.verdict.cause {
        Some(Cause::TaskFailed | Cause::JobFailed) => return Some(State::Err).max(lost(lag, now)),
        Some(Cause::Paused | Cause::Standby) => return by_verdict(lag, now),
        _ => {}
    }
    if lag.position.is_none() || lag.partitions.is_empty() {
        return never_commits(lag);
    }
    let allowed_lag = policy.allowed_lag;
    let max_age = policy.max_age.map(|limit| limit.saturating_add(policy.expected_delay.unwrap_or(0)));
    let late = |limit: Millis| {
        let state = |age: Option<Age>| match age {
            Some(age) if age.uncertainty().map_or(age.likely, |_| age.least) > limit => State::Late,
            Some(age) if age.uncertainty().is_none() || age.most <= limit => State::Ok,
            _ => State::Unknown,
        };
        let committed =
            lag.partitions.iter().filter(|it| it.lag().is_none_or(|lag| lag > allowed_lag)).map(|it| it.age());
        committed
            .chain(lag.notes.unassigned.iter().filter(|it| it.backlog > allowed_lag).map(|it| it.age))
            .map(state)
            .max()
    };
    let backlog =
        lag.backlog_exceeded.map_or(State::Unknown, |exceeded| if exceeded { State::Backlog } else { State::Ok });
    [Some(backlog), max_age.and_then(late), lost(lag, now)].into_iter().flatten().max()
}

/// Burrow has no word for "watching". While its window fills it says OK.
pub fn as_burrow(status: Option<Status>, watching: bool) -> Option<Status> {
    status.or(watching.then_some(Status::Ok))
}

/// By the verdict of an exporter that has been watching.
pub fn by_verdict(lag: &TopicLag, now: Now) -> Option<State> {
    let state = match (lag.verdict.status, lag.verdict.alert) {
        (_, Some(alert)) if alert.problem == Problem::Abandoned => State::Abandoned,
        (_, Some(alert)) if matches!(alert.problem, Problem::Paused | Problem::Standby) => State::Ok,
        (_, Some(alert)) if alert.level == Level::Page => State::Err,
        (Some(Status::Ok), _) => State::Ok,
        (Some(_), _) => State::Warn,
        (None, _) if lag.is_hidden => State::Unknown,
        (None, _) if lag.position.is_none() || lag.partitions.is_empty() => return never_commits(lag),
        (None, _) if lag.verdict.watching => State::Watching,
        (None, _) => State::Unknown,
    };
    Some(state).max(lost(lag, now))
}

pub fn of_topic(topic: &Topic) -> State {
    if topic.dead_letters.is_some() {
        return State::Ok;
    }
    topic.silent.map_or(State::Unknown, |silent| if silent { State::Silent } else { State::Ok })
}

fn never_commits(lag: &TopicLag) -> Option<State> {
    lag.verdict.alert.filter(|alert| alert.problem == Problem::NeverCommits).map(|_| State::NeverCommits)
}

fn lost(lag: &TopicLag, now: Now) -> Option<State> {
    let abandoned = lag.verdict.alert.is_some_and(|alert| alert.problem == Problem::Abandoned);
    (!abandoned && Loss::on_topic(lag, now).total() > 0).then_some(State::Lost)
}

/// What was written to a topic between two reports, and how fast.
pub fn written(before: &Report, after: &Report, topic: &str) -> Option<(i64, Rates)> {
    let progress = |report: &Report| {
        let written = Topic::find(&report.topics, topic)?.written()?;
        Some(Progress { at: report.observed.moment, written, ..Progress::default() })
    };
    let (then, now) = (progress(before)?, progress(after)?);
    Some(now.written - then.written).filter(|&count| count >= 0).zip(now.rates_since(&then))
}

/// The failures that can hide a whole group. Any other shows in the state of the groups that it touches.
pub fn blind_spots(report: &Report) -> impl Iterator<Item = &Failure> {
    report.failures.iter().filter(|failure| {
        !report.kafka_up() || matches!(failure.stage, Stage::Groups | Stage::ZooKeeper | Stage::Sources)
    })
}
