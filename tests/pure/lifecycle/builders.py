"""Situations: objects as the API server would hold them, read through real declarations.

Whatever its kind, the owner passes for the Job `ns/job`, so that its Workload always has one name.
The owner stays at version 10, and pods at 30. The Workload begins at 20, and each write by Usher adds one.
"""

import copy
from datetime import UTC, datetime, timedelta

import jsonpatch
from msgspec.structs import replace

from worker.api.workload import Flavor, Toleration, workload_of
from worker.kinds.loader import builtin_kinds, load_kind
from worker.lifecycle.snapshots import trimmed
from worker.lifecycle.table import decide
from worker.sandbox import status
from worker.sandbox.objects import a_job
from worker.unit import steps
from worker.unit.annotations import Fence
from worker.unit.unit import Observed, PodPriority, References

K = "kueue.x-k8s.io/"
NOW = datetime(2026, 1, 1, 0, 10, tzinfo=UTC)
EARLIER = "2026-01-01T00:00:00Z"
NAME = "job-job-2c0bc"
FLAVORS = {
    "a": Flavor({"zone": "a"}),
    "b": Flavor({"zone": "b"}),
    "spot": Flavor({"pool": "spot"}, (Toleration("spot", "Exists"),)),
}
CLASSES = {
    "workload_priorities": {"urgent": 100, "relaxed": 10},
    "pod_priorities": {"high": PodPriority(9, False), "low": PodPriority(1, False)},
}
GATE = {"schedulingGates": [{"name": "usher/admission"}]}
BOTH_GATES = {"schedulingGates": [{"name": "usher/admission"}, {"name": K + "topology"}]}
COMPLETE = [{"type": "Complete", "status": "True", "message": "All done"}]


def declared(**fields):
    """By default, with one pod set for each of `spec.groups`."""
    groups = {"forEach": "spec.groups", "nameFrom": "item.name", "template": "template", "count": "item.size"}
    usual = {
        "apiVersion": "usher/v1",
        "kind": "JobKind",
        "resource": "crews.example.com",
        "podSets": [groups],
        "hold": {"suspend": "spec.suspend"},
        "pods": {"ownerLabel": "crew", "podSetLabel": "group"},
        "succeeded": "self.?status.?done.orValue(false)",
    }
    return load_kind({key: value for key, value in (usual | fields).items() if value is not None}, "a test")


JOB = builtin_kinds()["jobs.batch"]
JOBSET = builtin_kinds()["jobsets.jobset.x-k8s.io"]
POD = builtin_kinds()["pods"]
CREW = declared()
GATED_CREW = declared(hold={"gate": True})
GATED = declared(
    podSets=[{"name": "main", "template": "spec.template", "count": "self.spec.parallelism"}],
    hold={"gate": True},
    pods={"ownerLabel": "crew"},
)


def a_template(cpu="1", **pod):
    return a_job(requests={"cpu": cpu}, pod=pod)["spec"]["template"]


def a_group(name, size=1, **pod):
    return {"name": name, "size": size, "template": a_template(**pod)}


def controlled_by(kind, uid):
    return {
        "ownerReferences": [{"apiVersion": "v1", "kind": kind, "name": uid, "uid": uid, "controller": True}]
    }


