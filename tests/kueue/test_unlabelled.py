"""`--manage-unlabelled`, from before it is on until it is off again."""

import json
from contextlib import asynccontextmanager

import pytest

from tests.admin.helpers import controlled_by, findings
from tests.pods.test_serving import STATEFUL_SETS, serving
from tests.support.cluster import eventually
from tests.support.driver import K, is_gated, uid, uids
from tests.support.judge import BEYOND_QUOTA, KILLED
from tests.support.kueue import JOBS_RUN_BY_KUEUE, kueue_manager, make_queue, plane_with_pods
from tests.support.samples import GATED_DEPLOYMENTS, a_deployment
from worker.admin.installation import Installation, InstallationOptions
from worker.admin.uninstall import uninstall
from worker.cli.kinds import managed_kinds, unlabelled_jobs
from worker.cli.options import KUEUE_CONFIGMAP
from worker.explain import answers
from worker.explain.target import Target
from worker.kinds.loader import builtin_kinds
from worker.kube.errors import ApiError
from worker.kube.kueue import KEY
from worker.kube.resources import CONFIG_MAPS, LOCAL_QUEUES, PODS, WORKLOADS, Resource
from worker.sandbox.objects import DEPLOYMENTS, JOBS, QUEUE, a_job, an_object
from worker.sandbox.status import condition

pytestmark = [pytest.mark.kueue, pytest.mark.pods]

MARK = "usher/unlabelled"
KINDS = [JOBS.name, DEPLOYMENTS.name, STATEFUL_SETS.name, PODS.name]
LABELLED = {"metadata": {"labels": {K + "queue-name": QUEUE}}}
GROUPED_DEPLOYMENTS = GATED_DEPLOYMENTS | {
    "hold": {"podGate": {"workload": "group", "groupFrom": '"all"'}},
    "pods": {"stamp": True, "through": ["replicasets.apps"]},
}
DAEMON_SETS = Resource("apps", "v1", "daemonsets", "DaemonSet")


@pytest.fixture(scope="module")
async def plane():
    """Its own, since a test changes Kueue's configuration."""
    async with plane_with_pods(kueue=False) as plane:
        yield plane


@pytest.fixture
async def kueue(plane, kube, namespace, make_flavor):
    async with kueue_manager(plane, kube):
        await make_queue(kube, namespace, {await make_flavor({"pool": "spot"}): 100})
        yield


@pytest.fixture
def usher(charted_usher, namespace):
    @asynccontextmanager
    async def start(*args, on, kinds=KINDS, webhook=True, **more):
        args = (*args, "--namespaces", namespace, *(["--manage-unlabelled"] if on else []))
        async with charted_usher(
            *args, kinds=kinds, webhook=webhook, values={"manageUnlabelled": on}, **more
        ) as one:
            yield one

    return start


@pytest.fixture
def options(namespace):
    def make(*, on, kinds=KINDS, config=KUEUE_CONFIGMAP):
        managed = managed_kinds(",".join(kinds), None, unlabelled_jobs(on, "", config))
        return InstallationOptions(managed, config, namespaces=[namespace])

    return make


def unlabelled_job(name="job", suspend=False):
    return a_job(name, queue=None, suspend=suspend)


def a_pod(name, labels={}, **metadata):  # noqa: B006
    pod = an_object(PODS, name, labels, spec=a_job()["spec"]["template"]["spec"])
    pod["metadata"] |= metadata
    return pod


async def one_of_each(submit):
    group = {K + "pod-group-name": "pair"}, {K + "pod-group-total-count": "2"}
    manifests = [
        unlabelled_job(),
        serving(DEPLOYMENTS, 1, "web", queued=False),
        serving(STATEFUL_SETS, 1, "db", queued=False),
        a_pod("alone"),
        *(a_pod(name, group[0], annotations=group[1]) for name in ("left", "right")),
    ]
    return [await submit(each) for each in manifests]


