{{- if not .Values.redis.external.secretName }}
{{- $redis := list . "redis" }}
{{- with include "usher.redisData" . }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "usher.metadata" $redis | nindent 2 }}
data:
  {{- . | nindent 2 }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "usher.metadata" $redis | nindent 2 }}
spec:
  replicas: 1
  # Two behind one Service would each hold a part of the queue.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "usher.selector" $redis | nindent 6 }}
  template:
    metadata:
      {{- include "usher.podMetadata" (append $redis (include "usher.redisData" .)) | nindent 6 }}
    spec:
      automountServiceAccountToken: false
      {{- include "usher.podSettings" $redis | nindent 6 }}
      containers:
        - name: redis
          image: {{ include "usher.redisImage" . | quote }}
          command: [redis-server]
          args:
            - --requirepass
            - $(REDIS_PASSWORD)
            - --maxmemory
            - {{ .Values.redis.maxmemory | quote }}
            - --maxmemory-policy
            - noeviction
            {{- /* Or freeing a large queue, as when the last release's expires, blocks every start. */}}
            - --lazyfree-lazy-expire
            - "yes"
            - --lazyfree-lazy-user-del
            - "yes"
            - --save
            - ""
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ include "usher.redisSecret" . | quote }}, key: password}
            {{- with .Values.redis.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: redis, containerPort: 6379}
          livenessProbe:
            tcpSocket: {port: redis}
          readinessProbe:
            tcpSocket: {port: redis}
            periodSeconds: 2
          {{- include "usher.containerSettings" .Values.redis | nindent 10 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "usher.metadata" $redis | nindent 2 }}
spec:
  selector:
    {{- include "usher.selector" $redis | nindent 4 }}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
{{- if .Values.redis.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "usher.metadata" $redis | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "usher.selector" $redis | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 6379, protocol: TCP}]
      from:
        {{- range list "watcher" "worker" }}
        - podSelector:
            matchLabels:
              {{- include "usher.selector" (list $ .) | nindent 14 }}
        {{- end }}
{{- end }}
{{- end }}
