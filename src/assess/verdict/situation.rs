//! All that the verdict on one group and topic rests on.

use crate::assess::evidence::pace::Pace;
use crate::assess::history::{CommitHistory, GroupTopicHistory, Membership, Sample, View, from, has_owner};
use crate::model::{GroupReport, Millis, Moment, Owners, TopicLag};

pub struct Situation<'a> {
    pub group: &'a GroupReport,
    /// On any of its topics.
    pub has_commits: bool,
    pub membership: &'a Membership,
    /// When the group last had a member, or a consumer moved one of its commits.
    pub last_alive_at: Option<Moment>,
    /// With the ages of its partitions.
    pub lag: &'a TopicLag,
    pub owners: &'a Owners<'a>,
    pub kept: &'a GroupTopicHistory,
    pub series: View<'a>,
    /// How long before their arrival the topic's records are stamped.
    pub skew: Millis,
    /// The waits rest on more than timestamps.
    pub are_waits_checked: bool,
    /// The brokers' `offsets.retention.minutes`, if it is known.
    pub offsets_retention: Option<Millis>,
    pub now: Moment,
}

impl Situation<'_> {
    /// Every commit and log end could be read.
    pub fn is_whole(&self) -> bool {
        self.kept.news.is_whole
    }

    /// Those that could be read.
    pub fn commits(&self) -> impl Iterator<Item = &CommitHistory> + Clone {
        self.kept.commits.iter().filter(|commit| commit.was_read_at(self.now))
    }

    pub fn all_keep_pace(&self) -> bool {
        self.kept.commits.iter().all(CommitHistory::keeps_pace)
    }

    pub fn has_halted(&self) -> bool {
        self.kept.commits.worst_pace() >= Pace::Halted
    }

    pub fn is_owned(&self, commit: &CommitHistory) -> bool {
        self.group.members_hidden || has_owner(self.owners, &self.lag.topic, commit.partition)
    }

    /// The samples at commits after a moment, or all.
    pub fn commits_after(&self, moment: Option<Moment>) -> &[Sample] {
        moment.map_or(self.series.commits(), |moment| from(self.series.commits(), moment + 1))
    }

    /// After a gap, records have waited for it too. The group gets as long again to read them, up to a stall timeout.
    pub fn is_just_after_gap(&self) -> bool {
        self.kept.gap.as_ref().is_some_and(|gap| self.now - gap.to < (gap.to - gap.from).min(self.kept.stall_timeout()))
    }
}
