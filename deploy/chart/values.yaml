# No image is published. Build the Dockerfile, push it, and name it here.
image:
  repository: kueue-usher
  # Default: the chart's appVersion.
  tag: ""
  # sha256:…, which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The built-in kinds to manage, as `usher kinds` lists them. Usher leaves one alone while Kueue's own
# integration for it is on.
kinds:
  - jobs.batch

# More kinds, managed as well. One with the resource of a built-in kind replaces it.
customKinds: []
#  - externalFramework: Training.v1.example.com  # Kind.version.group, for Kueue's configuration
#    declaration:
#      apiVersion: usher/v1
#      kind: JobKind
#      resource: trainings.example.com
#      podSets: [{name: workers, template: spec.template}]
#      hold: {suspend: spec.paused}
#      active: self.?status.?running.orValue(0) > 0
#      ready: self.?status.?running.orValue(0) >= needed.workers

# More kinds, as plural.group, that stand between a job and its pods, or between a job and a queued ancestor.
# Usher may then read them. It may already read Kubernetes' own controllers and the kinds that Kueue can run.
intermediateKinds: []

# Manage only these namespaces, and get write access to no other. They must exist.
namespaces: []
# Manage only namespaces that match: matchLabels and matchExpressions.
namespaceSelector: {}
# Hold jobs that have no queue label too, but not in kube-system, Kueue's namespace, the release's or
# webhook.excludedNamespaces. It stops those that run: see them first with `usher doctor --manage-unlabelled`.
manageUnlabelled: false
# Delete a job this many seconds after Kueue has deactivated it. Default: never.
deleteDeactivatedAfter: null
# Log and count each job's next step, with no webhook and no permission to write.
dryRun: false
# Labels to copy from a job to its Workload, besides those in Kueue's integrations.labelKeysToCopy.
labelKeysToCopy: []

kueue:
  # Kueue reads the kinds in its externalFrameworks, to recognise their children. Let this account do so.
  grantReadAccess: true
  namespace: kueue-system
  serviceAccount: kueue-controller-manager
  # Usher follows it, for the kinds that Kueue manages and the labels that it copies.
  configMap: kueue-manager-config

cozystack:
  # Treat a namespace's SchedulingClass as part of the merge, so that a clash with it is a conflict.
  checkClasses: true
  # Also apply the class to new pods.
  podWebhook: false

# watcher, worker, webhook and redis each also take nodeSelector, tolerations, affinity,
# topologySpreadConstraints, priorityClassName, podLabels, podAnnotations, podSecurityContext and env.
watcher:
  replicas: 2
  maxUnavailable: 1
  resources:
    requests: {cpu: 100m, memory: 192Mi}
    limits: {memory: 512Mi}

worker:
  replicas: 2
  maxUnavailable: 1
  # Urgent passes at once in each worker.
  concurrency: 64
  # Seconds before a silent worker's entries are taken over.
  claimAfter: 5
  resources:
    requests: {cpu: 250m, memory: 192Mi}
    limits: {memory: 512Mi}

webhook:
  # Without it, a job must be created suspended or gated, and nothing stops a user from starting one.
  enabled: true
  replicas: 2
  maxUnavailable: 1
  timeoutSeconds: 10
  # Who may start a job by hand. The workers' account always may.
  trustedUsers: []
  # Give a job that names no WorkloadPriorityClass the one called default. Default: as Kueue's ConfigMap says.
  defaultPriorityClass: null
  # Never sent to the webhook. Nor is the release's namespace. Nor is Kueue's, with manageUnlabelled or a kind
  # that is gated at the pod.
  excludedNamespaces: [kube-system]
  # With neither of these, a self-signed certificate is made once and kept over upgrades.
  certManager:
    enabled: false
    # Default: a self-signed authority of the chart's own.
    issuerRef: {}
  # A Secret with tls.crt, tls.key and ca.crt, for the name RELEASE-webhook.NAMESPACE.svc.
  existingSecret: ""
  # That Secret's authority, as PEM. Leave it empty only if something else fills in the caBundle.
  caBundle: ""
  resources:
    requests: {cpu: 100m, memory: 192Mi}
    limits: {memory: 512Mi}

redis:
  # Your own Redis, in place of the bundled one: a Secret that holds its URL.
  external:
    secretName: ""
    secretKey: url
    # A Secret to mount at /etc/usher/tls, for the URL's ssl_ca_certs, ssl_certfile and ssl_keyfile.
    tlsSecretName: ""
  # The rest is for the bundled one, which keeps nothing on disk.
  image: library/redis:8.2-alpine
  # Put before an image that names no registry.
  imageRegistry: docker.io
  # A Secret with the keys `password` and `url`. Without it, one is made once and kept over upgrades.
  existingSecret: ""
  # Keep it below the memory limit.
  maxmemory: 768mb
  networkPolicy:
    enabled: true
  podSecurityContext: {runAsUser: 999, runAsGroup: 999}
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}

# These two need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's sidecar.
dashboards:
  enabled: false
  labels: {grafana_dashboard: "1"}
  annotations: {}

# Scale the workers on queue depth. Needs KEDA's CRDs, and a Prometheus that scrapes Usher.
keda:
  enabled: false
  prometheusAddress: ""
  minReplicas: 2
  maxReplicas: 8
  depthPerWorker: 500
  # Default: the depth of both streams, by the labels that the ServiceMonitor gives.
  query: ""
  # For a Prometheus that asks who calls: a TriggerAuthentication's name, and its modes, such as bearer or tls,basic.
  authenticationRef: {}
  authModes: ""
