//! The lookups and reads on all topics of one tier. The two tiers go side by side, so neither waits for the other.

use std::sync::Mutex;

use tokio::time::Instant;

use super::budget::Budgets;
use super::is_timeout;
use crate::collect::Counters;
use crate::kafka::{At, Client, LOOKUPS_PER_REQUEST, Result, UNTIERED_LOOKUPS_PER_REQUEST};
use crate::model::{BrokerId, Name, Now, Stamped, Tier};
use crate::plumbing::sync::lock;

pub struct Lane<'a, C> {
    pub client: &'a C,
    pub tier: Tier,
    /// The topics whose settings do not rule that out.
    pub perhaps_tiered: &'a foldhash::HashSet<&'a Name>,
    /// Those that answer.
    pub brokers: &'a [BrokerId],
    pub budgets: &'a Mutex<Budgets>,
    pub counters: &'a Counters,
    pub now: Now,
    pub deadline: Instant,
    pub reads_records: bool,
    pub is_sharded: bool,
}

impl<C: Client> Lane<'_, C> {
    /// How many lookups the broker may be sent next.
    pub fn allowance(&self, broker: BrokerId) -> usize {
        lock(self.budgets).of(broker).allowance(self.tier, Instant::now())
    }

    pub async fn ask(&self, broker: BrokerId, times: &[At], deadline: Instant) -> Vec<Result<Option<Stamped>>> {
        lock(self.budgets).of(broker).spend_lookups(times.len());
        self.counters.lookups.inc_by(times.len() as u64);
        let began = Instant::now();
        let may_be_tiered = times.iter().any(|time| self.perhaps_tiered.contains(&time.topic));
        let per_request = if may_be_tiered { LOOKUPS_PER_REQUEST } else { UNTIERED_LOOKUPS_PER_REQUEST };
        let answers = self.client.lookups(broker, self.tier, times, per_request, deadline).await;
        let timed_out = answers.iter().any(|answer| answer.as_ref().is_err_and(is_timeout));
        lock(self.budgets).of(broker).note_round(self.tier, times.len(), began.elapsed(), timed_out);
        answers
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::collect::fake::Fake;
    use crate::model::TopicSettings;

    #[tokio::test(start_paused = true)]
    async fn requests_are_larger_only_where_the_settings_rule_out_tiering() {
        for (tiered, expected) in [(None, 16), (Some(true), 16), (Some(false), 48)] {
            let fake = Fake::new();
            fake.edit().settings = tiered.map(|tiered| TopicSettings { tiered, ..TopicSettings::default() });
            fake.collector().collect(Instant::now() + Duration::from_secs(8)).await;
            assert_eq!(fake.edit().lookups_per_request, expected, "{tiered:?}");
        }
    }
}