async def inadmissible(kube, namespace, count):
    async def all_judged():
        found = await kube.items(WORKLOADS, namespace)
        reasons = [condition(each, "QuotaReserved").get("reason") for each in found]
        return reasons == ["Inadmissible"] * count and found

    return await eventually(all_judged)


async def test_each_kind_is_held_until_it_is_labelled(plane, kube, namespace, submit, kueue, usher):
    async with usher(on=True):
        jobs = await one_of_each(submit)
        held = await inadmissible(kube, namespace, 5)
        assert not any("queueName" in each["spec"] for each in held)
        assert all(map(is_gated, await kube.items(PODS, namespace)))
        for name in ("job/job", "deployment/web", "statefulset/db", "pod/alone", "pod/left"):
            target = Target.parse([name])
            said = await answers.in_cluster(str(plane.kubeconfig), None, builtin_kinds(), namespace, target)
            assert "is held because it has no queue" in said.summary, name
        unmarked = {"metadata": {"labels": {MARK: None}}}
        for job, escape in ((jobs[0], unmarked | {"spec": {"suspend": False}}), (jobs[3], unmarked)):
            with pytest.raises(ApiError, match='usher" denied the request'):
                await job.edit(escape)

        for job in jobs:
            await job.edit(LABELLED)
        for job in jobs:
            await job.running(1)
        assert uids(await kube.items(WORKLOADS, namespace)) == uids(held)  # And none for a Job's pod.


@pytest.mark.parametrize("declaration", [GATED_DEPLOYMENTS, GROUPED_DEPLOYMENTS], ids=["gate", "group"])
async def test_so_are_kinds_with_other_holds(kube, namespace, submit, history, kueue, usher, declaration):
    history.excuse(BEYOND_QUOTA, lambda pod: pod["metadata"]["labels"]["app"] == "freed")
    kinds = {"kinds": [], "declarations": [declaration]}
    async with usher(on=True, **kinds):
        queued, freed = [await submit(serving(DEPLOYMENTS, 2, name, False)) for name in ("queued", "freed")]
        held = await inadmissible(kube, namespace, 2)
        await queued.edit({"metadata": {"labels": {"usher/queue-name": QUEUE}}})
        await queued.running(2)
        assert uids(await kube.items(WORKLOADS, namespace)) == uids(held)
        assert all(map(is_gated, await freed.pods()))
    async with usher(on=False, **kinds):
        await freed.running(2)
        await freed.edit({"spec": {"replicas": 3}})
        await freed.running(3)


async def test_turning_it_off_lets_each_kind_run(kube, namespace, submit, history, kueue, usher):
    history.excuse(BEYOND_QUOTA)
    async with usher(on=True):
        jobs = await one_of_each(submit)
        paused = await submit(unlabelled_job("paused", suspend=True))
        await inadmissible(kube, namespace, 6)
    unseen = await submit(a_job("unseen", queue=None, labels={MARK: "held"}))  # Held, and given no Workload.
    async with usher(on=False):
        for job in (*jobs, unseen):
            await job.running(1)
        await paused.owner(lambda owner: MARK not in owner["metadata"].get("labels", {}))
        assert await paused.is_suspended()
        await jobs[1].edit({"spec": {"replicas": 2}})
        await jobs[1].running(2)
        left = await kube.items(WORKLOADS, namespace)
        assert [each["metadata"]["name"] for each in left if not condition(each, "Finished")] == []


