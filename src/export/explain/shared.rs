//! What is said of a shared cause: what it is, the evidence, and what to do.

use std::collections::BTreeMap;

use crate::export::words::{clock, counted, rfc3339, some_of, span};
use crate::model::explanation::{Answer, Explanation, SharedCauseView};
use crate::model::record::IncidentRecord;
use crate::model::{Cause, Evidence, Report, SharedCause, SharedKind};

/// For its parent. `record` has the groups to name.
pub fn explain_shared(report: &Report, cause: &SharedCause, record: &IncidentRecord, is_over: bool) -> Explanation {
    let names = some_of(&record.groups);
    let summary = match is_over {
        true => format!("This seems to be over: {} Still catching up: {names}.", headline(cause)),
        false => format!("{} It affects {names}.{}", headline(cause), how_they_are(report, record)),
    };
    let since =
        cause.onset.map(|onset| Answer { question: "Since when?".into(), answer: format!("{}.", clock(onset)) });
    Explanation {
        cluster: record.cluster.to_string(),
        group: record.group.clone().unwrap_or_default(),
        labels: record.labels.clone(),
        as_of: rfc3339(report.observed.wall),
        cause: Some(cause.kind.label().into()),
        summary,
        shared_cause: Some(view(cause)),
        answers: since.into_iter().chain([answer(cause)]).collect(),
        next_step: if is_over { "None yet: see whether the lag falls.".into() } else { next_step(cause) },
        ..Explanation::default()
    }
}

fn how_they_are(report: &Report, record: &IncidentRecord) -> String {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for cause in record.groups.iter().filter_map(|name| report.group(name)?.verdict.cause) {
        let words = match cause {
            Cause::NoMembers => "Stopped, with no consumer running",
            Cause::StuckMember => "Stopped, with their members still there",
            Cause::CrashLoop => "Crashing again and again",
            Cause::TaskFailed | Cause::JobFailed => "Failed",
            Cause::ConsumerSlowdown | Cause::SlowMember => "Reading too slowly",
            Cause::ProducerSurge | Cause::HotPartition => "Getting more records than before",
            _ => "In other trouble",
        };
        *counts.entry(words).or_default() += 1;
    }
    counts.into_iter().map(|(words, groups)| format!(" {words}: {}.", counted(groups, "group"))).collect()
}

/// For its end, if some of its groups have not recovered.
pub fn explain_left(report: &Report, record: &IncidentRecord, left: &[&str]) -> Explanation {
    Explanation {
        cluster: record.cluster.to_string(),
        labels: record.labels.clone(),
        as_of: rfc3339(report.observed.wall),
        summary: format!(
            "Still in trouble, and now announced apart: {}. Only the shared cause is over.",
            some_of(left)
        ),
        ..Explanation::default()
    }
}

pub fn view(cause: &SharedCause) -> SharedCauseView {
    SharedCauseView { kind: cause.kind.label().into(), subject: cause.subject.to_string() }
}

pub fn headline(SharedCause { kind, subject, evidence, .. }: &SharedCause) -> String {
    let topic = evidence.topic.as_deref().unwrap_or_default();
    match (kind, evidence.is_slowdown) {
        (SharedKind::Broker, false) => format!("Broker {subject} does not serve its consumers."),
        (SharedKind::Broker, true) => format!("Broker {subject} serves its consumers too slowly."),
        (SharedKind::Coordinator, _) if *subject == SharedCause::ALL => "Kafka's coordinators take no commits.".into(),
        (SharedKind::Coordinator, _) => format!("The coordinator on broker {subject} takes no commits."),
        (SharedKind::Host, false) => format!("The consumers on the host {subject} have stopped."),
        (SharedKind::Host, true) => format!("The consumers on the host {subject} are slow."),
        (SharedKind::Upstream, _) if evidence.is_flood => {
            format!("{subject} floods {topic}, as it works off a backlog.")
        }
        (SharedKind::Upstream, _) => format!("{topic} is starved: {subject}, further upstream, writes nothing."),
        (SharedKind::Simultaneous, _) => {
            "Several groups got into trouble together, so they likely share a cause.".into()
        }
    }
}

