//! `lagscope doctor`: can each broker be reached, logged in to and asked? If not, what to change.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use clap::Args;
use futures_util::future::join_all;
use serde_json::json;
use tokio::time::{Instant, timeout};

use super::Outcome;
use super::session::Target;
use super::table::{TextFormat, print_json};
use super::terminal::print_stdout;
use crate::collect::Collector;
use crate::config::{Cluster, Effort, Sasl, Settings, TokenSource};
use crate::export::explain::reads_elsewhere;
use crate::export::words::counted;
use crate::kafka::{Client, Dialer, Engine, Step};
use crate::model::{
    ApplicationKind, Broker, BrokerId, Error, ErrorKind, Failure, GroupReport, Name, Notice, Report, Rights, Stage,
    TopicAccess,
};
use crate::plumbing::sync::lock;

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Fine,
    Doubtful,
    Failed,
}

struct Finding(Verdict, String);

#[derive(Args, Debug)]
pub struct Options {
    /// Only this one of the clusters in --config.file [default: all]
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// How to print it
    #[arg(long, value_name = "FORMAT", default_value = "text", ignore_case = true)]
    output: TextFormat,
}

pub async fn run(options: Options, mut settings: Settings) -> Outcome {
    let clusters = match options.cluster {
        None => settings.clusters,
        cluster => vec![Target { cluster }.choose(&mut settings)?],
    };
    let print_text = |line: &str| if options.output == TextFormat::Text { print_stdout(line) } else { Ok(()) };
    let (mut healthy, mut findings) = (true, Vec::new());
    for cluster in clusters {
        let name = cluster.name.clone();
        print_text(&format!("Cluster {name}"))?;
        for Finding(verdict, text) in examine(cluster).await {
            healthy &= verdict != Verdict::Failed;
            let word = match verdict {
                Verdict::Fine => "ok",
                Verdict::Doubtful => "note",
                Verdict::Failed => "FAIL",
            };
            print_text(&format!("  {word:4}  {text}"))?;
            findings.push(json!({"cluster": name, "result": word.to_lowercase(), "text": text}));
        }
    }
    print_text(if healthy { "Lag can be read." } else { "Some lag cannot be read; start with the first FAIL." })?;
    if options.output == TextFormat::Json {
        print_json(&json!({"healthy": healthy, "findings": findings}))?;
    }
    Ok(u8::from(!healthy))
}

async fn examine(cluster: Cluster) -> Vec<Finding> {
    let (servers, limit) = (cluster.connection.servers.clone(), cluster.connection.timeout);
    let mut collector = match Collector::start(cluster, Effort::NONE) {
        Ok(collector) => collector,
        Err(cause) => return vec![Finding(Verdict::Failed, cause)],
    };
    if let Err(cause) = collector.client().get_ticket(Instant::now() + limit).await {
        return vec![Finding(Verdict::Failed, cause)];
    }
    let dialer = Dialer::new(&collector.client().access().await, Arc::new(|_| ()));
    let (mut findings, advertised): (Vec<Finding>, Vec<Vec<Broker>>) =
        join_all(servers.iter().map(|address| reach(&dialer, None, address, limit))).await.into_iter().unzip();
    let report = collector.collect(Instant::now() + limit).await;
    // librdkafka leaves a server as soon as it knows the brokers, so it may report none if it can reach none.
    let brokers = [&report.brokers].into_iter().chain(&advertised).find(|brokers| !brokers.is_empty());
    let each = brokers.into_iter().flatten().map(|broker| reach(&dialer, Some(broker.id), &broker.address, limit));
    findings.extend(join_all(each).await.into_iter().map(|(finding, _)| finding));
    // Whatever has failed so far would only be said again.
    let explained = findings.iter().any(|finding| finding.0 == Verdict::Failed);
    let failures = report
        .failures
        .iter()
        .filter(|failure| !explained || failure.error.kind == ErrorKind::Denied || failure.stage == Stage::Sources);
    findings.extend(failures.map(|failure| Finding(Verdict::Failed, failure.to_string())));
    findings.extend(sources(&report));
    findings.extend(report.notices.iter().map(|notice| match notice {
        Notice::FilterRejectsAll { .. } => Finding(Verdict::Failed, notice.to_string()),
        Notice::Throttled => Finding(Verdict::Doubtful, notice.to_string()),
    }));
    let is_fault =
        |failure: &Failure, id: BrokerId| failure.broker == Some(id) && failure.error.kind != ErrorKind::Denied;
    if let Some(broker) =
        report.brokers.iter().find(|broker| !report.failures.iter().any(|failure| is_fault(failure, broker.id)))
    {
        findings.extend(visible(&report));
        findings.extend(timeout(limit, dialer.may_describe_cluster(&broker.address)).await.ok().flatten().map(
            |granted| {
                let loss = "there are no sizes and no forecast by size, and groups that are denied cannot be counted";
                optional("Describe on the cluster", usize::from(granted), 1, loss)
            },
        ));
        findings.extend(optional_on_cluster(collector.client(), broker, Instant::now() + limit).await);
        findings.extend(topic_rights(collector.client(), broker.id, &report, Instant::now() + limit).await);
    }
    findings
}

