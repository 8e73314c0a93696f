apiVersion: usher/v1
kind: JobKind
resource: sparkclusters.spark.apache.org
adapter: apache-spark-cluster
hold:
  # The operator makes its StatefulSets once.
  gate: {frozen: true}
pods:
  ownerLabel: spark.operator/spark-cluster-name
  podSetLabel: spark-role
failed: self.?status.?currentState.?currentStateSummary.orValue("") in ["Failed", "ResourceReleased"]
message: self.status.currentState.?message.orValue("")
refuse:
  - when: >-
      has(self.metadata.namespace)
      && self.spec.?sparkConf[?"spark.kubernetes.namespace"].orValue(self.metadata.namespace) != self.metadata.namespace
    because: >-
      spark.kubernetes.namespace in spec.sparkConf puts its pods outside its queue's namespace.
      Remove that setting, and create the cluster where its pods should run
