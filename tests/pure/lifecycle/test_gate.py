"""Kinds that are held by a gate: seats, ungating, rollouts and topologies."""

import copy

from tests.pure.lifecycle import expected as to
from tests.pure.lifecycle.builders import (
    BOTH_GATES,
    FLAVORS,
    GATED_CREW,
    NAME,
    K,
    Scene,
    controlled_by,
    declared,
)
from tests.pure.lifecycle.expected import (
    LIVE,
    OUT_OF_DATE,
    OWNER,
    RUNNING,
    SNAPSHOTS,
    add,
    applied,
    drop,
    given,
)
from worker.unit.steps import PrepareStop, Reason, Seat, Stuck, Ungate, Wait

ZONE_B = {"nodeSelector": {"zone": "b"}}
NO_PODS_YET = Wait(Reason.NO_PODS_YET)
NO_SEATS = to.annotate("usher/seats", None)
STARTED_HERE = {"annotations": {K + "workload": NAME}}
UNCONSTRAINED = {K + "workload": NAME, K + "podset-unconstrained-topology": "true"}
NO_GATE = (
    "the template of pod set main lacks the scheduling gate usher/admission, so its pods cannot be held. "
    "Create the job again while Usher's webhook is running, or with the gate in place, "
    "unless its CRD drops schedulingGates from templates, which must then be mended"
)
TOO_LARGE = to.warning(
    "PodExceedsPodSet",
    "Pod q stays gated: it asks for 2 cpu, and pod set main for 1. Put what is added to its pods in the "
    "job's template, or in the extraContainers of its kind's declaration.",
)
CONFLICTS = to.warning(
    "PodConflict",
    "Pod q stays gated: "
    + to.conflict('"b" (from pod q)', '"a" (from its admission)')
    + ". Remove that key from the job's pods.",
)
UNKNOWN = to.warning(
    "PodOwnerUnknown",
    "Pod x stays gated: Usher may not read its controller, and so cannot tell whether it is this job's. "
    "Grant `get` on that kind, with the chart's intermediateKinds.",
)
RACKS = {
    "levels": ["block", "rack"],
    "slices": [
        {
            "domainCount": 2,
            "valuesPerLevel": [{"universal": "b"}, {"individual": {"prefix": "r", "roots": ["1", "2"]}}],
            "podCounts": {"individual": [2, 1]},
        }
    ],
}


def admitted(count=2, **how):
    return Scene.gated(count).admitted(**how)


def running(names="p", count=2, **how):
    return admitted(count).with_pods(names, **how).take("seat", "start")


def rolling(ready="pq"):
    """Both seats have a pod of the first revision, and one of the second waits."""
    scene = admitted()
    for name in "pq":
        scene.revision(1, name, ready=name in ready)
    scene.take("seat", "start")
    return (scene.take("pods_ready") if ready == "pq" else scene).revision(2, "r")


def half_rolled(*, ready):
    scene = rolling("q").take("stop").gone("p", "r").revision(2, "r", ready=ready).take("seat", "start")
    return scene.revision(2, "s")


def at_the_pod(count):
    rule = {"name": "main", "template": "spec.template", "count": "self.spec.parallelism"}
    kind = declared(hold={"podGate": {"workload": "whole"}}, podSets=[rule], pods={"ownerLabel": "crew"})
    return Scene(kind, queue=None, labels={"usher/queue-name": "main"}, parallelism=count)


def with_a_last_word(scene):
    scene.kind = copy.copy(scene.kind)
    scene.kind.before_deleting = lambda owner, pods: [add("/spec/doomed", [pod.name for pod in pods])]
    return scene


def in_racks():
    return admitted(3).assignment(topologyAssignment=RACKS)


def first_seats(names, pod_sets=None):
    return Seat(
        OWNER, [to.annotate("usher/seats", names), applied(pod_sets or given(2))], notices=(to.STARTED,)
    )


