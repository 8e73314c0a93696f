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
pods:
  stamp: true