async def test_running_jobs_are_listed_before_they_are_stopped(
    plane, kube, namespace, submit, history, kueue, usher, options
):
    history.excuse(BEYOND_QUOTA)
    history.excuse(KILLED)
    job, web = await submit(unlabelled_job()), await submit(serving(DEPLOYMENTS, 1, queued=False))
    await job.running(1)
    serving_before = uids(await web.running(1))
    key = f"jobs.batch/{namespace}/job"

    (stops, *_) = await findings(plane.kubeconfig, options(on=True), "handover")
    assert [item.partition(":")[0] for item in stops.items] == [key]
    *_, runs_on = await findings(plane.kubeconfig, options(on=True), "unlabelled")
    assert runs_on.items == [f"deployments.apps/{namespace}/web"]
    async with usher("--dry-run", on=True, webhook=False) as rehearsal:
        await eventually(lambda: rehearsal.logs("step", key=key, step="stop", result="dry_run"))
    assert not await job.is_suspended()

    async with usher(on=True):
        await job.workload()
        await job.pods(lambda pods: not pods)
        daemons = await kube.create(DAEMON_SETS, namespace, serving(DAEMON_SETS, None, "agent", False))
        agent = await submit(a_pod("agent", ownerReferences=[controlled_by(daemons)]))
        assert not is_gated(agent.created)
        assert uids(await web.running(1)) == serving_before

    report = await uninstall(Installation(kube, options(on=False)), for_real=True)
    assert [(each.name, each.result) for each in report.removals if each.what == "hold"] == [
        ("job", "removed")
    ]
    await job.running(1)


async def test_kueues_pod_integration_does_not_queue_a_gated_pod_again(
    plane, kube, namespace, submit, make_flavor, charted_usher
):
    integrations = {"frameworks": ["pod"], "externalFrameworks": ["Job.v1.batch"]}
    selector = {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
    async with kueue_manager(plane, kube, integrations, pods=True, managedJobsNamespaceSelector=selector):
        await make_queue(kube, namespace, {await make_flavor({"pool": "spot"}): 100})
        queue = an_object(LOCAL_QUEUES, "default", spec={"clusterQueue": namespace})
        await kube.create(LOCAL_QUEUES, namespace, queue)
        async with charted_usher(kinds=[], declarations=[GATED_DEPLOYMENTS], webhook=True):
            kueues = await submit(a_pod("kueues"))
            assert K + "managed" in kueues.created["metadata"]["labels"]
            (pod,) = await (await submit(a_deployment())).running(1)
            assert K + "managed" not in [*pod["metadata"]["labels"], *pod["metadata"].get("finalizers", ())]
            assert len(await kube.items(WORKLOADS, namespace)) == 2


async def test_held_jobs_go_to_usher_and_back(plane, kube, namespace, submit, make_flavor, usher, options):
    def kueue_in_charge():
        selector = {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
        return kueue_manager(
            plane,
            kube,
            JOBS_RUN_BY_KUEUE,
            manageJobsWithoutQueueName=True,
            managedJobsNamespaceSelector=selector,
        )

    async def starts_in_place(job):
        before = await job.workload()
        await job.edit(LABELLED)
        await job.running(1)
        assert uid(await job.workload()) == uid(before)

    async with kueue_in_charge():
        await make_queue(kube, namespace, {await make_flavor({"pool": "spot"}): 100})
        kueues = await submit(unlabelled_job("kueues", suspend=True))
        await kueues.workload()
    async with kueue_manager(plane, kube), usher(on=True, kinds=[JOBS.name]):
        await kueues.owner(lambda owner: owner["metadata"]["labels"].get(MARK) == "held")
        await starts_in_place(kueues)
        ushers = await submit(unlabelled_job("ushers"))
        await ushers.workload()

    data = {KEY: json.dumps({"integrations": JOBS_RUN_BY_KUEUE})}
    await kube.create(CONFIG_MAPS, namespace, an_object(CONFIG_MAPS, "kueue", data=data))
    without_it = options(on=False, kinds=[JOBS.name], config=f"{namespace}/kueue")
    (stranded,) = await findings(plane.kubeconfig, without_it, "unlabelled")
    assert stranded.items == [f"jobs.batch/{namespace}/ushers"]
    async with kueue_in_charge():
        await starts_in_place(ushers)
