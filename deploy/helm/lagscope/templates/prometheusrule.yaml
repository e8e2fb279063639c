{{- if .Values.prometheusRule.enabled }}
{{- range $name := prepend .Values.prometheusRule.compatibility "alerts" }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "lagscope.metadata" (list $ (printf "-%s" $name) $.Values.prometheusRule.labels) | nindent 2 }}
spec:
  {{- $.Files.Get (printf "files/rules/%s.yml" $name) | nindent 2 }}
{{- end }}
{{- end }}
