//! What `explain` says and advises as an incident goes on.

use super::{
    Exporter, Fault, MINUTE, Script, World, assert_called, assert_no_alarm, assert_says, at_onset, crash_loop, watch,
    watch_with,
};
use lagscope::export::words::count;
use lagscope::model::{Cause, Status};

#[test]
fn a_crash_loop_names_its_record_and_its_joins_and_is_never_taken_for_a_dead_or_slow_group() {
    let exceeds_poll_interval = |time: i64, world: &mut World| {
        world.logs[0].stuck = time >= 0;
        match time % 30 {
            20 if time > 0 => world.consumers[0].joined = false,
            29 if time > 0 => world.start(0, time),
            _ => {}
        }
    };
    let scripts: [Script; 3] =
        [Box::new(crash_loop(20, true)), Box::new(crash_loop(20, false)), Box::new(exceeds_poll_interval)];
    for script in scripts {
        let scrapes = watch_with(Exporter::every(15), World::new(1, 1), 8, script);
        for scrape in assert_called(&scrapes, 3 * MINUTE, Status::Err, Cause::CrashLoop) {
            assert_says(
                scrape,
                &[
                    &format!("offset {} of orders-0", count(scrape.topic().partitions[0].commit().unwrap())),
                    "Members have joined at least",
                    "max.poll.interval.ms",
                ],
                &[],
            );
            assert_eq!(scrape.topic().partitions[0].status, Some(Status::Stop));
        }
        for scrape in &scrapes {
            assert_says(scrape, &[], &["Add consumers", "delete the group", "Start the application", "start it"]);
        }
        let last = scrapes.last().unwrap();
        assert!((14..=24).contains(&last.topic().notes.incident.as_ref().unwrap().joins));
        assert!(last.group().member_events.counts().member_changes >= 28);
    }
}

#[test]
fn a_consumer_that_exits_looks_stopped_from_the_first() {
    let scrapes = watch(10, at_onset(World::stop_consumers));
    for scrape in scrapes.iter().filter(|scrape| scrape.time > 0) {
        let headline =
            if scrape.is_alarm() { "has stopped: no consumer is running" } else { "is OK for now, but looks stopped" };
        assert_says(scrape, &[headline, "2 members left"], &["Add consumers", "slowed", "delete the group"]);
    }
    assert_says(scrapes.last().unwrap(), &["wrote 40/s and it read 0/s", "The problem started 9 min 45 s ago"], &[]);
}

#[test]
fn a_long_surge_keeps_its_earlier_rate_and_is_told_whether_more_consumers_can_help() {
    for (partitions, members, advice) in [
        (2, 1, "Run 2 consumers"),
        (2, 2, "More consumers cannot help, since each partition has its own"),
        (2, 5, "More consumers cannot help, since 3 members are idle"),
    ] {
        let surge = at_onset(|world| {
            world.set_capacity(50.0);
            world.set_writes(100.0);
        });
        let scrapes = watch_with(Exporter::every(15), World::new(partitions, members), 30, surge);
        for scrape in assert_called(&scrapes, 3 * MINUTE, Status::Warn, Cause::ProducerSurge) {
            assert_says(scrape, &["writes went from 40/s to 200/s", advice], &[]);
        }
    }
}

#[test]
fn every_stuck_member_and_partition_is_named() {
    let stuck = at_onset(|world| (world.logs[4].stuck, world.logs[7].stuck) = (true, true));
    let scrapes = watch_with(Exporter::every(15), World::new(12, 2), 10, stuck);
    for scrape in assert_called(&scrapes, 3 * MINUTE, Status::Err, Cause::StuckMember) {
        let step = scrape.explanation().next_step;
        assert!(
            ["client-0 on", "client-1 on", "orders-4", "orders-7"].iter().all(|part| step.contains(part)),
            "{step}"
        );
    }
}

