apiVersion: usher/v1
kind: JobKind
resource: pipelineruns.tekton.dev
hold:
  # Its tasks' definitions may be fetched only as it runs.
  podGate: {workload: each}
pods:
  ownerLabel: tekton.dev/pipelineRun
  through: [taskruns.tekton.dev, statefulsets.apps]
