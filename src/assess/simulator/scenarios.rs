//! Random scenarios, each with one incident or none, and a table of how they were judged.
//!
//! `SIMULATOR_SEEDS=0..5000` chooses other seeds. Tune the rules on those below 2,000,000, and report on those above.

use std::collections::BTreeMap;
use std::f64::consts::TAU;
use std::fmt::Write;
use std::ops::Range;

use fastrand::Rng;

use super::MINUTE;
use super::exporter::{Exporter, Scrape};
use super::world::World;
use crate::model::{Cause, Level, Status};

const REPORTED_SEEDS: Range<u64> = 3_000_000..3_001_000;
const TABLE_HEADING: &str = "| Truth | Scenarios | Judged so | Judged otherwise |\n|---|---|---|---|\n";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    None,
    Dead,
    Stuck,
    CrashLoop,
    Surge,
    Slowdown,
    HotPartition,
    SlowMember,
    OpenTransaction,
    Rewind,
    UnassignedPartition,
    CommitPastEnd,
}

impl Fault {
    const ALL: [Self; 11] = [
        Self::Dead,
        Self::Stuck,
        Self::CrashLoop,
        Self::Surge,
        Self::Slowdown,
        Self::HotPartition,
        Self::SlowMember,
        Self::OpenTransaction,
        Self::Rewind,
        Self::UnassignedPartition,
        Self::CommitPastEnd,
    ];

