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
        self._awaited: OrderedDict[Key, tuple[str | None, Versions]] = OrderedDict()  # With the owner's uid.

    def expect(self, key: Key, before: Observed, after: Observed) -> None:
        """Of one write."""
        old, new = versions_of(before), versions_of(after)
        written = {uid: version for uid, version in new.items() if version != old.get(uid)}
        awaited = self._awaited.pop(key, (None, {}))[1] | written
        still_there = {uid: version for uid, version in awaited.items() if uid in new}
        self._awaited[key] = after.owner.uid if after.owner else None, still_there
        if len(self._awaited) > REMEMBERED:
            self._awaited.popitem(last=False)

    def outstanding(self, key: Key, snapshots: Observed) -> bool:
        owner, awaited = self._awaited.get(key, (None, {}))
        # A later job of that name would wait for what can never come.
        if awaited and (snapshots.owner is None or snapshots.owner.uid == owner):
            known = versions_of(snapshots)
            if any(known.get(uid, 0) < version for uid, version in awaited.items()):
                return True
        self.forget(key)
        return False

    def forget(self, key: Key) -> None:
        self._awaited.pop(key, None)
