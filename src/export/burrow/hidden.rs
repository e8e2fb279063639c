//! What Burrow's DELETE hides from Burrow's routes, and from nothing else.

use std::collections::HashMap;

use crate::model::{GroupReport, Moment, Name, Report, TopicLag};

/// For each group, each hidden topic or `None` for all, with the time of the report that was current then.
#[derive(Default)]
pub struct Hidden(HashMap<Name, HashMap<Option<Name>, Moment>>);

impl Hidden {
    /// Only what exists is noted, so requests cannot make this grow.
    pub fn hide(&mut self, report: &Report, group: &str, topic: Option<&str>) {
        self.0.retain(|name, _| report.group(name).is_some());
        let Some(group) = report.group(group) else { return };
        let found = group.topics.iter().find(|lag| Some(&*lag.topic) == topic).map(|lag| lag.topic.clone());
        if found.is_some() || topic.is_none() {
            self.0.entry(group.name.clone()).or_default().insert(found, report.observed.moment);
        }
    }

    pub(super) fn hides(&self, group: &GroupReport, lag: &TopicLag) -> bool {
        let Some(hidden) = self.0.get(&group.name) else { return false };
        let still_since = |lag: &TopicLag, at: Moment| {
            lag.partitions.iter().filter_map(|partition| lag.samples(partition).latest()).all(|last| last.at <= at)
        };
        hidden.get(&None).is_some_and(|&at| group.topics.iter().all(|lag| still_since(lag, at)))
            || hidden.get(&Some(lag.topic.clone())).is_some_and(|&at| still_since(lag, at))
    }
}
