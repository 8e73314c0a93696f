"""Kueue's merge, case for case, but for one thing: flavors that disagree on a node label conflict."""

import re
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from worker.api import keys
from worker.api.placement import Placement
from worker.api.podset import PodSet
from worker.api.workload import Assignment, Flavor, Workload
from worker.podset.info import KUEUE, RECORD, TEMPLATE, Conflict, Origin, PodSetInfo
from worker.podset.problems import MissingFlavor, Problem, WrongSetCount

DNS_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


class SchedulingClass(Struct, frozen=True):
    """Cozystack's scheduler lets its selector beat the pod's, which would send pods off their flavor."""

    name: str
    node_selector: dict[str, str]


class Resolution(Struct, frozen=True):
    """The merge goes on past a problem, so all can be shown. Kueue would stop at the first."""

    pod_sets: list[PodSetInfo]
    additions: list[PodSetInfo]  # The same, without the templates' own values.
    problems: list[Problem]


def resolve(
    workload: Workload,
    flavors: Mapping[str, Flavor],
    pod_sets: Sequence[PodSet] | None = None,
    scheduling_class: SchedulingClass | None = None,
) -> Resolution:
    """Merge the admission into `pod_sets`: the owner's, or by default the Workload's own.

    With no admission yet, this gives what is already certain: the templates and the checks' updates.
    """
    pod_sets = workload.pod_sets if pod_sets is None else pod_sets
    assignments = (
        workload.admission.assignments
        if workload.admission
        else tuple(Assignment(pod_set.name) for pod_set in workload.pod_sets)
    )
    if not len(assignments) == len(pod_sets) == len(workload.pod_sets):
        return Resolution([], [], [WrongSetCount(len(assignments), len(pod_sets))])

    problems: list[Problem] = []
    additions = []
    for assignment, asked in zip(assignments, workload.pod_sets, strict=True):
        count = asked.count if assignment.count is None else assignment.count
        added = PodSetInfo(assignment.name, count)
        problems += [MissingFlavor(name) for name in assignment.flavors if name not in flavors]
        for placement, origin in _sources(workload, assignment, asked, flavors):
            problems += added.merge(PodSetInfo.of(added.name, count, placement, origin))
        additions.append(added)

    merged = []
    for added, pod_set in zip(additions, pod_sets, strict=True):
        info, conflicts = merge_into(pod_set.placement, TEMPLATE, added)
        merged.append(info)
        problems += conflicts + _class_conflicts(added, scheduling_class)
    return Resolution(merged, additions, problems)


def merge_into(placement: Placement, origin: Origin, added: PodSetInfo) -> tuple[PodSetInfo, list[Conflict]]:
    info = PodSetInfo.of(added.name, added.count, placement, origin)
    if keys.WORKLOAD_SLICE in added.annotations:
        # An elastic job moves from slice to slice, so these two may be overwritten.
        for key in (keys.WORKLOAD_SLICE, keys.WORKLOAD):
            info.annotations.pop(key, None)
    return info, info.merge(added)


def merge_recorded(
    name: str, placement: Placement, origin: Origin, recorded: Placement
) -> tuple[PodSetInfo, list[Conflict]]:
    """With what an earlier merge added, whose origins are no longer known."""
    return merge_into(placement, origin, PodSetInfo.of(name, 0, recorded, RECORD))


def _sources(
    workload: Workload, assignment: Assignment, asked: PodSet, flavors: Mapping[str, Flavor]
) -> Iterator[tuple[Placement, Origin]]:
    for name in assignment.flavors:
        if flavor := flavors.get(name):
            placement = Placement(
                node_selector=flavor.node_labels or {}, tolerations=flavor.tolerations or ()
            )
            yield placement, Origin("flavor", name)
    yield _kueue_keys(workload, assignment, asked), KUEUE
    for check in workload.checks:
        if update := next(
            (update for update in check.pod_set_updates or () if update.name == assignment.name), None
        ):
            yield update.placement, Origin("check", check.name)


def _kueue_keys(workload: Workload, assignment: Assignment, asked: PodSet) -> Placement:
    labels = {keys.POD_SET: assignment.name, keys.LOCAL_QUEUE: workload.queue}
    annotations = {keys.WORKLOAD: workload.name}
    if workload.admission and DNS_LABEL.fullmatch(workload.admission.cluster_queue):
        labels[keys.CLUSTER_QUEUE] = workload.admission.cluster_queue
    if workload.from_multikueue:
        labels[keys.MULTIKUEUE_WORKER_POD] = "true"
    if workload.slice_name is not None:
        annotations[keys.WORKLOAD_SLICE] = workload.slice_name
    if assignment.has_topology and not asked.asks_topology:
        annotations[keys.UNCONSTRAINED_TOPOLOGY] = "true"
    return Placement(labels, annotations, gates=(keys.TOPOLOGY_GATE,) if assignment.has_topology else ())


def _class_conflicts(added: PodSetInfo, scheduling_class: SchedulingClass | None) -> list[Conflict]:
    if scheduling_class is None:
        return []
    selector = Placement(node_selector=scheduling_class.node_selector)
    origin = Origin("scheduling class", scheduling_class.name)
    return PodSetInfo.of(added.name, added.count, selector, origin).merge(added)
