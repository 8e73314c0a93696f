"""The verdict on a run, from the API server's history alone.

It suits runs in which no user edits a Job or deletes a Workload, and every reservation is an admission.
"""

from collections import Counter, defaultdict
from typing import NamedTuple

from tests.chaos.history import Failure, Job, Workload


class Violation(NamedTuple):
    kind: str
    job: str
    revision: int


class Verdict(NamedTuple):
    violations: list[Violation]
    tally: Counter


def judge(writes, head, submitted):
    """`head` is etcd's revision at the end, and `submitted` the names of the Jobs."""
    if missing := _missing(writes, head):
        return Verdict([Violation("gap in the history", "", revision) for revision in missing], Counter())
    violations, tally, lives = [], Counter(), defaultdict(lambda: _Life(tally))
    for revision, state, _ in sorted(writes, key=lambda write: write.revision):
        if state:
            violations += [Violation(kind, state.job, revision) for kind in lives[state.job].take(state)]
    for name in submitted:
        violations += [Violation(kind, name, head) for kind in lives[name].unsettled()]
    return Verdict(violations, tally)


def _missing(writes, head):
    # An empty etcd is at revision 1.
    return sorted(set(range(2, head + 1)) - {write.revision for write in writes})


class _Life:
    """One Job and its Workload, a write at a time."""

    def __init__(self, tally):
        self._tally = tally
        self._job = self._workload = None
        self._starts = 0  # Under the present admission.
        self._events = 0
        self._pinned = ""  # The flavor that the Job's own selector asks for.
        self._conflicted = False

    def take(self, state):
        match state:
            case Job():
                yield from self._take_job(state)
            case Workload():
                yield from self._take_workload(state)
            case Failure():
                yield from self._take_event()

    def unsettled(self):
        job, workload = self._job, self._workload
        if not (job and workload) or (workload.gone and not job.gone):
            yield "no Workload"
        elif job.finished or job.gone or self._conflicted:
            if not (workload.finished or workload.gone):
                yield "never finished"
            elif workload.finalizer and not workload.gone:
                yield "finalizer left on"
        elif workload.holds_quota:
            if workload.evicted or job.suspended:
                yield "never released" if workload.evicted else "never started"
            elif not job.running:
                yield "no pod runs"
        elif job.merged or job.flavor != self._pinned:
            yield "never restored"
        if self._conflicted and not self._events:
            yield "no Event for a conflict"

    def _take_job(self, job):
        before, self._job = self._job, job
        if before is None:
            self._pinned = job.flavor
        if job.suspended or (before and not before.suspended):
            return
        self._starts += 1
        self._tally["ungatings" if job.gated else "starts"] += 1
        if not (self._workload and self._workload.holds_quota):
            yield "started without quota"
        elif self._conflicted or job.flavor != self._workload.flavor:
            yield "started on the wrong flavor"
        elif self._starts > 1:
            yield "started twice for one admission"

    def _take_workload(self, workload):
        before, self._workload, job = self._workload or Workload(*workload[:2]), workload, self._job
        needs_quota = not (job.finished or job.gone) and (job.active or not job.suspended)
        if before.uid != workload.uid:
            yield "a second Workload"
        if workload.reserved and not before.reserved:
            self._starts = 0
            self._conflicted = self._pinned not in ("", workload.flavor)
            self._tally["admissions"] += 1
        if before.holds_quota and not workload.holds_quota and needs_quota:
            yield "quota freed while running"
        if workload.finished and not (before.finished or job.finished or job.gone or self._conflicted):
            yield "finished without cause"
        self._tally["evictions"] += workload.evicted and not before.evicted

    def _take_event(self):
        self._events += 1
        self._tally["conflicts"] += 1
        if not (self._workload and self._workload.finished == "FailedToStart"):
            yield "an Event without a conflict"
        elif self._events > 1:
            yield "two Events for one conflict"
