{{/*
What each role asks of the API server, and no more. `cluster` rules hold everywhere. `jobs` rules are for
what lives in a managed namespace, and are bound only in `namespaces` when that is set.
*/}}

{{/* Takes the root, a fact that picks the kinds, a subresource and verbs. */}}
{{- define "usher.kindRules" -}}
{{- range include "usher.kinds" (first .) | fromYaml }}
{{- if get . (index $ 1) }}
- {apiGroups: [{{ quote .group }}], resources: [{{ .plural }}{{ index $ 2 }}], verbs: [{{ last $ }}]}
{{- end }}
{{- end }}
{{- end -}}

{{/* Takes resources as kubectl spells them, and verbs. */}}
{{- define "usher.resourceRules" -}}
{{- $groups := dict -}}
{{- range first . | uniq | sortAlpha -}}
  {{- $group := splitList "." . | rest | join "." -}}
  {{- $_ := set $groups $group (append (get $groups $group | default list) (splitList "." . | first)) -}}
{{- end -}}
{{- range $group, $plurals := $groups }}
- {apiGroups: [{{ quote $group }}], resources: [{{ join ", " $plurals }}], verbs: [{{ last $ }}]}
{{- end }}
{{- end -}}

{{- define "usher.controllerRules" }}
# The kinds, and what controller references lead through: from a pod to its owner, from a job to a queued ancestor.
{{- $common := (.Files.Get "files/kinds.yaml" | fromYaml).controllers }}
{{- range include "usher.kinds" . | fromYaml }}{{ $common = concat $common (.through | default list) }}{{ end }}
{{- include "usher.resourceRules" (list (concat (include "usher.kinds" . | fromYaml | keys) $common (.Values.intermediateKinds | default list)) "get") }}
{{- end -}}

{{/* Takes the root, and whether to give those that are in no namespace. What the kinds take pod sets from. */}}
{{- define "usher.referenceRules" }}
{{- $resources := list }}
{{- range include "usher.kinds" (first .) | fromYaml }}
{{- range .refersTo }}
{{- if eq (.clusterWide | default false) (last $) }}{{ $resources = append $resources .resource }}{{ end }}
{{- end }}
{{- end }}
{{- include "usher.resourceRules" (list $resources "get") }}
{{- end -}}

{{/* Not a Role: Kueue's namespace may not be there, and a ConfigMap that is missing must not look forbidden. */}}
{{- define "usher.kueueConfigRules" }}
- {apiGroups: [""], resources: [configmaps], resourceNames: [{{ include "usher.kueueConfigMap" . | quote }}], verbs: [get, list, watch]}
{{- end -}}

