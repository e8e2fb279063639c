//! The commands that change a cluster, beside Kafka's own tools.

use crate::support::{Kafka, eventually, rows};

const TOOL: &str = "consumer.group.ConsumerGroupCommand";

/// Topics, partitions and commits, as Kafka's tool shows them.
fn commits(kafka: &Kafka, group: &str) -> Vec<String> {
    rows(&kafka.theirs(&format!("{TOOL} --describe --group {group}")).replace(&format!("\n{group} "), "\n"), 3)
}

#[test]
fn each_reset_ends_where_kafkas_tool_ends() {
    let kafka = Kafka::shared();
    kafka.run("topic reset 2\nproduce reset 0 10 age=7200000\nproduce reset 0 10\nstamps reset 1 1000 2000 3000\ntrim reset 0 2");
    let file = kafka.dir.join("reset.csv");
    std::fs::write(&file, "reset,0,1\nreset,1,2\n").unwrap();
    let from_file = format!("--from-file {}", file.display());
    kafka.run("commit reset-ours reset 0 5\ncommit reset-java reset 0 5");
    for flags in [
        "--all-topics --shift-by -2",
        "--topic reset:0 --to-latest",
        "--topic reset --to-earliest",
        "--topic reset:0,1 --to-offset 7",
        "--topic reset --to-datetime 1970-01-01T00:00:01.500",
        "--topic reset --by-duration PT1H",
        &from_file,
    ] {
        let before = commits(kafka, "reset-ours");
        let plan = kafka
            .ours(&format!("groups reset-offsets --group reset-ours {flags}"))
            .expect(0, &["OLD-OFFSET", "Add --execute"]);
        let exported = kafka.ours(&format!("groups reset-offsets --group reset-ours {flags} --export")).out;
        assert_eq!(commits(kafka, "reset-ours"), before);

        let theirs = format!("{TOOL} --reset-offsets --group reset-java {flags}");
        // The tool mixes warnings into its output.
        let theirs = |more: &str| {
            rows(&kafka.theirs(&format!("{theirs} {more}")), 4)
                .into_iter()
                .filter(|row| !row.starts_with("Warn:"))
                .collect::<Vec<_>>()
        };
        assert_eq!(rows(&exported, 1), theirs("--export --dry-run"), "{flags}");
        assert_eq!(rows(&plan.out.replace("ours", "java"), 4), theirs("--execute"), "{flags}");
        kafka
            .ours(&format!("groups reset-offsets --group reset-ours {flags} --execute"))
            .expect(0, &["reset_ours-offsets-"]);
        assert_eq!(commits(kafka, "reset-ours"), commits(kafka, "reset-java"), "{flags}");
        assert_ne!(commits(kafka, "reset-ours"), before, "{flags}");
    }
}

#[test]
fn a_reset_is_refused_whole_if_anything_is_wrong() {
    let kafka = Kafka::shared();
    kafka.run(
        "topic refused 2\nproduce refused 0 10\ncommit refused refused 0 4\nconsumer refused-live refused-live refused",
    );
    kafka.exporter_for("refused", &[]).await_page("group_info{state=\"Stable\"} 1");
    let before = commits(kafka, "refused");
    for (flags, cause) in [
        ("refused-live --topic refused --to-earliest", "is inactive, but its state is Stable"),
        ("refused --topic refused --topic refuzed --to-earliest", "did you mean \"refused\""),
        ("refused --topic refused:0,2 --to-earliest", "no partition 2"),
        ("refused --topic refused --shift-by 1", "refused-1: there is no commit"),
        ("refused --topic refused --to-earliest --to-latest", "cannot be used with"),
        ("refused --topic refused --to-earliest --save-to started", "cannot save the old offsets"),
    ] {
        kafka.ours(&format!("groups reset-offsets --execute --group {flags}")).expect(1, &[cause]);
    }
    assert_eq!(commits(kafka, "refused"), before);
    kafka.run("stop refused-live");
}

#[test]
fn records_are_deleted_past_a_commit_and_the_loss_is_seen_cleared_and_restored() {
    let kafka = Kafka::shared();
    kafka.run("topic story 2\nproduce story 0 100\nproduce story 1 10");
    kafka.ours("verify consume --topic story --group-id story-verified --max-messages 110").expect(0, &[]);
    kafka.run("commit story story 0 30");
    let exporter = kafka.exporter_for("story", &[]);
    let delete = |entries: &str, flags: &str| {
        let json = format!("\u{feff}{{\r\n \"partitions\": [{entries}],\r\n \"version\": 1\r\n}}\r\n\r\n");
        std::fs::write(kafka.dir.join("story.json"), json).unwrap();
        kafka.ours(&format!("delete-records --offset-json-file story.json {flags}"))
    };
    let cut = r#"{"topic": "story", "partition": 0, "offset": 50}"#;
    assert_eq!(rows(&delete(cut, "").expect(0, &["Add --execute"]).out, 9)[1], "story 0 0 50 50 story(20)");
    for (second, cause) in [
        (r#"{"topic":"story","partition":1,"offset":11}"#, "out of range for story-1"),
        (r#"{"topic":"story","partition":2,"offset":1}"#, "no partition 2"),
        (r#"{"topic":"story","Partition":1,"offset":1}"#, "unknown field `Partition`"),
        (cut, "named twice"),
        ("", "trailing comma at line 2"),
    ] {
        delete(&format!("{cut},{second}"), "--execute").expect(1, &[cause]);
    }
    exporter.scrape().assert("group_lost_offsets absent\nkafka_topic_partition_oldest_offset{partition=\"0\"} 0");

    let deleted =
        delete(&format!(r#"{cut},{{"topic":"story","partition":1,"offset":-1}}"#), "--execute").expect(0, &[]);
    exporter.await_page("group_lost_offsets 20");
    let plain = kafka.dir.join("story-plain.json");
    std::fs::write(
        &plain,
        std::fs::read_to_string(kafka.dir.join("story.json")).unwrap().trim_start_matches('\u{feff}'),
    )
    .unwrap();
    let theirs = kafka.theirs(&format!("DeleteRecordsCommand --offset-json-file {}", plain.display()));
    let watermarks = |text: &str| {
        rows(&text.lines().filter(|line| line.contains("low_watermark")).collect::<Vec<_>>().join("\n"), 9)
    };
    assert_eq!((watermarks(&deleted.out).len(), watermarks(&deleted.out)), (2, watermarks(&theirs)));

    let before = commits(kafka, "story");
    kafka
        .ours("groups reset-offsets --group story --topic story --to-earliest --execute --save-to story.csv")
        .expect(0, &[]);
    exporter.await_page("group_lost_offsets absent\ngroup_lag{consumergroup=\"story\"} x2");
    kafka.ours("groups reset-offsets --group story --from-file story.csv --execute").expect(0, &[]);
    exporter.await_page("group_lost_offsets 20");
    eventually(|| if commits(kafka, "story") == before { Ok(()) } else { Err("not restored".into()) });
}
