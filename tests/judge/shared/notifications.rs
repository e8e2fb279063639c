//! What each notifier hears when many incidents have one cause.

use super::cluster::{Cluster, Doing, EPOCH};
use super::stage::{MINUTE, ONSET, Stage, WRITES, chain, readers};

const TEAMS: &str = "[{group: 'g000[01]', labels: {team: pay}}, {group: g0002, labels: {team: shop}}]";

/// Between ERR and OK, a group that is still catching up is WARN.
fn without_recovery(mut heard: Vec<String>) -> Vec<String> {
    heard.retain(|it| !it.starts_with("changed WARN"));
    heard
}

#[test]
fn each_notifier_hears_once_of_its_own_groups_also_across_restarts() {
    let notifiers = ["all", "pay, match: {team: pay}", "shop, match: {team: shop}", "none, match: {team: other}"];
    let mut stage = Stage::with_notifiers(readers(3, 3, 8), TEAMS, &notifiers);
    stage.cluster.serves_no_fetch = Some(2);
    for _ in 0..2 {
        stage.run(4 * MINUTE);
        stage.restart();
    }
    stage.cluster.serves_no_fetch = None;
    stage.run(3 * MINUTE);
    for (notifier, who) in [("all", "8 groups"), ("pay", "2 groups"), ("shop", "g0002")] {
        let expected = [format!("opened ERR broker 2: {who}"), format!("closed broker 2: {who}")];
        assert_eq!(without_recovery(stage.webhooks().in_short(notifier)), expected);
    }
    assert!(stage.webhooks().heard("none").is_empty());

    let (families, body) = (stage.webhooks().families(), stage.webhooks().heard("pay").remove(0).body);
    assert_eq!((families.len(), families[0].count, families[0].record.ending.as_deref()), (1, 8, Some("recovered")));
    assert!(body["id"] == *families[0].record.id && body["group"].is_null() && body["labels"]["team"] == "pay");
    let text = body["text"].as_str().unwrap();
    assert!(text.starts_with("[ERR] Broker 2") && !text.contains("poison") && !text.contains("g0002"), "{text}");
}

#[test]
fn three_thousand_groups_are_one_notification() {
    let mut cluster = readers(3, 1, 0);
    (0..3000).for_each(|host| _ = cluster.add_app(&[0], &[host % 200]));
    let mut stage = Stage::with_notifiers(cluster, "[]", &["all"]);
    stage.cluster.set(0..3000, Doing::Hanging);
    stage.run(3 * MINUTE);
    assert_eq!(stage.webhooks().in_short("all"), ["opened ERR simultaneous several: 3000 groups"]);
    assert!(stage.webhooks().heard("all")[0].body["text"].as_str().unwrap().len() < 1000);
}

#[test]
fn a_group_that_outlasts_the_cause_is_notified_by_itself() {
    let mut stage = Stage::with_notifiers(readers(3, 3, 8), "[]", &["all"]);
    stage.cluster.serves_no_fetch = Some(2);
    stage.run(4 * MINUTE);
    stage.cluster.serves_no_fetch = None;
    stage.cluster.set([3], Doing::Hanging);
    stage.run(4 * MINUTE);
    stage.cluster.set([3], Doing::Reading);
    stage.run(3 * MINUTE);
    let mut heard = without_recovery(stage.webhooks().in_short("all"));
    heard[1..3].sort();
    let (of_broker, its_own) = ("broker 2: 8 groups", "stuck_member: g0003");
    let expected = [("opened ERR", of_broker), ("closed", of_broker), ("opened ERR", its_own), ("closed OK", its_own)];
    let texts: Vec<String> = stage.webhooks().heard("all").iter().map(|it| it.body["text"].to_string()).collect();
    assert!(texts[0].contains("Stopped, with their members still there: 8 groups."), "{texts:?}");
    assert!(
        texts.iter().any(|it| it.contains("[CLOSED] Still in trouble, and now announced apart: g0003.")),
        "{texts:?}"
    );
    assert_eq!(heard, expected.map(|(event, what)| format!("{event} {what}")));
}

#[test]
fn a_group_on_five_topics_is_one_notification() {
    let mut cluster = Cluster { brokers: 1, ..Cluster::default() };
    let topics: Vec<usize> = [10.0, 10.0, 1.0, 0.1, 0.02].map(|writes| cluster.add_topic(1, 1, writes)).into();
    cluster.add_app(&topics, &[0]);
    let mut stage = Stage::with_notifiers(cluster, "[]", &["all", "one, match: {topic: t0001}"]);
    stage.cluster.set([0], Doing::Gone);
    stage.run(8 * MINUTE);
    stage.cluster.set([0], Doing::Reading);
    stage.run(3 * MINUTE);
    for notifier in ["all", "one"] {
        assert_eq!(
            stage.webhooks().in_short(notifier),
            ["opened ERR no_members: g0000", "closed OK no_members: g0000"]
        );
    }
    assert_eq!(Vec::from_iter(stage.webhooks().families().iter().map(|it| it.count)), [5]);
}

#[test]
fn silence_is_announced_only_where_no_known_writer_explains_it() {
    for (rules, expected) in [(WRITES, &[][..]), ("[]", &["opened WARN producer_silent"])] {
        let mut stage = Stage::with_notifiers(chain(3), rules, &["all"]);
        stage.cluster.set([0], Doing::Gone);
        stage.run(15 * MINUTE);
        assert_eq!(stage.webhooks().in_short("all"), [&["opened ERR no_members: g0000"], expected].concat());
    }
}

#[test]
fn a_group_is_notified_when_its_mute_ends_unless_it_has_recovered() {
    let end = EPOCH + 1000 * (ONSET + 10 * MINUTE);
    let rules = format!("[{{muted_until: '{}'}}]", jiff::Timestamp::from_millisecond(end).unwrap());
    let mut stage = Stage::with_notifiers(readers(1, 1, 2), &rules, &["all"]);
    stage.cluster.set(0..2, Doing::Gone);
    stage.run(5 * MINUTE);
    stage.restart();
    stage.cluster.set([1], Doing::Reading);
    stage.run(7 * MINUTE);
    assert_eq!(stage.webhooks().in_short("all"), ["opened ERR no_members: g0000"]);
    assert!((end..=end + 15_000).contains(&stage.webhooks().heard("all")[0].at));
}
