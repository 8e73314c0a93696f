"""A job that names its Workload, which a user or MultiKueue has made."""

import pytest
from msgspec.structs import replace

from tests.pure.lifecycle.builders import (
    GATE,
    GATED_CREW,
    NAME,
    K,
    Scene,
    a_template,
    controlled_by,
    declared,
)
from tests.pure.lifecycle.test_pods import Group
from worker.kinds.groups import GroupSource
from worker.kinds.loader import builtin_kinds, member_kind
from worker.unit import steps
from worker.unit.unit import Offer

PREBUILT, FINALIZER = K + "prebuilt-workload-name", K + "resource-in-use"
ORIGIN = {K + "multikueue-origin": "hub"}


class Prebuilt(Scene):
    """The Workload that Usher would make, as someone else has made it: `mine`, with no owner."""

    def prebuilt(self, **metadata):
        stored = {"namespace": "ns", "uid": "workload-1", "resourceVersion": "20", "generation": 1}
        self.workload["metadata"] = {"name": "mine"} | stored | metadata
        return self.annotated(PREBUILT, "mine")

    def observed(self, live=True):
        seen = super().observed(live)
        named = (
            each for each in self.workloads if seen.owner and each["metadata"]["name"] == seen.owner.prebuilt
        )
        offers = (
            each
            for each in map(Offer.of, named)
            if each.workload.owner is None or each.workload.owner.uid != "owner-1"
        )
        offer = next(offers, None)
        own = tuple(each for each in seen.workloads if each.owner and not (offer and each == offer.workload))
        return replace(seen, workloads=own, offer=offer if live else None)

    @property
    def ending(self):
        finished = self.workload["status"]["conditions"][-1]
        return finished["type"], finished["reason"], finished["message"]


def adopted(**job):
    return Prebuilt(**job).prebuilt().take("adopt")


def test_it_is_adopted_in_one_write_that_keeps_its_spec_and_its_other_owners():
    other = {"apiVersion": "v1", "kind": "ConfigMap", "name": "c", "uid": "c", "blockOwnerDeletion": True}
    scene = Prebuilt().prebuilt(ownerReferences=[other])
    assert scene.next(live=False) == "ReadLive"
    metadata = scene.take("adopt").workload["metadata"]
    assert [each["uid"] for each in metadata["ownerReferences"] if each.get("controller")] == ["owner-1"]
    assert other in metadata["ownerReferences"]
    assert (metadata["labels"], metadata["finalizers"]) == ({K + "job-uid": "owner-1"}, [FINALIZER])
    assert (metadata["generation"], scene.next(), scene.next(live=False)) == (1, "Wait quota", "Wait quota")


def test_the_annotation_wins_over_the_label():
    scene = Prebuilt().prebuilt().labelled(PREBUILT, "other")
    assert scene.next() == "adopt"
    assert "Workload other does not exist" in scene.annotated(PREBUILT, None).decide().notices[0].message


@pytest.mark.parametrize(
    ("situation", "why"),
    [
        (lambda scene: scene.without_workload(), "does not exist"),
        (lambda scene: scene.workload_deleted(), "is being deleted"),
        (lambda scene: scene.workload_metadata(**controlled_by("Job", "rival")), "belongs to Job rival"),
    ],
)
def test_none_is_ever_created_and_the_job_is_held(situation, why):
    scene = situation(Prebuilt().prebuilt().spec(suspend=False)).take("stop", "restore")
    assert scene.next() == "Wait prebuilt workload"
    assert why in scene.decide().notices[0].message


MISMATCHES = {
    "more pods": (lambda scene: scene.spec(parallelism=3), "Pod set main has 3 pods in the job, and 2 in"),
    "fewer pods": (lambda scene: scene.spec(parallelism=1), "has 1 pods in the job, and 2"),
    "resources": (lambda scene: scene.requesting("2"), "Pod set main has other resources"),
    "time limit": (lambda scene: scene.labelled(K + "max-exec-time-seconds", "5"), "max-exec-time-seconds"),
}


