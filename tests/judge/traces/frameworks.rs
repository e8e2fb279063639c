//! Real Connect, MirrorMaker, Flink and Spark. `dev/drill frameworks` records them.

#[path = "../../traces/framework_cases.rs"]
mod cases;

use std::sync::LazyLock;

use lagscope::config::Scope;
use lagscope::model::{ApplicationKind, Cause, Ending, Level, Problem, Status, Topic};

use self::cases::{CASES, Case, END, Expected};
use super::recording::Recording;
use super::story::{Scene, Story};

static FRAMEWORKS: LazyLock<Recording> = LazyLock::new(|| Recording::load("frameworks"));

fn cause(label: &str) -> Cause {
    Cause::ALL.into_iter().find(|cause| cause.label() == label).unwrap()
}

fn check(case: &Case, story: &Story) {
    let trouble = case.trouble.clone();
    let most_heard = match case.expected {
        Expected::Healthy => return story.assert_healthy(),
        Expected::Quiet(label) => {
            story.assert_called(trouble, 180, Status::Warn, cause(label));
            Level::Inform
        }
        Expected::Notification(label) => {
            story.assert_called(trouble, 180, Status::Warn, cause(label));
            Level::Notify
        }
        Expected::Page(label, within, exception) => {
            let called = story.assert_called(trouble, within, Status::Err, cause(label));
            story.at(called).says(&[exception], &["enable.auto.commit", "application exited"]);
            Level::Page
        }
    };
    story.assert(0..case.trouble.end, |scene| scene.level() <= Some(most_heard));
    assert_eq!(story.at(case.trouble.end - 30).level(), Some(most_heard), "{}", story.outline());
    if case.trouble.end < END {
        // After a long pause, it is late until it has caught up.
        story.assert(case.trouble.end..END, |scene| scene.level() <= Some(most_heard.max(Level::Notify)));
        assert_eq!(
            (story.last().verdict().status, story.endings()),
            (Some(Status::Ok), vec![Ending::Recovered]),
            "{}",
            story.outline()
        );
    }
}

#[test]
fn each_case_has_its_kind_and_its_verdict_in_time() {
    let mut all = FRAMEWORKS.story("workers");
    for case in CASES {
        println!("{}", case.staged);
        check(case, all.turn_to(case.group));
    }
}

#[test]
fn a_mirror_or_a_query_that_has_yet_to_save_is_not_suspected_for_having_no_members() {
    let mut all = FRAMEWORKS.replay("workers").down(100..130).without_state().run();
    for case in CASES.iter().filter(|case| case.group.starts_with("mirror:") || case.group.starts_with("spark:")) {
        let story = all.turn_to(case.group);
        (135..case.trouble.start).step_by(15).for_each(|second| story.at(second).says(&[], &["may have stopped"]));
    }
}

#[test]
fn one_job_is_one_group_and_each_group_has_its_kind() {
    let story = FRAMEWORKS.story("workers");
    let own = ["flink:blocked", "flink:fails", "flink:plain"];
    story.assert(0..END, |scene| {
        scene.report.groups.iter().all(|it| !it.name.starts_with("flink:") || own.contains(&&*it.name))
    });
    for Case { group, kind, .. } in CASES {
        assert_eq!(story.last().report.group(group).unwrap().kind.map_or("", ApplicationKind::label), *kind, "{group}");
    }
    story.last().says(&["Connect workers"], &["enable.auto.commit"]);
}

#[test]
fn dead_letters_that_nobody_reads_rise_and_are_never_silent() {
    let story = FRAMEWORKS.story("workers");
    let topic = |scene: &Scene| Topic::find(&scene.report.topics, "audit-dlq").unwrap().clone();
    story.assert(0..300, |scene| !topic(scene).dead_letters.unwrap().is_rising && topic(scene).silent.is_none());
    story.assert(345..END, |scene| topic(scene).dead_letters.unwrap().is_rising);
}

#[test]
fn while_the_sources_are_away_trouble_stays_open_a_pause_stays_quiet_and_commits_are_still_judged() {
    let away = |group: &'static str, seconds| FRAMEWORKS.replay(group).without_sources(seconds).run();
    let failed = away("flink:fails", 400..1500);
    failed.assert(420..1500, |scene| scene.has(Problem::Unseen) && scene.group().lag.is_none());
    assert_eq!((failed.last().verdict().cause, failed.endings()), (Some(Cause::JobFailed), vec![]));
    away("connect-new", 400..700).assert(400..700, |scene| scene.verdict().cause == Some(Cause::TaskFailed));
    away("connect-stopped", 400..END).assert(400..END, |scene| scene.verdict().cause == Some(Cause::Paused));
    away("connect-paused", 400..END).assert(1700..END, |scene| scene.verdict().status == Some(Status::Ok));
    away("connect-bad-record", 200..END).assert(560..700, |scene| scene.level() == Some(Level::Page));
    away("spark:clicks", 100..280).assert(0..300, |scene| !scene.is_alarm());
}

#[test]
fn a_restart_of_lagscope_changes_no_verdict() {
    let mut all = FRAMEWORKS.replay("workers").down(600..630).run();
    for Case { group, trouble, .. } in CASES.iter().filter(|case| case.trouble.start == 300) {
        let story = all.turn_to(group);
        let before = story.at(585).verdict();
        story.assert(630..trouble.end.min(700), |scene| scene.verdict() == before);
    }
}

#[test]
fn without_saved_state_a_failure_is_known_at_once() {
    let mut all = FRAMEWORKS.replay("workers").down(500..530).without_state().run();
    for (group, cause) in
        [("flink:fails", Cause::JobFailed), ("connect-new", Cause::TaskFailed), ("connect-paused", Cause::Paused)]
    {
        all.turn_to(group).assert(530..700, |scene| scene.verdict().cause == Some(cause));
    }
}

#[test]
fn a_process_that_has_only_some_groups_gives_a_job_no_second_group_and_a_rule_names_its_first() {
    let mut scope = Scope::default();
    scope.only_groups(&["flink:loops", "restarter"]);
    FRAMEWORKS.replay("restarter").within(scope.clone()).run().assert(0..END, |scene| scene.report.groups.len() == 1);
    scope.only_groups(&["looper"]);
    let story = FRAMEWORKS.replay("looper").within(scope).with_rules("[{group: looper, flink_job: loops}]").run();
    story.assert(500..700, |scene| scene.verdict().cause == Some(Cause::CrashLoop));
}
