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
      automountServiceAccountToken: false
      # Kubernetes would otherwise set LAGSCOPE_* variables for each Service whose name starts so.
      enableServiceLinks: false
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key := list "serviceAccountName" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
        - name: lagscope
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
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
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            {{- range $name, $source := .Values.secretEnv }}
            - name: {{ $name | quote }}
              valueFrom: {secretKeyRef: {{ toJson $source }}}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 9308}
          {{- if dig "web" "config_file" "" .Values.config }}
          # TLS and users guard the health checks too.
          livenessProbe:
            tcpSocket: {port: metrics}
          readinessProbe:
            tcpSocket: {port: metrics}
          {{- else }}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
          {{- end }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/lagscope/config, readOnly: true}
            {{- if $state.enabled }}
            - {name: state, mountPath: /var/lib/lagscope}
            {{- end }}
            # For Kerberos's ticket cache.
            - {name: tmp, mountPath: /tmp}
            {{- range $index, $secret := .Values.secretMounts }}
            - {name: secret-{{ $index }}, mountPath: /etc/lagscope/secrets/{{ $secret }}, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "lagscope.name" . }}}
        {{- if and $state.enabled (not $claims) }}
        - name: state
          emptyDir: {sizeLimit: {{ $state.size | quote }}}
        {{- end }}
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
        {{- range $index, $secret := .Values.secretMounts }}
        - name: secret-{{ $index }}
          secret: {secretName: {{ $secret | quote }}}
        {{- end }}
