apiVersion: usher/v1
kind: JobKind
resource: deployments.apps
queueLabel: kueue.x-k8s.io/queue-name
podSets:
  - name: main
    template: spec.template
    count: self.spec.?replicas.orValue(1)
hold:
  # So scaling and a rollout's surge just queue more pods.
  podGate: {workload: each}
pods:
  stamp: true
  through: [replicasets.apps]
