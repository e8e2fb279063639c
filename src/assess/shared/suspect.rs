//! Whether a broker, a coordinator or a host is to blame for a wave. That needs evidence against it, and evidence that
//! others are well.

use std::collections::{BTreeMap, BTreeSet};

use super::case::Case;
use super::scene::Scene;
use super::wave::Wave;
use crate::assess::thresholds::{HARDLY_ANY, HOSTED_BY_CHANCE, NEARLY_ALL, PLACED_BY_CHANCE, SEVERAL};
use crate::model::outline::{GroupOutline, Place, Spread};
use crate::model::{BrokerId, Evidence, Moment, Name, SharedCause, SharedKind, SymptomKind};

pub struct Culprit<'a> {
    pub kind: SharedKind,
    pub subject: Name,
    pub evidence: Evidence,
    /// The part of the wave that it explains.
    pub wave: Wave<'a>,
}

/// The first that fits decides.
pub fn culprit<'a>(wave: &Wave<'a>, scene: &Scene<'_>) -> Option<Culprit<'a>> {
    let suspect = |kind: SharedKind| Inquiry { kind, scene }.culprit(wave);
    suspect(SharedKind::Broker)
        .or_else(|| short_offsets_topic(wave, scene))
        .or_else(|| suspect(SharedKind::Coordinator))
        .or_else(|| suspect(SharedKind::Host))
}

/// Whether a group's trouble is what this cause would give it. `None` if its symptoms do not tell.
pub fn fits(case: Case<'_>, cause: &SharedCause) -> Option<bool> {
    match cause.kind {
        SharedKind::Simultaneous | SharedKind::Upstream => None,
        SharedKind::Coordinator if cause.subject == SharedCause::ALL => case.cannot_commit().then_some(true),
        kind => match troubled_places(kind, case) {
            Spread::Nowhere => None,
            Spread::Only(place) => Some(place.name() == cause.subject),
            Spread::Scattered => Some(false),
        },
    }
}

/// Where every coordinator refuses commits, nobody is well. The evidence is then in the topic that holds them.
fn short_offsets_topic<'a>(wave: &Wave<'a>, scene: &Scene<'_>) -> Option<Culprit<'a>> {
    if !scene.offsets_under_minimum.map_or(scene.are_offsets_out_of_sync, |partitions| partitions > 0) {
        return None;
    }
    let accused = Wave::new(wave.cases.iter().copied().filter(|case| case.cannot_commit()).collect())?;
    let coordinators: BTreeSet<Option<BrokerId>> = accused.cases.iter().map(|case| case.group.coordinator).collect();
    let well = scene.groups.iter().filter(|group| !well_places(SharedKind::Coordinator, group, wave.onset).is_empty());
    let (there, elsewhere): (Vec<&GroupOutline>, Vec<_>) =
        well.partition(|group| coordinators.contains(&group.coordinator));
    let subject = match coordinators.first() {
        Some(&Some(only)) if coordinators.len() == 1 && !elsewhere.is_empty() => Place::Broker(only).name(),
        _ => SharedCause::ALL.into(),
    };
    // With the limit known, some partitions of the topic may take commits while others of the same broker do not.
    let is_sure = scene.offsets_under_minimum.is_some();
    let evidence = Evidence {
        well_there: there.len(),
        well_elsewhere: elsewhere.len(),
        offsets_lack_replicas: true,
        ..accused.evidence()
    };
    (is_sure || is_hardly_any(there.len(), accused.cases.len())).then_some(Culprit {
        kind: SharedKind::Coordinator,
        subject,
        evidence,
        wave: accused,
    })
}

fn is_hardly_any(well: usize, accused: usize) -> bool {
    well as f64 <= HARDLY_ANY * accused as f64
}

/// Into one kind of culprit.
#[derive(Clone, Copy)]
struct Inquiry<'a> {
    kind: SharedKind,
    scene: &'a Scene<'a>,
}

