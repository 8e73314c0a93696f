apiVersion: usher/v1
kind: JobKind
resource: tfjobs.kubeflow.org
podSets:
  - name: chief
    when: has(self.spec.tfReplicaSpecs.Chief)
    template: spec.tfReplicaSpecs.Chief.template
    count: self.spec.tfReplicaSpecs.Chief.?replicas.orValue(1)
    ranks: &ranks
      podIndexLabel: training.kubeflow.org/replica-index
  - name: master
    when: has(self.spec.tfReplicaSpecs.Master)
    template: spec.tfReplicaSpecs.Master.template
    count: self.spec.tfReplicaSpecs.Master.?replicas.orValue(1)
    ranks: *ranks
  - name: ps
    when: has(self.spec.tfReplicaSpecs.PS)
    template: spec.tfReplicaSpecs.PS.template
    count: self.spec.tfReplicaSpecs.PS.?replicas.orValue(1)
    ranks: *ranks
  - name: worker
    when: has(self.spec.tfReplicaSpecs.Worker)
    template: spec.tfReplicaSpecs.Worker.template
    count: self.spec.tfReplicaSpecs.Worker.?replicas.orValue(1)
    ranks: *ranks
  - name: evaluator
    when: has(self.spec.tfReplicaSpecs.Evaluator)
    template: spec.tfReplicaSpecs.Evaluator.template
    count: self.spec.tfReplicaSpecs.Evaluator.?replicas.orValue(1)
    ranks: *ranks
priorityClass: self.spec.?runPolicy.?schedulingPolicy.?priorityClass.orValue("")
hold:
  suspend: spec.runPolicy.suspend
# The operator zeroes `active` as soon as it has asked for the pods' deletion, so they are looked at too.
pods:
  ownerLabel: training.kubeflow.org/job-name
  podSetLabel: training.kubeflow.org/replica-type
  labels:
    training.kubeflow.org/operator-name: tfjob-controller
active: >-
  cel.bind(statuses, self.?status.?replicaStatuses.orValue({}),
    statuses.exists(role, statuses[role].?active.orValue(0) > 0))
ready: self.?status.?conditions.orValue([]).exists(c, c.type == "Running" && c.status == "True")
succeeded: self.?status.?conditions.orValue([]).exists(c, c.type == "Succeeded" && c.status == "True")
failed: self.?status.?conditions.orValue([]).exists(c, c.type == "Failed" && c.status == "True")
message: >-
  self.status.conditions.filter(c, c.type in ["Succeeded", "Failed"] && c.status == "True")[0].?message.orValue("")
refuse:
  - when: self.spec.tfReplicaSpecs.exists(role, !(role in ["Chief", "Master", "PS", "Worker", "Evaluator"]))
    because: >-
      spec.tfReplicaSpecs has a role that would get no quota. Name the roles Chief, Master, PS, Worker and Evaluator
