//! The time until records are lost, set against the moment at which the model deletes the first unread one.

use super::exporter::OFFSETS_RETENTION;
use super::{Exporter, MINUTE, ONSET, Scrape, World, assert_says, at_onset, watch, watch_with};
use lagscope::model::{Alert, Cause, GroupType, Level, Problem, RetentionLimit, TopicSettings};

fn limited(policy: &str, millis: &str, bytes: &str, tiered: &str) -> Option<TopicSettings> {
    Some(TopicSettings::parse([policy, millis, bytes, tiered, "", "1", "250000"]))
}

/// Each log keeps 10,000 records of 100 bytes, though it would keep them for a week.
fn limited_by_size() -> World {
    let settings = limited("delete", "604800000", "1000000", "false");
    World { retained: Some(10_000), settings, record_bytes: Some(100), ..World::new(2, 2) }
}

fn limited_by_time() -> World {
    World { retained_for: Some(600), settings: limited("delete", "600000", "-1", "false"), ..World::new(2, 2) }
}

fn time_to_loss(scrape: &Scrape) -> Option<i64> {
    Some(scrape.topic().notes.loss_forecast.as_ref()?.deadline.left / 1000)
}

/// From three minutes after the onset, each forecast is this close to the truth, give or take two scrapes. It is never
/// much too late.
#[track_caller]
fn assert_foresees(scrapes: &[Scrape], limit: RetentionLimit, earliest: f64) {
    let is_loss = |it: &&Scrape| it.skipped > 0 || it.topic().partitions.iter().any(|it| it.deleted() > Some(0));
    let loss_at = scrapes.iter().find(is_loss).expect("nothing was lost").time;
    assert!(loss_at > 5 * MINUTE && scrapes.iter().all(|scrape| scrape.time > 0 || time_to_loss(scrape).is_none()));
    for scrape in scrapes.iter().filter(|scrape| (3 * MINUTE..loss_at).contains(&scrape.time)) {
        let (forecast, truth) = (time_to_loss(scrape).unwrap_or(i64::MAX) as f64, (loss_at - scrape.time) as f64);
        assert!(forecast < 1.1 * truth + 30.0, "{forecast} for {truth} at {}", scrape.time);
        assert!(forecast > earliest * truth - 30.0 || earliest < 0.9 && truth < 300.0, "{forecast} for {truth}");
        assert_eq!(scrape.topic().notes.loss_forecast.as_ref().unwrap().deadline.limit, limit);
    }
}

#[test]
fn a_slow_or_dead_consumer_gets_the_time_to_its_first_loss() {
    for interval in [5, 15, 30] {
        for capacity in [0.0, 5.0, 12.0] {
            println!("every {interval} s, reading {capacity}/s");
            let slows = || at_onset(move |world| world.set_capacity(capacity));
            let run = |world: World| watch_with(Exporter::every(interval), world, 40, slows());
            assert_foresees(&run(limited_by_time()), RetentionLimit::Time, 0.9);
            // The model deletes a quarter of a log at a time, so the loss can come that much later.
            assert_foresees(&run(limited_by_size()), RetentionLimit::Size, 0.5);
            let without_rights = World { settings: None, record_bytes: None, ..limited_by_size() };
            assert_foresees(&run(without_rights), RetentionLimit::Observed, 0.5);
        }
    }
}

#[test]
fn headroom_is_by_size_where_that_comes_first_and_the_advice_is_enough() {
    let scrapes = watch_with(Exporter::every(15), limited_by_size(), 4, at_onset(World::stop_consumers));
    let (last, lag) = (scrapes.last().unwrap(), scrapes.last().unwrap().topic());
    assert_eq!(lag.lag_bytes, lag.lag_sum().map(|lag| 100 * lag));
    assert!((lag.notes.retention_headroom.unwrap().left / 1000 - (500 - last.time)).abs() <= 2, "{lag:?}");
    // A day of 20 records of 100 bytes a second, and the 1,000,000 bytes that are kept now.
    assert_says(last, &["when retention.bytes reaches", "raise retention.bytes to 174063616 (166"], &["retention.ms"]);

    let scrapes = watch_with(Exporter::every(15), limited_by_time(), 4, at_onset(World::stop_consumers));
    assert_says(scrapes.last().unwrap(), &["raise retention.ms to 90000000 (25 h)"], &["retention.bytes"]);
}

