import pytest

from tests.admin.helpers import (
    a_webhook,
    account_kubeconfig,
    controlled_by,
    file_workload,
    findings,
    statuses,
    versions,
)
from tests.pure.kinds.objects import declare
from tests.support.cluster import eventually_passes
from tests.support.kueue import JOBS_LEFT_TO_USHER
from tests.webhook.harness import Webhook, registered_webhook, registration
from tests.webhook.samples import APACHE, CLUSTERS, GATE, a_pod, an_apache_app
from worker.admin.registrations import MUTATING, VALIDATING
from worker.api.keys import MULTIKUEUE
from worker.kube.resources import ADMISSION_CHECKS, EVENTS, KUEUE_GROUP, PODS, WORKLOADS
from worker.sandbox.objects import JOBS, a_job
from worker.sandbox.process import LOOPBACK, free_port
from worker.sandbox.redis_server import redis_server

pytestmark = pytest.mark.usefixtures("shared")


async def test_a_sound_installation_passes_until_its_worker_goes(
    plane,
    kube,
    namespace,
    namespace_selector,
    redis_url,
    start_usher,
    usher_command,
    configure_kueue,
    settings,
):
    await configure_kueue(JOBS_LEFT_TO_USHER | {"labelKeysToCopy": ["team"]})
    shared = ("--redis-url", redis_url, "--label-keys-to-copy", "team")
    doctor = ("doctor", *shared, "--namespace-selector", namespace_selector)
    doctor += ("--kueue-configmap", f"{namespace}/kueue")
    async with (
        start_usher("watch", *shared),
        registered_webhook(plane, kube, namespace_selector, "jobs.batch"),
    ):
        async with start_usher("work", *shared):
            status, found, _ = await usher_command(*doctor, "-o", "json")
            assert [each for each in found if each["status"] != "ok"] == []
            assert status == 0
            assert {each["check"] for each in found} == {
                *("api-server", "kueue-api", "kinds", "namespaces", "permissions", "redis", "processes"),
                *("webhook", "policy", "kueue-config", "multikueue", "handover", "declarations", "pods"),
                "unlabelled",
            }
            assert await versions(kube, namespace, JOBS, WORKLOADS, EVENTS) == {}
            same = {"redis_url": redis_url, "namespaces": [], "namespace_selector": namespace_selector}
            another_prefix = await findings(plane.kubeconfig, settings(**same, dry_run=True), "processes")
            assert statuses(another_prefix) == ["failed", "failed"]

        async def only_the_watcher_is_live():
            assert statuses(await findings(plane.kubeconfig, settings(**same), "processes")) == [
                "ok",
                "failed",
            ]

        await eventually_passes(only_the_watcher_is_live, every=1)
        status, text, _ = await usher_command(*doctor)
    assert status == 1
    assert "failed   processes     no worker is live\n" in text
    assert "Start one" in text


async def test_with_no_api_server_nothing_else_passes(plane, usher_command):
    kubeconfig = plane.write_kubeconfig("nowhere", {}, f"https://{LOOPBACK}:{free_port()}")
    status, (first, *rest), _ = await usher_command("doctor", "-o", "json", kubeconfig=kubeconfig)
    assert (status, first["check"], first["status"]) == (1, "api-server", "failed")
    assert first["remedy"].startswith("Check that it is up")
    assert {each["status"] for each in rest} == {"unknown"}


async def test_what_may_not_be_read_is_unknown(plane, kube, namespace, settings):
    kubeconfig = await account_kubeconfig(plane, kube, namespace, "nobody")
    for check in ("webhook", "kueue-config", "multikueue", "handover"):
        (finding,) = await findings(kubeconfig, settings(), check, ["watcher"])
        assert finding.status == "unknown"
        assert "forbidden" in finding.message


@pytest.mark.parametrize(
    ("check", "changes", "status", "words"),
    [
        ("redis", {}, "unknown", "no --redis-url"),
        ("processes", {}, "unknown", "no --redis-url"),
        ("kueue-config", {}, "unknown", "there is no ConfigMap"),
        ("namespaces", {"namespace_selector": "no-such=label"}, "warning", "none is managed"),
        ("namespaces", {"namespace_selector": "a in b"}, "failed", "unable to parse"),
        ("webhook", {}, "warning", "no webhook configuration calls /mutate-owner"),
    ],
)
async def test_a_bare_cluster(plane, settings, check, changes, status, words):
    (finding,) = await findings(plane.kubeconfig, settings(**changes), check)
    assert finding.status == status
    assert words in finding.message


async def test_a_kind_with_no_crd_fails(plane, settings):
    both = settings()
    both.kinds.append(declare())
    found = await findings(plane.kubeconfig, both, "kinds")
    assert [(each.status, each.message) for each in found] == [
        ("ok", "jobs.batch is served as batch/v1"),
        ("failed", "renders.studio.test has no CRD"),
    ]


async def test_a_cluster_without_kueue_fails(plane, settings, monkeypatch):
    monkeypatch.setattr("worker.kube.discovery.KUEUE_GROUP", f"absent.{KUEUE_GROUP}")
    (finding,) = await findings(plane.kubeconfig, settings(), "kueue-api")
    assert (finding.status, finding.remedy) == ("failed", "Install Kueue 0.15 or later.")


