{{- range $role := include "usher.roles" . | splitList " " }}
{{- $to := dict "root" $ "account" (printf "%s-%s" (include "usher.name" $) $role) "accountNamespace" $.Release.Namespace }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "usher.metadata" (list $ $role) | nindent 2 }}
{{- with include (printf "usher.rules.%s.cluster" $role) $ }}
{{- include "usher.grant" (merge (dict "suffix" $role "rules" .) $to) }}
{{- end }}
{{- with include (printf "usher.rules.%s.jobs" $role) $ }}
{{- include "usher.grant" (merge (dict "suffix" (print $role "-jobs") "rules" . "namespaces" $.Values.namespaces) $to) }}
{{- end }}
{{- end }}

{{- with .Values.kueue }}
{{- if and .grantReadAccess (include "usher.anyKind" (list $ "external")) }}
{{- $rules := include "usher.kindRules" (list $ "external" "" "get, list, watch") }}
{{- include "usher.grant" (dict "root" $ "suffix" "kueue" "rules" $rules "account" .serviceAccount "accountNamespace" .namespace) }}
{{- end }}
{{- end }}
