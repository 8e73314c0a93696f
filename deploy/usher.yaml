# Written by deploy/generate.py. Do not edit.
#
# The chart with its default values, but for the Secrets: a published password or key protects nothing.
# Name your own image, apply this, then run deploy/secrets.sh. docs/install.md has the steps.
apiVersion: v1
kind: Namespace
metadata:
  name: usher-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: usher-kueue
  labels:
    app.kubernetes.io/name: usher
    app.kubernetes.io/instance: usher
    app.kubernetes.io/version: 0.1.0
rules:
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: usher-watcher
  labels:
    app.kubernetes.io/name: usher
    app.kubernetes.io/instance: usher
    app.kubernetes.io/version: 0.1.0
rules:
- apiGroups:
  - ''
  resources:
  - configmaps
  resourceNames:
  - kueue-manager-config
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - namespaces
  resourceNames:
  - kube-system
  verbs:
  - get
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - workloads
  verbs:
  - list
  - watch
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - pods
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: usher-webhook
  labels:
    app.kubernetes.io/name: usher
    app.kubernetes.io/instance: usher
    app.kubernetes.io/version: 0.1.0
rules:
- apiGroups:
  - ''
  resources:
  - configmaps
  resourceNames:
  - kueue-manager-config
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - workloadpriorityclasses
  resourceNames:
  - default
  verbs:
  - get
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - admissionchecks
  verbs:
  - list
  - watch
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - clusterqueues
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: usher-webhook-jobs
  labels:
    app.kubernetes.io/name: usher
    app.kubernetes.io/instance: usher
    app.kubernetes.io/version: 0.1.0
rules:
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - localqueues
  verbs:
  - get
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - workloads
  verbs:
  - get
- apiGroups:
  - ''
  resources:
  - pods
  - replicationcontrollers
  verbs:
  - get
- apiGroups:
  - apps
  resources:
  - daemonsets
  - deployments
  - replicasets
  - statefulsets
  verbs:
  - get
- apiGroups:
  - batch
  resources:
  - cronjobs
  - jobs
  verbs:
  - get
- apiGroups:
  - jobset.x-k8s.io
  resources:
  - jobsets
  verbs:
  - get
- apiGroups:
  - kubeflow.org
  resources:
  - jaxjobs
  - mpijobs
  - paddlejobs
  - pytorchjobs
  - tfjobs
  - xgboostjobs
  verbs:
  - get
- apiGroups:
  - leaderworkerset.x-k8s.io
  resources:
  - leaderworkersets
  verbs:
  - get
- apiGroups:
  - ray.io
  resources:
  - rayclusters
  - rayjobs
  - rayservices
  verbs:
  - get
- apiGroups:
  - sparkoperator.k8s.io
  resources:
  - sparkapplications
  verbs:
  - get
- apiGroups:
  - trainer.kubeflow.org
  resources:
  - trainjobs
  verbs:
  - get
- apiGroups:
  - workload.codeflare.dev
  resources:
  - appwrappers
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: usher-worker
  labels:
    app.kubernetes.io/name: usher
    app.kubernetes.io/instance: usher
    app.kubernetes.io/version: 0.1.0
rules:
- apiGroups:
  - ''
  resources:
  - configmaps
  resourceNames:
  - kueue-manager-config
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - namespaces
  resourceNames:
  - kube-system
  verbs:
  - get
- apiGroups:
  - ''
  resources:
  - namespaces
  verbs:
  - list
  - watch
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - resourceflavors
  - workloadpriorityclasses
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - scheduling.k8s.io
  resources:
  - priorityclasses
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - cozystack.io
  resources:
  - schedulingclasses
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: usher-worker-jobs
  labels:
    app.kubernetes.io/name: usher
    app.kubernetes.io/instance: usher
    app.kubernetes.io/version: 0.1.0
rules:
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - workloads
  verbs:
  - get
- apiGroups:
  - ''
  resources:
  - pods
  - replicationcontrollers
  verbs:
  - get
