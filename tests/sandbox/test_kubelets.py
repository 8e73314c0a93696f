"""The stand-in for the kubelets, on pods that the real scheduler binds."""

import time

import pytest

from tests.support.cluster import eventually, refreshed
from worker.kube.resources import PODS
from worker.sandbox.kubelets import OUTCOME, READY, SECONDS
from worker.sandbox.objects import a_job, an_object
from worker.sandbox.status import condition, is_true

pytestmark = pytest.mark.pods


@pytest.fixture
def make_pod(kube, namespace):
    async def make(annotations={}, name="pod", **how):  # noqa: B006
        pod = an_object(PODS, name, spec=a_job(**how)["spec"]["template"]["spec"])
        pod["metadata"]["annotations"] = annotations
        return await kube.create(PODS, namespace, pod)

    return make


@pytest.fixture
def once(kube):
    async def once(pod, test):
        async def passing():
            current = await refreshed(kube, PODS, pod)
            return test(current) and current

        return await eventually(passing)

    return once


@pytest.fixture
def annotate(kube, namespace):
    return lambda marks: kube.patch(PODS, namespace, "pod", {"metadata": {"annotations": marks}})


def in_phase(phase):
    return lambda pod: pod["status"]["phase"] == phase


def exit_code(pod):
    return pod["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"]


async def test_a_pod_runs_only_once_it_has_a_node(make_pod, make_node, once, namespace):
    pod = await make_pod(pod={"nodeSelector": {"for": namespace}})
    waiting = await once(pod, lambda pod: condition(pod, "PodScheduled")["reason"] == "Unschedulable")
    assert waiting["status"]["phase"] == "Pending"
    node = await make_node({"for": namespace})
    running = await once(pod, in_phase("Running"))
    assert (running["spec"]["nodeName"], is_true(running, "Ready")) == (node, True)


async def test_readiness_follows_the_annotation(make_pod, once, annotate):
    pod = await make_pod({READY: "false"})
    assert not is_true(await once(pod, in_phase("Running")), "Ready")
    await annotate({READY: None})
    await once(pod, lambda pod: is_true(pod, "Ready"))
    await annotate({READY: "false"})
    await once(pod, lambda pod: not is_true(pod, "Ready"))


@pytest.mark.parametrize(("outcome", "code"), [("Succeeded", 0), ("Failed", 1)])
async def test_a_pod_ends_as_it_is_told_and_no_sooner(make_pod, once, outcome, code):
    began = time.monotonic()
    ended = await once(await make_pod({OUTCOME: outcome, SECONDS: "0.5"}), in_phase(outcome))
    assert time.monotonic() - began >= 0.5
    assert (exit_code(ended), is_true(ended, "Ready")) == (code, False)


async def test_a_deleted_pod_takes_its_grace_period_and_is_killed(kube, namespace, make_pod, once):
    pod = await make_pod(grace=1)
    await once(pod, in_phase("Running"))
    await kube.patch(PODS, namespace, "pod", {"metadata": {"finalizers": ["example.com/keep"]}})
    began = time.monotonic()
    await kube.delete(PODS, namespace, "pod")
    removed = await once(pod, lambda pod: pod["metadata"]["deletionGracePeriodSeconds"] == 0)
    assert time.monotonic() - began >= 1
    assert (removed["status"]["phase"], exit_code(removed)) == ("Failed", 137)


async def test_an_outcome_cuts_the_grace_period_short(kube, namespace, make_pod, once, annotate):
    pod = await make_pod(grace=600)
    await once(pod, in_phase("Running"))
    await kube.delete(PODS, namespace, "pod")
    await once(await make_pod(name="later"), in_phase("Running"))
    assert (await refreshed(kube, PODS, pod))["status"]["phase"] == "Running"
    await annotate({OUTCOME: "Succeeded"})

    async def gone():
        return await refreshed(kube, PODS, pod) is None

    await eventually(gone)
