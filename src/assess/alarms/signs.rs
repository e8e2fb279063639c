//! What one report shows of the cluster, its sources, its topics and its groups.

use std::collections::BTreeMap;

use super::Sign;
use crate::assess::thresholds::SKIP_IS_NEWS;
use crate::model::{
    AlarmKey, AlarmKind, Application, ApplicationKind, EventKind, GroupReport, Moment, Name, PartitionLag, Problem,
    Report, RunState, Stage, Topic, TopicLag,
};

pub fn of(report: &Report) -> impl Iterator<Item = Sign> {
    let of_groups = report.present_and_absent_groups().flat_map(|group| of_group(group, report.observed.moment));
    let of_parts = report.kafka_up().then(|| of_topics(report).chain(of_groups));
    of_cluster(report).into_iter().chain(of_parts.into_iter().flatten())
}

/// Those that may have no group here, by name. The failure of a sink that reads this cluster is always its group's.
pub fn failed_connectors(report: &Report) -> BTreeMap<&Name, &Application> {
    let may_lack_group = |it: &&Application| match it.kind {
        None | Some(ApplicationKind::Mirror) => true,
        Some(_) => !it.cluster.servers.is_empty() || it.cluster.has_other_id_than(report.cluster_id.as_deref()),
    };
    let failed = report.applications().filter(may_lack_group).filter(|it| it.state == RunState::Failed);
    failed.map(|it| (&it.name, it)).collect()
}

fn of_cluster(report: &Report) -> Vec<Sign> {
    let about = |kind: AlarmKind, subject: Option<Name>, detail: Option<String>| {
        let sign = Sign::of_cluster(kind, 0);
        Sign { key: AlarmKey { subject, ..sign.key }, detail, ..sign }
    };
    let mut signs = Vec::new();
    if !report.kafka_up() || !report.complete {
        let kind = if report.kafka_up() { AlarmKind::Incomplete } else { AlarmKind::Unreachable };
        let failure = report.failures.iter().find(|failure| failure.stage != Stage::Sources);
        signs.push(about(kind, None, failure.map(ToString::to_string)));
    }
    for source in report.reported_sources().map(|it| &it.source).filter(|source| source.is_up() == Some(false)) {
        let failure = source.reading.as_ref().and_then(|reading| reading.failures.iter().next());
        signs.push(about(AlarmKind::SourceDown, Some(source.id.subject()), failure.map(ToString::to_string)));
    }
    for (name, connector) in failed_connectors(report) {
        let is_its = |group: &GroupReport| group.application.as_ref().is_some_and(|it| it.said.name == *name);
        if !report.groups.iter().any(is_its) {
            let exception = connector.faults.first().map(|fault| fault.root.as_ref().unwrap_or(&fault.exception));
            signs.push(about(AlarmKind::ConnectorFailed, Some(name.clone()), exception.cloned()));
        }
    }
    signs
}

/// By position: whether a group reads the topic.
fn read_topics(report: &Report) -> Vec<bool> {
    let mut are_read = vec![false; report.topics.len()];
    for group in &report.groups {
        let is_read = |lag: &&TopicLag| group.is_calm || lag.is_measured() && !has(lag, Problem::Abandoned);
        for position in group.topics.iter().filter(is_read).filter_map(|lag| lag.position) {
            are_read[position] = true;
        }
    }
    are_read
}

fn of_topics(report: &Report) -> impl Iterator<Item = Sign> {
    let are_read = std::cell::LazyCell::new(|| read_topics(report));
    let own = report.topics.iter().enumerate().filter(|(_, topic)| !topic.is_borrowed);
    own.flat_map(move |(position, topic): (usize, &Topic)| {
        let is_silent = topic.silent == Some(true) && !topic.is_starved && are_read[position];
        let amounts = [
            (AlarmKind::UnderMinInSync, topic.under_min_in_sync().unwrap_or(0) as i64),
            (AlarmKind::ProducerSilent, is_silent.into()),
            (AlarmKind::DeadLettersRising, topic.dead_letters.is_some_and(|it| it.is_rising).into()),
        ];
        amounts.into_iter().filter(|&(_, amount)| amount > 0).map(|(kind, amount)| Sign {
            key: AlarmKey { kind, group: None, topic: Some(topic.name.clone()), subject: None },
            labels: topic.labels.clone(),
            amount,
            detail: None,
        })
    })
}

fn has(lag: &TopicLag, problem: Problem) -> bool {
    lag.alerts().any(|alert| alert.problem == problem)
}

fn of_group(group: &GroupReport, now: Moment) -> Vec<Sign> {
    let mut signs = Vec::new();
    let mut add = |kind: AlarmKind, lag: Option<&TopicLag>, amount: Option<i64>| {
        signs.extend(amount.map(|amount| Sign {
            key: AlarmKey {
                kind,
                group: Some(group.name.clone()),
                topic: lag.map(|it| it.topic.clone()),
                subject: None,
            },
            labels: lag.map_or(&group.labels, |lag| &lag.labels).clone(),
            amount,
            detail: None,
        }));
    };
    let above_zero =
        |amounts: &mut dyn Iterator<Item = i64>| Some(amounts.fold(0, i64::saturating_add)).filter(|&it| it > 0);
    let mut are_offsets_expiring = false;
    for lag in group.topics_of_note().iter().filter(|lag| !lag.is_muted) {
        let news = lag.events.events().iter().filter(|event| now - event.at < SKIP_IS_NEWS).map(|event| event.kind);
        let skip = |kind: EventKind| if let EventKind::Skipped { offsets } = kind { offsets } else { 0 };
        let reset = |kind: EventKind| if let EventKind::Reset { offsets } = kind { offsets } else { 0 };
        let skipped = above_zero(&mut news.clone().map(skip));
        let is_meant_to_read = !has(lag, Problem::Abandoned) && !has(lag, Problem::Standby);
        let lost = above_zero(&mut lag.partitions.iter().filter_map(PartitionLag::lost)).filter(|_| is_meant_to_read);
        let is_expiring = has(lag, Problem::DataExpiring) && skipped.or(lost).is_none();
        add(AlarmKind::RecordsSkipped, Some(lag), skipped);
        add(AlarmKind::OffsetsReset, Some(lag), above_zero(&mut news.map(reset)));
        add(AlarmKind::DataLost, Some(lag), lost);
        add(
            AlarmKind::DataExpiring,
            Some(lag),
            lag.notes.loss_forecast.as_ref().filter(|_| is_expiring).map(|it| it.deadline.left),
        );
        are_offsets_expiring |= has(lag, Problem::OffsetsExpiring);
    }
    add(AlarmKind::OffsetsExpiring, None, group.offsets_expire_in.filter(|_| are_offsets_expiring));
    let strangers = group.unexpected_members.filter(|&members| members > 0 && group.muted_until.is_none());
    add(AlarmKind::UnexpectedHost, None, strangers.map(|members| members as i64));
    signs
}
