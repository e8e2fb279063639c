//! Which groups must be saved, and taking up what an earlier process saved.

use super::History;
use crate::assess::dead_letters::DeadLetterHistory;
use crate::assess::group::{GroupHistory, Urgency};
use crate::model::saved::{Resume, SavedGroup};
use crate::model::{Name, Now};

impl History {
    /// Takes what an earlier process saved. Call it before the first collection.
    pub fn resume(&mut self, mut saved: Vec<(Name, SavedGroup)>) {
        for (name, group) in &mut saved {
            group.application.take().into_iter().for_each(|application| self.applications.restore(name, *application));
        }
        self.saved = saved;
    }

    /// Applies what was saved. Nothing that was learned of another cluster is kept.
    pub(super) fn recognize_cluster(&mut self, id: Option<&str>, now: Now) {
        let is_other = |known: Option<&str>| known.zip(id).is_some_and(|(known, id)| known != id);
        if is_other(self.cluster_id.as_deref()) {
            self.forgotten.extend(self.groups.drain().map(|(name, _)| name));
            (self.topics, self.offsets_retention_asked_at) = (Vec::new(), None);
            (self.log_dirs, self.offsets_retention) = (Vec::new(), None);
            self.dead_letters = DeadLetterHistory::default();
            self.shared.forget();
        }
        for (name, mut saved) in std::mem::take(&mut self.saved) {
            if is_other(saved.cluster_id.as_deref()) || !self.watched.scope.has_group(&name) {
                self.forgotten.push(name);
            } else {
                let resume = Resume::new(saved.saved_at, self.judged.moment, now);
                self.dead_letters.restore(&name, &saved.discards_to);
                if let Some(share) = saved.share.take() {
                    self.shared.restore(name.clone(), share, resume);
                }
                let history = GroupHistory::restore(saved, &name, &mut self.watched, resume);
                self.groups.insert(name, Box::new(history));
            }
        }
        self.cluster_id = id.map(Into::into).or(self.cluster_id.take());
    }

    /// Those that Kafka may have.
    pub fn saved_groups(&self) -> impl Iterator<Item = &Name> {
        self.saved.iter().map(|(name, _)| name).filter(|name| !self.applications.has_own_group(name))
    }

    /// The groups with changes that are at least so urgent.
    pub fn unsaved(&self, least: Urgency) -> Vec<Name> {
        self.groups.iter().filter(|(_, history)| history.unsaved >= least).map(|(name, _)| name.clone()).collect()
    }

    pub fn urgency(&self, group: &str) -> Urgency {
        self.groups.get(group).map_or(Urgency::None, |history| history.unsaved)
    }

    pub fn mark_saved(&mut self, group: &str) {
        self.groups.get_mut(group).into_iter().for_each(|history| history.unsaved = Urgency::None);
    }

    pub fn save(&self, group: &str) -> Option<SavedGroup> {
        let history = self.groups.get(group)?;
        let application = history.application.as_ref().and_then(|it| self.applications.save(it, self.judged.moment));
        Some(SavedGroup {
            cluster_id: self.cluster_id.clone(),
            application: application.map(Box::new),
            share: self.shared.save(group),
            discards_to: self.dead_letters.save(group),
            ..history.save(self.judged)
        })
    }

    pub fn take_forgotten(&mut self) -> Vec<Name> {
        std::mem::take(&mut self.forgotten)
    }

    pub(super) fn must_save(&mut self, group: &str) {
        if let Some(history) = self.groups.get_mut(group) {
            history.unsaved = history.unsaved.max(Urgency::Verdict);
        }
    }
}
