//! A broker that can reach everything but the controller. It goes on answering as if it still led.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use crate::support::{Exporter, Kafka, NEWEST, Page, eventually};

/// The open connections through a relay; `None` once it is cut.
type Link = Arc<Mutex<Option<Vec<TcpStream>>>>;

fn relay(listener: TcpListener, target: u16) -> Link {
    let link = Link::new(Mutex::new(Some(Vec::new())));
    let shared = Arc::clone(&link);
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let mut link = shared.lock().unwrap();
            let Some((open, server)) = link.as_mut().zip(TcpStream::connect(("127.0.0.1", target)).ok()) else {
                continue;
            };
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                std::thread::spawn(move || (std::io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
            }
            open.push(client);
        }
    });
    link
}

/// Kafka's tools and clients may still ask the broker that is cut off, so these steps name another.
fn through_broker_2(kafka: &Kafka, script: &str) {
    let mut driver = kafka.command(&["driver"]);
    driver.env("KAFKA_PORT", (kafka.port + 1).to_string());
    let input = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&input, script).unwrap();
    let said = String::from_utf8(driver.stdin(input.reopen().unwrap()).output().unwrap().stdout).unwrap();
    assert_eq!(said.matches("ok ").count(), script.lines().count(), "{said}");
}

#[test]
fn its_old_view_is_never_reported() {
    let kafka = Kafka::reserve(NEWEST);
    let link = relay(TcpListener::bind(("127.0.0.1", kafka.port + 6)).unwrap(), kafka.port + 9);
    let mut start = kafka.command(&["start", "3", "broker.heartbeat.interval.ms=500"]);
    start.env("KAFKA_TAP", "").env("KAFKA_CONTROLLER_RELAY", (kafka.port + 6).to_string());
    assert!(start.status().unwrap().success());
    kafka.run("brokers 3\ntopic orders 1 copies=3\nproduce orders 0 200\ncommit billing orders 0 200\nwhole 3");
    let running = kafka.exporter(&["--topic.filter=^orders$"]);
    running.await_page("group_lag 0\nkafka_topic_partition_leader 1");

    link.lock().unwrap().take().unwrap().iter().for_each(|client| drop(client.shutdown(Shutdown::Both)));
    through_broker_2(&kafka, "brokers 2\nproduce orders 0 900\ncommit billing orders 0 300");
    let fresh = kafka.exporter(&["--topic.filter=^orders$"]);
    for exporter in [&running, &fresh] {
        let truthful = |exporter: &Exporter| -> Page {
            let page = exporter.scrape();
            assert!(page.check("group_lag 800").or(page.check("group_lag absent")).is_ok(), "{}", page.text);
            assert!(page.check("group_lag 800").or(page.check("lagscope_collection_complete 0")).is_ok());
            page
        };
        eventually(|| truthful(exporter).check("group_lag 800\nkafka_brokers 2\nlagscope_collection_complete 1"));
        (0..10).for_each(|_| drop(truthful(exporter)));
    }
}