#[test]
fn a_group_that_is_late_but_stays_ahead_has_no_forecast() {
    let mut random = fastrand::Rng::with_seed(4);
    for world in [limited_by_size, limited_by_time, || World { settings: None, ..limited_by_size() }] {
        for capacity in [20.0, 21.0, 30.0] {
            let mut jitter = random.fork();
            let exporter = Exporter { interval: Box::new(move || jitter.i64(12..19)), ..Exporter::every(15) };
            let scrapes = watch_with(exporter, world(), 30, |time, world| match time {
                0 => world.set_capacity(0.0),
                420 => world.set_capacity(capacity),
                _ => {}
            });
            for scrape in scrapes.iter().filter(|scrape| scrape.time > 10 * MINUTE) {
                assert_eq!(time_to_loss(scrape), None, "reading {capacity}/s, at {}", scrape.time);
            }
        }
    }
}

#[test]
fn a_group_that_is_only_a_little_too_slow_is_warned_before_the_end() {
    let scrapes = watch_with(Exporter::every(15), World::new(1, 1), 90, |time, world| match time {
        0 => world.set_capacity(0.0),
        3000 => world.set_capacity(19.0),
        _ => {}
    });
    let (last, truth) = (scrapes.last().unwrap(), 600 * 20 - 2400);
    assert!((truth * 3 / 4..truth * 3).contains(&time_to_loss(last).unwrap()), "{:?}", time_to_loss(last));
}

#[test]
fn a_burst_that_is_read_too_slowly_expires_though_nothing_more_is_written() {
    let scrapes = watch_with(Exporter::every(15), limited_by_time(), 12, |time, world| {
        world.set_capacity(if time < 0 { 1000.0 } else { 20.0 });
        world.set_writes(match time {
            ..0 => 20.0,
            0 => 13_000.0,
            _ => 0.0,
        });
    });
    assert_foresees(&scrapes, RetentionLimit::Time, 0.9);
}

#[test]
fn compacted_tiered_and_purged_topics_get_no_forecast_by_size() {
    for settings in [limited("compact", "600000", "1000000", "false"), limited("delete", "-1", "100000000", "true")] {
        let world = World { settings, retained: None, ..limited_by_size() };
        for scrape in watch_with(Exporter::every(15), world, 15, at_onset(|world| world.set_capacity(5.0))) {
            let lag = scrape.topic();
            assert_eq!((time_to_loss(&scrape), lag.notes.retention_headroom), (None, None));
            assert!(lag.lag_bytes.is_none() || lag.lag_sum() == Some(0));
        }
    }
    let world = World { settings: None, purges: true, ..World::new(2, 2) };
    let scrapes = watch_with(Exporter::every(15), world, 15, at_onset(|world| world.set_capacity(5.0)));
    assert!(scrapes.iter().all(|scrape| time_to_loss(scrape).is_none()));
}

#[test]
fn a_size_limit_that_cannot_be_judged_is_named() {
    let world = World { record_bytes: None, retained: None, ..limited_by_size() };
    let scrapes = watch_with(Exporter::every(15), world, 4, at_onset(World::stop_consumers));
    assert_says(scrapes.last().unwrap(), &["in 6 days 23 h", "It may be sooner"], &[]);
}

#[test]
fn an_empty_groups_commits_count_down_until_a_member_joins() {
    let scrapes = watch(25, |time, world| match time {
        0 => world.stop_consumers(),
        1200 => world.start_consumers(super::ONSET + time),
        _ => {}
    });
    for scrape in &scrapes {
        let left = scrape.group().offsets_expire_in.map(|left| left / 1000);
        assert_eq!(left.is_some(), (0..1200).contains(&scrape.time), "at {}", scrape.time);
        assert!(left.is_none_or(|left| (left + scrape.time - OFFSETS_RETENTION).abs() <= 15));
    }
    let late = scrapes.iter().rfind(|scrape| scrape.time < 1200).unwrap();
    assert_says(late, &["forget the group's commits in 10 min"], &[]);
}

