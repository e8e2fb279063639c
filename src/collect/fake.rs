//! A scripted cluster, for faults that real brokers produce only by chance.
//!
//! Brokers 1 and 2 each lead one partition of `orders` and coordinate one group, which is 10 behind on both.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep, sleep_until};

use super::collector::Collector;
use super::{Counters, Observer};
use crate::assess::History;
use crate::config::{Effort, Scope};
use crate::kafka::{At, Bound, Client, FirstRecords, GroupRef, PartitionRef, RecordPlace, Result};
use crate::model::{
    Broker, BrokerId, Commit, Description, Error, ErrorKind, GroupState, GroupType, LeaderEpoch, ListedGroup, Listing,
    LogDir, LogDirContents, Member, Metadata, Millis, Name, Partition, ReplicaSize, Report, Rights, Stamped, Tier,
    Topic, TopicAccess, TopicCommits, TopicReplicas, TopicSettings,
};

#[derive(Default)]
pub struct Script {
    pub frozen: Vec<BrokerId>,
    /// How long these take to answer.
    pub slow: HashMap<BrokerId, Duration>,
    /// How long the first connection to each takes. It goes on if its caller gives up.
    pub connecting: HashMap<BrokerId, Duration>,
    pub connected_at: HashMap<BrokerId, Instant>,
    /// Broker 2 is cut off from the controller: it still claims its partition, which broker 1 has taken.
    pub cut_off: bool,
    /// The broker that gives metadata.
    pub source: Option<BrokerId>,
    pub denied: Vec<&'static str>,
    pub coordinators: HashMap<&'static str, BrokerId>,
    pub listed: Vec<(&'static str, BrokerId)>,
    pub deleted: Vec<&'static str>,
    /// How many more times `on-1`'s coordinator says that it is loading.
    pub loading_replies: usize,
    pub hanging_lookups: Vec<BrokerId>,
    /// In the latest call.
    pub lookups_per_request: usize,
    /// Of every topic. `None` if there is no right to read them.
    pub settings: Option<TopicSettings>,
    pub refused_sizes: HashMap<BrokerId, ErrorKind>,
    /// Broker 2 hands its partition to broker 1 after the first metadata.
    pub leader_moves: bool,
    pub calls: Vec<(&'static str, BrokerId)>,
}

#[derive(Clone)]
pub struct Fake(Arc<Mutex<Script>>);

impl Fake {
    pub fn new() -> Self {
        let groups = [("on-1", 1), ("on-2", 2)];
        Self(Arc::new(Mutex::new(Script { coordinators: groups.into(), listed: groups.into(), ..Script::default() })))
    }

    pub fn edit(&self) -> MutexGuard<'_, Script> {
        self.0.lock().unwrap()
    }

    pub fn asked(&self, question: &str) -> usize {
        self.edit().calls.iter().filter(|call| call.0 == question).count()
    }

    pub fn collector(&self) -> Collector<Self> {
        Collector::new(
            self.clone(),
            Scope::default(),
            Arc::default(),
            Effort { lookups_per_second: 500, read_records: true, read_sizes: true },
            Counters::new().unwrap(),
        )
    }

    async fn call(&self, question: &'static str, broker: BrokerId, deadline: Instant) -> Result<()> {
        self.edit().calls.push((question, broker));
        let delay = self.edit().slow.get(&broker).copied().unwrap_or(Duration::from_millis(10));
        let connecting = self.edit().connecting.get(&broker).copied().unwrap_or_default();
        let connected_at = *self.edit().connected_at.entry(broker).or_insert(Instant::now() + connecting);
        let delay = delay + connected_at.saturating_duration_since(Instant::now());
        if self.edit().frozen.contains(&broker) || Instant::now() + delay > deadline {
            sleep_until(deadline).await;
            return Err(Error::new(ErrorKind::Timeout, "frozen"));
        }
        sleep(delay).await;
        Ok(())
    }

    fn brokers_listed_by(&self, broker: BrokerId) -> Vec<BrokerId> {
        if broker == 1 && self.edit().cut_off { vec![1] } else { vec![1, 2] }
    }

    fn commits_at(&self, broker: BrokerId, group: &str) -> Result<Vec<TopicCommits>> {
        let mut script = self.edit();
        if script.denied.contains(&group) {
            return Err(Error::new(ErrorKind::Denied, "no right on the group"));
        }
        if script.coordinators[group] != broker {
            return Err(Error::new(ErrorKind::Moved, "not the coordinator"));
        }
        if group == "on-1" && script.loading_replies > 0 {
            script.loading_replies -= 1;
            return Err(Error::new(ErrorKind::Loading, "loading"));
        }
        let commits = (0..2).map(|partition| Commit::at(partition, Some(90))).collect();
        Ok(if script.deleted.contains(&group) {
            Vec::new()
        } else {
            vec![TopicCommits { topic: "orders".into(), commits: Vec::into(commits) }]
        })
    }
}

impl Client for Fake {
    async fn metadata(&self, from: Option<BrokerId>, deadline: Instant) -> Result<Metadata> {
        let source = from.or(self.edit().source).unwrap_or(1);
        self.edit().source = Some(source);
        self.call("metadata", source, deadline).await?;
        let brokers = self.brokers_listed_by(source);
        let moved = self.asked("metadata") > 1 && self.edit().leader_moves || !brokers.contains(&2);
        let led = |id, epoch| Partition { leader: Some(id), leader_epoch: LeaderEpoch(epoch), ..Partition::default() };
        let partitions = vec![led(1, 0), if moved { led(1, 1) } else { led(2, 0) }];
        Ok(Metadata {
            cluster_id: None,
            brokers: brokers.into_iter().map(|id| Broker { id, address: format!("broker-{id}:9092") }).collect(),
            topics: vec![Topic { id: Some(7), ..Topic::new("orders".into(), partitions) }],
            topic_errors: Vec::new(),
        })
    }