    fn truth(self) -> &'static str {
        match self {
            Self::None => "healthy",
            Self::Dead => "no_members",
            Self::Stuck => "stuck_member",
            Self::CrashLoop => "crash_loop",
            Self::Surge => "producer_surge",
            Self::Slowdown => "consumer_slowdown",
            Self::HotPartition => "hot_partition",
            Self::SlowMember => "slow_member",
            Self::OpenTransaction => "open_transaction",
            Self::Rewind => "rewound",
            Self::UnassignedPartition => "unassigned_partition",
            Self::CommitPastEnd => "commit_past_end",
        }
    }

    fn is_of_rates(self) -> bool {
        matches!(self, Self::Surge | Self::Slowdown | Self::HotPartition | Self::SlowMember)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Traffic {
    Steady,
    /// Rises and falls by a fifth, over an hour or two.
    Wave {
        period: i64,
    },
    /// Grows by half in the course of the scenario.
    Ramp,
    /// Twice as much for a while, which a healthy group has read 90 s after it began.
    Bursts {
        every: i64,
        lasting: i64,
    },
    /// A record now and then.
    Quiet {
        mean_gap: i64,
    },
}

#[derive(Debug)]
struct Scenario {
    fault: Fault,
    traffic: Traffic,
    partitions: usize,
    consumers: usize,
    /// Records a second on each partition.
    writes: f64,
    /// The share of the writes that goes unread in a fault of rates.
    shortfall: f64,
    commit_every: i64,
    scrape_every: i64,
    uses_assign: bool,
    reads_in_turn: bool,
    purges: bool,
    crash_every: i64,
    /// It dies without leaving, so the broker keeps the member.
    crashes_hard: bool,
    onset: i64,
    length: i64,
    outage: Range<i64>,
    gap: Range<i64>,
    deployment: Range<i64>,
    /// The exporter is killed, and comes back with its saved state.
    restart: Range<i64>,
    clock_step_at: i64,
    clock_step: i64,
}

/// As often between 1 and 10 as between 10 and 100.
fn spread(random: &mut Rng, least: i64, most: i64) -> i64 {
    (least as f64 * (most as f64 / least as f64).powf(random.f64())).round() as i64
}

impl Scenario {
    fn new(random: &mut Rng) -> Self {
        let fault = if random.u8(..5) < 2 { Fault::None } else { Fault::ALL[random.usize(..Fault::ALL.len())] };
        let (commit_every, scrape_every) = (spread(random, 1, 10 * MINUTE), spread(random, 5, 60));
        let cycle = commit_every.max(scrape_every);
        let onset = 5 * MINUTE + 5 * cycle + random.i64(0..5 * MINUTE);
        let length = onset + 25 * MINUTE + 14 * cycle;
        let consumers = random.usize(if fault == Fault::SlowMember { 2..=3 } else { 1..=3 });
        let partitions = (consumers * random.usize(1..=2)).max(if fault == Fault::HotPartition { 3 } else { 1 });
        let traffic = match random.u8(..if fault.is_of_rates() || fault == Fault::Rewind { 4 } else { 5 }) {
            0 => Traffic::Steady,
            1 => Traffic::Wave { period: random.i64(60 * MINUTE..120 * MINUTE) },
            2 => Traffic::Ramp,
            3 => Traffic::Bursts { every: random.i64(3 * MINUTE..10 * MINUTE), lasting: random.i64(5..=45) },
            _ => Traffic::Quiet { mean_gap: spread(random, 10, 3 * MINUTE) },
        };
        let mut sometime = |longest: i64, until: i64| {
            let start = random.i64(0..until);
            if random.u8(..3) == 0 { start..start + spread(random, 10, longest) } else { 0..0 }
        };
        let (outage, gap) = (sometime(10 * MINUTE, length), sometime(5 * MINUTE, length));
        let deployment = sometime(85, if fault == Fault::None { length } else { onset - 3 * MINUTE });
        let restart = sometime(2 * MINUTE, length);
        let needs_members = matches!(fault, Fault::Stuck | Fault::CrashLoop | Fault::SlowMember);
        Self {
            writes: spread(random, 2, 300) as f64,
            shortfall: 0.25 + 0.5 * random.f64(),
            uses_assign: !needs_members && random.u8(..5) == 0,
            reads_in_turn: random.bool(),
            purges: fault != Fault::Rewind && fault != Fault::CommitPastEnd && random.u8(..6) == 0,
            crash_every: spread(random, 10, 50),
            crashes_hard: random.bool(),
            clock_step_at: random.i64(1..length),
            clock_step: if random.u8(..3) == 0 {
                spread(random, 30, 3600) * if random.bool() { 1 } else { -1 }
            } else {
                0
            },
            fault,
            traffic,
            partitions,
            consumers,
            commit_every,
            scrape_every,
            onset,
            length,
            outage,
            gap,
            deployment,
            restart,
        }
    }

    /// The usual traffic at `time`, as a multiple of `writes`, without its bursts.
    fn level(&self, time: i64) -> f64 {
        match self.traffic {
            Traffic::Wave { period } => 1.0 + 0.2 * (TAU * time as f64 / period as f64).sin(),
            Traffic::Ramp => 1.0 + 0.5 * time as f64 / self.length as f64,
            _ => 1.0,
        }
    }

    fn run(&self, mut random: Rng) -> Vec<Scrape> {
        let mut world = World::new(self.partitions, self.consumers);
        (world.commit_every, world.uses_assign) = (Some(self.commit_every), self.uses_assign);
        (world.reads_in_turn, world.purges) = (self.reads_in_turn, self.purges);
        world.prefetch = (self.writes * if self.reads_in_turn { 100.0 } else { 10.0 }) as i64;
        world.consumers.iter_mut().for_each(|consumer| consumer.next_commit = random.i64(1..=self.commit_every));
        let (mut jitter, scrape_every) = (random.fork(), self.scrape_every);
        let interval = move || {
            scrape_every * if jitter.u8(..50) == 0 { 2 } else { 1 } + jitter.i64(-scrape_every / 10..=scrape_every / 10)
        };
        Exporter { interval: Box::new(interval), saves_state: !self.restart.is_empty(), ..Exporter::every(0) }.watch(
            world,
            self.length,
            |time, world| {
                self.usual_life(time, world, &mut random);
                if time >= self.onset {
                    self.fault(time, world);
                }
            },
        )
    }

    fn usual_life(&self, time: i64, world: &mut World, random: &mut Rng) {
        for log in &mut world.logs {
            log.writes = match self.traffic {
                Traffic::Quiet { mean_gap } => f64::from(random.i64(0..mean_gap) == 0),
                Traffic::Bursts { every, lasting } if time % every < lasting => 2.0 * self.writes,
                _ => self.writes * self.level(time) * (0.5 + random.f64()),
            };
        }
        for (index, consumer) in world.consumers.iter_mut().enumerate() {
            consumer.capacity = 1.5 * self.demand(index, time);
        }
        (world.kafka_up, world.scraped) =
            (!self.outage.contains(&time), !self.gap.contains(&time) && !self.restart.contains(&time));
        world.exporter_restarts = !self.restart.is_empty() && time == self.restart.end;
        world.clock_error = if time >= self.clock_step_at { self.clock_step } else { 0 };
        if !self.deployment.is_empty() && time == self.deployment.start {
            world.stop_consumers();
        } else if !self.deployment.is_empty() && time == self.deployment.end {
            world.start_consumers(time);
        }
    }

    /// What a consumer's partitions usually get.
    fn demand(&self, consumer: usize, time: i64) -> f64 {
        self.writes * self.level(time) * (consumer..self.partitions).step_by(self.consumers).count() as f64
    }

    fn fault(&self, time: i64, world: &mut World) {
        let (elapsed, read_share) = (time - self.onset, 1.0 - self.shortfall);
        match self.fault {
            Fault::Dead => world.stop_consumers(),
            Fault::Stuck => world.logs[0].stuck = true,
            Fault::CrashLoop => {
                world.logs[0].stuck = true;
                match elapsed % self.crash_every {
                    0 if self.crashes_hard => world.consumers[0].working = false,
                    0 => world.stop(0),
                    // The broker holds a new member for three seconds before it gives it partitions.
                    second if second == self.crash_every - 4 => {
                        world.start(0, time);
                        world.rebalancing = true;
                    }
                    second if second == self.crash_every - 1 => world.rebalancing = false,
                    _ => {}
                }
            }
            Fault::Surge => world.logs.iter_mut().for_each(|log| log.writes *= 1.5 / read_share),
            Fault::HotPartition => {
                let others = self.demand(0, time) / (self.writes * self.level(time)) - 1.0;
                world.logs[0].writes *= (1.5 * (others + 1.0) / read_share - others).max(4.0);
            }
            Fault::Slowdown => world.consumers.iter_mut().for_each(|consumer| consumer.capacity *= read_share / 1.5),
            Fault::SlowMember => world.consumers[0].capacity *= read_share / 1.5,
            Fault::OpenTransaction => world.in_transaction = true,
            Fault::Rewind if elapsed == 0 => world.logs.iter_mut().for_each(|log| log.jump_to(0)),
            Fault::UnassignedPartition if elapsed == 0 => world.add_partition(),
            Fault::CommitPastEnd if elapsed == 0 => world.logs[0].jump_to(1_000_000_000),
            _ => {}
        }
    }

    /// The truth, if every verdict agreed with it; or else the first thing that did not.
    fn judged(&self, scrapes: &[Scrape]) -> &'static str {
        let mut found = false;
        for scrape in scrapes {
            let (verdict, healthy) = (scrape.group().verdict, self.fault == Fault::None || scrape.time < self.onset);
            let pages = verdict.alert.is_some_and(|alert| alert.level == Level::Page)
                || scrape.group().topics.iter().any(|lag| lag.events.counts().skipped_offsets > 0);
            match verdict.cause {
                _ if healthy && pages => return "false page",
                Some(_) if healthy => return "false warning",
                Some(cause) if cause.label() != self.fault.truth() => return cause.label(),
                Some(_) => found = true,
                // Only a rewound group recovers by itself.
                None if found && verdict.status == Some(Status::Ok) && self.fault != Fault::Rewind => {
                    return "OK too early";
                }
                None => {}
            }
        }
        if found || self.fault == Fault::None { self.fault.truth() } else { "missed" }
    }
}

