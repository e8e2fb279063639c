# An example for alerts.yml. Replace the webhooks with your own receivers.
route:
  receiver: team
  # All that is wrong with one group arrives in one message, and so does one shared cause.
  group_by: [namespace, job, cluster, consumergroup, kind, subject]
  group_wait: 30s
  # A second shared cause can come as news of the first, and must not wait long.
  group_interval: 1m
  repeat_interval: 4h
  routes:
    # KafkaSharedCause is sent in their place, to each team that has such a group. This route must come first.
    - matchers: ['shared_cause != ""']
      receiver: nobody
    # If that stops the commits, KafkaSharedCause soon says so, and who is affected.
    - matchers: [alertname = KafkaUnderMinInSyncReplicas, topic = __consumer_offsets]
      receiver: pager
      group_by: [namespace, job, cluster, topic]
      group_wait: 1m
    # A team's own alerts, by the label that lagscope's rules give its groups. Add one of these for each team.
    - matchers: [team = payments, severity != info]
      receiver: payments-team
      routes:
        - matchers: [severity = critical]
          receiver: payments-pager
    - matchers: [severity = critical]
      receiver: pager
    - matchers: [severity = info]
      receiver: nobody

inhibit_rules:
  # Without Kafka, the other alerts are only echoes.
  - source_matchers: [alertname = KafkaUnreachable]
    target_matchers: [alertname != KafkaUnreachable]
    equal: [namespace, job, cluster]
  # A group that has stopped is of course late, too.
  - source_matchers: [alertname = KafkaGroupStopped]
    target_matchers: [alertname =~ KafkaGroupFallingBehind|KafkaGroupLate|KafkaGroupBacklog|KafkaCheckpointsFailing]
    equal: [namespace, job, cluster, consumergroup]
  # Name here every label that you route by, so that no receiver loses its message to another.
  - source_matchers: [alertname = KafkaSharedCause, severity = critical]
    target_matchers: [alertname = KafkaSharedCause, severity = warning]
    equal: [namespace, job, cluster, kind, subject, team]
  - source_matchers: [alertname = KafkaSharedCause, severity = critical, kind = coordinator]
    target_matchers: [alertname = KafkaUnderMinInSyncReplicas, topic = __consumer_offsets]
    equal: [namespace, job, cluster, team]
  # The probe names a broker before its consumers do. Teams with a label of their own still hear who is affected.
  - source_matchers: [alertname = KafkaBrokerFailsProbe]
    target_matchers: [alertname = KafkaSharedCause, kind =~ broker|coordinator]
    equal: [namespace, cluster, subject, team]
  - source_matchers: [alertname =~ KafkaDataLost|KafkaRecordsSkipped]
    target_matchers: [alertname = KafkaDataAboutToExpire]
    equal: [namespace, job, cluster, consumergroup, topic]

receivers:
  - name: pager
    webhook_configs:
      - url: http://127.0.0.1:5001/pager
  - name: team
    webhook_configs:
      - url: http://127.0.0.1:5001/team
  - name: payments-pager
    webhook_configs:
      - url: http://127.0.0.1:5001/payments/pager
  - name: payments-team
    webhook_configs:
      - url: http://127.0.0.1:5001/payments/team
  - name: nobody
