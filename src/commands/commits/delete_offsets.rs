//! `lagscope groups delete-offsets`.

use clap::Args;

use super::idle::Watch;
use super::selection::{self, Partitions, Spared};
use super::{Action, Change, apply};
use crate::commands::Outcome;
use crate::commands::session::{Common, Session};
use crate::commands::table::{Table, row};
use crate::commands::terminal::print_stdout;
use crate::config::{Effort, Settings};
use crate::model::{GroupReport, GroupState};

pub const COLUMNS: [&str; 5] = ["GROUP", "TOPIC", "PARTITION", "OLD-OFFSET", "LAG"];

#[derive(Args, Debug)]
pub struct Options {
    /// The group. It may have members, if none of them reads the topic
    #[arg(long)]
    group: String,
    /// A topic, or some of its partitions; may be repeated
    #[arg(long, value_name = "TOPIC[:P,P]", required = true)]
    topic: Vec<String>,
    #[command(flatten)]
    watch: Watch,
    #[command(flatten)]
    action: Action,
    #[command(flatten)]
    common: Common,
}

pub async fn run(options: Options, mut settings: Settings) -> Outcome {
    let mut cluster = options.common.target.choose(&mut settings)?;
    if !Spared::groups(&cluster, &settings.given).allows_named(&options.group) {
        return Err("no group is left to change".into());
    }
    let spared = Spared::topics(&cluster, &settings.given);
    let names = [options.group.as_str().into()];
    selection::focus_on(&mut cluster, &names);
    let mut session = Session::open(cluster.clone(), Effort::NONE)?;
    let watched = options.watch.run(&mut session, &cluster, &names).await?;

    let group = watched.group(&options.group)?;
    let partitions =
        &selection::named(&options.topic, &spared, &watched.report)? & &selection::committed(group, |_| true);
    if partitions.is_empty() {
        return Err(format!("the group {:?} has no commit there", group.name));
    }
    refuse_readers(group, &partitions)?;
    watched.refuse_moving(group, &partitions)?;

    let mut table = Table::in_sections(&COLUMNS);
    let changes = plan(group, partitions, &mut table);
    table.print(options.common.output)?;
    if !options.action.prepare(&changes)? {
        return Ok(0);
    }
    let status = apply::in_kafka(&changes, &session).await?;
    if status == 0 && options.common.is_for_people() {
        print_stdout("The commits were deleted.")?;
    }
    Ok(status)
}

/// The removal of these commits. Each also gets a row of [`COLUMNS`].
pub(super) fn plan(group: &GroupReport, partitions: Partitions, table: &mut Table) -> Vec<Change> {
    let removals = partitions.into_iter().map(|(topic, partition)| {
        let old = selection::commit(group, &topic, partition);
        let lag = group.topic(&topic).and_then(|lag| lag.partition(partition)?.lag());
        table.rows.push(row![&*group.name, &*topic, partition, old, lag]);
        Change { group: group.name.clone(), topic, partition, old, new: None }
    });
    removals.collect()
}

fn refuse_readers(group: &GroupReport, partitions: &Partitions) -> Result<(), String> {
    let Some(description) = group.description.as_ref().filter(|it| it.state != GroupState::Empty) else {
        return Ok(());
    };
    let subscribed = description.subscribed.as_ref().ok_or_else(|| {
        format!(
            "the group {:?} has members, and it is not known what they read; try again when it is Stable",
            group.name
        )
    })?;
    match partitions.iter().find(|(topic, _)| subscribed.contains(topic)) {
        Some((topic, _)) => Err(format!("members of the group {:?} still read {topic}; stop them first", group.name)),
        None => Ok(()),
    }
}
