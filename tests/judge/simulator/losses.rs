//! Records that are skipped, deleted or left unread, and commits that vanish.

use super::exporter::OFFSETS_RETENTION;
use super::{
    Exporter, Fault, MINUTE, ONSET, Scrape, World, assert_called, assert_no_alarm, assert_says, at_onset, watch,
    watch_with,
};
use lagscope::assess::check::{self, State};
use lagscope::model::{Cause, Level, Problem, Status};

const DAY: i64 = 24 * 60 * MINUTE;

fn counted_skips(scrape: &Scrape) -> i64 {
    scrape.topic().events.counts().skipped_offsets
}

fn level(scrape: &Scrape) -> Option<Level> {
    scrape.group().verdict.alert.map(|alert| alert.level)
}

#[test]
fn a_slow_consumer_that_retention_overtakes_is_never_ok_and_its_skips_are_counted() {
    for interval in [5, 15, 60] {
        for (resets_to_latest, prefetch) in [(true, 10), (true, 100), (true, 500), (false, 10), (false, 100)] {
            println!("every {interval} s, to the latest: {resets_to_latest}, prefetching {prefetch}");
            let world = World { retained: Some(10_000), resets_to_latest, prefetch, ..World::new(2, 2) };
            let scrapes = watch_with(Exporter::every(interval), world, 90, at_onset(|world| world.set_capacity(2.5)));
            let called = assert_called(&scrapes, 9 * MINUTE, Status::Warn, Cause::ConsumerSlowdown);
            let last = called.last().unwrap();
            assert!(
                last.skipped > 100_000 && (counted_skips(last) - last.skipped).abs() * 20 < last.skipped,
                "{} of {}",
                counted_skips(last),
                last.skipped
            );
            // A jump is not reading, unless it is hardly more than what is read between two scrapes.
            assert!(
                called
                    .iter()
                    .all(|scrape| scrape.topic().rates.unwrap().consumed < if interval < 60 { 6.0 } else { 12.5 })
            );
            assert_says(
                called.iter().find(|scrape| counted_skips(scrape) > 0).unwrap(),
                &["It has skipped about"],
                &["keeping up"],
            );
        }
    }
}

#[test]
fn a_skip_that_comes_before_the_trend_is_known_has_the_same_cause_and_onset() {
    let world = World { retained: Some(1000), prefetch: 20, ..World::new(1, 1) };
    let scrapes = watch_with(Exporter::every(15), world, 10, at_onset(|world| world.set_capacity(5.0)));
    let first = &assert_called(&scrapes, 100, Status::Warn, Cause::ConsumerSlowdown)[0];
    assert!((first.topic().notes.incident.as_ref().unwrap().onset.unwrap().0 / 1000 - ONSET).abs() <= 15);
}

#[test]
fn a_dead_consumer_that_restarts_after_retention_has_skipped() {
    let world = World { retained: Some(5000), ..World::new(2, 2) };
    let scrapes = watch_with(Exporter::every(15), world, 30, |time, world| match time {
        0 => world.stop_consumers(),
        600 => world.start_consumers(ONSET + time),
        _ => {}
    });
    let dead = scrapes.iter().rfind(|scrape| scrape.time < 600).unwrap();
    assert_says(dead, &["It has lost"], &[]);
    let last = scrapes.last().unwrap();
    assert!((counted_skips(last) - last.skipped).abs() * 10 < last.skipped);
    assert!(scrapes.iter().find(|scrape| scrape.time > 620).unwrap().is_alarm() && !last.is_alarm());
}

#[test]
fn what_was_deleted_while_a_group_was_empty_is_skipped_however_little_it_was() {
    for stop in [50, 65, 80] {
        let scrapes = watch_with(
            Exporter::every(30),
            World { resets_to_latest: false, ..World::new(2, 2) },
            10,
            |time, world| match time {
                0 => world.stop_consumers(),
                20 => world.retained = Some(50),
                21 => world.retained = None,
                time if time == stop => world.start_consumers(ONSET + time),
                _ => {}
            },
        );
        let last = scrapes.last().unwrap();
        assert!(last.skipped > 0 && counted_skips(last) == last.skipped, "{} of {}", counted_skips(last), last.skipped);
    }
}

