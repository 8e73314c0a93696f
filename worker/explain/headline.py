"""The opening sentence, and all of it that a Workload alone can tell. That is Kueue's to say."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from worker.api import keys
from worker.api.workload import Condition, Workload
from worker.explain.facts import Facts, has_queue_label
from worker.explain.merge import Merge
from worker.explain.queueing.never import Never
from worker.lifecycle.retention import SCHEDULED
from worker.lifecycle.status import OUT_OF_SYNC, failed_to_start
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


class Headline(NamedTuple):
    state: State
    predicate: str  # A sentence, but for its subject.
    advice: str = ""  # What only the job and its flavors can show to be lacking. The list leaves it out.

    def then(self, *sentences: str) -> "Headline":
        return self._replace(predicate=" ".join(filter(None, (self.predicate, *sentences))))


def of_workload(facts: Facts, workload: Workload, merge: Merge) -> Headline:
    if condition := workload.holding("Finished"):
        if failed_to_start(workload):
            return unstarted(facts, condition.message, merge.problems)
        if condition.reason == OUT_OF_SYNC and workload.slice_name is None:
            return out_of_sync(condition.message)
        return finished(condition.reason, condition.message)
    if workload.deleting:
        return Headline("evicted", "is held while its Workload is being deleted.")
    if not workload.active:
        since = evicted.last_transition_time if (evicted := workload.holding("Evicted")) else None
        deletions = [f"{each.message}." for each in facts.owners_events(since) if each.reason == SCHEDULED]
        return _deactivated(workload).then(*deletions[:1])
    if facts.never and not workload.holds_quota:
        return never_runs(facts.never).then(_earlier_eviction(workload))
    if evicted := workload.holding("Evicted"):
        return _evicted(facts, workload, evicted)
    if workload.admitted:
        return _admitted(workload, merge)
    waiting = _reserved(workload) if workload.reserved else _pending(facts, workload)
    return waiting.then(
        *(f"Once admitted it would not start: {describe(each)}" for each in merge.problems[:1])
    )


def of_labels(facts: Facts) -> Headline:
    """With no Workload, and no declaration by which Usher would make one."""
    if not (facts.found and has_queue_label(facts.found.obj)):
        return unlabelled(facts)
    if facts.kind and facts.kind.by_pod:
        claim = (
            "has no pod in sight that Usher has gated. Each new pod gets a Workload, alone or with its group."
        )
        return Headline("no-workload", claim)
    return no_workload(facts)


def unlabelled(facts: Facts) -> Headline:
    label = facts.kind.queue_label if facts.kind else keys.QUEUE_NAME
    return Headline("not-queued", f"is not queued: it lacks the label {label}, which names a LocalQueue.")


def held_unlabelled(facts: Facts) -> Headline:
    job = "its job the queue label" if facts.seen and facts.seen.parents_queue is not None else ""
    label = facts.kind.queue_label if facts.kind else keys.QUEUE_NAME
    return Headline(
        "stuck",
        "is held because it has no queue, and Usher lets no job run without one in this namespace. "
        f"Give {job or f'it the label {label}'}, with the name of a LocalQueue.",
    )


def no_workload(facts: Facts) -> Headline:
    if not facts.saw_all_workloads:
        return Headline("no-workload", "asks to be queued, but no Workload of it could be read.")
    if warning := facts.standing_warning():
        return Headline("stuck", because("has no Workload", warning.message))
    resource = facts.found.resource.name if facts.found else ""
    return Headline(
        "no-workload",
        f"has no Workload yet. If that lasts, Usher is not running, or does not manage {resource} "
        f"in namespace {facts.namespace}: see its --kinds{'' if facts.kind else ' and --kind-file'}.",
    )


def unstarted(facts: Facts, message: str, problems: Sequence[Problem] = ()) -> Headline:
    """A described problem holds its remedy. Kueue's messages do not, nor does the API server's."""
    owner = facts.owner
    recorded = owner and owner.failure == message and owner.fence and owner.fence.reason != "rejected"
    described = recorded or message in map(describe, problems)
    remedy = "" if described else " Mend that, then delete the Workload to queue the job again."
    return Headline("failed", because("failed to start", message), remedy)


def out_of_sync(why: str) -> Headline:
    remedy = " To queue it again, delete that Workload and create one that matches the job."
    return Headline("failed", because("is out of sync with its prebuilt Workload", why), remedy)


def finished(reason: str, message: str = "") -> Headline:
    if reason == "Failed":
        return Headline("failed", because("failed", message) + " Its pods' logs may say more.")
    if reason == keys.SLICE_REPLACED:
        return Headline("finished", "has moved on from this Workload to a later slice.")
    return Headline("finished", because(f"has finished ({reason})", message))


def running(workload: Workload) -> Headline:
    unready = "" if workload.holding("PodsReady") else "; not all its pods are known to be ready"
    there = f" in worker cluster {workload.cluster_name}" if workload.cluster_name else ""
    return Headline("running", f"is running{there} on quota from {cluster_queue(workload)}{unready}.")


def never_runs(never: Never) -> Headline:
    return Headline("stuck", because("will never run as things stand", never.cause)).then(never.remedy)


def _earlier_eviction(workload: Workload) -> str:
    evicted = workload.holding("Evicted")
    return because(f"It was evicted ({evicted.reason})", evicted.message) if evicted else ""


def cluster_queue(workload: Workload) -> str:
    return f"ClusterQueue {workload.admission.cluster_queue if workload.admission else ''}"


def _deactivated(workload: Workload) -> Headline:
    evicted = workload.holding("Evicted")
    rejections = [
        f"check {check.name}: {check.message}" for check in workload.checks if check.state == "Rejected"
    ]
    why = "; ".join(filter(None, [evicted.message if evicted else "", *rejections]))
    remedy = f" Set spec.active to true on Workload {workload.name} to queue it again."
    return Headline("deactivated", because("is deactivated", why) + remedy)


def _evicted(facts: Facts, workload: Workload, evicted: Condition) -> Headline:
    requeued, quota = workload.condition("Requeued"), _verdict(facts, workload)
    if workload.holds_quota:
        now = "It keeps its quota until it has stopped."
    elif requeued and requeued.status == "False":
        when = "once its queue resumes" if "Stopped" in requeued.reason else "after a pause"
        now = f"Kueue queues it again {when}."
    else:
        now = because(
            "It is waiting for quota again",
            quota.message if quota and quota.message != evicted.message else "",
        )
    return Headline("evicted", f"{because(f'was evicted ({evicted.reason})', evicted.message)} {now}")


def _admitted(workload: Workload, merge: Merge) -> Headline:
    if merge.problems:
        state: State = "stuck" if isinstance(merge.problems[0], MissingFlavor) else "failed"
        claim = "is admitted but cannot start, unless it already has"
        return Headline(state, because(claim, describe(merge.problems[0])))
    if merge.started:
        return running(workload)
    return Headline("running", f"is admitted by {cluster_queue(workload)}, so it is running or about to.")


def _reserved(workload: Workload) -> Headline:
    waiting = [
        f"{check.name} ({': '.join(filter(None, (check.state, check.message)))})"
        for check in workload.checks
        if check.state != "Ready"
    ]
    if not waiting:
        return Headline(
            "waiting-for-checks", "has quota and no check left, and is waiting for Kueue to admit it."
        )
    checks = "check" if len(waiting) == 1 else "checks"
    return Headline(
        "waiting-for-checks", f"has quota and is waiting for admission {checks} {', '.join(waiting)}."
    )


def _pending(facts: Facts, workload: Workload) -> Headline:
    if workload.gated_by:
        why = f"its annotation {keys.ADMISSION_GATED_BY} holds it back for {workload.gated_by}"
    elif quota := _verdict(facts, workload):
        why = quota.message or quota.reason
    else:
        since = "since it or its queue changed" if workload.condition("QuotaReserved") else "yet"
        why = f"Kueue has not considered it {since}"
    return Headline("waiting-for-quota", because(f"is waiting for quota in queue {workload.queue}", why))


def _verdict(facts: Facts, workload: Workload) -> Condition | None:
    """Why Kueue gave it no quota, unless that is out of date."""
    demand = facts.demand
    return demand.verdict if demand and demand.name == workload.name else workload.condition("QuotaReserved")


def because(claim: str, cause: str) -> str:
    return f"{claim}: {cause.rstrip('.')}." if cause else f"{claim}."
