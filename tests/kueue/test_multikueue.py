"""Two control planes, each with a real Kueue and an Usher. `plane` is the worker, whose pods are judged."""

import base64
import json
from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest

from tests.admin.helpers import findings
from tests.deploy.helm import of_kind
from tests.support.chart_rights import rendered_chart, user_like
from tests.support.cluster import eventually, refreshed
from tests.support.driver import K, QueuedJob, annotations, kubectl, resource_of, uid, uids
from tests.support.explained import summary
from tests.support.judge import BEYOND_QUOTA, KILLED
from tests.support.kueue import kueue_manager, make_queue, plane_with_pods
from tests.support.operators import (
    JOBSET_BIN,
    JOBSETS,
    KUBERAY_BIN,
    RAY_CLUSTERS,
    RAY_JOBS,
    a_jobset,
    a_ray_cluster,
    a_ray_job,
    jobset_operator,
    kuberay_operator,
)
from tests.webhook.harness import registered_webhook
from worker.admin.installation import InstallationOptions
from worker.admin.kueue_config import entry_of
from worker.api.keys import MULTIKUEUE
from worker.cli.kinds import managed_kinds
from worker.cli.options import KUEUE_CONFIGMAP
from worker.kube.client import connect
from worker.kube.errors import ApiError
from worker.kube.kueue import KEY
from worker.kube.resources import (
    ADMISSION_CHECKS,
    CLUSTER_QUEUES,
    CONFIG_MAPS,
    FLAVORS,
    JOBS,
    KUEUE_GROUP,
    KUEUE_VERSION,
    NAMESPACES,
    PODS,
    WORKLOAD_PRIORITY_CLASSES,
    WORKLOADS,
    Resource,
)
from worker.sandbox.objects import QUEUE, a_flavor, a_job, a_namespace, an_object
from worker.sandbox.status import condition, is_true
from worker.sandbox.usher import usher_process

pytestmark = [pytest.mark.kueue, pytest.mark.pods, pytest.mark.timeout(600)]

SECRETS = Resource("", "v1", "secrets", "Secret")
CLUSTERS = Resource(KUEUE_GROUP, KUEUE_VERSION, "multikueueclusters", "MultiKueueCluster")
CONFIGS = Resource(KUEUE_GROUP, KUEUE_VERSION, "multikueueconfigs", "MultiKueueConfig")
CARRIED = (JOBS, JOBSETS, RAY_CLUSTERS, RAY_JOBS)
KINDS, CRDS = [each.name for each in CARRIED], ["jobset", "kuberay"]
KUEUES_CONFIG = KUEUE_CONFIGMAP.split("/")


@pytest.fixture(scope="module")
async def plane():
    """Its own, since a test cuts it off."""
    async with plane_with_pods(crds=CRDS) as plane:
        yield plane


@pytest.fixture
async def ray_statuses(plane):
    if not KUBERAY_BIN:
        pytest.skip("KUBERAY_BIN does not name KubeRay's operator")
    async with kuberay_operator(plane) as statuses:
        yield statuses


@pytest.fixture(scope="module", autouse=True)
async def worker(plane, charted_usher):
    async with AsyncExitStack() as stack:
        if JOBSET_BIN:
            await stack.enter_async_context(jobset_operator(plane))
        yield await stack.enter_async_context(charted_usher(kinds=(*KINDS, PODS.name), webhook=True))


