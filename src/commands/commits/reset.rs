//! `lagscope groups reset-offsets`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use clap::{ArgGroup, Args};

use super::selection::{self, Partitions, Spared};
use super::target::{Destination, Effect, Entry, Target, Targets};
use super::{Action, Change, apply, file, idle};
use crate::commands::Outcome;
use crate::commands::session::{self, Common, Session, print_failures};
use crate::commands::table::{Table, row};
use crate::commands::terminal::{self, print_stderr};
use crate::config::{Cluster, Effort, Ensemble, Properties, Settings, similar};
use crate::export::words::counted;
use crate::model::{ErrorKind, GroupReport, GroupType, Millis, Name, Report, Stage};

const COLUMNS: [&str; 7] = ["GROUP", "TOPIC", "PARTITION", "NEW-OFFSET", "OLD-OFFSET", "SKIPS", "REPLAYS"];

#[derive(Args, Debug)]
#[command(group = ArgGroup::new("partitions").args(["topic", "all_topics", "from_file"]).required(true))]
pub struct Options {
    /// The group, which must have no members; may be repeated [default: those that --from-file names]
    #[arg(long, required_unless_present_any = ["consumer_config", "all_groups", "from_file"])]
    group: Vec<String>,
    /// Every group that has commits on the topics, and no members
    #[arg(long, conflicts_with_all = ["group", "consumer_config", "zookeeper"])]
    all_groups: bool,
    /// A topic, or some of its partitions; may be repeated
    #[arg(long, value_name = "TOPIC[:P,P]")]
    topic: Vec<String>,
    /// Every partition on which the group has a commit
    #[arg(long)]
    all_topics: bool,
    #[command(flatten)]
    to: Targets,
    #[command(flatten)]
    action: Action,
    /// Print the new offsets in the form that --from-file and Kafka's own tool read
    #[arg(long, conflicts_with = "output")]
    export: bool,
    /// Change the offsets in this ZooKeeper, and not those in Kafka
    #[arg(long, value_name = "HOST:PORT[/CHROOT]")]
    zookeeper: Option<Ensemble>,
    /// A consumer.properties to take group.id and zookeeper.connect from
    #[arg(long, alias = "consumer.config", value_name = "FILE")]
    consumer_config: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

/// What the plan of each group is made from.
struct Planner<'a> {
    options: &'a Options,
    destination: &'a Destination,
    spared_topics: &'a Spared,
    named_partitions: Partitions,
    report: &'a Report,
    session: &'a Session,
    /// Where each partition was at the time that is asked for.
    at_time: BTreeMap<(Name, i32), Target>,
}

