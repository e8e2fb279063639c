//! Groups and topics that a writer in trouble starves or floods.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::case::Case;
use super::scene::Scene;
use crate::assess::output::is_internal_topic_of;
use crate::assess::thresholds::TOGETHER;
use crate::assess::verdict::attention;
use crate::model::outline::{ShardOutline, Writer};
use crate::model::{
    Cause, EventKind, Evidence, GroupReport, Name, Problem, Report, SharedCause, SharedKind, Topic, TopicLag,
};

fn cause(writer: &Name, topic: &Name, is_flood: bool) -> Arc<SharedCause> {
    Arc::new(SharedCause {
        id: format!("upstream/{writer}").into(),
        kind: SharedKind::Upstream,
        subject: writer.clone(),
        onset: None,
        evidence: Evidence { topic: Some(topic.clone()), is_flood, ..Evidence::default() },
    })
}

fn outputs(group: &GroupReport) -> impl Iterator<Item = &Name> {
    group.output.iter().flat_map(|output| output.topics()).filter(|topic| group.topic(topic).is_none())
}

/// Those that others write.
fn inputs(group: &GroupReport) -> impl Iterator<Item = &TopicLag> {
    group.topics.iter().filter(|lag| lag.is_measured() && !is_internal_topic_of(&group.name, &lag.topic))
}

/// `None` for a group that is not known to write.
pub fn writer(group: &GroupReport, report: &Report) -> Option<Writer> {
    group.output.as_ref()?;
    let is_silent = |lag: &TopicLag| lag.position.is_some_and(|index| report.topics[index].silent == Some(true));
    let catching_up = inputs(group).filter(|lag| lag.notes.catch_up.is_some());
    let events = inputs(group).flat_map(|lag| lag.events.events());
    Some(Writer {
        outputs: outputs(group).cloned().collect(),
        inputs: inputs(group).map(|lag| lag.topic.clone()).collect(),
        has_silent_inputs: inputs(group).all(is_silent),
        is_stopped: group.verdict.alert.is_some_and(|alert| {
            attention::is_trouble(group.verdict) && alert.problem != Problem::Behind || alert.problem == Problem::Paused
        }),
        starved_by: None,
        behind_since: catching_up.filter_map(|lag| Some(lag.notes.incident.as_ref()?.opened)).min(),
        recovered_at: events.filter(|it| matches!(it.kind, EventKind::Recovered { .. })).map(|it| it.at).max(),
    })
}

/// Tells the other shards which of our groups are flooded or starved.
pub fn add_marks(own: &mut ShardOutline, report: &Report) {
    for (outline, group) in own.groups.iter_mut().zip(&report.groups) {
        let Some(cause) = group.shared.as_ref().filter(|cause| cause.kind == SharedKind::Upstream) else { continue };
        outline.is_flooded = cause.evidence.is_flood;
        if let Some(writer) = outline.writer.as_mut().filter(|_| !cause.evidence.is_flood) {
            writer.starved_by = Some(cause.subject.clone());
        }
    }
}

/// A writer that works off its backlog makes its readers fall behind. Returns those readers.
pub fn mark_floods(report: &mut Report, scene: &Scene<'_>) -> BTreeSet<Name> {
    let mut writers: BTreeMap<&Name, Vec<(&Name, &Writer)>> = BTreeMap::new();
    for (group, writer) in scene.writers() {
        writer.outputs.iter().for_each(|topic| writers.entry(topic).or_default().push((&group.name, writer)));
    }
    let flood = |group: &GroupReport| {
        let onset = *Case::of(scene.group(&group.name)?)?.window().start();
        let surging = group.topics.iter().filter(|lag| lag.verdict.cause == Some(Cause::ProducerSurge));
        let was_behind = |writer: &Writer| {
            writer.behind_since.is_some_and(|since| since < onset + TOGETHER) || writer.recovered_at >= Some(onset)
        };
        let mut each = surging.flat_map(|lag| writers.get(&lag.topic).into_iter().flatten().map(move |it| (it, lag)));
        let ((name, _), lag) = each.find(|((_, writer), _)| was_behind(writer))?;
        Some(cause(name, &lag.topic, true))
    };
    let mut flooded = BTreeSet::new();
    for group in report.groups.iter_mut().filter(|group| !writers.is_empty() && group.shared.is_none()) {
        group.shared = flood(group);
        flooded.extend(group.shared.as_ref().map(|_| group.name.clone()));
    }
    flooded
}

