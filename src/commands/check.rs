//! `lagscope check`: one verdict, for cron and for monitoring systems that run plugins.

use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use serde_json::{Value, json};

use super::Outcome;
use super::session::{Common, GROUPS, Session, print_failures};
use super::table::{Format, Table, print_json, row};
use super::terminal::{print_stderr, print_stdout, progress};
use crate::assess::check::{State, of_group};
use crate::config::{GoDuration, Rules, Seconds, Settings, Span};
use crate::model::{Report, Topic, TopicLag};
use crate::mysql::{Database, Sample};

pub const UNKNOWN: u8 = 3;

const COLUMNS: [&str; 8] =
    ["GROUP", "TOPIC", "STATE", "LAG", "LAG-SECONDS", "PRODUCED", "PRODUCE-RATE", "CONSUME-RATE"];

#[derive(Args, Debug)]
pub struct Options {
    /// CRITICAL if a group's lag on a topic is above this [default: the rules', or 500]
    #[arg(long, visible_alias = "threshold", value_name = "N", value_parser = clap::value_parser!(i64).range(0..))]
    backlog_threshold: Option<i64>,
    /// CRITICAL if a group is later than this [default: the rules', or no limit]
    #[arg(long, value_name = "SECONDS")]
    max_lag_seconds: Option<Seconds>,
    /// Sample twice, this far apart, for rates; a topic to which nothing is produced in between is silent
    #[arg(long, value_name = "DURATION")]
    window: Option<GoDuration>,
    #[command(flatten)]
    common: Common,
}

pub async fn run(options: Options, mut settings: Settings) -> Outcome {
    let database = settings.mysql.as_ref().map(|mysql| Database::new(&mysql.url)).transpose()?;
    let mut cluster = options.common.target.choose(&mut settings)?;
    let silence = options.window.map(|window| Span(window.millis()));
    let rules = Arc::new(cluster.rules.adjusted(options.backlog_threshold, options.max_lag_seconds, silence));
    cluster.rules = Arc::clone(&rules);
    let sampled = sample(Session::open(cluster, settings.effort)?, options.window.map(|window| window.0)).await;
    let (before, report) = match sampled {
        Ok(reports) => reports,
        Err(cause) => return conclude(State::Unknown, &cause, &Table::new(&COLUMNS[..5]), options.common.output),
    };

    let mut table = Table::new(&COLUMNS[..if before.is_some() { 8 } else { 5 }]);
    let lines = findings(before.as_ref(), &report, &rules);
    let mut states: Vec<State> = lines.iter().map(|&(state, _)| state).collect();
    table.rows.extend(lines.into_iter().map(|(_, row)| row));
    let mut trouble = print_failures(&report, GROUPS) > 0 || !report.complete;
    if let Some(database) = database
        && let Some(cause) = database
            .write(&Sample::of(&report))
            .await
            .map_or_else(Some, |refused| Some(format!("the MySQL table refuses a row of {}", refused?.1)))
    {
        print_stderr(&format!("error: {cause}"));
        trouble = true;
    }
    if trouble && !states.contains(&State::Unknown) {
        states.push(State::Unknown);
    }
    let counts = [
        (State::Backlog, "over the backlog threshold"),
        (State::Late, "late"),
        (State::Unknown, "unknown"),
        (State::Silent, "silent"),
        (State::Ok, "fine"),
    ];
    let counts =
        counts.into_iter().map(|(state, words)| (states.iter().filter(|&&found| found == state).count(), words));
    let summary: Vec<String> =
        counts.filter(|&(count, _)| count > 0).map(|(count, words)| format!("{count} {words}")).collect();
    match states.into_iter().max() {
        Some(worst) => conclude(worst, &summary.join(", "), &table, options.common.output),
        None => conclude(
            State::Unknown,
            "no group or topic can be seen; check the filters and the rights",
            &table,
            options.common.output,
        ),
    }
}

async fn sample(mut session: Session, window: Option<Duration>) -> Result<(Option<Report>, Report), String> {
    let first = session.collect().await?;
    let Some(window) = window else { return Ok((None, first)) };
    let waiting = progress(format!("Watching for {}", humantime::format_duration(window)));
    tokio::time::sleep(window).await;
    drop(waiting);
    Ok((Some(first), session.collect().await?))
}

/// A row for each group on each of its topics, and one for each topic.
fn findings(before: Option<&Report>, report: &Report, rules: &Rules) -> Vec<(State, Vec<Value>)> {
    let elapsed = before.map(|before| (report.observed_at - before.observed_at).max(1));
    let rate = |count: Option<i64>| Some((count? as f64 * 100_000.0 / elapsed? as f64).round() / 100.0);
    let end = |topic: &Topic| topic.partitions.iter().try_fold(0_i64, |sum, partition| sum.checked_add(partition.end?));
    let growth = |then: Option<i64>, now: Option<i64>| Some(now? - then?).filter(|&growth| growth >= 0);
    let produced =
        |topic: &Topic| growth(before.and_then(|before| end(Topic::find(&before.topics, &topic.name)?)), end(topic));

    let mut lines = Vec::new();
    for group in &report.groups {
        if !group.commits_known {
            lines.push((State::Unknown, row![&*group.name, (), State::Unknown.label(), (), (), (), (), ()]));
        }
        for lag in group.topics.iter().filter(|lag| !lag.partitions.is_empty()) {
            let Some(topic) = lag.position.map(|index| &report.topics[index]) else { continue };
            let earlier = before.and_then(|before| before.group(&group.name)?.topic(&lag.topic));
            let consumed = growth(
                earlier.filter(|then| then.partitions.len() == lag.partitions.len()).and_then(TopicLag::commit_sum),
                lag.commit_sum(),
            );
            let (state, produced) = (of_group(group, lag, rules), produced(topic));
            let seconds = lag.max_age().map(|age| (age + 500) / 1000);
            lines.push((
                state,
                row![
                    &*group.name,
                    &*lag.topic,
                    state.label(),
                    lag.lag_sum(),
                    seconds,
                    produced,
                    rate(produced),
                    rate(consumed)
                ],
            ));
        }
    }
    for topic in report.topics.iter().filter(|topic| !topic.is_internal()) {
        let state = topic.silent.map_or(State::Unknown, |silent| if silent { State::Silent } else { State::Ok });
        lines.push((state, row![(), &*topic.name, state.label(), (), (), produced(topic), rate(produced(topic)), ()]));
    }
    lines
}

fn conclude(worst: State, summary: &str, table: &Table, format: Format) -> Outcome {
    let (status, word) = worst.verdict();
    let line = format!("KAFKA LAG {word} - {summary}");
    match format {
        Format::Json => print_json(&json!({"status": word, "summary": summary, "rows": table.objects()}))?,
        Format::Csv => table.print(format).inspect(|()| print_stderr(&line))?,
        Format::Table if table.rows.is_empty() => print_stdout(&line)?,
        Format::Table => print_stdout(&line).and_then(|()| table.print(format))?,
    }
    Ok(status)
}
