"""Jobs pass between Kueue's own integration and Usher while they run."""

from contextlib import asynccontextmanager
from functools import partial

import pytest

from tests.support import unique
from tests.support.kueue import JOBS_RUN_BY_KUEUE, kueue_manager, make_queue
from worker.kube.resources import PRIORITY_CLASSES, WORKLOAD_PRIORITY_CLASSES, WORKLOADS
from worker.sandbox.objects import JOBS, an_object

pytestmark = pytest.mark.kueue

KUEUE = "kueue.x-k8s.io/"
DETAILED_CONTAINER = {
    "name": "main",
    "image": "busybox",
    "ports": [{"containerPort": 80}],
    "env": [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}, {"name": "A", "value": "3"}],
    "resources": {"limits": {"cpu": "1000m"}},
}
SHAPES = {
    "plain": {},
    "indexed": {"parallelism": 4, "completions": 3, "completionMode": "Indexed"},
    "partial": {"parallelism": 3, "annotations": {KUEUE + "job-min-parallelism": "2"}},
    "labelled": {
        "labels": {KUEUE + "priority-class": "high", KUEUE + "max-exec-time-seconds": "3600", "team": "a"},
        "annotations": {"provreq.kueue.x-k8s.io/ValidUntilSeconds": "60", "note": "not copied"},
    },
    "detailed": {
        "pod_metadata": {"labels": {"app": "a"}, "annotations": {"note": "b"}},
        "pod": {
            "containers": [DETAILED_CONTAINER],
            "initContainers": [{"name": "first", "image": "busybox"}],
            "priorityClassName": "high",
            "nodeSelector": {"disk": "ssd"},
            "tolerations": [{"key": "gpu", "value": "yes"}],
        },
    },
}
TOPOLOGY = {"pod_metadata": {"annotations": {KUEUE + "podset-preferred-topology": "example.com/rack"}}}


@pytest.fixture(scope="module", autouse=True)
async def priority_classes(kube):
    for resource in (PRIORITY_CLASSES, WORKLOAD_PRIORITY_CLASSES):
        await kube.create(resource, "", an_object(resource, "high", value=100))


@pytest.fixture
def kueue_in_charge(plane, kube):
    return partial(kueue_manager, plane, kube, JOBS_RUN_BY_KUEUE)


@pytest.fixture
def usher_in_charge(plane, kube, start_usher):
    @asynccontextmanager
    async def start():
        async with kueue_manager(plane, kube), start_usher("run") as usher:
            yield usher

    return start


async def run_one_of_each(jobs, prefix):
    names = [f"{prefix}-{shape}" for shape in SHAPES]
    for name, how in zip(names, SHAPES.values(), strict=True):
        await jobs.submit(name, **how)
    for name in names:
        await jobs.running(name)
    return names


async def fingerprints(jobs, names):
    """A stop would raise the Job's generation, and a new Workload would have another uid."""
    return {
        name: (
            (await jobs.get(name))["metadata"]["generation"],
            (await jobs.workload(name))["metadata"]["uid"],
        )
        for name in names
    }


async def make_the_integration_look(kube, jobs, names):
    """Pods stop being ready. When a Workload says so, the integration has found it to be the Job's own."""
    for name in names:
        namespace = (await jobs.get(name))["metadata"]["namespace"]
        await kube.patch(JOBS, namespace, name, {"status": {"ready": 0}}, subresource="status")
    for name in names:
        await jobs.workload_with(name, "PodsReady", "False")
        await jobs.running(name)


async def stop_and_start_again(jobs, name):
    first_run = await jobs.get(name)
    await jobs.patch_workload(name, {"spec": {"active": False}})
    await jobs.stopped(name)
    await jobs.drained(name)
    await jobs.patch_workload(name, {"spec": {"active": True}})
    assert (await jobs.running(name))["spec"] == first_run["spec"]


async def test_running_jobs_go_to_usher_and_back_with_none_restarted(
    kube, namespace, jobs, make_flavor, kueue_in_charge, usher_in_charge
):
    flavor = await make_flavor({"pool": "spot"}, [{"key": "spot", "operator": "Exists"}])
    async with kueue_in_charge():
        await make_queue(kube, namespace, {flavor: 100})
        names = await run_one_of_each(jobs, "kueue")
    before = await fingerprints(jobs, names)

    async with usher_in_charge():
        await make_the_integration_look(kube, jobs, names)
        assert await fingerprints(jobs, names) == before
        await stop_and_start_again(jobs, "kueue-detailed")
        names += await run_one_of_each(jobs, "usher")
    before = await fingerprints(jobs, names)

    async with kueue_in_charge():
        await make_the_integration_look(kube, jobs, names)
        assert await fingerprints(jobs, names) == before
        await stop_and_start_again(jobs, "usher-detailed")
    assert len(await kube.items(WORKLOADS, namespace)) == len(names)


async def test_usher_makes_the_workload_that_kueue_makes(
    kube, namespace, jobs, kueue_in_charge, usher_in_charge
):
    shapes = {**SHAPES, "topology": TOPOLOGY, unique("x" * 54): {}}
    for name, how in shapes.items():
        await jobs.submit(name, **how)

    async def made():
        fields = ("name", "labels", "annotations", "finalizers", "ownerReferences")
        workloads = {name: await jobs.workload(name) for name in shapes}
        return {
            name: {"spec": each["spec"], **{field: each["metadata"].get(field) for field in fields}}
            for name, each in workloads.items()
        }

    async with kueue_in_charge():
        by_kueue = await made()

    async def remove_workloads():
        for name in (each["metadata"]["name"] for each in await kube.items(WORKLOADS, namespace)):
            await kube.patch(WORKLOADS, namespace, name, {"metadata": {"finalizers": None}})
            await kube.delete(WORKLOADS, namespace, name)

    await remove_workloads()
    assert await kube.items(WORKLOADS, namespace) == []
    async with usher_in_charge():
        assert await made() == by_kueue