- apiGroups:
  - apps
  resources:
  - daemonsets
  - deployments
  - replicasets
  - statefulsets
  verbs:
  - get
- apiGroups:
  - batch
  resources:
  - cronjobs
  - jobs
  verbs:
  - get
- apiGroups:
  - jobset.x-k8s.io
  resources:
  - jobsets
  verbs:
  - get
- apiGroups:
  - kubeflow.org
  resources:
  - jaxjobs
  - mpijobs
  - paddlejobs
  - pytorchjobs
  - tfjobs
  - xgboostjobs
  verbs:
  - get
- apiGroups:
  - leaderworkerset.x-k8s.io
  resources:
  - leaderworkersets
  verbs:
  - get
- apiGroups:
  - ray.io
  resources:
  - rayclusters
  - rayjobs
  - rayservices
  verbs:
  - get
- apiGroups:
  - sparkoperator.k8s.io
  resources:
  - sparkapplications
  verbs:
  - get
- apiGroups:
  - trainer.kubeflow.org
  resources:
  - trainjobs
  verbs:
  - get
- apiGroups:
  - workload.codeflare.dev
  resources:
  - appwrappers
  verbs:
  - get
- apiGroups:
  - ''
  resources:
  - pods
  verbs:
  - list
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - workloads
  verbs:
  - create
  - patch
  - delete
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - workloads/status
  verbs:
  - patch
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - create
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - patch
- apiGroups:
  - batch
  resources:
  - jobs/finalizers
  verbs:
  - update
- apiGroups:
  - batch
  resources:
  - jobs/status
  verbs:
  - patch
- apiGroups:
  - ''
  resources:
  - pods
  verbs:
  - delete
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: usher-kueue
  labels:
    app.kubernetes.io/name: usher
    app.kubernetes.io/instance: usher
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: usher-kueue
subjects:
- kind: ServiceAccount
  name: kueue-controller-manager
  namespace: kueue-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: usher-watcher
  labels:
    app.kubernetes.io/name: usher
    app.kubernetes.io/instance: usher
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: usher-watcher
subjects:
- kind: ServiceAccount
  name: usher-watcher
  namespace: usher-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: usher-webhook
  labels:
    app.kubernetes.io/name: usher
    app.kubernetes.io/instance: usher
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: usher-webhook
subjects:
- kind: ServiceAccount
  name: usher-webhook
  namespace: usher-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: usher-webhook-jobs
  labels:
    app.kubernetes.io/name: usher
    app.kubernetes.io/instance: usher
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: usher-webhook-jobs
subjects:
- kind: ServiceAccount
  name: usher-webhook
  namespace: usher-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: usher-worker
  labels:
    app.kubernetes.io/name: usher
    app.kubernetes.io/instance: usher
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: usher-worker
subjects:
- kind: ServiceAccount
  name: usher-worker
  namespace: usher-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: usher-worker-jobs
  labels:
    app.kubernetes.io/name: usher
    app.kubernetes.io/instance: usher
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: usher-worker-jobs
subjects:
- kind: ServiceAccount
  name: usher-worker
  namespace: usher-system
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: usher-redis
  namespace: usher-system
  labels:
    app.kubernetes.io/name: usher
    app.kubernetes.io/instance: usher
    app.kubernetes.io/version: 0.1.0
    app.kubernetes.io/component: redis
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: usher
      app.kubernetes.io/instance: usher
      app.kubernetes.io/component: redis
  policyTypes:
  - Ingress
  - Egress
  ingress:
  - ports:
    - port: 6379
      protocol: TCP
    from:
    - podSelector:
        matchLabels:
          app.kubernetes.io/name: usher
          app.kubernetes.io/instance: usher
          app.kubernetes.io/component: watcher
    - podSelector:
        matchLabels:
          app.kubernetes.io/name: usher
          app.kubernetes.io/instance: usher
          app.kubernetes.io/component: worker
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: usher-watcher
  namespace: usher-system
  labels:
    app.kubernetes.io/name: usher
    app.kubernetes.io/instance: usher
    app.kubernetes.io/version: 0.1.0
    app.kubernetes.io/component: watcher
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: usher
      app.kubernetes.io/instance: usher
      app.kubernetes.io/component: watcher
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: usher-webhook
  namespace: usher-system
  labels:
    app.kubernetes.io/name: usher
    app.kubernetes.io/instance: usher
    app.kubernetes.io/version: 0.1.0
    app.kubernetes.io/component: webhook
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: usher
      app.kubernetes.io/instance: usher
      app.kubernetes.io/component: webhook
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: usher-worker
  namespace: usher-system
  labels:
    app.kubernetes.io/name: usher
    app.kubernetes.io/instance: usher
    app.kubernetes.io/version: 0.1.0
    app.kubernetes.io/component: worker
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: usher
      app.kubernetes.io/instance: usher
      app.kubernetes.io/component: worker
