"""Promises 1 and 5, checked against the API server's state after every write."""

from collections import Counter

from tests.simulation.kueue import BOOKING, assignments, booked, holds_quota
from tests.simulation.shapes import (
    ROLE_LABEL,
    is_gated,
    is_kept,
    is_over,
    is_suspended,
    owner_uid,
    running_pods,
    selected,
)
from tests.simulation.users import USER
from tests.simulation.validation import reclaimable
from worker.api import keys
from worker.api.pointer import dig
from worker.kube.resources import EVENTS, PODS, WORKLOADS
from worker.sandbox.status import condition, is_true


def has_failed(workload):
    return bool(workload) and condition(workload, "Finished").get("reason") == "FailedToStart"


def is_finalized(workload):
    return bool(workload) and keys.FINALIZER in workload["metadata"].get("finalizers", ())


def is_wanted_back(workload):
    return is_true(workload, "Evicted") or "deletionTimestamp" in workload["metadata"]


def quota(workload):
    """By pod set, how many pods may run."""
    if not (holds_quota(workload) and is_true(workload, "Admitted")):
        return Counter()
    freed = reclaimable(workload)
    asked = {each["name"]: each["count"] - freed.get(each["name"], 0) for each in workload["spec"]["podSets"]}
    return Counter({name: min(each["count"], asked[name]) for name, each in assignments(workload).items()})


def misplaced(template, pod_set, workload):
    """What is wrong, if a pod or a template does not carry this very admission."""
    (flavor,) = set(assignments(workload)[pod_set]["flavors"].values())
    carried = [dig(template, "spec", "nodeSelector", "pool"), dig(template, "spec", "tolerations")]
    admitted = [flavor, [{"key": flavor, "operator": "Exists"}]]
    if update := booked(workload):
        carried.append(dig(template, "metadata", "annotations", BOOKING))
        admitted.append(update["annotations"][BOOKING])
    return None if carried == admitted else f"it carries {carried}, and its admission says {admitted}"


