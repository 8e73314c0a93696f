from contextlib import suppress

import pytest

from tests.admin.helpers import a_webhook, account_kubeconfig, file_workload, grant, versions
from tests.support.cluster import eventually, refreshed
from tests.support.kueue import JOBS_RUN_BY_KUEUE
from tests.webhook.samples import APACHE, CLUSTERS, GATE, a_pod, a_spark_cluster, an_apache_app
from worker.admin import leftovers
from worker.admin.installation import Installation
from worker.admin.registrations import MUTATING, VALIDATING
from worker.admin.uninstall import uninstall
from worker.api import keys
from worker.kube.client import Kube, connect
from worker.kube.errors import ApiError
from worker.kube.resources import PODS, WORKLOADS
from worker.sandbox.objects import JOBS, a_job

OURS = {"app.kubernetes.io/name": "usher"}
OTHER_GATE = {"name": "example.com/other"}
OTHER_FINALIZER = "example.com/other"
GATED = {"spec": {"schedulingGates": [OTHER_GATE, GATE]}}
EVERYTHING = (JOBS, APACHE, CLUSTERS, PODS, WORKLOADS)


@pytest.fixture(scope="module", autouse=True)
async def crds(install_shared_crds):
    await install_shared_crds("apache-spark")


@pytest.fixture
def run(kube, settings):
    async def run(*kinds, client=kube, for_real=True, **changes):
        report = await uninstall(Installation(client, settings(*kinds, **changes)), for_real=for_real)
        results = {(each.what, each.name): each.result for each in report.removals}
        return report, results, {each.message: each.items for each in report.warnings}

    return run


@pytest.fixture
def gated_app(kube, namespace):
    """An application and its driver."""

    async def make():
        spec = {"driverSpec": {"podTemplateSpec": GATED}, "executorSpec": {"podTemplateSpec": GATED}}
        app = await kube.create(APACHE, namespace, an_apache_app(**spec))
        labels = {"spark.operator/spark-app-name": "app", "spark-role": "driver"}
        return app, await kube.create(PODS, namespace, a_pod(labels, **GATED["spec"]))

    return make


def name_of(obj):
    return obj["metadata"]["name"]


async def refuses_writes(kube, pod):
    try:
        await kube.patch(
            PODS, pod["metadata"]["namespace"], name_of(pod), {"metadata": {"labels": {"a": "b"}}}
        )
    except ApiError as error:
        return "failed calling webhook" in error.message
    return False


async def test_it_shows_then_removes_then_finds_nothing(
    kube, namespace, usher_command, create_for_now, gated_app
):
    app, pod = await gated_app()
    cluster = a_spark_cluster()
    cluster["spec"]["workerSpec"] = {"statefulSetSpec": {"template": GATED}}
    cluster = await kube.create(CLUSTERS, namespace, cluster)
    job = await kube.create(JOBS, namespace, a_job())
    filed = await file_workload(kube, job, finalizers=[OTHER_FINALIZER, keys.FINALIZER])
    stranded = await file_workload(kube, app)
    await kube.delete(WORKLOADS, namespace, name_of(stranded))
    # Usher is gone already, so until this goes, no gate can be taken off.
    unanswered = a_webhook("/validate-owner", namespace, [APACHE, PODS])
    dead = await create_for_now(VALIDATING, OURS, webhooks=[unanswered])
    await eventually(lambda: refuses_writes(kube, pod))
    before = await versions(kube, namespace, *EVERYTHING)
    command = ("uninstall", "--namespaces", namespace, "--kinds", f"jobs.batch,{APACHE.name},{CLUSTERS.name}")

    status, text, _ = await usher_command(*command)
    assert status == 0
    assert text.startswith(f"would remove {VALIDATING.name}/{name_of(dead)}\nwould remove the finalizer of ")
    assert f"would remove the gate of pods/{namespace}/pod\n" in text
    assert "start at once, without quota" in text
    assert f"{leftovers.FROZEN}\n  - {CLUSTERS.name}/{namespace}/cluster\n" in text
    assert f"{leftovers.COPIED}\n  - {APACHE.name}/{namespace}/app\n" in text
    assert f"{leftovers.SUSPENDED}\n  - jobs.batch/{namespace}/job\n" in text
    assert f"{leftovers.UNCONFIRMED}\n  - " in text
    assert text.endswith("Add --yes to go ahead.\n")
    assert await versions(kube, namespace, *EVERYTHING) == before
    assert await refreshed(kube, VALIDATING, dead)

    status, report, _ = await usher_command(*command, "--yes", "-o", "json")
    order = ["webhook", "finalizer", "finalizer", "template-gate", "template-gate", "pod-gate"]
    assert [(each["what"], each["result"]) for each in report["removals"]] == [(w, "removed") for w in order]
    assert status == 0
    assert await refreshed(kube, VALIDATING, dead) is None
    assert await refreshed(kube, WORKLOADS, stranded) is None
    assert (await refreshed(kube, WORKLOADS, filed))["metadata"]["finalizers"] == [OTHER_FINALIZER]
    assert (await refreshed(kube, PODS, pod))["spec"]["schedulingGates"] == [OTHER_GATE]
    for resource, owner, times in ((APACHE, app, 2), (CLUSTERS, cluster, 1)):
        spec = str((await refreshed(kube, resource, owner))["spec"])
        assert (spec.count(GATE["name"]), spec.count(OTHER_GATE["name"])) == (0, times)

    after = await versions(kube, namespace, *EVERYTHING)
    status, text, _ = await usher_command(*command, "--yes")
    assert (status, text.splitlines()[0]) == (0, "There is nothing to remove.")
    assert leftovers.FROZEN in text
    assert await versions(kube, namespace, *EVERYTHING) == after