def merged(obj, patch):
    """A JSON merge patch."""
    if not isinstance(patch, dict):
        return copy.deepcopy(patch)
    obj = obj if isinstance(obj, dict) else {}
    both = obj | {key: merged(obj.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in both.items() if value is not None}


def patched(obj, patch):
    return jsonpatch.apply_patch(obj, copy.deepcopy(patch)) if isinstance(patch, list) else merged(obj, patch)


class Scene:
    """An owner and the Workload that Usher made for it. Each method changes the scene and returns it."""

    def __init__(self, kind=JOB, spec=None, **job):
        self.kind, self.now, self.more = kind, NOW, {}
        self.workloads, self.pods, self.children, self.revisions = [], [], [], {}
        self.owner = a_job(**job) | ({"spec": spec} if spec else {})
        self.metadata(namespace="ns", uid="owner-1", resourceVersion="10", generation=1).annotated("note", "")
        self.references = References(FLAVORS, **CLASSES, confirmed=True)
        if isinstance(step := self.decide(), steps.Create):
            self.carry_out(step)

    @classmethod
    def gated(cls, count=2, **pod):
        return cls(GATED, queue=None, labels={"usher/queue-name": "main"}, parallelism=count, pod=GATE | pod)

    @classmethod
    def crew(cls, kind=CREW, **sizes):
        """Of a kind that is stopped in one write, and has only its pods to say what runs."""
        pod = GATE if kind.hold.writes_pods else {}
        groups = [a_group(name, size, **pod) for name, size in (sizes or {"main": 1}).items()]
        return cls(kind, {"suspend": True, "groups": groups}, queue=None, labels={kind.queue_label: "main"})

    @classmethod
    def lone(cls, pod=GATE, **job):
        """A pod that is its own owner."""
        return cls(POD, a_template(**pod)["spec"], **job)

    @property
    def workload(self):
        return self.workloads[0]

    @property
    def template(self):
        """The first."""
        spec = self.owner["spec"]
        return (spec["groups"][0] if "groups" in spec else spec)["template"]

    def observed(self, live=True):
        def read(observed):
            return observed if live else trimmed(observed)

        seen = Observed(
            self.kind,
            "batch/v1",
            "Job",
            self.now,
            live,
            read(self.kind.read(self.owner)) if self.owner else None,
            tuple(read(workload_of(workload)) for workload in self.workloads),
            children=tuple(map(JOB.read, self.children if live else ())),
            references=self.references,
            **self.more,
        )
        pods = map(self.kind.read_pod, self.pods)
        revisions = self.revisions if live else {}
        return seen.with_pods([read(replace(pod, revision=revisions.get(pod.name, 0))) for pod in pods])

    def decide(self, live=True):
        return decide(self.observed(live))

    def next(self, live=True):
        """The step in a word or two."""
        step = self.decide(live)
        if isinstance(step, steps.Write):
            return step.name
        return f"{type(step).__name__} {getattr(step, 'reason', '')}".strip()

    # What Usher does.

    def take(self, *names):
        """Carry out the next steps, which must have these names."""
        for name in names:
            step = self.decide()
            assert getattr(step, "name", step) == name
            self.carry_out(step)
        return self

    def carry_out(self, step):
        match step:
            case steps.PatchOwner():
                before, self.owner = self.owner, patched(self.owner, step.ops)
                self.owner["metadata"]["generation"] += before["spec"] != self.owner["spec"]
            case steps.Create():
                stored = {"uid": "workload-1", "resourceVersion": "20", "generation": 1}
                self.workloads.append(merged(step.body, {"metadata": stored}))
            case steps.PatchWorkload():
                index = _position(self.workloads, step.workload.name)
                before, after = self.workloads[index], patched(self.workloads[index], step.patch)
                after["metadata"]["generation"] += before["spec"] != after["spec"]
                self.workloads[index] = after
                self.touched(index)
            case steps.Report():
                self.carry_out(step.then)
            case steps.Delete():
                index = _position(self.workloads, step.workload.name)
                self.workloads[index]["metadata"]["deletionTimestamp"] = EARLIER
                self.touched(index)
            case steps.Ungate() | steps.TidyPods():
                for pod, ops in step.patches:
                    index = _position(self.pods, pod.name)
                    self.pods[index] = patched(self.pods[index], ops)
            case steps.DeletePods() if self.kind is POD:
                self.deleted()
            case steps.DeletePods():
                self.leaving(*(pod.name for pod in step.pods))
            case steps.RestoreChildren() | steps.StopChildren():
                for patch in step.patches:
                    index = _position(self.children, patch.owner.name)
                    self.children[index] = patched(self.children[index], patch.ops)

    def running(self, pods=1, **how):
        return self.admitted(**how).take("start").owner_status(active=pods, startTime=EARLIER)

    def stopped(self):
        return self.take("stop", "clear_start_time", "restore")

    def fenced(self, action="release", reason="", **fields):
        metadata = self.workload["metadata"]
        fence = Fence(metadata["uid"], metadata["resourceVersion"], action, reason)
        return self.annotated("usher/fence", replace(fence, **fields).encode())

    def seats(self, *names):
        return self.annotated("usher/seats", ",".join(names))

    def unrecorded(self):
        """As Kueue or an earlier release would have started it."""
        del self.owner["metadata"]["annotations"]["usher/applied"]
        return self

    # What Kueue does, and others, to the Workload.

    def touched(self, index=0):
        metadata = self.workloads[index]["metadata"]
        metadata["resourceVersion"] = str(int(metadata["resourceVersion"]) + 1)
        return self

    def workload_status(self, **fields):
        self.workload["status"] = self.workload.get("status", {}) | fields
        for each in self.workload["status"].get("conditions", ()):
            each["lastTransitionTime"] = EARLIER
        return self

    def reserved(self, flavors="a", **how):
        return self.workload_status(**status.reserved(self.workload, flavors, **how))

    def admitted(self, flavors="a", **how):
        return self.workload_status(**status.admitted(self.workload, flavors, **how))

    def evicted(self, reason="Preempted"):
        return self.workload_status(**status.evicted(self.workload, reason, "Make room"))

    def condition(self, kind, reason, state="True", **fields):
        conditions = {each["type"]: each for each in self.workload.get("status", {}).get("conditions", ())}
        conditions[kind] = {"type": kind, "status": state, "reason": reason, **fields}
        return self.workload_status(conditions=list(conditions.values()))

    def assignment(self, **fields):
        """Of the first pod set."""
        self.workload["status"]["admission"]["podSetAssignments"][0] |= fields
        return self

    def workload_pod_set(self, **patch):
        """The first, by a merge patch."""
        pod_sets = self.workload["spec"]["podSets"]
        pod_sets[0] = merged(pod_sets[0], patch)
        return self

    def workload_spec(self, **fields):
        self.workload["spec"] |= fields
        return self

    def workload_metadata(self, **fields):
        self.workload["metadata"] |= fields
        return self

    def workload_deleted(self):
        return self.workload_metadata(deletionTimestamp=EARLIER)

    def without_workload(self):
        self.workloads = []
        return self

    def with_second_workload(self, name="surplus", *, admitted=False, **metadata):
        identity = {"name": name, "uid": "workload-2", "resourceVersion": "50"}
        other = copy.deepcopy(merged(self.workload, {"metadata": identity | metadata, "status": None}))
        self.workloads.append(other | ({"status": status.admitted(other, "b")} if admitted else {}))
        return self

    # What users and operators do to the owner.

    def owner_status(self, **fields):
        self.owner = merged(self.owner, {"status": fields})
        return self

    def spec(self, **fields):
        self.owner["spec"] |= fields
        return self

    def group(self, index=0, **fields):
        self.owner["spec"]["groups"][index] |= fields
        return self

    def groups(self, change):
        return self.spec(groups=change(self.owner["spec"]["groups"]))

    def pod_spec(self, **fields):
        self.template["spec"] = merged(self.template["spec"], fields)
        return self

    def pod_metadata(self, **fields):
        self.template["metadata"] = merged(self.template["metadata"], fields)
        return self

    def requesting(self, cpu):
        return self.pod_spec(containers=a_template(cpu)["spec"]["containers"])

    def metadata(self, **fields):
        self.owner["metadata"] |= fields
        return self

    def annotated(self, key, value):
        self.owner = merged(self.owner, {"metadata": {"annotations": {key: value}}})
        return self

    def labelled(self, key, value):
        self.owner = merged(self.owner, {"metadata": {"labels": {key: value}}})
        return self

    def deleted(self):
        """And kept by someone's finalizer."""
        return self.metadata(deletionTimestamp=EARLIER)

    def without_owner(self):
        self.owner = None
        return self

    # Pods.

    def pod(self, name, *, gated=None, group="main", phase="Running", ready=False, metadata=None, **spec):
        """By default the owner is its controller, and it is gated if the kind's pods are born so."""
        gates = GATE if (self.kind.hold.writes_pods if gated is None else gated) else {}
        labels = {"group": group, "jobset.sigs.k8s.io/replicatedjob-name": group}
        identity = {"name": name, "uid": name, "resourceVersion": "30", "labels": labels}
        self.pods.append(
            {
                "metadata": merged(identity | controlled_by("Job", "owner-1"), metadata or {}),
                "spec": a_template(**gates | spec)["spec"],
                "status": {"phase": phase, "conditions": [{"type": "Ready", "status": str(ready)}]},
            }
        )
        return self

    def with_pods(self, names, **how):
        """One for each letter."""
        for name in names:
            self.pod(name, **how)
        return self

    def revision(self, number, names, **how):
        """Pods of one of the owner's ReplicaSets."""
        self.revisions |= dict.fromkeys(names, number)
        return self.with_pods(names, metadata=controlled_by("ReplicaSet", f"revision-{number}"), **how)

    def leaving(self, *names, seconds=30):
        """They are being deleted, and have that much of their grace period left."""
        for name in names:
            ends = self.now + timedelta(seconds=seconds)
            self.pods[_position(self.pods, name)]["metadata"]["deletionTimestamp"] = f"{ends:%FT%TZ}"
        return self

    def gone(self, *names):
        self.pods = [pod for pod in self.pods if pod["metadata"]["name"] not in names]
        return self

    # The rest of the cluster.

    def later(self, seconds):
        self.now += timedelta(seconds=seconds)
        return self

    def referring(self, **references):
        self.references = replace(self.references, **references)
        return self

    def unconfirmed(self, **references):
        return self.referring(confirmed=False, **references)

    def seeing(self, **observed):
        self.more |= observed
        return self


def _position(objects, name):
    return [each["metadata"]["name"] for each in objects].index(name)
