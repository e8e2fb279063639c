//! The metrics of the OpenTelemetry Collector's Kafka receiver, and the families that they stand in for.

use super::wire::Kind::{self, Amount, Gauge};
use crate::export::metrics::family::{Family, Source};
use crate::export::metrics::series::Value;

pub struct Counterpart {
    pub ours: &'static str,
    pub name: &'static str,
    pub unit: &'static str,
    pub kind: Kind,
    /// Where its values are not those of our family.
    pub family: Option<Family>,
}

const fn renamed(ours: &'static str, name: &'static str, kind: Kind, unit: &'static str) -> Counterpart {
    Counterpart { ours, name, unit, kind, family: None }
}

const fn derived(ours: &'static str, unit: &'static str, family: Family) -> Counterpart {
    Counterpart { ours, name: family.name, unit, kind: Gauge, family: Some(family) }
}

pub static COUNTERPARTS: [Counterpart; 15] = [
    renamed("kafka_brokers", "kafka.brokers", Amount, "{brokers}"),
    renamed("kafka_topic_partitions", "kafka.topic.partitions", Amount, "{partitions}"),
    renamed("kafka_topic_partition_current_offset", "kafka.partition.current_offset", Gauge, "1"),
    renamed("kafka_topic_partition_oldest_offset", "kafka.partition.oldest_offset", Gauge, "1"),
    renamed("kafka_topic_partition_replicas", "kafka.partition.replicas", Amount, "{replicas}"),
    renamed("kafka_topic_partition_in_sync_replica", "kafka.partition.replicas_in_sync", Amount, "{replicas}"),
    renamed("kafka_consumergroup_members", "kafka.consumer_group.members", Amount, "{members}"),
    renamed("kafka_consumergroup_current_offset", "kafka.consumer_group.offset", Gauge, "1"),
    renamed("kafka_consumergroup_current_offset_sum", "kafka.consumer_group.offset_sum", Gauge, "1"),
    renamed("kafka_consumergroup_lag", "kafka.consumer_group.lag", Gauge, "1"),
    renamed("kafka_consumergroup_lag_sum", "kafka.consumer_group.lag_sum", Gauge, "1"),
    renamed("kafka_topic_min_insync_replicas", "kafka.topic.min_insync_replicas", Gauge, "{replicas}"),
    derived(
        "kafka_topic_retention_seconds",
        "s",
        Family::new(
            "kafka.topic.log_retention_period",
            "The setting retention.ms; absent if records are not deleted by age.",
            Source::Topic(|topic| Some(Value::Whole(topic.settings?.retention? / 1000))),
        ),
    ),
    derived(
        "kafka_topic_retention_bytes",
        "By",
        Family::new(
            "kafka.topic.log_retention_size",
            "The setting retention.bytes; -1 if records are not deleted by size.",
            Source::Topic(|topic| Some(Value::Whole(topic.settings?.retention_bytes.unwrap_or(-1)))),
        ),
    ),
    derived(
        "kafka_topic_partition_replicas",
        "1",
        Family::new(
            "kafka.topic.replication_factor",
            "Replicas of the topic's first partition.",
            Source::Topic(|topic| {
                topic.partition(0).filter(|it| it.replicas > 0).map(|it| Value::Whole(it.replicas.into()))
            }),
        ),
    ),
];

pub fn attribute(label: &str) -> &str {
    if label == "consumergroup" { "group" } else { label }
}
