"""Jobs pass between Kueue's own integration and Usher while they run."""

import json
from contextlib import asynccontextmanager
from functools import partial

import pytest

from tests.admin.helpers import findings
from tests.support import unique
from tests.support.cluster import eventually
from tests.support.driver import K, annotations, copied_annotations, uid, uids
from tests.support.elastic import ElasticJob, elastic
from tests.support.kueue import (
    JOBS_LEFT_TO_USHER,
    JOBS_RUN_BY_KUEUE,
    kueue_manager,
    make_queue,
    plane_with_pods,
)
from worker.admin.installation import Installation, InstallationOptions
from worker.admin.uninstall import uninstall
from worker.kinds.loader import builtin_kinds
from worker.kube.kueue import KEY
from worker.kube.resources import CONFIG_MAPS, PRIORITY_CLASSES, WORKLOAD_PRIORITY_CLASSES, WORKLOADS
from worker.sandbox.kubelets import READY
from worker.sandbox.objects import a_job, an_object

pytestmark = [pytest.mark.kueue, pytest.mark.pods]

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
    "partial": {"parallelism": 3, "annotations": {K + "job-min-parallelism": "2"}},
    "labelled": {
        "labels": {K + "priority-class": "high", K + "max-exec-time-seconds": "3600", "team": "a"},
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
TOPOLOGY = {"pod_metadata": {"annotations": {K + "podset-preferred-topology": "example.com/rack"}}}


@pytest.fixture(scope="module")
async def plane():
    """Its own, since each test starts and ends Kueue."""
    async with plane_with_pods(kueue=False) as plane:
        yield plane


@pytest.fixture(scope="module", autouse=True)
async def priority_classes(kube):
    for resource in (PRIORITY_CLASSES, WORKLOAD_PRIORITY_CLASSES):
        await kube.create(resource, "", an_object(resource, "high", value=100))


@pytest.fixture
def kueue_in_charge(plane, kube):
    return partial(kueue_manager, plane, kube, JOBS_RUN_BY_KUEUE)


@pytest.fixture
def usher_in_charge(plane, kube, charted_usher):
    @asynccontextmanager
    async def start():
        async with kueue_manager(plane, kube), charted_usher() as usher:
            yield usher

    return start


async def run_one_of_each(submit, prefix):
    jobs = {shape: await submit(a_job(f"{prefix}-{shape}", **how)) for shape, how in SHAPES.items()}
    for job in jobs.values():
        await job.workload_with("PodsReady")
    return jobs


async def fingerprints(jobs):
    """A stop would raise the Job's generation and end its pods, and a new Workload would have another uid."""
    return [
        ((await job.owner())["metadata"]["generation"], uid(await job.workload()), uids(await job.pods()))
        for job in jobs
    ]


async def make_the_integration_look(jobs):
    """Pods stop being ready. When a Workload says so, the integration has found it to be the Job's own."""
    for ready in ("false", "true"):
        for job in jobs:
            await job.annotate_pods({READY: ready})
        for job in jobs:
            await job.workload_with("PodsReady", ready.title())


async def stop_and_start_again(job):
    first_run = await job.owner()
    await job.edit_workload({"spec": {"active": False}})
    await job.released()
    await job.pods(lambda pods: not pods)
    assert K + "podset" not in (await job.suspended())["spec"]["template"]["metadata"]["labels"]
    await job.edit_workload({"spec": {"active": True}})
    await job.running(1)
    await job.workload_with("PodsReady")
    assert (await job.owner())["spec"] == first_run["spec"]


async def test_running_jobs_go_to_usher_and_back_with_none_restarted(
    kube, namespace, submit, make_flavor, make_node, kueue_in_charge, usher_in_charge
):
    flavor = await make_flavor({"pool": "spot"}, [{"key": "spot", "operator": "Exists"}])
    await make_node({"pool": "spot", "disk": "ssd"})
    async with kueue_in_charge():
        await make_queue(kube, namespace, {flavor: 100})
        kueues = await run_one_of_each(submit, "kueue")
    jobs = [*kueues.values()]
    before = await fingerprints(jobs)

    async with usher_in_charge():
        await make_the_integration_look(jobs)
        assert await fingerprints(jobs) == before
        await stop_and_start_again(kueues["detailed"])
        ushers = await run_one_of_each(submit, "usher")
    jobs += ushers.values()
    before = await fingerprints(jobs)

    async with kueue_in_charge():
        await make_the_integration_look(jobs)
        assert await fingerprints(jobs) == before
        await stop_and_start_again(ushers["detailed"])
    assert len(await kube.items(WORKLOADS, namespace)) == len(jobs)


async def test_one_usher_follows_kueues_configmap_there_and_back(
    plane, kube, namespace, submit, make_flavor, kueue_in_charge, charted_usher
):
    async def configure(integrations):
        data = {KEY: json.dumps({"integrations": integrations})}
        await kube.patch(CONFIG_MAPS, namespace, name, {"data": data})

    async def one_more(name):
        jobs.append(await submit(a_job(name)))
        await jobs[-1].workload_with("PodsReady")

    async def left_to_kueue():
        return await usher.metric("usher_kind_left_to_kueue")

    name, jobs = "kueue-manager-config", []
    await kube.create(CONFIG_MAPS, namespace, an_object(CONFIG_MAPS, name))
    await configure(JOBS_RUN_BY_KUEUE)
    async with charted_usher("--kueue-configmap", f"{namespace}/{name}") as usher:
        async with kueue_in_charge():
            await make_queue(kube, namespace, {await make_flavor({"pool": "spot"}): 100})
            await one_more("kueues")
            assert not usher.logs("step")
            before = await fingerprints(jobs)
            await configure(JOBS_LEFT_TO_USHER)  # Until Kueue restarts, both act.
            await eventually(lambda: usher.logs("taking a kind over from Kueue"))
            await one_more("between")
            await make_the_integration_look(jobs)
        async with kueue_manager(plane, kube):
            await one_more("ushers")
            await configure(JOBS_RUN_BY_KUEUE)
            await eventually(left_to_kueue)
        steps = usher.logs("step")
        async with kueue_in_charge():
            await one_more("kueues-again")
            await make_the_integration_look(jobs)
        assert usher.logs("step") == steps
    assert await fingerprints(jobs[:1]) == before


async def test_usher_makes_the_workload_that_kueue_makes(
    kube, namespace, submit, kueue_in_charge, usher_in_charge
):
    shapes = {**SHAPES, "topology": TOPOLOGY, unique("x" * 54): {}}
    jobs = [await submit(a_job(name, **how)) for name, how in shapes.items()]

    async def made():
        fields = ("name", "labels", "finalizers", "ownerReferences")
        workloads = {job.name: await job.workload() for job in jobs}
        return {
            name: {"spec": each["spec"], **{field: each["metadata"].get(field) for field in fields}}
            | {"annotations": copied_annotations(each)}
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


async def grow(job, to):
    before = uids(await job.running(to - 1))
    await job.edit({"spec": {"parallelism": to}})
    await job.runs_on(to)
    assert before < uids(await job.running(to))


async def test_an_elastic_job_of_kueues_goes_to_usher_and_back_and_grows_under_each(
    kube, namespace, submit, make_flavor, kueue_in_charge, usher_in_charge
):
    gate = {"schedulingGates": [{"name": K + "elastic-job"}]}  # As Kueue's webhook would add it.
    manifest = elastic(a_job(completions=50, requests={"cpu": "1"}, pod=gate))
    async with kueue_in_charge():
        await make_queue(kube, namespace, {await make_flavor({"pool": "spot"}): 6})
        rival, job = (
            await submit(a_job("rival", requests={"cpu": "4"})),
            await submit(manifest, driver=ElasticJob),
        )
        await rival.running(1)
        await grow(job, 2)
        first = uids(await job.pods())
        await job.edit({"spec": {"parallelism": 3}})
        await job.asks_for(3)

    async with usher_in_charge():
        await job.owner(lambda owner: "usher/seats" in annotations(owner))
        await job.gated(1)
        await rival.finish_pods()
        await job.runs_on(3)
        await grow(job, 4)

    async with kueue_in_charge():
        await grow(job, 5)
        assert first < uids(await job.pods())

    async with usher_in_charge():
        await grow(job, 6)
        await job.edit_workload({"spec": {"active": False}})
        await job.restored()


async def test_uninstall_gives_an_elastic_job_of_ushers_the_gate_that_kueue_lifts(
    plane, kube, namespace, submit, make_flavor, kueue_in_charge, usher_in_charge
):
    async with usher_in_charge():
        await make_queue(kube, namespace, {await make_flavor({"pool": "spot"}): 2})
        job = await submit(elastic(a_job(completions=50, requests={"cpu": "1"})), driver=ElasticJob)
        await grow(job, 2)

    data = {KEY: json.dumps({"integrations": JOBS_RUN_BY_KUEUE})}
    await kube.create(CONFIG_MAPS, namespace, an_object(CONFIG_MAPS, "kueue", data=data))
    settings = InstallationOptions(
        [builtin_kinds()["jobs.batch"]], f"{namespace}/kueue", namespaces=[namespace]
    )
    doubts = await findings(plane.kubeconfig, settings, "kueue-config")
    assert [each.items for each in doubts if "elastic" in each.message] == [[f"jobs.batch/{namespace}/job"]]
    await job.may_lose_pods()
    assert not (await uninstall(Installation(kube, settings), for_real=True)).failed

    async with kueue_in_charge():
        await job.running(2)
        await job.edit({"spec": {"parallelism": 3}})
        await job.asks_for(3)
        await job.gated(1)


async def test_a_job_on_a_prebuilt_workload_goes_to_usher_and_back(
    kube, namespace, submit, make_flavor, kueue_in_charge, usher_in_charge
):
    async def on_a_prebuilt_one(name):
        job = await submit(a_job(name, labels={K + "prebuilt-workload-name": name}))
        # Kueue compares whole containers, with the defaults that the API server has given the Job's.
        pod_set = {"template": {"spec": job.created["spec"]["template"]["spec"]}}
        spec = {"queueName": "main", "podSets": [pod_set]}
        await kube.create(WORKLOADS, namespace, an_object(WORKLOADS, name, spec=spec))
        await job.workload_with("PodsReady")
        return job

    async with kueue_in_charge():
        await make_queue(kube, namespace, {await make_flavor({"pool": "a"}): 2})
        jobs = [await on_a_prebuilt_one("kueues")]
    before = await fingerprints(jobs)
    async with usher_in_charge():
        await make_the_integration_look(jobs)
        jobs.append(await on_a_prebuilt_one("ushers"))
    before += await fingerprints(jobs[1:])
    async with kueue_in_charge():
        await make_the_integration_look(jobs)
        assert await fingerprints(jobs) == before
        for job in jobs:
            await job.finish_pods()
            assert (await job.finished())["reason"] == "Succeeded"
