{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "lagscope.metadata" (list . "" .Values.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "lagscope.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      path: {{ dig "web" "telemetry_path" "/metrics" .Values.config }}
      interval: {{ .Values.serviceMonitor.interval }}
      scrapeTimeout: {{ .Values.serviceMonitor.scrapeTimeout }}
      {{- with .Values.serviceMonitor.endpoint }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
{{- end }}
