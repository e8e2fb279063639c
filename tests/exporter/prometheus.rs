//! From a dying consumer to a webhook, and to the dashboards' queries, through real Prometheus and Alertmanager.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::{Arc, Mutex};

use regex::Regex;
use serde_json::Value;

use crate::support::{Exporter, Kafka, Process, Prometheus, eventually, free_port, repository};

fn read(path: &str) -> String {
    std::fs::read_to_string(repository(path)).unwrap()
}

#[test]
fn prometheus_scrapes_it_and_reads_odd_names_back_intact() {
    let kafka = Kafka::shared();
    kafka.run("topic prom 1\nproduce prom 0 50\ncommit prom%20%22%5C%0A🚀 prom 0 8");
    let exporter = kafka.exporter_for("prom", &[]);
    let prometheus = Prometheus::start(&scrape_config(&[("lagscope", &[&exporter])]), &[]);
    let series = eventually(|| prometheus.query("kafka_consumergroup_lag"));
    assert_eq!(series[0]["metric"]["consumergroup"], "prom \"\\\n🚀");
    assert_eq!(series[0]["value"][1], "42");
}

fn scrape_config(jobs: &[(&str, &[&Exporter])]) -> String {
    let mut config = String::from("global: {scrape_interval: 2s, evaluation_interval: 1s}\nscrape_configs:\n");
    for (job, exporters) in jobs {
        let targets: Vec<&String> = exporters.iter().map(|exporter| &exporter.address).collect();
        config += &format!("  - {{job_name: {job}, static_configs: [{{targets: {targets:?}}}]}}\n");
    }
    config
}

/// Its address, and each path and alert that it has been sent.
type Received = Arc<Mutex<Vec<(String, Value)>>>;

fn webhook() -> (String, Received) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, received) = (listener.local_addr().unwrap().to_string(), Received::default());
    let log = Arc::clone(&received);
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten().map(BufReader::new) {
            let head: Vec<String> =
                (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let Some(length) = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")) else { continue };
            let message: Value = serde_json::from_reader((&mut stream).take(length.parse().unwrap())).unwrap();
            let path = head[0].split(' ').nth(1).unwrap();
            log.lock()
                .unwrap()
                .extend(message["alerts"].as_array().unwrap().iter().map(|alert| (path.to_owned(), alert.clone())));
            drop(stream.get_mut().write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"));
        }
    });
    (address, received)
}

#[test]
fn a_dead_consumer_pages_once_for_two_replicas_and_resolves_when_it_is_back() {
    let kafka = Kafka::shared();
    kafka.run("topic page-orders 2\ntraffic page-orders 10\nconsumer page-1 page-billing page-orders");
    let replicas = [0, 1].map(|_| kafka.exporter_for("page-", &["--status.stall-after=10s"]));
    replicas[0].await_page("group_lag x2");

    let (hook, received) = webhook();
    let shorten = |text: String| {
        Regex::new(r"(for|group_wait|group_interval): \d+[ms]").unwrap().replace_all(&text, "$1: 2s").into_owned()
    };
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(
        dir.path().join("config.yml"),
        shorten(read("deploy/prometheus/alertmanager.yml")).replace("127.0.0.1:5001", &hook),
    )
    .unwrap();
    let address = format!("127.0.0.1:{}", free_port());
    let flags = [
        "--config.file=config.yml",
        "--storage.path=data",
        "--cluster.listen-address=",
        "--web.listen-address",
        &address,
    ];
    let _alertmanager = Process::spawn(Command::new("prometheus-alertmanager").current_dir(&dir).args(flags));
    let config = scrape_config(&[("lagscope", &[&replicas[0], &replicas[1]])])
        + &format!(
            "rule_files: [alerts.yml]\nalerting: {{alertmanagers: [{{static_configs: [{{targets: ['{address}']}}]}}]}}"
        );
    let prometheus = Prometheus::start(&config, &[("alerts.yml", &shorten(read("deploy/prometheus/alerts.yml")))]);
    eventually(|| prometheus.query("count(kafka_consumergroup_status == 1) == 2"));

    let stopped = |status: &str| {
        let received = received.lock().unwrap();
        let ours = received
            .iter()
            .filter(|(_, alert)| alert["labels"]["alertname"] == "KafkaGroupStopped" && alert["status"] == status);
        Some(ours.cloned().collect::<Vec<_>>())
            .filter(|found| !found.is_empty())
            .ok_or(format!("none is {status}: {received:?}"))
    };
    assert!(stopped("firing").is_err());
    kafka.run("stop page-1");
    let (path, alert) = eventually(|| stopped("firing")).remove(0);
    assert_eq!(path, "/pager");
    assert_eq!(alert["annotations"]["summary"], "page-billing has stopped consuming. no_members on page-orders.");

    kafka.run("consumer page-1 page-billing page-orders");
    eventually(|| stopped("resolved"));
    assert!(stopped("firing").unwrap().iter().all(|(_, other)| other["fingerprint"] == alert["fingerprint"]));
    kafka.run("stop page-1\nstop page-orders");
}

