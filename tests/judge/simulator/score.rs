//! Holds the verdicts on random scenarios against the truth, and makes the manual's table.
//!
//! `SIMULATOR_SEEDS=0..5000` chooses other seeds. Tune the rules on those below 3,000,000, and report on those above.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Range;

use fastrand::Rng;
use lagscope::model::{Cause, Ending, Level, Status};

use super::MINUTE;
use super::exporter::Scrape;
use super::scenarios::{Fault, Scenario, Traffic};

const REPORTED_SEEDS: Range<u64> = 3_000_000..3_000_600;
const TABLE_HEADING: &str = "| Truth | Scenarios | Judged so | Of those, by one of two right answers | Judged otherwise |\n|---|---|---|---|---|\n";

/// The manual promises that a restart or a burst of this length raises no alarm.
const SHORT: i64 = 90;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Judged {
    Right,
    /// A value lies near a threshold, where the truth has two names.
    Defensible,
    Wrong(&'static str),
}

impl Scenario {
    fn cycle(&self) -> i64 {
        self.commit_every.max(self.scrape_every)
    }

    fn has(&self, wanted: impl Fn(Fault) -> bool, time: i64) -> bool {
        self.faults().any(|(fault, onset)| time >= onset && wanted(fault))
    }

    /// Its records may wait for 15 minutes. The manual asks for a rule then.
    fn needs_a_rule(&self) -> bool {
        let deployment = self.deployment.end - self.deployment.start;
        // A commit that falls into an outage is lost.
        let outage = if self.outage.is_empty() { 0 } else { self.outage.end - self.outage.start + self.commit_every };
        self.delay + deployment + outage + self.commit_every + 2 * self.scrape_every > 14 * MINUTE
    }

    /// A cause that is true too, though it is not what was staged.
    fn is_defensible(&self, cause: Cause, time: i64) -> bool {
        let has_long_bursts = matches!(self.traffic, Traffic::Bursts { lasting, .. } if lasting + self.cycle() > SHORT);
        let was_long_away = self.deployment.end - self.deployment.start > SHORT && time > self.deployment.start + SHORT;
        // The writes vary by more than goes unread.
        let is_slight = self.has(Fault::is_of_rates, time) && (self.shortfall < 0.15 || has_long_bursts);
        let crashes_seldom = self.has(|fault| fault == Fault::CrashLoop, time) && self.crash_every > SHORT / 2;
        let has_two = self.second.is_some_and(|(_, onset)| time >= onset);
        match cause {
            Cause::Backlog => self.needs_a_rule() || self.has(|_| true, time - 15 * MINUTE + self.delay + self.cycle()),
            Cause::NoMembers | Cause::StuckMember => self.needs_a_rule() || was_long_away || crashes_seldom,
            Cause::Rebalancing | Cause::UnassignedPartition => crashes_seldom,
            Cause::ProducerSurge => has_long_bursts || is_slight,
            Cause::ConsumerSlowdown => is_slight || crashes_seldom,
            // One member has more to read than the others, or is held up by the other fault.
            Cause::SlowMember | Cause::HotPartition => is_slight || has_two && self.has(Fault::is_of_rates, time),
            Cause::Unknown => self.needs_a_rule() || is_slight,
            _ => false,
        }
    }

    /// Whether a fault can pass without a verdict of its own.
    fn may_be_missed(&self, fault: Fault, onset: i64) -> bool {
        let has_stop = self.faults().any(|(other, _)| matches!(other, Fault::Dead | Fault::Stuck) && other != fault);
        let blind = [&self.outage, &self.restart].map(|time| time.end - time.start).iter().sum::<i64>();
        let lost = self.shortfall * (self.length - onset - blind) as f64;
        match fault {
            // What goes unread stays within what is written between a few commits, or is a few records.
            _ if fault.is_of_rates() => has_stop || lost < 3.0 * self.cycle() as f64 || lost * self.writes < 30.0,
            // Offsets cannot tell it from a partition that waits for its turn behind a backlog.
            Fault::Stuck => has_stop || self.has(Fault::is_of_rates, self.length) && self.partitions > self.consumers,
            // It was stuck, and then left.
            Fault::Dead => has_stop,
            _ => false,
        }
    }

    fn judged(&self, scrapes: &[Scrape]) -> Judged {
        let (mut judged, mut found, mut has_paged) = (Judged::Right, Vec::new(), false);
        for scrape in scrapes {
            let (group, time) = (scrape.group(), scrape.time);
            let counts = || group.topics.iter().map(|lag| lag.events.counts());
            let is_stopped = self.has(|fault| !fault.is_of_rates(), time);
            let pages = group.verdict.alert.is_some_and(|alert| alert.level == Level::Page);
            has_paged |= pages && is_stopped;
            let verdict = match group.verdict.cause {
                _ if counts().any(|it| it.skipped_offsets > 0) => Judged::Wrong("false page"),
                _ if self.fault != Fault::Dead
                    && self.fault != Fault::CommitPastEnd
                    && counts().any(|it| it.reset_offsets > 0) =>
                {
                    Judged::Wrong("false reset")
                }
                Some(cause) if self.has(|fault| fault.truth() == cause.label(), time) => {
                    found.push(cause.label());
                    Judged::Right
                }
                Some(cause) if self.is_defensible(cause, time) => Judged::Defensible,
                Some(_) if pages && !is_stopped => Judged::Wrong("false page"),
                Some(_) if !self.has(|_| true, time) => Judged::Wrong("false warning"),
                Some(cause) => Judged::Wrong(cause.label()),
                None if group.verdict.status == Some(Status::Ok) && !found.is_empty() => self.judged_ok(scrape),
                None => Judged::Right,
            };
            judged = if verdict == Judged::Wrong("false page") { return verdict } else { judged.max(verdict) };
        }
        let is_alarm = scrapes.iter().any(|scrape| scrape.is_alarm() && scrape.time > self.onset);
        for (fault, onset) in self.faults().filter(|(fault, _)| !found.contains(&fault.truth())) {
            let must_page = matches!(fault, Fault::Dead | Fault::Stuck | Fault::CrashLoop | Fault::UnassignedPartition);
            match () {
                () if self.may_be_missed(fault, onset) => judged = judged.max(Judged::Defensible),
                () if !is_alarm || must_page && !has_paged => return Judged::Wrong("missed"),
                () if judged == Judged::Right => judged = Judged::Wrong("never named"),
                () => {}
            }
        }
        judged
    }

    /// After its trouble has been named.
    fn judged_ok(&self, scrape: &Scrape) -> Judged {
        let is_recovery =
            || scrape.group().topics.iter().all(|lag| lag.notes.ending.is_none_or(|it| it == Ending::Recovered));
        match self.fault {
            // It reads the records again, and is done.
            Fault::Rewind if is_recovery() => Judged::Right,
            // The writes dip below what it can read.
            _ if self.fault.is_of_rates() && self.shortfall < 0.15 && is_recovery() => Judged::Defensible,
            _ => Judged::Wrong("OK too early"),
        }
    }
}

fn try_seed(seed: u64) -> (&'static str, Judged) {
    let mut random = Rng::with_seed(seed);
    let scenario = Scenario::new(&mut random);
    let scrapes = scenario.run(random);
    let judged = scenario.judged(&scrapes);
    if let Judged::Wrong(how) = judged {
        let changes = scrapes.chunk_by(|a, b| a.group().verdict == b.group().verdict).map(|same| {
            let verdict = same[0].group().verdict;
            let words = [verdict.status.map(Status::label), verdict.cause.map(Cause::label)];
            format!("{} s {}", same[0].time, words.into_iter().flatten().collect::<Vec<_>>().join(" "))
        });
        println!("seed {seed}, {how}: {scenario:?}\n  {}", changes.take(14).collect::<Vec<_>>().join(", "));
    }
    (if scenario.second.is_some() { "two faults" } else { scenario.fault.truth() }, judged)
}

fn row(truth: &str, all: &[Judged]) -> String {
    let count = |wanted: Judged| all.iter().filter(|&&judged| judged == wanted).count();
    let mut wrong: Vec<Judged> = all.iter().copied().filter(|&judged| judged > Judged::Defensible).collect();
    wrong.sort();
    let words = wrong.chunk_by(PartialEq::eq).map(|same| match same[0] {
        Judged::Wrong(how) => format!("{} {how}", same.len()),
        _ => unreachable!(),
    });
    let (right, words) = (all.len() - wrong.len(), words.collect::<Vec<_>>().join(", "));
    format!("| {truth} | {} | {right} | {} | {words} |", all.len(), count(Judged::Defensible))
}

#[test]
fn generated_scenarios_are_judged_by_their_true_cause() {
    let chosen = std::env::var("SIMULATOR_SEEDS").ok().map(|text| {
        let (first, end) = text.split_once("..").unwrap();
        first.parse().unwrap()..end.parse().unwrap()
    });
    let seeds = chosen.clone().unwrap_or(REPORTED_SEEDS);
    let half = |parity: u64| -> Vec<_> { seeds.clone().filter(|seed| seed % 2 == parity).map(try_seed).collect() };
    let outcomes = std::thread::scope(|scope| {
        let odd = scope.spawn(|| half(1));
        [half(0), odd.join().unwrap()].concat()
    });
    let mut table: BTreeMap<&str, Vec<Judged>> = BTreeMap::new();
    outcomes.iter().for_each(|&(truth, judged)| table.entry(truth).or_default().push(judged));
    let incidents: Vec<Judged> = outcomes.iter().filter(|(truth, _)| *truth != "healthy").map(|it| it.1).collect();
    let mut text = String::from(TABLE_HEADING);
    for (truth, judged) in table.iter().chain([(&"all incidents", &incidents)]) {
        writeln!(text, "{}", row(truth, judged)).unwrap();
    }
    println!("{text}");
    assert!(outcomes.iter().all(|(_, judged)| !matches!(judged, Judged::Wrong("false page" | "missed"))));
    assert!(incidents.iter().filter(|&&judged| judged <= Judged::Defensible).count() * 100 >= incidents.len() * 98);
    if chosen.is_none() {
        crate::manual::assert_table("docs/testing.md", TABLE_HEADING, &text);
    }
}
