"""Pods with Workloads of their own: alone, in groups, and as parts of a kind that is gated at the pod."""

import json
import re

import pytest

from tests.pure.podset.saved import ADMITTED, a_template, a_workload
from worker.api import keys
from worker.api.names import workload_name
from worker.api.workload import OwnerReference
from worker.kinds.loader import known_kinds

QUEUED = {keys.QUEUE_NAME: "team"}
IN_GROUP = QUEUED | {keys.POD_GROUP: "ring"}
OF_WEB = {keys.STAMP_KIND: "deployments.apps", keys.STAMP_OWNER: "web", keys.GATED_QUEUE_NAME: "team"}
WEB = {
    "apiVersion": "apps/v1",
    "kind": "Deployment",
    "metadata": {"name": "web", "namespace": "ml", "uid": "web", "labels": QUEUED},
    "spec": {"template": a_template()},
}


def a_pod(name, labels, *, gated=True):
    annotations = {keys.POD_GROUP_TOTAL: "2", keys.ROLE_HASH: "main"} if keys.POD_GROUP in labels else {}
    metadata = {"name": name, "namespace": "ml", "uid": name, "resourceVersion": "1"}
    gates = [{"name": keys.ADMISSION_GATE}] if gated else []
    pod = a_template(metadata | {"labels": labels, "annotations": annotations}, schedulingGates=gates)
    return {"apiVersion": "v1", "kind": "Pod"} | pod


def workload_for(*pods, conditions):
    first, lone = pods[0]["metadata"]["name"], len(pods) == 1
    (entry,) = known_kinds()["pods"].read(pods[0]).details.entries
    name = workload_name(OwnerReference("v1", "Pod", first, first)) if lone else "ring"
    workload = a_workload(name, conditions=conditions, podSets=[entry | {"count": len(pods)}])
    if conditions:
        workload["status"]["admission"]["podSetAssignments"][0]["count"] = len(pods)
    names = [pod["metadata"]["name"] for pod in pods]
    workload["metadata"] |= {
        "annotations": {} if lone else {keys.IS_GROUP_WORKLOAD: "true"},
        "ownerReferences": [
            {"apiVersion": "v1", "kind": "Pod", "name": each, "uid": each, "controller": lone}
            for each in names
        ],
    }
    return workload


LONE, MEMBER = a_pod("a", QUEUED), a_pod("b", OF_WEB)
RING = [a_pod("a", IN_GROUP), a_pod("b", IN_GROUP)]
SITUATIONS = {
    "a pod waits": ("pod/a", [LONE, workload_for(LONE, conditions=[])], "wait", "pod/a is waiting for quota"),
    "a pod is admitted": (
        "pod/a",
        [LONE, workload_for(LONE, conditions=ADMITTED)],
        "start",
        "about to start",
    ),
    "a pod with no gate": ("pod/a", [a_pod("a", QUEUED, gated=False)], "wait", "lacks the scheduling gate"),
    "half a group": (
        "pod/a",
        RING[:1],
        "wait",
        "pod group ring has no Workload. Not queued yet: its group has 1 of 2",
    ),
    "a whole group": ("pod/b", RING, "create", "pod group ring asks to be queued"),
    "an admitted group": (
        "pod/b",
        [*RING, workload_for(*RING, conditions=ADMITTED)],
        "seat",
        "about to start",
    ),
    "a group by its Workload": (
        "workload/ring",
        [*RING, workload_for(*RING, conditions=ADMITTED)],
        "seat",
        "pod group ring is admitted",
    ),
    "a member, with its owner out of sight": ("pod/b", [MEMBER], "create", "pod/b asks to be queued"),
    "an owner, by its pod that waits": (
        "deployment/web",
        [WEB, a_pod("a", OF_WEB, gated=False), MEMBER, workload_for(MEMBER, conditions=[])],
        "wait",
        "pod/b is waiting for quota.*Still gated: 1. Let run: 1. Ended: 0.",
    ),
    "an owner with no pods": ("deployment/web", [WEB], None, "has no pod in sight"),
    "a pod of Kueue's": (
        "pod/a",
        [
            a_pod("a", QUEUED | {keys.KUEUE + "managed": "true"}, gated=False),
            workload_for(LONE, conditions=ADMITTED),
        ],
        None,
        "running or about to",
    ),
}


@pytest.mark.parametrize(("name", "objects", "step", "words"), SITUATIONS.values(), ids=list(SITUATIONS))
def test_the_answer_is_that_of_the_pods_own_unit(usher, save, name, objects, step, words):
    answer = json.loads(usher("explain", name, "-f", save(*objects), "-o", "json").out)
    assert (answer["nextStep"] or {}).get("name") == step, answer["summary"]
    assert re.search(words, " ".join([answer["summary"], *answer["notes"]]))
