//! How the state folder is doing. These appear only where there is one.

use std::sync::LazyLock;

use prometheus::{IntCounter, IntGauge, register_int_counter, register_int_gauge};

struct Metrics {
    healthy: IntGauge,
    size: IntGauge,
    errors: IntCounter,
}

static METRICS: LazyLock<Option<Metrics>> = LazyLock::new(|| {
    Some(Metrics {
        healthy: register_int_gauge!("lagscope_state_healthy", "0 while state cannot be saved, else 1.").ok()?,
        size: register_int_gauge!("lagscope_state_size_bytes", "The size of the state database.").ok()?,
        errors: register_int_counter!("lagscope_state_errors_total", "Failures to open or write the state database.")
            .ok()?,
    })
});

pub fn set_healthy(healthy: bool) {
    METRICS.iter().for_each(|metrics| metrics.healthy.set(healthy.into()));
}

pub fn set_size(bytes: u64) {
    METRICS.iter().for_each(|metrics| metrics.size.set(bytes as i64));
}

pub fn count_error() {
    METRICS.iter().for_each(|metrics| metrics.errors.inc());
}
