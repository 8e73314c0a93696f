# generate.py writes this out as chart/values.schema.json, which cannot share properties between objects.
$schema: http://json-schema.org/draft-07/schema#
definitions:
  switch: &switch {type: boolean}
  text: &text {type: string}
  object: &object {type: object}
  objects: &objects {type: array, items: *object}
  count: &count {type: integer, minimum: 1}
  labels: &labels {type: object, additionalProperties: *text}
  nameOrNone: &nameOrNone {type: string, pattern: '^([a-z0-9]([a-z0-9.-]*[a-z0-9])?)?$'}
  namespace: &namespace {type: string, pattern: '^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$'}
  namespaces: &namespaces {type: array, uniqueItems: true, items: *namespace}
  resource: &resource {type: string, pattern: '^(pods|[a-z][a-z0-9-]*(\.[a-z0-9][a-z0-9-]*)+)$'}
  labelKey: &labelKey
    type: string
    pattern: '^([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?$'
  labelValue: &labelValue {type: string, pattern: '^([A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?)?$'}
  closed: &closed {type: object, additionalProperties: false}
  pod: &pod
    resources: *object
    nodeSelector: *labels
    tolerations: *objects
    affinity: *object
    topologySpreadConstraints: *objects
    priorityClassName: *text
    podLabels: *labels
    podAnnotations: *labels
    podSecurityContext: *object
    env: *objects
  role: &role
    <<: *pod
    # 0 pauses a role.
    replicas: {type: integer, minimum: 0}
    maxUnavailable: {type: [integer, string], minimum: 0, pattern: '^[0-9]{1,3}%$'}

<<: *closed
properties:
  # Helm adds these to a subchart's values.
  global: *object
  enabled: *switch
  image:
    <<: *closed
    properties:
      repository: {type: string, pattern: '^([^\s/@]+/)*[^\s/@:]+$'}
      tag: *text
      digest: {type: string, pattern: '^(sha256:[0-9a-f]{64})?$'}
      pullPolicy: {enum: [Always, IfNotPresent, Never]}
  imagePullSecrets: *objects
  kinds: {type: array, items: *resource}
  customKinds:
    type: array
    items:
      <<: *closed
      required: [externalFramework, declaration]
      properties:
        externalFramework: {type: string, pattern: '^[A-Z][A-Za-z0-9]*\.v[a-z0-9]+\.[a-z0-9.-]+$'}
        # Only what the chart reads. `usher kinds --kind-file` checks the rest.
        declaration:
          type: object
          required: [apiVersion, kind, resource, hold]
          properties:
            apiVersion: {const: usher/v1}
            kind: {const: JobKind}
            resource: *resource
            hold: {type: object, minProperties: 1}
  intermediateKinds: {type: array, items: *resource}
  namespaces: *namespaces
  namespaceSelector:
    <<: *closed
    properties:
      matchLabels: {type: object, propertyNames: *labelKey, additionalProperties: *labelValue}
      matchExpressions:
        type: array
        items:
          <<: *closed
          required: [key, operator]
          properties:
            key: *labelKey
            operator: {enum: [In, NotIn, Exists, DoesNotExist]}
            values: {type: array, items: *labelValue}
          if: {properties: {operator: {enum: [In, NotIn]}}}
          then: {required: [values], properties: {values: {minItems: 1}}}
          else: {properties: {values: {maxItems: 0}}}
  manageUnlabelled: *switch
  deleteDeactivatedAfter: {type: [integer, 'null'], minimum: 0, maximum: 1000000000}
  dryRun: *switch
  labelKeysToCopy: {type: array, items: *labelKey}
  kueue:
    <<: *closed
    properties:
      grantReadAccess: *switch
      namespace: *namespace
      serviceAccount: {type: string, minLength: 1}
      configMap: {<<: *nameOrNone, minLength: 1}
  cozystack:
    <<: *closed
    properties: {checkClasses: *switch, podWebhook: *switch}
  watcher:
    <<: *closed
    properties: *role
  worker:
    <<: *closed
    properties:
      <<: *role
      concurrency: *count
      claimAfter: {type: number, minimum: 0.1}
  webhook:
    <<: *closed
    properties:
      <<: *role
      enabled: *switch
      # With none, no queued job could be written.
      replicas: *count
      timeoutSeconds: {type: integer, minimum: 1, maximum: 30}
      # A comma would make two users of one.
      trustedUsers: {type: array, items: {type: string, pattern: '^[^,]+$'}}
      defaultPriorityClass: {type: [boolean, 'null']}
      excludedNamespaces: *namespaces
      certManager:
        <<: *closed
        properties: {enabled: *switch, issuerRef: *labels}
      existingSecret: *nameOrNone
      caBundle: {type: string, pattern: '^$|-----BEGIN CERTIFICATE-----'}
  redis:
    <<: *closed
    properties:
      <<: *pod
      external:
        <<: *closed
        properties:
          secretName: *nameOrNone
          secretKey: {type: string, minLength: 1}
          tlsSecretName: *nameOrNone
      image: {type: string, minLength: 1}
      imageRegistry: {type: string, pattern: '^([^\s/@]+(/[^\s/@:]+)*)?$'}
      existingSecret: *nameOrNone
      maxmemory: {type: string, pattern: '^[0-9]+[kmg]b$'}
      networkPolicy:
        <<: *closed
        properties: {enabled: *switch}
  serviceMonitor:
    <<: *closed
    properties:
      enabled: *switch
      interval: {type: string, pattern: '^[0-9]+[sm]$'}
      labels: *labels
  prometheusRule:
    <<: *closed
    properties: {enabled: *switch, labels: *labels}
  dashboards:
    <<: *closed
    properties: {enabled: *switch, labels: *labels, annotations: *labels}
  keda:
    <<: *closed
    properties:
      enabled: *switch
      prometheusAddress: *text
      # Never 0: the workers report the depth that they are scaled on.
      minReplicas: *count
      maxReplicas: *count
      depthPerWorker: *count
      query: *text
      authenticationRef: *labels
      authModes: *text
