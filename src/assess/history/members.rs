//! Who has joined and left a group. Polling misses some of it, so every count is a lower bound.

use crate::model::saved::{Resume, SavedMembers};
use crate::model::{Description, EventKind, EventLog, Member, Millis, Moment, Now, Timestamp};

const VISITS_KEPT: usize = 32;

/// In stall timeouts. Kubernetes waits up to five minutes between restarts.
const SHORT_VISIT: Millis = 5;

#[derive(Clone, Copy, Debug)]
struct Present {
    id_hash: u32,
    /// `None` if it was there when the watching began.
    joined: Option<Moment>,
}

/// A member that was seen to join, and to leave.
#[derive(Clone, Copy, Debug)]
struct Visit {
    joined: Moment,
    left: Moment,
}

#[derive(Debug, Default)]
pub struct Membership {
    /// Sorted. `None` until the group has been described.
    present: Option<Vec<Present>>,
    visits: Vec<Visit>,
    epoch: Option<i32>,
    changed_at: Option<Moment>,
    /// All joins that were seen.
    pub joins: u32,
    pub last_member_at: Option<Moment>,
    pub rebalancing_since: Option<Moment>,
    pub events: EventLog,
}

impl Membership {
    pub fn observe(&mut self, description: &Description, now: Moment) {
        let members = &description.members;
        self.rebalancing_since = description.state.is_rebalancing().then(|| self.rebalancing_since.unwrap_or(now));
        if !members.is_empty() {
            self.last_member_at = Some(now);
        }
        let epochs = std::mem::replace(&mut self.epoch, description.epoch).zip(description.epoch);
        let new_epochs = epochs.map_or(0, |(old, new)| new.saturating_sub(old).max(0) as u32);

        let earlier = self.present.take();
        let find = |among: &[Present], id_hash: u32| {
            among.binary_search_by_key(&id_hash, |member| member.id_hash).ok().map(|index| among[index])
        };
        let mut joined = 0;
        let mut present: Vec<Present> = members
            .iter()
            .map(id_hash)
            .map(|id_hash| match &earlier {
                None => Present { id_hash, joined: None },
                Some(earlier) => find(earlier, id_hash).unwrap_or_else(|| {
                    joined += 1;
                    Present { id_hash, joined: Some(now) }
                }),
            })
            .collect();
        present.sort_unstable_by_key(|member| member.id_hash);
        let mut left = 0;
        for gone in earlier.iter().flatten().filter(|member| find(&present, member.id_hash).is_none()) {
            left += 1;
            gone.joined.into_iter().for_each(|joined| self.add_visit(Visit { joined, left: now }));
        }
        self.present = Some(present);
        // In a group that was empty and is so again, it takes two epochs for a member to come and go.
        if joined + left == 0 && members.is_empty() {
            (joined, left) = (new_epochs / 2, new_epochs / 2);
            self.last_member_at = (joined > 0).then_some(now).or(self.last_member_at);
            (0..joined.min(VISITS_KEPT as u32)).for_each(|_| self.add_visit(Visit { joined: now, left: now }));
        }
        if joined + left > 0 || new_epochs > 0 && !members.is_empty() {
            self.count(joined, left, now);
        }
    }

    /// A commit has advanced since `previous_collection`. If no member was seen in that time, one came and went.
    pub fn observe_advance(&mut self, previous_collection: Moment, now: Moment) {
        // A consumer that uses assign() commits without ever being a member.
        // And one that was seen to leave since then has made the commit itself.
        if self.last_member_at.is_some_and(|at| at < previous_collection)
            && self.changed_at <= Some(previous_collection)
        {
            self.add_visit(Visit { joined: now, left: now });
            self.count(1, 1, now);
        }
    }

    fn add_visit(&mut self, visit: Visit) {
        if self.visits.len() == VISITS_KEPT {
            self.visits.remove(0);
        }
        self.visits.push(visit);
    }

    fn count(&mut self, joined: u32, left: u32, now: Moment) {
        self.changed_at = Some(now);
        self.joins = self.joins.saturating_add(joined);
        self.events.add(now, EventKind::MembersChanged { joined, left, lasting: 0 });
    }

    pub fn has_members(&self) -> bool {
        self.present.as_ref().is_some_and(|present| !present.is_empty())
    }

    pub fn joins_since(&self, since: Moment) -> u32 {
        let present = self.present.iter().flatten().filter_map(|member| member.joined);
        present.chain(self.visits.iter().map(|visit| visit.joined)).filter(|&joined| joined >= since).count() as u32
    }

    pub fn changed_within(&self, span: Millis, now: Moment) -> bool {
        self.changed_at.is_some_and(|at| now - at < span)
    }

    /// Whether members have kept joining since `since`, and one of them has lately left after a short stay.
    pub fn is_crashing(&self, since: Moment, stall_timeout: Millis, now: Moment) -> bool {
        let short = stall_timeout.saturating_mul(SHORT_VISIT);
        let counts =
            |visit: &Visit| visit.joined >= since && visit.left - visit.joined < short && now - visit.left < short;
        self.visits.iter().any(counts) && self.joins_since(since) > 1
    }
}

impl Membership {
    pub fn save(&self, now: Now) -> SavedMembers {
        let time = |moment: Option<Moment>| moment.map(|moment| now.wall_at(moment));
        SavedMembers {
            present: self
                .present
                .as_ref()
                .map(|present| present.iter().map(|it| (it.id_hash, time(it.joined))).collect()),
            visits: self.visits.iter().map(|visit| (now.wall_at(visit.joined), now.wall_at(visit.left))).collect(),
            joins: self.joins,
            changed_at: time(self.changed_at),
            last_member_at: time(self.last_member_at),
            rebalancing_since: time(self.rebalancing_since),
            events: self.events.save(now),
        }
    }

    pub fn restore(saved: SavedMembers, resume: Resume) -> Self {
        let moment = |time| resume.moment(time);
        let member = |(id_hash, joined): (u32, Option<Timestamp>)| Present { id_hash, joined: joined.map(moment) };
        let visits = saved
            .visits
            .into_iter()
            .take(VISITS_KEPT)
            .map(|(joined, left)| Visit { joined: moment(joined), left: moment(left) });
        Self {
            present: saved.present.map(|present| present.into_iter().map(member).collect()),
            visits: visits.collect(),
            epoch: None,
            changed_at: saved.changed_at.map(moment),
            joins: saved.joins,
            last_member_at: saved.last_member_at.map(moment),
            rebalancing_since: saved.rebalancing_since.map(moment),
            events: EventLog::restore(saved.events, resume),
        }
    }
}

fn id_hash(member: &Member) -> u32 {
    crc32fast::hash(member.id.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::GroupType;

    #[test]
    fn the_epoch_shows_members_that_came_and_went_unseen() {
        let mut membership = Membership::default();
        for (second, epoch) in [(0, 7), (15, 7), (30, 9), (45, 13)] {
            membership.observe(&Description::empty(GroupType::Consumer).at_epoch(epoch), Moment(1000 * second));
        }
        assert_eq!((membership.joins, membership.events.counts().member_changes), (3, 6));
        assert!(membership.is_crashing(Moment(0), 120_000, Moment(45_000)));
    }
}
