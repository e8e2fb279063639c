//! Replays producers and consumers second by second, and judges them as the collector would.

use std::collections::HashMap;
use std::sync::Arc;

use super::{History, measure};
use crate::config::Rules;
use crate::model::{
    Broker, Cause, Commit, Description, FirstRecord, Group, GroupState, GroupType, Member, Millis, Partition, Report,
    Snapshot, Stamped, Status, Topic, TopicAccess, TopicCommits, TopicSettings,
};

const EPOCH: Millis = 1_800_000_000_000;
const MINUTE: i64 = 60;
/// When trouble starts, in seconds.
const TROUBLE: i64 = 30 * MINUTE + 7;
const INTERVALS: [i64; 3] = [5, 15, 60];

/// What happens in one second, on each of two partitions that have a member each.
#[derive(Clone, Copy)]
struct Second {
    produce: [f64; 2],
    capacity: [f64; 2],
    commit_every: i64,
    state: GroupState,
    rewind: i64,
    kafka_up: bool,
    in_transaction: bool,
    topic_id: u128,
    coordinator: i32,
}

const CALM: Second = Second {
    produce: [20.0; 2],
    capacity: [1000.0; 2],
    commit_every: 5,
    state: GroupState::Stable,
    rewind: 0,
    kafka_up: true,
    in_transaction: false,
    topic_id: 1,
    coordinator: 1,
};
const GONE: Second = Second { capacity: [0.0; 2], state: GroupState::Empty, ..CALM };

#[derive(Default)]
struct Log {
    stamps: Vec<Millis>,
    produced: f64,
    stable: i64,
    position: f64,
    commit: i64,
}

impl Log {
    fn lookup(&self, at: Millis) -> Option<Stamped> {
        let offset = self.stamps.partition_point(|&stamp| stamp < at);
        Some(Stamped { offset: offset as i64, stamp: *self.stamps.get(offset)? })
    }
}

/// Each scrape's time in seconds, and its report.
fn replay(rules: &str, interval: i64, length: i64, script: impl Fn(i64) -> Second) -> Vec<(i64, Report)> {
    let rules = Arc::new(Rules::from_yaml(rules));
    let mut history = History::new(Arc::clone(&rules));
    let mut logs = [Log::default(), Log::default()];
    let mut reports = Vec::new();
    for time in 0..length {
        let (second, now) = (script(time), EPOCH + 1000 * time);
        for (index, log) in logs.iter_mut().enumerate() {
            log.produced += second.produce[index];
            let count = log.produced as i64 - log.stamps.len() as i64;
            log.stamps.extend((0..count).map(|record| now - 1000 + 1000 * (record + 1) / count));
            log.stable = if second.in_transaction { log.stable } else { log.stamps.len() as i64 };
            log.position = (log.position + second.capacity[index]).min(log.stable as f64) - second.rewind as f64;
            // Out of step with the scrapes, so that lag is a sawtooth.
            if time % second.commit_every == 2 || second.rewind > 0 {
                log.commit = log.position as i64;
            }
        }
        if time % interval == 0 {
            let mut report = measure(snapshot(&logs, second), &rules);
            let access = TopicAccess { id: Some(second.topic_id), may_read: true, may_describe_settings: true };
            history.observe(&report, &HashMap::from([("orders".into(), access)]), now);
            if second.kafka_up {
                answer_questions(&mut history, &logs, now);
            }
            history.judge(&mut report);
            reports.push((time, report));
        }
    }
    reports
}

