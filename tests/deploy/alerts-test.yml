# For `promtool test rules`: each alert fires on its case, once for two replicas, and not on a near miss.
rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m
tests:
  - name: a dead group pages once, and a rewound or slow one does not
    external_labels: {lagscope_url: "https://tools.example/lag", lagscope_docs_url: "https://git.example/docs"}
    interval: 1m
    input_series:
      - series: 'kafka_consumergroup_attention{job="lagscope",instance="a",cluster="prod",consumergroup="billing",topic="orders",level="page",problem="stopped"}'
        values: 1x10 stale
      - series: 'kafka_consumergroup_attention{job="lagscope",instance="b",cluster="prod",consumergroup="billing",topic="orders",level="page",problem="stopped"}'
        values: 1x10 stale
      - series: 'kafka_consumergroup_lag_cause{job="lagscope",instance="a",consumergroup="billing",cluster="prod",topic="orders",cause="no_members"}'
        values: 1x10 stale
      # A rewind on one topic, and a warning of unknown cause on another.
      - series: 'kafka_consumergroup_status{job="lagscope",instance="a",consumergroup="mixed"}'
        values: 3x20
      - series: 'kafka_consumergroup_attention{job="lagscope",instance="a",consumergroup="mixed",topic="refunds",level="notify",problem="rewound"}'
        values: 1x20
      - series: 'kafka_consumergroup_attention{job="lagscope",instance="a",consumergroup="mixed",topic="orders",level="notify",problem="behind"}'
        values: 1x20
      - series: 'kafka_consumergroup_lag_cause{job="lagscope",instance="a",consumergroup="mixed",topic="orders",cause="unknown"}'
        values: 1x20
    alert_rule_test:
      - {eval_time: 0m, alertname: KafkaGroupStopped, exp_alerts: []}
      - eval_time: 3m
        alertname: KafkaGroupStopped
        exp_alerts:
          - exp_labels: {job: lagscope, cluster: prod, consumergroup: billing, severity: critical}
            exp_annotations:
              summary: billing in prod has stopped consuming. no_members on orders.
              runbook: https://git.example/docs/alerts.md#kafkagroupstopped
              page: https://tools.example/lag/?group=billing&cluster=prod
      - {eval_time: 18m, alertname: KafkaGroupStopped, exp_alerts: []}

  - name: a page stays while the group is unseen, as after a restart
    interval: 1m
    input_series:
      - series: 'kafka_consumergroup_attention{job="lagscope",instance="a",consumergroup="billing",topic="orders",level="page",problem="stopped"}'
        values: 1x4 stale
      - series: 'kafka_consumergroup_lag_cause{job="lagscope",instance="a",consumergroup="billing",topic="orders",cause="no_members"}'
        values: 1x4 stale
      - series: 'kafka_consumergroup_attention{job="lagscope",instance="b",consumergroup="billing",topic="orders",level="inform",problem="unseen"}'
        values: _x7 1x14 stale
      - series: 'kafka_consumergroup_attention{job="lagscope",instance="b",consumergroup="never-paged",topic="orders",level="inform",problem="unseen"}'
        values: _x7 1x30
    alert_rule_test:
      - eval_time: 20m
        alertname: KafkaGroupStopped
        exp_alerts:
          - exp_labels: {job: lagscope, consumergroup: billing, severity: critical}
            exp_annotations:
              summary: billing has stopped consuming.
              runbook: docs/alerts.md#kafkagroupstopped
              page: /?group=billing
      - {eval_time: 29m, alertname: KafkaGroupStopped, exp_alerts: []}

  - name: a crash loop pages under its own name, and with its team's label
    interval: 1m
    input_series:
      - series: 'kafka_consumergroup_attention{job="lagscope",instance="a",pod="lagscope-1",team="payments",consumergroup="billing",topic="orders",level="page",problem="stopped"}'
        values: 1x5
      - series: 'kafka_consumergroup_lag_cause{job="lagscope",instance="a",pod="lagscope-1",team="payments",consumergroup="billing",topic="orders",cause="crash_loop"}'
        values: 1x5
    alert_rule_test:
      - eval_time: 2m
        alertname: KafkaGroupStopped
        exp_alerts:
          - exp_labels: {job: lagscope, team: payments, consumergroup: billing, severity: critical}
            exp_annotations:
              summary: billing has stopped consuming. crash_loop on orders.
              runbook: docs/alerts.md#kafkagroupstopped
              page: /?group=billing

  - name: falling behind, not a blip or a recovery
    interval: 1m
    input_series:
      - series: 'kafka_consumergroup_attention{job="lagscope",instance="a",consumergroup="billing",topic="orders",level="notify",problem="behind"}'
        values: 1x9
      - series: 'kafka_consumergroup_attention{job="lagscope",instance="b",consumergroup="billing",topic="orders",level="notify",problem="behind"}'
        values: 1x9
      - series: 'kafka_consumergroup_lag_cause{job="lagscope",instance="a",consumergroup="billing",topic="orders",cause="producer_surge"}'
        values: 1x9
      - series: 'kafka_consumergroup_attention{job="lagscope",instance="a",consumergroup="blip",topic="orders",level="notify",problem="behind"}'
        values: 1 stale
      - series: 'kafka_consumergroup_attention{job="lagscope",instance="a",consumergroup="mending",topic="orders",level="inform",problem="recovering"}'
        values: 1x9
    alert_rule_test:
      - eval_time: 2m
        alertname: KafkaGroupFallingBehind
        exp_alerts:
          - exp_labels: {job: lagscope, consumergroup: billing, severity: warning}
            exp_annotations:
              summary: billing is not keeping up. producer_surge on orders.
              runbook: docs/alerts.md#kafkagroupfallingbehind
              page: /?group=billing

  - name: a warning about a group that looks stopped says so
    interval: 1m
    input_series:
      - series: 'kafka_consumergroup_attention{job="lagscope",instance="a",consumergroup="billing",topic="orders",level="notify",problem="stopped"}'
        values: 1x9
      - series: 'kafka_consumergroup_lag_cause{job="lagscope",instance="a",consumergroup="billing",topic="orders",cause="no_members"}'
        values: 1x9
    alert_rule_test:
      - {eval_time: 2m, alertname: KafkaGroupStopped, exp_alerts: []}
      - eval_time: 2m
        alertname: KafkaGroupFallingBehind
        exp_alerts:
          - exp_labels: {job: lagscope, consumergroup: billing, severity: warning}
            exp_annotations:
              summary: billing looks stopped. no_members on orders.
              runbook: docs/alerts.md#kafkagroupfallingbehind
              page: /?group=billing

  - name: a rewind, not another problem
    interval: 1m
    input_series:
      - series: 'kafka_consumergroup_attention{job="lagscope",instance="a",consumergroup="billing",topic="orders",level="notify",problem="rewound"}'
        values: 1x2
      - series: 'kafka_consumergroup_attention{job="lagscope",instance="a",consumergroup="dead",topic="orders",level="page",problem="stopped"}'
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

  - name: an unassigned partition pages, and not as a stopped group
    interval: 1m
    input_series:
      - series: 'kafka_consumergroup_attention{job="lagscope",instance="a",consumergroup="billing",topic="orders",level="page",problem="unassigned_partition"}'
        values: 1x3
    alert_rule_test:
      - {eval_time: 2m, alertname: KafkaGroupStopped, exp_alerts: []}
      - eval_time: 2m
        alertname: KafkaPartitionUnassigned
        exp_alerts:
          - exp_labels: {job: lagscope, consumergroup: billing, topic: orders, severity: critical}
            exp_annotations:
              summary: billing does not read a partition of orders, and records wait there.
              runbook: docs/alerts.md#kafkapartitionunassigned
              page: /?group=billing

  - name: a required group is missing, not just for a moment
    interval: 1m
    input_series:
      - series: 'kafka_consumergroup_attention{job="lagscope",instance="a",consumergroup="billing",topic="",level="page",problem="missing"}'
        values: 1x3
      - series: 'kafka_consumergroup_attention{job="lagscope",instance="a",consumergroup="new",topic="",level="page",problem="missing"}'
        values: 1 stale
    alert_rule_test:
      - eval_time: 2m
        alertname: KafkaGroupMissing
        exp_alerts:
          - exp_labels: {job: lagscope, consumergroup: billing, severity: critical}
            exp_annotations:
              summary: billing is a required group, and does not exist.
              runbook: docs/alerts.md#kafkagroupmissing
              page: /?group=billing

  - name: a commit stays past the end, not just for a moment
    interval: 1m
    input_series:
      - series: 'kafka_consumergroup_attention{job="lagscope",instance="a",consumergroup="billing",topic="orders",level="notify",problem="commit_past_end"}'
        values: 1x3
      - series: 'kafka_consumergroup_attention{job="lagscope",instance="a",consumergroup="mended",topic="orders",level="notify",problem="commit_past_end"}'
        values: 1 stale
    alert_rule_test:
      - eval_time: 2m
        alertname: KafkaCommitPastEnd
        exp_alerts:
          - exp_labels: {job: lagscope, consumergroup: billing, topic: orders, severity: warning}
            exp_annotations:
              summary: billing has a commit past the end of orders, so it may skip the records that are arriving.
              runbook: docs/alerts.md#kafkacommitpastend
              page: /?group=billing

  - name: expired commits warn, and do not page
    interval: 1m
    input_series:
      - series: 'kafka_consumergroup_attention{job="lagscope",instance="a",consumergroup="billing",topic="orders",level="notify",problem="offsets_expired"}'
        values: 1x3
    alert_rule_test:
      - {eval_time: 2m, alertname: KafkaGroupStopped, exp_alerts: []}
      - eval_time: 2m
        alertname: KafkaGroupOffsetsExpired
        exp_alerts:
          - exp_labels: {job: lagscope, consumergroup: billing, topic: orders, severity: warning}
            exp_annotations:
              summary: The commits of billing on orders have expired, with records unread.
              runbook: docs/alerts.md#kafkagroupoffsetsexpired
              page: /?group=billing

  - name: no commits while the backlog grows, not on a quiet topic
    interval: 1m
    input_series:
      - series: 'kafka_consumergroup_attention{job="lagscope",instance="a",consumergroup="billing",topic="orders",level="inform",problem="never_commits"}'
        values: 1x20
      - series: 'kafka_consumergroup_uncommitted_backlog{job="lagscope",instance="a",consumergroup="billing",topic="orders"}'
        values: 10+10x20
      - series: 'kafka_consumergroup_attention{job="lagscope",instance="a",consumergroup="quiet",topic="orders",level="inform",problem="never_commits"}'
        values: 1x20
      - series: 'kafka_consumergroup_uncommitted_backlog{job="lagscope",instance="a",consumergroup="quiet",topic="orders"}'
        values: 10x20
    alert_rule_test:
      - eval_time: 18m
        alertname: KafkaGroupNeverCommits
        exp_alerts:
          - exp_labels: {job: lagscope, consumergroup: billing, topic: orders, severity: info}
            exp_annotations:
              summary: billing has members but never commits on orders, so its lag cannot be judged.
              runbook: docs/alerts.md#kafkagroupnevercommits
              page: /?group=billing

  - name: abandoned groups make one quiet alert, and no other
    interval: 1m
    input_series:
      - series: 'kafka_consumergroup_attention{job="lagscope",instance="a",consumergroup="old",topic="orders",level="inform",problem="abandoned"}'
        values: 1x20
      - series: 'kafka_consumergroup_attention{job="lagscope",instance="a",consumergroup="old",topic="refunds",level="inform",problem="abandoned"}'
        values: 1x20
      - series: 'kafka_consumergroup_attention{job="lagscope",instance="a",consumergroup="older",topic="orders",level="inform",problem="abandoned"}'
        values: 1x20
      - series: 'kafka_consumergroup_status{job="lagscope",instance="a",consumergroup="old"}'
        values: 3x20
      - series: 'kafka_consumergroup_backlog_exceeded{job="lagscope",instance="a",consumergroup="old",topic="orders"}'
        values: 1x20
      - series: 'kafka_consumergroup_lost_offsets{job="lagscope",instance="a",consumergroup="old",topic="orders",partition="0"}'
        values: 500x20
      - series: 'kafka_consumergroup_current_offset_sum{job="lagscope",instance="a",consumergroup="old",topic="orders"}'
        values: 7x20
      - series: 'kafka_topic_silent{job="lagscope",instance="a",topic="orders"}'
        values: 1x20
    alert_rule_test:
      - eval_time: 18m
        alertname: KafkaGroupsAbandoned
        exp_alerts:
          - exp_labels: {job: lagscope, severity: info}
            exp_annotations:
              summary: 2 group(s) look abandoned.
              runbook: docs/alerts.md#kafkagroupsabandoned
              page: /?q=abandoned
      - {eval_time: 18m, alertname: KafkaGroupStopped, exp_alerts: []}
      - {eval_time: 18m, alertname: KafkaGroupFallingBehind, exp_alerts: []}
      - {eval_time: 18m, alertname: KafkaGroupBacklog, exp_alerts: []}
      - {eval_time: 18m, alertname: KafkaDataLost, exp_alerts: []}
      - {eval_time: 18m, alertname: KafkaProducerSilent, exp_alerts: []}

  - name: a skip pages with its count, and a restart of the exporter does not
    interval: 1m
    input_series:
      - series: 'kafka_consumergroup_skipped_offsets_total{job="lagscope",instance="a",consumergroup="billing",topic="orders"}'
        values: 0 0 1450 1450 20300x30
      - series: 'kafka_consumergroup_skipped_offsets_total{job="lagscope",instance="a",consumergroup="restarted",topic="orders"}'
        values: 900 900 0x30
    alert_rule_test:
      - eval_time: 5m
        alertname: KafkaRecordsSkipped
        exp_alerts:
          - exp_labels: {job: lagscope, consumergroup: billing, topic: orders, severity: critical}
            exp_annotations:
              summary: billing has skipped about 20300 records on orders in the last 15 minutes.
              runbook: docs/alerts.md#kafkarecordsskipped
              page: /?group=billing
      - {eval_time: 26m, alertname: KafkaRecordsSkipped, exp_alerts: []}

  - name: a reset warns with its count, and does not page
    interval: 1m
    input_series:
      - series: 'kafka_consumergroup_reset_offsets_total{job="lagscope",instance="a",consumergroup="billing",topic="orders"}'
        values: 0 0 3704x30
      - series: 'kafka_consumergroup_reset_offsets_total{job="lagscope",instance="a",consumergroup="restarted",topic="orders"}'
        values: 900 900 0x30
    alert_rule_test:
      - {eval_time: 5m, alertname: KafkaRecordsSkipped, exp_alerts: []}
      - eval_time: 5m
        alertname: KafkaGroupReset
        exp_alerts:
          - exp_labels: {job: lagscope, consumergroup: billing, topic: orders, severity: warning}
            exp_annotations:
              summary: The offsets of billing on orders were reset. That skipped 3704 record(s) in the last 15 minutes.
              runbook: docs/alerts.md#kafkagroupreset
              page: /?group=billing
      - {eval_time: 26m, alertname: KafkaGroupReset, exp_alerts: []}

  - name: deleted records that the consumer may hold in its buffer are no loss
    interval: 1m
    input_series:
      - series: 'kafka_consumergroup_lost_offsets{job="lagscope",instance="a",consumergroup="billing",topic="orders",partition="0"}'
        values: 541x5
      - series: 'kafka_consumergroup_at_risk_offsets{job="lagscope",instance="a",consumergroup="billing",topic="orders",partition="0"}'
        values: 541x5
    alert_rule_test:
      - {eval_time: 4m, alertname: KafkaDataLost, exp_alerts: []}

  - name: late by lagscope's verdict, not by old timestamps or a delay on purpose
    interval: 1m
    input_series:
      - {series: 'kafka_consumergroup_wait_seconds{job="lagscope",instance="a",consumergroup="billing",topic="orders"}', values: 960x9}
      - {series: 'kafka_consumergroup_wait_seconds{job="lagscope",instance="b",consumergroup="billing",topic="orders"}', values: 959x9}
      - series: 'kafka_consumergroup_attention{job="lagscope",instance="a",consumergroup="billing",topic="orders",level="notify",problem="late"}'
        values: 1x9
      - {series: 'kafka_consumergroup_wait_seconds{job="lagscope",instance="a",consumergroup="retry",topic="orders"}', values: 1200x9}
      - {series: 'kafka_consumergroup_max_lag_seconds{job="lagscope",instance="a",consumergroup="hop",topic="orders"}', values: 1200x9}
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

  - name: a loss that is near pages, and one that is far off does not
    interval: 1m
    input_series:
      - {series: 'kafka_consumergroup_time_to_loss_seconds{job="lagscope",instance="a",consumergroup="billing",topic="orders"}', values: 720x5}
      - series: 'kafka_consumergroup_attention{job="lagscope",instance="a",consumergroup="billing",topic="orders",level="page",problem="data_expiring"}'
        values: 1x5
      - {series: 'kafka_consumergroup_time_to_loss_seconds{job="lagscope",instance="a",consumergroup="billing",topic="refunds"}', values: 4000x5}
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
              page: /?topic=orders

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

  - name: a reassignment is not under-replication, but a replica that is lost during one is
    interval: 1m
    input_series:
      - series: 'kafka_topic_partition_under_replicated_partition{job="lagscope",topic="moving",partition="0"}'
        values: 0x4 1x200
      - series: 'kafka_topic_partition_replicas{job="lagscope",topic="moving",partition="0"}'
        values: 3x4 5x200
      - series: 'kafka_topic_partition_in_sync_replica{job="lagscope",topic="moving",partition="0"}'
        values: 3x150 2x54
    alert_rule_test:
      - {eval_time: 20m, alertname: KafkaUnderReplicatedPartitions}
      - {eval_time: 140m, alertname: KafkaUnderReplicatedPartitions}
      - eval_time: 165m
        alertname: KafkaUnderReplicatedPartitions
        exp_alerts:
          - exp_labels: {job: lagscope, severity: warning}
            exp_annotations:
              summary: 1 partition(s) have a replica that is out of sync.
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

  - name: LagscopeStateNotSaved for a lasting fault, not a short one
    interval: 1m
    input_series:
      - series: 'lagscope_state_healthy{job="lagscope",instance="a"}'
        values: 0x20
      - series: 'lagscope_state_healthy{job="other",instance="a"}'
        values: 1 0 0 1x17
    alert_rule_test:
      - eval_time: 12m
        alertname: LagscopeStateNotSaved
        exp_alerts:
          - exp_labels: {job: lagscope, severity: warning}
            exp_annotations:
              summary: lagscope cannot save its state, so a restart would make it forget.
              runbook: docs/alerts.md#lagscopestatenotsaved

  - name: LagscopeReloadFailed for a lasting fault, not a short one
    interval: 1m
    input_series:
      - series: 'lagscope_config_last_reload_successful{job="lagscope",instance="a"}'
        values: 0x20
      - series: 'lagscope_config_last_reload_successful{job="other",instance="a"}'
        values: 1 0 0 1x17
    alert_rule_test:
      - eval_time: 12m
        alertname: LagscopeReloadFailed
        exp_alerts:
          - exp_labels: {job: lagscope, severity: warning}
            exp_annotations:
              summary: lagscope cannot use its changed settings, and keeps the old ones.
              runbook: docs/alerts.md#lagscopereloadfailed

  - name: LagscopeNotificationsStuck for a lasting fault, not a short one
    interval: 1m
    input_series:
      - series: 'lagscope_notifications_queued{job="lagscope",instance="a",notifier="chat"}'
        values: 3x20
      - series: 'lagscope_notifications_queued{job="other",instance="a",notifier="chat"}'
        values: 0 2 1 0x17
    alert_rule_test:
      - eval_time: 12m
        alertname: LagscopeNotificationsStuck
        exp_alerts:
          - exp_labels: {job: lagscope, notifier: chat, severity: warning}
            exp_annotations:
              summary: lagscope cannot deliver notifications to chat.
              runbook: docs/alerts.md#lagscopenotificationsstuck

  - name: commits that are about to expire matter only if records wait
    interval: 1m
    input_series:
      - {series: 'kafka_consumergroup_offsets_expire_seconds{job="lagscope",instance="a",consumergroup="billing"}', values: 600x5}
      - series: 'kafka_consumergroup_attention{job="lagscope",instance="a",consumergroup="billing",topic="orders",level="notify",problem="offsets_expiring"}'
        values: 1x5
      - {series: 'kafka_consumergroup_offsets_expire_seconds{job="lagscope",instance="a",consumergroup="done"}', values: 600x5}
    alert_rule_test:
      - eval_time: 3m
        alertname: KafkaGroupOffsetsAboutToExpire
        exp_alerts:
          - exp_labels: {job: lagscope, consumergroup: billing, severity: warning}
            exp_annotations:
              summary: billing does not commit, and records wait. Kafka may forget its commits in 10m 0s.
              runbook: docs/alerts.md#kafkagroupoffsetsabouttoexpire
              page: /?group=billing

  - name: too few replicas page, unless a restart of a broker explains it
    interval: 1m
    input_series:
      - {series: 'kafka_topic_under_min_isr_partitions{job="lagscope",instance="a",topic="orders"}', values: 2x5}
      - {series: 'kafka_topic_under_min_isr_partitions{job="lagscope",instance="b",topic="orders"}', values: 2x5}
      - {series: 'kafka_topic_under_min_isr_partitions{job="lagscope",instance="a",topic="brief"}', values: _ 1 stale}
    alert_rule_test:
      - eval_time: 4m
        alertname: KafkaUnderMinInSyncReplicas
        exp_alerts:
          - exp_labels: {job: lagscope, topic: orders, severity: critical}
            exp_annotations:
              summary: 2 partition(s) of orders have too few replicas in sync, and refuse writes with acks=all.
              runbook: docs/alerts.md#kafkaundermininsyncreplicas
              page: /?topic=orders

  - name: a disk warns if it is nearly full or will be soon, and not if it is only well used
    interval: 1m
    input_series:
      - {series: 'kafka_broker_disk_total_bytes{job="lagscope",instance="a",id="1",dir="/data"}', values: 1000x60}
      - {series: 'kafka_broker_disk_usable_bytes{job="lagscope",instance="a",id="1",dir="/data"}', values: 400-2x60}
      - {series: 'kafka_broker_disk_total_bytes{job="lagscope",instance="a",id="2",dir="/data"}', values: 1000x60}
      - {series: 'kafka_broker_disk_usable_bytes{job="lagscope",instance="a",id="2",dir="/data"}', values: 200x60}
      - {series: 'kafka_broker_disk_total_bytes{job="lagscope",instance="a",id="3",dir="/data"}', values: 1000x60}
      - {series: 'kafka_broker_disk_usable_bytes{job="lagscope",instance="a",id="3",dir="/data"}', values: 50x60}
    alert_rule_test:
      - eval_time: 50m
        alertname: KafkaDiskFilling
        exp_alerts:
          - exp_labels: {job: lagscope, id: "1", dir: /data, severity: warning}
            exp_annotations:
              summary: "The disk of /data on broker 1 is filling up: 30% is free."
              runbook: docs/alerts.md#kafkadiskfilling
          - exp_labels: {job: lagscope, id: "3", dir: /data, severity: warning}
            exp_annotations:
              summary: "The disk of /data on broker 3 is filling up: 5% is free."
              runbook: docs/alerts.md#kafkadiskfilling

  - name: a failed task pages once, with its exception; a source connector pages by itself, and a pause never
    interval: 15s
    input_series:
      - {series: 'kafka_consumergroup_attention{job="lagscope",consumergroup="mirror:copy",level="page",problem="stopped"}', values: 1x80}
      - {series: 'kafka_consumergroup_lag_cause{job="lagscope",consumergroup="mirror:copy",cause="task_failed"}', values: 1x80}
      - {series: 'kafka_consumergroup_failure_info{job="lagscope",consumergroup="mirror:copy",application="copy",exception="a.TooLarge"}', values: 1x80}
      - {series: 'kafka_connect_failure_info{job="lagscope",connector="copy",exception="a.TooLarge"}', values: 1x80}
      - {series: 'kafka_connect_failure_info{job="lagscope",connector="database",exception="a.Refused"}', values: 1x80}
      - {series: 'kafka_connect_failure_info{job="lagscope",connector="brief"}', values: 1 stale}
      - {series: 'kafka_consumergroup_attention{job="lagscope",consumergroup="resting",topic="orders",level="inform",problem="paused"}', values: 1x80}
      - {series: 'kafka_consumergroup_backlog_exceeded{job="lagscope",consumergroup="resting",topic="orders"}', values: 1x80}
    alert_rule_test:
      - eval_time: 1m
        alertname: KafkaGroupStopped
        exp_alerts:
          - exp_labels: {job: lagscope, consumergroup: "mirror:copy", severity: critical}
            exp_annotations:
              summary: "mirror:copy has stopped consuming. task_failed. The exception is a.TooLarge."
              runbook: docs/alerts.md#kafkagroupstopped
              page: /?group=mirror%3Acopy
      - eval_time: 1m
        alertname: KafkaConnectorFailed
        exp_alerts:
          - exp_labels: {job: lagscope, connector: database, exception: a.Refused, severity: critical}
            exp_annotations:
              summary: The connector database has a task that has failed, with a.Refused.
              runbook: docs/alerts.md#kafkaconnectorfailed
      - eval_time: 19m
        alertname: KafkaGroupBacklog
        exp_alerts: []

  - name: dead letters page for the group that discards, and only notify for a topic; failing checkpoints notify
    interval: 15s
    input_series:
      - {series: 'kafka_consumergroup_attention{job="lagscope",consumergroup="payments",topic="orders",level="page",problem="dead_letters"}', values: 1x12}
      - {series: 'kafka_topic_dead_letters_rising{job="lagscope",topic="orders-dlt"}', values: 1x12}
      - {series: 'kafka_topic_dead_letters_rising{job="lagscope",topic="quiet-dlt"}', values: 0x12}
      - {series: 'kafka_consumergroup_attention{job="lagscope",consumergroup="enricher",topic="orders",level="notify",problem="checkpoints_failing"}', values: 1x12}
    alert_rule_test:
      - eval_time: 2m
        alertname: KafkaGroupDiscarding
        exp_alerts:
          - exp_labels: {job: lagscope, consumergroup: payments, severity: critical}
            exp_annotations:
              summary: payments sends most of what it reads to its dead-letter topic.
              runbook: docs/alerts.md#kafkagroupdiscarding
              page: /?group=payments
      - eval_time: 2m
        alertname: KafkaDeadLettersRising
        exp_alerts:
          - exp_labels: {job: lagscope, topic: orders-dlt, severity: warning}
            exp_annotations:
              summary: Dead letters arrive on orders-dlt much faster than before.
              runbook: docs/alerts.md#kafkadeadlettersrising
              page: /?topic=orders-dlt
      - eval_time: 2m
        alertname: KafkaCheckpointsFailing
        exp_alerts:
          - exp_labels: {job: lagscope, consumergroup: enricher, severity: warning}
            exp_annotations:
              summary: The Flink job of enricher runs, but completes no checkpoint.
              runbook: docs/alerts.md#kafkacheckpointsfailing
              page: /?group=enricher

  - name: a source that is away notifies, unless it only restarts
    interval: 1m
    input_series:
      - {series: 'lagscope_source_up{job="lagscope",kind="flink",name="jobs"}', values: 0x8}
      - {series: 'lagscope_source_up{job="lagscope",kind="connect",name="workers"}', values: 1 1 1 0 0 0 1 1}
    alert_rule_test:
      - eval_time: 6m
        alertname: LagscopeSourceDown
        exp_alerts:
          - exp_labels: {job: lagscope, kind: flink, name: jobs, severity: warning}
            exp_annotations:
              summary: lagscope cannot read the flink source jobs, so what it holds is unknown.
              runbook: docs/alerts.md#lagscopesourcedown

  - name: a shared cause is one alert for each team, and each group keeps its own for other configurations
    interval: 1m
    input_series:
      - series: 'kafka_consumergroup_attention{job="lagscope",instance="a",consumergroup="a",topic="x",level="page",problem="stopped",shared_cause="broker",shared_subject="2",shared_since="2026-01-31T03:15:00Z"}'
        values: 1x9
      - series: 'kafka_consumergroup_attention{job="lagscope",instance="b",consumergroup="a",topic="x",level="page",problem="stopped",shared_cause="broker",shared_subject="2",shared_since="2026-01-31T03:15:00Z"}'
        values: 1x9
      - series: 'kafka_consumergroup_attention{job="lagscope",instance="a",consumergroup="a",topic="y",level="page",problem="stopped",shared_cause="broker",shared_subject="2",shared_since="2026-01-31T03:15:00Z"}'
        values: 1x9
      - series: 'kafka_consumergroup_attention{job="lagscope",instance="a",consumergroup="b",topic="x",level="page",problem="stopped",shared_cause="broker",shared_subject="2",shared_since="2026-01-31T03:15:00Z"}'
        values: 1x9
      - series: 'kafka_consumergroup_attention{job="lagscope",instance="a",team="pay",consumergroup="c",topic="x",level="page",problem="stopped",shared_cause="broker",shared_subject="2",shared_since="2026-01-31T03:15:00Z"}'
        values: 1x9
      - series: 'kafka_consumergroup_attention{job="lagscope",instance="a",consumergroup="d",topic="x",level="notify",problem="behind",shared_cause="host",shared_subject="10.0.0.1",shared_since="2026-01-31T03:15:00Z"}'
        values: 1x9
    alert_rule_test:
      - eval_time: 1m
        alertname: KafkaGroupStopped
        exp_alerts:
          - exp_labels: {job: lagscope, consumergroup: a, severity: critical, shared_cause: broker, shared_subject: "2", shared_since: "2026-01-31T03:15:00Z"}
            exp_annotations:
              summary: a has stopped consuming.
              runbook: docs/alerts.md#kafkagroupstopped
              page: /?group=a
          - exp_labels: {job: lagscope, consumergroup: b, severity: critical, shared_cause: broker, shared_subject: "2", shared_since: "2026-01-31T03:15:00Z"}
            exp_annotations:
              summary: b has stopped consuming.
              runbook: docs/alerts.md#kafkagroupstopped
              page: /?group=b
          - exp_labels: {job: lagscope, team: pay, consumergroup: c, severity: critical, shared_cause: broker, shared_subject: "2", shared_since: "2026-01-31T03:15:00Z"}
            exp_annotations:
              summary: c has stopped consuming.
              runbook: docs/alerts.md#kafkagroupstopped
              page: /?group=c
      - eval_time: 5m
        alertname: KafkaSharedCause
        exp_alerts:
          - exp_labels: {job: lagscope, kind: broker, subject: "2", shared_since: "2026-01-31T03:15:00Z", severity: critical}
            exp_annotations:
              summary: "Broker 2 holds up its consumers, since 2026-01-31T03:15:00Z. 2 of your groups stopped. Affected: a b c."
              runbook: docs/alerts.md#kafkasharedcause
              page: /?incidents&cause=broker
          - exp_labels: {job: lagscope, team: pay, kind: broker, subject: "2", shared_since: "2026-01-31T03:15:00Z", severity: critical}
            exp_annotations:
              summary: "Broker 2 holds up its consumers, since 2026-01-31T03:15:00Z. 1 of your groups stopped. Affected: c."
              runbook: docs/alerts.md#kafkasharedcause
              page: /?incidents&cause=broker
          - exp_labels: {job: lagscope, kind: host, subject: "10.0.0.1", shared_since: "2026-01-31T03:15:00Z", severity: warning}
            exp_annotations:
              summary: "The consumers on the host 10.0.0.1 are in trouble, since 2026-01-31T03:15:00Z. 1 of your groups fell behind. Affected: d."
              runbook: docs/alerts.md#kafkasharedcause
              page: /?incidents&cause=host

  - name: a group without output is named, and neither a muted group nor a starved topic is
    interval: 1m
    input_series:
      - series: 'kafka_consumergroup_attention{job="lagscope",consumergroup="enrich",topic="raw",level="notify",problem="no_output"}'
        values: 1x9
      - series: 'kafka_consumergroup_attention{job="lagscope",consumergroup="quiet",topic="rich",level="inform",problem="stopped"}'
        values: 1x9
      - series: 'kafka_consumergroup_attention{job="lagscope",consumergroup="quiet",topic="rich",level="inform",problem="muted"}'
        values: 1x9
      - series: 'kafka_consumergroup_skipped_offsets_total{job="lagscope",consumergroup="quiet",topic="rich"}'
        values: 0+10x9
      - series: 'kafka_consumergroup_current_offset_sum{job="lagscope",consumergroup="quiet",topic="rich"}'
        values: 5x9
      - series: 'kafka_topic_silent{job="lagscope",topic="rich"}'
        values: 1x9
      - series: 'kafka_topic_starved{job="lagscope",topic="rich"}'
        values: 1x9
    alert_rule_test:
      - eval_time: 8m
        alertname: KafkaGroupNoOutput
        exp_alerts:
          - exp_labels: {job: lagscope, consumergroup: enrich, severity: warning}
            exp_annotations:
              summary: enrich reads, but writes nothing to the topics that it should write.
              runbook: docs/alerts.md#kafkagroupnooutput
              page: /?group=enrich
      - {eval_time: 8m, alertname: KafkaGroupStopped, exp_alerts: []}
      - {eval_time: 8m, alertname: KafkaRecordsSkipped, exp_alerts: []}
      - {eval_time: 8m, alertname: KafkaProducerSilent, exp_alerts: []}

  - name: the probe names a broker once, however many probes and problems there are
    interval: 1m
    input_series:
      - {series: 'kafka_probe_broker_failing{job="lagscope-probe",instance="a",broker="1",problem="fetch"}', values: 1x40}
      - {series: 'kafka_probe_broker_failing{job="lagscope-probe",instance="b",broker="1",problem="commit"}', values: 1x40}
      - {series: 'kafka_probe_broker_failing{job="lagscope-probe",instance="a",broker="2",problem="fetch"}', values: 0x40}
      - {series: 'kafka_probe_records_lost_total{job="lagscope-probe",instance="a",broker="1"}', values: 4x40}
      - {series: 'kafka_probe_records_lost_total{job="lagscope-probe",instance="a",broker="2"}', values: 0x5 1x35}
      - {series: 'kafka_probe_broker_covered{job="lagscope-probe",instance="a",broker="1",role="coordinator"}', values: 0x40}
      - {series: 'kafka_probe_broker_covered{job="lagscope-probe",instance="a",broker="2",role="leader"}', values: 0x10 1x30}
      - {series: 'kafka_probe_broker_covered{job="lagscope-probe",instance="a",broker="3",role="leader"}', values: 0x40}
      - {series: 'kafka_probe_up{job="lagscope-probe",instance="a"}', values: 1x40}
      - {series: 'kafka_probe_up{job="lagscope-probe",instance="b"}', values: 0x40}
      - {series: 'up{job="lagscope-old-probe",instance="c"}', values: 0x40}
    alert_rule_test:
      - eval_time: 1m
        alertname: KafkaBrokerFailsProbe
        exp_alerts:
          - exp_labels: {job: lagscope-probe, broker: "1", subject: "1", severity: critical}
            exp_annotations:
              summary: Broker 1 fails the probe. A commit request is slow, or fails. A fetch request is slow, or fails.
              runbook: docs/alerts.md#kafkabrokerfailsprobe
      - eval_time: 7m
        alertname: KafkaProbeRecordsLost
        exp_alerts:
          - exp_labels: {job: lagscope-probe, broker: "2", severity: critical}
            exp_annotations:
              summary: Records that broker 2 had acknowledged are gone.
              runbook: docs/alerts.md#kafkaproberecordslost
      - eval_time: 35m
        alertname: KafkaBrokerNotProbed
        exp_alerts:
          - exp_labels: {job: lagscope-probe, broker: "3", severity: warning}
            exp_annotations:
              summary: Broker 3 leads no partition of the probe's topic, so it is not tested.
              runbook: docs/alerts.md#kafkabrokernotprobed
      - eval_time: 7m
        alertname: LagscopeProbeDown
        exp_alerts:
          - exp_labels: {job: lagscope-old-probe, severity: warning}
            exp_annotations:
              summary: lagscope-old-probe does not probe the brokers.
              runbook: docs/alerts.md#lagscopeprobedown
      - {eval_time: 7m, alertname: LagscopeDown, exp_alerts: []}
