# Optional: kafka-lag-exporter's metric names, for its dashboards. The labels that name a member are not reproduced.
groups:
  - name: lagscope-as-kafka-lag-exporter
    rules:
      - record: kafka_partition_latest_offset
        expr: |
          max by (cluster_name, topic, partition) (
            label_replace(
              label_replace(kafka_topic_partition_current_offset, "cluster", "local", "cluster", ""),
              "cluster_name", "$1", "cluster", "(.*)")
          )
      - record: kafka_partition_earliest_offset
        expr: |
          max by (cluster_name, topic, partition) (
            label_replace(
              label_replace(kafka_topic_partition_oldest_offset, "cluster", "local", "cluster", ""),
              "cluster_name", "$1", "cluster", "(.*)")
          )
      - record: kafka_consumergroup_group_offset
        expr: |
          max by (cluster_name, group, topic, partition) (
            label_replace(label_replace(
              label_replace(kafka_consumergroup_current_offset, "cluster", "local", "cluster", ""),
              "cluster_name", "$1", "cluster", "(.*)"), "group", "$1", "consumergroup", "(?s)(.*)")
          )
      - record: kafka_consumergroup_group_lag
        expr: |
          max by (cluster_name, group, topic, partition) (
            label_replace(label_replace(
              label_replace(kafka_consumergroup_lag, "cluster", "local", "cluster", ""),
              "cluster_name", "$1", "cluster", "(.*)"), "group", "$1", "consumergroup", "(?s)(.*)")
          )
      # Needs --metrics.detail=full.
      - record: kafka_consumergroup_group_lag_seconds
        expr: |
          max by (cluster_name, group, topic, partition) (
            label_replace(label_replace(
              label_replace(kafka_consumergroup_lag_seconds, "cluster", "local", "cluster", ""),
              "cluster_name", "$1", "cluster", "(.*)"), "group", "$1", "consumergroup", "(?s)(.*)")
          )
      - record: kafka_consumergroup_group_topic_sum_lag
        expr: |
          max by (cluster_name, group, topic) (
            label_replace(label_replace(
              label_replace(kafka_consumergroup_lag_sum, "cluster", "local", "cluster", ""),
              "cluster_name", "$1", "cluster", "(.*)"), "group", "$1", "consumergroup", "(?s)(.*)")
          )
      - record: kafka_consumergroup_group_max_lag
        expr: |
          max by (cluster_name, group) (
            label_replace(label_replace(
              label_replace(kafka_consumergroup_lag, "cluster", "local", "cluster", ""),
              "cluster_name", "$1", "cluster", "(.*)"), "group", "$1", "consumergroup", "(?s)(.*)")
          )
      - record: kafka_consumergroup_group_max_lag_seconds
        expr: |
          max by (cluster_name, group) (
            label_replace(label_replace(
              label_replace(kafka_consumergroup_max_lag_seconds, "cluster", "local", "cluster", ""),
              "cluster_name", "$1", "cluster", "(.*)"), "group", "$1", "consumergroup", "(?s)(.*)")
          )
      - record: kafka_consumergroup_group_sum_lag
        expr: |
          sum by (cluster_name, group) (kafka_consumergroup_group_topic_sum_lag)
          # A total that lacks a topic is left out.
          unless on (cluster_name, group) label_replace(label_replace(
            label_replace(kafka_consumergroup_unknown_partitions, "cluster", "local", "cluster", ""),
            "cluster_name", "$1", "cluster", "(.*)"), "group", "$1", "consumergroup", "(?s)(.*)")
