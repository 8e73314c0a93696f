{{- if and .Values.cozystack.podWebhook (not .Values.webhook.enabled) }}
{{- fail "cozystack.podWebhook is served by the webhook. Set webhook.enabled" }}
{{- end }}
{{- if include "usher.hasWebhook" . }}
{{- $owners := include "usher.anyKind" (list . "hasOwners") }}
{{- $plain := include "usher.anyKind" (list . "plain") }}
{{- $members := include "usher.members" . | fromYaml }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "usher.configurationMetadata" . | nindent 2 }}
webhooks:
  {{- if $owners }}
  {{- include "usher.queuedOwners" (list . "/mutate-owner") | nindent 2 }}
  {{- if .Values.manageUnlabelled }}
  - name: unlabelled.owners.usher
    failurePolicy: Fail
    {{- include "usher.call" (list . "/mutate-owner") | nindent 4 }}
    {{- include "usher.owners" . | nindent 4 }}
    matchConditions:
      {{- include "usher.unlabelled" . | nindent 6 }}
      - name: new
        expression: oldObject == null
  {{- end }}
  - name: unqueued.owners.usher
    failurePolicy: Ignore
    {{- include "usher.call" (list . "/mutate-owner") | nindent 4 }}
    {{- include "usher.owners" . | nindent 4 }}
    matchConditions:
      {{- include "usher.unlabelled" . | nindent 6 }}
      - name: new-or-fractional
        expression: oldObject {{ ternary "!= null &&" "== null ||" .Values.manageUnlabelled }} request.resource.group == "sparkoperator.k8s.io"
  {{- end }}
  {{- if $members.sure }}
  - name: members.pods.usher
    failurePolicy: Fail
    {{- include "usher.call" (list . "/mutate-pod") | nindent 4 }}
    {{- include "usher.pods" (list . "CREATE") | nindent 4 }}
    matchConditions:
      - name: a-queued-jobs-pod
        expression: {{ include "usher.labelledAsAny" $members.sure | quote }}
      {{- include "usher.notStatic" . | nindent 6 }}
  {{- end }}
  {{- if $plain }}
  - name: plain.pods.usher
    failurePolicy: Fail
    {{- include "usher.call" (list . "/mutate-pod") | nindent 4 }}
    {{- include "usher.pods" (list . "CREATE") | nindent 4 }}
    matchConditions:
      {{- include "usher.hasQueueLabel" . | nindent 6 }}
      {{- include "usher.notAQueuedJobsPod" . | nindent 6 }}
      {{- include "usher.notStatic" . | nindent 6 }}
  {{- end }}
  {{- if and $plain .Values.manageUnlabelled }}
  - name: unlabelled.pods.usher
    failurePolicy: Fail
    {{- include "usher.call" (list . "/mutate-pod") | nindent 4 }}
    {{- include "usher.pods" (list . "CREATE") | nindent 4 }}
    matchConditions:
      - name: not-reviewed
        expression: '!({{ include "usher.reviewed" . }})'
      - name: not-a-daemon
        expression: >-
          !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)
          && owner.apiVersion == "apps/v1" && owner.kind == "DaemonSet")
      {{- include "usher.notAQueuedJobsPod" . | nindent 6 }}
      {{- include "usher.notStatic" . | nindent 6 }}
  {{- end }}
  {{- if or $plain $members.possible }}
  - name: others.pods.usher
    failurePolicy: Ignore
    {{- include "usher.call" (list . "/mutate-pod") | nindent 4 }}
    {{- include "usher.pods" (list . "CREATE") | nindent 4 }}
    matchConditions:
      - name: not-reviewed
        expression: '!({{ include "usher.reviewed" . }})'
      {{- if not $plain }}
      - name: an-operators-pod
        expression: {{ include "usher.labelledAsAny" $members.possible | quote }}
      {{- end }}
  {{- end }}
  {{- if include "usher.anyKind" (list . "unknownToKueue") }}
  # Called again after Kueue's pod webhook, if that has changed the pod.
  - name: reclaimed.pods.usher
    failurePolicy: Ignore
    reinvocationPolicy: IfNeeded
    {{- include "usher.call" (list . "/reclaim-pod") | nindent 4 }}
    {{- include "usher.pods" (list . "CREATE") | nindent 4 }}
    matchConditions:
      - name: gated
        expression: object.spec.?schedulingGates.orValue([]).exists(gate, gate.name == "usher/admission")
  {{- end }}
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
  {{- if $owners }}
  {{- include "usher.queuedOwners" (list . "/validate-owner") | nindent 2 }}
  {{- $scaled := list }}
  {{- range include "usher.kinds" . | fromYaml }}
  {{- if not (or .gated (eq .group "batch")) }}{{ $scaled = append $scaled . }}{{ end }}
  {{- end }}
  {{- if $scaled }}
  # A Scale has no labels, so Fail would make every job of these kinds depend on the webhook.
  - name: scaled.owners.usher
    failurePolicy: Ignore
    {{- include "usher.call" (list . "/validate-owner") | nindent 4 }}
    namespaceSelector:
      {{- include "usher.webhookNamespaces" (list .) | nindent 6 }}
    rules:
      {{- range $scaled }}
      - {operations: [UPDATE], apiGroups: [{{ quote .group }}], apiVersions: ["*"], resources: [{{ .plural }}/scale]}
      {{- end }}
  {{- end }}
  {{- end }}
  - name: gates.pods.usher
    failurePolicy: Fail
    {{- include "usher.call" (list . "/validate-owner") | nindent 4 }}
    {{- include "usher.pods" (list . "UPDATE") | nindent 4 }}
    matchConditions:
      - name: loses-the-gate
        expression: >-
          [oldObject, object].map(o, has(o.spec.schedulingGates)
          && o.spec.schedulingGates.exists(gate, gate.name == "usher/admission")) == [true, false]
      {{- include "usher.exemptions" . | nindent 6 }}
  {{- if or (include "usher.anyKind" (list . "gatedAtBirth")) (include "usher.anyKind" (list . "stamp")) }}
  - name: labels.pods.usher
    failurePolicy: Fail
    {{- include "usher.call" (list . "/validate-owner") | nindent 4 }}
    {{- include "usher.pods" (list . "UPDATE") | nindent 4 }}
    matchConditions:
      - name: ushers-before-or-after
        expression: >-
          [object, oldObject].exists(o, o.metadata.?labels.orValue({}).exists(key,
          key in ["usher/kind"{{ if $plain }}, "kueue.x-k8s.io/queue-name"{{ end }}
          {{- if and $plain .Values.manageUnlabelled }}, "usher/unlabelled"{{ end }}]))
      - name: changes-what-queues-it
        expression: >-
          [[object.metadata.?labels.orValue({}), oldObject.metadata.?labels.orValue({})],
          [object.metadata.?annotations.orValue({}), oldObject.metadata.?annotations.orValue({})]]
          .exists(both, both.exists(one, one.exists(key,
          key.matches("^(usher|kueue.x-k8s.io)/") && both[0][?key] != both[1][?key])))
      {{- include "usher.exemptions" . | nindent 6 }}
  {{- end }}
  {{- if $plain }}
  - name: plain.pods.usher
    failurePolicy: Ignore
    {{- include "usher.call" (list . "/validate-owner") | nindent 4 }}
    {{- include "usher.pods" (list . "CREATE") | nindent 4 }}
    matchConditions:
      {{- include "usher.hasQueueLabel" . | nindent 6 }}
  {{- end }}
{{- end }}