pub async fn run(options: Options, mut settings: Settings) -> Outcome {
    let (named, zookeeper) = options.subject()?;
    let destination = match &options.to.from_file {
        Some(path) => Destination::File(file::read(path, &named)?),
        None => options.to.resolve()?,
    };
    let mut cluster = options.common.target.choose(&mut settings)?;
    let spared_groups = Spared::groups(&cluster, &settings.given);
    let spared_topics = Spared::topics(&cluster, &settings.given);
    let finds_groups = options.all_groups && !matches!(destination, Destination::File(_));
    let mut groups = match &destination {
        Destination::File(entries) => entries.iter().map(|entry| entry.group.clone()).collect(),
        _ if finds_groups => all_groups(&cluster).await?,
        _ => BTreeSet::from_iter(named),
    };
    groups.retain(|name| if finds_groups { spared_groups.allows(name) } else { spared_groups.allows_named(name) });
    let groups = Vec::from_iter(groups);
    if zookeeper.is_some() && groups.iter().any(|name| groups.len() > 1 || name.contains('/')) {
        return Err("in ZooKeeper, reset one group at a time; its name cannot hold a slash".into());
    }

    selection::focus_on(&mut cluster, &groups);
    cluster.zookeeper.clone_from(&zookeeper);
    let mut session = Session::open(cluster.clone(), Effort::NONE)?;
    let report = session.collect().await?;
    let mut planner = Planner {
        options: &options,
        destination: &destination,
        spared_topics: &spared_topics,
        named_partitions: selection::named(&options.topic, &spared_topics, &report)?,
        report: &report,
        session: &session,
        at_time: BTreeMap::new(),
    };
    let (mut changes, mut status, mut new_groups) = (Vec::new(), 0, Vec::new());
    for name in &groups {
        let known = if zookeeper.is_some() { report.zookeeper_groups.first() } else { report.group(name) };
        match refusal(name, known, &report) {
            Ok(()) => changes.extend(planner.plan(name, known).await?),
            Err(cause) if !finds_groups => return Err(cause),
            Err(_) if known.is_some_and(|it| it.commits_known) && planner.partitions(known).is_empty() => {}
            Err(cause) => {
                print_stderr(&format!("error: {cause}"));
                status = 1;
            }
        }
        new_groups.extend(known.is_none().then_some(name));
    }
    if changes.is_empty() {
        return Err("there is no commit to reset; check --group and the filters, or name a topic with --topic".into());
    }
    print_plan(&changes, &options, &report)?;
    warn_of_new_groups(&new_groups, &cluster).await;
    if !options.action.prepare(&changes)? {
        return Ok(status);
    }

    let Some(address) = zookeeper else { return Ok(status.max(apply::in_kafka(&changes, &session).await?)) };
    apply::in_zookeeper(&address, &groups[0], &changes, &session).await?;
    let description = report.group(&groups[0]).and_then(|known| known.description.as_ref());
    if description.is_some_and(|description| description.group_type != GroupType::ZooKeeper) {
        print_stderr("warning: the group also has commits in Kafka, and lagscope reports those instead");
    }
    Ok(0)
}

impl Options {
    /// The groups that are named, and their ZooKeeper if that is where the offsets are to be set.
    fn subject(&self) -> Result<(Vec<Name>, Option<String>), String> {
        let (mut groups, mut ensemble) = (self.group.clone(), self.zookeeper.clone());
        if let Some(path) = &self.consumer_config {
            let properties = Properties::read(path)?;
            if groups.is_empty() {
                groups.push(properties.get("group.id")?.unwrap_or_default());
            }
            ensemble = ensemble.or(properties.get("zookeeper.connect")?);
        }
        if groups.iter().any(String::is_empty) {
            return Err("name the group with --group, or with group.id in --consumer-config".into());
        }
        let groups = groups.iter().map(|name| name.as_str().into()).collect();
        Ok((groups, ensemble.map(|ensemble| Ensemble::join(&[ensemble]))))
    }
}

async fn all_groups(cluster: &Cluster) -> Result<BTreeSet<Name>, String> {
    Ok(selection::list_groups(cluster).await?.groups.into_iter().map(|group| group.name).collect())
}

fn refusal(name: &str, known: Option<&GroupReport>, report: &Report) -> Result<(), String> {
    // A garbled node in ZooKeeper may be just what is to be mended.
    let mut failures = report.failures.iter();
    let unreachable =
        failures.any(|failure| failure.stage == Stage::ZooKeeper && failure.error.kind != ErrorKind::Other);
    if unreachable || known.is_some_and(|known| !known.commits_known) {
        print_failures(report, &[Stage::Commits, Stage::ZooKeeper]);
        return Err(format!("the offsets of {name:?} cannot be read, so none was changed"));
    }
    idle::refuse_share_group(name, report)?;
    report.group(name).map_or(Ok(()), |group| idle::refuse_members(group, "offsets can only be reset"))
}

