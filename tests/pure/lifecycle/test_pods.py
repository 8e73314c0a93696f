"""Units that are pods: one that is its own owner, and a group, whose Workload carries its records."""

from tests.pure.lifecycle import expected as to
from tests.pure.lifecycle.builders import BOTH_GATES, EARLIER, NAME, POD, K, Scene, a_template, patched
from tests.pure.lifecycle.expected import LIVE, OUT_OF_DATE, OWNER, RUNNING, SNAPSHOTS, add, applied, drop
from worker.kinds.groups import GroupSource
from worker.lifecycle.grouped import GroupName
from worker.lifecycle.table import decide
from worker.unit import steps
from worker.unit.steps import Notice, Reason, Wait
from worker.unit.unit import Observed

UNCONSTRAINED = {K + "podset-unconstrained-topology": "true"}
NO_GATE = (
    "Cannot queue this job: it lacks the scheduling gate usher/admission, so it cannot be held. "
    "Create it again while Usher's webhook is running, or with the gate in place."
)
AWAITING = "WaitingForReplacementPods"


def running():
    return Scene.lone().admitted().take("start")


def asking(**requests):
    return {"name": "main", "resources": {"requests": requests}}


def resized(cpu, **requests):
    return running().spec(containers=[asking(cpu=cpu, **requests)])


def start(*ops, gates=(), topology=False, **selector):
    annotations = {K + "workload": NAME} | (UNCONSTRAINED if topology else {})
    more = {"annotations": annotations, "gates": [K + "topology"]} if topology else {}
    ops = [
        *(add(f"/metadata/labels/{to.escaped(key)}", value) for key, value in to.kueues_labels().items()),
        *(to.annotate(key, value) for key, value in annotations.items()),
        add("/spec/nodeSelector", {"zone": "a"} | selector),
        add("/spec/schedulingGates", [{"name": gate} for gate in gates])
        if gates
        else drop("/spec/schedulingGates"),
        applied(to.given(own={"gates": list(gates)} if gates else None, **more)),
        *ops,
    ]
    return steps.Start(OWNER, ops, notices=(to.STARTED,))


def delete_itself(why):
    return steps.DeletePods([OWNER], notices=(Notice("Stopped", why),))


test_a_lone_pod = to.table(
    {
        "waits for quota": (Scene.lone, to.QUOTA, SNAPSHOTS),
        "starts in one write": (lambda: Scene.lone().admitted(), start(), SNAPSHOTS),
        "which forgets the last failure": (
            lambda: Scene.lone().admitted().annotated("usher/scheduling-failure", "why"),
            start(to.annotate("usher/scheduling-failure", None)),
            SNAPSHOTS,
        ),
        "is left to Kueue to place": (
            lambda: Scene.lone(BOTH_GATES).admitted(topology=True),
            start(gates=[K + "topology"], topology=True),
            SNAPSHOTS,
        ),
        "or put in its domain, which only a live read has": (
            lambda: Scene.lone().admitted(topology=True),
            start(topology=True, **{"kubernetes.io/hostname": "node-1"}),
            LIVE,
        ),
        "runs": (running, RUNNING, SNAPSHOTS),
        "also once it has shrunk": (lambda: resized("500m"), RUNNING, SNAPSHOTS),
        "but not beyond its quota": (lambda: resized("2"), delete_itself(OUT_OF_DATE), LIVE),
        "in any resource": (lambda: resized("1", memory="1"), delete_itself(OUT_OF_DATE), LIVE),
        "is deleted when it is evicted": (lambda: running().evicted(), delete_itself("Make room"), LIVE),
        "unless it has yet to start": (
            lambda: Scene.lone().admitted().evicted(),
            to.fence("release", "Preempted"),
            LIVE,
        ),
        "keeps its quota through its grace period": (
            lambda: running().metadata(deletionTimestamp="2026-01-01T00:11:00Z"),
            to.PODS_STOPPING,
            SNAPSHOTS,
        ),
        "and no longer": (
            lambda: running().metadata(deletionTimestamp=EARLIER),
            to.finish("OwnerNotFound", "The workload's owner no longer exists"),
            LIVE,
        ),
        "finishes as it exits": (
            lambda: running().owner_status(phase="Failed", message="Oh"),
            to.finish("Failed", "Oh"),
            LIVE,
        ),
        "with no gate is refused, and left to run": (
            lambda: Scene.lone({}),
            Wait(Reason.REFUSED, notices=(to.warning("Refused", NO_GATE),)),
            SNAPSHOTS,
        ),
        "may shrink in one resource and keep another": (
            lambda: (
                Scene.lone(BOTH_GATES | {"containers": [asking(cpu="1", memory="1")]})
                .admitted()
                .take("start")
                .spec(containers=[asking(cpu="500m", memory="1")])
            ),
            RUNNING,
            SNAPSHOTS,
        ),
    }
)