@pytest.mark.parametrize("admitted", [False, True])
@pytest.mark.parametrize(("edit", "why"), MISMATCHES.values(), ids=list(MISMATCHES))
def test_a_mismatch_is_finished_and_never_replaced(edit, why, admitted):
    scene = edit(adopted(parallelism=2))
    (scene.admitted() if admitted else scene).take("fence", "finish", "remove_finalizer")
    assert scene.ending[:2] == ("Finished", "OutOfSync")
    assert why in scene.ending[2]
    assert (scene.next(), scene.workload["metadata"]["generation"]) == ("Wait workload finished", 1)


def test_a_job_that_outgrows_it_keeps_the_quota_until_it_has_stopped():
    scene = adopted().running().spec(parallelism=2).stopped()
    assert scene.next() == "Wait pods stopping"
    assert scene.owner_status(active=0).take("fence", "finish").ending[1] == "OutOfSync"


def test_a_job_that_was_scaled_down_starts_again_after_an_eviction():
    scene = adopted(parallelism=2).running(2).spec(parallelism=1).take("record")
    scene.evicted().stopped().owner_status(active=0).take("release")
    assert scene.admitted("b").next() == "start"


def test_pod_sets_are_paired_by_position():
    scene = adopted().workload_pod_set(name="theirs").running()
    assert scene.template["metadata"]["labels"][K + "podset"] == "theirs"
    assert scene.next() == "Wait running"
    gated = Prebuilt.crew(GATED_CREW).prebuilt().workload_pod_set(name="theirs").take("adopt")
    assert gated.admitted().pod("p").take("seat", "start").next() == "Wait running"


@pytest.mark.parametrize("counted", [True, False], ids=["as Usher sizes it", "as Kueue does"])
def test_it_may_leave_out_an_init_container_that_the_operator_adds(counted):
    wait = {"name": "wait", "init": True, "resources": '{"requests": {"memory": "256Mi"}}'}
    groups = {"forEach": "spec.groups", "nameFrom": "item.name", "template": "template"}
    scene = Prebuilt.crew(declared(podSets=[groups | {"extraContainers": [wait]}])).prebuilt()
    assert scene.workload["spec"]["podSets"][0]["template"]["spec"]["initContainers"]
    scene.workload_pod_set(**{} if counted else {"template": {"spec": {"initContainers": None}}})
    assert scene.take("adopt").running().next() == "Wait running"
    assert scene.requesting("2").next() == "stop"


def test_only_the_queue_is_copied_to_it_and_not_even_that_to_multikueues():
    def edited(**metadata):
        scene = Prebuilt().prebuilt(**metadata).take("adopt").labelled(K + "queue-name", "other")
        return scene.labelled(K + "priority-class", "urgent").pod_spec(nodeSelector={"disk": "ssd"})

    assert edited().decide().patch == {"spec": {"queueName": "other"}}
    assert edited(labels=ORIGIN).next() == "Wait quota"


def test_the_managers_records_mean_nothing_on_a_worker():
    manager = Scene().running(flavors="b").fenced("discard", uid="elsewhere", active=False).seats("x")
    scene = Prebuilt().prebuilt(labels=ORIGIN, annotations={"usher/resized-in-generation": "4"})
    scene.metadata(annotations=manager.owner["metadata"]["annotations"] | {PREBUILT: "mine"})
    scene.spec(template=manager.template).admitted("a").condition("QuotaReserved", "R", observedGeneration=1)
    scene.take("restore", "adopt", "start")
    assert (scene.template["spec"]["nodeSelector"], scene.workload["spec"]["active"]) == ({"zone": "a"}, True)


def test_one_that_kueue_has_adopted_runs_on_and_gets_the_finalizer():
    scene = adopted().running().unrecorded().workload_metadata(finalizers=[], annotations={})
    assert scene.take("record", "adopt").workload["metadata"]["finalizers"] == [FINALIZER]
    assert scene.next() == "Wait running"


@pytest.mark.parametrize(("name", "then"), [("other", "Wait prebuilt workload"), (None, "create")])
def test_one_that_is_no_longer_named_is_finished_and_left(name, then):
    scene = adopted().annotated(PREBUILT, name).take("fence", "finish", "remove_finalizer")
    assert (scene.ending[1], scene.next()) == ("OutOfSync", then)


