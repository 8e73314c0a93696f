"""Whole steps, spelled without the code that decides them.

A row is a situation, its step, and what snapshots of it give: `SNAPSHOTS` if they may decide the same,
`LIVE` if they must ask for a live read, or else another step.
In a step, `uid@version` stands for the object that is written.
"""

import hashlib
import json

import pytest
from msgspec import Struct, structs

from tests.pure.lifecycle.builders import NAME, NOW, K, a_template
from worker.api.workload import Workload
from worker.unit import steps
from worker.unit.owner import Owner
from worker.unit.pod import Pod
from worker.unit.steps import Notice, Reason, Wait

SNAPSHOTS, LIVE = "the same step", steps.ReadLive()
OWNER = "owner-1@10"
MAIN, GROUP = "/spec/template", "/spec/groups/0/template"
FINALIZER = K + "resource-in-use"
OUT_OF_DATE = "The job no longer matches its Workload"
EDITED = "The job was edited after its quota was reserved"
NOT_ADMITTED = "Not admitted by cluster queue"
STARTED = Notice("Started", "Admitted by clusterQueue cluster-queue")
RUNNING, QUOTA, CHECKS = Wait(Reason.RUNNING), Wait(Reason.QUOTA), Wait(Reason.CHECKS)
PODS_STOPPING = Wait(Reason.PODS_STOPPING, recheck=True)


def table(rows):
    @pytest.mark.parametrize(("situation", "step", "on_snapshots"), rows.values(), ids=list(rows))
    def test(situation, step, on_snapshots):
        scene = situation()
        decided = scene.decide()
        assert _spelled(decided) == _spelled(step)
        wanted = step if on_snapshots is SNAPSHOTS else on_snapshots
        found = scene.decide(live=False)  # How much is read is the business of test_shortcuts.py.
        assert _spelled(LIVE if isinstance(found, steps.ReadLive) else found) == _spelled(wanted)
        scene.carry_out(decided)  # Its operations must also be in an order that applies.

    return test


def _spelled(value):
    match value:
        case Owner() | Workload() | Pod():
            return f"{value.uid}@{value.version}"
        case Struct():
            return {"type": type(value).__name__} | _spelled(structs.asdict(value))
        case [{"op": _}, *_]:
            return sorted(map(_spelled, value), key=lambda op: op["path"])
        case list() | tuple():
            return [_spelled(item) for item in value]
        case dict():
            return {key: _spelled(item) for key, item in value.items() if (key, item) != ("own", {})}
        case str() if value.startswith('{"'):
            return {"as JSON": _spelled(json.loads(value))}
    return value


def digest(value):
    text = json.dumps(value, separators=(",", ":"), sort_keys=True)
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()


def add(path, value):
    return {"op": "add", "path": path, "value": value}


def drop(path):
    return {"op": "remove", "path": path}


def escaped(key):
    return key.replace("/", "~1")


def annotate(key, value):
    path = f"/metadata/annotations/{escaped(key)}"
    return drop(path) if value is None else add(path, value)


def warning(reason, message):
    return Notice(reason, message, warning=True)


# What an admission gives, and the record of it.


def kueues_labels(name="main"):
    return {K + "podset": name, K + "local-queue-name": "main", K + "cluster-queue-name": "cluster-queue"}


def info(name="main", zone="a", **more):
    given = {"labels": kueues_labels(name), "annotations": {K + "workload": NAME}}
    return given | {"nodeSelector": {"zone": zone}} | more


def given(count=1, name="main", *, own=None, asked=None, **more):
    fields = {"count": count, "info": info(name, **more), "own": own, "asked": asked}
    return {name: {key: value for key, value in fields.items() if value is not None}}


def applied(pod_sets=None, *, flavors=None, fenced_at=None, adopted=False, **fields):
    """`flavors` has one for each of the Workload's pod sets, and `fenced_at` is the version in the fence."""
    pod_sets = given() if pod_sets is None else pod_sets
    assigned = [[flavor] for flavor in flavors or ["a"] * len(pod_sets)]
    admission = digest(["workload-1", assigned, fenced_at and ["workload-1", fenced_at]])
    since = {} if adopted else {"startedAt": int(NOW.timestamp())}
    record = {"workload": NAME, "admission": admission, "podSets": pod_sets} | since | fields
    return annotate("usher/applied", json.dumps(record))


def placed(root=MAIN, name="main", **more):
    """Into a template that had none of these fields."""
    return [add(_path(root, field), value) for field, value in info(name, **more).items()]


def unplaced(root=MAIN, fields=("labels", "annotations", "nodeSelector")):
    return [drop(_path(root, field)) for field in fields]


def _path(root, field):
    return f"{root}/{'metadata' if field in ('labels', 'annotations') else 'spec'}/{field}"


# Writes to the owner.


def start(*ops):
    return steps.Start(OWNER, [*ops, add("/spec/suspend", False)], notices=(STARTED,))


