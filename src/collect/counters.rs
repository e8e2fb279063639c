//! What the exporter counts about its own work on one cluster.

use prometheus::{IntCounter, IntCounterVec, Opts};

use super::clock::wall_clock;
use crate::kafka::{RequestEvent, RequestObserver};
use crate::model::{Failures, Stage, Timestamp};

/// The names and help that are served come from the table of families.
#[derive(Clone)]
pub struct Counters {
    /// When the watching of the cluster began in this process.
    pub since: Timestamp,
    pub collections: IntCounter,
    pub lookups: IntCounter,
    pub record_reads: IntCounter,
    pub record_bytes: IntCounter,
    pub throttled_requests: IntCounter,
    pub errors: IntCounterVec,
    pub requests: IntCounterVec,
}

impl Counters {
    pub fn new() -> prometheus::Result<Self> {
        let by = |label: &str| IntCounterVec::new(Opts::new(label, label), &[label]);
        let errors = by("stage")?;
        for stage in Stage::ALL {
            // A series that starts at 0 lets rate() see the first error.
            errors.get_metric_with_label_values(&[stage.label()])?;
        }
        let plain = || IntCounter::new("plain", "plain");
        Ok(Self {
            since: wall_clock(),
            collections: plain()?,
            lookups: plain()?,
            record_reads: plain()?,
            record_bytes: plain()?,
            throttled_requests: plain()?,
            errors,
            requests: by("request")?,
        })
    }

    pub fn request_observer(&self) -> RequestObserver {
        let requests = self.requests.clone();
        let throttled_requests = self.throttled_requests.clone();
        std::sync::Arc::new(move |event| match event {
            RequestEvent::Sent(name) => requests.with_label_values(&[name]).inc(),
            RequestEvent::Throttled => throttled_requests.inc(),
        })
    }

    pub fn count_collection(&self, failures: &Failures) {
        self.collections.inc();
        for failure in failures.iter() {
            self.errors.with_label_values(&[failure.stage.label()]).inc_by(failure.count as u64);
        }
    }
}
