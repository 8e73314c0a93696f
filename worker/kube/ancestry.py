"""Following owner references up: from a job to a queued ancestor, and from a pod to its owner."""

from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from worker.api import keys
from worker.api.names import OBJECT_NAME, workload_name
from worker.api.workload import Metadata, OwnerReference
from worker.kinds.kind import Kind
from worker.kube.catalog import ByGroupKind
from worker.kube.client import Reader
from worker.kube.errors import ApiError
from worker.kube.resources import PODS, WORKLOADS
from worker.unit.pod import Pod
from worker.unit.unit import Observed

DEEPEST = 10  # As in Kueue.

# On these, the queue label says that Kueue runs the object, though its Workload may come later or have
# any name. On another kind, such as a CronJob, it may only be there to be copied.
_KUEUES_KINDS = {
    "": {"Pod"},
    "apps": {"Deployment", "StatefulSet"},
    "batch": {"Job"},
    "jobset.x-k8s.io": {"JobSet"},
    "kubeflow.org": {"JAXJob", "MPIJob", "PaddleJob", "PyTorchJob", "TFJob", "XGBoostJob"},
    "leaderworkerset.x-k8s.io": {"LeaderWorkerSet"},
    "ray.io": {"RayCluster", "RayJob", "RayService"},
    "sparkoperator.k8s.io": {"SparkApplication"},
    "trainer.kubeflow.org": {"TrainJob"},
    "workload.codeflare.dev": {"AppWrapper"},
}


class Ancestor(NamedTuple):
    reference: OwnerReference
    metadata: Metadata


class Unreadable(Exception):
    pass


async def has_queued_ancestor(
    kube: Reader,
    by_group_kind: ByGroupKind,
    namespace: str,
    controller: OwnerReference | None,
    child: str = PODS.name,
) -> bool:
    """Through every kind that Usher may read. One that it does not manage is queued if it has a Workload.

    `child` is the resource of the object that has this controller.
    """
    for _ in range(DEEPEST):
        if controller is None:
            return False
        if served := by_group_kind.get((controller.group, controller.kind)):
            obj = await kube.get_served(served.resource, namespace, controller.name)
            parent = obj and msgspec.convert(obj["metadata"], Metadata)
            # A child whose parent is gone is about to be collected, or orphaned and looked at again.
            if _covers(served.kind, child) and (not parent or served.kind.queue_of(parent) is not None):
                return True
        else:
            if await kube.get(WORKLOADS, namespace, workload_name(controller)):
                return True
            try:
                parent = await _metadata(kube, namespace, controller)
            except Unreadable:
                return False
            if parent and await _controls_a_prebuilt_workload(kube, namespace, parent):
                return True
            known = controller.kind in _KUEUES_KINDS.get(controller.group, ())
            if parent and known and (parent.labels or {}).get(keys.QUEUE_NAME):
                return True
        controller = parent.controller if parent else None
    return False


async def _controls_a_prebuilt_workload(kube: Reader, namespace: str, parent: Metadata) -> bool:
    obj = (
        await kube.get(WORKLOADS, namespace, parent.prebuilt)
        if OBJECT_NAME.fullmatch(parent.prebuilt)
        else None
    )
    controller = msgspec.convert(obj["metadata"], Metadata).controller if obj else None
    return controller is not None and controller.uid == parent.uid


def _covers(kind: Kind, child: str) -> bool:
    """One whose pods have their own Workloads holds no quota for a child, unless that makes those pods."""
    pods = kind.declaration.pods
    return not kind.by_pod or bool(pods and child in pods.through and child != PODS.name)


async def owners_above(kube: Reader, namespace: str, pod: Metadata) -> tuple[list[Ancestor], bool]:
    """Nearest first, and whether that is all of them, or only as far as Usher may read."""
    line: list[Ancestor] = []
    if reference := next_up(pod):
        try:
            async for ancestor in _upwards(kube, namespace, reference):
                line += [ancestor]
        except Unreadable:
            return line, False
    return line, True


async def with_own_pods(kube: Reader, namespace: str, seen: Observed, pods: Sequence[Pod]) -> Observed:
    """Each pod with its owner, which may be none of those that were seen, and with its revision."""
    claimants, placed, unplaced = seen.claimants, [], []
    lines: dict[str, list[Metadata] | None] = {}
    rolling = any(pod.gated for pod in pods)
    owners = {pod.uid: claimants.of(pod) for pod in pods}
    for pod in pods:
        owner, controller, line = owners[pod.uid], pod.controller, None
        if controller and owner is None:  # As an executor is of its driver's owner.
            owner = owners.get(controller.uid)
        indirect = controller and controller.uid not in claimants.uids and pod.is_active(seen.now)
        if controller and indirect and (owner is None or (owner and rolling)):
            if controller.uid not in lines:
                lines[controller.uid] = await _line(kube, namespace, controller, claimants.uids)
            line = lines[controller.uid]
            unplaced += [pod.name] if line is None and owner is None and pod.gated else []
        if owner is None:
            owner = min(claimants.uids & _referred(line[-1]), default="") if line else ""
        placed.append(replace(pod, owner=owner, revision=_revision(line[0]) if line else 0))
    return replace(seen, pods=tuple(placed), unplaced=tuple(unplaced))


async def _line(kube: Reader, namespace: str, first: OwnerReference, ends: set[str]) -> list[Metadata] | None:
    """Up to the object that refers to one of `ends`, or as far as it goes. None if some may not be read."""
    line = []
    try:
        async for _, metadata in _upwards(kube, namespace, first):
            line.append(metadata)
            if ends & _referred(metadata):
                break
    except Unreadable:
        return None
    return line


async def _upwards(kube: Reader, namespace: str, first: OwnerReference) -> AsyncIterator[Ancestor]:
    reference: OwnerReference | None = first
    for _ in range(DEEPEST):
        if reference is None or (metadata := await _metadata(kube, namespace, reference)) is None:
            return
        yield Ancestor(reference, metadata)
        reference = next_up(metadata)


def next_up(metadata: Metadata) -> OwnerReference | None:
    """Some operators mark no reference as the controller."""
    return metadata.controller or next(iter(metadata.owner_references or ()), None)


async def _metadata(kube: Reader, namespace: str, reference: OwnerReference) -> Metadata | None:
    """None if it is gone. Raises `Unreadable`."""
    try:
        resource = await kube.resource_of(reference.api_version, reference.kind)
        named = resource and OBJECT_NAME.fullmatch(reference.name)
        obj = await kube.get_metadata(resource, namespace, reference.name) if resource and named else None
    except ApiError as error:
        if error.code == 403:
            raise Unreadable from error
        raise
    metadata = msgspec.convert(obj["metadata"], Metadata) if obj else None
    return metadata if metadata and metadata.uid == reference.uid else None


def _referred(metadata: Metadata) -> set[str]:
    return {reference.uid for reference in metadata.owner_references or ()}


def _revision(controller: Metadata) -> int:
    """As a Deployment numbers its ReplicaSets, in deployment.kubernetes.io/revision, and its likes do."""
    numbers = (text for key, text in (controller.annotations or {}).items() if key.endswith("/revision"))
    return max((int(text) for text in numbers if text.isdecimal() and len(text) < 18), default=0)
