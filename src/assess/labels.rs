//! Gives groups and topics the labels that the rules have for them.

use crate::config::Rules;
use crate::model::Report;

pub fn add(report: &mut Report, rules: &Rules) {
    if rules.label_names().next().is_none() {
        return;
    }
    for topic in &mut report.topics {
        topic.labels = rules.labels(None, Some(&topic.name));
    }
    for group in &mut report.share_groups {
        group.labels = rules.labels(Some(&group.name), None);
    }
    let by_topic = rules.labels_groups_by_topic();
    let of_sources = report.sources.iter_mut().flat_map(|source| &mut source.groups);
    for group in report.groups.iter_mut().chain(report.absent_groups.iter_mut()).chain(of_sources) {
        group.labels = rules.labels(Some(&group.name), None);
        for lag in &mut group.topics {
            lag.labels =
                if by_topic { rules.labels(Some(&group.name), Some(&lag.topic)) } else { group.labels.clone() };
        }
    }
}
