//! Brokers that are late, frozen or gone.

use std::cell::Cell;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::time::Duration;

use crate::support::{Exporter, Kafka, NEWEST, Page, eventually, lagscope, now_ms};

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
    // No group has come yet, so no broker is a coordinator.
    kafka.ours("groups describe --group billing").expect(1, &["there is no consumer group"]);
    kafka.run("topic orders 1\nproduce orders 0 10\ncommit billing orders 0 4");
    exporter.await_page("kafka_up 1\ngroup_lag 6\nlagscope_collection_complete 1");
    exporter.process.await_log("everything can be read again");

    kafka.control(&["signal", "1", "KILL"]);
    exporter.await_page("kafka_up 0\ngroup_* absent\nkafka_topic_* absent\nlagscope_unknown_groups 1");
    kafka.control(&["restart", "1"]);
    exporter.await_page("kafka_up 1\ngroup_lag 6\nlagscope_unknown_groups 0");
}

#[test]
fn an_address_that_drops_packets_does_not_hide_the_names_other_one() {
    let kafka = Kafka::shared();
    // Once its queue is full, Linux drops what is sent to a port that never accepts.
    let silent = SocketAddr::from(([127, 0, 0, 2], kafka.port));
    let socket = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).unwrap();
    socket.bind(&silent.into()).and_then(|()| socket.listen(0)).unwrap();
    let _queued: Vec<_> =
        std::iter::from_fn(|| TcpStream::connect_timeout(&silent, Duration::from_secs(1)).ok()).collect();

    let hosts = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&hosts, "127.0.0.2 kafka.test\n127.0.0.1 kafka.test\n").unwrap();
    let mut command = lagscope();
    command.env("LD_PRELOAD", "libnss_wrapper.so").env("NSS_WRAPPER_HOSTS", hosts.path());
    command
        .arg(format!("--kafka.server=kafka.test:{}", kafka.port))
        .args(["--collect.timeout=4s", "--group.filter=^first$"]);
    Exporter::with_test_defaults(&mut command).await_page("kafka_up 1");
}

/// Collects from three brokers every second through faults, and holds every page to the truth.
struct Storm {
    kafka: Kafka,
    exporter: Exporter,
    /// The live group's commit, for how many seconds it has been seen there, and when if on the last page.
    still: Cell<(f64, f64, Option<f64>)>,
}

impl Storm {
    const WHOLE: &str =
        "group_lag{topic=\"orders\"} x18\ngroup_status{consumergroup=\"live\"} x1\nlagscope_collection_complete 1";

    fn start() -> Self {
        let kafka = Kafka::reserve(NEWEST);
        kafka.boot(
            3,
            &["broker.session.timeout.ms=3000", "broker.heartbeat.interval.ms=500", "replica.lag.time.max.ms=3000"],
        );
        kafka.run("tap 3\ntopic orders 3 spread=3\nproduce orders 0 10\nproduce orders 1 20\nproduce orders 2 30");
        commit_six_groups(&kafka);
        // It always has lag, and always moves unless Kafka stops it.
        kafka.run("topic live 1\ncommit live live 0 0\nplod live live");
        let tapped = format!("--kafka.server=127.0.0.1:{}", kafka.port + 6);
        let rules = kafka.config_flag("rules: [{group: live, stall_after: 12s}]");
        let exporter = Exporter::start(&[
            &tapped,
            &rules,
            "--topic.filter=^(orders|live)$",
            "--collect.timeout=4s",
            "--cache.ttl=1s",
        ]);
        Self { kafka, exporter, still: Cell::default() }
    }

    fn scrape(&self) -> Page {
        let page = self.exporter.scrape();
        assert_truthful(&page);
        let of_live = |family: &str| {
            page.select(&format!("{family}{{consumergroup=\"live\"}}")).first().map(|sample| sample.value)
        };
        let (now, (commit, seen, last)) = (now_ms() as f64 / 1000.0, self.still.get());
        self.still.set(match of_live("group_lag").and(of_live("group_current_offset")) {
            Some(same) if same == commit => (commit, seen + last.map_or(0.0, |last| now - last), Some(now)),
            Some(moved) => (moved, 0.0, Some(now)),
            None => (commit, seen, None),
        });
        // A fault may really hold it up, but only time in which it was seen may count against it.
        assert!(of_live("group_status") < Some(3.0) || self.still.get().1 > 8.0, "{:?}\n{}", self.still, page.text);
        page
    }

