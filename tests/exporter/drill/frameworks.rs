//! Stages `tests/traces/frameworks.txt`, and times the verdicts and the pages. The same run records its trace.

#[path = "../../traces/framework_cases.rs"]
mod cases;

use std::collections::BTreeSet;

use self::cases::{CASES, Case, END, Expected};
use super::score::{Record, clock};
use super::start_prometheus;
use crate::record::{self, Script};
use crate::support::{Delivery, Exporter, Kafka, NEWEST, Stager, dummy_aws_keys, free_port, lagscope, read};

const SETTINGS: &str = "
clusters:
  - name: a
    servers: ['127.0.0.1:@kafka']
    connect: [{url: 'http://127.0.0.1:@main'}]
    mirror: [{from: B}]
    flink: [{url: 'http://127.0.0.1:@flink'}]
    spark:
      - {name: clicks, checkpoint: DIR/clicks/checkpoint}
      - {name: lake, checkpoint: 's3://lake/queries/orders', endpoint: 'http://127.0.0.1:@s3'}
  - name: b
    servers: ['127.0.0.1:@other']
    connect: [{url: 'http://127.0.0.1:@pair'}]
    mirror: [{from: A}]
";

/// An alert that is no group's.
struct OtherAlert {
    staged: &'static str,
    name: &'static str,
    /// It picks the alert.
    label: (&'static str, &'static str),
    onset: i64,
    within: i64,
}

const OTHER_ALERTS: [OtherAlert; 2] = [
    OtherAlert {
        staged: "A source connector fails",
        name: "KafkaConnectorFailed",
        label: ("connector", "source-fails"),
        onset: 300,
        within: 120,
    },
    OtherAlert {
        staged: "Unread dead letters go from 0.02/s to 9/s",
        name: "KafkaDeadLettersRising",
        label: ("topic", "audit-dlq"),
        onset: 300,
        within: 240,
    },
];

