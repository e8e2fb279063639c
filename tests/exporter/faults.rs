//! Brokers that are late, frozen or gone.

use std::net::TcpListener;

use crate::support::{Exporter, Kafka, NEWEST, Page, eventually};

#[test]
fn it_starts_before_kafka_outlives_it_and_recovers_unaided() {
    let kafka = Kafka::reserve(NEWEST);
    let exporter = kafka.exporter(&["--collect.timeout=4s"]);
    exporter
        .await_page("kafka_up 0\nlagscope_collection_complete 0\nkafka_brokers absent\nlagscope_collections_total >2");
    let log = exporter.process.log();
    assert_eq!(log.matches("cannot read metadata").count(), 1, "{log}");
    assert!(log.contains("Connection refused") && log.contains(&kafka.address()), "{log}");

    kafka.boot(1, &[]);
    kafka.run("topic orders 1\nproduce orders 0 10\ncommit billing orders 0 4");
    exporter.await_page("kafka_up 1\ngroup_lag 6\nlagscope_collection_complete 1");
    exporter.process.await_log("everything can be read again");

    kafka.control(&["signal", "1", "KILL"]);
    exporter.await_page("kafka_up 0\ngroup_* absent\nkafka_topic_* absent\nlagscope_unknown_groups 1");
    kafka.control(&["restart", "1"]);
    exporter.await_page("kafka_up 1\ngroup_lag 6\nlagscope_unknown_groups 0");
}

#[test]
fn a_lost_broker_costs_only_its_own_partitions_and_never_a_wrong_number() {
    let kafka = Kafka::start(NEWEST, 3, &[]);
    kafka.run("topic orders 3 spread=3\nproduce orders 0 10\nproduce orders 1 20\nproduce orders 2 30");
    commit_six_groups(&kafka);
    let exporter = kafka.exporter(&["--topic.filter=^orders$", "--collect.timeout=4s"]);
    let await_truthfully = |expectations: &str| {
        eventually(|| {
            let page = exporter.scrape();
            assert_truthful(&page);
            page.check(expectations).map_err(|miss| format!("{miss}\n{}", exporter.process.log()))
        });
    };
    let whole = "group_lag x18\nlagscope_collection_complete 1";
    await_truthfully(whole);

    // Every group is found again, at a new coordinator if need be.
    let without = |partition: u8| {
        format!(
            "group_lag x12\ngroup_lag{{partition=\"{partition}\"}} absent\ngroup_unknown_partitions x6\nlagscope_unknown_groups 0"
        )
    };
    kafka.control(&["signal", "2", "STOP"]);
    await_truthfully(&without(1));
    kafka.control(&["signal", "2", "CONT"]);
    await_truthfully(whole);

    // The only broker that the exporter was told of.
    kafka.control(&["signal", "1", "KILL"]);
    await_truthfully(&format!("{}\nkafka_brokers 2\nkafka_topic_partition_leader x2", without(0)));
    kafka.control(&["restart", "1"]);
    await_truthfully(whole);
}

fn assert_truthful(page: &Page) {
    let lags = page.select("group_lag");
    for lag in &lags {
        assert_eq!(lag.value, lag.labels["partition"].parse::<f64>().unwrap() * 10.0 + 5.0, "{lag:?}");
    }
    assert!(page.select("group_lag_sum").iter().all(|sum| sum.value == 45.0), "{}", page.text);
    if lags.len() < 18 {
        page.assert("lagscope_collection_complete 0");
    }
}

#[test]
fn a_cluster_that_is_down_neither_empties_nor_holds_up_another() {
    let kafka = Kafka::shared();
    kafka.run("topic multi 1\nproduce multi 0 10\ncommit multi multi 0 3");
    // It takes connections and never answers, so each attempt on it lasts as long as it is allowed to.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let yaml = format!(
        "clusters:
           - name: good
             servers: ['{}']
             labels: {{region: eu}}
             groups: {{include: ^multi}}
             topics: {{include: ^multi}}
           - name: silent
             servers: ['{}']\nrules: [{{cluster: good, backlog_threshold: 6}}]",
        kafka.address(),
        silent.local_addr().unwrap(),
    );
    let exporter = Exporter::start(&[&kafka.config_flag(&yaml), "--collect.timeout=20s"]);
    let expected = r#"kafka_up{cluster="good",region="eu"} 1
        kafka_up{cluster="silent"} 0
        group_lag{cluster="good",region="eu"} 7
        group_backlog_exceeded 1
        lagscope_collection_complete{cluster="good"} 1"#;
    exporter.await_page(expected);

    // A scrape that waited for the silent cluster would see it finish one collection for each of the good one's.
    eventually(|| {
        let pages = [exporter.scrape(), exporter.scrape(), exporter.scrape()];
        pages.iter().for_each(|page| page.assert(expected));
        let made = |cluster: &str| {
            let counter = format!("lagscope_collections_total{{cluster=\"{cluster}\"}}");
            pages[2].value(&counter) - pages[0].value(&counter)
        };
        if (made("good"), made("silent")) == (2.0, 0.0) {
            Ok(())
        } else {
            Err("scrapes wait for the silent cluster".into())
        }
    });
    exporter.page("/metrics?cluster=good").assert("kafka_up{cluster=\"good\"} 1\nkafka_up x1");
    assert_eq!(exporter.get("/metrics?cluster=god", &[]).status(), 404);
}

#[test]
fn groups_are_reported_once_and_truly_while_their_coordinator_keeps_moving() {
    let kafka = Kafka::start(NEWEST, 2, &[]);
    kafka.run("topic orders 3\nproduce orders 0 10\nproduce orders 1 20\nproduce orders 2 30");
    commit_six_groups(&kafka);
    let exporter = kafka.exporter(&["--topic.filter=^orders$"]);
    exporter.await_page("group_lag x18");
    std::thread::scope(|scope| {
        let moving = scope.spawn(|| {
            for broker in [1, 2, 1, 2, 1, 2] {
                kafka.run(&format!("move __consumer_offsets {broker}\nmove orders {broker}"));
            }
        });
        while !moving.is_finished() {
            assert_truthful(&exporter.scrape());
        }
    });
    exporter.await_page("group_lag x18\nlagscope_collection_complete 1");
}

fn commit_six_groups(kafka: &Kafka) {
    for (group, partition) in (0..6).flat_map(|group| (0..3).map(move |partition| (group, partition))) {
        kafka.run(&format!("commit group-{group} orders {partition} 5"));
    }
}