    #[track_caller]
    fn await_page(&self, expectations: &str) {
        eventually(|| {
            self.scrape().check(expectations).map_err(|miss| format!("{miss}\n{}", self.exporter.process.log()))
        });
    }

    /// Scrapes all the while.
    fn control(&self, arguments: &[&str]) {
        std::thread::scope(|scope| {
            let kafka = &self.kafka;
            let running = scope.spawn(|| kafka.control(arguments));
            eventually(|| (self.scrape(), running.is_finished()).1.then_some(()).ok_or(format!("{arguments:?}")));
        });
    }

    /// Kafka's own client says when the cluster is whole again.
    #[track_caller]
    fn assert_recovers(&self) {
        self.kafka.run("whole 3");
        let collections = |page: &Page| page.value("lagscope_collections_total");
        let recovered_at = collections(&self.scrape());
        eventually(|| {
            let page = self.scrape();
            let outcome = page.check(Self::WHOLE);
            assert!(
                outcome.is_ok() || collections(&page) < recovered_at + 2.0,
                "{outcome:?}\n{}",
                self.exporter.process.log()
            );
            outcome
        });
    }
}

#[test]
fn no_fault_gives_a_wrong_number_or_costs_more_than_it_touches() {
    let storm = Storm::start();
    storm.await_page(Storm::WHOLE);
    // Every group is found again, at a new coordinator if need be.
    let without = |partition: u8| {
        format!(
            r#"group_lag{{topic="orders"}} x12
            group_lag{{topic="orders",partition="{partition}"}} absent
            group_unknown_partitions{{topic="orders"}} x6
            lagscope_unknown_groups 0"#
        )
    };
    for fault in ["swallow", "cut"] {
        storm.kafka.run(&format!("fault {fault} 1"));
        storm.await_page("kafka_topic_partition_current_offset{topic=\"orders\"} x2\nlagscope_collection_complete 0");
        // Each has lost its coordinator or a leader, and an autoscaler must not take that for no work.
        for group in 0..6 {
            let (status, answer) = storm.exporter.json(&format!("GET /api/v1/scale?group=group-{group}"), "");
            assert_eq!((status, answer["reason"].as_str()), (503, Some("unreadable")));
        }
        storm.kafka.run("fault none 1");
        storm.assert_recovers();
    }
    storm.exporter.process.await_log("broker=1");

    storm.control(&["signal", "2", "STOP"]);
    storm.await_page(&without(1));
    assert_eq!(storm.exporter.json("GET /v3/kafka/local/topic/orders", "").0, 503, "a null would be stored as 0");
    storm.control(&["signal", "2", "CONT"]);
    storm.assert_recovers();

    // A rolling restart, which starts by killing the only broker that the exporter was told of.
    for (broker, signal) in [(1, "KILL"), (2, "TERM"), (3, "TERM")] {
        storm.control(&["signal", &broker.to_string(), signal]);
        storm.await_page(&format!("{}\nkafka_brokers 2", without(broker - 1)));
        storm.control(&["restart", &broker.to_string()]);
        storm.assert_recovers();
    }

    // An outage longer than the live group's patience.
    ["1", "2", "3"].into_iter().for_each(|broker| drop(storm.kafka.control(&["signal", broker, "STOP"])));
    let since = now_ms() as f64 / 1000.0;
    storm.await_page(&format!("kafka_up 0\ngroup_* absent\nlagscope_collection_timestamp_seconds >{}", since + 13.0));
    ["1", "2", "3"].into_iter().for_each(|broker| drop(storm.kafka.control(&["signal", broker, "CONT"])));
    storm.await_page(Storm::WHOLE);
}

fn assert_truthful(page: &Page) {
    let lags = page.select("group_lag{topic=\"orders\"}");
    for lag in &lags {
        assert_eq!(lag.value, lag.labels["partition"].parse::<f64>().unwrap() * 10.0 + 5.0, "{lag:?}");
    }
    assert!(page.select("group_lag_sum{topic=\"orders\"}").iter().all(|sum| sum.value == 45.0), "{}", page.text);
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
