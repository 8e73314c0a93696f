"""What a declaration's fields ask of each other. Each fault is a ValueError that begins with the field."""

from worker.kinds.adapters import ADAPTERS
from worker.kinds.declaration import Declaration


def check_consistency(declaration: Declaration) -> None:
    if (declaration.hold.suspend is None) == (declaration.hold.gate is False):
        raise ValueError("hold: give one of suspend and gate")
    if declaration.adapter is not None and declaration.adapter not in ADAPTERS:
        raise ValueError(f"adapter: {declaration.adapter!r} is none of {', '.join(ADAPTERS)}")
    _check_pod_sets(declaration)
    _check_pods(declaration)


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


def _check_pods(declaration: Declaration) -> None:
    pods, gated = declaration.pods, declaration.hold.suspend is None
    if pods is None:
        if gated:
            raise ValueError("pods: a kind that is held by a gate must say how its pods are found")
        if declaration.active is None or declaration.ready is None:
            missing = "active" if declaration.active is None else "ready"
            raise ValueError(f"{missing}: give an expression, or `pods` so that the pods can tell")
        return
    one_set = len(declaration.pod_sets) == 1 and not declaration.pod_sets[0].for_each
    if not (pods.pod_set_label or one_set) and (gated or declaration.ready is None):
        raise ValueError("pods.podSetLabel: it is needed to tell which pod set a pod is in")
