"""An owner gets its Workload, which follows its edits until it starts."""

from tests.pure.lifecycle import expected as to
from tests.pure.lifecycle.builders import EARLIER, NAME, K, Scene, a_group, declared
from tests.pure.lifecycle.expected import LIVE, OUT_OF_DATE, OWNER, SNAPSHOTS, entry
from worker.unit.steps import Notice, ReadReferences, Reason, Stuck, Tidy, Wait
from worker.unit.unit import PodPriority

LEAST, SECONDS, GATED_BY = K + "job-min-parallelism", K + "max-exec-time-seconds", K + "admission-gated-by"
PROVREQ = "provreq." + K + "maxRunDurationSeconds"
RESIZED = {"usher/resized-in-generation": "2"}
ZONE_B = {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["b"]}]}
AFFINITY = {
    "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [ZONE_B]}}
}
RACK = {K + "podset-required-topology": "rack"}
BAD_LEAST = f"the annotation {LEAST} must be a whole number from 1 to 1"
REFUSAL = f"Cannot queue this job: {BAD_LEAST}."
SURPLUS = "It has more than one Workload"


def new(**job):
    return Scene(**job).without_workload()


def urgent():
    return Scene(labels={K + "priority-class": "urgent"})


def high():
    return Scene(pod={"priorityClassName": "high"})


def workload_class(name, value):
    reference = {"group": "kueue.x-k8s.io", "kind": "WorkloadPriorityClass", "name": name}
    return {"priority": value, "priorityClassRef": reference}


def pod_class(name, value):
    reference = {"group": "scheduling.k8s.io", "kind": "PriorityClass", "name": name}
    return {"priority": value, "priorityClassRef": reference}


def no_such(kind):
    return Stuck(f"{kind}NotFound", f"{kind} x does not exist. Create it, or name another in the job.")


def sizes(*entries, seconds=None):
    return {"podSets": list(entries), "maximumExecutionTimeSeconds": seconds}


def by_default(**values):
    classes = {name: PodPriority(value, True) for name, value in values.items()}
    return {"pod_priorities": classes | {"other": PodPriority(0, False)}}


def checks(*states):
    return [{"name": f"c{i}", "state": state, "message": text} for i, (state, text) in enumerate(states)]


test_creating = to.table(
    {
        "a new job gets a Workload": (new, to.create(), LIVE),
        "with its limit, its least count and the annotations that Kueue reads": (
            lambda: new(
                parallelism=3, labels={SECONDS: "60"}, annotations={LEAST: "2", GATED_BY: "x/a", PROVREQ: "9"}
            ),
            to.create(
                annotations={GATED_BY: "x/a", PROVREQ: "9"},
                podSets=[entry(3) | {"minCount": 2}],
                maximumExecutionTimeSeconds=60,
            ),
            LIVE,
        ),
        "and just the labels that are to be copied": (
            lambda: new(labels={"team": "a", "mine": "b", K + "job-uid": "forged"}).seeing(
                copied_labels=("team", "absent", K + "job-uid")
            ),
            to.create(labels={"team": "a"}),
            LIVE,
        ),
        "not while its status shows pods": (
            lambda: new().owner_status(active=1),
            to.PODS_STOPPING,
            SNAPSHOTS,
        ),
        "nor while one is in its grace period": (
            lambda: new().pod("p").leaving("p"),
            to.PODS_STOPPING,
            SNAPSHOTS,
        ),
        "a job with no label is left alone": (
            lambda: Scene(queue=None, suspend=False),
            Wait(Reason.NOT_QUEUED),
            SNAPSHOTS,
        ),
        "and so is a child": (lambda: new().seeing(is_child=True), Wait(Reason.NOT_QUEUED), SNAPSHOTS),
        "a job that runs with no Workload": (
            lambda: Scene(suspend=False),
            to.stop_job("No Workload holds quota for it"),
            LIVE,
        ),
        "a refused job is told why": (
            lambda: Scene(annotations={LEAST: "0"}),
            Wait(Reason.REFUSED, notices=(to.warning("Refused", REFUSAL),)),
            SNAPSHOTS,
        ),
        "and does not run": (
            lambda: Scene(annotations={LEAST: "0"}, suspend=False),
            to.stop_job(REFUSAL),
            LIVE,
        ),
        "a job that comes to be refused loses its Workload": (
            lambda: Scene().annotated(LEAST, "0"),
            to.fence("discard", BAD_LEAST),
            LIVE,
        ),
        "with or without quota": (
            lambda: Scene().admitted().annotated(LEAST, "0"),
            to.fence("discard", BAD_LEAST),
            LIVE,
        ),
        "an empty list of groups is refused too": (
            lambda: Scene.crew().spec(groups=[]),
            to.fence("discard", "it has 0 pod sets, and a Workload takes 1 to 18"),
            LIVE,
        ),
        "the replacement of a deactivated Workload is deactivated": (
            lambda: Scene().fenced("discard", active=False).without_workload(),
            to.create(active=False),
            LIVE,
        ),
        "and then the fence forgets that": (
            lambda: Scene().fenced("discard", active=False).touched(),
            Tidy(OWNER, [to.fence_op("discard", "")]),
            LIVE,
        ),
        "as the job forgets its last failure": (
            lambda: Scene().annotated("usher/scheduling-failure", "why"),
            Tidy(OWNER, [to.annotate("usher/scheduling-failure", None)]),
            LIVE,
        ),
        "a declaration's reason may end in a full stop": (
            lambda: Scene.crew(declared(refuse=[{"when": "true", "because": "it is Monday."}])),
            Wait(Reason.REFUSED, notices=(to.warning("Refused", "Cannot queue this job: it is Monday."),)),
            SNAPSHOTS,
        ),
    }
)

