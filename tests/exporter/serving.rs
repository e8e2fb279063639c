//! The HTTP side.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use crate::support::{Exporter, Kafka, Page, eventually, free_port};

/// An exporter in the middle of a scrape of a broker that never answers, and the connections involved.
fn stuck_in_a_scrape(timeout: &str) -> (Exporter, TcpStream, TcpListener) {
    let broker = TcpListener::bind("127.0.0.1:0").unwrap();
    let exporter =
        Exporter::start(&["--kafka.server", &broker.local_addr().unwrap().to_string(), "--collect.timeout", timeout]);
    let scrape = begin_scrape(&exporter, "");
    (exporter, scrape, broker)
}

fn begin_scrape(exporter: &Exporter, headers: &str) -> TcpStream {
    let mut stream = TcpStream::connect(&exporter.address).unwrap();
    write!(stream, "GET /metrics HTTP/1.0\r\n{headers}\r\n").unwrap();
    stream
}

fn finish_scrape(mut stream: TcpStream) -> Page {
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    assert!(response.starts_with("HTTP/1.0 200"), "{response}");
    Page::parse(response.split_once("\r\n\r\n").unwrap().1.to_owned())
}

#[test]
fn fifty_overlapping_scrapes_cause_one_collection() {
    let kafka = Kafka::start(crate::support::NEWEST, 1, &[]);
    kafka.run("topic orders 1\nproduce orders 0 10\ncommit billing orders 0 4");
    let exporter = kafka.exporter(&["--cache.ttl=0s", "--collect.timeout=10m"]);
    // While the broker is frozen no collection can end, so the scrapes are sure to overlap.
    kafka.control(&["signal", "1", "STOP"]);
    let scrapes: Vec<TcpStream> = (0..50).map(|_| begin_scrape(&exporter, "")).collect();
    assert_eq!(exporter.get("/healthz", &[]).status(), 200);
    kafka.control(&["signal", "1", "CONT"]);
    for scrape in scrapes {
        finish_scrape(scrape).assert(
            r#"group_lag 6
            lagscope_collections_total 1
            lagscope_kafka_requests_total{request="OffsetFetch"} 1"#,
        );
    }
}

#[test]
fn the_cache_spares_kafka() {
    let exporter = Kafka::shared().exporter_for("cached", &["--cache.ttl=1h"]);
    for _ in 0..3 {
        exporter.scrape().assert("kafka_up 1\nlagscope_collections_total 1");
    }
}

#[test]
fn probes_answer_while_a_collection_hangs() {
    let (exporter, scrape, _broker) = stuck_in_a_scrape("1h");
    for path in ["/healthz", "/readyz"] {
        let response = exporter.get(path, &[]);
        assert_eq!((response.status().as_u16(), response.body().as_slice()), (200, &b"ok"[..]));
    }
    assert!(String::from_utf8_lossy(exporter.get("/", &[]).body()).contains(r#"href="./metrics""#));
    scrape.set_nonblocking(true).unwrap();
    assert!(scrape.peek(&mut [0]).is_err(), "the scrape should still be waiting");
}

#[test]
fn prometheuss_timeout_beats_a_longer_one() {
    let (exporter, _first, _broker) = stuck_in_a_scrape("1h");
    let page = finish_scrape(begin_scrape(&exporter, "X-Prometheus-Scrape-Timeout-Seconds: 1.5\r\n"));
    page.assert("lagscope_collection_complete 0");
}

#[test]
fn sigterm_lets_a_scrape_finish_and_exits_cleanly() {
    let (mut exporter, scrape, _broker) = stuck_in_a_scrape("12s");
    // Connections are taken in order, so the scrape is under way once this has been answered.
    exporter.get("/healthz", &[]);
    exporter.process.terminate();
    finish_scrape(scrape).assert("kafka_up 0");
    assert!(eventually(|| exporter.process.exited().ok_or("still running".into())).success());
}

#[test]
fn the_page_is_typed_ordered_and_compressed_on_request() {
    let kafka = Kafka::shared();
    kafka.run("topic zipped 12\ncommit zipped zipped 11 0");
    let exporter = kafka.exporter_for("zipped", &["--web.telemetry-path=/lag", "--kafka.labels=env=test,cluster=main"]);
    let plain = exporter.get("/lag", &[]);
    assert_eq!(plain.headers()["content-type"], "text/plain; version=0.0.4; charset=utf-8");
    assert!(!plain.headers().contains_key("content-encoding"));

    let zipped = exporter.get("/lag", &[("Accept-Encoding", "gzip")]);
    assert_eq!(zipped.headers()["content-encoding"], "gzip");
    let mut unzipped = String::new();
    flate2::read::GzDecoder::new(zipped.body().as_slice()).read_to_string(&mut unzipped).unwrap();
    let of_kafka = |text: &str| text.lines().filter(|line| line.starts_with("kafka_")).collect::<Vec<_>>().join("\n");
    assert_eq!(of_kafka(&unzipped), of_kafka(str::from_utf8(plain.body()).unwrap()));
    Page::parse(unzipped)
        .assert("group_lag{env=\"test\",cluster=\"main\"} 0\nprocess_resident_memory_bytes >0\nlagscope_build_info 1");
    assert_eq!(exporter.get("/metrics", &[]).status(), 404);
}

#[test]
fn logs_can_be_json() {
    let exporter = Exporter::start(&[
        "--kafka.server",
        &format!("127.0.0.1:{}", free_port()),
        "--log.format=json",
        "--collect.timeout=2s",
    ]);
    exporter.scrape();
    let log = exporter.process.await_log("cannot read metadata");
    let lines: Vec<serde_json::Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["level"] == "WARN" && line["span"]["cluster"] == "local"), "{log}");
}
