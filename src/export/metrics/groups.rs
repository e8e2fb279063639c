//! The series of a group that have labels of their own.

use super::series::Label::{Number, Text};
use super::series::{ONE, Series, known};
use crate::assess::attention;
use crate::config::Detail;
use crate::export::words::rfc3339;
use crate::model::{GroupReport, Labels, PartitionLag, Verdict};

pub fn info(group: &GroupReport, series: &mut dyn Series) {
    if let Some(description) = &group.description {
        series.write(&[Text(&group.name), Text(description.group_type.label()), Text(description.state.label())], ONE);
    }
}

pub fn partition_statuses(group: &GroupReport, series: &mut dyn Series) {
    let full = series.detail() == Detail::Full;
    for lag in if full { &group.topics } else { group.topics_of_note() } {
        series.set_labels(&lag.labels);
        for partition in lag.partitions.iter().filter(|partition| full || partition.in_trouble()) {
            let code = partition.status.and_then(|status| known(status as i64));
            series.write(&[Text(&group.name), Number(partition.partition), Text(&lag.topic)], code);
        }
    }
}

/// With the topic that each is about. Some have none.
fn verdicts(group: &GroupReport) -> impl Iterator<Item = (&str, &Labels, Verdict)> {
    let own = group.verdict_without_topic().map(|verdict| ("", &group.labels, verdict));
    group.topics_of_note().iter().map(|lag| (&*lag.topic, &lag.labels, lag.verdict)).chain(own)
}

pub fn causes(group: &GroupReport, series: &mut dyn Series) {
    for (topic, labels, verdict) in verdicts(group) {
        series.set_labels(labels);
        if let Some(cause) = verdict.cause {
            series.write(&[Text(cause.label()), Text(&group.name), Text(topic)], ONE);
        }
    }
}

pub fn shared_cause(group: &GroupReport, series: &mut dyn Series) {
    if let Some(shared) = group.shared_cause() {
        series.write(&[Text(&group.name), Text(shared.kind.label()), Text(&shared.subject)], ONE);
    }
}

/// What is about the group as a whole has no topic.
pub fn attention(group: &GroupReport, series: &mut dyn Series) {
    let own = group.verdict_without_topic().and_then(|verdict| verdict.alert);
    let of_group = own.into_iter().chain(group.concern).map(|alert| ("", &group.labels, alert));
    let of_topics =
        group.topics_of_note().iter().flat_map(|lag| lag.alerts().map(move |alert| (&*lag.topic, &lag.labels, alert)));
    for (topic, labels, alert) in of_topics.chain(of_group) {
        series.set_labels(labels);
        if let Some(shared) = group.shared_cause().filter(|_| attention::is_shared(alert)) {
            series.add_label("shared_cause", shared.kind.label());
            shared
                .onset
                .into_iter()
                .for_each(|onset| series.add_label("shared_since", &rfc3339(onset - onset % 60_000)));
            series.add_label("shared_subject", &shared.subject);
        }
        series.write(&[Text(&group.name), Text(alert.level.label()), Text(alert.problem.label()), Text(topic)], ONE);
    }
}

pub fn owners(group: &GroupReport, series: &mut dyn Series) {
    let full = series.detail() == Detail::Full;
    let topics = if full { &group.topics } else { group.topics_of_note() };
    for lag in topics.iter().filter(|lag| full || lag.verdict.cause.is_some()) {
        series.set_labels(&lag.labels);
        let shown = |(partition, _): &(i32, _)| full || lag.partition(*partition).is_some_and(PartitionLag::in_trouble);
        for (partition, member) in group.owners(&lag.topic).into_iter().filter(shown) {
            let (client, host, id) = (Text(&member.client_id), Text(member.address()), Text(&member.id));
            series.write(&[client, Text(&group.name), host, id, Number(partition), Text(&lag.topic)], ONE);
        }
    }
}
