"""Read all that bears on one job. A read that fails becomes a note, and the rest goes on."""

from collections.abc import Awaitable, Iterable, Mapping
from datetime import UTC, datetime
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from worker.api import keys
from worker.api.names import OBJECT_NAME, workload_name
from worker.api.pointer import dig
from worker.api.workload import Metadata, OwnerReference, Workload, flavor_of, workload_of
from worker.errors import UsherError
from worker.explain.facts import Facts, Found, flavor_names, has_queue_label, spelled
from worker.explain.observed import observe, observe_pods
from worker.explain.pods import PodUnit, most_telling_pod, unit_of
from worker.explain.queue_reader import QueueReader
from worker.explain.referred import sized_owner
from worker.explain.sources import ObjectSource, resource_in
from worker.explain.target import Target
from worker.explain.timeline import creation_of, moments_of
from worker.kinds.elastic import is_elastic
from worker.kinds.kind import Kind
from worker.kube.ancestry import DEEPEST
from worker.kube.errors import ApiError
from worker.kube.resources import FLAVORS, NAMESPACES, PODS, SCHEDULING_CLASSES, WORKLOADS, Resource
from worker.lifecycle.bindings import binding_of
from worker.manifests import Object
from worker.podset.resolve import SchedulingClass
from worker.unit.owner import Owner

T = TypeVar("T")


async def gather(
    source: ObjectSource,
    kinds: Mapping[str, Kind],
    namespace: str,
    target: Target,
    now: datetime | None = None,
    queues: QueueReader | None = None,
) -> Facts:
    """Raises `UsherError` only when there is nothing at all to show."""
    try:
        gathering = _Gathering(source, kinds, namespace, queues or QueueReader(source))
        return await gathering.about(target, now or datetime.now(UTC))
    except ValueError as error:
        raise UsherError(f"{target} cannot be read: {error}. Mend that field.") from error
    except KeyError as error:
        raise UsherError(f"{target} or a pod of it lacks {error}. Save it as kubectl prints it.") from error


