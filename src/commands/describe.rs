//! `lagscope groups describe`.

use std::collections::BTreeSet;

use clap::{ArgGroup, Args};
use serde_json::Value;

use super::Outcome;
use super::session::{Common, GROUPS, Session, print_failures};
use super::table::{Table, row};
use super::terminal::print_stderr;
use crate::config::{Effort, Settings};
use crate::model::{Assignment, Commit, GroupReport, Member, PartitionLag, Report, Topic};

const OFFSETS: [&str; 10] = [
    "GROUP",
    "TOPIC",
    "PARTITION",
    "CURRENT-OFFSET",
    "LOG-END-OFFSET",
    "LAG",
    "CONSUMER-ID",
    "HOST",
    "CLIENT-ID",
    "LAG-SECONDS",
];
const MEMBERS: [&str; 9] = [
    "GROUP",
    "CONSUMER-ID",
    "HOST",
    "CLIENT-ID",
    "#PARTITIONS",
    "CURRENT-EPOCH",
    "CURRENT-ASSIGNMENT",
    "TARGET-EPOCH",
    "TARGET-ASSIGNMENT",
];
const STATE: [&str; 5] = ["GROUP", "COORDINATOR (ID)", "ASSIGNMENT-STRATEGY", "STATE", "#MEMBERS"];

#[derive(Args, Debug)]
#[command(group = ArgGroup::new("which").required(true), group = ArgGroup::new("view"))]
pub struct Options {
    /// The groups
    #[arg(value_name = "GROUP", group = "which")]
    names: Vec<String>,
    /// The same as GROUP; may be repeated
    #[arg(long, group = "which")]
    group: Vec<String>,
    /// Every consumer group
    #[arg(long, group = "which")]
    all_groups: bool,
    /// Show offsets and lag, as is the default
    #[arg(long, group = "view")]
    offsets: bool,
    /// Show the members
    #[arg(long, group = "view")]
    members: bool,
    /// With --members, show what each is assigned
    #[arg(long, requires = "members")]
    verbose: bool,
    /// Show the state and the coordinator
    #[arg(long, group = "view")]
    state: bool,
    /// Add lag in seconds
    #[arg(long, conflicts_with_all = ["members", "state"])]
    wide: bool,
    #[command(flatten)]
    common: Common,
}

pub async fn run(mut options: Options, mut settings: Settings) -> Outcome {
    options.group.append(&mut options.names);
    let mut cluster = options.common.target.choose(&mut settings)?;
    cluster.scope.consumed_only = true;
    if !options.all_groups {
        cluster.scope.only_groups(&options.group);
    }
    let report = Session::open(cluster, if options.wide { settings.effort } else { Effort::NONE })?.collect().await?;

    let mut table = Table::in_sections(match options {
        Options { state: true, .. } => &STATE,
        Options { members: true, verbose, .. } => &MEMBERS[..if verbose { 9 } else { 5 }],
        Options { wide, .. } => &OFFSETS[..9 + usize::from(wide)],
    });
    for group in report.groups.iter().filter(|group| group.commits_known) {
        let description = group.description.as_ref();
        if options.all_groups && description.is_some_and(|description| description.foreign) {
            continue;
        }
        if description.is_some_and(|description| description.state.is_rebalancing()) {
            print_stderr(&format!("Warning: Consumer group '{}' is rebalancing.", group.name));
        } else if description.is_some() && group.members().is_empty() {
            print_stderr(&format!("Consumer group '{}' has no active members.", group.name));
        }
        table.rows.extend(match options {
            Options { state: true, .. } => vec![state(group, &report)],
            Options { members: true, .. } => group.members().iter().map(|member| membership(group, member)).collect(),
            _ => offsets(group, &report),
        });
    }
    let missing: Vec<&String> = options.group.iter().filter(|name| report.group(name).is_none()).collect();
    if missing.is_empty() || !table.rows.is_empty() {
        table.print(options.common.output)?;
    }
    for name in &missing {
        print_stderr(&format!("error: there is no consumer group {name:?}; lagscope groups list shows all groups"));
    }
    Ok(print_failures(&report, GROUPS).max(u8::from(!missing.is_empty())))
}

/// A row for each partition that has a commit or an owner.
fn offsets(group: &GroupReport, report: &Report) -> Vec<Vec<Value>> {
    let line = |topic: &str, partition: i32, lag: &PartitionLag, owner: Option<&Member>| {
        let (id, host, client) =
            (owner.map(|owner| &owner.id), owner.map(|owner| &owner.host), owner.map(|owner| &owner.client_id));
        let seconds = lag.age().filter(|age| age.uncertainty().is_none()).map(|age| (age.likely + 500) / 1000);
        row![&*group.name, topic, partition, lag.commit(), lag.end(), lag.lag(), id, host, client, seconds]
    };
    let assigned = group.members().iter().flat_map(|member| &member.assignment).map(|(topic, _)| topic);
    let mut rows = Vec::new();
    for topic in group.topics.iter().map(|lag| &lag.topic).chain(assigned).collect::<BTreeSet<_>>() {
        let (owners, lag) = (group.owners(topic), group.topic(topic));
        let committed = lag.iter().flat_map(|lag| lag.partitions.iter()).map(|partition| partition.partition);
        for number in committed.chain(owners.keys().copied()).collect::<BTreeSet<_>>() {
            let log = Topic::find(&report.topics, topic).and_then(|topic| topic.partition(number));
            let uncommitted = PartitionLag::new(&Commit::at(number, None), log);
            let lag = lag.and_then(|lag| lag.partition(number)).unwrap_or(&uncommitted);
            rows.push(line(topic, number, lag, owners.get(&number).copied()));
        }
    }
    rows
}

fn membership(group: &GroupReport, member: &Member) -> Vec<Value> {
    let count: usize = member.assignment.iter().map(|(_, partitions)| partitions.len()).sum();
    let plan = member.reconciliation.as_ref();
    let (epoch, target_epoch) = (plan.map(|plan| plan.epoch), plan.map(|plan| plan.target_epoch));
    let (current, target) = (assignment(&member.assignment), plan.and_then(|plan| assignment(&plan.target)));
    row![&*group.name, member.id, member.host, member.client_id, count, epoch, current, target_epoch, target]
}

/// `a:0,1;b:2`.
fn assignment(assignment: &Assignment) -> Option<String> {
    let topics = assignment.iter().map(|(topic, partitions)| {
        let numbers: Vec<String> = partitions.iter().collect::<BTreeSet<_>>().iter().map(ToString::to_string).collect();
        format!("{topic}:{}", numbers.join(","))
    });
    Some(Vec::from_iter(topics.collect::<BTreeSet<_>>()).join(";")).filter(|text| !text.is_empty())
}

fn state(group: &GroupReport, report: &Report) -> Vec<Value> {
    let coordinator = report.brokers.iter().find(|broker| Some(broker.id) == group.coordinator);
    let description = group.description.as_ref();
    row![
        &*group.name,
        coordinator.map(|broker| format!("{}  ({})", broker.address, broker.id)),
        description.map(|description| &description.assignor).filter(|assignor| !assignor.is_empty()),
        description.map(|description| description.state.label()),
        description.map(|description| description.members.len()),
    ]
}