async def test_other_kinds_and_namespaces_are_untouched(kube, namespace, make_namespace, gated_app, run):
    app, _ = await gated_app()
    await file_workload(kube, app)
    elsewhere = await make_namespace()
    await file_workload(kube, await kube.create(JOBS, elsewhere, a_job()))
    before = [await versions(kube, each, *EVERYTHING) for each in (namespace, elsewhere)]
    _, results, _ = await run("jobs.batch", CLUSTERS.name)
    assert results == {}
    assert [await versions(kube, each, *EVERYTHING) for each in (namespace, elsewhere)] == before


async def test_a_kind_that_is_kueues_again_keeps_its_finalizers(kube, namespace, configure_kueue, run):
    await configure_kueue(JOBS_RUN_BY_KUEUE)
    await file_workload(kube, await kube.create(JOBS, namespace, a_job()))
    _, results, warnings = await run()
    assert (results, warnings) == ({}, {leftovers.KUEUES: ["jobs.batch"]})


async def test_a_finished_owner_is_not_edited(kube, namespace, gated_app, run):
    await gated_app()
    state = {"status": {"currentState": {"currentStateSummary": "ResourceReleased"}}}
    await kube.patch(APACHE, namespace, "app", state, subresource="status")
    _, results, _ = await run(APACHE.name)
    assert results == {("pod-gate", "pod"): "removed"}


async def test_only_configurations_that_are_wholly_ushers_go(kube, namespace, create_for_now, run):
    async def configuration(*paths, resources=(JOBS,), labels={}):  # noqa: B006
        webhooks = [a_webhook(path, namespace, resources) for path in paths]
        return name_of(await create_for_now(MUTATING, labels, webhooks=webhooks))

    by_hand = await configuration("/mutate-owner", "/mutate-pod", resources=[JOBS, APACHE])
    mixed = await configuration("/mutate-owner", "/theirs")
    another_products = await configuration("/mutate-pod")
    another_installations = await configuration("/mutate-owner", resources=[CLUSTERS], labels=OURS)
    _, results, warnings = await run()
    assert results == {("webhook", by_hand): "removed"}
    assert warnings == {
        leftovers.WIDER: [APACHE.name],
        leftovers.SHARED: [f"{MUTATING.kind} {mixed}"],
        leftovers.FOREIGN: [f"{MUTATING.kind} {another_installations}"],
    }
    assert {mixed, another_products, another_installations} <= set(map(name_of, await kube.items(MUTATING)))


async def test_a_write_that_lost_a_race_is_worked_out_anew(kube, namespace, run, monkeypatch):
    workload = await file_workload(kube, await kube.create(JOBS, namespace, a_job()))

    async def raced(*args, **options):
        monkeypatch.undo()
        finalizers = {"metadata": {"finalizers": [keys.FINALIZER, OTHER_FINALIZER]}}
        await kube.patch(WORKLOADS, namespace, name_of(workload), finalizers)
        return await Kube.patch(*args, **options)

    monkeypatch.setattr(Kube, "patch", raced)
    _, results, _ = await run()
    assert results == {("finalizer", name_of(workload)): "removed"}
    assert (await refreshed(kube, WORKLOADS, workload))["metadata"]["finalizers"] == [OTHER_FINALIZER]


async def test_a_refusal_is_reported_and_only_a_webhooks_stops_the_rest(
    plane, kube, namespace, gated_app, create_for_now, run, monkeypatch
):
    monkeypatch.setattr("worker.admin.uninstall.PAUSES", (0, 0))
    await gated_app()
    hook = await create_for_now(MUTATING, OURS, webhooks=[a_webhook("/mutate-pod", "no-such-namespace")])
    kubeconfig = await account_kubeconfig(plane, kube, namespace, "limited")
    rules = [
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]},
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["patch"]},
    ]
    await grant(kube, namespace, "limited", rules)
    async with connect(str(kubeconfig)) as limited:

        async def may_read():
            with suppress(ApiError):
                return await limited.items(MUTATING)

        await eventually(may_read)
        report, results, _ = await run(APACHE.name, client=limited)
        assert set(results.values()) == {"failed"}
        assert [each.error for each in report.removals[1:]] == ["the webhook has to go first"] * 2

        await kube.delete(MUTATING, "", name_of(hook))
        report, results, _ = await run(APACHE.name, client=limited)
    assert results == {("template-gate", "app"): "failed", ("pod-gate", "pod"): "removed"}
    assert report.failed
    assert "cannot patch" in report.removals[0].error


async def test_it_warns_of_workers_that_still_run(kube, namespace, redis_url, start_usher, run):
    await kube.create(PODS, namespace, a_pod(OURS | {"app.kubernetes.io/component": "worker"}))
    await kube.patch(PODS, namespace, "pod", {"status": {"phase": "Running"}}, subresource="status")
    async with start_usher("run", "--redis-url", redis_url, "--namespaces", namespace, confined=False):
        report, _, _ = await run(for_real=False, redis_url=redis_url)
    await kube.delete(PODS, namespace, "pod")
    assert report.warnings[0].message.startswith("Usher's workers still run")
    assert report.warnings[0].items == [f"the pod {namespace}/pod", "1 with a heartbeat in Redis"]
