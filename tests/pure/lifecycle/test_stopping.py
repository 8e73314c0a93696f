"""Stop, restore, see inactive, fence, free. And the end of an owner."""

import pytest
from msgspec.structs import replace

from tests.pure.lifecycle import expected as to
from tests.pure.lifecycle.builders import (
    COMPLETE,
    JOBSET,
    NAME,
    K,
    Scene,
    a_group,
    a_template,
    controlled_by,
    declared,
)
from tests.pure.lifecycle.expected import GROUP, LIVE, MAIN, PODS_STOPPING, SNAPSHOTS, applied, drop, given
from worker.kinds.kind import Kind
from worker.kinds.loader import builtin_kinds
from worker.sandbox.objects import a_job
from worker.unit import steps
from worker.unit.steps import Reason, Stuck, Wait

FENCE = to.fence("release", "Preempted")
DELETING, UNQUEUED = "Its Workload is being deleted", "The job is no longer queued"
NOT_FOUND = to.finish("OwnerNotFound", "The workload's owner no longer exists")
SUCCEEDED = to.finish("Succeeded", "All done")
LEFT_RUNNING = Wait(Reason.PODS_LEFT_RUNNING, recheck=True)
RESTORED = applied(restored=True)
UNRESTORED = Stuck("RestoreRejected", "Its templates cannot be restored: no")
CONTROLLERS = {"controller-uid": "owner-1", "batch.kubernetes.io/job-name": "job"}
SPOT, MINE = {"key": "spot", "operator": "Exists"}, {"key": "mine", "operator": "Exists"}
NO_CONTROLLER = {"ownerReferences": None}


def crew(*kind):
    return Scene.crew(*kind).admitted().take("start")


def drained(reason="Preempted"):
    """With no fence yet, as when the Job was stopped before its eviction."""
    return Scene().running().evicted(reason).stopped().annotated("usher/fence", None).owner_status(active=0)


def restoring(scene):
    return scene.evicted().take("stop", "clear_start_time")


def finished():
    return Scene().running().owner_status(active=0, conditions=COMPLETE)


def deleted_jobset(**status):
    """Its status stays as it was at the deletion, whatever becomes of its Job."""
    jobs = {"name": "main", "template": {"spec": {"template": a_template()}}}
    scene = Scene(JOBSET, {"suspend": True, "replicatedJobs": [jobs]}).admitted().take("start")
    child = a_job("child", queue=None, suspend=False) | {"status": status}
    child["metadata"] |= {"uid": "child", "resourceVersion": "40"}
    scene.children.append(child)
    return scene.owner_status(replicatedJobsStatus=[{"name": "main", "active": 1}]).deleted()


def deleted_pytorch_job():
    spec = {"runPolicy": {"suspend": True}, "pytorchReplicaSpecs": {"Master": {"template": a_template()}}}
    scene = Scene(builtin_kinds()["pytorchjobs.kubeflow.org"], spec).admitted().take("start")
    return scene.owner_status(replicaStatuses={"Master": {"active": 1}}).deleted()


def failing(scene, field):
    """That expression of its declaration fails from now on."""
    scene.kind = Kind(replace(scene.kind.declaration, **{field: "self.status.absent"}), "a test")
    return scene


def unreadable(scene):
    fault = scene.kind.read(scene.owner).fault
    assert fault
    return Stuck("UnreadableJob", f"Cannot manage this job: {fault}.")


def release(reason="Preempted", requeued=True, *more, admitted="NoReservation", seconds=600, version=20):
    ops = [
        to.append("Requeued", requeued, reason, "Make room"),
        to.overwrite(0, "QuotaReserved", False, "Pending", "Make room"),
        drop("/status/admission"),
    ]
    if admitted:
        ops.append(to.overwrite(1, "Admitted", False, admitted, "The workload has no reservation"))
        ops.append(to.add("/status/accumulatedPastExecutionTimeSeconds", seconds))
    return steps.Release(f"workload-1@{version}", [*ops, *more])


def ran_before(reason):
    return drained(reason).workload_status(accumulatedPastExecutionTimeSeconds=50).take("fence")


