"""What a worker would observe of a job, read by the worker's own code as far as this user may read."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime

import msgspec
from msgspec.structs import replace

from worker.api.names import Key
from worker.api.workload import Flavor, Workload
from worker.explain.facts import Facts, has_queue_label
from worker.explain.sources import Source, resource_in
from worker.kinds.kind import Kind
from worker.kube.ancestry import Unreadable, has_queued_ancestor
from worker.kube.catalog import Served
from worker.kube.errors import ApiError
from worker.kube.resources import PODS, PRIORITY_CLASSES, WORKLOAD_PRIORITY_CLASSES, Resource
from worker.manifests import Object
from worker.sources.owners import OwnerReader
from worker.unit.unit import Observed, PodPriority, References


async def observe(
    source: Source,
    kinds: Mapping[str, Kind],
    facts: Facts,
    own: Sequence[Workload],
    earlier: Sequence[Workload],
    now: datetime,
) -> Observed | None:
    """None where the owner is out of sight, of no declared kind, or queued in a way that only Kueue knows."""
    reference, owner = facts.reference, facts.owner
    if not (reference and (owner or facts.owner_gone)) or _is_kueues(facts):
        return None
    served = {
        (resource.group, resource.kind): Served(kinds[resource.name], resource)
        for resource, _ in reversed(await source.types())
        if resource.name in kinds
    }
    if not (ours := served.get((reference.group, reference.kind))) or ours.kind.by_pod:
        return None
    seen = Observed(
        source=ours.kind,
        api_version=reference.api_version,
        kind_name=reference.kind,
        now=now,
        live=True,
        owner=owner,
        # In a file written by hand, either side may lack the uid.
        workloads=(*(replace(each, owner=reference) for each in own), *earlier),
        references=await _references(source, facts),
    )
    if owner:
        with suppress(Unreadable):
            reader = _Reader(source, facts)
            is_child = await has_queued_ancestor(reader, served, facts.namespace, owner.controller)
            seen = replace(seen, is_child=is_child)
    return await _with_dependents(_Reader(source, facts), ours, facts, seen, reference.name)


def _is_kueues(facts: Facts) -> bool:
    """Kueue's integration for the same kind may go by another label, or by none."""
    if facts.owner is None or facts.owner.queue or facts.workload is None:
        return False
    return has_queue_label(facts.owner.obj) or not facts.workload.queue


async def _with_dependents(
    reader: "_Reader", served: Served, facts: Facts, seen: Observed, name: str
) -> Observed:
    key = Key(served.kind.resource, facts.namespace, name)
    seen = await OwnerReader(reader, {}, served, key).observe_dependents(seen)
    owner = seen.owner
    if not facts.saw_pods and owner and (owner.seats or owner.applied) and not owner.outcome:
        facts.note("None of its pods is in sight, so nothing is said of those that it may have.")
    if reader.missed:  # That this user may not read a controller does not mean that Usher may not.
        facts.note(
            "A pod's controller could not be read, so each pod with the job's label counts as its own."
        )
        return replace(seen.with_pods(seen.pods), unplaced=())
    return seen


async def _references(source: Source, facts: Facts) -> References:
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

    def __init__(self, source: Source, facts: Facts) -> None:
        self._source, self._facts = source, facts
        self.missed = False

    async def get(self, resource: Resource, namespace: str, name: str) -> Object | None:
        with suppress(ApiError):
            return await self._source.get(resource, namespace, name)
        return None

    async def get_served(self, resource: Resource, namespace: str, name: str) -> Object | None:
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