#[test]
#[ignore = "takes 35 minutes; dev/drill frameworks runs it"]
fn failures_page_in_time_and_pauses_never() {
    assert_eq!(std::env::var("AWS_ACCESS_KEY_ID").as_deref(), Ok("dummy-key"), "run it with dev/drill frameworks");
    let (kafka, other) = (Kafka::start(NEWEST, 1, &record::SETTINGS), Kafka::start(NEWEST, 1, &[]));
    let stager = Stager::new(&kafka).with_other(&other);
    let settings = kafka.config_flag(&stager.with_ports(SETTINGS).replace("DIR", kafka.dir.to_str().unwrap()));
    let (alertmanager, address) = (super::alertmanager_for_each_group(), format!("127.0.0.1:{}", free_port()));
    let script = Script::parse(&read("tests/traces/frameworks.txt"));
    let watch = || {
        let exporter =
            Exporter::from_command(dummy_aws_keys(&mut lagscope()).args([&settings, "--web.listen-address", &address]));
        println!("Watching at http://{address}");
        (exporter, start_prometheus(&address, &alertmanager))
    };
    let (began, (exporter, prometheus)) = record::record("frameworks", &script, &stager, &settings, watch);

    let record = Record { prometheus: &prometheus, deliveries: alertmanager.deliveries("firing"), onset_ms: began };
    let mut faults = Vec::new();
    println!("\n| Staged | Cause | Verdict after | Delivered after | To |\n|---|---|---|---|---|");
    for case in CASES {
        let found = score(case, &record);
        faults.extend(found.iter().map(|fault| format!("{}: {fault}", case.group)));
        if !found.is_empty() {
            faults
                .push(exporter.json(&format!("GET /api/v1/explain?cluster=a&group={}", case.group), "").1.to_string());
        }
    }
    for OtherAlert { staged, name, label: (label, value), onset, within } in OTHER_ALERTS {
        let delivery = record.deliveries.iter().find(|it| it.label("alertname") == name && it.label(label) == value);
        let after = delivery.map(|it| record.second_of(it) - onset);
        println!("| {staged} | | | {} | {} |", clock(after), delivery.map_or("", receiver));
        faults.extend(
            after.is_none_or(|after| !(0..=within).contains(&after)).then(|| format!("{name} came after {after:?} s")),
        );
    }
    let is_staged = |it: &&Delivery| {
        it.label("cluster") == "a" && CASES.iter().any(|case| case.group == it.label("consumergroup"))
            || it.label("connector") == "source-fails"
    };
    let unstaged: BTreeSet<_> =
        record.deliveries.iter().filter(|it| !is_staged(it)).map(|it| (&it.path, it.summary())).collect();
    println!("\nAlso delivered: {unstaged:#?}");
    faults.extend(
        unstaged.iter().filter(|(path, _)| *path == "/pager").map(|(_, summary)| format!("a false page: {summary}")),
    );
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// Prints its row, and returns what is wrong.
fn score(case: &Case, record: &Record<'_>) -> Vec<String> {
    let Case { staged, group, kind, ref trouble, expected } = *case;
    let of_group =
        |name: &str| record.samples(&format!("kafka_consumergroup_{name}{{cluster=\"a\",consumergroup=\"{group}\"}}"));
    let (statuses, causes) = (of_group("status"), of_group("lag_cause"));
    let causes: BTreeSet<&str> = causes.iter().map(|it| it.cause.as_str()).collect();
    let is_its = |it: &&Delivery| it.label("cluster") == "a" && it.label("consumergroup") == group;
    let deliveries: Vec<&Delivery> = record.deliveries.iter().filter(is_its).collect();
    let (cause, status, path, within, exception) = match expected {
        Expected::Healthy => (None, 1.0, "", END, ""),
        Expected::Quiet(cause) => (Some(cause), 2.0, "", 180, ""),
        Expected::Notification(cause) => (Some(cause), 2.0, "/team", 180, ""),
        Expected::Page(cause, within, exception) => (Some(cause), 3.0, "/pager", within, exception),
    };
    let verdict = cause.and(statuses.iter().find(|it| it.value == status)).map(|it| it.at - trouble.start);
    let delivery = deliveries.iter().find(|it| it.path == path);
    let delivered = delivery.map(|it| record.second_of(it) - trouble.start);
    let listed = Vec::from_iter(causes.iter().copied()).join(", ");
    println!(
        "| {staged} | {listed} | {} | {} | {} |",
        clock(verdict),
        clock(delivered),
        delivery.map_or("nobody", |it| receiver(it))
    );

    let uncalled_for: Vec<&str> =
        deliveries.iter().filter(|it| it.path != path && path != "/pager").map(|it| it.summary()).collect();
    let of_kind =
        format!("kafka_consumergroup_application_info{{cluster=\"a\",consumergroup=\"{group}\",kind=\"{kind}\"}}");
    let checks = [
        (kind.is_empty() || !record.samples(&of_kind).is_empty(), format!("it was never of the kind {kind}")),
        (causes == BTreeSet::from_iter(cause), format!("the causes were {causes:?}")),
        (
            cause.is_none() || verdict.is_some_and(|it| (0..=within).contains(&it)),
            format!("the verdict came after {verdict:?} s"),
        ),
        (
            path.is_empty() || delivered.is_some_and(|it| (0..=within + 60).contains(&it)),
            format!("it was delivered after {delivered:?} s"),
        ),
        (delivery.is_none_or(|it| it.summary().contains(exception)), format!("the page lacks {exception}")),
        (uncalled_for.is_empty(), format!("false alarms: {uncalled_for:?}")),
        (
            trouble.end == END && cause.is_some() || statuses.last().is_some_and(|it| it.value == 1.0),
            "it was not OK at the end".into(),
        ),
    ];
    checks.into_iter().filter(|(holds, _)| !holds).map(|(_, fault)| fault).collect()
}

fn receiver(delivery: &Delivery) -> &str {
    delivery.path.trim_start_matches('/')
}
