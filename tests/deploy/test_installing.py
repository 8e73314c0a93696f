"""Installing and upgrading on a real API server, and what each account may then do."""

import base64
import os
from dataclasses import replace
from functools import partial

import pytest

from tests.deploy.helm import CHART, DEPLOY, HOME, ROLES, TRAINING, run
from tests.deploy.node import CONFIGURATIONS, DEPLOYMENTS, SECRETS, Node, secret, template_of
from tests.support.cluster import eventually, eventually_passes
from worker.admin.installation import Installation, InstallationOptions
from worker.admin.leftovers import survey
from worker.admin.policies import BINDINGS, POLICIES, check_policies
from worker.admin.uninstall import uninstall
from worker.cli.options import KUEUE_CONFIGMAP
from worker.kinds.loader import builtin_kinds
from worker.kube.errors import ApiError
from worker.kube.resources import LOCAL_QUEUES, PODS, Resource
from worker.sandbox.objects import JOBS, a_job, an_object
from worker.sandbox.programs import find_program

REVIEWS = Resource("authorization.k8s.io", "v1", "subjectaccessreviews", "SubjectAccessReview")
ACCOUNTS = {role: f"{HOME}:usher-{role}" for role in ROLES} | {
    "kueue": "kueue-system:kueue-controller-manager"
}
VERBS = ("get", "list", "watch", "create", "update", "patch", "delete", "deletecollection")
WORKLOADS = "workloads.kueue.x-k8s.io"


@pytest.fixture
async def install(helm_in_cluster):
    yield helm_in_cluster.install
    await helm_in_cluster("uninstall", "usher")


async def allowed(kube, account, name, namespace=""):
    """The verbs that the API server lets an account use on `plural.group/subresource`."""
    resource, _, subresource = name.partition("/")
    plural, _, group = resource.partition(".")
    target = {"group": group, "resource": plural, "subresource": subresource, "namespace": namespace}
    verbs = []
    for verb in VERBS:
        user = f"system:serviceaccount:{ACCOUNTS[account]}"
        spec = {"user": user, "resourceAttributes": target | {"verb": verb}}
        review = {"apiVersion": REVIEWS.api_version, "kind": REVIEWS.kind, "spec": spec}
        verbs += [verb] if (await kube.create(REVIEWS, "", review))["status"]["allowed"] else []
    return " ".join(verbs)


async def assert_rights(kube, wanted, namespace=""):
    """`wanted` has, for each resource, the verbs of every account that has any."""

    async def as_wanted():
        for name, by_account in wanted.items():
            found = {account: await allowed(kube, account, name, namespace) for account in ACCOUNTS}
            assert {account: verbs for account, verbs in found.items() if verbs} == by_account, name

    await eventually_passes(as_wanted, timeout=30)


READERS = {"watcher": "list watch", "kueue": "get list watch"}
OF_A_KIND = READERS | {"worker": "get patch", "webhook": "get"}
OF_A_CONTROLLER = {"worker": "get", "webhook": "get"}
OF_PODS = {"watcher": "list watch", "worker": "get list patch delete", "webhook": "get"}


async def test_each_role_lacks_what_it_does_not_need(kube, install):
    await install()
    await assert_rights(
        kube,
        {
            "jobs.batch": OF_A_KIND,
            "jobs.batch/status": {"worker": "patch"},
            "jobs.batch/finalizers": {"worker": "update"},
            WORKLOADS: {"watcher": "list watch", "worker": "get create patch delete", "webhook": "get"},
            f"{WORKLOADS}/status": {"worker": "patch"},
            "resourceflavors.kueue.x-k8s.io": {"worker": "get list watch"},
            "events": {"worker": "create"},
            "clusterqueues.kueue.x-k8s.io": {"webhook": "get"},  # Whether MultiKueue serves a queue.
            "jobsets.jobset.x-k8s.io": OF_A_CONTROLLER,
            "replicasets.apps": OF_A_CONTROLLER,
            "steps.example.com": {},
            "schedulingclasses.cozystack.io": {"worker": "get"},
            "namespaces": {"worker": "list watch"},
            "pods": OF_PODS,
        },
    )
    await assert_rights(kube, {"secrets": {}, "configmaps": {}}, HOME)