test_an_eviction = to.table(
    {
        "stops and restores in one write": (lambda: crew().evicted(), to.stop_crew("Make room"), LIVE),
        "and gives its reason if it has no message": (
            lambda: crew().condition("Evicted", "Preempted"),
            to.stop_crew("Preempted"),
            LIVE,
        ),
        "a Job is suspended": (lambda: Scene().running().evicted(), to.stop_job("Make room"), LIVE),
        "then thawed": (lambda: Scene().running().evicted().take("stop"), to.CLEAR_START_TIME, LIVE),
        "then restored and fenced": (
            lambda: restoring(Scene().running()),
            to.restore_job(*to.unplaced(), RESTORED, *FENCE.ops),
            LIVE,
        ),
        "and released once its pods are gone": (
            lambda: restoring(Scene().running()).take("restore").owner_status(active=0),
            release(),
            LIVE,
        ),
        "but fenced by itself if its Workload is being deleted": (
            lambda: restoring(Scene().running()).workload_deleted(),
            to.restore_job(*to.unplaced(), RESTORED),
            LIVE,
        ),
        "or it has left the queue": (
            lambda: restoring(Scene().running()).labelled(K + "queue-name", None),
            to.restore_job(*to.unplaced(), RESTORED),
            LIVE,
        ),
        "a half-done stop outranks an admission": (
            lambda: Scene().admitted().take("start").spec(suspend=True).annotated(K + "stopping", "true"),
            to.restore_job(*to.unplaced(), RESTORED),
            LIVE,
        ),
        "and is begun again if it was undone": (
            lambda: Scene().running().annotated(K + "stopping", "true"),
            to.stop_job("An earlier stop was left half done"),
            LIVE,
        ),
        "with nothing to restore, only its mark goes": (
            lambda: Scene(suspend=False).take("stop"),
            to.restore_job(),
            LIVE,
        ),
        "quota outlasts the pods in the status": (
            lambda: Scene().running().evicted().stopped(),
            PODS_STOPPING,
            SNAPSHOTS,
        ),
        "and one that the status does not show": (lambda: drained().pod("p"), PODS_STOPPING, SNAPSHOTS),
        "and its grace period": (lambda: drained().pod("p").leaving("p"), PODS_STOPPING, SNAPSHOTS),
        "and the kubelet's last moments": (
            lambda: drained().pod("p").leaving("p", seconds=-3),
            PODS_STOPPING,
            SNAPSHOTS,
        ),
        "but not a lost node": (lambda: drained().pod("p").leaving("p", seconds=-4), FENCE, LIVE),
        "nor pods that have exited": (
            lambda: drained().pod("p", phase="Failed").pod("q", phase="Succeeded"),
            FENCE,
            LIVE,
        ),
        "nor those of another Job of its name": (
            lambda: drained().pod(
                "p",
                metadata={"labels": {"batch.kubernetes.io/controller-uid": "x"}} | controlled_by("Job", "x"),
            ),
            FENCE,
            LIVE,
        ),
        "a pod whose controlling pod has gone is deleted": (
            lambda: (
                crew()
                .evicted()
                .take("stop")
                .pod("p")
                .with_pods("qr", metadata=controlled_by("Pod", "driver"))
                .leaving("r")
            ),
            to.delete_pods("q"),
            LIVE,
        ),
        "and not before": (
            lambda: (
                crew()
                .evicted()
                .take("stop")
                .pod("p", metadata=NO_CONTROLLER)
                .pod("q", metadata=controlled_by("Pod", "p"))
            ),
            PODS_STOPPING,
            SNAPSHOTS,
        ),
        "then comes the fence": (drained, FENCE, LIVE),
        "whose reason is cut": (lambda: drained("x" * 300), to.fence("release", "x" * 253 + "…"), LIVE),
        "and which does not note a deactivation": (
            lambda: drained().workload_spec(active=False),
            FENCE,
            LIVE,
        ),
        "then the release": (lambda: drained().take("fence"), release(), LIVE),
        "but not beside a pod that came late": (
            lambda: drained().take("fence").pod("p"),
            PODS_STOPPING,
            SNAPSHOTS,
        ),
        "nor under a running job": (
            lambda: Scene().running().fenced(),
            to.stop_job("Its quota is being given back"),
            LIVE,
        ),
        "a Workload that moved needs a new fence": (
            lambda: drained().take("fence").touched(),
            to.fence("release", "Preempted", version="21"),
            LIVE,
        ),
        "and then the job waits again": (lambda: drained().take("fence", "release"), to.QUOTA, SNAPSHOTS),
        "in the queue that it names now": (
            lambda: drained().labelled(K + "queue-name", "q").take("fence", "release"),
            to.update(version=21, queueName="q"),
            LIVE,
        ),
        "writes the field that the kind declares": (
            lambda: Scene(declared(hold={"suspend": "spec.policy.paused"}), {"groups": [a_group("main")]}),
            steps.Stop(
                to.OWNER,
                [to.add("/spec/policy", {}), to.add("/spec/policy/paused", True)],
                notices=(steps.Notice("Stopped", "No Workload holds quota for it"),),
            ),
            LIVE,
        ),
    }
)

