apiVersion: usher/v1
kind: JobKind
resource: appwrappers.workload.codeflare.dev
podSets:
  - forEach: spec.components
    # As Kueue names them, but always a DNS label.
    nameFrom: >-
      cel.bind(name, self.metadata.?name.orValue("unnamed").replace(".", "-"),
        size(name) > 60 ? name.substring(0, 60) : name)
    template: template
    wrapped:
      listed: >-
        item.?podSets.orValue([]).map(each, {"path": dyn(each.path), "count": dyn(each.?replicas.orValue(1))})
      inferred:
        - pods
        - deployments.apps
        - statefulsets.apps
        - jobs.batch
        - jobsets.jobset.x-k8s.io
        - pytorchjobs.kubeflow.org
        - rayclusters.ray.io
        - rayjobs.ray.io
writeAt:
  path: item.podSetInfos[$index]
  flat: true
managedBy: workload.codeflare.dev/appwrapper-controller
hold:
  suspend: spec.suspend
pods:
  ownerLabel: workload.codeflare.dev/appwrapper
active: self.?status.?conditions.orValue([]).exists(c, c.type == "QuotaReserved" && c.status == "True")
ready: self.?status.?conditions.orValue([]).exists(c, c.type == "PodsReady" && c.status == "True")
succeeded: self.?status.?phase.orValue("") == "Succeeded"
# A failed one may keep its objects for a while, to be looked at.
failed: >-
  self.?status.?phase.orValue("") == "Failed"
  && !self.status.?conditions.orValue([]).exists(c, c.type == "ResourcesDeployed" && c.status == "True")
message: >-
  self.status.?conditions.orValue([]).filter(c, c.type == "Unhealthy" && c.status == "True")[?0].?message.orValue("")
