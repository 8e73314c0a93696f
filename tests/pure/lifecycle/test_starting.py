"""From an admission to a start, or to a SchedulingFailure, for kinds that are held by a field."""

from tests.pure.lifecycle import expected as to
from tests.pure.lifecycle.builders import (
    EARLIER,
    FLAVORS,
    JOBSET,
    NAME,
    NOW,
    K,
    Scene,
    a_template,
    controlled_by,
)
from tests.pure.lifecycle.expected import (
    GROUP,
    LIVE,
    MAIN,
    OUT_OF_DATE,
    SNAPSHOTS,
    add,
    applied,
    given,
    placed,
)
from worker.podset.resolve import SchedulingClass
from worker.sandbox.objects import a_job
from worker.unit import steps
from worker.unit.steps import ReadReferences, ReadSchedulingClass, Reason, Stuck, Wait

LEAST, FOLLOW = K + "job-min-parallelism", K + "job-completions-equal-parallelism"
ZONE_B = {"nodeSelector": {"zone": "b"}}
CONFLICT = f"{to.conflict()}. {to.MEND_THE_JOB}"
SPOT = {"key": "spot", "operator": "Exists"}
MINE = {"key": "mine", "operator": "Exists"}
START = to.start(*placed(), applied())
CHILD = "child@40"


def conflicting():
    return Scene(pod=ZONE_B).admitted()


def failed():
    return conflicting().take("fence", "fail")


def reported():
    return failed().take("report")


def report(field="nodeSelector", version=21):
    return steps.Report(CONFLICT, field, to.remove_finalizer(version))


def six(**annotations):
    return Scene(
        parallelism=6, completions=6, completionMode="Indexed", annotations={LEAST: "4"} | annotations
    )


def two_left(scene):
    """Four have succeeded, and it has been evicted."""
    scene.running(2).owner_status(succeeded=4, completedIndexes="0-3").take("reclaim").evicted().stopped()
    return scene.owner_status(active=0).take("release")


def started(times):
    """And suspended by someone after each start, of which the last was just now."""
    scene = Scene().admitted().later(-1000 * times)
    for _ in range(times):
        scene.later(1000).take("start").spec(suspend=True).take("restore")
    return scene


def restart(starts, after=0):
    return to.start(*placed(), applied(starts=starts, startedAt=int(NOW.timestamp()) + after))


def backoff(times):
    message = f"It was started {times} times under one admission, so the next start waits."
    return Stuck("RestartBackoff", f"{message} Its Stopped Events say what keeps stopping it.")


def moved_jobset(*, suspend=True, status=None, selector=None, **metadata):
    """It ran on flavor a, which its Job still has, and is admitted on b."""
    jobs = {"name": "workers", "template": {"spec": {"template": a_template()}}}
    scene = Scene(JOBSET, {"suspend": True, "replicatedJobs": [jobs]}).admitted().take("start")
    scene.evicted().take("stop", "fence", "release").admitted("b")
    had = to.info("workers")
    pod = {"nodeSelector": had.pop("nodeSelector") | (selector or {})}
    child = a_job("child", queue=None, suspend=suspend, pod=pod, pod_metadata=had) | {"status": status or {}}
    child["metadata"] |= {
        "uid": "child",
        "resourceVersion": "40",
        **controlled_by("JobSet", "owner-1"),
        **metadata,
    }
    scene.children.append(child)
    return scene


def after_a_clean_one(scene):
    scene.children.insert(0, a_job("clean", queue=None))
    return scene


START_JOBSET = to.start(
    *placed("/spec/replicatedJobs/0/template/spec/template", "workers", zone="b"),
    applied(given(1, "workers", zone="b"), flavors="b", fenced_at="20"),
)