#[test]
fn deleted_records_in_the_prefetch_buffer_are_at_risk_and_not_lost() {
    let world = World { retained: Some(3000), prefetch: 100_000, ..World::new(2, 2) };
    let scrapes = watch_with(Exporter::every(15), world, 30, |time, world| {
        world.set_capacity(if (0..900).contains(&time) { 10.0 } else { 24.0 });
    });
    let overtaken: Vec<_> = scrapes.iter().filter(|scrape| scrape.topic().partitions[0].deleted() > Some(0)).collect();
    assert!(overtaken.len() > 20);
    for scrape in overtaken {
        assert_eq!(scrape.topic().partitions[0].lost(), None);
        assert_says(scrape, &["A loss is near, but not certain"], &["lost:", "has lost"]);
    }
    assert_eq!((scrapes.last().unwrap().skipped, counted_skips(scrapes.last().unwrap())), (0, 0));
}

#[test]
fn a_consumer_that_speeds_up_and_reads_its_buffer_has_skipped_nothing() {
    let world = World { retained: Some(3000), prefetch: 100_000, ..World::new(2, 2) };
    let scrapes = watch_with(Exporter::every(15), world, 30, |time, world| {
        world.set_capacity(if (0..900).contains(&time) { 10.0 } else { 60.0 });
    });
    assert_eq!((scrapes.last().unwrap().skipped, counted_skips(scrapes.last().unwrap())), (0, 0));
}

#[test]
fn purging_what_was_committed_is_no_loss_even_when_a_backlog_is_read_at_once() {
    let scrapes = watch_with(Exporter::every(15), World { purges: true, ..World::new(2, 2) }, 20, |time, world| {
        world.set_capacity(if (0..80).contains(&time) { 5.0 } else { 1000.0 });
    });
    assert_no_alarm(&scrapes);
    assert_eq!(counted_skips(scrapes.last().unwrap()), 0);
}

#[test]
fn a_partition_that_nobody_takes_counts_in_rates_and_thresholds_and_may_be_skipped() {
    let scrapes = watch(6, |time, world| match time {
        0 => world.add_partition(),
        210 => {
            let log = &mut world.logs[2];
            log.unassigned = false;
            log.jump_to(log.end());
        }
        _ => {}
    });
    let (waiting, taken) = scrapes.split_at(scrapes.iter().position(|scrape| scrape.time > 210).unwrap());
    let last = assert_called(waiting, 3 * MINUTE, Status::Err, Cause::UnassignedPartition).last().unwrap();
    assert_says(
        last,
        &["does not read orders-2", "4,080 records wait", "wrote 60/s and it read 40/s", "1 new partition"],
        &[],
    );
    assert_eq!(
        check::by_limits(last.topic(), &lagscope::config::Rules::default().policy("g", "orders"), last.report.observed),
        Some(State::Backlog)
    );
    assert_no_alarm(&taken[1..]);
    assert_says(
        taken.last().unwrap(),
        &["The first commit on orders-2 came after 4,080 records had waited", "or skipped them"],
        &[],
    );
}

#[test]
fn a_commit_past_the_end_of_a_new_log_is_called_with_the_true_write_rate() {
    // MirrorMaker copies a commit before the records; or the topic is made again under a live consumer.
    let scrapes = watch(
        3,
        at_onset(|world| {
            *world = World { topic_id: Some(2), ..World::new(1, 1) };
            world.logs[0].jump_to(5000);
        }),
    );
    let last = assert_called(&scrapes, 30, Status::Warn, Cause::CommitPastEnd).last().unwrap();
    assert_says(last, &["past the end", "wrote 20/s and it read 0/s"], &["nothing left"]);
}

