"""Elastic owners: their shapes, what Kueue does with their slices, and the promises as they hold for them."""

from collections import Counter
from contextlib import suppress
from functools import reduce
from operator import or_

from tests.simulation import convergence
from tests.simulation.api_server import Refused, has_exited
from tests.simulation.kueue import DISKS, KUEUE, Kueue, assignments, holds_quota
from tests.simulation.safety import Safety, has_failed, is_finalized, is_wanted_back, quota
from tests.simulation.shapes import (
    CONTROLLER,
    ROLE_LABEL,
    Cluster,
    Job,
    a_pod_of,
    is_gated,
    is_over,
    is_suspended,
    owner_uid,
    pods_of,
    running_pods,
    selected,
)
from tests.simulation.users import USER, User
from tests.simulation.validation import reclaimable
from tests.simulation.work import deletes
from worker.api import keys
from worker.api.pointer import dig
from worker.kube.resources import PODS, WORKLOADS
from worker.sandbox.status import condition, is_true

ELASTIC = {keys.ELASTIC_JOB: "true"}


class ElasticCluster(Cluster):
    def new(self, name):
        cluster = super().new(name)
        cluster["metadata"]["annotations"] = dict(ELASTIC)
        return cluster


class ElasticJob(Job):
    """Its pods are made from its template as that stands, gate and all."""

    pods, running = Cluster.pods, Cluster.running

    def new(self, name):
        job = super().new(name)
        job["metadata"]["annotations"], job["spec"]["completions"] = dict(ELASTIC), 4
        return job

    def reconcile(self, server, owner):
        if is_over(owner):
            return
        name, template = owner["metadata"]["name"], owner["spec"]["template"]
        wanted = 0 if is_suspended(owner) else self.wanted(owner)["main"]
        if len(active := self._active(server, owner)) > wanted:
            server.delete(CONTROLLER, PODS, max(active, key=is_gated)["metadata"]["name"])
        elif len(active) < wanted:
            labels = template["metadata"]["labels"] | {ROLE_LABEL: "main"}
            pod = a_pod_of(owner, f"{name}-{server.revision}", labels, template["spec"])
            pod["metadata"]["annotations"] = template["metadata"].get("annotations", {})
            server.create(CONTROLLER, PODS, pod)
        active = self._active(server, owner)
        status = {"active": len(active), "ready": sum(is_true(pod, "Ready") for pod in active)}
        status |= {"startTime": "2027-01-15T08:00:00Z"} if wanted else {}
        server.update(CONTROLLER, self.resource, name, lambda job: job["status"].update(status), "status")

    def _active(self, server, owner):
        pods = self.pods(server, owner)
        return [pod for pod in pods if not (has_exited(pod) or "deletionTimestamp" in pod["metadata"])]


SLICED_SHAPES = {"elastic job": ElasticJob(), "elastic cluster": ElasticCluster()}


def slices_of(server, uid):
    """Those that count come first."""
    found = [each for each in server.all(WORKLOADS) if owner_uid(each) == uid]
    superseded = {replaces(each) for each in found if holds_quota(each)}
    return sorted(
        found,
        key=lambda each: (is_replaced(each) or each["metadata"]["name"] in superseded, not holds_quota(each)),
    )


def replaces(workload):
    return (dig(workload, "metadata", "annotations", keys.SLICE_REPLACEMENT_FOR) or "").rpartition("/")[2]


def is_replaced(workload):
    return condition(workload, "Finished").get("reason") == "WorkloadSliceReplaced"


def flavor_of(workload):
    return next(iter(assignments(workload)["main"]["flavors"].values()))


def reservation(workload):
    freed = reclaimable(workload)
    asked = {each["name"]: each["count"] - freed.get(each["name"], 0) for each in workload["spec"]["podSets"]}
    return Counter({name: min(each["count"], asked[name]) for name, each in assignments(workload).items()})


