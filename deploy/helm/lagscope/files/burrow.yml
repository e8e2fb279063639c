# Optional: the metric names of Burrow and of burrow_exporter, for their dashboards.
groups:
  - name: lagscope-as-burrow
    rules:
      - record: burrow_kafka_topic_partition_offset
        expr: |
          max by (cluster, topic, partition) (
            label_replace(kafka_topic_partition_current_offset, "cluster", "local", "cluster", "")
          )
      - record: burrow_kafka_consumer_current_offset
        expr: |
          max by (cluster, consumer_group, topic, partition) (
            label_replace(label_replace(kafka_consumergroup_current_offset, "cluster", "local", "cluster", ""), "consumer_group", "$1", "consumergroup", "(?s)(.*)")
          )
      - record: burrow_kafka_consumer_partition_lag
        expr: |
          max by (cluster, consumer_group, topic, partition) (
            label_replace(label_replace(kafka_consumergroup_lag, "cluster", "local", "cluster", ""), "consumer_group", "$1", "consumergroup", "(?s)(.*)")
          )
      - record: burrow_kafka_consumer_status
        expr: |
          max by (cluster, consumer_group) (
            label_replace(label_replace(kafka_consumergroup_status, "cluster", "local", "cluster", ""), "consumer_group", "$1", "consumergroup", "(?s)(.*)")
          )
      # Healthy partitions need --metrics.detail=full.
      - record: burrow_kafka_topic_partition_status
        expr: |
          max by (cluster, consumer_group, topic, partition) (
            label_replace(label_replace(kafka_consumergroup_partition_status, "cluster", "local", "cluster", ""), "consumer_group", "$1", "consumergroup", "(?s)(.*)")
          )
      - record: burrow_kafka_consumer_lag_total
        expr: |
          sum by (cluster, consumer_group) (burrow_kafka_consumer_partition_lag)
          # A total that lacks a partition is left out.
          unless on (cluster, consumer_group) label_replace(
            label_replace(kafka_consumergroup_unknown_partitions, "cluster", "local", "cluster", ""),
            "consumer_group", "$1", "consumergroup", "(?s)(.*)")

      # burrow_exporter's status codes are one higher.
      - record: kafka_burrow_topic_partition_offset
        expr: burrow_kafka_topic_partition_offset
      - record: kafka_burrow_status
        expr: |
          max by (cluster, group) (
            label_replace(burrow_kafka_consumer_status + 1, "group", "$1", "consumer_group", "(?s)(.*)")
          )
      - record: kafka_burrow_total_lag
        expr: |
          max by (cluster, group) (
            label_replace(burrow_kafka_consumer_lag_total, "group", "$1", "consumer_group", "(?s)(.*)")
          )
      - record: kafka_burrow_partition_status
        expr: |
          max by (cluster, group, topic, partition) (
            label_replace(burrow_kafka_topic_partition_status + 1, "group", "$1", "consumer_group", "(?s)(.*)")
          )
      - record: kafka_burrow_partition_lag
        expr: |
          max by (cluster, group, topic, partition) (
            label_replace(burrow_kafka_consumer_partition_lag, "group", "$1", "consumer_group", "(?s)(.*)")
          )
      - record: kafka_burrow_partition_current_offset
        expr: |
          max by (cluster, group, topic, partition) (
            label_replace(burrow_kafka_consumer_current_offset, "group", "$1", "consumer_group", "(?s)(.*)")
          )
