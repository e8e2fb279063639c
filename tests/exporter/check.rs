//! `lagscope check`.

use serde_json::Value;

use crate::support::{Kafka, Ran, Secured, free_port, lagscope};

#[test]
fn the_exit_status_follows_the_worst_finding() {
    let kafka = Kafka::shared();
    kafka.run(
        "topic checked 1\nproduce checked 0 600 age=120000\ncommit checked-500 checked 0 100\ncommit checked-501 checked 0 99
        topic checked-quiet 1\nproduce checked-quiet 0 1 age=7200000",
    );
    let only = "--topic.filter=^checked$ --group.filter=^checked-500";
    for (flags, status, parts) in [
        (only, 0, &["KAFKA LAG OK - 2 fine"][..]),
        ("--topic.filter=^checked --group.filter=^checked-500", 1, &["WARNING - 1 silent", "checked-quiet   SILENT"]),
        (
            "--topic.filter=^checked --group.filter=^checked",
            2,
            &["CRITICAL - 1 over the backlog threshold", "BACKLOG         501"],
        ),
        (&format!("{only} --backlog-threshold 499"), 2, &["CRITICAL"]),
        (&format!("{only} --max-lag-seconds 100"), 2, &["1 late"]),
        (&format!("{only} --max-lag-seconds 1h"), 0, &["OK"]),
        ("--topic.filter=^checked-none --group.filter=^checked-none", 3, &["UNKNOWN - no group matches"]),
        ("--topic.filter=^checked$ --group.filter=^checked-none", 3, &["UNKNOWN - no group matches"]),
        ("--group.filter=^checked-500", 0, &["OK - 2 fine"]),
        ("--topic.filter=^checked --group.filter=^checked-500 --topic.consumed-only", 0, &["OK - 2 fine"]),
        ("--topic.filter=^checked --group.filter=^checked-500 --topic.silence-window=3h", 0, &["OK - 3 fine"]),
        ("--no-such-flag", 3, &["--no-such-flag"]),
    ] {
        kafka.ours(&format!("check {flags}")).expect(status, parts);
    }
}

#[test]
fn what_cannot_be_read_is_unknown() {
    Ran::of(lagscope().args(["check", &format!("--kafka.server=127.0.0.1:{}", free_port())]))
        .expect(3, &["UNKNOWN", "Connection refused"]);
    let narrow = "check --kafka.server=SASL_PORT --tls.enabled --tls.ca-file=ca.crt --sasl.enabled --sasl.username=narrow --sasl.password=right-secret";
    Ran::of(&mut Secured::shared().command(narrow)).expect(3, &["1 unknown", "grant Describe"]);
}

#[test]
fn a_window_gives_rates_and_finds_the_topic_that_stood_still() {
    let kafka = Kafka::shared();
    kafka.run("topic paced 1\ntopic paced-idle 1\nproduce paced-idle 0 1\ncommit paced paced 0 0\ntraffic paced 20");
    let ran = kafka
        .ours("check --topic.filter=^paced --group.filter=^paced --window 3s --threshold 100000 --output json")
        .expect(1, &[]);
    kafka.run("stop paced");
    let answer: Value = serde_json::from_str(&ran.out).unwrap();
    let [group, topic, idle] = &answer["rows"].as_array().unwrap()[..] else { panic!("{answer}") };
    let (produced, rate) = (topic["produced"].as_f64().unwrap(), topic["produce_rate"].as_f64().unwrap());
    assert!(
        rate > 0.0 && produced / rate > 2.99 && group["consume_rate"] == 0.0 && group["produce_rate"] == rate,
        "{answer}"
    );
    assert!(idle["state"] == "SILENT" && idle["produced"] == 0 && answer["status"] == "WARNING", "{answer}");
}
