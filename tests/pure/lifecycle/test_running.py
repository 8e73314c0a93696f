"""An owner that is held by a field, while it runs: edits, spare quota, readiness, and starts by others."""

from tests.pure.lifecycle import expected as to
from tests.pure.lifecycle.builders import (
    CREW,
    EARLIER,
    JOBSET,
    NAME,
    NOW,
    K,
    Scene,
    a_group,
    a_template,
    declared,
)
from tests.pure.lifecycle.expected import GROUP, LIVE, OUT_OF_DATE, OWNER, RUNNING, SNAPSHOTS, applied, given
from worker.unit.steps import Notice, ReadReferences, Reapply, Reason, Reclaim, Stuck, Wait

OWES_QUOTA = Wait(Reason.RUNNING, recheck=True)
ELASTIC = K + "elastic-job"
PUT_BACK = Notice("Reapplied", "An edit took the admission out of its templates, and it was put back")
REAPPLIED = applied(reappliedAt=int(NOW.timestamp()))
# Stored in `honoured`, so a later release must come to the same digest for the same job.
ONE_CPU = to.digest([[[{"cpu": "1"}, {}, []]], [], [{}, {}, []], {}, "", []])
AS_FOUND = to.digest([[["main", ONE_CPU]], "", None])
BY_STATUS = declared(pods=None, active="self.?status.?busy.orValue(false)", ready=False)


def crew(*kind, **sizes):
    return Scene.crew(*kind, **sizes).admitted().take("start")


def put_back():
    scene = crew(main=2).pod(
        "p", nodeSelector={"zone": "a"}, metadata={"annotations": {K + "workload": NAME}}
    )
    return scene.pod_spec(nodeSelector=None).take("reapply")


def scaled_down():
    return Scene(parallelism=4).running(4).spec(parallelism=2).take("record")


def jobset(succeeded, **spec):
    """Of three Jobs with two pods each."""
    jobs = {"name": "main", "replicas": 3, "template": {"spec": {"parallelism": 2, "template": a_template()}}}
    scene = Scene(JOBSET, {"suspend": True, "replicatedJobs": [jobs], **spec}).admitted().take("start")
    return scene.owner_status(
        replicatedJobsStatus=[{"name": "main", "succeeded": succeeded, "active": 3 - succeeded}]
    )


def ready():
    return Scene().running().owner_status(ready=1).take("pods_ready")


def not_ready():
    return ready().owner_status(ready=0)


def sized_by_kueue(**job):
    return Scene(**job).running().unrecorded().workload_pod_set(template=a_template("2"))


def named_by_kueue():
    """Whose name for the pod set is not Usher's."""
    scene = Scene.crew(main=2).workload_pod_set(name="theirs").admitted().spec(suspend=False)
    marks = to.info("theirs")
    return scene.pod_spec(nodeSelector=marks.pop("nodeSelector")).pod_metadata(**marks)


def beyond_quota(asks):
    message = (
        f"Pod p runs beyond quota: it asks for {asks}. Put what is added to its pods in the job's template, "
        "or in the extraContainers of its kind's declaration."
    )
    return Wait(Reason.RUNNING, notices=(to.warning("PodExceedsPodSet", message),))


