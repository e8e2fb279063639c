{{- $sharded := gt (int .Values.shards) 1 }}
{{- if and $sharded (ne (int .Values.replicas) 1) }}
{{- fail "shards and replicas cannot be combined; install the chart twice for two copies of each shard" }}
{{- end }}
{{- $state := .Values.state }}
{{- $claims := and $state.enabled $state.persistence.enabled }}
{{- /* Pods have numbers only in a StatefulSet, and replica 0 alone sends notifications. */}}
{{- $oneNotifies := and (gt (int .Values.replicas) 1) (not (empty .Values.config.notify)) }}
{{- $numbered := or $sharded $claims $oneNotifies }}
apiVersion: apps/v1
kind: {{ ternary "StatefulSet" "Deployment" $numbered }}
metadata:
  {{- include "lagscope.metadata" (list . "" dict) | nindent 2 }}
spec:
  replicas: {{ ternary .Values.shards .Values.replicas $sharded }}
  {{- if $numbered }}
  serviceName: {{ include "lagscope.name" . }}
  podManagementPolicy: Parallel
  {{- else if .Values.config.notify }}
  # The old pod is stopped first, or both would send. Server-side apply cannot change a Deployment to Recreate.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  {{- if $claims }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ $state.size | quote }}}}
        {{- with $state.persistence.storageClassName }}
        storageClassName: {{ . | quote }}
        {{- end }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "lagscope.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "lagscope.selector" . | nindent 8 }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations:
        # lagscope reloads the other keys by itself.
        checksum/config: {{ omit .Values.config "clusters" "rules" "notify" "status" "topic" | toYaml | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      {{- include "lagscope.pod" . | nindent 6 }}
      containers:
        - name: lagscope
          {{- include "lagscope.container" . | nindent 10 }}
          args:
            - --config.file=/etc/lagscope/config/lagscope.yaml
            - --web.listen-address=:9308
            {{- if $sharded }}
            - --shard=$(POD_NAME)/{{ .Values.shards }}
            {{- end }}
            {{- if include "lagscope.hasPeers" . }}
            - --shard.peers={{ include "lagscope.name" . }}-shard-{shard}:9308
            {{- end }}
            {{- if $state.enabled }}
            - --state.dir=/var/lib/lagscope
            {{- end }}
            {{- if $oneNotifies }}
            - --notify.replica=$(POD_NAME)
            {{- end }}
            {{- with .Values.extraArgs }}{{ toYaml . | nindent 12 }}{{ end }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            {{- include "lagscope.mounts" . | nindent 12 }}
            {{- if $state.enabled }}
            - {name: state, mountPath: /var/lib/lagscope}
            {{- end }}
      volumes:
        {{- include "lagscope.volumes" . | nindent 8 }}
        {{- if and $state.enabled (not $claims) }}
        - name: state
          emptyDir: {sizeLimit: {{ $state.size | quote }}}
        {{- end }}
