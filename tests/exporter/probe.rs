//! `lagscope probe`. `dev/drill probe` also freezes and restarts brokers, and measures how soon it pages.

use crate::support::{Exporter, Kafka, NEWEST, Page, Ran, eventually, lagscope};

pub fn start(server: &str, topic: &str, flags: &[&str]) -> Exporter {
    let own = ["probe", "--topic", topic, "--bootstrap-server", server, "--web.listen-address=127.0.0.1:0"];
    Exporter::from_command(lagscope().args(own).args(flags))
}

/// Three brokers that are reached through the tap, and a probe that covers them all.
pub fn on_three_brokers() -> (Kafka, Exporter) {
    let kafka = Kafka::start(NEWEST, 3, &[]);
    kafka.run("tap 3");
    let probe = start(&format!("127.0.0.1:{}", kafka.port + 6), "probe", &["--create-topic"]);
    for broker in 1..=3 {
        probe.await_page(&format!(
            r#"kafka_probe_records_received_total{{broker="{broker}"}} >1
            kafka_probe_commit_seconds_count{{broker="{broker}"}} >1"#
        ));
    }
    (kafka, probe)
}

/// Gives the broker its partitions back, and waits until records and commits go through it.
pub fn await_more(kafka: &Kafka, probe: &Exporter, broker: &str) {
    kafka.run("whole 3");
    kafka.theirs("LeaderElectionCommand --election-type preferred --all-topic-partitions");
    let page = probe.scrape();
    let more = ["records_received_total", "commit_seconds_count"].map(|family| {
        let series = format!(r#"kafka_probe_{family}{{broker="{broker}"}}"#);
        format!("{series} >{}", page.value(&series) + 1.0)
    });
    probe.await_page(&more.join("\n"));
    eventually(|| failing(&probe.scrape()).is_empty().then_some(()).ok_or(probe.process.log()));
}

pub fn failing(page: &Page) -> Vec<String> {
    let failing = page.select("kafka_probe_broker_failing").into_iter().filter(|it| it.value == 1.0);
    failing.map(|it| format!("{} {}", it.labels["broker"], it.labels["problem"])).collect()
}

pub fn total(page: &Page, family: &str) -> f64 {
    page.select(family).iter().map(|it| it.value).sum()
}

#[test]
fn it_names_a_broker_that_gives_no_records_and_one_that_takes_no_commits_and_tells_late_from_lost() {
    let (kafka, probe) = on_three_brokers();
    kafka.run("fault fetch 1\nfault commit 2");
    eventually(|| {
        Some(failing(&probe.scrape())).filter(|it| it == &["1 fetch", "2 commit"]).ok_or(probe.process.log())
    });
    probe.process.await_log("broker 2 takes commits late, or not at all");
    assert_eq!(total(&probe.scrape(), "kafka_probe_records_lost_total"), 0.0);

    let end: i64 = kafka.ours("offsets --topic probe").out.lines().next().unwrap()["probe:0:".len()..].parse().unwrap();
    kafka.run(&format!("trim probe 0 {}\nfault none 1\nfault none 2", end - 5));
    let page = probe.await_page(
        r#"kafka_probe_records_lost_total{broker="1"} >5
        kafka_probe_records_late_total{broker="1"} >3"#,
    );
    assert_eq!(
        total(&page, "kafka_probe_records_lost_total"),
        page.value(r#"kafka_probe_records_lost_total{broker="1"}"#)
    );
    eventually(|| failing(&probe.scrape()).is_empty().then_some(()).ok_or(probe.process.log()));

    // The leaders' epochs rise here, and begin anew with the next topic.
    kafka.control(&["signal", "2", "KILL"]);
    probe.await_page(r#"kafka_probe_broker_failing{broker="2",problem="unreachable"} 1"#);
    kafka.control(&["restart", "2"]);
    await_more(&kafka, &probe, "2");
    let lost = total(&probe.scrape(), "kafka_probe_records_lost_total");
    kafka.run("delete-topic probe");
    eventually(|| (probe.process.log().matches("created probe").count() == 2).then_some(()).ok_or(probe.process.log()));
    ["1", "2", "3"].into_iter().for_each(|broker| await_more(&kafka, &probe, broker));
    assert_eq!(total(&probe.scrape(), "kafka_probe_records_lost_total"), lost);
    assert!(!probe.process.log().contains("librdkafka"));

    kafka.run("topic narrow 1");
    let narrow = start(&kafka.address(), "narrow", &["--create-topic"]);
    let page = narrow.await_page(r#"kafka_probe_broker_covered{role="leader"} x3"#);
    assert_eq!(total(&page, r#"kafka_probe_broker_covered{role="leader"}"#), 1.0);
    narrow.process.await_log("leads no partition of narrow");
}

#[test]
fn probes_share_a_topic_leave_no_group_and_blame_no_broker_for_a_missing_right() {
    let kafka = Kafka::reserve(NEWEST);
    kafka.boot(1, &[&kafka.with_monitor_login()]);
    let refusal = |line: &str| Ran::of(kafka.lagscope(line).env("LAGSCOPE_WEB_LISTEN_ADDRESS", "127.0.0.1:0"));
    refusal("probe --topic shared").expect(1, &["there is no topic \"shared\"; add --create-topic"]);
    assert_eq!(kafka.run("topics"), "");
    kafka.run("topic compacted 1 cleanup.policy=compact");
    refusal("probe --topic compacted").expect(1, &["a compacted topic refuses them"]);

    let [killed, mut stopped] =
        [0, 1].map(|_| start(&kafka.address(), "shared", &["--create-topic", "--kafka.labels=cluster=a"]));
    for probe in [&killed, &stopped] {
        let page = probe.await_page("kafka_probe_up{cluster=\"a\"} 1\nkafka_probe_commit_seconds_count >2");
        assert!(page.value("kafka_probe_records_received_total") <= page.value("kafka_probe_records_sent_total"));
        page.assert("kafka_probe_records_lost_total 0");
    }
    kafka.ours("groups list").expect(0, &["lagscope-probe-00"]);
    kafka.exporter(&[]).await_page("kafka_up 1\nlagscope_collection_complete 1").assert("group_* absent");
    drop(killed);
    stopped.process.stop();
    assert_eq!(kafka.theirs("consumer.group.ConsumerGroupCommand --list").trim(), "");

    let as_monitor = || {
        let mut command = lagscope();
        command.args(["probe", "--topic=shared", "--web.listen-address=127.0.0.1:0"]);
        command.args(kafka.monitor_flags().split(' '));
        command
    };
    Ran::of(&mut as_monitor()).expect(1, &["it needs Read and Write on that topic"]);
    kafka.run("allow monitor read topic shared");
    eventually(|| {
        Some(Ran::of(&mut as_monitor()).err).filter(|it| it.contains("cannot write to shared")).ok_or("denied".into())
    });
    kafka.run("allow monitor write topic shared");
    let probe = Exporter::from_command(&mut as_monitor());
    probe.await_page("kafka_probe_records_received_total >0\nkafka_probe_broker_covered{role=\"coordinator\"} 0");
    probe.process.await_log("give this login Read on the groups lagscope-probe-*");
}
