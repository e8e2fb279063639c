//! The states of `lagscope check`.

use crate::config::Rules;
use crate::model::{GroupReport, Millis, TopicLag};

/// From the best to the worst. What is known to be bad outranks what is not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Ok,
    Silent,
    Unknown,
    Late,
    Backlog,
}

impl State {
    pub fn label(self) -> &'static str {
        ["OK", "SILENT", "UNKNOWN", "LATE", "BACKLOG"][self as usize]
    }

    pub fn verdict(self) -> (u8, &'static str) {
        match self {
            Self::Ok => (0, "OK"),
            Self::Silent => (1, "WARNING"),
            Self::Late | Self::Backlog => (2, "CRITICAL"),
            Self::Unknown => (3, "UNKNOWN"),
        }
    }
}

pub fn of_group(group: &GroupReport, lag: &TopicLag, rules: &Rules) -> State {
    let late = |limit: Millis| {
        let of_partitions = lag.partitions.iter().map(|partition| match partition.age {
            Some(age) if age.uncertainty().map_or(age.likely, |_| age.least) > limit => State::Late,
            Some(age) if age.uncertainty().is_none() || age.most <= limit => State::Ok,
            _ => State::Unknown,
        });
        of_partitions.max()
    };
    let backlog =
        lag.backlog_exceeded.map_or(State::Unknown, |exceeded| if exceeded { State::Backlog } else { State::Ok });
    backlog.max(rules.policy(&group.name, &lag.topic).max_age.and_then(late).unwrap_or(State::Ok))
}
