{{/* What the pods of the exporter and of the probe have in common. */}}
{{- define "lagscope.pod" -}}
automountServiceAccountToken: false
# Kubernetes would otherwise set LAGSCOPE_* variables for each Service whose name starts so.
enableServiceLinks: false
securityContext: {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- range $key := list "serviceAccountName" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
{{- with get $.Values $key }}
{{ $key }}: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{/* The same for their containers. */}}
{{- define "lagscope.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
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
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* All but the state. */}}
{{- define "lagscope.mounts" -}}
- {name: config, mountPath: /etc/lagscope/config, readOnly: true}
# For Kerberos's ticket cache.
- {name: tmp, mountPath: /tmp}
{{- range $index, $secret := .Values.secretMounts }}
- {name: secret-{{ $index }}, mountPath: /etc/lagscope/secrets/{{ $secret }}, readOnly: true}
{{- end }}
{{- end }}

{{/* For those mounts. */}}
{{- define "lagscope.volumes" -}}
- name: config
  configMap: {name: {{ include "lagscope.name" . }}}
- name: tmp
  emptyDir: {medium: Memory, sizeLimit: 1Mi}
{{- range $index, $secret := .Values.secretMounts }}
- name: secret-{{ $index }}
  secret: {secretName: {{ $secret | quote }}}
{{- end }}
{{- end }}
