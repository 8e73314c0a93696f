"""The writes that would jump the queue, and that only a trusted user may make."""

from collections.abc import Iterator

from worker.api import keys
from worker.holds.templates import conflicts
from worker.kinds.elastic import is_elastic
from worker.podset.problems import clash
from worker.unit.owner import Owner
from worker.webhook.change import Change, Version
from worker.webhook.fixed import edited_fixed_paths
from worker.webhook.flaws import admission_gates
from worker.webhook.hold import DEFAULT_QUEUE

_STOP_FIRST = "Stop it first, by setting spec.active to false on its Workload"


def trespasses(change: Change, *, leaves: bool, default_queue: bool) -> Iterator[str]:
    """`leaves` says that the owner is no longer Usher's to queue after this write."""
    yield from _records(change)
    old, new, hold = change.queued_before, change.new, change.kind.hold
    if old is None:
        yield from filter(None, [hold.refuses_to_join(change.old.owner if change.old else None, new.owner)])
    elif leaves:
        yield from filter(None, [_leaving(old, new, default_queue)])
    else:
        yield from filter(None, [hold.lifted(old.owner, new.owner)])
        yield from _kueue_metadata(old, new)
        if old.running:
            yield from _while_running(old, new)
            yield from _beyond_the_admission(old.owner, new.owner)


def _records(change: Change) -> Iterator[str]:
    edited = {key for key, _ in change.new.records.items() ^ change.rightful_records.items()}
    if edited:
        yield (
            f"only Usher writes the annotations {', '.join(sorted(edited))}. "
            "Leave them as they are: use kubectl apply or edit, not replace"
        )


def _leaving(old: Version, new: Version, default_queue: bool) -> str:
    if default_queue:
        label = old.kind.queue_label
        return f"it must stay queued where the LocalQueue {DEFAULT_QUEUE} exists. Keep the label {label}"
    return "" if old.owner.outcome else old.kind.hold.refuses_to_leave(old.owner, new.owner)


def _kueue_metadata(old: Version, new: Version) -> Iterator[str]:
    if old.owner.priority_class and not new.owner.priority_class:
        yield f"the label {keys.PRIORITY_CLASS} cannot be removed. Name another class instead"
    if set(admission_gates(new)) - set(admission_gates(old)):
        yield f"{keys.ADMISSION_GATED_BY} can only lose entries. To add one, create the job again"


def _while_running(old: Version, new: Version) -> Iterator[str]:
    fixed = [old.kind.queue_label, keys.MAX_EXEC_SECONDS]
    if old.owner.pods:  # Its group would no longer find it, and give its quota away.
        fixed.append(keys.POD_GROUP)
    if not old.owner.priority_class:
        fixed.append(keys.PRIORITY_CLASS)
    for label in fixed:
        if old.labels.get(label) != new.labels.get(label):
            yield f"the label {label} cannot change while the job runs. {_STOP_FIRST}"
    if is_elastic(old.obj) != is_elastic(new.obj):
        yield f"the annotation {keys.ELASTIC_JOB} cannot change while the job runs. {_STOP_FIRST}"
    if old.owner.prebuilt != new.owner.prebuilt:
        yield f"{keys.PREBUILT_WORKLOAD} cannot change while the job runs. {_STOP_FIRST}"
    for path in edited_fixed_paths(old, new):
        yield f"{path} cannot change while it runs, as its quota would not cover that. {_STOP_FIRST}"
    if _partial_admission(old) and new.drafts and _partial_admission(old) != _partial_admission(new):
        yield f"its parallelism is Kueue's to set while it runs under partial admission. {_STOP_FIRST}"


def _partial_admission(version: Version) -> list[tuple[int, tuple[str, ...]]]:
    return [(draft.count, draft.site.count_pointers) for draft in version.drafts if draft.min_count]


def _beyond_the_admission(old: Owner, new: Owner) -> Iterator[str]:
    """The edits that could take effect only under another admission."""
    if not new.priority_class and new.pod_sets and old.pod_priority_class != new.pod_priority_class:
        yield f"its priority class cannot change while it runs. {_STOP_FIRST}"
    before = {pod_set.name: pod_set for pod_set in old.pod_sets}
    for pod_set in new.pod_sets:
        was = before.get(pod_set.name, pod_set)
        if was.topology != pod_set.topology and (was.asks_topology or pod_set.asks_topology):
            yield f"the topology of pod set {pod_set.name} cannot change while it runs. {_STOP_FIRST}"
    if (applied := old.applied) and not applied.restored:
        known = conflicts(old, applied)
        for conflict in conflicts(new, applied):
            if conflict not in known:
                yield f"{clash(conflict)}. {_STOP_FIRST}"
