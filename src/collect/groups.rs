//! Finding every group, its commits and its members, though groups move and lists come back short.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep};

use super::filters;
use crate::config::{Filter, Scope};
use crate::kafka::{Client, GroupRef, Result};
use crate::model::{
    BrokerId, Description, Error, ErrorKind, Failures, Group, HiddenTopic, Name, Notice, Report, Stage, Topic,
    TopicCommits, TopicIndex,
};

/// The pause before each round of asking for commits; a coordinator that is loading needs a moment.
const ROUNDS: [Duration; 4] = [Duration::ZERO, Duration::ZERO, Duration::from_millis(100), Duration::from_millis(400)];

/// The groups of the last collection. A group can drop out of the lists without any error, so it stays here until
/// its coordinator says that it has no commits.
#[derive(Default)]
pub struct KnownGroups {
    known: Vec<Known>,
}

struct Known {
    group: GroupRef,
    coordinator: Option<BrokerId>,
    was_read: bool,
}

/// The groups of a collection under way.
pub struct Groups {
    /// Sorted by name.
    entries: Vec<Entry>,
    pub notice: Option<Notice>,
}

#[derive(Default)]
struct Entry {
    group: Group,
    /// `None` while in doubt; every broker is then asked, and only the coordinator will answer.
    coordinator: Option<BrokerId>,
    listed: bool,
    was_read: bool,
}

/// An answer about the entry at an index, from a broker.
type Answer<T> = (usize, BrokerId, Result<T>);

impl KnownGroups {
    /// Starts with these as known.
    pub fn expect<'a>(&mut self, names: impl Iterator<Item = &'a Name>) {
        let known = |name: &Name| Known {
            group: GroupRef { name: name.clone(), group_type: None },
            coordinator: None,
            was_read: false,
        };
        self.known = names.map(known).collect();
        self.known.sort_by(|a, b| a.group.name.cmp(&b.group.name));
    }

    pub fn retain(&mut self, wanted: impl Fn(&str) -> bool) {
        self.known.retain(|known| wanted(&known.group.name));
    }

    /// A group that the login may not see is asked about again only while something is at stake.
    pub fn forget_denied(&mut self, report: &Report, is_at_stake: impl Fn(&str) -> bool) {
        let of_consumers = report.groups.iter().filter(|group| group.is_denied).map(|group| &group.name);
        let of_share_groups = report.share_groups.iter().filter(|group| group.is_denied).map(|group| &group.name);
        let denied: HashSet<&str> = of_consumers.chain(of_share_groups).map(|name| &**name).collect();
        self.retain(|name| !denied.contains(name) || is_at_stake(name));
    }

    pub fn find(&self, name: &str) -> Option<&GroupRef> {
        Some(&self.known[self.known.binary_search_by(|known| (*known.group.name).cmp(name)).ok()?].group)
    }

    /// The known groups, with nothing known about them.
    pub fn unreachable(&self) -> Vec<Group> {
        self.known.iter().map(|known| unread(&known.group)).collect()
    }

    pub async fn list(
        &self,
        client: &impl Client,
        scope: &Scope,
        brokers: &[BrokerId],
        deadline: Instant,
        failures: &mut Failures,
    ) -> Groups {
        let mut listing = client.list_groups(brokers, deadline).await;
        // A connection that has just broken usually works again at once.
        if listing.errors.iter().any(|(_, error)| error.kind == ErrorKind::Unreachable) && Instant::now() < deadline {
            let again = client.list_groups(brokers, deadline).await;
            listing = if again.errors.len() < listing.errors.len() { again } else { listing };
        }
        for (broker, error) in listing.errors {
            // Naming groups is how to do without a list.
            if scope.named_groups.is_empty() || !matches!(error.kind, ErrorKind::Denied | ErrorKind::Unsupported) {
                failures.add(Stage::Groups, broker, None, error);
            }
        }
        let notice = filters::check_groups(&listing.groups, scope).filter(|_| failures.is_empty());
        let known = self.known.iter().map(|&Known { ref group, coordinator, was_read }| {
            (group.name.clone(), Entry { group: unread(group), coordinator, was_read, ..Entry::default() })
        });
        let mut entries: BTreeMap<Name, Entry> = known.collect();
        for listed in listing.groups.into_iter().filter(|listed| scope.has_group(&listed.name)) {
            let entry = entries.entry(listed.name).or_default();
            // Of two brokers that list a group one is out of date, so neither is believed.
            (entry.coordinator, entry.group.description) =
                if entry.listed { (None, None) } else { (Some(listed.coordinator), listed.description) };
            (entry.listed, entry.group.group_type) = (true, listed.group_type);
        }
        let named = entries.into_iter().map(|(name, entry)| Entry { group: Group { name, ..entry.group }, ..entry });
        Groups { entries: named.collect(), notice }
    }

    /// Ends the collection: drops the groups that are gone, remembers the rest, and applies the topic filter.
    pub fn settle(
        &mut self,
        Groups { mut entries, .. }: Groups,
        descriptions: Vec<Answer<Option<Description>>>,
        topics: &[Topic],
        topic_filter: &Filter,
        failures: &mut Failures,
    ) -> Vec<Group> {
        for (index, broker, answer) in descriptions {
            let entry = &mut entries[index];
            match answer {
                Ok(Some(description)) => entry.group.description = Some(description),
                Ok(None) => entry.listed = false,
                // The group itself may be described, or its commits could not have been read.
                Err(error) if error.kind == ErrorKind::Denied => entry.group.members_hidden = true,
                Err(error) => failures.add(Stage::Members, Some(broker), Some(&entry.group.name), error),
            }
        }
        entries.retain(|entry| !entry.is_gone());
        self.known = entries
            .iter()
            .map(|entry| Known { group: entry.reference(), coordinator: entry.coordinator, was_read: entry.was_read })
            .collect();
        let mut groups: Vec<Group> =
            entries.into_iter().map(|entry| Group { coordinator: entry.coordinator, ..entry.group }).collect();
        let topics = &TopicIndex::of(topics);
        for group in &mut groups {
            group.hidden_topic = hidden_topic(group, topics, topic_filter);
            if let Some(commits) = &mut group.commits {
                tidy(commits, topics, topic_filter);
            }
        }
        groups
    }
}