---
apiVersion: v1
kind: Service
metadata:
  name: usher-redis
  namespace: usher-system
  labels:
    app.kubernetes.io/name: usher
    app.kubernetes.io/instance: usher
    app.kubernetes.io/version: 0.1.0
    app.kubernetes.io/component: redis
spec:
  selector:
    app.kubernetes.io/name: usher
    app.kubernetes.io/instance: usher
    app.kubernetes.io/component: redis
  ports:
  - name: redis
    port: 6379
    targetPort: redis
---
apiVersion: v1
kind: Service
metadata:
  name: usher-watcher
  namespace: usher-system
  labels:
    app.kubernetes.io/name: usher
    app.kubernetes.io/instance: usher
    app.kubernetes.io/version: 0.1.0
    app.kubernetes.io/component: watcher
spec:
  selector:
    app.kubernetes.io/name: usher
    app.kubernetes.io/instance: usher
    app.kubernetes.io/component: watcher
  clusterIP: None
  ports:
  - name: http
    port: 8080
    targetPort: http
---
apiVersion: v1
kind: Service
metadata:
  name: usher-webhook
  namespace: usher-system
  labels:
    app.kubernetes.io/name: usher
    app.kubernetes.io/instance: usher
    app.kubernetes.io/version: 0.1.0
    app.kubernetes.io/component: webhook
spec:
  selector:
    app.kubernetes.io/name: usher
    app.kubernetes.io/instance: usher
    app.kubernetes.io/component: webhook
  ports:
  - name: https
    port: 443
    targetPort: https
---
apiVersion: v1
kind: Service
metadata:
  name: usher-worker
  namespace: usher-system
  labels:
    app.kubernetes.io/name: usher
    app.kubernetes.io/instance: usher
    app.kubernetes.io/version: 0.1.0
    app.kubernetes.io/component: worker
spec:
  selector:
    app.kubernetes.io/name: usher
    app.kubernetes.io/instance: usher
    app.kubernetes.io/component: worker
  clusterIP: None
  ports:
  - name: http
    port: 8080
    targetPort: http
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: usher-watcher
  namespace: usher-system
  labels:
    app.kubernetes.io/name: usher
    app.kubernetes.io/instance: usher
    app.kubernetes.io/version: 0.1.0
    app.kubernetes.io/component: watcher
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: usher-webhook
  namespace: usher-system
  labels:
    app.kubernetes.io/name: usher
    app.kubernetes.io/instance: usher
    app.kubernetes.io/version: 0.1.0
    app.kubernetes.io/component: webhook
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: usher-worker
  namespace: usher-system
  labels:
    app.kubernetes.io/name: usher
    app.kubernetes.io/instance: usher
    app.kubernetes.io/version: 0.1.0
    app.kubernetes.io/component: worker
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/instance: usher
    app.kubernetes.io/name: usher
    app.kubernetes.io/version: 0.1.0
  name: 00-usher
