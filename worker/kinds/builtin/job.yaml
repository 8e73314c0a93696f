apiVersion: usher/v1
kind: JobKind
resource: jobs.batch
adapter: job
podSets:
  - name: main
    template: spec.template
    count: >-
      cel.bind(parallelism, self.spec.?parallelism.orValue(1),
        math.least(parallelism, self.spec.?completions.orValue(parallelism)))
    ranks:
      podIndexLabel: batch.kubernetes.io/job-completion-index
managedBy: kubernetes.io/job-controller
hold:
  suspend: spec.suspend
pods:
  ownerLabel: batch.kubernetes.io/job-name
  ownerUidLabel: batch.kubernetes.io/controller-uid
# With a manual selector its pods lack those labels, and under MultiKueue they are elsewhere.
# Then only the status tells of the ones that are leaving.
active: >-
  self.?status.?active.orValue(0) > 0
  || ((self.spec.?manualSelector.orValue(false) || self.spec.?managedBy.orValue("") == "kueue.x-k8s.io/multikueue")
    && self.?status.?terminating.orValue(0) > 0)
ready: >-
  self.?status.?ready.orValue(0) + self.?status.?succeeded.orValue(0)
  + size(self.?status.?uncountedTerminatedPods.?succeeded.orValue([])) >= needed.main
succeeded: self.?status.?conditions.orValue([]).exists(c, c.type == "Complete" && c.status == "True")
failed: self.?status.?conditions.orValue([]).exists(c, c.type == "Failed" && c.status == "True")
message: >-
  self.status.conditions.filter(c, c.type in ["Complete", "Failed"] && c.status == "True")[0].?message.orValue("")
