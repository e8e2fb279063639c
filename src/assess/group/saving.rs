//! What is saved of a group, and how soon.

use super::GroupHistory;
use crate::assess::forecast::Sizer;
use crate::assess::group_topic::GroupTopic;
use crate::assess::group_topics::GroupTopics;
use crate::assess::history::Membership;
use crate::assess::output::OutputHistory;
use crate::assess::watched::Watched;
use crate::model::saved::{Resume, SavedGroup};
use crate::model::{EventCounts, GroupReport, Now};

/// How soon a change must be saved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// Nothing but the time has changed.
    #[default]
    None,
    Routine,
    /// A verdict has changed.
    Verdict,
    /// A counter has risen. Prometheus would take a drop after a restart for a reset.
    Counter,
}

/// What must be saved at once when it changes.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Essentials {
    counts: i64,
    verdicts: u64,
}

impl GroupHistory {
    pub(super) fn note_changes(&mut self, group: &GroupReport) {
        let total = |EventCounts { skipped_offsets, reset_offsets, member_changes, rewinds, vanished }| {
            [skipped_offsets, reset_offsets, member_changes, rewinds, vanished].into_iter().fold(0, i64::wrapping_add)
        };
        let logs = group.topics.iter().map(|lag| &lag.events).chain([&group.member_events]);
        let verdicts = group.topics.iter().filter_map(|lag| Some((lag.verdict.status?, lag.verdict.cause?)));
        let essentials = Essentials {
            counts: logs.map(|log| total(log.counts())).fold(0, i64::wrapping_add),
            verdicts: verdicts.fold(
                group.application.as_ref().map_or(0, |it| 1 + it.condition as u64),
                |hash: u64, (status, cause)| hash.wrapping_mul(1009).wrapping_add(status as u64 * 100 + cause as u64),
            ),
        };
        self.unsaved = self.unsaved.max(match std::mem::replace(&mut self.essentials, essentials) {
            before if before.counts != essentials.counts => Urgency::Counter,
            before if before.verdicts != essentials.verdicts => Urgency::Verdict,
            _ if group.topics.iter().any(|lag| lag.notes.ending.is_some()) => Urgency::Verdict,
            _ if self.topics.awake.iter().any(GroupTopic::is_active) => Urgency::Routine,
            _ => Urgency::None,
        });
    }

    /// Without what the cluster's history holds.
    pub fn save(&self, now: Now) -> SavedGroup {
        SavedGroup {
            saved_at: now.wall,
            watched_since: self.watched_since.map(|since| now.wall_at(since)),
            last_move_at: self.last_move_at.map(|at| now.wall_at(at)),
            coordinator: self.coordinator,
            members: self.membership.save(now),
            member_capacity: self.sizer.measured_capacity(),
            topics: self.topics.map(|topic| topic.save(now)),
            kind: self.kind,
            output: self.output.as_ref().map(|history| Box::new(history.save(now))),
            ..SavedGroup::default()
        }
    }

    pub fn restore(mut saved: SavedGroup, name: &str, watched: &mut Watched, resume: Resume) -> Self {
        let mut output = saved.output.map(|saved| Box::new(OutputHistory::restore(*saved, resume)));
        OutputHistory::declare(&mut output, name, &watched.rules);
        saved.topics.retain(|topic| watched.scope.topics.allows(&topic.name));
        let topics = saved.topics.into_iter().map(|topic| {
            let policy = watched.policy(name, &topic.name);
            GroupTopic::restore(topic, policy, resume)
        });
        Self {
            membership: Membership::restore(saved.members, resume),
            sizer: Sizer::restored(saved.member_capacity),
            read_at: resume.moment(saved.saved_at),
            coordinator: saved.coordinator,
            kind: saved.kind,
            output,
            watched_since: saved.watched_since.map(|since| resume.moment(since)),
            last_move_at: saved.last_move_at.map(|at| resume.moment(at)),
            topics: GroupTopics::of(topics.collect()),
            ..Self::default()
        }
    }
}