@pytest.fixture(scope="module")
async def manager(plane, namespace_selector):
    """Usher has those kinds and StatefulSets, with the chart's rights. Its pods are Kueue's own."""
    kinds = [*KINDS, "statefulsets.apps"]
    selector = {"matchLabels": dict([namespace_selector.split("=")])}
    chart = await rendered_chart(kinds=kinds, namespaceSelector=selector)
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        hub = await enter(plane_with_pods(crds=CRDS, kueue=False))
        kube = await enter(connect(str(hub.kubeconfig)))
        kueue = await enter(AsyncExitStack())

        async def restart_kueue(*, with_jobs=False, patience="5s"):
            await kueue.aclose()
            entries = [entry_of(each) for each in CARRIED if not (with_jobs and each is JOBS)]
            integrations = {"frameworks": ["pod", *["batch/job"] * with_jobs], "externalFrameworks": entries}
            dispatching = {"externalFrameworks": [{"name": each} for each in entries]}
            data = {KEY: json.dumps({"integrations": integrations, "multiKueue": dispatching})}
            await kube.patch(CONFIG_MAPS, *KUEUES_CONFIG, {"data": data})
            dispatching["workerLostTimeout"] = patience
            await kueue.enter_async_context(kueue_manager(hub, kube, integrations, multiKueue=dispatching))

        await kube.create(NAMESPACES, "", a_namespace(KUEUES_CONFIG[0]))
        await kube.create(CONFIG_MAPS, KUEUES_CONFIG[0], an_object(CONFIG_MAPS, KUEUES_CONFIG[1]))
        await restart_kueue()
        await connect_worker(kube, plane)
        trusted, own = await user_like(hub, kube, chart, "watcher", "worker")
        options = {"trusted": trusted, "configurations": of_kind(chart, "WebhookConfiguration")}
        options["kubeconfig"] = (await user_like(hub, kube, chart, "webhook"))[1]
        await enter(registered_webhook(hub, kube, namespace_selector, *kinds, **options))
        usher = await enter(usher_process("run", "--kinds", ",".join(kinds), kubeconfig=own))
        yield SimpleNamespace(kube=kube, kubeconfig=hub.kubeconfig, restart_kueue=restart_kueue)
        print(usher.output)


async def connect_worker(kube, worker):
    def data(path):
        return base64.b64encode(path.read_bytes()).decode()

    pair = worker.authority.issue("multikueue", group="system:masters")
    cluster = {"server": worker.api_server.url, "certificate-authority-data": data(worker.authority.cert)}
    kubeconfig = {
        "clusters": [{"name": "w", "cluster": cluster}],
        "users": [
            {
                "name": "w",
                "user": {"client-certificate-data": data(pair.cert), "client-key-data": data(pair.key)},
            }
        ],
        "contexts": [{"name": "w", "context": {"cluster": "w", "user": "w"}}],
        "current-context": "w",
    }
    secret = an_object(SECRETS, "west", stringData={"kubeconfig": json.dumps(kubeconfig)})
    await kube.create(SECRETS, "kueue-system", secret)
    source = {"kubeConfig": {"locationType": "Secret", "location": "west"}}
    parameters = {"apiGroup": KUEUE_GROUP, "kind": CONFIGS.kind, "name": "workers"}
    for resource, name, spec in (
        (CLUSTERS, "west", {"clusterSource": source}),
        (CONFIGS, "workers", {"clusters": ["west"]}),
        (ADMISSION_CHECKS, "multikueue", {"controllerName": MULTIKUEUE, "parameters": parameters}),
    ):
        await kube.create(resource, "", an_object(resource, name, spec=spec))
    await kube.create(FLAVORS, "", a_flavor("any"))


@pytest.fixture(autouse=True)
async def queues(manager, kube, namespace, namespace_selector, make_flavor, history):
    await manager.kube.create(NAMESPACES, "", a_namespace(namespace, dict([namespace_selector.split("=")])))
    await make_queue(manager.kube, namespace, {"any": 2}, ["multikueue"])
    await make_queue(kube, namespace, {await make_flavor({"zone": "west"}): 2})
    yield
    assert not [pod for pod in await manager.kube.items(PODS, namespace) if "nodeName" in pod["spec"]]


@pytest.fixture
def dispatch(manager, namespace):
    async def create(manifest):
        resource = await resource_of(manager.kube, manifest)
        return QueuedJob(
            manager.kube, None, resource, await manager.kube.create(resource, namespace, manifest)
        )

    return create


@pytest.fixture
def copy_of(kube, history):
    async def find(job, *, after=None):
        async def made():
            found = await refreshed(kube, job.resource, job.created)
            return found if found and not (after and uid(found) == uid(after.created)) else None

        return QueuedJob(kube, None, job.resource, await eventually(made, 120), history=history)

    return find


