apiVersion: usher/v1
kind: JobKind
resource: paddlejobs.kubeflow.org
podSets:
  - name: master
    when: has(self.spec.paddleReplicaSpecs.Master)
    template: spec.paddleReplicaSpecs.Master.template
    count: self.spec.paddleReplicaSpecs.Master.?replicas.orValue(1)
    ranks: &ranks
      podIndexLabel: training.kubeflow.org/replica-index
  - name: worker
    when: has(self.spec.paddleReplicaSpecs.Worker)
    template: spec.paddleReplicaSpecs.Worker.template
    count: self.spec.paddleReplicaSpecs.Worker.?replicas.orValue(1)
    ranks: *ranks
priorityClass: self.spec.?runPolicy.?schedulingPolicy.?priorityClass.orValue("")
hold:
  suspend: spec.runPolicy.suspend
# The operator zeroes `active` as soon as it has asked for the pods' deletion, so they are looked at too.
pods:
  ownerLabel: training.kubeflow.org/job-name
  podSetLabel: training.kubeflow.org/replica-type
  labels:
    training.kubeflow.org/operator-name: paddlejob-controller
active: >-
  cel.bind(statuses, self.?status.?replicaStatuses.orValue({}),
    statuses.exists(role, statuses[role].?active.orValue(0) > 0))
ready: self.?status.?conditions.orValue([]).exists(c, c.type == "Running" && c.status == "True")
succeeded: self.?status.?conditions.orValue([]).exists(c, c.type == "Succeeded" && c.status == "True")
failed: self.?status.?conditions.orValue([]).exists(c, c.type == "Failed" && c.status == "True")
message: >-
  self.status.conditions.filter(c, c.type in ["Succeeded", "Failed"] && c.status == "True")[0].?message.orValue("")
refuse:
  - when: self.spec.paddleReplicaSpecs.exists(role, !(role in ["Master", "Worker"]))
    because: spec.paddleReplicaSpecs has a role that would get no quota. Name the roles Master and Worker
