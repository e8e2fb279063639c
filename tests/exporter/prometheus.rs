//! From a dying consumer to a webhook, and to the dashboards' queries, through real Prometheus and Alertmanager.

use regex::Regex;
use serde_json::Value;

use crate::support::{
    Alertmanager, Connect, Delivery, Exporter, Kafka, Prometheus, Sample, eventually, free_port, read,
};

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

/// Prometheus with our alert rules, and Alertmanager with the example configuration. Neither waits long.
pub fn alerting(exporters: &[&Exporter]) -> (Prometheus, Alertmanager) {
    let shorten = |text: String| {
        Regex::new(r"(for|group_wait|interval): \d+[ms]").unwrap().replace_all(&text, "$1: 2s").into_owned()
    };
    let alertmanager = Alertmanager::start(&shorten(read("deploy/prometheus/alertmanager.yml")));
    let config = scrape_config(&[("lagscope", exporters)]) + &alertmanager.prometheus_config();
    (Prometheus::start(&config, &[("alerts.yml", &shorten(read("deploy/prometheus/alerts.yml")))]), alertmanager)
}

fn delivered(alertmanager: &Alertmanager, status: &str, alert: &str, group: &str) -> Result<Vec<Delivery>, String> {
    let all = alertmanager.deliveries(status);
    let wanted = all.iter().filter(|it| it.label("alertname") == alert && it.label("consumergroup") == group);
    Some(wanted.cloned().collect::<Vec<_>>())
        .filter(|found| !found.is_empty())
        .ok_or(format!("{alert} is not {status} for {group}: {all:?}"))
}

#[test]
fn a_dead_consumer_pages_once_for_two_replicas_and_resolves_when_it_is_back() {
    let kafka = Kafka::shared();
    kafka.run("topic page-orders 2\ntraffic page-orders 10\nconsumer page-1 page-billing page-orders");
    let replicas = [0, 1].map(|_| kafka.exporter_for("page-", &["--status.stall-after=10s"]));
    replicas[0].await_page("group_lag x2");

    let (prometheus, alertmanager) = alerting(&[&replicas[0], &replicas[1]]);
    eventually(|| prometheus.query("count(kafka_consumergroup_status == 1) == 2"));

    let stopped = |status: &str| delivered(&alertmanager, status, "KafkaGroupStopped", "page-billing");
    assert!(stopped("firing").is_err());
    kafka.run("stop page-1");
    let page = eventually(|| stopped("firing")).remove(0);
    assert_eq!(
        (&*page.path, page.summary()),
        ("/pager", "page-billing has stopped consuming. no_members on page-orders.")
    );

    kafka.run("consumer page-1 page-billing page-orders");
    eventually(|| stopped("resolved"));
    assert!(stopped("firing").unwrap().iter().all(|other| other.alert["fingerprint"] == page.alert["fingerprint"]));
    kafka.run("stop page-1\nstop page-orders");
}

