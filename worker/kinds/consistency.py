"""What a declaration's fields ask of each other. Each fault is a ValueError that begins with the field."""

from worker.holds import HOLDS
from worker.kinds.adapters import ADAPTERS
from worker.kinds.declaration import Declaration
from worker.unit.unit import Hold


def hold_of(declaration: Declaration) -> Hold:
    given = [HOLDS[name](value) for name in HOLDS if (value := getattr(declaration.hold, name))]
    if len(given) != 1:
        raise ValueError(f"hold: give one of {' and '.join(HOLDS)}")
    return given[0]


def check_consistency(declaration: Declaration, hold: Hold) -> None:
    if declaration.adapter is not None and declaration.adapter not in ADAPTERS:
        raise ValueError(f"adapter: {declaration.adapter!r} is none of {', '.join(ADAPTERS)}")
    _check_pod_sets(declaration)
    _check_pods(declaration, hold)


def has_one_pod_set(declaration: Declaration) -> bool:
    return len(declaration.pod_sets) == 1 and not declaration.pod_sets[0].for_each


def _check_pod_sets(declaration: Declaration) -> None:
    rules = declaration.pod_sets
    if declaration.adapter:
        wanted = ADAPTERS[declaration.adapter].declared_pod_sets
        if len(rules) != wanted or any(rule.for_each or rule.when is not True for rule in rules):
            raise ValueError(
                f"podSets: the adapter {declaration.adapter} takes {wanted}, with no forEach and no when"
            )
    elif not rules:
        raise ValueError("podSets: give at least one")
    names = [rule.name.lower() for rule in rules if rule.name and rule.when is True]
    if len(set(names)) < len(names):
        raise ValueError("podSets: two have the same name")


def _check_pods(declaration: Declaration, hold: Hold) -> None:
    pods = declaration.pods
    if pods is None:
        if hold.writes_pods:
            raise ValueError("pods: a kind that is held by a gate must say how its pods are found")
        if declaration.active is None or declaration.ready is None:
            missing = "active" if declaration.active is None else "ready"
            raise ValueError(f"{missing}: give an expression, or `pods` so that the pods can tell")
        return
    if not (pods.pod_set_label or has_one_pod_set(declaration)) and (
        hold.writes_pods or declaration.ready is None
    ):
        raise ValueError("pods.podSetLabel: it is needed to tell which pod set a pod is in")
