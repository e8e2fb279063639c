//! Every metric family, in the order of the page. The list in `docs/metrics.md` is made from this table.

use super::family::{Family, Source};
use super::series::Label::{Number, Text};
use super::series::{ONE, Series, Value, above_zero, decimal, known, seconds};
use super::{applications, groups};
use crate::assess::attention;
use crate::config::Detail;
use crate::model::{LogDir, Millis, Partition, Report, Topic};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const COMMIT: &str = env!("BUILD_COMMIT");

pub static FAMILIES: &[Family] = &[
    Family::new("kafka_up", "1 if a broker answered, else 0.", Source::Cluster(|report| known(report?.kafka_up()))),
    Family::new(
        "kafka_brokers",
        "Brokers in the cluster.",
        Source::Cluster(|report| above_zero(report?.reported_brokers().len())),
    ),
    Family::new("kafka_broker_info", "1 for each broker, with its advertised address.", Source::ClusterSeries(brokers))
        .labelled(&["address", "id"]),
    Family::new(
        "kafka_broker_log_size_bytes",
        "The size of all replicas in one log directory.",
        Source::ClusterSeries(|report, series| log_dirs(report, series, |dir| dir.log_bytes)),
    )
    .labelled(&["dir", "id"]),
    Family::new(
        "kafka_broker_disk_total_bytes",
        "The size of the disk that holds the log directory; from Kafka 3.3 on.",
        Source::ClusterSeries(|report, series| log_dirs(report, series, |dir| dir.total_bytes)),
    )
    .labelled(&["dir", "id"]),
    Family::new(
        "kafka_broker_disk_usable_bytes",
        "The free space on that disk; from Kafka 3.3 on.",
        Source::ClusterSeries(|report, series| log_dirs(report, series, |dir| dir.usable_bytes)),
    )
    .labelled(&["dir", "id"]),
    Family::new(
        "kafka_topic_partitions",
        "Partitions of the topic.",
        Source::Topic(|topic| above_zero(topic.partitions.len())),
    ),
    Family::new(
        "kafka_topic_partition_current_offset",
        "The end of the log (high watermark).",
        Source::Partition(|log| known(log.end?)),
    ),
    Family::new(
        "kafka_topic_partition_oldest_offset",
        "The start of the log.",
        Source::Partition(|log| known(log.start?)),
    ),
    Family::new(
        "kafka_topic_partition_leader",
        "The id of the leader; absent without one.",
        Source::Partition(|log| known(i64::from(log.leader?))),
    ),
    Family::new(
        "kafka_topic_partition_leader_is_preferred",
        "1 if the first replica leads, else 0.",
        Source::Partition(|log| known(log.leader_is_preferred)),
    ),
    Family::new(
        "kafka_topic_partition_replicas",
        "Replicas of the partition.",
        Source::Partition(|log| replication(log, i64::from(log.replicas))),
    ),
    Family::new(
        "kafka_topic_partition_in_sync_replica",
        "Replicas that are in sync.",
        Source::Partition(|log| replication(log, i64::from(log.in_sync))),
    ),
    Family::new(
        "kafka_topic_partition_under_replicated_partition",
        "1 if a replica is out of sync, else 0.",
        Source::Partition(|log| replication(log, log.in_sync < log.replicas)),
    ),
    Family::new(
        "kafka_topic_partition_unstable_offsets",
        "Offsets from the oldest open transaction on; only above 0, and where a group is behind.",
        Source::Partition(|log| above_zero(log.end? - log.stable?)),
    ),
    Family::new(
        "kafka_topic_silent",
        "1 if nothing has been written for silence_window, else 0; absent for a dead-letter topic.",
        Source::Topic(|topic| known(topic.silent?)),
    ),
    Family::new(
        "kafka_topic_starved",
        "1 for a silent topic whose writer has stopped or has nothing to read, or that Streams writes for itself.",
        Source::Topic(|topic| above_zero(topic.is_starved)),
    ),
    Family::new(
        "kafka_topic_dead_letter_info",
        "1 for a topic that holds dead letters.",
        Source::Topic(|topic| topic.dead_letters.and(ONE)),
    ),
    Family::new(
        "kafka_topic_dead_letters_rising",
        "1 while dead letters arrive much faster than they did before, else 0.",
        Source::Topic(|topic| known(topic.dead_letters?.is_rising)),
    ),
    Family::new(
        "kafka_topic_size_bytes",
        "The size of the leaders' copies, without a remote tier; absent if one is unknown.",
        Source::Topic(|topic| known(topic.size()?)),
    ),
    Family::new(
        "kafka_topic_partition_size_bytes",
        "The size of the leader's copy, without a remote tier.",
        Source::TopicSeries(partition_sizes),
    )
    .labelled(&["partition", "topic"])
    .shown_from(Detail::Full),
    Family::new(
        "kafka_topic_retention_seconds",
        "The setting retention.ms; absent if records are not deleted by age.",
        Source::Topic(|topic| seconds(topic.settings?.retention?)),
    ),
    Family::new(
        "kafka_topic_retention_bytes",
        "The setting retention.bytes, which is for each partition; absent if records are not deleted by size.",
        Source::Topic(|topic| known(topic.settings?.retention_bytes?)),
    ),
    Family::new(
        "kafka_topic_min_insync_replicas",
        "The setting min.insync.replicas.",
        Source::Topic(|topic| known(i64::from(topic.settings?.min_in_sync?))),
    ),
    Family::new(
        "kafka_topic_under_min_isr_partitions",
        "Partitions with too few replicas in sync to take writes with acks=all; only above 0.",
        Source::Topic(|topic| above_zero(topic.under_min_in_sync()?)),
    ),
    Family::new(
        "kafka_consumergroup_info",
        "1 for each group, with its state and protocol.",
        Source::GroupSeries(groups::info),
    )
    .labelled(&["consumergroup", "group_type", "state"]),
    Family::new(
        "kafka_consumergroup_application_info",
        "1 for a group whose kind is known: connect_sink, connect_worker, mirror, streams, flink, spark or retry.",
        Source::GroupSeries(applications::kind),
    )
    .labelled(&["consumergroup", "kind"]),
    Family::new(
        "kafka_consumergroup_failure_info",
        "1 while its connector or job has failed or keeps restarting, with the class of the root exception.",
        Source::GroupSeries(applications::failure),
    )
    .labelled(&["application", "consumergroup", "exception"]),
    Family::new(
        "kafka_consumergroup_members",
        "Members of the group.",
        Source::Group(|group| known(group.description.as_ref()?.members.len())),
    ),
    Family::new(
        "kafka_consumergroup_current_offset",
        "The committed offset; absent without a commit.",
        Source::GroupPartition(|partition| known(partition.commit()?)),
    )
    .spare_if(attention::keeps_up),
    Family::new(
        "kafka_consumergroup_current_offset_sum",
        "The sum of the committed offsets; absent if one is unknown.",
        Source::GroupTopic(|lag| known(lag.commit_sum()?)),
    ),
    Family::new(
        "kafka_consumergroup_lag",
        "The end of the log minus the commit, never below 0; absent without a commit.",
        Source::GroupPartition(|partition| known(partition.lag()?)),
    )
    .spare_if(attention::keeps_up),
    Family::new(
        "kafka_consumergroup_lag_sum",
        "The sum of the lag over partitions with a commit; absent if one is unknown.",
        Source::GroupTopic(|lag| known(lag.lag_sum()?)),
    ),
    Family::new(
        "kafka_consumergroup_lag_bytes",
        "An estimate of the size of the unread records; absent on compacted and tiered topics, or while their size is unknown.",
        Source::GroupTopic(|lag| known(lag.lag_bytes?)),
    )
    .spare_if(attention::keeps_up),
    Family::new(
        "kafka_consumergroup_lag_seconds",
        "The age of the oldest unread record; 0 when nothing is left to read.",
        Source::GroupPartition(|partition| seconds(partition.age()?.likely)),
    )
    .shown_from(Detail::Full),
    Family::new(
        "kafka_consumergroup_max_lag_seconds",
        "The age of the oldest unread record on the worst partition; absent if one is unknown.",
        Source::GroupTopic(|lag| seconds(lag.max_age()?)),
    )
    .spare_if(attention::keeps_up),
    Family::new(
        "kafka_consumergroup_wait_seconds",
        "How long the oldest unread record has been in the log, whatever its timestamp; 0 when nothing is left to read.",
        Source::GroupTopic(|lag| seconds(lag.wait?)),
    )
    .spare_if(|lag| lag.lag_sum() == Some(0)),
    Family::new(
        "kafka_consumergroup_lag_uncertainty_seconds",
        "How far lag in seconds may be from the true value; only if that is more than 1 s and 1%.",
        Source::GroupTopic(|lag| seconds(lag.age_uncertainty()?)),
    ).rare()
    .spare_if(attention::keeps_up),
    Family::new(
        "kafka_consumergroup_status",
        "1 OK, 2 WARN, 3 ERR; absent while it is not known.",
        Source::Group(|group| known(group.verdict.status? as i64)),
    ),
    Family::new(
        "kafka_consumergroup_watching",
        "1 while the group has no status because it is late and has not been watched long enough.",
        Source::Group(|group| above_zero(group.verdict.watching)),
    ),
    Family::new(
        "kafka_consumergroup_partition_status",
        "2 WARN, 4 STOP, 5 STALL, 6 REWIND; 1 OK only in full detail.",
        Source::GroupSeries(groups::partition_statuses),
    )
    .labelled(&["consumergroup", "partition", "topic"])
    .shown_from(Detail::Trouble),
    Family::new(
        "kafka_consumergroup_lag_cause",
        "1 for the likeliest cause; only while the status is WARN or ERR.",
        Source::GroupSeries(groups::causes),
    )
    .labelled(&["cause", "consumergroup", "topic"]),
    Family::new(
        "kafka_consumergroup_shared_cause",
        "1 for a group whose trouble has a shared cause: broker, coordinator, host, upstream or simultaneous.",
        Source::GroupSeries(groups::shared_cause),
    )
    .labelled(&["consumergroup", "kind", "subject"]),
    Family::new(
        "kafka_consumergroup_attention",
        "1 for what is wrong, and whether that should page, notify or only inform; with shared_cause, shared_subject and shared_since if it is not the group's alone.",
        Source::GroupSeries(groups::attention),
    )
    .labelled(&["consumergroup", "level", "problem", "topic"]),
    Family::new(
        "kafka_consumergroup_skipped_offsets_total",
        "Offsets that the commit jumped over after records were deleted; an estimate.",
        Source::GroupTopic(|lag| known(lag.events.counts().skipped_offsets)),
    ),
    Family::new(
        "kafka_consumergroup_reset_offsets_total",
        "Offsets that were skipped by a reset of the group's offsets.",
        Source::GroupTopic(|lag| known(lag.events.counts().reset_offsets)),
    ),
    Family::new(
        "kafka_consumergroup_rewinds_total",
        "Collections that found a commit moved back.",
        Source::GroupTopic(|lag| known(lag.events.counts().rewinds)),
    )
    .spare_if(|lag| lag.events.counts().rewinds == 0),
    Family::new(
        "kafka_consumergroup_vanished_total",
        "Times that the commits or the topic disappeared while records were unread.",
        Source::GroupTopic(|lag| known(lag.events.counts().vanished)),
    )
    .spare_if(|lag| lag.events.counts().vanished == 0),
    Family::new(
        "kafka_consumergroup_member_changes_total",
        "Members seen to join or leave; a lower bound.",
        Source::Group(|group| group.description.as_ref().and(known(group.member_events.counts().member_changes))),
    ),
    Family::new(
        "kafka_consumergroup_catch_up_seconds",
        "How long the lag will take to clear; only while the lag is falling.",
        Source::GroupTopic(|lag| seconds(lag.notes.catch_up?)),
    ).rare(),
    Family::new(
        "kafka_consumergroup_retention_headroom_seconds",
        "The time until unread records may be deleted, by age or by size, if nothing more is read; only while behind.",
        Source::GroupTopic(|lag| seconds(lag.notes.retention_headroom?.left)),
    ).rare()
    .spare_if(attention::keeps_up),
    Family::new(
        "kafka_consumergroup_time_to_loss_seconds",
        "The time until unread records may be deleted, at the present rates; absent if the group stays ahead.",
        Source::GroupTopic(|lag| seconds(lag.notes.loss_forecast.as_ref()?.deadline.left)),
    ).rare(),
    Family::new(
        "kafka_consumergroup_offsets_expire_seconds",
        "The time until Kafka may forget the first of the commits; absent while it keeps them, or if their age is unknown.",
        Source::Group(|group| seconds(group.offsets_expire_in?)),
    ),
    Family::new(
        "kafka_consumergroup_idle_members",
        "Members without a partition; absent during a rebalance.",
        Source::Group(|group| known(group.sizing.idle_members?)),
    ),
    Family::new(
        "kafka_consumergroup_member_capacity",
        "Records a second that one member reads when it has a backlog; absent until measured or set.",
        Source::Group(|group| decimal(group.sizing.member_capacity?)),
    ),
    Family::new(
        "kafka_consumergroup_members_needed",
        "The members that the group should have; absent if that is unknown.",
        Source::Group(|group| known(group.sizing.for_metric()?)),
    ),
    Family::new(
        "kafka_consumergroup_unexpected_members",
        "Members outside allowed_hosts, where that is set.",
        Source::Group(|group| known(group.unexpected_members?)),
    ),
    Family::new(
        "kafka_consumergroup_backlog_exceeded",
        "1 if the summed lag, with the backlog of unassigned partitions, is above backlog_threshold, else 0.",
        Source::GroupTopic(|lag| known(lag.backlog_exceeded?)),
    )
    .spare_if(|lag| lag.backlog_exceeded == Some(false)),
    Family::new(
        "kafka_consumergroup_lost_offsets",
        "Offsets deleted before the group committed them; only above 0.",
        Source::GroupPartition(|partition| above_zero(partition.deleted()?)),
    ).rare(),
    Family::new(
        "kafka_consumergroup_at_risk_offsets",
        "The lost offsets, where the consumer still commits and so may hold them in its buffer; only above 0.",
        Source::GroupPartition(|partition| above_zero(partition.at_risk()?)),
    ).rare(),
    Family::new(
        "kafka_consumergroup_offsets_past_end",
        "How far the commit is beyond the end of the log; only above 0.",
        Source::GroupPartition(|partition| above_zero(partition.past_end()?)),
    ).rare(),
    Family::new(
        "kafka_consumergroup_uncommitted_partitions",
        "Partitions without a commit; only above 0.",
        Source::GroupTopic(|lag| above_zero(lag.uncommitted_partitions)),
    ).rare(),
    Family::new(
        "kafka_consumergroup_uncommitted_backlog",
        "Offsets held by the partitions without a commit; only above 0.",
        Source::GroupTopic(|lag| above_zero(lag.uncommitted_backlog?)),
    ).rare(),
    Family::new(
        "kafka_consumergroup_unknown_partitions",
        "Commits whose lag could not be calculated; only above 0.",
        Source::GroupTopic(|lag| above_zero(lag.unknown_partitions())),
    ).rare(),
    Family::new(
        "kafka_consumergroup_topic_unsubscribed",
        "1 if the group is live but no member reads this topic any more.",
        Source::GroupTopic(|lag| above_zero(lag.unsubscribed)),
    ).rare(),
    Family::new(
        "kafka_consumergroup_partition_owner_info",
        "1 for the member that is assigned a partition that is not OK; in full detail, any partition.",
        Source::GroupSeries(groups::owners),
    )
    .labelled(&["client_id", "consumergroup", "host", "member_id", "partition", "topic"])
    .shown_from(Detail::Trouble),
    Family::new(
        "kafka_consumergroupzookeeper_lag_zookeeper",
        "The end of the log minus the offset in ZooKeeper, even if the group also has a commit in Kafka.",
        Source::ZooKeeperPartition(|partition| known(partition.lag()?)),
    ),
    Family::new(
        "kafka_connect_task_state",
        "1 for each task of each connector, with its state as Connect writes it.",
        Source::ClusterSeries(applications::task_states),
    )
    .labelled(&["connector", "state", "task"]),
    Family::new(
        "kafka_connect_failure_info",
        "1 while a source connector, a mirror, or a sink that may read another cluster has a failure, with the class of the root exception.",
        Source::ClusterSeries(applications::failed_connectors),
    )
    .labelled(&["connector", "exception"]),
    Family::new(
        "kafka_sharegroup_members",
        "Members of the share group.",
        Source::ShareGroup(|group| known(group.description.as_ref()?.members.len())),
    ),
    Family::new(
        "kafka_sharegroup_start_offset",
        "The share group has finished every record before this offset.",
        Source::SharePartition(|commit| known(commit.offset()?)),
    ),
    Family::new(
        "kafka_sharegroup_lag",
        "Records that the share group has not finished yet, as the broker counts them.",
        Source::SharePartition(|commit| known(commit.share_lag()?)),
    ),
    Family::new(
        "lagscope_collection_complete",
        "0 if any offset or group could not be read, else 1.",
        Source::Cluster(|report| known(report.is_some_and(|report| report.complete))),
    ),
    Family::new(
        "lagscope_collection_duration_seconds",
        "How long the collection took.",
        Source::Cluster(|report| seconds(report?.duration.as_millis() as Millis)),
    ),
    Family::new(
        "lagscope_collection_timestamp_seconds",
        "When the collection ended; it is reused for cache.ttl.",
        Source::Cluster(|report| seconds(report?.finished_at)),
    ),
    Family::new(
        "lagscope_source_up",
        "1 if all of a source could be read, else 0; absent until its first reading has ended.",
        Source::ClusterSeries(applications::sources_up),
    )
    .labelled(&["kind", "name"]),
    Family::new(
        "lagscope_unknown_groups",
        "Groups whose commits could not be read.",
        Source::Cluster(|report| known(report?.unknown_groups())),
    ),
    Family::new(
        "lagscope_denied_groups",
        "Groups that could not be read because this login lacks the right Describe.",
        Source::Cluster(|report| known(report?.denied_groups())),
    ),
    Family::new("lagscope_collections_total", "Collections made.", Source::Counter(|counters| &counters.collections)),
    Family::new(
        "lagscope_timestamp_lookups_total",
        "Lookups of one timestamp in one partition.",
        Source::Counter(|counters| &counters.lookups),
    ),
    Family::new(
        "lagscope_record_reads_total",
        "Attempts to read the first record at a commit.",
        Source::Counter(|counters| &counters.record_reads),
    ),
    Family::new(
        "lagscope_record_read_bytes_total",
        "Bytes received while reading records.",
        Source::Counter(|counters| &counters.record_bytes),
    ),
    Family::new(
        "lagscope_errors_total",
        "Things that could not be read, by the stage of the collection.",
        Source::Counter(|counters| &counters.errors),
    )
    .labelled(&["stage"]),
    Family::new(
        "lagscope_kafka_requests_total",
        "Requests sent to brokers.",
        Source::Counter(|counters| &counters.requests),
    )
    .labelled(&["request"]),
    Family::new(
        "lagscope_kafka_throttled_requests_total",
        "Requests for which a broker slowed lagscope down, because of a quota.",
        Source::Counter(|counters| &counters.throttled_requests),
    ),
    Family::new(
        "lagscope_build_info",
        "1, with the version of lagscope and its commit.",
        Source::Process(|series| series.write(&[Text(COMMIT), Text(VERSION)], ONE)),
    )
    .labelled(&["revision", "version"]),
    Family::new(
        "kafka_exporter_build_info",
        "1, with the version of lagscope, for dashboards made for kafka_exporter.",
        Source::Process(inherited_build_info),
    )
    .labelled(&["branch", "goarch", "goos", "goversion", "revision", "tags", "version"]),
];

