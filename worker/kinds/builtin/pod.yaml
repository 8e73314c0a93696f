apiVersion: usher/v1
kind: JobKind
resource: pods
adapter: pod
hold:
  ownGate: true
# The first is another kind's. The second is a static pod's mirror, which no scheduler sees.
ignore: >-
  "usher/kind" in self.metadata.?labels.orValue({})
  || "kubernetes.io/config.mirror" in self.metadata.?annotations.orValue({})
active: false
ready: self.?status.?conditions.orValue([]).exists(c, c.type == "Ready" && c.status == "True")
succeeded: self.?status.?phase.orValue("") == "Succeeded"
failed: self.?status.?phase.orValue("") == "Failed"
message: self.status.?message.orValue("")