impl Inquiry<'_> {
    fn culprit<'a>(self, wave: &Wave<'a>) -> Option<Culprit<'a>> {
        let mut by_place: BTreeMap<Place, Vec<Case<'a>>> = BTreeMap::new();
        for &case in &wave.cases {
            if let Spread::Only(place) = troubled_places(self.kind, case) {
                by_place.entry(place).or_default().push(case);
            }
        }
        let (place, cases) = by_place.into_iter().max_by_key(|(_, cases)| cases.len())?;
        let accused = Wave::new(cases).filter(|accused| 2 * accused.cases.len() >= wave.cases.len())?;
        let mut evidence = accused.evidence();
        for places in self.scene.groups.iter().map(|group| well_places(self.kind, group, accused.onset)) {
            evidence.well_there += usize::from(places.contains(&place));
            evidence.well_elsewhere += usize::from(places.iter().any(|other| *other != place));
        }
        let is_nearly_all = accused.cases.len() as f64 >= NEARLY_ALL * wave.cases.len() as f64;
        let is_to_blame = is_hardly_any(evidence.well_there, accused.cases.len())
            && evidence.well_elsewhere > 0
            && (self.are_well_elsewhere(&accused) || is_nearly_all && !self.is_placed_by_chance(&accused, &evidence));
        is_to_blame.then(|| Culprit { kind: self.kind, subject: place.name(), evidence, wave: accused })
    }

    /// The strongest evidence: the same groups read well in other places.
    fn are_well_elsewhere(self, accused: &Wave<'_>) -> bool {
        // One record can stop every reader of its partition. But then it stops a member's other partitions too.
        let needs_same_member = self.kind == SharedKind::Broker && distinct_partitions(accused) == 1;
        let reads_on = |case: &&Case<'_>| match needs_same_member {
            true => case.kind() == SymptomKind::Stop && case.symptom.owner_read_at > Some(accused.onset),
            false => !well_places(self.kind, case.group, accused.onset).is_empty(),
        };
        accused.cases.iter().filter(reads_on).nth(1).is_some()
    }

    /// Groups that share a fault of another kind can share a place by chance.
    fn is_placed_by_chance(self, accused: &Wave<'_>, evidence: &Evidence) -> bool {
        let (placed, places, limit) = match self.kind {
            SharedKind::Host => (accused.cases.len(), self.hosts(accused), HOSTED_BY_CHANCE),
            SharedKind::Broker => (distinct_partitions(accused), self.scene.brokers, PLACED_BY_CHANCE),
            _ => (accused.cases.len(), self.scene.brokers, PLACED_BY_CHANCE),
        };
        let share = 1.0 / places as f64;
        placed < SEVERAL || share.powi(placed as i32 - 1) * (1.0 - share).powi(evidence.well_elsewhere as i32) > limit
    }

    /// That of the accused, whose members may be gone, and those of the others.
    fn hosts(self, accused: &Wave<'_>) -> usize {
        let others = self.scene.groups.iter().flat_map(|group| well_places(self.kind, group, accused.onset));
        1 + others.collect::<BTreeSet<_>>().len()
    }
}

fn troubled_places(kind: SharedKind, case: Case<'_>) -> Spread {
    match kind {
        SharedKind::Coordinator if !case.cannot_commit() || case.symptom.leaders == Spread::Nowhere => Spread::Nowhere,
        SharedKind::Coordinator => case.group.coordinator.map(Place::Broker).map_or(Spread::Scattered, Spread::Only),
        _ if case.kind() == SymptomKind::Explained => Spread::Nowhere,
        SharedKind::Broker => case.symptom.leaders.clone(),
        _ => case.symptom.hosts.clone(),
    }
}

/// Where it has committed records that it read after the onset.
fn well_places(kind: SharedKind, group: &GroupOutline, onset: Moment) -> Vec<Place> {
    if group.last_alive_at.min(group.read_at) <= Some(onset) {
        return Vec::new();
    }
    let places = group.read_in.iter().filter(|(_, at)| *at > onset).map(|(place, _)| place);
    match kind {
        SharedKind::Coordinator => group.coordinator.map(Place::Broker).into_iter().collect(),
        SharedKind::Broker => places.filter(|place| matches!(place, Place::Broker(_))).cloned().collect(),
        _ => places.filter(|place| matches!(place, Place::Host(_))).cloned().collect(),
    }
}

fn distinct_partitions(wave: &Wave<'_>) -> usize {
    let topics = wave.cases.iter().flat_map(|case| &case.symptom.partitions);
    let each = topics.flat_map(|(topic, partitions)| partitions.iter().map(move |partition| (topic, partition)));
    each.collect::<BTreeSet<_>>().len()
}
