"""The installed chart with kinds that are gated at the pod. The tests play the operators."""

import pytest

from tests.admin.helpers import controlled_by
from tests.deploy.helm import HOME, ROLES
from tests.deploy.node import CONFIGURATIONS, Node
from tests.pods.test_serving import serving
from tests.pods.units import a_pod
from tests.support import unique
from tests.support.cluster import eventually, refreshed
from tests.support.driver import K, is_gated, kubectl
from worker.admin.handover import check_handover
from worker.admin.installation import Installation, InstallationOptions
from worker.admin.permissions import check_permissions
from worker.admin.policies import BINDINGS, POLICIES, check_policies
from worker.admin.uninstall import uninstall
from worker.admin.webhook_check import check_webhook
from worker.api import keys
from worker.cli.options import KUEUE_CONFIGMAP
from worker.kinds.loader import builtin_kinds, load_kind
from worker.kube.errors import ApiError
from worker.kube.resources import LOCAL_QUEUES, NAMESPACES, PODS, SCHEDULING_CLASSES, WORKLOADS, Resource
from worker.sandbox.crds import install_crds, minimal_crd
from worker.sandbox.objects import DEPLOYMENTS, JOBS, a_job, a_namespace, an_object

WORKFLOWS = Resource("argoproj.io", "v1alpha1", "workflows", "Workflow")
REPLICA_SETS = Resource("apps", "v1", "replicasets", "ReplicaSet")
FLOWS = Resource("example.com", "v1", "flows", "Flow")
FLOW = {
    "apiVersion": "usher/v1",
    "kind": "JobKind",
    "resource": FLOWS.name,
    "hold": {"podGate": {"workload": "each"}},
    "pods": {"labels": {"app": "flow", "example.com/step": None}},
    "ignore": "has(self.spec.ignored)",
}
WITHOUT_A_CRD = "pipelineruns.tekton.dev"
KINDS = [JOBS.name, DEPLOYMENTS.name, WORKFLOWS.name, WITHOUT_A_CRD, PODS.name]
DEFAULT_QUEUE = an_object(LOCAL_QUEUES, "default", spec={"clusterQueue": "all"})
QUEUED = {keys.GATED_QUEUE_NAME: "main"}
OF_A_FLOW = {"app": "flow", "example.com/step": "1"}
SYSTEM = ("kube-system", "kueue-system", HOME)


@pytest.fixture(scope="module", autouse=True)
async def roles(plane, kube, helm_in_cluster):
    classes = minimal_crd(SCHEDULING_CLASSES, "Cluster")
    await install_crds(kube, [minimal_crd(WORKFLOWS), minimal_crd(FLOWS), classes])
    await kube.create(NAMESPACES, "", a_namespace("kueue-system"))
    await helm_in_cluster.install(
        kinds=KINDS,
        customKinds=[{"externalFramework": "Flow.v1.example.com", "declaration": FLOW}],
        namespaceSelector={"matchExpressions": [{"key": "left", "operator": "DoesNotExist"}]},
        webhook={"timeoutSeconds": 30},
    )
    async with Node(plane, kube).running(*ROLES) as processes:
        yield processes


@pytest.fixture
def installation(kube):
    kinds = [*(builtin_kinds()[name] for name in KINDS), load_kind(FLOW, "test")]
    return Installation(kube, InstallationOptions(kinds, KUEUE_CONFIGMAP))


def pod_of(owner=None, labels={}, annotations={}, *, controller=True, **spec):  # noqa: B006
    pod = a_pod(unique("pod"), labels, annotations, queued=False, **spec)
    pod["metadata"]["ownerReferences"] = [controlled_by(owner) | {"controller": controller}] if owner else []
    return pod


def step_of(workflow, **spec):
    return pod_of(workflow, {"workflows.argoproj.io/workflow": workflow["metadata"]["name"]}, **spec)


def queue_of(obj):
    labels = obj["metadata"].get("labels", {})
    return labels.get(keys.GATED_QUEUE_NAME) or labels.get(keys.QUEUE_NAME)


@pytest.fixture
def make(kube, namespace):
    def create(resource, labels={}, namespace=namespace, **spec):  # noqa: B006
        return kube.create(resource, namespace, an_object(resource, unique("it"), labels, spec=spec))

    return create


@pytest.fixture
def replica_of(kube):
    """A pod as a Deployment's ReplicaSet makes it."""

    async def make_pod(deployment):
        template = deployment["spec"]["template"]
        spec = {"selector": deployment["spec"]["selector"], "template": template}
        replicas = an_object(REPLICA_SETS, unique("replicas"), spec=spec)
        replicas["metadata"]["ownerReferences"] = [controlled_by(deployment)]
        replicas = await kube.create(REPLICA_SETS, deployment["metadata"]["namespace"], replicas)
        return pod_of(replicas, template["metadata"]["labels"] | {"pod-template-hash": "a"})

    return make_pod


