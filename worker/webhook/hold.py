"""Put an owner in its queue and keep its pods from starting."""

import secrets

from worker.api import keys
from worker.api.pointer import Op, assign, dig, put
from worker.unit.verdict import Verdict
from worker.webhook.change import Change
from worker.webhook.unlabelled import mark_of

DEFAULT_QUEUE = "default"
DEFAULT_PRIORITY_CLASS = "default"
_NAME_LETTERS = "bcdfghjklmnpqrstvwxz2456789"


def takes_default_queue(change: Change) -> bool:
    new = change.new
    placed = change.kind.declaration.hold.own_gate and dig(new.obj, "spec", "nodeName")  # It cannot wait.
    return change.old is None and not (new.queue or placed or new.owner.ignored)


def hold(change: Change, *, default_queue: bool = False, unlabelled: bool = False) -> Verdict:
    """`default_queue` says that the namespace has one, and that this owner may be put in it.

    `unlabelled` says that it is to be held even with no queue.
    """
    new = change.new
    verdict = Verdict(warnings=_wrong_label(change))
    if default_queue and takes_default_queue(change):
        labels = {change.kind.queue_label: DEFAULT_QUEUE, keys.UNLABELLED: None}
    elif unlabelled:
        labels = {keys.UNLABELLED: mark_of(change)}
    elif new.queue and new.queued:
        labels = {keys.UNLABELLED: None}
    else:
        return verdict
    verdict += Verdict(assign(new.obj, ["metadata", "labels"], labels))
    verdict += Verdict(_without_copied_records(change)) + _held(change) + _stamped(change)
    return verdict + change.kind.adapter.when_queued(new.obj)


def default_priority(change: Change) -> Verdict:
    return Verdict(
        assign(change.new.obj, ["metadata", "labels"], {keys.PRIORITY_CLASS: DEFAULT_PRIORITY_CLASS})
    )


def _held(change: Change) -> Verdict:
    """An owner that joins the queue by an update brings its own hold, or is refused."""
    old = change.queued_before
    if (change.old and not old) or change.moves_the_hold:
        return Verdict()
    return change.kind.hold_for(change.new.owner).amend(old.owner if old else None, change.new.owner)


def _stamped(change: Change) -> Verdict:
    finder, new = change.kind.finder, change.new
    if finder is None:
        return Verdict()
    if new.metadata.name or not finder.stamps_the_name:
        return finder.stamping(new.owner, new.metadata.name)
    # The API server would make the name only after this review.
    prefix = str(dig(new.obj, "metadata", "generateName") or "")[:58]
    name = prefix + "".join(secrets.choice(_NAME_LETTERS) for _ in range(5))
    return Verdict([put("/metadata/name", name)]) + finder.stamping(new.owner, name) if prefix else Verdict()


def _without_copied_records(change: Change) -> list[Op]:
    if change.queued_before:
        return []
    copied = change.new.records.keys() - change.rightful_records.keys()
    return assign(change.new.obj, ["metadata", "annotations"], dict.fromkeys(sorted(copied)))


def _wrong_label(change: Change) -> list[str]:
    right = change.kind.queue_label
    wrong = keys.GATED_QUEUE_NAME if right == keys.QUEUE_NAME else keys.QUEUE_NAME
    if wrong not in change.new.labels or (change.old and wrong in change.old.labels):
        return []
    return [f"the label {wrong} does not queue {change.kind.resource}. Use {right} in its place"]
