"""The binding to a prebuilt Workload: someone else makes it, and Usher adopts the one that the job names.

Usher never creates, resizes or replaces it. Where another would be deleted, it is finished as OutOfSync.
"""

from typing import Any

from msgspec.structs import replace

from worker.api import keys
from worker.api.workload import Workload
from worker.lifecycle import sizes
from worker.lifecycle.derived import DerivedName
from worker.unit.steps import Adopt, Notice, ReadLive, Reason, Step, Update, Wait
from worker.unit.unit import Unit


class Prebuilt(DerivedName):
    def ranked(self, unit: Unit) -> list[Workload]:
        return sorted(unit.workloads, key=lambda each: (each.name != unit.owner.prebuilt, each.name))

    def create(self, unit: Unit) -> Step:
        """A watcher queues the unit whenever a Workload of that name has no job."""
        if not unit.seen.live:
            return ReadLive()
        name, offer = unit.owner.prebuilt, unit.seen.offer
        if offer is None:  # MultiKueue makes it first, and a user may make it a moment later.
            return _waiting(f"Workload {name} does not exist. Create it, or remove {keys.PREBUILT_WORKLOAD}")
        if offer.workload.deleting:
            return _waiting(f"Workload {name} is being deleted. Create it again")
        if other := offer.workload.owner:
            return _waiting(
                f"Workload {name} belongs to {other.kind} {other.name}. Name another", warning=True
            )
        identity = self.identity(unit)
        references = [*offer.references, *identity["ownerReferences"]]
        return _adopt(offer.workload, identity | {"ownerReferences": references})

    def identity(self, unit: Unit) -> dict[str, Any]:
        """In one write, as Kueue takes a Workload with that label and no owner for an orphan."""
        return super().identity(unit) | {"name": unit.owner.prebuilt}

    def mismatch(self, unit: Unit, workload: Workload) -> str:
        if workload.name != unit.owner.prebuilt:
            return "The job names another Workload"
        if workload.finished:
            return ""
        # A copy from MultiKueue has the manager's record of a resize. Without quota, none is reclaimed.
        view = replace(
            workload, resized_in=0, reclaimable=workload.reclaimable if workload.holds_quota else {}
        )
        view = _in_the_owners_terms(unit, view)
        misfit = sizes.misfit(unit, view, unit.applied_from(workload))
        started = unit.owner.applied and unit.owner.applied.workload == workload.name
        if started and not misfit:  # It may have been scaled down since.
            return ""
        return unit.owner.refusal or _difference(unit, view) or misfit

    def follow(self, unit: Unit, workload: Workload) -> Step | None:
        if not workload.adopted:  # Kueue's own integration has made the job its controller.
            return _adopt(workload, {})
        # MultiKueue deletes a copy whose spec is not the original's.
        if workload.holds_quota or workload.from_multikueue or unit.owner.queue in ("", workload.queue):
            return None
        notice = Notice("UpdatedWorkload", f"Updated Workload: {workload.namespace}/{workload.name}")
        return Update(workload, {"spec": {"queueName": unit.owner.queue}}, notices=(notice,))


def _waiting(why: str, *, warning: bool = False) -> Wait:
    return Wait(Reason.PREBUILT, notices=(Notice("PrebuiltWorkloadUnavailable", f"{why}.", warning),))


def _adopt(workload: Workload, metadata: dict[str, Any]) -> Adopt:
    """Kueue adds no finalizer, and so frees a deleted Workload's quota while its pods still run."""
    annotations = metadata.get("annotations", {}) | {keys.ADOPTED: "true"}
    finalizers = list(dict.fromkeys((*workload.finalizers, keys.FINALIZER)))
    notice = Notice("AdoptedWorkload", f"Adopted Workload: {workload.namespace}/{workload.name}")
    patch = {"metadata": metadata | {"annotations": annotations, "finalizers": finalizers}}
    return Adopt(workload, patch, notices=(notice,))


def _in_the_owners_terms(unit: Unit, workload: Workload) -> Workload:
    """As in Kueue, pod sets are paired by position, and need not count an operator's init containers."""
    if len(unit.owner.pod_sets) != len(workload.pod_sets):
        return workload
    pairs = list(zip(unit.owner.pod_sets, workload.pod_sets, strict=True))
    names = {theirs.name: ours.name for ours, theirs in pairs}
    return replace(
        workload,
        pod_sets=tuple(
            replace(
                theirs, name=ours.name, size=ours.size if theirs.size == ours.kueues_size else theirs.size
            )
            for ours, theirs in pairs
        ),
        reclaimable={names.get(name, name): count for name, count in workload.reclaimable.items()},
    )


def _difference(unit: Unit, workload: Workload) -> str:
    owner = unit.owner
    if len(owner.pod_sets) != len(workload.pod_sets):
        return f"The job has {len(owner.pod_sets)} pod sets, and its Workload {len(workload.pod_sets)}"
    for ours, theirs in zip(owner.pod_sets, workload.pod_sets, strict=True):
        if ours.count != theirs.count:
            return f"Pod set {ours.name} has {ours.count} pods in the job, and {theirs.count} in its Workload"
        if ours.size != theirs.size:
            return f"Pod set {ours.name} has other resources in the job than in its Workload"
    if owner.max_seconds != workload.max_seconds:
        return f"The job's {keys.MAX_EXEC_SECONDS} is not its Workload's maximumExecutionTimeSeconds"
    return ""