@pytest.fixture
def units(kube, namespace, make, replica_of):
    """A plain pod, a group of one, a Workflow's pod and a Deployment's, once they have Workloads."""

    async def create():
        group = {K + "queue-name": "main", K + "pod-group-name": "group"}
        pods = [
            a_pod(),
            pod_of(None, group, {K + "pod-group-total-count": "1"}),
            step_of(await make(WORKFLOWS, QUEUED)),
            await replica_of(await kube.create(DEPLOYMENTS, namespace, serving(DEPLOYMENTS, 1))),
        ]
        created = [await kube.create(PODS, namespace, pod) for pod in pods]
        await eventually(lambda: have_finalizers(kube, namespace, [True] * 4))
        return created

    return create


async def have_finalizers(kube, namespace, wanted):
    return ["finalizers" in each["metadata"] for each in await kube.items(WORKLOADS, namespace)] == wanted


async def test_pods_are_queued_and_started_with_the_charts_rights(kube, namespace, units, scheduler, roles):
    await kube.create(SCHEDULING_CLASSES, "", an_object(SCHEDULING_CLASSES, "unasked", spec={}))
    await kube.patch(NAMESPACES, "", namespace, {"metadata": {"labels": {keys.SCHEDULING_CLASS: "unasked"}}})
    pods = await units()
    assert [(is_gated(pod), pod["spec"]["schedulerName"]) for pod in pods] == [
        (True, "default-scheduler")
    ] * 4
    for workload in await kube.items(WORKLOADS, namespace):
        await scheduler.admit(workload)

    async def ungated():
        return not any(map(is_gated, await kube.items(PODS, namespace)))

    await eventually(ungated)
    for pod, label in ((pods[0], keys.QUEUE_NAME), (pods[2], keys.STAMP_KIND)):
        with pytest.raises(ApiError) as refused:
            await kube.patch(
                PODS, namespace, pod["metadata"]["name"], {"metadata": {"labels": {label: None}}}
            )
        assert label in refused.value.message
    for process in roles.values():
        assert not await process.metric("usher_kube_requests_total", code="403"), process.output


async def test_an_outage_stops_the_pods_of_queued_jobs_and_no_others(
    plane, kube, namespace, make_namespace, make, replica_of, roles
):
    async def refused(where, pod):
        stored, said = await kubectl(plane.kubeconfig, where, "create --dry-run=server", pod)
        return stored is None and ("Usher's webhook" in said or "failed calling webhook" in said)

    defaulting = await make_namespace()
    earlier = {
        "workflow": await make(WORKFLOWS, namespace=defaulting),
        "deployment": await kube.create(DEPLOYMENTS, defaulting, serving(DEPLOYMENTS, 1, queued=False)),
        "job": await kube.create(JOBS, defaulting, a_job(queue=None)),
    }
    for each in (defaulting, *SYSTEM):
        await kube.create(LOCAL_QUEUES, each, DEFAULT_QUEUE)
    job = await kube.create(JOBS, namespace, a_job())
    admitted = {keys.QUEUE_NAME: "main", keys.POD_SET: "main"}
    mirror = {"kubernetes.io/config.mirror": "a"}
    queued = [
        (namespace, pod_of(None, {keys.QUEUE_NAME: "main"}), "main"),
        (namespace, step_of(await make(WORKFLOWS, QUEUED)), "main"),
        (namespace, pod_of(await make(FLOWS, QUEUED), OF_A_FLOW), "main"),
        (
            namespace,
            await replica_of(await kube.create(DEPLOYMENTS, namespace, serving(DEPLOYMENTS, 1))),
            "main",
        ),
        (defaulting, pod_of(), "default"),
    ]
    others = [
        (namespace, pod_of()),
        (namespace, step_of(await make(WORKFLOWS))),
        (namespace, pod_of(await make(FLOWS), OF_A_FLOW)),
        (namespace, pod_of(None, {"tekton.dev/pipelineRun": "run"})),
        (namespace, pod_of(job, admitted)),
        (defaulting, pod_of(nodeName="node")),
        (defaulting, pod_of(None, {keys.QUEUE_NAME: "main"}, mirror, nodeName="node")),
        (defaulting, step_of(earlier["workflow"])),
        (defaulting, pod_of(earlier["job"])),
        (defaulting, pod_of(earlier["job"], controller=False)),
        (defaulting, await replica_of(earlier["deployment"])),
        *((each, pod_of()) for each in SYSTEM[:2]),
        (HOME, pod_of() | {"spec": (await kube.items(DEPLOYMENTS, HOME))[0]["spec"]["template"]["spec"]}),
    ]
    step = await kube.create(PODS, namespace, step_of(await make(WORKFLOWS, QUEUED)))
    jobs_pod = await kube.create(PODS, namespace, pod_of(job, admitted))

    async def create_the_others():
        for where, pod in others:
            pod["metadata"]["name"] = unique("pod")
            stored = await kube.create(PODS, where, pod)
            assert (is_gated(stored), queue_of(stored)) == (False, queue_of(pod)), pod

    roles["webhook"].kill()
    try:
        for where, pod, _ in queued:
            await eventually(lambda: refused(where, pod), every=1)  # noqa: B023
        await create_the_others()
        for pod in (step, jobs_pod):
            await kube.patch(PODS, namespace, pod["metadata"]["name"], {"metadata": {"labels": {"a": "b"}}})
    finally:
        await roles["webhook"].start()

    await create_the_others()
    for where, pod, queue in queued:
        stored = await kube.create(PODS, where, pod)
        assert (is_gated(stored), queue_of(stored)) == (True, queue)
        assert "selfLink" not in (await refreshed(kube, PODS, stored))["metadata"]
    assert not is_gated(
        await kube.create(PODS, namespace, pod_of(await make(FLOWS, QUEUED, ignored=1), OF_A_FLOW))
    )