{{- define "usher.rules.watcher.cluster" }}
{{- include "usher.kueueConfigRules" . }}
# Its uid is the cluster's identity in Redis.
- {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
{{- if include "usher.selectorText" . }}
- {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
{{- end }}
# One watch covers all namespaces, however few are managed.
- {apiGroups: [kueue.x-k8s.io], resources: [workloads], verbs: [list, watch]}
{{- include "usher.kindRules" (list . "hasWorkloads" "" "list, watch") }}
- {apiGroups: [""], resources: [pods], verbs: [list, watch]}
{{- end -}}

{{- define "usher.rules.watcher.jobs" }}{{ end -}}

{{- define "usher.rules.worker.cluster" }}
{{- include "usher.kueueConfigRules" . }}
{{- $classes := or .Values.cozystack.checkClasses .Values.cozystack.podWebhook }}
- {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
{{- if or $classes (include "usher.selectorText" .) }}
- {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
{{- end }}
- {apiGroups: [kueue.x-k8s.io], resources: [resourceflavors, workloadpriorityclasses], verbs: [get, list, watch]}
- {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [get, list, watch]}
{{- include "usher.referenceRules" (list . true) }}
{{- if $classes }}
- {apiGroups: [cozystack.io], resources: [schedulingclasses], verbs: [get]}
{{- end }}
{{- end -}}

{{- define "usher.rules.worker.jobs" }}
- {apiGroups: [kueue.x-k8s.io], resources: [workloads], verbs: [get]}
{{- include "usher.controllerRules" . }}
{{- include "usher.referenceRules" (list . false) }}
- {apiGroups: [""], resources: [pods], verbs: [list]}
{{- if include "usher.anyKind" (list . "childJobs") }}
# A start on another flavor must reach the Jobs that an earlier one left behind.
- {apiGroups: [batch], resources: [jobs], verbs: [list]}
{{- if not .Values.dryRun }}
- {apiGroups: [batch], resources: [jobs, jobs/status], verbs: [patch]}
{{- end }}
{{- end }}
{{- if not .Values.dryRun }}
- {apiGroups: [kueue.x-k8s.io], resources: [workloads], verbs: [create, patch, delete]}
- {apiGroups: [kueue.x-k8s.io], resources: [workloads/status], verbs: [patch]}
- {apiGroups: [""], resources: [events], verbs: [create]}
{{- include "usher.kindRules" (list . "hasWorkloads" "" "patch") }}
# A Workload blocks its owner's deletion, which OwnerReferencesPermissionEnforcement allows only with this.
{{- include "usher.kindRules" (list . "hasWorkloads" "/finalizers" "update") }}
{{- range include "usher.kinds" . | fromYaml }}
{{- if not .hasWorkloads }}
- {apiGroups: [""], resources: [pods/finalizers], verbs: [update]}
{{- end }}
{{- if .writesStatus }}
- {apiGroups: [{{ quote .group }}], resources: [{{ .plural }}/status], verbs: [patch]}
{{- end }}
{{- end }}
{{- if not (kindIs "invalid" .Values.deleteDeactivatedAfter) }}
{{- include "usher.kindRules" (list . "hasWorkloads" "" "delete") }}
{{- end }}
# A finished job may leave pods running, and an elastic job's are gated whatever its kind.
- {apiGroups: [""], resources: [pods], verbs: [delete, patch]}
{{- end }}
{{- end -}}

{{- define "usher.rules.webhook.cluster" }}
{{- include "usher.kueueConfigRules" . }}
- {apiGroups: [kueue.x-k8s.io], resources: [workloadpriorityclasses], resourceNames: [default], verbs: [get]}
# Whether MultiKueue serves a new job's queue.
- {apiGroups: [kueue.x-k8s.io], resources: [admissionchecks], verbs: [list, watch]}
- {apiGroups: [kueue.x-k8s.io], resources: [clusterqueues], verbs: [get]}
{{- if include "usher.selectorText" . }}
- {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
{{- end }}
{{- if .Values.cozystack.podWebhook }}
- {apiGroups: [""], resources: [namespaces], verbs: [get]}
- {apiGroups: [cozystack.io], resources: [schedulingclasses], verbs: [get]}
{{- end }}
{{- end -}}

{{- define "usher.rules.webhook.jobs" }}
- {apiGroups: [kueue.x-k8s.io], resources: [localqueues], verbs: [get]}
- {apiGroups: [kueue.x-k8s.io], resources: [workloads], verbs: [get]}
{{- include "usher.controllerRules" . }}
{{- end -}}

{{- define "usher.rules.secrets" }}
# To set their caBundle.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  resourceNames: [00-{{ include "usher.name" . }}]
  verbs: [get, patch]
{{- end -}}

{{/* Takes root, suffix, rules, account, accountNamespace and the namespaces to bind in; with none, all. */}}
{{- define "usher.grant" }}
{{- $name := printf "%s-%s" (include "usher.name" .root) .suffix }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "usher.labels" .root | nindent 4 }}
rules:
  {{- trim .rules | nindent 2 }}
{{- range .namespaces | default (list "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if . }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ $name }}
  {{- with . }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "usher.labels" $.root | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ quote $.account }}, namespace: {{ quote $.accountNamespace }}}
{{- end }}
{{- end -}}
