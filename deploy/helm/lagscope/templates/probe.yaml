{{- /* Values that are reused from an older chart lack the key. */}}
{{- $probe := .Values.probe | default dict }}
{{- if $probe.enabled }}
{{- $clusters := .Values.config.clusters | default (list dict) }}
{{- range $index, $cluster := $clusters }}
{{- /* The name must end in -probe: it becomes the job label, which the alerts look for. */}}
{{- $suffix := ternary "-probe" (printf "-%d-probe" $index) (eq $index 0) }}
{{- $selector := dict "app.kubernetes.io/name" (printf "lagscope%s" $suffix) "app.kubernetes.io/instance" $.Release.Name }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "lagscope.metadata" (list $ $suffix dict) | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- toYaml (merge (dict) $selector $.Values.podLabels) | nindent 8 }}
      annotations:
        checksum/config: {{ omit $.Values.config "rules" "notify" | toYaml | sha256sum | quote }}
        {{- with $.Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      {{- include "lagscope.pod" $ | nindent 6 }}
      containers:
        - name: probe
          {{- include "lagscope.container" $ | nindent 10 }}
          args:
            - probe
            - --config.file=/etc/lagscope/config/lagscope.yaml
            - --web.listen-address=:9308
            - {{ printf "--topic=%s" $probe.topic | quote }}
            {{- with $cluster.name }}
            - {{ printf "--cluster=%v" . | quote }}
            {{- end }}
            {{- if $probe.createTopic }}
            - --create-topic
            {{- end }}
            {{- with $probe.extraArgs }}{{ toYaml . | nindent 12 }}{{ end }}
          resources: {{- toYaml $probe.resources | nindent 12 }}
          volumeMounts:
            {{- include "lagscope.mounts" $ | nindent 12 }}
      volumes:
        {{- include "lagscope.volumes" $ | nindent 8 }}
---
# It has the chart's labels, so the ServiceMonitor scrapes it too.
apiVersion: v1
kind: Service
metadata:
  {{- include "lagscope.metadata" (list $ $suffix dict) | nindent 2 }}
  {{- with $.Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector: {{- toYaml $selector | nindent 4 }}
  ports:
    - {name: metrics, port: {{ $.Values.service.port }}, targetPort: metrics}
{{- end }}
{{- end }}
