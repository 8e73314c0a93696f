"""What Kueue's scheduler writes to a Workload's status, as pure functions from Workload to new status."""

from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from worker.errors import UsherError

Object = dict[str, Any]
# For one pod set: a flavor for all its resources, or a flavor by resource.
PodSetFlavors = str | Mapping[str, str]
# One flavor for all pod sets, or flavors by pod set.
Flavors = str | Mapping[str, PodSetFlavors]

CLUSTER_QUEUE = "cluster-queue"
NO_FLAVORS: Flavors = {}

_ONE_NODE = {"domainCount": 1, "valuesPerLevel": [{"universal": "node-1"}]}


class NotSchedulable(UsherError):
    """Kueue would give this Workload no quota."""


def condition(workload: Object, kind: str) -> Object:
    """Empty if there is none."""
    conditions = workload.get("status", {}).get("conditions", ())
    return next((entry for entry in conditions if entry["type"] == kind), {})


def is_true(workload: Object, kind: str) -> bool:
    return condition(workload, kind).get("status") == "True"


def reserved(
    workload: Object,
    flavors: Flavors = NO_FLAVORS,
    *,
    checks: Collection[str] = (),
    counts: Mapping[str, int] = {},
    topology: bool = False,
    cluster_queue: str = CLUSTER_QUEUE,
) -> Object:
    """Quota is reserved, and the checks are pending."""
    _require_schedulable(workload)
    if is_true(workload, "QuotaReserved"):
        raise NotSchedulable(f"Workload {workload['metadata']['name']} already holds quota")
    changes = [("QuotaReserved", True, "QuotaReserved", f"Quota reserved in ClusterQueue {cluster_queue}")]
    changes += [
        (kind, False, "QuotaReserved", f"Previously: {condition(workload, kind)['message']}")
        for kind in ("Evicted", "Preempted")
        if is_true(workload, kind)
    ]
    assignments = [_assignment(each, flavors, counts, topology) for each in workload["spec"]["podSets"]]
    return {
        **_with_conditions(workload, changes),
        "admission": {"clusterQueue": cluster_queue, "podSetAssignments": assignments},
        "admissionChecks": [_check(name, "Pending") for name in checks],
    }


def admitted(
    workload: Object,
    flavors: Flavors = NO_FLAVORS,
    *,
    checks: Mapping[str, Sequence[Object]] = {},
    **reservation: Any,
) -> Object:
    """Admitted, with each of `checks` ready with its podSetUpdates. Reserves quota first, if need be."""
    _require_schedulable(workload)
    if not is_true(workload, "QuotaReserved"):
        workload = {**workload, "status": reserved(workload, flavors, **reservation)}
    pending = {check["name"]: () for check in workload["status"].get("admissionChecks", ())}
    return {
        **_with_conditions(workload, [("Admitted", True, "Admitted", "The workload is admitted")]),
        "admissionChecks": [
            _check(name, "Ready", updates) for name, updates in {**pending, **checks}.items()
        ],
    }


def evicted(workload: Object, reason: str = "Preempted", message: str = "") -> Object:
    """The admission stays: releasing it is the integration's work."""
    message = message or f"Evicted by the stand-in scheduler: {reason}"
    changes = [("Evicted", True, reason, message)]
    if reason == "Preempted":
        changes.append(("Preempted", True, "InClusterQueue", message))
    checks = workload.get("status", {}).get("admissionChecks", ())
    return {
        **_with_conditions(workload, changes),
        "admissionChecks": [_check(check["name"], "Pending") for check in checks],
    }


def _require_schedulable(workload: Object) -> None:
    obstacles = {
        "is finished": is_true(workload, "Finished"),
        "is being deleted": "deletionTimestamp" in workload["metadata"],
        "is deactivated": workload["spec"].get("active") is False,
        "has not released its quota": is_true(workload, "Evicted") and is_true(workload, "QuotaReserved"),
    }
    for obstacle, applies in obstacles.items():
        if applies:
            raise NotSchedulable(f"Workload {workload['metadata']['name']} {obstacle}")


def _assignment(pod_set: Object, flavors: Flavors, counts: Mapping[str, int], topology: bool) -> Object:
    name = pod_set["name"]
    count = counts.get(name, pod_set.get("count", 1))
    chosen = flavors if isinstance(flavors, str) else flavors.get(name, {})
    by_resource = dict.fromkeys(_resources(pod_set), chosen) if isinstance(chosen, str) else dict(chosen)
    assignment = {"name": name, "count": count, "flavors": by_resource}
    if topology:
        slices = [{**_ONE_NODE, "podCounts": {"universal": count}}]
        assignment["topologyAssignment"] = {"levels": ["kubernetes.io/hostname"], "slices": slices}
    return assignment


def _resources(pod_set: Object) -> list[str]:
    containers = pod_set["template"]["spec"]["containers"]
    asked = [name for each in containers for name in each.get("resources", {}).get("requests", ())]
    return asked or ["cpu"]


def _check(name: str, state: str, updates: Sequence[Object] = ()) -> Object:
    check = {"name": name, "state": state, "message": "", "lastTransitionTime": now()}
    return {**check, "podSetUpdates": list(updates)} if updates else check


def _with_conditions(workload: Object, changes: Sequence[tuple[str, bool, str, str]]) -> Object:
    status = workload.get("status", {})
    conditions = {entry["type"]: entry for entry in status.get("conditions", ())}
    for kind, holds, reason, message in changes:
        old = conditions.get(kind, {})
        conditions[kind] = {
            "type": kind,
            "status": str(holds),
            "reason": reason,
            "message": message,
            "observedGeneration": workload["metadata"].get("generation", 1),
            "lastTransitionTime": old["lastTransitionTime"] if old.get("status") == str(holds) else now(),
        }
    return {**status, "conditions": list(conditions.values())}


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
