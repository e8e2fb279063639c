//! Lag in seconds, judged by reading the records with Kafka's own client.

use std::f64::consts::PI;

use crate::support::{Exporter, Kafka, NEWEST, Page, eventually, now_ms};

const HOUR: i64 = 3_600_000;

fn stamp_at(kafka: &Kafka, topic: &str, offset: i64) -> i64 {
    kafka.run(&format!("stamp-at {topic} 0 {offset}")).split_once(' ').unwrap().1.parse().unwrap()
}

/// A page, and the times between which it was made.
struct Timed(Page, i64, i64);

impl Timed {
    fn scrape(exporter: &Exporter) -> Self {
        let before = now_ms();
        let page = exporter.scrape();
        Self(page, before, now_ms())
    }

    #[track_caller]
    fn assert_age(&self, group: &str, stamp: i64) {
        let Self(page, before, after) = self;
        let age = (page.value(&format!("group_max_lag_seconds{{consumergroup=\"{group}\"}}")) * 1000.0) as i64;
        let tolerance = ((before - stamp) / 100).max(1000);
        let truth = before - stamp - tolerance..=after - stamp + tolerance;
        assert!(truth.contains(&age), "{group} is {age} ms late, not {truth:?}");
    }
}

#[test]
fn every_shape_of_traffic_is_right_on_the_first_scrape_and_free_on_the_second() {
    const RECORDS: i64 = 20_000;
    // Each maps a place in the log to a place in the last six hours, both from 0 to 1.
    type Shape = fn(f64, &mut fastrand::Rng) -> f64;
    let shapes: [(&str, Shape); 8] = [
        ("steady", |x, _| x),
        ("bulk-then-trickle", |x, _| if x < 0.95 { x / 100.0 } else { 0.0095 + (x - 0.95) * 19.81 }),
        ("quiet-then-burst", |x, _| if x < 0.2 { x * 4.9 } else { 0.98 + (x - 0.2) / 40.0 }),
        ("waves", |x, _| x + (x * 6.0 * PI).sin() / (6.2 * PI)),
        ("hourly", |x, _| ((x * 6.0).floor() + (x * 6.0).fract() / 100.0) / 6.0),
        ("stopped", |x, _| x / 4.0),
        ("jittered", |x, random| x - random.f64() * 2.0 / 21_600.0),
        ("future", |x, _| if x == 0.3 { 1.08 } else { x }),
    ];
    let (kafka, mut random, start) = (Kafka::shared(), fastrand::Rng::with_seed(1), now_ms() - 6 * HOUR);
    let mut truth = Vec::new();
    for (name, shape) in shapes {
        let topic = format!("shape-{name}");
        let stamps = (0..RECORDS)
            .map(|offset| start + (shape(offset as f64 / RECORDS as f64, &mut random) * 6.0 * HOUR as f64) as i64);
        kafka.run(&format!(
            "topic {topic} 1\nstamps {topic} 0 {}",
            stamps.map(|stamp| format!("{stamp} ")).collect::<String>()
        ));
        for percent in [10, 50, 90, 99] {
            let (group, offset) = (format!("{topic}-at-{percent}"), RECORDS * percent / 100 + random.i64(0..100));
            kafka.run(&format!("commit {group} {topic} 0 {offset}"));
            truth.push((group, stamp_at(kafka, &topic, offset), name == "future" && percent > 30));
        }
    }

    for (flag, reads) in [("--records.read=auto", 3), ("--records.read=never", 0)] {
        let exporter = kafka.exporter_for("shape-", &[flag]);
        let first = Timed::scrape(&exporter);
        for (group, stamp, _) in truth.iter().filter(|(_, _, hidden)| !hidden || reads > 0) {
            first.assert_age(group, *stamp);
        }
        let lookups = first.0.value("lagscope_timestamp_lookups_total");
        let same = format!(
            "group_max_lag_seconds x{}\nlagscope_record_reads_total {reads}\nlagscope_timestamp_lookups_total {lookups}",
            29 + reads
        );
        first.0.assert(&same);
        exporter.scrape().assert(&same);
        first.0.assert("kafka_topic_silent{topic=\"shape-stopped\"} 1\nkafka_topic_silent{topic=\"shape-future\"} 0");
    }
}

