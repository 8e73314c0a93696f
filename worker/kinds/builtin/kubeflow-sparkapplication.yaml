apiVersion: usher/v1
kind: JobKind
resource: sparkapplications.sparkoperator.k8s.io
adapter: kubeflow-spark
hold:
  suspend: spec.suspend
# The state turns SUSPENDED while pods may still run, so only they tell whether it is active.
pods:
  ownerLabel: sparkoperator.k8s.io/app-name
  podSetLabel: spark-role
ready: >-
  self.?status.?applicationState.?state.orValue("") == "RUNNING"
  && cel.bind(states, self.status.?executorState.orValue({}),
    size(states.filter(pod, states[pod] in ["RUNNING", "COMPLETED"])) >= needed.executor)
# SUBMISSION_FAILED, FAILING and SUCCEEDING are not final: the restart policy may retry them.
succeeded: self.?status.?applicationState.?state.orValue("") == "COMPLETED"
failed: self.?status.?applicationState.?state.orValue("") == "FAILED"
message: self.status.applicationState.?errorMessage.orValue("")
refuse:
  - when: self.spec.?mode.orValue("cluster") != "cluster"
    because: in client mode the driver has no pod of its own. Set spec.mode to cluster
  - when: has(self.spec.sparkConfigMap)
    because: >-
      spec.sparkConfigMap holds settings that Usher cannot read, so the pods cannot be sized. Move them to
      spec.sparkConf, and mount other files, such as log4j2.properties, with spec.driver.configMaps
      and spec.executor.configMaps