async def test_a_workflows_job_gets_the_default_queue(kube, namespace, make):
    await kube.create(LOCAL_QUEUES, namespace, DEFAULT_QUEUE)
    job = a_job(queue=None)
    job["metadata"]["ownerReferences"] = [controlled_by(await make(WORKFLOWS, QUEUED))]
    assert queue_of(await kube.create(JOBS, namespace, job)) == "default"


async def test_pods_workloads_are_let_go_with_their_namespace_and_taken_back(kube, namespace, units):
    await units()
    for left in ("yes", None):
        await kube.patch(NAMESPACES, "", namespace, {"metadata": {"labels": {"left": left}}})
        await eventually(lambda: have_finalizers(kube, namespace, [not left] * 4))  # noqa: B023


async def test_doctor_finds_nothing_amiss(installation):
    accounts = {role: (HOME, f"usher-{role}") for role in ROLES}
    probed = await check_webhook(installation)
    found = [*probed, *await check_policies(installation), *await check_permissions(installation, accounts)]
    assert [each.message for each in found if each.status != "ok" and "classes" not in each.message] == []
    by_pod = [each.message.partition(":")[0] for each in probed if each.message.endswith("/mutate-pod")]
    assert by_pod == [DEPLOYMENTS.name, WORKFLOWS.name, PODS.name, FLOWS.name]


async def test_doctor_and_uninstall_once_usher_is_gone(kube, namespace, units, installation, roles):
    """The last test: it takes the installation apart."""

    async def failures(check):
        return [(each.message, *each.items) for each in await check(installation) if each.status != "ok"]

    pods = await units()
    for process in roles.values():
        process.kill()
    assert len(await failures(check_webhook)) == len(await check_webhook(installation))
    await kube.delete(BINDINGS, "", f"00-usher.{WORKFLOWS.name}")
    assert await failures(check_policies) == [
        ("while the webhook is down, the pods of a queued job run with no quota", WORKFLOWS.name)
    ]

    all_but_pods = [kind for kind in installation.settings.kinds if kind.resource != PODS.name]
    report = await uninstall(
        Installation(kube, InstallationOptions(all_but_pods, KUEUE_CONFIGMAP)), for_real=False
    )
    assert "webhook" not in {each.what for each in report.removals}
    assert not (await uninstall(installation, for_real=True)).failed
    assert [await kube.items(each) for each in (*CONFIGURATIONS, POLICIES, BINDINGS)] == [[]] * 4
    assert await have_finalizers(kube, namespace, [False] * 4)
    for pod in pods:
        now = await refreshed(kube, PODS, pod)
        assert (now["spec"].get("schedulingGates"), now["metadata"]["labels"]) == (
            None,
            pod["metadata"]["labels"],
        )

    unregistered = [each for each in await check_webhook(installation) if "calls /mutate-pod" in each.message]
    assert [each.status for each in unregistered] == ["failed"] * 4
    await kube.create(PODS, namespace, a_pod("kueues", {K + "managed": "true"}, queued=False))
    stopped, kueues = await check_handover(installation)
    assert len([item for item in stopped.items if f"/{namespace}/" in item]) == len(pods)
    assert kueues.items == [f"{namespace}/kueues"]
