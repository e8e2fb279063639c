//! What is out of sight has not ended.

use lagscope::model::{Cause, Ending, Level, Problem, Status};

use super::story::Story;
use super::{CONSUMERS, DAY, MINUTE, PAGE_WITHIN, WITHOUT_SIGHT};

const NEVER: &str = "[{stall_after: never}]";

#[test]
fn a_rule_that_takes_the_finding_away_ends_the_incident_as_unwatched() {
    let reloaded = CONSUMERS.replay("dead").reloading(600, NEVER);
    let restarted = CONSUMERS.replay("dead").reloading(600, NEVER).down(599..630);
    let allowed = CONSUMERS.replay("dead").reloading(600, "[{allowed_lag: 1000000}]");
    for story in [reloaded, restarted, allowed].map(|replay| replay.run()) {
        assert_eq!(story.endings(), [Ending::Unwatched], "{}", story.outline());
        story.last().says(&[], &["It recovered"]);
    }
    let unrelated = CONSUMERS.replay("dead").reloading(600, "[{stall_after: 3m}]").run();
    assert_eq!((unrelated.endings(), unrelated.last().level()), (vec![], Some(Level::Page)));
}

#[test]
fn another_cluster_is_another_story() {
    let story = CONSUMERS.replay("dead").on_another_cluster_from(600).run();
    assert!(story.at(600).was_forgotten && story.at(600).verdict().watching && story.endings().is_empty());
}

#[test]
fn a_right_that_is_taken_away_leaves_the_incident_open() {
    let story = WITHOUT_SIGHT.story("denied");
    let denied = WITHOUT_SIGHT.done("denied", "revoke")..WITHOUT_SIGHT.began("denied", "allow");
    story.assert_called(WITHOUT_SIGHT.began("denied", "stop")..i64::MAX, PAGE_WITHIN, Status::Err, Cause::NoMembers);
    for scene in story.during(denied) {
        assert!(scene.is_blind() && scene.has(Problem::Unseen));
        scene.says(&["cannot be read", "its incident stays open"], &["deleted"]);
    }
    assert_eq!((story.endings(), story.last().counts().vanished, story.last().level()), (vec![], 0, Some(Level::Page)));
}

#[test]
fn an_outage_of_any_length_changes_nothing() {
    for length in [65 * MINUTE, 3 * DAY] {
        let dead = CONSUMERS.replay("dead").with_outage(600, length).run();
        dead.assert_called(CONSUMERS.began("dead", "stop")..i64::MAX, PAGE_WITHIN, Status::Err, Cause::NoMembers);
        let onset = |second: i64| dead.at(second).group().topics[0].notes.incident.as_ref().unwrap().onset;
        assert_eq!((onset(500), dead.endings()), (onset(700), vec![]));
        dead.last().says(&[], &["delete the group"]);
        for group in ["kafkajs", "like-flink", "cron", "streams"] {
            CONSUMERS.replay(group).with_outage(700, length).run().assert_healthy();
        }
        let never_seen = CONSUMERS.replay("never-seen").with_outage(300, length).run();
        never_seen.assert(0..i64::MAX, |scene| !scene.has(Problem::Abandoned));
    }
    let story = WITHOUT_SIGHT.story("seen-dead");
    story.assert_called(WITHOUT_SIGHT.began("seen-dead", "stop")..i64::MAX, PAGE_WITHIN, Status::Err, Cause::NoMembers);
    WITHOUT_SIGHT.story("seen-healthy").assert_healthy();
}

#[test]
fn a_group_that_has_paged_is_not_abandoned_when_its_records_get_a_day_old() {
    let story = CONSUMERS.replay("never-seen").with_leap(20 * MINUTE, 2 * DAY).run();
    story.assert(16 * MINUTE..i64::MAX, |scene| scene.has(Problem::Stopped) && scene.level() == Some(Level::Page));
}

/// The consumer died at that time, while nobody looked.
fn assert_bounds_and_no_stale_rate(story: &Story, began: i64, died: i64, back: i64) {
    for scene in story.from(back) {
        let rates = scene.topics().filter_map(|lag| lag.rates);
        assert!(rates.map(|rates| rates.consumed).all(|read| read == 0.0), "{}", scene.text());
    }
    let last = story.last();
    let incident = last.group().topics[0].notes.incident.clone().unwrap();
    let second = |moment| (last.report.observed.wall_at(moment) - began) / 1000;
    assert!((second(incident.earliest_onset.unwrap())..=second(incident.onset.unwrap())).contains(&died));
    last.says(&["The problem started between", "last moved between"], &[]);
}

#[test]
fn a_consumer_that_dies_while_lagscope_or_kafka_is_away_gets_no_old_rate_and_an_onset_between_two_times() {
    let died = CONSUMERS.began("dead", "stop");
    let story = CONSUMERS.replay("dead").down(died - 20..died + 40).run();
    assert_bounds_and_no_stale_rate(&story, CONSUMERS.trace.began, died, died + 40);

    let story = WITHOUT_SIGHT.story("seen-dies-unseen");
    let (died, thawed) = (WITHOUT_SIGHT.began("seen-dies-unseen", "stop"), WITHOUT_SIGHT.done("traffic", "CONT"));
    story.assert_called(died..i64::MAX, PAGE_WITHIN, Status::Err, Cause::NoMembers);
    assert_bounds_and_no_stale_rate(&story, WITHOUT_SIGHT.trace.began, died, thawed);
}

#[test]
fn a_group_that_is_deleted_while_lagscope_is_down_had_its_lag_when_it_was_last_seen() {
    let down = WITHOUT_SIGHT.began("seen-deleted", "--to-latest") - 5..WITHOUT_SIGHT.done("seen-deleted", "delete") + 5;
    let story = WITHOUT_SIGHT.replay("seen-deleted").down(down.clone()).run();
    story.at(down.end).says(&["records unread when it was last seen"], &[]);
    assert_eq!(story.endings(), [Ending::Deleted]);
}
