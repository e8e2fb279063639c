//! Which groups and partitions a change is for.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::commands::session::{self, Session};
use crate::commands::terminal::print_stderr;
use crate::config::{Cluster, Effort, Filter, Given};
use crate::model::{ApplicationKind, GroupReport, Name, Report, Stage, TopicLag};

pub type Partitions = BTreeSet<(Name, i32)>;

/// The filters for groups, or for topics. What they leave out is never changed, and is named in a note.
pub struct Spared {
    kind: &'static str,
    filter: Filter,
    /// Only a filter on the command line beats a name on the command line.
    beats_names: bool,
}

impl Spared {
    pub fn groups(cluster: &Cluster, given: &Given) -> Self {
        Self::new("group", &cluster.scope.groups, given)
    }

    pub fn topics(cluster: &Cluster, given: &Given) -> Self {
        Self::new("topic", &cluster.scope.topics, given)
    }

    fn new(kind: &'static str, filter: &Filter, given: &Given) -> Self {
        Self { kind, filter: filter.clone(), beats_names: given.has_typed_filter(kind) }
    }

    /// For what a flag such as `--all-topics` has found.
    pub fn allows(&self, name: &str) -> bool {
        let allowed = self.filter.allows(name);
        if !allowed {
            print_stderr(&format!("note: the {0} filter leaves out the {0} {name:?}, so it is not changed", self.kind));
        }
        allowed
    }

    pub fn allows_named(&self, name: &str) -> bool {
        !self.beats_names || self.allows(name)
    }
}

/// Makes a collection read these groups on every topic, so that a plan is whole.
pub fn focus_on(cluster: &mut Cluster, groups: &[Name]) -> Result<(), String> {
    groups.iter().try_for_each(|group| refuse_outside_kafka(group))?;
    cluster.scope.only_groups(groups);
    cluster.scope.topics = Filter::default();
    cluster.scope.consumed_only = false;
    cluster.leave_out_sources();
    // A rule may hide the commits on a topic that the group has left.
    cluster.rules = Arc::default();
    Ok(())
}

fn refuse_outside_kafka(group: &str) -> Result<(), String> {
    let way = match ApplicationKind::of_group_name(group) {
        None => return Ok(()),
        Some(ApplicationKind::Mirror) => {
            "Stop the connector, and use PATCH or DELETE /connectors/NAME/offsets of Connect. A MirrorMaker that runs alone keeps them in the topic mm2-offsets.ALIAS.internal on its target"
        }
        Some(ApplicationKind::Flink) => {
            "They are in the job's state. Submit it without a savepoint, with the starting offsets that you want. To stop watching a job that has ended, use --group.exclude"
        }
        Some(_) => {
            "They are in the query's checkpoint. Start it with a new checkpointLocation, and the startingOffsets that you want"
        }
    };
    Err(format!("the offsets of {group:?} are not commits in Kafka, so nothing was changed. {way}"))
}

/// A report that names every group, whatever the filters say.
pub async fn list_groups(cluster: &Cluster) -> Result<Report, String> {
    let mut cluster = cluster.clone();
    cluster.sources.clear();
    (cluster.scope.groups, cluster.scope.topics) = (Filter::default(), Filter::nothing());
    let report = Session::open(cluster, Effort::NONE)?.collect().await?;
    let failure = report.failures.iter().find(|failure| failure.stage == Stage::Groups).map(ToString::to_string);
    failure.map_or(Ok(report), Err)
}

/// From values of `--topic`: `TOPIC` or `TOPIC:0,1`.
pub fn named(topics: &[String], spared: &Spared, report: &Report) -> Result<Partitions, String> {
    let mut chosen = Partitions::new();
    for given in topics {
        let (name, numbers) =
            given.split_once(':').map_or((given.as_str(), None), |(name, numbers)| (name, Some(numbers)));
        let topic = session::topic(report, name)?;
        let numbers: Vec<i32> = match numbers {
            None => (0..topic.partitions.len() as i32).collect(),
            Some(numbers) => numbers
                .split(',')
                .map(|number| number.trim().parse())
                .collect::<Result<_, _>>()
                .map_err(|_| format!("{given:?} is not TOPIC or TOPIC:0,1,2"))?,
        };
        numbers.iter().try_for_each(|&number| session::log(report, name, number).map(drop))?;
        if spared.allows_named(name) {
            chosen.extend(numbers.into_iter().map(|number| (topic.name.clone(), number)));
        }
    }
    Ok(chosen)
}

/// Where a group has a commit, on topics that still exist.
pub fn committed(group: &GroupReport, mut allows: impl FnMut(&str) -> bool) -> Partitions {
    let topics = group.topics.iter().filter(|lag| lag.position.is_some() && allows(&lag.topic));
    topics.flat_map(partitions_of).collect()
}

/// Where a group has a commit, even if the topic is gone.
pub fn all_committed(group: &GroupReport) -> Partitions {
    group.topics.iter().flat_map(partitions_of).collect()
}

fn partitions_of(lag: &TopicLag) -> impl Iterator<Item = (Name, i32)> {
    lag.partitions.iter().map(|partition| (lag.topic.clone(), partition.partition))
}

pub fn are_commits_known(group: &GroupReport) -> bool {
    let mut partitions = group.topics.iter().flat_map(|lag| lag.partitions.iter());
    group.commits_known && partitions.all(|partition| partition.commit().is_some())
}

pub fn commit(group: &GroupReport, topic: &str, partition: i32) -> Option<i64> {
    group.topic(topic)?.partition(partition)?.commit()
}