fn unread(known: &GroupRef) -> Group {
    Group { name: known.name.clone(), group_type: known.group_type, ..Group::default() }
}

impl Entry {
    fn reference(&self) -> GroupRef {
        GroupRef { name: self.group.name.clone(), group_type: self.group.group_type }
    }

    fn is_gone(&self) -> bool {
        !self.listed && self.group.commits.as_ref().is_some_and(Vec::is_empty)
    }
}

impl Groups {
    /// Has these asked about too, listed or not.
    pub fn include<'a>(&mut self, names: impl Iterator<Item = &'a Name>) {
        for name in names {
            if let Err(index) = self.entries.binary_search_by(|entry| entry.group.name.cmp(name)) {
                self.entries.insert(
                    index,
                    Entry { group: Group { name: name.clone(), ..Group::default() }, ..Entry::default() },
                );
            }
        }
    }

    /// And have never been read, and there are some.
    pub fn are_all_unlisted(&self) -> bool {
        !self.entries.is_empty() && self.entries.iter().all(|entry| !entry.listed && !entry.was_read)
    }

    pub fn have_no_commits(&mut self) {
        self.entries.iter_mut().for_each(|entry| entry.group.commits = Some(Vec::new()));
    }

    pub async fn read_commits(
        &mut self,
        client: &impl Client,
        brokers: &[BrokerId],
        deadline: Instant,
        failures: &mut Failures,
    ) {
        let mut usable: Vec<BrokerId> = brokers.iter().copied().filter(|&broker| !failures.timed_out(broker)).collect();
        let mut pending: Vec<usize> = (0..self.entries.len()).collect();
        let mut errors: BTreeMap<usize, (BrokerId, Error)> = BTreeMap::new();
        for pause in ROUNDS {
            if pending.is_empty() || Instant::now() + pause >= deadline {
                break;
            }
            if !pause.is_zero() {
                sleep(pause).await;
            }
            for &index in &pending {
                self.entries[index].coordinator.take_if(|broker| !usable.contains(broker));
                errors.remove(&index);
            }
            let ask =
                |broker: BrokerId, names: Vec<GroupRef>| async move { client.commits(broker, &names, deadline).await };
            let mut again = Vec::new();
            for (index, broker, answer) in self.ask(&pending, &usable, ask).await {
                let entry = &mut self.entries[index];
                // A group that the coordinator does not know has no commits.
                let error = match answer
                    .or_else(|error| if error.kind == ErrorKind::Missing { Ok(Vec::new()) } else { Err(error) })
                {
                    Ok(commits) => {
                        (entry.coordinator, entry.group.commits, entry.was_read) = (Some(broker), Some(commits), true);
                        continue;
                    }
                    Err(error) => error,
                };
                match error.kind {
                    ErrorKind::Loading => again.push(index),
                    ErrorKind::Moved | ErrorKind::Unreachable if entry.coordinator == Some(broker) => {
                        (entry.coordinator, entry.group.description) = (None, None);
                        again.push(index);
                    }
                    ErrorKind::Denied => entry.group.is_denied = true,
                    ErrorKind::Timeout => usable.retain(|&other| other != broker),
                    _ => {}
                }
                // "Not the coordinator" is what most brokers say, and explains least.
                if error.kind != ErrorKind::Moved || !errors.contains_key(&index) {
                    errors.insert(index, (broker, error));
                }
            }
            again.sort_unstable();
            again.dedup();
            again.retain(|&index| self.entries[index].group.commits.is_none());
            pending = again;
        }
        for (index, entry) in self.entries.iter().enumerate().filter(|(_, entry)| entry.group.commits.is_none()) {
            let (broker, error) = match errors.remove(&index) {
                Some((broker, error)) if error.kind != ErrorKind::Moved => (Some(broker), error),
                _ if usable.len() < brokers.len() => (
                    None,
                    Error::new(ErrorKind::Timeout, "the broker that may be the group's coordinator does not answer"),
                ),
                _ => (None, Error::new(ErrorKind::NoLeader, "no broker answers as the group's coordinator")),
            };
            failures.add(Stage::Commits, broker, Some(&entry.group.name), error);
        }
    }

    /// Asks about the groups that came without a description, now that their coordinators are certain.
    pub async fn ask_members(&self, client: &impl Client, deadline: Instant) -> Vec<Answer<Option<Description>>> {
        let wanted =
            |entry: &Entry| entry.group.description.is_none() && entry.group.commits.is_some() && !entry.is_gone();
        let pending: Vec<usize> = (0..self.entries.len()).filter(|&index| wanted(&self.entries[index])).collect();
        let ask = |broker: BrokerId, names: Vec<GroupRef>| async move {
            client.describe_groups(broker, &names, deadline).await
        };
        self.ask(&pending, &[], ask).await
    }

    /// Puts a question to each entry's coordinator, or to all `candidates` where that is in doubt.
    async fn ask<T, F: Future<Output = Vec<Result<T>>>>(
        &self,
        entries: &[usize],
        candidates: &[BrokerId],
        ask: impl Fn(BrokerId, Vec<GroupRef>) -> F,
    ) -> Vec<Answer<T>> {
        let mut batches: BTreeMap<BrokerId, Vec<usize>> = BTreeMap::new();
        for &index in entries {
            for &broker in self.entries[index].coordinator.as_ref().map_or(candidates, std::slice::from_ref) {
                batches.entry(broker).or_default().push(index);
            }
        }
        let names = |batch: &[usize]| batch.iter().map(|&index| self.entries[index].reference()).collect();
        let answers = join_all(batches.iter().map(|(&broker, batch)| ask(broker, names(batch)))).await;
        let each = batches.into_iter().zip(answers).flat_map(|((broker, batch), answers)| {
            batch.into_iter().zip(answers).map(move |(index, answer)| (index, broker, answer))
        });
        each.collect()
    }
}

