//! Reads again before a commit is reported to be outside its log.
//!
//! Kafka Streams deletes records right after it commits them. That can fall between our reading the commit and reading
//! the log's start, and would look like a loss. And a commit beyond the end may only show that we asked an old leader.

use std::collections::{BTreeMap, HashMap, HashSet};

use futures_util::future::join_all;
use tokio::time::Instant;

use super::logs::{self, PartitionIndex};
use crate::kafka::{Bound, Client, GroupRef, PartitionRef};
use crate::model::{BrokerId, Commit, Failures, Group, GroupType, Name, Topic, TopicCommits, TopicIndex};

#[derive(Default)]
pub struct Recheck {
    /// Groups without members whose loss a second reading has confirmed. Leftover groups stay so for months.
    confirmed: HashSet<Name>,
    /// The highest commit beyond each log's end that has been checked.
    past_end: HashMap<(Name, i32), i64>,
}

/// The topics that have had records deleted, by name.
type Trimmed<'a> = foldhash::HashMap<&'a str, &'a Topic>;

/// A commit that has moved on since it was first read.
struct Moved {
    group: usize,
    topic: Name,
    commit: Commit,
}

impl Recheck {
    /// Asks another broker who leads, wherever a commit is newly beyond the end.
    pub async fn ends(
        &mut self,
        client: &impl Client,
        brokers: &[BrokerId],
        groups: &[Group],
        topics: &mut [Topic],
        failures: &mut Failures,
        deadline: Instant,
    ) {
        let earlier = std::mem::take(&mut self.past_end);
        let mut doubted: Vec<PartitionIndex> = Vec::new();
        let by_name = TopicIndex::of(topics);
        for known in groups.iter().flat_map(|group| group.commits.iter().flatten()) {
            let Some(index) = by_name.position(&known.topic) else { continue };
            for commit in &known.commits {
                let end = topics[index].partition(commit.partition).and_then(|log| log.end);
                let Some((offset, _)) = commit.offset().zip(end).filter(|(offset, end)| offset > end) else { continue };
                let key = (known.topic.clone(), commit.partition);
                if earlier.get(&key) < Some(&offset) {
                    doubted.push((index, commit.partition as usize));
                }
                self.past_end.entry(key).and_modify(|highest| *highest = offset.max(*highest)).or_insert(offset);
            }
        }
        doubted.sort_unstable();
        doubted.dedup();
        let Some(&(index, number)) = doubted.first() else { return };
        let leader = topics[index].partitions[number].leader;
        let elsewhere = brokers.iter().copied().find(|&broker| Some(broker) != leader && !failures.timed_out(broker));
        logs::read_again(client, elsewhere, doubted, topics, failures, deadline).await;
    }

    /// Reads a commit again wherever it is behind the start.
    pub async fn commits(
        &mut self,
        client: &impl Client,
        groups: &mut [Group],
        topics: &mut [Topic],
        failures: &Failures,
        deadline: Instant,
    ) {
        let earlier = std::mem::take(&mut self.confirmed);
        let has_deleted = |topic: &&Topic| topic.partitions.iter().any(|log| log.start > Some(0));
        let trimmed: Trimmed<'_> = topics.iter().filter(has_deleted).map(|topic| (&*topic.name, topic)).collect();
        let mut by_coordinator: BTreeMap<BrokerId, Vec<usize>> = BTreeMap::new();
        for (index, group) in groups.iter().enumerate().filter(|(_, group)| group.group_type != Some(GroupType::Share))
        {
            if overtaken(group.commits.as_deref().unwrap_or_default(), &trimmed).next().is_none() {
                continue;
            }
            if earlier.contains(&group.name) && group.description.as_ref().is_some_and(|it| it.members.is_empty()) {
                self.confirmed.insert(group.name.clone());
            } else if let Some(coordinator) = group.coordinator.filter(|&broker| !failures.timed_out(broker)) {
                by_coordinator.entry(coordinator).or_default().push(index);
            }
        }
        let asked = by_coordinator.iter().map(|(&coordinator, indexes)| {
            let names = indexes
                .iter()
                .map(|&index| GroupRef { name: groups[index].name.clone(), group_type: groups[index].group_type });
            let names: Vec<GroupRef> = names.collect();
            async move { client.commits(coordinator, &names, deadline).await }
        });
        let answers = join_all(asked).await;
        let mut moved = Vec::new();
        for (&index, answer) in by_coordinator.values().flatten().zip(answers.into_iter().flatten()) {
            let Ok(fresh) = answer else { continue };
            let count = moved.len();
            moved.extend(overtaken(groups[index].commits.as_deref().unwrap_or_default(), &trimmed).filter_map(
                |(topic, old)| {
                    let commits = &fresh.iter().find(|fresh| fresh.topic == *topic)?.commits;
                    let commit =
                        *commits.iter().find(|new| new.partition == old.partition && new.offset() > old.offset())?;
                    Some(Moved { group: index, topic: topic.clone(), commit })
                },
            ));
            if moved.len() == count {
                self.confirmed.insert(groups[index].name.clone());
            }
        }
        // An end must be read after the commit, or the lag would come out too low.
        let renewed = read_ends(client, &moved, topics, deadline).await;
        for Moved { group, topic, commit } in
            moved.into_iter().filter(|it| renewed.contains(&(it.topic.clone(), it.commit.partition)))
        {
            let commits = groups[group].commits.iter_mut().flatten().filter(|known| known.topic == topic);
            commits
                .flat_map(|known| &mut known.commits)
                .filter(|old| old.partition == commit.partition)
                .for_each(|old| *old = commit);
        }
    }
}

fn overtaken<'a>(commits: &'a [TopicCommits], topics: &'a Trimmed<'_>) -> impl Iterator<Item = (&'a Name, &'a Commit)> {
    commits.iter().flat_map(move |known| {
        let topic = topics.get(&*known.topic);
        let start = move |commit: &Commit| topic?.partition(commit.partition)?.start;
        let behind =
            known.commits.iter().filter(move |commit| commit.offset().is_some() && commit.offset() < start(commit));
        behind.map(|commit| (&known.topic, commit))
    })
}

/// Returns the partitions whose ends could be read.
async fn read_ends(
    client: &impl Client,
    moved: &[Moved],
    topics: &mut [Topic],
    deadline: Instant,
) -> HashSet<(Name, i32)> {
    let mut by_leader: BTreeMap<BrokerId, Vec<PartitionRef>> = BTreeMap::new();
    for Moved { topic, commit, .. } in moved {
        if let Some(topic) = Topic::find(topics, topic)
            && let Some(leader) = topic.partition(commit.partition).and_then(|log| log.leader)
        {
            by_leader.entry(leader).or_default().push(PartitionRef::new(topic, commit.partition as usize));
        }
    }
    for partitions in by_leader.values_mut() {
        partitions.sort_unstable();
        partitions.dedup();
    }
    let answers = join_all(
        by_leader.iter().map(|(&leader, partitions)| client.offsets(leader, partitions, Bound::End, deadline)),
    )
    .await;
    let mut renewed = HashSet::new();
    for (PartitionRef { topic, partition, .. }, answer) in
        by_leader.into_values().flatten().zip(answers.into_iter().flatten())
    {
        if let Some((index, end)) = Topic::position(topics, &topic).zip(answer.ok()) {
            topics[index].partitions[partition as usize].end = Some(end);
            renewed.insert((topic, partition));
        }
    }
    renewed
}
