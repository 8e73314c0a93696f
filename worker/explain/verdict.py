"""The opening sentence: where a job stands, why, and what to do. The first rule that applies wins."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from worker.api import keys
from worker.api.workload import Condition, Workload
from worker.explain.facts import Facts, has_queue_label
from worker.explain.merge import Merge, case_of
from worker.lifecycle.status import failed_to_start
from worker.podset.problems import MissingFlavor, Problem, describe

# What most needs a person comes first.
State = Literal[
    "failed",
    "stuck",
    "evicted",
    "deactivated",
    "waiting-for-checks",
    "waiting-for-quota",
    "starting",
    "running",
    "finished",
    "no-workload",
    "not-queued",
]
Tone = Literal["bad", "wait", "good", "plain"]

TONES: dict[State, Tone] = {
    "failed": "bad",
    "stuck": "bad",
    "evicted": "wait",
    "deactivated": "wait",
    "waiting-for-checks": "wait",
    "waiting-for-quota": "wait",
    "starting": "good",
    "running": "good",
    "finished": "plain",
    "no-workload": "wait",
    "not-queued": "plain",
}


class Verdict(NamedTuple):
    state: State
    predicate: str  # A sentence, but for its subject.
    advice: str = ""  # What only the job and its flavors can show to be lacking. The list leaves it out.


def with_workload(facts: Facts, workload: Workload, merge: Merge) -> Verdict:
    if finished := workload.holding("Finished"):
        return (
            _unstarted(facts, finished.message, merge.problems)
            if failed_to_start(workload)
            else _finished(finished)
        )
    if facts.owner and facts.owner.outcome:
        return _finished(Condition("Finished", "True", facts.owner.outcome))
    if (case := case_of(facts, [workload])) and case.owner.fault:
        return _unreadable(case.owner.fault)
    if workload.deleting:
        return Verdict("evicted", "is held while its Workload is being deleted.")
    if not workload.active:
        return _deactivated(workload)
    if evicted := workload.holding("Evicted"):
        return _evicted(workload, evicted)
    if workload.admitted:
        return _admitted(facts, workload, merge)
    waiting = _reserved(workload) if workload.reserved else _pending(workload)
    ahead = f" Once admitted it would not start: {describe(merge.problems[0])}" if merge.problems else ""
    return Verdict(waiting.state, waiting.predicate + ahead)


def without_workload(facts: Facts) -> Verdict:
    owner = facts.owner
    if owner and owner.outcome:
        return _finished(Condition("Finished", "True", owner.outcome))
    label = facts.kind.queue_label if facts.kind else keys.QUEUE_NAME
    if not (owner.queue if owner else facts.found and has_queue_label(facts.found.obj)):
        return Verdict("not-queued", f"is not queued: it lacks the label {label}, which names a LocalQueue.")
    if owner and owner.ignored:
        return Verdict("not-queued", "is not queued: the declaration of its kind tells Usher to ignore it.")
    if owner and owner.fault:
        return _unreadable(owner.fault)
    if owner and owner.refusal:
        return Verdict("stuck", _because("is refused by Usher", owner.refusal))
    if owner and owner.failure:
        return _unstarted(facts, owner.failure)
    if not facts.saw_all_workloads:
        return Verdict("no-workload", "asks to be queued, but no Workload of it could be read.")
    if warning := facts.last_warning():
        return Verdict("stuck", _because("has no Workload", warning.message))
    resource = facts.found.resource.name if facts.found else ""
    return Verdict(
        "no-workload",
        f"has no Workload yet. If that lasts, Usher is not running, or does not manage {resource} "
        f"in namespace {facts.namespace}: see its --kinds{'' if facts.kind else ' and --kind-file'}.",
    )


def _unstarted(facts: Facts, message: str, problems: Sequence[Problem] = ()) -> Verdict:
    """A described problem holds its remedy. Kueue's messages do not, nor does the API server's."""
    owner = facts.owner
    recorded = owner and owner.failure == message and owner.fence and owner.fence.reason != "rejected"
    described = recorded or message in map(describe, problems)
    remedy = "" if described else " Mend that, then delete the Workload to queue the job again."
    return Verdict("failed", _because("failed to start", message), remedy)


def _finished(finished: Condition) -> Verdict:
    if finished.reason == "Failed":
        return Verdict("failed", _because("failed", finished.message) + " Its pods' logs may say more.")
    return Verdict("finished", _because(f"has finished ({finished.reason})", finished.message))


def _unreadable(fault: str) -> Verdict:
    return Verdict("stuck", _because("cannot be managed by Usher", fault))


def _deactivated(workload: Workload) -> Verdict:
    evicted = workload.holding("Evicted")
    rejections = [
        f"check {check.name}: {check.message}" for check in workload.checks if check.state == "Rejected"
    ]
    why = "; ".join(filter(None, [evicted.message if evicted else "", *rejections]))
    remedy = f" Set spec.active to true on Workload {workload.name} to queue it again."
    return Verdict("deactivated", _because("is deactivated", why) + remedy)


def _evicted(workload: Workload, evicted: Condition) -> Verdict:
    requeued, quota = workload.condition("Requeued"), workload.condition("QuotaReserved")
    if workload.holds_quota:
        now = "It keeps its quota until its pods have stopped."
    elif requeued and requeued.status == "False":
        when = "once its queue resumes" if "Stopped" in requeued.reason else "after a pause"
        now = f"Kueue queues it again {when}."
    else:
        now = _because(
            "It is waiting for quota again",
            quota.message if quota and quota.message != evicted.message else "",
        )
    return Verdict("evicted", f"{_because(f'was evicted ({evicted.reason})', evicted.message)} {now}")


def _admitted(facts: Facts, workload: Workload, merge: Merge) -> Verdict:
    if merge.problems:
        state: State = "stuck" if isinstance(merge.problems[0], MissingFlavor) else "failed"
        unless = ", unless it already has" if merge.started is None else ""
        return Verdict(state, _because(f"is admitted but cannot start{unless}", describe(merge.problems[0])))
    quota = f"ClusterQueue {workload.admission.cluster_queue if workload.admission else ''}"
    if merge.started is None:
        return Verdict("running", f"is admitted by {quota}, so it is running or about to.")
    if merge.started:
        unready = "" if workload.holding("PodsReady") else "; not all its pods are known to be ready"
        return Verdict("running", f"is running on quota from {quota}{unready}.")
    admitted = workload.holding("Admitted")
    if warning := facts.last_warning(admitted.last_transition_time if admitted else None):
        return Verdict("stuck", _because("is admitted but has not started", warning.message))
    if facts.pods is not None and all(pod.exited for pod in facts.pods):
        return Verdict("starting", f"is admitted by {quota} and is waiting for its operator to create pods.")
    awaited = (
        " and that its operator creates pods"
        if facts.kind and facts.kind.hold.writes_pods and not facts.pods
        else ""
    )
    return Verdict(
        "starting",
        f"is admitted by {quota} and about to start. If that lasts, check that Usher is running{awaited}.",
    )


def _reserved(workload: Workload) -> Verdict:
    waiting = [
        f"{check.name} ({': '.join(filter(None, (check.state, check.message)))})"
        for check in workload.checks
        if check.state != "Ready"
    ]
    if not waiting:
        return Verdict(
            "waiting-for-checks", "has quota and no check left, and is waiting for Kueue to admit it."
        )
    checks = "check" if len(waiting) == 1 else "checks"
    return Verdict(
        "waiting-for-checks", f"has quota and is waiting for admission {checks} {', '.join(waiting)}."
    )


def _pending(workload: Workload) -> Verdict:
    quota = workload.condition("QuotaReserved")
    if workload.gated_by:
        why = f"its annotation {keys.ADMISSION_GATED_BY} holds it back for {workload.gated_by}"
    else:
        why = (quota.message or quota.reason) if quota else "Kueue has not considered it yet"
    return Verdict("waiting-for-quota", _because(f"is waiting for quota in queue {workload.queue}", why))


def _because(claim: str, cause: str) -> str:
    return f"{claim}: {cause.rstrip('.')}." if cause else f"{claim}."