REQUEUED = {
    "NodeFailures": ("NodeFailures", True),
    "PodsReadyTimeout": ("PodsReadyTimeout", False),
    "AdmissionCheck": ("AdmissionCheck", False),
    "ClusterQueueStopped": ("ClusterQueueStopped", False),
    "LocalQueueStopped": ("LocalQueueStopped", False),
    "FlavorMigration": ("FlavorMigration", False),
    "Deactivated": ("Deactivated", False),
    "DeactivatedDueToAdmissionCheck": ("Deactivated", False),
}

test_a_release = to.table(
    {
        **{
            f"after {evicted}": (
                lambda evicted=evicted: drained(evicted).take("fence"),
                release(*requeued),
                LIVE,
            )
            for evicted, requeued in REQUEUED.items()
        },
        "adds up the time run": (lambda: ran_before("Preempted"), release(seconds=650), LIVE),
        "which begins again at the limit": (
            lambda: ran_before("DeactivatedDueToMaximumExecutionTimeExceeded"),
            release("Deactivated", False),
            LIVE,
        ),
        "of a mere reservation counts no time": (
            lambda: Scene().reserved(checks=["c"]).evicted().take("fence"),
            release(admitted=None),
            LIVE,
        ),
        "says that checks are pending again": (
            lambda: Scene().admitted(checks={"c": []}).evicted().take("fence"),
            release(admitted="NoReservationUnsatisfiedChecks"),
            LIVE,
        ),
        "or that they are not": (
            lambda: (
                drained().workload_status(admissionChecks=[{"name": "c", "state": "Ready"}]).take("fence")
            ),
            release(),
            LIVE,
        ),
        "resets PodsReady": (
            lambda: (
                Scene().running().condition("PodsReady", "Started").evicted().stopped().owner_status(active=0)
            ),
            release("Preempted", True, to.overwrite(2, "PodsReady", False, "WaitForStart", to.NOT_READY)),
            LIVE,
        ),
        "of a reservation with no admission removes none": (
            lambda: Scene().reserved().evicted().workload_status(admission=None).take("fence"),
            steps.Release("workload-1@20", release(admitted=None).patch[:2]),
            LIVE,
        ),
        "that someone fenced by hand gives a reason of its own": (
            lambda: Scene().reserved().fenced(),
            steps.Release(
                "workload-1@20",
                [
                    to.append("Requeued", False, "Evicted", ""),
                    to.overwrite(0, "QuotaReserved", False, "Pending", ""),
                    drop("/status/admission"),
                ],
            ),
            LIVE,
        ),
    }
)

