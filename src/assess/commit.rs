//! What is remembered of one group's commits on one partition.

use std::num::NonZero;

use super::trend::Trend;
use crate::config::Policy;
use crate::model::{Millis, Sighting, Sightings};

const LEAST_PATIENCE: Millis = 2 * 60_000;
pub const MOST_PATIENCE: Millis = 15 * 60_000;
const WAITS_KEPT: usize = 5;

#[derive(Debug, Default)]
pub struct CommitHistory {
    pub partition: i32,
    pub sightings: Sightings,
    pub trend: Trend,
    seen_at: Millis,
    waiting: bool,
    /// From the later of the last change and the first sight of lag, to `seen_at`.
    waited: Millis,
    /// The latest first, in milliseconds.
    waits: [u32; WAITS_KEPT],
    waits_seen: u8,
    rewound_at: Option<NonZero<Millis>>,
}

impl CommitHistory {
    pub fn new(partition: i32) -> Self {
        Self { partition, ..Self::default() }
    }

    /// `previous_collection` tells whether this commit was missed, as in an outage.
    pub fn observe(&mut self, sighting: Sighting, behind: bool, new_coordinator: bool, previous_collection: Millis) {
        let now = sighting.at;
        // What kept us from seeing the commit most likely kept the consumer from moving it.
        if self.waiting && self.seen_at >= previous_collection {
            self.waited += (now - self.seen_at).max(0);
        }
        self.seen_at = now;
        let last = self.sightings.latest().map(|last| last.offset);
        if last != Some(sighting.offset) {
            if let Some(last) = last {
                self.finish_wait();
                // A new coordinator answers from its own high watermark, which can trail the old one's for a moment.
                let rewound = sighting.offset < last && !new_coordinator;
                self.rewound_at = if rewound { NonZero::new(now) } else { self.rewound_at };
            }
            self.sightings = self.sightings.and(sighting);
        }
        if behind {
            self.waiting = true;
        } else {
            self.catch_up();
        }
    }

    /// Nothing is left to read.
    pub fn catch_up(&mut self) {
        if self.waiting {
            self.finish_wait();
        }
        self.rewound_at = None;
    }

    fn finish_wait(&mut self) {
        self.waits.rotate_right(1);
        self.waits[0] = self.waited.min(MOST_PATIENCE) as u32;
        (self.waiting, self.waited) = (false, 0);
        self.waits_seen = self.waits_seen.saturating_add(1);
    }

    pub fn patience(&self, policy: &Policy) -> Millis {
        policy.stall_after.unwrap_or_else(|| match self.waits_seen {
            0 | 1 => MOST_PATIENCE,
            _ => (2 * Millis::from(self.waits.into_iter().max().unwrap_or(0))).clamp(LEAST_PATIENCE, MOST_PATIENCE),
        })
    }

    pub fn is_overdue(&self, patience: Millis) -> bool {
        self.waited > patience
    }

    pub fn is_rewound(&self, patience: Millis, now: Millis) -> bool {
        let last_change = self.sightings.latest().map(|last| last.at);
        // Without a limit, `stall_after: never` would make one rewind last for good.
        self.rewound_at
            .map(NonZero::get)
            .is_some_and(|at| last_change == Some(at) || now - at < patience.min(MOST_PATIENCE))
    }

    pub fn has_moved(&self) -> bool {
        self.sightings.show_movement()
    }
}
