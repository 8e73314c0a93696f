{{- if include "usher.hasWebhook" . }}
{{- $name := include "usher.name" . }}
{{- with include "usher.tlsData" . }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "usher.metadata" (list $ "webhook" "webhook-tls") | nindent 2 }}
type: kubernetes.io/tls
data:
  {{- . | nindent 2 }}
{{- end }}
{{- with .Values.webhook.certManager }}
{{- if .enabled }}
{{- if $.Values.webhook.existingSecret }}
{{- fail "webhook.certManager.enabled and webhook.existingSecret both give the certificate. Keep one" }}
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "usher.metadata" (list $ "webhook") | nindent 2 }}
spec:
  secretName: {{ include "usher.tlsSecret" $ }}
  dnsNames: [{{ include "usher.webhookHost" $ }}]
  issuerRef:
    {{- .issuerRef | default (dict "kind" "Issuer" "name" (print $name "-authority")) | toYaml | nindent 4 }}
{{- if not .issuerRef }}
---
# An authority that outlasts the certificate, so that a renewal leaves the caBundle as it is.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "usher.metadata" (list $ "webhook" "authority") | nindent 2 }}
spec:
  isCA: true
  commonName: usher-webhook-authority
  duration: 87600h
  # With a new key, the next certificate and the caBundle would change at different moments.
  privateKey: {rotationPolicy: Never}
  secretName: {{ $name }}-authority
  issuerRef: {kind: Issuer, name: {{ $name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "usher.metadata" (list $ "webhook" "self-signed") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "usher.metadata" (list $ "webhook" "authority") | nindent 2 }}
spec:
  ca: {secretName: {{ $name }}-authority}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
