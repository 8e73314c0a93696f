{{- if .Values.customKinds }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "usher.metadata" (list . "kinds") | nindent 2 }}
data:
  kinds.yaml: {{ include "usher.declarations" . | trim | printf "%s\n" | toYaml | indent 2 | trim }}
{{- end }}
