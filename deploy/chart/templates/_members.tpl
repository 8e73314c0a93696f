{{/* Telling whose a new pod is, by the pod alone. The expressions are CEL. */}}

{{/* Takes the root and an operation. */}}
{{- define "usher.pods" -}}
namespaceSelector:
  {{- include "usher.webhookNamespaces" (list (first .)) | nindent 2 }}
rules:
  - {operations: [{{ last . }}], apiGroups: [""], apiVersions: [v1], resources: [pods]}
{{- end -}}

{{/* Takes tests of `labels`. True if a pod meets any. */}}
{{- define "usher.labelledAsAny" -}}
[object.metadata.?labels.orValue({})].exists(labels, {{ uniq . | join " || " }})
{{- end -}}

{{/* Takes a kind. The test of `labels` for what its operator gives every pod. */}}
{{- define "usher.operatorsLabels" -}}
{{- $terms := list -}}
{{- with .ownerLabel }}{{ $terms = append $terms (printf "%q in labels" .) }}{{ end -}}
{{- range $key, $value := .labels -}}
  {{- if kindIs "invalid" $value -}}
    {{- $terms = append $terms (printf "%q in labels" $key) -}}
  {{- else -}}
    {{- $terms = append $terms (printf "labels[?%q] == optional.of(%q)" $key $value) -}}
  {{- end -}}
{{- end -}}
{{- join " && " $terms -}}
{{- end -}}

{{/* The tests, as YAML, for pods that are surely a queued job's and for those that only may be. */}}
{{- define "usher.members" -}}
{{- $sure := list -}}
{{- $possible := list -}}
{{- range $resource, $kind := include "usher.kinds" . | fromYaml -}}
  {{- if and .podGate .stamp (gt (len $resource) 63) -}}
    {{- $sure = append $sure (printf `labels[?"usher/kind"].orValue("").startsWith(%q)` (trunc 46 $resource)) -}}
  {{- else if and .podGate .stamp -}}
    {{- $sure = append $sure (printf `labels[?"usher/kind"] == optional.of(%q)` $resource) -}}
  {{- else if .podGate -}}
    {{- $sure = append $sure (printf "%s && %q in labels" (include "usher.operatorsLabels" .) .queueLabel) -}}
    {{- $possible = append $possible (include "usher.operatorsLabels" .) -}}
  {{- end -}}
{{- end -}}
{{- toYaml (dict "sure" $sure "possible" $possible) -}}
{{- end -}}

{{/* An admitted job's pod has its pod set's name, and a gate-held job's has the gate. */}}
{{- define "usher.notAQueuedJobsPod" -}}
- name: not-a-queued-jobs-pod
  expression: >-
    !("usher/kind" in object.metadata.?labels.orValue({}) || has(object.metadata.ownerReferences)
    && ("kueue.x-k8s.io/podset" in object.metadata.?labels.orValue({})
    || object.spec.?schedulingGates.orValue([]).exists(gate, gate.name == "usher/admission")))
{{- end -}}

{{- define "usher.hasQueueLabel" -}}
- name: queued
  expression: '"kueue.x-k8s.io/queue-name" in object.metadata.?labels.orValue({})
    {{- if .Values.manageUnlabelled }} || "usher/unlabelled" in object.metadata.?labels.orValue({}){{ end }}'
{{- end -}}

{{- define "usher.notStatic" -}}
- name: not-static
  expression: '!("kubernetes.io/config.mirror" in object.metadata.?annotations.orValue({}))'
{{- end -}}

{{/* The webhook's mark on what it has seen. It is never stored. */}}
{{- define "usher.reviewed" -}}
object.metadata.?selfLink.orValue("") == "usher/reviewed"
{{- end -}}