/// `topics` are those that the brokers show and the filter allows.
fn hidden_topic(group: &Group, topics: &TopicIndex<'_>, filter: &Filter) -> Option<HiddenTopic> {
    if group.members_hidden {
        return Some(HiddenTopic::Denied(None));
    }
    let is_unlisted = |topic: &&Name| topics.find(topic).is_none();
    let members = group.description.iter().flat_map(|description| &description.members);
    let assigned = members.flat_map(|member| &member.assignment).filter(|(_, partitions)| !partitions.is_empty());
    if let Some(topic) = assigned.map(|(topic, _)| topic).find(is_unlisted).cloned() {
        return Some(if filter.allows(&topic) {
            HiddenTopic::Denied(Some(topic))
        } else {
            HiddenTopic::Filtered(topic)
        });
    }
    if filter.allows_all() {
        return None;
    }
    let committed = group.commits.iter().flatten().filter(|known| !known.commits.is_empty());
    let filtered = committed.map(|known| &known.topic).filter(is_unlisted).find(|topic| !filter.allows(topic));
    filtered.cloned().map(HiddenTopic::Filtered)
}

/// Filters and sorts a group's commits, and lets them share the topics' names.
fn tidy(commits: &mut Vec<TopicCommits>, topics: &TopicIndex<'_>, filter: &Filter) {
    commits.retain_mut(|known| {
        known.commits.sort_by_key(|commit| commit.partition);
        if filter.allows_all() && !known.topic.is_heap_allocated() {
            return !known.commits.is_empty();
        }
        let topic = topics.find(&known.topic);
        topic.into_iter().for_each(|topic| known.topic.clone_from(&topic.name));
        !known.commits.is_empty() && (topic.is_some() || filter.allows(&known.topic))
    });
    commits.sort_unstable_by(|a, b| a.topic.cmp(&b.topic));
}
