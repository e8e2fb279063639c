{{- if .Values.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob "files/dashboards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "lagscope.metadata" (list $ (printf "-%s" (base $path | trimSuffix ".json")) $.Values.dashboards.labels) | nindent 2 }}
  {{- with $.Values.dashboards.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  lagscope-{{ base $path }}: |
    {{- $.Files.Get $path | trim | nindent 4 }}
{{- end }}
{{- end }}
