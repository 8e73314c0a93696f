apiVersion: usher/v1
kind: JobKind
resource: leaderworkersets.leaderworkerset.x-k8s.io
queueLabel: kueue.x-k8s.io/queue-name
# Those of one group.
podSets:
  - name: leader
    when: has(self.spec.leaderWorkerTemplate.leaderTemplate)
    template: spec.leaderWorkerTemplate.leaderTemplate
  - name: worker
    when: has(self.spec.leaderWorkerTemplate.leaderTemplate)
    template: spec.leaderWorkerTemplate.workerTemplate
    count: self.spec.leaderWorkerTemplate.?size.orValue(1) - 1
    ranks: &ranks
      podIndexLabel: leaderworkerset.sigs.k8s.io/worker-index
  - name: main
    when: "!has(self.spec.leaderWorkerTemplate.leaderTemplate)"
    template: spec.leaderWorkerTemplate.workerTemplate
    count: self.spec.leaderWorkerTemplate.?size.orValue(1)
    ranks: *ranks
hold:
  podGate:
    workload: group
    # A leader gets its index from its name, by a webhook that runs after Usher's.
    # A group that is rolled out is a new one, which may have another size.
    groupFrom: >-
      cel.bind(labels, self.metadata.labels,
        labels[?"leaderworkerset.sigs.k8s.io/group-index"].orValue(
          self.metadata.name.substring(self.metadata.name.lastIndexOf("-") + 1))
        + "-" + labels[?"leaderworkerset.sigs.k8s.io/template-revision-hash"].orValue(""))
    indexFrom: >-
      self.metadata.labels[?"leaderworkerset.sigs.k8s.io/group-index"].orValue(
        self.metadata.name.substring(self.metadata.name.lastIndexOf("-") + 1))
    groups: self.spec.?replicas.orValue(1)
pods:
  stamp: true
  through: [statefulsets.apps, pods]
