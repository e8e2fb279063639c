//! Status and cause over time, for healthy groups and for each kind of trouble.

use super::{
    Exporter, Fault, MINUTE, ONSET, Script, World, assert_called, assert_no_alarm, assert_says, at_onset, crash_loop,
    watch, watch_with,
};
use lagscope::model::{Cause, Level, Problem, Status};

const INTERVALS: [i64; 3] = [5, 15, 60];

/// One record every ten minutes, and one just after the onset.
fn quiet(time: i64, world: &mut World) {
    world.set_writes(f64::from(time.rem_euclid(10 * MINUTE) == 1));
}

#[test]
fn healthy_patterns_raise_no_alarm() {
    let checkpoints =
        |every: i64| move |_, world: &mut World| (world.commit_every, world.uses_assign) = (Some(every), true);
    let deployment = |commit_every: i64| {
        move |time, world: &mut World| match time {
            0 => world.stop_consumers(),
            90 => world.start_consumers(ONSET + time),
            _ => world.commit_every = Some(commit_every),
        }
    };
    let patterns: [(&str, Script); 11] = [
        ("steady", Box::new(|_, _| {})),
        ("5 minute checkpoints", Box::new(checkpoints(5 * MINUTE))),
        ("10 minute checkpoints", Box::new(checkpoints(10 * MINUTE + 13))),
        ("quiet topic", Box::new(quiet)),
        (
            "short bursts",
            Box::new(|time, world| {
                world.set_capacity(80.0);
                world.set_writes(if time % 170 == 0 { 4500.0 } else { 2.0 });
            }),
        ),
        (
            "a burst of 90 s that takes long to read",
            Box::new(|time, world| {
                world.set_capacity(25.0);
                world.set_writes(if (0..90).contains(&time) { 60.0 } else { 20.0 });
            }),
        ),
        ("ramp", Box::new(|time, world| world.set_writes(1.0 + (time + ONSET) as f64 / 30.0))),
        ("90 s deployment", Box::new(deployment(5))),
        ("90 s deployment, with commits every minute", Box::new(deployment(60))),
        (
            "catching up",
            Box::new(|time, world| {
                world.set_capacity(30.0);
                world.set_writes(if time == -ONSET { 24_000.0 } else { 20.0 });
            }),
        ),
        (
            "an outage of Kafka",
            Box::new(|time, world| {
                world.kafka_up = !(0..600).contains(&time);
                // The consumer reconnects after the exporter does.
                world.consumers.iter_mut().for_each(|consumer| consumer.working = !(-20..640).contains(&time));
            }),
        ),
    ];
    for (name, script) in &patterns {
        for interval in INTERVALS {
            println!("{name}, scraped every {interval} s");
            let scrapes = watch_with(Exporter::every(interval), World::new(2, 2), 60, script);
            assert_no_alarm(&scrapes);
            for scrape in scrapes.iter().filter(|scrape| scrape.time > 0) {
                assert_eq!(scrape.group().verdict.status.is_some(), scrape.report.kafka_up(), "{}", scrape.time);
            }
        }
    }
}

