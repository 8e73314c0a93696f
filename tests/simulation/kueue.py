"""Kueue: it reserves, admits, evicts and deactivates. Its scheduler writes late, and on no condition."""

import itertools
from contextlib import suppress

from tests.simulation.api_server import Author, Refused
from worker.api.pointer import dig
from worker.kube.resources import FLAVORS, WORKLOADS
from worker.sandbox import status
from worker.sandbox.objects import a_flavor
from worker.sandbox.status import NotSchedulable, is_true

KUEUE = Author("kueue")
ADMIN = Author("admin")
DISKS = {"fast": "ssd", "slow": "hdd"}  # By flavor. Users select a disk; only an admission adds the pool.
BOOKING = "example.com/booking"
_SCHEDULERS = ("QuotaReserved", "Admitted", "Evicted", "Preempted")


def holds_quota(workload):
    return bool(workload) and is_true(workload, "QuotaReserved") and not is_true(workload, "Finished")


def assignments(workload):
    return {each["name"]: each for each in dig(workload, "status", "admission", "podSetAssignments") or ()}


def booked(workload):
    """The update that the admission check gives every pod set, or None once an eviction has erased it."""
    (check,) = workload["status"]["admissionChecks"]
    return check.get("podSetUpdates", [None])[0]


class Kueue:
    def __init__(self, world):
        self._world, self._server, self._chance = world, world.server, world.chance
        self._bookings = itertools.count(1)
        for name, disk in DISKS.items():
            flavor = a_flavor(
                name, {"pool": name, "disk": disk, "rack": "0"}, [{"key": name, "operator": "Exists"}]
            )
            self._server.create(KUEUE, FLAVORS, flavor)
        self._server.observers.append(self._changed)

    def admit(self, workload, flavor="fast", *, conflict=False, count=None, checks_pending=False, late=0):
        names = [each["name"] for each in workload["spec"]["podSets"]]
        update = {"annotations": {BOOKING: str(next(self._bookings))}}
        update |= {"nodeSelector": {"pool": "elsewhere"}} if conflict else {}
        counts = {"main": count} if count else {}
        with suppress(NotSchedulable):
            if checks_pending:
                decided = status.reserved(workload, flavor, checks=["booking"], counts=counts)
            else:
                updates = {"booking": [{"name": name, **update} for name in names]}
                decided = status.admitted(workload, flavor, checks=updates, counts=counts)
            self._apply(workload, decided, late)

    def evict(self, workload, reason="Preempted", late=0):
        self._apply(workload, status.evicted(workload, reason), late)

    def edit_flavors(self):
        rack = str(self._server.revision)
        for name in DISKS:
            self._server.update(
                ADMIN, FLAVORS, name, lambda each: each["spec"]["nodeLabels"].update(rack=rack)
            )

    def act(self, workload):
        """Whatever Kueue might do next."""
        chance = self._chance
        if is_true(workload, "Finished") or (holds_quota(workload) and is_true(workload, "Evicted")):
            return
        late = self._world.a_while(0.3) if chance.random() < 0.2 else 0
        if is_true(workload, "Admitted") or (holds_quota(workload) and chance.random() < 0.2):
            self.evict(workload, chance.choice(["Preempted", "PodsReadyTimeout"]), late)
            return
        least = workload["spec"]["podSets"][-1].get("minCount")
        self.admit(
            workload,
            chance.choice(list(DISKS)),
            conflict=chance.random() < self._world.conflict_rate,
            count=least if chance.random() < 0.3 else None,
            checks_pending=not holds_quota(workload) and chance.random() < 0.2,
            late=late,
        )

    def _changed(self, change):
        if change.resource == WORKLOADS and change.new and not change.new["spec"]["active"]:
            self._world.later(self._world.a_while(0.2), self._deactivate, change.new["metadata"]["name"])

    def _deactivate(self, name):
        workload = self._server.find(WORKLOADS, name)
        if not workload or workload["spec"]["active"]:
            return
        if not (is_true(workload, "Evicted") or is_true(workload, "Finished")):
            self.evict(workload, "Deactivated")

    def _apply(self, seen, decided, late):
        """A late write lands on whatever is there by then, unless the scheduler itself has written since."""
        since = self._server.revision

        def overwrite(workload):
            current = workload.setdefault("status", {})
            conditions = {each["type"]: each for each in current.get("conditions", ())}
            conditions |= {
                each["type"]: each for each in decided["conditions"] if each["type"] in _SCHEDULERS
            }
            current |= {key: decided[key] for key in ("admission", "admissionChecks") if key in decided}
            current["conditions"] = list(conditions.values())

        def land():
            name = seen["metadata"]["name"]
            current = self._server.find(WORKLOADS, name)
            overtaken = any(change.author == KUEUE for change in self._server.history[since:])
            if current and current["metadata"]["uid"] == seen["metadata"]["uid"] and not overtaken:
                with suppress(Refused):
                    self._server.update(KUEUE, WORKLOADS, name, overwrite, "status")

        if late:
            self._world.later(late, land)
        else:
            land()
