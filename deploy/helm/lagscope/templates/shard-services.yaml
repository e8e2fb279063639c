{{- if include "lagscope.hasPeers" . }}
{{- /* Pods have names in DNS only behind a headless Service, and a StatefulSet cannot be given another Service. */}}
{{- range $shard := until (int .Values.shards) }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "lagscope.metadata" (list $ (printf "-shard-%d" $shard) dict) | nindent 2 }}
spec:
  selector:
    {{- include "lagscope.selector" $ | nindent 4 }}
    statefulset.kubernetes.io/pod-name: {{ include "lagscope.name" $ }}-{{ $shard }}
  ports:
    # Under another name than the main Service's, so that no shard is scraped twice.
    - {name: peers, port: 9308, targetPort: metrics}
{{- end }}
{{- end }}