test_edits = to.table(
    {
        "a running job needs nothing": (lambda: Scene().running(), RUNNING, SNAPSHOTS),
        "nor does one with annotations from a check": (
            lambda: Scene(pod_metadata={"annotations": {"mine": "x"}}).running(
                checks={"c": [{"name": "main", "annotations": {"a": "b"}}]}
            ),
            RUNNING,
            SNAPSHOTS,
        ),
        "an edit of its flavor does not reach it": (lambda: crew().referring(flavors={}), RUNNING, SNAPSHOTS),
        "a selector of its own is let be": (
            lambda: crew().pod_spec(nodeSelector={"disk": "ssd"}),
            RUNNING,
            SNAPSHOTS,
        ),
        "another queue waits for an eviction": (
            lambda: crew().labelled(K + "queue-name", "q"),
            RUNNING,
            SNAPSHOTS,
        ),
        "an admission that was applied away is put back": (
            lambda: crew().groups(lambda _: [a_group("main")]),
            Reapply(OWNER, [*to.placed(GROUP), REAPPLIED], notices=(PUT_BACK,)),
            LIVE,
        ),
        "as it was at the start": (
            lambda: crew().pod_spec(nodeSelector=None).referring(flavors={}),
            Reapply(
                OWNER, [to.add(f"{GROUP}/spec/nodeSelector", {"zone": "a"}), REAPPLIED], notices=(PUT_BACK,)
            ),
            LIVE,
        ),
        "a pod that was made in between goes": (
            lambda: put_back().pod("q"),
            to.delete_pods(
                "q", "Deleted pod q, which was made while its template lacked the flavor", "Reapplied"
            ),
            LIVE,
        ),
        "once": (lambda: put_back().pod("q").take("stop"), RUNNING, LIVE),
        "though its set is not known": (lambda: put_back().pod("q", group="").take("stop"), RUNNING, LIVE),
        "but not one that comes much later": (lambda: put_back().later(60).pod("q"), RUNNING, SNAPSHOTS),
        "nor one of an operator that gives no pod the admission": (
            lambda: put_back().gone("p").pod("q"),
            RUNNING,
            SNAPSHOTS,
        ),
        "a second put-back changes nothing else, so that a dropped one shows": (
            lambda: put_back().later(5).pod_spec(nodeSelector=None),
            Reapply(OWNER, [to.add(f"{GROUP}/spec/nodeSelector", {"zone": "a"})], notices=(PUT_BACK,)),
            LIVE,
        ),
        "groups may change places": (
            lambda: crew(main=1, rest=2).groups(lambda old: old[::-1]),
            RUNNING,
            SNAPSHOTS,
        ),
        "a refused put-back is noted": (
            lambda: crew().pod_spec(nodeSelector=None).seeing(rejection="frozen"),
            to.record(applied(rejection="frozen")),
            LIVE,
        ),
        "so that any pass stops the job": (
            lambda: (
                crew()
                .pod_spec(nodeSelector=None)
                .seeing(rejection="frozen")
                .take("record")
                .seeing(rejection="")
            ),
            to.stop("frozen", *to.unplaced(GROUP)[:2], applied(rejection="frozen", restored=True)),
            LIVE,
        ),
        "and fails it": (
            lambda: (
                crew()
                .pod_spec(nodeSelector=None)
                .seeing(rejection="frozen")
                .take("record", "stop")
                .seeing(rejection="")
            ),
            to.fence_failure("rejected", "frozen"),
            LIVE,
        ),
        "an edit that contradicts the admission stops it, and stays": (
            lambda: crew().pod_spec(nodeSelector={"zone": "b"}),
            to.stop("An edit contradicts its admission", *to.unplaced(GROUP)[:2], applied(restored=True)),
            LIVE,
        ),
        "and it queues again": (
            lambda: crew().pod_spec(nodeSelector={"zone": "b"}).take("stop"),
            to.fence("discard", to.EDITED),
            LIVE,
        ),
        "growth stops it": (lambda: crew().group(size=2), to.stop_crew(OUT_OF_DATE), LIVE),
        "and then it queues again": (
            lambda: crew().group(size=2).take("stop"),
            to.fence("discard", OUT_OF_DATE),
            LIVE,
        ),
        "so does another group": (
            lambda: crew().groups(lambda old: [*old, a_group("more")]),
            to.stop_crew(OUT_OF_DATE),
            LIVE,
        ),
        "larger pods": (lambda: crew().requesting("2"), to.stop_crew(OUT_OF_DATE), LIVE),
        "or a time limit": (
            lambda: crew().labelled(K + "max-exec-time-seconds", "9"),
            to.stop_crew(OUT_OF_DATE),
            LIVE,
        ),
        "a group that is renamed is restored all the same": (
            lambda: crew().group(name="other"),
            to.stop_crew(OUT_OF_DATE),
            LIVE,
        ),
        "an admission that shrinks under it stops it": (
            lambda: crew(main=2).assignment(count=1),
            to.stop_crew(OUT_OF_DATE, given(2)),
            LIVE,
        ),
        "a pod that is larger than its pod set is reported": (
            lambda: crew().pod("p", cpu="1500m"),
            beyond_quota("1.5 cpu, and pod set main for 1"),
            SNAPSHOTS,
        ),
        "as is one with a resource that the set lacks": (
            lambda: crew().pod("o").pod("p", resourceClaims=[{"name": "gpu"}]),
            beyond_quota("1 resourceClaims, and pod set main for 0"),
            SNAPSHOTS,
        ),
        "but not what Kueue charges for": (
            lambda: crew(main=2).assignment(resourceUsage={"cpu": "3"}).pod("p", cpu="1500m"),
            RUNNING,
            SNAPSHOTS,
        ),
        "nor a pod of no set": (lambda: crew().pod("p", cpu="2", group="other"), RUNNING, SNAPSHOTS),
        "after a put-back, a pod on another set's flavor is misplaced": (
            lambda: (
                Scene.crew(main=2, rest=1)
                .admitted({"main": "a", "rest": "b"})
                .take("start")
                .pod_spec(nodeSelector=None)
                .take("reapply")
                .pod("p", nodeSelector={"zone": "a"}, metadata={"annotations": {K + "workload": NAME}})
                .pod("q", nodeSelector={"zone": "b"})
            ),
            to.delete_pods(
                "q", "Deleted pod q, which was made while its template lacked the flavor", "Reapplied"
            ),
            LIVE,
        ),
    }
)