class _Gathering:
    def __init__(
        self, source: ObjectSource, kinds: Mapping[str, Kind], namespace: str, queues: QueueReader
    ) -> None:
        self._source, self._kinds, self._namespace, self._queues = source, kinds, namespace, queues
        self._facts = Facts(namespace, saw_all_workloads=source.complete)
        self._absent = "does not exist" if source.complete else "is not in the files"
        self._pod_unit: PodUnit | None = None
        self._gone: list[OwnerReference] = []

    async def about(self, target: Target, now: datetime) -> Facts:
        facts, found = self._facts, await self._locate(target)
        candidates = await self._workloads_of(found)
        by_name = {obj["metadata"]["name"]: obj for obj in candidates}
        workloads = [workload_of(obj) for obj in by_name.values()]

        facts.owner = await sized_owner(self._source, facts, workloads)
        facts.workload = min(workloads, key=lambda each: each.finished, default=None)
        facts.owner_gone = facts.found is None and facts.reference in self._gone
        if workloads:
            await self._read_flavors(set().union(*map(flavor_names, workloads)))
            await self._read_scheduling_class()
        earlier = [] if workloads else await self._of_earlier_owners()
        if self._pod_unit:
            await observe_pods(self._source, self._kinds, facts, self._pod_unit, [*workloads, *earlier], now)
        else:
            await observe(self._source, self._kinds, facts, workloads, earlier, now)

        if facts.found:
            await self._read_history(facts.found)
        if facts.workload:
            facts.workload = self._chosen(workloads, found)
            workload = by_name[facts.workload.name]
            facts.priority = msgspec.convert(dig(workload, "spec", "priority"), int | None)
            # An elastic job runs on one Workload while a larger one waits.
            growing = [each for each in workloads if each.slice_name and not (each.reserved or each.finished)]
            asking = growing[0] if growing and found.resource != WORKLOADS else facts.workload
            await self._queues.judge(facts, by_name[asking.name], asking)
            await self._read_history(Found(WORKLOADS, workload))
        return facts

    async def _workloads_of(self, found: Found) -> list[Object]:
        """Finds its owner too."""
        facts = self._facts
        if found.resource == WORKLOADS:
            owner = await self._parent(found.obj) or await self._first_pod(found.obj)
            if not (owner and await self._set_pod_unit(owner)):
                self._set_owner(owner if _metadata(found.obj).controller else None)
            return [found.obj, *(await self._named_by(facts.found) if facts.found else ())]
        if not await self._set_pod_unit(found):
            candidates, kind = await self._climb(found), facts.kind
            if candidates or not (kind and kind.by_pod and facts.found):
                return candidates
            pod = await most_telling_pod(self._source, facts, kind, facts.found)
            if not (pod and await self._set_pod_unit(pod)):
                return []
        assert facts.found
        if not facts.group:
            return await self._named_by(facts.found)
        return [obj for obj in await self._fetched([facts.group]) if not _metadata(obj).unclaimed]

    async def _first_pod(self, workload: Object) -> Found | None:
        """A group's Workload has its pods for owners, and no controller."""
        for each in _metadata(workload).owner_references or ():
            if each.kind == PODS.kind and not each.controller:
                reading = self._source.get(PODS, self._namespace, each.name)
                if pod := await self._attempt("Its pods", reading):
                    return Found(PODS, pod)
        return None

    async def _set_pod_unit(self, found: Found) -> bool:
        facts, unit = self._facts, await unit_of(self._source, self._kinds, found)
        if unit:
            facts.found, facts.kind, facts.group = found, unit.lone, unit.group
            facts.owner, self._pod_unit = unit.lone.read(found.obj), unit
        return unit is not None

    async def _locate(self, target: Target) -> Found:
        resources = await target.resources(self._source)
        failure: UsherError = target.not_found(self._source, self._namespace)
        matches = []
        for resource in resources:
            try:
                if obj := await self._source.get(resource, self._namespace, target.name):
                    matches.append(Found(resource, obj))
            except ApiError as error:
                failure = error
        if len(matches) > 1:
            raise target.ambiguous(each.resource.name for each in matches)
        if matches:
            return matches[0]
        if resources != [WORKLOADS] and (left := await self._left_by(target, resources)):
            return Found(WORKLOADS, left)
        raise failure

    async def _left_by(self, target: Target, resources: list[Resource]) -> Object | None:
        """The Workload of an owner that is gone, or that may not be read."""
        owners = {
            each.name: each.controller
            for each in await self._listed()
            if each.controller and target.could_be(each.controller, resources)
        }
        if len(kinds := {f"{owner.kind.lower()}.{owner.group}" for owner in owners.values()}) > 1:
            raise target.ambiguous(sorted(kinds))
        left = await self._fetched(owners)
        return min(left, key=lambda obj: workload_of(obj).finished, default=None)

    async def _climb(self, asked: Found) -> list[Object]:
        """A pod's or a child job's Workload belongs to one of its controllers."""
        line = [asked]
        while not (candidates := await self._named_by(line[-1])) and len(line) < DEEPEST:
            if not (parent := await self._parent(line[-1].obj)):
                break
            line.append(parent)
        found, candidates = (line[-1], candidates) if candidates else await self._search(line)
        self._set_owner(found)
        if found != asked:
            self._facts.notes.append(
                f"{spelled(asked.reference)} is queued as a part of {self._facts.subject}."
            )
        return candidates

    async def _named_by(self, found: Found) -> list[Object]:
        """Its Workloads, by the names that a worker tries. But for slices, that needs no listing."""
        owner = self._owner_of(found)
        merged = [each.placement.workload for each in owner.pod_sets] if owner else []
        if is_elastic(found.obj):  # A slice that Kueue made may have any name.
            labels = f"{keys.JOB_UID} in ({found.reference.uid})" if found.reference.uid else ""
            merged += [each.name for each in await self._listed(labels) if _owns(found, each)]
        merged.append(_metadata(found.obj).prebuilt)
        named = await self._fetched([workload_name(found.reference), *filter(None, merged)])
        return [obj for obj in named if _owns(found, _metadata(obj))]

    async def _search(self, line: list[Found]) -> tuple[Found, list[Object]]:
        """For a Workload with another name. That of a group of pods has many owners, and no label."""
        uids = ",".join(each.reference.uid for each in line)
        for labels in (f"{keys.JOB_UID} in ({uids})", f"!{keys.JOB_UID}"):
            listed = await self._listed(labels)
            for found in line:
                if candidates := await self._fetched(each.name for each in listed if _owns(found, each)):
                    return found, candidates
        return next((each for each in reversed(line) if has_queue_label(each.obj)), line[0]), []

    async def _listed(self, labels: str = "") -> list[Metadata]:
        listed = await self._attempt("Workloads", self._source.workloads(self._namespace, labels))
        self._facts.saw_all_workloads &= listed is not None
        return [_metadata(obj) for obj in listed or ()]

    async def _fetched(self, names: Iterable[str]) -> list[Object]:
        return [
            obj
            for name in dict.fromkeys(names)
            if OBJECT_NAME.fullmatch(name)
            and (obj := await self._attempt("Workloads", self._source.get(WORKLOADS, self._namespace, name)))
        ]

    async def _of_earlier_owners(self) -> list[Workload]:
        """A worker lets go of those that an earlier job of this name has left, before it makes a new one."""
        reference, owner = self._facts.reference, self._facts.owner
        if not (reference and owner) or self._facts.group:
            return []
        namesake = replace(reference, uid="")
        left = [
            each.name for each in await self._listed() if each.controller and _same(each.controller, namesake)
        ]
        return [workload_of(obj) for obj in await self._fetched(left)]

    def _chosen(self, workloads: list[Workload], asked: Found) -> Workload:
        """The one that was asked for, or else the one that counts."""
        if asked.resource != WORKLOADS:
            unit, binding = self._facts.unit, self._facts.binding
            workloads = (
                binding_of(unit.seen, binding).ranked(unit)
                if binding and unit and unit.workloads
                else sorted(workloads, key=lambda each: each.finished)
            )
        first, *others = workloads
        if others:
            self._facts.note(f"It has other Workloads too: {', '.join(each.name for each in others)}.")
        return first

    async def _parent(self, obj: Object) -> Found | None:
        if not (reference := _metadata(obj).controller):
            return None
        try:
            resource = await resource_in(self._source, reference.group, reference.kind)
            parent = await self._source.get(resource, self._namespace, reference.name) if resource else None
        except ApiError as error:
            self._facts.note_unread(spelled(reference), error)
            return None
        if resource and parent and _same(reference, (found := Found(resource, parent)).reference):
            return found
        self._facts.notes.append(f"Its owner {spelled(reference)} {self._absent}.")
        self._gone += [reference] if self._source.complete else []
        return None

    def _set_owner(self, found: Found | None) -> None:
        facts = self._facts
        facts.owner = self._owner_of(found) if found else None
        facts.found, facts.kind = found, self._kinds.get(found.resource.name) if found else None

    def _owner_of(self, found: Found) -> Owner | None:
        """Reading it is the dearest part of a row of the list, so it is done once."""
        if found is self._facts.found:
            return self._facts.owner
        kind = self._kinds.get(found.resource.name)
        return kind.read(found.obj) if kind else None

    async def _read_flavors(self, names: set[str]) -> None:
        for name in sorted(names):
            try:
                obj = await self._source.get(FLAVORS, "", name)
            except ApiError as error:
                self._facts.unknown_flavors.add(name)
                self._facts.note_unread(f"ResourceFlavor {name}", error)
                continue
            if obj:
                self._facts.flavors[name] = flavor_of(obj)
            elif not self._source.complete:
                self._facts.unknown_flavors.add(name)
                self._facts.notes.append(f"ResourceFlavor {name} {self._absent}.")

    async def _read_scheduling_class(self) -> None:
        reading = self._source.get(NAMESPACES, "", self._namespace)
        namespace = await self._attempt("The namespace, which may name a scheduling class,", reading)
        if name := (_metadata(namespace or {}).labels or {}).get(keys.SCHEDULING_CLASS):
            reading = self._source.get(SCHEDULING_CLASSES, "", name)
            if obj := await self._attempt(f"SchedulingClass {name}", reading):
                selector = msgspec.convert(dig(obj, "spec", "nodeSelector") or {}, dict[str, str])
                self._facts.scheduling_class = SchedulingClass(name, selector)

    async def _read_history(self, found: Found) -> None:
        self._facts.creations += creation_of(found)
        events = await self._attempt("Events", self._source.events(self._namespace, found.reference.uid))
        self._facts.events += moments_of(events or (), found.resource.kind)

    async def _attempt(self, what: str, reading: Awaitable[T]) -> T | None:
        try:
            return await reading
        except ApiError as error:
            self._facts.note_unread(what, error)
            return None


def _metadata(obj: Object) -> Metadata:
    return msgspec.convert(obj.get("metadata") or {}, Metadata)


def _owns(found: Found, owned: Metadata) -> bool:
    return any(_same(each, found.reference) for each in owned.owner_references or ())


def _same(one: OwnerReference, other: OwnerReference) -> bool:
    """A file written by hand has no uids."""
    named = (one.group, one.kind, one.name) == (other.group, other.kind, other.name)
    return named and (one.uid == other.uid or not (one.uid and other.uid))
