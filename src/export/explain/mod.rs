//! One group's situation in plain sentences. The command, the page and the JSON route all show this.

mod advice;
mod answers;
mod events;
mod loss;
mod summary;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::events::{EventView, IncidentView, incident};
use crate::assess::{Diagnosis, GroupFacts};
use crate::export::words::{date_and_clock, rfc3339};
use crate::model::{GroupReport, Millis, Report, Timestamp};

const WORST_SHOWN: usize = 5;

/// `None` is unknown, or does not apply.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Explanation {
    pub cluster: String,
    pub group: String,
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    /// In RFC 3339.
    #[serde(default)]
    pub as_of: String,
    pub status: Option<String>,
    /// There is no status because it is late, and has not been watched long enough.
    #[serde(default)]
    pub watching: bool,
    pub cause: Option<String>,
    /// What the evidence points to, where the status has no cause yet.
    pub suspected_cause: Option<String>,
    pub lag: Option<i64>,
    pub lag_seconds: Option<f64>,
    pub catch_up_seconds: Option<f64>,
    pub retention_headroom_seconds: Option<f64>,
    pub time_to_loss_seconds: Option<f64>,
    pub offsets_expire_seconds: Option<f64>,
    pub members_needed: Option<usize>,
    pub idle_members: Option<usize>,
    pub member_capacity: Option<f64>,
    pub watched_seconds: f64,
    pub summary: String,
    pub incident: Option<IncidentView>,
    /// Oldest first.
    #[serde(default)]
    pub events: Vec<EventView>,
    pub answers: Vec<Answer>,
    pub partitions: Vec<Worst>,
    pub next_step: String,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Answer {
    pub question: String,
    pub answer: String,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Worst {
    pub topic: String,
    pub partition: i32,
    pub status: Option<String>,
    pub lag: Option<i64>,
    pub lag_seconds: Option<f64>,
    pub host: Option<String>,
    pub client_id: Option<String>,
}

pub fn explain(cluster: &str, report: &Report, group: &GroupReport) -> Explanation {
    let facts = GroupFacts::new(report, group);
    let diagnosis = Diagnosis::of(&facts);
    let seconds = |millis: Millis| millis as f64 / 1000.0;
    let worst = facts.partitions.iter().filter(|view| view.lag.lag() != Some(0)).take(WORST_SHOWN).map(|view| Worst {
        topic: view.topic.topic.to_string(),
        partition: view.lag.partition,
        status: view.lag.status.map(|status| status.label().into()),
        lag: view.lag.lag(),
        lag_seconds: view.lag.age().map(|age| seconds(age.likely)),
        host: view.owner.map(|owner| owner.address().into()),
        client_id: view.owner.map(|owner| owner.client_id.clone()),
    });
    Explanation {
        cluster: cluster.into(),
        group: group.name.to_string(),
        labels: group.labels.to_map(),
        as_of: rfc3339(report.observed.wall),
        status: group.verdict.status.map(|status| status.label().into()),
        watching: group.verdict.watching,
        cause: group.verdict.cause.map(|cause| cause.label().into()),
        suspected_cause: diagnosis.suspicion().map(|cause| cause.label().into()),
        lag: group.lag,
        lag_seconds: group.max_age.map(seconds),
        catch_up_seconds: facts.catch_up().map(seconds),
        retention_headroom_seconds: facts.headroom().map(|(_, headroom)| seconds(headroom.left)),
        time_to_loss_seconds: facts.loss_forecast().map(|(_, forecast)| seconds(forecast.deadline.left)),
        offsets_expire_seconds: group.offsets_expire_in.map(seconds),
        members_needed: group.sizing.need.ok().map(|need| need.members),
        idle_members: group.sizing.idle_members,
        member_capacity: group.sizing.member_capacity,
        watched_seconds: seconds(facts.watched),
        summary: summary::of(diagnosis, &facts),
        incident: incident(&facts),
        events: events::all(&facts),
        answers: answers::all(&facts, diagnosis),
        partitions: worst.collect(),
        next_step: advice::next_step(diagnosis, &facts),
    }
}

pub fn no_incident_at(group: &str, at: Timestamp) -> String {
    format!(
        "no incident of {group:?} is known at {}, and only incidents are kept; lagscope incidents lists them",
        date_and_clock(at)
    )
}

/// Why there is no explanation for a name.
pub fn not_found(name: &str, reports: &[&Report]) -> String {
    if reports.iter().flat_map(|report| &report.share_groups).any(|group| *group.name == *name) {
        return format!(
            "{name:?} is a share group, which has lag but no status; see its page, or kafka_sharegroup_lag"
        );
    }
    let wanted: String = name.to_lowercase().chars().take(100).collect();
    let mut alike: Vec<(f64, &str)> = reports
        .iter()
        .flat_map(|report| &report.groups)
        .map(|group| {
            let known: String = group.name.to_lowercase().chars().take(200).collect();
            (strsim::jaro_winkler(&wanted, &known) + f64::from(known.contains(&wanted)), &*group.name)
        })
        .collect();
    alike.sort_by(|a, b| b.0.total_cmp(&a.0));
    let nearest: Vec<String> = alike.iter().take(3).map(|(_, name)| format!("{name:?}")).collect();
    let hint =
        if nearest.is_empty() { String::new() } else { format!("; the nearest names are {}", nearest.join(", ")) };
    match reports.iter().find(|report| !report.kafka_up()).and_then(|report| report.failures.iter().next()) {
        Some(failure) => format!("the group {name:?} cannot be looked for: {failure}"),
        None => format!("no group {name:?} can be seen{hint}"),
    }
}