#[test]
fn under_live_traffic_the_error_does_not_grow_with_the_scrape_interval() {
    let kafka = Kafka::shared();
    kafka.run("topic flowing 1\ntraffic flowing 20\nconsumer flowing-1 flowing-fast flowing\nconsumer flowing-2 flowing-slow flowing speed=8");
    let (often, seldom) = (kafka.exporter_for("flowing", &[]), kafka.exporter_for("flowing", &[]));
    often.await_page("group_lag x2");
    let check = |exporter: &Exporter| {
        let timed = Timed::scrape(exporter);
        for group in ["flowing-fast", "flowing-slow"] {
            let value = |family: &str| timed.0.value(&format!("{family}{{consumergroup=\"{group}\"}}"));
            match value("group_lag") {
                0.0 => assert_eq!(value("group_max_lag_seconds"), 0.0),
                _ => timed.assert_age(group, stamp_at(kafka, "flowing", value("group_current_offset") as i64)),
            }
        }
        timed.0.value("group_max_lag_seconds{consumergroup=\"flowing-slow\"}")
    };
    for late in [1.0, 8.0, 15.0] {
        eventually(|| if check(&often) > late { Ok(()) } else { Err("the slow group is not late enough".into()) });
        check(&seldom);
    }
    kafka.run("stop flowing-1\nstop flowing-2\nstop flowing");
}

#[test]
fn a_commit_in_a_compacted_gap_is_read_or_marked_uncertain() {
    let kafka = Kafka::start(NEWEST, 1, &["log.cleaner.backoff.ms=200"]);
    kafka.run(&format!(
        "topic table 1 cleanup.policy=compact segment.ms=60000 min.cleanable.dirty.ratio=0.01
        produce table 0 1 age={} key=kept
        produce table 0 10 age={} key=replaced
        produce table 0 1 age={} key=replaced
        produce table 0 1 key=latest
        commit reader table 0 5",
        3 * HOUR,
        2 * HOUR,
        HOUR,
    ));
    eventually(|| {
        Some(kafka.run("stamp-at table 0 5")).filter(|found| found.starts_with("11 ")).ok_or("not compacted".into())
    });

    let read = Timed::scrape(&kafka.exporter(&[]));
    read.assert_age("reader", stamp_at(&kafka, "table", 5));
    read.0.assert("group_lag_uncertainty_seconds absent\ngroup_retention_headroom_seconds absent");
    let blind = Timed::scrape(&kafka.exporter(&["--records.read=never"]));
    blind.assert_age("reader", stamp_at(&kafka, "table", 0));
    blind.0.assert("group_lag_uncertainty_seconds >7100");
}

#[test]
fn a_recreated_topic_is_searched_afresh_though_its_offsets_are_the_same() {
    let kafka = Kafka::shared();
    let fill = |age: i64| kafka.run(&format!("topic twin 1\nproduce twin 0 100 age={age}\ncommit twin twin 0 40"));
    let exporter = kafka.exporter_for("twin", &[]);
    for age in [5 * HOUR, HOUR] {
        fill(age);
        Timed::scrape(&exporter).assert_age("twin", stamp_at(kafka, "twin", 40));
        kafka.run("delete-topic twin");
    }
}

#[test]
fn headroom_is_retention_less_the_age() {
    let kafka = Kafka::shared();
    kafka.run(&format!("topic expiring 1 retention.ms={}\nproduce expiring 0 10 age={HOUR}", 5 * HOUR));
    kafka.run("commit expiring-behind expiring 0 5\ncommit expiring-level expiring 0 10");
    let page = kafka.exporter_for("expiring", &[]).scrape();
    let total = page.value("group_retention_headroom_seconds")
        + page.value("group_max_lag_seconds{consumergroup=\"expiring-behind\"}");
    assert_eq!(total.round(), 5.0 * 3600.0);
}