class SlicingKueue(Kueue):
    """It gives a successor the flavor of the slice before it, and finishes that one a moment later."""

    def __init__(self, world):
        super().__init__(world)
        self._evicts = self._chance.choice([0, 0, 0.3, 1])

    def act(self, workload):
        last = self._server.find(WORKLOADS, replaces(workload))
        if holds_quota(last) and self._chance.random() < 0.3:
            super().act(last)
        elif not is_true(workload, "Admitted") or self._chance.random() < self._evicts:
            super().act(workload)

    def admit(self, workload, flavor="fast", **how):
        last = self._server.find(WORKLOADS, replaces(workload))
        super().admit(workload, flavor_of(last) if holds_quota(last) else flavor, **how)

    def evict(self, workload, *how, **late):
        name = workload["metadata"]["name"]
        if holds_quota(workload) and any(replaces(each) == name for each in self._server.all(WORKLOADS)):
            self._world.count("evictions while a slice waits")
        super().evict(workload, *how, **late)

    def _changed(self, change):
        super()._changed(change)
        if change.author == KUEUE and change.resource == WORKLOADS and not holds_quota(change.old):
            last = self._server.find(WORKLOADS, replaces(change.new))
            if holds_quota(change.new) and holds_quota(last):
                self._world.later(self._world.a_while(0.1), self._replace, last)

    def _replace(self, last):
        def finish(workload):
            if workload["metadata"]["uid"] == last["metadata"]["uid"] and not is_true(workload, "Finished"):
                replaced = {"type": "Finished", "status": "True", "reason": "WorkloadSliceReplaced"}
                workload["status"]["conditions"].append(replaced)
                self._world.count("replaced slices")

        if self._server.find(WORKLOADS, last["metadata"]["name"]):
            with suppress(Refused):
                self._server.update(KUEUE, WORKLOADS, last["metadata"]["name"], finish, "status")


class ElasticUser(User):
    """With no webhook, an unsuspended Job's pods would have no gate, so this user leaves that alone."""

    ACTS = (
        *["resize"] * 4,
        *("annotate", "choose_disk", "change_queue", "suspend", "toggle_active", "delete_workload", "delete"),
        *("recreate", "end_a_pod", "end_a_pod", "finish", "delete_and_keep", "edit_flavors", "lose_a_node"),
    )

    @property
    def workload(self):
        """Mostly the one that waits."""
        slices = slices_of(self._server, self.owner["metadata"]["uid"]) if self.owner else []
        slices = [each for each in slices if not is_replaced(each)]
        return slices[-1 if self._server.revision % 4 else 0] if slices else None

    def resize(self, count=None):
        count = count or self._chance.randint(1, 4)
        self._set(self._shape.count_field, lambda _: count)