#[test]
fn a_burst_that_overfills_a_log_can_be_lost_at_any_moment_though_nothing_more_is_written() {
    let faults: [super::Fault; 2] = [World::stop_consumers, |world| world.set_capacity(1.0)];
    for fault in faults {
        let world = World { retained: None, ..limited_by_size() };
        let scrapes = watch_with(Exporter::every(15), world, 10, |time, world| {
            if time == -120 {
                fault(world);
            }
            world.set_writes(match time {
                ..-300 => 20.0,
                0 => 30_000.0,
                _ => 0.0,
            });
        });
        for scrape in scrapes.iter().filter(|scrape| scrape.time > 30) {
            assert_eq!(time_to_loss(scrape), Some(0), "at {}", scrape.time);
            assert!(scrape.topic().notes.retention_headroom.unwrap().left <= 0);
            assert_says(scrape, &["At any moment: retention.bytes has reached"], &["6 days"]);
        }
    }
}

#[test]
fn the_advised_retention_gains_a_day_and_no_more() {
    const DAY: f64 = 86_400.0;
    let world = World { settings: limited("delete", "604800000", "-1", "false"), ..World::new(1, 1) };
    let scrapes = watch_with(Exporter::every(15), world, 10, at_onset(|world| world.set_capacity(14.6)));
    let forecast = scrapes.last().unwrap().topic().notes.loss_forecast.clone().unwrap();
    let days = |millis: i64| millis as f64 / 1000.0 / DAY;
    // It loses 27% of a day each day.
    assert!((days(forecast.deadline.left) - 7.0 / 0.27).abs() < 1.0, "{forecast:?}");
    assert!((days(forecast.enough_time.unwrap()) - 7.27).abs() < 0.02, "{forecast:?}");
}

#[test]
fn deleted_records_that_stay_on_the_disk_do_not_make_the_others_look_larger() {
    for is_seen_from_the_start in [true, false] {
        let world = World { retained: None, purges: true, keeps_segments: true, ..limited_by_size() };
        let scrapes = watch_with(Exporter::every(15), world, 3, |time, world| {
            world.scraped = is_seen_from_the_start || time > -300;
            at_onset(World::stop_consumers)(time, world);
        });
        for lag in scrapes.iter().map(Scrape::topic) {
            assert!(lag.lag_bytes.is_none() || lag.lag_bytes == lag.lag_sum().map(|lag| 100 * lag), "{lag:?}");
        }
        assert!(scrapes.iter().all(|scrape| time_to_loss(scrape).is_none_or(|left| left > 300)));
        assert!(scrapes.last().unwrap().topic().lag_bytes.is_some());
    }
}

/// The two kinds of group whose commits each have their own clock.
fn with_a_clock_for_each_commit() -> [World; 2] {
    [World { uses_assign: true, ..World::new(2, 2) }, World { group_type: GroupType::Consumer, ..World::new(2, 2) }]
}

#[test]
fn the_countdown_is_that_of_the_partition_whose_commit_is_oldest() {
    for world in with_a_clock_for_each_commit() {
        let scrapes = watch_with(Exporter::every(15), world, 25, |time, world| match time {
            0 => world.logs[1].writes = 0.0,
            600 => world.stop_consumers(),
            _ => {}
        });
        for scrape in scrapes.iter().filter(|scrape| scrape.time > 600) {
            let left = scrape.group().offsets_expire_in.unwrap() / 1000;
            assert!((0..=30).contains(&(OFFSETS_RETENTION + 5 - scrape.time - left)), "{left} at {}", scrape.time);
        }
    }
}

#[test]
fn a_reset_does_not_restart_the_clock_of_a_classic_group() {
    let scrapes = watch(20, |time, world| match time {
        0 => world.stop_consumers(),
        600 => world.logs[0].commit = Some(world.logs[0].end()),
        _ => {}
    });
    let last = scrapes.last().unwrap();
    assert!(last.group().offsets_expire_in.unwrap() / 1000 <= OFFSETS_RETENTION - last.time);
}

