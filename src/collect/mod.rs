//! Asks Kafka in the right order under one deadline, and shares the result.

mod cache;
mod collector;
mod counters;
#[cfg(test)]
mod fake;
mod groups;
mod journal;
mod logs;

use std::collections::BTreeMap;

pub use cache::Cache;
pub use counters::Counters;
use tracing::Instrument;

use crate::config::{self, Timing};
use crate::kafka::librdkafka::Engine;

/// One watched cluster.
pub struct Cluster {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub cache: Cache,
    pub counters: Counters,
}

impl Cluster {
    /// Fails only on bad settings, never because Kafka is down.
    pub fn start(settings: config::Cluster, timing: Timing) -> Result<Self, String> {
        // At the highest level, so that the name is on the cluster's lines whatever the log level.
        let span = tracing::error_span!("watching", cluster = settings.name);
        let counters = Counters::new().map_err(|error| error.to_string())?;
        let engine = span.in_scope(|| Engine::new(&settings.connection, counters.request_observer()))?;
        let collector =
            collector::Collector::new(engine, settings.groups, settings.topics, settings.rules, counters.clone());
        let cache = Cache::new(timing);
        tokio::spawn(cache.clone().keep_filled(collector).instrument(span));
        Ok(Self { name: settings.name, labels: settings.labels, cache, counters })
    }
}
