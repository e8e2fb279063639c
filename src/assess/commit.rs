//! What is remembered of one group's commits on one partition.

use std::num::NonZero;

use super::trend::Trend;
use crate::config::Policy;
use crate::model::{CommitSample, CommitSamples, Millis};

const MIN_STALL_TIMEOUT: Millis = 2 * 60_000;
pub const MAX_STALL_TIMEOUT: Millis = 15 * 60_000;
const WAITS_KEPT: usize = 5;

#[derive(Debug, Default)]
pub struct CommitHistory {
    pub partition: i32,
    pub samples: CommitSamples,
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
    pub fn observe(&mut self, sample: CommitSample, behind: bool, new_coordinator: bool, previous_collection: Millis) {
        let now = sample.at;
        // What kept us from seeing the commit most likely kept the consumer from moving it.
        if self.waiting && self.seen_at >= previous_collection {
            self.waited += (now - self.seen_at).max(0);
        }
        self.seen_at = now;
        let last = self.samples.latest().map(|last| last.offset);
        if last != Some(sample.offset) {
            if let Some(last) = last {
                self.finish_wait();
                // A new coordinator answers from its own high watermark, which can trail the old one's for a moment.
                let rewound = sample.offset < last && !new_coordinator;
                self.rewound_at = if rewound { NonZero::new(now) } else { self.rewound_at };
            }
            self.samples = self.samples.and(sample);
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
        self.waits[0] = self.waited.min(MAX_STALL_TIMEOUT) as u32;
        (self.waiting, self.waited) = (false, 0);
        self.waits_seen = self.waits_seen.saturating_add(1);
    }

    pub fn stall_timeout(&self, policy: &Policy) -> Millis {
        policy.stall_after.unwrap_or_else(|| match self.waits_seen {
            0 | 1 => MAX_STALL_TIMEOUT,
            _ => (2 * Millis::from(self.waits.into_iter().max().unwrap_or(0)))
                .clamp(MIN_STALL_TIMEOUT, MAX_STALL_TIMEOUT),
        })
    }

    pub fn is_overdue(&self, stall_timeout: Millis) -> bool {
        self.waited > stall_timeout
    }

    pub fn is_rewound(&self, stall_timeout: Millis, now: Millis) -> bool {
        let last_change = self.samples.latest().map(|last| last.at);
        // Without a limit, `stall_after: never` would make one rewind last for good.
        self.rewound_at
            .map(NonZero::get)
            .is_some_and(|at| last_change == Some(at) || now - at < stall_timeout.min(MAX_STALL_TIMEOUT))
    }

    pub fn has_moved(&self) -> bool {
        self.samples.show_movement()
    }
}
