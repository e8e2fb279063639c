//! `lagscope check`: one verdict, for cron and for monitoring systems that run plugins.

use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use serde_json::{Value, json};

use super::session::{Common, GROUPS, Session, print_failures};
use super::table::{Format, Table, print_json, row};
use super::terminal::{print_stderr, print_stdout};
use super::{Outcome, remote};
use crate::assess::check::{self, State};
use crate::config::{GoDuration, Rules, Seconds, Secret, Settings, Span};
use crate::export::check::{Verdicts, state_named, whole_seconds, words};
use crate::model::Report;
use crate::mysql::{Database, Sample};

const COLUMNS: [&str; 8] =
    ["GROUP", "TOPIC", "STATE", "LAG", "LAG-SECONDS", "PRODUCED", "PRODUCE-RATE", "CONSUME-RATE"];

const REMOTE_COLUMNS: [&str; 7] = ["GROUP", "TOPIC", "STATE", "LAG", "LAG-SECONDS", "CAUSE", "CLUSTER"];

const NO_GROUP: &str = "no group matches, or none can be seen; check the filters and the rights";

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
    /// Give the verdicts of a running lagscope, which knows the history: http://[USER:PASSWORD@]HOST:9308
    #[arg(long, conflicts_with_all = ["backlog_threshold", "max_lag_seconds", "window"])]
    pub(super) url: Option<Secret>,
    #[command(flatten)]
    common: Common,
}

pub async fn run(options: Options, mut settings: Settings) -> Outcome {
    if let Some(url) = &options.url {
        return ask(url.reveal(), &options, &settings).await;
    }
    let database = settings.mysql.as_ref().map(|mysql| Database::new(&mysql.url)).transpose()?;
    let mut cluster = options.common.target.choose(&mut settings)?;
    let silence = options.window.map(|window| Span(window.millis()));
    let rules = Arc::new(cluster.rules.adjusted(options.backlog_threshold, options.max_lag_seconds, silence));
    cluster.rules = Arc::clone(&rules);
    let selects_groups = !cluster.scope.groups.allows_all();
    // A team that names its groups is not asking about the topics of others.
    let names_topics = !cluster.scope.topics.allows_all() || settings.given.contains("topic.consumed-only");
    cluster.scope.consumed_only |= settings.given.contains("group.filter") && selects_groups && !names_topics;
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
            .write(&Sample::of(&report), &mut None)
            .await
            .map_or_else(Some, |refused| Some(format!("the MySQL table lacks rows: {}", refused?.1)))
    {
        print_stderr(&format!("error: {cause}"));
        trouble = true;
    }
    if selects_groups && !trouble && table.rows.iter().all(|row| row[0].is_null()) {
        return conclude(State::Unknown, NO_GROUP, &table, options.common.output);
    }
    if trouble && !states.contains(&State::Unknown) {
        states.push(State::Unknown);
    }
    summarize(&states, &table, options.common.output)
}

/// The verdicts of a running exporter, for the groups and topics that this command's filters allow.
async fn ask(url: &str, options: &Options, settings: &Settings) -> Outcome {
    let (mut table, format) = (Table::new(&REMOTE_COLUMNS), options.common.output);
    let wanted = options.common.target.cluster.iter().map(|cluster| ("cluster", cluster.as_str()));
    let Verdicts { mut rows, errors, .. } = match remote::get(url, "check", wanted).await {
        Ok(verdicts) => verdicts,
        Err(cause) => return conclude(State::Unknown, &cause, &table, format),
    };
    rows.retain(|row| {
        let own = settings.clusters.iter().find(|cluster| cluster.name == row.cluster).or(settings.clusters.first());
        own.is_none_or(|own| {
            own.scope.has_group(&row.group) && row.topic.as_ref().is_none_or(|topic| own.scope.topics.allows(topic))
        })
    });
    errors.iter().for_each(|error| print_stderr(&format!("error: {error}")));
    let mut states: Vec<State> = rows.iter().map(|row| state_named(&row.state)).collect();
    if !errors.is_empty() && !states.contains(&State::Unknown) {
        states.push(State::Unknown);
    }
    table.rows.extend(
        rows.into_iter().map(|it| row![it.group, it.topic, it.state, it.lag, it.lag_seconds, it.cause, it.cluster]),
    );
    summarize(&states, &table, format)
}

fn summarize(states: &[State], table: &Table, format: Format) -> Outcome {
    let counts =
        State::ALL.into_iter().rev().map(|state| (states.iter().filter(|&&found| found == state).count(), state));
    let summary: Vec<String> = counts
        .filter(|&(count, _)| count > 0)
        .map(|(count, state)| format!("{count} {}", words(state).phrase))
        .collect();
    match states.iter().max() {
        Some(&worst) => conclude(worst, &summary.join(", "), table, format),
        None => conclude(State::Unknown, NO_GROUP, table, format),
    }
}

async fn sample(mut session: Session, window: Option<Duration>) -> Result<(Option<Report>, Report), String> {
    let first = session.collect().await?;
    let Some(window) = window else { return Ok((None, first)) };
    Ok((Some(first), session.collect_after(window).await?))
}

/// A row for each group on each of its topics, and one for each topic.
fn findings(before: Option<&Report>, report: &Report, rules: &Rules) -> Vec<(State, Vec<Value>)> {
    let rounded = |per_second: f64| (per_second * 100.0).round() / 100.0;
    let written = |topic: &str| {
        let written = before.and_then(|before| check::written(before, report, topic));
        written.map(|(count, rates)| (count, rounded(rates.produced))).unzip()
    };
    let mut lines = Vec::new();
    for group in report.present_and_absent_groups() {
        if let Some(state) = check::of_group(group) {
            lines.push((state, row![&*group.name, (), words(state).label, (), (), (), (), ()]));
        }
        for lag in &group.topics {
            let Some(state) = check::by_limits(lag, &rules.policy(&group.name, &lag.topic), report.observed) else {
                continue;
            };
            let (produced, produce_rate) = written(&lag.topic);
            let consume_rate = lag.rates.map(|rates| rounded(rates.consumed));
            let (name, label) = (&*group.name, words(state).label);
            lines.push((
                state,
                row![name, &*lag.topic, label, lag.lag_sum(), whole_seconds(lag), produced, produce_rate, consume_rate],
            ));
        }
    }
    for topic in report.topics.iter().filter(|topic| !topic.is_internal()) {
        let (state, (produced, produce_rate)) = (check::of_topic(topic), written(&topic.name));
        lines.push((state, row![(), &*topic.name, words(state).label, (), (), produced, produce_rate, ()]));
    }
    lines
}

fn conclude(worst: State, summary: &str, table: &Table, format: Format) -> Outcome {
    let word = match worst.outcome() {
        check::Outcome::Ok => "OK",
        check::Outcome::Warning => "WARNING",
        check::Outcome::Critical => "CRITICAL",
        check::Outcome::Unknown => "UNKNOWN",
    };
    let line = format!("KAFKA LAG {word} - {summary}");
    match format {
        Format::Json => print_json(&json!({"status": word, "summary": summary, "rows": table.objects()}))?,
        Format::Csv => table.print(format).inspect(|()| print_stderr(&line))?,
        Format::Table if table.rows.is_empty() => print_stdout(&line)?,
        Format::Table => print_stdout(&line).and_then(|()| table.print(format))?,
    }
    Ok(worst.outcome() as u8)
}
