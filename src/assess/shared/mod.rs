//! Looks across the groups once each is judged, and finds the trouble that they have for one reason.
//!
//! ```text
//! outline       wave                  suspect                          episode
//! a group's ->  those that began  ->  a broker, a coordinator, a   ->  who joins, when it has ended,
//! symptoms      together              host, or nobody                  and who pages alone then
//! ```
//!
//! `upstream` needs no wave: it follows what groups write. Each shard does all of this for the groups of all shards,
//! and marks its own.

mod case;
mod episode;
mod outline;
mod peers;
mod scene;
mod suspect;
mod upstream;
mod wave;

use std::collections::BTreeSet;
use std::sync::Arc;

use self::case::Case;
use self::episode::{Changes, Episode};
use self::peers::Peers;
use self::scene::Scene;
use self::suspect::Culprit;
use self::wave::{Chance, Wave};
use super::thresholds::{FOUND_WITHIN, FOUNDING_VAGUENESS, HORIZON, SEVERAL};
use crate::model::outline::{GroupOutline, Health, ShardOutline};
use crate::model::saved::{Resume, SavedShare};
use crate::model::{Evidence, Name, Report, SharedCause, SharedKind};

#[derive(Default)]
pub struct SharedCauses {
    episodes: Vec<Episode>,
    /// Until their trouble is over, they join no other.
    released: BTreeSet<Name>,
    chance: Chance,
    pub peers: Peers,
    /// Of the last report, for the other shards.
    pub outline: Option<ShardOutline>,
}

impl SharedCauses {
    /// Gives groups their shared cause, and marks starved topics. Returns the groups that must be saved.
    pub fn observe(&mut self, report: &mut Report) -> Vec<Name> {
        let mut own = outline::of(report, self.peers.count > 0);
        let peers = std::mem::take(&mut self.peers);
        let outlines: Vec<&ShardOutline> = [&own].into_iter().chain(peers.outlines()).collect();
        let scene = Scene::new(report, &outlines, peers.are_some_unheard());

        let mut changes = Changes::default();
        changes.unsaved.extend(self.released.extract_if(.., |name| scene.health(name) < Health::EarlySigns));
        for theirs in peers.outlines().flat_map(|outline| &outline.episodes) {
            peers::agree(&mut self.episodes, theirs, &scene, &self.released, &mut changes);
        }
        for episode in &mut self.episodes {
            episode.follow(&scene, &mut changes);
        }
        self.episodes.retain(|episode| !episode.members.is_empty());
        self.released.extend(changes.released.iter().cloned());
        self.mark(report);
        let flooded = upstream::mark_floods(report, &scene);
        let joined = self.admit_and_found(&scene, &flooded);
        if !joined.is_empty() {
            self.mark(report);
        }
        upstream::mark_starved(report, &scene);
        let new = scene.groups.iter().filter(|group| group.has_new_trouble && self.is_alone(group, &flooded));
        self.chance.observe(new.count(), scene.now.moment);

        self.peers = peers;
        self.peers.age(report.observed.moment);
        if self.peers.count > 0 {
            upstream::add_marks(&mut own, report);
            own.episodes = self.episodes.iter().map(Episode::outline).collect();
            self.outline = Some(own);
        }
        [changes.unsaved, changes.released, joined].concat()
    }

    /// `flooded` are those of this shard.
    fn is_alone(&self, group: &GroupOutline, flooded: &BTreeSet<Name>) -> bool {
        !group.is_flooded
            && !flooded.contains(&group.name)
            && self.episodes.iter().all(|episode| !episode.members.contains_key(&group.name))
    }

    fn mark(&self, report: &mut Report) {
        for episode in &self.episodes {
            for name in episode.members.keys() {
                if let Ok(index) = report.groups.binary_search_by(|group| group.name.cmp(name)) {
                    report.groups[index].shared = Some(Arc::clone(&episode.cause));
                }
            }
        }
    }

    /// Returns the groups that have got a shared cause.
    fn admit_and_found(&mut self, scene: &Scene<'_>, flooded: &BTreeSet<Name>) -> Vec<Name> {
        let now = scene.now;
        let free = scene.groups.iter().copied().filter_map(Case::of).filter(|case| self.is_alone(case.group, flooded));
        let mut cases: Vec<Case<'_>> = free.filter(|case| !self.released.contains(&case.group.name)).collect();
        let mut joined = Vec::new();
        self.episodes.sort_by_key(|episode| episode.cause.kind == SharedKind::Simultaneous);
        for episode in &mut self.episodes {
            joined.extend(admit(episode, &mut cases));
        }
        let can_found = |case: &Case<'_>| {
            case.vagueness() <= FOUNDING_VAGUENESS && now.moment - case.symptom.latest <= FOUND_WITHIN
        };
        let (mut founders, mut others): (Vec<_>, Vec<_>) = cases.into_iter().partition(can_found);
        while founders.len() >= SEVERAL {
            let together = Wave::take_largest(&mut founders);
            if together.len() < SEVERAL {
                break;
            }
            let Some(culprit) = Wave::new(together.clone()).and_then(|wave| self.explain(wave, scene)) else {
                continue;
            };
            let mut episode = Episode::new(culprit, now);
            founders.extend(together.into_iter().filter(|case| !episode.members.contains_key(&case.group.name)));
            admit(&mut episode, &mut founders);
            admit(&mut episode, &mut others);
            joined.extend(episode.members.keys().cloned());
            self.episodes.push(episode);
        }
        joined
    }

    fn explain<'a>(&self, wave: Wave<'a>, scene: &Scene<'_>) -> Option<Culprit<'a>> {
        suspect::culprit(&wave, scene).or_else(|| {
            let wave = wave.without_strays()?;
            let live = scene.groups.iter().filter(|it| it.last_alive_at > Some(wave.onset + -HORIZON)).count();
            let well_elsewhere = scene.groups.iter().filter(|group| group.read_at > Some(wave.onset)).count();
            (!self.chance.explains(wave.cases.len(), wave.width(), live)).then(|| Culprit {
                kind: SharedKind::Simultaneous,
                subject: SharedCause::SEVERAL.into(),
                evidence: Evidence { well_elsewhere, ..wave.evidence() },
                wave,
            })
        })
    }

    /// For another cluster.
    pub fn forget(&mut self) {
        *self = Self { peers: std::mem::take(&mut self.peers), ..Self::default() };
    }

    pub fn save(&self, group: &str) -> Option<SavedShare> {
        let episode = self.episodes.iter().find(|episode| episode.members.contains_key(group));
        episode.map(Episode::save).or_else(|| self.released.contains(group).then_some(SavedShare::Released))
    }

    pub fn restore(&mut self, group: Name, saved: SavedShare, resume: Resume) {
        let SavedShare::Member { cause, most } = saved else {
            self.released.insert(group);
            return;
        };
        let index = self.episodes.iter().position(|episode| episode.cause.id == cause.id).unwrap_or_else(|| {
            self.episodes.push(Episode::restore(cause, most, resume));
            self.episodes.len() - 1
        });
        self.episodes[index].add(group);
    }
}

/// Takes the cases that belong to it, and returns their groups.
fn admit(episode: &mut Episode, cases: &mut Vec<Case<'_>>) -> Vec<Name> {
    let admitted = cases.extract_if(.., |case| episode.admits(*case));
    let names: Vec<Name> = admitted.map(|case| case.group.name.clone()).collect();
    for name in &names {
        episode.add(name.clone());
    }
    names
}