async def until_gone(kube, resource, namespace):
    async def gone():
        return not await kube.items(resource, namespace)

    await eventually(gone)


async def test_a_job_runs_on_the_worker_and_its_status_and_finish_come_back(
    manager, worker, kube, namespace, dispatch, copy_of
):
    job = await dispatch(a_job(parallelism=2, suspend=False))
    assert (job.created["spec"]["managedBy"], job.created["spec"]["suspend"]) == (MULTIKUEUE, True)
    copy = await copy_of(job)
    assert [pod["spec"]["nodeSelector"] for pod in await copy.running(2)] == [{"zone": "west"}] * 2
    assert all(K + "multikueue-worker-workload-pod" in pod["metadata"]["labels"] for pod in await copy.pods())
    await job.owner(lambda owner: owner["status"]["ready"] == 2)
    original = await job.workload_with("PodsReady")
    assert (await copy.workload())["spec"] == original["spec"]
    assert "is running in worker cluster west" in await summary(job)

    await copy.finish_pods()
    assert (await job.finished())["reason"] == "Succeeded"
    assert is_true(await job.owner(), "Complete")
    await until_gone(kube, JOBS, namespace)
    await until_gone(kube, WORKLOADS, namespace)
    assert not worker.logs("step", step="create")


async def run_to_its_end(job, kube, history):
    """On whichever copy there is by then."""

    async def complete():
        if copy := await refreshed(kube, job.resource, job.created):
            await QueuedJob(kube, None, job.resource, copy, history=history).finish_pods()
        return is_true(await job.owner(), "Complete")

    await eventually(complete, 240, every=0.5)
    assert (await job.finished())["reason"] == "Succeeded"


async def test_a_preemption_on_the_manager_waits_for_the_workers_pods(manager, dispatch, copy_of):
    urgent = an_object(WORKLOAD_PRIORITY_CLASSES, "urgent", value=9)
    await manager.kube.create(WORKLOAD_PRIORITY_CLASSES, "", urgent)
    job = await dispatch(a_job(grace=600, requests={"cpu": "2"}))
    first = await copy_of(job)
    await first.running(1)
    await job.workload_with("PodsReady")
    preemptor = await dispatch(a_job("urgent", labels={K + "priority-class": "urgent"}))
    await first.terminating(1)
    await job.owner(lambda owner: owner["status"].get("terminating") == 1)
    assert is_true(await job.workload(), "QuotaReserved")
    await first.finish_pods(outcome="Failed")
    await job.released()

    ahead = await copy_of(preemptor)
    await ahead.finish_pods(await ahead.running(1))
    second = await copy_of(job, after=first)
    assert "usher/fence" in annotations(await job.owner())
    await second.finish_pods(await second.running(1))
    assert (await job.finished())["reason"] == "Succeeded"


async def test_a_pause_on_the_manager(kube, namespace, dispatch, copy_of, history):
    history.excuse(KILLED)  # Kueue deletes both copies, as the Workloads' specs differ.
    history.excuse(BEYOND_QUOTA)
    job = await dispatch(a_job())
    await (await copy_of(job)).running(1)
    await job.workload_with("PodsReady")
    await job.edit_workload({"spec": {"active": False}})
    await job.released()
    await until_gone(kube, JOBS, namespace)
    await job.edit_workload({"spec": {"active": True}})
    await run_to_its_end(job, kube, history)


@pytest.mark.parametrize("mode", ["NonIndexed", "Indexed"])
async def test_a_job_that_is_dispatched_again_goes_on_where_it_was(
    kube, namespace, dispatch, copy_of, history, mode
):
    history.excuse(KILLED)  # As in any pause.
    history.excuse(BEYOND_QUOTA)
    job = await dispatch(a_job(parallelism=2, completions=3, completionMode=mode, backoffLimit=5))
    first = await copy_of(job)
    good, bad = await first.running(2)
    await first.finish_pods([good])
    await first.finish_pods([bad], outcome="Failed")
    await job.owner(lambda owner: (owner["status"]["succeeded"], owner["status"]["failed"]) == (1, 1))
    with pytest.raises(ApiError, match="cannot decrease"):  # So Kueue could never copy a fresh Job's status.
        await job.edit({"status": {"failed": None}}, "status")
    await job.edit_workload({"spec": {"active": False}})
    await job.released()
    await until_gone(kube, PODS, namespace)
    await job.edit_workload({"spec": {"active": True}})
    second = await copy_of(job, after=first)
    await second.finish_pods(await second.running(2))
    assert (await job.finished())["reason"] == "Succeeded"
    assert [(await job.owner())["status"][count] for count in ("succeeded", "failed")] == [3, 1]


