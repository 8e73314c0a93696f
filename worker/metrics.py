"""Every metric that Usher exports. No label holds a job's name or a user's key, and one a namespace."""

from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, Counter, Gauge, Histogram, generate_latest

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
_WAITS = (1, 2.5, 5, 10, 20, 40, 80, 160, 320, 640, 1280, 2560, 5120, 10240)  # As Kueue's.

ADMISSION_TO_START = Histogram(
    "usher_admission_to_start_seconds",
    "From a watcher first seeing an admission to the API server accepting the start.",
    ["kind"],
    buckets=_SECONDS,
)
WORKLOAD_CREATION = Histogram(
    "usher_workload_creation_latency_seconds",
    "From a job's creation to that of its first Workload.",
    ["kind"],
    buckets=(0, *_WAITS[:8]),
)
READY_WAIT = Histogram(
    "usher_ready_wait_time_seconds",
    "From a Workload's creation or requeueing until its pods are ready.",
    ["kind", "cluster_queue"],
    buckets=_WAITS,
)
ADMITTED_UNTIL_READY = Histogram(
    "usher_admitted_until_ready_wait_time_seconds",
    "From a Workload's admission until its pods are ready.",
    ["kind", "cluster_queue"],
    buckets=_WAITS,
)
CONFLICTS = Counter("usher_conflicts_total", "SchedulingFailure Events created.", ["kind", "field"])
STEPS = Counter("usher_steps_total", "Steps taken.", ["kind", "step", "result"])
STEP_SECONDS = Histogram(
    "usher_step_seconds", "Time that a step's requests took.", ["kind", "step", "result"], buckets=_SECONDS
)
KUBE_REQUESTS = Counter(
    "usher_kube_requests_total", "Requests sent to the API server.", ["verb", "resource", "code"]
)
RETRIES = Counter("usher_retries_total", "Requests and passes tried again.", ["target"])
CLAIMED = Counter("usher_claimed_total", "Entries taken over from a silent worker.", ["stream"])
RELISTS = Counter("usher_relists_total", "Listings after the first.", ["reason"])
EVENTS_DROPPED = Counter("usher_events_dropped_total", "Events, other than SchedulingFailure, not stored.")
QUEUE_DEPTH = Gauge("usher_queue_depth", "Entries not yet acknowledged. Shared by all replicas.", ["stream"])
QUEUE_OLDEST = Gauge(
    "usher_queue_oldest_seconds", "Age of the oldest such entry. Shared by all replicas.", ["stream"]
)
STUCK_OWNERS = Gauge("usher_stuck_owners", "Owners that keep failing. Shared by all replicas.", ["kind"])
NAMESPACE_SHARE = Gauge(
    "usher_namespace_worker_share",
    "Passes under way for each of the ten busiest namespaces, over all workers' --concurrency. "
    "Shared by all replicas.",
    ["job_namespace"],  # Prometheus gives `namespace` to the scraped pod's.
)
LEFT_TO_KUEUE = Gauge(
    "usher_kind_left_to_kueue",
    "1 while Kueue's configuration claims a kind, so that Usher leaves it.",
    ["kind"],
)
WATCH_AGE = Gauge("usher_watch_age_seconds", "Time since a watch last showed life.", ["resource"])
WEBHOOK_REVIEWS = Counter("usher_webhook_reviews_total", "Admission reviews answered.", ["route", "result"])
WEBHOOK_SECONDS = Histogram(
    "usher_webhook_seconds", "Time to answer an admission review.", ["route"], buckets=_SECONDS
)
ROLE_READY = Gauge("usher_ready", "1 while this process can do a role's work.", ["role"])


def exposition() -> tuple[bytes, str]:
    """The body and content type of `/metrics`."""
    return generate_latest(REGISTRY), CONTENT_TYPE_LATEST
