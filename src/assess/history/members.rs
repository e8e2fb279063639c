//! Who has joined and left a group. Polling misses some of it, so every count is a lower bound.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::model::{Description, EventKind, EventLog, Member, Millis, Moment};

const VISITS_KEPT: usize = 32;

/// In stall timeouts. Kubernetes waits up to five minutes between restarts.
const SHORT_VISIT: Millis = 5;

#[derive(Clone, Copy, Debug)]
struct Present {
    id_hash: u64,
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
        let epoch = members.iter().filter_map(|member| Some(member.reconciliation.as_ref()?.target_epoch)).max();
        let new_epoch = std::mem::replace(&mut self.epoch, epoch).zip(epoch).is_some_and(|(old, new)| old != new);

        let earlier = self.present.take();
        let find = |among: &[Present], id_hash: u64| {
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
        if joined + left > 0 || new_epoch {
            self.count(joined, left, now);
        }
    }

    /// A commit has advanced since `previous_collection`. If no member was seen in that time, one came and went.
    pub fn observe_advance(&mut self, previous_collection: Moment, now: Moment) {
        // A consumer that uses assign() commits without ever being a member.
        if self.last_member_at.is_some_and(|at| at < previous_collection) {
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
        self.events.add(now, EventKind::MembersChanged { joined, left, until: now });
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

fn id_hash(member: &Member) -> u64 {
    let mut hasher = DefaultHasher::new();
    member.id.hash(&mut hasher);
    hasher.finish()
}
