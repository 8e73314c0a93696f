"""The kinds of owner, as users write them and as their controllers run them.

Nothing here uses Usher's own reading of an object, so the checks cannot share its mistakes.
"""

from collections import Counter

from tests.simulation.api_server import Author, has_exited
from worker.api import keys
from worker.api.pointer import dig
from worker.kinds.loader import builtin_kinds, load_kind
from worker.kube.resources import PODS, Resource
from worker.sandbox.objects import JOBS, QUEUE, an_object
from worker.sandbox.status import is_true

CONTROLLER = Author("controller")
OWNER_LABEL, ROLE_LABEL = "example.com/owner", "example.com/role"
PAUSED = "example.com/paused"
GATES = {"schedulingGates": [{"name": keys.ADMISSION_GATE}]}
RUNTIMES = Resource("example.com", "v1", "runtimes", "Runtime")
MIN_PARALLELISM = keys.KUEUE + "job-min-parallelism"


def a_template(**spec):
    container = {"name": "main", "image": "busybox", "resources": {"requests": {"cpu": "1"}}}
    return {"metadata": {}, "spec": {"containers": [container], **spec}}


def declared(resource, **fields):
    done = 'self.?status.?conditions.orValue([]).exists(c, c.type == "Complete")'
    form = {"apiVersion": "usher/v1", "kind": "JobKind", "resource": resource.name, "succeeded": done}
    return load_kind(form | fields, "the simulation")


def is_over(owner):
    return owner is None or "deletionTimestamp" in owner["metadata"] or is_true(owner, "Complete")


def is_kept(owner):
    """Deleted before its end, and still there for someone's finalizer."""
    return bool(owner) and "deletionTimestamp" in owner["metadata"] and not is_true(owner, "Complete")


def is_suspended(owner):
    """None for an owner that is held by a gate."""
    if owner["kind"] == Session.resource.kind:
        return dig(owner, "metadata", "annotations", PAUSED) == "yes"
    return owner["spec"].get("suspend")


def owner_uid(obj):
    """None for a prebuilt Workload that has no owner yet."""
    return next((each["uid"] for each in obj["metadata"].get("ownerReferences", ())), None)


def is_gated(pod):
    return {"name": keys.ADMISSION_GATE} in pod["spec"].get("schedulingGates", ())


def is_running(server, pod):
    return not (is_gated(pod) or has_exited(pod) or server.is_overdue(pod))


def pods_of(server, uid):
    """Of the owner with this uid, which may be gone."""
    return [pod for pod in server.all(PODS) if owner_uid(pod) == uid]


def running_pods(server, uid):
    return [pod for pod in pods_of(server, uid) if is_running(server, pod)]


def a_pod_of(owner, name, labels, spec):
    pod, metadata = an_object(PODS, name, labels, spec=spec), owner["metadata"]
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True}
    pod["metadata"]["ownerReferences"] = [reference | {"name": metadata["name"], "uid": metadata["uid"]}]
    return pod


def a_runtime():
    return an_object(RUNTIMES, "runtime", spec={"template": a_template()})


def selected(template, key):
    return dig(template, "spec", "nodeSelector", key)


_BY_STATUS = {
    "podSets": [{"name": "main", "template": "spec.template", "count": "self.spec.replicas"}],
    "active": "self.?status.?active.orValue(0) > 0",
    "ready": "self.?status.?ready.orValue(0) >= self.spec.replicas",
}


class Training:
    """A custom kind that is suspended and restored in one patch."""

    resource = Resource("example.com", "v1", "trainings", "Training")
    count_field, gated, by_pod = "replicas", False, False
    gives_spare_quota_back = False  # Usher sees neither its pods nor their number.
    kind = declared(resource, hold={"suspend": "spec.suspend"}, **_BY_STATUS)

    def new(self, name):
        spec = {"suspend": True, self.count_field: 2, "template": a_template()}
        return an_object(self.resource, name, {self.kind.queue_label: QUEUE}, spec=spec)

    def suspend(self, owner, suspended):
        owner["spec"]["suspend"] = suspended

    def templates(self, owner):
        return {"main": owner["spec"]["template"]}

    def counts(self, owner):
        return {"main": owner["spec"][self.count_field]}

    def wanted(self, owner):
        """How many pods its controller would run."""
        return self.counts(owner)

    def running(self, server, owner):
        """By pod set, the pods that are active or free to become so."""
        active = Counter(main=dig(owner, "status", "active") or 0)
        return +active if is_suspended(owner) else active | Counter(self.wanted(owner))

    def reconcile(self, server, owner):
        """One step. Pods come and go one at a time, and are counted in the same moment."""

        def step(obj):
            status = obj.setdefault("status", {})
            wanted = 0 if is_suspended(obj) or is_over(obj) else self.wanted(obj)["main"]
            active = status.get("active", 0)
            status["active"] = wanted if wanted > active else max(active - 1, wanted)
            status["ready"] = min(active, status["active"])
            if wanted:
                status.setdefault("startTime", "2027-01-15T08:00:00Z")

        server.update(CONTROLLER, self.resource, owner["metadata"]["name"], step, "status")


