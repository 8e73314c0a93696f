{{- range $role := include "usher.roles" . | splitList " " }}
{{- $values := get $.Values $role }}
{{- $isWebhook := eq $role "webhook" }}
{{- $port := ternary 9443 8080 $isWebhook }}
{{- $scheme := ternary "HTTPS" "HTTP" $isWebhook }}
{{- $inputs := print (include "usher.declarations" $) (include (ternary "usher.tlsData" "usher.redisData" $isWebhook) $) }}
{{- $volumes := dict }}
{{- if $.Values.customKinds }}
{{- $_ := set $volumes "kinds" (dict "configMap" (dict "name" (print (include "usher.name" $) "-kinds"))) }}
{{- end }}
{{- with ternary (include "usher.tlsSecret" $) $.Values.redis.external.tlsSecretName $isWebhook }}
{{- $_ := set $volumes "tls" (dict "secret" (dict "secretName" .)) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "usher.metadata" (list $ $role) | nindent 2 }}
spec:
  {{- if not (and (eq $role "worker") $.Values.keda.enabled) }}
  replicas: {{ int $values.replicas }}
  {{- end }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector:
    matchLabels:
      {{- include "usher.selector" (list $ $role) | nindent 6 }}
  template:
    metadata:
      {{- include "usher.podMetadata" (list $ $role $inputs) | nindent 6 }}
    spec:
      serviceAccountName: {{ include "usher.name" $ }}-{{ $role }}
      {{- include "usher.podSettings" (list $ $role) | nindent 6 }}
      containers:
        - name: {{ $role }}
          image: {{ include "usher.image" $ | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args:
            - {{ get (dict "watcher" "watch" "worker" "work" "webhook" "webhook") $role }}
            - --listen=:{{ $port }}
            {{- include "usher.scopeArguments" $ | nindent 12 }}
            {{- if not (or $isWebhook (kindIs "invalid" $.Values.deleteDeactivatedAfter)) }}
            {{- /* The watchers too: their restart has each job looked at again. */}}
            - --delete-deactivated-after={{ int $.Values.deleteDeactivatedAfter }}
            {{- end }}
            {{- if eq $role "worker" }}
            - --concurrency={{ int $values.concurrency }}
            - --claim-after={{ $values.claimAfter }}
            {{- with $.Values.labelKeysToCopy }}
            - --label-keys-to-copy={{ join "," . }}
            {{- end }}
            {{- else if $isWebhook }}
            - --tls-cert=/etc/usher/tls/tls.crt
            - --tls-key=/etc/usher/tls/tls.key
            {{- if and (include "usher.anyKind" (list $ "gatedAtBirth")) (not $.Values.cozystack.podWebhook) }}
            - --no-scheduling-classes
            {{- end }}
            {{- if kindIs "bool" $values.defaultPriorityClass }}
            - --{{ ternary "" "no-" $values.defaultPriorityClass }}default-priority-class
            {{- end }}
            {{- range prepend $values.trustedUsers (include "usher.workerUser" $) }}
            - {{ printf "--trusted-user=%s" . | quote }}
            {{- end }}
            {{- end }}
          {{- if or (not $isWebhook) $values.env }}
          env:
            {{- if not $isWebhook }}
            - name: USHER_REDIS_URL
              valueFrom:
                secretKeyRef:
                  name: {{ include "usher.redisSecret" $ | quote }}
                  key: {{ ternary "url" $.Values.redis.external.secretKey (empty $.Values.redis.external.secretName) | quote }}
            {{- end }}
            {{- with $values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
          ports:
            - {name: {{ lower $scheme }}, containerPort: {{ $port }}}
          startupProbe:
            httpGet: {path: /healthz, port: {{ lower $scheme }}, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: {{ lower $scheme }}, scheme: {{ $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: {{ lower $scheme }}, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
          {{- if $isWebhook }}
          # The Service leads here for some seconds more, and a refused call fails a user's write.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          {{- end }}
          {{- include "usher.containerSettings" $values | nindent 10 }}
      {{- with $volumes }}
          volumeMounts:
            {{- range keys . | sortAlpha }}
            - {name: {{ . }}, mountPath: /etc/usher/{{ . }}, readOnly: true}
            {{- end }}
      volumes:
        {{- range $name, $source := . }}
        - name: {{ $name }}
          {{- toYaml $source | nindent 10 }}
        {{- end }}
      {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "usher.metadata" (list $ $role) | nindent 2 }}
spec:
  maxUnavailable: {{ toYaml $values.maxUnavailable }}
  # A pod that is unready for want of Redis must not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "usher.selector" (list $ $role) | nindent 6 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "usher.metadata" (list $ $role) | nindent 2 }}
spec:
  selector:
    {{- include "usher.selector" (list $ $role) | nindent 4 }}
  {{- if $isWebhook }}
  ports:
    - {name: https, port: 443, targetPort: https}
  {{- else }}
  clusterIP: None
  ports:
    - {name: http, port: {{ $port }}, targetPort: http}
  {{- end }}
{{- end }}