fn snapshot(logs: &[Log; 2], second: Second) -> Snapshot {
    if !second.kafka_up {
        return Snapshot { groups: vec![Group { name: "g".into(), ..Group::default() }], ..Snapshot::default() };
    }
    let member = |partition: i32| Member {
        id: format!("member-{partition}"),
        assignment: if second.state == GroupState::Stable {
            vec![("orders".into(), vec![partition])]
        } else {
            Vec::new()
        },
        ..Member::default()
    };
    let members = if second.state == GroupState::Empty { Vec::new() } else { vec![member(0), member(1)] };
    let commits = logs
        .iter()
        .zip(0..)
        .map(|(log, partition)| Commit { partition, offset: Some(log.commit), share_lag: None })
        .collect();
    let partitions =
        logs.iter().map(|log| Partition { start: Some(0), end: Some(log.stamps.len() as i64), ..Partition::default() });
    Snapshot {
        brokers: vec![Broker { id: 1, address: "a:1".into() }],
        topics: vec![Topic::new("orders".into(), partitions.collect())],
        groups: vec![Group {
            name: "g".into(),
            group_type: None,
            description: Some(Description::of_consumers(GroupType::Classic, second.state, members, Vec::new())),
            coordinator: Some(second.coordinator),
            commits: Some(vec![TopicCommits { topic: "orders".into(), commits }]),
        }],
        ..Snapshot::default()
    }
}

fn answer_questions(history: &mut History, logs: &[Log; 2], now: Millis) {
    let topic = history.topics().next().unwrap();
    if topic.wants_settings(now) {
        topic.learn_settings(Some(TopicSettings::parse(["delete", "3600000"])), now);
    }
    let window_start = topic.silence_lookup(now);
    for (known, log) in topic.logs.iter_mut().zip(logs) {
        known.learn_stable(log.stable);
        while let Some((at, _)) = known.next_lookup() {
            known.learn_lookup(at, log.lookup(at), now);
        }
        if let Some((offset, _)) = known.next_read() {
            known.learn_read(offset, Some(FirstRecord::Record { stamp: Some(log.stamps[offset as usize]) }), now);
        }
        if let Some(at) = window_start.filter(|&at| known.needs_silence_lookup(at)) {
            known.learn_silence(at, log.lookup(at));
        }
    }
}

fn after_trouble(second: Second) -> impl Fn(i64) -> Second {
    move |time| if time < TROUBLE { CALM } else { second }
}

/// One record every ten minutes, the fourth of them just after the trouble starts.
fn quiet(time: i64) -> [f64; 2] {
    [if time % (10 * MINUTE) == 8 { 1.0 } else { 0.0 }; 2]
}

fn alarm(report: &Report) -> bool {
    report.groups[0].status.is_some_and(|status| status != Status::Ok)
}

type Script = Box<dyn Fn(i64) -> Second>;

#[test]
fn healthy_patterns_raise_no_alarm() {
    let during = |seconds: i64, second: Second| {
        move |time| if (TROUBLE..TROUBLE + seconds).contains(&time) { second } else { CALM }
    };
    let patterns: [(&str, Script); 9] = [
        ("steady", Box::new(|_| CALM)),
        ("5 minute checkpoints", Box::new(|_| Second { commit_every: 5 * MINUTE, state: GroupState::Empty, ..CALM })),
        (
            "10 minute checkpoints",
            Box::new(|_| Second { commit_every: 10 * MINUTE + 13, state: GroupState::Empty, ..CALM }),
        ),
        ("quiet topic", Box::new(|time| Second { produce: quiet(time), ..CALM })),
        (
            "bursts",
            Box::new(|time| Second {
                produce: [if time % 170 == 0 { 4500.0 } else { 2.0 }; 2],
                capacity: [80.0; 2],
                ..CALM
            }),
        ),
        ("ramp", Box::new(|time| Second { produce: [1.0 + time as f64 / 30.0; 2], ..CALM })),
        ("90 s deployment", Box::new(during(90, GONE))),
        (
            "catching up",
            Box::new(|time| Second {
                produce: [if time == 0 { 30_000.0 } else { 20.0 }; 2],
                capacity: [30.0; 2],
                ..CALM
            }),
        ),
        (
            "an outage of Kafka",
            Box::new(|time| match time - TROUBLE {
                0..600 => Second { kafka_up: false, produce: [0.0; 2], ..GONE },
                // The consumer reconnects after the exporter does.
                -20..640 => Second { produce: [1.0; 2], ..GONE },
                _ => CALM,
            }),
        ),
    ];
    for (name, script) in &patterns {
        for interval in INTERVALS {
            for (time, report) in replay("[]", interval, 90 * MINUTE, script) {
                assert!(!alarm(&report), "{name}, scraped every {interval} s, at {time} s: {:?}", report.groups);
                assert_eq!(report.groups[0].status.is_some(), report.kafka_up());
            }
        }
    }
}

