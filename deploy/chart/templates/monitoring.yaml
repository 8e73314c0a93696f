{{- define "usher.monitoringMetadata" -}}
{{- $metadata := include "usher.metadata" (initial .) | fromYaml -}}
{{- toYaml (mergeOverwrite $metadata (pick (last .) "labels" "annotations")) -}}
{{- end -}}

{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "usher.monitoringMetadata" (list . "metrics" .Values.serviceMonitor) | nindent 2 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: usher
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
  # The alerts tell installations apart by it.
  targetLabels: [app.kubernetes.io/instance]
  endpoints:
    - port: http
      interval: {{ .Values.serviceMonitor.interval }}
    {{- if include "usher.hasWebhook" . }}
    - port: https
      interval: {{ .Values.serviceMonitor.interval }}
      scheme: https
      tlsConfig:
        serverName: {{ include "usher.webhookHost" . }}
        ca:
          secret: {name: {{ include "usher.tlsSecret" . | quote }}, key: ca.crt}
    {{- end }}
{{- end }}

{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "usher.monitoringMetadata" (list . "alerts" .Values.prometheusRule) | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}

{{- if .Values.dashboards.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "usher.monitoringMetadata" (list . "dashboards" .Values.dashboards) | nindent 2 }}
data:
  {{- (.Files.Glob "files/dashboards/*.json").AsConfig | nindent 2 }}
{{- end }}
