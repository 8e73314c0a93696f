"""Kubeflow's `spec.nodeSelector`, which the operator refuses beside a role's.

A flavor goes in the roles' selectors, so the first start moves the shared one into both, as Kueue does.
"""

from collections.abc import Iterable
from typing import Any

from worker.api import keys
from worker.api.podset import PodSet
from worker.api.pointer import Op, dig, put, remove
from worker.kinds.spark.sizing import ROLES
from worker.unit.annotations import ANNOTATIONS, Applied, decode_applied
from worker.unit.site import without

Object = dict[str, Any]

_SHARED = "/spec/nodeSelector"


def to_move(app: Object) -> dict[str, str] | None:
    return None if _in_a_role(app) else dig(app, "spec", "nodeSelector")


def moving(app: Object, pod_sets: Iterable[PodSet]) -> list[Op]:
    """Each key takes the value that the role's pods get now, which `sparkConf` may have overridden."""
    if (shared := to_move(app)) is None:
        return []
    moves = (
        put(f"/spec/{each.name}/nodeSelector", _shared_part(each, shared)) for each in pod_sets if shared
    )
    return [remove(_SHARED), *moves]


def without_repeat(new: Object, old: Object | None) -> list[Op]:
    """An apply of the unchanged manifest brings the shared selector back, and must change nothing."""
    if old is None or not _in_a_role(new) or (shared := dig(new, "spec", "nodeSelector")) is None:
        return []
    applied = decode_applied(dig(old, *ANNOTATIONS, keys.APPLIED))
    return [remove(_SHARED)] if applied and all(_is_own(shared, new, role, applied) for role in ROLES) else []


def flaws(app: Object) -> list[str]:
    if dig(app, "spec", "nodeSelector") is None or not _in_a_role(app):
        return []
    return [
        "the operator refuses spec.nodeSelector beside a role's, and a start moves it into both roles. "
        "Write it as spec.driver.nodeSelector and spec.executor.nodeSelector"
    ]


def _shared_part(pod_set: PodSet, shared: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in pod_set.placement.node_selector.items() if key in shared}


def _in_a_role(app: Object) -> bool:
    return any(dig(app, "spec", role, "nodeSelector") is not None for role in ROLES)


def _is_own(shared: object, app: Object, role: str, applied: Applied) -> bool:
    """Whether it is the role's selector, but for the flavor's keys."""
    selector = dig(app, "spec", role, "nodeSelector") or {}
    given = None if applied.restored else applied.pod_sets.get(role)
    added = (given.info - given.own).node_selector if given else {}
    return isinstance(selector, dict) and without(selector, added) == shared