#[test]
fn trouble_is_called_within_six_minutes_by_its_cause_and_stays_called() {
    let slow = |capacity: [f64; 2]| Box::new(after_trouble(Second { capacity, ..CALM }));
    let busy = |produce: [f64; 2]| Box::new(after_trouble(Second { produce, capacity: [40.0; 2], ..CALM }));
    let stuck = |state: GroupState| Box::new(after_trouble(Second { state, ..GONE }));
    let patterns: [(&str, Script, Status, Cause); 10] = [
        ("dead", Box::new(after_trouble(GONE)), Status::Stop, Cause::NoMembers),
        ("stuck", stuck(GroupState::Stable), Status::Stall, Cause::StuckMember),
        ("rebalancing", stuck(GroupState::PreparingRebalance), Status::Stop, Cause::Rebalancing),
        (
            "dead on a quiet topic",
            Box::new(|time| Second { produce: quiet(time), ..after_trouble(GONE)(time) }),
            Status::Stop,
            Cause::NoMembers,
        ),
        ("10% too slow", slow([18.0; 2]), Status::Warn, Cause::ConsumerSlowdown),
        ("50% too slow", slow([10.0; 2]), Status::Warn, Cause::ConsumerSlowdown),
        ("one slow member", slow([10.0, 1000.0]), Status::Warn, Cause::SlowMember),
        ("surge", busy([100.0; 2]), Status::Warn, Cause::ProducerSurge),
        ("hot partition", busy([100.0, 20.0]), Status::Warn, Cause::HotPartition),
        (
            "open transaction",
            Box::new(after_trouble(Second { in_transaction: true, ..CALM })),
            Status::Warn,
            Cause::OpenTransaction,
        ),
    ];
    for (name, script, status, cause) in &patterns {
        for interval in INTERVALS {
            for (time, report) in replay("[]", interval, TROUBLE + 40 * MINUTE, script) {
                let lag = &report.groups[0].topics[0];
                let context = format!("{name}, scraped every {interval} s, {} s in", time - TROUBLE);
                if time < TROUBLE {
                    assert!(!alarm(&report), "{context}");
                } else if time >= TROUBLE + 6 * MINUTE - 7 {
                    assert_eq!((lag.partitions[0].status, lag.cause), (Some(*status), Some(*cause)), "{context}");
                    assert_eq!(lag.catch_up, None, "{context}");
                }
            }
        }
    }
}

#[test]
fn a_rewind_is_called_at_once_and_clears_after_one_patience() {
    let script = |time| Second { rewind: if time == TROUBLE { 20_000 } else { 0 }, capacity: [40.0; 2], ..CALM };
    for interval in INTERVALS {
        let reports = replay("[]", interval, TROUBLE + 10 * MINUTE, script);
        let alarms: Vec<_> = reports.iter().filter(|(_, report)| alarm(report)).collect();
        let (first, report) = alarms[0];
        assert!((TROUBLE..TROUBLE + interval).contains(first));
        assert_eq!(
            (report.groups[0].status, report.groups[0].topics[0].cause),
            (Some(Status::Err), Some(Cause::Rewound))
        );
        assert_eq!(alarms.len() as i64, 2 * MINUTE / interval);
    }
}