#[test]
fn one_stuck_partition_is_named_before_the_page_and_after_it() {
    for (uses_assign, early, late) in [
        (true, "looks stopped on orders-3: it has no members", "has stopped committing on orders-3;"),
        (
            false,
            "has not committed lately on orders-3",
            "is stuck: a member is alive but no longer commits on orders-3",
        ),
    ] {
        let world = World { uses_assign, ..World::new(6, 1) };
        let scrapes = watch_with(Exporter::every(15), world, 10, at_onset(|world| world.logs[3].stuck = true));
        let late_enough = scrapes.iter().filter(|scrape| scrape.time >= MINUTE);
        let (paged, suspected): (Vec<_>, Vec<_>) = late_enough.partition(|scrape| scrape.is_alarm());
        for (scrapes, headline) in [(suspected, early), (paged, late)] {
            assert!(!scrapes.is_empty(), "{headline}");
            for scrape in scrapes {
                assert_says(scrape, &[headline, "On 1 of its 6 partitions (orders-3)"], &[]);
            }
        }
    }
}

#[test]
fn a_consumer_that_uses_assign_and_stops_may_be_stuck_or_gone() {
    let world = World { uses_assign: true, ..World::new(2, 1) };
    let scrapes = watch_with(Exporter::every(15), world, 10, at_onset(|world| world.set_capacity(0.0)));
    for scrape in assert_called(&scrapes, 3 * MINUTE, Status::Err, Cause::NoMembers) {
        assert_says(
            scrape,
            &["never had members, so it may be stuck or gone"],
            &["no consumer is running", "Start the"],
        );
        assert_eq!(scrape.group().member_events.counts().member_changes, 0);
    }
}

#[test]
fn a_short_look_at_a_group_that_commits_every_minute_gives_no_advice() {
    for start in 200..260 {
        let world = World { commit_every: Some(60), ..World::new(2, 2) };
        let scrapes = Exporter::every(1).watch(world, start + 13, |time, world| world.scraped = time >= start);
        assert_no_alarm(&scrapes);
        let last = scrapes.last().unwrap();
        assert!(last.explanation().next_step.starts_with("None"), "{}", last.text());
        let young = last.group().max_age < Some(10_000);
        assert_says(last, if young { &[] } else { &["too early to tell"] }, &["stuck", "falling behind", "growing"]);
    }
}

#[test]
fn a_group_that_is_steadily_late_is_called_that() {
    let mut world = World::new(2, 2);
    world.set_capacity(20.0);
    world.logs.iter_mut().for_each(|log| (-600..0).for_each(|second| log.append(20, second)));
    let scrapes = Exporter::every(15).watch(world, 20 * MINUTE, |_, _| {});
    assert_no_alarm(&scrapes);
    let (watching, judged): (Vec<_>, Vec<_>) = scrapes.iter().partition(|scrape| scrape.group().verdict.watching);
    assert!((5 * MINUTE..7 * MINUTE).contains(&watching.last().unwrap().time));
    judged.into_iter().for_each(|scrape| assert_says(scrape, &["is steadily 10 min late"], &["None is needed"]));
}

#[test]
fn a_group_that_cannot_be_read_is_not_called_fine() {
    let last = watch(1, at_onset(|world| world.kafka_up = false)).pop().unwrap();
    assert_says(&last, &["cannot be read, so its lag is unknown"], &["fine", "no trouble"]);
}

#[test]
fn a_headline_never_contradicts_its_badge() {
    let faults: [Fault; 5] = [
        World::stop_consumers,
        World::add_partition,
        |world| world.logs[0].stuck = true,
        |world| world.set_capacity(6.0),
        |world| world.in_transaction = true,
    ];
    for fault in faults {
        for scrape in watch(10, at_onset(fault)) {
            let summary = scrape.explanation().summary;
            let says_ok = ["is keeping up", "nothing left to read", "is OK for now", "only just behind"]
                .iter()
                .any(|part| summary.contains(part));
            assert_eq!(says_ok, scrape.group().verdict.status == Some(Status::Ok), "{summary}");
        }
    }
}