class Group(Scene):
    """Two pods make it whole."""

    source, parent = GroupSource(POD), None

    def __init__(self, names="pq", **annotations):
        super().__init__()
        self.annotations = {K + "pod-group-total-count": "2", K + "role-hash": "main"} | annotations
        self.members(names)

    def members(self, names):
        labels = {K + "queue-name": "main", K + "pod-group-name": NAME}
        metadata = {
            "namespace": "ns",
            "labels": labels,
            "annotations": self.annotations,
            "ownerReferences": None,
        }
        return self.with_pods(names, gated=True, metadata=metadata)

    def exited(self, index, phase):
        self.pods[index]["status"]["phase"] = phase
        return self

    def decide(self, live=True):
        group = self.source.compose(self.pods, next(iter(self.workloads), None), self.parent)
        seen = Observed(
            self.source,
            "v1",
            "Pod",
            self.now,
            True,
            group.owner,
            group.workloads,
            group.pods,
            offer=group.offer,
            references=self.references,
        )
        return decide(seen, GroupName(NAME, group)) if live else LIVE  # It has no snapshots.

    def carry_out(self, step):
        if isinstance(step, steps.PatchOwner):
            self.workloads[0] = patched(self.workload, step.ops)
            self.touched()
        else:
            super().carry_out(step)


def queued(*names, **annotations):
    return Group(*names, **annotations).take("create")


def running_group():
    return queued().admitted().take("seat", "start")


def owners(names):
    return [{"apiVersion": "v1", "kind": "Pod", "name": name, "uid": name} for name in names]


def create_group(names):
    step = to.create(podSets=[{"name": "main", "count": 2, "template": a_template(schedulingGates=[])}])
    identity = {
        "labels": {},
        "annotations": {K + "is-group-workload": "true"},
        "ownerReferences": owners(names),
    }
    return steps.Create(step.body | {"metadata": step.body["metadata"] | identity}, notices=step.notices)


def awaiting(op, version):
    return steps.AwaitPods(f"workload-1@{version}", [op])


FAST = {K + "pod-group-fast-admission": "true"}

test_a_group = to.table(
    {
        "waits for all its pods": (
            lambda: Group("p"),
            Wait(
                Reason.NO_PODS_YET,
                notices=(Notice("ErrWorkloadCompose", "Not queued yet: its group has 1 of 2 pods"),),
            ),
            LIVE,
        ),
        "and gets a Workload that they all own": (Group, create_group("pq"), LIVE),
        "or at once, if it asks": (lambda: Group("p", **FAST), create_group("p"), LIVE),
        "and is then not said to lack pods": (lambda: queued("p", **FAST), to.QUOTA, LIVE),
        "is seated on its Workload": (
            lambda: queued().admitted(),
            steps.Seat(
                "p@20", [to.annotate("usher/seats", "p,q"), applied(to.given(2))], notices=(to.STARTED,)
            ),
            LIVE,
        ),
        "runs": (running_group, RUNNING, LIVE),
        "gives back the quota of a pod that has succeeded": (
            lambda: running_group().exited(1, "Succeeded").take("tidy"),
            to.reclaim(22, main=1),
            LIVE,
        ),
        "finishes when all have": (
            lambda: running_group().exited(0, "Succeeded").exited(1, "Succeeded"),
            to.finish("Succeeded", "", 21),
            LIVE,
        ),
        "keeps a failed one's for its replacement": (
            lambda: running_group().exited(1, "Failed"),
            awaiting(to.append(AWAITING, True, "PodsFailed", "Some pods need replacing"), 21),
            LIVE,
        ),
        "which owns the Workload before it runs": (
            lambda: running_group().gone("q").take("await_pods").members("r"),
            steps.Tidy("p@22", [add("/metadata/ownerReferences", owners("pr"))]),
            LIVE,
        ),
        "and ends the wait": (
            lambda: running_group().gone("q").take("await_pods").members("r").take("tidy", "seat", "start"),
            awaiting(to.overwrite(2, AWAITING, False, "PodsReady", "No pod needs replacing"), 24),
            LIVE,
        ),
        "is not admitted while it has lost a pod": (
            lambda: queued().condition("QuotaReserved", "Pending", "False").gone("q"),
            awaiting(to.append(AWAITING, True, "PodsFailed", "Some pods need replacing"), 20),
            LIVE,
        ),
        "follows its pods' queue": (
            lambda: queued().workload_spec(queueName="old"),
            to.update(queueName="main"),
            LIVE,
        ),
        "loses its pods when it is evicted": (
            lambda: running_group().evicted(),
            to.delete_pods("pq", "Make room"),
            LIVE,
        ),
    }
)
