//! Topics that come and go, filters, and how many series there are.

use crate::support::{Kafka, NEWEST, Page};

#[test]
fn a_topic_recreated_between_scrapes_shows_its_new_log() {
    let kafka = Kafka::shared();
    kafka.run("topic reborn 1\nproduce reborn 0 100\ncommit reborn reborn 0 40");
    let exporter = kafka.exporter_for("reborn", &[]);
    exporter.scrape().assert("group_lag 60");
    kafka.run("delete-topic reborn\ntopic reborn 2\nproduce reborn 0 20\nproduce reborn 1 3\ncommit reborn reborn 0 5");
    exporter.scrape().assert(
        r#"group_lag 15
        kafka_topic_partition_current_offset{partition="0"} 20
        kafka_topic_partition_current_offset{partition="1"} 3"#,
    );
}

#[test]
fn deleted_topics_are_not_brought_back() {
    let kafka = Kafka::shared();
    for number in 0..10 {
        kafka.run(&format!("topic doomed-{number} 2\ncommit doomed doomed-{number} 0 0"));
    }
    let flags = ["--kafka.allow-auto-topic-creation"];
    let exporter = kafka.exporter_for("doomed", &flags);
    exporter.scrape().assert("kafka_topic_partitions x10");
    std::thread::scope(|scope| {
        let deleting =
            scope.spawn(|| (0..10).for_each(|number| drop(kafka.run(&format!("delete-topic doomed-{number}")))));
        while !deleting.is_finished() {
            exporter.scrape();
        }
    });
    exporter.await_page("kafka_topic_* absent\ngroup_lag absent\nlagscope_collection_complete 1");
    assert!(!kafka.run("topics").contains("doomed"));
}

#[test]
fn filters_apply_to_lag_too_and_spare_the_brokers() {
    let kafka = Kafka::shared();
    kafka.run(
        "topic sieve-orders 1
        topic sieve-orders-dlq 1
        commit sieve-a sieve-orders 0 0
        commit sieve-a sieve-orders-dlq 0 0
        commit sieve-b sieve-orders 0 0",
    );
    let flags = ["--topic.filter=eve-orders", "--topic.exclude=dlq$", "--group.filter=^sieve", "--group.exclude=-b$"];
    // This engine sends a request for each group, so they can be counted.
    kafka
        .exporter(&[&flags[..], &["--kafka.engine=librdkafka"]].concat())
        .scrape()
        .assert("lagscope_kafka_requests_total{request=\"OffsetFetch\"} 1");
    kafka.exporter(&flags).scrape().assert(
        r#"kafka_topic_partitions x1
        group_lag{consumergroup="sieve-a",topic="sieve-orders"} 0
        group_lag x1
        group_members x1
        lagscope_kafka_requests_total{request="OffsetFetch"} 1"#,
    );
    kafka.exporter(&["--topic.filter=^no-such-topic$", "--group.filter=^sieve"]).scrape().assert(
        r#"group_members x2
        group_current_offset absent
        lagscope_kafka_requests_total{request="ListOffsets"} absent"#,
    );
}

#[test]
fn topic_detail_keeps_the_totals_and_drops_every_series_per_partition() {
    let kafka = Kafka::start(NEWEST, 1, &[]);
    kafka.run("scale wide 1 100 500 1");
    let usual = kafka.exporter_for("wide", &[]).scrape();
    usual.assert(
        "group_lag x50000\ngroup_lag_sum x500\ngroup_partition_owner_info absent\nlagscope_collection_complete 1",
    );
    let rolled_up = kafka.exporter_for("wide", &["--metrics.detail=topic"]).scrape();
    assert!(rolled_up.samples.iter().all(|sample| !sample.labels.contains_key("partition")));
    let sums = |page: &Page| page.select("group_lag_sum").iter().map(|sample| sample.value).collect::<Vec<_>>();
    assert_eq!(sums(&rolled_up), sums(&usual));
}

#[test]
fn excluded_families_are_gone_and_the_others_stay() {
    let kafka = Kafka::shared();
    kafka.run("scale excluded 2 2 2 1");
    let flags = ["--metrics.exclude=kafka_consumergroup_lag", "--metrics.exclude=process_.*|kafka_topic_partition_.*"];
    let before = "group_lag x4\nkafka_topic_partition_replicas x4\nprocess_open_fds x1\ngroup_lag_sum x2";
    kafka.exporter_for("excluded", &[]).await_page(before);
    let after = "group_lag absent\nkafka_topic_partition_replicas absent\nprocess_open_fds absent\ngroup_lag_sum x2";
    kafka.exporter_for("excluded", &flags).await_page(after);
}

#[test]
fn three_shards_together_report_everything_once_and_ask_only_for_their_part() {
    let kafka = Kafka::shared();
    kafka.run("scale split 30 2 12 2\ntransaction split-topic-00000 3 open\nconsumer split-1 split-idle split-topic-00029 enable.auto.commit=false");
    let flags = ["--status.stall-after=never", "--topic.silence-window=24h"];
    let mut whole = kafka
        .exporter_for("split", &flags)
        .await_page("group_uncommitted_backlog 100\nkafka_topic_partition_unstable_offsets 3")
        .about_kafka();
    let mut together = Vec::new();
    for index in 0..3 {
        let page = kafka.exporter_for("split", &[&flags[..], &[&format!("--shard={index}/3")]].concat()).scrape();
        let groups = page.select("group_members").len();
        assert!((1..13).contains(&groups));
        assert!(page.value("lagscope_kafka_requests_total{request=\"OffsetFetch\"}") <= groups as f64);
        together.extend(page.about_kafka());
    }
    whole.sort();
    together.sort();
    assert_eq!(together, whole);
    kafka.run("stop split-1\ntransaction split-topic-00000 0 abort");
}

#[test]
fn a_sidecar_reports_only_the_topics_that_its_group_reads() {
    let kafka = Kafka::shared();
    kafka.run("topic side-a 1\ntopic side-b 1\ncommit side side-a 0 0");
    let page = kafka.exporter(&["--group.filter=^side$", "--topic.consumed-only"]).scrape();
    page.assert("kafka_topic_partitions{topic=\"side-a\"} 1\nkafka_topic_partitions x1\ngroup_lag 0");
}
