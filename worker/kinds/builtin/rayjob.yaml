apiVersion: usher/v1
kind: JobKind
resource: rayjobs.ray.io
# It runs on a cluster that is there already, and has no pods to size.
ignore: size(self.spec.?clusterSelector.orValue({})) > 0
podSets:
  - name: head
    template: spec.rayClusterSpec.headGroupSpec.template
    overridingLabels: self.spec.rayClusterSpec.headGroupSpec.?labels.orValue({})
    extraContainers:
      - name: autoscaler
        when: self.spec.rayClusterSpec.?enableInTreeAutoscaling.orValue(false)
        resources: >-
          cel.bind(usual, {"cpu": "500m", "memory": "512Mi"},
            self.spec.rayClusterSpec.?autoscalerOptions.?resources.orValue({"requests": usual, "limits": usual}))
      - name: ray-job-submitter
        when: self.spec.?submissionMode.orValue("") == "SidecarMode"
        resources: '{"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}'
      - &collector
        name: collector
        when: self.spec.rayClusterSpec.?historyServerOptions.?collectorOptions.hasValue()
        resources: >-
          self.spec.rayClusterSpec.historyServerOptions.collectorOptions.?resources.orValue(
            {"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"cpu": "200m", "memory": "256Mi"}})
      # A Job that runs once the head is gone. Like an init container, it needs the quota in turn.
      - name: redis-cleanup
        init: true
        when: >-
          has(self.spec.rayClusterSpec.gcsFaultToleranceOptions)
          || self.metadata.?annotations[?"ray.io/ft-enabled"].orValue("").lowerAscii() == "true"
        resources: &small '{"requests": {"cpu": "200m", "memory": "256Mi"}}'
  - forEach: spec.rayClusterSpec.workerGroupSpecs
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
          self.spec.rayClusterSpec.?enableInTreeAutoscaling.orValue(false)
          && self.metadata.?annotations[?"kueue.x-k8s.io/elastic-job"].orValue("") != "true"
            ? most : math.least(item.?replicas.orValue(0), most)))
    extraContainers:
      - *collector
      - {name: wait-gcs-ready, init: true, resources: *small}
  - name: submitter
    when: self.spec.?submissionMode.orValue("K8sJobMode") == "K8sJobMode"
    template: spec.submitterPodTemplate
    # The one that KubeRay would make.
    defaultTemplate: >-
      {"spec": {"restartPolicy": "Never", "containers": [{
        "name": "ray-job-submitter",
        ?"image": self.spec.rayClusterSpec.headGroupSpec.template.spec.containers[0].?image,
        "resources": {"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}
      }]}}
managedBy: ray.io/kuberay-operator
hold:
  suspend: spec.suspend
# KubeRay does not pass an edit on to the cluster that it has made.
scalesDown: false
liveCounts:
  resource: rayclusters.ray.io
  name: self.?status.?rayClusterName.orValue("")
  copyOf: spec.rayClusterSpec
active: '!(self.?status.?jobDeploymentStatus.orValue("") in ["", "Suspended"])'
ready: self.?status.?rayClusterStatus.?state.orValue("") == "ready"
succeeded: >-
  self.?status.?jobDeploymentStatus.orValue("") in ["Complete", "Failed"]
  && self.status.?jobStatus.orValue("") == "SUCCEEDED"
failed: self.?status.?jobDeploymentStatus.orValue("") in ["Complete", "Failed", "ValidationFailed"]
message: self.status.?message.orValue("")
refuse:
  - when: '!has(self.spec.rayClusterSpec)'
    because: it has no cluster to size. Give it spec.rayClusterSpec, or spec.clusterSelector to use an existing one
  - when: '!self.spec.?shutdownAfterJobFinishes.orValue(false)'
    because: KubeRay cannot suspend a RayJob that keeps its cluster. Set spec.shutdownAfterJobFinishes to true
  - when: >-
      self.spec.rayClusterSpec.?enableInTreeAutoscaling.orValue(false)
      && self.metadata.?annotations[?"kueue.x-k8s.io/elastic-job"].orValue("") != "true"
      && self.spec.rayClusterSpec.?workerGroupSpecs.orValue([]).exists(group,
        group.?maxReplicas.orValue(2147483647) == 2147483647 && !group.?suspend.orValue(false))
    because: >-
      autoscaling has no upper bound, so no quota can cover it.
      Set maxReplicas in each of spec.rayClusterSpec.workerGroupSpecs, turn enableInTreeAutoscaling off,
      or make the job elastic with the annotation kueue.x-k8s.io/elastic-job
warn:
  - when: self.spec.?submissionMode.orValue("") == "InteractiveMode"
    because: >-
      KubeRay does not suspend an InteractiveMode job while it waits for spec.jobId,
      so a preemption waits until then too
  - when: self.spec.?ttlSecondsAfterFinished.orValue(0) > 0
    because: spec.ttlSecondsAfterFinished keeps its cluster after it finishes, and so its quota too
  - when: >-
      self.metadata.?annotations[?"kueue.x-k8s.io/elastic-job"].orValue("") == "true"
      && (has(self.spec.rayClusterSpec.gcsFaultToleranceOptions)
        || self.metadata.?annotations[?"ray.io/ft-enabled"].orValue("").lowerAscii() == "true")
    because: >-
      KubeRay makes the pod that cleans Redis from the head's template once the cluster is gone,
      so under an elastic job it stays gated until KubeRay gives it up