class Job(Training):
    """Its stop takes three writes, it may be admitted in part, and its pods succeed one by one."""

    resource = JOBS
    count_field = "parallelism"
    gives_spare_quota_back = True
    kind = builtin_kinds()[JOBS.name]

    def new(self, name):
        job = super().new(name)
        job["spec"]["completions"] = 3
        job["metadata"]["annotations"] = {MIN_PARALLELISM: "1"}
        return job

    def wanted(self, owner):
        left = owner["spec"]["completions"] - owner["status"].get("succeeded", 0)
        return {"main": min(owner["spec"]["parallelism"], left)}


class Session(Training):
    """Held by an annotation, which a start removes, and which moves no generation."""

    resource = Resource("example.com", "v1", "sessions", "Session")
    kind = declared(resource, hold={"value": {"annotation": PAUSED, "held": "yes"}}, **_BY_STATUS)

    def new(self, name):
        session = super().new(name)
        self.suspend(session, session["spec"].pop("suspend"))
        return session

    def suspend(self, owner, suspended):
        annotations = owner["metadata"].setdefault("annotations", {})
        annotations.pop(PAUSED, None)
        annotations.update({PAUSED: "yes"} if suspended else {})


class Tuning(Training):
    """Its containers are in a runtime. Its own template holds only overrides, and a start writes there."""

    resource = Resource("example.com", "v1", "tunings", "Tuning")
    kind = declared(
        resource,
        hold={"suspend": "spec.suspend"},
        refersTo={"frozen": True, "firstOf": [{"resource": RUNTIMES.name, "name": "self.spec.runtime"}]},
        writeAt={"path": "spec.template"},
        **_BY_STATUS | {"podSets": [_BY_STATUS["podSets"][0] | {"template": "referred.spec.template"}]},
    )

    def new(self, name):
        tuning = super().new(name)
        tuning["spec"] |= {"runtime": "runtime", "template": {"spec": {"nodeSelector": {"arch": "arm64"}}}}
        return tuning


_HEAD_AND_WORKERS = [
    {"name": "head", "template": "spec.head"},
    {"name": "main", "template": "spec.template", "count": "self.spec.replicas"},
]
_BY_LABELS = {"ownerLabel": OWNER_LABEL, "podSetLabel": ROLE_LABEL}


class Cluster:
    """Held by a gate. Its pods come one by one, workers only after the head runs, and come back if lost."""

    resource = Resource("example.com", "v1", "clusters", "Cluster")
    count_field, gated, by_pod = "replicas", True, False
    gives_spare_quota_back = True
    kind = declared(resource, podSets=_HEAD_AND_WORKERS, hold={"gate": True}, pods=_BY_LABELS)
    template_gates = GATES

    def new(self, name):
        template = a_template(**self.template_gates)
        # A spare is a pod beyond the declared count, as an autoscaler or a restart makes them.
        spec = {"replicas": 1, "spares": 0, "head": template, "template": template}
        return an_object(self.resource, name, {self.kind.queue_label: QUEUE}, spec=spec)

    def templates(self, owner):
        return {"head": owner["spec"]["head"], "main": owner["spec"]["template"]}

    def counts(self, owner):
        return {"head": 1, "main": owner["spec"]["replicas"]}

    wanted = counts

    def pods(self, server, owner):
        return pods_of(server, owner["metadata"]["uid"])

    def running(self, server, owner):
        return Counter(
            pod["metadata"]["labels"][ROLE_LABEL] for pod in running_pods(server, owner["metadata"]["uid"])
        )

    def reconcile(self, server, owner):
        if is_over(owner):
            return
        name, spec = owner["metadata"]["name"], owner["spec"]
        workers = {f"{name}-main-{index}": "main" for index in range(spec["replicas"] + spec["spares"])}
        roles = {f"{name}-head": "head"} | workers
        for pod in self.pods(server, owner):
            surplus = pod["metadata"]["name"] not in roles and "deletionTimestamp" not in pod["metadata"]
            if surplus or has_exited(pod):
                server.delete(CONTROLLER, PODS, pod["metadata"]["name"])
                return
        for pod_name, role in roles.items():
            if not server.find(PODS, pod_name) and (role == "head" or self.running(server, owner)["head"]):
                server.create(CONTROLLER, PODS, self.born(owner, pod_name, role))
                return

    def born(self, owner, name, role):
        labels = {OWNER_LABEL: owner["metadata"]["name"], ROLE_LABEL: role}
        return a_pod_of(owner, name, labels, self.templates(owner)[role]["spec"] | GATES)


class Ring(Cluster):
    """Its templates have no gate. Each pod gets that, and a stamp, as from the webhook."""

    resource = Resource("example.com", "v1", "rings", "Ring")
    kind = declared(
        resource, podSets=_HEAD_AND_WORKERS, hold={"podGate": {"workload": "whole"}}, pods=_BY_LABELS
    )
    template_gates = {}  # noqa: RUF012

    def born(self, owner, name, role):
        pod = super().born(owner, name, role)
        stamp = {keys.STAMP_KIND: self.resource.name, keys.STAMP_OWNER: owner["metadata"]["name"]}
        pod["metadata"]["labels"] |= stamp
        return pod


SHAPES = {
    "job": Job(),
    "training": Training(),
    "session": Session(),
    "tuning": Tuning(),
    "cluster": Cluster(),
    "ring": Ring(),
}
