"""The verdict on a write to an owner. A write is refused only for what it changes."""

from worker.kinds.declaration import GateForm
from worker.kinds.expression import ExpressionError
from worker.unit.verdict import Verdict
from worker.webhook import unheeded
from worker.webhook.change import Change, Version
from worker.webhook.flaws import flaws
from worker.webhook.guards import trespasses


def validate(change: Change, *, becomes_child: bool = False, default_queue: bool = False) -> Verdict:
    """`becomes_child` says that this write gives it a queued owner for a controller."""
    old, new = change.queued_before, change.new
    queued = new.queued and not becomes_child
    if not (queued or old) or change.moves_the_hold:
        return Verdict()
    refusals = (
        [] if change.trusted else list(trespasses(change, leaves=not queued, default_queue=default_queue))
    )
    if not queued:
        return Verdict(refusals=refusals)
    refusals = refusals or _fresh(flaws(new), flaws(old) if old else []) or _frozen_resize(old, new)
    warnings = [] if refusals else _fresh(_warnings(new), _warnings(old) if old else [])
    return Verdict(refusals=refusals, warnings=warnings)


def _fresh(now: list[str], before: list[str]) -> list[str]:
    return [each for each in now if each not in before]


def _frozen_resize(old: Version | None, new: Version) -> list[str]:
    if not (old and _sizes(old)):
        return []
    gate = new.kind.declaration.hold.gate
    if (
        isinstance(gate, GateForm)
        and gate.frozen
        and (_sizes(old), _counts(old)) != (_sizes(new), _counts(new))
    ):
        return [
            "its operator reads counts and resources only once, so the edit would change its quota "
            "and not its pods. Delete it and create it again"
        ]
    # Seats can make its pods fewer, but not more, and not of another size.
    more = any(after > before for before, after in zip(_counts(old), _counts(new), strict=False))
    if new.kind.adapter.pods_are_made(old.obj) and (more or _sizes(old) != _sizes(new)):
        return [
            "its operator has read its resources already, so the edit would change its quota "
            "and not its pods. Delete it and create it again"
        ]
    return []


def _sizes(version: Version) -> list[tuple[str, str]]:
    return [(pod_set.name, pod_set.size) for pod_set in version.owner.pod_sets]


def _counts(version: Version) -> list[int]:
    return [pod_set.count for pod_set in version.owner.pod_sets]


def _warnings(version: Version) -> list[str]:
    if version.owner.fault:
        return [f"it will not start while {version.owner.fault}"]
    try:
        return [*version.kind.warnings(version.obj), *unheeded.warnings(version)]
    except ExpressionError as error:
        return [f"the declaration of {version.kind.resource} failed on it ({error})"]
