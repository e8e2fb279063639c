//! `lagscope groups delete`.

use std::collections::BTreeSet;

use clap::{ArgGroup, Args};

use super::Action;
use super::delete_offsets::{self, COLUMNS};
use super::idle::{self, Watch, Watched};
use super::selection::{self, Partitions, Spared};
use crate::commands::session::{Common, Session};
use crate::commands::table::{Table, row};
use crate::commands::terminal::{print_stderr, print_stdout};
use crate::commands::{Outcome, remote};
use crate::config::{Cluster, Effort, Filter, Secret, Settings};
use crate::export::check::{AbandonedGroup, Verdicts};
use crate::kafka::librdkafka::Admin;
use crate::model::{GroupReport, Name};

#[derive(Args, Debug)]
#[command(group = ArgGroup::new("which").required(true))]
pub struct Options {
    /// The group, which must not be in use; may be repeated
    #[arg(long, group = "which")]
    group: Vec<String>,
    /// Every group that the exporter at --url calls abandoned
    #[arg(long, group = "which")]
    abandoned: bool,
    /// The running lagscope to ask for abandoned groups: http://[USER:PASSWORD@]HOST:9308
    #[arg(long, conflicts_with = "group")]
    pub url: Option<Secret>,
    #[command(flatten)]
    watch: Watch,
    #[command(flatten)]
    action: Action,
    #[command(flatten)]
    common: Common,
}

pub async fn run(options: Options, mut settings: Settings) -> Outcome {
    let mut cluster = options.common.target.choose(&mut settings)?;
    let spared = Spared::groups(&cluster, &settings.given);
    let abandoned = if options.abandoned { ask_exporter(options.url.as_ref(), &cluster).await? } else { Vec::new() };
    let found = abandoned.iter().map(|group| &group.group).filter(|name| spared.allows(name));
    let named = options.group.iter().filter(|name| spared.allows_named(name));
    let names = Vec::from_iter(found.chain(named).map(|name| Name::from(name.as_str())).collect::<BTreeSet<_>>());
    selection::focus_on(&mut cluster, &names);
    let mut session = Session::open(cluster.clone(), Effort::NONE)?;
    let watched = options.watch.run(&mut session, &cluster, &names).await?;

    let (mut table, mut changes, mut doomed) = (Table::new(&COLUMNS), Vec::new(), Vec::new());
    for name in &names {
        let Unused { group, partitions } = match unused(name, abandoned.iter().find(|it| it.group == **name), &watched)
        {
            Ok(unused) => unused,
            Err(cause) if options.abandoned => {
                print_stderr(&format!("note: {name:?} is not deleted: {cause}"));
                continue;
            }
            Err(cause) => return Err(cause + ". Nothing was deleted"),
        };
        if partitions.is_empty() {
            table.rows.push(row![&**name, (), (), (), ()]);
        }
        changes.extend(delete_offsets::plan(group, partitions, &mut table));
        doomed.push(name);
    }
    table.print(options.common.output)?;
    if doomed.is_empty() {
        print_stderr("There is no group to delete.");
        return Ok(0);
    }
    if !options.action.prepare(&changes)? {
        return Ok(0);
    }

    let (admin, mut status) = (Admin::new(&*session.client().access().await)?, 0);
    for name in doomed {
        match admin.delete_group(name, session.deadline()).await {
            Ok(()) if options.common.is_for_people() => print_stdout(&format!("The group {name:?} was deleted."))?,
            Ok(()) => {}
            Err(error) => {
                print_stderr(&format!(
                    "error: {name:?} was not deleted: {error}. This needs Delete on the group, and no members"
                ));
                status = 1;
            }
        }
    }
    Ok(status)
}

/// The same name can be abandoned in one cluster and needed in another, so the cluster's id must match.
async fn ask_exporter(url: Option<&Secret>, cluster: &Cluster) -> Result<Vec<AbandonedGroup>, String> {
    let url = url.ok_or("only a running exporter knows which groups are abandoned; give its address in --url")?;
    let verdicts: Verdicts = remote::get(url.reveal(), "check", std::iter::empty()).await?;
    let id = Session::for_logs(cluster.clone(), Filter::nothing())?.collect().await?.cluster_id;
    let same = verdicts.clusters.into_iter().find(|watched| id.is_some() && watched.id == id);
    same.map(|watched| watched.abandoned).ok_or_else(|| {
        "the exporter at --url does not watch this Kafka cluster, cannot reach it, or is older than this command".into()
    })
}

struct Unused<'a> {
    group: &'a GroupReport,
    partitions: Partitions,
}

fn unused<'a>(name: &str, abandoned: Option<&AbandonedGroup>, watched: &'a Watched) -> Result<Unused<'a>, String> {
    let group = watched.group(name)?;
    idle::refuse_members(group, "a group can only be deleted")?;
    let partitions = selection::committed(group, |_| true);
    watched.refuse_moving(group, &partitions)?;
    let is_unseen = |topic: &str| abandoned.is_some_and(|seen| !seen.topics.iter().any(|seen| seen == topic));
    match partitions.iter().find(|(topic, _)| is_unseen(topic)) {
        Some((topic, _)) => Err(format!("it also has commits on {topic}, which the exporter does not watch")),
        None => Ok(Unused { group, partitions }),
    }
}