test_waiting = to.table(
    {
        "no quota yet": (Scene, to.QUOTA, SNAPSHOTS),
        "a reservation starts nothing": (lambda: Scene().reserved(checks=["c"]), to.CHECKS, SNAPSHOTS),
        "what pending checks say is passed on": (
            lambda: (
                Scene()
                .reserved()
                .workload_status(
                    admissionChecks=checks(("Pending", "soon"), ("Ready", "done"), ("Pending", "later"))
                )
            ),
            Wait(Reason.CHECKS, notices=(Notice("UpdatedAdmissionCheck", "c0: soon; c2: later"),)),
            LIVE,
        ),
        "and nothing of the others": (
            lambda: (
                Scene().reserved().workload_status(admissionChecks=checks(("Pending", ""), ("Ready", "done")))
            ),
            to.CHECKS,
            SNAPSHOTS,
        ),
        "a job that runs before its admission": (
            lambda: Scene().reserved().spec(suspend=False),
            to.stop_job(to.NOT_ADMITTED),
            LIVE,
        ),
        "a Workload that Kueue has finished is left as it is": (
            lambda: Scene().condition("Finished", "Other").take("remove_finalizer"),
            Wait(Reason.WORKLOAD_FINISHED),
            SNAPSHOTS,
        ),
    }
)