test_starting = to.table(
    {
        "an admission starts the job": (lambda: Scene().admitted(), START, SNAPSHOTS),
        "one that has no annotations": (
            lambda: Scene().admitted().metadata(annotations=None),
            to.start(*placed(), add("/metadata/annotations", {"usher/applied": applied()["value"]})),
            SNAPSHOTS,
        ),
        "or no metadata in its template": (
            lambda: Scene(spec={"suspend": True, "template": {"spec": a_template()["spec"]}}).admitted(),
            to.start(add(f"{MAIN}/metadata", {}), *placed(), applied()),
            SNAPSHOTS,
        ),
        "each pod set gets its own flavor": (
            lambda: Scene.crew(main=1, rest=3).admitted({"main": "a", "rest": "b"}),
            to.start(
                *placed(GROUP),
                *placed("/spec/groups/1/template", "rest", zone="b"),
                applied(given() | given(3, "rest", zone="b"), flavors="ab"),
            ),
            SNAPSHOTS,
        ),
        "the template keeps what it has, and the record says what it shared": (
            lambda: Scene(
                pod={"nodeSelector": {"pool": "spot", "disk": "ssd"}, "tolerations": [MINE]},
                pod_metadata={"annotations": {"token": "secret"}},
            ).admitted("spot"),
            to.start(
                add(f"{MAIN}/metadata/labels", to.kueues_labels()),
                add(f"{MAIN}/metadata/annotations/kueue.x-k8s.io~1workload", NAME),
                add(f"{MAIN}/spec/tolerations", [MINE, SPOT]),
                applied(
                    given(
                        nodeSelector={"pool": "spot"},
                        tolerations=[SPOT],
                        own={"nodeSelector": {"pool": "spot"}},
                    ),
                    flavors=["spot"],
                ),
            ),
            SNAPSHOTS,
        ),
        "a check's updates are added": (
            lambda: Scene().admitted(checks={"c": [{"name": "main", "annotations": {"a": "b"}}]}),
            to.start(
                *placed(annotations={K + "workload": NAME, "a": "b"}),
                applied(given(annotations={K + "workload": NAME, "a": "b"})),
            ),
            SNAPSHOTS,
        ),
        "only a live read tells that the template has the same annotation": (
            lambda: Scene(pod_metadata={"annotations": {"a": "b"}}).admitted(
                checks={"c": [{"name": "main", "annotations": {"a": "b"}}]}
            ),
            to.start(
                add(f"{MAIN}/metadata/labels", to.kueues_labels()),
                add(f"{MAIN}/metadata/annotations/kueue.x-k8s.io~1workload", NAME),
                add(f"{MAIN}/spec/nodeSelector", {"zone": "a"}),
                applied(given(annotations={K + "workload": NAME, "a": "b"}, own={"annotations": {"a": "b"}})),
            ),
            LIVE,
        ),
        "a selector added since the reservation takes effect": (
            lambda: Scene().admitted().pod_spec(nodeSelector={"disk": "ssd"}),
            to.start(*placed()[:2], add(f"{MAIN}/spec/nodeSelector/zone", "a"), applied()),
            SNAPSHOTS,
        ),
        "so does a lower count": (
            lambda: Scene(parallelism=2).admitted().spec(parallelism=1),
            START,
            SNAPSHOTS,
        ),
        "an edited job may have been stopped for an eviction": (
            lambda: Scene().admitted().metadata(generation=2),
            START,
            LIVE,
        ),
        "a void fence allows a live start": (
            lambda: Scene().fenced().touched().admitted(),
            to.start(*placed(), applied(fenced_at="20")),
            LIVE,
        ),
        "as does an unreadable one": (
            lambda: Scene().admitted().annotated("usher/fence", "?"),
            to.start(*placed(), applied(admission=to.digest(["workload-1", [["a"]], ["", ""]]))),
            LIVE,
        ),
        "an unreadable record is written over": (
            lambda: Scene().admitted().annotated("usher/applied", "?"),
            START,
            SNAPSHOTS,
        ),
        "the last failure is forgotten": (
            lambda: Scene().admitted().annotated("usher/scheduling-failure", "why"),
            to.start(*placed(), applied(), to.annotate("usher/scheduling-failure", None)),
            SNAPSHOTS,
        ),
        "a frozen template is thawed first": (
            lambda: Scene().admitted().owner_status(startTime=EARLIER),
            to.CLEAR_START_TIME,
            LIVE,
        ),
        "a scheduling class is read first": (
            lambda: Scene().admitted().unconfirmed(unread_class="c"),
            ReadSchedulingClass("c"),
            SNAPSHOTS,
        ),
        "an unknown flavor is looked up": (
            lambda: Scene().admitted("c").unconfirmed(),
            ReadReferences(flavors=("c",)),
            LIVE,
        ),
        "and is no failure": (
            lambda: Scene().admitted("c"),
            Stuck(
                "ResourceFlavorNotFound",
                "ResourceFlavor c does not exist. Create it, or have Kueue admit the job on another.",
            ),
            LIVE,
        ),
        "an evicted admission starts nothing": (
            lambda: Scene().admitted().evicted(),
            to.fence("release", "Preempted"),
            LIVE,
        ),
        "nor a finished one": (
            lambda: Scene().admitted().condition("Finished", "X"),
            to.remove_finalizer(finished=True),
            LIVE,
        ),
        "nor one being deleted": (
            lambda: Scene().admitted().workload_deleted(),
            to.fence("discard", "Its Workload is being deleted"),
            LIVE,
        ),
        "nor one for fewer pods than the job will run": (
            lambda: Scene(parallelism=2).admitted(counts={"main": 1}),
            to.fence("discard", OUT_OF_DATE),
            LIVE,
        ),
        "nor one of which too much has gone back": (
            lambda: (
                Scene(parallelism=2)
                .admitted()
                .workload_status(reclaimablePods=[{"name": "main", "count": 1}])
            ),
            to.fence("discard", OUT_OF_DATE),
            LIVE,
        ),
        "a check may add tolerations": (
            lambda: Scene().admitted(checks={"c": [{"name": "main", "tolerations": [SPOT]}]}),
            to.start(*placed(tolerations=[SPOT]), applied(given(tolerations=[SPOT]))),
            SNAPSHOTS,
        ),
    }
)