test_a_restore = to.table(
    {
        "takes out just what was added": (
            lambda: restoring(
                Scene(
                    pod={"nodeSelector": {"pool": "spot"}, "tolerations": [MINE]},
                    pod_metadata={"labels": CONTROLLERS},
                )
                .running(flavors="spot")
                .pod_metadata(annotations={"since": "x"})
            ),
            to.restore_job(
                *(drop(f"{MAIN}/metadata/labels/{to.escaped(key)}") for key in to.kueues_labels()),
                drop(f"{MAIN}/metadata/annotations/kueue.x-k8s.io~1workload"),
                to.add(f"{MAIN}/spec/tolerations", [MINE]),
                applied(
                    given(
                        nodeSelector={"pool": "spot"},
                        tolerations=[SPOT],
                        own={"nodeSelector": {"pool": "spot"}},
                    ),
                    flavors=["spot"],
                    restored=True,
                ),
                *FENCE.ops,
            ),
            LIVE,
        ),
        "and keeps a selector that Kueue never saw": (
            lambda: Scene.crew().admitted().pod_spec(nodeSelector={"disk": "ssd"}).take("start").evicted(),
            to.stop("Make room", *to.unplaced(GROUP)[:2], drop(f"{GROUP}/spec/nodeSelector/zone"), RESTORED),
            LIVE,
        ),
        "needs no Workload": (
            lambda: crew().without_workload(),
            to.stop_crew("No Workload holds quota for it"),
            LIVE,
        ),
        "nor its admission": (
            lambda: crew().workload_status(admission=None, conditions=[]),
            to.stop_crew(to.NOT_ADMITTED),
            LIVE,
        ),
        "with no record goes by the Workload": (
            lambda: crew().unrecorded().evicted(),
            to.stop("Make room", *to.unplaced(GROUP), applied(adopted=True, restored=True)),
            LIVE,
        ),
        "as it does if the record is of an earlier admission": (
            lambda: crew().assignment(flavors={"cpu": "b"}).pod_spec(nodeSelector={"zone": "b"}).evicted(),
            to.stop(
                "Make room",
                *to.unplaced(GROUP),
                applied(given(zone="b"), flavors="b", adopted=True, restored=True),
            ),
            LIVE,
        ),
        "and keeps a label of the Job's that the Workload lacks": (
            lambda: restoring(Scene().running().unrecorded().pod_metadata(labels=CONTROLLERS)),
            to.restore_job(
                *(drop(f"{MAIN}/metadata/labels/{to.escaped(key)}") for key in to.kueues_labels()),
                *to.unplaced()[1:],
                applied(
                    given(labels=to.kueues_labels() | {"batch.kubernetes.io/job-name": "job"}),
                    adopted=True,
                    restored=True,
                ),
                *FENCE.ops,
            ),
            LIVE,
        ),
        "with neither takes out Kueue's keys, and says so": (
            lambda: crew().unrecorded().without_workload().spec(suspend=True),
            to.restore(
                *to.unplaced(GROUP)[:2],
                applied({}, admission="", adopted=True, restored=True),
                notices=(
                    to.warning(
                        "RestoreIncomplete",
                        f"Workload {NAME} was removed, and the job has no annotation usher/applied "
                        "to say what its admission added. "
                        "Kueue's own keys were taken off. Remove the rest by hand.",
                    ),
                ),
            ),
            LIVE,
        ),
        "a copy of a started job loses that one's keys in silence": (
            lambda: Scene(
                pod_metadata={"labels": to.kueues_labels(), "annotations": {K + "workload": "other"}}
            ),
            to.restore(
                *to.unplaced()[:2], applied({}, workload="other", admission="", adopted=True, restored=True)
            ),
            LIVE,
        ),
        "that is rejected blocks no stop": (
            lambda: crew().evicted().seeing(restore_rejection="no"),
            to.stop("Make room"),
            LIVE,
        ),
        "and no fence": (lambda: restoring(Scene().running(0)).seeing(restore_rejection="no"), FENCE, LIVE),
        "and no release": (
            lambda: restoring(Scene().running(0)).seeing(restore_rejection="no").take("fence"),
            release(),
            LIVE,
        ),
        "but the next start": (
            lambda: (
                restoring(Scene().running(0))
                .seeing(restore_rejection="no")
                .take("fence", "release")
                .admitted()
            ),
            UNRESTORED,
            LIVE,
        ),
        "and the next Workload": (
            lambda: crew().without_workload().seeing(restore_rejection="no").take("stop"),
            UNRESTORED,
            LIVE,
        ),
        "and the job does not run meanwhile": (
            lambda: crew().without_workload().seeing(restore_rejection="no"),
            to.stop(to.NOT_ADMITTED),
            LIVE,
        ),
        "with no record and no admission gives back a count that Kueue lowered": (
            lambda: (
                Scene(parallelism=6, annotations={K + "job-min-parallelism": "2"})
                .admitted(counts={"main": 4})
                .take("start")
                .unrecorded()
                .spec(suspend=True)
                .workload_status(admission=None, conditions=[])
            ),
            to.restore(
                *to.unplaced(),
                to.add("/spec/parallelism", 6),
                applied(
                    given(4, asked=6),
                    admission=to.digest(["workload-1", [], None]),
                    adopted=True,
                    restored=True,
                ),
            ),
            LIVE,
        ),
        "leaves its pods known by the Workload's name": (
            lambda: (
                crew()
                .without_workload()
                .take("stop")
                .pod("p", metadata={"ownerReferences": None, "annotations": {K + "workload": NAME}})
            ),
            PODS_STOPPING,
            SNAPSHOTS,
        ),
    }
)