#[test]
fn a_step_back_at_a_new_coordinator_is_no_rewind_but_a_later_one_is() {
    let later = TROUBLE + 5 * MINUTE;
    let script = |time| Second {
        rewind: if time == TROUBLE || time == later { 500 } else { 0 },
        coordinator: 1 + i32::from(time >= TROUBLE),
        capacity: [21.0; 2],
        ..CALM
    };
    let reports = replay("[]", 15, later + MINUTE, script);
    let (first, report) = reports.iter().find(|(_, report)| alarm(report)).unwrap();
    assert!((later..later + 15).contains(first), "{first}");
    assert_eq!(report.groups[0].topics[0].cause, Some(Cause::Rewound));
}

#[test]
fn a_recreated_topic_is_no_rewind() {
    let script = |time| Second {
        rewind: if time == TROUBLE { 500 } else { 0 },
        topic_id: 1 + u128::from(time >= TROUBLE),
        capacity: [21.0; 2],
        ..CALM
    };
    assert!(!replay("[]", 15, TROUBLE + 5 * MINUTE, script).iter().any(|(_, report)| alarm(report)));
}

#[test]
fn trouble_from_before_the_first_scrape_has_no_known_cause() {
    let (_, report) = replay("[]", 15, 20 * MINUTE, |_| Second { capacity: [10.0; 2], ..CALM }).pop().unwrap();
    assert_eq!((report.groups[0].status, report.groups[0].topics[0].cause), (Some(Status::Warn), Some(Cause::Unknown)));
}

#[test]
fn rules_move_the_verdict() {
    let first_alarm = |rules: &str| {
        let reports = replay(rules, 5, TROUBLE + 30 * MINUTE, after_trouble(GONE));
        reports
            .into_iter()
            .find(|(_, report)| alarm(report))
            .map(|(time, report)| (time - TROUBLE, report.groups[0].status.unwrap()))
    };
    assert_eq!(first_alarm("[]"), Some((128, Status::Err)));
    assert_eq!(first_alarm("[{stall_after: 30s}]"), Some((38, Status::Err)));
    assert_eq!(first_alarm("[{stall_after: never}]"), None);
    assert_eq!(first_alarm("[{allowed_lag: 1000000}]"), None);
    assert_eq!(first_alarm("[{stall_after: never, max_lag_seconds: 600}]"), Some((603, Status::Warn)));
}

#[test]
fn the_catch_up_time_comes_true() {
    let speeds_up = TROUBLE + 10 * MINUTE;
    let script = |time| Second { capacity: [if (TROUBLE..speeds_up).contains(&time) { 5.0 } else { 35.0 }; 2], ..CALM };
    // 15 a second behind for ten minutes, then 15 a second gained.
    let level = speeds_up + 10 * MINUTE;
    for interval in INTERVALS {
        for (time, report) in replay("[]", interval, level - 2 * MINUTE, script) {
            let predicted =
                report.groups[0].topics[0].catch_up.map(|millis| millis as f64 / 1000.0 / (level - time) as f64);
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
        for (time, report) in replay("[]", interval, TROUBLE + 70 * MINUTE, after_trouble(GONE))
            .iter()
            .filter(|(time, _)| *time > TROUBLE + 5)
        {
            let (lag, truth) = (&report.groups[0].topics[0], 1000 * (time - TROUBLE + 1));
            assert!((lag.max_age().unwrap() - truth).abs() <= 1000, "{lag:?} at {time}");
            assert_eq!(
                (lag.retention_headroom, lag.age_uncertainty()),
                (lag.max_age().map(|age| 3_600_000 - age), None)
            );
        }
    }
}

#[test]
fn a_topic_is_silent_one_window_after_its_last_record() {
    let script =
        |time| Second { produce: if (TROUBLE..TROUBLE + 600).contains(&time) { [0.0; 2] } else { [0.0, 1.0] }, ..CALM };
    let reports = replay("[]", 5, TROUBLE + 700, script);
    assert!(reports.iter().all(|(_, report)| report.topics[0].silent.is_some()));
    let silent: Vec<i64> = reports
        .iter()
        .filter(|(_, report)| report.topics[0].silent == Some(true))
        .map(|(time, _)| time - TROUBLE)
        .collect();
    assert_eq!((silent[0], silent[silent.len() - 1]), (303, 598));
}
