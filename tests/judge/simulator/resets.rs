//! People who reset the offsets of a group in trouble, in the ways that they really do.

use lagscope::model::{Cause, Ending, Level, Status};

use super::{Exporter, MINUTE, ONSET, Scrape, World, assert_called, assert_says, crash_loop, watch_with};

fn signing(partitions: usize) -> World {
    World { signs_commits: true, ..World::new(partitions, 1) }
}

fn reset_to_latest(world: &mut World) -> i64 {
    let skipped = world.logs.iter().map(|log| log.end() - log.commit.unwrap()).sum();
    world.logs.iter_mut().for_each(|log| log.jump_to(log.end()));
    skipped
}

fn counted(scrapes: &[Scrape]) -> i64 {
    scrapes.last().unwrap().topic().events.counts().reset_offsets
}

fn assert_pages_throughout(scrapes: &[Scrape]) {
    for scrape in assert_called(scrapes, 3 * MINUTE, Status::Err, Cause::NoMembers) {
        assert_eq!(scrape.group().verdict.alert.unwrap().level, Level::Page, "{}", scrape.time);
        assert_says(scrape, &[], &["joined"]);
    }
}

#[test]
fn an_undo_is_a_reset_too_although_it_restores_the_signature() {
    for is_forward in [true, false] {
        let (mut before, mut skipped) = (0, 0);
        let scrapes = watch_with(Exporter::every(15), signing(1), 10, |time, world| match time {
            0 => world.stop_consumers(),
            240 => {
                before = world.logs[0].commit.unwrap();
                if is_forward { skipped = reset_to_latest(world) } else { world.logs[0].jump_to(0) }
            }
            280 => {
                world.logs[0].jump_to(before);
                world.logs[0].is_signed = true;
            }
            _ => {}
        });
        assert_pages_throughout(&scrapes);
        assert_eq!(counted(&scrapes), skipped);
    }
}

#[test]
fn four_resets_in_a_row_are_no_consumer() {
    for uses_assign in [false, true] {
        let mut skipped = 0;
        let world = World { uses_assign, ..signing(2) };
        let scrapes = watch_with(Exporter::every(15), world, 12, |time, world| match time {
            0 => world.stop_consumers(),
            240 | 300 | 360 | 420 => skipped += reset_to_latest(world),
            _ => {}
        });
        assert_pages_throughout(&scrapes);
        assert_eq!(counted(&scrapes), skipped);
    }
}

#[test]
fn an_application_that_now_uses_assign_and_signs_nothing_is_soon_seen_to_read() {
    let scrapes = watch_with(Exporter::every(15), signing(2), 10, |time, world| match time {
        0 => world.stop_consumers(),
        240 => {
            world.uses_assign = true;
            world.signs_commits = false;
            world.start_consumers(ONSET + time);
        }
        _ => {}
    });
    assert!(scrapes.iter().all(|scrape| scrape.time < 7 * MINUTE || !scrape.is_alarm()));
}

#[test]
fn a_stop_a_reset_and_a_start_between_two_scrapes_are_counted_on_every_partition() {
    let mut skipped = 0;
    let scrapes = watch_with(Exporter::every(15), signing(2), 10, |time, world| match time {
        0 => {
            world.logs[1].writes = 6.0;
            world.set_capacity(8.0);
        }
        305 => {
            world.stop_consumers();
            skipped = reset_to_latest(world);
            world.set_capacity(1000.0);
            world.start_consumers(ONSET + time);
        }
        _ => {}
    });
    assert!((counted(&scrapes) - skipped).abs() < skipped / 20, "{} of {skipped}", counted(&scrapes));
    assert_eq!(scrapes.iter().find_map(|scrape| scrape.topic().notes.ending), Some(Ending::Reset));
}

#[test]
fn a_crash_loop_that_is_shifted_to_the_next_poison_record_is_still_a_crash_loop() {
    let crashing = crash_loop(20, true);
    let scrapes = watch_with(Exporter::every(15), signing(1), 10, |time, world| {
        crashing(time, world);
        if time == 305 {
            let next = world.logs[0].commit.unwrap() + 1;
            world.logs[0].jump_to(next);
        }
    });
    assert_called(&scrapes, 3 * MINUTE, Status::Err, Cause::CrashLoop);
    assert_eq!(counted(&scrapes), 1);
}
