//! What the other shards have seen, and how all come to call a cause by the same name.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use super::episode::{Changes, Episode};
use super::scene::Scene;
use crate::assess::thresholds::SHARD_REMEMBERED;
use crate::model::outline::{EpisodeOutline, Health, ShardOutline};
use crate::model::{Millis, Moment, Name};

#[derive(Default)]
pub struct Peers {
    /// 0 if this process asks no other.
    pub count: usize,
    heard: BTreeMap<u32, Heard>,
}

struct Heard {
    outline: ShardOutline,
    /// Of its collection, on its own clock.
    observed: Moment,
}

impl Peers {
    /// Our clock is `ahead` of that shard's.
    pub fn learn(&mut self, shard: u32, mut outline: ShardOutline, ahead: Millis) {
        let observed = outline.observed;
        if self.heard.get(&shard).is_none_or(|heard| heard.observed != observed) {
            outline.shift(ahead);
            self.heard.insert(shard, Heard { outline, observed });
        }
    }

    pub fn outlines(&self) -> impl Iterator<Item = &ShardOutline> {
        self.heard.values().map(|heard| &heard.outline)
    }

    pub fn are_some_unheard(&self) -> bool {
        self.heard.len() < self.count
    }

    /// After each collection.
    pub fn age(&mut self, now: Moment) {
        self.heard.retain(|_, heard| now - heard.outline.observed < SHARD_REMEMBERED);
        for group in self.heard.values_mut().flat_map(|heard| &mut heard.outline.groups) {
            group.has_new_trouble = false;
        }
    }
}

/// Takes up an episode of another shard, or brings our own in line with it.
pub fn agree(
    episodes: &mut Vec<Episode>,
    theirs: &EpisodeOutline,
    scene: &Scene<'_>,
    released: &BTreeSet<Name>,
    changes: &mut Changes,
) {
    let known = episodes.iter().position(|episode| episode.is_same_as(theirs));
    let mut episode = match known.map(|index| (index, episodes[index].compare(theirs))) {
        Some((_, Ordering::Greater)) => return,
        Some((index, Ordering::Equal)) => episodes.remove(index),
        Some((index, Ordering::Less)) => {
            changes.unsaved.extend(episodes.remove(index).members.into_keys());
            Episode::adopt(theirs, scene.now.moment)
        }
        None => Episode::adopt(theirs, scene.now.moment),
    };
    episode.catch_up_with(theirs);
    for name in theirs.members.iter().filter(|name| scene.health(name) > Health::Well && !released.contains(*name)) {
        if episodes.iter().chain([&episode]).all(|other| !other.members.contains_key(name)) {
            episode.add(name.clone());
            changes.unsaved.push(name.clone());
        }
    }
    episodes.push(episode);
}