def seats(names):
    return Seat(OWNER, [to.annotate("usher/seats", names)])


def ungating(name, *, gates=(), annotations=None, **selector):
    left = [{"name": gate} for gate in gates]
    return f"{name}@30", [
        *(add(f"/metadata/labels/{to.escaped(key)}", value) for key, value in to.kueues_labels().items()),
        add("/metadata/annotations", annotations or {K + "workload": NAME}),
        add("/spec/nodeSelector", {"zone": "a"} | selector),
        add("/spec/schedulingGates", left) if left else drop("/spec/schedulingGates"),
    ]


def in_rack(name, rack):
    return ungating(name, annotations=UNCONSTRAINED, block="b", rack=rack)


def made_room(name):
    return to.delete_pods(name, f"Deleted pod {name}, so that a newer one can take its quota", "MadeRoom")


def refused(why):
    return Wait(Reason.REFUSED, notices=(to.warning("Refused", f"Cannot queue this job: {why}."),))


test_starting = to.table(
    {
        "pods wait for the admission": (lambda: Scene.gated().pod("p"), to.QUOTA, SNAPSHOTS),
        "the admission waits for pods": (admitted, NO_PODS_YET, SNAPSHOTS),
        "a pod is seated first": (lambda: admitted().pod("p"), first_seats("p"), LIVE),
        "which forgets the last failure": (
            lambda: admitted().pod("p").annotated("usher/scheduling-failure", "why"),
            Seat(
                OWNER,
                [*first_seats("p").ops, to.annotate("usher/scheduling-failure", None)],
                notices=(to.STARTED,),
            ),
            LIVE,
        ),
        "then ungated": (lambda: admitted().pod("p").take("seat"), Ungate([ungating("p")]), LIVE),
        "and then it runs": (running, RUNNING, SNAPSHOTS),
        "and is ready by its pods": (lambda: running("pq", ready=True), to.FIRST_READY, SNAPSHOTS),
        "others' gates stay, and Kueue's goes if it has nothing to place": (
            lambda: (
                admitted()
                .pod("p", schedulingGates=[*BOTH_GATES["schedulingGates"], {"name": "mine"}])
                .take("seat")
            ),
            Ungate([ungating("p", gates=["mine"])]),
            LIVE,
        ),
        "no more are seated than were admitted, in the order of their numbers": (
            lambda: admitted(3, counts={"main": 2}).pod("p1").pod("p10").pod("p2"),
            first_seats("p1,p2", given(3)),
            LIVE,
        ),
        "and the rest stay out": (
            lambda: admitted(3, counts={"main": 2}).with_pods("pqr").take("seat", "start"),
            RUNNING,
            SNAPSHOTS,
        ),
        "each pod set has its own seats": (
            lambda: (
                Scene.crew(GATED_CREW, main=1, rest=1)
                .admitted()
                .pod("a", group="other")
                .with_pods("pq")
                .with_pods("rs", group="rest")
            ),
            first_seats("p,r", given() | given(1, "rest")),
            LIVE,
        ),
        "a pod that is leaving gets none": (lambda: admitted().pod("p").leaving("p"), NO_PODS_YET, SNAPSHOTS),
        "a pod's own selector fails the start": (
            lambda: admitted().pod("p").pod("q", **ZONE_B),
            to.fence_failure(
                "nodeSelector",
                to.conflict('"b" (from pod q)', '"a" (from its admission)') + f". {to.MAKE_THEM_AGREE}",
            ),
            LIVE,
        ),
        "unless there is no room for that pod": (
            lambda: admitted(1).pod("p").pod("q", **ZONE_B),
            first_seats("p", given()),
            LIVE,
        ),
        "a pod that is too large stays gated": (
            lambda: admitted().pod("q", cpu="2"),
            Wait(Reason.NO_PODS_YET, notices=(TOO_LARGE,)),
            SNAPSHOTS,
        ),
        "as does one that may be another's": (
            lambda: admitted().seeing(unplaced=("x", "y")),
            Wait(Reason.NO_PODS_YET, notices=(UNKNOWN,)),
            SNAPSHOTS,
        ),
        "a first pod that cannot be written is noted": (
            lambda: admitted().pod("p").take("seat").seeing(rejection="no"),
            to.record(applied(given(2), rejection="no")),
            LIVE,
        ),
        "and deleted": (
            lambda: admitted().pod("p").take("seat").seeing(rejection="no").take("record"),
            to.delete_pods("p", "no"),
            LIVE,
        ),
        "and the job fails": (
            lambda: admitted().pod("p").take("seat").seeing(rejection="no").take("record").gone("p"),
            to.fence_failure("rejected", "no", NO_SEATS),
            LIVE,
        ),
        "templates with no gate are refused, and their pods left": (
            lambda: Scene.gated(schedulingGates=[]).pod("p", gated=False),
            refused(NO_GATE),
            SNAPSHOTS,
        ),
        "but for those that Usher let run": (
            lambda: (
                Scene.gated(schedulingGates=[])
                .pod("p", gated=False)
                .pod("q", gated=False, metadata=STARTED_HERE)
            ),
            to.delete_pods("q", f"Cannot queue this job: {NO_GATE}."),
            LIVE,
        ),
        "more pods than there can be seats are refused": (
            lambda: Scene.gated(5001),
            refused("it has 5001 pods, and one job of this kind may have 5000. Ask for fewer"),
            SNAPSHOTS,
        ),
        "and as many are not": (lambda: Scene.gated(5000), to.QUOTA, SNAPSHOTS),
        "pods that an earlier release let run get a record": (
            lambda: running().unrecorded(),
            to.record(applied(given(2), adopted=True)),
            LIVE,
        ),
        "a conflict is not forgotten for a sound pod after it": (
            lambda: admitted().pod("q", **ZONE_B).pod("r"),
            to.fence_failure(
                "nodeSelector",
                to.conflict('"b" (from pod q)', '"a" (from its admission)') + f". {to.MAKE_THEM_AGREE}",
            ),
            LIVE,
        ),
        "a kind that is gated at the pod needs no gate in its template": (
            lambda: at_the_pod(2).admitted(counts={"main": 1}).with_pods("pq"),
            first_seats("p"),
            LIVE,
        ),
        "and has no more seats": (
            lambda: at_the_pod(5001),
            refused("it has 5001 pods, and one job of this kind may have 5000. Ask for fewer"),
            SNAPSHOTS,
        ),
    }
)

