"""Writes to an owner's `scale` subresource, which cannot suspend it as an edit of the owner does."""

from worker.api.pointer import dig
from worker.unit.verdict import Verdict
from worker.webhook.change import Version
from worker.webhook.review import Object


def replicas_of(scale: Object | None) -> int:
    replicas = dig(scale, "spec", "replicas")
    return replicas if isinstance(replicas, int) else 0


def guard_growth(owner: Version, replicas: int) -> Verdict:
    """A Scale does not say which pod set it counts, so the largest is the bound. An autoscaler's is that."""
    if owner.owner.capped or not (owner.queued and owner.running):
        return Verdict()
    if replicas <= max((pod_set.count for pod_set in owner.owner.pod_sets), default=replicas):
        return Verdict()
    refusal = (
        f"it runs, and {replicas} replicas would run beyond its quota. "
        "Raise the count in the job itself, with kubectl edit or apply, which queues it again"
    )
    return Verdict(refusals=[refusal])