#[test]
fn a_stall_does_not_end_because_all_of_its_records_are_deleted() {
    let scrapes = watch(20, |time, world| match time {
        0 => world.stop_consumers(),
        300 => world.set_writes(0.0),
        600 => world.logs.iter_mut().for_each(|log| log.start = log.end()),
        _ => {}
    });
    assert_says(
        assert_called(&scrapes, 3 * MINUTE, Status::Err, Cause::NoMembers).last().unwrap(),
        &["It has lost 12,000 records"],
        &[],
    );
}

#[test]
fn a_dead_groups_alarm_outlasts_its_commits_until_it_commits_again_or_for_a_day() {
    let expires = OFFSETS_RETENTION + 2 * MINUTE;
    let script = |returns: i64| {
        move |time, world: &mut World| match time {
            0 => world.stop_consumers(),
            _ if time == expires => world.group_exists = false,
            _ if time == returns => {
                world.group_exists = true;
                world.start_consumers(ONSET + time);
            }
            _ => {}
        }
    };
    let scrapes = watch(60, script(50 * MINUTE));
    let expired: Vec<_> = scrapes.iter().filter(|scrape| (expires..50 * MINUTE).contains(&scrape.time)).collect();
    for scrape in &expired {
        assert_eq!(
            (scrape.group().verdict.status, scrape.group().verdict.cause),
            (Some(Status::Warn), Some(Cause::OffsetsExpired))
        );
        assert_eq!(scrape.topic().events.counts().vanished, 1);
        assert_says(scrape, &["its commits expired, with 76,", "auto.offset.reset"], &[]);
    }
    assert!(!expired.is_empty() && !scrapes.last().unwrap().is_alarm());

    let scrapes = watch_with(Exporter::every(60), World::new(1, 1), 26 * 60, script(i64::MAX));
    let last_shown = scrapes.iter().rfind(|scrape| !scrape.report.absent_groups.is_empty()).unwrap();
    assert!((last_shown.time - expires - DAY).abs() <= 60, "{}", last_shown.time);
}

#[test]
fn where_commits_expire_on_two_topics_the_headline_has_the_count_of_the_one_that_it_names() {
    for quiet in 0..2 {
        let world = World { second_topic_from: 1, ..World::new(2, 1) };
        let scrapes =
            watch_with(Exporter::every(60), world, OFFSETS_RETENTION / MINUTE + 5, |time, world| match time {
                0 => world.stop_consumers(),
                5 => world.logs[quiet].writes = 0.0,
                _ if time == OFFSETS_RETENTION + 2 * MINUTE => world.group_exists = false,
                _ => {}
            });
        let summary = scrapes.last().unwrap().explanation().summary;
        assert!(summary.contains("its commits expired"), "{summary}");
        let names_the_quiet_one = summary.contains(super::world::TOPICS[quiet]);
        assert_eq!(names_the_quiet_one, summary.contains("with 100 records unread"), "{summary}");
    }
}

#[test]
fn commits_or_a_topic_that_are_deleted_close_the_incident_and_are_still_explained() {
    let deletions: [(Fault, &str); 2] = [
        (|world| world.group_exists = false, "those on orders were deleted, with 11,760 records unread"),
        (|world| world.topic_id = None, "its topic orders was deleted, with 11,760 records unread"),
    ];
    for (delete, sentence) in deletions {
        let scrapes = watch(20, |time, world| match time {
            0 => world.logs.iter_mut().for_each(|log| log.stuck = true),
            300 => delete(world),
            _ => {}
        });
        for scrape in scrapes.iter().filter(|scrape| scrape.time >= 300) {
            assert_eq!((scrape.group().verdict, scrape.topic().events.counts().vanished), (Default::default(), 1));
            assert_says(scrape, &[sentence], &["enable.auto.commit"]);
        }
    }
}

