//! Holds estimates against the truth, on a topic with too many moving commits to search for each.

use std::collections::HashMap;

use super::Siblings;
use crate::assess::{History, Watched, measure};
use crate::config::Rules;
use crate::model::{
    Age, Broker, Commit, Description, Group, GroupType, Millis, Moment, NEWEST_RECORD, Now, Partition, Snapshot,
    Stamped, Timestamp, Topic, TopicCommits,
};

const START: Timestamp = 1_800_000_000_000;
const PARTITIONS: usize = 12;
const GROUPS: usize = 12;
const SCRAPE_EVERY: i64 = 15;

/// The stamps of one partition's records, and its end after each second.
#[derive(Default)]
struct Log {
    stamps: Vec<Timestamp>,
    ends: Vec<i64>,
}

impl Log {
    fn lookup(&self, at: Timestamp) -> Option<Stamped> {
        let at = if at == NEWEST_RECORD { *self.stamps.iter().max()? } else { at };
        let offset = self.stamps.iter().position(|&stamp| stamp >= at)?;
        Some(Stamped { offset: offset as i64, stamp: self.stamps[offset] })
    }
}

/// Each group commits every five seconds, and every fourth is a minute late.
fn commit(log: &Log, group: usize, second: i64) -> i64 {
    let committed_at = second - (second + group as i64) % 5;
    log.ends[(committed_at - if group % 4 == 3 { 60 } else { 0 }) as usize]
}

fn snapshot(logs: &[Log], second: i64) -> Snapshot {
    let partition =
        |log: &Log| Partition { start: Some(0), end: log.ends.last().copied(), ..Partition::new(1, None, 1, 1) };
    let group = |number: usize| {
        let commits =
            logs.iter().zip(0..).filter_map(|(log, index)| Commit::new(index, commit(log, number, second), true));
        Group {
            name: format!("g{number:02}").into(),
            description: Some(Description::empty(GroupType::Classic)),
            commits: Some(vec![TopicCommits { topic: "t".into(), commits: commits.collect() }]),
            ..Group::default()
        }
    };
    Snapshot {
        brokers: vec![Broker::new(1, "a", 1)],
        topics: vec![Topic::new("t".into(), logs.iter().map(partition).collect())],
        groups: (0..GROUPS).map(group).collect(),
        ..Snapshot::default()
    }
}

/// Makes the lookups that are needed, and none to spare. Returns the times that they asked for.
fn look_up(history: &mut History, logs: &[Log], now: Timestamp) -> Vec<Timestamp> {
    let (topic, mut asked) = (history.topics().next().unwrap(), Vec::new());
    let mut checks = topic.stamp_checks(now);
    while let Some(check) = checks.pop() {
        checks.extend(topic.learn_check(check, logs[check.partition].lookup(check.at), now));
        asked.push(check.at);
    }
    topic.apply_arrivals();
    for (known, log) in topic.logs.iter_mut().zip(logs) {
        while let Some(lookup) = known.next_lookup(&Siblings::default()) {
            known.learn_lookup(lookup, log.lookup(lookup.at), now);
            asked.push(lookup.at);
        }
    }
    asked
}

struct Scrape {
    lookups: Vec<Timestamp>,
    /// Of each group's worst partition: what is shown, and the truth.
    ages: Vec<(Age, Millis)>,
}

/// `stamped_before` says by how much a partition's stamps precede their arrival, in a given second.
fn watch(seed: u64, stamped_before: impl Fn(usize, i64) -> Millis) -> Vec<Scrape> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut logs: Vec<Log> = (0..PARTITIONS).map(|_| Log::default()).collect();
    let (mut history, mut scrapes) = (History::new(Watched::default()), Vec::new());
    for second in 0..400 {
        for (number, log) in logs.iter_mut().enumerate() {
            let count = random.i64(1..=3) * if (second / 20 + number as i64) % 5 == 0 { 4 } else { 1 };
            let first = START + 1000 * second - stamped_before(number, second);
            log.stamps.extend((0..count).map(|index| first + 1000 * index / count));
            log.ends.push(log.stamps.len() as i64);
        }
        if second < 100 || second % SCRAPE_EVERY != 0 {
            continue;
        }
        let now = Now { moment: Moment(1000 * second), wall: START + 1000 * (second + 1) + random.i64(0..500) };
        let mut report = measure(snapshot(&logs, second), &Rules::default());
        history.observe(&mut report, &HashMap::new(), now);
        let lookups = look_up(&mut history, &logs, now.wall);
        history.judge(&mut report);
        let ages = report.groups.iter().enumerate().filter_map(|(number, group)| {
            let oldest = logs.iter().filter_map(|log| log.stamps.get(commit(log, number, second) as usize)).min()?;
            let of_all =
                |part: fn(Age) -> Millis| group.topics[0].partitions.iter().map(|it| part(it.age().unwrap())).max();
            let age =
                Age { likely: of_all(|it| it.likely)?, least: of_all(|it| it.least)?, most: of_all(|it| it.most)? };
            Some((age, now.wall - oldest))
        });
        scrapes.push(Scrape { lookups, ages: ages.collect() });
    }
    scrapes
}

fn assert_within_bounds(scrapes: &[Scrape], case: &str) {
    for (index, (age, truth)) in
        scrapes.iter().enumerate().flat_map(|(index, it)| it.ages.iter().map(move |it| (index, it)))
    {
        assert!((age.least..=age.most).contains(truth), "{case}, scrape {index}: {truth} is not in {age:?}");
    }
}

#[test]
fn estimates_are_close_and_cost_one_lookup_for_a_topic() {
    let (mut right, mut all) = (0, 0);
    for seed in 0..20 {
        let scrapes = watch(seed, |_, _| 0);
        assert_within_bounds(&scrapes, &format!("seed {seed}"));
        assert!(scrapes[0].ages.iter().all(|(age, truth)| (age.likely - truth).abs() <= Age::tolerance(*truth)));
        for Scrape { lookups, ages } in &scrapes[6..] {
            assert!(lookups.len() <= 2, "seed {seed}: {lookups:?}");
            right += ages.iter().filter(|(age, truth)| (age.likely - truth).abs() <= 1000).count();
            all += ages.len();
        }
    }
    assert!(100 * right >= 90 * all, "{right} of {all} are within a second");
}

#[test]
fn no_search_goes_back_to_the_start_of_the_log_after_the_first_scrape() {
    for seed in 0..20 {
        let scrapes = watch(seed, |_, _| 0);
        assert!(scrapes[0].lookups.contains(&0));
        assert!(scrapes[1..].iter().all(|scrape| !scrape.lookups.contains(&0)), "seed {seed}");
    }
}

#[test]
fn a_backfill_is_not_taken_for_fresh_records() {
    const DAY: Millis = 86_400_000;
    for seed in 0..5 {
        assert_within_bounds(&watch(seed, |_, _| DAY), "all partitions");
        assert_within_bounds(&watch(seed, |partition, _| if partition == 7 { DAY } else { 0 }), "one partition");
        assert_within_bounds(&watch(seed, |_, second| if second < 200 { DAY } else { 0 }), "until it catches up");
        assert_within_bounds(&watch(seed, |_, _| 8000), "a slow producer");
    }
}
