"""Read all that bears on one job. A read that fails becomes a note, and the rest goes on."""

from collections.abc import Awaitable, Iterable, Mapping
from typing import TypeVar

import msgspec

from worker.api import keys
from worker.api.names import OBJECT_NAME, workload_name
from worker.api.pointer import dig
from worker.api.workload import Metadata, OwnerReference, flavor_of, workload_of
from worker.errors import UsherError
from worker.explain.facts import Facts, Found, flavor_names, has_queue_label, spelled
from worker.explain.merge import case_of
from worker.explain.sources import Source, forbidden
from worker.explain.target import Target
from worker.explain.timeline import creation_of, moment_of
from worker.kinds.kind import Kind
from worker.kube.ancestry import DEEPEST
from worker.kube.errors import ApiError
from worker.kube.resources import FLAVORS, NAMESPACES, SCHEDULING_CLASSES, WORKLOADS, Resource
from worker.lifecycle.derived import DerivedName
from worker.manifests import Object
from worker.podset.resolve import SchedulingClass

T = TypeVar("T")


async def gather(source: Source, kinds: Mapping[str, Kind], namespace: str, target: Target) -> Facts:
    """Raises `UsherError` only when there is nothing at all to show."""
    try:
        return await _Gathering(source, kinds, namespace).about(target)
    except ValueError as error:
        raise UsherError(f"{target} cannot be read: {error}. Mend that field.") from error
    except KeyError as error:
        raise UsherError(f"{target} or a pod of it lacks {error}. Save it as kubectl prints it.") from error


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
            await self._read_pods()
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
        return self._chosen(left) if left else None

    async def _climb(self, asked: Found) -> Object | None:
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
        return self._chosen(candidates) if candidates else None

    async def _named_by(self, found: Found) -> list[Object]:
        """Its Workloads, by the names that a worker tries. This costs the same among any number."""
        kind = self._kinds.get(found.resource.name)
        merged = [each.placement.workload for each in kind.read(found.obj).pod_sets] if kind else []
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

    def _chosen(self, candidates: list[Object]) -> Object:
        by_name = {obj["metadata"]["name"]: obj for obj in candidates}
        workloads = [workload_of(obj) for obj in candidates]
        case = case_of(self._facts, workloads)
        first, *others = (
            DerivedName().ranked(case) if case else sorted(workloads, key=lambda each: each.finished)
        )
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

    async def _read_pods(self) -> None:
        """Under a gate, it is the pods that are merged with and started."""
        kind, owner = self._facts.kind, self._facts.owner
        if kind and owner and kind.hold.writes_pods and (found_by := kind.declaration.pods):
            reading = self._source.pods(self._namespace, found_by.owner_label, owner.name)
            pods = await self._attempt("Its pods", reading)
            if pods or (pods is not None and self._source.complete):
                self._facts.pods = tuple(map(kind.read_pod, pods))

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


def _owns(found: Found, owned: Metadata) -> bool:
    return any(_same(each, found.reference) for each in owned.owner_references or ())


def _same(one: OwnerReference, other: OwnerReference) -> bool:
    """A file written by hand has no uids."""
    named = (one.group, one.kind, one.name) == (other.group, other.kind, other.name)
    return named and (one.uid == other.uid or not (one.uid and other.uid))
