{{- if include "usher.hasWebhook" . }}
{{- $metadata := omit (include "usher.configurationMetadata" . | fromYaml) "annotations" }}
{{- $kinds := include "usher.kinds" . | fromYaml }}
{{- $pods := include "usher.pods" (list . "CREATE") | fromYaml }}
{{- $webhook := printf "%s/%s-webhook" .Release.Namespace (include "usher.name" .) }}
{{- $rules := list }}
{{- $parents := list }}
{{- $podsParents := list "v1/Pod" }}
{{- $podsLabels := list }}
{{- range $kinds }}
{{- $rules = append $rules (dict "operations" (list "CREATE") "apiGroups" (list .group) "apiVersions" (list "*") "resources" (list .plural)) }}
{{- $parent := printf "%s/%s" .group (splitList "." .externalFramework | first) }}
{{- if .external }}{{ $parents = append $parents $parent }}{{ else if .hasOwners }}{{ $podsParents = append $podsParents $parent }}{{ end }}
{{- with include "usher.operatorsLabels" . }}{{ $podsLabels = append $podsLabels . }}{{ end }}
{{- end }}
{{- if hasKey $kinds "deployments.apps" }}{{ $podsLabels = append $podsLabels `"pod-template-hash" in labels` }}{{ end }}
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
      {{- toYaml $pods.namespaceSelector | nindent 6 }}
    resourceRules:
      {{- toYaml $rules | nindent 6 }}
  matchConditions:
    {{- include "usher.unlabelled" . | nindent 4 }}
    - name: not-a-managed-kinds-child
      expression: >-
        !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)
        && owner.apiVersion.split("/")[0] + "/" + owner.kind in {{ toJson $parents }})
    {{- if hasKey $kinds "pods" }}
    - name: not-a-pod-that-gets-no-queue
      expression: >-
        request.resource.group != "" || !(has(object.spec.nodeName)
        || "usher/kind" in object.metadata.?labels.orValue({})
        || object.metadata.?ownerReferences.orValue([]).exists(owner,
        owner.apiVersion.split("/")[0] + "/" + owner.kind in {{ concat $parents $podsParents | toJson }})
        || has(object.metadata.ownerReferences)
        && {{ include "usher.labelledAsAny" (append $podsLabels `"kueue.x-k8s.io/podset" in labels`) }})
    {{- end }}
  validations:
    - expression: {{ include "usher.reviewed" . }}
      message: >-
        this job has no queue label, and Usher's webhook, which would put it in this namespace's LocalQueue default,
        did not answer. Try again once the pods of {{ $webhook }} are ready.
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
{{- range $resource, $kind := $kinds }}
{{- if and .podGate (not .stamp) }}
{{- $own := merge (dict "name" (printf "%s.%s" $metadata.name $resource) "annotations" (dict "usher/kind" $resource)) $metadata }}
{{- $type := splitn "." 3 .externalFramework }}
---
# So does the webhook for a pod that has only its operator's labels. This closes it where the pod's job is queued.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- toYaml $own | nindent 2 }}
spec:
  # With no CRD there is no such job.
  failurePolicy: Ignore
  paramKind: {apiVersion: {{ $type._2 }}/{{ $type._1 }}, kind: {{ $type._0 }}}
  matchConstraints:
    namespaceSelector:
      {{- toYaml $pods.namespaceSelector | nindent 6 }}
    # It runs once for each queued job, so this keeps most pods out beforehand.
    objectSelector:
      matchExpressions:
        - {key: usher/kind, operator: DoesNotExist}
        - {key: {{ .ownerLabel | default (keys .labels | sortAlpha | first) | quote }}, operator: Exists}
    resourceRules:
      {{- toYaml $pods.rules | nindent 6 }}
  matchConditions:
    - name: its-operators-pod
      expression: {{ include "usher.labelledAsAny" (list (include "usher.operatorsLabels" .)) | quote }}
    {{- if or .ownerLabel (not .through) }}
    - name: of-this-job
      expression: >-
        object.metadata.?ownerReferences.orValue([]).exists(owner, owner.uid == params.metadata.uid)
        {{- with .ownerLabel }}
        || object.metadata.labels[{{ quote . }}] == params.metadata.name
        {{- end }}
    {{- end }}
  validations:
    - expression: {{ include "usher.reviewed" $ }}
      message: >-
        this pod's job is queued, and Usher's webhook, which would gate the pod, did not answer.
        Try again once the pods of {{ $webhook }} are ready.
      reason: Forbidden
{{- $labels := dict $own.name .queueLabel }}
{{- if $.Values.manageUnlabelled }}{{ $_ := set $labels (print $own.name ".unlabelled") "usher/unlabelled" }}{{ end }}
{{- range $name, $label := $labels }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- toYaml (merge (dict "name" $name) $own) | nindent 2 }}
spec:
  policyName: {{ $own.name }}
  paramRef:
    selector: {matchExpressions: [{key: {{ $label }}, operator: Exists}]}
    parameterNotFoundAction: Allow
  validationActions: [Deny]
{{- end }}
{{- end }}
{{- end }}
{{- end }}
