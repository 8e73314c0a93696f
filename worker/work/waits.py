"""The waits that Kueue measures only in its own integrations. Objects give times in whole seconds."""

from datetime import datetime

from prometheus_client import Histogram

from worker import metrics
from worker.api.pointer import dig
from worker.api.workload import workload_of
from worker.kube.client import Object
from worker.unit.owner import Owner


def observe_creation(kind: str, owner: Owner | None, workload: Object) -> None:
    """Of an owner's first Workload."""
    born = dig(owner.obj, "metadata", "creationTimestamp") if owner else None
    if owner and not (owner.edited or owner.fence):
        _observe(metrics.WORKLOAD_CREATION.labels(kind), born, workload["metadata"].get("creationTimestamp"))


def observe_readiness(kind: str, obj: Object) -> None:
    """After a write to `PodsReady`. A recovery does not count."""
    workload = workload_of(obj)
    ready, admitted = workload.holding("PodsReady"), workload.holding("Admitted")
    if not (ready and ready.reason == "Started" and admitted and workload.admission):
        return
    requeued, labels = workload.holding("Requeued"), (kind, workload.admission.cluster_queue)
    queued = requeued.last_transition_time if requeued else obj["metadata"].get("creationTimestamp")
    _observe(metrics.READY_WAIT.labels(*labels), queued, ready.last_transition_time)
    _observe(
        metrics.ADMITTED_UNTIL_READY.labels(*labels),
        admitted.last_transition_time,
        ready.last_transition_time,
    )


def _observe(histogram: Histogram, since: str | None, until: str | None) -> None:
    if since and until:
        histogram.observe(
            max((datetime.fromisoformat(until) - datetime.fromisoformat(since)).total_seconds(), 0)
        )
