//! The life of one shared cause: who joins it, when it has ended, and who is then on their own.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::case::Case;
use super::scene::Scene;
use super::suspect::{self, Culprit};
use super::wave::Wave;
use crate::assess::thresholds::{CULPRIT_WITHIN, IN_STEP, JOINING_VAGUENESS, MANY_LEFT, MIN_STALL_TIMEOUT, TOGETHER};
use crate::model::outline::{EpisodeOutline, GroupOutline, Health};
use crate::model::saved::{Resume, SavedShare};
use crate::model::{Evidence, Moment, Name, Now, SharedCause, SharedKind, SymptomKind};

pub struct Episode {
    pub cause: Arc<SharedCause>,
    /// See [`EpisodeOutline`].
    revision: u32,
    onset: Moment,
    found_at: Moment,
    /// Each with the moment since which the cause has not explained its trouble.
    pub members: BTreeMap<Name, Option<Moment>>,
    /// The most members that it has had.
    most: usize,
    /// Those that have not begun to recover.
    troubled: usize,
}

/// What has become of groups in one step.
#[derive(Default)]
pub struct Changes {
    /// They are still in trouble, and page by themselves.
    pub released: Vec<Name>,
    /// What is saved of them is out of date.
    pub unsaved: Vec<Name>,
}

impl Episode {
    pub fn new(Culprit { kind, subject, evidence, wave }: Culprit<'_>, now: Now) -> Self {
        let onset = now.wall_at(wave.onset);
        let id = format!("{}/{subject}/{}", kind.label(), onset / 1000).into();
        let members = members(&wave);
        Self {
            cause: Arc::new(SharedCause { id, kind, subject, onset: Some(onset), evidence }),
            revision: (kind != SharedKind::Simultaneous).into(),
            onset: wave.onset,
            found_at: now.moment,
            most: members.len(),
            troubled: members.len(),
            members,
        }
    }

    /// Half of its groups read again.
    fn has_ended(&self) -> bool {
        2 * self.troubled <= self.most
    }

    /// A group that commits rarely, or reads a quiet topic, shows the same trouble later.
    pub fn admits(&self, case: Case<'_>) -> bool {
        let is_its_own = match self.cause.kind {
            SharedKind::Simultaneous => {
                let Evidence { spread, is_slowdown, .. } = self.cause.evidence;
                case.distance_to(self.onset) <= IN_STEP.max(spread / 2).min(TOGETHER)
                    && case.vagueness() <= JOINING_VAGUENESS
                    && (case.is_slow() == is_slowdown || case.kind() == SymptomKind::Explained)
            }
            _ => *case.window().end() + TOGETHER >= self.onset && suspect::fits(case, &self.cause) == Some(true),
        };
        is_its_own && !self.has_ended()
    }

    pub fn add(&mut self, group: Name) {
        self.members.insert(group, None);
        self.troubled += 1;
        self.most = self.most.max(self.members.len());
    }

    pub fn follow(&mut self, scene: &Scene<'_>, changes: &mut Changes) {
        let now = scene.now.moment;
        let gone = self.members.extract_if(.., |name, _| scene.health(name) == Health::Well);
        changes.unsaved.extend(gone.map(|(name, _)| name));
        if self.cause.kind == SharedKind::Simultaneous && now - self.found_at < CULPRIT_WITHIN {
            self.seek_culprit(scene, changes);
        }
        let groups: Vec<&GroupOutline> = self.members.keys().filter_map(|name| scene.group(name)).collect();
        let troubled = groups.iter().filter(|group| group.health >= Health::EarlySigns).count();
        let is_mending = troubled < std::mem::replace(&mut self.troubled, troubled);
        if self.has_ended() && troubled >= MANY_LEFT && !scene.is_partial {
            self.lose_culprit(changes);
        }

        let has_ended = self.has_ended();
        let mut groups = groups.into_iter();
        let released = self.members.extract_if(.., |_, doubted_since| {
            let Some(group) = groups.next() else { return false };
            let is_other_trouble =
                || Case::of(group).is_some_and(|case| suspect::fits(case, &self.cause) == Some(false));
            let is_doubted = has_ended || group.health >= Health::EarlySigns && is_other_trouble();
            // While others are still coming back, this one may be next.
            let earlier = doubted_since.filter(|_| !(has_ended && is_mending));
            *doubted_since = is_doubted.then(|| earlier.unwrap_or(now));
            // An early sign is not enough: the others may be about to show theirs.
            group.health == Health::Bad
                && doubted_since.is_some_and(|since| now - since >= MIN_STALL_TIMEOUT.max(2 * group.period))
        });
        changes.released.extend(released.map(|(name, _)| name));
    }

