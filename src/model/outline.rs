//! As much of each group as the search for shared causes needs. Shards send these to each other, so they stay small.
//!
//! Shards of two releases run side by side during an upgrade. So a new field needs a default.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{BrokerId, Millis, Moment, Name, SharedCause, SymptomKind};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// What one collection of one shard showed.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct ShardOutline {
    pub observed: Moment,
    /// Sorted by name.
    pub groups: Vec<GroupOutline>,
    pub episodes: Vec<EpisodeOutline>,
    /// Partitions of `__consumer_offsets` that refuse commits. Only the shard that reads that topic knows.
    pub offsets_under_minimum: Option<usize>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct GroupOutline {
    pub name: Name,
    pub coordinator: Option<BrokerId>,
    #[serde(skip_serializing_if = "is_default")]
    pub period: Millis,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_alive_at: Option<Moment>,
    #[serde(skip_serializing_if = "is_default")]
    pub health: Health,
    /// An incident has opened in this collection.
    #[serde(skip_serializing_if = "is_default")]
    pub has_new_trouble: bool,
    /// Its trouble is put down to a writer.
    #[serde(skip_serializing_if = "is_default")]
    pub is_flooded: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trouble: Option<Box<Trouble>>,
    /// On any of its healthy partitions, it has committed records that it read after this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_at: Option<Moment>,
    /// The same for each leader and each host of those partitions.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub read_in: Vec<(Place, Moment)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub writer: Option<Box<Writer>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    #[default]
    Well,
    Recovering,
    EarlySigns,
    /// By its verdict, or because it cannot be read.
    Bad,
}

/// Where a partition is read from, committed to, or read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(untagged)]
pub enum Place {
    Broker(BrokerId),
    Host(Name),
}

impl Place {
    pub fn name(&self) -> Name {
        match self {
            Self::Broker(id) => id.to_string().into(),
            Self::Host(address) => address.clone(),
        }
    }
}

/// The places of some partitions.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Spread {
    #[default]
    Nowhere,
    Only(Place),
    /// There are several, or one is not known.
    Scattered,
}

/// A group's symptoms over all its topics: the one that tells most, and then the first.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Trouble {
    pub kind: SymptomKind,
    /// It began between these two.
    pub earliest: Moment,
    pub latest: Moment,
    pub is_confirmed: bool,
    /// Those that show this kind of symptom, by topic.
    pub partitions: Vec<(Name, Vec<i32>)>,
    pub leaders: Spread,
    pub hosts: Spread,
    /// It has members, or has never needed any.
    pub has_consumers: bool,
    /// As [`GroupOutline::read_at`], for the member that has the first of those partitions.
    pub owner_read_at: Option<Moment>,
}

/// A group that is known to write.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Writer {
    pub outputs: Vec<Name>,
    /// Those that others write.
    pub inputs: Vec<Name>,
    pub has_silent_inputs: bool,
    /// It has an alert of its own, or is not meant to run.
    pub is_stopped: bool,
    /// The first writer in the chain that starves it.
    pub starved_by: Option<Name>,
    /// When the incident opened whose backlog it works off.
    pub behind_since: Option<Moment>,
    pub recovered_at: Option<Moment>,
}

/// A shared cause, and its groups on all shards.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct EpisodeOutline {
    pub cause: Arc<SharedCause>,
    /// It rises when a culprit is found or lost.
    pub revision: u32,
    pub onset: Moment,
    pub members: Vec<Name>,
}

impl ShardOutline {
    /// Puts another shard's moments on our clock, which is so far ahead of its own.
    pub fn shift(&mut self, by: Millis) {
        let shift = |moment: &mut Moment| *moment = *moment + by;
        shift(&mut self.observed);
        self.episodes.iter_mut().map(|episode| &mut episode.onset).for_each(shift);
        for group in &mut self.groups {
            group.last_alive_at.iter_mut().chain(&mut group.read_at).for_each(shift);
            group.read_in.iter_mut().map(|(_, at)| at).for_each(shift);
            if let Some(Trouble { earliest, latest, owner_read_at, .. }) = group.trouble.as_deref_mut() {
                [earliest, latest].into_iter().chain(owner_read_at).for_each(shift);
            }
            if let Some(Writer { behind_since, recovered_at, .. }) = group.writer.as_deref_mut() {
                behind_since.iter_mut().chain(recovered_at).for_each(shift);
            }
        }
    }
}
