"""Nothing of the user's is lost without a cause: no running pod, no turn in the queue, no selector."""

from tests.simulation.kueue import KUEUE, holds_quota
from tests.simulation.safety import is_wanted_back
from tests.simulation.shapes import is_gated, is_over, is_suspended, owner_uid, selected
from tests.simulation.users import USER
from worker.api.pointer import dig
from worker.kube.resources import PODS, WORKLOADS
from worker.sandbox.status import condition, is_true


class Work:
    """Each ledger is by owner's uid, and holds an owner only while no doubt is possible."""

    def __init__(self, world):
        self._world, self._server, self._shape = world, world.server, world.shape
        self._entitled = set()  # Admitted as it is, and nothing has happened since that calls for a stop.
        self._always_queued = set()
        self._disks = {}  # What the user last chose, or None for no disk.
        self._server.observers.append(self._check)

    def _check(self, change):
        if change.resource == self._shape.resource:
            (self._usher_wrote if change.author.is_usher else self._owner_changed)(change)
        elif change.resource == WORKLOADS and change.old:
            (self._usher_wrote_workload if change.author.is_usher else self._workload_changed)(change)
        elif (
            change.resource == PODS
            and change.author.is_usher
            and deletes(change)
            and not is_gated(change.old)
        ):
            self._stopped(owner_uid(change.old))

    def _owner_changed(self, change):
        old, new, uid = change.old, change.new, change.obj["metadata"]["uid"]
        if not old:
            self._always_queued.add(uid)
            self._disks[uid] = None
            return
        if not new or self._calls_for_a_stop(old, new):
            self._entitled.discard(uid)
        if not (new and self._queue(new)):
            self._always_queued.discard(uid)
        if new and change.author == USER and _selects(old, "disk") != _selects(new, "disk"):
            self._disks[uid] = _selects(new, "disk")
            if _selects(new, "pool"):  # Among an admission's values, nobody can tell whose it is.
                del self._disks[uid]

    def _calls_for_a_stop(self, old, new):
        grown = self._shape.counts(new)["main"] > self._shape.counts(old)["main"]
        edited = _selects(old, "disk") != _selects(new, "disk") and not self._shape.gated
        toggled = is_suspended(old) != is_suspended(new)
        return grown or edited or toggled or self._queue(old) != self._queue(new) or is_true(new, "Complete")

    def _workload_changed(self, change):
        uid, workload = owner_uid(change.obj), change.new
        self._entitled.discard(uid)
        if change.author == KUEUE and is_true(workload, "Admitted") and not is_true(change.old, "Admitted"):
            owner = self._server.find(
                self._shape.resource, workload["metadata"]["ownerReferences"][0]["name"]
            )
            if not is_over(owner) and owner["metadata"]["uid"] == uid and self._is_for(workload, owner):
                self._entitled.add(uid)

    def _is_for(self, workload, owner):
        metadata, spec = workload["metadata"], workload["spec"]
        return (
            condition(workload, "QuotaReserved")["observedGeneration"] == metadata["generation"]
            and not is_wanted_back(workload)
            and self._shape.counts(owner) == {each["name"]: each["count"] for each in spec["podSets"]}
            and self._queue(owner) == spec["queueName"]
            and not self._shape.running(self._server, owner)
        )

    def _usher_wrote(self, change):
        old, new, uid = change.old, change.new, change.obj["metadata"]["uid"]
        if is_suspended(new) and not is_suspended(old):
            self._stopped(uid)
        disk = _selects(new, "disk")
        chosen = self._disks.get(uid, disk)
        disk_is_right = disk == chosen or (chosen is None and _selects(new, "pool"))
        if not disk_is_right or _selects(old, "zone") != _selects(new, "zone"):
            self._world.violate(3, "the user's selector is no longer as the user wrote it")

    def _usher_wrote_workload(self, change):
        old = change.old
        waiting = not (holds_quota(old) or is_true(old, "Finished"))
        if deletes(change) and waiting and owner_uid(old) in self._always_queued:
            self._world.violate(3, "a waiting owner lost its Workload, and so its turn")

    def _stopped(self, uid):
        if uid in self._entitled:
            self._world.violate(3, "pods were stopped with no cause")

    def _queue(self, owner):
        return dig(owner, "metadata", "labels", self._shape.kind.queue_label)


def _selects(owner, key):
    return selected(owner["spec"]["template"], key)


def deletes(change):
    return "deletionTimestamp" not in change.old["metadata"] and (
        not change.new or "deletionTimestamp" in change.new["metadata"]
    )
