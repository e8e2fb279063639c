//! Many groups on several brokers and hosts, second by second. It shares no code with the rules.

use std::collections::HashMap;
use std::sync::Arc;

use lagscope::assess::{History, Watched, labels, measure};
use lagscope::config::{Rules, Scope, Shard};
use lagscope::model::saved::SavedGroup;
use lagscope::model::{
    Broker, Commit, Description, Group, GroupState, GroupType, InternalTopics, Member, Moment, Name, Now, Partition,
    Report, Snapshot, Topic, TopicCommits,
};

pub const EPOCH: i64 = 1_800_000_000_000;

#[derive(Clone)]
pub struct Log {
    pub topic: usize,
    pub number: i32,
    pub leader: i32,
    /// Records a second.
    pub writes: f64,
    pub end: f64,
}

/// One group's place on one log.
#[derive(Clone)]
pub struct Cursor {
    pub log: usize,
    pub member: usize,
    position: f64,
    commit: i64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Doing {
    Reading,
    /// It reads this many times the usual writes.
    AtRate(f64),
    Hanging,
    Gone,
}

#[derive(Clone)]
pub struct Consumer {
    pub host: usize,
    pub doing: Doing,
}

#[derive(Clone)]
pub struct App {
    pub coordinator: i32,
    pub commit_every: i64,
    pub phase: i64,
    pub members: Vec<Consumer>,
    pub cursors: Vec<Cursor>,
    /// The log that gets a record for each that it reads.
    pub output: Option<usize>,
}

#[derive(Clone, Default)]
pub struct Cluster {
    pub brokers: i32,
    pub logs: Vec<Log>,
    pub apps: Vec<App>,
    pub serves_no_fetch: Option<i32>,
    pub takes_no_commit: Vec<i32>,
    pub offsets_lack_replicas: bool,
}

pub fn group_name(index: usize) -> Name {
    format!("g{index:04}").into()
}

pub fn topic_name(index: usize) -> Name {
    format!("t{index:04}").into()
}

pub fn host_name(index: usize) -> String {
    format!("10.0.0.{index}")
}

impl Cluster {
    /// Returns its index. The leaders take turns, from `first_leader` on.
    pub fn add_topic(&mut self, partitions: i32, first_leader: i32, writes: f64) -> usize {
        let (topic, brokers) = (self.logs.last().map_or(0, |log| log.topic + 1), self.brokers);
        let log = |number| Log { topic, number, leader: (first_leader - 1 + number) % brokers + 1, writes, end: 0.0 };
        self.logs.extend((0..partitions).map(log));
        topic
    }

    /// It commits every five seconds, and has a member on each host.
    pub fn add_app(&mut self, topics: &[usize], hosts: &[usize]) -> &mut App {
        let logs = (0..self.logs.len()).filter(|&log| topics.contains(&self.logs[log].topic));
        let cursor = |(turn, log)| Cursor { log, member: turn % hosts.len(), position: 0.0, commit: 0 };
        self.apps.push(App {
            coordinator: self.apps.len() as i32 % self.brokers + 1,
            commit_every: 5,
            phase: self.apps.len() as i64,
            members: hosts.iter().map(|&host| Consumer { host, doing: Doing::Reading }).collect(),
            cursors: logs.enumerate().map(cursor).collect(),
            output: None,
        });
        self.apps.last_mut().unwrap()
    }

    pub fn set(&mut self, apps: impl IntoIterator<Item = usize>, doing: Doing) {
        for app in apps {
            self.apps[app].members.iter_mut().for_each(|member| member.doing = doing);
        }
    }

    pub fn tick(&mut self, now: i64) {
        self.logs.iter_mut().for_each(|log| log.end += log.writes);
        for app in &mut self.apps {
            let commits = (now + app.phase) % app.commit_every == 0 && !self.takes_no_commit.contains(&app.coordinator);
            for cursor in &mut app.cursors {
                let log = &self.logs[cursor.log];
                let most = match app.members[cursor.member].doing {
                    Doing::Hanging | Doing::Gone => continue,
                    _ if self.serves_no_fetch == Some(log.leader) => 0.0,
                    Doing::AtRate(factor) => factor * if log.writes > 0.0 { log.writes } else { 10.0 },
                    Doing::Reading => 1000.0,
                };
                let read = most.min(log.end - cursor.position);
                cursor.position += read;
                cursor.commit = if commits { cursor.position as i64 } else { cursor.commit };
                app.output.into_iter().for_each(|output| self.logs[output].end += read);
            }
        }
    }

