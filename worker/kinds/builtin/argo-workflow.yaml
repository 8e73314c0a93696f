apiVersion: usher/v1
kind: JobKind
resource: workflows.argoproj.io
hold:
  # Its steps' number and size are known only as it runs.
  podGate: {workload: each}
pods:
  ownerLabel: workflows.argoproj.io/workflow
