{{/* What the chart needs to know of each managed kind, by resource. Read it with fromYaml. */}}
{{- define "usher.kinds" -}}
{{- $facts := .Files.Get "files/kinds.yaml" | fromYaml -}}
{{- $custom := dict -}}
{{- range .Values.customKinds -}}
  {{- $resource := .declaration.resource -}}
  {{- $group := splitList "." $resource | rest | join "." -}}
  {{- if hasKey $custom $resource -}}
    {{- fail (printf "customKinds declares %s twice. Keep one" $resource) -}}
  {{- end -}}
  {{- if ne $group (splitn "." 3 .externalFramework)._2 -}}
    {{- fail (printf "the externalFramework of %s is in another group. Write it as Kind.version.%s" $resource $group) -}}
  {{- end -}}
  {{- $_ := set $custom $resource (dict
    "externalFramework" .externalFramework
    "framework" (dig "builtIn" $resource "framework" "" $facts)
    "gated" (not (or .declaration.hold.suspend .declaration.hold.value))
    "queueLabel" (.declaration.queueLabel | default (ternary "usher/queue-name" "kueue.x-k8s.io/queue-name" (or (hasKey .declaration.hold "podGate") (not (has .declaration.hold.gate (list nil false))))))
    "podGate" (ternary (dig "podGate" "workload" "whole" .declaration.hold) "" (hasKey .declaration.hold "podGate"))
    "stamp" (not (empty (dig "pods" "stamp" false .declaration)))
    "ownerLabel" (dig "pods" "ownerLabel" "" .declaration)
    "labels" (dig "pods" "labels" dict .declaration)
    "through" (dig "pods" "through" list .declaration)
    "refersTo" (dig "refersTo" "firstOf" list .declaration)
    "childJobs" (hasKey .declaration "childJobs")
    "writesStatus" (has .declaration.adapter $facts.adaptersThatWriteStatus)) -}}
{{- end -}}
{{- $kinds := dict -}}
{{- range concat .Values.kinds (keys $custom) -}}
  {{- $kind := get $custom . | default (get $facts.builtIn .) -}}
  {{- if not $kind -}}
    {{- fail (printf "unknown kind %s. Choose from %s, or declare it in customKinds" . (keys $facts.builtIn | sortAlpha | join ", ")) -}}
  {{- end -}}
  {{- $name := splitn "." 2 . -}}
  {{- $plain := eq . "pods" -}}
  {{- $byPod := has $kind.podGate (list "each" "group") -}}
  {{- $makesOnlyPods := and $byPod (empty $kind.through) (eq $kind.queueLabel "usher/queue-name") -}}
  {{- $_ := set $kinds . (merge (dict
    "plural" $name._0
    "group" ($name._1 | default "")
    "plain" $plain
    "unknownToKueue" (eq $kind.queueLabel "usher/queue-name")
    "hasOwners" (not $plain)
    "hasWorkloads" (not $byPod)
    "gatedAtBirth" (or $plain (ne $kind.podGate ""))
    "external" (not (or $plain $makesOnlyPods))) $kind) -}}
{{- end -}}
{{- if not $kinds -}}
  {{- fail "there is no kind to manage. Give kinds or customKinds" -}}
{{- end -}}
{{- toYaml $kinds -}}
{{- end -}}

{{/* Takes the root and a fact. Not empty if it holds for any managed kind. */}}
{{- define "usher.anyKind" -}}
{{- range include "usher.kinds" (first .) | fromYaml }}{{ if get . (last $) }}true{{ end }}{{ end -}}
{{- end -}}

{{- define "usher.declarations" -}}
{{- range .Values.customKinds }}
---
{{ toYaml .declaration }}
{{- end }}
{{- end -}}

{{/* namespaceSelector, as kubectl spells it. */}}
{{- define "usher.selectorText" -}}
{{- $terms := list -}}
{{- range $key, $value := .Values.namespaceSelector.matchLabels -}}
  {{- $terms = append $terms (printf "%s=%s" $key $value) -}}
{{- end -}}
{{- range .Values.namespaceSelector.matchExpressions -}}
  {{- if .values -}}
    {{- $terms = append $terms (printf "%s %s (%s)" .key (lower .operator) (join "," .values)) -}}
  {{- else -}}
    {{- $terms = append $terms (printf "%s%s" (ternary "" "!" (eq .operator "Exists")) .key) -}}
  {{- end -}}
{{- end -}}
{{- join "," $terms -}}
{{- end -}}

{{/* Every role gets these. Watchers and workers must agree on them. */}}
{{- define "usher.scopeArguments" -}}
- --kinds={{ include "usher.kinds" . | fromYaml | keys | sortAlpha | join "," }}
{{- if .Values.customKinds }}
- --kind-file=/etc/usher/kinds/kinds.yaml
{{- end }}
{{- with .Values.namespaces }}
- --namespaces={{ join "," . }}
{{- end }}
{{- with include "usher.selectorText" . }}
- {{ printf "--namespace-selector=%s" . | quote }}
{{- end }}
- --kueue-configmap={{ .Values.kueue.namespace }}/{{ include "usher.kueueConfigMap" . }}
{{- if .Values.manageUnlabelled }}
- --manage-unlabelled
- --spared-namespaces={{ include "usher.excludedNamespaces" . | fromYamlArray | join "," }}
{{- end }}
{{- if .Values.dryRun }}
- --dry-run
{{- end }}
{{- end -}}

{{/* Kueue's own pods must start whatever becomes of the webhook. */}}
{{- define "usher.excludedNamespaces" -}}
{{- $kueues := ternary (list .Values.kueue.namespace) list (or .Values.manageUnlabelled (ne "" (include "usher.anyKind" (list . "gatedAtBirth")))) -}}
{{- $system := ternary (list "kube-system") list .Values.manageUnlabelled -}}
{{- concat .Values.webhook.excludedNamespaces $system $kueues (list .Release.Namespace) | uniq | toYaml -}}
{{- end -}}

{{/* Takes the root and more expressions. The managed namespaces that are sent to the webhook. */}}
{{- define "usher.webhookNamespaces" -}}
{{- $root := first . -}}
{{- $values := $root.Values -}}
{{- $excluded := include "usher.excludedNamespaces" $root | fromYamlArray -}}
{{- $terms := list (dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" $excluded) -}}
{{- range $values.namespaces -}}
  {{- if has . $excluded -}}
    {{- fail (printf "the webhook would not hold jobs in %s, which is the release's namespace, Kueue's or in webhook.excludedNamespaces. Take it out of namespaces" .) -}}
  {{- end -}}
{{- end -}}
{{- with $values.namespaces -}}
  {{- $terms = append $terms (dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" .) -}}
{{- end -}}
{{- $terms = concat $terms ($values.namespaceSelector.matchExpressions | default list) (rest .) -}}
{{- toYaml (merge (dict "matchExpressions" $terms) (pick $values.namespaceSelector "matchLabels")) -}}
{{- end -}}
