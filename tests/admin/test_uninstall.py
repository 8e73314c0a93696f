import itertools
from contextlib import suppress

import pytest

from tests.admin.helpers import a_webhook, account_kubeconfig, file_workload, grant, versions
from tests.pure.kinds.objects import declare
from tests.support.cluster import eventually, refreshed
from tests.support.kueue import JOBS_LEFT_TO_USHER, JOBS_RUN_BY_KUEUE
from tests.webhook.samples import APACHE, CLUSTERS, GATE, a_pod, a_spark_cluster, an_apache_app
from worker.admin import leftovers
from worker.admin.installation import Installation
from worker.admin.registrations import MUTATING, VALIDATING
from worker.admin.uninstall import uninstall
from worker.api import keys
from worker.errors import UsherError
from worker.kube.client import Kube, connect
from worker.kube.errors import ApiError
from worker.kube.managed_by import ANNOTATION, ManagedBy
from worker.kube.resources import PODS, WORKLOADS
from worker.sandbox.objects import JOBS, a_job
from worker.sandbox.process import LOOPBACK, free_port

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


async def test_only_configurations_that_are_wholly_these_go(
    kube, namespace, make_namespace, create_for_now, run
):
    async def configuration(*paths, resources=(JOBS,), labels={}, places=(namespace,)):  # noqa: B006
        term = {"key": "kubernetes.io/metadata.name", "operator": "In", "values": list(places)}
        picked = {"namespaceSelector": {"matchExpressions": [term]}}
        webhooks = [a_webhook(path, namespace, resources, **picked) for path in paths]
        return name_of(await create_for_now(MUTATING, labels, webhooks=webhooks))

    elsewhere, no_crd = await make_namespace(), JOBS._replace(group="absent.test")
    by_hand = await configuration("/mutate-owner", "/mutate-pod", resources=[JOBS, no_crd])
    another_products = await configuration("/mutate-pod")
    staying = {
        leftovers.SHARED: [await configuration("/mutate-owner", "/theirs")],
        leftovers.WIDER: [
            await configuration("/mutate-owner", resources=[JOBS, APACHE]),
            await configuration("/mutate-owner", resources=[JOBS._replace(plural="*")]),
            await configuration("/mutate-owner", places=[namespace, elsewhere]),
            await configuration("/mutate-owner", places=[namespace, "yet-to-come"]),
        ],
        leftovers.FOREIGN: [
            await configuration("/mutate-owner", resources=[CLUSTERS], labels=OURS),
            await configuration("/mutate-owner", places=[elsewhere]),
        ],
    }
    _, results, warnings = await run()
    assert results == {("webhook", by_hand): "removed"}
    for message, names in staying.items():
        assert {f"{MUTATING.kind} {name}" for name in names} <= set(warnings[message])
    left = set(map(name_of, await kube.items(MUTATING)))
    assert left >= {another_products, *itertools.chain(*staying.values())}


async def test_without_kueues_configuration_a_finalizer_that_may_be_its_own_stays(
    kube, namespace, create_for_now, gated_app, configure_kueue, run
):
    kueues = await file_workload(kube, await kube.create(JOBS, namespace, a_job("kueues")))
    await kube.patch(WORKLOADS, namespace, name_of(kueues), {"metadata": {"managedFields": [{}]}})
    _, results, warnings = await run()
    assert (results, warnings[leftovers.UNCONFIRMED]) == ({}, ["jobs.batch"])

    # Usher filed these. But Kueue is there, and Jobs may have been handed back to it.
    job = await file_workload(kube, await kube.create(JOBS, namespace, a_job()))
    app = await file_workload(kube, (await gated_app())[0])
    paths = ("/validate-kueue-x-k8s-io-v1beta2-workload", "/validate-batch-v1-job")
    await create_for_now(VALIDATING, webhooks=[a_webhook(path, "no-such-namespace") for path in paths])
    _, results, _ = await run("jobs.batch", APACHE.name)
    assert [name for what, name in results if what == "finalizer"] == [name_of(app)]

    await configure_kueue(JOBS_LEFT_TO_USHER)
    _, results, _ = await run()
    assert results == {("finalizer", name_of(each)): "removed" for each in (kueues, job)}


async def test_a_workload_whose_crd_is_gone_is_told_by_its_annotation(kube, namespace, settings):
    kind, chosen = declare(), settings()
    chosen.kinds[:] = [kind]
    for name, marks in (("ours", {ANNOTATION: ManagedBy(kind.resource, ("",)).encode()}), ("unknown", {})):
        metadata = {"namespace": namespace, "name": name, "uid": name}
        owner = {"apiVersion": "studio.test/v1", "kind": "Render", "metadata": metadata}
        workload = await file_workload(kube, owner)
        await kube.patch(WORKLOADS, namespace, name_of(workload), {"metadata": {"annotations": marks}})
    await uninstall(Installation(kube, chosen), for_real=True)
    kept = [each for each in await kube.items(WORKLOADS, namespace) if "finalizers" in each["metadata"]]
    assert [each["metadata"]["ownerReferences"][0]["name"] for each in kept] == ["unknown"]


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
    hook = await create_for_now(MUTATING, OURS, webhooks=[a_webhook("/mutate-pod", namespace)])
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


@pytest.fixture
async def refuses(kube, namespace, create_for_now, run):
    """Its refusal, if there is one. The webhook, which would go first, must then be there still."""
    hook = await create_for_now(MUTATING, OURS, webhooks=[a_webhook("/mutate-pod", namespace, [CLUSTERS])])

    async def refuses(**changes):
        report, _, _ = await run(for_real=False, **changes)
        if not any(each.message.startswith("Usher's workers") for each in report.warnings):
            return ""
        with pytest.raises(UsherError, match=r"^nothing was changed") as raised:
            await run(**changes)
        assert await refreshed(kube, MUTATING, hook) == hook
        return str(raised.value)

    return refuses


async def test_it_refuses_while_a_workers_pod_serves_any_of_it(kube, namespace, namespace_selector, refuses):
    in_the_way = {
        (): True,
        ("work", "--kinds=jobs.batch,rayjobs.ray.io", f"--namespaces=other,{namespace}"): True,
        ("work", "--namespace-selector", namespace_selector): True,
        ("work", "--kinds=rayjobs.ray.io"): False,
        ("work", "--namespaces=other", f"--namespace-selector={namespace_selector}"): False,
        ("work", "--namespace-selector=no-such-label"): False,
        ("work", "--dry-run"): False,
    }
    for args, wanted in in_the_way.items():
        pod = a_pod(OURS | {"app.kubernetes.io/component": "worker"})
        pod["spec"]["containers"][0]["args"] = args
        await kube.create(PODS, namespace, pod)
        try:
            assert (f"(the pod {namespace}/pod). Stop them first." in await refuses()) is wanted, args
        finally:
            await kube.delete(PODS, namespace, "pod")


async def test_it_refuses_while_a_worker_with_other_options_beats(redis_url, start_usher, refuses):
    async with start_usher("run", "--redis-url", redis_url, "--kinds", f"jobs.batch,{APACHE.name}") as usher:
        assert "1 with a heartbeat in Redis" in await refuses(redis_url=redis_url)
        assert not await refuses(redis_url=redis_url, namespaces=["other"])
        assert await usher.stop() == 0
    assert not await refuses(redis_url=redis_url)


async def test_it_refuses_when_it_cannot_tell(refuses):
    assert "leave out --redis-url" in await refuses(redis_url=f"redis://{LOOPBACK}:{free_port()}")