test_losing_the_workload = to.table(
    {
        "a deleted Workload stops the job": (
            lambda: Scene().running().workload_deleted(),
            to.stop_job(DELETING),
            LIVE,
        ),
        "and keeps its quota while pods run": (
            lambda: Scene().running().workload_deleted().stopped(),
            PODS_STOPPING,
            SNAPSHOTS,
        ),
        "a user's delete forgets a deactivation": (
            lambda: Scene().admitted().workload_spec(active=False).workload_deleted(),
            to.fence("discard", DELETING),
            LIVE,
        ),
        "and an earlier Workload's": (
            lambda: Scene().admitted().fenced("discard", uid="earlier", active=False).workload_deleted(),
            to.fence("discard", DELETING),
            LIVE,
        ),
        "one with no quota just goes": (lambda: Scene().workload_deleted(), to.remove_finalizer(), LIVE),
        "others' finalizers stay": (
            lambda: Scene().workload_deleted().workload_metadata(finalizers=[to.FINALIZER, "theirs"]),
            to.remove_finalizer(left=["theirs"]),
            LIVE,
        ),
        "and are waited for": (
            lambda: Scene().workload_deleted().workload_metadata(finalizers=["theirs"]),
            Wait(Reason.WORKLOAD_DELETING),
            SNAPSHOTS,
        ),
        "a lost label stops the job": (
            lambda: Scene().running().metadata(labels={}),
            to.stop_job(UNQUEUED),
            LIVE,
        ),
        "an ancestor that is found after its start does not": (
            lambda: Scene().running().unrecorded().seeing(is_child=True),
            to.record(applied(adopted=True)),
            LIVE,
        ),
        "and it keeps its Workload through an eviction": (
            lambda: drained().seeing(is_child=True).take("fence", "release"),
            to.QUOTA,
            SNAPSHOTS,
        ),
        "unless the admission in its template is the ancestor's": (
            lambda: Scene().pod_metadata(annotations={K + "workload": "theirs"}).seeing(is_child=True),
            to.fence("discard", UNQUEUED),
            LIVE,
        ),
        "a lost label stops none that had no quota": (
            lambda: Scene().metadata(labels={}).spec(suspend=False),
            to.fence("discard", UNQUEUED),
            LIVE,
        ),
        "whose seats stay while it is active": (
            lambda: Scene.gated().pod("p").seats("p").metadata(labels={}),
            to.fence("discard", UNQUEUED),
            LIVE,
        ),
        "a Workload that Kueue finishes stops the job": (
            lambda: Scene().running().condition("Finished", "Other"),
            to.stop_job("Its Workload is finished"),
            LIVE,
        ),
        **{
            f"a job that {outcome} and runs again is queued again": (
                lambda outcome=outcome: (
                    Scene().condition("Finished", outcome).workload_metadata(finalizers=[])
                ),
                to.fence("discard", to.OUT_OF_DATE),
                LIVE,
            )
            for outcome in ("Succeeded", "Failed")
        },
        "a fenced one that has finished too says so as it goes": (
            lambda: Scene().condition("Finished", "Other").workload_deleted().fenced("discard"),
            to.remove_finalizer(finished=True),
            LIVE,
        ),
    }
)

