{{/*
Only a rendering that sees the cluster can keep a Secret that it made before. One that does not, as by
`helm template` or Argo CD, holds none, and leaves them to the Job in secrets-job.yaml.
*/}}
{{- define "usher.seesCluster" -}}
{{- if not (hasKey . "seesCluster") -}}
  {{- $_ := set . "seesCluster" (lookup "v1" "Namespace" "" "kube-system") -}}
{{- end -}}
{{- if .seesCluster }}true{{ end -}}
{{- end -}}

{{- define "usher.makesPassword" -}}
{{- if not (or .Values.redis.external.secretName .Values.redis.existingSecret) }}true{{ end -}}
{{- end -}}

{{- define "usher.makesCertificate" -}}
{{- if not (or .Values.webhook.certManager.enabled .Values.webhook.existingSecret) }}{{ include "usher.hasWebhook" . }}{{ end -}}
{{- end -}}

{{/*
The Secrets that Helm generates. Each is read from the cluster if it is there, and is remembered on the root,
since several templates must see the same one. Both give a Secret's data, or nothing if it is not Helm's to make.
*/}}
{{- define "usher.redisData" -}}
{{- if and (include "usher.makesPassword" .) (include "usher.seesCluster" .) -}}
  {{- if not .redisData -}}
    {{- $name := printf "%s-redis" (include "usher.name" .) -}}
    {{- $kept := lookup "v1" "Secret" .Release.Namespace $name | dig "data" "password" "" | b64dec -}}
    {{- $password := $kept | default (randAlphaNum 40) -}}
    {{- $url := printf "redis://:%s@%s.%s.svc:6379" (urlquery $password | replace "+" "%20") $name .Release.Namespace -}}
    {{- $_ := set . "redisData" (dict "password" (b64enc $password) "url" (b64enc $url)) -}}
  {{- end -}}
  {{- toYaml .redisData -}}
{{- end -}}
{{- end -}}

{{- define "usher.tlsData" -}}
{{- if and (include "usher.makesCertificate" .) (include "usher.seesCluster" .) -}}
  {{- if not .tlsData -}}
    {{- $data := (lookup "v1" "Secret" .Release.Namespace (include "usher.tlsSecret" .)).data -}}
    {{- if not $data -}}
      {{- $authority := genCA "usher-webhook-authority" 3650 -}}
      {{- $pair := genSignedCert "usher-webhook" nil (list (include "usher.webhookHost" .)) 3650 $authority -}}
      {{- $data = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) -}}
    {{- end -}}
    {{- $_ := set . "tlsData" $data -}}
  {{- end -}}
  {{- toYaml .tlsData -}}
{{- end -}}
{{- end -}}

{{- define "usher.redisSecret" -}}
{{- .Values.redis.external.secretName | default .Values.redis.existingSecret | default (printf "%s-redis" (include "usher.name" .)) -}}
{{- end -}}

{{/* cert-manager's has a name of its own, so that neither it nor Helm meets a Secret that the other made. */}}
{{- define "usher.tlsSecret" -}}
{{- $suffix := ternary "issued" "tls" .Values.webhook.certManager.enabled -}}
{{- .Values.webhook.existingSecret | default (printf "%s-webhook-%s" (include "usher.name" .) $suffix) -}}
{{- end -}}
