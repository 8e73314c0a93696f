"""Pods that Usher queues by themselves or in groups: plain ones, and those of a Workflow or the like."""

from collections.abc import Mapping
from typing import NamedTuple

from worker.api import keys
from worker.api.pointer import dig
from worker.explain.facts import Facts, Found, spelled
from worker.explain.sources import ObjectSource
from worker.kinds.kind import Kind
from worker.kube.catalog import Served
from worker.kube.errors import ApiError
from worker.kube.resources import PODS, Resource
from worker.sources.pods import GROUP, Pods, queues_pod
from worker.unit.pod import pod_of


class PodUnit(NamedTuple):
    served: Served  # The kind under which a worker has it.
    lone: Kind  # Reads one of its pods.
    name: str  # The last part of its key.

    @property
    def group(self) -> str:
        return self.name.removeprefix(GROUP) if self.name.startswith(GROUP) else ""


def is_kueues_pod(found: Found) -> bool:
    return found.resource == PODS and bool(dig(found.obj, "metadata", "labels", keys.KUEUES_POD))


async def unit_of(source: ObjectSource, kinds: Mapping[str, Kind], found: Found) -> PodUnit | None:
    """None for any other object, and for a pod that is queued as a part of its job."""
    if found.resource != PODS or is_kueues_pod(found):
        return None
    for kind in kinds.values():
        if queues_pod(kind, found.obj):
            served = Served(kind, await _resource_of(source, kind))
            pods = Pods(served)
            return PodUnit(served, pods.lone, pods.unit_of(found.obj))
    return None


async def most_telling_pod(source: ObjectSource, facts: Facts, kind: Kind, owner: Found) -> Found | None:
    """Of an owner that has no Workload of its own. One that waits tells more than one that runs."""
    assert kind.finder
    try:
        labels = kind.finder.selector(owner.reference.name)
        objects = await source.select(PODS, facts.namespace, labels, "") if labels else []
    except ApiError as error:
        facts.note_unread("Its pods", error)
        return None
    pods = [(pod_of(obj, None), obj) for obj in objects]
    if not pods:
        return None
    _, chosen = min(
        pods, key=lambda each: (each[0].exited or each[0].deleting, not each[0].gated, each[0].name)
    )
    gated, ended = sum(pod.gated for pod, _ in pods), sum(pod.exited and not pod.gated for pod, _ in pods)
    facts.note(
        f"The pods of {spelled(owner.reference)} are queued alone or in groups, and this is one of them. "
        f"Still gated: {gated}. Let run: {len(pods) - gated - ended}. Ended: {ended}."
    )
    return Found(PODS, chosen | {"apiVersion": PODS.api_version, "kind": PODS.kind})


async def _resource_of(source: ObjectSource, kind: Kind) -> Resource:
    """Files may hold a pod, and no object of its owner's kind."""
    plural, _, group = kind.resource.partition(".")
    known = (each.resource for each in await source.types() if each.resource.name == kind.resource)
    return next(known, Resource(group, "v1", plural, ""))