/// Also gives the brokers that are advertised there. `broker` is `None` for an address from the settings.
async fn reach(dialer: &Dialer, broker: Option<BrokerId>, address: &str, limit: Duration) -> (Finding, Vec<Broker>) {
    let begun = Mutex::new(Vec::new());
    let outcome = timeout(limit, dialer.try_out(address, &|step| lock(&begun).push(step))).await;
    let outcome = outcome.unwrap_or_else(|_| Err(Error::new(ErrorKind::Timeout, "no answer in time")));
    let subject =
        broker.map_or_else(|| format!("server {address}"), |id| format!("broker {id}, advertised as {address}"));
    let steps = lock(&begun);
    let finding = match (&outcome, steps.last()) {
        (Err(error), _) if error.kind == ErrorKind::Unsupported => {
            Finding(Verdict::Doubtful, format!("{subject}: {error}; librdkafka is used for brokers before Kafka 2.1"))
        }
        (Err(error), Some(&step)) => {
            let advice = match error.detail.contains("token issuer") {
                true => "The problem is with the token issuer, not the broker",
                false => advice(step, broker.is_some(), dialer.access.settings.login.sasl.as_ref()),
            };
            Finding(Verdict::Failed, format!("{subject}: {}: {error}. {advice}", name(step)))
        }
        _ => Finding(
            Verdict::Fine,
            format!("{subject}: {}", steps.iter().map(|&step| name(step)).collect::<Vec<_>>().join(", ")),
        ),
    };
    (finding, outcome.unwrap_or_default())
}

/// Those that could be read.
fn sources(report: &Report) -> Vec<Finding> {
    let mut findings = Vec::new();
    for source in report.sources.iter().map(|it| &it.source).filter(|it| it.is_own && it.is_up() == Some(true)) {
        let is_its = |group: &&GroupReport| group.application.as_ref().is_some_and(|it| it.source == source.id);
        let groups: Vec<&GroupReport> = report.groups.iter().filter(is_its).collect();
        let subject = source.id.subject();
        findings
            .push(Finding(Verdict::Fine, format!("{subject}: it tells of {} here", counted(groups.len(), "group"))));
        for group in groups.iter().filter(|group| reads_elsewhere(group)) {
            let text = format!(
                "{subject}: {:?} reads no topic of this cluster; list it under the one that it reads",
                group.name
            );
            findings.push(Finding(Verdict::Doubtful, text));
        }
        let is_shown =
            |name: &Name| groups.iter().filter_map(|it| it.application.as_ref()).any(|it| it.said.name == *name);
        let elsewhere = || source.applications().filter(|said| !is_shown(&said.name));
        for said in elsewhere().filter(|said| said.kind == Some(ApplicationKind::Mirror)) {
            let (servers, alias) = (said.cluster.servers.join(","), said.cluster.alias.as_deref().unwrap_or_default());
            let text = format!(
                "{subject}: the mirror {:?} reads {servers}. If you watch that cluster too, its lag is shown there. \
                 If those are addresses of this cluster, set --mirror.alias={alias}",
                said.name
            );
            findings.push(Finding(Verdict::Doubtful, text));
        }
        if elsewhere().any(|said| said.cluster.has_other_id_than(report.cluster_id.as_deref())) {
            let text = format!("{subject}: its sinks read another cluster; list it under that one to see their lag");
            findings.push(Finding(Verdict::Doubtful, text));
        }
    }
    findings
}

fn name(step: Step) -> &'static str {
    match step {
        Step::Name => "name resolution",
        Step::Connection => "connection",
        Step::Tls => "TLS",
        Step::Versions => "versions",
        Step::Login => "login",
        Step::Request => "a request",
    }
}

