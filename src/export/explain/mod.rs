//! One group's situation in plain sentences. The command, the page and the JSON route all show this.

mod advice;
mod alarm;
mod answers;
mod application;
mod events;
mod loss;
mod shared;
mod summary;

pub use self::alarm::{explain_alarm, explain_alarms};
pub use self::application::reads_elsewhere;
pub use self::events::incident;
pub use self::shared::{explain_left, explain_shared, headline as shared_headline};
use crate::assess::{Diagnosis, GroupFacts};
use crate::export::words::{date_and_clock, rfc3339};
use crate::model::explanation::{Explanation, Worst};
use crate::model::{GroupReport, Millis, Report, Timestamp};

const WORST_SHOWN: usize = 5;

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
        shared_cause: group.shared_cause().map(shared::view),
        muted_until: group.muted_until.map(rfc3339),
        suspected_cause: diagnosis.suspicion().map(|cause| cause.label().into()),
        lag: group.lag,
        lag_seconds: group.max_age.map(seconds),
        wait_seconds: group.wait.map(seconds),
        unread_share: facts.drift().map(|(_, drift)| (1000.0 * drift.unread_share).round() / 1000.0),
        late_in_seconds: facts.drift().and_then(|(_, drift)| drift.late_in).map(seconds),
        catch_up_seconds: facts.catch_up().map(seconds),
        retention_headroom_seconds: facts.headroom().map(|(_, headroom)| seconds(headroom.left)),
        time_to_loss_seconds: facts.loss_forecast().map(|(_, forecast)| seconds(forecast.deadline.left)),
        offsets_expire_seconds: group.offsets_expire_in.map(seconds),
        members_needed: group.sizing.need.ok().map(|need| need.members),
        idle_members: group.sizing.idle_members,
        member_capacity: group.sizing.member_capacity,
        watched_seconds: seconds(facts.watched),
        summary: summary::of(diagnosis, &facts),
        application: application::view(group),
        incident: incident(&facts),
        events: events::all(&facts),
        answers: answers::all(&facts, diagnosis),
        partitions: worst.collect(),
        next_step: advice::next_step(diagnosis, &facts),
    }
}

/// The summary of [`explain`] alone, in a fraction of its time.
pub fn summarize(report: &Report, group: &GroupReport) -> String {
    let facts = GroupFacts::new(report, group);
    summary::of(Diagnosis::of(&facts), &facts)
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
    let nearest: Vec<String> = nearest_groups(name, reports).iter().map(|name| format!("{name:?}")).collect();
    let hint =
        if nearest.is_empty() { String::new() } else { format!("; the nearest names are {}", nearest.join(", ")) };
    match reports.iter().find(|report| !report.kafka_up()).and_then(|report| report.failures.iter().next()) {
        Some(failure) => format!("the group {name:?} cannot be looked for: {failure}"),
        None => format!("no group {name:?} can be seen{hint}"),
    }
}

pub fn nearest_groups<'a>(name: &str, reports: &[&'a Report]) -> Vec<&'a str> {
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
    alike.into_iter().take(3).map(|(_, name)| name).collect()
}