@pytest.mark.parametrize(
    ("args", "status", "words"),
    [
        (["--maxmemory-policy", "allkeys-lru"], "failed", "allkeys-lru"),
        (["--rename-command", "INFO", ""], "unknown", "does not tell"),
        (["--requirepass", "other"], "failed", "cannot use Redis"),
    ],
)
async def test_a_faulty_redis(plane, settings, args, status, words):
    async with redis_server(*args) as redis:
        url = redis.url.replace("//", "//:hunter2@") if "other" in args else redis.url
        (finding,) = await findings(plane.kubeconfig, settings(redis_url=url), "redis")
    assert finding.status == status
    assert words in finding.message
    assert "hunter2" not in repr(finding)


async def test_a_multikueue_manager_is_told_what_it_lacks(plane, settings, create_for_now, configure_kueue):
    await configure_kueue(JOBS_LEFT_TO_USHER)
    await create_for_now(ADMISSION_CHECKS, spec={"controllerName": "example.com/other"})
    assert statuses(await findings(plane.kubeconfig, settings(), "multikueue")) == ["ok"]
    await create_for_now(ADMISSION_CHECKS, spec={"controllerName": MULTIKUEUE})
    (finding,) = await findings(plane.kubeconfig, settings(), "multikueue")
    assert (finding.status, finding.items) == ("warning", ["Job.v1.batch"])


async def test_the_probe_tells_the_kinds_that_the_webhook_serves(
    plane, kube, namespace_selector, settings, install_shared_crds
):
    await install_shared_crds("apache-spark")
    async with (
        Webhook(plane, "--kinds", APACHE.name) as webhook,
        registration(plane, kube, webhook, namespace_selector, [APACHE.name, JOBS.name]),
    ):
        found = await findings(plane.kubeconfig, settings(APACHE.name, JOBS.name, CLUSTERS.name), "webhook")
    assert statuses(found) == ["ok", "failed", "failed"], found
    assert "passed the webhook unchanged" in found[1].message
    assert "no webhook configuration calls /mutate-owner" in found[2].message


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"failurePolicy": "Fail"}, "connection refused"),
        ({"failurePolicy": "Ignore"}, "passed the webhook unchanged"),
        ({"namespaceSelector": {"matchLabels": {"no-such": "label"}}}, "picks no managed namespace"),
    ],
)
async def test_a_webhook_that_does_not_answer_fails(
    plane, namespace, settings, create_for_now, fields, words
):
    for resource, path in ((MUTATING, "/mutate-owner"), (VALIDATING, "/validate-owner")):
        await create_for_now(resource, webhooks=[a_webhook(path, namespace, **fields)])

    async def fails():
        (finding,) = await findings(plane.kubeconfig, settings(), "webhook")
        assert finding.status == "failed"
        assert words in finding.message

    await eventually_passes(fails)


async def test_it_lists_the_very_jobs_that_the_workers_then_stop(
    plane, kube, namespace, scheduler, make_flavor, settings, start_usher
):
    flavor = await make_flavor()

    async def running(name, **how):
        return await kube.create(JOBS, namespace, a_job(name, suspend=False, **how))

    agreed = await running("agreed")
    await scheduler.admit(await file_workload(kube, agreed), flavor)
    await scheduler.admit(await file_workload(kube, await running("resized", requests={"cpu": "2"})), flavor)
    await scheduler.admit(await file_workload(kube, await running("unlabelled", queue=None)), flavor)
    await running("unfiled")
    await running("unqueued", queue=None)
    await kube.create(JOBS, namespace, a_job("waiting"))
    child = a_job("child", suspend=False)
    child["metadata"]["ownerReferences"] = [controlled_by(agreed)]
    await kube.create(JOBS, namespace, child)

    (finding,) = await findings(plane.kubeconfig, settings(), "handover")
    assert finding.status == "warning"
    assert finding.items == [
        f"jobs.batch/{namespace}/resized: The job no longer matches its Workload",
        f"jobs.batch/{namespace}/unfiled: No Workload holds quota for it",
        f"jobs.batch/{namespace}/unlabelled: The job is no longer queued",
    ]

    async with start_usher("run", "--namespaces", namespace) as usher:

        async def stopped():
            assert usher.logs("step", key=f"jobs.batch/{namespace}/waiting", step="create")
            assert await usher.metric("usher_queue_depth") == 0
            keys = {line["key"] for line in usher.logs("step", step="stop")}
            assert keys == {item.partition(":")[0] for item in finding.items}

        await eventually_passes(stopped)
    assert statuses(await findings(plane.kubeconfig, settings(), "handover")) == ["ok"]


async def test_a_gate_held_job_runs_once_a_pod_has_no_gate(
    plane, kube, namespace, settings, install_shared_crds
):
    await install_shared_crds("apache-spark")
    gated = {"podTemplateSpec": {"spec": {"schedulingGates": [GATE]}}}
    await kube.create(APACHE, namespace, an_apache_app(driverSpec=gated, executorSpec=gated))
    labels = {"spark.operator/spark-app-name": "app", "spark-role": "driver"}
    await kube.create(PODS, namespace, a_pod(labels, schedulingGates=[GATE]))
    assert statuses(await findings(plane.kubeconfig, settings(APACHE.name), "handover")) == ["ok"]
    await kube.patch(PODS, namespace, "pod", {"spec": {"schedulingGates": None}})
    (finding,) = await findings(plane.kubeconfig, settings(APACHE.name), "handover")
    assert finding.items == [f"{APACHE.name}/{namespace}/app: No Workload holds quota for it"]
