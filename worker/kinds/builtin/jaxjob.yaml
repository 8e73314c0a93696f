apiVersion: usher/v1
kind: JobKind
resource: jaxjobs.kubeflow.org
podSets:
  - name: worker
    when: has(self.spec.jaxReplicaSpecs.Worker)
    template: spec.jaxReplicaSpecs.Worker.template
    count: self.spec.jaxReplicaSpecs.Worker.?replicas.orValue(1)
    ranks:
      podIndexLabel: training.kubeflow.org/replica-index
priorityClass: self.spec.?runPolicy.?schedulingPolicy.?priorityClass.orValue("")
hold:
  suspend: spec.runPolicy.suspend
# The operator zeroes `active` as soon as it has asked for the pods' deletion, so they are looked at too.
pods:
  ownerLabel: training.kubeflow.org/job-name
  podSetLabel: training.kubeflow.org/replica-type
  labels:
    training.kubeflow.org/operator-name: jaxjob-controller
active: >-
  cel.bind(statuses, self.?status.?replicaStatuses.orValue({}),
    statuses.exists(role, statuses[role].?active.orValue(0) > 0))
ready: self.?status.?conditions.orValue([]).exists(c, c.type == "Running" && c.status == "True")
succeeded: self.?status.?conditions.orValue([]).exists(c, c.type == "Succeeded" && c.status == "True")
failed: self.?status.?conditions.orValue([]).exists(c, c.type == "Failed" && c.status == "True")
message: >-
  self.status.conditions.filter(c, c.type in ["Succeeded", "Failed"] && c.status == "True")[0].?message.orValue("")
refuse:
  - when: self.spec.jaxReplicaSpecs.exists(role, !(role in ["Worker"]))
    because: spec.jaxReplicaSpecs has a role that would get no quota. Name the role Worker
