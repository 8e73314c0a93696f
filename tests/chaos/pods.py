"""The tests' judge by pods, on the history of one job in a run."""

from tests.chaos.history import FLAVOR_LABEL, Job
from tests.chaos.traffic import FLAVOR_NAMES
from tests.support.judge import KILLED, judge
from worker.kube.resources import PODS

# Each flavor has one node, of the same name.
_LABELS = {name: {FLAVOR_LABEL: name} for name in FLAVOR_NAMES}


def judge_pods(writes, changes):
    """`writes` are those of one job, and `changes` those to its pods and Workloads."""
    deletions = [revision for revision, job, _ in writes if isinstance(job, Job) and job.gone]
    late = late_pods(writes, changes)
    judged = [change for change in changes if change.obj["metadata"]["uid"] not in late]
    return [
        violation
        for violation in judge(judged, _LABELS, _LABELS)
        # The garbage collector may come to a deleted job's pods before its Workload.
        if not (violation.rule == KILLED and any(revision < violation.version for revision in deletions))
    ]


def late_pods(writes, changes):
    """Those that the Job controller made for a Job that was suspended by then, as its cache was behind."""
    suspended = {
        revision for revision, job, _ in writes if isinstance(job, Job) and job.suspended and not job.gated
    }
    births = {}
    for change in changes:
        if change.kind == PODS.kind:
            births.setdefault(change.obj["metadata"]["uid"], change.version)
    return {uid for uid, revision in births.items() if revision in suspended}
