//! Puts applications into a snapshot: as groups of their own, or into those of Kafka.

use std::sync::Arc;

use super::known::Known;
use crate::config::Scope;
use crate::model::{
    ApplicationKind, Commit, Condition, Description, Group, GroupType, HiddenTopic, Listed, Name, Positions,
    SaidPositions, Snapshot, SourceId, SourceKind, Topic, TopicCommits, is_same_topic,
};

/// Returns the groups that only a source gives, and that end with no loss when it stops giving them.
pub fn join(mut all: Vec<(&SourceId, &Known)>, snapshot: &mut Snapshot, scope: &Scope) -> Vec<Name> {
    all.retain(|(_, known)| known.group.as_ref().is_some_and(|name| scope.has_group(name)));
    all.sort_by_key(|(_, known)| (known.group.as_ref(), claim(known)));
    let (in_kafka, mut outside_kafka) = (snapshot.groups.len(), Vec::new());
    for claims in all.chunk_by(|(_, a), (_, b)| a.group == b.group) {
        let Some((name, &(source, strongest))) = claims[0].1.group.as_ref().zip(claims.last()) else { continue };
        let mut own = claims.iter().find_map(|&(source, known)| own_group(name, source.kind, known, snapshot, scope));
        if snapshot.brokers.is_empty() {
            own = own.map(|own| Group { commits: None, ..own });
        }
        snapshot
            .source_groups
            .extend(own.clone().filter(|_| !strongest.has_own_group()).map(|own| (source.clone(), own)));
        let index = match snapshot.groups[..in_kafka].binary_search_by(|group| group.name.cmp(name)) {
            Ok(index) => {
                own.into_iter().for_each(|own| fill_in(&mut snapshot.groups[index], own));
                index
            }
            Err(_) => {
                let Some(group) = own.map(without_stale_outline).or_else(|| awaited(name, strongest, snapshot)) else {
                    continue;
                };
                outside_kafka.extend(strongest.said.kind.map(|_| name.clone()));
                snapshot.groups.push(group);
                snapshot.groups.len() - 1
            }
        };
        snapshot.groups[index].application = Some(Arc::new(strongest.report(source)));
    }
    if snapshot.groups.len() > in_kafka {
        snapshot.groups.sort_by(|a, b| a.name.cmp(&b.name));
    }
    outside_kafka
}

/// Of several applications in one group, the highest speaks for it. A job that has ended may have a successor.
fn claim(known: &Known) -> (bool, Condition) {
    let condition = known.conduct.condition(known.listing);
    let has_ended = known.listing == Listed::NoLonger
        || condition.is_at_rest()
        || condition == Condition::Failed && known.said.kind == Some(ApplicationKind::Flink);
    (!has_ended, condition)
}

/// The group that its positions make, if they count.
fn own_group(name: &Name, source: SourceKind, known: &Known, snapshot: &Snapshot, scope: &Scope) -> Option<Group> {
    let has_own_group = known.has_own_group();
    if !has_own_group && known.said.overridable_group().is_none() {
        return None;
    }
    let is_current = known.current_positions().is_some();
    let is_mirror = known.said.kind == Some(ApplicationKind::Mirror);
    let group_type = GroupType::Outside(if is_mirror { SourceKind::Mirror } else { source });
    let mut commits = as_commits(&known.positions, is_current, has_own_group, &snapshot.topics);
    let filtered = commits.extract_if(.., |commits| !scope.topics.allows(&commits.topic)).last();
    let description = known.said.description.clone().or_else(|| has_own_group.then(|| Description::empty(group_type)));
    Some(Group {
        name: name.clone(),
        group_type: Some(group_type),
        description: description.filter(|_| is_current),
        hidden_topic: filtered.map(|commits| HiddenTopic::Filtered(commits.topic)),
        commits: Some(commits).filter(|_| known.said.positions != SaidPositions::Unknown),
        ..Group::default()
    })
}

fn as_commits(positions: &Positions, is_current: bool, is_signed: bool, topics: &[Topic]) -> Vec<TopicCommits> {
    let each = positions.iter().filter(|(_, partitions)| !partitions.is_empty()).map(|(name, partitions)| {
        let topic = Topic::find(topics, name).or_else(|| topics.iter().find(|it| is_same_topic(&it.name, name)));
        let commits = partitions.iter().map(|(&partition, offset)| {
            Commit::at(partition, offset.filter(|_| is_current)).sent_with(Default::default(), is_signed)
        });
        TopicCommits { topic: topic.map_or(name, |topic| &topic.name).clone(), commits: commits.collect() }
    });
    let mut commits: Vec<TopicCommits> = each.collect();
    commits.sort_by(|a, b| a.topic.cmp(&b.topic));
    commits.dedup_by(|a, b| a.topic == b.topic);
    commits
}

/// A group of which nothing at all can be read is unknown as a whole.
fn without_stale_outline(group: Group) -> Group {
    let mut commits = group.commits.iter().flatten().flat_map(|topic| &topic.commits);
    let is_known = group.description.is_some() || commits.any(|commit| commit.offset().is_some());
    Group { commits: group.commits.filter(|_| is_known), ..group }
}

/// A connector that has failed before its first commit has no group in Kafka.
fn awaited(name: &Name, known: &Known, snapshot: &Snapshot) -> Option<Group> {
    let should_exist = known.said.kind == Some(ApplicationKind::ConnectSink) && known.listing != Listed::NoLonger;
    should_exist.then(|| Group {
        name: name.clone(),
        commits: snapshot.failures.is_empty().then(Vec::new),
        ..Group::default()
    })
}

/// A commit in Kafka wins, so a group whose commits in Kafka are unknown stays unknown.
fn fill_in(group: &mut Group, own: Group) {
    let has_members = |group: &Group| group.description.as_ref().is_some_and(|it| !it.members.is_empty());
    if has_members(&own) && !has_members(group) {
        group.description = own.description;
    }
    group.hidden_topic = group.hidden_topic.take().or(own.hidden_topic);
    group.commits = group.commits.take().zip(own.commits).map(|(mut topics, own)| {
        own.into_iter().for_each(|own| fill_in_topic(&mut topics, own));
        topics
    });
}

fn fill_in_topic(topics: &mut Vec<TopicCommits>, own: TopicCommits) {
    match topics.binary_search_by(|known| known.topic.cmp(&own.topic)) {
        Err(index) => topics.insert(index, own),
        Ok(index) => {
            let commits = &mut topics[index].commits;
            commits.extend(own.commits);
            // The sort is stable, so Kafka's come first and stay.
            commits.sort_by_key(|commit| commit.partition);
            commits.dedup_by_key(|commit| commit.partition);
        }
    }
}
