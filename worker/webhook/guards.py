"""The writes that would jump the queue, and that only a trusted user may make."""

from collections.abc import Iterator

from worker.api import keys
from worker.webhook.change import Change, Version
from worker.webhook.flaws import admission_gates
from worker.webhook.hold import DEFAULT_QUEUE

_STOP_FIRST = "Stop it first, by setting spec.active to false on its Workload"


def trespasses(change: Change, *, leaves: bool, default_queue: bool) -> Iterator[str]:
    """`leaves` says that the owner is no longer Usher's to queue after this write."""
    yield from _records(change)
    old, new = change.queued_before, change.new
    if old is None:
        yield from _joining(change)
    elif leaves:
        yield from _leaving(old, new, default_queue)
    else:
        yield from _unheld(old, new)
        yield from _kueue_metadata(old, new)
        if not (old.waiting or old.owner.outcome):
            yield from _while_running(old, new)


def _records(change: Change) -> Iterator[str]:
    edited = {key for key, _ in change.new.records.items() ^ change.rightful_records.items()}
    if edited:
        yield (
            f"only Usher writes the annotations {', '.join(sorted(edited))}. "
            "Leave them as they are: use kubectl apply or edit, not replace"
        )


def _joining(change: Change) -> Iterator[str]:
    old, new, label = change.old, change.new, change.kind.queue_label
    if change.kind.gated:
        # Gates that come with the label are too late for the pods that exist.
        if (old and not old.waiting) or not all(new.gates.values()):
            yield f"its pods lack the gate {keys.ADMISSION_GATE}. Create it again with the label {label}"
    elif not (new.waiting or (old and old.owner.outcome)):
        yield f"it would run without quota. Set {_suspend(new)} to true along with the label {label}"


def _leaving(old: Version, new: Version, default_queue: bool) -> Iterator[str]:
    label = old.kind.queue_label
    if default_queue:
        yield f"it must stay queued where the LocalQueue {DEFAULT_QUEUE} exists. Keep the label {label}"
    elif old.owner.outcome:
        return
    elif old.kind.gated:
        if any(old.gates.values()):
            yield f"its pods would stay gated for ever. Keep the label {label}, or create it again"
    elif not old.waiting:
        yield f"it cannot leave its queue while it runs. {_STOP_FIRST}, or keep the label {label}"
    else:
        yield from _unheld(old, new)


def _unheld(old: Version, new: Version) -> Iterator[str]:
    if old.owner.suspended and not new.owner.suspended:
        yield (
            f"only Usher may unsuspend it, once Kueue admits it. Leave {_suspend(old)} at true: "
            "take the field out of the manifest that you apply, and do not use kubectl replace"
        )
    if ungated := new.ungated_since(old):
        yield (
            f"only Usher may remove the scheduling gate {keys.ADMISSION_GATE}. Keep it in the "
            f"schedulingGates of {', '.join(ungated)}, and list it in your manifest if that replaces them"
        )


def _kueue_metadata(old: Version, new: Version) -> Iterator[str]:
    if old.owner.priority_class and not new.owner.priority_class:
        yield f"the label {keys.PRIORITY_CLASS} cannot be removed. Name another class instead"
    if set(admission_gates(new)) - set(admission_gates(old)):
        yield f"{keys.ADMISSION_GATED_BY} can only lose entries. To add one, create the job again"


def _while_running(old: Version, new: Version) -> Iterator[str]:
    fixed = [old.kind.queue_label, keys.MAX_EXEC_SECONDS]
    if not old.owner.priority_class:
        fixed.append(keys.PRIORITY_CLASS)
    for label in fixed:
        if old.labels.get(label) != new.labels.get(label):
            yield f"the label {label} cannot change while the job runs. {_STOP_FIRST}"
    if _partial_admission(old) and new.drafts and _partial_admission(old) != _partial_admission(new):
        yield f"its parallelism is Kueue's to set while it runs under partial admission. {_STOP_FIRST}"


def _partial_admission(version: Version) -> list[tuple[int, tuple[str, ...]]]:
    return [(draft.count, draft.site.count_pointers) for draft in version.drafts if draft.min_count]


def _suspend(version: Version) -> str:
    return ".".join(version.kind.suspend_path)
