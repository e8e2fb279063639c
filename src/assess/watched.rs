//! What is watched, and by which rules.

use std::sync::Arc;

use crate::config::{Policy, Rules, Scope};

#[derive(Clone, Default)]
pub struct Watched {
    pub scope: Scope,
    pub(super) rules: Arc<Rules>,
    /// There are few different ones, and many groups.
    policies: Vec<Arc<Policy>>,
    /// For the test that resting changes no report.
    #[cfg(test)]
    pub(super) is_sleepless: bool,
}

impl Watched {
    pub fn new(scope: Scope, rules: Arc<Rules>) -> Self {
        Self { scope, rules, ..Self::default() }
    }

    pub(super) fn lets_topics_rest(&self) -> bool {
        #[cfg(test)]
        return !self.is_sleepless;
        #[cfg(not(test))]
        true
    }

    pub(super) fn policy(&mut self, group: &str, topic: &str) -> Arc<Policy> {
        let policy = self.rules.policy(group, topic);
        let known = self.policies.iter().find(|known| ***known == policy).cloned();
        known.unwrap_or_else(|| {
            let new = Arc::new(policy);
            self.policies.push(Arc::clone(&new));
            new
        })
    }
}