/// Follows the silence down from each writer that has stopped. The subject is the first in the chain.
pub fn mark_starved(report: &mut Report, scene: &Scene<'_>) {
    let mut starved: BTreeMap<Name, Name> = BTreeMap::new();
    let mut newly = stopped_writers(report, scene);
    loop {
        let is_quiet = |topic: &Topic| topic.write_rate == Some(0.0) || topic.silent == Some(true);
        newly.retain(|topic, _| {
            !starved.contains_key(topic) && Topic::find(&report.topics, topic).is_some_and(is_quiet)
        });
        if newly.is_empty() {
            break;
        }
        starved.append(&mut newly);
        for group in report.groups.iter_mut().filter(|group| group.shared.is_none() && group.verdict.cause.is_none()) {
            let Some((topic, root)) = inputs(group).find_map(|lag| starved.get_key_value(&lag.topic)) else { continue };
            group.shared = Some(cause(root, topic, false));
            newly.extend(outputs(group).map(|topic| (topic.clone(), root.clone())));
        }
    }
    if report.topics.iter().any(|topic| topic.silent == Some(true)) {
        let mut explained = idle_outputs(scene);
        explained.extend(starved.into_keys());
        for index in 0..report.topics.len() {
            let Topic { name, silent, .. } = &report.topics[index];
            let is_starved = *silent == Some(true) && (explained.contains(name) || is_internal(name, scene));
            report.topics[index].is_starved = is_starved;
        }
    }
}

/// By the topics that they write. A chain goes on from a starved writer of another shard, while its root is stopped.
fn stopped_writers(report: &Report, scene: &Scene<'_>) -> BTreeMap<Name, Name> {
    let groups = scene.writers().filter(|(_, writer)| writer.is_stopped);
    let connectors = report.known_applications().filter(|it| !it.state.is_running_or_starting());
    let roots: Vec<(&Name, &[Name])> = groups
        .map(|(group, writer)| (&group.name, &writer.outputs[..]))
        .chain(connectors.map(|it| (&it.name, &it.writes[..])))
        .collect();
    let starved = scene.writers().filter_map(|(_, writer)| Some((writer.starved_by.as_ref()?, &writer.outputs[..])));
    let starved = starved.filter(|(root, _)| roots.iter().any(|(stopped, _)| stopped == root));
    let each = starved.chain(roots.iter().copied());
    each.flat_map(|(root, topics)| topics.iter().map(move |topic| (topic.clone(), root.clone()))).collect()
}

/// The topics whose writers have nothing to read. The silence is reported where it begins, so a ring is not excused.
fn idle_outputs(scene: &Scene<'_>) -> BTreeSet<Name> {
    let writers = || scene.writers().map(|(_, writer)| writer);
    let written: BTreeSet<&Name> = writers().flat_map(|writer| &writer.outputs).collect();
    let mut idle: Vec<&Writer> = writers().filter(|writer| writer.has_silent_inputs).collect();
    let mut explained = BTreeSet::new();
    loop {
        let is_accounted_for = |topic: &Name| !written.contains(topic) || explained.contains(topic);
        let next: Vec<&Writer> = idle.extract_if(.., |writer| writer.inputs.iter().any(is_accounted_for)).collect();
        if next.is_empty() {
            return explained;
        }
        explained.extend(next.into_iter().flat_map(|writer| &writer.outputs).cloned());
    }
}

/// Of any Streams application.
fn is_internal(topic: &str, scene: &Scene<'_>) -> bool {
    let mut prefixes = topic.match_indices('-').map(|(end, _)| &topic[..end]);
    prefixes.any(|group| is_internal_topic_of(group, topic) && scene.group(group).is_some())
}
