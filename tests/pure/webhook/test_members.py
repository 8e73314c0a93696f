"""Stamps on a job's templates, and the gate and labels that its new pods get."""

import re
from copy import deepcopy

import pytest

from tests.pure.webhook.writes import annotated, labelled, merged, patched
from worker.api import keys
from worker.api.workload import Metadata
from worker.kinds.loader import builtin_kinds, load_kind
from worker.kube.catalog import Served
from worker.kube.resources import Resource
from worker.sandbox.objects import a_job
from worker.webhook.change import Change
from worker.webhook.hold import hold
from worker.webhook.members import gate_member
from worker.webhook.pods import guard_stamp, may_queue, without_records
from worker.webhook.validate import validate

TEMPLATE = {"spec": a_job()["spec"]["template"]["spec"]}
GATES = [{"name": keys.ADMISSION_GATE}, {"name": keys.TOPOLOGY_GATE}]
WORKFLOW, STATEFUL_SET, GROUPED, DEPLOYMENT, MACHINE = (
    builtin_kinds()[name]
    for name in (
        *("workflows.argoproj.io", "statefulsets.apps", "leaderworkersets.leaderworkerset.x-k8s.io"),
        *("deployments.apps", "virtualmachines.kubevirt.io"),
    )
)


def pairs(resource="pairs.example.com", **hold):
    pod_sets = [{"name": name, "template": f"spec.{name}"} for name in ("a", "b")]
    fields = {"resource": resource, "podSets": pod_sets, "hold": hold, "pods": {"stamp": True}}
    return load_kind({"apiVersion": "usher/v1", "kind": "JobKind"} | fields, "test")


HOLDS = {"a gate": pairs(gate=True), "suspend": pairs(suspend="spec.suspend")}


def an_owner(kind, **metadata):
    labels = {kind.queue_label: "main"}
    return {
        "metadata": {"labels": labels, **metadata},
        "spec": {name: deepcopy(TEMPLATE) for name in ("a", "b", "template")},
    }


def held(kind, new, old=None):
    return patched(new, hold(Change.of(kind, new, old)))


def stamp(owner, template):
    return owner["spec"][template].get("metadata", {}).get("labels")


@pytest.mark.parametrize("kind", HOLDS.values(), ids=list(HOLDS))
def test_each_template_is_stamped_once(kind):
    owner = held(kind, an_owner(kind, name="it"))
    whose = {keys.STAMP_KIND: kind.resource, keys.STAMP_OWNER: "it"}
    assert [stamp(owner, name) for name in "ab"] == [whose | {keys.STAMP_POD_SET: name} for name in "ab"]
    assert kind.read(owner).held
    assert not hold(Change.of(kind, owner)) + validate(Change.of(kind, owner))


@pytest.mark.parametrize("prefix", ["it-", "x" * 100])
@pytest.mark.parametrize("kind", HOLDS.values(), ids=list(HOLDS))
def test_a_generated_name_is_made_in_time_for_the_stamp(kind, prefix):
    owner = held(kind, an_owner(kind, generateName=prefix))
    name = owner["metadata"]["name"]
    assert re.fullmatch(prefix[:58] + "[a-z0-9]{5}", name)
    assert stamp(owner, "a")[keys.STAMP_OWNER] == name
    assert not hold(Change.of(kind, owner)) + validate(Change.of(kind, owner))


def test_a_copy_is_stamped_with_its_own_name_and_a_dropped_stamp_comes_back():
    kind = HOLDS["suspend"]
    first = held(kind, an_owner(kind, name="first"))
    assert stamp(held(kind, merged(first, {"metadata": {"name": "copy"}})), "b")[keys.STAMP_OWNER] == "copy"
    assert held(kind, merged(first, {"spec": {"a": {"metadata": None}}}), first) == first


def test_a_name_that_no_label_can_hold_is_refused():
    kind = HOLDS["a gate"]
    (refusal,) = validate(Change.of(kind, held(kind, an_owner(kind, name="x" * 64)))).refusals
    assert "at most 63 characters" in refusal