fn advice(step: Step, advertised: bool, sasl: Option<&Sasl>) -> &'static str {
    match (step, sasl) {
        (Step::Name | Step::Connection, _) if advertised => {
            "Clients must use the address that a broker advertises: make it reachable from here, or change advertised.listeners"
        }
        (Step::Name, _) => "Check the spelling in --kafka.server, and DNS",
        (Step::Connection, _) => "Check the port, that the broker is running, and any firewall",
        (Step::Tls, _) => {
            "For an unknown issuer set --tls.ca-file; for a mismatch of names, --tls.server-name; for a plain port, drop --tls.enabled"
        }
        (Step::Versions, _) => {
            "Check that this is a Kafka listener, and whether it needs --tls.enabled or a client certificate"
        }
        (Step::Login, Some(Sasl::Bearer { source: TokenSource::Aws { .. }, .. })) => {
            "Check the region, the credentials, and that their policy allows kafka-cluster:Connect"
        }
        (Step::Login, Some(Sasl::Bearer { .. })) => {
            "Check the token's source, and the audience and scopes that the broker expects"
        }
        (Step::Login, Some(Sasl::Kerberos(_))) => {
            "Check --sasl.service-name, that the KDC knows the broker by this host name, and that the clocks agree"
        }
        (Step::Request, None) => "The listener probably wants a SASL login: set --sasl.enabled, or --kafka.properties",
        (Step::Request, Some(_)) => "See the broker's log",
        (Step::Login, _) => "Check --sasl.mechanism, the user and the password",
    }
}

fn visible(report: &Report) -> impl Iterator<Item = Finding> {
    let is_filtered = |of: &str| {
        report.notices.iter().any(|notice| matches!(notice, Notice::FilterRejectsAll { kind, .. } if *kind == of))
    };
    let groups = report.groups.len() + report.share_groups.len() - report.unknown_groups();
    [("topic", report.topics.len()), ("group", groups)].into_iter().filter(move |(kind, _)| !is_filtered(kind)).map(
        |(kind, count)| match count {
            0 => {
                let warning = "Brokers hide what a login may not describe, so an empty list may mean a missing right";
                Finding(Verdict::Doubtful, format!("no {kind} can be seen. {warning}: grant Describe on {kind}s"))
            }
            _ => Finding(Verdict::Fine, format!("Describe on {kind}s: {count} can be seen; any others are hidden")),
        },
    )
}

async fn optional_on_cluster(client: &Engine, broker: &Broker, deadline: Instant) -> Vec<Finding> {
    let sizes = match client.log_dirs(broker, Some(&[]), deadline).await {
        // The finding about Describe on the cluster covers a denial.
        Err(error) if error.kind != ErrorKind::Denied => {
            Some(Finding(Verdict::Doubtful, format!("Sizes cannot be read: {error}. They are optional")))
        }
        _ => None,
    };
    let loss = "there is no countdown to the expiry of commits";
    let retention = match client.offsets_retention(broker.id, deadline).await {
        Err(error) if error.kind != ErrorKind::Denied => {
            Finding(Verdict::Doubtful, format!("How long commits are kept cannot be read: {error}. So {loss}"))
        }
        answer => optional("DescribeConfigs on the cluster", usize::from(answer.is_ok()), 1, loss),
    };
    sizes.into_iter().chain([retention]).collect()
}

async fn topic_rights(client: &Engine, broker: BrokerId, report: &Report, deadline: Instant) -> Vec<Finding> {
    let topics: Vec<Name> =
        report.topics.iter().filter(|topic| !topic.is_internal()).map(|topic| topic.name.clone()).collect();
    let access: Vec<TopicAccess> = client.topic_access(broker, &topics, deadline).await.into_iter().flatten().collect();
    if access.is_empty() {
        return Vec::new();
    }
    let Some(rights) = access.iter().map(|topic| topic.rights).collect::<Option<Vec<Rights>>>() else {
        let text = "Brokers before Kafka 2.3 do not tell a login's rights, so lagscope tries the optional requests";
        return vec![Finding(Verdict::Fine, text.into())];
    };
    let count = |may: fn(&&Rights) -> bool| rights.iter().filter(may).count();
    vec![
        optional(
            "DescribeConfigs on topics",
            count(|may| may.describe_settings),
            rights.len(),
            "there are no topic settings, and no forecast until lagscope has seen retention delete records",
        ),
        optional(
            "Read on topics",
            count(|may| may.read),
            rights.len(),
            "lagscope cannot tell a last unread record from a transaction marker",
        ),
    ]
}

fn optional(right: &str, granted: usize, of: usize, loss: &str) -> Finding {
    match granted == of {
        true => Finding(Verdict::Fine, format!("{right}: {granted} of {of}")),
        false => Finding(Verdict::Doubtful, format!("{right}: {granted} of {of}. It is optional; without it {loss}")),
    }
}
