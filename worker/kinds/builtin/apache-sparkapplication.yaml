apiVersion: usher/v1
kind: JobKind
resource: sparkapplications.spark.apache.org
adapter: apache-spark-application
hold:
  gate: true
pods:
  ownerLabel: spark.operator/spark-app-name
  podSetLabel: spark-role
# Both final states hide the outcome, which is the last other entry of a history keyed by numbers.
succeeded: >-
  cel.bind(final, ["ResourceReleased", "TerminatedWithoutReleaseResources"],
    self.?status.?currentState.?currentStateSummary.orValue("") in final
    && cel.bind(history, self.status.?stateTransitionHistory.orValue({}),
      history.filter(n, !(history[n].currentStateSummary in final)).sortBy(n, -int(n))
        .map(n, history[n].currentStateSummary)[?0].orValue("") == "Succeeded"))
failed: >-
  self.?status.?currentState.?currentStateSummary.orValue("")
  in ["ResourceReleased", "TerminatedWithoutReleaseResources"]
message: >-
  cel.bind(history, self.status.?stateTransitionHistory.orValue({}),
    history
      .filter(n, !(history[n].currentStateSummary in ["ResourceReleased", "TerminatedWithoutReleaseResources"]))
      .sortBy(n, -int(n)).map(n, history[n].?message.orValue(history[n].currentStateSummary))[?0].orValue(""))
refuse:
  - when: self.spec.?deploymentMode.orValue("") == "ClientMode"
    because: the operator does not run ClientMode. Set spec.deploymentMode to ClusterMode
  - when: >-
      self.spec.?sparkConf.orValue({}).exists(key,
        key in ["spark.kubernetes.driver.podTemplateFile", "spark.kubernetes.executor.podTemplateFile"])
    because: >-
      the template that holds the scheduling gate would displace the podTemplateFile in spec.sparkConf.
      Move the file's content to spec.driverSpec.podTemplateSpec or spec.executorSpec.podTemplateSpec,
      and remove that setting