test_partial_admission = to.table(
    {
        "the job gets the count that was granted": (
            lambda: six().admitted(counts={"main": 4}),
            to.start(*placed(), add("/spec/parallelism", 4), applied(given(4, asked=6))),
            SNAPSHOTS,
        ),
        "and its completions follow, if it asks": (
            lambda: six(**{FOLLOW: "true"}).admitted(counts={"main": 4}),
            to.start(
                *placed(),
                add("/spec/parallelism", 4),
                add("/spec/completions", 4),
                applied(given(4, asked=6)),
            ),
            SNAPSHOTS,
        ),
        "a whole admission changes no count": (
            lambda: six().admitted(),
            to.start(*placed(), applied(given(6))),
            SNAPSHOTS,
        ),
        "what was not granted is not reclaimable": (
            lambda: six().running(4, counts={"main": 4}),
            to.RUNNING,
            SNAPSHOTS,
        ),
        "a restore gives the count back": (
            lambda: (
                six(**{FOLLOW: "true"})
                .running(4, counts={"main": 4})
                .owner_status(succeeded=1)
                .evicted()
                .take("stop", "clear_start_time")
            ),
            to.restore_job(
                to.fence_op("release", "Preempted"),
                *to.unplaced(),
                add("/spec/parallelism", 6),
                add("/spec/completions", 6),
                applied(given(4, asked=6), restored=True),
            ),
            LIVE,
        ),
        "unless the user has set another": (
            lambda: (
                six()
                .running(4, counts={"main": 4})
                .spec(parallelism=3)
                .evicted()
                .take("stop", "clear_start_time")
            ),
            to.restore_job(
                *to.unplaced(), applied(given(4, asked=6), restored=True), to.fence_op("release", "Preempted")
            ),
            LIVE,
        ),
        "a suspended job gets the same count again": (
            lambda: six().admitted(counts={"main": 4}).take("start").spec(suspend=True).take("restore"),
            to.start(*placed(), add("/spec/parallelism", 4), applied(given(4, asked=6), starts=2)),
            LIVE,
        ),
        "a job that takes its count back outgrows the quota": (
            lambda: six().running(4, counts={"main": 4}).spec(parallelism=6),
            to.stop_job(OUT_OF_DATE),
            LIVE,
        ),
        "what is left of it may be less than its least count": (
            lambda: two_left(six(**{FOLLOW: "true"})).admitted(counts={"main": 2}),
            to.start(*placed(), add("/spec/parallelism", 2), applied(given(2, asked=6), fenced_at="21")),
            LIVE,
        ),
        "and then it runs on": (
            lambda: two_left(six()).running(2, counts={"main": 2}).take("pods_ready"),
            to.RUNNING,
            SNAPSHOTS,
        ),
        "a job with no least count is admitted with what is left, too": (
            lambda: two_left(Scene(parallelism=6, completions=6)).admitted(counts={"main": 2}),
            to.start(*placed(), applied(given(6), fenced_at="21")),
            LIVE,
        ),
        "and runs on": (
            lambda: two_left(Scene(parallelism=6, completions=6)).running(2, counts={"main": 2}),
            to.RUNNING,
            SNAPSHOTS,
        ),
        "a count that is taken back is growth, however little is left": (
            lambda: (
                six()
                .running(2, counts={"main": 4})
                .owner_status(succeeded=4, completedIndexes="0-3")
                .spec(parallelism=6)
            ),
            to.stop_job(OUT_OF_DATE),
            LIVE,
        ),
    }
)

