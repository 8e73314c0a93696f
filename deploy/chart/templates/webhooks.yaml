{{- if and .Values.cozystack.podWebhook (not .Values.webhook.enabled) }}
{{- fail "cozystack.podWebhook is served by the webhook. Set webhook.enabled" }}
{{- end }}
{{- if include "usher.hasWebhook" . }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "usher.configurationMetadata" . | nindent 2 }}
webhooks:
  {{- include "usher.queuedOwners" (list . "/mutate-owner") | nindent 2 }}
  - name: unqueued.owners.usher
    failurePolicy: Ignore
    {{- include "usher.call" (list . "/mutate-owner") | nindent 4 }}
    {{- include "usher.owners" . | nindent 4 }}
    matchConditions:
      {{- include "usher.unlabelled" . | nindent 6 }}
      - name: new-or-fractional
        expression: oldObject == null || request.resource.group == "sparkoperator.k8s.io"
  {{- if .Values.cozystack.podWebhook }}
  - name: classes.pods.usher
    failurePolicy: Ignore
    {{- include "usher.call" (list . "/mutate-pod") | nindent 4 }}
    namespaceSelector:
      {{- include "usher.webhookNamespaces" (list .
        (dict "key" "scheduler.cozystack.io/scheduling-class" "operator" "Exists")
        (dict "key" "cozystack.io/system" "operator" "NotIn" "values" (list "true"))
        (dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" (list "default"))) | nindent 6 }}
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
  {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "usher.configurationMetadata" . | nindent 2 }}
webhooks:
  {{- include "usher.queuedOwners" (list . "/validate-owner") | nindent 2 }}
  {{- if include "usher.anyKind" (list . "gated") }}
  - name: gates.pods.usher
    failurePolicy: Fail
    {{- include "usher.call" (list . "/validate-owner") | nindent 4 }}
    namespaceSelector:
      {{- include "usher.webhookNamespaces" (list .) | nindent 6 }}
    rules:
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    matchConditions:
      - name: loses-the-gate
        expression: >-
          [oldObject, object].map(o, has(o.spec.schedulingGates)
          && o.spec.schedulingGates.exists(gate, gate.name == "usher/admission")) == [true, false]
      {{- include "usher.exemptions" . | nindent 6 }}
  {{- end }}
{{- end }}
