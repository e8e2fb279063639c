# For `promtool test rules`: other tools' names get their labels and codes, from two replicas of one cluster.
rule_files:
  - ../../deploy/prometheus/burrow.yml
  - ../../deploy/prometheus/kafka-lag-exporter.yml
  - ../../deploy/prometheus/kminion.yml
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

  - name: kafka-lag-exporter's names keep the user's labels, and name the owner where there is one
    interval: 1m
    input_series:
      - {series: 'kafka_consumergroup_lag{namespace="n",team="x",instance="a",consumergroup="g",topic="t",partition="0"}', values: 4x2}
      - {series: 'kafka_consumergroup_lag{namespace="n",team="x",instance="a",consumergroup="g",topic="t",partition="1"}', values: 6x2}
      - series: 'kafka_consumergroup_partition_owner_info{namespace="n",team="x",instance="a",consumergroup="g",topic="t",partition="0",host="h",client_id="c",member_id="m"}'
        values: 1x2
      - {series: 'lagscope_collection_duration_seconds{namespace="n",instance="a"}', values: 0.25x2}
    promql_expr_test:
      - expr: '{__name__=~"kafka_consumergroup_(group_lag|poll_time_ms)"}'
        eval_time: 2m
        exp_samples:
          - labels: 'kafka_consumergroup_group_lag{namespace="n",team="x",cluster_name="local",group="g",topic="t",partition="0",member_host="h",client_id="c",consumer_id="m"}'
            value: 4
          - {labels: 'kafka_consumergroup_group_lag{namespace="n",team="x",cluster_name="local",group="g",topic="t",partition="1"}', value: 6}
          - {labels: 'kafka_consumergroup_poll_time_ms{namespace="n",cluster_name="local"}', value: 250}

  - name: kminion's names
    interval: 1m
    input_series:
      - {series: 'kafka_broker_info{instance="a",id="1",address="[::1]:9092"}', values: 1x2}
      - {series: 'kafka_broker_log_size_bytes{instance="a",id="1",dir="/a"}', values: 70x2}
      - {series: 'kafka_broker_log_size_bytes{instance="b",id="1",dir="/a"}', values: 70x2}
      - {series: 'kafka_broker_log_size_bytes{instance="a",id="1",dir="/b"}', values: 30x2}
      - {series: 'kafka_topic_partitions{instance="a",topic="t"}', values: 1x2}
      - {series: 'kafka_topic_partitions{instance="a",topic="short"}', values: 2x2}
      - {series: 'kafka_topic_size_bytes{instance="a",topic="t"}', values: 50x2}
      - {series: 'kafka_topic_partition_replicas{instance="a",topic="t",partition="0"}', values: 3x2}
      - {series: 'kafka_topic_partition_current_offset{instance="a",topic="t",partition="0"}', values: 9x2}
      - {series: 'kafka_topic_partition_current_offset{instance="a",topic="short",partition="0"}', values: 9x2}
      - {series: 'kafka_consumergroup_info{instance="a",consumergroup="g",group_type="classic",state="Stable"}', values: 1x2}
      - {series: 'kafka_consumergroup_info{instance="a",consumergroup="e",group_type="classic",state="Empty"}', values: 1x2}
    promql_expr_test:
      - expr: '{__name__=~"kminion.*(bytes|info|sum)"}'
        eval_time: 2m
        exp_samples:
          - {labels: 'kminion_kafka_broker_info{broker_id="1",address="::1",port="9092"}', value: 1}
          - {labels: 'kminion_kafka_broker_log_dir_size_total_bytes{broker_id="1",address="::1",port="9092"}', value: 100}
          - {labels: 'kminion_kafka_topic_log_dir_size_total_bytes{topic_name="t"}', value: 150}
          - {labels: 'kminion_kafka_topic_info{topic_name="t",partition_count="1",replication_factor="3"}', value: 1}
          - {labels: 'kminion_kafka_topic_high_water_mark_sum{topic_name="t"}', value: 9}
          - {labels: 'kminion_kafka_consumer_group_info{group_id="g",state="Stable"}', value: 1}
          - {labels: 'kminion_kafka_consumer_group_info{group_id="e",state="Empty"}', value: 0}

  - name: the probe under kminion's names
    interval: 1m
    input_series:
      - {series: 'kafka_probe_records_sent_total{broker="1"}', values: 10x2}
      - {series: 'kafka_probe_records_acknowledged_total{broker="1"}', values: 7x2}
      - {series: 'kafka_probe_records_failed_total{broker="1"}', values: 2x2}
      - {series: 'kafka_probe_commit_seconds_bucket{broker="1",le="0.005"}', values: 4x2}
    promql_expr_test:
      - expr: '{__name__=~"kminion_end_to_end.*"}'
        eval_time: 2m
        exp_samples:
          - {labels: 'kminion_end_to_end_messages_produced_total{broker="1"}', value: 9}
          - {labels: 'kminion_end_to_end_messages_produced_failed_total{broker="1"}', value: 2}
          - {labels: 'kminion_end_to_end_messages_produced_in_flight{broker="1"}', value: 1}
          - {labels: 'kminion_end_to_end_offset_commit_latency_seconds_bucket{broker="1",coordinator_id="1",le="0.005"}', value: 4}