test_starting_again = to.table(
    {
        "a job that someone suspends is restored": (
            lambda: Scene().admitted().take("start").spec(suspend=True),
            to.restore(
                *to.unplaced(),
                applied(restored=True),
                notices=(
                    steps.Notice(
                        "Stopped",
                        "Suspended while admitted. To pause it, set spec.active to false on its Workload",
                    ),
                ),
            ),
            LIVE,
        ),
        "once its template is thawed": (
            lambda: Scene().running().spec(suspend=True),
            to.CLEAR_START_TIME,
            LIVE,
        ),
        "and started again": (lambda: started(1), restart(2), LIVE),
        "at once, a third time": (lambda: started(2), restart(3), LIVE),
        "the fourth start waits": (lambda: started(3).later(4), backoff(3), LIVE),
        "for 5 s": (lambda: started(3).later(5), restart(4, after=5), LIVE),
        "the fifth waits too": (lambda: started(4).later(9), backoff(4), LIVE),
        "for 10 s": (lambda: started(4).later(10), restart(5, after=10), LIVE),
        "a late one waits": (lambda: started(10).later(299), backoff(10), LIVE),
        "for 5 minutes": (lambda: started(10).later(300), restart(11, after=300), LIVE),
        "another admission counts afresh": (
            lambda: started(3).evicted().take("fence", "release").admitted(),
            to.start(*placed(), applied(fenced_at="20")),
            LIVE,
        ),
        "a job that grew while suspended queues again": (
            lambda: (
                Scene(parallelism=3)
                .admitted()
                .take("start")
                .spec(parallelism=1)
                .take("record")
                .spec(suspend=True)
                .take("restore")
                .spec(parallelism=2)
            ),
            to.fence("discard", OUT_OF_DATE),
            LIVE,
        ),
    }
)

test_a_jobsets_children = to.table(
    {
        "lose the last admission before the next start": (
            moved_jobset,
            steps.RestoreChildren([steps.Restore(CHILD, to.unplaced())]),
            LIVE,
        ),
        "and keep what is their own": (
            lambda: moved_jobset(selector={"disk": "ssd"}),
            steps.RestoreChildren(
                [steps.Restore(CHILD, [*to.unplaced()[:2], to.drop(f"{MAIN}/spec/nodeSelector/zone")])]
            ),
            LIVE,
        ),
        "are thawed first": (
            lambda: moved_jobset(status={"startTime": EARLIER}),
            steps.RestoreChildren([steps.ClearStartTime(CHILD, [to.drop("/status/startTime")])]),
            LIVE,
        ),
        "and before that must be suspended": (lambda: moved_jobset(suspend=False), to.PODS_STOPPING, LIVE),
        "then it starts": (lambda: moved_jobset().take("restore_children"), START_JOBSET, LIVE),
        "a finished one is left": (
            lambda: moved_jobset(
                suspend=False, status={"conditions": [{"type": "Complete", "status": "True"}]}
            ),
            START_JOBSET,
            LIVE,
        ),
        "as is one being deleted": (lambda: moved_jobset(deletionTimestamp=EARLIER), START_JOBSET, LIVE),
        "one that needs nothing does not hide the next": (
            lambda: after_a_clean_one(moved_jobset()),
            steps.RestoreChildren([steps.Restore(CHILD, to.unplaced())]),
            LIVE,
        ),
    }
)

