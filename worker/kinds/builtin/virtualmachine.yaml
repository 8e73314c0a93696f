apiVersion: usher/v1
kind: JobKind
resource: virtualmachines.kubevirt.io
hold:
  # Its launcher pod's size depends on the cluster's settings, and a live migration runs a second one.
  podGate: {workload: each}
pods:
  stamp: [spec.template.metadata.labels]
  through: [virtualmachineinstances.kubevirt.io]
