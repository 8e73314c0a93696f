"""A judge by pods: none runs beyond quota or on another flavor's node, and none is killed without a cause.

    async with recording(kube, namespace) as history:    # or of every namespace
        ...
        assert await history.violations() == []

A pod runs from its binding until it ends or is gone, so through its grace period, if it has one. It runs
on the quota of the Workload and pod set that Kueue's keys on it name. With no such keys it runs on none.
An elastic job's pods name its first slice, and run on whichever slice has the quota.
"""

from collections import Counter
from contextlib import asynccontextmanager
from typing import NamedTuple

from tests.support.cluster import eventually
from worker.api.quantity import parse_quantity
from worker.kube.resources import FLAVORS, PODS, WORKLOADS
from worker.sandbox.following import changes, in_background
from worker.sandbox.kubelets import is_running
from worker.sandbox.objects import NODES
from worker.sandbox.status import is_true

BEYOND_QUOTA = "beyond quota"
WRONG_NODE = "on another flavor's node"
KILLED = "killed without a cause"


class Change(NamedTuple):
    version: int  # The sandbox has one etcd, so versions order the changes of all resources.
    kind: str
    obj: dict
    gone: bool = False


class Violation(NamedTuple):
    rule: str
    pod: str  # namespace/name
    version: int
    detail: str


class History:
    def __init__(self, kube, namespace=""):
        self._kube, self._namespace = kube, namespace
        self.changes = []
        self._excuses = []

    def excuse(self, rule, applies=lambda pod: True):
        """For what the test itself brings about, such as a scale-down, or a pod that is nobody's."""
        self._excuses.append((rule, applies))

    async def violations(self):
        """Of all that has happened by now."""
        # Twice: the Workloads that explain a change to a pod may be recorded later than it.
        version = await self._catch_up(PODS)
        await self._catch_up(WORKLOADS)
        nodes = {_name(each): each["metadata"]["labels"] for each in await self._kube.items(NODES)}
        flavors = {
            _name(each): each.get("spec", {}).get("nodeLabels", {})
            for each in await self._kube.items(FLAVORS)
        }
        return judge(
            [each for each in self.changes if each.version <= version], nodes, flavors, self._excuses
        )

    async def record(self, resource):
        async for change, obj in changes(self._kube, resource, self._namespace):
            self.changes.append(Change(_version(obj), resource.kind, obj, change == "DELETED"))

    async def _catch_up(self, resource):
        pages = [page async for page in self._kube.pages(resource, self._namespace)]
        listed = {_uid(item): _version(item) for page in pages for item in page["items"]}
        version = _version(pages[0])

        def recorded():
            latest = {_uid(each.obj): each for each in self.changes if each.kind == resource.kind}
            return all(latest[uid].version >= listed[uid] for uid in listed) and all(
                each.gone or each.version > version for uid, each in latest.items() if uid not in listed
            )

        await eventually(recorded)
        return version


@asynccontextmanager
async def recording(kube, namespace=""):
    history = History(kube, namespace)
    async with in_background(history.record(PODS)), in_background(history.record(WORKLOADS)):
        yield history


def judge(changes, nodes, flavors, excuses=()):
    """Each pod's first breach of each rule. `nodes` and `flavors` give node labels by name."""
    workloads, running, failed, found, slices = {}, {}, set(), {}, {}

    def report(rule, pod, detail):
        if not any(rule == excused and applies(pod) for excused, applies in excuses):
            name = f"{pod['metadata']['namespace']}/{_name(pod)}"
            found.setdefault((rule, _uid(pod)), Violation(rule, name, change.version, detail))

    for change in sorted(changes, key=lambda change: change.version):
        obj = change.obj
        if change.kind == WORKLOADS.kind:
            key = obj["metadata"]["namespace"], _annotation(obj, "workload-slice-name") or _name(obj)
            slices.setdefault(key, {})[_name(obj)] = {} if change.gone else obj
            workloads[key] = _in_force(slices[key])
            if not _holds_quota(workloads[key]):
                failed.discard(key)
        else:
            key, before = _workload_key(obj), running.get(_uid(obj))
            if is_running(obj) and not change.gone and obj["metadata"].get("deletionGracePeriodSeconds") != 0:
                running[_uid(obj)] = obj  # In the order of their bindings, so the latest is blamed.
            else:
                running.pop(_uid(obj), None)
            if before and not _deleting(before):
                if change.gone or _deleting(obj):
                    # A job's controller may end all its pods when one has failed.
                    if key not in failed and _should_run(workloads.get(key, {})):
                        report(KILLED, obj, f"Workload {key[1]} is admitted, and not evicted")
                elif obj["status"]["phase"] == "Failed":
                    failed.add(key)
        pods = [pod for pod in running.values() if _workload_key(pod) == key]
        for breach in _breaches(pods, workloads.get(key, {}), nodes, flavors):
            report(*breach)
    return list(found.values())


