//! What is asked and learned of groups between two collections.

use super::History;
use crate::assess::thresholds::MIN_STALL_TIMEOUT;
use crate::model::{BrokerId, Description, Moment, Name, TopicCommits};

impl History {
    /// The groups whose members are worth asking for between collections, with their coordinators. A member that
    /// crashes may be there for only a few seconds. The latest trouble comes first.
    pub fn groups_to_poll(&self) -> Vec<(Name, BrokerId)> {
        let suspects = self.groups.iter().filter_map(|(name, history)| {
            Some((history.suspicious_wait(self.observed.moment)?, name, history.coordinator?))
        });
        let mut suspects: Vec<_> = suspects.collect();
        suspects.sort_unstable();
        suspects.into_iter().map(|(_, name, coordinator)| (name.clone(), coordinator)).collect()
    }

    /// Tells whether a stopped group is starting. Its commits are then worth a look, before it replaces them.
    pub fn learn_members(&mut self, group: &str, description: &Description, now: Moment) -> bool {
        let Some(history) = self.groups.get_mut(group) else { return false };
        let empty_since = history.membership.last_member_at.filter(|&at| at < self.judged.moment);
        history.membership.observe(description, now);
        let Some(since) = empty_since.filter(|_| history.membership.has_members()) else { return false };
        if now - since >= MIN_STALL_TIMEOUT {
            history.membership.restarted_at = Some(now).into();
        }
        true
    }

    /// For a group that is starting. Tells whether a collection is needed at once: the group's first commit would hide
    /// a reset, or the loss of records that were deleted just now.
    pub fn learn_first_commits(&mut self, group: &str, commits: &[TopicCommits], now: Moment) -> bool {
        let Some(history) = self.groups.get_mut(group) else { return false };
        let was_reset = history.has_lost_signature(commits);
        if was_reset {
            history.membership.moved_while_empty_at = Some(now).into();
        }
        was_reset || history.membership.restarted_at.get() == Some(now)
    }
}
