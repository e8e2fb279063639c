//! Tiered storage, where lookups share a small pool of the broker's threads with consumers.

use crate::support::{Exporter, Kafka, NEWEST, Page, eventually, now_ms};

/// More than the 110 remote reads that a broker takes at once.
const PARTITIONS: usize = 130;

/// `monitor` may describe topics and groups, but not read settings or records.
fn start() -> Kafka {
    let kafka = Kafka::reserve(NEWEST);
    let settings = kafka.with_monitor_login();
    let started = kafka.command(&["start", "1", &settings]).env("KAFKA_TIER_MS", "50").output().unwrap();
    assert!(started.status.success(), "{}", String::from_utf8_lossy(&started.stderr));
    kafka.run("brokers 1\nallow monitor describe topic *\nallow monitor describe group *");
    kafka
}

fn has_right_seconds(page: &Page, late_stamp: i64) -> Result<(), String> {
    page.check("group_max_lag_seconds x3\ngroup_lag_uncertainty_seconds{consumergroup=\"tiered-late\"} absent")?;
    let truth = (now_ms() - late_stamp) as f64 / 1000.0;
    let [late, level] =
        ["late", "level"].map(|name| page.value(&format!("group_max_lag_seconds{{consumergroup=\"tiered-{name}\"}}")));
    assert!((late - truth).abs() < truth / 100.0 && level < 300.0, "{late} for {truth}, and {level}");
    Ok(())
}

#[test]
fn a_remote_tier_is_not_flooded_and_holds_up_nothing_else() {
    let kafka = start();
    let late_stamp: i64 = kafka.run(&format!("tiered {PARTITIONS}")).parse().unwrap();
    kafka.run("topic tiered-not 1\nproduce tiered-not 0 10 step=1000\ncommit tiered-other tiered-not 0 4\nreplay");
    for login in [kafka.monitor_flags(), format!("--kafka.server={}", kafka.address())] {
        let flags = format!("{login} --topic.filter=^tiered --collect.timeout=12s");
        let exporter = Exporter::start(&flags.split(' ').collect::<Vec<_>>());
        eventually(|| {
            let page = exporter.await_page("lagscope_collection_complete 1");
            page.assert(&format!("group_lag{{consumergroup=\"tiered-late\"}} x{PARTITIONS}"));
            has_right_seconds(&page, late_stamp)
        });
        let page = exporter.await_page("lagscope_collections_total >20");
        // One search shows where to look on all the other partitions.
        assert!(page.value("lagscope_timestamp_lookups_total") < 12.0 * PARTITIONS as f64, "{}", page.text);
    }
    let replayed = kafka.run("replayed");
    assert!(!replayed.starts_with("0 ") && replayed.ends_with(" 0"), "replays and failures: {replayed}");
    let log = std::fs::read_to_string(kafka.dir.join("broker-1.log")).unwrap();
    assert_eq!(log.matches("RejectedExecutionException").count(), 0);
}