async def test_rights_follow_the_kinds_and_namespaces(kube, install, namespace):
    await install(kinds=["jobsets.jobset.x-k8s.io"], intermediateKinds=["steps.example.com"])
    children = {"worker": "get list patch", "webhook": "get"}
    await assert_rights(
        kube,
        {
            "jobs.batch": children,
            "jobs.batch/status": {"worker": "patch"},
            "steps.example.com": OF_A_CONTROLLER,
        },
    )

    await install(kinds=[], customKinds=[TRAINING], namespaces=[namespace])
    await assert_rights(kube, {"trainings.example.com": OF_A_KIND, "pods": OF_PODS}, namespace)
    elsewhere = {"trainings.example.com": READERS, "pods": {"watcher": "list watch"}, "events": {}}
    await assert_rights(kube, elsewhere, "default")


async def test_a_kind_whose_pods_have_the_workloads_is_only_read(kube, install):
    await install(kinds=["workflows.argoproj.io", "pipelineruns.tekton.dev"])
    await assert_rights(
        kube,
        {
            "workflows.argoproj.io": OF_A_CONTROLLER,
            "workflows.argoproj.io/finalizers": {},
            "pipelineruns.tekton.dev": OF_A_CONTROLLER | {"kueue": READERS["kueue"]},
            "taskruns.tekton.dev": OF_A_CONTROLLER,
            "pods": OF_PODS,
            "pods/finalizers": {"worker": "update"},
            "namespaces": {"worker": "list watch"},
        },
    )


async def test_the_pods_meet_the_restricted_profile(kube, install):
    await install(customKinds=[TRAINING])
    for component in (*ROLES, "redis"):
        spec = (await template_of(kube, component))["spec"]
        assert spec["containers"][0]["securityContext"]["readOnlyRootFilesystem"]
        await kube.create(PODS, HOME, an_object(PODS, component, spec=spec))
    del spec["securityContext"]
    with pytest.raises(ApiError, match='violates PodSecurity "restricted'):
        await kube.create(PODS, HOME, an_object(PODS, "lax", spec=spec))


async def credentials(kube):
    """Both Secrets, once it is clear that every webhook trusts the one that is served."""
    tls = await secret(kube, "usher-webhook-tls")
    for resource in CONFIGURATIONS:
        for hook in (await kube.get(resource, "", "00-usher"))["webhooks"]:
            assert base64.b64decode(hook["clientConfig"]["caBundle"]).decode() == tls["ca.crt"]
    return tls, await secret(kube, "usher-redis")


async def delete_secrets(kube):
    for name in ("usher-redis", "usher-webhook-tls"):
        await kube.delete(SECRETS, HOME, name)


async def test_an_upgrade_keeps_the_secrets_until_they_are_deleted(kube, install):
    async def state():
        return [*await credentials(kube), *[await template_of(kube, each) for each in (*ROLES, "redis")]]

    await install()
    first = await state()
    await install(worker={"replicas": 3})
    assert await state() == first

    await delete_secrets(kube)
    await install()
    assert all(new != old for new, old in zip(await state(), first, strict=True))


async def test_the_notes_name_the_kinds_that_kueue_claims(helm_in_cluster, install, configure_kueue):
    async def notes():
        await install(kinds=["jobs.batch", "rayjobs.ray.io", "sparkclusters.spark.apache.org"])
        return await helm_in_cluster("get", "notes", "usher")

    assert "Usher takes it that Kueue manages none" in await notes()
    await configure_kueue("kind: Configuration")
    assert "does not act on jobs.batch yet" in await notes()
    await configure_kueue("integrations: {frameworks: [ray.io/rayjob]}")
    assert "does not act on rayjobs.ray.io yet" in await notes()


async def test_a_dry_run_works_with_its_rights_beside_kueue(plane, kube, install, namespace, configure_kueue):
    await configure_kueue("integrations: {frameworks: [batch/job]}")
    await install(dryRun=True, namespaces=[namespace])
    async with Node(plane, kube).running("watcher", "worker") as roles:
        worker = roles["worker"]
        await kube.create(JOBS, namespace, a_job())
        await eventually(lambda: worker.metric("usher_steps_total", step="create"))
        assert not await worker.metric("usher_kube_requests_total", code="403", verb="create")
        assert not await worker.metric("usher_steps_total", step="create", result="ok")