async def test_a_preemption_on_the_worker_has_it_dispatched_again(
    dispatch, copy_of, kube, namespace, history
):
    job = await dispatch(a_job(parallelism=2))
    first = await copy_of(job)
    await first.running(2)
    await job.workload_with("PodsReady")
    pod_sets = [{"template": a_job()["spec"]["template"]}]
    urgent = an_object(WORKLOADS, "urgent", spec={"queueName": QUEUE, "priority": 9, "podSets": pod_sets})
    await kube.create(WORKLOADS, namespace, urgent)
    assert "evicted on worker cluster" in (await job.events("Stopped"))[0]["message"]
    await job.workload_with("Admitted", "False")
    assert not (await job.suspended())["status"].get("active")
    await first.running(0)

    await kube.delete(WORKLOADS, namespace, "urgent")
    await run_to_its_end(job, kube, history)


async def test_a_copy_that_someone_deletes_is_made_again(kube, dispatch, copy_of, history):
    history.excuse(KILLED)  # Kueue makes and deletes copies until the two sides agree again.
    history.excuse(BEYOND_QUOTA)
    job = await dispatch(a_job())
    first = await copy_of(job)
    await first.running(1)
    await job.workload_with("PodsReady")
    await first.delete()
    await run_to_its_end(job, kube, history)


@pytest.mark.skipif(not JOBSET_BIN, reason="JOBSET_BIN does not name JobSet's operator")
async def test_a_jobset(dispatch, copy_of):
    job = await dispatch(a_jobset({"leader": 1, "workers": 1}))
    copy = await copy_of(job)
    pods = await copy.running(2)
    await job.workload_with("PodsReady")
    await copy.finish_pods(pods)
    assert (await job.finished())["reason"] == "Succeeded"


@pytest.mark.parametrize("make", [a_ray_cluster, a_ray_job])
async def test_a_ray_job_is_preempted_on_the_manager_and_dispatched_again(
    manager, kube, namespace, dispatch, copy_of, history, ray_statuses, make
):
    history.excuse(KILLED)  # The statuses of Ray do not count pods that are leaving.
    history.excuse(BEYOND_QUOTA)
    for side in (manager.kube, kube):
        quota = {
            "op": "replace",
            "path": "/spec/resourceGroups/0/coveredResources",
            "value": ["cpu", "memory"],
        }
        resources = [{"name": "cpu", "nominalQuota": 3}, {"name": "memory", "nominalQuota": "9Gi"}]
        amounts = quota | {"path": "/spec/resourceGroups/0/flavors/0/resources", "value": resources}
        await side.patch(CLUSTER_QUEUES, "", namespace, [quota, amounts])
    job = await dispatch(make(workers=1))
    first, count = await copy_of(job), sum((await job.counts()).values())
    await first.running(count)
    await job.workload_with("PodsReady")

    urgent = an_object(WORKLOAD_PRIORITY_CLASSES, namespace, value=9)
    await manager.kube.create(WORKLOAD_PRIORITY_CLASSES, "", urgent)
    preemptor = a_job("urgent", labels={K + "priority-class": namespace}, requests={"cpu": "3"})
    ahead = await copy_of(await dispatch(preemptor))
    await ahead.finish_pods(await ahead.running(1))
    second = await copy_of(job, after=first)
    pods = await second.running(count)
    await job.workload_with("PodsReady")
    if job.resource == RAY_JOBS:
        ray_statuses[(await second.owner())["status"]["jobId"]] = "SUCCEEDED"
        await second.finish_pods([pod for pod in pods if "ray.io/node-type" not in pod["metadata"]["labels"]])
        assert (await job.finished())["reason"] == "Succeeded"
    else:
        await job.delete()
    await until_gone(kube, job.resource, namespace)
    await until_gone(kube, WORKLOADS, namespace)


