# Written by deploy/generate.py. Do not edit.
adaptersThatWriteStatus:
- job
builtIn:
  jobs.batch:
    externalFramework: Job.v1.batch
    framework: batch/job
    gated: false
    readsPods: false
    writesStatus: true
  jobsets.jobset.x-k8s.io:
    externalFramework: JobSet.v1alpha2.jobset.x-k8s.io
    framework: jobset.x-k8s.io/jobset
    gated: false
    readsPods: false
    writesStatus: false
  pytorchjobs.kubeflow.org:
    externalFramework: PyTorchJob.v1.kubeflow.org
    framework: kubeflow.org/pytorchjob
    gated: false
    readsPods: true
    writesStatus: false
  rayclusters.ray.io:
    externalFramework: RayCluster.v1.ray.io
    framework: ray.io/raycluster
    gated: false
    readsPods: true
    writesStatus: false
  rayjobs.ray.io:
    externalFramework: RayJob.v1.ray.io
    framework: ray.io/rayjob
    gated: false
    readsPods: false
    writesStatus: false
  sparkapplications.spark.apache.org:
    externalFramework: SparkApplication.v1.spark.apache.org
    framework: ''
    gated: true
    readsPods: true
    writesStatus: false
  sparkapplications.sparkoperator.k8s.io:
    externalFramework: SparkApplication.v1beta2.sparkoperator.k8s.io
    framework: sparkoperator.k8s.io/sparkapplication
    gated: false
    readsPods: true
    writesStatus: false
  sparkclusters.spark.apache.org:
    externalFramework: SparkCluster.v1.spark.apache.org
    framework: ''
    gated: true
    readsPods: true
    writesStatus: false
