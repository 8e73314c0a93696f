apiVersion: usher/v1
kind: JobKind
resource: statefulsets.apps
queueLabel: kueue.x-k8s.io/queue-name
podSets:
  - name: main
    template: spec.template
    count: self.spec.?replicas.orValue(1)
    ranks:
      podIndexLabel: apps.kubernetes.io/pod-index
hold:
  podGate: {workload: whole}
# Only once its controller has ended the pods, in their order.
onHold: self.spec.?replicas.orValue(1) == 0 && self.?status.?replicas.orValue(0) == 0
pods:
  stamp: true
  # Its controller replaces no pod while an earlier one is not ready, as a gated one never is.
  revisionLabel: controller-revision-hash
  # Below a partition, a pod is made again as it was. With no rollingUpdate, currentReplicas is that partition.
  revision: >-
    self.?status.?observedGeneration.orValue(0) == self.metadata.?generation.orValue(1)
    && (self.spec.?updateStrategy.?type.orValue("") == "OnDelete"
      || (self.spec.?updateStrategy.?rollingUpdate.hasValue()
        ? self.spec.updateStrategy.rollingUpdate.?partition.orValue(0) == 0
        : self.status.?currentReplicas.orValue(0) <= 1))
    ? self.status.?updateRevision.orValue("") : ""