test_edits_while_waiting = to.table(
    {
        "another image, or another spelling, is none": (
            lambda: Scene().pod_spec(
                containers=[{"name": "x", "image": "y", "resources": {"requests": {"cpu": "1000m"}}}]
            ),
            to.QUOTA,
            SNAPSHOTS,
        ),
        "a count is changed in place": (
            lambda: Scene().spec(parallelism=3),
            to.update(RESIZED, **sizes(entry(3))),
            LIVE,
        ),
        "once": (lambda: Scene().spec(parallelism=3).take("update"), to.QUOTA, SNAPSHOTS),
        "so are requests": (
            lambda: Scene().requesting("2"),
            to.update(RESIZED, **sizes(entry(cpu="2"))),
            LIVE,
        ),
        "a runtime class": (
            lambda: Scene().pod_spec(runtimeClassName="kata"),
            to.update(RESIZED, **sizes(entry(runtimeClassName="kata"))),
            LIVE,
        ),
        "resource claims": (
            lambda: Scene().pod_spec(resourceClaims=[{"name": "gpu"}]),
            to.update(RESIZED, **sizes(entry(resourceClaims=[{"name": "gpu"}]))),
            LIVE,
        ),
        "and the time limit": (
            lambda: Scene().labelled(SECONDS, "60"),
            to.update(RESIZED, **sizes(entry(), seconds=60)),
            LIVE,
        ),
        "reclaimable pods go before a resize": (
            lambda: (
                Scene(parallelism=2)
                .condition("QuotaReserved", "Pending", "False")
                .owner_status(succeeded=1)
                .take("reclaim")
                .spec(parallelism=4)
            ),
            to.reclaim(21),
            LIVE,
        ),
        "a selector": (
            lambda: Scene().pod_spec(nodeSelector={"a": "b"}),
            to.update(**sizes(entry(nodeSelector={"a": "b"}))),
            LIVE,
        ),
        "a node affinity": (
            lambda: Scene().pod_spec(affinity=AFFINITY),
            to.update(**sizes(entry(affinity=AFFINITY))),
            LIVE,
        ),
        "a topology": (
            lambda: Scene().pod_metadata(annotations=RACK),
            to.update(**sizes(entry(metadata={"annotations": RACK}, request={"required": "rack"}))),
            LIVE,
        ),
        "a group's name": (
            lambda: Scene.crew().groups(lambda _: [a_group("other")]),
            to.update(**sizes({"name": "other", "count": 1, "template": entry()["template"]})),
            LIVE,
        ),
        "a least count": (
            lambda: Scene(parallelism=3, annotations={LEAST: "1"}).annotated(LEAST, "2"),
            to.update(**sizes(entry(3) | {"minCount": 2})),
            LIVE,
        ),
        "but not one that Kueue has dropped": (
            lambda: Scene(parallelism=2, annotations={LEAST: "1"}).workload_pod_set(minCount=None),
            to.QUOTA,
            SNAPSHOTS,
        ),
        "nor a field that an older CRD prunes": (
            lambda: Scene(
                pod_metadata={
                    "annotations": {
                        K + "podset-slice-required-topology-constraints": '[{"topology": "rack", "size": 1}]'
                    }
                }
            ).workload_pod_set(topologyRequest={"podsetSliceRequiredTopologyConstraints": None}),
            to.QUOTA,
            SNAPSHOTS,
        ),
        "the queue": (lambda: Scene().labelled(K + "queue-name", "q"), to.update(queueName="q"), LIVE),
        "a provreq annotation": (
            lambda: Scene(annotations={PROVREQ: "1"}).annotated(PROVREQ, "2"),
            to.update({PROVREQ: "2"}),
            LIVE,
        ),
        "its removal": (
            lambda: Scene(annotations={PROVREQ: "1"}).annotated(PROVREQ, None),
            to.update({PROVREQ: None}),
            LIVE,
        ),
        "an admission gate that goes, and none that comes": (
            lambda: Scene(annotations={GATED_BY: "x/a, x/b,x/c"}).annotated(GATED_BY, "x/b, x/c, x/d"),
            to.update({GATED_BY: "x/b,x/c"}),
            LIVE,
        ),
        "the last that goes": (
            lambda: Scene(annotations={GATED_BY: "x/a"}).annotated(GATED_BY, "x/c"),
            to.update({GATED_BY: None}),
            LIVE,
        ),
        "one that only comes": (
            lambda: Scene(annotations={GATED_BY: "x/a"}).annotated(GATED_BY, "x/a,x/c"),
            to.QUOTA,
            SNAPSHOTS,
        ),
        "a time limit that it has already is none": (
            lambda: Scene(labels={SECONDS: "60"}),
            to.QUOTA,
            SNAPSHOTS,
        ),
        "an annotation's new value shows in its digest": (
            lambda: Scene(pod_metadata={"annotations": {"a": "1"}}).pod_metadata(annotations={"a": "2"}),
            to.update(**sizes(entry(metadata={"annotations": {"a": "2"}}))),
            LIVE,
        ),
    }
)

