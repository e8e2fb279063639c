# Optional: kafka-lag-exporter's metric names, for its dashboards. All other labels stay, except those of the pod.
# The labels that name a member need --metrics.detail=full. Without it, only partitions in trouble have them.
groups:
  - name: lagscope-as-kafka-lag-exporter
    rules:
      # Replicas can name different owners for a moment.
      - record: lagscope:partition_owner
        expr: |
          topk without (member_host, consumer_id, client_id) (1, max without (instance, pod, node, pod_template_hash, cluster, consumergroup, host, member_id) (
            label_replace(label_replace(label_replace(label_replace(label_replace(kafka_consumergroup_partition_owner_info,
              "cluster_name", "$1", "cluster", "(?s)(.*)"),
              "group", "$1", "consumergroup", "(?s)(.*)"),
              "member_host", "$1", "host", "(?s)(.*)"),
              "consumer_id", "$1", "member_id", "(?s)(.*)"),
              "cluster_name", "local", "cluster_name", "")
          ))
      - record: kafka_partition_latest_offset
        expr: |
          max without (instance, pod, node, pod_template_hash, cluster) (
            label_replace(label_replace(kafka_topic_partition_current_offset,
              "cluster_name", "$1", "cluster", "(?s)(.*)"),
              "cluster_name", "local", "cluster_name", "")
          )
      - record: kafka_partition_earliest_offset
        expr: |
          max without (instance, pod, node, pod_template_hash, cluster) (
            label_replace(label_replace(kafka_topic_partition_oldest_offset,
              "cluster_name", "$1", "cluster", "(?s)(.*)"),
              "cluster_name", "local", "cluster_name", "")
          )
      - record: kafka_consumergroup_group_offset
        expr: |
          max without (instance, pod, node, pod_template_hash, cluster, consumergroup) (
            label_replace(label_replace(label_replace(kafka_consumergroup_current_offset,
              "cluster_name", "$1", "cluster", "(?s)(.*)"),
              "group", "$1", "consumergroup", "(?s)(.*)"),
              "cluster_name", "local", "cluster_name", "")
          )
          * ignoring (member_host, consumer_id, client_id) group_left (member_host, consumer_id, client_id) lagscope:partition_owner
          or ignoring (member_host, consumer_id, client_id) max without (instance, pod, node, pod_template_hash, cluster, consumergroup) (
            label_replace(label_replace(label_replace(kafka_consumergroup_current_offset,
              "cluster_name", "$1", "cluster", "(?s)(.*)"),
              "group", "$1", "consumergroup", "(?s)(.*)"),
              "cluster_name", "local", "cluster_name", "")
          )
      - record: kafka_consumergroup_group_lag
        expr: |
          max without (instance, pod, node, pod_template_hash, cluster, consumergroup) (
            label_replace(label_replace(label_replace(kafka_consumergroup_lag,
              "cluster_name", "$1", "cluster", "(?s)(.*)"),
              "group", "$1", "consumergroup", "(?s)(.*)"),
              "cluster_name", "local", "cluster_name", "")
          )
          * ignoring (member_host, consumer_id, client_id) group_left (member_host, consumer_id, client_id) lagscope:partition_owner
          or ignoring (member_host, consumer_id, client_id) max without (instance, pod, node, pod_template_hash, cluster, consumergroup) (
            label_replace(label_replace(label_replace(kafka_consumergroup_lag,
              "cluster_name", "$1", "cluster", "(?s)(.*)"),
              "group", "$1", "consumergroup", "(?s)(.*)"),
              "cluster_name", "local", "cluster_name", "")
          )
      # Needs --metrics.detail=full.
      - record: kafka_consumergroup_group_lag_seconds
        expr: |
          max without (instance, pod, node, pod_template_hash, cluster, consumergroup) (
            label_replace(label_replace(label_replace(kafka_consumergroup_lag_seconds,
              "cluster_name", "$1", "cluster", "(?s)(.*)"),
              "group", "$1", "consumergroup", "(?s)(.*)"),
              "cluster_name", "local", "cluster_name", "")
          )
          * ignoring (member_host, consumer_id, client_id) group_left (member_host, consumer_id, client_id) lagscope:partition_owner
          or ignoring (member_host, consumer_id, client_id) max without (instance, pod, node, pod_template_hash, cluster, consumergroup) (
            label_replace(label_replace(label_replace(kafka_consumergroup_lag_seconds,
              "cluster_name", "$1", "cluster", "(?s)(.*)"),
              "group", "$1", "consumergroup", "(?s)(.*)"),
              "cluster_name", "local", "cluster_name", "")
          )
      - record: kafka_consumergroup_group_topic_sum_lag
        expr: |
          max without (instance, pod, node, pod_template_hash, cluster, consumergroup) (
            label_replace(label_replace(label_replace(kafka_consumergroup_lag_sum,
              "cluster_name", "$1", "cluster", "(?s)(.*)"),
              "group", "$1", "consumergroup", "(?s)(.*)"),
              "cluster_name", "local", "cluster_name", "")
          )
      - record: kafka_consumergroup_group_max_lag
        expr: |
          max without (instance, pod, node, pod_template_hash, cluster, consumergroup, topic, partition) (
            label_replace(label_replace(label_replace(kafka_consumergroup_lag,
              "cluster_name", "$1", "cluster", "(?s)(.*)"),
              "group", "$1", "consumergroup", "(?s)(.*)"),
              "cluster_name", "local", "cluster_name", "")
          )
      - record: kafka_consumergroup_group_max_lag_seconds
        expr: |
          max without (instance, pod, node, pod_template_hash, cluster, consumergroup, topic) (
            label_replace(label_replace(label_replace(kafka_consumergroup_max_lag_seconds,
              "cluster_name", "$1", "cluster", "(?s)(.*)"),
              "group", "$1", "consumergroup", "(?s)(.*)"),
              "cluster_name", "local", "cluster_name", "")
          )
      - record: kafka_consumergroup_group_sum_lag
        expr: |
          sum without (topic) (kafka_consumergroup_group_topic_sum_lag)
          # A total that lacks a topic is left out.
          unless on (namespace, job, cluster_name, group) max without (instance, pod, node, pod_template_hash, cluster, consumergroup) (
            label_replace(label_replace(label_replace(kafka_consumergroup_unknown_partitions,
              "cluster_name", "$1", "cluster", "(?s)(.*)"),
              "group", "$1", "consumergroup", "(?s)(.*)"),
              "cluster_name", "local", "cluster_name", "")
          )
      - record: kafka_consumergroup_poll_time_ms
        expr: |
          1000 * max without (instance, pod, node, pod_template_hash, cluster) (
            label_replace(label_replace(lagscope_collection_duration_seconds,
              "cluster_name", "$1", "cluster", "(?s)(.*)"),
              "cluster_name", "local", "cluster_name", "")
          )
