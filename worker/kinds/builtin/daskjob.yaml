apiVersion: usher/v1
kind: JobKind
resource: daskjobs.kubernetes.dask.org
podSets:
  - name: job-runner
    template: spec.job
  - name: scheduler
    template: spec.cluster.spec.scheduler
  - name: worker
    template: spec.cluster.spec.worker
    count: self.spec.cluster.spec.worker.?replicas.orValue(1)
hold:
  # Its CRD drops gates from the templates.
  podGate: {workload: whole}
pods:
  ownerLabel: dask.org/cluster-name
  podSetLabel: dask.org/component
  through:
    - replicasets.apps
    - deployments.apps
    - daskworkergroups.kubernetes.dask.org
    - daskclusters.kubernetes.dask.org
succeeded: self.?status.?jobStatus.orValue("") == "Successful"
failed: self.?status.?jobStatus.orValue("") == "Failed"