#[test]
fn trouble_is_called_in_time_by_one_cause_and_stays_called() {
    let busy = |first: f64, second: f64| {
        at_onset(move |world| {
            world.set_capacity(40.0);
            (world.logs[0].writes, world.logs[1].writes) = (first, second);
        })
    };
    let (err, warn) = (Status::Err, Status::Warn);
    let patterns: [(&str, Script, i64, Status, Cause); 15] = [
        ("dead", Box::new(at_onset(World::stop_consumers)), 3, err, Cause::NoMembers),
        ("stuck", Box::new(at_onset(|world| world.logs[0].stuck = true)), 3, err, Cause::StuckMember),
        ("rebalancing", Box::new(at_onset(|world| world.rebalancing = true)), 3, err, Cause::Rebalancing),
        ("a poison record", Box::new(crash_loop(20, true)), 3, err, Cause::CrashLoop),
        ("a hard crash", Box::new(crash_loop(20, false)), 3, err, Cause::CrashLoop),
        ("crashes in step with the scrapes", Box::new(crash_loop(30, true)), 3, err, Cause::CrashLoop),
        ("a new partition", Box::new(at_onset(World::add_partition)), 3, err, Cause::UnassignedPartition),
        ("10% too slow", Box::new(at_onset(|world| world.set_capacity(18.0))), 6, warn, Cause::ConsumerSlowdown),
        ("25% too slow", Box::new(at_onset(|world| world.set_capacity(15.0))), 3, warn, Cause::ConsumerSlowdown),
        ("70% too slow", Box::new(at_onset(|world| world.set_capacity(6.0))), 3, warn, Cause::ConsumerSlowdown),
        ("one slow member", Box::new(at_onset(|world| world.consumers[0].capacity = 10.0)), 3, warn, Cause::SlowMember),
        ("surge", Box::new(busy(100.0, 100.0)), 3, warn, Cause::ProducerSurge),
        ("hot partition", Box::new(busy(100.0, 20.0)), 3, warn, Cause::HotPartition),
        ("open transaction", Box::new(at_onset(|world| world.in_transaction = true)), 3, warn, Cause::OpenTransaction),
        (
            "a commit past the end",
            Box::new(at_onset(|world| world.logs[0].jump_to(1 << 40))),
            1,
            warn,
            Cause::CommitPastEnd,
        ),
    ];
    for (name, script, minutes, status, cause) in &patterns {
        for interval in INTERVALS {
            println!("{name}, scraped every {interval} s");
            let scrapes = watch_with(Exporter::every(interval), World::new(2, 2), 40, script);
            let deadline = minutes * MINUTE * if interval > 15 { 3 } else { 1 };
            let called = assert_called(&scrapes, deadline, *status, *cause);
            let level = if *status == err { Level::Page } else { Level::Notify };
            assert!(
                called
                    .iter()
                    .all(|it| it.topic().notes.catch_up.is_none() && it.group().verdict.alert.unwrap().level == level)
            );
        }
    }
}

#[test]
fn the_deadlines_hold_after_two_minutes_of_watching_whenever_the_trouble_starts() {
    let faults: [(Fault, Status, Cause); 2] = [
        (World::stop_consumers, Status::Err, Cause::NoMembers),
        (|world| world.set_capacity(15.0), Status::Warn, Cause::ConsumerSlowdown),
    ];
    for (fault, status, cause) in faults {
        for onset in 2 * MINUTE..2 * MINUTE + 15 {
            for commit_every in [1, 4, 5, 7] {
                let world = World { commit_every: Some(commit_every), ..World::new(2, 2) };
                let mut scrapes =
                    Exporter::every(15).watch(world, 10 * MINUTE, |time, world| at_onset(fault)(time - onset, world));
                scrapes.iter_mut().for_each(|scrape| scrape.time -= onset);
                assert_called(&scrapes, 3 * MINUTE, status, cause);
            }
        }
    }
}

#[test]
fn a_crash_loop_that_gets_past_a_record_now_and_then_keeps_its_cause() {
    let scrapes = watch_with(Exporter::every(15), World::new(3, 1), 20, |time, world| {
        crash_loop(20, true)(time, world);
        world.set_capacity(if time < 0 { 1000.0 } else { 100.0 });
        if time == 400 {
            world.logs[0].position += 1.0;
        }
    });
    let causes: Vec<_> = scrapes.iter().skip_while(|it| !it.is_alarm()).map(|it| it.group().verdict.cause).collect();
    assert!(causes.len() > 60 && causes.iter().all(|&cause| cause == Some(Cause::CrashLoop)), "{causes:?}");
}

#[test]
fn a_consumer_that_dies_on_a_quiet_topic_is_called_once_a_record_waits() {
    let scrapes = watch(20, |time, world| {
        quiet(time, world);
        at_onset(World::stop_consumers)(time, world);
    });
    assert_called(&scrapes, 6 * MINUTE, Status::Err, Cause::NoMembers);
}

#[test]
fn a_slow_consumer_that_takes_its_partitions_in_turn_is_not_stuck() {
    // With our clock far behind, no age is known.
    for clock_error in [0, -7200] {
        let world = World { reads_in_turn: true, prefetch: 3000, clock_error, ..World::new(4, 1) };
        let scrapes = watch_with(Exporter::every(15), world, 40, at_onset(|world| world.set_capacity(24.0)));
        assert_called(&scrapes, 3 * MINUTE, Status::Warn, Cause::ConsumerSlowdown);
    }
}