def test_a_long_resource_is_stamped_as_the_chart_expects():
    kind = pairs(f"pairs.{'x' * 60}.example.com", gate=True)
    mark = stamp(held(kind, an_owner(kind, name="it")), "a")[keys.STAMP_KIND]
    assert (len(mark), mark[:46]) == (63, kind.resource[:46])


@pytest.mark.parametrize("kind", [DEPLOYMENT, MACHINE], ids=["templates", "a path"])
def test_a_kind_that_is_gated_at_the_pod_needs_no_name_and_is_stamped_only_in_a_queue(kind):
    new = an_owner(kind, generateName="it-")
    owner = held(kind, new)
    assert (stamp(owner, "template"), owner["metadata"]) == (
        {keys.STAMP_KIND: kind.resource},
        new["metadata"],
    )
    assert not hold(Change.of(kind, merged(new, {"metadata": {"labels": None}})))


def a_pod(name="it-0", labels={}, annotations={}, **spec):  # noqa: B006
    metadata = {"name": name, "labels": labels, "annotations": annotations}
    return {
        "metadata": {key: value for key, value in metadata.items() if value},
        "spec": TEMPLATE["spec"] | spec,
    }


def verdict_on(pod, kind=WORKFLOW, labels={}, **owner):  # noqa: B006
    metadata = Metadata(**{"name": "it", "uid": "1", "labels": {kind.queue_label: "main"} | labels} | owner)
    return gate_member(
        pod, Served(kind, Resource("example.com", "v1", "things", "Thing")), metadata, ("team",)
    )


def gated(pod, *args, **owner):
    return patched(pod, verdict_on(pod, *args, **owner))


def test_a_pod_gets_what_its_own_workload_is_made_from_once():
    passed_on = {keys.PRIORITY_CLASS: "high", keys.MAX_EXEC_SECONDS: "9", "team": "a"}
    provisioning = {keys.PROVISIONING_PREFIX + "zone": "a"}
    owner = {"labels": passed_on | {"other": "b"}, "annotations": provisioning | {"other": "b"}}
    pod = gated(a_pod(name="", schedulingGates=[{"name": "example.com/mine"}]), **owner)
    whose = {keys.STAMP_KIND: WORKFLOW.resource, keys.STAMP_OWNER: "it", keys.GATED_QUEUE_NAME: "main"}
    assert pod["metadata"] == {"labels": whose | passed_on, "annotations": provisioning}
    assert pod["spec"]["schedulingGates"] == [{"name": "example.com/mine"}, *GATES]
    assert not verdict_on(pod, **owner)


def test_a_pod_chooses_its_priority_but_not_its_queue():
    pod = a_pod(labels={keys.PRIORITY_CLASS: "low", keys.GATED_QUEUE_NAME: "other"})
    labels = gated(pod, labels={keys.PRIORITY_CLASS: "high"})["metadata"]["labels"]
    assert (labels[keys.PRIORITY_CLASS], labels[keys.GATED_QUEUE_NAME]) == ("low", "main")


def test_a_pod_of_a_whole_job_gets_only_the_gates_and_the_stamp():
    pod = gated(a_pod(), STATEFUL_SET, {keys.PRIORITY_CLASS: "high"})
    assert pod["metadata"]["labels"] == {keys.STAMP_KIND: STATEFUL_SET.resource, keys.STAMP_OWNER: "it"}
    assert pod["spec"]["schedulingGates"] == GATES


UNFIT = {
    "two topologies": a_pod(annotations={keys.REQUIRED_TOPOLOGY: "a", keys.PREFERRED_TOPOLOGY: "b"}),
    "a slice size in words": a_pod(annotations={keys.SLICE_TOPOLOGY: "a", keys.SLICE_SIZE: "few"}),
    "a misnamed Workload": a_pod(labels={keys.PREBUILT_WORKLOAD: "No_name"}),
    "a damaged record": a_pod(annotations={keys.APPLIED: "{", keys.FENCE: "{"}),
    "a claim": a_pod(resourceClaims=[{"name": "a", "resourceClaimName": "a"}]),
}


