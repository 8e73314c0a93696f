"""A Workload's priority: from a WorkloadPriorityClass, else the pods' PriorityClass, else the default one."""

from typing import Any

from worker.api.workload import Workload
from worker.unit.steps import ReadReferences, Step, Stuck
from worker.unit.unit import Unit

_WORKLOAD_CLASS = {"group": "kueue.x-k8s.io", "kind": "WorkloadPriorityClass"}
_POD_CLASS = {"group": "scheduling.k8s.io", "kind": "PriorityClass"}


def fields(unit: Unit) -> dict[str, Any] | Step:
    """For the Workload's spec, or the step to take while the class is not known."""
    references = unit.seen.references
    if name := unit.owner.priority_class:
        if name not in references.workload_priorities:
            return _missing(unit, _WORKLOAD_CLASS["kind"], name, ReadReferences(workload_priority=name))
        return {
            "priority": references.workload_priorities[name],
            "priorityClassRef": _WORKLOAD_CLASS | {"name": name},
        }

    defaults = sorted(
        (each.value, name) for name, each in references.pod_priorities.items() if each.global_default
    )
    name = unit.owner.pod_priority_class or (defaults[0][1] if defaults else "")
    if not name:
        return {"priority": 0, "priorityClassRef": None}
    if name not in references.pod_priorities:
        return _missing(unit, _POD_CLASS["kind"], name, ReadReferences(pod_priority=name))
    return {
        "priority": references.pod_priorities[name].value,
        "priorityClassRef": _POD_CLASS | {"name": name},
    }


def differs(unit: Unit, workload: Workload) -> bool:
    """Whether the owner names another class. A new value, or a new default, is no edit of the owner."""
    owner, held = unit.owner, workload.priority_ref
    if owner.priority_class or owner.pod_priority_class:
        kind = (_WORKLOAD_CLASS if owner.priority_class else _POD_CLASS)["kind"]
        return held is None or (held.kind, held.name) != (
            kind,
            owner.priority_class or owner.pod_priority_class,
        )
    if held and held.kind == _POD_CLASS["kind"]:
        known = unit.seen.references.pod_priorities.get(held.name)
        return known is not None and not known.global_default
    return held is not None


def can_follow(unit: Unit, workload: Workload) -> bool:
    """While it has quota, Kueue allows only a move from one WorkloadPriorityClass to another."""
    held = workload.priority_ref
    movable = held is not None and held.kind == _WORKLOAD_CLASS["kind"] and bool(unit.owner.priority_class)
    return movable or not workload.holds_quota


def _missing(unit: Unit, kind: str, name: str, confirm: ReadReferences) -> Step:
    if not unit.seen.references.confirmed:
        return confirm
    return Stuck(f"{kind}NotFound", f"{kind} {name} does not exist. Create it, or name another in the job.")
