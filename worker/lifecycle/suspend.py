"""The `suspend` hold: a field of the owner stops its pods, and the admission goes in its templates."""

from msgspec.structs import replace

from worker.api import keys
from worker.api.placement import Placement
from worker.api.podset import PodSet
from worker.api.pointer import Op, assign, pointer, put, remove
from worker.api.workload import Workload
from worker.lifecycle.matching import merged_name, merged_with, was_scaled_down
from worker.lifecycle.observed import Case
from worker.podset.resolve import Resolution
from worker.unit.site import with_parents
from worker.unit.steps import RESTORE, START, Notice, PatchOwner

ANNOTATIONS = ("metadata", "annotations")

_KUEUE_LABELS = (keys.POD_SET, keys.LOCAL_QUEUE, keys.CLUSTER_QUEUE, keys.MULTIKUEUE_WORKER_POD)
_KUEUE_ANNOTATIONS = (keys.WORKLOAD, keys.WORKLOAD_SLICE)

Target = tuple[Placement, int]


def start(case: Case, resolution: Resolution, started: Notice) -> PatchOwner:
    owner = case.owner
    if owner.start_time_set:
        return _clear_start_time(case)
    ops = _placing(case, [(info.placement, info.count) for info in resolution.pod_sets])
    # False, and not removed: a RayCluster whose field is removed stays suspended.
    ops.append(put(pointer(case.seen.kind.suspend_path), False))
    if owner.failure is not None:
        ops.append(remove(pointer([*ANNOTATIONS, keys.SCHEDULING_FAILURE])))
    return PatchOwner(owner, ops, name=START, notices=(started,))


def stop(case: Case, stopped: Notice) -> PatchOwner | None:
    """The next write that the owner needs to be suspended and restored."""
    owner, kind, merged = case.owner, case.seen.kind, merged_with(case)
    staged = kind.adapter.staged_stop and owner.pod_sets  # With none readable, there is no more to do.
    if not owner.suspended:
        ops = assign(case.obj, kind.suspend_path[:-1], {kind.suspend_path[-1]: True})
        if staged:
            ops += assign(case.obj, ANNOTATIONS, {keys.STOPPING: "true"})
            return PatchOwner(owner, ops, name="stop", notices=(stopped,))
        restoring, notices = _restoring(case, merged)
        return PatchOwner(owner, restoring + ops, name="stop", notices=(stopped, *notices))
    if not (merged or owner.stopping):
        return None
    if owner.start_time_set:
        return _clear_start_time(case)
    ops, notices = _restoring(case, merged)
    ops += assign(case.obj, ANNOTATIONS, {keys.STOPPING: None})
    return PatchOwner(owner, ops, name=RESTORE, notices=notices)


def _clear_start_time(case: Case) -> PatchOwner:
    return PatchOwner(case.owner, [remove("/status/startTime")], "status", name="clear_start_time")


def _restoring(case: Case, merged: str | None) -> tuple[list[Op], tuple[Notice, ...]]:
    if merged is None:
        return [], ()
    source = next((workload for workload in case.workloads if workload.name == merged), None)
    ops = _placing(case, [_original(pod_set, merged, source) for pod_set in case.owner.pod_sets])
    if source:
        return ops, ()
    message = (
        f"Workload {merged} was removed while its admission was in the pod templates. Kueue's own keys were "
        "taken off; node selectors, tolerations and the rest that it added stay. Remove them by hand."
    )
    return ops, (Notice("RestoreIncomplete", message, warning=True),)


def _original(pod_set: PodSet, merged: str, source: Workload | None) -> Target:
    if merged_name(pod_set) != merged:
        return pod_set.placement, pod_set.count
    # The label says which set this was at the start, though the user may have renamed or moved it since.
    name = pod_set.placement.labels.get(keys.POD_SET, pod_set.name)
    for index, original in enumerate(source.pod_sets if source else ()):
        if source and original.name == name:
            annotations = _without(original.placement.annotations, (keys.WORKLOAD,))
            count = original.count if was_scaled_down(pod_set, source, index) else pod_set.count
            return replace(original.placement, annotations=annotations), count
    placement = pod_set.placement
    stripped = replace(
        placement,
        labels=_without(placement.labels, _KUEUE_LABELS),
        annotations=_without(placement.annotations, _KUEUE_ANNOTATIONS),
        gates=tuple(gate for gate in placement.gates if gate != keys.TOPOLOGY_GATE),
    )
    return stripped, pod_set.count


def _placing(case: Case, targets: list[Target]) -> list[Op]:
    owner = case.owner
    ops = list(owner.prepare)
    for pod_set, site, (placement, count) in zip(owner.pod_sets, owner.sites, targets, strict=True):
        ops += site.writes(pod_set.placement, placement)
        if count != pod_set.count:
            ops += [put(path, count) for path in site.count_pointers]
    return with_parents(owner.sites, ops)


def _without(values: dict[str, str], unwanted: tuple[str, ...]) -> dict[str, str]:
    return {key: value for key, value in values.items() if key not in unwanted}
