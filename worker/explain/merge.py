"""The merge that a worker makes, or made, for these facts."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from worker.decide.matching import matches, merged_with
from worker.decide.observed import Case, Observed
from worker.decide.status import FAILED_TO_START
from worker.explain.facts import Facts
from worker.podset.problems import MissingFlavor, Problem, describe
from worker.podset.resolve import Resolution, resolve
from worker.podset.workload import Workload


class Merge(NamedTuple):
    resolution: Resolution
    started: bool | None  # None where only the owner could tell.
    problems: list[Problem]  # Those that stand in the way of a start.
    notes: list[str]


def case_of(facts: Facts, workloads: Sequence[Workload]) -> Case | None:
    """None for an owner that no worker would read, such as one that Kueue holds by another label."""
    owner, reference = facts.owner, facts.reference
    if not (facts.kind and reference and owner and owner.queue) or owner.ignored:
        return None
    seen = Observed(facts.kind, reference.api_version, reference.kind, datetime.now(UTC), True, owner)
    return Case(seen, owner, tuple(workloads))


def merge_of(facts: Facts, workload: Workload) -> Merge:
    case, pod_sets, notes = case_of(facts, [workload]), None, []
    if case and case.owner.refusal:
        notes.append(f"Usher refuses this job: {case.owner.refusal.rstrip('.')}.")
    elif case and case.owner.pod_sets and not matches(case, workload):
        notes.append("The job's size differs from its Workload's. Usher replaces such a Workload.")
    elif case and case.owner.pod_sets and not merged_with(case):
        # Once merged, they would pass everything off as the template's. The Workload has the originals.
        pod_sets = case.owner.pod_sets

    resolution = resolve(workload, facts.flavors, pod_sets, facts.scheduling_class)
    unknown = [MissingFlavor(name) for name in facts.unknown_flavors]
    problems = [problem for problem in dict.fromkeys(resolution.problems) if problem not in unknown]
    started = _started(case, workload)
    if problems and started:
        return Merge(resolution, started, [], notes + [_since_the_start(problem) for problem in problems])
    return Merge(resolution, started, problems, notes)


def _started(case: Case | None, workload: Workload) -> bool | None:
    finished = workload.holding("Finished")
    if not workload.admitted or (finished and finished.reason == FAILED_TO_START):
        return False
    if finished or workload.holding("PodsReady"):
        return True
    if case is None:
        return None
    return bool(case.owner.seats) if case.seen.kind.gated else not case.owner.suspended


def _since_the_start(problem: Problem) -> str:
    if isinstance(problem, MissingFlavor):
        return f"ResourceFlavor {problem.name} no longer exists, so what it added is not shown."
    return f"The job keeps what it was started with, but Usher would not start it now: {describe(problem)}"
