{{- $redis := include "usher.makesPassword" . }}
{{- $webhook := include "usher.makesCertificate" . }}
{{- if and (or $redis $webhook) (not (include "usher.seesCluster" .)) }}
{{- $name := include "usher.name" . }}
{{- $account := printf "%s-secrets" $name }}
{{- $secrets := list }}
{{- $readers := list }}
{{- if $redis }}
{{- $secrets = append $secrets (include "usher.redisSecret" .) }}
{{- range list "redis" "watcher" "worker" }}{{ $readers = append $readers (printf "%s-%s" $name .) }}{{ end }}
{{- end }}
{{- if $webhook }}
{{- $secrets = append $secrets (include "usher.tlsSecret" .) }}
{{- $readers = append $readers (printf "%s-webhook" $name) }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "usher.metadata" (list . "secrets") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "usher.metadata" (list . "secrets") | nindent 2 }}
rules:
  # RBAC cannot limit a create by name.
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - {apiGroups: [""], resources: [secrets], resourceNames: {{ toJson $secrets }}, verbs: [get]}
  # To replace the pods that run with a Secret that was deleted.
  - {apiGroups: [apps], resources: [deployments], resourceNames: {{ toJson $readers }}, verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "usher.metadata" (list . "secrets") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $account }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote .Release.Namespace }}}
{{- if $webhook }}
{{- $rules := include "usher.rules.secrets" . }}
{{- include "usher.grant" (dict "root" . "suffix" "secrets" "rules" $rules "account" $account "accountNamespace" .Release.Namespace) }}
{{- end }}
{{- /* A Job cannot be edited, and other values may bring a webhook that has no caBundle yet. */}}
{{- $version := print (toYaml .Values) .Chart.Version .Chart.AppVersion | sha256sum | trunc 8 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "usher.metadata" (list . "secrets" (print "secrets-" $version)) | nindent 2 }}
  # So that Argo CD runs it at each sync, and does not miss it once it has gone.
  annotations: {argocd.argoproj.io/hook: Sync}
spec:
  # The next apply then runs it again.
  ttlSecondsAfterFinished: 120
  template:
    metadata:
      labels:
        {{- merge (include "usher.selector" (list . "secrets") | fromYaml) (.Values.worker.podLabels | default dict) | toYaml | nindent 8 }}
    spec:
      restartPolicy: OnFailure
      serviceAccountName: {{ $account }}
      {{- omit (include "usher.podSettings" (list . "worker") | fromYaml) "topologySpreadConstraints" | toYaml | nindent 6 }}
      containers:
        - name: secrets
          image: {{ include "usher.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - secrets
            - --namespace={{ .Release.Namespace }}
            - --name={{ $name }}
            - --{{ if not $redis }}no-{{ end }}redis
            - --{{ if not $webhook }}no-{{ end }}webhook
          {{- include "usher.containerSettings" .Values.worker | nindent 10 }}
{{- end }}
