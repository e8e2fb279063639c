//! What is staged for each group, and what must be said of it.

/// In seconds from the onset.
pub const WATCHED_BEFORE: i64 = 130;
pub const FREEZE: std::ops::Range<i64> = 70..100;
/// lagscope is killed, and started again.
pub const RESTART: std::ops::Range<i64> = 315..330;
pub const REPAIR: i64 = 400;
pub const END: i64 = 760;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Client {
    Java,
    Librdkafka,
}

#[derive(Clone, Copy, Debug)]
pub enum Action {
    /// With this many records a second as the most that it can read.
    Start(i64),
    Stop,
    Speed(i64),
    Poison(bool),
    /// A line for the Java driver. `GROUP` stands for the group's name.
    Driver(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Expected {
    Healthy,
    /// ERR within 3 minutes, and a page within 4.
    Page(&'static str),
    /// WARN within 3 minutes, and a notification within 5.
    Warning(&'static str),
    /// A verdict with this cause, and nothing delivered.
    Quiet(&'static str),
}

pub struct Stage {
    pub name: &'static str,
    pub clients: &'static [Client],
    pub topic: &'static str,
    /// For the Java driver's consumer.
    pub options: &'static str,
    /// Each at its time in seconds from the onset.
    pub actions: &'static [(i64, Action)],
    pub expected: Expected,
    /// When its own trouble begins, and when that is repaired.
    pub trouble: std::ops::Range<i64>,
}

use Action::{Driver, Poison, Speed, Start, Stop};
use Expected::{Healthy, Page, Quiet, Warning};

const BOTH: &[Client] = &[Client::Java, Client::Librdkafka];
const JAVA: &[Client] = &[Client::Java];
const FAST: i64 = 5000;

/// The consumers start before the watching does.
pub const BEGINNING: i64 = -WATCHED_BEFORE - 20;

pub const TOPICS: &str = "topic steady 3\ntraffic steady 200 linger.ms=100
    topic surging 3\ntraffic surging 150 linger.ms=100
    topic bursting 3\ntraffic bursting 100 linger.ms=100
    topic growing 1\ntraffic growing 20 metadata.max.age.ms=1000
    topic large 1\ntraffic large 40 size=40000
    topic small 1\ntraffic small 40
    topic streamed 2\ntraffic streamed 20
    topic old 1 retention.ms=-1\nproduce old 0 100 age=2592000000";

/// What producers and retention do, in seconds from the onset. Brokers look for expired segments only every five
/// minutes, so records are deleted by request.
pub const TRAFFIC: &[(i64, &str)] = &[
    (0, "speed surging 300"),
    (REPAIR, "speed surging 100"),
    (-90, "speed bursting 300"),
    (-40, "speed bursting 100"),
    (150, "speed bursting 300"),
    (200, "speed bursting 100"),
    (170, "retain large 0 1000"),
    (600, "retain large 0 1000"),
    (250, "retain small 0 1000"),
];

const CRASHES: &[(i64, Action)] = &[(BEGINNING, Start(FAST)), (0, Poison(true)), (REPAIR, Poison(false))];
const SLOWS_THEN_HURRIES: &[(i64, Action)] = &[(BEGINNING, Start(FAST)), (0, Speed(10)), (REPAIR, Speed(100))];
const SLOWS_TO_A_QUARTER: &[(i64, Action)] = &[(BEGINNING, Start(FAST)), (0, Speed(10)), (REPAIR, Speed(FAST))];

const fn stage(
    name: &'static str,
    clients: &'static [Client],
    topic: &'static str,
    actions: &'static [(i64, Action)],
    expected: Expected,
) -> Stage {
    Stage { name, clients, topic, options: "", actions, expected, trouble: 0..REPAIR }
}

pub const STAGES: &[Stage] = &[
    stage("dead", BOTH, "steady", &[(BEGINNING, Start(FAST)), (0, Stop), (REPAIR, Start(FAST))], Page("no_members")),
    stage(
        "stuck",
        BOTH,
        "steady",
        &[(BEGINNING, Start(FAST)), (0, Speed(0)), (REPAIR, Speed(FAST))],
        Page("stuck_member"),
    ),
    Stage { options: "restart=20000", ..stage("poison-record", BOTH, "steady", CRASHES, Page("crash_loop")) },
    Stage { options: "restart=20000 leave=0", ..stage("hard-crash", JAVA, "steady", CRASHES, Page("crash_loop")) },
    Stage {
        options: "max.poll.interval.ms=10000",
        ..stage(
            "slow-batches",
            JAVA,
            "steady",
            &[(BEGINNING, Start(FAST)), (0, Speed(25)), (REPAIR, Speed(FAST))],
            Page("crash_loop"),
        )
    },
    Stage {
        options: "assign=1",
        ..stage(
            "new-partition",
            JAVA,
            "growing",
            &[(BEGINNING, Start(FAST)), (0, Driver("partitions growing 2")), (REPAIR, Stop), (REPAIR, Start(FAST))],
            Page("unassigned_partition"),
        )
    },
    stage(
        "quarter-too-slow",
        BOTH,
        "steady",
        &[(BEGINNING, Start(FAST)), (0, Speed(150)), (REPAIR, Speed(FAST))],
        Warning("consumer_slowdown"),
    ),
    stage("surge", BOTH, "surging", &[(BEGINNING, Start(225))], Warning("producer_surge")),
    stage("skips", BOTH, "large", SLOWS_TO_A_QUARTER, Warning("consumer_slowdown")),
    stage("prefetch-buffer", &[Client::Librdkafka], "small", SLOWS_THEN_HURRIES, Warning("consumer_slowdown")),
    stage(
        "commit-past-end",
        JAVA,
        "small",
        &[(BEGINNING, Start(FAST)), (-5, Stop), (0, Driver("commit GROUP small 0 5000000")), (REPAIR, Start(FAST))],
        Warning("commit_past_end"),
    ),
    stage("leftover", JAVA, "old", &[(BEGINNING, Driver("commit GROUP old 0 5"))], Quiet("abandoned")),
    Stage {
        trouble: RESTART.end..600,
        ..stage(
            "dies-during-restart",
            BOTH,
            "steady",
            &[(BEGINNING, Start(FAST)), (RESTART.start + 5, Stop), (600, Start(FAST))],
            Page("no_members"),
        )
    },
    stage("healthy", BOTH, "steady", &[(BEGINNING, Start(FAST))], Healthy),
    Stage {
        options: "assign=1 auto.commit.interval.ms=300000",
        ..stage(
            "checkpoints",
            JAVA,
            "steady",
            &[(BEGINNING, Driver("commit GROUP steady 0 0")), (BEGINNING, Start(FAST))],
            Healthy,
        )
    },
    stage("purges", JAVA, "streamed", &[(BEGINNING, Driver("purging GROUP streamed 1000"))], Healthy),
    stage("bursts", BOTH, "bursting", &[(BEGINNING, Start(220))], Healthy),
    stage(
        "deployments",
        BOTH,
        "steady",
        &[(BEGINNING, Start(FAST)), (30, Stop), (112, Start(FAST)), (300, Stop), (382, Start(FAST))],
        Healthy,
    ),
];
