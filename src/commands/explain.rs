//! `lagscope explain`.

use std::time::Duration;

use clap::Args;
use hyper::Request;
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use super::Outcome;
use super::session::{Session, Target};
use super::table::{Format, Table, print_json, row};
use super::terminal::{print_stdout, progress, visible};
use crate::config::{Effort, Filter, GoDuration, Secret, Settings};
use crate::export::explain::{Explanation, explain, not_found};
use crate::export::words::span;
use crate::fetch;

const STEP: Duration = Duration::from_secs(1);

/// An exporter may have to collect before it answers.
const EXPORTER_PATIENCE: Duration = Duration::from_secs(60);

const LINE_WIDTH: usize = 100;
const QUESTION_WIDTH: usize = 24;

#[derive(Args, Debug)]
pub struct Options {
    /// The consumer group
    group: String,
    /// Ask the lagscope that runs here, and so has history: http://[USER:PASSWORD@]HOST:9308
    #[arg(long, env = "LAGSCOPE_URL", hide_env = true)]
    pub(super) url: Option<Secret>,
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
    let explanation = match &options.url {
        Some(url) => ask(url.reveal(), &options).await?,
        None => watch(&options, settings).await?,
    };
    if options.output.eq_ignore_ascii_case("json") {
        print_json(&serde_json::json!(explanation))
    } else {
        print(&explanation)
    }
    .map(|()| 0)
}

async fn ask(url: &str, options: &Options) -> Result<Explanation, String> {
    let cluster = options.target.cluster.iter().map(|cluster| ("cluster", cluster));
    let query = form_urlencoded::Serializer::new(String::new())
        .append_pair("group", &options.group)
        .extend_pairs(cluster)
        .finish();
    let base = url.trim_end_matches('/').trim_end_matches("/metrics");
    let scheme = if base.contains("://") { "" } else { "http://" };
    let request = Request::get(format!("{scheme}{base}/api/v1/explain?{query}")).body(Vec::new());
    let request = request.map_err(|_| "--url should look like http://HOST:9308")?;
    let _progress = progress("Asking the exporter");
    let response = fetch::send(request, EXPORTER_PATIENCE)
        .await
        .map_err(|cause| format!("cannot reach the exporter at --url: {cause}"))?;
    let answer: Value = serde_json::from_slice(response.body()).unwrap_or_default();
    match answer["error"].as_str() {
        Some(error) => Err(error.into()),
        None => serde_json::from_value(answer).map_err(|_| {
            format!("--url answered {} and no explanation; is it lagscope, and does it need a user?", response.status())
        }),
    }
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
    if let Some(group) = report.group(&options.group) {
        return Ok(explain(&name, &report, group));
    }
    everything.scope.topics = Filter::nothing();
    Err(not_found(&options.group, &[&Session::open(everything, Effort::NONE)?.collect().await?]))
}

fn print(explanation: &Explanation) -> Result<(), String> {
    let status = explanation.status.as_deref().unwrap_or("no status");
    paragraph("", 0, &format!("[{status}] {}", explanation.summary))?;
    print_stdout("")?;
    for answer in &explanation.answers {
        paragraph(&answer.question, QUESTION_WIDTH, &answer.answer)?;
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
