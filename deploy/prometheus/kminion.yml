# Optional: kminion's metric names, for its dashboards. docs/from-kminion.md lists the differences.
# All other labels stay, except those of the pod.
groups:
  - name: lagscope-as-kminion
    rules:
      - record: kminion_exporter_up
        expr: |
          min without (instance, pod, node, pod_template_hash) (lagscope_collection_complete)
      - record: kminion_kafka_cluster_info
        expr: |
          count_values without () ("broker_count", max without (instance, pod, node, pod_template_hash) (kafka_brokers))
      - record: kminion_kafka_broker_info
        expr: |
          max without (instance, pod, node, pod_template_hash, id) (
            label_replace(label_replace(label_replace(kafka_broker_info,
              "broker_id", "$1", "id", "(.*)"),
              "port", "$1", "address", ".*:(.*)"),
              "address", "$1", "address", `\[?(.*?)\]?:\d+`)
          )
      - record: kminion_kafka_broker_log_dir_size_total_bytes
        expr: |
          sum without (dir) (max without (instance, pod, node, pod_template_hash, id) (
            label_replace(kafka_broker_log_size_bytes,
              "broker_id", "$1", "id", "(?s)(.*)")
          ))
          * ignoring (address, port) group_left (address, port) kminion_kafka_broker_info
      # lagscope reads only the leaders' sizes, so this takes each replica to be as large.
      - record: kminion_kafka_topic_log_dir_size_total_bytes
        expr: |
          max without (instance, pod, node, pod_template_hash, topic) (
            label_replace(kafka_topic_size_bytes,
              "topic_name", "$1", "topic", "(?s)(.*)")
          )
          * avg without (partition) (max without (instance, pod, node, pod_template_hash, topic) (
            label_replace(kafka_topic_partition_replicas,
              "topic_name", "$1", "topic", "(?s)(.*)")
          ))
      - record: kminion_kafka_topic_info
        expr: |
          count_values without () ("partition_count", max without (instance, pod, node, pod_template_hash, topic) (
            label_replace(kafka_topic_partitions,
              "topic_name", "$1", "topic", "(?s)(.*)")
          ))
          * ignoring (partition_count, replication_factor) group_left (replication_factor)
          count_values without (partition) ("replication_factor", max without (instance, pod, node, pod_template_hash, topic) (
            label_replace(kafka_topic_partition_replicas{partition="0"},
              "topic_name", "$1", "topic", "(?s)(.*)")
          ))
      - record: kminion_kafka_topic_partition_low_water_mark
        expr: |
          max without (instance, pod, node, pod_template_hash, topic, partition) (
            label_replace(label_replace(kafka_topic_partition_oldest_offset,
              "topic_name", "$1", "topic", "(?s)(.*)"),
              "partition_id", "$1", "partition", "(?s)(.*)")
          )
      # A sum that lacks a partition is left out.
      - record: kminion_kafka_topic_low_water_mark_sum
        expr: |
          sum without (partition_id) (kminion_kafka_topic_partition_low_water_mark)
          and count without (partition_id) (kminion_kafka_topic_partition_low_water_mark) == max without (instance, pod, node, pod_template_hash, topic) (
            label_replace(kafka_topic_partitions,
              "topic_name", "$1", "topic", "(?s)(.*)")
          )
      - record: kminion_kafka_topic_partition_high_water_mark
        expr: |
          max without (instance, pod, node, pod_template_hash, topic, partition) (
            label_replace(label_replace(kafka_topic_partition_current_offset,
              "topic_name", "$1", "topic", "(?s)(.*)"),
              "partition_id", "$1", "partition", "(?s)(.*)")
          )
      # A sum that lacks a partition is left out.
      - record: kminion_kafka_topic_high_water_mark_sum
        expr: |
          sum without (partition_id) (kminion_kafka_topic_partition_high_water_mark)
          and count without (partition_id) (kminion_kafka_topic_partition_high_water_mark) == max without (instance, pod, node, pod_template_hash, topic) (
            label_replace(kafka_topic_partitions,
              "topic_name", "$1", "topic", "(?s)(.*)")
          )
      - record: kminion_kafka_consumer_group_info
        expr: |
          max without (instance, pod, node, pod_template_hash, consumergroup, group_type) (
            label_replace(kafka_consumergroup_info{state="Stable"},
              "group_id", "$1", "consumergroup", "(?s)(.*)")
          )
          or 0 * max without (instance, pod, node, pod_template_hash, consumergroup, group_type) (
            label_replace(kafka_consumergroup_info,
              "group_id", "$1", "consumergroup", "(?s)(.*)")
          )
      - record: kminion_kafka_consumer_group_members
        expr: |
          max without (instance, pod, node, pod_template_hash, consumergroup) (
            label_replace(kafka_consumergroup_members,
              "group_id", "$1", "consumergroup", "(?s)(.*)")
          )
      - record: kminion_kafka_consumer_group_empty_members
        expr: |
          max without (instance, pod, node, pod_template_hash, consumergroup) (
            label_replace(kafka_consumergroup_idle_members,
              "group_id", "$1", "consumergroup", "(?s)(.*)")
          ) > 0
      # These two need --metrics.detail=full.
      - record: kminion_kafka_consumer_group_topic_members
        expr: |
          count without (member_id) (max without (partition) (max without (instance, pod, node, pod_template_hash, consumergroup, topic, client_id, host) (
            label_replace(label_replace(kafka_consumergroup_partition_owner_info,
              "group_id", "$1", "consumergroup", "(?s)(.*)"),
              "topic_name", "$1", "topic", "(?s)(.*)")
          )))
          # At a lower detail, only partitions in trouble have an owner series.
          and on (namespace, job) kafka_consumergroup_lag_seconds
      - record: kminion_kafka_consumer_group_topic_assigned_partitions
        expr: |
          count without (partition) (max without (member_id) (max without (instance, pod, node, pod_template_hash, consumergroup, topic, client_id, host) (
            label_replace(label_replace(kafka_consumergroup_partition_owner_info,
              "group_id", "$1", "consumergroup", "(?s)(.*)"),
              "topic_name", "$1", "topic", "(?s)(.*)")
          )))
          # At a lower detail, only partitions in trouble have an owner series.
          and on (namespace, job) kafka_consumergroup_lag_seconds
      - record: kminion_kafka_consumer_group_topic_offset_sum
        expr: |
          max without (instance, pod, node, pod_template_hash, consumergroup, topic) (
            label_replace(label_replace(kafka_consumergroup_current_offset_sum,
              "group_id", "$1", "consumergroup", "(?s)(.*)"),
              "topic_name", "$1", "topic", "(?s)(.*)")
          )
      - record: kminion_kafka_consumer_group_topic_partition_lag
        expr: |
          max without (instance, pod, node, pod_template_hash, consumergroup, topic, partition) (
            label_replace(label_replace(label_replace(kafka_consumergroup_lag,
              "group_id", "$1", "consumergroup", "(?s)(.*)"),
              "topic_name", "$1", "topic", "(?s)(.*)"),
              "partition_id", "$1", "partition", "(?s)(.*)")
          )
      - record: kminion_kafka_consumer_group_topic_lag
        expr: |
          max without (instance, pod, node, pod_template_hash, consumergroup, topic) (
            label_replace(label_replace(kafka_consumergroup_lag_sum,
              "group_id", "$1", "consumergroup", "(?s)(.*)"),
              "topic_name", "$1", "topic", "(?s)(.*)")
          )

  # These need `lagscope probe`. They have the label broker, where kminion has partition_id. Counters of several probes
  # cannot be merged, so they keep the labels of the pod.
  - name: lagscope-probe-as-kminion
    rules:
      - record: kminion_end_to_end_messages_produced_total
        expr: kafka_probe_records_acknowledged_total + kafka_probe_records_failed_total
      - record: kminion_end_to_end_messages_produced_failed_total
        expr: kafka_probe_records_failed_total
      - record: kminion_end_to_end_messages_produced_in_flight
        expr: kafka_probe_records_sent_total - kafka_probe_records_acknowledged_total - kafka_probe_records_failed_total
      - record: kminion_end_to_end_messages_received_total
        expr: kafka_probe_records_received_total
      - record: kminion_end_to_end_messages_lost_total
        expr: kafka_probe_records_lost_total
      - record: kminion_end_to_end_offset_commits_total
        expr: label_replace(kafka_probe_commits_total, "coordinator_id", "$1", "broker", "(.*)")
      - record: kminion_end_to_end_offset_commits_failed_total
        expr: label_replace(kafka_probe_commits_failed_total, "coordinator_id", "$1", "broker", "(.*)")
      - record: kminion_end_to_end_produce_latency_seconds_bucket
        expr: kafka_probe_produce_seconds_bucket
      - record: kminion_end_to_end_produce_latency_seconds_sum
        expr: kafka_probe_produce_seconds_sum
      - record: kminion_end_to_end_produce_latency_seconds_count
        expr: kafka_probe_produce_seconds_count
      - record: kminion_end_to_end_roundtrip_latency_seconds_bucket
        expr: kafka_probe_round_trip_seconds_bucket
      - record: kminion_end_to_end_roundtrip_latency_seconds_sum
        expr: kafka_probe_round_trip_seconds_sum
      - record: kminion_end_to_end_roundtrip_latency_seconds_count
        expr: kafka_probe_round_trip_seconds_count
      - record: kminion_end_to_end_offset_commit_latency_seconds_bucket
        expr: label_replace(kafka_probe_commit_seconds_bucket, "coordinator_id", "$1", "broker", "(.*)")
      - record: kminion_end_to_end_offset_commit_latency_seconds_sum
        expr: label_replace(kafka_probe_commit_seconds_sum, "coordinator_id", "$1", "broker", "(.*)")
      - record: kminion_end_to_end_offset_commit_latency_seconds_count
        expr: label_replace(kafka_probe_commit_seconds_count, "coordinator_id", "$1", "broker", "(.*)")
