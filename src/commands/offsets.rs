//! `lagscope offsets`.

use clap::Args;

use super::Outcome;
use super::session::{Common, LOGS, Session, log, print_failures};
use super::table::{Format, Table, row};
use super::terminal::{print_stderr, print_stdout};
use crate::config::{Filter, Pattern, Settings};
use crate::model::{Millis, Name};

#[derive(Args, Debug)]
pub struct Options {
    /// A topic, or a regular expression for whole names [default: all]
    #[arg(long, value_parser = whole_name)]
    topic: Option<Pattern>,
    /// Only these partitions, separated by commas
    #[arg(long, value_delimiter = ',')]
    partitions: Vec<i32>,
    /// latest or -1, earliest or -2, or milliseconds since 1970
    #[arg(long, default_value = "latest", allow_negative_numbers = true, value_parser = time)]
    time: Time,
    #[command(flatten)]
    common: Common,
}

#[derive(Clone, Copy, Debug)]
enum Time {
    Earliest,
    Latest,
    At(Millis),
}

fn whole_name(text: &str) -> Result<Pattern, String> {
    text.parse::<Pattern>().and_then(|_| format!("^(?:{text})$").parse())
}

fn time(text: &str) -> Result<Time, &'static str> {
    match (&*text.to_lowercase(), text.parse()) {
        ("latest" | "-1", _) => Ok(Time::Latest),
        ("earliest" | "-2", _) => Ok(Time::Earliest),
        (_, Ok(millis @ 0..)) => Ok(Time::At(millis)),
        _ => Err("give latest, earliest, or milliseconds since 1970"),
    }
}

pub async fn run(options: Options, mut settings: Settings) -> Outcome {
    let cluster = options.common.target.choose(&mut settings)?;
    let topics = options.topic.map_or_else(|| cluster.scope.topics.clone(), |topic| Filter::new(Some(topic), None));
    let mut session = Session::for_logs(cluster, topics)?;
    let report = session.collect().await?;
    let all = report
        .topics
        .iter()
        .flat_map(|topic| (0..topic.partitions.len() as i32).map(|number| (topic.name.clone(), number)));
    let partitions: Vec<(Name, i32)> =
        all.filter(|(_, number)| options.partitions.is_empty() || options.partitions.contains(number)).collect();
    let mut status = print_failures(&report, LOGS);
    if partitions.is_empty() {
        return Err("no partition that this login may describe matches".into());
    }
    let offsets = match options.time {
        Time::At(time) => session.offsets_at(&report, &partitions, time).await,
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
