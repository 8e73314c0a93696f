{{/* Mutating configurations run in order of name, and the Spark operator's fails on fractional cores. */}}
{{- define "usher.configurationMetadata" -}}
name: 00-{{ include "usher.name" . }}
labels:
  {{- include "usher.labels" . | nindent 2 }}
{{- if .Values.webhook.certManager.enabled }}
annotations:
  cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ include "usher.name" . }}-webhook
{{- end }}
{{- end -}}

{{/* Takes the root and a route. */}}
{{- define "usher.call" -}}
{{- $root := first . -}}
admissionReviewVersions: [v1]
sideEffects: None
timeoutSeconds: {{ int $root.Values.webhook.timeoutSeconds }}
clientConfig:
  service:
    namespace: {{ $root.Release.Namespace | quote }}
    name: {{ include "usher.name" $root }}-webhook
    path: {{ last . }}
  {{- with get (include "usher.tlsData" $root | fromYaml) "ca.crt" | default (b64enc $root.Values.webhook.caBundle) }}
  caBundle: {{ . }}
  {{- end }}
{{- end -}}

{{- define "usher.owners" -}}
namespaceSelector:
  {{- include "usher.webhookNamespaces" (list .) | nindent 2 }}
rules:
  {{- range include "usher.kinds" . | fromYaml }}
  {{- if .hasOwners }}
  - {operations: [CREATE, UPDATE], apiGroups: [{{ quote .group }}], apiVersions: ["*"], resources: [{{ .plural }}]}
  {{- end }}
  {{- end }}
{{- end -}}

{{- define "usher.unlabelled" -}}
- name: no-queue-label
  expression: >-
    !has(object.metadata.labels)
    || !("kueue.x-k8s.io/queue-name" in object.metadata.labels || "usher/queue-name" in object.metadata.labels)
{{- end -}}

{{/* Starts, stops and finalizers neither wait for the webhook nor depend on it. */}}
{{- define "usher.exemptions" -}}
- name: not-usher
  expression: request.userInfo.username != "{{ include "usher.workerUser" . }}"
- name: not-being-deleted
  expression: oldObject == null || !has(oldObject.metadata.deletionTimestamp)
{{- end -}}

{{/* Takes the root and a route. */}}
{{- define "usher.queuedOwners" -}}
- name: queued.owners.usher
  failurePolicy: Fail
  {{- include "usher.call" . | nindent 2 }}
  {{- include "usher.owners" (first .) | nindent 2 }}
  matchConditions:
    - name: queued-before-or-after
      expression: >-
        [object, oldObject].exists(o, o != null && has(o.metadata.labels)
        && ("kueue.x-k8s.io/queue-name" in o.metadata.labels || "usher/queue-name" in o.metadata.labels
        {{- if (first .).Values.manageUnlabelled }} || "usher/unlabelled" in o.metadata.labels{{ end }}))
    {{- include "usher.exemptions" (first .) | nindent 4 }}
{{- end -}}
