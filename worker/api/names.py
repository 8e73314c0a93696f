"""How an owner is named, and the name of its Workload."""

import hashlib
import re
from typing import NamedTuple

from worker.api.workload import OwnerReference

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


def workload_name(owner: OwnerReference) -> str:
    """The very name that Kueue's own integration gives, so that either can take over from the other."""
    identity = "\n".join((owner.kind, owner.group, owner.name, owner.uid))
    digest = hashlib.sha1(identity.encode(), usedforsecurity=False).hexdigest()
    # A cut that ends on a dot would make the name invalid.
    return f"{f'{owner.kind.lower()}-{owner.name}'[:247].rstrip('.')}-{digest[:5]}"
