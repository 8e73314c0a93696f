apiVersion: usher/v1
kind: JobKind
resource: sandboxes.agents.x-k8s.io
podSets:
  - name: main
    template: spec.podTemplate
hold:
  value: {path: spec.operatingMode, held: Suspended, released: Running}
# That label holds a hash of the name, so the owner reference says whose the pod is.
pods:
  labels:
    agents.x-k8s.io/sandbox-name-hash: null
# Until the operator has seen the stopped pod go, it would take that pod's end for the next run's.
active: self.?status.?conditions.orValue([]).exists(c, c.type == "Suspended" && c.status != "True")
# `Finished` also reports the end of a pod that a stop has deleted.
succeeded: >-
  self.?status.?conditions.orValue([]).exists(c, c.?reason.orValue("") == "SandboxExpired"
    || (c.type == "Finished" && c.status == "True" && c.?reason.orValue("") == "PodSucceeded"
      && self.spec.?operatingMode.orValue("") != "Suspended"))
failed: >-
  self.spec.?operatingMode.orValue("") != "Suspended"
  && self.?status.?conditions.orValue([]).exists(c, c.type == "Finished" && c.status == "True")
message: >-
  self.status.conditions.filter(c, c.type == "Finished" || c.?reason.orValue("") == "SandboxExpired")[0].?message.orValue("")
