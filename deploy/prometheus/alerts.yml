# Alerts for lagscope. docs/alerts.md is the runbook. Needs Prometheus 2.42 or later, for keep_firing_for.
# lagscope decides what should page, in kafka_consumergroup_attention, and has already waited to be sure.
# Each expression drops the labels that tell pods apart, so replicas, shards and restarts make one alert. It keeps all
# others, such as `team`.
groups:
  - name: lagscope
    # Prometheus's default of a minute would delay each page by up to that.
    interval: 15s
    rules:
      - alert: KafkaGroupStopped
        expr: |
          max without (instance, pod, node, pod_template_hash, level, problem, topic) (
            kafka_consumergroup_attention{level="page", problem="stopped"}
          )
          # While lagscope cannot see whether the group is back, as after a restart or in an outage, the alert stays.
          or (
            max without (alertname, alertstate, severity) (ALERTS{alertname="KafkaGroupStopped", alertstate="firing"})
            and on (namespace, job, cluster, consumergroup) kafka_consumergroup_attention{problem="unseen"}
          )
        for: 15s
        keep_firing_for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.consumergroup }}{{ with $labels.cluster }} in {{ . }}{{ end }} has stopped consuming.
            {{- range printf "max by (topic, cause) (kafka_consumergroup_lag_cause{job=%q,cluster=%q,consumergroup=%q})"
            $labels.job $labels.cluster $labels.consumergroup | query | sortByLabel "topic" }} {{ .Labels.cause }}{{ with .Labels.topic }} on {{ . }}{{ end }}.{{ end }}
            {{- range printf "max by (exception) (kafka_consumergroup_failure_info{job=%q,cluster=%q,consumergroup=%q,exception!=''})"
            $labels.job $labels.cluster $labels.consumergroup | query }} The exception is {{ .Labels.exception }}.{{ end }}
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#kafkagroupstopped'
          page: >-
            {{ $externalLabels.lagscope_url }}/?group={{ $labels.consumergroup | urlquery }}{{ with $labels.cluster }}&cluster={{ . | urlquery }}{{ end }}

      - alert: KafkaGroupFallingBehind
        expr: |
          max without (instance, pod, node, pod_template_hash, level, problem, topic) (
            kafka_consumergroup_attention{level="notify", problem=~"behind|stopped"}
          )
        for: 45s
        keep_firing_for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.consumergroup }}{{ with $labels.cluster }} in {{ . }}{{ end }}
            {{ if printf "kafka_consumergroup_attention{job=%q,cluster=%q,consumergroup=%q,problem='stopped'}"
            $labels.job $labels.cluster $labels.consumergroup | query }}looks stopped{{ else }}is not keeping up{{ end }}.
            {{- range printf "max by (topic, cause) (kafka_consumergroup_lag_cause{job=%q,cluster=%q,consumergroup=%q})"
            $labels.job $labels.cluster $labels.consumergroup | query | sortByLabel "topic" }} {{ .Labels.cause }} on {{ .Labels.topic }}.{{ end }}
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#kafkagroupfallingbehind'
          page: >-
            {{ $externalLabels.lagscope_url }}/?group={{ $labels.consumergroup | urlquery }}{{ with $labels.cluster }}&cluster={{ . | urlquery }}{{ end }}

      - alert: KafkaPartitionUnassigned
        expr: |
          max without (instance, pod, node, pod_template_hash, level, problem) (
            kafka_consumergroup_attention{level!="inform", problem="unassigned_partition"}
          )
          or (
            max without (alertname, alertstate, severity) (ALERTS{alertname="KafkaPartitionUnassigned", alertstate="firing"})
            and on (namespace, job, cluster, consumergroup) kafka_consumergroup_attention{problem="unseen"}
          )
        for: 15s
        keep_firing_for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.consumergroup }}{{ with $labels.cluster }} in {{ . }}{{ end }} does not read a partition of {{ $labels.topic }}, and records wait there.
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#kafkapartitionunassigned'
          page: >-
            {{ $externalLabels.lagscope_url }}/?group={{ $labels.consumergroup | urlquery }}{{ with $labels.cluster }}&cluster={{ . | urlquery }}{{ end }}

      - alert: KafkaGroupDiscarding
        expr: |
          max without (instance, pod, node, pod_template_hash, level, problem, topic) (
            kafka_consumergroup_attention{level!="inform", problem="dead_letters"}
          )
          or (
            max without (alertname, alertstate, severity) (ALERTS{alertname="KafkaGroupDiscarding", alertstate="firing"})
            and on (namespace, job, cluster, consumergroup) kafka_consumergroup_attention{problem="unseen"}
          )
        for: 15s
        keep_firing_for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.consumergroup }}{{ with $labels.cluster }} in {{ . }}{{ end }} sends most of what it reads to its dead-letter topic.
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#kafkagroupdiscarding'
          page: >-
            {{ $externalLabels.lagscope_url }}/?group={{ $labels.consumergroup | urlquery }}{{ with $labels.cluster }}&cluster={{ . | urlquery }}{{ end }}

      - alert: KafkaDeadLettersRising
        expr: |
          max without (instance, pod, node, pod_template_hash) (kafka_topic_dead_letters_rising) == 1
        for: 1m
        keep_firing_for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            Dead letters arrive on {{ $labels.topic }}{{ with $labels.cluster }} in {{ . }}{{ end }} much faster than before.
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#kafkadeadlettersrising'
          page: >-
            {{ $externalLabels.lagscope_url }}/?topic={{ $labels.topic | urlquery }}{{ with $labels.cluster }}&cluster={{ . | urlquery }}{{ end }}

      - alert: KafkaCheckpointsFailing
        expr: |
          max without (instance, pod, node, pod_template_hash, level, problem, topic) (
            kafka_consumergroup_attention{level!="inform", problem="checkpoints_failing"}
          )
        for: 45s
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            The Flink job of {{ $labels.consumergroup }}{{ with $labels.cluster }} in {{ . }}{{ end }} runs, but completes no checkpoint.
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#kafkacheckpointsfailing'
          page: >-
            {{ $externalLabels.lagscope_url }}/?group={{ $labels.consumergroup | urlquery }}{{ with $labels.cluster }}&cluster={{ . | urlquery }}{{ end }}

      - alert: KafkaGroupNoOutput
        expr: |
          max without (instance, pod, node, pod_template_hash, level, problem, topic) (
            kafka_consumergroup_attention{level!="inform", problem="no_output"}
          )
        for: 45s
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.consumergroup }}{{ with $labels.cluster }} in {{ . }}{{ end }} reads, but writes nothing to the topics that it should write.
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#kafkagroupnooutput'
          page: >-
            {{ $externalLabels.lagscope_url }}/?group={{ $labels.consumergroup | urlquery }}{{ with $labels.cluster }}&cluster={{ . | urlquery }}{{ end }}

      - alert: KafkaConnectorFailed
        expr: |
          max without (instance, pod, node, pod_template_hash) (kafka_connect_failure_info)
          # A mirror or a sink pages as a group, if the cluster that it reads is watched.
          unless on (namespace, job, connector)
            label_replace(kafka_consumergroup_failure_info, "connector", "$1", "application", "(.*)")
        for: 30s
        keep_firing_for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            The connector {{ $labels.connector }}{{ with $labels.cluster }} in {{ . }}{{ end }} has a task that has failed{{ with $labels.exception }}, with {{ . }}{{ end }}.
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#kafkaconnectorfailed'

      - alert: KafkaGroupMissing
        expr: |
          max without (instance, pod, node, pod_template_hash, level, problem, topic) (
            kafka_consumergroup_attention{level!="inform", problem="missing"}
          )
        for: 1m
        keep_firing_for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.consumergroup }}{{ with $labels.cluster }} in {{ . }}{{ end }} is a required group, and does not exist.
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#kafkagroupmissing'
          page: >-
            {{ $externalLabels.lagscope_url }}/?group={{ $labels.consumergroup | urlquery }}{{ with $labels.cluster }}&cluster={{ . | urlquery }}{{ end }}

      - alert: KafkaCommitPastEnd
        expr: |
          max without (instance, pod, node, pod_template_hash, level, problem) (
            kafka_consumergroup_attention{level!="inform", problem="commit_past_end"}
          )
        for: 45s
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.consumergroup }}{{ with $labels.cluster }} in {{ . }}{{ end }} has a commit past the end of {{ $labels.topic }}, so it may skip the records that are arriving.
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#kafkacommitpastend'
          page: >-
            {{ $externalLabels.lagscope_url }}/?group={{ $labels.consumergroup | urlquery }}{{ with $labels.cluster }}&cluster={{ . | urlquery }}{{ end }}

      - alert: KafkaGroupOffsetsExpired
        expr: |
          max without (instance, pod, node, pod_template_hash, level, problem) (
            kafka_consumergroup_attention{level!="inform", problem="offsets_expired"}
          )
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            The commits of {{ $labels.consumergroup }}{{ with $labels.cluster }} in {{ . }}{{ end }} on {{ $labels.topic }} have expired, with records unread.
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#kafkagroupoffsetsexpired'
          page: >-
            {{ $externalLabels.lagscope_url }}/?group={{ $labels.consumergroup | urlquery }}{{ with $labels.cluster }}&cluster={{ . | urlquery }}{{ end }}

      - alert: KafkaGroupOffsetsAboutToExpire
        expr: |
          min without (instance, pod, node, pod_template_hash) (kafka_consumergroup_offsets_expire_seconds)
          and on (namespace, job, cluster, consumergroup) kafka_consumergroup_attention{level!="inform", problem="offsets_expiring"}
        for: 1m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.consumergroup }}{{ with $labels.cluster }} in {{ . }}{{ end }} does not commit, and records wait. Kafka may forget its commits in {{ $value | humanizeDuration }}.
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#kafkagroupoffsetsabouttoexpire'
          page: >-
            {{ $externalLabels.lagscope_url }}/?group={{ $labels.consumergroup | urlquery }}{{ with $labels.cluster }}&cluster={{ . | urlquery }}{{ end }}

      - alert: KafkaGroupNeverCommits
        expr: |
          max without (instance, pod, node, pod_template_hash, level, problem) (
            kafka_consumergroup_attention{problem="never_commits"}
          )
          and on (namespace, job, cluster, consumergroup, topic) delta(kafka_consumergroup_uncommitted_backlog[10m]) > 0
        for: 15m
        keep_firing_for: 5m
        labels: {severity: info}
        annotations:
          summary: >-
            {{ $labels.consumergroup }}{{ with $labels.cluster }} in {{ . }}{{ end }} has members but never commits on {{ $labels.topic }}, so its lag cannot be judged.
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#kafkagroupnevercommits'
          page: >-
            {{ $externalLabels.lagscope_url }}/?group={{ $labels.consumergroup | urlquery }}{{ with $labels.cluster }}&cluster={{ . | urlquery }}{{ end }}

      - alert: KafkaGroupsAbandoned
        expr: |
          count without (consumergroup) (
            max without (instance, pod, node, pod_template_hash, level, problem, topic) (
              kafka_consumergroup_attention{problem="abandoned"}
            )
          )
        for: 15m
        keep_firing_for: 5m
        labels: {severity: info}
        annotations:
          summary: >-
            {{ $value }} group(s){{ with $labels.cluster }} in {{ . }}{{ end }} look abandoned.
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#kafkagroupsabandoned'
          page: >-
            {{ $externalLabels.lagscope_url }}/?q=abandoned{{ with $labels.cluster }}&cluster={{ . | urlquery }}{{ end }}

      - alert: KafkaGroupRewound
        expr: |
          max without (instance, pod, node, pod_template_hash, level, problem) (
            kafka_consumergroup_attention{level!="inform", problem="rewound"}
          )
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.consumergroup }}{{ with $labels.cluster }} in {{ . }}{{ end }} has moved back on {{ $labels.topic }} and is reading records again.
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#kafkagrouprewound'
          page: >-
            {{ $externalLabels.lagscope_url }}/?group={{ $labels.consumergroup | urlquery }}{{ with $labels.cluster }}&cluster={{ . | urlquery }}{{ end }}

      - alert: KafkaGroupLate
        expr: |
          max without (instance, pod, node, pod_template_hash, level, problem) (
            kafka_consumergroup_attention{level!="inform", problem="late"}
          )
          * on (namespace, job, cluster, consumergroup, topic) group_left max by (namespace, job, cluster, consumergroup, topic) (
            kafka_consumergroup_wait_seconds
          )
        for: 5m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.consumergroup }}{{ with $labels.cluster }} in {{ . }}{{ end }} is {{ $value | humanizeDuration }} behind on {{ $labels.topic }}.
            {{- range printf "max by (topic, cause) (kafka_consumergroup_lag_cause{job=%q,cluster=%q,consumergroup=%q})"
            $labels.job $labels.cluster $labels.consumergroup | query | sortByLabel "topic" }} {{ .Labels.cause }} on {{ .Labels.topic }}.{{ end }}
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#kafkagrouplate'
          page: >-
            {{ $externalLabels.lagscope_url }}/?group={{ $labels.consumergroup | urlquery }}{{ with $labels.cluster }}&cluster={{ . | urlquery }}{{ end }}

      - alert: KafkaGroupBacklog
        expr: |
          max without (instance, pod, node, pod_template_hash) (kafka_consumergroup_backlog_exceeded) == 1
          unless on (namespace, job, cluster, consumergroup, topic) kafka_consumergroup_attention{problem=~"abandoned|paused|standby"}
        for: 15m
        keep_firing_for: 5m
        labels: {severity: info}
        annotations:
          summary: >-
            {{ $labels.consumergroup }}{{ with $labels.cluster }} in {{ . }}{{ end }} has more unread on {{ $labels.topic }} than its backlog_threshold.
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#kafkagroupbacklog'
          page: >-
            {{ $externalLabels.lagscope_url }}/?group={{ $labels.consumergroup | urlquery }}{{ with $labels.cluster }}&cluster={{ . | urlquery }}{{ end }}

      - alert: KafkaDataAboutToExpire
        expr: |
          min without (instance, pod, node, pod_template_hash) (kafka_consumergroup_time_to_loss_seconds)
          and on (namespace, job, cluster, consumergroup, topic) kafka_consumergroup_attention{level!="inform", problem="data_expiring"}
        for: 1m
        keep_firing_for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            Records on {{ $labels.topic }} that {{ $labels.consumergroup }}{{ with $labels.cluster }} in {{ . }}{{ end }} has not read {{ if gt $value 0.0 }}expire in
            {{ $value | humanizeDuration }}{{ else }}are due to be deleted{{ end }}.
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#kafkadataabouttoexpire'
          page: >-
            {{ $externalLabels.lagscope_url }}/?group={{ $labels.consumergroup | urlquery }}{{ with $labels.cluster }}&cluster={{ . | urlquery }}{{ end }}

      - alert: KafkaDataLost
        expr: |
          sum without (partition) (
            max without (instance, pod, node, pod_template_hash) (
              kafka_consumergroup_lost_offsets unless kafka_consumergroup_at_risk_offsets
            )
          )
          unless on (namespace, job, cluster, consumergroup, topic) kafka_consumergroup_attention{problem=~"abandoned|standby|muted"}
        for: 1m
        keep_firing_for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $value | humanize }} offsets on {{ $labels.topic }} were deleted before {{ $labels.consumergroup }}{{ with $labels.cluster }} in {{ . }}{{ end }} read them.
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#kafkadatalost'
          page: >-
            {{ $externalLabels.lagscope_url }}/?group={{ $labels.consumergroup | urlquery }}{{ with $labels.cluster }}&cluster={{ . | urlquery }}{{ end }}

      - alert: KafkaRecordsSkipped
        expr: |
          # Unlike increase(), this does not extrapolate, so the count is the counter's own.
          max without (instance, pod, node, pod_template_hash) (
            kafka_consumergroup_skipped_offsets_total - min_over_time(kafka_consumergroup_skipped_offsets_total[15m])
          ) > 0
          unless on (namespace, job, cluster, consumergroup, topic) kafka_consumergroup_attention{problem="muted"}
        keep_firing_for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.consumergroup }}{{ with $labels.cluster }} in {{ . }}{{ end }} has skipped about {{ $value | printf "%.0f" }} records on {{ $labels.topic }} in the last 15 minutes.
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#kafkarecordsskipped'
          page: >-
            {{ $externalLabels.lagscope_url }}/?group={{ $labels.consumergroup | urlquery }}{{ with $labels.cluster }}&cluster={{ . | urlquery }}{{ end }}

      - alert: KafkaGroupReset
        expr: |
          max without (instance, pod, node, pod_template_hash) (
            kafka_consumergroup_reset_offsets_total - min_over_time(kafka_consumergroup_reset_offsets_total[15m])
          ) > 0
          unless on (namespace, job, cluster, consumergroup, topic) kafka_consumergroup_attention{problem="muted"}
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            The offsets of {{ $labels.consumergroup }}{{ with $labels.cluster }} in {{ . }}{{ end }} on {{ $labels.topic }} were reset. That skipped {{ $value | printf "%.0f" }} record(s) in the last 15 minutes.
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#kafkagroupreset'
          page: >-
            {{ $externalLabels.lagscope_url }}/?group={{ $labels.consumergroup | urlquery }}{{ with $labels.cluster }}&cluster={{ . | urlquery }}{{ end }}

      # These two stand for the alerts above that have the label shared_cause, which alertmanager.yml sends to nobody.
      # They must come after those, so that they fire in the same round.
      - alert: KafkaSharedCause
        expr: |
          count without (consumergroup) (
            max without (alertname, alertstate, severity, topic, shared_cause, shared_subject) (
              label_replace(label_replace(
                ALERTS{alertstate="firing", severity="critical", shared_cause!=""},
              "kind", "$1", "shared_cause", "(.*)"), "subject", "$1", "shared_subject", "(.*)")
            )
          )
        keep_firing_for: 1m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ if eq $labels.kind "broker" }}Broker {{ $labels.subject }} holds up its consumers
            {{- else if eq $labels.kind "coordinator" }}Kafka takes no commits (coordinator: {{ $labels.subject }})
            {{- else if eq $labels.kind "host" }}The consumers on the host {{ $labels.subject }} are in trouble
            {{- else if eq $labels.kind "upstream" }}{{ $labels.subject }} floods the groups that read its output
            {{- else }}Several groups got into trouble together{{ end }}{{ with $labels.cluster }} in {{ . }}{{ end }}{{ with $labels.shared_since }}, since {{ . }}{{ end }}.
            {{ $value }} of your groups stopped. Affected:
            {{- $own := printf "shared_cause=%q,shared_subject=%q" $labels.kind $labels.subject }}
            {{- range $name, $text := $labels }}{{ if not (match "^(kind|subject)$" $name) }}{{ $own = printf "%s,%s=%q" $own $name $text }}{{ end }}{{ end }}
            {{- range $index, $it := printf "count by (consumergroup) (ALERTS{%s})" $own | query | sortByLabel "consumergroup" }}
            {{- if lt $index 5 }} {{ $it.Labels.consumergroup }}{{ else if eq $index 5 }} and more{{ end }}{{ end }}.
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#kafkasharedcause'
          page: >-
            {{ $externalLabels.lagscope_url }}/?incidents&cause={{ $labels.kind }}{{ with $labels.cluster }}&cluster={{ . | urlquery }}{{ end }}

      - alert: KafkaSharedCause
        expr: |
          count without (consumergroup) (
            max without (alertname, alertstate, severity, topic, shared_cause, shared_subject) (
              label_replace(label_replace(
                ALERTS{alertstate="firing", severity!="critical", shared_cause!=""},
              "kind", "$1", "shared_cause", "(.*)"), "subject", "$1", "shared_subject", "(.*)")
            )
          )
        keep_firing_for: 1m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ if eq $labels.kind "broker" }}Broker {{ $labels.subject }} holds up its consumers
            {{- else if eq $labels.kind "coordinator" }}Kafka takes no commits (coordinator: {{ $labels.subject }})
            {{- else if eq $labels.kind "host" }}The consumers on the host {{ $labels.subject }} are in trouble
            {{- else if eq $labels.kind "upstream" }}{{ $labels.subject }} floods the groups that read its output
            {{- else }}Several groups got into trouble together{{ end }}{{ with $labels.cluster }} in {{ . }}{{ end }}{{ with $labels.shared_since }}, since {{ . }}{{ end }}.
            {{ $value }} of your groups fell behind. Affected:
            {{- $own := printf "shared_cause=%q,shared_subject=%q" $labels.kind $labels.subject }}
            {{- range $name, $text := $labels }}{{ if not (match "^(kind|subject)$" $name) }}{{ $own = printf "%s,%s=%q" $own $name $text }}{{ end }}{{ end }}
            {{- range $index, $it := printf "count by (consumergroup) (ALERTS{%s})" $own | query | sortByLabel "consumergroup" }}
            {{- if lt $index 5 }} {{ $it.Labels.consumergroup }}{{ else if eq $index 5 }} and more{{ end }}{{ end }}.
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#kafkasharedcause'
          page: >-
            {{ $externalLabels.lagscope_url }}/?incidents&cause={{ $labels.kind }}{{ with $labels.cluster }}&cluster={{ . | urlquery }}{{ end }}

      - alert: KafkaProducerSilent
        expr: |
          # Only topics that some group reads, and whose silence does not begin further upstream.
          min without (instance, pod, node, pod_template_hash) (kafka_topic_silent) == 1
          and on (namespace, job, cluster, topic) (
            kafka_consumergroup_current_offset_sum
            unless on (namespace, job, cluster, consumergroup, topic) kafka_consumergroup_attention{problem="abandoned"}
          )
          unless on (namespace, job, cluster, topic) kafka_topic_starved
        for: 5m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Nothing has been written to {{ $labels.topic }}{{ with $labels.cluster }} in {{ . }}{{ end }} for its silence_window.
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#kafkaproducersilent'
          page: >-
            {{ $externalLabels.lagscope_url }}/?topic={{ $labels.topic | urlquery }}{{ with $labels.cluster }}&cluster={{ . | urlquery }}{{ end }}

      - alert: KafkaUnexpectedConsumerHost
        expr: |
          max without (instance, pod, node, pod_template_hash) (kafka_consumergroup_unexpected_members) > 0
          unless on (namespace, job, cluster, consumergroup) kafka_consumergroup_attention{problem="muted"}
        for: 2m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.consumergroup }}{{ with $labels.cluster }} in {{ . }}{{ end }} has {{ $value }} member(s) outside its allowed_hosts.
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#kafkaunexpectedconsumerhost'
          page: >-
            {{ $externalLabels.lagscope_url }}/?group={{ $labels.consumergroup | urlquery }}{{ with $labels.cluster }}&cluster={{ . | urlquery }}{{ end }}

      - alert: KafkaUnderReplicatedPartitions
        # A reassignment adds replicas that are not yet in sync. That is no fault while as many are in sync as before.
        expr: |
          sum without (partition, topic) (
            max without (instance, pod, node, pod_template_hash) (kafka_topic_partition_under_replicated_partition)
            unless (
              max without (instance, pod, node, pod_template_hash) (kafka_topic_partition_in_sync_replica)
              >= min without (instance, pod, node, pod_template_hash) (min_over_time(kafka_topic_partition_replicas[30m]))
            )
            unless (
              max without (instance, pod, node, pod_template_hash) (kafka_topic_partition_in_sync_replica)
              >= min without (instance, pod, node, pod_template_hash) (min_over_time(kafka_topic_partition_replicas[1d:20m]))
            )
          ) > 0
        for: 10m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value }} partition(s){{ with $labels.cluster }} in {{ . }}{{ end }} have a replica that is out of sync.
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#kafkaunderreplicatedpartitions'

      - alert: KafkaUnderMinInSyncReplicas
        expr: max without (instance, pod, node, pod_template_hash) (kafka_topic_under_min_isr_partitions) > 0
        for: 2m
        keep_firing_for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $value }} partition(s) of {{ $labels.topic }}{{ with $labels.cluster }} in {{ . }}{{ end }} have too few replicas in sync, and refuse writes with acks=all.
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#kafkaundermininsyncreplicas'
          page: >-
            {{ $externalLabels.lagscope_url }}/?topic={{ $labels.topic | urlquery }}{{ with $labels.cluster }}&cluster={{ . | urlquery }}{{ end }}

      - alert: KafkaDiskFilling
        expr: |
          min without (instance, pod, node, pod_template_hash) (
            100 * kafka_broker_disk_usable_bytes / kafka_broker_disk_total_bytes < 10
            # Free space rises and falls as segments are deleted, so a trend counts only on a disk that is over half full.
            or (
              100 * kafka_broker_disk_usable_bytes / kafka_broker_disk_total_bytes < 40
              and predict_linear(kafka_broker_disk_usable_bytes[1h], 4 * 3600) < 0
            )
          )
        for: 10m
        keep_firing_for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            The disk of {{ $labels.dir }} on broker {{ $labels.id }}{{ with $labels.cluster }} in {{ . }}{{ end }} is filling up: {{ $value | printf "%.0f" }}% is free.
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#kafkadiskfilling'

      - alert: KafkaUnreachable
        expr: max without (instance, pod, node, pod_template_hash) (kafka_up) == 0
        for: 2m
        keep_firing_for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.job }} can reach no broker{{ with $labels.cluster }} in {{ . }}{{ end }}, so lag is unknown.
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#kafkaunreachable'

      # These four need `lagscope probe`, which has already waited to be sure.
      - alert: KafkaBrokerFailsProbe
        expr: |
          max without (instance, pod, node, pod_template_hash, problem) (kafka_probe_broker_failing) == 1
        keep_firing_for: 2m
        labels: {severity: critical, subject: "{{ $labels.broker }}"}
        annotations:
          summary: >-
            Broker {{ $labels.broker }}{{ with $labels.cluster }} in {{ . }}{{ end }} fails the probe.
            {{- range printf "max by (problem) (kafka_probe_broker_failing{job=%q,cluster=%q,broker=%q}) == 1"
            $labels.job $labels.cluster $labels.broker | query | sortByLabel "problem" }}
            {{ if eq .Labels.problem "unreachable" }}It does not answer{{ else }}A {{ .Labels.problem }} request is slow, or fails{{ end }}.{{ end }}
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#kafkabrokerfailsprobe'

      - alert: KafkaProbeRecordsLost
        expr: |
          max without (instance, pod, node, pod_template_hash) (increase(kafka_probe_records_lost_total[15m])) > 0
        keep_firing_for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            Records that broker {{ $labels.broker }}{{ with $labels.cluster }} in {{ . }}{{ end }} had acknowledged are gone.
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#kafkaproberecordslost'

      - alert: KafkaBrokerNotProbed
        expr: |
          max without (instance, pod, node, pod_template_hash, role) (kafka_probe_broker_covered{role="leader"}) == 0
        for: 30m
        keep_firing_for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            Broker {{ $labels.broker }}{{ with $labels.cluster }} in {{ . }}{{ end }} leads no partition of the probe's topic, so it is not tested.
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#kafkabrokernotprobed'

      - alert: LagscopeProbeDown
        expr: |
          max without (instance, pod, node, pod_template_hash) (kafka_probe_up) == 0
          or max without (instance, pod, node, pod_template_hash) (up{job=~".*lagscope.*-probe"}) == 0
        for: 5m
        keep_firing_for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.job }} does not probe the brokers{{ with $labels.cluster }} in {{ . }}{{ end }}.
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#lagscopeprobedown'

      - alert: LagscopeCollectionIncomplete
        expr: |
          min without (instance, pod, node, pod_template_hash) (lagscope_collection_complete) == 0
          unless on (namespace, job, cluster) max by (namespace, job, cluster) (kafka_up) == 0
        for: 10m
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.job }} cannot read some groups or partitions{{ with $labels.cluster }} in {{ . }}{{ end }}, so their lag is unknown.
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#lagscopecollectionincomplete'

      - alert: LagscopeSourceDown
        expr: |
          min without (instance, pod, node, pod_template_hash) (lagscope_source_up) == 0
        for: 5m
        keep_firing_for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.job }} cannot read the {{ $labels.kind }} source {{ $labels.name }}{{ with $labels.cluster }} in {{ . }}{{ end }}, so what it holds is unknown.
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#lagscopesourcedown'

      - alert: LagscopeDown
        expr: |
          max without (instance, pod, node, pod_template_hash) (up{job=~".*lagscope.*", job!~".*lagscope.*-probe"} == 0)
          # A pod that is gone has no `up` series either.
          or (
            max without (instance, pod, node, pod_template_hash, revision, version) (max_over_time(lagscope_build_info[6h]))
            unless on (namespace, job) lagscope_build_info
          )
        for: 5m
        keep_firing_for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.job }} is not being scraped, so lag alerts cannot fire.
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#lagscopedown'

      - alert: LagscopeStateNotSaved
        expr: min without (instance, pod, node, pod_template_hash) (lagscope_state_healthy) == 0
        for: 10m
        keep_firing_for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.job }} cannot save its state, so a restart would make it forget.
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#lagscopestatenotsaved'

      - alert: LagscopeReloadFailed
        expr: min without (instance, pod, node, pod_template_hash) (lagscope_config_last_reload_successful) == 0
        for: 5m
        keep_firing_for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.job }} cannot use its changed settings, and keeps the old ones.
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#lagscopereloadfailed'

      - alert: LagscopeNotificationsStuck
        expr: max without (instance, pod, node, pod_template_hash) (lagscope_notifications_queued) > 0
        for: 10m
        keep_firing_for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.job }} cannot deliver notifications to {{ $labels.notifier }}.
          runbook: '{{ or $externalLabels.lagscope_docs_url "docs" }}/alerts.md#lagscopenotificationsstuck'