@pytest.fixture
async def plain(plane, kube, helm_in_cluster):
    """The two steps of the manual, which the test takes."""
    kubectl = await find_program("kubectl")
    cluster = (f"--kubeconfig={plane.kubeconfig}", f"--cache-dir={plane.folder / 'kubectl'}")
    on_manifest = partial(run, kubectl, *cluster, f"--filename={DEPLOY / 'usher.yaml'}")
    path = f"{kubectl.parent}{os.pathsep}{os.environ['PATH']}"
    yield (
        partial(on_manifest, "apply"),
        partial(run, DEPLOY / "secrets.sh", *cluster, env=os.environ | {"PATH": path}),
    )
    await on_manifest("delete", "--selector=app.kubernetes.io/name=usher", "--wait=false")
    await delete_secrets(kube)


async def test_the_plain_manifest_and_its_script(plane, kube, plain, namespace, scheduler):
    for step in plain:
        await step()
    first = await credentials(kube)
    for step in plain:
        await step()
        assert await credentials(kube) == first

    async with Node(plane, kube).running(*ROLES):
        job = await kube.create(JOBS, namespace, a_job(suspend=False))
        assert job["spec"]["suspend"]
        await scheduler.workload_of(job)


@pytest.fixture
async def sync(plane, kube, helm_in_cluster):
    """Render with no cluster and apply, as Argo CD does, and run the Job. Gives what that printed."""
    kubectl = (
        await find_program("kubectl"),
        f"--kubeconfig={plane.kubeconfig}",
        f"--cache-dir={plane.folder / 'kubectl'}",
    )
    manifest = await helm_in_cluster("template", "usher", CHART)

    async def sync():
        await run(*kubectl, "apply", "--filename=-", stdin=manifest)
        (job,) = await kube.items(JOBS, HOME)
        return await Node(plane, kube).run_to_its_end(job)

    yield sync
    await run(*kubectl, "delete", "--filename=-", "--wait=false", stdin=manifest)
    await delete_secrets(kube)


async def test_a_rendered_chart_makes_its_secrets_once_in_the_cluster(
    plane, kube, sync, namespace, scheduler
):
    async def templates():
        return {each: await template_of(kube, each) for each in (*ROLES, "redis")}

    assert (await sync()).count("made the Secret") == 2
    first, before = await credentials(kube), await templates()
    async with Node(plane, kube).running(*ROLES):
        job = await kube.create(JOBS, namespace, a_job(suspend=False))
        assert job["spec"]["suspend"]
        await scheduler.workload_of(job)

    for each in before:
        running = {"status": {"replicas": 1, "readyReplicas": 1}}
        await kube.patch(DEPLOYMENTS, HOME, f"usher-{each}", running, subresource="status")
    assert (await sync()).count("kept the Secret") == 2
    assert (await credentials(kube), await templates()) == (first, before)

    await kube.delete(SECRETS, HOME, "usher-redis")
    await sync()
    assert [new == old for new, old in zip(await credentials(kube), first, strict=True)] == [True, False]
    assert [each for each, now in (await templates()).items() if now == before[each]] == ["webhook"]


async def test_doctor_and_uninstall_know_the_policy(plane, kube, install, namespace):
    settings = InstallationOptions([builtin_kinds()[JOBS.name]], KUEUE_CONFIGMAP, namespaces=[namespace])
    installation = Installation(kube, settings)

    async def found():
        (finding,) = await check_policies(installation)
        return finding.status, finding.message

    await install(namespaces=[namespace])
    await kube.create(LOCAL_QUEUES, namespace, an_object(LOCAL_QUEUES, "default", spec={"clusterQueue": "a"}))
    assert (await found())[0] == "ok"
    another = Installation(kube, replace(settings, namespaces=["default"]))
    assert not (await survey(another)).removals

    await kube.delete(BINDINGS, "", "00-usher")
    assert await found() == (
        "failed",
        "while the webhook is down, an unlabelled job escapes the LocalQueue default",
    )

    await install(namespaces=[namespace])
    await kube.delete(CONFIGURATIONS[0], "", "00-usher")
    assert "no webhook is there" in (await found())[1]
    await uninstall(installation, for_real=True)
    assert [await kube.get(each, "", "00-usher") for each in (POLICIES, BINDINGS)] == [None, None]
