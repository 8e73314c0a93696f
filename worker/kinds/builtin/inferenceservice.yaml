apiVersion: usher/v1
kind: JobKind
resource: inferenceservices.serving.kserve.io
hold:
  # Runtimes, defaults and sidecars come from elsewhere, so only a pod shows its size.
  podGate: {workload: each}
pods:
  ownerLabel: serving.kserve.io/inferenceservice
  through:
    - replicasets.apps
    - deployments.apps
    - revisions.serving.knative.dev
    - configurations.serving.knative.dev
    - services.serving.knative.dev