test_edits_while_reserved = to.table(
    {
        "a selector waits for the start": (
            lambda: Scene().reserved().pod_spec(nodeSelector={"a": "b"}),
            to.CHECKS,
            SNAPSHOTS,
        ),
        "so does a lower count": (
            lambda: Scene(parallelism=2).reserved().spec(parallelism=1),
            to.CHECKS,
            SNAPSHOTS,
        ),
        "a provreq annotation is followed": (
            lambda: Scene().reserved().annotated(PROVREQ, "2"),
            to.update({PROVREQ: "2"}),
            LIVE,
        ),
        "a higher count needs other quota": (
            lambda: Scene().reserved().spec(parallelism=2),
            to.fence("discard", OUT_OF_DATE),
            LIVE,
        ),
        "as do other requests": (
            lambda: Scene().admitted().requesting("2"),
            to.fence("discard", OUT_OF_DATE),
            LIVE,
        ),
        "another group": (
            lambda: Scene.crew().admitted().groups(lambda old: [*old, a_group("more")]),
            to.fence("discard", OUT_OF_DATE),
            LIVE,
        ),
        "another time limit": (
            lambda: Scene().reserved().labelled(SECONDS, "60"),
            to.fence("discard", OUT_OF_DATE),
            LIVE,
        ),
        "another queue": (
            lambda: Scene().admitted().labelled(K + "queue-name", "q"),
            to.fence("discard", to.EDITED),
            LIVE,
        ),
        "a topology": (
            lambda: Scene().reserved().pod_metadata(annotations=RACK),
            to.fence("discard", to.EDITED),
            LIVE,
        ),
        "or none": (
            lambda: Scene(pod_metadata={"annotations": RACK}).reserved().pod_metadata(annotations=None),
            to.fence("discard", to.EDITED),
            LIVE,
        ),
        "or a node affinity, which may rule the flavor out": (
            lambda: Scene().admitted().pod_spec(affinity=AFFINITY),
            to.fence("discard", to.EDITED),
            LIVE,
        ),
        "ranks that Kueue left out are no edit": (
            lambda: Scene().reserved().workload_pod_set(topologyRequest=None),
            to.CHECKS,
            SNAPSHOTS,
        ),
        "a deactivated Workload's replacement will be so too": (
            lambda: Scene().reserved().workload_spec(active=False).spec(parallelism=2),
            to.fence("discard", OUT_OF_DATE, active=False),
            LIVE,
        ),
        "the fence is followed by the delete": (
            lambda: Scene().reserved().spec(parallelism=2).take("fence"),
            to.delete(),
            LIVE,
        ),
        "and that by a fence for the finalizer": (
            lambda: (
                Scene().reserved().workload_spec(active=False).spec(parallelism=2).take("fence", "delete")
            ),
            to.fence("discard", "Its Workload is being deleted", version="21", active=False),
            LIVE,
        ),
        "which then comes off": (
            lambda: Scene().reserved().spec(parallelism=2).take("fence", "delete", "fence"),
            to.remove_finalizer(21),
            LIVE,
        ),
        "quota for the old size is not taken for the new": (
            lambda: (
                Scene()
                .spec(parallelism=3)
                .take("update")
                .admitted()
                .condition("QuotaReserved", "QuotaReserved", observedGeneration=1)
            ),
            to.fence("discard", OUT_OF_DATE, version="21"),
            LIVE,
        ),
        "quota for the new size is": (
            lambda: Scene().spec(parallelism=3).take("update").reserved(),
            to.CHECKS,
            SNAPSHOTS,
        ),
        "as is quota that names no generation": (
            lambda: (
                Scene()
                .spec(parallelism=3)
                .take("update")
                .reserved()
                .condition("QuotaReserved", "QuotaReserved")
            ),
            to.CHECKS,
            SNAPSHOTS,
        ),
    }
)