#[test]
fn one_small_partition_that_falls_behind_is_found_among_busy_ones() {
    let mut world = World::new(2, 2);
    (world.logs[0].writes, world.logs[1].writes) = (5.0, 900.0);
    let scrapes = watch_with(Exporter::every(15), world, 20, at_onset(|world| world.consumers[0].capacity = 2.0));
    let called = &scrapes[scrapes.iter().position(|scrape| scrape.is_alarm()).unwrap()..];
    assert!(called[0].time < 5 * MINUTE && called.iter().all(|scrape| scrape.topic().partitions[0].in_trouble()));
}

#[test]
fn an_outage_changes_neither_status_nor_cause_nor_onset() {
    for freeze in [30, 45, 600] {
        let scrapes = watch(30, |time, world| {
            at_onset(|world| world.set_capacity(6.0))(time, world);
            world.kafka_up = !(300..300 + freeze).contains(&time);
        });
        let called = assert_called(&scrapes, 3 * MINUTE, Status::Warn, Cause::ConsumerSlowdown);
        let (seen, blind): (Vec<_>, Vec<_>) = called.iter().partition(|scrape| scrape.report.kafka_up());
        assert!(!blind.is_empty() && blind.iter().all(|scrape| scrape.group().verdict == Default::default()));
        let onset = seen[0].topic().notes.incident.as_ref().unwrap().onset.unwrap();
        assert!((onset.0 / 1000 - ONSET).abs() <= 15, "{onset:?}");
        for scrape in seen {
            assert_eq!(scrape.topic().notes.incident.as_ref().unwrap().onset, Some(onset));
            assert_says(scrape, &["writes stayed at 40/s and reads went from 40/s to 12/s"], &[]);
        }
    }
}

#[test]
fn a_gap_between_scrapes_erases_no_trend() {
    // It has been called before the gap, or begins within it.
    for gap in [300..1200, -60..900] {
        let scrapes = watch(30, |time, world| {
            at_onset(|world| world.set_capacity(10.0))(time, world);
            world.scraped = !gap.contains(&time);
        });
        assert!(
            scrapes
                .iter()
                .filter(|scrape| scrape.time >= gap.end)
                .all(|it| it.group().verdict.status != Some(Status::Ok))
        );
        let last = scrapes.last().unwrap();
        assert_eq!(last.group().verdict.cause, Some(Cause::ConsumerSlowdown), "{gap:?}: {}", last.text());
    }
}

#[test]
fn a_suspended_exporter_or_a_step_of_its_clock_changes_nothing() {
    for step in [150, 7200, -7200] {
        let scrapes = watch(30, |time, world| {
            world.commit_every = Some(12);
            world.clock_error = if time >= 0 { step } else { 0 };
            world.scraped = !(600..780).contains(&time);
        });
        for scrape in scrapes.iter().filter(|scrape| scrape.time > -MINUTE) {
            assert_eq!(
                (scrape.group().verdict.status, scrape.report.topics[0].silent),
                (Some(Status::Ok), Some(false))
            );
            assert_says(scrape, &["None is needed"], &[]);
        }
    }
}

#[test]
fn after_a_restart_without_saved_state_a_late_group_is_never_ok() {
    let faults: [(Fault, Status); 4] = [
        (World::stop_consumers, Status::Err),
        (|world| world.logs[0].stuck = true, Status::Err),
        (|world| world.set_capacity(6.0), Status::Warn),
        (|world| world.set_capacity(18.0), Status::Warn),
    ];
    for (fault, status) in faults {
        // In the middle of the incident, and as it begins.
        for restart in [25 * MINUTE, 0] {
            let scrapes = watch(50, |time, world| {
                at_onset(fault)(time, world);
                world.exporter_restarts = time == restart;
            });
            for scrape in scrapes.iter().filter(|it| it.time >= restart && it.group().max_age > Some(120_000)) {
                let verdict = scrape.group().verdict;
                assert!(verdict.watching || scrape.is_alarm(), "{verdict:?} after {} s", scrape.time);
                if status == Status::Warn {
                    assert_says(scrape, &[], &["stuck", "estart"]);
                }
            }
            assert_eq!(scrapes.last().unwrap().group().verdict.status, Some(status));
        }
    }
}