test_later_pods = to.table(
    {
        "are seated with no Event": (lambda: running().pod("q"), seats("p,q"), LIVE),
        "and get what the first got, whatever the flavor is now": (
            lambda: running().referring(flavors={"a": FLAVORS["b"]}).pod("q").take("seat"),
            Ungate([ungating("q")]),
            LIVE,
        ),
        "one that has a seat takes no second": (
            lambda: admitted().pod("p").take("seat").pod("q"),
            seats("p,q"),
            LIVE,
        ),
        "one too many stays out": (lambda: running("pq").pod("r"), RUNNING, SNAPSHOTS),
        "a pod with no gate takes room": (
            lambda: running().pod("q", gated=False).pod("r"),
            RUNNING,
            SNAPSHOTS,
        ),
        "so does one in its grace period, whose end sends no change": (
            lambda: running("pq").leaving("q").pod("r"),
            Wait(Reason.RUNNING, recheck=True),
            SNAPSHOTS,
        ),
        "which matters only if another waits": (lambda: running("pq").leaving("q"), RUNNING, SNAPSHOTS),
        "past it, the seat is free": (
            lambda: running("pq").leaving("q", seconds=-4).pod("r"),
            seats("p,r"),
            LIVE,
        ),
        "as is that of a pod that has gone": (lambda: running("pq").gone("q").pod("r"), seats("p,r"), LIVE),
        "with all gone it waits for more": (lambda: running().gone("p"), NO_PODS_YET, SNAPSHOTS),
        "one that conflicts stays gated, and the rest run on": (
            lambda: running().with_pods("qr", **ZONE_B),
            Wait(Reason.RUNNING, notices=(CONFLICTS,)),
            LIVE,
        ),
        "as does one that is too large": (
            lambda: running().pod("q", cpu="2"),
            Wait(Reason.RUNNING, notices=(TOO_LARGE,)),
            SNAPSHOTS,
        ),
        "each cause is told": (
            lambda: running().pod("q", **ZONE_B).pod("q", cpu="2", metadata={"uid": "another"}),
            Wait(Reason.RUNNING, notices=(CONFLICTS, TOO_LARGE)),
            LIVE,
        ),
        "neither takes a seat": (
            lambda: running().pod("q", cpu="2").pod("r", **ZONE_B).pod("s"),
            seats("p,s"),
            LIVE,
        ),
        "one that cannot be written stops no other": (
            lambda: running().pod("q").take("seat").seeing(rejection="no"),
            Stuck("StartRejected", "no"),
            LIVE,
        ),
        "a lower count is recorded": (lambda: running("pq").spec(parallelism=1), to.record(applied()), LIVE),
        "and seats fewer": (
            lambda: running("pq").spec(parallelism=1).take("record").gone("q").pod("r"),
            to.reclaim(main=1),
            LIVE,
        ),
        "quota that has gone back seats none": (
            lambda: running().workload_status(reclaimablePods=[{"name": "main", "count": 1}]).pod("q"),
            RUNNING,
            SNAPSHOTS,
        ),
        "a higher count queues the job again": (
            lambda: running().spec(parallelism=3),
            to.delete_pods("p", OUT_OF_DATE),
            LIVE,
        ),
        "so does the loss of the gate": (
            lambda: running().pod_spec(schedulingGates=None),
            to.delete_pods("p", NO_GATE),
            LIVE,
        ),
        "a seat says whose a pod is, whatever its references": (
            lambda: (
                running()
                .pod(
                    "q",
                    metadata={"ownerReferences": None, "annotations": {K + "workload": "other"}},
                    gated=False,
                )
                .seats("p", "q")
                .pod("r")
            ),
            RUNNING,
            LIVE,
        ),
    }
)

