//! What the commands have in common: choosing a cluster, and collecting from it.

use std::collections::BTreeMap;
use std::time::Duration;

use clap::Args;
use futures_util::future::join_all;
use tokio::time::Instant;

use super::table::Format;
use super::terminal::{print_stderr, progress};
use crate::collect::Collector;
use crate::config::{Cluster, Effort, Filter, Scope, Settings, similar};
use crate::kafka::{At, Client, Engine, LOOKUPS_PER_REQUEST};
use crate::model::{BrokerId, ErrorKind, Millis, Name, Partition, Report, Stage, Stamped, Tier, Topic};

/// The stages without which offsets are unknown.
pub const LOGS: &[Stage] = &[Stage::Metadata, Stage::Offsets];

/// Those without which lag or members are.
pub const GROUPS: &[Stage] =
    &[Stage::Metadata, Stage::Offsets, Stage::Groups, Stage::Commits, Stage::Members, Stage::ZooKeeper, Stage::Sources];

#[derive(Args, Debug)]
pub struct Target {
    /// Which of the clusters in --config.file
    #[arg(long, value_name = "NAME", global = true)]
    pub cluster: Option<String>,
}

#[derive(Args, Debug)]
pub struct Common {
    #[command(flatten)]
    pub target: Target,
    /// How to print it
    #[arg(long, value_name = "FORMAT", default_value = "table", ignore_case = true)]
    pub output: Format,
}

impl Common {
    pub fn is_for_people(&self) -> bool {
        self.output == Format::Table
    }
}

impl Target {
    pub fn choose(&self, settings: &mut Settings) -> Result<Cluster, String> {
        let names: Vec<&str> = settings.clusters.iter().map(|cluster| cluster.name.as_str()).collect();
        let index = match &self.cluster {
            Some(wanted) => names.iter().position(|name| name == wanted),
            None => (names.len() == 1).then_some(0),
        };
        let index = index.ok_or_else(|| format!("choose a cluster with --cluster: {}", names.join(", ")))?;
        Ok(settings.clusters.swap_remove(index))
    }
}

pub struct Session {
    collector: Collector<Engine>,
    timeout: Duration,
}

impl Session {
    pub fn open(cluster: Cluster, effort: Effort) -> Result<Self, String> {
        Ok(Self { timeout: cluster.connection.timeout, collector: Collector::start(cluster, effort)? })
    }

    /// For the logs of these topics, and no group.
    pub fn for_logs(mut cluster: Cluster, topics: Filter) -> Result<Self, String> {
        cluster.scope = Scope { groups: Filter::nothing(), topics, ..Scope::default() };
        cluster.leave_out_sources();
        Self::open(cluster, Effort::NONE)
    }

    pub fn client(&self) -> &Engine {
        self.collector.client()
    }

    pub fn deadline(&self) -> Instant {
        Instant::now() + self.timeout
    }

    /// Fails only if no broker answers.
    pub async fn collect(&mut self) -> Result<Report, String> {
        let _progress = progress("Asking Kafka");
        let report = self.collector.collect(self.deadline()).await;
        if !report.kafka_up() {
            return Err(report.failures.iter().map(ToString::to_string).collect());
        }
        Ok(report)
    }

    pub async fn collect_after(&mut self, wait: Duration) -> Result<Report, String> {
        let waiting = progress(format!("Watching for {}", humantime::format_duration(wait)));
        tokio::time::sleep(wait).await;
        drop(waiting);
        self.collect().await
    }

    /// Kafka leaves out of its answers all that is about a topic that the login may not describe. It tells only a
    /// login that may describe any topic that one does not exist.
    pub async fn may_describe_any_topic(&self, report: &Report) -> Result<bool, String> {
        let broker = report.brokers.first().ok_or("no broker answers")?;
        let no_topic = [Name::from("0.lagscope.no.such.topic")];
        match self.client().topic_access(broker.id, &no_topic, self.deadline()).await.pop() {
            Some(Err(error)) if error.kind == ErrorKind::Denied => Ok(false),
            Some(Err(error)) if error.kind != ErrorKind::Missing => {
                Err(format!("cannot find out which topics this login may describe: {error}"))
            }
            _ => Ok(true),
        }
    }

    /// For each partition, the first record stamped at or after the time, if there is one.
    pub async fn records_at(
        &self,
        report: &Report,
        partitions: &[(Name, i32)],
        time: Millis,
    ) -> Vec<Result<Option<Stamped>, String>> {
        let queries = partitions.iter().cloned().map(|(topic, partition)| At { topic, partition, at: time });
        self.look_up(report, queries.collect()).await
    }

    pub async fn look_up(&self, report: &Report, queries: Vec<At>) -> Vec<Result<Option<Stamped>, String>> {
        let mut answers = vec![Err("the partition has no leader".to_owned()); queries.len()];
        let mut by_leader: BTreeMap<BrokerId, (Vec<usize>, Vec<At>)> = BTreeMap::new();
        for (index, query) in queries.into_iter().enumerate() {
            if let Some(leader) = log(report, &query.topic, query.partition).ok().and_then(|log| log.leader) {
                let (indexes, times) = by_leader.entry(leader).or_default();
                indexes.push(index);
                times.push(query);
            }
        }
        let asked = by_leader.iter().map(|(&leader, (_, times))| {
            self.client().lookups(leader, Tier::Local, times, LOOKUPS_PER_REQUEST, self.deadline())
        });
        for ((indexes, _), found) in by_leader.values().zip(join_all(asked).await) {
            for (&index, found) in indexes.iter().zip(found) {
                answers[index] = found.map_err(|error| error.to_string());
            }
        }
        answers
    }
}

/// Says what went wrong in these stages, and gives the exit status that follows.
pub fn print_failures(report: &Report, stages: &[Stage]) -> u8 {
    let failures = report.failures.iter().filter(|failure| stages.contains(&failure.stage));
    u8::from(failures.inspect(|failure| print_stderr(&format!("error: {failure}"))).count() > 0)
}

pub fn topic<'a>(report: &'a Report, name: &str) -> Result<&'a Topic, String> {
    Topic::find(&report.topics, name).ok_or_else(|| {
        let likely = similar(name, report.topics.iter().map(|topic| &*topic.name));
        let hint = likely.map(|likely| format!("; did you mean {likely:?}?")).unwrap_or_default();
        format!("there is no topic {name:?} that this login may describe{hint}")
    })
}

pub fn log<'a>(report: &'a Report, name: &str, partition: i32) -> Result<&'a Partition, String> {
    topic(report, name)?.partition(partition).ok_or_else(|| format!("{name} has no partition {partition}"))
}

/// Where a log starts and ends.
pub fn bounds(report: &Report, name: &str, partition: i32) -> Result<(i64, i64), String> {
    let log = log(report, name, partition)?;
    log.start.zip(log.end).ok_or_else(|| format!("the offsets of {name}-{partition} cannot be read; is its leader up?"))
}
