//! The probe's records that are under way.

use std::collections::BTreeMap;

use crate::model::{BrokerId, Moment};

/// Past it, the oldest are forgotten, and count as neither received nor lost.
const MOST_OPEN: usize = 20_000;

#[derive(Clone, Copy, Debug)]
pub struct Record {
    pub partition: i32,
    /// The leader when it was sent.
    pub broker: BrokerId,
    pub sent_at: Moment,
    pub acknowledged_at: Option<Moment>,
    pub is_received: bool,
}

#[derive(Default)]
pub struct Ledger {
    next: u64,
    open: BTreeMap<u64, Record>,
}

impl Ledger {
    /// Returns its number.
    pub fn send(&mut self, partition: i32, broker: BrokerId, now: Moment) -> u64 {
        if self.open.len() == MOST_OPEN {
            self.open.pop_first();
        }
        self.next += 1;
        self.open
            .insert(self.next, Record { partition, broker, sent_at: now, acknowledged_at: None, is_received: false });
        self.next
    }

    pub fn acknowledge(&mut self, number: u64, now: Moment) -> Option<Record> {
        self.change(number, |record| record.acknowledged_at.replace(now).is_none())
    }

    /// `None` for a second copy.
    pub fn receive(&mut self, number: u64) -> Option<Record> {
        self.change(number, |record| !std::mem::replace(&mut record.is_received, true))
    }

    /// The two halves come in either order.
    fn change(&mut self, number: u64, is_news: impl FnOnce(&mut Record) -> bool) -> Option<Record> {
        let record = self.open.get_mut(&number)?;
        let changed = is_news(record).then_some(*record)?;
        if changed.is_received && changed.acknowledged_at.is_some() {
            self.open.remove(&number);
        }
        Some(changed)
    }

    pub fn fail(&mut self, number: u64) -> Option<Record> {
        self.open.remove(&number)
    }

    /// What was acknowledged before that record was sent lies before it in the log, so no wait would bring it back.
    pub fn take_lost_before(&mut self, received: Record) -> Vec<Record> {
        let is_lost = |_: &u64, record: &mut Record| {
            record.partition == received.partition && record.acknowledged_at.is_some_and(|at| at < received.sent_at)
        };
        self.open.extract_if(.., is_lost).map(|(_, record)| record).collect()
    }

    pub fn open(&self) -> impl Iterator<Item = &Record> {
        self.open.values()
    }

    pub fn forget(&mut self) {
        self.open.clear();
    }
}
