//! The families that the settings ask for, and what the shipped alerts would miss.

use prometheus::proto::MetricFamily;

use super::families::FAMILIES;
use super::family::Family;
use crate::config::{self, Detail};

/// The families that their own modules keep, in the registry of the `prometheus` crate.
const REGISTERED: [&str; 25] = [
    "lagscope_config_last_reload_success_timestamp_seconds",
    "lagscope_config_last_reload_successful",
    "lagscope_config_restart_needed",
    "lagscope_log_lines_dropped_total",
    "lagscope_mysql_dropped_rows_total",
    "lagscope_mysql_queued_rows",
    "lagscope_mysql_written_rows_total",
    "lagscope_notification_failures_total",
    "lagscope_notifications_dropped_total",
    "lagscope_notifications_queued",
    "lagscope_notifications_sent_total",
    "lagscope_otlp_failed_pushes_total",
    "lagscope_otlp_pushes_total",
    "lagscope_otlp_rejected_points_total",
    "lagscope_otlp_retries_total",
    "lagscope_state_errors_total",
    "lagscope_state_healthy",
    "lagscope_state_size_bytes",
    "process_cpu_seconds_total",
    "process_max_fds",
    "process_open_fds",
    "process_resident_memory_bytes",
    "process_start_time_seconds",
    "process_threads",
    "process_virtual_memory_bytes",
];

/// Those in `deploy/prometheus/alerts.yml`.
const NEEDED_BY_ALERTS: [&str; 31] = [
    "kafka_broker_disk_total_bytes",
    "kafka_broker_disk_usable_bytes",
    "kafka_connect_failure_info",
    "kafka_consumergroup_at_risk_offsets",
    "kafka_consumergroup_attention",
    "kafka_consumergroup_backlog_exceeded",
    "kafka_consumergroup_current_offset_sum",
    "kafka_consumergroup_failure_info",
    "kafka_consumergroup_lag_cause",
    "kafka_consumergroup_lost_offsets",
    "kafka_consumergroup_offsets_expire_seconds",
    "kafka_consumergroup_reset_offsets_total",
    "kafka_consumergroup_skipped_offsets_total",
    "kafka_consumergroup_time_to_loss_seconds",
    "kafka_consumergroup_uncommitted_backlog",
    "kafka_consumergroup_unexpected_members",
    "kafka_consumergroup_wait_seconds",
    "kafka_topic_dead_letters_rising",
    "kafka_topic_partition_in_sync_replica",
    "kafka_topic_partition_replicas",
    "kafka_topic_partition_under_replicated_partition",
    "kafka_topic_silent",
    "kafka_topic_starved",
    "kafka_topic_under_min_isr_partitions",
    "kafka_up",
    "lagscope_build_info",
    "lagscope_collection_complete",
    "lagscope_config_last_reload_successful",
    "lagscope_notifications_queued",
    "lagscope_source_up",
    "lagscope_state_healthy",
];

pub struct Selection {
    settings: config::Metrics,
    /// In the order of the page.
    pub(super) families: Vec<&'static Family>,
}

impl Selection {
    pub fn new(settings: config::Metrics) -> Self {
        let is_wanted = |family: &&Family| family.detail <= settings.detail && !is_excluded(&settings, family.name);
        Self { families: FAMILIES.iter().filter(is_wanted).collect(), settings }
    }

    pub fn of_detail(detail: Detail) -> Self {
        Self::new(config::Metrics { detail, exclude: Vec::new() })
    }

    pub(super) fn detail(&self) -> Detail {
        self.settings.detail
    }

    /// The default registry holds what is not about a cluster: the state, the notifiers and the process.
    pub(super) fn registered(&self) -> Vec<MetricFamily> {
        prometheus::gather().into_iter().filter(|family| !self.excludes(family.name())).collect()
    }

    fn excludes(&self, family: &str) -> bool {
        is_excluded(&self.settings, family)
    }

    pub fn warnings(&self) -> Vec<String> {
        let names = || FAMILIES.iter().map(|family| family.name).chain(REGISTERED);
        let idle = self.settings.exclude.iter().filter(|pattern| !names().any(|name| pattern.matches(name)));
        let idle = idle.map(|pattern| {
            format!(
                "metrics.exclude: {:?} matches no family; it is a regular expression for a whole name, such as \
                 kafka_topic_partition_.*",
                pattern.text()
            )
        });
        let needed: Vec<&str> = NEEDED_BY_ALERTS.into_iter().filter(|name| self.excludes(name)).collect();
        let needed = (!needed.is_empty()).then(|| {
            format!("metrics.exclude: the shipped alerts do not work as they should without {}", needed.join(", "))
        });
        idle.chain(needed).collect()
    }
}

fn is_excluded(settings: &config::Metrics, family: &str) -> bool {
    settings.exclude.iter().any(|pattern| pattern.matches(family))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn warnings(patterns: &[&str]) -> Vec<String> {
        let exclude = patterns.iter().map(|pattern| pattern.parse().unwrap()).collect();
        Selection::new(config::Metrics { detail: Detail::Partition, exclude }).warnings()
    }

    #[test]
    fn the_list_is_what_the_alert_rules_use() {
        let rules =
            std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/prometheus/alerts.yml")).unwrap();
        let words: BTreeSet<&str> = rules.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').collect();
        let known = FAMILIES.iter().map(|family| family.name).chain(REGISTERED);
        let used: BTreeSet<&str> = known.filter(|name| words.contains(name)).collect();
        assert_eq!(used, NEEDED_BY_ALERTS.into());
    }

    #[test]
    fn it_warns_of_a_family_that_alerts_need_and_of_a_pattern_that_fits_none() {
        assert_eq!(warnings(&["kafka_consumergroup_lag", "process_.*", ".*_rewinds_total|.*_vanished_total"]), [""; 0]);
        let [unmatched, needed] = &warnings(&["rewinds", "kafka_consumergroup_lag.*|kafka_up"])[..] else { panic!() };
        assert!(unmatched.contains("\"rewinds\" matches no family"));
        assert!(needed.ends_with("without kafka_consumergroup_lag_cause, kafka_up"));
    }
}