spec:
  failurePolicy: Ignore
  paramKind:
    apiVersion: kueue.x-k8s.io/v1beta2
    kind: LocalQueue
  matchConstraints:
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - kube-system
        - usher-system
    resourceRules:
    - apiGroups:
      - batch
      apiVersions:
      - '*'
      operations:
      - CREATE
      resources:
      - jobs
  matchConditions:
  - name: no-queue-label
    expression: '!has(object.metadata.labels) || !("kueue.x-k8s.io/queue-name" in object.metadata.labels || "usher/queue-name" in object.metadata.labels)'
  - name: not-a-managed-kinds-child
    expression: '!object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false) && owner.apiVersion.split("/")[0] + "/" + owner.kind in ["batch/Job"])'
  validations:
  - expression: object.metadata.?selfLink.orValue("") == "usher/reviewed"
    message: this job has no queue label, and Usher's webhook, which would put it in this namespace's LocalQueue default, did not answer. Try again once the pods of usher-system/usher-webhook are ready.
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/instance: usher
    app.kubernetes.io/name: usher
    app.kubernetes.io/version: 0.1.0
  name: 00-usher
spec:
  policyName: 00-usher
  paramRef:
    name: default
    parameterNotFoundAction: Allow
  validationActions:
  - Deny
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: usher-redis
  namespace: usher-system
  labels:
    app.kubernetes.io/name: usher
    app.kubernetes.io/instance: usher
    app.kubernetes.io/version: 0.1.0
    app.kubernetes.io/component: redis
