"""The objects in some files, sorted by what they are."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from worker.api.workload import Flavor, Workload, flavor_of, workload_of
from worker.errors import UsherError
from worker.kube.resources import FLAVORS, KUEUE_GROUP, WORKLOADS, Resource
from worker.manifests import Object, read_objects, source_name
from worker.podset.problems import WrongSetCount, describe

T = TypeVar("T")

_KIND = re.compile(r"(?:[A-Z][a-z]+)+")
_STRING_MAPS = ("labels", "annotations", "nodeSelector", "nodeLabels")


class Saved(NamedTuple):
    obj: Object
    source: str
    number: int

    @property
    def group_kind(self) -> tuple[str, str]:
        return str(self.obj.get("apiVersion")).rpartition("/")[0], str(self.obj.get("kind"))

    def read(self, reader: Callable[[Object], T]) -> T:
        try:
            return reader(self.obj)
        except (ValueError, TypeError) as error:
            raise self.fault(next(_unquoted(self.obj), str(error).rstrip("."))) from error

    def fault(self, cause: str) -> UsherError:
        match self.obj:
            case {"kind": kind, "metadata": {"namespace": str(namespace), "name": name}} if name:
                subject = f"{kind} {namespace}/{name}"
            case {"kind": kind, "metadata": {"name": name}} if name:
                subject = f"{kind} {name}"
            case _:
                subject = f"object {self.number}"
        return UsherError(f"{self.source}: {subject}: {cause}.")


class Files:
    """An unreadable Workload goes in `faults`. An unreadable flavor raises: others' results depend on it."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.workloads: list[Workload] = []
        self.flavors: dict[str, Flavor] = {}
        self.readable: list[Saved] = []
        self.faults: list[UsherError] = []
        self._flavor_sources: dict[str, str] = {}
        for path in dict.fromkeys(paths):
            for number, obj in enumerate(read_objects(path), start=1):
                self._add(Saved(obj, source_name(path), number))

    def _add(self, saved: Saved) -> None:
        if saved.group_kind == (KUEUE_GROUP, FLAVORS.kind):
            self._add_flavor(saved)
        try:
            if not (saved.obj.get("apiVersion") and saved.obj.get("kind")):
                raise saved.fault("it lacks apiVersion or kind. Give objects as kubectl prints them")
            group, kind = saved.group_kind
            if group == KUEUE_GROUP and not _KIND.fullmatch(kind):
                raise saved.fault("Kueue has no such kind. Spell it as in Workload or ResourceFlavor")
            if (group, kind) == (KUEUE_GROUP, WORKLOADS.kind):
                self.workloads.append(_workload(saved))
            self.readable.append(saved)
        except UsherError as error:
            self.faults.append(error)

    def _add_flavor(self, saved: Saved) -> None:
        name, flavor = _checked_name(saved, FLAVORS), saved.read(flavor_of)
        source = self._flavor_sources.setdefault(name, saved.source)
        if self.flavors.setdefault(name, flavor) != flavor:
            raise saved.fault(f"it differs from the flavor of that name in {source}. Keep one")


def _workload(saved: Saved) -> Workload:
    _checked_name(saved, WORKLOADS)
    workload = saved.read(workload_of)
    if workload.admission and len(workload.admission.assignments) != len(workload.pod_sets):
        mismatch = WrongSetCount(len(workload.admission.assignments), len(workload.pod_sets))
        raise saved.fault(describe(mismatch).rstrip("."))
    return workload


def _checked_name(saved: Saved, resource: Resource) -> str:
    if (version := saved.obj["apiVersion"]) != resource.api_version:
        raise saved.fault(
            f"it is {version}, and Usher reads {resource.version}. Save it again with "
            f"`kubectl get {resource.plural}.{resource.version}.{resource.group} -o yaml`"
        )
    match saved.obj:
        case {"metadata": {"name": str(name)}} if name:
            return name
    raise saved.fault(f"a {resource.kind} needs a string in metadata.name")


def _unquoted(value: Any, path: str = "") -> Iterator[str]:
    """The commonest slip in YAML. The validator finds it too, but does not name the key."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _unquoted(item, f"{path}[{index}]")
    elif isinstance(value, dict) and path.endswith(_STRING_MAPS):
        for key, item in value.items():
            if not (isinstance(key, str) and isinstance(item, str)):
                yield f"{path}: `{key}: {item}` is not a pair of strings. Put it in quotes"
    elif isinstance(value, dict):
        for key, item in value.items():
            if key != "managedFields":
                yield from _unquoted(item, f"{path}.{key}".lstrip("."))