def record(op):
    return steps.Record(OWNER, [op])


def stop(why, *ops, notices=()):
    return steps.Stop(OWNER, [*ops, add("/spec/suspend", True)], notices=(Notice("Stopped", why), *notices))


def stop_job(why):
    """The first of a Job's three writes."""
    return stop(why, annotate(K + "stopping", "true"))


def stop_crew(why, pod_sets=None):
    return stop(why, *unplaced(GROUP), applied(pod_sets, restored=True))


def restore(*ops, notices=()):
    return steps.Restore(OWNER, list(ops), notices=notices)


def restore_job(*ops, notices=()):
    """The last of a Job's three writes."""
    return restore(*ops, annotate(K + "stopping", None), notices=notices)


CLEAR_START_TIME = steps.ClearStartTime(OWNER, [drop("/status/startTime")])


def fence_op(action, reason, version="20", uid="workload-1", **more):
    named = {"uid": uid, "resourceVersion": version, "action": action, "reason": reason}
    return annotate("usher/fence", json.dumps(named | more))


def fence(action, reason, *ops, **named):
    return steps.WriteFence(OWNER, [fence_op(action, reason, **named), *ops])


def fence_failure(field, message, *ops, **named):
    return fence("fail", field, annotate("usher/scheduling-failure", message), *ops, **named)


def delete_pods(names, why=None, reason="Stopped"):
    return steps.DeletePods([f"{name}@30" for name in names], notices=(Notice(reason, why),) if why else ())


# Writes to the Workload.


def entry(count=1, *, metadata=None, request=None, **pod):
    """A Job's pod set."""
    ranks = {"podIndexLabel": "batch.kubernetes.io/job-completion-index"}
    template = a_template(**pod) | {"metadata": metadata or {}}
    return {"name": "main", "count": count, "template": template, "topologyRequest": ranks | (request or {})}


def create(labels=None, annotations=None, **spec):
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "job", "uid": "owner-1"}
    metadata = {
        "name": NAME,
        "namespace": "ns",
        "labels": {K + "job-uid": "owner-1"} | (labels or {}),
        "annotations": annotations or {},
        "finalizers": [FINALIZER],
        "ownerReferences": [owner | {"controller": True, "blockOwnerDeletion": True}],
    }
    spec = {"queueName": "main", "podSets": [entry()], "active": True, "priority": 0} | spec
    body = {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "Workload", "metadata": metadata, "spec": spec}
    return steps.Create(body, notices=(Notice("CreatedWorkload", f"Created Workload: ns/{NAME}"),))


def update(annotations=None, version=20, **spec):
    patch = {"spec": spec} | ({"metadata": {"annotations": annotations}} if annotations else {})
    notice = Notice("UpdatedWorkload", f"Updated Workload: ns/{NAME}")
    return steps.Update(f"workload-1@{version}", patch, notices=(notice,))


def delete(version=20, uid="workload-1", name=NAME):
    return steps.Delete(
        f"{uid}@{version}", notices=(Notice("DeletedWorkload", f"Deleted Workload: ns/{name}"),)
    )


def remove_finalizer(version=20, *, finished=False, left=(), uid="workload-1"):
    notices = (Notice("FinishedWorkload", f"Workload ns/{NAME} is declared finished"),) if finished else ()
    return steps.RemoveFinalizer(
        f"{uid}@{version}", {"metadata": {"finalizers": list(left)}}, notices=notices
    )


def condition(kind, state, reason, message, since="2026-01-01T00:10:00Z"):
    stamp = {"lastTransitionTime": since, "observedGeneration": 1}
    return {"type": kind, "status": str(state), "reason": reason, "message": message} | stamp


def append(*fields):
    return add("/status/conditions/-", condition(*fields))


def overwrite(position, *fields):
    return {"op": "replace", "path": f"/status/conditions/{position}", "value": condition(*fields)}


def finish(reason, message, version=20):
    return steps.Finish(f"workload-1@{version}", [append("Finished", True, reason, message)])


def reclaim(version=20, **counts):
    entries = [{"name": name, "count": count} for name, count in counts.items()]
    return steps.Reclaim(f"workload-1@{version}", [add("/status/reclaimablePods", entries)])


def pods_ready(op, version=20):
    return steps.PodsReady(f"workload-1@{version}", [op])


ALL_READY = "All pods reached readiness and the workload is running"
NOT_READY = "Not all pods are ready or succeeded"
FIRST_READY = pods_ready(append("PodsReady", True, "Started", ALL_READY))


def conflict(held='"b" (from template)', offered='"a" (from flavor a)'):
    return f"conflict in pod set main: nodeSelector key zone is {held} but {offered}"


MEND_THE_JOB = "Remove or change that key in the job; the edit queues it again."
MAKE_THEM_AGREE = "Make the two agree, then delete the Workload to queue the job again."