/// The truth, and how it was judged.
fn try_seed(seed: u64) -> (&'static str, &'static str) {
    let mut random = Rng::with_seed(seed);
    let scenario = Scenario::new(&mut random);
    let scrapes = scenario.run(random);
    let (truth, judged) = (scenario.fault.truth(), scenario.judged(&scrapes));
    if judged != truth {
        let changes = scrapes.chunk_by(|a, b| a.group().verdict == b.group().verdict).map(|same| {
            let verdict = same[0].group().verdict;
            format!(
                "{} s {}",
                same[0].time,
                verdict.cause.map(Cause::label).or(verdict.status.map(Status::label)).unwrap_or("none")
            )
        });
        println!("seed {seed}, {judged}: {scenario:?}\n  {}", changes.take(12).collect::<Vec<_>>().join(", "));
    }
    (truth, judged)
}

#[test]
fn generated_scenarios_are_judged_by_their_true_cause() {
    let chosen = std::env::var("SIMULATOR_SEEDS").ok().map(|text| {
        let (first, end) = text.split_once("..").unwrap();
        first.parse().unwrap()..end.parse().unwrap()
    });
    let mut table: BTreeMap<&str, BTreeMap<&str, usize>> = BTreeMap::new();
    let seeds = chosen.clone().unwrap_or(REPORTED_SEEDS);
    let half = |parity: u64| -> Vec<_> { seeds.clone().filter(|seed| seed % 2 == parity).map(try_seed).collect() };
    for (truth, judged) in std::thread::scope(|scope| {
        let odd = scope.spawn(|| half(1));
        [half(0), odd.join().unwrap()].concat()
    }) {
        *table.entry(truth).or_default().entry(judged).or_default() += 1;
    }
    let mut text = String::from(TABLE_HEADING);
    for (truth, row) in &table {
        let others: Vec<String> = row
            .iter()
            .filter(|(judged, _)| *judged != truth)
            .map(|(judged, count)| format!("{count} {judged}"))
            .collect();
        let (all, right) = (row.values().sum::<usize>(), row.get(truth).unwrap_or(&0));
        writeln!(text, "| {truth} | {all} | {right} | {} |", others.join(", ")).unwrap();
    }
    let count = |wanted: &dyn Fn(&str, &str) -> bool| -> usize {
        table
            .iter()
            .flat_map(|(truth, row)| row.iter().filter(|(judged, _)| wanted(truth, judged)))
            .map(|(_, count)| count)
            .sum()
    };
    let (incidents, right) =
        (count(&|truth, _| truth != "healthy"), count(&|truth, judged| truth != "healthy" && truth == judged));
    writeln!(text, "| all incidents | {incidents} | {right} ({:.1}%) | |", 100.0 * right as f64 / incidents as f64)
        .unwrap();
    println!("{text}");
    assert_eq!(count(&|_, judged| judged == "false page" || judged == "missed"), 0);
    assert!(right * 100 >= incidents * 98);
    if chosen.is_none() {
        crate::manual::assert_table("docs/testing.md", TABLE_HEADING, &text);
    }
}