test_failing = to.table(
    {
        "a conflict is confirmed first": (
            lambda: conflicting().unconfirmed(),
            ReadReferences(flavors=("a",)),
            LIVE,
        ),
        "then fenced": (conflicting, to.fence_failure("nodeSelector", CONFLICT), LIVE),
        "then the Workload fails": (
            lambda: conflicting().take("fence"),
            steps.Fail("workload-1@20", [to.append("Finished", True, "FailedToStart", CONFLICT)]),
            LIVE,
        ),
        "with the fence's reason, if the message is lost": (
            lambda: Scene().admitted().fenced("fail", "labels"),
            steps.Fail("workload-1@20", [to.append("Finished", True, "FailedToStart", "labels")]),
            LIVE,
        ),
        "its Event is owed": (failed, report(), LIVE),
        "even if the job is gone": (lambda: failed().without_owner(), report("other"), LIVE),
        "or has been edited": (lambda: failed().spec(parallelism=4), report(), LIVE),
        "or has left the queue": (lambda: failed().metadata(labels={}), report(), LIVE),
        "or the Workload is being deleted": (lambda: failed().workload_deleted(), report(), LIVE),
        "a field is counted only from this Workload's fence": (
            lambda: failed().fenced("fail", "labels", uid="another"),
            report("other"),
            LIVE,
        ),
        "and only if it is one": (
            lambda: failed().fenced("fail", "anything").touched(),
            report("other", 22),
            LIVE,
        ),
        "a failed job stays failed": (reported, Wait(Reason.FAILED), SNAPSHOTS),
        "and does not run": (
            lambda: reported().spec(suspend=False),
            to.stop_job("Its Workload is finished"),
            LIVE,
        ),
        "until its selector is mended": (
            lambda: reported().pod_spec(nodeSelector=None),
            to.fence("discard", OUT_OF_DATE, to.annotate("usher/scheduling-failure", None), version="22"),
            LIVE,
        ),
        "or it moves to another queue": (
            lambda: reported().labelled(K + "queue-name", "q"),
            to.fence("discard", OUT_OF_DATE, to.annotate("usher/scheduling-failure", None), version="22"),
            LIVE,
        ),
        "or is resized": (
            lambda: reported().spec(parallelism=2),
            to.fence("discard", OUT_OF_DATE, to.annotate("usher/scheduling-failure", None), version="22"),
            LIVE,
        ),
        "snapshots cannot tell that a failed job is gone": (
            lambda: reported().without_owner(),
            Wait(Reason.GONE),
            LIVE,
        ),
        "two flavors that disagree": (
            lambda: Scene(requests={"cpu": "1", "gpu": "1"}).admitted({"main": {"cpu": "a", "gpu": "b"}}),
            to.fence_failure(
                "nodeSelector",
                to.conflict('"a" (from flavor a)', '"b" (from flavor b)') + f". {to.MAKE_THEM_AGREE}",
            ),
            LIVE,
        ),
        "a scheduling class that contradicts the flavor": (
            lambda: Scene().admitted().referring(scheduling_class=SchedulingClass("c", {"zone": "b"})),
            to.fence_failure(
                "nodeSelector", to.conflict('"b" (from scheduling class c)') + f". {to.MAKE_THEM_AGREE}"
            ),
            LIVE,
        ),
        "an admission of other pod sets": (
            lambda: Scene().admitted().workload_status(admission={"clusterQueue": "q"}),
            to.fence_failure(
                "podSets",
                "the admission assigns 0 pod sets, but the job has 1. "
                "Delete the Workload to queue the job again.",
            ),
            LIVE,
        ),
        "a start that the server will not store": (
            lambda: Scene().admitted().seeing(rejection="pruned"),
            to.fence_failure("rejected", "pruned"),
            LIVE,
        ),
        "a long message is cut": (
            lambda: Scene().admitted().seeing(rejection="x" * 5000),
            to.fence_failure("rejected", "x" * 4093 + "…"),
            LIVE,
        ),
        "a conflict that Kueue never saw queues the job again": (
            lambda: Scene().admitted().pod_spec(**ZONE_B),
            to.fence("discard", to.EDITED),
            LIVE,
        ),
        "also if the edit reached the Workload as Kueue was admitting it": (
            lambda: (
                Scene()
                .pod_spec(**ZONE_B)
                .take("update")
                .admitted()
                .condition("QuotaReserved", "QuotaReserved", observedGeneration=1)
            ),
            to.fence("discard", to.EDITED, version="21"),
            LIVE,
        ),
        "but not if that was in time": (
            lambda: Scene().pod_spec(**ZONE_B).take("update").admitted(),
            to.fence_failure("nodeSelector", CONFLICT, version="21"),
            LIVE,
        ),
        "a flavor that is mended in time starts it": (
            lambda: conflicting().referring(flavors={"a": FLAVORS["b"]}),
            to.start(*placed()[:2], applied(given(zone="b", own=ZONE_B))),
            SNAPSHOTS,
        ),
        "an edit does not excuse a conflict with a scheduling class": (
            lambda: (
                Scene()
                .admitted()
                .pod_spec(**ZONE_B)
                .referring(scheduling_class=SchedulingClass("c", {"zone": "b"}))
            ),
            to.fence_failure("nodeSelector", CONFLICT),
            LIVE,
        ),
    }
)
