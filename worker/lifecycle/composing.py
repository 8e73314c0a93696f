"""Making an owner's Workload, and keeping it in step with the owner."""

from typing import Any

from worker.api import keys
from worker.api.names import workload_name
from worker.api.pointer import dig
from worker.api.workload import Workload
from worker.lifecycle.matching import scheduling_differs
from worker.lifecycle.observed import Case
from worker.unit.steps import CreateWorkload, Notice, PatchWorkload, ReadReferences, Step, Stuck

_WORKLOAD_CLASS = {"group": "kueue.x-k8s.io", "kind": "WorkloadPriorityClass"}
_POD_CLASS = {"group": "scheduling.k8s.io", "kind": "PriorityClass"}


def create(case: Case) -> Step:
    priority = _priority(case)
    if not isinstance(priority, dict):
        return priority
    owner, reference = case.owner, case.reference
    spec = {
        "queueName": owner.queue,
        "podSets": case.entries,
        "active": owner.fence.active if owner.fence else True,
        "maximumExecutionTimeSeconds": owner.max_seconds,
        **priority,
    }
    name = workload_name(reference)
    body = {
        "apiVersion": "kueue.x-k8s.io/v1beta2",
        "kind": "Workload",
        "metadata": {
            "name": name,
            "namespace": owner.namespace,
            "labels": _labels(case),
            "annotations": _annotations(case),
            "finalizers": [keys.FINALIZER],
            "ownerReferences": [
                {
                    "apiVersion": reference.api_version,
                    "kind": reference.kind,
                    "name": reference.name,
                    "uid": reference.uid,
                    "controller": True,
                    "blockOwnerDeletion": True,
                }
            ],
        },
        "spec": {key: value for key, value in spec.items() if value is not None},
    }
    notice = Notice("CreatedWorkload", f"Created Workload: {owner.namespace}/{name}")
    return CreateWorkload(body, name="create", notices=(notice,))


def follow(case: Case, workload: Workload) -> Step | None:
    """Carry over the edits that change no quota. Sizes are never updated in place."""
    owner = case.owner
    patch: dict[str, Any] = {}
    spec: dict[str, Any] = {}
    # Kueue lets a Workload lose admission gates, and refuses the whole patch if it would gain one.
    gates = _gates(workload.gated_by)
    if (kept := [gate for gate in gates if gate in _gates(owner.gated_by)]) != gates:
        patch["metadata"] = {"annotations": {keys.ADMISSION_GATED_BY: ",".join(kept) or None}}
    if not workload.reserved and owner.queue != workload.queue:
        spec["queueName"] = owner.queue
    if not workload.reserved and scheduling_differs(owner, workload):
        spec["podSets"] = case.entries
    if _priority_differs(case, workload):
        priority = _priority(case)
        if isinstance(priority, dict):
            spec |= priority
        elif not (patch or spec):
            return priority
    if not (patch or spec):
        return None
    notice = Notice("UpdatedWorkload", f"Updated Workload: {workload.namespace}/{workload.name}")
    return PatchWorkload(workload, patch | {"spec": spec}, name="update", notices=(notice,))


def _gates(gated_by: str) -> list[str]:
    return [gate.strip() for gate in gated_by.split(",") if gate.strip()]


def _labels(case: Case) -> dict[str, str]:
    own = dig(case.obj, "metadata", "labels") or {}
    return {key: own[key] for key in case.seen.copied_labels if key in own} | {keys.JOB_UID: case.owner.uid}


def _annotations(case: Case) -> dict[str, str]:
    own = dig(case.obj, "metadata", "annotations") or {}
    copied = {key: value for key, value in own.items() if key.startswith(keys.PROVISIONING_PREFIX)}
    return copied | ({keys.ADMISSION_GATED_BY: case.owner.gated_by} if case.owner.gated_by else {})


def _priority_differs(case: Case, workload: Workload) -> bool:
    ref, wanted = workload.priority_ref, case.owner.priority_class
    held = ref.name if ref and ref.kind == _WORKLOAD_CLASS["kind"] else ""
    # While it is reserved, Kueue allows only a move from one WorkloadPriorityClass to another.
    return wanted != held and (not workload.reserved or bool(wanted and held))


def _priority(case: Case) -> dict[str, Any] | Step:
    references = case.seen.references
    if name := case.owner.priority_class:
        if name not in references.workload_priorities:
            return _missing(case, _WORKLOAD_CLASS["kind"], name, ReadReferences(workload_priority=name))
        return {
            "priority": references.workload_priorities[name],
            "priorityClassRef": _WORKLOAD_CLASS | {"name": name},
        }

    asked = (dig(entry, "template", "spec", "priorityClassName") for entry in case.entries)
    defaults = sorted(
        (each.value, name) for name, each in references.pod_priorities.items() if each.global_default
    )
    name = next(filter(None, asked), defaults[0][1] if defaults else "")
    if not name:
        return {"priority": 0, "priorityClassRef": None}
    if name not in references.pod_priorities:
        return _missing(case, _POD_CLASS["kind"], name, ReadReferences(pod_priority=name))
    return {
        "priority": references.pod_priorities[name].value,
        "priorityClassRef": _POD_CLASS | {"name": name},
    }


def _missing(case: Case, kind: str, name: str, confirm: ReadReferences) -> Step:
    if not case.seen.references.confirmed:
        return confirm
    return Stuck(f"{kind}NotFound", f"{kind} {name} does not exist. Create it, or name another in the job.")
