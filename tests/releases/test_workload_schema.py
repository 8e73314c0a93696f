"""Releases differ in the fields that a Workload keeps, and in how many pod sets it may have."""

import json
import re

import pytest

from tests.support.driver import uid
from tests.support.operators import JOBSETS, a_jobset
from worker.api import keys
from worker.kube.resources import NAMESPACES, WORKLOADS
from worker.sandbox.crds import install_crds, minimal_crd
from worker.sandbox.objects import JOBS, QUEUE, a_job, an_object

CERTIFICATE = {"signerName": "example.com/signer", "keyType": "ED25519", "userAnnotations": {"a.io/b": "c"}}
# Every release prunes at least one of these.
UNEVENLY_KNOWN = {
    "pod": {
        "schedulingGroup": {"podGroupName": "group"},
        "workloadRef": {"name": "gang", "podGroup": "group"},
        "volumes": [{"name": "identity", "projected": {"sources": [{"podCertificate": CERTIFICATE}]}}],
    },
    "pod_metadata": {
        "annotations": {
            keys.REQUIRED_TOPOLOGY: "example.com/block",
            keys.SLICE_CONSTRAINTS: json.dumps([{"topology": "example.com/rack", "size": 1}]),
        }
    },
}


def with_pod_sets(count, **job):
    return a_jobset({f"part-{number}": 1 for number in range(count)}, **job)


@pytest.fixture(scope="module", autouse=True)
async def usher(crds, kube, charted_usher):
    # A JobSet that keeps every field, so that all pruning is the Workload's.
    await install_crds(kube, [*crds.values(), minimal_crd(JOBSETS)])
    async with charted_usher(kinds=[JOBSETS.name, JOBS.name]) as usher:
        yield usher


@pytest.fixture
def run_and_evict(make_flavor):
    async def run(job):
        await job.admit(await make_flavor({"zone": "a"}))
        await job.suspended(False)
        await job.evict()
        await job.released()

    return run


async def test_a_job_with_pruned_fields_keeps_one_workload_that_is_never_rewritten(
    submit, usher, run_and_evict
):
    jobset = await submit(with_pod_sets(1, **UNEVENLY_KNOWN))
    first = await jobset.workload()
    assert not UNEVENLY_KNOWN["pod"].keys() <= first["spec"]["podSets"][0]["template"]["spec"].keys()

    for _ in range(2):
        await run_and_evict(jobset)

    (last,) = await jobset.workloads()
    assert (uid(last), last["metadata"]["generation"]) == (uid(first), 1)
    assert (await jobset.owner())["spec"] == jobset.created["spec"]
    # An update that is pruned to nothing leaves no trace on the Workload.
    assert await usher.metric("usher_steps_total", step="create")
    assert not await usher.metric("usher_steps_total", step="update")


async def test_pruned_fields_are_not_taken_for_the_edit_that_queues_a_failed_job_again(
    submit, make_flavor, run_and_evict
):
    pinned = UNEVENLY_KNOWN | {"pod": UNEVENLY_KNOWN["pod"] | {"nodeSelector": {"zone": "b"}}}
    jobset = await submit(with_pod_sets(1, **pinned))
    failed = await jobset.admit(await make_flavor({"zone": "a"}))
    await jobset.events("SchedulingFailure")

    # By the time another job has come and gone, Usher has done all that it means to with this one.
    await run_and_evict(await submit(a_job()))
    assert [uid(each) for each in await jobset.workloads()] == [uid(failed)]


async def test_as_many_pod_sets_as_the_release_allows_are_run(submit, most_pod_sets, run_and_evict):
    jobset = await submit(with_pod_sets(most_pod_sets))
    await run_and_evict(jobset)
    assert len((await jobset.workload())["spec"]["podSets"]) == most_pod_sets


async def test_one_more_pod_set_is_refused_with_the_limit_until_it_is_taken_out(submit, most_pod_sets):
    jobset = await submit(with_pod_sets(most_pod_sets + 1))
    (warning,) = await jobset.events(None)
    assert warning["type"] == "Warning"
    assert re.search(rf"\b{most_pod_sets}\b", warning["message"])
    assert "pod sets" in warning["message"]
    assert not await jobset.workloads()

    await jobset.edit([{"op": "remove", "path": "/spec/replicatedJobs/0"}])
    assert len((await jobset.workload())["spec"]["podSets"]) == most_pod_sets


async def test_a_handed_over_workload_without_the_job_name_label_is_released(
    submit, kube, make_namespace, namespace_selector, make_flavor
):
    """Kueue leaves the label out before 0.15, and later where `PropagateBatchJobLabelsToWorkload` is off."""
    key, ours = namespace_selector.split("=")
    namespace = await make_namespace({key: "still-kueues"})
    job = await submit(a_job(), namespace=namespace)
    pod_set = {"name": "main", "template": {"spec": job.created["spec"]["template"]["spec"]}}
    spec = {"queueName": QUEUE, "podSets": [pod_set]}
    workload = an_object(WORKLOADS, "kueues", {keys.JOB_UID: uid(job.created)}, spec=spec)
    reference = {"apiVersion": JOBS.api_version, "kind": JOBS.kind, "name": job.name, "uid": uid(job.created)}
    workload["metadata"] |= {
        "ownerReferences": [reference | {"controller": True}],
        "finalizers": [keys.FINALIZER],
    }
    await kube.create(WORKLOADS, namespace, workload)
    admitted = await job.admit(await make_flavor({"zone": "a"}))
    started = {
        "metadata": {"annotations": {keys.WORKLOAD: "kueues"}},
        "spec": {"nodeSelector": {"zone": "a"}},
    }
    await job.edit({"spec": {"suspend": False, "template": started}})
    await kube.patch(NAMESPACES, "", namespace, {"metadata": {"labels": {key: ours}}})

    await job.evict()
    assert uid(await job.released()) == uid(admitted)
    template = (await job.suspended())["spec"]["template"]
    assert template["spec"] == job.created["spec"]["template"]["spec"]
    assert template["metadata"]["labels"] == job.created["spec"]["template"]["metadata"]["labels"]