test_a_failing_expression = to.table(
    {
        **{
            f"in `{field}` blocks no {step}": (
                lambda field=field, taken=taken: failing(crew(), field).evicted().take(*taken),
                expected,
                LIVE,
            )
            for field in ("ready", "active", "succeeded", "ignore", "priority_class")
            for step, taken, expected in [
                ("stop", (), to.stop_crew("Make room")),
                ("release", ("stop", "fence"), release()),
            ]
        },
        "in a count stops the job, which is restored later": (
            lambda: crew().group(size="many").evicted(),
            to.stop("Make room"),
            LIVE,
        ),
        "once it can be read": (
            lambda: crew().group(size="many").evicted().take("stop", "fence", "release").group(size=1),
            to.restore(*to.unplaced(GROUP), RESTORED),
            LIVE,
        ),
        "in `active` keeps the quota if no pods can tell": (
            lambda: (
                failing(crew(declared(pods=None, active=False, ready=False)), "active").evicted().take("stop")
            ),
            PODS_STOPPING,
            SNAPSHOTS,
        ),
        "lets nothing run without quota": (
            lambda: failing(Scene.crew(), "ready").spec(suspend=False),
            to.stop(to.NOT_ADMITTED),
            LIVE,
        ),
        "or without a Workload": (
            lambda: failing(Scene.crew(), "ready").spec(suspend=False).without_workload(),
            to.stop(to.NOT_ADMITTED),
            LIVE,
        ),
    }
)

STUCK = {
    "with no Workload": lambda: failing(Scene().without_workload(), "ready"),
    "waiting": lambda: failing(Scene(), "ready"),
    "admitted": lambda: failing(Scene().admitted(), "ready"),
    "running": lambda: failing(Scene().running(), "ready"),
    "running, with no size": lambda: crew().group(size="many"),
    "started by another, with no size": lambda: crew().unrecorded().group(size="many"),
    "with a finished Workload": lambda: failing(
        Scene().condition("Finished", "Failed").take("remove_finalizer"), "ready"
    ),
}


@pytest.mark.parametrize("situation", STUCK.values(), ids=list(STUCK))
def test_otherwise_an_unreadable_job_is_left_as_it_is(situation):
    scene = situation()
    assert (scene.decide(), scene.decide(live=False)) == (unreadable(scene), LIVE)


test_a_finished_owner = to.table(
    {
        "finishes its Workload": (finished, SUCCEEDED, LIVE),
        "as it ended": (
            lambda: (
                Scene()
                .running()
                .owner_status(conditions=[{"type": "Failed", "status": "True", "message": "Oh"}])
            ),
            to.finish("Failed", "Oh"),
            LIVE,
        ),
        "even one with no status": (
            lambda: Scene().owner_status(conditions=COMPLETE),
            steps.Finish(
                "workload-1@20",
                {"status": {"conditions": [to.condition("Finished", True, "Succeeded", "All done")]}},
            ),
            LIVE,
        ),
        "and is not restored, even if evicted": (
            lambda: finished().evicted().take("finish"),
            to.remove_finalizer(21, finished=True),
            LIVE,
        ),
        "and that is all": (
            lambda: finished().take("finish", "remove_finalizer"),
            Wait(Reason.FINISHED),
            SNAPSHOTS,
        ),
        "a Workload being deleted only loses its finalizer": (
            lambda: finished().workload_deleted(),
            to.remove_finalizer(),
            LIVE,
        ),
        "pods that it left are deleted": (
            lambda: (
                finished()
                .with_pods("pq")
                .leaving("q")
                .pod("r", metadata=NO_CONTROLLER)
                .pod("s", metadata=controlled_by("Pod", "p"))
            ),
            to.delete_pods("prs", "The job has finished, and left pods running"),
            LIVE,
        ),
        "and keep the quota until they go": (
            lambda: finished().pod("p").take("stop"),
            PODS_STOPPING,
            SNAPSHOTS,
        ),
        "or their grace period is over": (
            lambda: finished().pod("p").take("stop").leaving("p", seconds=-4),
            SUCCEEDED,
            LIVE,
        ),
        "a pod that would be replaced is waited for": (
            lambda: (
                finished().pod("p", metadata=controlled_by("RayCluster", "its-cluster")).pod("q").leaving("q")
            ),
            LEFT_RUNNING,
            SNAPSHOTS,
        ),
        "pods are left alone once there is no quota": (
            lambda: finished().take("finish").pod("p"),
            to.remove_finalizer(21, finished=True),
            LIVE,
        ),
    }
)