test_a_rollout = to.table(
    {
        "takes the seat of one old pod": (rolling, made_room("p"), LIVE),
        "one that is not ready, if it can": (lambda: rolling("p"), made_room("q"), LIVE),
        "and of no other while that leaves": (
            lambda: rolling("q").take("stop"),
            Wait(Reason.RUNNING, recheck=True),
            LIVE,
        ),
        "the new pod goes before the old one's replacement": (
            lambda: rolling("q").take("stop").gone("p").revision(1, "a"),
            seats("q,r"),
            LIVE,
        ),
        "the next waits until that is ready": (lambda: half_rolled(ready=False), RUNNING, LIVE),
        "and then takes its turn": (lambda: half_rolled(ready=True), made_room("q"), LIVE),
        "an old pod takes nobody's seat": (
            lambda: half_rolled(ready=False).gone("s").revision(1, "a"),
            RUNNING,
            LIVE,
        ),
        "a rollback replaces the pod that never got ready": (
            lambda: half_rolled(ready=False).gone("s").revision(3, "t"),
            made_room("r"),
            LIVE,
        ),
        "with a seat to spare nothing is deleted": (
            lambda: admitted().revision(1, "p").take("seat", "start").revision(2, "q"),
            seats("p,q"),
            LIVE,
        ),
        "and with no pod waiting, snapshots will do": (
            lambda: half_rolled(ready=False).gone("s"),
            RUNNING,
            SNAPSHOTS,
        ),
        "a pod of the same revision is not outdated": (
            lambda: (
                admitted()
                .revision(1, "pq", ready=True)
                .take("seat", "start", "pods_ready")
                .revision(1, "r")
                .pod("s")
            ),
            RUNNING,
            LIVE,
        ),
    }
)

