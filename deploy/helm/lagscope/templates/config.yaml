apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "lagscope.metadata" (list . "" dict) | nindent 2 }}
data:
  lagscope.yaml: |
    {{- toYaml .Values.config | nindent 4 }}