/// Every partition has a replica, so an empty list means that the broker did not say.
fn replication(log: &Partition, value: impl Into<Value>) -> Option<Value> {
    known(value).filter(|_| log.replicas > 0)
}

fn brokers(report: &Report, series: &mut dyn Series) {
    for broker in report.reported_brokers() {
        series.write(&[Text(&broker.address), Number(broker.id)], ONE);
    }
}

fn log_dirs(report: &Report, series: &mut dyn Series, bytes: fn(&LogDir) -> Option<i64>) {
    for dir in &report.log_dirs {
        series.write(&[Text(&dir.path), Number(dir.broker)], bytes(dir).and_then(known));
    }
}

fn partition_sizes(topic: &Topic, series: &mut dyn Series) {
    for number in 0..topic.partitions.len() {
        let bytes = topic.sizes.of(number).and_then(|size| known(size.bytes));
        series.write(&[Number(number as i32), Text(&topic.name)], bytes);
    }
}

fn inherited_build_info(series: &mut dyn Series) {
    let architecture = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    series.write(&["", architecture, std::env::consts::OS, "", COMMIT, "lagscope", VERSION].map(Text), ONE);
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use super::*;

    const HEADING: &str = "| Name | Labels | From detail | Value |\n|---|---|---|---|\n";

    #[test]
    fn no_rule_can_give_a_label_that_groups_or_topics_have() {
        let of_groups_and_topics = FAMILIES.iter().filter(|family| {
            // The labels of the last four were free in earlier releases. On those series, ours displace a rule's.
            let others = ["build", "broker", "kafka_connect", "application_info", "failure_info", "shared_cause"];
            family.name.starts_with("kafka_") && others.iter().all(|word| !family.name.contains(word))
        });
        for label in of_groups_and_topics.flat_map(Family::labels) {
            assert!(
                serde_yaml::from_str::<crate::config::Rule>(&format!("labels: {{{label}: x}}")).is_err(),
                "{label}"
            );
        }
    }

    #[test]
    fn the_manual_lists_exactly_these_families() {
        let mut table = String::from(HEADING);
        for family in FAMILIES {
            let labels: Vec<String> = family.labels().iter().map(|label| format!("`{label}`")).collect();
            let detail = format!("{:?}", family.detail).to_lowercase();
            writeln!(table, "| `{}` | {} | {detail} | {} |", family.name, labels.join(" "), family.help).unwrap();
        }
        crate::manual::assert_table("docs/metrics.md", HEADING, &table);
    }
}
