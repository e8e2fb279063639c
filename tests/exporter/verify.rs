//! `lagscope verify`, against Kafka's verifiable clients.

use serde_json::{Value, json};

use crate::support::{Kafka, Ran, Secured};

/// Without what differs from run to run.
fn events(lines: &str) -> Vec<Value> {
    let events = lines.lines().map(|line| {
        let mut event: Value = serde_json::from_str(line).unwrap();
        assert!(event["timestamp"].is_i64());
        for key in ["timestamp", "avg_throughput"] {
            event.as_object_mut().unwrap().remove(key);
        }
        event
    });
    events.filter(|event| event["name"] != "shutdown_requested").collect()
}

#[test]
fn the_events_are_those_of_kafkas_verifiable_clients() {
    let kafka = Kafka::shared();
    kafka.run("topic verified-ours 1\ntopic verified-java 1");
    for (half, tool, flags) in
        [("produce", "Producer", "--throughput 1000"), ("consume", "Consumer", "--group-id verified")]
    {
        let ours = kafka.ours(&format!("verify {half} --topic verified-ours --max-messages 10 {flags}")).expect(0, &[]);
        let line = format!(
            "java org.apache.kafka.tools.Verifiable{tool} --bootstrap-server {} --topic verified-java --max-messages 10 {flags}",
            kafka.address()
        );
        let theirs = kafka.control(&line.split(' ').collect::<Vec<_>>());
        assert_eq!(events(&ours.out.replace("ours", "java")), events(&theirs));
    }
    kafka.exporter_for("verified", &[]).await_page("group_current_offset{topic=\"verified-ours\"} 10\ngroup_members 0");
}

#[test]
fn a_round_trip_accounts_for_every_record_among_those_of_others() {
    let kafka = Kafka::shared();
    kafka.run("topic trip 3\ntraffic trip 200\ntopic trip-small 1 max.message.bytes=20");
    let counts = |ran: Ran| {
        let result = serde_json::from_str::<Value>(&ran.out).unwrap()[0].take();
        json!(["sent", "acknowledged", "received", "lost", "duplicated"].map(|key| &result[key]))
    };
    assert_eq!(
        counts(kafka.ours("verify --topic trip --max-messages 500 --output json").expect(0, &["p99_ms"])),
        json!([500, 500, 500, 0, 0])
    );
    assert_eq!(
        counts(kafka.ours("verify --topic trip-small --max-messages 1 --output json").expect(1, &["too large"])),
        json!([1, 0, 0, 0, 0])
    );
    kafka.ours("verify produce --topic trip-none").expect(1, &["there is no topic"]);
    kafka.run("stop trip");
}

#[test]
fn commands_log_in_with_a_token_and_name_the_right_that_they_lack() {
    let lab = Secured::shared();
    lab.0.run("allow writer describe topic orders\nallow writer describe group billing");
    lab.write(
        "writer.properties",
        "security.protocol=SASL_SSL\nssl.truststore.location=trust.jks\nsasl.mechanism=OAUTHBEARER
        sasl.jaas.config=OAuthBearerLoginModule required unsecuredLoginStringClaim_sub=writer;",
    );
    let run = |line: &str| {
        Ran::of(&mut lab.command(&format!(
            "{line} --bootstrap-server SASL_PORT --command-config writer.properties --collect.timeout=60s"
        )))
    };
    run("verify produce --topic orders --max-messages 1").expect(1, &["producer_send_error", "authorization failed"]);
    run("verify consume --topic orders --group-id billing").expect(1, &["authorization failed"]);
    run("groups reset-offsets --group billing --topic orders --to-latest --execute")
        .expect(1, &["needs Read on the group"]);
}
