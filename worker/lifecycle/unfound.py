"""A job that may run, and of which its declaration finds no pod. It calls for a warning, and for no step."""

from collections.abc import Sequence

from worker.kinds.kind import Kind
from worker.unit.owner import Owner
from worker.unit.pod import Pod
from worker.unit.steps import Notice, Reason, Wait
from worker.unit.unit import Observed

PATIENCE_SECONDS = 300


def warning(kind: Kind, seen: Observed, step: Wait, snapshots: Sequence[Pod]) -> Notice | None:
    """To be given if it lasts. A live read leaves out the pods that have exited, which `snapshots` have."""
    owner = seen.owner
    if not (owner and kind.finder and kind.follows_every_pod) or kind.by_pod or owner.dispatched:
        return None
    if step.reason not in (Reason.RUNNING, Reason.NO_PODS_YET) or not wants_pods(owner):
        return None
    if any(pod.owner == owner.uid for pod in seen.pods) or any(pod.exited for pod in snapshots):
        return None
    labels = kind.finder.selector(owner.name) or kind.finder.selector()
    message = (
        f"It has quota, and for {PATIENCE_SECONDS // 60} minutes Usher has found no pod of its own with the "
        f"labels {labels}. If it has pods, mend `pods` in the declaration of {kind.resource}: "
        "`usher doctor` says more. If not, see why its operator makes none."
    )
    return Notice("NoPodsFound", message, warning=True)


def wants_pods(owner: Owner) -> bool:
    return any(owner.remaining.get(each.name, each.count) for each in owner.pod_sets)
