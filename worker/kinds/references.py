"""A declaration's `refersTo`: the object, other than the job, from which its pod sets come."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from worker.api.documents import UNPARSABLE, parse_documents
from worker.api.names import OBJECT_NAME
from worker.api.podset import PodSet
from worker.api.pointer import dig
from worker.api.workload import Metadata, Workload
from worker.kinds.declaration import Reference, RefersTo
from worker.kinds.expression import Expression
from worker.kinds.spelling import spelt_like, without_nulls
from worker.unit.owner import Owner

Object = dict[str, Any]

REFERRED = "referred"  # The field of the job under which a declaration's `podSets` see it.


class Referred(NamedTuple):
    """What came of looking for it."""

    obj: Object | None = None
    fault: str = ""


class Candidate(NamedTuple):
    reference: Reference
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.reference.resource} {self.name}"

    def taken(self, job: Object, found: Object | None) -> Referred | None:
        """None if the search goes on."""
        reference = self.reference
        if found is None or (reference.owned and not _controls(job, found)):
            return None
        if reference.key is None:
            return Referred(found)
        try:
            (held,) = parse_documents(str(dig(found, "data", reference.key) or ""))
            return Referred(msgspec.convert(without_nulls(held), Object))
        except UNPARSABLE:
            return Referred(fault=f"{self} holds no object under the key {reference.key}")

    def among(self, objects: Sequence[Object]) -> Object | None:
        """In a file, either side may lack a namespace."""
        for obj in objects:
            namespace = dig(obj, "metadata", "namespace")
            near = namespace == self.namespace or not (namespace and self.namespace)
            if (
                near
                and dig(obj, "metadata", "name") == self.name
                and spelt_like(self.reference.resource, obj)
            ):
                return obj
        return None


class ReferenceReader:
    def __init__(self, refers_to: RefersTo) -> None:
        self.frozen = refers_to.frozen
        self._choices = [
            (
                each,
                Expression(f"refersTo.firstOf[{index}].when", each.when, (bool,)),
                Expression(f"refersTo.firstOf[{index}].name", each.name, (str,)),
            )
            for index, each in enumerate(refers_to.first_of)
        ]

    def candidates(self, job: Object) -> list[Candidate]:
        """In the order in which to try them. Raises `ExpressionError`."""
        scope, namespace = {"self": job}, str(dig(job, "metadata", "namespace") or "")
        named = (
            Candidate(reference, "" if reference.cluster_wide else namespace, name(scope))
            for reference, when, name in self._choices
            if when(scope)
        )
        return [each for each in named if OBJECT_NAME.fullmatch(each.name)]

    def among(self, job: Object, objects: Sequence[Object]) -> Referred:
        try:
            candidates = self.candidates(job)
        except ValueError as error:
            return Referred(fault=str(error))
        taken = (each.taken(job, each.among(objects)) for each in candidates)
        return next(filter(None, taken), absent(candidates, "is not in the files. Give that too"))

    def as_admitted(self, owner: Owner, workloads: Sequence[Workload]) -> Workload | None:
        """The Workload that alone says what runs, since no edit has reached the pods after their start."""
        applied = owner.applied
        if not (self.frozen and applied) or applied.restored or applied.honoured or owner.suspended:
            return None
        for workload in workloads:
            names = [pod_set.name for pod_set in workload.pod_sets]
            if workload.name == applied.workload and workload.holds_quota and names == list(applied.pod_sets):
                pod_sets = (
                    replace(each, count=applied.pod_sets[each.name].count) for each in workload.pod_sets
                )
                return replace(workload, pod_sets=tuple(pod_sets))
        return None


def as_recorded(owner: Owner) -> list[PodSet]:
    """Without their sizes, but with enough to keep an admission in the job, or take it out of a copy."""
    given = owner.applied.pod_sets if owner.applied and not owner.applied.restored else {}
    return [PodSet(name, each.count, each.own) for name, each in given.items()]


def absent(candidates: Sequence[Candidate], predicate: str) -> Referred:
    if not candidates:
        return Referred(fault="it names no object that the refersTo of its declaration allows")
    return Referred(fault=f"its pods come from {candidates[-1]}, which {predicate}")


def _controls(job: Object, found: Object) -> bool:
    try:
        controller = msgspec.convert(found.get("metadata") or {}, Metadata).controller
    except ValueError:
        return False
    return controller is not None and dig(job, "metadata", "uid") in (controller.uid, None)