#[test]
fn an_incident_closes_only_when_the_lag_is_being_read() {
    let back = 10 * MINUTE;
    for (capacity, closes) in [(1000.0, Some(0..30)), (30.0, Some(100..180)), (20.0, None)] {
        let scrapes = watch(40, |time, world| match time {
            0 => world.stop_consumers(),
            _ if time == back => {
                world.set_capacity(capacity);
                world.start_consumers(ONSET + time);
            }
            _ => {}
        });
        let after: Vec<_> = scrapes.iter().filter(|scrape| scrape.time > back + 5).collect();
        let (recovering, recovered) = after.split_at(after.iter().take_while(|scrape| scrape.is_alarm()).count());
        for verdict in recovering.iter().map(|scrape| scrape.group().verdict) {
            assert_eq!((verdict.status, verdict.cause), (Some(Status::Warn), Some(Cause::NoMembers)));
            assert_eq!(
                verdict.alert.map(|alert| (alert.level, alert.problem)),
                Some((Level::Inform, Problem::Recovering))
            );
        }
        assert!(recovered.iter().all(|scrape| scrape.group().verdict.status == Some(Status::Ok)));
        assert_eq!(
            recovered.first().map(|first| closes.clone().unwrap().contains(&(first.time - back))),
            closes.map(|_| true)
        );
        recovered.first().into_iter().for_each(|first| assert_says(first, &["It recovered on orders after"], &[]));
    }
}

#[test]
fn a_rewind_is_called_at_once_counted_and_over_after_one_stall_timeout() {
    let rewind = at_onset(|world| {
        world.set_capacity(40.0);
        world.logs.iter_mut().for_each(|log| log.jump_to(log.end() - 15_000));
    });
    for interval in [5, 15] {
        let scrapes = watch_with(Exporter::every(interval), World::new(2, 2), 10, &rewind);
        let end = scrapes.iter().rposition(|scrape| scrape.is_alarm()).unwrap();
        assert_eq!(
            assert_called(&scrapes[..=end], interval, Status::Err, Cause::Rewound).len() as i64,
            2 * MINUTE / interval
        );
        assert_eq!(scrapes.last().unwrap().topic().events.counts().rewinds, 1);
    }
}

#[test]
fn a_step_back_at_a_new_coordinator_is_no_rewind_but_a_later_one_is() {
    let later = 5 * MINUTE;
    let scrapes = watch(6, |time, world| {
        world.set_capacity(21.0);
        world.coordinator = 1 + i32::from(time >= 0);
        if time == 0 || time == later {
            world.logs.iter_mut().for_each(|log| log.jump_to(log.position as i64 - 500));
        }
    });
    assert!(assert_called(&scrapes, later + 15, Status::Err, Cause::Rewound)[0].time >= later);
}

#[test]
fn a_failover_that_takes_back_the_last_commit_is_no_rewind_but_a_reset_during_it_is() {
    type Outage = fn(&mut World, bool);
    let leaderless: Outage = |world, is_on| (world.has_leaders, world.coordinator) = (!is_on, 2);
    let restart: Outage = |world, is_on| world.kafka_up = !is_on;
    for (outage, step_back, is_rewind) in [(leaderless, 300, false), (restart, 300, false), (restart, 5000, true)] {
        let scrapes = watch(3, |time, world| {
            if time > 0 {
                outage(world, time < 20);
                world.consumers.iter_mut().for_each(|consumer| consumer.working = time > 40);
            }
            if time == 1 {
                world.logs.iter_mut().for_each(|log| log.commit = log.commit.map(|commit| commit - step_back));
            }
        });
        assert_eq!(scrapes.iter().any(|scrape| scrape.is_alarm()), is_rewind, "{step_back}");
    }
}

#[test]
fn a_recreated_topic_is_no_rewind() {
    assert_no_alarm(&watch(5, at_onset(|world| *world = World { topic_id: Some(2), ..World::new(2, 2) })));
}

#[test]
fn a_stall_outlasts_a_log_that_gets_shorter() {
    let scrapes = watch(20, |time, world| match time {
        0 => world.stop_consumers(),
        600 => world.logs[0].truncate(30),
        _ => {}
    });
    assert_called(&scrapes, 3 * MINUTE, Status::Err, Cause::NoMembers);
}

#[test]
fn trouble_from_before_the_first_scrape_has_no_known_cause_or_onset() {
    let last = watch(0, |_, world| world.set_capacity(10.0)).pop().unwrap();
    assert_eq!((last.group().verdict.status, last.group().verdict.cause), (Some(Status::Warn), Some(Cause::Unknown)));
    assert_says(&last, &["before lagscope began to watch"], &[]);
}

