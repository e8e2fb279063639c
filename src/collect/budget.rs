//! A limit on how fast something may be asked of brokers, however often the exporter is scraped.

use tokio::time::Instant;

/// What may be saved up, in seconds' worth.
const BURST_SECONDS: f64 = 20.0;

pub struct Budget {
    per_second: f64,
    /// Below 0 after overspending, which is then paid off.
    balance: f64,
    updated: Instant,
}

impl Budget {
    pub fn new(per_second: f64, now: Instant) -> Self {
        Self { per_second, balance: per_second * BURST_SECONDS, updated: now }
    }

    pub fn available(&mut self, now: Instant) -> usize {
        let earned =
            now.saturating_duration_since(std::mem::replace(&mut self.updated, now)).as_secs_f64() * self.per_second;
        self.balance = (self.balance + earned).min(self.per_second * BURST_SECONDS);
        self.balance as usize
    }

    pub fn spend(&mut self, amount: usize) {
        self.balance -= amount as f64;
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn it_refills_up_to_the_burst_and_remembers_debt() {
        let start = Instant::now();
        let mut budget = Budget::new(10.0, start);
        assert_eq!(budget.available(start), 200);
        budget.spend(250);
        assert_eq!([4, 6, 3600].map(|seconds| budget.available(start + Duration::from_secs(seconds))), [0, 10, 200]);
    }
}
