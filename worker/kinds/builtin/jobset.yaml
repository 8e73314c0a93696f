apiVersion: usher/v1
kind: JobKind
resource: jobsets.jobset.x-k8s.io
podSets:
  - forEach: spec.replicatedJobs
    nameFrom: item.name
    template: template.spec.template
    count: >-
      cel.bind(parallelism, item.template.spec.?parallelism.orValue(1),
        item.?replicas.orValue(1)
        * math.least(parallelism, item.template.spec.?completions.orValue(parallelism)))
    # A restart runs the finished Jobs again, so their quota is kept while one may come.
    reclaimable: >-
      cel.bind(parallelism, item.template.spec.?parallelism.orValue(1), cel.bind(policy, self.spec.?failurePolicy.orValue({}),
        self.?status.?restartsCountTowardsMax.orValue(0) < policy.?maxRestarts.orValue(0)
        || policy.?rules.orValue([]).exists(rule, rule.action.endsWith("IgnoreMaxRestarts")) ? 0
        : self.?status.?replicatedJobsStatus.orValue([]).filter(jobs, jobs.name == item.name)[?0].?succeeded.orValue(0)
          * math.least(parallelism, item.template.spec.?completions.orValue(parallelism))))
    ranks:
      podIndexLabel: batch.kubernetes.io/job-completion-index
      subGroupIndexLabel: jobset.sigs.k8s.io/job-index
      subGroupCount: item.?replicas.orValue(1)
managedBy: jobset.sigs.k8s.io/jobset-controller
hold:
  suspend: spec.suspend
pods:
  ownerLabel: jobset.sigs.k8s.io/jobset-name
  ownerUidLabel: jobset.sigs.k8s.io/jobset-uid
  podSetLabel: jobset.sigs.k8s.io/replicatedjob-name
childJobs:
  ownerLabel: jobset.sigs.k8s.io/jobset-name
# The operator stops writing the status of one that is being deleted.
active: >-
  !self.?metadata.?deletionTimestamp.hasValue()
  && self.?status.?replicatedJobsStatus.orValue([]).exists(jobs, jobs.?active.orValue(0) > 0)
# The statuses count Jobs, not pods, and come in no fixed order.
ready: >-
  self.spec.replicatedJobs.all(wanted, wanted.?replicas.orValue(1) == 0
    || self.?status.?replicatedJobsStatus.orValue([]).exists(jobs, jobs.name == wanted.name
      && jobs.?ready.orValue(0) + jobs.?succeeded.orValue(0) >= wanted.?replicas.orValue(1)))
succeeded: self.?status.?conditions.orValue([]).exists(c, c.type == "Completed" && c.status == "True")
failed: self.?status.?conditions.orValue([]).exists(c, c.type == "Failed" && c.status == "True")
message: >-
  self.status.conditions.filter(c, c.type in ["Completed", "Failed"] && c.status == "True")[0].?message.orValue("")
