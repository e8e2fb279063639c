//! `lagscope delete-records`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use clap::Args;
use serde::Deserialize;

use super::Outcome;
use super::session::{Common, Session, bounds, print_failures};
use super::table::{Format, Table, row};
use super::terminal::{self, print_stderr, progress};
use crate::config::{Effort, Scope, Settings, read};
use crate::kafka::At;
use crate::kafka::librdkafka::Admin;
use crate::model::{Report, Stage};

const COLUMNS: [&str; 7] =
    ["TOPIC", "PARTITION", "LOG-START-OFFSET", "DELETE-BEFORE", "RECORDS", "UNREAD-BY", "LOW-WATERMARK"];

#[derive(Args, Debug)]
pub struct Options {
    /// {"version":1,"partitions":[{"topic":"orders","partition":0,"offset":42}]}; offset -1 is the log's end
    #[arg(long, value_name = "FILE")]
    offset_json_file: PathBuf,
    /// Delete the records, which cannot be undone
    #[arg(long)]
    execute: bool,
    #[command(flatten)]
    common: Common,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    version: Option<u32>,
    partitions: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    topic: String,
    partition: i32,
    offset: i64,
}

pub async fn run(options: Options, mut settings: Settings) -> Outcome {
    let entries = read(&options.offset_json_file)?;
    let mut cluster = options.common.target.choose(&mut settings)?;
    // The plan must name every group that stands to lose, whatever the exporter's filters are.
    cluster.scope = Scope { named_groups: cluster.scope.named_groups, ..Scope::default() };
    let mut session = Session::open(cluster, Effort::NONE)?;
    let report = session.collect().await?;

    let mut table = Table::new(&COLUMNS[..6 + usize::from(options.execute && options.common.output != Format::Table)]);
    let mut cuts = Vec::new();
    for Entry { topic, partition, offset } in entries {
        let (start, end) = bounds(&report, &topic, partition).map_err(|cause| cause + "; nothing was deleted")?;
        if !(-1..=end).contains(&offset) {
            return Err(format!(
                "offset {offset} is out of range for {topic}-{partition}, which ends at {end}; nothing was deleted"
            ));
        }
        let cut = At { topic: topic.into(), partition, at: if offset == -1 { end } else { offset.max(start) } };
        table.rows.push(row![&*cut.topic, partition, start, cut.at, cut.at - start, unread_by(&report, &cut, start)]);
        cuts.push(cut);
    }
    if print_failures(&report, &[Stage::Groups, Stage::Commits, Stage::ZooKeeper]) > 0 {
        print_stderr("Groups that could not be read are missing from UNREAD-BY.");
    }
    if !options.execute || options.common.output == Format::Table {
        table.print(options.common.output)?;
    }
    if !options.execute {
        print_stderr("Nothing was deleted. Add --execute to do it.");
        return Ok(0);
    }

    let working = progress("Deleting");
    let outcomes = Admin::new(&*session.client().access().await)?.delete_records(&cuts, session.deadline()).await;
    drop(working);
    for ((At { topic, partition, .. }, outcome), row) in cuts.iter().zip(&outcomes).zip(&mut table.rows) {
        row.push(outcome.as_ref().ok().copied().into());
        match outcome {
            Ok(low) if options.common.output == Format::Table => {
                terminal::write(
                    format!("partition: {}-{partition}\tlow_watermark: {low}\n", terminal::visible(topic)).as_bytes(),
                )?;
            }
            Ok(_) => {}
            Err(error) => print_stderr(&format!(
                "error: {topic}-{partition}: {error}; it needs the right Delete, and a cleanup.policy with delete"
            )),
        }
    }
    if options.common.output != Format::Table {
        table.print(options.common.output)?;
    }
    Ok(u8::from(outcomes.iter().any(Result::is_err)))
}

fn read(path: &Path) -> Result<Vec<Entry>, String> {
    let wrong = |cause: String| format!("{}: {cause}", path.display());
    let file: File = serde_json::from_str(&read::input(path)?).map_err(|error| wrong(error.to_string()))?;
    if let Some(version) = file.version.filter(|&version| version != 1) {
        return Err(wrong(format!("the version is {version}; only 1 exists")));
    }
    let mut seen = HashSet::new();
    match file.partitions.iter().find(|entry| !seen.insert((&entry.topic, entry.partition))) {
        Some(entry) => Err(wrong(format!("{:?} partition {} is named twice", entry.topic, entry.partition))),
        None if file.partitions.is_empty() => Err(wrong("it names no partition".into())),
        None => Ok(file.partitions),
    }
}

/// `group(records)` for each group on the topic that has yet to read some of what would go.
fn unread_by(report: &Report, cut: &At, start: i64) -> Option<String> {
    let losers = report.groups.iter().filter_map(|group| {
        let commit = group.topic(&cut.topic)?.partition(cut.partition).and_then(|partition| partition.commit());
        let unread = cut.at - commit.unwrap_or(start).max(start);
        (unread > 0).then(|| format!("{}({unread})", group.name))
    });
    Some(losers.collect::<Vec<_>>().join(",")).filter(|text| !text.is_empty())
}