class Safety:
    def __init__(self, world):
        self.failures, self.reports = Counter(), Counter()  # By owner's uid.
        self.run_by_hand = set()  # Owners that a user, and not Usher, last unsuspended.
        self._world, self._server, self._shape = world, world.server, world.shape
        self._enlarged_at, self._evicted_at, self._stopped_knowing = {}, {}, {}  # Revisions, by owner's uid.
        self._deactivated = {}  # The revision at which Usher deleted it.
        self.revived = set()  # Those whose deactivated Workload a held-up create has replaced.
        self._server.observers.append(self._check)

    def _check(self, change):
        if change.resource == WORKLOADS and not (change.new and change.new["spec"]["active"]):
            self.revived.discard(owner_uid(change.obj))
        if change.resource == self._shape.resource and change.old and change.new:
            self._owner_changed(change)
        elif change.resource == PODS and change.old and change.new:
            if is_gated(change.old) and not is_gated(change.new):
                self._ungated(change.new)
        elif change.resource == WORKLOADS and change.author.is_usher:
            self._workload_written(change)
        elif change.resource == WORKLOADS and change.old and change.new:
            if is_true(change.new, "Evicted") and not is_true(change.old, "Evicted"):
                self._evicted_at[owner_uid(change.new)] = change.revision
        elif change.resource == EVENTS and change.new["reason"] == "SchedulingFailure":
            uid = change.new["involvedObject"]["uid"]
            self.reports[uid] += 1
            if self.reports[uid] > self.failures[uid]:
                self._world.violate(5, "more SchedulingFailure Events than failed Workloads")

    def _owner_changed(self, change):
        uid = change.new["metadata"]["uid"]
        before, after = (self._shape.running(self._server, each) for each in (change.old, change.new))
        unsuspended = is_suspended(change.old) and not is_suspended(change.new)
        suspended = is_suspended(change.new) and not is_suspended(change.old)
        if change.author == USER and (unsuspended or after - before):
            self._enlarged_at[uid] = change.revision
            self.run_by_hand |= {uid} if unsuspended else set()
        elif change.author.is_usher and unsuspended:
            self.run_by_hand.discard(uid)
            self._started(change.new, self._shape.templates(change.new))
        elif change.author.is_usher and suspended and (workload := self._world.workload_of(change.new)):
            # A stop for another cause can cross an eviction on its way, and so can the start that follows.
            self._stopped_knowing[uid] = change.author.read_at.get(workload["metadata"]["name"], 0)

    def _ungated(self, pod):
        owner, uid = self._owner(pod), owner_uid(pod)
        if len({selected(each, "rack") for each in running_pods(self._server, uid)}) > 1:
            self._world.violate(1, "a later pod got other values than the first")
        if not is_over(owner):
            self._started(owner, {pod["metadata"]["labels"][ROLE_LABEL]: pod})
        elif not holds_quota(self._world.workload_of({"metadata": {"uid": uid}})):
            self._world.violate(1, "a pod was ungated after its owner's end, with no quota")

    def _started(self, owner, templates):
        if is_over(owner):
            return
        self._world.count("starts")
        workload = self._world.workload_of(owner)
        # Pods of the last run that are still going are the user's, if the user suspended it a moment ago.
        held = self._shape.gated
        running = self._shape.running(self._server, owner) if held else Counter(self._shape.wanted(owner))
        if beyond := running - quota(workload):
            self._world.violate(1, f"started without quota for {dict(beyond)}")
            return
        uid = owner["metadata"]["uid"]
        if uid in self.revived:
            self._world.violate(3, "started though it was deactivated")
        if is_true(workload, "Evicted") and self._stopped_knowing.get(uid, 0) >= self._evicted_at[uid]:
            self._world.violate(1, "started again on the admission that it was evicted from")
        for pod_set, template in templates.items():
            if wrong := misplaced(template, pod_set, workload):
                self._world.violate(1, f"started on another admission: {wrong}")

    def _workload_written(self, change):
        old, new, uid = change.old, change.new, owner_uid(change.obj)
        if has_failed(new) and not has_failed(old):
            self.failures[uid] += 1
            self._world.count("conflicts")
        if has_failed(old) and is_finalized(old) and not is_finalized(new):
            self._check_reported(uid)
        self._check_stays_deactivated(change, uid)
        owner = self._owner(change.obj)
        if not holds_quota(old):
            return
        # Without its finalizer, a Workload can go at any moment.
        freed = not (holds_quota(new) and is_finalized(new))
        if is_over(owner):
            if freed and (running_pods(self._server, uid) or self._is_kept_active(change, owner)):
                self._world.violate(1, "quota given back while pods outlive their owner")
        elif freed:
            self._freed(change, owner, Counter())
        elif reclaimable(new) != reclaimable(old):
            self._freed(change, owner, quota(new), quota(old))

    def _is_kept_active(self, change, owner):
        """By its status alone. That may never change again, so it does not outweigh an eviction."""
        if not is_kept(owner) or is_wanted_back(change.old):
            return False
        metadata = owner["metadata"]
        seen = self._enlarged_at.get(metadata["uid"], 0) <= change.author.read_at.get(metadata["name"], 0)
        return seen and dig(owner, "status", "active")

    def _check_reported(self, uid):
        if self.reports[uid] < self.failures[uid]:
            self._world.violate(5, "a failed Workload lost its finalizer with no SchedulingFailure Event")

    def _check_stays_deactivated(self, change, uid):
        old, new = change.old, change.new
        deleted_now = old and "deletionTimestamp" not in old["metadata"]
        deleted_now = deleted_now and (not new or "deletionTimestamp" in new["metadata"])
        if deleted_now and not old["spec"]["active"]:
            self._deactivated[uid] = change.revision
        elif not old and uid in self._deactivated:
            looked_at = change.author.read_at.get(new["metadata"]["ownerReferences"][0]["name"], 0)
            # No create is conditional. One that was decided before must be undone, and start nothing.
            if self._deactivated.pop(uid) <= looked_at and new["spec"]["active"]:
                self._world.violate(3, "a deactivated Workload was replaced by an active one")
            self.revived |= {uid} if new["spec"]["active"] else set()

    def _freed(self, change, owner, left, had=None):
        self._world.count("releases")
        metadata, running = owner["metadata"], self._shape.running(self._server, owner)
        # No write can be conditional on two objects, so a user can always get in after the last look.
        looked_at = change.author.read_at.get(metadata["name"], 0)
        unseen = self._enlarged_at.get(metadata["uid"], 0) > looked_at
        if (uncovered := (running if had is None else running & had) - left) and not unseen:
            self._world.violate(1, f"quota given back while {dict(uncovered)} run")

    def _owner(self, dependent):
        owner = self._server.find(self._shape.resource, dependent["metadata"]["ownerReferences"][0]["name"])
        return owner if owner and owner["metadata"]["uid"] == owner_uid(dependent) else None
