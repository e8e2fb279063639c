# For `promtool test rules`: other tools' names get their labels and codes, from two replicas of one cluster.
rule_files: [../../deploy/prometheus/burrow.yml, ../../deploy/prometheus/kafka-lag-exporter.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'kafka_consumergroup_status{instance="a",consumergroup="g"}', values: 3x2}
      - {series: 'kafka_consumergroup_lag{instance="a",consumergroup="g",topic="t",partition="0"}', values: 4x2}
      - {series: 'kafka_consumergroup_lag{instance="b",consumergroup="g",topic="t",partition="0"}', values: 4x2}
      - {series: 'kafka_consumergroup_lag{instance="a",consumergroup="g",topic="t",partition="1"}', values: 6x2}
      - {series: 'kafka_consumergroup_lag_sum{instance="a",consumergroup="g",topic="t"}', values: 10x2}
      - {series: 'kafka_consumergroup_lag_sum{instance="b",consumergroup="g",topic="t"}', values: 10x2}
      - {series: 'kafka_consumergroup_lag{instance="a",consumergroup="short",topic="t",partition="0"}', values: 1x2}
      - {series: 'kafka_consumergroup_lag_sum{instance="a",consumergroup="short",topic="t"}', values: 1x2}
      - {series: 'kafka_consumergroup_unknown_partitions{instance="a",consumergroup="short",topic="u"}', values: 1x2}
      - {series: 'kafka_topic_partition_current_offset{cluster="prod",topic="t",partition="0"}', values: 9x2}
    promql_expr_test:
      - expr: '{__name__=~".*_(status|total|total_lag|group_sum_lag|latest_offset)", instance=""}'
        eval_time: 2m
        exp_samples:
          - {labels: 'burrow_kafka_consumer_status{cluster="local",consumer_group="g"}', value: 3}
          - {labels: 'kafka_burrow_status{cluster="local",group="g"}', value: 4}
          - {labels: 'burrow_kafka_consumer_lag_total{cluster="local",consumer_group="g"}', value: 10}
          - {labels: 'kafka_burrow_total_lag{cluster="local",group="g"}', value: 10}
          - {labels: 'kafka_consumergroup_group_sum_lag{cluster_name="local",group="g"}', value: 10}
          - {labels: 'kafka_partition_latest_offset{cluster_name="prod",topic="t",partition="0"}', value: 9}
