"""Read all that bears on one job. A read that fails becomes a note, and the rest goes on."""

from collections.abc import Awaitable, Mapping
from typing import TypeVar

import msgspec

from worker.decide.matching import by_precedence
from worker.errors import UsherError
from worker.explain.facts import Facts, Found, flavor_names, has_queue_label, spelled
from worker.explain.merge import case_of
from worker.explain.sources import Source, forbidden
from worker.explain.target import Target
from worker.explain.timeline import creation_of, moment_of
from worker.kinds.kind import Kind
from worker.kinds.pointer import dig
from worker.kube.ancestry import DEEPEST
from worker.kube.errors import ApiError
from worker.kube.resources import FLAVORS, NAMESPACES, SCHEDULING_CLASSES, WORKLOADS, Resource
from worker.manifests import Object
from worker.podset import keys
from worker.podset.resolve import SchedulingClass
from worker.podset.workload import Metadata, OwnerReference, flavor_of, workload_of

T = TypeVar("T")


async def gather(source: Source, kinds: Mapping[str, Kind], namespace: str, target: Target) -> Facts:
    """Raises `UsherError` only when there is nothing at all to show."""
    try:
        return await _Gathering(source, kinds, namespace).about(target)
    except ValueError as error:
        raise UsherError(f"{target} cannot be read: {error}. Mend that field.") from error


class _Gathering:
    def __init__(self, source: Source, kinds: Mapping[str, Kind], namespace: str) -> None:
        self._source, self._kinds, self._namespace = source, kinds, namespace
        self._facts = Facts(namespace, saw_all_workloads=source.complete)
        self._absent = "does not exist" if source.complete else "is not in the files"

    async def about(self, target: Target) -> Facts:
        found = await self._locate(target)
        if found.resource == WORKLOADS:
            workload: Object | None = found.obj
            self._set_owner(await self._parent(found.obj))
        else:
            workload = await self._climb(found)
        if workload:
            self._facts.workload = workload_of(workload)
            self._facts.priority = msgspec.convert(dig(workload, "spec", "priority"), int | None)
            await self._read_flavors(flavor_names(self._facts.workload))
            await self._read_scheduling_class()
        if self._facts.found:
            await self._read_history(self._facts.found)
        if workload:
            await self._read_history(Found(WORKLOADS, workload))
        return self._facts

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
            choices = " or ".join(f"{each.resource.name}/{target.name}" for each in matches)
            raise UsherError(f"{target} could mean more than one object. Write {choices}.")
        if matches:
            return matches[0]
        if resources != [WORKLOADS] and (left := await self._left_by(target, resources)):
            return Found(WORKLOADS, left)
        raise failure

    async def _left_by(self, target: Target, resources: list[Resource]) -> Object | None:
        """The Workload of an owner that is gone, or that may not be read."""
        kinds = {target.kind.lower(), *(resource.kind.lower() for resource in resources)}
        for obj in await self._attempt("Workloads", self._source.workloads(self._namespace)) or ():
            if (
                (owner := _metadata(obj).controller)
                and owner.name == target.name
                and owner.kind.lower() in kinds
            ):
                return obj
        return None

    async def _climb(self, asked: Found) -> Object | None:
        """A pod's or a child job's Workload belongs to one of its controllers."""
        found, workload = asked, None
        self._set_owner(asked)
        for _ in range(DEEPEST):
            candidates = await self._workloads_of(found.reference)
            if candidates or has_queue_label(found.obj):
                self._set_owner(found)
            if candidates:
                workload = self._chosen(candidates)
                break
            if not (parent := await self._parent(found.obj)):
                break
            found = parent
        if self._facts.found != asked:
            self._facts.notes.append(
                f"{spelled(asked.reference)} is queued as a part of {self._facts.subject}."
            )
        return workload

    async def _workloads_of(self, owner: OwnerReference) -> list[Object]:
        listed = await self._attempt("Workloads", self._source.workloads(self._namespace, owner.uid))
        self._facts.saw_all_workloads &= listed is not None
        return [
            obj
            for obj in listed or ()
            if any(_same(each, owner) for each in _metadata(obj).owner_references or ())
        ]

    def _chosen(self, candidates: list[Object]) -> Object:
        by_name = {obj["metadata"]["name"]: obj for obj in candidates}
        workloads = [workload_of(obj) for obj in candidates]
        case = case_of(self._facts, workloads)
        first, *others = by_precedence(case) if case else sorted(workloads, key=lambda each: each.finished)
        if others:
            self._facts.notes.append(
                f"It has other Workloads too: {', '.join(each.name for each in others)}."
            )
        return by_name[first.name]

    async def _parent(self, obj: Object) -> Found | None:
        if not (reference := _metadata(obj).controller):
            return None
        try:
            resource = await self._resource_of(reference)
            parent = await self._source.get(resource, self._namespace, reference.name) if resource else None
        except ApiError as error:
            self._unread(spelled(reference), error)
            return None
        if resource and parent and _same(reference, (found := Found(resource, parent)).reference):
            return found
        self._facts.notes.append(f"Its owner {spelled(reference)} {self._absent}.")
        return None

    async def _resource_of(self, reference: OwnerReference) -> Resource | None:
        for afresh in (False, True):
            for each in await self._source.types(afresh=afresh):
                if (each.resource.group, each.resource.kind) == (reference.group, reference.kind):
                    return each.resource
        return None

    def _set_owner(self, found: Found | None) -> None:
        kind = self._kinds.get(found.resource.name) if found else None
        self._facts.found, self._facts.kind = found, kind
        self._facts.owner = kind.read(found.obj) if kind and found else None

    async def _read_flavors(self, names: set[str]) -> None:
        for name in sorted(names):
            try:
                obj = await self._source.get(FLAVORS, "", name)
            except ApiError as error:
                self._facts.unknown_flavors.add(name)
                self._unread(f"ResourceFlavor {name}", error)
                continue
            if obj:
                self._facts.flavors[name] = flavor_of(obj)
            elif not self._source.complete:
                self._facts.unknown_flavors.add(name)
                self._facts.notes.append(
                    f"ResourceFlavor {name} {self._absent}, so what it adds is not shown."
                )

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
        self._facts.events += [moment_of(event, found.resource.kind) for event in events or ()]

    async def _attempt(self, what: str, reading: Awaitable[T]) -> T | None:
        try:
            return await reading
        except ApiError as error:
            self._unread(what, error)
            return None

    def _unread(self, what: str, error: ApiError) -> None:
        why = "you lack the permission (403 Forbidden)" if forbidden(error) else str(error).rstrip(".")
        if (note := f"{what} could not be read: {why}.") not in self._facts.notes:
            self._facts.notes.append(note)


def _metadata(obj: Object) -> Metadata:
    return msgspec.convert(obj.get("metadata") or {}, Metadata)


def _same(one: OwnerReference, other: OwnerReference) -> bool:
    """A file written by hand has no uids."""
    named = (one.group, one.kind, one.name) == (other.group, other.kind, other.name)
    return named and (one.uid == other.uid or not (one.uid and other.uid))
