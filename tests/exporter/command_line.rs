//! What all commands have in common: flags, the environment and the help.

use serde_json::Value;

use crate::support::{Kafka, Ran, free_port, lagscope};

#[test]
fn a_flag_has_an_effect_and_wins_over_the_environment() {
    let kafka = Kafka::shared();
    kafka.run("topic habit-a 1\ntopic habit-b 1\nproduce habit-a 0 600\ncommit habit-one habit-a 0 0\ncommit habit-two habit-b 0 0");
    let nowhere = format!("127.0.0.1:{}", free_port());
    let check = "check --group.filter ^habit-one";
    for (variable, line, status, part) in [
        (("LAGSCOPE_BACKLOG_THRESHOLD", "5000"), check, 0, "KAFKA LAG OK"),
        (("LAGSCOPE_BACKLOG_THRESHOLD", "5000"), &format!("{check} --threshold 5"), 2, "CRITICAL"),
        (("LAGSCOPE_OUTPUT", "json"), "groups describe habit-one", 0, r#""lag":600"#),
        (
            ("LAGSCOPE_OUTPUT", "json"),
            "groups reset-offsets --group habit-one --all-topics --to-current --export",
            0,
            "habit-a,0,0",
        ),
        (
            ("LAGSCOPE_EXECUTE", "true"),
            "groups reset-offsets --group habit-one --all-topics --to-latest",
            0,
            "Nothing was changed",
        ),
        (("LAGSCOPE_URL", &nowhere), "explain --group habit-one --watch 0s", 0, "600 records"),
        (("LAGSCOPE_TOPIC_EXCLUDE", "habit"), "explain habit-one", 1, "habit-a, which the topic filter leaves out"),
    ] {
        Ran::of(kafka.lagscope(line).envs([variable])).expect(status, &[part]);
    }
    assert_eq!(kafka.ours("groups list --topic.filter ^habit-b").out, "habit-two\n");
    let doctor: Value = serde_json::from_str(&kafka.ours("doctor --output json").out).unwrap();
    assert_eq!(doctor["findings"][0]["result"], "ok", "{doctor}");

    kafka.run("topic habit-keyed 1 cleanup.policy=compact");
    kafka.ours("verify --topic habit-keyed --max-messages 1").expect(1, &["a compacted topic refuses them"]);
    kafka.ours("verify --topic habit-a --max-messages 0").expect(1, &["from 1 to"]);
}

#[test]
fn a_help_shows_only_flags_with_an_effect_and_the_rest_are_accepted() {
    let run = |line: &str| Ran::of(lagscope().args(line.split(' ')));
    for (command, shown, hidden) in [
        ("groups list", "--topic.filter", "--mysql.url"),
        ("groups delete", "--group.exclude", "--topic.filter"),
        ("incidents", "--state.dir", "--kafka.server"),
        ("verify produce", "--kafka.server", "--group.filter"),
    ] {
        let help = run(&format!("{command} {hidden}=127.0.0.1:1 --help")).expect(0, &[shown]).out;
        assert!(!help.contains(hidden) && !help.contains("--sasl.password"), "{help}");
    }
    let script = run("completions bash").out;
    let after_flag = script.split("--state)\n").skip(1).map(|rest| rest.lines().next().unwrap());
    assert_eq!(after_flag.map(|line| line.contains("compgen -f")).collect::<Vec<_>>(), [false]);
}
