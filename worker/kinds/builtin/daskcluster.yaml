apiVersion: usher/v1
kind: JobKind
resource: daskclusters.kubernetes.dask.org
podSets:
  - name: scheduler
    template: spec.scheduler
  - name: worker
    template: spec.worker
    count: self.spec.worker.?replicas.orValue(1)
hold:
  # Its CRD drops gates from the templates.
  podGate: {workload: whole}
pods:
  ownerLabel: dask.org/cluster-name
  podSetLabel: dask.org/component
  through: [replicasets.apps, deployments.apps, daskworkergroups.kubernetes.dask.org]
