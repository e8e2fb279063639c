//! Causes that are easy to get wrong, and words that must agree.

use lagscope::model::{Cause, Ending, Status};

use super::recording::Recording;
use super::{CONSUMERS, MINUTE, PAGE_WITHIN};

/// The record that the held partition stands at is due no later than the holding began.
pub fn assert_forgotten_partition_stalls(recording: &Recording, rules: &str, partition: usize, repaired: i64) {
    let story = recording.replay("retry-forgotten").with_rules(rules).run();
    let held = recording.began("retry-forgotten", "hold");
    let called = story.assert_called(held..repaired, PAGE_WITHIN, Status::Err, Cause::StuckMember);
    for scene in story.during(called..repaired) {
        let expected = |number: usize| Some(if number == partition { Status::Stall } else { Status::Ok });
        assert!(scene.statuses("retries").into_iter().enumerate().all(|(number, status)| status == expected(number)));
        scene.says(&[&format!("blocked call on retries-{partition}.")], &["Add consumers", "Run "]);
    }
}

#[test]
fn a_forgotten_partition_of_a_retry_topic_stalls_in_the_usual_time() {
    for rules in ["[]", "[{expected_delay: 1m}]"] {
        assert_forgotten_partition_stalls(&CONSUMERS, rules, 2, CONSUMERS.done("retry-forgotten", "hold"));
    }
    assert_eq!(CONSUMERS.story("retry-forgotten").endings(), [Ending::Recovered]);
}

pub fn assert_frozen_commit_stays_named(recording: &Recording, partition: &str, until: i64) {
    let story = recording.story("frozen-then-slow");
    let frozen = recording.began("frozen-then-slow", "hold");
    let called = story.assert_called(frozen..until, PAGE_WITHIN, Status::Err, Cause::StuckMember);
    story.during(called..until).iter().for_each(|it| it.says(&[&format!("The commit on {partition} last moved")], &[]));
}

#[test]
fn a_frozen_commit_stays_the_cause_when_its_member_slows_on_another_topic() {
    assert_frozen_commit_stays_named(&CONSUMERS, "pair-0", CONSUMERS.began("frozen-then-slow", "stop"));
}

#[test]
fn a_commit_that_freezes_as_its_member_slows_is_named_though_it_may_wait_for_its_turn() {
    let story = CONSUMERS.story("frozen-and-slow");
    let (frozen, until) = (CONSUMERS.began("frozen-and-slow", "hold"), CONSUMERS.began("frozen-and-slow", "stop"));
    story
        .assert(frozen + PAGE_WITHIN..until, |scene| scene.is_alarm() && scene.text().contains("The commit on pair-0"));
}

pub fn assert_blocked_is_stuck(recording: &Recording) {
    let story = recording.story("blocked");
    story.assert_called(
        recording.began("blocked", "speed blocked")..i64::MAX,
        PAGE_WITHIN,
        Status::Err,
        Cause::StuckMember,
    );
    assert!(story.last().group().members().is_empty());
    story.last().says(&["was stuck, and then left its group", "may still be alive"], &["exited"]);
}

#[test]
fn a_consumer_that_is_blocked_until_it_leaves_its_group_was_stuck() {
    assert_blocked_is_stuck(&CONSUMERS);
}

/// It is started with this `speed`, beside that many `writes`.
pub fn assert_no_rate_spans_the_stop(recording: &Recording, speed: f64, writes: f64) {
    let story = recording.story("started-again");
    let stopped = recording.began("started-again", "stop");
    let back = recording.trace.deeds.iter().rfind(|deed| deed.case == "started-again").unwrap().to / 1000;
    let caught_up = back + ((back - stopped) as f64 * writes / (speed - writes)) as i64;
    let mut forecasts = 0;
    for scene in
        story.during(back..caught_up - MINUTE).iter().filter(|scene| scene.verdict().status != Some(Status::Err))
    {
        let lag = &scene.group().topics[0];
        assert!(lag.rates.is_none_or(|it| (it.consumed / speed - 1.0).abs() < 0.4), "{}", scene.text());
        scene.says(&[], &["Not at these rates", "enough to catch up in"]);
        forecasts += usize::from(lag.notes.catch_up.is_some());
    }
    assert!(forecasts > 10);
}

#[test]
fn no_rate_spans_the_time_that_a_consumer_was_dead() {
    assert_no_rate_spans_the_stop(&CONSUMERS, 13.0, 10.0);
}

#[test]
fn the_rates_of_a_group_that_slows_on_its_small_topic_are_that_topics() {
    let story = CONSUMERS.story("slow-on-small");
    let slowed = CONSUMERS.began("slow-on-small", "speed slow");
    story.assert_called(slowed..i64::MAX, PAGE_WITHIN, Status::Warn, Cause::ConsumerSlowdown);
    story
        .at(slowed + 5 * MINUTE)
        .says(&["started on small, writes stayed at 10/s", "on small, producers wrote 10/s"], &[]);
}

#[test]
fn an_application_that_floods_its_own_repartition_topic_is_its_own_producer() {
    let story = CONSUMERS.story("own-producer");
    let surge = CONSUMERS.began("own-producer", "speed own-input")..CONSUMERS.done("own-producer", "speed own-input");
    let called = story.assert_called(surge, 5 * MINUTE, Status::Warn, Cause::OwnOutput);
    story.at(called).says(&["it is its own producer"], &["Ask the producers"]);
}

#[test]
fn a_dead_consumer_is_said_to_have_last_run_somewhere_also_after_a_restart() {
    for story in [CONSUMERS.story("dead"), CONSUMERS.replay("dead").down(400..430).run()] {
        story.assert_called(CONSUMERS.began("dead", "stop")..i64::MAX, PAGE_WITHIN, Status::Err, Cause::NoMembers);
        story.last().says(&["That was dead on 127.0.0.1"], &[]);
    }
}