#[test]
fn rules_move_the_verdict() {
    let first_alarm = |rules: &str| {
        let scrapes =
            watch_with(Exporter::every(5).with_rules(rules), World::new(2, 2), 30, at_onset(World::stop_consumers));
        assert!(scrapes.iter().all(|scrape| scrape.group().verdict.status.is_some()));
        scrapes.into_iter().find(|scrape| scrape.is_alarm()).map(|it| (it.time, it.group().verdict.status.unwrap()))
    };
    assert_eq!(first_alarm("[]"), Some((128, Status::Err)));
    assert_eq!(first_alarm("[{stall_after: 30s}]"), Some((38, Status::Err)));
    assert_eq!(first_alarm("[{stall_after: never}]"), None);
    assert_eq!(first_alarm("[{allowed_lag: 1000000}]"), None);
    assert_eq!(first_alarm("[{stall_after: never, max_lag_seconds: 600}]"), Some((603, Status::Warn)));
}

#[test]
fn the_catch_up_time_comes_true() {
    let speeds_up = 10 * MINUTE;
    let script = |time, world: &mut World| world.set_capacity(if (0..speeds_up).contains(&time) { 5.0 } else { 35.0 });
    // 15 a second behind for ten minutes, then 15 a second gained.
    let level = speeds_up + 10 * MINUTE;
    for interval in INTERVALS {
        for scrape in watch_with(Exporter::every(interval), World::new(2, 2), 18, script) {
            let (time, millis) = (scrape.time, scrape.topic().notes.catch_up);
            let predicted = millis.map(|millis| millis as f64 / 1000.0 / (level - time) as f64);
            assert!(
                predicted.is_none_or(|ratio| time > speeds_up && (0.8..1.2).contains(&ratio)),
                "{predicted:?} at {time}"
            );
            assert!(predicted.is_some() || time < speeds_up + 3 * MINUTE, "nothing at {time}");
        }
    }
}

#[test]
fn seconds_and_headroom_follow_a_dead_consumer_whatever_the_interval() {
    for interval in INTERVALS {
        let scrapes = watch_with(Exporter::every(interval), World::new(2, 2), 70, at_onset(World::stop_consumers));
        for scrape in scrapes.iter().filter(|scrape| scrape.time > 5) {
            let lag = scrape.topic();
            assert!((lag.max_age().unwrap() - 1000 * scrape.time).abs() <= 1000, "{lag:?} at {}", scrape.time);
            assert_eq!(
                (lag.notes.retention_headroom.map(|it| it.left), lag.age_uncertainty()),
                (lag.max_age().map(|age| 3_600_000 - age), None)
            );
        }
    }
}

#[test]
fn a_topic_is_silent_one_window_after_its_last_record() {
    let scrapes = watch_with(Exporter::every(5), World::new(2, 2), 12, |time, world| {
        world.set_writes(0.0);
        world.logs[1].writes = f64::from(!(0..600).contains(&time));
    });
    assert!(scrapes.iter().all(|scrape| scrape.report.topics[0].silent.is_some()));
    let silent: Vec<i64> =
        scrapes.iter().filter(|it| it.report.topics[0].silent == Some(true)).map(|it| it.time).collect();
    assert_eq!((silent[0], silent[silent.len() - 1]), (303, 598));
}

#[test]
fn one_stall_does_not_delay_the_page_for_the_next() {
    let scrapes =
        watch(20, |time, world| world.logs[0].stuck = (0..10 * MINUTE).contains(&time) || time >= 11 * MINUTE);
    let is_paging = |scrape: &super::Scrape| scrape.group().verdict.status == Some(Status::Err);
    assert!(scrapes.iter().any(|scrape| (10 * MINUTE..12 * MINUTE).contains(&scrape.time) && !is_paging(scrape)));
    assert!(scrapes.iter().filter(|scrape| scrape.time >= 14 * MINUTE).all(is_paging));
}

#[test]
fn a_dead_group_stays_stopped_however_often_it_is_shifted_in_a_night() {
    let scrapes = watch(90, |time, world| match time {
        0 => world.stop_consumers(),
        1.. if time % (20 * MINUTE) == 0 => {
            world.logs.iter_mut().for_each(|log| log.jump_to(log.commit.unwrap() + 300))
        }
        _ => {}
    });
    let last = assert_called(&scrapes, 3 * MINUTE, Status::Err, Cause::NoMembers).last().unwrap();
    assert_eq!(last.topic().events.counts().reset_offsets, 4 * 600);
}
