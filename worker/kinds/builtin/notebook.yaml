apiVersion: usher/v1
kind: JobKind
resource: notebooks.kubeflow.org
podSets:
  - name: main
    template: spec.template
    count: '"kubeflow-resource-stopped" in self.metadata.?annotations.orValue({}) ? 0 : 1'
hold:
  # Its CRD drops gates and labels from the template. With a Workload for the pod, a stopped Notebook has none.
  podGate: {workload: each}
pods:
  ownerLabel: notebook-name
  through: [statefulsets.apps]
