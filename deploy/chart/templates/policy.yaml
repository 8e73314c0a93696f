{{- if include "usher.hasWebhook" . }}
{{- $metadata := omit (include "usher.configurationMetadata" . | fromYaml) "annotations" }}
{{- $owners := include "usher.owners" . | fromYaml }}
{{- range $owners.rules }}{{ $_ := set . "operations" (list "CREATE") }}{{ end }}
{{- $parents := list }}
{{- range include "usher.kinds" . | fromYaml }}
{{- $parents = append $parents (printf "%s/%s" .group (splitList "." .externalFramework | first)) }}
{{- end }}
# The webhook that gives a job the LocalQueue `default` fails open. This closes it where there is such a queue.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  # For a policy that cannot run, as when Kueue's CRDs are gone. Fail would then refuse every unlabelled job.
  failurePolicy: Ignore
  paramKind: {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue}
  matchConstraints:
    namespaceSelector:
      {{- toYaml $owners.namespaceSelector | nindent 6 }}
    resourceRules:
      {{- toYaml $owners.rules | nindent 6 }}
  matchConditions:
    {{- include "usher.unlabelled" . | nindent 4 }}
    - name: not-a-managed-kinds-child
      expression: >-
        !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)
        && owner.apiVersion.split("/")[0] + "/" + owner.kind in {{ toJson $parents }})
  validations:
    # The webhook's mark on a job that it saw and left without a queue. It is never stored.
    - expression: object.metadata.?selfLink.orValue("") == "usher/reviewed"
      message: >-
        this job has no queue label, and Usher's webhook, which would put it in this namespace's LocalQueue default,
        did not answer. Try again once the pods of {{ .Release.Namespace }}/{{ include "usher.name" . }}-webhook are ready.
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  policyName: {{ $metadata.name }}
  # With no namespace, the job's own.
  paramRef: {name: default, parameterNotFoundAction: Allow}
  validationActions: [Deny]
{{- end }}