impl Planner<'_> {
    async fn plan(&mut self, group: &Name, known: Option<&GroupReport>) -> Result<Vec<Change>, String> {
        let entry = |(topic, partition): (Name, i32), target| Entry { group: group.clone(), topic, partition, target };
        let wanted: Vec<Entry> = match self.destination {
            Destination::File(entries) => {
                let own = || entries.iter().filter(|entry| entry.group == *group);
                let mut topics: BTreeSet<&Name> = own().map(|entry| &entry.topic).collect();
                topics.retain(|topic| self.spared_topics.allows_named(topic));
                own().filter(|entry| topics.contains(&entry.topic)).cloned().collect()
            }
            &Destination::Each(target) => self.partitions(known).into_iter().map(|it| entry(it, target)).collect(),
            &Destination::Time(time) => {
                let partitions = self.partitions(known);
                self.look_up(&partitions, time).await?;
                partitions.iter().map(|partition| entry(partition.clone(), self.at_time[partition])).collect()
            }
        };
        let changes = wanted.into_iter().map(|Entry { group, topic, partition, target }| {
            let old = known.and_then(|known| selection::commit(known, &topic, partition));
            let (new, remark) = target
                .offset(old, session::bounds(self.report, &topic, partition)?)
                .map_err(|cause| format!("{topic}-{partition}: {cause}"))?;
            remark.inspect(|remark| print_stderr(&format!("warning: {topic}-{partition}: {remark}")));
            Ok(Change { group, topic, partition, old, new })
        });
        changes.collect()
    }

    fn partitions(&self, known: Option<&GroupReport>) -> Partitions {
        let committed =
            |allows: &dyn Fn(&str) -> bool| known.map(|known| selection::committed(known, allows)).unwrap_or_default();
        match self.options {
            Options { all_topics: true, .. } => committed(&|topic| self.spared_topics.allows(topic)),
            // Kafka's tool would give every group in the cluster commits on the topic.
            Options { all_groups: true, .. } => &committed(&|_| true) & &self.named_partitions,
            _ => self.named_partitions.clone(),
        }
    }

    /// Groups often read the same partitions, and each is looked up only once.
    async fn look_up(&mut self, partitions: &Partitions, time: Millis) -> Result<(), String> {
        let new = Vec::from_iter(partitions.iter().filter(|it| !self.at_time.contains_key(it)).cloned());
        let found = self.session.records_at(self.report, &new, time).await;
        for ((topic, number), found) in new.into_iter().zip(found) {
            let found = found.map_err(|cause| format!("{topic}-{number}: {cause}"))?;
            let target = found.map_or(Target::AfterLastRecord, |record| Target::Exactly(record.offset));
            self.at_time.insert((topic, number), target);
        }
        Ok(())
    }
}

fn print_plan(changes: &[Change], options: &Options, report: &Report) -> Result<(), String> {
    let (mut table, mut totals) = (Table::in_sections(&COLUMNS), Vec::new());
    for changes in changes.chunk_by(|a, b| a.group == b.group) {
        let mut total = Effect::default();
        for Change { group, topic, partition, old, new } in changes {
            let bounds = session::bounds(report, topic, *partition)?;
            let effect = new.map(|new| Effect::of(*old, new, bounds));
            let (skips, replays) = effect.map(|effect| (effect.skips, effect.replays)).unzip();
            table.rows.push(row![&**group, &**topic, partition, new, old, skips, replays]);
            total = total.plus(effect.unwrap_or_default());
        }
        let (skips, replays) = (counted(total.skips, "unread record"), counted(total.replays, "record"));
        totals.push(format!("With these offsets, {} skips {skips}, and reads {replays} again.", changes[0].group));
    }
    if options.export {
        terminal::write(&file::export(changes)?)?;
    } else {
        table.print(options.common.output)?;
    }
    totals.iter().for_each(|line| print_stderr(line));
    Ok(())
}

async fn warn_of_new_groups(names: &[&Name], cluster: &Cluster) {
    if names.is_empty() {
        return;
    }
    // The hint is optional: a login may not be allowed to list groups.
    let existing = all_groups(cluster).await.unwrap_or_default();
    for name in names {
        let likely = similar(name, existing.iter().map(|name| &**name));
        let hint = likely.map(|likely| format!(" Did you mean {likely:?}?")).unwrap_or_default();
        print_stderr(&format!("warning: there is no group {name:?}, so this makes a new one.{hint}"));
    }
}
