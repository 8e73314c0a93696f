"""The mark on an owner that is held with no queue label."""

from worker.api import keys
from worker.api.pointer import assign
from worker.unit.verdict import Verdict
from worker.webhook.change import Change


def takes_the_mark(change: Change) -> bool:
    """Unless it descends from another job. A held one keeps it, or gets it as it loses its label."""
    new, controller = change.new, change.new.metadata.controller
    if new.queue or not change.kind.unlabelled.covers(new.metadata.namespace) or new.owner.ignored:
        return False
    if change.old:
        return change.queued_before is not None
    # A node's agents have no job to label, and a node that waits for them can run nothing.
    return not (controller and (controller.group, controller.kind) == ("apps", "DaemonSet"))


def mark_of(change: Change) -> str:
    if change.old:
        return change.old.owner.mark or keys.HELD
    new = change.new.owner  # It may be a copy of a held job, or be under review for the second time.
    return keys.HELD_BY_USER if new.suspended and new.mark != keys.HELD else keys.HELD


def without_copied_mark(change: Change) -> Verdict:
    """Operators copy a job's labels to its children."""
    new = change.new
    if change.old or new.queue:
        return Verdict()
    return Verdict(assign(new.obj, ["metadata", "labels"], {keys.UNLABELLED: None}))
