//! Asks Kafka in the right order under one deadline, and shares the result.

mod budget;
mod cache;
mod clock;
mod collector;
mod counters;
mod event_log;
mod failure_log;
#[cfg(test)]
mod fake;
mod groups;
mod logs;
mod lookups;
mod recheck;
mod zookeeper_groups;

use std::collections::BTreeMap;

pub use cache::Cache;
pub use collector::Collector;
pub use counters::Counters;
use tracing::Instrument;

use crate::config::{self, Effort, Timing};

/// One watched cluster.
pub struct Cluster {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub servers: Vec<String>,
    pub cache: Cache,
    pub counters: Counters,
}

impl Cluster {
    /// Fails only on bad settings, never because Kafka is down.
    pub fn start(settings: config::Cluster, timing: Timing, effort: Effort) -> Result<Self, String> {
        // At the highest level, so that the name is on the cluster's lines whatever the log level.
        let span = tracing::error_span!("watching", cluster = settings.name);
        let (name, labels, servers) =
            (settings.name.clone(), settings.labels.clone(), settings.connection.servers.clone());
        let collector = span.in_scope(|| Collector::start(settings, effort))?;
        let counters = collector.counters.clone();
        let cache = Cache::new(timing);
        tokio::spawn(cache.clone().keep_filled(collector).instrument(span));
        Ok(Self { name, labels, servers, cache, counters })
    }
}
