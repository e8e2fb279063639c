//! Limits on how much is asked of brokers, however often the exporter is scraped.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use crate::kafka::LOOKUPS_PER_REQUEST;
use crate::model::{BrokerId, Tier};

/// What may be saved up, in seconds' worth.
const BURST_SECONDS: f64 = 20.0;

const RECORD_BYTES_PER_SECOND: f64 = 512.0 * 1024.0;

/// The time of a broker that may go into making estimates better.
const SPARE_MICROSECONDS_PER_SECOND: f64 = 300.0;

/// More of it can be saved up, because the first estimates after a start are the least certain.
const SPARE_BURST_SECONDS: f64 = 60.0;

/// The most lookups in flight to one broker. Those that a deadline cuts off are wasted.
const LARGEST_ROUND: usize = 1024;

/// Rounds grow and shrink so as to take about this long, beyond the way there and back.
const ROUND_TIME: Duration = Duration::from_millis(100);

/// Fewer than the 10 threads that a broker has for all remote reads.
const REMOTE_ROUND: usize = 8;

/// A remote tier that keeps a round waiting this long is left alone, until the broker has given up on that round too.
const SLOW_REMOTE_ROUND: Duration = Duration::from_secs(1);
const REMOTE_PAUSE: Duration = Duration::from_secs(30);

pub struct Budgets {
    lookups_per_second: f64,
    brokers: BTreeMap<BrokerId, BrokerBudget>,
    pub record_bytes: Budget,
}

impl Budgets {
    pub fn new(lookups_per_second: f64) -> Self {
        let record_bytes = Budget::new(RECORD_BYTES_PER_SECOND, BURST_SECONDS, Instant::now());
        Self { lookups_per_second, brokers: BTreeMap::new(), record_bytes }
    }

    /// At the start of a collection. What is earned during one is for the next, or a large search would use all its time
    /// on tiny rounds.
    pub fn renew(&mut self, brokers: &[BrokerId], now: Instant) {
        self.brokers.retain(|broker, _| brokers.contains(broker));
        self.brokers.values_mut().for_each(|budget| _ = budget.lookups.available(now));
    }

    pub fn of(&mut self, broker: BrokerId) -> &mut BrokerBudget {
        let now = Instant::now();
        self.brokers.entry(broker).or_insert_with(|| BrokerBudget {
            lookups: Budget::new(self.lookups_per_second, BURST_SECONDS, now),
            spare_time: Budget::new(SPARE_MICROSECONDS_PER_SECOND, SPARE_BURST_SECONDS, now),
            round: LOOKUPS_PER_REQUEST,
            quickest: Duration::MAX,
            each_lookup: Duration::from_micros(500),
            remote_paused_until: now,
        })
    }
}

pub struct BrokerBudget {
    lookups: Budget,
    spare_time: Budget,
    round: usize,
    /// The shortest round so far, which stands for the way there and back.
    quickest: Duration,
    each_lookup: Duration,
    remote_paused_until: Instant,
}

impl BrokerBudget {
    /// The size of the next round.
    pub fn allowance(&mut self, tier: Tier, now: Instant) -> usize {
        (self.lookups.balance as usize).min(match tier {
            Tier::Local => self.round,
            Tier::Remote if now < self.remote_paused_until => 0,
            Tier::Remote => REMOTE_ROUND,
        })
    }

    pub fn spend_lookups(&mut self, count: usize) {
        self.lookups.spend(count);
    }

    pub fn note_round(&mut self, tier: Tier, size: usize, took: Duration, timed_out: bool) {
        match (tier, timed_out) {
            (Tier::Remote, true) if took >= SLOW_REMOTE_ROUND => {
                self.remote_paused_until = Instant::now() + REMOTE_PAUSE
            }
            (Tier::Remote, _) => {}
            (Tier::Local, true) => self.round = LOOKUPS_PER_REQUEST,
            (Tier::Local, false) => {
                let work = took.saturating_sub(self.quickest);
                self.quickest = self.quickest.min(took);
                self.each_lookup = (self.each_lookup + work / size.max(1) as u32) / 2;
                let fitting = ROUND_TIME.as_micros() / self.each_lookup.as_micros().max(1);
                self.round = (fitting as usize).min(self.round.max(4 * size)).clamp(LOOKUPS_PER_REQUEST, LARGEST_ROUND);
            }
        }
    }

    /// How many lookups there is time for that are not strictly needed.
    pub fn spare_lookups(&mut self, now: Instant) -> usize {
        self.spare_time.available(now) / (self.each_lookup.as_micros() as usize).max(1)
    }

    /// For a round that took so long. The way there and back counts too, since the scrape waits for it.
    pub fn spend_spare_time(&mut self, took: Duration) {
        self.spare_time.spend(took.min(ROUND_TIME).as_micros() as usize);
    }
}

pub struct Budget {
    per_second: f64,
    most: f64,
    /// Below 0 after overspending, which is then paid off.
    balance: f64,
    updated: Instant,
}

impl Budget {
    pub fn new(per_second: f64, burst_seconds: f64, now: Instant) -> Self {
        let most = per_second * burst_seconds;
        Self { per_second, most, balance: most, updated: now }
    }

    pub fn available(&mut self, now: Instant) -> usize {
        let earned =
            now.saturating_duration_since(std::mem::replace(&mut self.updated, now)).as_secs_f64() * self.per_second;
        self.balance = (self.balance + earned).min(self.most);
        self.balance as usize
    }

    pub fn spend(&mut self, amount: usize) {
        self.balance -= amount as f64;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn rounds_follow_the_cost_of_a_lookup_and_a_stuck_remote_tier_is_left_alone() {
        for (each, expected) in [(20, LARGEST_ROUND..=LARGEST_ROUND), (750, 100..=200), (50_000, 16..=32)] {
            let mut budgets = Budgets::new(500.0);
            let broker = budgets.of(1);
            broker.note_round(Tier::Local, 1, Duration::from_millis(80), false);
            for _ in 0..10 {
                let size = broker.allowance(Tier::Local, Instant::now());
                broker.note_round(Tier::Local, size, Duration::from_micros(80_000 + each * size as u64), false);
            }
            assert!(expected.contains(&broker.round), "{each} µs each: {}", broker.round);

            broker.note_round(Tier::Remote, REMOTE_ROUND, SLOW_REMOTE_ROUND, true);
            let allowed =
                [1, 31].map(|wait| broker.allowance(Tier::Remote, Instant::now() + Duration::from_secs(wait)));
            assert_eq!(allowed, [0, REMOTE_ROUND]);
        }
    }

    #[test]
    fn it_refills_up_to_the_burst_and_remembers_debt() {
        let start = Instant::now();
        let mut budget = Budget::new(10.0, BURST_SECONDS, start);
        assert_eq!(budget.available(start), 200);
        budget.spend(250);
        assert_eq!([4, 6, 3600].map(|seconds| budget.available(start + Duration::from_secs(seconds))), [0, 10, 200]);
    }
}
