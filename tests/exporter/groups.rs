//! Groups of every kind, with real consumers.

use crate::support::{Kafka, Process, free_port};

#[test]
fn a_commit_at_the_end_of_a_racing_log_is_never_seen_past_it() {
    let kafka = Kafka::shared();
    kafka.run("topic race-a 1\ntopic race-b 1\nchase race-level race-a 0\nchase race-behind race-b 20");
    let exporter = kafka.exporter_for("race-", &[]);
    let first = exporter.await_page("group_lag x2");
    let mut last = exporter.scrape();
    for _ in 0..500 {
        last = exporter.scrape();
        last.assert("group_offsets_past_end absent\ngroup_lag{consumergroup=\"race-behind\"} >19");
    }
    kafka.run("stop race-level\nstop race-behind");
    let commit = r#"group_current_offset{consumergroup="race-level"}"#;
    assert!(last.value(commit) > first.value(commit), "nothing was racing");
}

#[test]
fn partitions_never_written_leave_the_totals_intact() {
    let kafka = Kafka::shared();
    kafka.run("topic sparse 8");
    for partition in 0..6 {
        kafka.run(&format!("produce sparse {partition} 10\ncommit sparse sparse {partition} 7"));
    }
    kafka.exporter_for("sparse", &[]).scrape().assert(
        "group_lag x6
        group_lag_sum 18
        group_current_offset_sum 42
        group_uncommitted_partitions 2
        group_uncommitted_backlog absent",
    );
}

#[test]
fn a_group_that_never_commits_shows_its_assignment_and_what_is_still_there_to_read() {
    let kafka = Kafka::shared();
    kafka.run(
        "topic never 2
        produce never 0 1000
        produce never 1 30
        trim never 0 1000
        consumer never-1 never never enable.auto.commit=false",
    );
    kafka.exporter_for("never", &["--metrics.detail=full"]).await_page(
        r#"group_members 1
        group_uncommitted_partitions{topic="never"} 2
        group_uncommitted_backlog 30
        group_partition_owner_info{client_id="never-1",host="127.0.0.1"} x2
        group_lag absent
        group_lag_sum absent"#,
    );
    kafka.run("stop never-1");
}

#[test]
fn lag_goes_on_growing_after_the_last_consumer_leaves() {
    let kafka = Kafka::shared();
    kafka.run("topic left 1\nproduce left 0 10\nconsumer left-1 left left");
    let exporter = kafka.exporter_for("left", &[]);
    exporter.await_page("group_members 1\ngroup_current_offset 10");
    kafka.run("stop left-1\nproduce left 0 25");
    exporter
        .await_page("group_members 0\ngroup_info{state=\"Empty\"} 1\ngroup_lag 25\ngroup_topic_unsubscribed absent");
}

#[test]
fn a_job_that_only_commits_is_reported() {
    let kafka = Kafka::shared();
    kafka.run("topic flink 2\nproduce flink 1 10\nconsumer flink-1 flink flink assign=1");
    kafka.exporter_for("flink", &[]).await_page("group_members 0\ngroup_current_offset_sum 10\ngroup_lag_sum 0");
    kafka.run("stop flink-1");
}

#[test]
fn a_topic_without_a_reader_keeps_its_lag_is_marked_and_can_be_dropped() {
    let kafka = Kafka::shared();
    kafka.run(
        "topic two-a 1
        topic two-b 1
        produce two-a 0 5
        consumer two-1 two two-a
        consumer two-2 two two-b",
    );
    let exporter = kafka.exporter_for("two", &["--metrics.detail=full"]);
    exporter.await_page(
        "group_members 2\ngroup_current_offset{topic=\"two-a\"} 5\ngroup_lag x2\ngroup_topic_unsubscribed absent",
    );
    kafka.run("stop two-1\nproduce two-a 0 7");
    exporter.await_page(
        r#"group_lag{topic="two-a"} 7
        group_topic_unsubscribed{topic="two-a"} 1
        group_topic_unsubscribed x1
        group_partition_owner_info{topic="two-a"} absent
        group_partition_owner_info{topic="two-b"} 1"#,
    );

    for flag in ["--no-offset.show-all", &kafka.config_flag("rules: [{group: ^two$, ignore_unsubscribed: true}]")] {
        let page = kafka.exporter_for("two", &[flag]).scrape();
        page.assert("group_lag{topic=\"two-b\"} 0\ngroup_lag x1\ngroup_lag_sum x1\ngroup_topic_unsubscribed 1");
    }
    kafka.run("stop two-2");
}

