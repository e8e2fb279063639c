{{/* Always contains "lagscope": it becomes the job label, which the LagscopeDown alert looks for. */}}
{{- define "lagscope.name" -}}
{{- $release := .Release.Name | trunc 42 | trimSuffix "-" -}}
{{- if contains "lagscope" $release }}{{ $release }}{{ else }}{{ $release }}-lagscope{{ end -}}
{{- end }}

{{- define "lagscope.selector" -}}
app.kubernetes.io/name: lagscope
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes a list: the root context, a suffix for the name, and further labels. */}}
{{- define "lagscope.metadata" -}}
{{- $root := index . 0 -}}
name: {{ include "lagscope.name" $root }}{{ index . 1 }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "lagscope.selector" $root | nindent 2 }}
  app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
  {{- with index . 2 }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}

{{/* Not empty if the shards ask each other, which works for up to 64. */}}
{{- define "lagscope.hasPeers" -}}
{{- if and (gt (int .Values.shards) 1) (le (int .Values.shards) 64) }}true{{ end -}}
{{- end }}
