"""Spark applications with real pods, under operators that react by themselves."""

from contextlib import AsyncExitStack

import pytest

from tests.spark.apache_status import attempt_of, state_of
from tests.spark.operators import Apache, Kubeflow
from tests.support.driver import is_gated, kubectl, uids
from tests.webhook.samples import APACHE, KUBEFLOW, a_kubeflow_app, an_apache_app
from worker.api import keys
from worker.api.pointer import dig
from worker.kube.discovery import discover
from worker.sandbox.following import in_background
from worker.sandbox.objects import QUEUE

pytestmark = pytest.mark.pods

ROUTES = pytest.mark.parametrize("apply", ["apply", "apply --server-side"])


@pytest.fixture(scope="module")
async def usher(kube, install_shared_crds, charted_usher):
    kinds = [APACHE.name, KUBEFLOW.name]
    if not all([await discover(kube, kind) for kind in kinds]):
        await install_shared_crds("kubeflow-spark", "apache-spark")
    async with charted_usher(kinds=kinds, webhook=True) as usher:
        yield usher


@pytest.fixture
async def submit(submit, usher):
    """Gives the job, with its `operator` at work."""
    async with AsyncExitStack() as stack:

        async def operated(operator, manifest, **options):
            job = await submit(manifest, **options)
            job.operator = operator(job)
            await stack.enter_async_context(in_background(job.operator.run()))
            return job

        yield operated


def with_restarts(**config):
    tolerations = {"applicationTolerations": {"restartConfig": config}} if config else {}
    return an_apache_app(sparkConf={"spark.executor.instances": "1"}, **tolerations)


def restart_config(app):
    config = dig(app, "spec", "applicationTolerations", "restartConfig") or {}
    return {key: value for key, value in config.items() if key != "restartCounterResetMillis"}


def role(pod):
    return pod["metadata"]["labels"]["spark-role"]


async def waits_again(app):
    await app.released()
    await app.pods(lambda pods: [(role(pod), is_gated(pod)) for pod in pods] == [("driver", True)])


async def end_driver(app, pods, outcome):
    """It shuts its executors down first."""
    await app.finish_pods([pod for pod in pods if role(pod) == "executor"])
    await app.finish_pods(await app.running(1), outcome)


async def test_a_preempted_application_runs_again_and_its_own_failure_is_final(submit, make_flavor):
    app = await submit(Apache, with_restarts())
    for zone in "ab":
        pods = await app.run(await make_flavor({"zone": zone}))
        assert [pod["spec"]["nodeSelector"] for pod in pods] == [{"zone": zone}] * 2
        assert restart_config(await app.owner()) == {}
        if zone == "a":
            await app.evict()
            await waits_again(app)
    await end_driver(app, pods, "Failed")
    assert (await app.finished())["reason"] == "Failed"
    assert attempt_of(app.operator.status)["id"] == 1


@pytest.mark.parametrize("apply", ["apply", "apply --server-side --force-conflicts"])
async def test_preemptions_use_up_no_attempt(apply, submit, make_flavor, plane):
    manifest = with_restarts(restartPolicy="OnFailure", maxRestartAttempts=1)
    app, flavor = await submit(Apache, manifest, by=apply), await make_flavor()
    for _ in range(2):
        await app.run(flavor)
        await app.evict()
        await waits_again(app)
    pods, before = await app.run(flavor), await app.owner()
    after, said = await kubectl(plane.kubeconfig, app.namespace, apply, manifest)
    assert after["metadata"]["generation"] == before["metadata"]["generation"], said

    await end_driver(app, pods, "Failed")
    await app.pods(lambda now: not uids(now) & uids(pods))
    await end_driver(app, await app.running(2), "Failed")
    assert (await app.finished())["reason"] == "Failed"
    assert attempt_of(app.operator.status)["id"] == 3


async def test_a_stop_outlasts_an_apply_and_its_worker(usher, submit, make_flavor):
    app, flavor = await submit(Apache, with_restarts(restartPolicy="Never"), by="apply"), await make_flavor()
    await app.run(flavor)
    await app.owner(lambda it: state_of(it["status"]) == "RunningHealthy")
    app.operator.paused = True
    await app.evict()
    await app.running(0)
    usher.kill()
    try:
        applied, said = await app.apply()
        assert applied, said
        app.operator.paused = False
        await app.owner(lambda it: attempt_of(it["status"])["id"] == 1)
    finally:
        await usher.restart()
    await waits_again(app)
    pods = await app.run(flavor)
    assert restart_config(await app.owner()) == {"restartPolicy": "Never"}
    await end_driver(app, pods, "Succeeded")
    assert (await app.finished())["reason"] == "Succeeded"


@ROUTES
async def test_an_unchanged_apply_leaves_running_applications_of_one_name_alone(apply, submit, make_flavor):
    kubeflows = a_kubeflow_app({keys.QUEUE_NAME: QUEUE}, cores=1.5, tolerations=[{"key": "mine"}])
    kubeflows["spec"]["nodeSelector"] = {"disk": "ssd"}
    apps = [await submit(Kubeflow, kubeflows, by=apply), await submit(Apache, with_restarts(), by=apply)]
    flavor = await make_flavor({"zone": "a", "disk": "ssd"}, [{"key": "spot"}])
    running = [await app.run(flavor) for app in apps]
    for app, pods in zip(apps, running, strict=True):
        assert all(pod["spec"]["nodeSelector"] == {"zone": "a", "disk": "ssd"} for pod in pods)
        assert all("spot" in [each["key"] for each in pod["spec"]["tolerations"]] for pod in pods)
        before = await app.owner()
        after, said = await app.apply(server_side="server" in apply, force=app is apps[0])
        assert after, said
        assert after["spec"] == before["spec"]

    await apps[0].evict()
    await apps[0].released()
    assert uids(await apps[1].running(2)) == uids(running[1])