class SliceSafety(Safety):
    def __init__(self, world):
        super().__init__(world)
        self._disturbed = set()  # Owners that have ever had a cause to stop. A change of size is none.
        self._server.observers.append(self._check_work)

    def _held(self, uid, *, admitted=False):
        """A successor that waits for its checks holds the quota, and admits no more than the last did."""
        held = []
        for each in slices_of(self._server, uid):
            last = self._server.find(WORKLOADS, replaces(each))
            if not (holds_quota(each) and is_finalized(each)):
                continue
            if is_true(each, "Admitted") or not admitted:
                held.append(reservation(each))
            elif last and is_true(last, "Admitted"):
                held.append(reservation(each) & reservation(last))
        return reduce(or_, held, Counter())

    def _ungated(self, pod):
        uid, pods = owner_uid(pod), running_pods(self._server, owner_uid(pod))
        self._world.count("starts")
        running = Counter(each["metadata"]["labels"][ROLE_LABEL] for each in pods)
        role = pod["metadata"]["labels"][ROLE_LABEL]
        if "deletionTimestamp" in pod["metadata"] or self._owner(pod) is None:
            return
        if running[role] > self._held(uid, admitted=True)[role]:
            self._world.violate(1, f"started without quota: {dict(running)} run")
        elif selected(pod, "pool") not in map(flavor_of, filter(holds_quota, slices_of(self._server, uid))):
            self._world.violate(1, "started on another admission")

    def _started(self, owner, templates):
        if not (is_over(owner) or self._held(owner["metadata"]["uid"], admitted=True)):
            self._world.violate(1, "started without quota")
        if not all(map(is_gated, templates.values())):
            self._world.violate(1, "started with no gate for its pods")

    def _workload_written(self, change):
        old, new, uid = change.old, change.new, owner_uid(change.obj)
        if has_failed(new) and not has_failed(old):
            self.failures[uid] += 1
            self._world.count("conflicts")
        if has_failed(old) and is_finalized(old) and not is_finalized(new):
            self._check_reported(uid)
        self._check_held(change)

    def _check_held(self, change):
        uid = owner_uid(change.obj)
        if holds_quota(change.old) and is_finalized(change.old):
            running = Counter(
                pod["metadata"]["labels"][ROLE_LABEL] for pod in running_pods(self._server, uid)
            )
            if uncovered := (running & reservation(change.old)) - self._held(uid):
                self._world.violate(1, f"quota given back while {dict(uncovered)} run")

    def _check_work(self, change):
        old, new = change.old, change.new
        if change.resource == WORKLOADS and old and not change.author.is_usher:
            if change.author == KUEUE and is_replaced(new) and not self._is_overtaken(new):
                self._check_held(change)
            conflicts = "elsewhere" in str(dig(new, "status", "admissionChecks"))
            if change.author != KUEUE or is_true(new, "Evicted") or conflicts:
                self._disturbed.add(owner_uid(old))
        elif change.resource == self._shape.resource and old and not change.author.is_usher:
            if is_over(new) or (change.author == USER and self._but_for_size(old) != self._but_for_size(new)):
                self._disturbed.add(old["metadata"]["uid"])
        elif change.resource == self._shape.resource and old and is_suspended(new) and not is_suspended(old):
            self._stopped(old["metadata"]["uid"])
        elif change.resource == PODS and change.author.is_usher and deletes(change):
            self._stopped(owner_uid(old))

    def _is_overtaken(self, workload):
        """Kueue writes on no condition, so it may replace a slice with one that has ended meanwhile."""
        slices = slices_of(self._server, owner_uid(workload))
        return not any(
            replaces(each) == workload["metadata"]["name"] and holds_quota(each) for each in slices
        )

    def _but_for_size(self, owner):
        return owner["metadata"].get("labels"), owner["spec"] | {self._shape.count_field: 0}

    def _stopped(self, uid):
        if uid not in self._disturbed:
            self._world.violate(3, "pods were stopped with no cause")

    def complaints(self):
        """Gives whether Usher may rightly be waiting for pods to end."""
        owners = {owner["metadata"]["uid"]: owner for owner in self._server.all(self._shape.resource)}
        for workload in self._server.all(WORKLOADS):
            owner = owners.get(owner_uid(workload))
            if (
                is_over(owner)
                and is_finalized(workload)
                and not running_pods(self._server, owner_uid(workload))
            ):
                yield f"{workload['metadata']['name']} is not let go, though its owner has finished or gone"
        for owner in owners.values():
            if not is_over(owner):
                yield from (f"{owner['metadata']['name']}: {each}" for each in self._of_owner(owner))
        return any(is_over(owner) and running_pods(self._server, uid) for uid, owner in owners.items())

    def _of_owner(self, owner):
        uid = owner["metadata"]["uid"]
        workload, *others = slices_of(self._server, uid) or [None]
        running, wanted = self._shape.running(self._server, owner), Counter(self._shape.wanted(owner))
        successors = [each for each in others if not is_replaced(each)]
        if not (holds_quota(workload) and running) or is_wanted_back(workload):
            yield from convergence.of_owner(self._world, owner)
            successors, others = [], successors + others
        elif not is_true(workload, "Admitted"):
            if running - self._held(uid, admitted=True):
                yield f"it runs {dict(running)} while its slice waits for its checks"
            others = [each for each in others if each["metadata"]["name"] != replaces(workload)]
        else:
            yield from self._of_running(owner, workload, successors, running, wanted)
        if len(successors) > 1 or len(left := [each for each in others if each not in successors]) > 1:
            yield "it has slices to spare"
        elif any(is_finalized(each) or replaces(each) or not is_replaced(each) for each in left):
            yield "a slice that it has done with is left, and is not its first"

    def _of_running(self, owner, workload, successors, running, wanted):
        allowed, disk = quota(workload), DISKS[flavor_of(workload)]
        pods = pods_of(self._server, owner["metadata"]["uid"])
        if not any(is_gated(pod) and selected(pod, "disk") not in (None, disk) for pod in pods):
            if running != allowed or running - wanted:
                yield f"it runs {dict(running)} on quota for {dict(allowed)}"
            if not is_true(workload, "PodsReady"):
                yield "PodsReady is not true"
        asked = [
            Counter({each["name"]: each["count"] for each in one["spec"]["podSets"]}) for one in successors
        ]
        if asked != [wanted] and (asked or wanted - allowed):
            yield f"it wants {dict(wanted)} and has {dict(allowed)}, and its next slices ask for {asked}"
        if any(
            convergence.has_traces(each["template"]) for one in successors for each in one["spec"]["podSets"]
        ):
            yield "an admission has got into its next slice's templates"
