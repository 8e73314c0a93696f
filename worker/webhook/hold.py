"""Put an owner in its queue and keep its pods from starting."""

from msgspec.structs import replace

from worker.api import keys
from worker.api.placement import placement_of
from worker.api.pointer import Op, assign
from worker.kinds.edits import assign_if_maps, if_maps
from worker.unit.site import with_parents
from worker.unit.verdict import Verdict
from worker.webhook.change import Change, Version

DEFAULT_QUEUE = "default"


def takes_default_queue(change: Change) -> bool:
    return change.old is None and not change.new.queue and not change.new.owner.ignored


def hold(change: Change, *, default_queue: bool = False) -> Verdict:
    """`default_queue` says that the namespace has one, and that this owner may be put in it."""
    new = change.new
    verdict = Verdict(warnings=_wrong_label(change))
    if default_queue and takes_default_queue(change):
        verdict += Verdict(assign(new.obj, ["metadata", "labels"], {change.kind.queue_label: DEFAULT_QUEUE}))
    elif not new.queued:
        return verdict
    verdict += Verdict(_without_copied_records(change)) + Verdict(_held(change))
    return verdict + change.kind.adapter.when_queued(new.obj)


def _held(change: Change) -> list[Op]:
    """An update that drops the hold is left for validation to refuse, and not undone in silence."""
    new, path = change.new, change.kind.suspend_path
    if not change.kind.gated:
        return [] if change.old else assign_if_maps(new.obj, path[:-1], {path[-1]: True})
    if change.old is None:
        return _gates(new, set(new.gates))
    before = change.queued_before
    return _gates(new, new.gates.keys() - before.gates.keys()) if before and before.gates else []


def _gates(version: Version, pod_sets: set[str]) -> list[Op]:
    ops = []
    for draft in version.drafts:
        if draft.name in pod_sets and not version.gates[draft.name]:
            placement = placement_of(draft.template)
            # Gates cannot be added to a pod later, and Kueue's is the only way to apply a topology.
            asks_topology = any(key.startswith(keys.KUEUE + "podset-") for key in placement.annotations)
            added = (keys.ADMISSION_GATE, keys.TOPOLOGY_GATE) if asks_topology else (keys.ADMISSION_GATE,)
            gated = replace(placement, gates=tuple(dict.fromkeys((*placement.gates, *added))))
            ops += draft.site.writes(placement, gated)
    return with_parents((draft.site for draft in version.drafts), if_maps(version.obj, ops))


def _without_copied_records(change: Change) -> list[Op]:
    if change.queued_before:
        return []
    copied = change.new.records.keys() - change.rightful_records.keys()
    return assign(change.new.obj, ["metadata", "annotations"], dict.fromkeys(sorted(copied)))


def _wrong_label(change: Change) -> list[str]:
    right = change.kind.queue_label
    wrong = keys.QUEUE_NAME if change.kind.gated else keys.GATED_QUEUE_NAME
    if wrong not in change.new.labels or (change.old and wrong in change.old.labels):
        return []
    return [f"the label {wrong} does not queue {change.kind.resource}. Use {right} in its place"]