def _in_force(slices):
    """While a slice that has the quota waits for its checks, the one that it replaced says what may run."""
    reserved = [
        each for each in slices.values() if is_true(each, "QuotaReserved") and not is_true(each, "Finished")
    ]
    if admitted := list(filter(_holds_quota, reserved)):
        return max(admitted, key=_version)
    for each in reserved:
        if last := slices.get(_annotation(each, "workload-slice-replacement-for").rpartition("/")[2]):
            conditions = [*each["status"]["conditions"], *last["status"]["conditions"]]
            kept = [one for one in conditions if one["status"] == "True" and one["type"] != "Finished"]
            return last | {"status": last["status"] | {"conditions": kept}}
    return {}


def _breaches(pods, workload, nodes, flavors):
    """Of the running pods of one Workload."""
    status = workload.get("status", {})
    admission = status["admission"] if _holds_quota(workload) else {}
    assignments = {each["name"]: each for each in admission.get("podSetAssignments", ())}
    reclaimed = {each["name"]: each["count"] for each in status.get("reclaimablePods", ())}
    used = Counter()
    for pod in pods:
        name = pod["metadata"].get("labels", {}).get("kueue.x-k8s.io/podset")
        if name not in assignments:
            yield BEYOND_QUOTA, pod, f"Workload {_workload_key(pod)[1]} holds none for pod set {name}"
            continue
        pod_set = next(each for each in workload["spec"]["podSets"] if each["name"] == name)
        # As in Kueue, reclaimed pods come off the count that was asked for, not off a partial admission's.
        count = min(assignments[name]["count"], pod_set["count"] - reclaimed.get(name, 0))
        each_pod = _requests(pod_set["template"]["spec"])
        for resource, amount in _requests(pod["spec"]).items():
            used[name, resource] += amount
            if used[name, resource] > count * each_pod[resource]:
                usage = f"{float(used[name, resource]):g} {resource} of {float(count * each_pod[resource]):g}"
                yield BEYOND_QUOTA, pod, f"pod set {name} uses {usage}"
        node = pod["spec"]["nodeName"]
        for flavor in assignments[name].get("flavors", {}).values():
            if not flavors.get(flavor, {}).items() <= nodes[node].items():
                yield WRONG_NODE, pod, f"node {node} is not of flavor {flavor}"


def _requests(spec):
    total = Counter(pods=1)
    for container in spec["containers"]:
        resources = container.get("resources", {})
        for name, amount in (resources.get("limits", {}) | resources.get("requests", {})).items():
            total[name] += parse_quantity(str(amount))
    return total


def _holds_quota(workload):
    return (
        is_true(workload, "QuotaReserved")
        and is_true(workload, "Admitted")
        and not is_true(workload, "Finished")
    )


def _should_run(workload):
    return _holds_quota(workload) and not (
        is_true(workload, "Evicted") or _deleting(workload) or workload["spec"].get("active") is False
    )


def _workload_key(pod):
    return pod["metadata"]["namespace"], _annotation(pod, "workload-slice-name") or _annotation(
        pod, "workload"
    ) or None


def _annotation(obj, key):
    return obj["metadata"].get("annotations", {}).get(f"kueue.x-k8s.io/{key}", "")


def _deleting(obj):
    return "deletionTimestamp" in obj["metadata"]


def _name(obj):
    return obj["metadata"]["name"]


def _uid(obj):
    return obj["metadata"]["uid"]


def _version(obj):
    return int(obj["metadata"]["resourceVersion"])
