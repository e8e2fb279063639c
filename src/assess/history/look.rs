//! What one collection shows of a group's commits on a topic, once the lookups are done.

use crate::assess::age::{Estimate, TopicHistory, Wait, draw_together};
use crate::model::{Owners, PartitionLag, TopicLag};

/// A partition whose lag is known.
#[derive(Clone, Copy, Debug)]
pub struct Offsets {
    pub commit: i64,
    pub start: i64,
    pub end: i64,
}

impl Offsets {
    pub fn of(partition: &PartitionLag) -> Option<Self> {
        Some(Self { commit: partition.commit()?, start: partition.start().unwrap_or(0), end: partition.end()? })
    }

    pub fn lag(self) -> i64 {
        (self.end - self.commit).max(0)
    }

    /// The first offset that can still be read.
    pub fn next(self) -> i64 {
        self.commit.max(self.start)
    }
}

/// Why a consumer may be unable to move its commit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Obstacle {
    #[default]
    None,
    /// One offset is unread, and no record has been seen there.
    PerhapsAMarker,
    OpenTransaction,
}

/// One partition.
#[derive(Clone, Copy, Debug)]
pub struct Look {
    pub offsets: Offsets,
    pub is_signed: bool,
    /// What is left to read may be more than markers and aborted records.
    pub has_deliverable: bool,
    pub obstacle: Obstacle,
    pub wait: Wait,
}

impl Look {
    /// `None` if its lag is unknown. The partition must have its age.
    pub fn at(partition: &PartitionLag, topic: &TopicHistory) -> Option<Self> {
        let offsets = Offsets::of(partition)?;
        let number = partition.partition as usize;
        let log = topic.logs.get(number)?;
        let first = log.first_unread(offsets.next());
        let has_deliverable = first < offsets.end;
        let obstacle = match () {
            () if has_deliverable && log.stable() == Some(first) => Obstacle::OpenTransaction,
            () if offsets.end - first == 1 && !log.has_record_at(offsets.next()) => Obstacle::PerhapsAMarker,
            () => Obstacle::None,
        };
        let wait = if has_deliverable { topic.wait(number, first, partition.age()) } else { Wait::NONE };
        Some(Self { offsets, is_signed: partition.is_signed(), has_deliverable, obstacle, wait })
    }
}

/// Gives each partition the age of its oldest unread record.
pub fn add_ages(lag: &mut TopicLag, topic: &TopicHistory, owners: &Owners<'_>) {
    let mut estimates = Vec::new();
    for (index, partition) in lag.partitions_mut().iter_mut().enumerate() {
        let log = topic.logs.get(partition.partition as usize);
        let Some(unread) = Offsets::of(partition).and_then(|offsets| log?.unread(offsets.next())) else { continue };
        partition.set_age(unread.age);
        if let Some(age) = unread.age.filter(|age| age.most > 0) {
            let owner = owners.get(&partition.partition).map(|member| member.id.as_str());
            estimates.push(Estimate { index, owner, age, noise: unread.noise });
        }
    }
    if estimates.iter().any(|estimate| estimate.noise > 0) {
        draw_together(&mut estimates);
        estimates.into_iter().for_each(|estimate| lag.partitions_mut()[estimate.index].set_age(Some(estimate.age)));
    }
}