#[test]
fn a_stop_a_crash_loop_a_loss_and_a_skip_page_and_a_leftover_group_does_not() {
    let kafka = Kafka::shared();
    kafka.run(
        "topic rules-orders 1\ntraffic rules-orders 10
        consumer rules-dead rules-dead rules-orders\nconsumer rules-stuck rules-stuck rules-orders
        consumer rules-crash rules-crash rules-orders restart=500 group.protocol=classic
        topic rules-old 1 retention.ms=-1\nproduce rules-old 0 100 age=2592000000\ncommit rules-leftover rules-old 0 5\ntrim rules-old 0 10
        topic rules-short 1\nproduce rules-short 0 1000\ncommit rules-overtaken rules-short 0 10\ntrim rules-short 0 900",
    );
    // One lagscope would take three groups that stop together for one shared cause.
    let [exporter, other] = ["--group.exclude=dead", "--group.exclude=stuck|crash|leftover|overtaken"]
        .map(|apart| kafka.exporter_for("rules-", &["--status.stall-after=6s", "--metrics.detail=trouble", apart]));
    exporter.await_page("group_lag_sum x4");
    other.await_page("group_lag_sum x1");
    let (_prometheus, alertmanager) = alerting(&[&exporter, &other]);
    kafka.run("stop rules-dead\nspeed rules-stuck 0\npoison rules-crash 1");
    exporter
        .await_page(r#"group_lag_cause{consumergroup="rules-crash",cause="crash_loop"} 1"#)
        .assert(r#"group_lag_cause{consumergroup="rules-crash"} x1"#);
    for group in ["rules-dead", "rules-stuck", "rules-crash"] {
        assert_eq!(eventually(|| delivered(&alertmanager, "firing", "KafkaGroupStopped", group))[0].path, "/pager");
    }
    eventually(|| delivered(&alertmanager, "firing", "KafkaDataLost", "rules-overtaken"));

    kafka.run("commit rules-overtaken rules-short 0 1000");
    let skip = eventually(|| delivered(&alertmanager, "firing", "KafkaRecordsSkipped", "rules-overtaken")).remove(0);
    assert_eq!(
        (&*skip.path, skip.summary()),
        ("/pager", "rules-overtaken has skipped about 990 records on rules-short in the last 15 minutes.")
    );
    assert!(alertmanager.deliveries("firing").iter().all(|it| it.label("consumergroup") != "rules-leftover"));
    kafka.run("stop rules-stuck\nstop rules-crash\nstop rules-orders");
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
        produce dash-orders 0 1200 age=60000
        commit dash-dead dash-orders 0 1
        trim dash-orders 0 10
        traffic dash-orders 5
        consumer dash-1 dash-gaining dash-orders speed=25
        topic dash-orders-dlq 1
        commit dash-stuck dash-orders 0 10
        consumer dash-2 dash-stuck dash-orders speed=0
        consumer dash-3 dash-leaving dash-orders",
    );
    let connect = Connect(free_port());
    kafka.framework(&["connect", "dash-worker", &connect.0.to_string()]);
    connect.sink("failing", &["topics=dash-orders", "file=/no/such/folder", "consumer.override.group.id=dash-sink"]);
    let url = connect.url();
    let replicas = [0, 1].map(|_| kafka.exporter_for("dash-", &["--status.stall-after=8s", "--connect.url", &url]));
    let clusters = kafka.config_flag(&format!(
        "clusters: [{{name: a, servers: ['{0}'], connect: [{{url: '{url}'}}]}}, {{name: b, servers: ['{0}']}}]",
        kafka.address()
    ));
    let few_series = "--metrics.detail=trouble";
    let several = Exporter::start(&[
        &clusters,
        "--group.filter=^dash-",
        "--topic.filter=^dash-",
        "--status.stall-after=8s",
        few_series,
    ]);
    let probes = ["team=none", "cluster=a"]
        .map(|label| crate::probe::start(&kafka.address(), "dashprobe", &["--create-topic", "--kafka.labels", label]));
    let jobs: [(_, &[_]); 3] =
        [("single", &[&replicas[0], &replicas[1]]), ("several", &[&several]), ("probe", &[&probes[0], &probes[1]])];
    let prometheus = Prometheus::start(&scrape_config(&jobs), &[]);
    replicas.iter().chain([&several]).for_each(|exporter| {
        let has_member = |sample: &&&Sample| sample.value == 1.0;
        let members = r#"group_members{consumergroup="dash-leaving"}"#;
        eventually(|| exporter.scrape().select(members).iter().find(has_member).map(drop).ok_or("no member".into()));
    });
    kafka.run("stop dash-3");
    let fill = |query: &str, cluster: &str, group: &str| {
        query
            .replace("$label", "job")
            .replace("$value", ".*")
            .replace("$cluster", cluster)
            .replace("$group", group)
            .replace("$topic", ".*")
            .replace("$__rate_interval", "10s")
    };

    let label_values = Regex::new(r"^label_values\((.*), (\$?\w+)\)$").unwrap();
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
    kafka.framework(&["signal", "dash-worker", "KILL"]);
}