    fn snapshot(&self) -> Snapshot {
        let offsets =
            Partition { replicas: 3, in_sync: 3 - u16::from(self.offsets_lack_replicas), ..Partition::default() };
        let partition = |log: &Log| Partition {
            leader: Some(log.leader),
            start: Some(0),
            end: Some(log.end as i64),
            ..Partition::default()
        };
        let topics = self.logs.chunk_by(|a, b| a.topic == b.topic);
        let topics = topics.map(|logs| Topic::new(topic_name(logs[0].topic), logs.iter().map(partition).collect()));
        Snapshot {
            brokers: (1..=self.brokers).map(|id| Broker::new(id, "a", id)).collect(),
            topics: topics.collect(),
            internal_topics: InternalTopics::among(&[Topic::new(Topic::OFFSETS.into(), vec![offsets])]),
            groups: self.apps.iter().enumerate().map(|(index, app)| self.group(index, app)).collect(),
            ..Snapshot::default()
        }
    }

    fn group(&self, index: usize, app: &App) -> Group {
        let by_topic = || app.cursors.chunk_by(|a, b| self.logs[a.log].topic == self.logs[b.log].topic);
        let name = |cursors: &[Cursor]| topic_name(self.logs[cursors[0].log].topic);
        let present = app.members.iter().enumerate().filter(|(_, member)| member.doing != Doing::Gone);
        let members = present.map(|(number, member)| {
            let own = |cursors: &[Cursor]| {
                cursors.iter().filter(|it| it.member == number).map(|it| self.logs[it.log].number).collect()
            };
            Member {
                id: format!("member-{number}"),
                client_id: format!("client-{number}"),
                host: format!("/{}", host_name(member.host)),
                assignment: by_topic().map(|cursors| (name(cursors), own(cursors))).collect(),
                ..Member::default()
            }
        });
        let members: Vec<Member> = members.collect();
        let state = if members.is_empty() { GroupState::Empty } else { GroupState::Stable };
        let commit = |cursor: &Cursor| {
            Commit::at(self.logs[cursor.log].number, Some(cursor.commit)).sent_with(Default::default(), true)
        };
        let commits = by_topic().map(|it| TopicCommits { topic: name(it), commits: it.iter().map(commit).collect() });
        Group {
            name: group_name(index),
            coordinator: Some(app.coordinator),
            description: Some(Description::of_consumers(GroupType::Classic, state, members, Vec::new())),
            commits: Some(commits.collect()),
            ..Group::default()
        }
    }
}

/// lagscope, watching a cluster.
pub struct Watcher {
    pub history: History,
    rules: Arc<Rules>,
    started: i64,
    shard: Shard,
}

impl Watcher {
    pub fn start(rules: &str, second: i64) -> Self {
        let rules = Arc::new(Rules::from_yaml(rules).unwrap());
        let history = History::new(Watched::new(Scope::default(), Arc::clone(&rules))).without_lookups();
        Self { history, rules, started: second, shard: Shard::default() }
    }

    /// Each has a clock of its own.
    pub fn shard(index: usize, count: usize) -> Self {
        let mut watcher = Self::start("[]", -1000 * index as i64);
        watcher.shard = format!("{index}/{count}").parse().unwrap();
        watcher.history.expect_peers(count - 1);
        watcher
    }

    /// Gives the other shards the outline of its last collection, as JSON.
    pub fn tell(shards: &mut [Self], sender: usize) {
        let Some(outline) = shards[sender].history.take_outline() else { return };
        let (json, started) = (serde_json::to_string(&outline).unwrap(), shards[sender].started);
        for (_, other) in shards.iter_mut().enumerate().filter(|(index, _)| *index != sender) {
            let ahead = 1000 * (started - other.started);
            other.history.learn_outline(sender as u32, serde_json::from_str(&json).unwrap(), ahead);
        }
    }

    /// Another process with the same rules.
    pub fn next(&self, second: i64) -> Self {
        let history = History::new(Watched::new(Scope::default(), Arc::clone(&self.rules))).without_lookups();
        Self { history, rules: Arc::clone(&self.rules), started: second, shard: self.shard }
    }

    pub fn saved(&self, cluster: &Cluster) -> Vec<(Name, SavedGroup)> {
        let each = (0..cluster.apps.len()).map(group_name).map(|name| {
            let json = serde_json::to_string(&self.history.save(&name)).unwrap();
            (name, serde_json::from_str(&json).unwrap())
        });
        each.collect()
    }

    pub fn collect(&mut self, cluster: &Cluster, second: i64) -> Report {
        let mut snapshot = cluster.snapshot();
        snapshot.groups.retain(|group| self.shard.owns(&group.name));
        snapshot.topics.iter_mut().for_each(|topic| topic.is_borrowed = !self.shard.owns(&topic.name));
        let mut report = Report { shard: self.shard.role(), ..measure(snapshot, &self.rules) };
        let now = Now { moment: Moment(1 + 1000 * (second - self.started)), wall: EPOCH + 1000 * second };
        self.history.observe(&mut report, &HashMap::new(), now);
        self.history.topics().for_each(|topic| topic.apply_arrivals());
        self.history.judge(&mut report);
        labels::add(&mut report, &self.rules);
        report
    }
}