#[test]
fn logs_emptied_by_retention_are_neither_searched_nor_read() {
    let kafka = Kafka::shared();
    kafka.run("topic emptied 30");
    for partition in 0..30 {
        kafka.run(&format!(
            "produce emptied {partition} 5\ncommit emptied emptied {partition} 1\ntrim emptied {partition} 5"
        ));
    }
    kafka.exporter_for("emptied", &["--topic.silence-window=never"]).scrape().assert(
        "group_lag_sum 120
        group_max_lag_seconds 0
        group_status 1
        lagscope_timestamp_lookups_total 30
        lagscope_record_reads_total 0",
    );
}

#[test]
fn lookups_keep_to_their_budget_and_resume() {
    let kafka = Kafka::shared();
    kafka.run("scale thrifty 1 25 1 1");
    let off = kafka.exporter_for("thrifty", &["--lag-seconds.lookups-per-second=0"]).scrape();
    off.assert("group_lag x25\ngroup_max_lag_seconds absent\nlagscope_timestamp_lookups_total 0\nlagscope_collection_complete 1");

    let began = now_ms();
    let exporter = kafka.exporter_for("thrifty", &["--lag-seconds.lookups-per-second=2", "--metrics.detail=full"]);
    let first = Timed::scrape(&exporter);
    first.0.assert("group_lag_uncertainty_seconds >100");
    let last = exporter.await_page("group_lag_uncertainty_seconds absent\ngroup_lag_seconds x25");
    assert!(last.value("lagscope_timestamp_lookups_total") <= 2.0 * (20.0 + (now_ms() - began) as f64 / 1000.0));
    for (rough, exact) in first.0.select("group_lag_seconds").iter().zip(last.select("group_lag_seconds")) {
        assert!(
            (rough.value - exact.value).abs() <= first.0.value("group_lag_uncertainty_seconds"),
            "{rough:?} {exact:?}"
        );
    }
}

#[test]
fn large_records_are_not_downloaded_for_seconds_and_only_once_for_a_verdict() {
    let kafka = Kafka::shared();
    kafka.run("topic heavy 4");
    for partition in 0..4 {
        kafka.run(&format!("produce heavy {partition} 300 size=10000 step=1000\ncommit heavy heavy {partition} 7"));
    }
    kafka.exporter_for("heavy", &[]).scrape().assert("group_max_lag_seconds >290\nlagscope_record_read_bytes_total 0");

    let exporter = kafka.exporter_for("heavy", &["--status.stall-after=1s"]);
    exporter.await_page("group_status 3\nlagscope_record_reads_total 4");
    let page = exporter.scrape();
    page.assert("lagscope_record_reads_total 4");
    assert!(page.value("lagscope_record_read_bytes_total") < 1_000_000.0, "of 12 MB");
}

#[test]
fn on_a_cluster_at_work_seconds_cost_few_lookups_and_stay_true() {
    let kafka = Kafka::shared();
    kafka.run("busy 2 12 50 1");
    let exporter = kafka.exporter_for("busy", &[]);
    let (file, mut lookups_before) = (kafka.dir.join("busy-page"), 0.0);
    let mut last_end = 0.0;
    crate::support::eventually(|| {
        // Every group has committed again by the time that so many records have come.
        let ends = kafka.theirs("GetOffsetShell --topic-partitions busy-0:0");
        let end: f64 = ends.trim().rsplit(':').next().unwrap().parse().unwrap();
        if end < last_end + 20.0 {
            return Err("too few new records".into());
        }
        last_end = end;
        kafka.run("pause");
        let page = exporter.scrape();
        std::fs::write(&file, &page.text).unwrap();
        let counts = kafka.run(&format!("judge {}", file.display()));
        kafka.run("resume");
        assert!(counts.ends_with(" 0 0") && !counts.starts_with("0 "), "right, near, wrong and absent: {counts}");
        let total = page.value("lagscope_timestamp_lookups_total");
        let lookups = total - std::mem::replace(&mut lookups_before, total);
        let is_estimating = page.value("lagscope_collections_total") > 3.0
            && page.check("group_lag_uncertainty_seconds absent").is_err();
        if is_estimating && lookups < 100.0 { Ok(()) } else { Err(format!("{lookups} lookups for 1,200 commits")) }
    });
    kafka.run("pause");
}
