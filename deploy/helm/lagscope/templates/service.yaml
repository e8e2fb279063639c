apiVersion: v1
kind: Service
metadata:
  {{- include "lagscope.metadata" (list . "" dict) | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector:
    {{- include "lagscope.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ .Values.service.port }}, targetPort: metrics}
