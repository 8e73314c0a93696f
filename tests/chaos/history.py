"""Every write that the API server stored, read from its etcd.

A resourceVersion is an etcd revision, and the whole keyspace is watched, so a history is complete exactly
when its revisions are consecutive. The API server must store JSON: see `API_SERVER_FLAGS`.
"""

import asyncio
import base64
from collections import defaultdict
from contextlib import asynccontextmanager
from typing import NamedTuple

import aiohttp
import msgspec

from tests.support.judge import Change
from worker.kube.resources import PODS, WORKLOADS
from worker.sandbox.kubelets import has_ended
from worker.sandbox.status import condition, is_true
from worker.sandbox.waiting import until

API_SERVER_FLAGS = ("--storage-media-type=application/json", "--etcd-compaction-interval=0")
FLAVOR_LABEL = "flavor"  # Each flavor gives this node label its own name.
OWNER_LABEL = "app"  # On every pod, with the name of its job.

_EVERY_KEY = {"key": "AA==", "range_end": "AA=="}
_PREFIXES = tuple(
    f"/registry/{name}/" for name in ("jobs", "deployments", "pods", "kueue.x-k8s.io/workloads", "events")
)


class Job(NamedTuple):
    """A batch Job, or a gate-held Deployment, which counts as suspended while it has no pod past the gate."""

    job: str
    suspended: bool = True
    active: bool = False
    finished: bool = False
    flavor: str = ""  # In its node selector.
    merged: bool = False
    gone: bool = False
    running: bool = False  # A pod of it.
    gated: bool = False


class Workload(NamedTuple):
    job: str
    uid: str
    flavor: str = ""  # In its admission.
    reserved: bool = False
    evicted: bool = False
    finished: str = ""  # The reason.
    finalizer: bool = True
    gone: bool = False

    @property
    def holds_quota(self):
        return self.reserved and not (self.finished or self.gone)


class Failure(NamedTuple):
    """A SchedulingFailure Event."""

    job: str


class Write(NamedTuple):
    revision: int
    state: Job | Workload | Failure | None  # None for any other object.
    at: float = 0  # When it was recorded, on the loop's clock.


class History:
    def __init__(self, session):
        self.writes = []
        self.jobs, self.workloads = {}, {}  # The latest states, by the Job's name.
        self.objects = {}  # Each unfinished Workload in full, for a scheduler to write to.
        self.pods = defaultdict(dict)  # Each job's pods in full, by uid.
        self.changes = defaultdict(list)  # Each job's writes to pods and Workloads, in full.
        self._stored = {}
        self._owners = {}  # As each says itself, whatever its pods do.
        self._session = session
        self._news = defaultdict(asyncio.Event)

    async def wait(self, name, test):
        """Until `test(job, workload)` holds for a Job that has had a Workload."""
        while not (name in self.workloads and test(self.jobs[name], self.workloads[name])):
            await self._news[name].wait()

    async def catch_up(self):
        """Returns etcd's revision, once the record has reached it."""
        head = int((await self._ask("kv/range", {"key": "AA=="}))["header"]["revision"])
        await until(lambda: self.writes and self.writes[-1].revision >= head, "the history to catch up", 120)
        return head

    async def compact(self):
        await self._ask("kv/compaction", {"revision": await self.catch_up(), "physical": True})

    async def keep_recording(self):
        request = {"create_request": {**_EVERY_KEY, "start_revision": 1}}
        async with self._session.post("watch", json=request) as response:
            while line := await response.content.readline(max_line_length=2**30):
                result = msgspec.json.decode(line)["result"]
                assert not result.get("canceled"), f"etcd cancelled the watch: {result}"
                for event in result.get("events", ()):
                    self._record(event)
        raise AssertionError("etcd ended the watch")

    def _record(self, event):
        stored, state = event["kv"], None
        key, revision = base64.b64decode(stored["key"]).decode(), int(stored["mod_revision"])
        if key.startswith(_PREFIXES):
            gone = "value" not in stored
            obj = self._stored.pop(key) if gone else _decode(stored["value"], revision)
            if not gone:
                self._stored[key] = obj
            state = self._take(Change(revision, obj["kind"], obj, gone))
        if isinstance(state, Job | Workload):
            (self.jobs if isinstance(state, Job) else self.workloads)[state.job] = state
            if state.job in self._news:
                self._news.pop(state.job).set()
        self.writes.append(Write(revision, state, asyncio.get_running_loop().time()))

    def _take(self, change):
        _, kind, obj, gone = change
        match kind:
            case "Event":
                return None if gone else _event(obj)
            case WORKLOADS.kind:
                state = _workload(obj)._replace(gone=gone)
                self.objects[state.job] = None if state.finished else obj
                self.changes[state.job].append(change)
                return state
            case PODS.kind:
                name = obj["metadata"]["labels"][OWNER_LABEL]
                self.changes[name].append(change)
                self.pods[name][obj["metadata"]["uid"]] = obj
                if gone:
                    del self.pods[name][obj["metadata"]["uid"]]
            case _:
                name = obj["metadata"]["name"]
                self._owners[name] = _owner(obj)._replace(gone=gone)
        return _with_pods(self._owners[name], self.pods[name].values())

    async def _ask(self, path, body):
        async with self._session.post(path, json=body) as response:
            return await response.json()


@asynccontextmanager
async def recording(plane):
    async with (
        aiohttp.ClientSession(f"{plane.etcd.url}/v3/", timeout=aiohttp.ClientTimeout()) as session,
        asyncio.TaskGroup() as tasks,
    ):
        history = History(session)
        recorder = tasks.create_task(history.keep_recording())
        yield history
        recorder.cancel()


def _decode(value, revision):
    obj = msgspec.json.decode(base64.b64decode(value))
    obj["metadata"].pop("managedFields", None)  # Most of its size.
    obj["metadata"]["resourceVersion"] = str(revision)
    return obj


def _owner(obj):
    template, gated = obj["spec"]["template"], obj["kind"] == "Deployment"
    return Job(
        obj["metadata"]["name"],
        suspended=gated or obj["spec"]["suspend"],
        active=obj["status"].get("active", 0) > 0,
        finished=is_true(obj, "Complete"),
        flavor=_flavor(template),
        merged="kueue.x-k8s.io/workload" in template["metadata"].get("annotations", {}),
        gated=gated,
    )


def _with_pods(job, pods):
    live = [pod for pod in pods if not (has_ended(pod) or "deletionTimestamp" in pod["metadata"])]
    ungated = [pod for pod in live if not pod["spec"].get("schedulingGates")]
    if job.gated and ungated:
        job = job._replace(suspended=False, flavor=_flavor(ungated[0]))
    return job._replace(running=any(pod["status"]["phase"] == "Running" for pod in live))


def _flavor(pod):
    return pod["spec"].get("nodeSelector", {}).get(FLAVOR_LABEL, "")


def _workload(obj):
    metadata, admission = obj["metadata"], obj.get("status", {}).get("admission")
    return Workload(
        metadata["ownerReferences"][0]["name"],
        metadata["uid"],
        flavor=admission["podSetAssignments"][0]["flavors"]["cpu"] if admission else "",
        reserved=is_true(obj, "QuotaReserved"),
        evicted=is_true(obj, "Evicted"),
        finished=condition(obj, "Finished").get("reason", ""),
        finalizer=bool(metadata.get("finalizers")),
    )


def _event(obj):
    return Failure(obj["involvedObject"]["name"]) if obj.get("reason") == "SchedulingFailure" else None