#[test]
fn a_commit_that_outlives_its_time_was_sent_again_and_stops_counting() {
    let world = World { uses_assign: true, ..World::new(2, 2) };
    let scrapes = watch_with(Exporter::every(15), world, 60, at_onset(|world| world.logs[1].writes = 0.0));
    assert!(scrapes.last().unwrap().group().offsets_expire_in.unwrap() / 1000 > OFFSETS_RETENTION - MINUTE);
}

#[test]
fn commits_that_expire_one_by_one_are_called_expired_though_the_last_had_nothing_unread() {
    for world in with_a_clock_for_each_commit() {
        let scrapes = watch_with(Exporter::every(15), world, 60, |time, world| match time {
            0 => world.stop(0),
            600 => world.logs[1].writes = 0.0,
            700 => world.stop_consumers(),
            OFFSETS_RETENTION => world.logs[0].commit = None,
            2500 => world.group_exists = false,
            _ => {}
        });
        for scrape in scrapes.iter().filter(|scrape| scrape.time > OFFSETS_RETENTION) {
            let verdict = scrape.group().verdict;
            assert_eq!(verdict.cause, Some(Cause::OffsetsExpired), "at {}:\n{}", scrape.time, scrape.text());
            assert_eq!(verdict.alert.map(|alert| alert.level), Some(Level::Notify));
            assert_eq!(scrape.topic().events.counts().vanished, 1);
        }
    }
}

fn has(scrape: &Scrape, level: Level, problem: Problem) -> bool {
    scrape.topic().alerts().any(|alert| alert == Alert { level, problem })
}

#[test]
fn a_loss_pages_an_hour_before_or_when_three_quarters_of_a_long_retention_are_used_up() {
    for (retention, pages_from) in [(90 * MINUTE, 30 * MINUTE), (320 * MINUTE, 240 * MINUTE)] {
        let settings = limited("delete", &(1000 * retention).to_string(), "-1", "false");
        let world = World { settings, retained_for: Some(retention), ..World::new(1, 1) };
        let stuck = at_onset(|world| world.set_capacity(0.0));
        for scrape in watch_with(Exporter::every(30), world, pages_from / MINUTE + 5, stuck) {
            let pages = has(&scrape, Level::Page, Problem::DataExpiring);
            let is_close = (scrape.time - pages_from).abs() < MINUTE;
            assert!(is_close || pages == (scrape.time > pages_from), "at {} of {retention}", scrape.time);
        }
    }
}

#[test]
fn on_a_topic_that_keeps_an_hour_a_healthy_pause_pages_nobody() {
    let job = World { commit_every: Some(200), uses_assign: true, ..World::new(1, 1) };
    let deployment = |time: i64, world: &mut World| match time {
        0 => world.stop_consumers(),
        90 => world.start_consumers(ONSET + time),
        _ => {}
    };
    for world in [job, World::new(1, 1)] {
        let scrapes = watch_with(Exporter::every(15), world, 10, deployment);
        assert!(scrapes.iter().any(|scrape| scrape.topic().notes.loss_forecast.is_some()));
        assert!(!scrapes.iter().any(|scrape| has(scrape, Level::Page, Problem::DataExpiring)));
    }
}

#[test]
fn a_reset_restarts_the_countdown_where_each_commit_has_its_own_clock() {
    let world = World { group_type: GroupType::Consumer, signs_commits: true, ..World::new(1, 1) };
    let scrapes = watch_with(Exporter::every(15), world, 21, |time, world| match time {
        0 => world.stop_consumers(),
        1200 => world.logs[0].jump_to(5),
        _ => {}
    });
    let left = |scrape: &Scrape| scrape.group().offsets_expire_in.unwrap() / 1000;
    let just_stopped = scrapes.iter().find(|scrape| scrape.time > MINUTE).unwrap();
    assert!((left(scrapes.last().unwrap()) - left(just_stopped)).abs() < MINUTE);
}

#[test]
fn commits_that_are_about_to_expire_notify_only_if_records_wait() {
    for writes in [0.0, 20.0] {
        let scrapes = watch(5, |time, world| match time {
            -60 => world.set_writes(writes),
            0 => world.stop_consumers(),
            _ => {}
        });
        let last = scrapes.last().unwrap();
        assert!(last.group().offsets_expire_in.is_some());
        assert_eq!(has(last, Level::Notify, Problem::OffsetsExpiring), writes > 0.0);
    }
}
