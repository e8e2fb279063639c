//! When Kafka may forget the first of a group's commits.
//!
//! Kafka does not tell when a commit was made. A client may send the same offset again and again, which restarts the
//! clock unseen. So the count starts at the last change that was seen, which gives the earliest possible time.

use crate::assess::history::{CommitHistory, GroupTopicHistory};
use crate::assess::thresholds::PROVEN_YOUNGER_AFTER;
use crate::model::{Description, GroupReport, GroupType, Millis, Moment, TopicLag};

/// What starts Kafka's clock for the commits on one topic.
#[derive(Clone, Copy, PartialEq)]
enum Clock {
    /// The last member leaving. A reset of the offsets does not restart it.
    Group,
    /// Each partition's own last commit.
    Commit,
}

/// What has been seen of a group's life.
#[derive(Clone, Copy)]
pub struct Life {
    pub last_member_at: Option<Moment>,
    pub last_move_at: Option<Moment>,
    /// How long before it was seen the last move may have happened.
    pub move_unseen_for: Millis,
    /// The group did not exist when the watching began.
    pub is_new: bool,
}

#[derive(Debug, Default)]
pub struct Expiry {
    /// Since when some commits have been able to expire.
    possible_since: Option<Moment>,
}

impl Life {
    pub fn last_alive_at(self) -> Option<Moment> {
        self.last_move_at.max(self.last_member_at)
    }

    /// Whether Kafka's clock runs for some of the group's commits, and something shows since when.
    pub fn may_expire(self, group: &GroupReport) -> bool {
        let has_age = self.is_new || self.last_alive_at().is_some();
        let runs = |description: &Description| group.topics.iter().any(|lag| clock(description, lag).is_some());
        has_age && group.description.as_ref().is_some_and(runs)
    }

    /// `None` if nothing has shown how old the commit is.
    fn clock_start(self, clock: Clock, commit: &CommitHistory, now: Moment) -> Option<Moment> {
        let seen_at = commit.samples.latest()?.at;
        match clock {
            Clock::Group => self.last_member_at,
            Clock::Commit if commit.has_moved() || self.is_new => Some(seen_at + -self.move_unseen_for),
            // It is older than the watching, and most likely than the record that it waits at.
            Clock::Commit => self.last_alive_at().map(|_| seen_at.min(now + -commit.wait())),
        }
    }
}

impl Expiry {
    pub fn observe(&mut self, group: &GroupReport, life: Life, now: Moment) {
        if group.description.is_some() {
            self.possible_since = life.may_expire(group).then(|| self.possible_since.unwrap_or(now));
        }
    }

    pub fn is_possible(&self) -> bool {
        self.possible_since.is_some()
    }

    /// The time left, if `retention` is known. It also notes in each of `kept`, which is in step with the group's topics,
    /// since when the clock has run for records that wait.
    pub fn count_down<'a>(
        &self,
        group: &GroupReport,
        kept: impl Iterator<Item = &'a mut GroupTopicHistory>,
        life: Life,
        retention: Option<Millis>,
        now: Moment,
    ) -> Option<Millis> {
        let description = group.description.as_ref()?;
        let mut starts = Vec::new();
        for (lag, kept) in group.topics.iter().zip(kept) {
            kept.expiring_since = None;
            let Some(clock) = clock(description, lag).filter(|_| self.is_possible()) else { continue };
            let start = |commit: &CommitHistory| life.clock_start(clock, commit, now);
            starts.extend(kept.commits.iter().filter_map(start));
            kept.expiring_since = kept.commits.iter().filter(|commit| commit.unread() > 0).filter_map(start).min();
        }
        let retention = retention.filter(|_| !starts.is_empty())?;
        let possible_since = self.possible_since?;
        let last_sign_of_life = life.last_alive_at().filter(|_| description.members.is_empty());
        let may_be_true = |&time: &Moment| now - time.max(possible_since) < PROVEN_YOUNGER_AFTER;
        // A commit that has outlived its time was sent again, at the latest when the group was last alive.
        let expiry =
            |start| [Some(start), last_sign_of_life].into_iter().flatten().map(|it| it + retention).find(may_be_true);
        let earliest = starts.into_iter().filter_map(expiry).min()?;
        Some((earliest - now).max(0))
    }
}

/// `None` while Kafka keeps the commits.
fn clock(description: &Description, lag: &TopicLag) -> Option<Clock> {
    match description.group_type {
        _ if lag.partitions.is_empty() => None,
        GroupType::Share | GroupType::Outside(_) => None,
        _ if !description.members.is_empty() => lag.unsubscribed.then_some(Clock::Commit),
        GroupType::Classic if !description.only_commits => Some(Clock::Group),
        GroupType::Classic | GroupType::Consumer | GroupType::Streams => Some(Clock::Commit),
    }
}
