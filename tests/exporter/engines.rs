//! What differs between the two engines, and how one is chosen.

use std::io::{Read, Write};
use std::net::TcpListener;

use crate::support::{Exporter, Kafka, NEWEST, eventually, free_port};

#[test]
fn only_the_batched_engine_sees_the_members_of_a_streams_group() {
    let kafka = Kafka::shared();
    kafka.run("topic stream 2\nproduce stream 0 10\nstreams stream stream");
    let exporter = kafka.exporter_for("stream", &["--kafka.engine=batched", "--metrics.detail=full"]);
    exporter.await_page(
        r#"group_info{group_type="streams",state="Stable"} 1
        group_members 1
        group_partition_owner_info{topic="stream",host="127.0.0.1"} x2
        group_current_offset_sum 10
        group_status 1"#,
    );
    exporter.explain("stream").expect(0, &["[OK]", "has nothing left to read", "with 1 member"]);
    let blind = kafka.exporter_for("stream", &["--kafka.engine=librdkafka"]);
    blind.await_page("group_lag_sum 0\ngroup_members absent\nlagscope_collection_complete 1");
    assert_eq!(blind.process.log().matches("cannot see share groups, nor the members of streams groups").count(), 1);
    kafka.run("stop stream");
}

#[test]
fn a_share_group_has_the_lag_that_kafkas_tool_prints() {
    let kafka = Kafka::shared();
    kafka.run("topic queue-jobs 1\ntraffic queue-jobs 20\nshare queue queue-jobs");
    let exporter = kafka.exporter_for("queue", &["--kafka.engine=batched"]);
    exporter.await_page("kafka_sharegroup_members{sharegroup=\"queue\"} 1\nkafka_sharegroup_start_offset >20");
    kafka.run("stop queue-jobs\nstop queue\nproduce queue-jobs 0 70");
    exporter.await_page(
        "kafka_sharegroup_members 0\nkafka_sharegroup_lag >69\ngroup_* absent\nlagscope_collection_complete 1",
    );

    let tool = [
        "java",
        "org.apache.kafka.tools.consumer.group.ShareGroupCommand",
        "--bootstrap-server",
        &kafka.address(),
        "--describe",
        "--group=queue",
    ];
    eventually(|| {
        let table = kafka.control(&tool);
        let row: Vec<&str> =
            table.lines().find(|line| line.starts_with("queue ")).unwrap().split_whitespace().collect();
        exporter.scrape().check(&format!("kafka_sharegroup_start_offset {}\nkafka_sharegroup_lag {}", row[3], row[4]))
    });
    let blind = kafka.exporter_for("queue", &["--kafka.engine=librdkafka"]).scrape();
    blind.assert("kafka_sharegroup_* absent\ngroup_* absent\nlagscope_collection_complete 1");
}

#[test]
fn requests_grow_with_brokers_and_hardly_with_groups_or_partitions() {
    let kafka = Kafka::start(NEWEST, 1, &[]);
    kafka.run("scale many 20 10 2000 1");
    let exporter = kafka.exporter(&["--kafka.engine=batched"]);
    let requests = || {
        let page =
            exporter.await_page("group_lag x20000\ngroup_max_lag_seconds x2000\ngroup_lag_uncertainty_seconds absent");
        page.select("lagscope_kafka_requests_total").iter().map(|sample| sample.value).sum::<f64>()
    };
    // Metadata, the list, eight batches of commits, starts and ends.
    eventually(|| {
        let (before, after) = (requests(), requests());
        if after - before == 12.0 { Ok(()) } else { Err(format!("{} requests", after - before)) }
    });
}

#[test]
fn auto_says_which_engine_it_chose_and_why() {
    let server = format!("--kafka.server=127.0.0.1:{}", free_port());
    for (option, said) in [
        ("client.id=mine", "using the batched engine"),
        ("client.rack=a", "librdkafka, because the option client.rack is set"),
    ] {
        Exporter::start(&[&server, "--kafka.engine=auto", "--kafka.option", option]).process.await_log(said);
    }
}

#[test]
fn a_broker_that_is_too_old_is_left_to_librdkafka() {
    let broker = TcpListener::bind("127.0.0.1:0").unwrap();
    let exporter =
        Exporter::start(&["--kafka.server", &broker.local_addr().unwrap().to_string(), "--collect.max-idle=1h"]);
    // The answer to ApiVersions of a broker whose newest Metadata is that of Kafka 2.0.
    let mut connection = broker.accept().unwrap().0;
    let mut header = [0; 12];
    connection.read_exact(&mut header).unwrap();
    connection.write_all(&[b"\0\0\0\x10", &header[8..], b"\0\0\0\0\0\x01\0\x03\0\0\0\x06"].concat()).unwrap();
    assert!(exporter.process.await_log("using librdkafka").contains("no version of Metadata"));
}