    async fn broker_ids(&self, broker: BrokerId, deadline: Instant) -> Result<Vec<BrokerId>> {
        self.call("brokers", broker, deadline).await.map(|()| self.brokers_listed_by(broker))
    }

    async fn list_groups(&self, brokers: &[BrokerId], deadline: Instant) -> Listing {
        let mut listing = Listing::default();
        for (&broker, outcome) in
            brokers.iter().zip(join_all(brokers.iter().map(|&id| self.call("list", id, deadline))).await)
        {
            let script = self.edit();
            let own =
                script.listed.iter().filter(|listed| listed.1 == broker).map(|&(name, coordinator)| ListedGroup {
                    name: name.into(),
                    coordinator,
                    group_type: None,
                    description: Some(Description::empty(GroupType::Classic)),
                });
            match outcome {
                Ok(()) => listing.groups.extend(own),
                Err(error) => listing.errors.push((Some(broker), error)),
            }
        }
        listing
    }

    async fn describe_groups(
        &self,
        broker: BrokerId,
        groups: &[GroupRef],
        deadline: Instant,
    ) -> Vec<Result<Option<Description>>> {
        let live = Description::of_consumers(
            GroupType::Classic,
            GroupState::Stable,
            vec![Member::default()],
            vec!["orders".into()],
        );
        vec![self.call("describe", broker, deadline).await.map(|()| Some(live)); groups.len()]
    }

    async fn commits(
        &self,
        broker: BrokerId,
        groups: &[GroupRef],
        deadline: Instant,
    ) -> Vec<Result<Vec<TopicCommits>>> {
        let reached = self.call("commits", broker, deadline).await;
        groups.iter().map(|group| reached.clone().and_then(|()| self.commits_at(broker, &group.name))).collect()
    }

    async fn offsets(
        &self,
        broker: BrokerId,
        partitions: &[PartitionRef],
        bound: Bound,
        deadline: Instant,
    ) -> Vec<Result<i64>> {
        if partitions.is_empty() {
            return Vec::new();
        }
        if broker == 2 && self.edit().leader_moves {
            return vec![Err(Error::new(ErrorKind::Moved, "not the leader")); partitions.len()];
        }
        let offset = match bound {
            Bound::Start | Bound::LocalStart => 0,
            _ if broker == 2 && self.edit().cut_off => 90,
            _ => 100,
        };
        vec![self.call("offsets", broker, deadline).await.map(|()| offset); partitions.len()]
    }

    async fn lookups(
        &self,
        broker: BrokerId,
        _: Tier,
        times: &[At],
        per_request: usize,
        deadline: Instant,
    ) -> Vec<Result<Option<Stamped>>> {
        self.edit().lookups_per_request = per_request;
        if self.edit().hanging_lookups.contains(&broker) {
            sleep_until(deadline).await;
            return vec![Err(Error::new(ErrorKind::Timeout, "reading from cold storage")); times.len()];
        }
        let reached = self.call("lookups", broker, deadline).await;
        let first = Stamped { offset: 0, stamp: 1000 };
        times.iter().map(|time| reached.clone().map(|()| Some(first).filter(|first| first.stamp >= time.at))).collect()
    }

    async fn topic_access(&self, broker: BrokerId, topics: &[Name], deadline: Instant) -> Vec<Result<TopicAccess>> {
        let rights = Rights { read: false, describe_settings: self.edit().settings.is_some() };
        vec![
            self.call("access", broker, deadline).await.map(|()| TopicAccess {
                id: Some(7),
                rights: Some(rights),
                is_hidden: false
            });
            topics.len()
        ]
    }

    async fn topic_settings(&self, _: BrokerId, topics: &[Name], _: Instant) -> Vec<Result<TopicSettings>> {
        vec![Ok(self.edit().settings.expect("asked for settings without the right")); topics.len()]
    }

    async fn offsets_retention(&self, _: BrokerId, _: Instant) -> Result<Millis> {
        Err(Error::new(ErrorKind::Denied, "no right on the cluster"))
    }

    /// Each broker has a copy of both partitions, of 1000 bytes times its id.
    async fn log_dirs(
        &self,
        broker: &Broker,
        _: Option<&[PartitionRef]>,
        deadline: Instant,
    ) -> Result<Vec<LogDirContents>> {
        self.call("sizes", broker.id, deadline).await?;
        if let Some(&kind) = self.edit().refused_sizes.get(&broker.id) {
            return Err(Error::new(kind, "no sizes"));
        }
        let bytes = 1000 * i64::from(broker.id);
        let replicas = (0..2).map(|partition| ReplicaSize { partition, bytes }).collect();
        let dir = LogDir {
            broker: broker.id,
            path: "/a".into(),
            log_bytes: Some(2 * bytes),
            total_bytes: None,
            usable_bytes: None,
        };
        Ok(vec![LogDirContents { dir, topics: vec![TopicReplicas { topic: "orders".into(), replicas }] }])
    }

    async fn first_records(&self, _: Tier, _: &[RecordPlace], _: u64, _: Instant) -> FirstRecords {
        panic!("asked for records without the right")
    }
}

pub struct Nobody;

impl Observer for Nobody {
    async fn resume(&mut self, _: &mut History) {}
    async fn before_publishing(&mut self, _: &Report, _: &mut History) {}
    async fn after_publishing(&mut self, _: &Report, _: &mut History) {}
    async fn while_idle(&mut self, _: &mut History) {}
    async fn finish(&mut self, _: &mut History, _: bool) {}

    fn needs_collections(&self) -> bool {
        false
    }
}