def test_ushers_own_goes_once_a_prebuilt_one_is_named():
    assert Prebuilt().annotated(PREBUILT, "mine").take("fence").next() == "delete"


def test_one_whose_job_leaves_the_queue_is_finished():
    scene = adopted().labelled(K + "queue-name", None).take("fence", "finish", "remove_finalizer")
    assert scene.next() == "Wait workload finished"


def test_a_copy_whose_job_is_gone_is_deleted_since_a_finish_would_end_the_original():
    scene = Prebuilt().prebuilt(labels=ORIGIN).take("adopt").running().pod("p").without_owner()
    assert scene.take("stop").next() == "Wait pods stopping"
    assert scene.gone("p").next() == "delete"
    assert adopted().running().without_owner().next() == "finish"


def test_a_failed_start_says_that_no_edit_alone_mends_it():
    scene = adopted().admitted(checks={"check": [{"name": "main", "nodeSelector": {"zone": "b"}}]})
    assert "delete that and create it again" in scene.take("fence", "fail").ending[2]
    assert scene.take("report").pod_spec(nodeSelector={"disk": "ssd"}).next() == "Wait failed"


def test_a_lone_pod():
    assert Prebuilt.lone(GATE).prebuilt().take("adopt").admitted().next() == "start"


def a_group(names="pq", role="main", template=None, **annotations):
    group = Group(names, **{PREBUILT: NAME} | annotations)
    metadata = {
        "name": NAME,
        "namespace": "ns",
        "uid": "workload-1",
        "resourceVersion": "20",
        "generation": 1,
    }
    pod_set = {"name": role, "count": 2, "template": template or a_template()}
    group.workloads = [{"metadata": metadata, "spec": {"queueName": "main", "podSets": [pod_set]}}]
    return group


def test_a_group_adopts_the_one_of_its_name_and_later_pods_join():
    group = a_group("p").admitted().take("adopt", "seat", "start").members("q").take("tidy", "seat", "start")
    assert [each["uid"] for each in group.workload["metadata"]["ownerReferences"]] == ["p", "q"]
    assert a_group().without_workload().next() == "Wait prebuilt workload"


def test_a_pod_that_names_no_role_takes_the_one_that_fits():
    group = a_group(role="theirs", **{K + "role-hash": ""}).admitted().take("adopt", "seat", "start")
    assert {pod["metadata"]["labels"][K + "podset"] for pod in group.pods} == {"theirs"}


@pytest.mark.parametrize(
    ("how", "why"),
    [
        ({"role": "other"}, "has the role main"),
        ({"template": a_template("2")}, "other resources"),
        ({K + "pod-group-total-count": "3"}, "is not 2"),
    ],
)
def test_a_group_that_does_not_fit_is_out_of_sync(how, why):
    fence = a_group(**how).admitted().take("adopt").decide()
    assert isinstance(fence, steps.WriteFence)
    assert why in str(fence.ops)


def test_a_group_that_its_kind_sizes_adopts_the_one_that_multikueue_has_sent():
    kind = builtin_kinds()["leaderworkersets.leaderworkerset.x-k8s.io"]
    spec = {"leaderWorkerTemplate": {"size": 2, "workerTemplate": a_template()}}
    parent = {"metadata": {"name": "chat", "labels": {K + "queue-name": "main"}}, "spec": spec}
    group = a_group().workload_metadata(labels=ORIGIN, annotations={K + "is-group-workload": "true"})
    for pod in group.pods:
        pod["metadata"]["labels"] = {"usher/queue-name": "main", "usher/group": NAME, "usher/pod-set": "main"}
        pod["metadata"]["annotations"] = {PREBUILT: NAME}
    group.source, group.parent = GroupSource(member_kind(kind.unlabelled), kind), parent
    assert group.take("adopt").next() == "Wait quota"
    assert group.admitted().take("seat", "start").next() == "Wait running"


def test_a_workload_that_waits_for_its_group_is_left_alone():
    waiting = {"annotations": {K + "is-group-workload": "true"}}
    assert a_group("").workload_metadata(**waiting).next() == "Wait gone"
    assert a_group(**{PREBUILT: ""}).workload_metadata(**waiting).next() == "Wait refused"
