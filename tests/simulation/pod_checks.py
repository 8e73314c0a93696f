"""The promises where pods are queued. A pod runs on the Workload under which it was ungated."""

from collections import Counter, defaultdict

from tests.simulation.api_server import has_exited
from tests.simulation.kueue import holds_quota
from tests.simulation.pod_shapes import group_of, has_succeeded, owners_of, workload_for
from tests.simulation.safety import has_failed, is_finalized, is_wanted_back, misplaced, quota
from tests.simulation.shapes import is_gated, is_running, selected
from tests.simulation.work import deletes
from worker.api import keys
from worker.api.pointer import dig
from worker.kube.resources import EVENTS, PODS, WORKLOADS
from worker.sandbox.status import condition, is_true


def _uid(obj):
    return obj["metadata"]["uid"]


def _by_pod_set(pods):
    return Counter(pod["metadata"]["labels"][keys.POD_SET] for pod in pods)


class PodSafety:
    """After every write."""

    def __init__(self, world):
        self.failures, self.reports = set(), set()  # Workloads' uids.
        self._world, self._server = world, world.server
        self._runs_on = {}  # By pod's uid, its Workload's.
        self._entitled = set()  # Pods to which nothing has happened that calls for a stop.
        self._server.observers.append(self._check)

    def running_on(self, workload):
        pods = (pod for pod in self._server.all(PODS) if self._runs_on.get(_uid(pod)) == _uid(workload))
        return [pod for pod in pods if is_running(self._server, pod)]

    def _check(self, change):
        if change.resource == PODS and change.author.is_usher:
            if deletes(change) and _uid(change.old) in self._entitled and not has_exited(change.old):
                self._world.violate(3, "pods were stopped with no cause")
            elif change.new and is_gated(change.old) and not is_gated(change.new):
                self._ungated(change.new)
        elif change.resource == WORKLOADS and change.author.is_usher and change.old:
            self._workload_written(change.old, change.new)
        elif change.resource == WORKLOADS and change.new and is_wanted_back(change.new):
            self._entitled -= set(map(_uid, self.running_on(change.new)))
        elif change.resource == EVENTS and change.new["reason"] == "SchedulingFailure":
            # Any of a group's pods may get the Event, so only its name can tell which Workload it is for.
            uid = change.new["metadata"]["name"].partition(".")[2]
            if uid not in self.failures - self.reports:
                self._world.violate(5, "more SchedulingFailure Events than failed Workloads")
            self.reports.add(uid)

    def _ungated(self, pod):
        self._world.count("starts")
        if not (workload := workload_for(self._server, pod)):
            self._world.violate(1, "started without quota, and with no Workload")
            return
        self._runs_on[_uid(pod)] = _uid(workload)
        self._entitled |= set() if is_wanted_back(workload) else {_uid(pod)}
        running = self.running_on(workload)
        if beyond := _by_pod_set(running) - quota(workload):
            self._world.violate(1, f"started without quota for {dict(beyond)}")
        elif wrong := misplaced(pod, pod["metadata"]["labels"][keys.POD_SET], workload):
            self._world.violate(1, f"started on another admission: {wrong}")
        elif len({selected(each, "rack") for each in running}) > 1:
            self._world.violate(1, "a later pod got other values than the first")
        elif _uid(pod) not in owners_of(workload):
            self._world.violate(3, "a pod runs on a Workload that the collector may delete")

    def _workload_written(self, old, new):
        if has_failed(new) and not has_failed(old):
            self.failures.add(_uid(old))
            self._world.count("conflicts")
        if has_failed(old) and not is_finalized(new) and _uid(old) not in self.reports:
            self._world.violate(5, "a failed Workload lost its finalizer with no SchedulingFailure Event")
        left = quota(new) if is_finalized(new) else Counter()
        if quota(old) - left:
            self._world.count("releases")
            if uncovered := _by_pod_set(self.running_on(old)) - left:
                self._world.violate(1, f"quota given back while {dict(uncovered)} run")

    def complaints(self):
        """What is still wrong, once the storm is over."""
        units = defaultdict(list)
        for pod in self._server.all(PODS):
            if "deletionTimestamp" not in pod["metadata"]:
                units[group_of(pod) or pod["metadata"]["name"]].append(pod)
        in_use = []
        for name, pods in units.items():
            in_use.append(workload := workload_for(self._server, pods[0]))
            yield from (f"{name}: {each}" for each in self._of_unit(pods, workload))
        for workload in self._server.all(WORKLOADS):
            if workload not in in_use and (holds_quota(workload) or is_finalized(workload)):
                yield f"{workload['metadata']['name']} is not let go, though its pods are gone"

    def _of_unit(self, pods, workload):
        done, gated = sum(map(has_succeeded, pods)), sum(map(is_gated, pods))
        running = len(pods) - done - gated
        if not workload:
            yield from ["it has no Workload"] if gated or running else ()
            return
        size = sum(each["count"] for each in workload["spec"]["podSets"])
        if size != int(dig(pods[0], "metadata", "annotations", keys.POD_GROUP_TOTAL) or size):
            yield "its Workload asks for other counts"
        if "deletionTimestamp" in workload["metadata"]:
            yield "its Workload is stuck being deleted"
        elif is_true(workload, "Finished"):
            succeeded = condition(workload, "Finished")["reason"] == "Succeeded" and done
            if running or is_finalized(workload) or not (succeeded or has_failed(workload)):
                yield "its Workload is finished, and neither let go nor replaced"
        elif holds_quota(workload) and is_true(workload, "Evicted"):
            yield "it is evicted and still holds quota"
        elif not is_true(workload, "Admitted"):
            yield from ["it runs without being admitted"] if running else ()
        elif len(workload["spec"]["podSets"]) > 1 and running < size - done:
            # Two fleets' pods made it whole, and the one that is left makes no pod of the other's shape.
            if not is_true(workload, "WaitingForReplacementPods"):
                yield "it does not say that it lacks a pod"
        elif not 0 < running == quota(workload).total() <= size - done:
            yield f"it runs {running} on quota for {dict(quota(workload))}, and {done} of {size} are done"
        elif not is_true(workload, "PodsReady"):
            yield "PodsReady is not true"
