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
