//! The awkward states, on three releases of Kafka, judged by Kafka's own tool and by a golden page.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::{Command, Stdio};

use crate::support::{Exporter, Kafka, MIDDLE, NEWEST, OLDEST, Page, repository};

/// Group, topic and partition to commit, log end and lag.
type Rows = BTreeMap<(String, String, String), [f64; 3]>;

#[test]
fn on_the_newest_kafka() {
    check_edges(NEWEST);
}

#[test]
fn on_kafka_3() {
    check_edges(MIDDLE);
}

#[test]
fn on_the_oldest_kafka() {
    check_edges(OLDEST);
}

fn check_edges(version: &'static str) {
    let kafka = Kafka::start(version, 1, &[]);
    kafka.run(include_str!("../golden/edges.txt"));
    let exporter = kafka.exporter(&["--topic.exclude=^__"]);
    let page = exporter.scrape();

    assert_eq!(rows_of_page(&page), rows_of_kafkas_tool(&kafka));
    page.assert(
        r#"lagscope_collection_complete 1
        group_lag_sum{consumergroup="partly-committed"} 10
        group_lag{consumergroup="partly-committed",partition="1"} absent
        group_uncommitted_partitions{consumergroup="partly-committed"} 1
        group_uncommitted_backlog{consumergroup="partly-committed"} 100
        group_lag{consumergroup="past-the-end"} 0
        group_offsets_past_end{consumergroup="past-the-end"} 50
        group_lag{consumergroup="overtaken"} 990
        group_lost_offsets{consumergroup="overtaken"} 890
        group_lost_offsets{consumergroup="nothing-left"} 990
        group_lag{consumergroup="only-a-marker-left"} 1
        group_lag{consumergroup="behind-open-txn"} 1000
        kafka_topic_partition_unstable_offsets{topic="edge-open-txn"} 1000
        group_max_lag_seconds{consumergroup="caught-up"} 0
        group_max_lag_seconds{consumergroup="nothing-left"} 0
        group_max_lag_seconds{consumergroup="only-a-marker-left"} 0
        group_max_lag_seconds{consumergroup="overtaken"} >690
        group_max_lag_seconds x14
        group_status{consumergroup="caught-up"} 1"#,
    );
    assert!(page.value(r#"group_max_lag_seconds{consumergroup="overtaken"}"#) < 1000.0, "that is not from offset 900");
    check_verdicts(&kafka);
    check_explanations(&exporter);
    compare_with_golden(&page, &kafka);
    lint(&kafka.exporter(&["--metrics.detail=full"]).scrape());

    // The same broker also shows that live members are seen on every release, and that the engines agree.
    kafka.run("consumer live live edge-plain\ncommit '' edge-plain 0 99");
    exporter.await_page(
        r#"group_info{consumergroup="live",group_type="classic",state="Stable"} 1
        group_members{consumergroup="live"} 1
        group_current_offset_sum{consumergroup="live"} 300
        group_lag{consumergroup=""} 1"#,
    );
    let [batched, librdkafka] = ["batched", "librdkafka"].map(|engine| {
        kafka
            .exporter(&["--kafka.engine", engine, "--metrics.detail=full", "--topic.exclude=^__"])
            .scrape()
            .about_kafka()
    });
    assert_eq!(batched, librdkafka);
}

fn check_explanations(exporter: &Exporter) {
    for (group, parts) in [
        ("caught-up", &["has nothing left to read", "None is needed"][..]),
        (
            "partly-committed",
            &["looks stopped", "It is 10 records and", "1 partition without a commit, holding 100 records"],
        ),
        ("past-the-end", &["50 past the end", "who committed past the end"]),
        ("overtaken", &["looks stopped", "Already lost: 890 records", "890 of the lag is deleted records"]),
        ("nothing-left", &["has nothing left to read", "Already lost: 990 records", "reset its offsets"]),
        ("only-a-marker-left", &["has nothing left to read", "1 of the lag is transaction markers"]),
        ("behind-open-txn", &["open transaction", "1,000 of the lag is behind an open transaction", "find-hanging"]),
        ("two\nlines", &["two\\nlines is late, and looks stopped", "Not by retention"]),
        ("team/app 1", &["40 records"]),
    ] {
        exporter.explain(group).expect(0, parts);
    }
}

/// What is said once every wait has run out, with and without reading records.
fn check_verdicts(kafka: &Kafka) {
    let either_way = r#"group_status{consumergroup="partly-committed"} 3
        group_partition_status{consumergroup="partly-committed"} 4
        group_lag_cause{consumergroup="partly-committed",cause="no_members"} 1
        group_status{consumergroup="overtaken"} 3
        group_status{consumergroup="caught-up"} 1
        group_status{consumergroup="past-the-end"} 1
        group_status{consumergroup="nothing-left"} 1
        group_status{consumergroup="behind-open-txn"} 2
        group_lag_cause{consumergroup="behind-open-txn",cause="open_transaction"} 1
        lagscope_errors_total{stage="records"} 0"#;
    let reading = kafka.exporter(&["--status.stall-after=1s"]);
    reading.await_page(either_way).assert(r#"group_status{consumergroup="only-a-marker-left"} 1"#);
    let blind = kafka.exporter(&["--status.stall-after=1s", "--records.read=never"]);
    blind.await_page(either_way).assert(
        "group_status{consumergroup=\"only-a-marker-left\"} 2\nlagscope_kafka_requests_total{request=\"Fetch\"} absent",
    );
}

fn rows_of_page(page: &Page) -> Rows {
    let commits = page.select("group_current_offset");
    let rows = commits.iter().zip(page.select("group_lag")).map(|(commit, lag)| {
        assert_eq!(commit.labels, lag.labels);
        let [group, topic, partition] = ["consumergroup", "topic", "partition"].map(|label| lag.labels[label].clone());
        let end =
            page.value(&format!(r#"kafka_topic_partition_current_offset{{topic="{topic}",partition="{partition}"}}"#));
        ((group, topic, partition), [commit.value, end, lag.value])
    });
    rows.collect()
}

fn rows_of_kafkas_tool(kafka: &Kafka) -> Rows {
    let table = kafka.control(&["groups", "--describe", "--all-groups"]).replace("two\nlines", "two\\nlines");
    let rows: Rows = table
        .lines()
        .filter_map(|line| line.split_once(" edge-"))
        .map(|(group, rest)| {
            let columns: Vec<&str> = rest.split_whitespace().collect();
            let [commit, end, lag] = [2, 3, 4].map(|column| columns[column].parse::<f64>().unwrap());
            let key = (group.trim_end().replace("\\n", "\n"), format!("edge-{}", columns[0]), columns[1].to_owned());
            // The tool prints a commit past the end as negative lag.
            (key, [commit, end, lag.max(0.0)])
        })
        .collect();
    assert_eq!(rows.len(), 17, "{table}");
    rows
}

fn compare_with_golden(page: &Page, kafka: &Kafka) {
    let varies = |line: &str| {
        [
            "_seconds",
            "_build_info",
            "requests_total",
            "lookups_total",
            "bytes_total",
            "kafka_broker_log",
            "size_bytes",
            "lag_bytes",
        ]
        .iter()
        .any(|part| line.split(['{', ' ']).next().unwrap().contains(part))
    };
    // Not every system has these, and old brokers do not tell the size of their disks.
    let is_optional = |line: &str| {
        let name = line.trim_start_matches("# HELP ").trim_start_matches("# TYPE ");
        name.starts_with("process_") || name.starts_with("kafka_broker_disk_")
    };
    let lines = page.text.lines().filter(|line| !varies(line) && !is_optional(line));
    let steady: String = lines.map(|line| line.replace(&kafka.address(), "BROKER") + "\n").collect();
    let path = repository("tests/golden/edges.prom");
    if std::env::var_os("UPDATE_GOLDEN").is_some() {
        std::fs::write(&path, &steady).unwrap();
    }
    let golden = std::fs::read_to_string(path).unwrap();
    for (ours, expected) in steady.lines().zip(golden.lines()) {
        assert_eq!(ours, expected, "if this is meant, run with UPDATE_GOLDEN=1");
    }
    assert_eq!(steady.len(), golden.len());
}

fn lint(page: &Page) {
    let mut promtool = Command::new("promtool");
    let mut promtool =
        promtool.args(["check", "metrics"]).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    promtool.stdin.take().unwrap().write_all(page.text.as_bytes()).unwrap();
    let complaints = String::from_utf8(promtool.wait_with_output().unwrap().stderr).unwrap();
    let blamed: Vec<&str> = complaints.lines().map(|line| line.split(' ').next().unwrap()).collect();
    // These two names come from kafka_exporter.
    assert_eq!(blamed, ["kafka_consumergroup_current_offset_sum", "kafka_consumergroup_lag_sum"], "{complaints}");
}
