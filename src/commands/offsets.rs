//! `lagscope offsets`.

use std::ops::Range;

use clap::Args;

use super::Outcome;
use super::session::{Common, LOGS, Session, log, print_failures};
use super::table::{Format, Table, row};
use super::terminal::{print_stderr, print_stdout};
use crate::config::{Filter, Pattern, Settings};
use crate::kafka::At;
use crate::model::{Millis, NEWEST_RECORD, Name, Report};

#[derive(Args, Debug)]
pub struct Options {
    /// A topic, or a regular expression for whole names [default: all]
    #[arg(long, value_parser = whole_name)]
    topic: Option<Pattern>,
    /// Only these partitions, separated by commas
    #[arg(long, value_delimiter = ',')]
    partitions: Vec<i32>,
    /// Topics with partitions, separated by commas: orders:0,payments:1-3,logs-.* (a range leaves out its end)
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = selector, conflicts_with_all = ["topic", "partitions"])]
    topic_partitions: Vec<Selector>,
    /// Leave out Kafka's own topics, such as __consumer_offsets
    #[arg(long)]
    exclude_internal_topics: bool,
    /// latest or -1, earliest or -2, max-timestamp or -3, or milliseconds since 1970
    #[arg(long, default_value = "latest", allow_negative_numbers = true, value_parser = time)]
    time: Time,
    #[command(flatten)]
    common: Common,
}

#[derive(Clone, Copy, Debug)]
enum Time {
    Earliest,
    Latest,
    /// The record with the highest timestamp.
    Newest,
    At(Millis),
}

#[derive(Clone, Debug)]
struct Selector {
    topic: Pattern,
    partitions: Range<i32>,
}

/// `TOPIC`, `TOPIC:1`, `TOPIC:1-3`, `TOPIC:1-` or `:-3`.
fn selector(text: &str) -> Result<Selector, String> {
    let (topic, numbers) = text.trim().rsplit_once(':').unwrap_or((text.trim(), ""));
    let number = |text: &str, default: i32| match text {
        "" => Ok(default),
        _ => text.parse().map_err(|_| "after the colon, give a partition or a range such as 1-3"),
    };
    let partitions = match numbers.split_once('-') {
        Some((first, end)) => number(first, 0)?..number(end, i32::MAX)?,
        None => number(numbers, 0)?..number(numbers, i32::MAX)?.saturating_add(1),
    };
    Ok(Selector { topic: whole_name(if topic.is_empty() { ".*" } else { topic })?, partitions })
}

fn whole_name(text: &str) -> Result<Pattern, String> {
    text.parse::<Pattern>().and_then(|_| format!("^(?:{text})$").parse())
}

fn time(text: &str) -> Result<Time, &'static str> {
    match (&*text.to_lowercase(), text.parse()) {
        ("latest" | "-1", _) => Ok(Time::Latest),
        ("earliest" | "-2", _) => Ok(Time::Earliest),
        ("max-timestamp" | "-3", _) => Ok(Time::Newest),
        (_, Ok(millis @ 0..)) => Ok(Time::At(millis)),
        _ => Err("give latest, earliest, max-timestamp, or milliseconds since 1970"),
    }
}

pub async fn run(options: Options, mut settings: Settings) -> Outcome {
    let cluster = options.common.target.choose(&mut settings)?;
    let names_topics = options.topic.is_some() || !options.topic_partitions.is_empty();
    let filter = if names_topics && !settings.given.has_typed_filter("topic") {
        Filter::default()
    } else {
        cluster.scope.topics.clone()
    };
    let asked = options.topic.clone().map_or_else(|| filter.clone(), |topic| Filter::new(Some(topic), None));
    let mut session = Session::for_logs(cluster, asked)?;
    let report = session.collect().await?;
    let is_selected = |(topic, number): &(Name, i32)| {
        let mut selectors = options.topic_partitions.iter();
        (options.partitions.is_empty() || options.partitions.contains(number))
            && (selectors.len() == 0 || selectors.any(|it| it.topic.matches(topic) && it.partitions.contains(number)))
    };
    let topics = report
        .topics
        .iter()
        .filter(|topic| filter.allows(&topic.name) && !(options.exclude_internal_topics && topic.is_internal()));
    let all = topics.flat_map(|topic| (0..topic.partitions.len() as i32).map(|number| (topic.name.clone(), number)));
    let partitions: Vec<(Name, i32)> = all.filter(is_selected).collect();
    let mut status = print_failures(&report, LOGS);
    if partitions.is_empty() {
        return Err("no partition that this login may describe matches".into());
    }
    let offsets = match options.time {
        Time::At(time) => {
            let found = session.records_at(&report, &partitions, time).await;
            found.into_iter().map(|found| Ok(found?.map(|record| record.offset))).collect()
        }
        Time::Newest => newest(&session, &report, &partitions).await,
        Time::Earliest => partitions.iter().map(|(topic, number)| Ok(log(&report, topic, *number)?.start)).collect(),
        Time::Latest => partitions.iter().map(|(topic, number)| Ok(log(&report, topic, *number)?.end)).collect(),
    };

    let mut table = Table::new(&["TOPIC", "PARTITION", "OFFSET"]);
    for ((topic, partition), offset) in partitions.iter().zip(offsets) {
        match offset {
            Ok(Some(offset)) if options.common.output == Format::Table => {
                print_stdout(&format!("{topic}:{partition}:{offset}"))?
            }
            Ok(offset) => table.rows.push(row![&**topic, partition, offset]),
            Err(cause) => {
                print_stderr(&format!("error: {topic}-{partition}: {cause}"));
                status = 1;
            }
        }
    }
    if options.common.output != Format::Table {
        table.print(options.common.output)?;
    }
    Ok(status)
}

/// Old brokers misread the question and name another record, so each answer is checked: none may be newer.
async fn newest(session: &Session, report: &Report, partitions: &[(Name, i32)]) -> Vec<Result<Option<i64>, String>> {
    let found = session.records_at(report, partitions, NEWEST_RECORD).await;
    let checks = partitions.iter().cloned().zip(&found).map(|((topic, partition), found)| {
        let stamp = found.as_ref().ok().copied().flatten().map_or(-1, |record| record.stamp.max(-1));
        At { topic, partition, at: stamp.saturating_add(1) }
    });
    let newer = session.look_up(report, checks.collect()).await;
    let ends = partitions.iter().map(|(topic, number)| log(report, topic, *number).ok().and_then(|log| log.end));
    let answers = found.into_iter().zip(newer).zip(ends).map(|((found, newer), end)| {
        let found = found?.map(|record| record.offset);
        // A record that was written since the log's end was read proves nothing.
        match newer?.filter(|newer| end.is_none_or(|end| newer.offset < end)) {
            Some(_) => Err("max-timestamp needs Kafka 3.0 or later".into()),
            None => Ok(found),
        }
    });
    answers.collect()
}
