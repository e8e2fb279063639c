# For `promtool test rules`: each alert fires on its case, once for two replicas, and not on a near miss.
rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m
tests:
  - name: a dead group pages once, and a rewound or slow one does not
    external_labels: {lagscope_url: "https://tools.example/lag"}
    interval: 1m
    input_series:
      - series: 'kafka_consumergroup_status{job="lagscope",instance="a",consumergroup="billing",cluster="prod"}'
        values: 3x10 1x10
      - series: 'kafka_consumergroup_status{job="lagscope",consumergroup="billing",cluster="prod",instance="b"}'
        values: 3x10 1x10
      - series: 'kafka_consumergroup_lag_cause{job="lagscope",instance="a",consumergroup="billing",cluster="prod",topic="orders",cause="no_members"}'
        values: 1x10 stale
      - series: 'kafka_consumergroup_status{job="lagscope",instance="a",consumergroup="replay"}'
        values: 3x20
      - series: 'kafka_consumergroup_lag_cause{job="lagscope",instance="a",consumergroup="replay",topic="orders",cause="rewound"}'
        values: 1x20
      - series: 'kafka_consumergroup_status{job="lagscope",instance="a",consumergroup="slow"}'
        values: 2x20
      - series: 'kafka_consumergroup_lag_cause{job="lagscope",instance="a",consumergroup="slow",topic="orders",cause="unknown"}'
        values: 1x20
    alert_rule_test:
      - {eval_time: 0m, alertname: KafkaGroupStopped, exp_alerts: []}
      - eval_time: 3m
        alertname: KafkaGroupStopped
        exp_alerts:
          - exp_labels: {job: lagscope, cluster: prod, consumergroup: billing, severity: critical}
            exp_annotations:
              summary: billing in prod has stopped consuming. no_members on orders.
              runbook: docs/alerts.md#kafkagroupstopped
              page: https://tools.example/lag/?group=billing&cluster=prod
      - {eval_time: 18m, alertname: KafkaGroupStopped, exp_alerts: []}

  - name: restarting the exporter does not resolve the page
    interval: 1m
    input_series:
      - series: 'kafka_consumergroup_status{job="lagscope",instance="a",consumergroup="billing"}'
        values: 3x4 stale
      - series: 'kafka_consumergroup_lag_cause{job="lagscope",instance="a",consumergroup="billing",topic="orders",cause="no_members"}'
        values: 1x4 stale
      - series: 'kafka_consumergroup_status{job="lagscope",consumergroup="billing",instance="b"}'
        values: _x7 1x14
      - series: 'kafka_consumergroup_max_lag_seconds{job="lagscope",consumergroup="billing",topic="orders",instance="b"}'
        values: _x7 400+60x14
      - series: 'process_start_time_seconds{job="lagscope",instance="b"}'
        values: _x7 420x14
      - series: 'kafka_consumergroup_max_lag_seconds{job="lagscope",consumergroup="never-paged",topic="orders",instance="b"}'
        values: _x7 400+60x14
    alert_rule_test:
      - eval_time: 20m
        alertname: KafkaGroupStopped
        exp_alerts:
          - exp_labels: {job: lagscope, consumergroup: billing, severity: critical}
            exp_annotations:
              summary: billing has stopped consuming.
              runbook: docs/alerts.md#kafkagroupstopped
              page: /?group=billing

  - name: falling behind for five minutes, not for three
    interval: 1m
    input_series:
      - series: 'kafka_consumergroup_status{job="lagscope",instance="a",consumergroup="billing"}'
        values: 2x9
      - series: 'kafka_consumergroup_status{job="lagscope",consumergroup="billing",instance="b"}'
        values: 2x9
      - series: 'kafka_consumergroup_lag_cause{job="lagscope",instance="a",consumergroup="billing",topic="orders",cause="producer_surge"}'
        values: 1x9
      - series: 'kafka_consumergroup_status{job="lagscope",instance="a",consumergroup="blip"}'
        values: 2x3 1x6
    alert_rule_test:
      - eval_time: 8m
        alertname: KafkaGroupFallingBehind
        exp_alerts:
          - exp_labels: {job: lagscope, consumergroup: billing, severity: warning}
            exp_annotations:
              summary: billing is not keeping up. producer_surge on orders.
              runbook: docs/alerts.md#kafkagroupfallingbehind
              page: /?group=billing

  - name: a rewind, not another cause
    interval: 1m
    input_series:
      - series: 'kafka_consumergroup_lag_cause{job="lagscope",instance="a",consumergroup="billing",topic="orders",cause="rewound"}'
        values: 1x2
      - series: 'kafka_consumergroup_lag_cause{job="lagscope",instance="a",consumergroup="dead",topic="orders",cause="no_members"}'
        values: 1x2
    alert_rule_test:
      - eval_time: 1m
        alertname: KafkaGroupRewound
        exp_alerts:
          - exp_labels: {job: lagscope, consumergroup: billing, topic: orders, severity: warning}
            exp_annotations:
              summary: billing has moved back on orders and is reading records again.
              runbook: docs/alerts.md#kafkagrouprewound
              page: /?group=billing

  - name: over 15 minutes late, not exactly 15
    interval: 1m
    input_series:
      - series: 'kafka_consumergroup_max_lag_seconds{job="lagscope",instance="a",consumergroup="billing",topic="orders"}'
        values: 960x9
      - series: 'kafka_consumergroup_max_lag_seconds{job="lagscope",consumergroup="billing",topic="orders",instance="b"}'
        values: 959x9
      - series: 'kafka_consumergroup_max_lag_seconds{job="lagscope",instance="a",consumergroup="edge",topic="orders"}'
        values: 900x9
    alert_rule_test:
      - eval_time: 6m
        alertname: KafkaGroupLate
        exp_alerts:
          - exp_labels: {job: lagscope, consumergroup: billing, topic: orders, severity: warning}
            exp_annotations:
              summary: billing is 16m 0s behind on orders.
              runbook: docs/alerts.md#kafkagrouplate
              page: /?group=billing

  - name: a lasting backlog, not a burst
    interval: 1m
    input_series:
      - series: 'kafka_consumergroup_backlog_exceeded{job="lagscope",instance="a",consumergroup="billing",topic="orders"}'
        values: 1x20
      - series: 'kafka_consumergroup_backlog_exceeded{job="lagscope",instance="a",consumergroup="burst",topic="orders"}'
        values: 1x10 0x10
    alert_rule_test:
      - eval_time: 16m
        alertname: KafkaGroupBacklog
        exp_alerts:
          - exp_labels: {job: lagscope, consumergroup: billing, topic: orders, severity: info}
            exp_annotations:
              summary: billing has more unread on orders than its backlog_threshold.
              runbook: docs/alerts.md#kafkagroupbacklog
              page: /?group=billing

  - name: 80% of retention used, not 70%
    interval: 1m
    input_series:
      - series: 'kafka_consumergroup_retention_headroom_seconds{job="lagscope",instance="a",consumergroup="billing",topic="orders"}'
        values: 720x5
      - series: 'kafka_consumergroup_max_lag_seconds{job="lagscope",instance="a",consumergroup="billing",topic="orders"}'
        values: 2880x5
      - series: 'kafka_consumergroup_retention_headroom_seconds{job="lagscope",instance="a",consumergroup="edge",topic="orders"}'
        values: 1080x5
      - series: 'kafka_consumergroup_max_lag_seconds{job="lagscope",instance="a",consumergroup="edge",topic="orders"}'
        values: 2520x5
    alert_rule_test:
      - eval_time: 3m
        alertname: KafkaDataAboutToExpire
        exp_alerts:
          - exp_labels: {job: lagscope, consumergroup: billing, topic: orders, severity: critical}
            exp_annotations:
              summary: Records on orders that billing has not read expire in 12m 0s.
              runbook: docs/alerts.md#kafkadataabouttoexpire
              page: /?group=billing

  - name: loss is summed over partitions, not replicas, and must outlast a scrape
    interval: 1m
    input_series:
      - series: 'kafka_consumergroup_lost_offsets{job="lagscope",instance="a",consumergroup="billing",topic="orders",partition="0"}'
        values: 800x5
      - series: 'kafka_consumergroup_lost_offsets{job="lagscope",consumergroup="billing",topic="orders",partition="0",instance="b"}'
        values: 800x5
      - series: 'kafka_consumergroup_lost_offsets{job="lagscope",instance="a",consumergroup="billing",topic="orders",partition="1"}'
        values: 90x5
      - series: 'kafka_consumergroup_lost_offsets{job="lagscope",instance="a",consumergroup="purger",topic="orders",partition="0"}'
        values: _ 5 stale
    alert_rule_test:
      - eval_time: 3m
        alertname: KafkaDataLost
        exp_alerts:
          - exp_labels: {job: lagscope, consumergroup: billing, topic: orders, severity: critical}
            exp_annotations:
              summary: 890 offsets on orders were deleted before billing read them.
              runbook: docs/alerts.md#kafkadatalost
              page: /?group=billing

  - name: a silent topic that is read, not one that nobody reads
    interval: 1m
    input_series:
      - series: 'kafka_topic_silent{job="lagscope",instance="a",topic="orders"}'
        values: 1x9
      - series: 'kafka_consumergroup_current_offset_sum{job="lagscope",consumergroup="billing",topic="orders",instance="b"}'
        values: 7x9
      - series: 'kafka_topic_silent{job="lagscope",instance="a",topic="archive"}'
        values: 1x9
    alert_rule_test:
      - eval_time: 6m
        alertname: KafkaProducerSilent
        exp_alerts:
          - exp_labels: {job: lagscope, topic: orders, severity: warning}
            exp_annotations:
              summary: Nothing has been written to orders for its silence_window.
              runbook: docs/alerts.md#kafkaproducersilent

  - name: a stranger in the group
    interval: 1m
    input_series:
      - series: 'kafka_consumergroup_unexpected_members{job="lagscope",instance="a",consumergroup="billing"}'
        values: 1x5
      - series: 'kafka_consumergroup_unexpected_members{job="lagscope",consumergroup="billing",instance="b"}'
        values: 1x5
      - series: 'kafka_consumergroup_unexpected_members{job="lagscope",instance="a",consumergroup="clean"}'
        values: 0x5
    alert_rule_test:
      - eval_time: 3m
        alertname: KafkaUnexpectedConsumerHost
        exp_alerts:
          - exp_labels: {job: lagscope, consumergroup: billing, severity: warning}
            exp_annotations:
              summary: billing has 1 member(s) outside its allowed_hosts.
              runbook: docs/alerts.md#kafkaunexpectedconsumerhost
              page: /?group=billing

  - name: a lasting lack of replicas, not a rolling restart
    interval: 1m
    input_series:
      - series: 'kafka_topic_partition_under_replicated_partition{job="lagscope",instance="a",topic="orders",partition="0",cluster="prod"}'
        values: 1x15
      - series: 'kafka_topic_partition_under_replicated_partition{job="lagscope",topic="orders",partition="0",cluster="prod",instance="b"}'
        values: 1x15
      - series: 'kafka_topic_partition_under_replicated_partition{job="lagscope",instance="a",topic="orders",partition="0",cluster="rolling"}'
        values: 1x5 0x10
    alert_rule_test:
      - eval_time: 11m
        alertname: KafkaUnderReplicatedPartitions
        exp_alerts:
          - exp_labels: {job: lagscope, cluster: prod, severity: warning}
            exp_annotations:
              summary: 1 partition(s) in prod have a replica that is out of sync.
              runbook: docs/alerts.md#kafkaunderreplicatedpartitions

  - name: no replica reaches Kafka, not just one
    interval: 1m
    input_series:
      - series: 'kafka_up{job="lagscope",instance="a",cluster="prod"}'
        values: 0x5
      - series: 'kafka_up{job="lagscope",cluster="prod",instance="b"}'
        values: 0x5
      - series: 'kafka_up{job="lagscope",instance="a",cluster="dev"}'
        values: 0x5
      - series: 'kafka_up{job="lagscope",cluster="dev",instance="b"}'
        values: 1x5
    alert_rule_test:
      - eval_time: 3m
        alertname: KafkaUnreachable
        exp_alerts:
          - exp_labels: {job: lagscope, cluster: prod, severity: critical}
            exp_annotations:
              summary: lagscope can reach no broker in prod, so lag is unknown.
              runbook: docs/alerts.md#kafkaunreachable

  - name: incomplete while Kafka is up, not while it is down
    interval: 1m
    input_series:
      - series: 'lagscope_collection_complete{job="lagscope",instance="a",cluster="prod"}'
        values: 0x15
      - series: 'kafka_up{job="lagscope",instance="a",cluster="prod"}'
        values: 1x15
      - series: 'lagscope_collection_complete{job="lagscope",instance="a",cluster="dev"}'
        values: 0x15
      - series: 'kafka_up{job="lagscope",instance="a",cluster="dev"}'
        values: 0x15
    alert_rule_test:
      - eval_time: 11m
        alertname: LagscopeCollectionIncomplete
        exp_alerts:
          - exp_labels: {job: lagscope, cluster: prod, severity: warning}
            exp_annotations:
              summary: lagscope cannot read some groups or partitions in prod, so their lag is unknown.
              runbook: docs/alerts.md#lagscopecollectionincomplete

  - name: a target that fails or is gone, not one that was replaced
    interval: 1m
    input_series:
      - series: 'up{job="lagscope",instance="a",namespace="failing"}'
        values: 0x15
      - series: 'lagscope_build_info{job="lagscope",instance="a",namespace="gone"}'
        values: 1x2 stale
      - series: 'lagscope_build_info{job="lagscope",instance="a",namespace="replaced"}'
        values: 1x2 stale
      - series: 'lagscope_build_info{job="lagscope",namespace="replaced",instance="b"}'
        values: _x5 1x10
    alert_rule_test:
      - eval_time: 10m
        alertname: LagscopeDown
        exp_alerts:
          - exp_labels: {job: lagscope, namespace: failing, severity: critical}
            exp_annotations:
              summary: lagscope is not being scraped, so lag alerts cannot fire.
              runbook: docs/alerts.md#lagscopedown
          - exp_labels: {job: lagscope, namespace: gone, severity: critical}
            exp_annotations:
              summary: lagscope is not being scraped, so lag alerts cannot fire.
              runbook: docs/alerts.md#lagscopedown
