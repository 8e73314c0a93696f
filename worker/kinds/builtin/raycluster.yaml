apiVersion: usher/v1
kind: JobKind
resource: rayclusters.ray.io
podSets:
  - name: head
    template: spec.headGroupSpec.template
    overridingLabels: self.spec.headGroupSpec.?labels.orValue({})
    extraContainers:
      - name: autoscaler
        when: self.spec.?enableInTreeAutoscaling.orValue(false)
        resources: >-
          cel.bind(usual, {"cpu": "500m", "memory": "512Mi"},
            self.spec.?autoscalerOptions.?resources.orValue({"requests": usual, "limits": usual}))
      - &collector
        name: collector
        when: self.spec.?historyServerOptions.?collectorOptions.hasValue()
        resources: >-
          self.spec.historyServerOptions.collectorOptions.?resources.orValue(
            {"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"cpu": "200m", "memory": "256Mi"}})
      # A Job that runs once the head is gone. Like an init container, it needs the quota in turn.
      - name: redis-cleanup
        init: true
        when: >-
          has(self.spec.gcsFaultToleranceOptions)
          || self.metadata.?annotations[?"ray.io/ft-enabled"].orValue("").lowerAscii() == "true"
        resources: &small '{"requests": {"cpu": "200m", "memory": "256Mi"}}'
  - forEach: spec.workerGroupSpecs
    nameFrom: item.groupName
    template: template
    overridingLabels: item.?labels.orValue({})
    # KubeRay keeps `replicas` within its bounds, and the autoscaler may take it to the upper one.
    # An elastic job asks for more as that happens.
    # A `numOfHosts` of 0 is dropped when KubeRay writes the cluster, and then defaults to 1.
    count: >-
      cel.bind(most, item.?maxReplicas.orValue(2147483647),
        item.?suspend.orValue(false) ? 0 : math.greatest(item.?numOfHosts.orValue(1), 1) * math.greatest(
          item.?minReplicas.orValue(0),
          self.spec.?enableInTreeAutoscaling.orValue(false)
          && self.metadata.?annotations[?"kueue.x-k8s.io/elastic-job"].orValue("") != "true"
            ? most : math.least(item.?replicas.orValue(0), most)))
    extraContainers:
      - *collector
      - {name: wait-gcs-ready, init: true, resources: *small}
managedBy: ray.io/kuberay-operator
hold:
  suspend: spec.suspend
# Its state says nothing of a half-started cluster, so only the pods tell whether it is active.
pods:
  ownerLabel: ray.io/cluster
ready: self.?status.?state.orValue("") == "ready"
refuse:
  - when: >-
      self.spec.?enableInTreeAutoscaling.orValue(false)
      && self.metadata.?annotations[?"kueue.x-k8s.io/elastic-job"].orValue("") != "true"
      && self.spec.?workerGroupSpecs.orValue([]).exists(group,
        group.?maxReplicas.orValue(2147483647) == 2147483647 && !group.?suspend.orValue(false))
    because: >-
      autoscaling has no upper bound, so no quota can cover it.
      Set maxReplicas in each of spec.workerGroupSpecs, turn enableInTreeAutoscaling off,
      or make the job elastic with the annotation kueue.x-k8s.io/elastic-job
warn:
  - when: >-
      self.metadata.?annotations[?"kueue.x-k8s.io/elastic-job"].orValue("") == "true"
      && (has(self.spec.gcsFaultToleranceOptions)
        || self.metadata.?annotations[?"ray.io/ft-enabled"].orValue("").lowerAscii() == "true")
    because: >-
      KubeRay makes the pod that cleans Redis from the head's template once the cluster is gone,
      so under an elastic job it stays gated until KubeRay gives it up
