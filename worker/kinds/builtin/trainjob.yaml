apiVersion: usher/v1
kind: JobKind
resource: trainjobs.trainer.kubeflow.org
adapter: trainjob
refersTo:
  # Trainer leaves a running JobSet as it is.
  frozen: true
  firstOf:
    # From 2.3 it copies the runtime when it first sees the job, and goes by the copy ever after.
    - resource: configmaps
      name: self.metadata.?name.orValue("") + "-runtime-snapshot"
      owned: true
      key: runtime
    - resource: clustertrainingruntimes.trainer.kubeflow.org
      version: v1alpha1
      clusterWide: true
      when: self.spec.runtimeRef.?kind.orValue("ClusterTrainingRuntime") == "ClusterTrainingRuntime"
      name: self.spec.runtimeRef.name
    - resource: trainingruntimes.trainer.kubeflow.org
      version: v1alpha1
      when: self.spec.runtimeRef.?kind.orValue("") == "TrainingRuntime"
      name: self.spec.runtimeRef.name
podSets:
  - forEach: referred.spec.template.spec.replicatedJobs
    nameFrom: item.name
    template: template.spec.template
    count: item.replicas * item.template.spec.parallelism
    # A restart runs the finished Jobs again.
    reclaimable: >-
      has(self.referred.spec.template.spec.failurePolicy) ? 0
      : self.?status.?jobsStatus.orValue([]).filter(jobs, jobs.name == item.name)[?0].?succeeded.orValue(0)
        * item.template.spec.parallelism
    ranks:
      podIndexLabel: batch.kubernetes.io/job-completion-index
      subGroupIndexLabel: jobset.sigs.k8s.io/job-index
      subGroupCount: item.replicas
writeAt:
  path: spec.runtimePatches[manager=kueue.x-k8s.io/manager].trainingRuntimeSpec.template.spec.replicatedJobs[name=$name].template.spec.template
  replacesTolerations: true
  onlyWhenIdle: true
managedBy: trainer.kubeflow.org/trainjob-controller
hold:
  suspend: spec.suspend
pods:
  ownerLabel: jobset.sigs.k8s.io/jobset-name
  podSetLabel: jobset.sigs.k8s.io/replicatedjob-name
childJobs:
  ownerLabel: jobset.sigs.k8s.io/jobset-name
active: self.?status.?jobsStatus.orValue([]).exists(jobs, jobs.?active.orValue(0) > 0)
# The statuses count Jobs, not pods.
ready: >-
  needed.all(name, needed[name] == 0 || self.?status.?jobsStatus.orValue([]).exists(jobs, jobs.name == name
    && jobs.?ready.orValue(0) + jobs.?succeeded.orValue(0) > 0 && jobs.?ready.orValue(0) >= jobs.?active.orValue(0)))
succeeded: self.?status.?conditions.orValue([]).exists(c, c.type == "Complete" && c.status == "True")
failed: self.?status.?conditions.orValue([]).exists(c, c.type == "Failed" && c.status == "True")
message: >-
  self.status.conditions.filter(c, c.type in ["Complete", "Failed"] && c.status == "True")[0].?message.orValue("")
