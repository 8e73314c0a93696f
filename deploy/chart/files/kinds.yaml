# Written by deploy/generate.py. Do not edit.
adaptersThatWriteStatus:
- job
builtIn:
  appwrappers.workload.codeflare.dev:
    childJobs: false
    externalFramework: AppWrapper.v1beta2.workload.codeflare.dev
    framework: workload.codeflare.dev/appwrapper
    gated: false
    refersTo: []
    through: []
    writesStatus: false
  daskclusters.kubernetes.dask.org:
    childJobs: false
    externalFramework: DaskCluster.v1.kubernetes.dask.org
    framework: ''
    gated: true
    refersTo: []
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
    refersTo: []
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
    refersTo: []
    through:
    - replicasets.apps
    writesStatus: false
  flinkdeployments.flink.apache.org:
    childJobs: false
    externalFramework: FlinkDeployment.v1beta1.flink.apache.org
    framework: ''
    gated: true
    refersTo: []
    through:
    - replicasets.apps
    - deployments.apps
    writesStatus: false
  inferenceservices.serving.kserve.io:
    childJobs: false
    externalFramework: InferenceService.v1beta1.serving.kserve.io
    framework: ''
    gated: true
    refersTo: []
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
    refersTo: []
    through: []
    writesStatus: false
  jobs.batch:
    childJobs: false
    externalFramework: Job.v1.batch
    framework: batch/job
    gated: false
    refersTo: []
    through: []
    writesStatus: true
  jobs.batch.volcano.sh:
    childJobs: false
    externalFramework: Job.v1alpha1.batch.volcano.sh
    framework: ''
    gated: true
    refersTo: []
    through: []
    writesStatus: false
  jobsets.jobset.x-k8s.io:
    childJobs: true
    externalFramework: JobSet.v1alpha2.jobset.x-k8s.io
    framework: jobset.x-k8s.io/jobset
    gated: false
    refersTo: []
    through: []
    writesStatus: false
  leaderworkersets.leaderworkerset.x-k8s.io:
    childJobs: false
    externalFramework: LeaderWorkerSet.v1.leaderworkerset.x-k8s.io
    framework: leaderworkerset.x-k8s.io/leaderworkerset
    gated: true
    refersTo: []
    through:
    - statefulsets.apps
    - pods
    writesStatus: false
  mpijobs.kubeflow.org:
    childJobs: true
    externalFramework: MPIJob.v2beta1.kubeflow.org
    framework: kubeflow.org/mpijob
    gated: false
    refersTo: []
    through:
    - jobs.batch
    writesStatus: false
  notebooks.kubeflow.org:
    childJobs: false
    externalFramework: Notebook.v1.kubeflow.org
    framework: ''
    gated: true
    refersTo: []
    through:
    - statefulsets.apps
    writesStatus: false
  paddlejobs.kubeflow.org:
    childJobs: false
    externalFramework: PaddleJob.v1.kubeflow.org
    framework: kubeflow.org/paddlejob
    gated: false
    refersTo: []
    through: []
    writesStatus: false
  pipelineruns.tekton.dev:
    childJobs: false
    externalFramework: PipelineRun.v1.tekton.dev
    framework: ''
    gated: true
    refersTo: []
    through:
    - taskruns.tekton.dev
    - statefulsets.apps
    writesStatus: false
  pods:
    childJobs: false
    externalFramework: Pod.v1
    framework: pod
    gated: true
    refersTo: []
    through: []
    writesStatus: false
  pytorchjobs.kubeflow.org:
    childJobs: false
    externalFramework: PyTorchJob.v1.kubeflow.org
    framework: kubeflow.org/pytorchjob
    gated: false
    refersTo: []
    through: []
    writesStatus: false
  rayclusters.ray.io:
    childJobs: false
    externalFramework: RayCluster.v1.ray.io
    framework: ray.io/raycluster
    gated: false
    refersTo: []
    through: []
    writesStatus: false
  rayjobs.ray.io:
    childJobs: false
    externalFramework: RayJob.v1.ray.io
    framework: ray.io/rayjob
    gated: false
    refersTo: []
    through: []
    writesStatus: false
  rayservices.ray.io:
    childJobs: false
    externalFramework: RayService.v1.ray.io
    framework: ray.io/rayservice
    gated: false
    refersTo: []
    through: []
    writesStatus: false
  sandboxes.agents.x-k8s.io:
    childJobs: false
    externalFramework: Sandbox.v1beta1.agents.x-k8s.io
    framework: ''
    gated: false
    refersTo: []
    through: []
    writesStatus: false
  sparkapplications.spark.apache.org:
    childJobs: false
    externalFramework: SparkApplication.v1.spark.apache.org
    framework: ''
    gated: true
    refersTo: []
    through: []
    writesStatus: false
  sparkapplications.sparkoperator.k8s.io:
    childJobs: false
    externalFramework: SparkApplication.v1beta2.sparkoperator.k8s.io
    framework: sparkoperator.k8s.io/sparkapplication
    gated: false
    refersTo: []
    through: []
    writesStatus: false
  sparkclusters.spark.apache.org:
    childJobs: false
    externalFramework: SparkCluster.v1.spark.apache.org
    framework: ''
    gated: true
    refersTo: []
    through: []
    writesStatus: false
  statefulsets.apps:
    childJobs: false
    externalFramework: StatefulSet.v1.apps
    framework: statefulset
    gated: true
    refersTo: []
    through: []
    writesStatus: false
  tfjobs.kubeflow.org:
    childJobs: false
    externalFramework: TFJob.v1.kubeflow.org
    framework: kubeflow.org/tfjob
    gated: false
    refersTo: []
    through: []
    writesStatus: false
  trainjobs.trainer.kubeflow.org:
    childJobs: true
    externalFramework: TrainJob.v1alpha1.trainer.kubeflow.org
    framework: trainer.kubeflow.org/trainjob
    gated: false
    refersTo:
    - clusterWide: false
      resource: configmaps
    - clusterWide: true
      resource: clustertrainingruntimes.trainer.kubeflow.org
    - clusterWide: false
      resource: trainingruntimes.trainer.kubeflow.org
    through: []
    writesStatus: false
  virtualmachines.kubevirt.io:
    childJobs: false
    externalFramework: VirtualMachine.v1.kubevirt.io
    framework: ''
    gated: true
    refersTo: []
    through:
    - virtualmachineinstances.kubevirt.io
    writesStatus: false
  workflows.argoproj.io:
    childJobs: false
    externalFramework: Workflow.v1alpha1.argoproj.io
    framework: ''
    gated: true
    refersTo: []
    through: []
    writesStatus: false
  xgboostjobs.kubeflow.org:
    childJobs: false
    externalFramework: XGBoostJob.v1.kubeflow.org
    framework: kubeflow.org/xgboostjob
    gated: false
    refersTo: []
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
