"""The binding by derived name: Usher makes the unit's one Workload, and keeps it in step with the owner."""

from typing import Any

import msgspec

from worker.api import keys
from worker.api.names import workload_name
from worker.api.pointer import dig
from worker.api.workload import Workload
from worker.lifecycle import fence, priority, sizes, status
from worker.unit.owner import Owner
from worker.unit.steps import Create, Notice, Reason, Step, Update, Wait
from worker.unit.unit import Unit


class DerivedName:
    def ranked(self, unit: Unit) -> list[Workload]:
        if len(unit.workloads) < 2:
            return unit.workloads
        derived = workload_name(unit.reference)
        return sorted(
            unit.workloads,
            key=lambda each: (
                each.name not in unit.started_with,
                not each.may_run,
                each.name != derived,
                each.name,
            ),
        )

    def among(self, unit: Unit, workload: Workload, others: list[Workload]) -> Step | None:
        discards = (fence.discard(unit, other, fence.SURPLUS) for other in others)
        return next((step for step in discards if step != Wait(Reason.WORKLOAD_DELETING)), None)

    def create(self, unit: Unit) -> Step:
        if not isinstance(fields := priority.fields(unit), dict):
            return fields
        owner, identity = unit.owner, self.identity(unit)
        spec = {
            "queueName": owner.queue or None,
            **_sizes(owner),
            "active": owner.fence.active if owner.fence else True,
        }
        own = dig(owner.obj, "metadata", "labels") or {}
        copied = {key: own[key] for key in unit.seen.copied_labels if key in own}
        gated_by = {keys.ADMISSION_GATED_BY: owner.gated_by} if owner.gated_by else {}
        metadata = identity | {
            "namespace": owner.namespace,
            "labels": copied | identity.get("labels", {}),
            "annotations": _provisioning(owner) | gated_by | identity.get("annotations", {}),
            "finalizers": [keys.FINALIZER],
        }
        body = {
            "apiVersion": "kueue.x-k8s.io/v1beta2",
            "kind": "Workload",
            "metadata": metadata,
            "spec": {key: value for key, value in (spec | fields).items() if value is not None},
        }
        notice = Notice("CreatedWorkload", f"Created Workload: {owner.namespace}/{identity['name']}")
        return Create(body, notices=(notice,))

    def identity(self, unit: Unit) -> dict[str, Any]:
        """The metadata by which a new Workload is known for the unit's."""
        reference = msgspec.to_builtins(unit.reference) | {"controller": True, "blockOwnerDeletion": True}
        labels = {keys.JOB_UID: unit.owner.uid}
        return {"name": workload_name(unit.reference), "labels": labels, "ownerReferences": [reference]}

    def mismatch(self, unit: Unit, workload: Workload) -> str:
        owner = unit.owner
        if finished := workload.holding("Finished"):
            mended = finished.reason == status.FAILED_TO_START and (
                owner.queue != workload.queue or _steered_otherwise(owner, workload)
            )
            again = mended or finished.reason in ("Succeeded", "Failed") or sizes.resized(owner, workload)
            return owner.refusal or (sizes.OUT_OF_DATE if again else "")
        if not workload.holds_quota:
            return owner.refusal
        if why := sizes.misfit(unit, workload, unit.applied_from(workload)):
            return why
        if not unit.in_force(workload) and _needs_another_admission(unit, workload):
            return sizes.EDITED
        return ""

    def follow(self, unit: Unit, workload: Workload) -> Step | None:
        """In place, so that it keeps its turn in the queue."""
        owner, annotations = unit.owner, _annotation_changes(unit.owner, workload)
        spec: dict[str, Any] = {}
        reprioritized = priority.differs(unit, workload) and priority.can_follow(unit, workload)
        if not workload.holds_quota:
            if sizes.resized(owner, workload):
                # They count from the old size, and Kueue must never see them beside the new.
                if workload.reclaimable:
                    return status.reclaimable(workload, {}, unit.seen.now)
                annotations[keys.RESIZED_IN] = str(workload.generation + 1)
            if keys.RESIZED_IN in annotations or _steered_otherwise(owner, workload):
                spec |= _sizes(owner)
            if owner.queue != workload.queue:
                spec["queueName"] = owner.queue or None
        if reprioritized:
            if isinstance(fields := priority.fields(unit), dict):
                # The templates name the pods' class, which a ProvisioningRequest copies.
                spec |= fields | ({} if workload.holds_quota else _sizes(owner))
            elif not (annotations or spec):
                return fields
        if not (annotations or spec):
            return None
        patch = {"spec": spec} | ({"metadata": {"annotations": annotations}} if annotations else {})
        notice = Notice("UpdatedWorkload", f"Updated Workload: {workload.namespace}/{workload.name}")
        return Update(workload, patch, notices=(notice,))


def _sizes(owner: Owner) -> dict[str, Any]:
    return {
        "podSets": owner.details.entries if owner.details else [],
        "maximumExecutionTimeSeconds": owner.max_seconds,
    }


def _provisioning(owner: Owner) -> dict[str, Any]:
    return {key: dig(owner.obj, "metadata", "annotations", key) for key in owner.provisioning}


def _annotation_changes(owner: Owner, workload: Workload) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    if owner.provisioning != workload.provisioning:
        changes |= dict.fromkeys(workload.provisioning) | _provisioning(owner)
    # Kueue lets a Workload lose admission gates, and refuses the whole patch if it would gain one.
    gates = _admission_gates(workload.gated_by)
    if (kept := [gate for gate in gates if gate in _admission_gates(owner.gated_by)]) != gates:
        changes[keys.ADMISSION_GATED_BY] = ",".join(kept) or None
    return changes


def _admission_gates(gated_by: str) -> list[str]:
    return [gate.strip() for gate in gated_by.split(",") if gate.strip()]


def _steered_otherwise(owner: Owner, workload: Workload) -> bool:
    """Whether Kueue might choose another flavor or topology, were it to see the owner as it is."""
    return any(
        (ours.name, ours.placement, ours.affinity, ours.topology)
        != (theirs.name, theirs.placement, theirs.affinity, theirs.topology)
        # Kueue drops `minCount` where partial admission is off.
        or theirs.min_count not in (None, ours.min_count)
        for ours, theirs in zip(owner.pod_sets, workload.pod_sets, strict=False)
    )


def _needs_another_admission(unit: Unit, workload: Workload) -> bool:
    """Whether an edit since the reservation is one that neither the start nor an update can carry."""
    return (
        unit.owner.queue != workload.queue
        or (priority.differs(unit, workload) and not priority.can_follow(unit, workload))
        or any(
            ours.affinity != theirs.affinity  # It may rule out the flavor, and no merge would tell.
            or (ours.topology != theirs.topology and (ours.asks_topology or theirs.asks_topology))
            for ours, theirs in zip(unit.owner.pod_sets, workload.pod_sets, strict=True)
        )
    )