    /// Those that are well need time to show it. The groups that a culprit does not explain then leave.
    fn seek_culprit(&mut self, scene: &Scene<'_>, changes: &mut Changes) {
        let wave = Wave::new(self.members.keys().filter_map(|name| Case::of(scene.group(name)?)).collect());
        let culprit = wave.and_then(|wave| suspect::culprit(&wave, scene));
        let Some(Culprit { kind, subject, evidence, wave }) = culprit.filter(|it| 2 * it.wave.cases.len() > self.most)
        else {
            return;
        };
        self.rename(SharedCause { kind, subject, evidence, ..(*self.cause).clone() }, changes);
        self.members = members(&wave);
        self.most = self.members.len();
    }

    /// So many that are still in trouble have another cause in common.
    fn lose_culprit(&mut self, changes: &mut Changes) {
        self.most = self.troubled;
        let subject = SharedCause::SEVERAL.into();
        self.rename(SharedCause { kind: SharedKind::Simultaneous, subject, ..(*self.cause).clone() }, changes);
    }

    fn rename(&mut self, cause: SharedCause, changes: &mut Changes) {
        self.cause = Arc::new(cause);
        self.revision = self.revision.saturating_add(1);
        changes.unsaved.extend(self.members.keys().cloned());
    }

    pub fn outline(&self) -> EpisodeOutline {
        let members = self.members.keys().cloned().collect();
        EpisodeOutline { cause: Arc::clone(&self.cause), revision: self.revision, onset: self.onset, members }
    }

    /// As another shard has it, without its members.
    pub fn adopt(theirs: &EpisodeOutline, now: Moment) -> Self {
        let EpisodeOutline { revision, onset, .. } = *theirs;
        let cause = Arc::clone(&theirs.cause);
        Self { cause, revision, onset, found_at: now, members: BTreeMap::new(), most: 0, troubled: 0 }
    }

    /// Two shards can find one cause in the same moment, and give it two ids.
    pub fn is_same_as(&self, theirs: &EpisodeOutline) -> bool {
        let common = || theirs.members.iter().filter(|name| self.members.contains_key(*name)).count();
        self.cause.id == theirs.cause.id || 2 * common() > self.members.len().min(theirs.members.len())
    }

    /// The greater is the one that all shards take.
    pub fn compare(&self, theirs: &EpisodeOutline) -> Ordering {
        let name = |cause: &SharedCause| (cause.id.clone(), cause.kind.label(), cause.subject.clone());
        let (own_name, their_name) = (name(&self.cause), name(&theirs.cause));
        if own_name == their_name {
            Ordering::Equal
        } else {
            self.revision.cmp(&theirs.revision).then(their_name.cmp(&own_name))
        }
    }

    /// A restart forgets it.
    pub fn catch_up_with(&mut self, theirs: &EpisodeOutline) {
        self.revision = self.revision.max(theirs.revision);
    }

    pub fn save(&self) -> SavedShare {
        SavedShare::Member { cause: Arc::clone(&self.cause), most: self.most }
    }

    /// Without its members.
    pub fn restore(cause: Arc<SharedCause>, most: usize, resume: Resume) -> Self {
        let onset = resume.moment(cause.onset.unwrap_or_default());
        Self { cause, revision: 0, onset, found_at: onset, members: BTreeMap::new(), most, troubled: 0 }
    }
}

fn members(wave: &Wave<'_>) -> BTreeMap<Name, Option<Moment>> {
    wave.cases.iter().map(|case| (case.group.name.clone(), None)).collect()
}