test_priority = to.table(
    {
        "from a WorkloadPriorityClass, before the pods' class": (
            lambda: new(labels={K + "priority-class": "urgent"}, pod={"priorityClassName": "high"}),
            to.create(podSets=[entry(priorityClassName="high")], **workload_class("urgent", 100)),
            LIVE,
        ),
        "from the pods' class, before the default": (
            lambda: new(pod={"priorityClassName": "other"}).referring(**by_default(usual=3)),
            to.create(podSets=[entry(priorityClassName="other")], **pod_class("other", 0)),
            LIVE,
        ),
        "from the lowest default": (
            lambda: new().referring(**by_default(a=9, b=3)),
            to.create(**pod_class("b", 3)),
            LIVE,
        ),
        "an unknown class is looked up": (
            lambda: new(labels={K + "priority-class": "x"}).unconfirmed(),
            ReadReferences(workload_priority="x"),
            LIVE,
        ),
        "and then missing": (
            lambda: new(labels={K + "priority-class": "x"}),
            no_such("WorkloadPriorityClass"),
            LIVE,
        ),
        "an unknown class of pods is looked up": (
            lambda: new(pod={"priorityClassName": "x"}).unconfirmed(),
            ReadReferences(pod_priority="x"),
            LIVE,
        ),
        "and then missing too": (lambda: new(pod={"priorityClassName": "x"}), no_such("PriorityClass"), LIVE),
        "a class's new value is no edit": (
            lambda: urgent().referring(workload_priorities={"urgent": 1}),
            to.QUOTA,
            SNAPSHOTS,
        ),
        "nor is a new default": (lambda: Scene().referring(**by_default(usual=3)), to.QUOTA, SNAPSHOTS),
        "nor the one that it has": (
            lambda: new().referring(**by_default(usual=3)).take("create"),
            to.QUOTA,
            SNAPSHOTS,
        ),
        "nor the loss of that": (
            lambda: new().referring(**by_default(usual=3)).take("create").referring(pod_priorities={}),
            to.QUOTA,
            SNAPSHOTS,
        ),
        "an unchanged class of pods is left": (high, to.QUOTA, SNAPSHOTS),
        "a waiting job takes a first class": (
            lambda: Scene().labelled(K + "priority-class", "urgent"),
            to.update(**workload_class("urgent", 100), **sizes(entry())),
            LIVE,
        ),
        "or another for its pods": (
            lambda: high().pod_spec(priorityClassName="low"),
            to.update(**pod_class("low", 1), **sizes(entry(priorityClassName="low"))),
            LIVE,
        ),
        "or drops that": (
            lambda: high().pod_spec(priorityClassName=None),
            to.update(priority=0, priorityClassRef=None, **sizes(entry())),
            LIVE,
        ),
        "or drops its label": (
            lambda: urgent().labelled(K + "priority-class", None),
            to.update(priority=0, priorityClassRef=None, **sizes(entry())),
            LIVE,
        ),
        "a class comes along with other edits": (
            lambda: urgent().labelled(K + "priority-class", "relaxed").labelled(K + "queue-name", "q"),
            to.update(queueName="q", **workload_class("relaxed", 10), **sizes(entry())),
            LIVE,
        ),
        "a missing class keeps it waiting": (
            lambda: urgent().labelled(K + "priority-class", "x"),
            no_such("WorkloadPriorityClass"),
            LIVE,
        ),
        "and holds up no other edit": (
            lambda: urgent().labelled(K + "priority-class", "x").labelled(K + "queue-name", "q"),
            to.update(queueName="q"),
            LIVE,
        ),
        "with quota it moves between WorkloadPriorityClasses": (
            lambda: urgent().running().labelled(K + "priority-class", "relaxed"),
            to.update(**workload_class("relaxed", 10)),
            LIVE,
        ),
        "also before its start": (
            lambda: urgent().reserved().labelled(K + "priority-class", "relaxed"),
            to.update(**workload_class("relaxed", 10)),
            LIVE,
        ),
        "a first class needs another admission": (
            lambda: Scene().reserved().labelled(K + "priority-class", "urgent"),
            to.fence("discard", to.EDITED),
            LIVE,
        ),
        "as does one in place of the pods'": (
            lambda: high().reserved().labelled(K + "priority-class", "urgent"),
            to.fence("discard", to.EDITED),
            LIVE,
        ),
        "or none": (
            lambda: urgent().reserved().labelled(K + "priority-class", None),
            to.fence("discard", to.EDITED),
            LIVE,
        ),
        "which is no cause to stop a running job": (
            lambda: Scene().running().labelled(K + "priority-class", "urgent"),
            to.RUNNING,
            SNAPSHOTS,
        ),
    }
)

test_surplus_workloads = to.table(
    {
        "the one with the derived name stays": (
            lambda: Scene().with_second_workload("a"),
            to.fence("discard", SURPLUS, uid="workload-2", version="50"),
            LIVE,
        ),
        "unless the other is admitted": (
            lambda: Scene().with_second_workload(admitted=True),
            to.fence("discard", SURPLUS),
            LIVE,
        ),
        "the one that started the job stays, and the job runs on": (
            lambda: (
                Scene().workload_metadata(name="older").running().with_second_workload(NAME, admitted=True)
            ),
            to.fence("discard", SURPLUS, uid="workload-2", version="50"),
            LIVE,
        ),
        "through the delete": (
            lambda: Scene().running().with_second_workload().take("fence"),
            to.delete(50, "workload-2", "surplus"),
            LIVE,
        ),
        "a job that runs under neither is stopped first": (
            lambda: Scene().admitted().with_second_workload().spec(suspend=False),
            to.stop_job(SURPLUS),
            LIVE,
        ),
        "one that another's finalizer keeps holds nothing up": (
            lambda: Scene().with_second_workload(deletionTimestamp=EARLIER, finalizers=["theirs"]),
            to.QUOTA,
            SNAPSHOTS,
        ),
        "a job that leaves the queue loses the last first": (
            lambda: (
                Scene().with_second_workload().with_second_workload("z", uid="workload-3").metadata(labels={})
            ),
            to.fence("discard", "The job is no longer queued", uid="workload-3", version="50"),
            LIVE,
        ),
    }
)
