apiVersion: usher/v1
kind: JobKind
resource: pytorchjobs.kubeflow.org
podSets:
  - name: master
    when: has(self.spec.pytorchReplicaSpecs.Master)
    template: spec.pytorchReplicaSpecs.Master.template
    count: self.spec.pytorchReplicaSpecs.Master.?replicas.orValue(1)
    ranks:
      podIndexLabel: training.kubeflow.org/replica-index
  - name: worker
    when: has(self.spec.pytorchReplicaSpecs.Worker)
    template: spec.pytorchReplicaSpecs.Worker.template
    # With metrics, an autoscaler moves `replicas` up to maxReplicas, which defaults to minReplicas.
    # An elastic job asks for more as that happens.
    count: >-
      cel.bind(elastic, self.spec.?elasticPolicy.orValue({}),
        math.greatest(self.spec.pytorchReplicaSpecs.Worker.?replicas.orValue(1),
          has(elastic.metrics)
          && self.metadata.?annotations[?"kueue.x-k8s.io/elastic-job"].orValue("") != "true"
            ? elastic.?maxReplicas.orValue(elastic.?minReplicas.orValue(0)) : 0))
    ranks:
      podIndexLabel: training.kubeflow.org/replica-index
priorityClass: self.spec.?runPolicy.?schedulingPolicy.?priorityClass.orValue("")
hold:
  suspend: spec.runPolicy.suspend
# The operator zeroes `active` as soon as it has asked for the pods' deletion, so they are looked at too.
pods:
  ownerLabel: training.kubeflow.org/job-name
  podSetLabel: training.kubeflow.org/replica-type
# It stops writing the status of one that is being deleted.
active: >-
  !self.?metadata.?deletionTimestamp.hasValue()
  && cel.bind(statuses, self.?status.?replicaStatuses.orValue({}),
    statuses.exists(role, statuses[role].?active.orValue(0) > 0))
ready: self.?status.?conditions.orValue([]).exists(c, c.type == "Running" && c.status == "True")
succeeded: self.?status.?conditions.orValue([]).exists(c, c.type == "Succeeded" && c.status == "True")
failed: self.?status.?conditions.orValue([]).exists(c, c.type == "Failed" && c.status == "True")
message: >-
  self.status.conditions.filter(c, c.type in ["Succeeded", "Failed"] && c.status == "True")[0].?message.orValue("")
refuse:
  - when: self.spec.pytorchReplicaSpecs.exists(role, !(role in ["Master", "Worker"]))
    because: spec.pytorchReplicaSpecs has a role that would get no quota. Name the roles Master and Worker