#[test]
fn departed_members_and_deleted_groups_leave_no_series() {
    let kafka = Kafka::shared();
    kafka.run("topic churn 1\nproduce churn 0 1");
    let exporter = kafka.exporter_for("churn", &["--metrics.detail=full"]);
    for member in ["churn-1", "churn-2"] {
        kafka.run(&format!("consumer {member} churn churn"));
        exporter.await_page(&format!(
            "group_partition_owner_info{{client_id=\"{member}\"}} 1\ngroup_partition_owner_info x1\ngroup_lag 0"
        ));
        kafka.run(&format!("stop {member}"));
    }
    kafka.run("delete-group churn");
    exporter.scrape().assert("group_* absent\nlagscope_unknown_groups 0\nlagscope_collection_complete 1");
}

#[test]
fn a_connect_worker_counts_as_a_member_and_disturbs_nobody() {
    let kafka = Kafka::shared();
    kafka.run("topic connect-data 1\nproduce connect-data 0 9\ncommit connect-z connect-data 0 4");
    let mut settings = format!(
        "bootstrap.servers={}\ngroup.id=connect-a\nlisteners=http://127.0.0.1:{}\nplugin.discovery=service_load\n",
        kafka.address(),
        free_port(),
    );
    for side in ["key", "value"] {
        settings += &format!("{side}.converter=org.apache.kafka.connect.storage.StringConverter\n");
    }
    for store in ["config", "offset", "status"] {
        settings += &format!(
            "{store}.storage.topic=worker-{store}\n{store}.storage.replication.factor=1\n{store}.storage.partitions=1\n"
        );
    }
    let file = kafka.dir.join("connect.properties");
    std::fs::write(&file, settings).unwrap();
    let _worker = Process::spawn(&mut kafka.command(&[
        "java",
        "org.apache.kafka.connect.cli.ConnectDistributed",
        file.to_str().unwrap(),
    ]));

    let exporter = kafka.exporter_for("connect-", &[]);
    exporter.await_page(
        r#"group_info{consumergroup="connect-a",state="Stable"} 1
        group_members{consumergroup="connect-a"} 1
        group_*{consumergroup="connect-a",topic="connect-data"} absent
        group_lag{consumergroup="connect-z"} 5
        lagscope_errors_total{stage="members"} 0
        lagscope_collection_complete 1"#,
    );
}

#[test]
fn a_rebalance_shows_in_the_state_and_lag_carries_on() {
    let kafka = Kafka::shared();
    kafka.run("topic shuffle 2\nproduce shuffle 0 10\nconsumer shuffle-1 shuffle shuffle");
    let exporter = kafka.exporter_for("shuffle", &["--no-offset.show-all"]);
    let before = exporter.await_page("group_info{state=\"Stable\"} 1\ngroup_current_offset_sum 10");
    kafka.run("speed shuffle-1 -1\nconsumer shuffle-2 shuffle shuffle");
    exporter.await_page("group_info{state=\"PreparingRebalance\"} 1");
    kafka.run("produce shuffle 0 6");
    let during = exporter.scrape();
    during.assert("group_info{state=\"PreparingRebalance\"} 1\ngroup_lag_sum 6\ngroup_topic_unsubscribed absent\nlagscope_collection_complete 1");

    kafka.run("speed shuffle-1 1000");
    let after = exporter.await_page("group_info{state=\"Stable\"} 1\ngroup_members 2\ngroup_lag_sum 0");
    let series = |page: &crate::support::Page| {
        page.select("group_lag").iter().map(|sample| sample.labels.clone()).collect::<Vec<_>>()
    };
    assert_eq!(series(&before), series(&after));
    kafka.run("stop shuffle-1\nstop shuffle-2");
}

#[test]
fn both_consumer_protocols_show_their_members() {
    let kafka = Kafka::shared();
    kafka.run(
        "topic proto 2
        produce proto 0 10
        consumer proto-1 proto-classic proto
        consumer proto-2 proto-848 proto group.protocol=consumer",
    );
    let exporter = kafka.exporter_for("proto", &["--metrics.detail=full"]);
    exporter.await_page(
        r#"group_info{consumergroup="proto-classic",group_type="classic",state="Stable"} 1
        group_info{consumergroup="proto-848",group_type="consumer",state="Stable"} 1
        group_members{consumergroup="proto-classic"} 1
        group_members{consumergroup="proto-848"} 1
        group_partition_owner_info{client_id="proto-2"} x2
        group_current_offset_sum{consumergroup="proto-848"} 10"#,
    );
    kafka.run("stop proto-1\nstop proto-2");
    exporter.await_page(r#"group_info{consumergroup="proto-848",group_type="consumer",state="Empty"} 1"#);
}