/// The forms of query that kafka_exporter's dashboards and alerts use.
const INHERITED_QUERIES: [&str; 8] = [
    "sum by (topic) (rate(kafka_topic_partition_current_offset[$__rate_interval]))",
    "sum by (consumergroup, topic) (delta(kafka_consumergroup_current_offset[$__rate_interval]))",
    "sum by (consumergroup, topic, partition) (kafka_consumergroup_lag)",
    "sum by (topic) (kafka_topic_partitions)",
    "min by (topic) (kafka_topic_partition_in_sync_replica) < 3",
    "sum(kafka_topic_partition_replicas) + sum(kafka_topic_partition_leader_is_preferred)",
    "sum(kafka_topic_partition_under_replicated_partition) + sum(kafka_topic_partition_oldest_offset)",
    "count by (job, instance) (kafka_broker_info)",
];

#[test]
fn every_query_of_the_dashboards_has_data_with_one_cluster_or_several_and_replicas_do_not_double_it() {
    let kafka = Kafka::shared();
    kafka.run(
        "topic dash-orders 2 retention.ms=3600000
        produce dash-orders 0 1200
        commit dash-dead dash-orders 0 1
        trim dash-orders 0 10
        traffic dash-orders 5
        consumer dash-1 dash-gaining dash-orders speed=25
        commit dash-stuck dash-orders 0 10
        consumer dash-2 dash-stuck dash-orders speed=0",
    );
    let replicas = [0, 1].map(|_| kafka.exporter_for("dash-", &["--status.stall-after=8s"]));
    let clusters = kafka.config_flag(&format!(
        "clusters: [{{name: a, servers: ['{0}']}}, {{name: b, servers: ['{0}']}}]",
        kafka.address()
    ));
    let several =
        Exporter::start(&[&clusters, "--group.filter=^dash-", "--topic.filter=^dash-", "--status.stall-after=8s"]);
    let prometheus =
        Prometheus::start(&scrape_config(&[("single", &[&replicas[0], &replicas[1]]), ("several", &[&several])]), &[]);
    let fill = |query: &str, cluster: &str, group: &str| {
        query
            .replace("$cluster", cluster)
            .replace("$group", group)
            .replace("$topic", ".*")
            .replace("$__rate_interval", "10s")
    };

    let label_values = Regex::new(r"^label_values\((.*), (\w+)\)$").unwrap();
    let (mut queries, mut totals) = (INHERITED_QUERIES.map(String::from).to_vec(), Vec::new());
    for name in ["overview", "group", "topics"] {
        let dashboard: Value = serde_json::from_str(&read(&format!("grafana/dashboards/{name}.json"))).unwrap();
        for variable in
            dashboard["templating"]["list"].as_array().unwrap().iter().filter(|variable| variable["type"] == "query")
        {
            let parts = label_values.captures(variable["query"].as_str().unwrap()).unwrap();
            queries.push(format!("label_replace({}, \"found\", \"yes\", \"{}\", \".+\") and on (found) label_replace(vector(1), \"found\", \"yes\", \"\", \"\")", &parts[1], &parts[2]));
        }
        for panel in dashboard["panels"].as_array().unwrap() {
            assert!(panel["description"].is_string(), "{}", panel["title"]);
            let expressions =
                panel["targets"].as_array().unwrap().iter().map(|target| target["expr"].as_str().unwrap().to_owned());
            queries.extend(expressions.clone());
            if ["Lag", "Members", "Brokers", "Partitions", "Groups ERR"].iter().any(|title| panel["title"] == *title)
                && panel["type"] == "stat"
            {
                totals.extend(expressions);
            }
        }
    }
    assert!(queries.len() > 50 && totals.len() == 5);
    // An empty pattern selects the series that have no cluster label.
    for (query, cluster) in queries.iter().flat_map(|query| [(query, ""), (query, "a"), (query, ".*")]) {
        eventually(|| prometheus.query_history(&fill(query, cluster, ".*")));
    }
    for query in totals {
        eventually(|| {
            let value = |cluster: &str| {
                Ok::<_, String>(
                    prometheus.query(&fill(&query, cluster, "dash-(dead|stuck)"))?[0]["value"][1]
                        .as_str()
                        .unwrap()
                        .parse::<f64>()
                        .unwrap(),
                )
            };
            let (two_replicas, one) = (value("")?, value("a")?);
            if one > 0.0 && (two_replicas / one - 1.0).abs() < 0.1 {
                Ok(())
            } else {
                Err(format!("{query}: {two_replicas} against {one}"))
            }
        });
    }
    kafka.run("stop dash-1\nstop dash-2\nstop dash-orders");
}
