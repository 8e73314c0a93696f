{{/* What every object's name begins with. A release's name has at most 53 characters; the suffixes need 21. */}}
{{- define "usher.name" -}}
{{- $name := ternary .Release.Name (printf "%s-usher" .Release.Name) (contains "usher" .Release.Name) -}}
{{- if or (gt (len $name) 42) (not (regexMatch "^[a-z][a-z0-9-]*$" $name)) -}}
{{- fail (printf "%s cannot begin a Service's name. Choose a release name of at most 36 letters, digits and dashes, with a letter first" $name) -}}
{{- end -}}
{{- $name -}}
{{- end -}}

{{- define "usher.labels" -}}
app.kubernetes.io/name: usher
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end -}}

{{/* Takes the root and a component. */}}
{{- define "usher.selector" -}}
app.kubernetes.io/name: usher
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{/* Takes the root, a component and, if it is not the component, the name's suffix. */}}
{{- define "usher.metadata" -}}
{{- $root := first . -}}
name: {{ include "usher.name" $root }}-{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "usher.labels" $root | nindent 2 }}
  app.kubernetes.io/component: {{ index . 1 }}
{{- end -}}

{{/* The roles that run, with spaces between them. */}}
{{- define "usher.roles" -}}
watcher worker{{ if include "usher.hasWebhook" . }} webhook{{ end }}
{{- end -}}

{{- define "usher.hasWebhook" -}}
{{- if and .Values.webhook.enabled (not .Values.dryRun) }}true{{ end -}}
{{- end -}}

{{- define "usher.workerUser" -}}
system:serviceaccount:{{ .Release.Namespace }}:{{ include "usher.name" . }}-worker
{{- end -}}

{{- define "usher.webhookHost" -}}
{{ include "usher.name" . }}-webhook.{{ .Release.Namespace }}.svc
{{- end -}}

{{- define "usher.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end -}}

{{/* `helm upgrade --reuse-values` brings none of a newer chart's defaults, so a template repeats those it needs. */}}
{{- define "usher.kueueConfigMap" -}}
{{- .Values.kueue.configMap | default "kueue-manager-config" -}}
{{- end -}}

{{/* A first part with a dot or a port, or localhost, is a registry already. */}}
{{- define "usher.redisImage" -}}
{{- with .Values.redis -}}
{{- $registry := dig "imageRegistry" "docker.io" . -}}
{{- if and $registry (not (regexMatch "^([^/]*[.:][^/]*|localhost)/" .image)) }}{{ $registry }}/{{ end }}{{ .image }}
{{- end -}}
{{- end -}}
