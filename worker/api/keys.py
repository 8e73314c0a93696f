"""The labels, annotations and other names that Kueue and Usher put on objects."""

KUEUE = "kueue.x-k8s.io/"

QUEUE_NAME = KUEUE + "queue-name"
PRIORITY_CLASS = KUEUE + "priority-class"
MAX_EXEC_SECONDS = KUEUE + "max-exec-time-seconds"
ADMISSION_GATED_BY = KUEUE + "admission-gated-by"
PREBUILT_WORKLOAD = KUEUE + "prebuilt-workload-name"
ELASTIC_JOB = KUEUE + "elastic-job"
SLICE_REPLACEMENT_FOR = KUEUE + "workload-slice-replacement-for"
SLICE_REPLACED = "WorkloadSliceReplaced"  # A reason of the condition Finished.
STOPPING = KUEUE + "stopping"
JOB_UID = KUEUE + "job-uid"
FINALIZER = KUEUE + "resource-in-use"
MULTIKUEUE = KUEUE + "multikueue"  # As an AdmissionCheck's controller, and in a job's `spec.managedBy`.
MULTIKUEUE_ORIGIN = KUEUE + "multikueue-origin"
MULTIKUEUE_ORIGIN_UID = KUEUE + "multikueue-origin-uid"
PROVISIONING_PREFIX = "provreq." + KUEUE

# How a template asks for a topology.
REQUIRED_TOPOLOGY = KUEUE + "podset-required-topology"
PREFERRED_TOPOLOGY = KUEUE + "podset-preferred-topology"
SLICE_TOPOLOGY = KUEUE + "podset-slice-required-topology"
SLICE_SIZE = KUEUE + "podset-slice-size"
SLICE_CONSTRAINTS = KUEUE + "podset-slice-required-topology-constraints"
POD_SET_GROUP = KUEUE + "podset-group-name"

# What Kueue itself adds to a pod set.
WORKLOAD = KUEUE + "workload"
WORKLOAD_SLICE = KUEUE + "workload-slice-name"
UNCONSTRAINED_TOPOLOGY = KUEUE + "podset-unconstrained-topology"
POD_SET = KUEUE + "podset"
LOCAL_QUEUE = KUEUE + "local-queue-name"
CLUSTER_QUEUE = KUEUE + "cluster-queue-name"
MULTIKUEUE_WORKER_POD = KUEUE + "multikueue-worker-workload-pod"
KUEUES_POD = KUEUE + "managed"  # The label and the finalizer of its pod integration.
KUEUES_GATE = KUEUE + "admission"  # That integration's gate.
TOPOLOGY_GATE = KUEUE + "topology"

# Groups of plain pods.
POD_GROUP = KUEUE + "pod-group-name"
POD_GROUP_TOTAL = KUEUE + "pod-group-total-count"
POD_GROUP_FAST_ADMISSION = KUEUE + "pod-group-fast-admission"
POD_GROUP_SERVING = KUEUE + "pod-group-serving"
RETRIABLE_IN_GROUP = KUEUE + "retriable-in-group"
ROLE_HASH = KUEUE + "role-hash"
IS_GROUP_WORKLOAD = KUEUE + "is-group-workload"

USHER = "usher/"

FENCE = USHER + "fence"
SCHEDULING_FAILURE = USHER + "scheduling-failure"
SEATS = USHER + "seats"
SEAT = USHER + "seat"
APPLIED = USHER + "applied"
SUCCEEDED = USHER + "succeeded"
PROGRESS = USHER + "progress"
RESIZED_IN = USHER + "resized-in-generation"
ADMISSION_GATE = USHER + "admission"
ELASTIC_GATE = ELASTIC_JOB  # Kueue's own, which Usher lifts for an elastic job that it has taken over.
HOLDING_GATES = (ADMISSION_GATE, ELASTIC_GATE)
GATED_QUEUE_NAME = USHER + "queue-name"
MANAGED_BY = USHER + "managed-by"
ADOPTED = USHER + "adopted"

# A label on a job that is held for want of a queue label, and its values.
UNLABELLED = USHER + "unlabelled"
HELD = "held"
HELD_BY_USER = "suspended"  # So it stays, when Usher lets go of it.

# The stamp: labels that the webhook puts on templates and pods, to say whose they are.
STAMP_KIND = USHER + "kind"
STAMP_OWNER = USHER + "owner"
STAMP_POD_SET = USHER + "pod-set"
STAMP_GROUP = USHER + "group"

SCHEDULING_CLASS = "scheduler.cozystack.io/scheduling-class"
