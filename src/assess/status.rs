//! The status of a partition, and of a group.

use super::ages::Unread;
use super::commit::CommitHistory;
use crate::config::Policy;
use crate::model::{Millis, Status};

/// Which rule decided a partition's status.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Finding {
    Fine,
    OpenTransaction,
    /// One offset is unread, and it may be a transaction marker.
    PerhapsAMarker,
    Stalled,
    Stopped,
    Rewound,
    FallingBehind,
    /// Later than `max_lag_seconds`.
    TooLate,
    /// Later than its patience, and never seen to move.
    LateAndStill,
}

impl Finding {
    pub fn status(self) -> Status {
        match self {
            Self::Fine => Status::Ok,
            Self::Stalled => Status::Stall,
            Self::Stopped => Status::Stop,
            Self::Rewound => Status::Rewind,
            Self::OpenTransaction | Self::PerhapsAMarker | Self::FallingBehind | Self::TooLate | Self::LateAndStill => {
                Status::Warn
            }
        }
    }
}

pub struct Evidence<'a> {
    pub lag: i64,
    pub end: i64,
    pub stable: Option<i64>,
    pub unread: Unread,
    pub owned: bool,
    pub history: &'a CommitHistory,
}

/// The first rule that fits decides.
pub fn of_partition(evidence: &Evidence<'_>, policy: &Policy, now: Millis) -> Finding {
    let Evidence { lag, end, stable, unread, owned, history } = *evidence;
    if lag <= policy.allowed_lag || unread.first >= end {
        return Finding::Fine;
    }
    let stall_timeout = history.stall_timeout(policy);
    let older_than = |limit: Millis| unread.age.is_some_and(|age| age.least > limit);
    let blocked = stable == Some(unread.first);
    let finding = if history.is_overdue(stall_timeout) {
        match (end - unread.first == 1 && !unread.confirmed, owned) {
            (true, _) => Finding::PerhapsAMarker,
            (false, true) => Finding::Stalled,
            (false, false) => Finding::Stopped,
        }
    } else if history.is_rewound(stall_timeout, now) {
        return Finding::Rewound;
    } else if history.trend.is_rising(stall_timeout, now) {
        Finding::FallingBehind
    } else if !history.has_moved() && older_than(stall_timeout) {
        Finding::LateAndStill
    } else if policy.max_age.is_some_and(older_than) {
        Finding::TooLate
    } else {
        return Finding::Fine;
    };
    // The consumer cannot be blamed for what it is not allowed to read.
    if blocked { Finding::OpenTransaction } else { finding }
}

/// From the statuses of the partitions that have a commit.
pub fn of_group(partitions: impl Iterator<Item = Option<Status>>) -> Option<Status> {
    let worst = partitions.max_by_key(|&status| Status::severity(status))?;
    worst.map(|worst| if matches!(worst, Status::Ok | Status::Warn) { worst } else { Status::Err })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_is_as_bad_as_its_worst_partition_and_never_ok_by_default() {
        let [ok, warn, stop, rewind, err] =
            [Status::Ok, Status::Warn, Status::Stop, Status::Rewind, Status::Err].map(Some);
        for (partitions, expected) in [
            (&[][..], None),
            (&[ok, ok], ok),
            (&[ok, None], None),
            (&[None, warn, ok], warn),
            (&[stop, warn, None], err),
            (&[ok, rewind], err),
        ] {
            assert_eq!(of_group(partitions.iter().copied()), expected, "{partitions:?}");
        }
    }
}