#[test]
fn a_deleted_group_is_forgotten_after_an_hour() {
    let scrapes = watch(70, |time, world| match time {
        0 => world.logs.iter_mut().for_each(|log| log.stuck = true),
        300 => world.group_exists = false,
        _ => {}
    });
    let last_shown = scrapes.iter().rfind(|scrape| !scrape.report.absent_groups.is_empty()).unwrap().time;
    assert!((3870..3930).contains(&last_shown) && scrapes.last().unwrap().time > 4000, "{last_shown}");
}

#[test]
fn a_required_group_is_missing_only_while_kafka_says_so() {
    let exporter = Exporter { required_groups: vec!["g".into()], ..Exporter::every(15) };
    let scrapes = watch_with(exporter, World::new(2, 2), 10, |time, world| {
        (world.group_exists, world.kafka_up) = (time < 0, !(100..200).contains(&time));
    });
    let called = assert_called(&scrapes, 15, Status::Err, Cause::Missing);
    assert!(called.iter().all(|scrape| level(scrape) == scrape.report.kafka_up().then_some(Level::Page)));
}

/// A group that was last alive `away` seconds before the watching began, on a topic that keeps `kept` seconds.
fn leftover(away: i64, kept: i64) -> World {
    let mut world = World::new(1, 1);
    world.stop_consumers();
    world.set_writes(1.0);
    let log = &mut world.logs[0];
    (-away..0).step_by(60).for_each(|second| log.append(60, second));
    log.start = (away - kept).max(0);
    world
}

#[test]
fn only_a_group_that_was_left_long_ago_is_abandoned() {
    for (away, kept, rules, abandoned) in [
        (30 * DAY, 30 * DAY, "[]", true),
        (30 * DAY, 60 * MINUTE, "[]", true),
        (DAY / 2, DAY, "[]", false),
        // It is losing data now.
        (120 * MINUTE, 60 * MINUTE, "[]", false),
        (DAY / 2, DAY, "[{abandoned_after: 6h}]", true),
        (30 * DAY, 30 * DAY, "[{abandoned_after: never}]", false),
    ] {
        let scrapes = Exporter::every(15).with_rules(rules).watch(leftover(away, kept), 20 * MINUTE, |_, _| {});
        let last = scrapes.last().unwrap();
        let (cause, top) = if abandoned { (Cause::Abandoned, Level::Inform) } else { (Cause::NoMembers, Level::Page) };
        assert_eq!(
            (last.group().verdict.status, last.group().verdict.cause),
            (Some(Status::Err), Some(cause)),
            "{away} {kept}"
        );
        assert_eq!(scrapes.iter().map(level).max(), Some(Some(top)));
    }
}

#[test]
fn a_group_that_was_seen_alive_pages_however_old_its_records_are() {
    let scrapes = Exporter::every(15).watch(leftover(30 * DAY, 30 * DAY), 20 * MINUTE, |time, world| {
        world.consumers[0].joined = (60..120).contains(&time);
    });
    assert_eq!(level(scrapes.last().unwrap()), Some(Level::Page));
    assert_says(scrapes.last().unwrap(), &[], &["delete the group"]);
}

#[test]
fn a_group_that_never_commits_only_informs_and_cannot_be_judged() {
    let mut world = World { commit_every: None, ..World::new(2, 2) };
    world.logs.iter_mut().for_each(|log| log.commit = None);
    for scrape in Exporter::every(15).watch(world, 28 * MINUTE, |_, _| {}) {
        let verdict = scrape.group().verdict;
        assert_eq!(
            (verdict.status, verdict.alert.map(|it| (it.level, it.problem))),
            (None, Some((Level::Inform, Problem::NeverCommits)))
        );
        assert_says(&scrape, &["no commit on orders, so it cannot be judged"], &[]);
    }
}
