"""What the lifecycle asks of either hold."""

from collections import Counter

from worker.lifecycle import gate, suspend
from worker.lifecycle.observed import Case
from worker.unit.steps import Notice, Step, Wait


def stop(case: Case, why: str) -> Step | None:
    """The next step towards an owner that is held and restored, or None if it is."""
    hold = gate if case.seen.kind.gated else suspend
    step: Step | None = hold.stop(case, Notice("Stopped", why))
    return step


def quiesce(case: Case, why: str) -> Step | None:
    """As `stop`, and None only once no pod is active either."""
    return stop(case, why) or (Wait("pods stopping", recheck=True) if active(case) else None)


def active(case: Case) -> bool:
    if case.seen.kind.gated:
        return case.owner.active or bool(gate.seated(case))
    return case.owner.active or any(not pod.exited for pod in case.seen.pods)


def ready(case: Case) -> bool:
    owner = case.owner
    if owner.ready is not None:
        return owner.ready
    counts = Counter(gate.set_index(case, pod) for pod in case.seen.pods if pod.ready and not pod.exited)
    return all(counts[index] >= owner.needed[pod_set.name] for index, pod_set in enumerate(owner.pod_sets))
