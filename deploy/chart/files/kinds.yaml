# Written by deploy/generate.py. Do not edit.
adaptersThatWriteStatus:
- job
builtIn:
  jobs.batch:
    childJobs: false
    externalFramework: Job.v1.batch
    framework: batch/job
    gated: false
    writesStatus: true
  jobsets.jobset.x-k8s.io:
    childJobs: true
    externalFramework: JobSet.v1alpha2.jobset.x-k8s.io
    framework: jobset.x-k8s.io/jobset
    gated: false
    writesStatus: false
  pytorchjobs.kubeflow.org:
    childJobs: false
    externalFramework: PyTorchJob.v1.kubeflow.org
    framework: kubeflow.org/pytorchjob
    gated: false
    writesStatus: false
  rayclusters.ray.io:
    childJobs: false
    externalFramework: RayCluster.v1.ray.io
    framework: ray.io/raycluster
    gated: false
    writesStatus: false
  rayjobs.ray.io:
    childJobs: false
    externalFramework: RayJob.v1.ray.io
    framework: ray.io/rayjob
    gated: false
    writesStatus: false
  sparkapplications.spark.apache.org:
    childJobs: false
    externalFramework: SparkApplication.v1.spark.apache.org
    framework: ''
    gated: true
    writesStatus: false
  sparkapplications.sparkoperator.k8s.io:
    childJobs: false
    externalFramework: SparkApplication.v1beta2.sparkoperator.k8s.io
    framework: sparkoperator.k8s.io/sparkapplication
    gated: false
    writesStatus: false
  sparkclusters.spark.apache.org:
    childJobs: false
    externalFramework: SparkCluster.v1.spark.apache.org
    framework: ''
    gated: true
    writesStatus: false
controllers:
- pods
- replicationcontrollers
- cronjobs.batch
- jobs.batch
- daemonsets.apps
- deployments.apps
- replicasets.apps
- statefulsets.apps
- jobsets.jobset.x-k8s.io
- leaderworkersets.leaderworkerset.x-k8s.io
- jaxjobs.kubeflow.org
- mpijobs.kubeflow.org
- paddlejobs.kubeflow.org
- pytorchjobs.kubeflow.org
- tfjobs.kubeflow.org
- xgboostjobs.kubeflow.org
- rayclusters.ray.io
- rayjobs.ray.io
- rayservices.ray.io
- sparkapplications.sparkoperator.k8s.io
- trainjobs.trainer.kubeflow.org
- appwrappers.workload.codeflare.dev
