"""The merge that a worker makes, or made, for these facts."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec.structs import replace

from worker.api.workload import Workload
from worker.explain.facts import Facts
from worker.holds.seating import Seating
from worker.lifecycle import sizes
from worker.lifecycle.starting import planned
from worker.lifecycle.status import FAILED_TO_START
from worker.podset.info import Conflict
from worker.podset.problems import MissingFlavor, Problem, describe
from worker.podset.resolve import Resolution, resolve
from worker.unit.unit import Observed, Unit


class Merge(NamedTuple):
    resolution: Resolution
    started: bool | None  # None where only the owner could tell.
    problems: list[Problem]  # Those that stand in the way of a start.
    notes: list[str]


def case_of(facts: Facts, workloads: Sequence[Workload]) -> Unit | None:
    """None for an owner that no worker would read, such as one that Kueue holds by another label."""
    owner, reference = facts.owner, facts.reference
    if not (facts.kind and reference and owner and owner.queue) or owner.ignored:
        return None
    seen = Observed(facts.kind, reference.api_version, reference.kind, datetime.now(UTC), True, owner)
    own = tuple(replace(workload, owner=reference) for workload in workloads)
    return Unit(replace(seen, workloads=own).with_pods(facts.pods or ()), owner)


def merge_of(facts: Facts, workload: Workload) -> Merge:
    case, pod_sets, notes = case_of(facts, [workload]), None, []
    if case and case.owner.refusal:
        notes.append(f"Usher refuses this job: {case.owner.refusal.rstrip('.')}.")
    elif (
        case
        and case.owner.pod_sets
        and (
            sizes.misfit(case, workload, case.applied_from(workload))
            if workload.holds_quota and not case.hold.started(case)
            else not workload.holds_quota and sizes.resized(case.owner, workload)
        )
    ):
        notes.append("The job's size differs from its Workload's. Usher updates or replaces such a Workload.")
    elif case and case.owner.pod_sets and not any(each.placement.workload for each in case.owner.pod_sets):
        # Once merged, they would pass everything off as the template's. The Workload has the originals.
        pod_sets = case.owner.pod_sets

    resolution = resolve(workload, facts.flavors, pod_sets, facts.scheduling_class)
    if case and pod_sets and resolution.additions and workload.may_run:
        seating = Seating(case, workload, case.in_force(workload) or planned(case, workload, resolution))
        resolution = replace(resolution, problems=_with_those_of_pods(resolution, seating.conflicts))
        notes += _left_at_the_gate([pod.name for pod in seating.left_out])

    unknown = [MissingFlavor(name) for name in facts.unknown_flavors]
    problems = [problem for problem in dict.fromkeys(resolution.problems) if problem not in unknown]
    started = _started(facts, case, workload)
    if problems and started:
        return Merge(resolution, started, [], notes + [_since_the_start(problem) for problem in problems])
    return Merge(resolution, started, problems, notes)


def _with_those_of_pods(resolution: Resolution, conflicts: list[Conflict]) -> list[Problem]:
    """A pod repeats its template's conflicts, and each of a thousand pods those of the first."""
    places = {
        (each.pod_set, each.field, each.key) for each in resolution.problems if isinstance(each, Conflict)
    }
    problems = list(resolution.problems)
    for conflict in conflicts:
        if (place := (conflict.pod_set, conflict.field, conflict.key)) not in places:
            places.add(place)
            problems.append(conflict)
    return problems


def _left_at_the_gate(left: list[str]) -> list[str]:
    if not left:
        return []
    which = f"Pod {left[0]} stays" if len(left) == 1 else f"Pod {left[0]} and {len(left) - 1} more stay"
    return [f"{which} gated: the job has created more pods of that role than were admitted."]


def _started(facts: Facts, case: Unit | None, workload: Workload) -> bool | None:
    finished = workload.holding("Finished")
    if not workload.admitted or (finished and finished.reason == FAILED_TO_START):
        return False
    if finished or workload.holding("PodsReady"):
        return True
    if case is None:
        return None
    return case.hold.started(case) or (facts.pods is None and bool(case.owner.seats))


def _since_the_start(problem: Problem) -> str:
    if isinstance(problem, MissingFlavor):
        return f"ResourceFlavor {problem.name} no longer exists, so what it added is not shown."
    return f"The job keeps what it was started with, but Usher would not start it now: {describe(problem)}"
