"""Objects as the API server would hold them, read through the real declarations."""

import copy
from datetime import UTC, datetime

import jsonpatch
from msgspec.structs import replace

from worker.api.workload import Flavor, workload_of
from worker.kinds.loader import builtin_kinds, load_kind
from worker.lifecycle.snapshots import trimmed
from worker.lifecycle.table import decide
from worker.sandbox import status
from worker.sandbox.objects import a_job
from worker.unit.annotations import Fence
from worker.unit.steps import Write
from worker.unit.unit import Observed, References

K = "kueue.x-k8s.io/"
NOW = datetime(2026, 1, 1, 0, 10, tzinfo=UTC)
FLAVORS = {"a": Flavor({"zone": "a"}), "b": Flavor({"zone": "b"})}
JOB = builtin_kinds()["jobs.batch"]
GATED = load_kind(
    {
        "apiVersion": "usher/v1",
        "kind": "JobKind",
        "resource": "fleets.example.com",
        "podSets": [{"name": "main", "template": "spec.template", "count": "self.spec.parallelism"}],
        "hold": {"gate": True},
        "pods": {"ownerLabel": "fleet"},
    },
    "a test",
)
GATE = {"schedulingGates": [{"name": "usher/admission"}]}


class Scene:
    """An owner and the Workload that Usher made for it. Each method changes the scene and returns it."""

    def __init__(self, kind=JOB, **job):
        self.kind, self.pods, self.more = kind, [], {}
        self.owner = a_job(**job)
        self.owner["metadata"] |= {"namespace": "ns", "uid": "owner-1", "resourceVersion": "1"}
        self.references = References(FLAVORS, confirmed=True)
        self.workloads = []
        if body := getattr(self.decide(), "body", None):
            body["metadata"] |= {"uid": "workload-1", "resourceVersion": "2"}
            self.workloads = [copy.deepcopy(body)]

    @classmethod
    def gated(cls, count=2, **pod):
        return cls(GATED, queue=None, labels={"usher/queue-name": "main"}, parallelism=count, pod=GATE | pod)

    @property
    def workload(self):
        return self.workloads[0]

    def observed(self, live=True):
        def read(observed):
            return observed if live else trimmed(observed)

        seen = Observed(
            self.kind,
            "batch/v1",
            "Job",
            NOW,
            live,
            read(self.kind.read(self.owner)) if self.owner else None,
            tuple(read(workload_of(workload)) for workload in self.workloads),
            references=self.references,
            **self.more,
        )
        return seen.with_pods([read(self.kind.read_pod(pod)) for pod in self.pods])

    def decide(self, live=True):
        return decide(self.observed(live))

    def next(self, live=True):
        """The step in a word or two."""
        step = self.decide(live)
        return (
            step.name
            if isinstance(step, Write)
            else f"{type(step).__name__} {getattr(step, 'reason', '')}".strip()
        )

    def take(self, *names):
        """Apply the next steps, which must be patches with these names."""
        for name in names:
            step = self.decide()
            assert step.name == name
            if hasattr(step, "ops"):
                self.owner = jsonpatch.apply_patch(self.owner, step.ops)
            else:
                self.workloads[0] = jsonpatch.apply_patch(self.workload, step.patch)
                self.touched()
        return self

    def touched(self):
        metadata = self.workload["metadata"]
        metadata["resourceVersion"] = str(int(metadata["resourceVersion"]) + 1)
        return self

    def _status(self, written):
        self.workload["status"] = self.workload.get("status", {}) | written
        return self.touched()

    def reserved(self, flavors="a", **how):
        return self._status(status.reserved(self.workload, flavors, **how))

    def admitted(self, flavors="a", **how):
        return self._status(status.admitted(self.workload, flavors, **how))

    def evicted(self, reason="Preempted"):
        return self._status(status.evicted(self.workload, reason))

    def condition(self, kind, reason, state="True"):
        conditions = self.workload.get("status", {}).get("conditions", [])
        return self._status({"conditions": [*conditions, {"type": kind, "status": state, "reason": reason}]})

    def running(self, pods=1, **how):
        return self.admitted(**how).take("start").owner_status(active=pods, startTime="2026-01-01T00:00:00Z")

    def stopped(self):
        return self.take("stop", "clear_start_time", "restore")

    def owner_status(self, **fields):
        self.owner["status"] = self.owner.get("status", {}) | fields
        return self

    def spec(self, **fields):
        self.owner["spec"] |= fields
        return self

    def pod_spec(self, **fields):
        self.owner["spec"]["template"]["spec"] |= fields
        return self

    def metadata(self, **fields):
        self.owner["metadata"] |= fields
        return self

    def annotated(self, key, value):
        self.owner["metadata"]["annotations"][key] = value
        return self

    def fenced(self, action="release"):
        metadata = self.workload["metadata"]
        return self.annotated(
            "usher/fence", Fence(metadata["uid"], metadata["resourceVersion"], action, "").encode()
        )

    def workload_metadata(self, **fields):
        self.workload["metadata"] |= fields
        return self.touched()

    def workload_deleted(self):
        return self.workload_metadata(deletionTimestamp="2026-01-01T00:00:00Z")

    def without_workload(self):
        self.workloads = []
        return self

    def without_owner(self):
        self.owner = None
        return self

    def with_second_workload(self):
        other = copy.deepcopy(self.workload)
        other["metadata"] |= {"name": "surplus", "uid": "workload-2"}
        self.workloads.append(other | {"status": {}})
        return self

    def unconfirmed(self, **references):
        self.references = replace(self.references, confirmed=False, **references)
        return self

    def seeing(self, **observed):
        self.more |= observed
        return self

    def pod(self, name, *, gated=True, phase="Pending", ready=False, **spec):
        metadata = {"name": name, "uid": name, "resourceVersion": "9", "labels": {"fleet": "job"}}
        conditions = [{"type": "Ready", "status": str(ready)}]
        pod_status = {"phase": phase, "conditions": conditions}
        self.pods.append({"metadata": metadata, "spec": (GATE if gated else {}) | spec, "status": pod_status})
        return self

    def seats(self, *names):
        return self.annotated("usher/seats", ",".join(names))