async def test_a_group_of_pods_from_kueues_own_integration(manager, namespace, dispatch, copy_of):
    def as_kueue_gates_it(name):
        labels = {K + "queue-name": QUEUE, K + "managed": "true", K + "pod-group-name": "group"}
        spec = a_job(pod={"schedulingGates": [{"name": K + "admission"}]})["spec"]["template"]["spec"]
        pod = an_object(PODS, name, labels, spec=spec)
        pod["metadata"]["annotations"] = {K + "pod-group-total-count": "2", K + "role-hash": "all"}
        return pod

    for copy in [await copy_of(pod) for pod in [await dispatch(as_kueue_gates_it(name)) for name in "pq"]]:
        pod = await copy.owner(lambda pod: pod["status"]["phase"] == "Running")
        assert pod["spec"]["nodeSelector"] == {"zone": "west"}
        await copy.finish_pods([pod])

    async def reason():
        return condition(await manager.kube.get(WORKLOADS, namespace, "group"), "Finished")["reason"]

    assert await eventually(reason) == "Succeeded"


async def test_a_kind_that_cannot_be_carried_is_refused(manager, namespace):
    template = a_job(pod={"restartPolicy": "Always"}, pod_metadata={"labels": {"app": "db"}})["spec"][
        "template"
    ]
    stateful_sets = Resource("apps", "v1", "statefulsets", "StatefulSet")
    spec = {"selector": {"matchLabels": {"app": "db"}}, "template": template}
    manifest = an_object(stateful_sets, "db", {K + "queue-name": QUEUE}, spec=spec)
    _, said = await kubectl(manager.kubeconfig, namespace, "create", manifest)
    assert "MultiKueue serves its queue, and it cannot carry statefulsets" in said
    options = InstallationOptions(managed_kinds("jobs.batch,statefulsets.apps", None), KUEUE_CONFIGMAP)
    can, cannot = await findings(manager.kubeconfig, options, "multikueue")
    assert (can.message, cannot.items) == ("MultiKueue can dispatch jobs.batch", ["statefulsets.apps"])


async def test_a_job_that_was_created_for_another_queue_is_refused(dispatch):
    job = await dispatch(a_job(queue="local"))
    with pytest.raises(ApiError, match='usher" denied the request'):
        await job.edit({"metadata": {"labels": {K + "queue-name": QUEUE}}})


async def test_a_lost_workers_job_gives_its_quota_back_and_runs_when_it_returns(
    plane, kube, dispatch, copy_of, history
):
    history.excuse(KILLED)
    history.excuse(BEYOND_QUOTA)
    job = await dispatch(a_job())
    await (await copy_of(job)).running(1)
    await job.workload_with("PodsReady")
    plane.api_server.kill()
    try:
        assert "Admitting remote lost" in (await job.events("Stopped"))[0]["message"]
        await job.workload(lambda workload: not is_true(workload, "Admitted"))
        assert (await job.suspended())["status"]["active"] == 1
    finally:
        await plane.api_server.start()

    await run_to_its_end(job, kube, history)


async def test_a_dispatched_job_goes_to_kueues_integration_and_back(manager, dispatch, copy_of):
    async def one_more(name):
        job = await dispatch(a_job(name, managedBy=MULTIKUEUE))
        copy = await copy_of(job)
        pods = await copy.running(1)
        await job.workload_with("PodsReady")
        return job, copy, pods

    both = [await one_more("ushers")]
    await manager.restart_kueue(with_jobs=True, patience="5m")
    both.append(await one_more("kueues"))
    await manager.restart_kueue(patience="5m")
    for job, copy, pods in both:
        await job.owner(lambda owner: "usher/applied" in annotations(owner))
        assert uids(await copy.running(1)) == uids(pods)
        await copy.finish_pods(pods)
        assert (await job.finished())["reason"] == "Succeeded"
