# Written by deploy/generate.py. Do not edit.
adaptersThatWriteStatus:
- job
builtIn:
  appwrappers.workload.codeflare.dev:
    childJobs: false
    externalFramework: AppWrapper.v1beta2.workload.codeflare.dev
    framework: workload.codeflare.dev/appwrapper
    gated: false
    labels: {}
    ownerLabel: workload.codeflare.dev/appwrapper
    podGate: ''
    queueLabel: kueue.x-k8s.io/queue-name
    refersTo: []
    stamp: false
    through: []
    writesStatus: false
  daskclusters.kubernetes.dask.org:
    childJobs: false
    externalFramework: DaskCluster.v1.kubernetes.dask.org
    framework: ''
    gated: true
    labels: {}
    ownerLabel: dask.org/cluster-name
    podGate: whole
    queueLabel: usher/queue-name
    refersTo: []
    stamp: false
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
    labels: {}
    ownerLabel: dask.org/cluster-name
    podGate: whole
    queueLabel: usher/queue-name
    refersTo: []
    stamp: false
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
    labels: {}
    ownerLabel: ''
    podGate: each
    queueLabel: kueue.x-k8s.io/queue-name
    refersTo: []
    stamp: true
    through:
    - replicasets.apps
    writesStatus: false
  flinkdeployments.flink.apache.org:
    childJobs: false
    externalFramework: FlinkDeployment.v1beta1.flink.apache.org
    framework: ''
    gated: true
    labels:
      component: null
      type: null
    ownerLabel: app
    podGate: whole
    queueLabel: usher/queue-name
    refersTo: []
    stamp: true
    through:
    - replicasets.apps
    - deployments.apps
    writesStatus: false
  inferenceservices.serving.kserve.io:
    childJobs: false
    externalFramework: InferenceService.v1beta1.serving.kserve.io
    framework: ''
    gated: true
    labels: {}
    ownerLabel: serving.kserve.io/inferenceservice
    podGate: each
    queueLabel: usher/queue-name
    refersTo: []
    stamp: false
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
    labels:
      training.kubeflow.org/operator-name: jaxjob-controller
    ownerLabel: training.kubeflow.org/job-name
    podGate: ''
    queueLabel: kueue.x-k8s.io/queue-name
    refersTo: []
    stamp: false
    through: []
    writesStatus: false
  jobs.batch:
    childJobs: false
    externalFramework: Job.v1.batch
    framework: batch/job
    gated: false
    labels: {}
    ownerLabel: batch.kubernetes.io/job-name
    podGate: ''
    queueLabel: kueue.x-k8s.io/queue-name
    refersTo: []
    stamp: false
    through: []
    writesStatus: true
  jobs.batch.volcano.sh:
    childJobs: false
    externalFramework: Job.v1alpha1.batch.volcano.sh
    framework: ''
    gated: true
    labels: {}
    ownerLabel: volcano.sh/job-name
    podGate: whole
    queueLabel: usher/queue-name
    refersTo: []
    stamp: true
    through: []
    writesStatus: false
  jobsets.jobset.x-k8s.io:
    childJobs: true
    externalFramework: JobSet.v1alpha2.jobset.x-k8s.io
    framework: jobset.x-k8s.io/jobset
    gated: false
    labels: {}
    ownerLabel: jobset.sigs.k8s.io/jobset-name
    podGate: ''
    queueLabel: kueue.x-k8s.io/queue-name
    refersTo: []
    stamp: false
    through: []
    writesStatus: false
  leaderworkersets.leaderworkerset.x-k8s.io:
    childJobs: false
    externalFramework: LeaderWorkerSet.v1.leaderworkerset.x-k8s.io
    framework: leaderworkerset.x-k8s.io/leaderworkerset
    gated: true
    labels: {}
    ownerLabel: ''
    podGate: group
    queueLabel: kueue.x-k8s.io/queue-name
    refersTo: []
    stamp: true
    through:
    - statefulsets.apps
    - pods
    writesStatus: false
  mpijobs.kubeflow.org:
    childJobs: true
    externalFramework: MPIJob.v2beta1.kubeflow.org
    framework: kubeflow.org/mpijob
    gated: false
    labels:
      training.kubeflow.org/operator-name: mpi-operator
    ownerLabel: training.kubeflow.org/job-name
    podGate: ''
    queueLabel: kueue.x-k8s.io/queue-name
    refersTo: []
    stamp: false
    through:
    - jobs.batch
    writesStatus: false
  notebooks.kubeflow.org:
    childJobs: false
    externalFramework: Notebook.v1.kubeflow.org
    framework: ''
    gated: true
    labels: {}
    ownerLabel: notebook-name
    podGate: each
    queueLabel: usher/queue-name
    refersTo: []
    stamp: false
    through:
    - statefulsets.apps
    writesStatus: false
  paddlejobs.kubeflow.org:
    childJobs: false
    externalFramework: PaddleJob.v1.kubeflow.org
    framework: kubeflow.org/paddlejob
    gated: false
    labels:
      training.kubeflow.org/operator-name: paddlejob-controller
    ownerLabel: training.kubeflow.org/job-name
    podGate: ''
    queueLabel: kueue.x-k8s.io/queue-name
    refersTo: []
    stamp: false
    through: []
    writesStatus: false
  pipelineruns.tekton.dev:
    childJobs: false
    externalFramework: PipelineRun.v1.tekton.dev
    framework: ''
    gated: true
    labels: {}
    ownerLabel: tekton.dev/pipelineRun
    podGate: each
    queueLabel: usher/queue-name
    refersTo: []
    stamp: false
    through:
    - taskruns.tekton.dev
    - statefulsets.apps
    writesStatus: false
  pods:
    childJobs: false
    externalFramework: Pod.v1
    framework: pod
    gated: true
    labels: {}
    ownerLabel: ''
    podGate: ''
    queueLabel: kueue.x-k8s.io/queue-name
    refersTo: []
    stamp: false
    through: []
    writesStatus: false
  pytorchjobs.kubeflow.org:
    childJobs: false
    externalFramework: PyTorchJob.v1.kubeflow.org
    framework: kubeflow.org/pytorchjob
    gated: false
    labels: {}
    ownerLabel: training.kubeflow.org/job-name
    podGate: ''
    queueLabel: kueue.x-k8s.io/queue-name
    refersTo: []
    stamp: false
    through: []
    writesStatus: false
  rayclusters.ray.io:
    childJobs: false
    externalFramework: RayCluster.v1.ray.io
    framework: ray.io/raycluster
    gated: false
    labels: {}
    ownerLabel: ray.io/cluster
    podGate: ''
    queueLabel: kueue.x-k8s.io/queue-name
    refersTo: []
    stamp: false
    through: []
    writesStatus: false
  rayjobs.ray.io:
    childJobs: false
    externalFramework: RayJob.v1.ray.io
    framework: ray.io/rayjob
    gated: false
    labels: {}
    ownerLabel: ''
    podGate: ''
    queueLabel: kueue.x-k8s.io/queue-name
    refersTo: []
    stamp: false
    through: []
    writesStatus: false
  rayservices.ray.io:
    childJobs: false
    externalFramework: RayService.v1.ray.io
    framework: ray.io/rayservice
    gated: false
    labels: {}
    ownerLabel: ''
    podGate: ''
    queueLabel: kueue.x-k8s.io/queue-name
    refersTo: []
    stamp: false
    through: []
    writesStatus: false
  sandboxes.agents.x-k8s.io:
    childJobs: false
    externalFramework: Sandbox.v1beta1.agents.x-k8s.io
    framework: ''
    gated: false
    labels:
      agents.x-k8s.io/sandbox-name-hash: null
    ownerLabel: ''
    podGate: ''
    queueLabel: kueue.x-k8s.io/queue-name
    refersTo: []
    stamp: false
    through: []
    writesStatus: false
  sparkapplications.spark.apache.org:
    childJobs: false
    externalFramework: SparkApplication.v1.spark.apache.org
    framework: ''
    gated: true
    labels: {}
    ownerLabel: spark.operator/spark-app-name
    podGate: ''
    queueLabel: usher/queue-name
    refersTo: []
    stamp: false
    through: []
    writesStatus: false
  sparkapplications.sparkoperator.k8s.io:
    childJobs: false
    externalFramework: SparkApplication.v1beta2.sparkoperator.k8s.io
    framework: sparkoperator.k8s.io/sparkapplication
    gated: false
    labels: {}
    ownerLabel: sparkoperator.k8s.io/app-name
    podGate: ''
    queueLabel: kueue.x-k8s.io/queue-name
    refersTo: []
    stamp: false
    through: []
    writesStatus: false
  sparkclusters.spark.apache.org:
    childJobs: false
    externalFramework: SparkCluster.v1.spark.apache.org
    framework: ''
    gated: true
    labels: {}
    ownerLabel: spark.operator/spark-cluster-name
    podGate: ''
    queueLabel: usher/queue-name
    refersTo: []
    stamp: false
    through: []
    writesStatus: false
  statefulsets.apps:
    childJobs: false
    externalFramework: StatefulSet.v1.apps
    framework: statefulset
    gated: true
    labels: {}
    ownerLabel: ''
    podGate: whole
    queueLabel: kueue.x-k8s.io/queue-name
    refersTo: []
    stamp: true
    through: []
    writesStatus: false
  tfjobs.kubeflow.org:
    childJobs: false
    externalFramework: TFJob.v1.kubeflow.org
    framework: kubeflow.org/tfjob
    gated: false
    labels:
      training.kubeflow.org/operator-name: tfjob-controller
    ownerLabel: training.kubeflow.org/job-name
    podGate: ''
    queueLabel: kueue.x-k8s.io/queue-name
    refersTo: []
    stamp: false
    through: []
    writesStatus: false
  trainjobs.trainer.kubeflow.org:
    childJobs: true
    externalFramework: TrainJob.v1alpha1.trainer.kubeflow.org
    framework: trainer.kubeflow.org/trainjob
    gated: false
    labels: {}
    ownerLabel: jobset.sigs.k8s.io/jobset-name
    podGate: ''
    queueLabel: kueue.x-k8s.io/queue-name
    refersTo:
    - clusterWide: false
      resource: configmaps
    - clusterWide: true
      resource: clustertrainingruntimes.trainer.kubeflow.org
    - clusterWide: false
      resource: trainingruntimes.trainer.kubeflow.org
    stamp: false
    through: []
    writesStatus: false
  virtualmachines.kubevirt.io:
    childJobs: false
    externalFramework: VirtualMachine.v1.kubevirt.io
    framework: ''
    gated: true
    labels: {}
    ownerLabel: ''
    podGate: each
    queueLabel: usher/queue-name
    refersTo: []
    stamp: true
    through:
    - virtualmachineinstances.kubevirt.io
    writesStatus: false
  workflows.argoproj.io:
    childJobs: false
    externalFramework: Workflow.v1alpha1.argoproj.io
    framework: ''
    gated: true
    labels: {}
    ownerLabel: workflows.argoproj.io/workflow
    podGate: each
    queueLabel: usher/queue-name
    refersTo: []
    stamp: false
    through: []
    writesStatus: false
  xgboostjobs.kubeflow.org:
    childJobs: false
    externalFramework: XGBoostJob.v1.kubeflow.org
    framework: kubeflow.org/xgboostjob
    gated: false
    labels:
      training.kubeflow.org/operator-name: xgboostjob-controller
    ownerLabel: training.kubeflow.org/job-name
    podGate: ''
    queueLabel: kueue.x-k8s.io/queue-name
    refersTo: []
    stamp: false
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
podFrameworks:
- pod
- deployment
- statefulset
- leaderworkerset.x-k8s.io/leaderworkerset