test_spare_quota = to.table(
    {
        "a lower count is recorded first": (
            lambda: Scene(parallelism=4).running(4).spec(parallelism=2),
            to.record(applied(given(2))),
            LIVE,
        ),
        "its quota stays while the surplus runs": (
            lambda: scaled_down().with_pods("pqrs"),
            OWES_QUOTA,
            SNAPSHOTS,
        ),
        "also by the status alone, which needs no polling": (scaled_down, RUNNING, OWES_QUOTA),
        "or takes its grace period": (
            lambda: scaled_down().owner_status(active=2).with_pods("pqrs").leaving("r", "s"),
            OWES_QUOTA,
            SNAPSHOTS,
        ),
        "and goes back pod by pod": (
            lambda: scaled_down().owner_status(active=2).with_pods("pqr").leaving("r"),
            to.reclaim(main=1),
            LIVE,
        ),
        "down to the new count": (lambda: scaled_down().owner_status(active=1), to.reclaim(main=2), LIVE),
        "and the rest run on": (
            lambda: scaled_down().owner_status(active=2).take("reclaim"),
            RUNNING,
            SNAPSHOTS,
        ),
        "to come back up is growth": (
            lambda: scaled_down().spec(parallelism=3),
            to.stop_job(OUT_OF_DATE),
            LIVE,
        ),
        "a partly admitted job that is lowered forgets what it asked for": (
            lambda: (
                Scene(parallelism=6, annotations={K + "job-min-parallelism": "2"})
                .running(4, counts={"main": 4})
                .spec(parallelism=3)
            ),
            to.record(applied(given(3))),
            LIVE,
        ),
        "a group that is taken away counts as none": (
            lambda: crew(main=1, rest=2).groups(lambda old: old[1:]),
            to.record(applied(given(0) | given(2, "rest"))),
            LIVE,
        ),
        "and only its quota goes back": (
            lambda: (
                crew(main=1, rest=2).groups(lambda old: old[1:]).take("record").with_pods("pq", group="rest")
            ),
            to.reclaim(main=1),
            LIVE,
        ),
        "a pod of no known set may be of any": (
            lambda: crew(main=3).group(size=1).take("record").pod("p").pod("q", group="other"),
            to.reclaim(main=1),
            LIVE,
        ),
        "an active owner whose pods cannot be seen keeps it all": (
            lambda: crew(BY_STATUS, main=3).owner_status(busy=True).group(size=1).take("record"),
            RUNNING,
            OWES_QUOTA,
        ),
        "until they can": (
            lambda: crew(BY_STATUS, main=3).owner_status(busy=True).group(size=1).take("record").pod("p"),
            to.reclaim(main=2),
            LIVE,
        ),
        "or it is idle": (
            lambda: crew(BY_STATUS, main=3).group(size=1).take("record"),
            to.reclaim(main=2),
            LIVE,
        ),
        "pods that have succeeded give theirs back": (
            lambda: Scene(parallelism=4, completions=4).running().owner_status(succeeded=3),
            to.reclaim(main=3),
            LIVE,
        ),
        "which is never taken again": (
            lambda: (
                Scene(parallelism=4, completions=4)
                .running()
                .owner_status(succeeded=3)
                .take("reclaim")
                .owner_status(active=2)
            ),
            RUNNING,
            SNAPSHOTS,
        ),
        "unless the Workload has no quota": (
            lambda: (
                Scene(parallelism=4)
                .condition("QuotaReserved", "Pending", "False")
                .workload_status(reclaimablePods=[{"name": "main", "count": 3}])
            ),
            to.reclaim(),
            LIVE,
        ),
        "a waiting job asks only for what is left": (
            lambda: Scene(parallelism=4, completions=4).owner_status(succeeded=1),
            Reclaim("workload-1@20", {"status": {"reclaimablePods": [{"name": "main", "count": 1}]}}),
            LIVE,
        ),
        "a JobSet's finished Jobs give theirs back": (lambda: jobset(2), to.reclaim(main=4), LIVE),
        "unless a restart may run them again": (
            lambda: jobset(2, failurePolicy={"maxRestarts": 1}),
            RUNNING,
            SNAPSHOTS,
        ),
        "one that runs them again all the same is stopped": (
            lambda: (
                jobset(2).take("reclaim").owner_status(replicatedJobsStatus=[{"name": "main", "active": 3}])
            ),
            to.stop(
                OUT_OF_DATE,
                *to.unplaced("/spec/replicatedJobs/0/template/spec/template"),
                applied(given(6), restored=True),
            ),
            LIVE,
        ),
    }
)

