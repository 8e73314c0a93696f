"""Which object the user means."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from worker.api.workload import OwnerReference
from worker.errors import UsherError
from worker.explain.sources import ObjectSource, Type
from worker.kube.resources import WORKLOADS, Resource

# Other projects have Workloads too. Unqualified, the word means Kueue's.
_WORKLOAD = Type(WORKLOADS, ("wl", "kwl"))


class NotFound(UsherError):
    pass


class Target(NamedTuple):
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"

    @classmethod
    def parse(cls, words: Sequence[str]) -> "Target":
        match "/".join(words).split("/"):
            case [kind, name] if kind and name.strip("."):
                return cls(kind, name)
        raise UsherError("name one object as KIND/NAME, such as job/train or workload/job-train-1a2b3.")

    async def resources(self, source: ObjectSource) -> list[Resource]:
        """One for each API group that has a kind of this name."""
        if _WORKLOAD.answers_to(self.kind):
            return [WORKLOADS]
        by_group: dict[str, Resource] = {}
        for each in await source.types():
            if each.answers_to(self.kind):
                by_group.setdefault(each.resource.group, each.resource)
        if by_group:
            return [WORKLOADS if each.name == WORKLOADS.name else each for each in by_group.values()]
        if source.complete:
            raise UsherError(
                f"the cluster has no kind {self.kind!r} in namespaces. See `kubectl api-resources`."
            )
        return []

    def could_be(self, owner: OwnerReference, resources: list[Resource]) -> bool:
        """For an owner that is known only from a reference to it."""
        served = any((each.group, each.kind) == (owner.group, owner.kind) for each in resources)
        guess = Type.guessed(owner.api_version, owner.kind)
        return owner.name == self.name and (served or guess.answers_to(self.kind))

    def ambiguous(self, kinds: Iterable[str]) -> UsherError:
        choices = " or ".join(f"{kind}/{self.name}" for kind in kinds)
        return UsherError(f"{self} could mean more than one object. Write {choices}.")

    def not_found(self, source: ObjectSource, namespace: str) -> NotFound:
        if source.complete:
            return NotFound(
                f"{self} does not exist in namespace {namespace}. Check the name and the namespace."
            )
        return NotFound(f"{self} is not in the files. Check the name and the namespace.")
