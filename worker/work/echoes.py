"""A worker's own writes that have yet to come back to it as snapshots.

A step decided on snapshots from before them could only fail, and cost a live read on top.
"""

from collections import OrderedDict

from worker.api.names import Key
from worker.unit.unit import Observed

REMEMBERED = 4096

Versions = dict[str, int]  # By uid.


def versions_of(seen: Observed) -> Versions:
    return {each.uid: int(each.version) for each in (seen.owner, *seen.workloads) if each and each.version}


class Echoes:
    def __init__(self) -> None:
        self._awaited: OrderedDict[Key, Versions] = OrderedDict()

    def expect(self, key: Key, before: Observed, after: Observed) -> None:
        """Of one write."""
        old, new = versions_of(before), versions_of(after)
        written = {uid: version for uid, version in new.items() if version != old.get(uid)}
        awaited = self._awaited.pop(key, {}) | written
        self._awaited[key] = {uid: version for uid, version in awaited.items() if uid in new}
        if len(self._awaited) > REMEMBERED:
            self._awaited.popitem(last=False)

    def outstanding(self, key: Key, snapshots: Observed) -> bool:
        if awaited := self._awaited.get(key):
            known = versions_of(snapshots)
            if any(known.get(uid, 0) < version for uid, version in awaited.items()):
                return True
        self.forget(key)
        return False

    def forget(self, key: Key) -> None:
        self._awaited.pop(key, None)
