"""What a worker would observe of a job, read by the worker's own code as far as this user may read."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime

import msgspec
from msgspec.structs import replace

from worker.api.names import Key
from worker.api.workload import Flavor, Workload
from worker.explain.facts import Facts, has_queue_label
from worker.explain.pods import PodUnit, is_kueues_pod
from worker.explain.sources import ObjectSource, resource_in
from worker.kinds.kind import Kind
from worker.kube.ancestry import Unreadable, has_queued_ancestor
from worker.kube.catalog import Served
from worker.kube.errors import ApiError
from worker.kube.resources import PODS, PRIORITY_CLASSES, WORKLOAD_PRIORITY_CLASSES, WORKLOADS, Resource
from worker.manifests import Object
from worker.sources import units_of
from worker.sources.owners import offer_to
from worker.sources.protocols import UnitReader
from worker.unit.unit import Observed, PodPriority, References


async def observe(
    source: ObjectSource,
    kinds: Mapping[str, Kind],
    facts: Facts,
    own: Sequence[Workload],
    earlier: Sequence[Workload],
    now: datetime,
) -> None:
    """Sets `facts.seen`, unless the owner is out of sight, of no declared kind, or queued in Kueue's way."""
    reference, owner = facts.reference, facts.owner
    if not (reference and (owner or facts.owner_gone)) or _is_kueues(facts):
        return
    served = await _served(source, kinds)
    if not (ours := served.get((reference.group, reference.kind))) or ours.kind.by_pod:
        return
    reads = _Reader(source, facts)
    reader = units_of(ours).reader(reads, served, Key(ours.kind.resource, facts.namespace, reference.name))
    # In a file written by hand, either side may lack the uid.
    workloads = (*(replace(each, owner=reference) for each in own), *earlier)
    seen = replace(await _begun(source, facts, reader, workloads, now), owner=owner)
    if owner and all(each.name != owner.prebuilt for each in own):
        seen = replace(seen, offer=await offer_to(reads, replace(owner, namespace=facts.namespace)))
    if owner:
        with suppress(Unreadable):
            is_child = await has_queued_ancestor(
                _Reader(source, facts), served, facts.namespace, owner.controller, ours.kind.resource
            )
            seen = replace(seen, is_child=is_child)
    seen = await reader.observe_dependents(seen)
    if not facts.saw_pods and owner and (owner.seats or owner.applied) and not owner.outcome:
        facts.note("None of its pods is in sight, so nothing is said of those that it may have.")
    if reads.missed:  # That this user may not read a controller does not mean that Usher may not.
        facts.note(
            "A pod's controller could not be read, so each pod with the job's label counts as its own."
        )
        seen = replace(seen.with_pods(seen.pods), unplaced=())
    facts.seen, facts.binding = seen, reader.binding


async def observe_pods(
    source: ObjectSource,
    kinds: Mapping[str, Kind],
    facts: Facts,
    unit: PodUnit,
    workloads: Sequence[Workload],
    now: datetime,
) -> None:
    """As `observe`. A group's owner exists only as its reader composes it."""
    key = Key(unit.served.kind.resource, facts.namespace, unit.name)
    reader = units_of(unit.served).reader(_Reader(source, facts), await _served(source, kinds), key)
    with suppress(Unreadable):
        seen = await reader.observe(await _begun(source, facts, reader, tuple(workloads), now))
        if seen.owner:
            facts.seen, facts.binding, facts.owner = seen, reader.binding, seen.owner


async def _served(source: ObjectSource, kinds: Mapping[str, Kind]) -> dict[tuple[str, str], Served]:
    return {
        (resource.group, resource.kind): Served(kinds[resource.name], resource)
        for resource, _ in reversed(await source.types())
        if resource.name in kinds
    }


async def _begun(
    source: ObjectSource, facts: Facts, reader: UnitReader, workloads: tuple[Workload, ...], now: datetime
) -> Observed:
    return Observed(
        source=reader.source,
        api_version=reader.resource.api_version,
        kind_name=reader.resource.kind,
        now=now,
        live=True,
        owner=None,
        workloads=workloads,
        references=await _references(source, facts),
    )


def _is_kueues(facts: Facts) -> bool:
    """Kueue's integration for the same kind may go by another label, or by none."""
    if facts.found and is_kueues_pod(facts.found):
        return True
    if facts.owner is None or facts.owner.queue is not None or facts.workload is None:
        return False
    return has_queue_label(facts.owner.obj) or not facts.workload.queue


async def _references(source: ObjectSource, facts: Facts) -> References:
    """What cannot be read is taken to exist, and to add nothing."""

    async def read(resource: Resource, *names: str) -> dict[str, PodPriority]:
        found = {}
        for name in filter(None, dict.fromkeys(names)):
            obj, certain = None, False
            try:
                obj, certain = await source.get(resource, "", name), source.complete
            except ApiError as error:
                if facts.workload is None:
                    facts.note_unread(f"{resource.kind} {name}", error)
            if obj:
                value = msgspec.convert(obj.get("value", 0), int)
                found[name] = PodPriority(value, bool(obj.get("globalDefault")))
            elif not certain:
                found[name] = PodPriority(0, global_default=True)
        return found

    owner, held = facts.owner, facts.workload.priority_ref if facts.workload else None
    of_workloads = await read(WORKLOAD_PRIORITY_CLASSES, owner.priority_class if owner else "")
    return References(
        flavors=dict.fromkeys(facts.unknown_flavors, Flavor()) | facts.flavors,
        workload_priorities={name: each.value for name, each in of_workloads.items()},
        pod_priorities=await read(
            PRIORITY_CLASSES,
            owner.pod_priority_class if owner else "",
            held.name if held and held.kind == PRIORITY_CLASSES.kind else "",
        ),
        confirmed=True,
        scheduling_class=facts.scheduling_class,
    )


class _Reader:
    """A source, for the worker's code. What files lack is unreadable, and not gone."""

    def __init__(self, source: ObjectSource, facts: Facts) -> None:
        self._source, self._facts = source, facts
        self.missed = False

    async def get(self, resource: Resource, namespace: str, name: str) -> Object | None:
        with suppress(ApiError):
            return await self._source.get(resource, namespace, name)
        return None

    async def get_served(self, resource: Resource, namespace: str, name: str) -> Object | None:
        if resource == WORKLOADS:  # `Facts.saw_all_workloads` has the doubt.
            return await self.get(resource, namespace, name)
        with suppress(ApiError):
            if (obj := await self._source.get(resource, namespace, name)) or self._source.complete:
                return obj
        self.missed = True
        raise Unreadable

    get_metadata = get_served

    async def resource_of(self, api_version: str, kind: str) -> Resource | None:
        resource = await resource_in(self._source, api_version.rpartition("/")[0], kind)
        if resource or self._source.complete:
            return resource
        self.missed = True
        raise Unreadable

    async def pages(
        self, resource: Resource, namespace: str, *, labels: str, fields: str = ""
    ) -> AsyncIterator[Object]:
        try:
            items = await self._source.select(resource, namespace, labels, fields)
            certain = bool(items) or self._source.complete
        except ApiError as error:
            self._facts.note_unread(f"Its {resource.plural}", error)
            items, certain = [], False
        if resource == PODS:
            self._facts.saw_pods = certain
        yield {"items": items}
