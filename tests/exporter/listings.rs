//! The commands that only read, beside Kafka's own tools.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Kafka, Ran, engine, eventually, free_port, lagscope, now_ms, rows};

const TOOL: &str = "consumer.group.ConsumerGroupCommand";

#[test]
fn groups_are_listed_and_described_as_kafkas_tool_does() {
    let kafka = Kafka::shared();
    kafka.run(
        "topic shown-a 2\ntopic shown-b 1\nproduce shown-a 0 100 age=90000\nproduce shown-a 1 10\nproduce shown-b 0 5
        commit shown-empty shown-a 0 90\ncommit shown-empty shown-b 0 5
        consumer shown-1 shown-classic shown-b\nconsumer shown-2 shown-classic shown-b
        consumer shown-3 shown-848 shown-a,shown-b group.protocol=consumer
        consumer shown-4 shown-fresh shown-a enable.auto.commit=false",
    );
    kafka.exporter_for("shown", &[]).await_page(
        r#"group_members{consumergroup="shown-classic"} 2
        group_info{state="Stable"} x3
        group_current_offset_sum{consumergroup="shown-848",topic="shown-a"} 110"#,
    );
    let groups = "--group shown-empty --group shown-classic --group shown-848 --group shown-fresh";
    // librdkafka does not pass on a member's epoch.
    let verbose = if engine() == "librdkafka" { 5 } else { 9 };
    for (view, columns) in [("", 9), ("--members", 9), ("--members --verbose", verbose), ("--state", 9)] {
        eventually(|| {
            let ours = kafka
                .ours(&format!("groups describe {groups} {view}"))
                .expect(0, &["'shown-empty' has no active members"]);
            let theirs = kafka.theirs(&format!("{TOOL} --describe {groups} {view}"));
            // The tool repeats its header for a group without rows.
            let [ours, theirs] = [ours.out, theirs]
                .map(|table| rows(&table, columns).into_iter().collect::<std::collections::BTreeSet<_>>());
            if ours == theirs { Ok(()) } else { Err(format!("{view}: {ours:#?} {theirs:#?}")) }
        });
    }
    for view in ["", "--state", "--type", "--state --type", "--state empty", "--type consumer"] {
        let theirs = kafka.theirs(&format!("{TOOL} --list {view}"));
        let theirs: Vec<&str> =
            theirs.lines().filter(|line| line.starts_with("shown") || line.starts_with("GROUP ")).collect();
        let ours = kafka.ours(&format!("groups list --group.filter=^shown {view}")).expect(0, &[]);
        assert_eq!(rows(&ours.out, 3), rows(&theirs.join("\n"), 3), "{view}");
    }

    let wide =
        kafka.ours("groups describe --all-groups --group.filter=^shown-empty --wide --output json").expect(0, &[]);
    let wide: Value = serde_json::from_str(&wide.out).unwrap();
    let stamp: i64 = kafka.run("stamp-at shown-a 0 90").split(' ').nth(1).unwrap().parse().unwrap();
    assert!((89..=(now_ms() - stamp) / 1000 + 3).contains(&wide[0]["lag_seconds"].as_i64().unwrap()), "{wide}");
    assert_eq!((&wide[0]["lag"], &wide[0]["host"], &wide[1]["lag_seconds"]), (&json!(10), &Value::Null, &json!(0)));
    kafka.run("stop shown-1\nstop shown-2\nstop shown-3\nstop shown-4");
}

#[test]
fn offsets_are_those_of_kafkas_tool() {
    let kafka = Kafka::shared();
    kafka.run("topic ends-a 2\ntopic ends-ab 1\nstamps ends-a 0 1000 2000 3000\nstamps ends-a 1 1000\nproduce ends-ab 0 9\ntrim ends-ab 0 4");
    for flags in [
        "--topic ends-a",
        "--topic ends-.* --time -2",
        "--topic ends-.* --time earliest --partitions 0",
        "--topic ends-a --time 1500",
        "--topic ends-a --time -1",
        "--topic ends-a --time max-timestamp",
        "--topic-partitions ends-a:-1,ends-ab:0",
        "--topic-partitions ends-.*:0-,__consumer_offsets --exclude-internal-topics",
    ] {
        let theirs = kafka.theirs(&format!("GetOffsetShell {flags}"));
        assert!(theirs.starts_with("ends-a:0:"), "{theirs}");
        assert_eq!(kafka.ours(&format!("offsets {flags}")).expect(0, &[]).out, theirs, "{flags}");
    }
    assert_eq!(
        kafka.ours("offsets --topic ends-a --time 1500 --output csv").out,
        "TOPIC,PARTITION,OFFSET\nends-a,0,1\nends-a,1,\n"
    );
}

#[test]
fn names_reach_neither_the_terminal_nor_a_spreadsheet() {
    let kafka = Kafka::shared();
    kafka.run("topic odd-names 1\ncommit %3Dodd-names%1B%5B2J%C2%9B odd-names 0 0");
    let line = "groups describe --all-groups --group.filter=odd-names --output";
    for format in ["table", "csv", "json"] {
        let ran = kafka.ours(&format!("{line} {format}")).expect(0, &["odd-names"]);
        assert!(!(ran.out + &ran.err).contains(['\x1b', '\u{9b}']), "{format}");
    }
    assert!(kafka.ours(&format!("{line} csv")).out.contains("\n'=odd-names"));
    let json: Value = serde_json::from_str(&kafka.ours(&format!("{line} json")).out).unwrap();
    assert_eq!(json[0]["group"], "=odd-names\x1b[2J\u{9b}");

    let mut unread = kafka.lagscope("groups list --group.filter=odd-names").stdout(Stdio::piped()).spawn().unwrap();
    drop(unread.stdout.take());
    assert!(unread.wait().unwrap().success());
}

#[test]
fn errors_go_to_standard_error_and_the_exit_status() {
    for (line, cause) in [
        ("groups describe --group nowhere", "no consumer group \"nowhere\""),
        ("offsets --topic nowhere", "no partition"),
    ] {
        assert_eq!(Kafka::shared().ours(line).expect(1, &[cause]).out, "");
    }
    let closed = format!("--bootstrap-server=127.0.0.1:{}", free_port());
    assert_eq!(Ran::of(lagscope().args(["groups", "list", &closed])).expect(1, &["Connection refused"]).out, "");
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    for shell in ["bash", "zsh", "fish"] {
        assert_eq!(
            Ran::of(lagscope().args(["completions", shell])).expect(0, &["reset-offsets", "to-earliest"]).err,
            ""
        );
    }
}
