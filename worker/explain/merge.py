"""The merge that a worker made, as the owner records it, or else the one that it would make."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from worker.api.workload import Workload
from worker.explain.facts import Facts
from worker.lifecycle.starting import planned
from worker.lifecycle.status import failed_to_start
from worker.podset.info import RECORD, TEMPLATE, Conflict, PodSetInfo, Sourced
from worker.podset.problems import MissingFlavor, Problem, describe
from worker.podset.resolve import Resolution, merge_into, resolve
from worker.unit.annotations import Applied, AppliedPodSet
from worker.unit.pod import Pod
from worker.unit.unit import Unit


class Merge(NamedTuple):
    resolution: Resolution
    started: bool  # For certain.
    problems: list[Problem]  # Those that stand in the way of a start.
    notes: list[str]


def merge_of(facts: Facts, workload: Workload) -> Merge:
    unit = facts.unit
    if unit and (merge := _as_started(facts, unit, workload)):
        return merge

    pod_sets = unit.owner.pod_sets if unit else ()
    # Once merged, they would pass everything off as the template's. The Workload has the originals.
    usable = len(pod_sets) == len(workload.pod_sets) and not any(each.placement.workload for each in pod_sets)
    resolution = resolve(workload, facts.flavors, pod_sets if usable else None, facts.scheduling_class)
    notes = [f"What ResourceFlavor {name} adds is not shown." for name in sorted(facts.unknown_flavors)]
    if unit and usable and resolution.additions and workload.may_run:
        resolution, of_pods = _with_pods(unit, workload, planned(unit, workload, resolution), resolution)
        notes += of_pods

    unknown = [MissingFlavor(name) for name in facts.unknown_flavors]
    problems = [problem for problem in dict.fromkeys(resolution.problems) if problem not in unknown]
    if workload.admitted and facts.flavors and not (unit or facts.owner_gone):
        notes.append("The values are those that its flavors give now. Only the job could show what it got.")
    ran = (
        workload.finished
        or workload.holding("PodsReady")
        or (unit and unit.owner.seats and not facts.saw_pods)
    )
    if ran and workload.admitted and not failed_to_start(workload):
        return Merge(resolution, True, [], notes + [_since_the_start(problem) for problem in problems])
    return Merge(resolution, False, problems, notes)


def _as_started(facts: Facts, unit: Unit, workload: Workload) -> Merge | None:
    """None unless the owner has this admission. Flavors may have changed since it got it."""
    today = resolve(workload, facts.flavors)
    applied = unit.in_force(workload)
    if applied is None and workload.may_run and unit.hold.started(unit):
        found = unit.hold.found_running(unit, workload, today)
        applied = Applied(workload.name, "", found) if found else None
    if applied is None or not unit.owner.pod_sets:
        return None

    merged, changed = [], False
    for pod_set in unit.owner.pod_sets:
        given = applied.pod_sets.get(pod_set.name)
        index = unit.position(workload, pod_set.name)
        if given is None or index is None or index >= len(today.additions):
            continue
        added = _with_origins(pod_set.name, given, today.additions[index])
        merged.append(merge_into(pod_set.placement - (given.info - given.own), TEMPLATE, added)[0])
        lacking = today.additions[index].placement - merged[-1].placement
        changed |= bool(lacking.node_selector or lacking.tolerations)

    resolution, notes = _with_pods(unit, workload, applied, Resolution(merged, today.additions, []))
    notes += [
        f"ResourceFlavor {problem.name} no longer exists. The job keeps what it was started with."
        for problem in dict.fromkeys(today.problems)
        if isinstance(problem, MissingFlavor) and problem.name not in facts.unknown_flavors
    ]
    notes += ["A flavor has changed since the start. The job keeps what it was started with."] * changed
    return Merge(resolution, True, [], notes)


def _with_origins(name: str, given: AppliedPodSet, today: PodSetInfo) -> PodSetInfo:
    """The record has no origins. A flavor or check that gives the same value today is taken for it."""
    info = PodSetInfo.of(name, given.count, given.info, RECORD)
    for held, offered in zip(info.maps.values(), today.maps.values(), strict=True):
        held |= {key: each for key, each in offered.items() if key in held and held[key].value == each.value}
    origins = dict(today.tolerations)
    info.tolerations = [(toleration, origins.get(toleration, RECORD)) for toleration, _ in info.tolerations]
    info.gates = {gate: today.gates.get(gate, RECORD) for gate in info.gates}
    return info


def _with_pods(
    unit: Unit, workload: Workload, applied: Applied, resolution: Resolution
) -> tuple[Resolution, list[str]]:
    """A pod repeats its template's conflicts, and each of a thousand pods those of the first."""
    if not workload.may_run:
        return resolution, []
    problems, by_name = list(resolution.problems), {info.name: info for info in resolution.pod_sets}
    places = {(each.pod_set, each.field, each.key) for each in problems if isinstance(each, Conflict)}
    for conflict in unit.hold.conflicts(unit, workload, applied):
        if (place := (conflict.pod_set, conflict.field, conflict.key)) not in places:
            places.add(place)
            problems.append(replace(conflict, offered=_offered(conflict, by_name)))
    notes = []
    if left := unit.hold.left_out(unit, workload, applied):
        stay = "stays" if len(left) == 1 else "stay"
        notes.append(f"Pod {some(left)} {stay} gated: the job has more pods of that role than were admitted.")
    return replace(resolution, problems=problems), notes


def _offered(conflict: Conflict, pod_sets: Mapping[str, PodSetInfo]) -> Sourced:
    """With the origin that the table shows."""
    info = pod_sets.get(conflict.pod_set)
    shown = info.maps[conflict.field].get(conflict.key) if info else None
    return shown if shown and shown.value == conflict.offered.value else conflict.offered


def some(pods: Sequence[Pod]) -> str:
    return pods[0].name if len(pods) == 1 else f"{pods[0].name} and {len(pods) - 1} more"


def _since_the_start(problem: Problem) -> str:
    if isinstance(problem, MissingFlavor):
        return f"ResourceFlavor {problem.name} no longer exists, so what it added is not shown."
    return f"The job keeps what it was started with, but Usher would not start it now: {describe(problem)}"
