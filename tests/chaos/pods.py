"""The tests' judge by pods, on the history of one job in a run."""

from tests.chaos.history import FLAVOR_LABEL, Job
from tests.chaos.traffic import FLAVOR_NAMES
from tests.support.judge import judge
from worker.kube.resources import PODS

# Each flavor has one node, of the same name.
_LABELS = {name: {FLAVOR_LABEL: name} for name in FLAVOR_NAMES}


def judge_pods(writes, changes):
    """`writes` are those of one job, and `changes` those to its pods and Workloads."""
    jobs = [(revision, state) for revision, state, _ in writes if isinstance(state, Job)]
    deleted = min((revision for revision, job in jobs if job.gone), default=None)
    late = late_pods(writes, changes)
    return judge(
        [
            change
            for change in changes
            if change.obj["metadata"]["uid"] not in late and not (deleted and change.version > deleted)
        ],
        _LABELS,
        _LABELS,
    )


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
