//! The status of a partition, and of a group.

use crate::assess::age::Unread;
use crate::assess::history::{CommitHistory, Offsets};
use crate::config::Policy;
use crate::model::{Finding, Level, Millis, Moment, Position, Status, Verdict};

/// A finding, and when its trouble began.
#[derive(Clone, Copy, Debug)]
pub struct Trouble {
    pub finding: Finding,
    pub onset: Moment,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    Nobody,
    Member,
    /// It is working through a backlog on another partition, and consumers take partitions in turn.
    BusyElsewhere,
}

pub struct Evidence<'a> {
    pub offsets: Offsets,
    pub stable: Option<i64>,
    pub unread: Unread,
    pub owner: Owner,
    pub history: &'a CommitHistory,
    /// How far our wall clock has been set forward since the commit was first seen.
    pub clock_gain: Millis,
}

/// The first rule that fits decides.
pub fn of_partition(evidence: &Evidence<'_>, policy: &Policy, now: Moment) -> Option<Trouble> {
    let Evidence { offsets, stable, unread, owner, history, clock_gain } = *evidence;
    if history.position == Position::Overwritten {
        return Some(Trouble { finding: Finding::CommitPastEnd, onset: history.samples.latest()?.at });
    }
    let waiting_since = history.waiting_since()?;
    let stall_timeout = history.habit.stall_timeout(policy);
    let older_than = |limit: Millis| unread.age.is_some_and(|age| age.least > limit);
    let (finding, onset) = if history.waited() > stall_timeout && owner != Owner::BusyElsewhere {
        let finding = match owner {
            _ if offsets.end - unread.first == 1 && !unread.confirmed => Finding::PerhapsAMarker,
            Owner::Member => Finding::Stalled,
            _ => Finding::Stopped,
        };
        (finding, waiting_since)
    } else if let Some(at) = history.rewound_at(stall_timeout, now) {
        return Some(Trouble { finding: Finding::Rewound, onset: at });
    } else if let Some(onset) = history.trend.as_ref().and_then(|trend| trend.rising_since()) {
        (Finding::FallingBehind, onset)
    } else if history.position == Position::Unproven && older_than(stall_timeout + clock_gain) {
        (Finding::LateAndStill, waiting_since)
    } else if policy.max_age.is_some_and(older_than) {
        (Finding::TooLate, now + -unread.age?.likely)
    } else {
        return None;
    };
    // The consumer cannot be blamed for what it is not allowed to read.
    let blocked = stable == Some(unread.first) && unread.first < offsets.end;
    Some(Trouble { finding: if blocked { Finding::OpenTransaction } else { finding }, onset })
}

/// For ordering. Not knowing is worse than OK, and better than knowing of trouble.
pub fn severity(status: Option<Status>) -> u8 {
    match status {
        Some(Status::Ok) => 0,
        None => 1,
        Some(Status::Warn) => 2,
        Some(_) => 3,
    }
}

/// A partition's status in the words for groups.
pub fn widened(status: Status) -> Status {
    if matches!(status, Status::Ok | Status::Warn) { status } else { Status::Err }
}

/// The verdict of the worst part. What cannot be read is worse than what is being watched.
pub fn worst(verdicts: impl Iterator<Item = Verdict>) -> Verdict {
    let rank = |verdict: &Verdict| {
        let level: Option<Level> = verdict.alert.map(|alert| alert.level);
        (severity(verdict.status), !verdict.watching, level, verdict.cause.is_some())
    };
    verdicts.max_by_key(rank).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_is_as_bad_as_its_worst_topic_and_never_ok_by_default() {
        let [ok, warn, err] = [Status::Ok, Status::Warn, Status::Err]
            .map(|status| Verdict { status: Some(status), ..Verdict::default() });
        let (unknown, watching) = (Verdict::default(), Verdict { watching: true, ..Verdict::default() });
        for (topics, expected) in [
            (&[][..], unknown),
            (&[ok, ok], ok),
            (&[ok, unknown], unknown),
            (&[watching, ok], watching),
            (&[unknown, watching], unknown),
            (&[unknown, warn, ok], warn),
            (&[err, warn, watching], err),
        ] {
            assert_eq!(worst(topics.iter().copied()), expected, "{topics:?}");
        }
    }
}
