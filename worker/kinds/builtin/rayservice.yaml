apiVersion: usher/v1
kind: JobKind
resource: rayservices.ray.io
podSets:
  - name: head
    template: spec.rayClusterConfig.headGroupSpec.template
    overridingLabels: self.spec.rayClusterConfig.headGroupSpec.?labels.orValue({})
    extraContainers:
      - name: autoscaler
        when: self.spec.rayClusterConfig.?enableInTreeAutoscaling.orValue(false)
        resources: >-
          cel.bind(usual, {"cpu": "500m", "memory": "512Mi"},
            self.spec.rayClusterConfig.?autoscalerOptions.?resources.orValue({"requests": usual, "limits": usual}))
      - &collector
        name: collector
        when: self.spec.rayClusterConfig.?historyServerOptions.?collectorOptions.hasValue()
        resources: >-
          self.spec.rayClusterConfig.historyServerOptions.collectorOptions.?resources.orValue(
            {"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"cpu": "200m", "memory": "256Mi"}})
      # A Job that runs once the head is gone. Like an init container, it needs the quota in turn.
      - name: redis-cleanup
        init: true
        when: >-
          has(self.spec.rayClusterConfig.gcsFaultToleranceOptions)
          || self.metadata.?annotations[?"ray.io/ft-enabled"].orValue("").lowerAscii() == "true"
        resources: &small '{"requests": {"cpu": "200m", "memory": "256Mi"}}'
  - forEach: spec.rayClusterConfig.workerGroupSpecs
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
          self.spec.rayClusterConfig.?enableInTreeAutoscaling.orValue(false)
          && self.metadata.?annotations[?"kueue.x-k8s.io/elastic-job"].orValue("") != "true"
            ? most : math.least(item.?replicas.orValue(0), most)))
    extraContainers:
      - *collector
      - {name: wait-gcs-ready, init: true, resources: *small}
managedBy: ray.io/kuberay-operator
hold:
  suspend: spec.suspend
# KubeRay meets most edits with a second cluster beside the first, and ignores those to counts.
fixedWhileRunning: [spec.rayClusterConfig]
liveCounts:
  resource: rayclusters.ray.io
  # A cluster is pending until its applications are ready.
  name: >-
    [self.?status.?activeServiceStatus.?rayClusterName.orValue(""),
      self.?status.?pendingServiceStatus.?rayClusterName.orValue("")].filter(name, name != "")[?0].orValue("")
  copyOf: spec.rayClusterConfig
# Until KubeRay has seen the stop, another flavor in the templates would be such an edit.
active: >-
  self.?status.?activeServiceStatus.?rayClusterName.orValue("") != ""
  || self.?status.?pendingServiceStatus.?rayClusterName.orValue("") != ""
  || self.?status.?conditions.orValue([]).exists(c, c.type in ["Ready", "Suspending"] && c.status == "True")
ready: self.?status.?conditions.orValue([]).exists(c, c.type == "Ready" && c.status == "True")
failed: self.?status.?conditions.orValue([]).exists(c, c.type == "Ready" && c.?reason.orValue("") == "InitializingTimeout")
message: self.status.conditions.filter(c, c.type == "Ready")[0].?message.orValue("")
refuse:
  - when: self.spec.rayClusterConfig.?suspend.orValue(false)
    because: its cluster would be made suspended, and stay so. Remove spec.rayClusterConfig.suspend
  - when: >-
      self.spec.rayClusterConfig.?enableInTreeAutoscaling.orValue(false)
      && self.metadata.?annotations[?"kueue.x-k8s.io/elastic-job"].orValue("") != "true"
      && self.spec.rayClusterConfig.?workerGroupSpecs.orValue([]).exists(group,
        group.?maxReplicas.orValue(2147483647) == 2147483647 && !group.?suspend.orValue(false))
    because: >-
      autoscaling has no upper bound, so no quota can cover it.
      Set maxReplicas in each of spec.rayClusterConfig.workerGroupSpecs, turn enableInTreeAutoscaling off,
      or make the job elastic with the annotation kueue.x-k8s.io/elastic-job
warn:
  - when: >-
      self.metadata.?annotations[?"kueue.x-k8s.io/elastic-job"].orValue("") == "true"
      && (has(self.spec.rayClusterConfig.gcsFaultToleranceOptions)
        || self.metadata.?annotations[?"ray.io/ft-enabled"].orValue("").lowerAscii() == "true")
    because: >-
      KubeRay makes the pod that cleans Redis from the head's template once the cluster is gone,
      so under an elastic job it stays gated until KubeRay gives it up