spec:
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: usher
      app.kubernetes.io/instance: usher
      app.kubernetes.io/component: redis
  template:
    metadata:
      labels:
        app.kubernetes.io/component: redis
        app.kubernetes.io/instance: usher
        app.kubernetes.io/name: usher
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsGroup: 999
        runAsNonRoot: true
        runAsUser: 999
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: usher
            app.kubernetes.io/instance: usher
            app.kubernetes.io/component: redis
      containers:
      - name: redis
        image: docker.io/library/redis:8.2-alpine
        command:
        - redis-server
        args:
        - --requirepass
        - $(REDIS_PASSWORD)
        - --maxmemory
        - 768mb
        - --maxmemory-policy
        - noeviction
        - --lazyfree-lazy-expire
        - 'yes'
        - --lazyfree-lazy-user-del
        - 'yes'
        - --save
        - ''
        env:
        - name: REDIS_PASSWORD
          valueFrom:
            secretKeyRef:
              name: usher-redis
              key: password
        ports:
        - name: redis
          containerPort: 6379
        livenessProbe:
          tcpSocket:
            port: redis
        readinessProbe:
          tcpSocket:
            port: redis
          periodSeconds: 2
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        resources:
          limits:
            memory: 1Gi
          requests:
            cpu: 100m
            memory: 256Mi
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: usher-watcher
  namespace: usher-system
  labels:
    app.kubernetes.io/name: usher
    app.kubernetes.io/instance: usher
    app.kubernetes.io/version: 0.1.0
    app.kubernetes.io/component: watcher
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 25%
  selector:
    matchLabels:
      app.kubernetes.io/name: usher
      app.kubernetes.io/instance: usher
      app.kubernetes.io/component: watcher
  template:
    metadata:
      labels:
        app.kubernetes.io/component: watcher
        app.kubernetes.io/instance: usher
        app.kubernetes.io/name: usher
    spec:
      serviceAccountName: usher-watcher
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: usher
            app.kubernetes.io/instance: usher
            app.kubernetes.io/component: watcher
      containers:
      - name: watcher
        image: kueue-usher:0.1.0
        imagePullPolicy: IfNotPresent
        args:
        - watch
        - --listen=:8080
        - --kinds=jobs.batch
        - --kueue-configmap=kueue-system/kueue-manager-config
        env:
        - name: USHER_REDIS_URL
          valueFrom:
            secretKeyRef:
              name: usher-redis
              key: url
        ports:
        - name: http
          containerPort: 8080
        startupProbe:
          httpGet:
            path: /healthz
            port: http
            scheme: HTTP
          periodSeconds: 2
          timeoutSeconds: 2
          failureThreshold: 90
        livenessProbe:
          httpGet:
            path: /healthz
            port: http
            scheme: HTTP
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet:
            path: /readyz
            port: http
            scheme: HTTP
          periodSeconds: 5
          timeoutSeconds: 5
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        resources:
          limits:
            memory: 512Mi
          requests:
            cpu: 100m
            memory: 192Mi
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: usher-webhook
  namespace: usher-system
  labels:
    app.kubernetes.io/name: usher
    app.kubernetes.io/instance: usher
    app.kubernetes.io/version: 0.1.0
    app.kubernetes.io/component: webhook
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 25%
  selector:
    matchLabels:
      app.kubernetes.io/name: usher
      app.kubernetes.io/instance: usher
      app.kubernetes.io/component: webhook
  template:
    metadata:
      labels:
        app.kubernetes.io/component: webhook
        app.kubernetes.io/instance: usher
        app.kubernetes.io/name: usher
    spec:
      serviceAccountName: usher-webhook
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: usher
            app.kubernetes.io/instance: usher
            app.kubernetes.io/component: webhook
      containers:
      - name: webhook
        image: kueue-usher:0.1.0
        imagePullPolicy: IfNotPresent
        args:
        - webhook
        - --listen=:9443
        - --kinds=jobs.batch
        - --kueue-configmap=kueue-system/kueue-manager-config
        - --tls-cert=/etc/usher/tls/tls.crt
        - --tls-key=/etc/usher/tls/tls.key
        - --trusted-user=system:serviceaccount:usher-system:usher-worker
        ports:
        - name: https
          containerPort: 9443
        startupProbe:
          httpGet:
            path: /healthz
            port: https
            scheme: HTTPS
          periodSeconds: 2
          timeoutSeconds: 2
          failureThreshold: 90
        livenessProbe:
          httpGet:
            path: /healthz
            port: https
            scheme: HTTPS
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet:
            path: /readyz
            port: https
            scheme: HTTPS
          periodSeconds: 5
          timeoutSeconds: 5
        lifecycle:
          preStop:
            sleep:
              seconds: 5
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        resources:
          limits:
            memory: 512Mi
          requests:
            cpu: 100m
            memory: 192Mi
        volumeMounts:
        - name: tls
          mountPath: /etc/usher/tls
          readOnly: true
      volumes:
      - name: tls
        secret:
          secretName: usher-webhook-tls
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: usher-worker
  namespace: usher-system
  labels:
    app.kubernetes.io/name: usher
    app.kubernetes.io/instance: usher
    app.kubernetes.io/version: 0.1.0
    app.kubernetes.io/component: worker
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 25%
  selector:
    matchLabels:
      app.kubernetes.io/name: usher
      app.kubernetes.io/instance: usher
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels:
        app.kubernetes.io/component: worker
        app.kubernetes.io/instance: usher
        app.kubernetes.io/name: usher
    spec:
      serviceAccountName: usher-worker
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: usher
            app.kubernetes.io/instance: usher
            app.kubernetes.io/component: worker
      containers:
      - name: worker
        image: kueue-usher:0.1.0
        imagePullPolicy: IfNotPresent
        args:
        - work
        - --listen=:8080
        - --kinds=jobs.batch
        - --kueue-configmap=kueue-system/kueue-manager-config
        - --concurrency=64
        - --claim-after=5
        env:
        - name: USHER_REDIS_URL
          valueFrom:
            secretKeyRef:
              name: usher-redis
              key: url
        ports:
        - name: http
          containerPort: 8080
        startupProbe:
          httpGet:
            path: /healthz
            port: http
            scheme: HTTP
          periodSeconds: 2
          timeoutSeconds: 2
          failureThreshold: 90
        livenessProbe:
          httpGet:
            path: /healthz
            port: http
            scheme: HTTP
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet:
            path: /readyz
            port: http
            scheme: HTTP
          periodSeconds: 5
          timeoutSeconds: 5
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        resources:
          limits:
            memory: 512Mi
          requests:
            cpu: 250m
            memory: 192Mi
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: 00-usher
  labels:
    app.kubernetes.io/name: usher
    app.kubernetes.io/instance: usher
    app.kubernetes.io/version: 0.1.0
