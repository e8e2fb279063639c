//! `lagscope groups reset-offsets`.

mod file;
mod target;

use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::{ArgGroup, Args};
use tokio::time::timeout_at;

use self::target::{Target, Targets};
use super::Outcome;
use super::session::{self, Common, Session, print_failures};
use super::table::{Table, row};
use super::terminal::{self, print_stderr};
use crate::config::{Effort, Ensemble, Filter, Properties, Settings};
use crate::kafka::At;
use crate::kafka::librdkafka::Admin;
use crate::model::{Error, ErrorKind, GroupReport, GroupState, GroupType, Name, Report, Stage};
use crate::zookeeper::ZooKeeper;

#[derive(Args, Debug)]
#[command(group = ArgGroup::new("partitions").args(["topic", "all_topics", "from_file"]).required(true))]
pub struct Options {
    /// The group, which must have no members
    #[arg(long, required_unless_present = "consumer_config")]
    group: Option<String>,
    /// A topic, or some of its partitions; may be repeated
    #[arg(long, value_name = "TOPIC[:P,P]")]
    topic: Vec<String>,
    /// Every partition on which the group has a commit
    #[arg(long)]
    all_topics: bool,
    #[command(flatten)]
    to: Targets,
    /// Save the old offsets in a file, then set the new ones
    #[arg(long)]
    execute: bool,
    /// Only show the plan, as is the default
    #[arg(long, conflicts_with = "execute")]
    dry_run: bool,
    /// Print the new offsets in the form that --from-file reads
    #[arg(long, conflicts_with = "output")]
    export: bool,
    /// Where to save the old offsets [default: GROUP-offsets-TIME.csv]
    #[arg(long, value_name = "FILE")]
    save_to: Option<PathBuf>,
    /// Set the offsets that are kept in this ZooKeeper, in place of those in Kafka
    #[arg(long, value_name = "HOST:PORT[/CHROOT]")]
    zookeeper: Option<Ensemble>,
    /// A consumer.properties to take group.id and zookeeper.connect from
    #[arg(long, alias = "consumer.config", value_name = "FILE")]
    consumer_config: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

/// `None` is no commit.
struct Change {
    topic: Name,
    partition: i32,
    old: Option<i64>,
    new: Option<i64>,
}

impl Change {
    fn at(&self) -> At {
        At { topic: self.topic.clone(), partition: self.partition, at: self.new.unwrap_or(-1) }
    }
}

pub async fn run(options: Options, mut settings: Settings) -> Outcome {
    let (group, zookeeper) = options.subject()?;
    let mut cluster = options.common.target.choose(&mut settings)?;
    cluster.scope.only_groups(std::slice::from_ref(&group));
    (cluster.scope.topics, cluster.scope.consumed_only, cluster.zookeeper) =
        (Filter::default(), false, zookeeper.clone());
    let mut session = Session::open(cluster, Effort::NONE)?;
    let report = session.collect().await?;

    let known = if zookeeper.is_some() { report.zookeeper_groups.first() } else { report.group(&group) };
    // A garbled node may be just what is to be mended.
    let unreachable = report
        .failures
        .iter()
        .any(|failure| failure.stage == Stage::ZooKeeper && failure.error.kind != ErrorKind::Other);
    if unreachable || known.is_some_and(|known| !known.commits_known) {
        print_failures(&report, &[Stage::Commits, Stage::ZooKeeper]);
        return Err("the group's offsets cannot be read, so none was changed".into());
    }
    refuse_active(&group, &report)?;
    let changes = plan(&options, &group, known, &report, &session).await?;

    if options.export {
        terminal::write(file::lines(changes.iter().map(|change| (change, change.new))).as_bytes())?;
    } else {
        let mut table = Table::in_sections(&["GROUP", "TOPIC", "PARTITION", "NEW-OFFSET", "OLD-OFFSET"]);
        table
            .rows
            .extend(changes.iter().map(|change| row![group, &*change.topic, change.partition, change.new, change.old]));
        table.print(options.common.output)?;
    }
    if !options.execute {
        if !options.dry_run {
            print_stderr("Nothing was changed. Add --execute to do it.");
        }
        return Ok(0);
    }
    let saved = file::save(options.save_to, &group, &changes)?;
    print_stderr(&format!("The old offsets are in {}; --from-file restores them.", saved.display()));
    match zookeeper {
        Some(address) => set_in_zookeeper(&address, &group, &changes, &report, &session).await,
        None => set_in_kafka(&group, &changes, &session).await,
    }
}

impl Options {
    /// The group, and its ZooKeeper if that is where its offsets are to be set.
    fn subject(&self) -> Result<(String, Option<String>), String> {
        let (mut group, mut ensemble) = (self.group.clone(), self.zookeeper.clone());
        if let Some(path) = &self.consumer_config {
            let properties = Properties::read(path)?;
            (group, ensemble) =
                (group.or(properties.get("group.id")?), ensemble.or(properties.get("zookeeper.connect")?));
        }
        let group = group
            .filter(|group| !group.is_empty())
            .ok_or("name the group with --group, or with group.id in --consumer-config")?;
        if ensemble.is_some() && group.contains('/') {
            return Err("the name of a group in ZooKeeper cannot hold a slash".into());
        }
        Ok((group, ensemble.map(|ensemble| Ensemble::join(&[ensemble]))))
    }
}

fn refuse_active(group: &str, report: &Report) -> Result<(), String> {
    if !report.share_groups.is_empty() {
        return Err(format!("{group:?} is a share group; use kafka-share-groups"));
    }
    match report
        .group(group)
        .and_then(|known| known.description.as_ref())
        .filter(|description| description.state != GroupState::Empty)
    {
        Some(description) => Err(format!(
            "offsets can only be reset if the group {group:?} is inactive, but its state is {}; stop its consumers first",
            description.state.label()
        )),
        None => Ok(()),
    }
}

async fn plan(
    options: &Options,
    group: &str,
    known: Option<&GroupReport>,
    report: &Report,
    session: &Session,
) -> Result<Vec<Change>, String> {
    let wanted: Vec<(Name, i32, Target)> = match options.to.resolve()? {
        target::Given::File(path) => file::read(&path, group)?,
        target::Given::Each(target) => {
            partitions(options, known, report)?.into_iter().map(|(topic, number)| (topic, number, target)).collect()
        }
        target::Given::Time(time) => {
            let partitions = partitions(options, known, report)?;
            let found = session.offsets_at(report, &partitions, time).await;
            let targets = partitions.into_iter().zip(found).map(|((topic, number), found)| {
                let found = found.map_err(|cause| format!("{topic}-{number}: {cause}"))?;
                Ok((topic, number, found.map_or(Target::Latest, Target::Exactly)))
            });
            targets.collect::<Result<_, String>>()?
        }
    };
    let changes = wanted.into_iter().map(|(topic, partition, target)| {
        let old = known.and_then(|known| known.topic(&topic)?.partition(partition)?.commit());
        let (new, remark) = target
            .offset(old, session::bounds(report, &topic, partition)?)
            .map_err(|cause| format!("{topic}-{partition}: {cause}"))?;
        remark.inspect(|remark| print_stderr(&format!("warning: {topic}-{partition}: {remark}")));
        Ok(Change { topic, partition, old, new })
    });
    changes.collect()
}

fn partitions(options: &Options, known: Option<&GroupReport>, report: &Report) -> Result<Vec<(Name, i32)>, String> {
    let mut chosen = BTreeSet::new();
    for given in &options.topic {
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
        chosen.extend(numbers.into_iter().map(|number| (topic.name.clone(), number)));
    }
    let committed = known
        .iter()
        .flat_map(|known| &known.topics)
        .filter(|lag| options.all_topics && session::topic(report, &lag.topic).is_ok());
    chosen.extend(
        committed.flat_map(|lag| lag.partitions.iter().map(|partition| (lag.topic.clone(), partition.partition))),
    );
    if chosen.is_empty() {
        Err("the group has no commits; name a topic with --topic".into())
    } else {
        Ok(chosen.into_iter().collect())
    }
}

async fn set_in_kafka(group: &str, changes: &[Change], session: &Session) -> Outcome {
    let admin = Admin::new(&*session.client().access().await)?;
    let set: Vec<At> = changes.iter().filter(|change| change.new.is_some()).map(Change::at).collect();
    let removed: Vec<At> =
        changes.iter().filter(|change| change.new.is_none() && change.old.is_some()).map(Change::at).collect();
    let mut outcomes = admin.commit(group, &set, session.deadline()).await;
    outcomes.extend(admin.delete_commits(group, &removed, session.deadline()).await);
    let failed = set.iter().chain(&removed).zip(outcomes).filter_map(|(place, outcome)| Some((place, outcome.err()?)));
    let told = failed.inspect(|(At { topic, partition, .. }, error)| {
        print_stderr(&format!(
            "error: {topic}-{partition} was not reset: {error}; it needs Read on the group and topic, and no members"
        ));
    });
    Ok(u8::from(told.count() > 0))
}

async fn set_in_zookeeper(
    address: &str,
    group: &str,
    changes: &[Change],
    report: &Report,
    session: &Session,
) -> Outcome {
    let write = async {
        let zookeeper = ZooKeeper::connect(address).await?;
        if zookeeper.is_active(group).await? {
            return Err(Error::new(ErrorKind::Other, "the group has consumers; stop them first"));
        }
        zookeeper.commit(group, &changes.iter().map(Change::at).collect::<Vec<_>>()).await
    };
    let outcome = timeout_at(session.deadline(), write)
        .await
        .map_err(|_| "ZooKeeper did not answer in time; look whether the offsets were set")?;
    outcome.map_err(|error| format!("no offset was changed: {error}"))?;
    if report
        .group(group)
        .and_then(|known| known.description.as_ref())
        .is_some_and(|description| description.group_type != GroupType::ZooKeeper)
    {
        print_stderr("warning: the group also has commits in Kafka, and those win");
    }
    Ok(0)
}