test_a_topology = to.table(
    {
        "is left to Kueue where the pod has its gate": (
            lambda: in_racks().pod("p", **BOTH_GATES).take("seat"),
            Ungate([ungating("p", gates=[K + "topology"], annotations=UNCONSTRAINED)]),
            LIVE,
        ),
        "other pods are put in its domains": (
            lambda: in_racks().with_pods("pqr").take("seat"),
            Ungate([in_rack("p", "r1"), in_rack("q", "r1"), in_rack("r", "r2")]),
            LIVE,
        ),
        "a later one where there is room": (
            lambda: in_racks().with_pods("pq").take("seat", "start").pod("r").take("seat"),
            Ungate([in_rack("r", "r2")]),
            LIVE,
        ),
        "such as that of a pod that has gone": (
            lambda: in_racks().with_pods("pqr").take("seat", "start").gone("p").pod("s").take("seat"),
            Ungate([in_rack("s", "r1")]),
            LIVE,
        ),
    }
)

test_stopping = to.table(
    {
        "an eviction deletes the pods that run": (
            lambda: running("pq").pod("r").evicted(),
            to.delete_pods("pq", "Make room"),
            LIVE,
        ),
        "and a seated one that is still gated": (
            lambda: admitted().pod("p").take("seat").evicted(),
            to.delete_pods("p", "Make room"),
            LIVE,
        ),
        "and waits for them": (lambda: running().evicted().take("stop"), to.PODS_STOPPING, SNAPSHOTS),
        "an unseated one holds no quota, and the fence clears the seats": (
            lambda: running().evicted().gone("p").pod("q"),
            to.fence("release", "Preempted", NO_SEATS),
            LIVE,
        ),
        "the next admission is a start of its own": (
            lambda: running().evicted().gone("p").pod("q").take("fence", "release").admitted("b"),
            Seat(
                OWNER,
                [to.annotate("usher/seats", "q"), applied(given(2, zone="b"), flavors="b", fenced_at="20")],
                notices=(to.STARTED,),
            ),
            LIVE,
        ),
        "a pod with no gate and no quota": (
            lambda: Scene.gated().pod("p", gated=False),
            to.delete_pods("p", to.NOT_ADMITTED),
            LIVE,
        ),
        "or no Workload": (
            lambda: Scene.gated().without_workload().pod("p", gated=False),
            to.delete_pods("p", "No Workload holds quota for it"),
            LIVE,
        ),
        "a labelled pod with no controller is the owner's": (
            lambda: Scene.gated().pod("p", gated=False, metadata={"ownerReferences": None}),
            to.delete_pods("p", to.NOT_ADMITTED),
            LIVE,
        ),
        "unless another job has started it": (
            lambda: Scene.gated().pod(
                "p", gated=False, metadata={"ownerReferences": None, "annotations": {K + "workload": "other"}}
            ),
            to.QUOTA,
            SNAPSHOTS,
        ),
        "a finished owner's pods are deleted, whatever controls them": (
            lambda: running(metadata=controlled_by("StatefulSet", "x")).owner_status(done=True),
            to.delete_pods("p", "The job has finished, and left pods running"),
            LIVE,
        ),
        "a deleted owner that is kept loses only a pod that has yet to run": (
            lambda: running().pod("q").take("seat").deleted(),
            to.delete_pods("q", "The job is deleted, and left pods running"),
            LIVE,
        ),
        "what the kind wants written comes before the deletion": (
            lambda: with_a_last_word(running().evicted()),
            PrepareStop(OWNER, [add("/spec/doomed", ["p"])]),
            LIVE,
        ),
        "any pod of one that is gone may have had a seat": (
            lambda: running().pod("q").without_owner(),
            to.delete_pods("pq", "The job is deleted, and left pods running"),
            LIVE,
        ),
    }
)
