//! The route for autoscalers, on real groups. The simulator has the cases that take many minutes.

use serde_json::Value;

use crate::support::{Exporter, Kafka, eventually, free_port, read};

fn ask(exporter: &Exporter, query: &str) -> (u16, Value) {
    exporter.json(&format!("GET /api/v1/scale?{query}"), "")
}

#[track_caller]
fn await_need(exporter: &Exporter, query: &str, members: u64, reason: &str) -> Value {
    eventually(|| match ask(exporter, query) {
        (200, answer) if answer["members_needed"] == members && answer["reason"] == reason => Ok(answer),
        other => Err(format!("{other:?}")),
    })
}

#[test]
fn five_members_on_two_partitions_need_two() {
    let kafka = Kafka::shared();
    kafka.run("topic crowd 2\ntraffic crowd 4");
    (1..=5).for_each(|number| drop(kafka.run(&format!("consumer crowd-{number} crowd crowd"))));
    let exporter = kafka.exporter_for("crowd", &[]);
    exporter.await_page("group_members 5\ngroup_idle_members 3\ngroup_members_needed 2\ngroup_member_capacity absent");
    assert_eq!(await_need(&exporter, "group=crowd&members_per_pod=3", 2, "partition_count")["replicas"], 1);
    exporter.explain("crowd").expect(0, &["3 of them have no partition", "Only 2 can be used"]);

    // As KEDA would ask, with the example's own URL and path.
    let example: Value = serde_yaml::from_str(&read("deploy/autoscaling/keda.yaml")).unwrap();
    let trigger = |key: &str| example["spec"]["triggers"][0]["metadata"][key].as_str().unwrap();
    let path = trigger("url").split_once(":9308").unwrap().1.replace("checkout", "crowd");
    assert_eq!(exporter.json(&format!("GET {path}"), "").1[trigger("valueLocation")], 2);

    (3..=5).for_each(|number| drop(kafka.run(&format!("stop crowd-{number}"))));
    eventually(|| match ask(&exporter, "group=crowd") {
        (503, answer) if answer["reason"] == "no_capacity" && answer.get("replicas").is_none() => Ok(()),
        other => Err(format!("{other:?}")),
    });
    kafka.run("stop crowd-1\nstop crowd-2\nstop crowd");
}

#[test]
fn slow_members_are_timed_and_more_are_asked_for() {
    let kafka = Kafka::shared();
    kafka.run("topic timed 12\nconsumer timed-1 timed timed speed=5\nconsumer timed-2 timed timed speed=5");
    let exporter = kafka.exporter_for("timed", &[]);
    exporter.await_page("group_members 2\ngroup_idle_members 0");
    kafka.run("traffic timed 22");
    let answer = await_need(&exporter, "group=timed", 6, "too_few");
    assert!((3.5..6.0).contains(&answer["member_capacity"].as_f64().unwrap()), "{answer}");
    assert!(answer["message"].as_str().unwrap().contains("6 would catch up in"), "{answer}");
    kafka.run("stop timed-1\nstop timed-2\nstop timed");
}

#[test]
fn a_group_that_is_not_running_is_started_only_for_records_that_can_be_read() {
    let kafka = Kafka::shared();
    kafka.run(
        "topic cold-empty 1\ntopic cold-full 1\nproduce cold-full 0 10\ncommit cold-behind cold-full 0 5
        topic cold-expired 1\nproduce cold-expired 0 10\ncommit cold-overtaken cold-expired 0 2\ntrim cold-expired 0 10
        topic cold-marker 1\ntransaction cold-marker 3 commit\ncommit cold-done cold-marker 0 3",
    );
    let exporter = kafka.exporter_for("cold-", &[]);
    for (query, members, reason) in [
        ("group=cold-behind", 1, "at_least_one"),
        ("group=cold-done", 0, "nothing_to_read"),
        ("group=cold-overtaken", 0, "nothing_to_read"),
        ("group=cold-new&topic=cold-empty&topic=cold-expired", 0, "nothing_to_read"),
        ("group=cold-new&topic=cold-empty&topic=cold-full", 1, "at_least_one"),
    ] {
        await_need(&exporter, query, members, reason);
    }
    for (query, status) in [
        ("group=cold-new", 503),
        ("group=cold-new&topic=cold-typo", 503),
        ("", 400),
        ("group=a&members_per_pod=0", 400),
    ] {
        assert_eq!(ask(&exporter, query).0, status, "{query}");
    }
}

#[test]
fn without_kafka_the_answer_is_an_error_and_never_zero() {
    let exporter = Exporter::start(&[&format!("--kafka.server=127.0.0.1:{}", free_port()), "--collect.timeout=2s"]);
    let (status, answer) = ask(&exporter, "group=billing&topic=orders");
    assert_eq!((status, answer["reason"].as_str()), (503, Some("unreadable")));
}
