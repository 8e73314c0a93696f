apiVersion: usher/v1
kind: JobKind
resource: flinkdeployments.flink.apache.org
adapter: flink
hold:
  # A session cluster has no spec.job.state, and under the default upgradeMode a suspension discards all state.
  # Pods that are deleted resume from their last checkpoint, given high availability.
  podGate: {workload: whole}
pods:
  ownerLabel: app
  podSetLabel: component
  # Anyone may use `app`.
  labels: {type: null, component: null}
  stamp: [spec.podTemplate.metadata.labels]
  through: [replicasets.apps, deployments.apps]
# An upgrade and a suspension also leave the job FINISHED or CANCELED.
succeeded: >-
  self.?status.?jobStatus.?state.orValue("") == "FINISHED" && self.spec.?job.?state.orValue("") != "suspended"
  && !(self.status.?lifecycleState.orValue("") in ["UPGRADING", "ROLLING_BACK", "SUSPENDED"])
failed: >-
  self.?status.?lifecycleState.orValue("") == "FAILED"
  || (self.?status.?jobStatus.?state.orValue("") == "CANCELED" && self.spec.?job.?state.orValue("") != "suspended"
    && !(self.status.?lifecycleState.orValue("") in ["UPGRADING", "ROLLING_BACK", "SUSPENDED"]))
message: self.status.?error.orValue("")
