//! Runs lagscope's own collector every 15 s, and asks for every group's members every 2 s in between.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use lagscope::collect::Collector;
use lagscope::commands::Command;
use lagscope::config::{Effort, Settings};
use lagscope::kafka::{Bound, Client, Engine, GroupRef, PartitionRef};
use lagscope::model::{Description, GroupReport, Name, Report, SourceReading, Topic};
use lagscope::sources::{Patience, Pool};
use tokio::time::{Instant, sleep};

use super::format::{Bounds, Collection, Commit, Group, Look, Member, Members};
use crate::support::now_ms;

const SCRAPE_EVERY: i64 = 15_000;
const POLL_EVERY: Duration = Duration::from_secs(2);

struct Watcher {
    collector: Collector<Engine>,
    began: i64,
    known: BTreeMap<String, Members>,
    looks: Vec<Look>,
}

#[tokio::main(flavor = "current_thread")]
pub async fn watch(flags: &str, began: i64, is_over: &AtomicBool) -> Vec<Look> {
    let (mut settings, _) = Settings::load::<Command>(flags.split(' ').map(OsString::from)).unwrap();
    // The trace has Kafka and the sources apart, so that the replay joins them.
    let mut cluster = settings.clusters.remove(0);
    let sources = Pool::default().sources_of(&cluster);
    cluster.leave_out_sources();
    let collector = Collector::start(cluster, Effort::NONE).unwrap();
    let mut watcher = Watcher { collector, began, known: BTreeMap::new(), looks: Vec::new() };
    let mut due = began;
    while !is_over.load(Relaxed) {
        sleep(Duration::from_millis((due - now_ms()).max(0) as u64)).await;
        let readings = sources.readings(Patience::None).await;
        let report = watcher.collector.collect(Instant::now() + settings.timing.timeout).await;
        watcher.note_collection(&report, readings).await;
        due += SCRAPE_EVERY * (1 + (now_ms() - due) / SCRAPE_EVERY);
        while due - now_ms() > POLL_EVERY.as_millis() as i64 {
            sleep(POLL_EVERY).await;
            watcher.poll_members(&report).await;
        }
    }
    watcher.looks
}

impl Watcher {
    async fn note_collection(&mut self, report: &Report, sources: Vec<SourceReading>) {
        let mut topics = BTreeMap::new();
        for topic in report.topics.iter().filter(|topic| !topic.is_internal()) {
            topics.insert(topic.name.to_string(), self.bounds(topic).await);
        }
        let leaders = report.topics.iter().filter(|topic| topics.contains_key(&*topic.name));
        let leaders = leaders.filter(|topic| topic.partitions.iter().any(|log| log.leader != Some(1)));
        let offsets = Topic::find(&report.topics, "__consumer_offsets").map_or(&[][..], |topic| &topic.partitions);
        let collection = Collection {
            leaders: leaders
                .map(|it| (it.name.to_string(), it.partitions.iter().map(|log| log.leader).collect()))
                .collect(),
            offsets_replicas: offsets.iter().map(|log| (log.replicas, log.in_sync)).collect(),
            brokers: report.brokers.iter().map(|broker| broker.id).collect(),
            lists_all_groups: report.lists_all_groups(),
            cluster_id: report.cluster_id.clone(),
            address: report.brokers.first().map(|broker| broker.address.clone()),
            sources,
            topics,
            groups: report.groups.iter().map(|it| (it.name.to_string(), group(it))).collect(),
        };
        let described = report.groups.iter().filter_map(|group| Some((group.name.clone(), group.description.clone()?)));
        self.note(report.observed.wall, described.collect(), Some(collection));
    }

    async fn bounds(&self, topic: &Topic) -> Vec<Bounds> {
        let mut bounds = Vec::new();
        for (number, log) in topic.partitions.iter().enumerate() {
            let mut stable = None;
            if let Some(leader) = log.leader.filter(|_| log.end.is_some()) {
                let asked = [PartitionRef::new(topic, number)];
                let answers =
                    self.collector.client().offsets(leader, &asked, Bound::Stable, Instant::now() + POLL_EVERY);
                stable = answers.await.remove(0).ok();
            }
            bounds.push(Bounds(log.start, log.end, stable));
        }
        bounds
    }

    async fn poll_members(&mut self, report: &Report) {
        let mut described = Vec::new();
        for broker in &report.brokers {
            let own = report.groups.iter().filter(|group| group.coordinator == Some(broker.id));
            let reference = |group: &GroupReport| {
                Some(GroupRef { name: group.name.clone(), group_type: Some(group.description.as_ref()?.group_type) })
            };
            let asked: Vec<GroupRef> = own.filter_map(reference).collect();
            let answers = self.collector.client().describe_groups(broker.id, &asked, Instant::now() + POLL_EVERY).await;
            described.extend(asked.into_iter().zip(answers).filter_map(|(group, it)| Some((group.name, it.ok()??))));
        }
        if !described.is_empty() {
            self.note(now_ms(), described, None);
        }
    }

    fn note(&mut self, wall: i64, described: Vec<(Name, Description)>, collection: Option<Collection>) {
        let mut changed: BTreeMap<String, Members> =
            described.iter().map(|(name, description)| (name.to_string(), members(description))).collect();
        changed.retain(|name, members| self.known.insert(name.clone(), members.clone()).as_ref() != Some(members));
        self.looks.push(Look { at: wall - self.began, changed, collection });
    }
}

fn group(group: &GroupReport) -> Group {
    let commits = group.topics.iter().filter(|lag| !lag.partitions.is_empty()).map(|lag| {
        let commits = lag.partitions.iter().map(|it| Commit(it.partition, it.commit(), it.is_signed()));
        (lag.topic.to_string(), commits.collect())
    });
    Group {
        coordinator: group.coordinator,
        is_described: group.description.is_some(),
        is_denied: group.is_denied,
        commits: group.commits_known.then(|| commits.collect()),
    }
}

fn members(description: &Description) -> Members {
    let texts = |names: &[Name]| names.iter().map(Name::to_string).collect::<Vec<_>>();
    let members = description.members.iter().map(|member| Member {
        id: member.id.clone(),
        client_id: member.client_id.clone(),
        host: member.host.clone(),
        assignment: member.assignment.iter().map(|(topic, numbers)| (topic.to_string(), numbers.clone())).collect(),
        unwanted_topics: texts(&member.unwanted_topics),
    });
    Members {
        group_type: description.group_type.label().into(),
        state: description.state.label().into(),
        members: members.collect(),
        subscribed: description.subscribed.as_deref().map(texts),
        assignor: description.assignor.to_string(),
        is_connect_cluster: description.is_connect_cluster,
        only_commits: description.only_commits,
        subtopologies: description.subtopologies.iter().map(|topics| texts(topics)).collect(),
        epoch: description.epoch,
    }
}