test_readiness = to.table(
    {
        "PodsReady is first written when it is true": (
            lambda: Scene().running().owner_status(ready=1),
            to.FIRST_READY,
            SNAPSHOTS,
        ),
        "once": (ready, RUNNING, SNAPSHOTS),
        "a pod that fails is waited for": (
            not_ready,
            to.pods_ready(
                to.overwrite(2, "PodsReady", False, "WaitForRecovery", "At least one pod has failed"), 21
            ),
            SNAPSHOTS,
        ),
        "which is said once": (lambda: not_ready().take("pods_ready"), RUNNING, SNAPSHOTS),
        "and it recovers": (
            lambda: not_ready().take("pods_ready").owner_status(ready=1),
            to.pods_ready(to.overwrite(2, "PodsReady", True, "Recovered", to.ALL_READY), 22),
            SNAPSHOTS,
        ),
        "for good": (
            lambda: not_ready().take("pods_ready").owner_status(ready=1).take("pods_ready"),
            RUNNING,
            SNAPSHOTS,
        ),
        "a new reason keeps the time of the transition": (
            lambda: Scene().running().condition("PodsReady", "PodsReady", "False"),
            to.pods_ready(to.overwrite(2, "PodsReady", False, "WaitForStart", to.NOT_READY, EARLIER)),
            SNAPSHOTS,
        ),
        "with no admission nothing is ready": (
            lambda: Scene().condition("PodsReady", "Started").owner_status(ready=1),
            to.pods_ready(to.overwrite(0, "PodsReady", False, "WaitForStart", to.NOT_READY)),
            SNAPSHOTS,
        ),
        "where the kind has no test, each set needs its pods": (
            lambda: (
                crew(main=1, rest=2)
                .with_pods("pq", ready=True)
                .pod("r", group="rest", ready=True)
                .pod("s", group="rest")
            ),
            RUNNING,
            SNAPSHOTS,
        ),
        "all of them": (
            lambda: crew(main=1, rest=2).pod("p", ready=True).with_pods("rs", group="rest", ready=True),
            to.FIRST_READY,
            SNAPSHOTS,
        ),
    }
)

