//! Makes the outline of each group from a report.

use super::upstream;
use crate::assess::thresholds::{IN_FLIGHT, SEVERAL};
use crate::assess::verdict::attention;
use crate::model::outline::{GroupOutline, Health, Place, ShardOutline, Spread, Trouble};
use crate::model::{GroupReport, Moment, PartitionLag, Report, Status, Symptom, SymptomKind, Topic, TopicLag};

/// Without its episodes. It takes a pass over all commits to say where groups read well, so that is left out unless there
/// may be a wave.
pub fn of(report: &Report, has_peers: bool) -> ShardOutline {
    let mut troubled = report.groups.iter().filter(|group| symptom(group).is_some());
    let may_have_wave = has_peers || troubled.nth(SEVERAL - 1).is_some();
    ShardOutline {
        observed: report.observed.moment,
        groups: report.groups.iter().map(|group| of_group(group, report, may_have_wave)).collect(),
        episodes: Vec::new(),
        offsets_under_minimum: Topic::find(&report.topics, Topic::OFFSETS).and_then(Topic::under_min_in_sync),
    }
}

fn of_group(group: &GroupReport, report: &Report, may_have_wave: bool) -> GroupOutline {
    let mut incidents = group.topics.iter().filter_map(|lag| lag.notes.incident.as_ref());
    let mut outline = GroupOutline {
        name: group.name.clone(),
        coordinator: group.coordinator,
        period: group.period(),
        last_alive_at: group.last_alive_at,
        health: health(group),
        has_new_trouble: group.verdict.cause.is_some()
            && incidents.any(|it| it.opened == report.observed.moment && it.onset.is_some()),
        trouble: symptom(group).map(|symptom| Box::new(trouble(group, symptom, report))),
        writer: upstream::writer(group, report).map(Box::new),
        ..GroupOutline::default()
    };
    if may_have_wave || outline.trouble.is_some() {
        add_reading(&mut outline, group, report);
    }
    outline
}

fn health(group: &GroupReport) -> Health {
    // What cannot be read has not recovered.
    let is_unseen = group.verdict.status.is_none() && !group.verdict.watching;
    // While a group recovers, its slowdown is the old one.
    let is_early_sign = |lag: &TopicLag| {
        lag.notes
            .symptom
            .as_ref()
            .is_some_and(|symptom| lag.notes.incident.is_none() || symptom.kind == SymptomKind::Stop)
    };
    match group.verdict.cause {
        _ if is_unseen || group.topics.iter().any(|lag| attention::is_trouble(lag.verdict)) => Health::Bad,
        _ if group.topics.iter().any(is_early_sign) => Health::EarlySigns,
        Some(cause) if !attention::is_left_alone(cause) => Health::Recovering,
        _ => Health::Well,
    }
}

fn symptom(group: &GroupReport) -> Option<&Symptom> {
    let symptoms = group.topics.iter().filter_map(|lag| lag.notes.symptom.as_deref());
    symptoms.max_by_key(|it| (it.is_confirmed, it.kind, std::cmp::Reverse(it.latest)))
}

fn trouble(group: &GroupReport, symptom: &Symptom, report: &Report) -> Trouble {
    let topics = || {
        let each = group.topics.iter().filter_map(|lag| Some((lag, lag.notes.symptom.as_deref()?)));
        each.filter(|(_, other)| other.kind == symptom.kind).map(|(lag, other)| (lag, &other.partitions[..]))
    };
    let leaders = topics().flat_map(|(lag, numbers)| numbers.iter().map(|&number| leader(lag, number, report)));
    let hosts = topics().flat_map(|(lag, numbers)| numbers.iter().copied().map(hosts(group, lag)));
    let owner = topics().find_map(|(lag, numbers)| group.owners(&lag.topic).get(numbers.first()?).copied());
    let owned = owner.iter().flat_map(|owner| &owner.assignment).filter_map(|(topic, numbers)| {
        let lag = group.topic(topic)?;
        numbers.iter().filter_map(|&number| read_at(lag, lag.partition(number)?)).max()
    });
    Trouble {
        kind: symptom.kind,
        earliest: symptom.earliest,
        latest: symptom.latest,
        is_confirmed: symptom.is_confirmed,
        partitions: topics().map(|(lag, numbers)| (lag.topic.clone(), numbers.to_vec())).collect(),
        leaders: spread(leaders),
        hosts: spread(hosts),
        has_consumers: !group.members().is_empty() || group.last_member_at.is_none() && group.coordinator.is_some(),
        owner_read_at: owned.max(),
    }
}

/// `None` among them is a place that is not known.
fn spread(mut places: impl Iterator<Item = Option<Place>>) -> Spread {
    match places.next() {
        None => Spread::Nowhere,
        Some(Some(first)) if places.all(|other| other.as_ref() == Some(&first)) => Spread::Only(first),
        Some(_) => Spread::Scattered,
    }
}

fn add_reading(outline: &mut GroupOutline, group: &GroupReport, report: &Report) {
    for lag in group.topics.iter().filter(|_| group.last_alive_at.is_some()) {
        let host = hosts(group, lag);
        for (number, at) in lag.partitions.iter().filter_map(|it| Some((it.partition, read_at(lag, it)?))) {
            outline.read_at = outline.read_at.max(Some(at));
            for place in leader(lag, number, report).into_iter().chain(host(number)) {
                match outline.read_in.binary_search_by(|(known, _)| known.cmp(&place)) {
                    Ok(index) => outline.read_in[index].1 = at.max(outline.read_in[index].1),
                    Err(index) => outline.read_in.insert(index, (place, at)),
                }
            }
        }
    }
}

/// Of a partition that is well. Its last commit may hold records that were read a period earlier.
fn read_at(lag: &TopicLag, partition: &PartitionLag) -> Option<Moment> {
    let is_well = partition.status == Some(Status::Ok)
        && lag
            .notes
            .symptom
            .as_ref()
            .is_none_or(|symptom| symptom.partitions.binary_search(&partition.partition).is_err());
    Some(lag.commit_samples.last_move_at(partition.partition).filter(|_| is_well)? + -(lag.period + IN_FLIGHT))
}

fn leader(lag: &TopicLag, partition: i32, report: &Report) -> Option<Place> {
    report.topics[lag.position?].partition(partition)?.leader.map(Place::Broker)
}

/// The host of each partition.
fn hosts<'a>(group: &'a GroupReport, lag: &TopicLag) -> impl Fn(i32) -> Option<Place> + use<'a> {
    let owners = group.owners(&lag.topic);
    let last = group.last_member.as_ref().filter(|last| group.members().is_empty() && !last.had_other_hosts);
    move |partition| {
        let host = owners.get(&partition).map(|owner| owner.address()).or(last.map(|it| &*it.address));
        host.filter(|host| !host.is_empty()).map(|host| Place::Host(host.into()))
    }
}
