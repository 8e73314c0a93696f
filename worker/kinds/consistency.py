"""What a declaration's fields ask of each other. Each fault is a ValueError that begins with the field."""

import msgspec

from worker.holds import HOLDS
from worker.kinds.adapters import ADAPTERS
from worker.kinds.declaration import Declaration
from worker.unit.unit import Hold


def hold_of(declaration: Declaration) -> Hold:
    given = msgspec.to_builtins(declaration.hold)
    holds = [make(given[name]) for name, make in HOLDS.items() if given.get(name, False) is not False]
    if len(holds) != 1:
        *others, last = HOLDS
        raise ValueError(f"hold: give one of {', '.join(others)} and {last}")
    return holds[0]


def check_consistency(declaration: Declaration, hold: Hold) -> None:
    if declaration.adapter is not None and declaration.adapter not in ADAPTERS:
        raise ValueError(f"adapter: {declaration.adapter!r} is none of {', '.join(ADAPTERS)}")
    _check_pod_sets(declaration)
    _check_pods(declaration, hold)
    _check_places(declaration, hold)
    if declaration.managed_by and (hold.writes_pods or declaration.ready is None):
        raise ValueError(
            "managedBy: a job that runs elsewhere has no pods here. Give ready, and hold it by a field"
        )


def has_one_pod_set(declaration: Declaration) -> bool:
    rules = declaration.pod_sets
    return len(rules) == 1 and not (rules[0].for_each or rules[0].wrapped)


def _check_pod_sets(declaration: Declaration) -> None:
    rules = declaration.pod_sets
    if declaration.adapter and (wanted := ADAPTERS[declaration.adapter].declared_pod_sets) is not None:
        if len(rules) != wanted or any(rule.for_each or rule.when is not True for rule in rules):
            raise ValueError(
                f"podSets: the adapter {declaration.adapter} takes {wanted}, with no forEach and no when"
            )
    elif not (rules or (declaration.hold.pod_gate and declaration.hold.pod_gate.workload == "each")):
        raise ValueError("podSets: give at least one")
    names = [rule.name.lower() for rule in rules if rule.name and rule.when is True]
    if len(set(names)) < len(names):
        raise ValueError("podSets: two have the same name")


def _check_places(declaration: Declaration, hold: Hold) -> None:
    write_at, rules = declaration.write_at, declaration.pod_sets
    if declaration.refers_to and not write_at:
        raise ValueError("writeAt: give it with refersTo, since Usher writes only to the job")
    if write_at is None:
        return
    if hold.writes_pods:
        raise ValueError("writeAt: under a gate, the admission goes into the pods. Hold it by a field")
    if declaration.pods and declaration.pods.stamp is True:
        raise ValueError("pods.stamp: with writeAt, give the paths of the labels to stamp")
    in_item = write_at.path.startswith("item.")
    if in_item and (declaration.refers_to or not all(rule.for_each for rule in rules)):
        raise ValueError("writeAt.path: `item.` needs forEach in every pod set, and no refersTo")
    apart = "$" in write_at.path or (in_item and len(rules) == 1 and not rules[0].wrapped)
    if not (apart or has_one_pod_set(declaration)):
        raise ValueError("writeAt.path: each pod set needs a place of its own. Use $name or $index")


def _check_pods(declaration: Declaration, hold: Hold) -> None:
    pods, pod_gate = declaration.pods, declaration.hold.pod_gate
    if (declaration.resource == "pods") != declaration.hold.own_gate:
        raise ValueError("hold.ownGate: it is the hold of the resource pods, and of no other")
    if pods is None:
        if hold.writes_pods and not declaration.hold.own_gate:
            raise ValueError("pods: a kind that is held by a gate must say how its pods are found")
        if declaration.active is None or declaration.ready is None:
            missing = "active" if declaration.active is None else "ready"
            raise ValueError(f"{missing}: give an expression, or `pods` so that the pods can tell")
        return
    if not (pods.owner_label or pods.stamp or pods.labels):
        raise ValueError("pods: give ownerLabel, stamp, or labels that its pods have")
    if (pods.revision is None) != (pods.revision_label is None):
        raise ValueError("pods.revision: give it together with pods.revisionLabel")
    if pods.stamp is True and not (declaration.pod_sets or declaration.adapter):
        raise ValueError("pods.stamp: with no podSets, give the paths of the labels to stamp")
    if pod_gate and (pod_gate.workload == "group") != (pod_gate.group_from is not None):
        raise ValueError("hold.podGate.groupFrom: give it for the workload group, and for no other")
    if pod_gate and pod_gate.workload == "each":
        return
    told = pods.pod_set_label or pods.pod_set_from or pods.stamp is True or has_one_pod_set(declaration)
    if not told and (hold.writes_pods or declaration.ready is None):
        raise ValueError("pods.podSetLabel: it is needed to tell which pod set a pod is in")
