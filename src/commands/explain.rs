//! `lagscope explain`.

use std::time::Duration;

use clap::Args;
use tokio::time::{Instant, sleep_until};

use super::incidents::read_saved;
use super::session::{Session, Target};
use super::table::{Format, Table, print_json, row};
use super::terminal::{print_stdout, progress, visible};
use super::{Outcome, remote};
use crate::config::{Effort, Filter, GoDuration, Secret, Settings};
use crate::export::explain::{Explanation, explain, no_incident_at, not_found};
use crate::export::incident::{parse_time, timestamp};
use crate::export::words::{clock, date_and_clock, span};
use crate::state::reading;

const STEP: Duration = Duration::from_secs(1);

const LINE_WIDTH: usize = 100;
const QUESTION_WIDTH: usize = 24;

#[derive(Args, Debug)]
pub struct Options {
    /// The consumer group
    group: String,
    /// Ask the lagscope that runs here, and so has history: http://[USER:PASSWORD@]HOST:9308
    #[arg(long, env = "LAGSCOPE_URL", hide_env = true)]
    pub(super) url: Option<Secret>,
    /// What was said at this time of an incident: 2026-01-31T03:15:00Z, 03:15, or 2h for that long ago
    #[arg(long, value_name = "TIME")]
    pub(super) at: Option<String>,
    /// Without --url, how long to watch the cluster
    #[arg(long, value_name = "DURATION", default_value = "12s")]
    watch: GoDuration,
    /// How to print it
    #[arg(long, value_name = "FORMAT", default_value = "text", value_parser = ["text", "json"], ignore_case = true)]
    output: String,
    #[command(flatten)]
    target: Target,
}

pub async fn run(options: Options, settings: Settings) -> Outcome {
    let explanation = match (&options.url, &options.at) {
        (Some(url), _) => ask(url.reveal(), &options).await?,
        (None, Some(time)) => recall(time, &options, settings).await?,
        (None, None) => watch(&options, settings).await?,
    };
    if options.at.is_some() && !options.output.eq_ignore_ascii_case("json") {
        print_stdout(&format!("As it was at {}:", date_and_clock(timestamp(&explanation.as_of))))?;
    }
    if options.output.eq_ignore_ascii_case("json") {
        print_json(&serde_json::json!(explanation))
    } else {
        print(&explanation)
    }
    .map(|()| 0)
}

async fn ask(url: &str, options: &Options) -> Result<Explanation, String> {
    let cluster = options.target.cluster.iter().map(|cluster| ("cluster", cluster.as_str()));
    let at = options.at.iter().map(|time| ("at", time.as_str()));
    remote::get(url, "explain", cluster.chain(at).chain([("group", options.group.as_str())])).await
}

async fn recall(time: &str, options: &Options, settings: Settings) -> Result<Explanation, String> {
    let at = parse_time(time, jiff::Timestamp::now().as_millisecond())?;
    let (cluster, group) = (options.target.cluster.clone(), options.group.clone());
    let found = read_saved(settings.state.dir, move |connection| {
        reading::explanation(connection, cluster.as_deref(), &group, at)
    });
    found.await?.ok_or_else(|| no_incident_at(&options.group, at))
}

async fn watch(options: &Options, mut settings: Settings) -> Result<Explanation, String> {
    let mut cluster = options.target.choose(&mut settings)?;
    let (name, mut everything) = (cluster.name.clone(), cluster.clone());
    cluster.scope.only_groups(std::slice::from_ref(&options.group));
    cluster.scope.consumed_only = true;
    let mut session = Session::open(cluster, settings.effort)?;
    let mut report = session.collect().await?;
    let end = Instant::now() + options.watch.0;
    while Instant::now() < end && report.group(&options.group).is_some() {
        let left = end - Instant::now();
        let waiting = progress(format!("Watching for {} more", span(left.as_millis() as i64)));
        sleep_until(end.min(Instant::now() + STEP)).await;
        drop(waiting);
        report = session.collect().await?;
    }
    if let Some(group) = report.present_or_absent_group(&options.group) {
        return Ok(explain(&name, &report, group));
    }
    everything.scope.topics = Filter::nothing();
    Err(not_found(&options.group, &[&Session::open(everything, Effort::NONE)?.collect().await?]))
}

fn print(explanation: &Explanation) -> Result<(), String> {
    let status = explanation.status.as_deref().unwrap_or(if explanation.watching { "watching" } else { "no status" });
    paragraph("", 0, &format!("[{status}] {}", explanation.summary))?;
    print_stdout("")?;
    for answer in &explanation.answers {
        paragraph(&answer.question, QUESTION_WIDTH, &answer.answer)?;
    }
    for (index, event) in explanation.events.iter().enumerate() {
        let label = if index == 0 { "What happened?" } else { "" };
        paragraph(label, QUESTION_WIDTH, &format!("{} {}", clock(event.timestamp()), event.text))?;
    }
    if !explanation.partitions.is_empty() {
        print_stdout("")?;
        let mut table = Table::new(&["WORST-PARTITION", "STATUS", "LAG", "LATE-BY", "HOST", "CLIENT-ID"]);
        table.rows.extend(explanation.partitions.iter().map(|worst| {
            let late = worst.lag_seconds.map(|seconds| span((seconds * 1000.0) as i64));
            row![
                format!("{}-{}", worst.topic, worst.partition),
                worst.status,
                worst.lag,
                late,
                worst.host,
                worst.client_id
            ]
        }));
        table.print(Format::Table)?;
    }
    print_stdout("")?;
    paragraph("Next step", QUESTION_WIDTH, &explanation.next_step)
}

/// Wraps text beside a label.
fn paragraph(label: &str, indent: usize, text: &str) -> Result<(), String> {
    let first = format!("{label:indent$}");
    let options =
        textwrap::Options::new(LINE_WIDTH).initial_indent(&first).word_splitter(textwrap::WordSplitter::NoHyphenation);
    let text = visible(text);
    textwrap::wrap(&text, options.subsequent_indent(&" ".repeat(indent))).iter().try_for_each(|line| print_stdout(line))
}