webhooks:
- name: queued.owners.usher
  failurePolicy: Fail
  admissionReviewVersions:
  - v1
  sideEffects: None
  timeoutSeconds: 10
  clientConfig:
    service:
      namespace: usher-system
      name: usher-webhook
      path: /mutate-owner
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - usher-system
  rules:
  - operations:
    - CREATE
    - UPDATE
    apiGroups:
    - batch
    apiVersions:
    - '*'
    resources:
    - jobs
  matchConditions:
  - name: queued-before-or-after
    expression: '[object, oldObject].exists(o, o != null && has(o.metadata.labels) && ("kueue.x-k8s.io/queue-name" in o.metadata.labels || "usher/queue-name" in o.metadata.labels))'
  - name: not-usher
    expression: request.userInfo.username != "system:serviceaccount:usher-system:usher-worker"
  - name: not-being-deleted
    expression: oldObject == null || !has(oldObject.metadata.deletionTimestamp)
- name: unqueued.owners.usher
  failurePolicy: Ignore
  admissionReviewVersions:
  - v1
  sideEffects: None
  timeoutSeconds: 10
  clientConfig:
    service:
      namespace: usher-system
      name: usher-webhook
      path: /mutate-owner
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - usher-system
  rules:
  - operations:
    - CREATE
    - UPDATE
    apiGroups:
    - batch
    apiVersions:
    - '*'
    resources:
    - jobs
  matchConditions:
  - name: no-queue-label
    expression: '!has(object.metadata.labels) || !("kueue.x-k8s.io/queue-name" in object.metadata.labels || "usher/queue-name" in object.metadata.labels)'
  - name: new-or-fractional
    expression: oldObject == null || request.resource.group == "sparkoperator.k8s.io"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: 00-usher
  labels:
    app.kubernetes.io/name: usher
    app.kubernetes.io/instance: usher
    app.kubernetes.io/version: 0.1.0
webhooks:
- name: queued.owners.usher
  failurePolicy: Fail
  admissionReviewVersions:
  - v1
  sideEffects: None
  timeoutSeconds: 10
  clientConfig:
    service:
      namespace: usher-system
      name: usher-webhook
      path: /validate-owner
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - usher-system
  rules:
  - operations:
    - CREATE
    - UPDATE
    apiGroups:
    - batch
    apiVersions:
    - '*'
    resources:
    - jobs
  matchConditions:
  - name: queued-before-or-after
    expression: '[object, oldObject].exists(o, o != null && has(o.metadata.labels) && ("kueue.x-k8s.io/queue-name" in o.metadata.labels || "usher/queue-name" in o.metadata.labels))'
  - name: not-usher
    expression: request.userInfo.username != "system:serviceaccount:usher-system:usher-worker"
  - name: not-being-deleted
    expression: oldObject == null || !has(oldObject.metadata.deletionTimestamp)
- name: gates.pods.usher
  failurePolicy: Fail
  admissionReviewVersions:
  - v1
  sideEffects: None
  timeoutSeconds: 10
  clientConfig:
    service:
      namespace: usher-system
      name: usher-webhook
      path: /validate-owner
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - usher-system
  rules:
  - operations:
    - UPDATE
    apiGroups:
    - ''
    apiVersions:
    - v1
    resources:
    - pods
  matchConditions:
  - name: loses-the-gate
    expression: '[oldObject, object].map(o, has(o.spec.schedulingGates) && o.spec.schedulingGates.exists(gate, gate.name == "usher/admission")) == [true, false]'
  - name: not-usher
    expression: request.userInfo.username != "system:serviceaccount:usher-system:usher-worker"
  - name: not-being-deleted
    expression: oldObject == null || !has(oldObject.metadata.deletionTimestamp)
