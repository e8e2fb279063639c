# Alerts for lagscope. docs/alerts.md is the runbook. Needs Prometheus 2.42 or later, for keep_firing_for.
# Each expression drops `instance` and `pod`, so replicas, shards and restarts make one alert.
groups:
  - name: lagscope
    rules:
      - alert: KafkaGroupStopped
        expr: |
          (
            max by (namespace, job, cluster, consumergroup) (kafka_consumergroup_status) == 3
            and on (namespace, job, cluster, consumergroup)
              kafka_consumergroup_lag_cause{cause=~"no_members|stuck_member|rebalancing|unknown"}
          )
          # A restarted exporter needs 15 minutes to say STOP again; until then, being late keeps the alert.
          or (
            max by (namespace, job, cluster, consumergroup) (ALERTS{alertname="KafkaGroupStopped", alertstate="firing"})
            and on (namespace, job, cluster, consumergroup) (
              kafka_consumergroup_max_lag_seconds > 120
              and on (job, instance) time() - process_start_time_seconds < 1200
            )
          )
        for: 1m
        keep_firing_for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.consumergroup }}{{ with $labels.cluster }} in {{ . }}{{ end }} has stopped consuming.
            {{- range printf "max by (topic, cause) (kafka_consumergroup_lag_cause{job=%q,cluster=%q,consumergroup=%q})"
            $labels.job $labels.cluster $labels.consumergroup | query | sortByLabel "topic" }} {{ .Labels.cause }} on {{ .Labels.topic }}.{{ end }}
          runbook: docs/alerts.md#kafkagroupstopped
          page: >-
            {{ $externalLabels.lagscope_url }}/?group={{ $labels.consumergroup | urlquery }}{{ with $labels.cluster }}&cluster={{ . | urlquery }}{{ end }}

      - alert: KafkaGroupFallingBehind
        expr: max by (namespace, job, cluster, consumergroup) (kafka_consumergroup_status) == 2
        for: 5m
        keep_firing_for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.consumergroup }}{{ with $labels.cluster }} in {{ . }}{{ end }} is not keeping up.
            {{- range printf "max by (topic, cause) (kafka_consumergroup_lag_cause{job=%q,cluster=%q,consumergroup=%q})"
            $labels.job $labels.cluster $labels.consumergroup | query | sortByLabel "topic" }} {{ .Labels.cause }} on {{ .Labels.topic }}.{{ end }}
          runbook: docs/alerts.md#kafkagroupfallingbehind
          page: >-
            {{ $externalLabels.lagscope_url }}/?group={{ $labels.consumergroup | urlquery }}{{ with $labels.cluster }}&cluster={{ . | urlquery }}{{ end }}

      - alert: KafkaGroupRewound
        expr: max by (namespace, job, cluster, consumergroup, topic) (kafka_consumergroup_lag_cause{cause="rewound"})
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.consumergroup }}{{ with $labels.cluster }} in {{ . }}{{ end }} has moved back on {{ $labels.topic }} and is reading records again.
          runbook: docs/alerts.md#kafkagrouprewound
          page: >-
            {{ $externalLabels.lagscope_url }}/?group={{ $labels.consumergroup | urlquery }}{{ with $labels.cluster }}&cluster={{ . | urlquery }}{{ end }}

      - alert: KafkaGroupLate
        expr: max by (namespace, job, cluster, consumergroup, topic) (kafka_consumergroup_max_lag_seconds) > 900
        for: 5m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.consumergroup }}{{ with $labels.cluster }} in {{ . }}{{ end }} is {{ $value | humanizeDuration }} behind on {{ $labels.topic }}.
            {{- range printf "max by (topic, cause) (kafka_consumergroup_lag_cause{job=%q,cluster=%q,consumergroup=%q})"
            $labels.job $labels.cluster $labels.consumergroup | query | sortByLabel "topic" }} {{ .Labels.cause }} on {{ .Labels.topic }}.{{ end }}
          runbook: docs/alerts.md#kafkagrouplate
          page: >-
            {{ $externalLabels.lagscope_url }}/?group={{ $labels.consumergroup | urlquery }}{{ with $labels.cluster }}&cluster={{ . | urlquery }}{{ end }}

      - alert: KafkaGroupBacklog
        expr: max by (namespace, job, cluster, consumergroup, topic) (kafka_consumergroup_backlog_exceeded) == 1
        for: 15m
        keep_firing_for: 5m
        labels: {severity: info}
        annotations:
          summary: >-
            {{ $labels.consumergroup }}{{ with $labels.cluster }} in {{ . }}{{ end }} has more unread on {{ $labels.topic }} than its backlog_threshold.
          runbook: docs/alerts.md#kafkagroupbacklog
          page: >-
            {{ $externalLabels.lagscope_url }}/?group={{ $labels.consumergroup | urlquery }}{{ with $labels.cluster }}&cluster={{ . | urlquery }}{{ end }}

      - alert: KafkaDataAboutToExpire
        expr: |
          # Three quarters of the retention time are used up.
          min by (namespace, job, cluster, consumergroup, topic) (
            kafka_consumergroup_retention_headroom_seconds < kafka_consumergroup_max_lag_seconds / 3
          )
        for: 2m
        keep_firing_for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            Records on {{ $labels.topic }} that {{ $labels.consumergroup }}{{ with $labels.cluster }} in {{ . }}{{ end }} has not read {{ if gt $value 0.0 }}expire in
            {{ $value | humanizeDuration }}{{ else }}are due to be deleted{{ end }}.
          runbook: docs/alerts.md#kafkadataabouttoexpire
          page: >-
            {{ $externalLabels.lagscope_url }}/?group={{ $labels.consumergroup | urlquery }}{{ with $labels.cluster }}&cluster={{ . | urlquery }}{{ end }}

      - alert: KafkaDataLost
        expr: |
          sum by (namespace, job, cluster, consumergroup, topic) (
            max by (namespace, job, cluster, consumergroup, topic, partition) (kafka_consumergroup_lost_offsets)
          )
        for: 1m
        keep_firing_for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $value | humanize }} offsets on {{ $labels.topic }} were deleted before {{ $labels.consumergroup }}{{ with $labels.cluster }} in {{ . }}{{ end }} read them.
          runbook: docs/alerts.md#kafkadatalost
          page: >-
            {{ $externalLabels.lagscope_url }}/?group={{ $labels.consumergroup | urlquery }}{{ with $labels.cluster }}&cluster={{ . | urlquery }}{{ end }}

      - alert: KafkaProducerSilent
        expr: |
          # Only topics that some group reads.
          min by (namespace, job, cluster, topic) (kafka_topic_silent) == 1
          and on (namespace, job, cluster, topic) kafka_consumergroup_current_offset_sum
        for: 5m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Nothing has been written to {{ $labels.topic }}{{ with $labels.cluster }} in {{ . }}{{ end }} for its silence_window.
          runbook: docs/alerts.md#kafkaproducersilent

      - alert: KafkaUnexpectedConsumerHost
        expr: max by (namespace, job, cluster, consumergroup) (kafka_consumergroup_unexpected_members) > 0
        for: 2m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.consumergroup }}{{ with $labels.cluster }} in {{ . }}{{ end }} has {{ $value }} member(s) outside its allowed_hosts.
          runbook: docs/alerts.md#kafkaunexpectedconsumerhost
          page: >-
            {{ $externalLabels.lagscope_url }}/?group={{ $labels.consumergroup | urlquery }}{{ with $labels.cluster }}&cluster={{ . | urlquery }}{{ end }}

      - alert: KafkaUnderReplicatedPartitions
        expr: |
          sum by (namespace, job, cluster) (
            max by (namespace, job, cluster, topic, partition) (kafka_topic_partition_under_replicated_partition)
          ) > 0
        for: 10m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value }} partition(s){{ with $labels.cluster }} in {{ . }}{{ end }} have a replica that is out of sync.
          runbook: docs/alerts.md#kafkaunderreplicatedpartitions

      - alert: KafkaUnreachable
        expr: max by (namespace, job, cluster) (kafka_up) == 0
        for: 2m
        keep_firing_for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.job }} can reach no broker{{ with $labels.cluster }} in {{ . }}{{ end }}, so lag is unknown.
          runbook: docs/alerts.md#kafkaunreachable

      - alert: LagscopeCollectionIncomplete
        expr: |
          min by (namespace, job, cluster) (lagscope_collection_complete) == 0
          unless max by (namespace, job, cluster) (kafka_up) == 0
        for: 10m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.job }} cannot read some groups or partitions{{ with $labels.cluster }} in {{ . }}{{ end }}, so their lag is unknown.
          runbook: docs/alerts.md#lagscopecollectionincomplete

      - alert: LagscopeDown
        expr: |
          max by (namespace, job) (up{job=~".*lagscope.*"} == 0)
          # A pod that is gone has no `up` series either.
          or (
            max by (namespace, job) (max_over_time(lagscope_build_info[6h]))
            unless max by (namespace, job) (lagscope_build_info)
          )
        for: 5m
        keep_firing_for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.job }} is not being scraped, so lag alerts cannot fire.
          runbook: docs/alerts.md#lagscopedown
