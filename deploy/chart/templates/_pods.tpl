{{/* Takes the root, a component, and text whose change must replace its pods. */}}
{{- define "usher.podMetadata" -}}
{{- $root := first . -}}
{{- $values := get $root.Values (index . 1) -}}
{{- $annotations := deepCopy ($values.podAnnotations | default dict) -}}
{{- with last . }}{{ $_ := set $annotations "checksum/inputs" (sha256sum .) }}{{ end -}}
labels:
  {{- merge (include "usher.selector" (initial .) | fromYaml) ($values.podLabels | default dict) | toYaml | nindent 2 }}
{{- with $annotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{/* Takes the root and a component. */}}
{{- define "usher.podSettings" -}}
{{- $root := first . -}}
{{- $values := get $root.Values (last .) -}}
# A Service named usher-redis would otherwise set USHER_REDIS_PORT, and USHER_ variables are options.
enableServiceLinks: false
securityContext:
  {{- $restricted := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
  {{- mergeOverwrite $restricted ($values.podSecurityContext | default dict) | toYaml | nindent 2 }}
{{- with $root.Values.imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with pick $values "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{ toYaml . }}
{{- end }}
topologySpreadConstraints:
{{- if hasKey $values "topologySpreadConstraints" }}
  {{- toYaml $values.topologySpreadConstraints | nindent 2 }}
{{- else }}
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "usher.selector" . | nindent 8 }}
{{- end }}
{{- end -}}

{{/* Takes a component's values. */}}
{{- define "usher.containerSettings" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
resources:
  {{- toYaml .resources | nindent 2 }}
{{- end -}}