test_a_start_by_another = to.table(
    {
        "gets a record": (lambda: Scene().running().unrecorded(), to.record(applied(adopted=True)), LIVE),
        "and runs on": (lambda: Scene().running().unrecorded().take("record"), RUNNING, SNAPSHOTS),
        "which leaves out what the Workload's template has": (
            lambda: Scene(pod={"nodeSelector": {"disk": "ssd"}}).running().unrecorded(),
            to.record(applied(adopted=True)),
            LIVE,
        ),
        "and knows a count that Kueue lowered": (
            lambda: (
                Scene(parallelism=6, annotations={K + "job-min-parallelism": "2"})
                .running(4, counts={"main": 4})
                .unrecorded()
            ),
            to.record(applied(given(4, asked=6), adopted=True)),
            LIVE,
        ),
        "from one that its user did": (
            lambda: (
                Scene(parallelism=6, annotations={K + "job-min-parallelism": "2"})
                .running(4)
                .unrecorded()
                .spec(parallelism=4)
            ),
            to.record(applied(given(4), adopted=True)),
            LIVE,
        ),
        "its flavor may have changed since": (
            lambda: Scene().running().unrecorded().pod_spec(nodeSelector={"zone": "old"}),
            to.record(applied(given(zone="old"), adopted=True)),
            LIVE,
        ),
        "an unknown flavor is looked up": (
            lambda: Scene().running().unrecorded().unconfirmed(flavors={}),
            ReadReferences(flavors=("a",)),
            LIVE,
        ),
        "a Kueue that marks no template is known by the flavor": (
            lambda: Scene().admitted().spec(suspend=False).pod_spec(nodeSelector={"zone": "a"}),
            to.record(applied({"main": {"count": 1, "info": {"nodeSelector": {"zone": "a"}}}}, adopted=True)),
            LIVE,
        ),
        "a job that was merely unsuspended is stopped": (
            lambda: Scene().admitted().spec(suspend=False),
            to.stop_job("It runs without its admission"),
            LIVE,
        ),
        "also if it lacks only a toleration": (
            lambda: Scene(pod={"nodeSelector": {"pool": "spot"}}).admitted("spot").spec(suspend=False),
            to.stop_job("It runs without its admission"),
            LIVE,
        ),
        "or what a check adds": (
            lambda: (
                Scene(pod={"nodeSelector": {"zone": "a"}})
                .admitted(checks={"c": [{"name": "main", "annotations": {"a": "b"}}]})
                .spec(suspend=False)
            ),
            to.stop_job("It runs without its admission"),
            LIVE,
        ),
        "or is larger than its Workload": (
            lambda: (
                Scene().admitted().spec(suspend=False, parallelism=2).pod_spec(nodeSelector={"zone": "a"})
            ),
            to.stop_job(OUT_OF_DATE),
            LIVE,
        ),
        "a size that Kueue gave it is honoured": (
            sized_by_kueue,
            to.record(applied(adopted=True, honoured=AS_FOUND)),
            LIVE,
        ),
        "so it runs on": (lambda: sized_by_kueue().take("record"), RUNNING, SNAPSHOTS),
        "and gives nothing back": (
            lambda: sized_by_kueue(parallelism=3).take("record").spec(parallelism=1).take("record"),
            RUNNING,
            SNAPSHOTS,
        ),
        "until it grows": (
            lambda: sized_by_kueue().take("record").spec(parallelism=2),
            to.stop_job(OUT_OF_DATE),
            LIVE,
        ),
        "or its pods do": (
            lambda: sized_by_kueue().take("record").requesting("3"),
            to.stop_job(OUT_OF_DATE),
            LIVE,
        ),
        "or it is suspended": (
            lambda: (
                sized_by_kueue()
                .take("record")
                .spec(suspend=True)
                .owner_status(active=0)
                .take("clear_start_time", "restore")
            ),
            to.fence("discard", OUT_OF_DATE),
            LIVE,
        ),
        "after an eviction it is sized anew": (
            lambda: (
                sized_by_kueue().take("record").evicted().stopped().owner_status(active=0).take("release")
            ),
            to.update(
                {"usher/resized-in-generation": "2"},
                21,
                podSets=[to.entry()],
                maximumExecutionTimeSeconds=None,
            ),
            LIVE,
        ),
        "one that Usher would refuse is honoured too": (
            lambda: Scene().running().unrecorded().annotated(ELASTIC, "true").take("record"),
            RUNNING,
            SNAPSHOTS,
        ),
        "so is a group that the Workload lacks": (
            lambda: crew().unrecorded().groups(lambda old: [*old, a_group("more", 2)]),
            to.record(
                applied(
                    given() | {"more": {"count": 2, "info": {}}},
                    flavors="a",
                    adopted=True,
                    honoured=to.digest([[["main", ONE_CPU], ["more", ONE_CPU]], "", None]),
                )
            ),
            LIVE,
        ),
        "and one that it knows by another name": (
            named_by_kueue,
            to.record(
                applied({"main": {"count": 2, "info": to.info("theirs")}}, adopted=True, honoured=AS_FOUND)
            ),
            LIVE,
        ),
        "whose pods are compared with it all the same": (
            lambda: named_by_kueue().take("record").pod("p", cpu="2"),
            beyond_quota("2 cpu, and pod set main for 1"),
            SNAPSHOTS,
        ),
        "a record of an earlier admission is not put back": (
            lambda: Scene().running().assignment(flavors={"cpu": "b"}).pod_spec(nodeSelector={"zone": "b"}),
            to.record(applied(given(zone="b"), flavors="b", adopted=True)),
            LIVE,
        ),
        "a flavor that is gone is no cause to stop it": (
            lambda: Scene().running().unrecorded().referring(flavors={}),
            Stuck(
                "ResourceFlavorNotFound",
                "ResourceFlavor a does not exist. Create it, or have Kueue admit the job on another.",
            ),
            LIVE,
        ),
        "groups that have changed places are known by their labels": (
            lambda: (
                Scene(
                    CREW,
                    {
                        "suspend": True,
                        "groups": [a_group("main", nodeSelector={"disk": "ssd"}), a_group("rest")],
                    },
                )
                .admitted()
                .take("start")
                .unrecorded()
                .groups(lambda old: old[::-1])
            ),
            to.record(applied(given() | given(1, "rest"), adopted=True)),
            LIVE,
        ),
        "a whole admission of a job with a least count lowered nothing": (
            lambda: (
                Scene(parallelism=6, annotations={K + "job-min-parallelism": "2"}).running(6).unrecorded()
            ),
            to.record(applied(given(6), adopted=True)),
            LIVE,
        ),
        "a restored job that is unsuspended has no admission in force": (
            lambda: crew().spec(suspend=True).take("restore").spec(suspend=False),
            to.stop("It runs without its admission"),
            LIVE,
        ),
    }
)


def test_the_stored_form_of_the_record():
    scene = Scene(
        parallelism=3, annotations={K + "job-min-parallelism": "1"}, pod={"nodeSelector": {"pool": "spot"}}
    )
    stored = scene.running(flavors="spot", counts={"main": 2}).owner["metadata"]["annotations"][
        "usher/applied"
    ]
    admission = to.digest(["workload-1", [["spot"]], None])
    assert stored == (
        f'{{"workload":"{NAME}","admission":"{admission}",'
        '"podSets":{"main":{"count":2,"info":{"labels":{"kueue.x-k8s.io/podset":"main",'
        '"kueue.x-k8s.io/local-queue-name":"main","kueue.x-k8s.io/cluster-queue-name":"cluster-queue"},'
        '"annotations":{"kueue.x-k8s.io/workload":"job-job-2c0bc"},"nodeSelector":{"pool":"spot"},'
        '"tolerations":[{"key":"spot","operator":"Exists"}]},"own":{"nodeSelector":{"pool":"spot"}},'
        '"asked":3}},"startedAt":1767226200}'
    )