pub fn answer(SharedCause { kind, subject, evidence, .. }: &SharedCause) -> Answer {
    let Evidence { groups, spread, well_there, well_elsewhere, .. } = *evidence;
    let topic = evidence.topic.as_deref().unwrap_or_default();
    let did = if evidence.is_slowdown { "fell behind" } else { "got into trouble" };
    let when = if spread < 1000 { "at about the same time".into() } else { format!("within about {}", span(spread)) };
    let together = format!("{} {did} {when}", counted(groups, "group"));
    let others = |there: &str, elsewhere: &str| {
        let there = if well_there == 0 {
            format!("None read well {there}")
        } else {
            format!("Only {well_there} read well {there}")
        };
        format!("{there}, and {} did {elsewhere}.", counted(well_elsewhere, "group"))
    };
    let answer = match kind {
        SharedKind::Broker => format!(
            "{together}, and only on partitions that broker {subject} leads. {}",
            others("from it", "from other brokers")
        ),
        SharedKind::Coordinator if evidence.offsets_lack_replicas => format!(
            "{together}: their members are there, and their commits stopped. __consumer_offsets, which holds the commits, has too few replicas in sync."
        ),
        SharedKind::Coordinator => format!(
            "{together}: their members are there, and their commits stopped. All commit to broker {subject}. {}",
            others("with that coordinator", "with others")
        ),
        SharedKind::Host => format!(
            "{together}, and only on partitions of members on {subject}. {}",
            others("on that host", "on other hosts")
        ),
        SharedKind::Upstream if evidence.is_flood => {
            format!("{subject} writes {topic}. The writes rose when it began to catch up on its own input.")
        }
        SharedKind::Upstream => {
            format!("Nothing is written to {topic}. Its records come from {subject}, directly or through others.")
        }
        SharedKind::Simultaneous if well_elsewhere == 0 => {
            format!("{together}, which is far more than chance explains. No other group is seen to read well.")
        }
        SharedKind::Simultaneous => format!(
            "{together}, which is far more than chance explains. No broker or host stands out, and {} went on reading.",
            counted(well_elsewhere, "group")
        ),
    };
    Answer { question: "What is shared?".into(), answer }
}

pub fn next_step(SharedCause { kind, subject, evidence, .. }: &SharedCause) -> String {
    match kind {
        SharedKind::Broker => format!(
            "Tell those who run Kafka. Look at the log, disks and network of broker {subject}, and move its leaders away or restart it. Restarting the consumers will not help."
        ),
        SharedKind::Coordinator if evidence.offsets_lack_replicas => {
            "Tell those who run Kafka, and bring back the missing replicas of __consumer_offsets. Do not restart the consumers: they would read again all that they could not commit.".into()
        }
        SharedKind::Coordinator => format!(
            "Tell those who run Kafka. Look at the log of broker {subject}, and at its partitions of __consumer_offsets. Do not restart the consumers: they would read again all that they could not commit."
        ),
        SharedKind::Host => {
            format!("Look at the CPU, memory, disks and network of {subject}. Move its consumers to another host.")
        }
        SharedKind::Upstream if evidence.is_flood => {
            format!("Wait: the flood ends when {subject} has caught up. If that takes too long, add consumers here.")
        }
        SharedKind::Upstream => format!("Mend {subject}. Nothing needs to be done here."),
        SharedKind::Simultaneous if evidence.well_elsewhere == 0 => {
            "Look for what they all depend on, such as a deployment, a database or the network. If their members are there, also check that Kafka itself serves fetches and takes commits.".into()
        }
        SharedKind::Simultaneous => {
            "Look for what they all depend on, such as a database, a service, a producer or a deployment. Do that before you restart any of them.".into()
        }
    }
}
