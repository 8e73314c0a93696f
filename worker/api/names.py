"""How an owner is named, and the name of its Workload."""

import hashlib
import itertools
import re
from typing import NamedTuple

from worker.api.workload import OwnerReference, Workload

# An owner reference, a label or an annotation may hold text that no object is named.
OBJECT_NAME = re.compile(r"[a-z0-9][a-z0-9.-]{0,252}")


class Key(NamedTuple):
    resource: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return "/".join(self)

    @classmethod
    def parse(cls, text: str) -> "Key":
        resource, namespace, name = text.split("/")
        return cls(resource, namespace, name)


def workload_name(owner: OwnerReference, *extra: str) -> str:
    """The very name that Kueue's own integration gives, so that either can take over from the other."""
    identity = "\n".join((owner.kind, owner.group, owner.name, owner.uid, *extra))
    digest = hashlib.sha1(identity.encode(), usedforsecurity=False).hexdigest()
    # A cut that ends on a dot would make the name invalid.
    return f"{f'{owner.kind.lower()}-{owner.name}'[:247].rstrip('.')}-{digest[:5]}"


def successor_name(last: Workload) -> str:
    """Of the slice that replaces `last`. So there is at most one, and it is found with no listing."""
    assert last.owner
    names = (workload_name(last.owner, last.uid, str(attempt)) for attempt in itertools.count())
    return next(name for name in names if name not in (last.name, last.slice_name, last.replaces))
