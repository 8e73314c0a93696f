"""An API server's storage: versions, conflicts, finalizers, subresources and history.

A stored object is never changed in place, so history and observers share it freely.
"""

import itertools
from typing import NamedTuple

import msgspec

from tests.simulation.validation import fault_in, stored_form
from worker.kube.resources import FLAVORS, PODS, Resource

NAMESPACE = "team"
GRACE_SECONDS = 2


class Refused(Exception):
    def __init__(self, code, message, name=""):
        super().__init__(message)
        self.code = code
        self.status = {"kind": "Status", "code": code, "message": message, "details": {"name": name}}


class Author(NamedTuple):
    name: str
    is_usher: bool = False
    read_at: dict = {}  # noqa: RUF012  By name, the revision at which it last saw each owner and Workload.


class Change(NamedTuple):
    revision: int
    author: Author
    resource: Resource
    old: dict | None
    new: dict | None

    @property
    def obj(self):
        return self.new or self.old


def copy(obj):
    return msgspec.json.decode(msgspec.json.encode(obj))


def with_metadata(obj, **fields):
    return obj | {"metadata": obj["metadata"] | fields}


class ApiServer:
    def __init__(self, stamp, *, late_thaw):
        self.history = []
        self.compacted = 0
        self.observers = []
        self._stamp, self._late_thaw = stamp, late_thaw
        self._objects = {}
        self._uids = itertools.count(1)

    @property
    def revision(self):
        return len(self.history)

    def is_overdue(self, pod):
        """Its grace period is over, so whatever its node has yet to report, it no longer runs."""
        return pod["metadata"].get("deletionTimestamp", "never") < self._stamp(0)

    def find(self, resource, name):
        return self._objects.get(resource, {}).get(name)

    def get(self, resource, name):
        if obj := self.find(resource, name):
            return obj
        raise Refused(404, f"{resource.name} {name!r} not found", name)

    def all(self, resource):
        return [obj for _, obj in sorted(self._objects.get(resource, {}).items())]

    def create(self, author, resource, obj):
        if self.find(resource, obj["metadata"]["name"]):
            raise Refused(409, "already exists")
        scope = {} if resource == FLAVORS else {"namespace": NAMESPACE}
        new = with_metadata(copy(obj), **scope, uid=f"uid-{next(self._uids)}", generation=1)
        new.pop("status", None)
        return self._commit(author, resource, None, self._valid(resource, None, new))

    def update(self, author, resource, name, edit, subresource=""):
        """`edit` changes a copy. As on a real server, the version is compared only afterwards."""
        old = self.get(resource, name)
        edited = copy(old)
        edit(edited)
        if edited["metadata"]["resourceVersion"] != old["metadata"]["resourceVersion"]:
            raise Refused(409, "the object has been modified")
        rest, status = (old, edited) if subresource else (edited, old)
        new = self._valid(resource, old, rest | {"status": status.get("status")})
        if new == old:
            return old
        if "deletionTimestamp" in new["metadata"] and resource != PODS and not _finalizers(new):
            self._commit(author, resource, old, None)
            return new
        if new.get("spec") != old.get("spec"):
            new = with_metadata(new, generation=old["metadata"]["generation"] + 1)
        return self._commit(author, resource, old, new)

    def delete(self, author, resource, name, preconditions=None, *, grace=True):
        old = self.get(resource, name)
        if any(old["metadata"][field] != value for field, value in (preconditions or {}).items()):
            raise Refused(409, "precondition failed")
        on_a_node = resource == PODS and not old["spec"].get("schedulingGates") and not has_exited(old)
        if not (_finalizers(old) or (on_a_node and grace)):
            self._commit(author, resource, old, None)
            return {"kind": "Status", "status": "Success"}
        if "deletionTimestamp" in old["metadata"]:
            return old
        ends = self._stamp(GRACE_SECONDS if resource == PODS else 0)
        return self._commit(author, resource, old, with_metadata(old, deletionTimestamp=ends))

    def _valid(self, resource, old, new):
        new = stored_form(resource, old, new)
        if fault := fault_in(resource, old, new, late_thaw=self._late_thaw):
            raise Refused(422, fault)
        return new

    def _commit(self, author, resource, old, new):
        objects = self._objects.setdefault(resource, {})
        if new:
            new = objects[new["metadata"]["name"]] = with_metadata(
                new, resourceVersion=str(self.revision + 1)
            )
        else:
            del objects[old["metadata"]["name"]]
        change = Change(self.revision + 1, author, resource, old, new)
        self.history.append(change)
        for observer in list(self.observers):
            observer(change)
        return new


def has_exited(pod):
    return pod.get("status", {}).get("phase") in ("Succeeded", "Failed")


def _finalizers(obj):
    return obj["metadata"].get("finalizers")
