{{- with .Values.keda }}
{{- if .enabled }}
{{- $workers := printf "%s-worker" (include "usher.name" $) }}
{{- if gt (int .minReplicas) (int .maxReplicas) }}
{{- fail "keda.minReplicas is above keda.maxReplicas. Lower it" }}
{{- end }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "usher.metadata" (list $ "worker") | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ $workers }}}
  minReplicaCount: {{ int .minReplicas }}
  maxReplicaCount: {{ int .maxReplicas }}
  triggers:
    # Not KEDA's Redis scaler: the streams' names hold a hash that only Usher works out.
    - type: prometheus
      metadata:
        serverAddress: {{ required "KEDA reads the queue's depth from Prometheus. Set keda.prometheusAddress" .prometheusAddress | quote }}
        # Every replica reports the same depth, so the streams are added up and the replicas are not.
        query: {{ .query | default (printf "sum(max by (stream) (usher_queue_depth{namespace=%q,service=%q}))" $.Release.Namespace $workers) | quote }}
        threshold: {{ int .depthPerWorker | quote }}
        # KEDA would read no data as an empty queue, and take workers away from a backlog.
        ignoreNullValues: "false"
        {{- with .authModes }}
        authModes: {{ quote . }}
        {{- end }}
      {{- with .authenticationRef }}
      authenticationRef:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
{{- end }}