@pytest.mark.parametrize("pod", UNFIT.values(), ids=list(UNFIT))
def test_a_pod_that_may_not_be_queued_is_gated_all_the_same(pod):
    assert gated(pod)["spec"]["schedulingGates"] == GATES


def test_a_pod_that_names_its_node_is_refused():
    (refusal,) = verdict_on(a_pod(nodeName="node")).refusals
    assert "nodeSelector" in refusal


def test_a_group_is_named_for_its_job_and_its_place_in_that():
    def group(pod, **owner):
        return gated(a_pod(pod, {"a": "b"}), GROUPED, **owner)["metadata"]["labels"][keys.STAMP_GROUP]

    assert group("it-0") == group("other-0")
    names = {group("it-0"), group("it-1"), group("it-0", uid="2"), group("it-0", name="A.b" * 40)}
    assert len(names) == 4
    assert all(re.fullmatch("[a-z0-9][a-z0-9-]{0,61}[a-z0-9]", name) for name in names)
    (refusal,) = verdict_on(a_pod(name="", labels={"a": "b"}), GROUPED).refusals
    assert "cannot tell this pod's group" in refusal


def test_a_copied_pod_loses_the_workers_records():
    pod = a_pod(annotations={keys.APPLIED: "{}", keys.SCHEDULING_FAILURE: "{}", "mine": "kept"})
    assert patched(pod, verdict_on(pod) + without_records(pod))["metadata"]["annotations"] == {"mine": "kept"}


def test_only_a_kind_that_is_gated_at_the_pod_looks_at_a_new_pod():
    pod = a_pod(labels={"workflows.argoproj.io/workflow": "it", "batch.kubernetes.io/job-name": "it"})
    assert {name for name, kind in builtin_kinds().items() if may_queue(kind, pod)} == {
        "pods",
        WORKFLOW.resource,
    }


def test_a_pod_keeps_its_stamp_and_its_records():
    pod = gated(a_pod())
    edits = [
        labelled(keys.STAMP_KIND, None),
        labelled(keys.GATED_QUEUE_NAME, "b"),
        annotated(keys.APPLIED, ""),
    ]
    assert all(guard_stamp(merged(pod, edit), pod).refusals for edit in edits)
    assert not guard_stamp(merged(pod, labelled("mine", "a")), pod)


def test_a_group_that_multikueue_has_sent_has_the_name_of_the_managers_workload():
    """Kueue gives it this name for group 1 of `chat`, whose uid there is `u`."""
    served = Served(
        GROUPED, Resource("leaderworkerset.x-k8s.io", "v1", "leaderworkersets", "LeaderWorkerSet")
    )
    labels = {GROUPED.queue_label: "main", keys.MULTIKUEUE_ORIGIN: "hub"}
    owner = Metadata("chat", uid="here", labels=labels, annotations={keys.MULTIKUEUE_ORIGIN_UID: "u"})
    pod = merged(a_pod(labels={"app": "a"}), {"metadata": {"name": "chat-1"}})
    metadata = patched(pod, gate_member(pod, served, owner, ()))["metadata"]
    name = "leaderworkerset-chat-1-d17d8"
    assert (metadata["labels"][keys.STAMP_GROUP], metadata["annotations"][keys.PREBUILT_WORKLOAD]) == (
        name,
        name,
    )


def test_a_pod_keeps_the_seat_that_it_took_along():
    pod = merged(a_pod(labels={keys.STAMP_KIND: "statefulsets.apps"}), annotated(keys.SEAT, "owner/pod"))
    assert guard_stamp(merged(pod, annotated(keys.SEAT, None)), pod).refusals
    assert not guard_stamp(merged(pod, annotated("mine", "a")), pod)
