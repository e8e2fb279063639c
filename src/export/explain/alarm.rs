//! What is said of an alarm.

use crate::export::words::{count, counted, rfc3339, some_of, span};
use crate::model::explanation::Explanation;
use crate::model::record::IncidentRecord;
use crate::model::{Alarm, AlarmKey, AlarmKind, Report, Topic};

const SUMMARIES_SHOWN: usize = 3;

pub fn explain_alarm(cluster: &str, report: &Report, alarm: &Alarm) -> Explanation {
    let detail = alarm.detail.as_ref().map(|detail| format!(" The error: {}.", detail.trim_end_matches('.')));
    Explanation {
        cluster: cluster.into(),
        group: alarm.key.group.as_deref().unwrap_or_default().into(),
        labels: alarm.labels.to_map(),
        as_of: rfc3339(report.observed.wall),
        status: Some(alarm.level.status().label().into()),
        cause: Some(alarm.key.kind.label().into()),
        summary: summary(alarm, report) + &detail.unwrap_or_default(),
        next_step: about_missing_brokers(alarm).unwrap_or_else(|| next_step(alarm.key.kind).into()),
        ..Explanation::default()
    }
}

/// For the parent of several of one kind.
pub fn explain_alarms(report: &Report, record: &IncidentRecord, summaries: &[&str], next_step: &str) -> Explanation {
    let (shown, more) = summaries.split_at(summaries.len().min(SUMMARIES_SHOWN));
    let more = (!more.is_empty()).then(|| format!(" More of the same: {}.", count(more.len() as i64)));
    Explanation {
        cluster: record.cluster.to_string(),
        group: record.group.clone().unwrap_or_default(),
        labels: record.labels.clone(),
        as_of: rfc3339(report.observed.wall),
        cause: Some(record.cause.to_string()),
        summary: shown.join(" ") + &more.unwrap_or_default(),
        next_step: next_step.into(),
        ..Explanation::default()
    }
}

fn about_missing_brokers(Alarm { key, missing_brokers, .. }: &Alarm) -> Option<String> {
    let is_of_brokers =
        matches!(key.kind, AlarmKind::UnderMinInSync | AlarmKind::UnderReplicated | AlarmKind::Incomplete);
    let names = some_of(missing_brokers.iter().map(|id| format!("broker {id}")));
    (is_of_brokers && !names.is_empty()).then(|| format!("Bring back what has left the cluster: {names}."))
}

fn has_no_leader(report: &Report, topic: &str) -> bool {
    Topic::find(&report.topics, topic).is_some_and(|topic| topic.partitions.iter().any(|log| log.leader.is_none()))
}

fn summary(&Alarm { ref key, amount, .. }: &Alarm, report: &Report) -> String {
    let AlarmKey { kind, group, topic, subject } = key;
    let [group, topic, subject] = [group, topic, subject].map(|name| name.as_deref().unwrap_or_default());
    let (records, partitions) = (counted(amount, "record"), counted(amount, "partition"));
    match kind {
        AlarmKind::Unreachable => "Kafka is unreachable: no broker answers, so lag is unknown.".into(),
        AlarmKind::Incomplete => "Some groups or partitions cannot be read, so their lag is unknown.".into(),
        AlarmKind::SourceDown => format!("The source {subject} cannot be read, so what it holds is unknown."),
        AlarmKind::ConnectorFailed => format!("The connector {subject} has a task that has failed."),
        AlarmKind::UnderMinInSync if has_no_leader(report, topic) => {
            format!("Part of {topic} is offline: it has no leader, so it can be neither read nor written.")
        }
        AlarmKind::UnderMinInSync => {
            format!("Too few replicas are in sync on {partitions} of {topic}, so writes with acks=all fail.")
        }
        AlarmKind::UnderReplicated => format!("A replica is out of sync on {partitions}."),
        AlarmKind::DiskFilling => format!("The disk of {subject} is filling up: {amount}% is free."),
        AlarmKind::ProducerSilent => format!("Nothing has been written to {topic} for its silence_window."),
        AlarmKind::DeadLettersRising => format!("Dead letters arrive on {topic} much faster than before."),
        AlarmKind::DataExpiring if amount > 0 => {
            format!("Records on {topic} that {group} has not read expire in {}.", span(amount))
        }
        AlarmKind::DataExpiring => format!("Records on {topic} that {group} has not read are due to be deleted."),
        AlarmKind::DataLost => format!("{group} has lost {records} on {topic}, deleted before being read."),
        AlarmKind::RecordsSkipped => {
            format!("{group} has skipped about {records} on {topic}, after retention passed its commit.")
        }
        AlarmKind::OffsetsReset => format!("The offsets of {group} on {topic} were reset. That skipped {records}."),
        AlarmKind::OffsetsExpiring => {
            format!("{group} does not commit, and records wait. Kafka may forget its commits in {}.", span(amount))
        }
        AlarmKind::UnexpectedHost => format!("{group} has members outside its allowed_hosts: {}.", count(amount)),
    }
}

fn next_step(kind: AlarmKind) -> &'static str {
    match kind {
        AlarmKind::Unreachable => {
            "Check the brokers. If applications are fine, run lagscope doctor: the fault is in lagscope's network path or login."
        }
        AlarmKind::Incomplete => "Run lagscope doctor to see which broker or right is missing.",
        AlarmKind::SourceDown => "Check that it is running. If it is, run lagscope doctor.",
        AlarmKind::ConnectorFailed => "Read the exception in Connect's status, mend its cause, and restart the task.",
        AlarmKind::UnderMinInSync | AlarmKind::UnderReplicated => {
            "Find the broker that is missing or slow, and bring it back."
        }
        AlarmKind::DiskFilling => {
            "Lower the retention of the largest topics, move partitions, or make the disk larger."
        }
        AlarmKind::ProducerSilent => {
            "Check the producer. If the topic is quiet by nature, set silence_window in a rule."
        }
        AlarmKind::DeadLettersRising => "Read the newest dead letters, to see who sends them and why.",
        AlarmKind::DataExpiring => {
            "First raise the topic's retention; the group's page gives a value. Then repair the consumer."
        }
        AlarmKind::DataLost | AlarmKind::RecordsSkipped => {
            "Tell the group's owners of the loss, and raise the topic's retention. Replay from the source if you can."
        }
        AlarmKind::OffsetsReset => "If that was a mistake, stop the consumers and set the offsets back.",
        AlarmKind::OffsetsExpiring => {
            "Start a consumer, or save the commits with lagscope groups reset-offsets --to-current --export."
        }
        AlarmKind::UnexpectedHost => {
            "Run lagscope groups describe --members to see the address, and stop that consumer."
        }
    }
}
