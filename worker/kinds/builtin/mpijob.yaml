apiVersion: usher/v1
kind: JobKind
resource: mpijobs.kubeflow.org
podSets:
  - name: launcher
    when: has(self.spec.mpiReplicaSpecs.Launcher)
    template: spec.mpiReplicaSpecs.Launcher.template
    count: self.spec.mpiReplicaSpecs.Launcher.?replicas.orValue(1)
    ranks: &ranks
      podIndexLabel: training.kubeflow.org/replica-index
  - name: worker
    when: has(self.spec.mpiReplicaSpecs.Worker)
    template: spec.mpiReplicaSpecs.Worker.template
    count: self.spec.mpiReplicaSpecs.Worker.?replicas.orValue(1)
    ranks: *ranks
priorityClass: self.spec.?runPolicy.?schedulingPolicy.?priorityClass.orValue("")
hold:
  suspend: spec.runPolicy.suspend
# The operator zeroes `active` as soon as it has asked for the pods' deletion, so they are looked at too.
pods:
  ownerLabel: training.kubeflow.org/job-name
  podSetLabel: training.kubeflow.org/job-role
  labels:
    training.kubeflow.org/operator-name: mpi-operator
  through: [jobs.batch]
# The launcher's Job is kept through a stop, and the operator only ever adds to its labels and annotations.
childJobs:
  ownerLabel: app
active: >-
  cel.bind(statuses, self.?status.?replicaStatuses.orValue({}),
    statuses.exists(role, statuses[role].?active.orValue(0) > 0))
ready: self.?status.?conditions.orValue([]).exists(c, c.type == "Running" && c.status == "True")
succeeded: self.?status.?conditions.orValue([]).exists(c, c.type == "Succeeded" && c.status == "True")
failed: self.?status.?conditions.orValue([]).exists(c, c.type == "Failed" && c.status == "True")
message: >-
  self.status.conditions.filter(c, c.type in ["Succeeded", "Failed"] && c.status == "True")[0].?message.orValue("")
refuse:
  - when: self.?apiVersion.orValue("") == "kubeflow.org/v1"
    because: this is the MPIJob of Kubeflow's training operator. Use the MPI operator's, kubeflow.org/v2beta1
  - when: >-
      !has(self.spec.mpiReplicaSpecs.Launcher)
      || (has(self.spec.mpiReplicaSpecs.Worker) && self.spec.mpiReplicaSpecs.Worker.?replicas.orValue(0) < 1)
    because: >-
      its operator would never run it. Give spec.mpiReplicaSpecs a Launcher, and any Worker 1 or more replicas
