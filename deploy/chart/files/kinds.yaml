# Written by deploy/generate.py. Do not edit.
adaptersThatWriteStatus:
- job
builtIn:
  daskclusters.kubernetes.dask.org:
    childJobs: false
    externalFramework: DaskCluster.v1.kubernetes.dask.org
    framework: ''
    gated: true
    through:
    - replicasets.apps
    - deployments.apps
    - daskworkergroups.kubernetes.dask.org
    writesStatus: false
  daskjobs.kubernetes.dask.org:
    childJobs: false
    externalFramework: DaskJob.v1.kubernetes.dask.org
    framework: ''
    gated: true
    through:
    - replicasets.apps
    - deployments.apps
    - daskworkergroups.kubernetes.dask.org
    - daskclusters.kubernetes.dask.org
    writesStatus: false
  deployments.apps:
    childJobs: false
    externalFramework: Deployment.v1.apps
    framework: deployment
    gated: true
    through:
    - replicasets.apps
    writesStatus: false
  flinkdeployments.flink.apache.org:
    childJobs: false
    externalFramework: FlinkDeployment.v1beta1.flink.apache.org
    framework: ''
    gated: true
    through:
    - replicasets.apps
    - deployments.apps
    writesStatus: false
  inferenceservices.serving.kserve.io:
    childJobs: false
    externalFramework: InferenceService.v1beta1.serving.kserve.io
    framework: ''
    gated: true
    through:
    - replicasets.apps
    - deployments.apps
    - revisions.serving.knative.dev
    - configurations.serving.knative.dev
    - services.serving.knative.dev
    writesStatus: false
  jaxjobs.kubeflow.org:
    childJobs: false
    externalFramework: JAXJob.v1.kubeflow.org
    framework: kubeflow.org/jaxjob
    gated: false
    through: []
    writesStatus: false
  jobs.batch:
    childJobs: false
    externalFramework: Job.v1.batch
    framework: batch/job
    gated: false
    through: []
    writesStatus: true
  jobs.batch.volcano.sh:
    childJobs: false
    externalFramework: Job.v1alpha1.batch.volcano.sh
    framework: ''
    gated: true
    through: []
    writesStatus: false
  jobsets.jobset.x-k8s.io:
    childJobs: true
    externalFramework: JobSet.v1alpha2.jobset.x-k8s.io
    framework: jobset.x-k8s.io/jobset
    gated: false
    through: []
    writesStatus: false
  leaderworkersets.leaderworkerset.x-k8s.io:
    childJobs: false
    externalFramework: LeaderWorkerSet.v1.leaderworkerset.x-k8s.io
    framework: leaderworkerset.x-k8s.io/leaderworkerset
    gated: true
    through:
    - statefulsets.apps
    - pods
    writesStatus: false
  mpijobs.kubeflow.org:
    childJobs: true
    externalFramework: MPIJob.v2beta1.kubeflow.org
    framework: kubeflow.org/mpijob
    gated: false
    through:
    - jobs.batch
    writesStatus: false
  notebooks.kubeflow.org:
    childJobs: false
    externalFramework: Notebook.v1.kubeflow.org
    framework: ''
    gated: true
    through:
    - statefulsets.apps
    writesStatus: false
  paddlejobs.kubeflow.org:
    childJobs: false
    externalFramework: PaddleJob.v1.kubeflow.org
    framework: kubeflow.org/paddlejob
    gated: false
    through: []
    writesStatus: false
  pipelineruns.tekton.dev:
    childJobs: false
    externalFramework: PipelineRun.v1.tekton.dev
    framework: ''
    gated: true
    through:
    - taskruns.tekton.dev
    - statefulsets.apps
    writesStatus: false
  pods:
    childJobs: false
    externalFramework: Pod.v1
    framework: pod
    gated: true
    through: []
    writesStatus: false
  pytorchjobs.kubeflow.org:
    childJobs: false
    externalFramework: PyTorchJob.v1.kubeflow.org
    framework: kubeflow.org/pytorchjob
    gated: false
    through: []
    writesStatus: false
  rayclusters.ray.io:
    childJobs: false
    externalFramework: RayCluster.v1.ray.io
    framework: ray.io/raycluster
    gated: false
    through: []
    writesStatus: false
  rayjobs.ray.io:
    childJobs: false
    externalFramework: RayJob.v1.ray.io
    framework: ray.io/rayjob
    gated: false
    through: []
    writesStatus: false
  rayservices.ray.io:
    childJobs: false
    externalFramework: RayService.v1.ray.io
    framework: ray.io/rayservice
    gated: false
    through: []
    writesStatus: false
  sandboxes.agents.x-k8s.io:
    childJobs: false
    externalFramework: Sandbox.v1beta1.agents.x-k8s.io
    framework: ''
    gated: false
    through: []
    writesStatus: false
  sparkapplications.spark.apache.org:
    childJobs: false
    externalFramework: SparkApplication.v1.spark.apache.org
    framework: ''
    gated: true
    through: []
    writesStatus: false
  sparkapplications.sparkoperator.k8s.io:
    childJobs: false
    externalFramework: SparkApplication.v1beta2.sparkoperator.k8s.io
    framework: sparkoperator.k8s.io/sparkapplication
    gated: false
    through: []
    writesStatus: false
  sparkclusters.spark.apache.org:
    childJobs: false
    externalFramework: SparkCluster.v1.spark.apache.org
    framework: ''
    gated: true
    through: []
    writesStatus: false
  statefulsets.apps:
    childJobs: false
    externalFramework: StatefulSet.v1.apps
    framework: statefulset
    gated: true
    through: []
    writesStatus: false
  tfjobs.kubeflow.org:
    childJobs: false
    externalFramework: TFJob.v1.kubeflow.org
    framework: kubeflow.org/tfjob
    gated: false
    through: []
    writesStatus: false
  virtualmachines.kubevirt.io:
    childJobs: false
    externalFramework: VirtualMachine.v1.kubevirt.io
    framework: ''
    gated: true
    through:
    - virtualmachineinstances.kubevirt.io
    writesStatus: false
  workflows.argoproj.io:
    childJobs: false
    externalFramework: Workflow.v1alpha1.argoproj.io
    framework: ''
    gated: true
    through: []
    writesStatus: false
  xgboostjobs.kubeflow.org:
    childJobs: false
    externalFramework: XGBoostJob.v1.kubeflow.org
    framework: kubeflow.org/xgboostjob
    gated: false
    through: []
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