test_a_deleted_owner = to.table(
    {
        "that a finalizer keeps runs on, with its quota": (
            lambda: Scene().running(0).deleted().pod("p"),
            LEFT_RUNNING,
            SNAPSHOTS,
        ),
        "also by its status alone": (lambda: Scene().running().deleted(), LEFT_RUNNING, SNAPSHOTS),
        "until its pods end": (lambda: Scene().running(0).deleted(), NOT_FOUND, LIVE),
        "or it is evicted": (
            lambda: Scene().running().deleted().pod("p").evicted(),
            to.delete_pods("p", "The job is deleted, and left pods running"),
            LIVE,
        ),
        "or its Workload is deleted": (
            lambda: Scene().running().deleted().pod("p").workload_deleted(),
            to.delete_pods("p", "The job is deleted, and left pods running"),
            LIVE,
        ),
        "whose operator has stopped counting goes by its pods": (deleted_pytorch_job, NOT_FOUND, LIVE),
        "or by its Jobs, which may be between two pods": (deleted_jobset, LEFT_RUNNING, LIVE),
        "until those end": (lambda: deleted_jobset(conditions=COMPLETE), NOT_FOUND, LIVE),
        "an eviction suspends them": (
            lambda: deleted_jobset().evicted(),
            steps.StopChildren(
                [steps.Stop("child@40", [to.add("/spec/suspend", True)])],
                notices=(steps.Notice("Stopped", "The job is deleted, and left Jobs running"),),
            ),
            LIVE,
        ),
        "and then frees the quota": (lambda: deleted_jobset().evicted().take("stop"), NOT_FOUND, LIVE),
        "gets no Event for its Workload's end": (
            lambda: Scene().running(0).deleted().take("finish"),
            to.remove_finalizer(21),
            LIVE,
        ),
        "and then nothing": (
            lambda: Scene().running(0).deleted().take("finish", "remove_finalizer"),
            Wait(Reason.GONE),
            SNAPSHOTS,
        ),
        "that is gone frees its quota": (lambda: Scene().running().without_owner(), NOT_FOUND, LIVE),
        "once its pods are deleted": (
            lambda: Scene().running().pod("p").without_owner(),
            to.delete_pods("p", "The job is deleted, and left pods running"),
            LIVE,
        ),
        "and have gone": (
            lambda: Scene().running().pod("p").without_owner().take("stop"),
            PODS_STOPPING,
            SNAPSHOTS,
        ),
        "which are known by the admission if their controller is gone": (
            lambda: (
                crew()
                .pod("p", metadata={"annotations": {K + "workload": NAME}} | controlled_by("Job", "child"))
                .without_owner()
            ),
            LEFT_RUNNING,
            SNAPSHOTS,
        ),
        "leaves its Workload to the collector": (
            lambda: Scene().admitted().without_owner().take("finish", "remove_finalizer"),
            Wait(Reason.GONE),
            SNAPSHOTS,
        ),
        "a new owner of its name does not take the Workload": (
            lambda: Scene().admitted().metadata(uid="new"),
            NOT_FOUND,
            LIVE,
        ),
        "nor are the new one's pods counted for it": (
            lambda: Scene().admitted().metadata(uid="new").pod("p", metadata=controlled_by("Job", "new")),
            NOT_FOUND,
            LIVE,
        ),
        "it deletes it": (
            lambda: Scene().admitted().metadata(uid="new").take("finish", "remove_finalizer"),
            to.delete(22),
            LIVE,
        ),
        "once": (
            lambda: (
                Scene().admitted().metadata(uid="new", labels={}).take("finish", "remove_finalizer", "delete")
            ),
            Wait(Reason.NOT_QUEUED),
            SNAPSHOTS,
        ),
        "whose Workload goes with no Event on the new owner": (
            lambda: Scene().admitted().metadata(uid="new").take("finish"),
            to.remove_finalizer(21),
            LIVE,
        ),
    }
)
