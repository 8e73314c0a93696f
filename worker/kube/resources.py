"""Where resources live on the API server."""

from typing import NamedTuple
from urllib.parse import quote

from worker.errors import UsherError


class Resource(NamedTuple):
    group: str
    version: str
    plural: str
    kind: str

    @property
    def name(self) -> str:
        """As kubectl spells it: `jobs.batch`, `pods`."""
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def is_custom(self) -> bool:
        """The group of a CRD has a dot."""
        return "." in self.group

    def path(self, namespace: str = "", name: str = "", subresource: str = "") -> str:
        """With no namespace: a cluster-scoped object, or the collection across namespaces."""
        root = f"/apis/{self.group}" if self.group else "/api"
        scope = ("namespaces", namespace) if namespace else ()
        parts = (self.version, *scope, self.plural, name, subresource)
        return "/".join([root, *(quote(part, safe="") for part in parts if part)])


def namespaced_name(text: str, option: str) -> tuple[str, str]:
    namespace, _, name = text.partition("/")
    if not (namespace and name) or "/" in name:
        raise UsherError(f"{option}: {text!r} is not NAMESPACE/NAME. Write both, with a slash between.")
    return namespace, name


KUEUE_GROUP = "kueue.x-k8s.io"
KUEUE_VERSION = "v1beta2"

WORKLOADS = Resource(KUEUE_GROUP, KUEUE_VERSION, "workloads", "Workload")
FLAVORS = Resource(KUEUE_GROUP, KUEUE_VERSION, "resourceflavors", "ResourceFlavor")
LOCAL_QUEUES = Resource(KUEUE_GROUP, KUEUE_VERSION, "localqueues", "LocalQueue")
CLUSTER_QUEUES = Resource(KUEUE_GROUP, KUEUE_VERSION, "clusterqueues", "ClusterQueue")
COHORTS = Resource(KUEUE_GROUP, KUEUE_VERSION, "cohorts", "Cohort")
TOPOLOGIES = Resource(KUEUE_GROUP, KUEUE_VERSION, "topologies", "Topology")
ADMISSION_CHECKS = Resource(KUEUE_GROUP, KUEUE_VERSION, "admissionchecks", "AdmissionCheck")
WORKLOAD_PRIORITY_CLASSES = Resource(
    KUEUE_GROUP, KUEUE_VERSION, "workloadpriorityclasses", "WorkloadPriorityClass"
)
PRIORITY_CLASSES = Resource("scheduling.k8s.io", "v1", "priorityclasses", "PriorityClass")
SCHEDULING_CLASSES = Resource("cozystack.io", "v1alpha1", "schedulingclasses", "SchedulingClass")
JOBS = Resource("batch", "v1", "jobs", "Job")
PODS = Resource("", "v1", "pods", "Pod")
NOT_EXITED = "status.phase!=Succeeded,status.phase!=Failed"  # A field selector for pods.
CONFIG_MAPS = Resource("", "v1", "configmaps", "ConfigMap")
LIMIT_RANGES = Resource("", "v1", "limitranges", "LimitRange")
RUNTIME_CLASSES = Resource("node.k8s.io", "v1", "runtimeclasses", "RuntimeClass")
EVENTS = Resource("", "v1", "events", "Event")
NAMESPACES = Resource("", "v1", "namespaces", "Namespace")
