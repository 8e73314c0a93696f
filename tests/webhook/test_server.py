"""The process itself: its reads, its certificate, bad requests, and how it starts and ends."""

import asyncio
import base64
import io
import json
import signal
import ssl

import pytest

from tests.support import unique
from tests.support.cluster import eventually
from tests.webhook.harness import Webhook, kubeconfig_of, registration
from tests.webhook.samples import APACHE, GATE, a_pod, a_review, an_apache_app
from worker.api import keys
from worker.api.workload import OwnerReference
from worker.kinds.loader import builtin_kinds
from worker.kube.catalog import Catalog
from worker.kube.client import connect
from worker.kube.errors import ApiError
from worker.kube.resources import CONFIG_MAPS, LOCAL_QUEUES, NAMESPACES, PODS
from worker.sandbox.objects import JOBS, a_job
from worker.sandbox.pki import KeyPair
from worker.sandbox.process import LOOPBACK
from worker.webhook.cluster import Cluster
from worker.webhook.server import LARGEST_REVIEW

ROUTES = ["/mutate-owner", "/validate-owner", "/mutate-pod", "/reclaim-pod"]
WORKER = "system:serviceaccount:usher-system:usher-worker"
SUSPEND = [{"op": "add", "path": "/spec/suspend", "value": True}]


class SecretVolume:
    """As the kubelet lays one out: the files are links into `..data`, a link that is swapped."""

    def __init__(self, folder):
        self.folder = folder
        self.pair = KeyPair(folder / "tls.crt", folder / "tls.key")
        for file in self.pair:
            file.symlink_to(f"..data/{file.name}")

    def publish(self, *contents):
        version = self.folder / unique("version")
        version.mkdir()
        for file, content in zip(self.pair, contents, strict=False):
            (version / file.name).write_bytes(content)
        (self.folder / "next").symlink_to(version)
        (self.folder / "next").replace(self.folder / "..data")


def a_pair(plane):
    return [file.read_bytes() for file in plane.authority.issue(unique("serving"), LOOPBACK)]


@pytest.fixture(scope="module")
def volume(plane, tmp_path_factory):
    volume = SecretVolume(tmp_path_factory.mktemp("secret"))
    volume.publish(*a_pair(plane))
    return volume


@pytest.fixture(scope="module")
async def webhook(plane, namespace_selector, volume):
    async with Webhook(plane, "--namespace-selector", namespace_selector, pair=volume.pair) as webhook:
        yield webhook
        assert "Traceback" not in webhook.output


async def ask(webhook, route, review):
    """The patch, or the refusal."""
    status, text = await webhook.request("POST", route, json=review)
    assert status == 200, text
    response = json.loads(text)["response"]
    if not response["allowed"]:
        return response["status"]["message"]
    return json.loads(base64.b64decode(response.get("patch", "")) or "[]")


async def test_only_managed_kinds_and_namespaces_are_touched(webhook, namespace):
    job = a_job(suspend=False)
    ungating = {"new": a_pod(), "old": a_pod(schedulingGates=[GATE]), "resource": PODS}
    assert await ask(webhook, "/mutate-owner", a_review(job, namespace=namespace)) == SUSPEND
    assert "without quota" in await ask(webhook, "/validate-owner", a_review(job, namespace=namespace))
    assert "only Usher" in await ask(webhook, "/validate-owner", a_review(**ungating, namespace=namespace))
    for review in (
        a_review(job, namespace="default"),
        a_review(**ungating, namespace="default"),
        a_review(job, namespace=namespace, subResource="status"),
        a_review(an_apache_app(), namespace=namespace, resource=APACHE),
        a_review(a_pod(), namespace=namespace, resource=PODS),
    ):
        assert [await ask(webhook, route, review) for route in ROUTES] == [[]] * len(ROUTES)


async def test_what_is_newer_than_its_caches_counts(kube, namespace_selector, make_namespace):
    cluster = Cluster(kube, Catalog(kube, [builtin_kinds()[JOBS.name]]), [], namespace_selector)
    assert await cluster.is_managed_kind(OwnerReference(JOBS.api_version, JOBS.kind, "parent"))
    await cluster.load()
    assert (await cluster.manages(await make_namespace()), await cluster.manages("default")) == (True, False)


@pytest.mark.parametrize("route", ROUTES)
async def test_bad_requests_get_a_4xx_and_it_lives_on(webhook, namespace, route):
    async def status(body, method="POST", **headers):
        return (await webhook.request(method, route, data=io.BytesIO(body), headers=headers))[0]

    assert await status(b"{") == 400
    assert await status(b" " * (LARGEST_REVIEW + 1)) == 413
    assert await status(b"not gzip", **{"Content-Encoding": "gzip"}) == 400
    assert await status(b"", "GET") == 405
    assert await webhook.metric("usher_webhook_reviews_total", route=route, result="malformed") == 3
    assert await ask(webhook, "/mutate-owner", a_review(a_job(suspend=False), namespace=namespace)) == SUSPEND


async def test_certificates_are_renewed_only_by_a_whole_pair(webhook, plane, volume):
    async def serves(cert):
        served = await asyncio.to_thread(ssl.get_server_certificate, (LOOPBACK, webhook.port))
        return served.encode() == cert

    def complaints():
        return len(webhook.logs("keeping the old certificate"))

    old_cert, old_key = (file.read_bytes() for file in volume.pair)
    cert, key = a_pair(plane)
    for count, broken in enumerate([(cert, old_key), (cert[:200], key), (cert,)], start=1):
        volume.publish(*broken)
        await eventually(lambda count=count: complaints() >= count)
        assert await serves(old_cert)
    volume.publish(cert, key)
    await eventually(lambda: serves(cert))
    assert await webhook.get("/readyz") == (200, "ok\n")


async def test_without_permissions_it_says_so_and_holds_what_it_can(plane, grant, make_namespace):
    name = unique("webhook")
    namespace = await make_namespace({keys.SCHEDULING_CLASS: "unreadable"})
    webhook = Webhook(plane, "--namespaces", namespace, kubeconfig=kubeconfig_of(plane, name))
    webhook.spawn()
    code = await webhook.wait()
    webhook.kill()
    assert code == 2
    assert "list and watch the ConfigMap kueue-system/kueue-manager-config" in webhook.output

    await grant(name, CONFIG_MAPS, verbs=("list", "watch"))
    webhook.spawn()
    try:
        status, text = await webhook.get("/readyz")
        assert (status, "localqueues" in text) == (503, True)
        assert await webhook.metric("usher_ready", role="webhook") == 0
        job, free = a_job(suspend=False), a_job(queue=None)
        assert await ask(webhook, "/mutate-owner", a_review(job, namespace=namespace)) == SUSPEND
        assert await ask(webhook, "/mutate-owner", a_review(job, namespace="default")) == []
        status, text = await webhook.request(
            "POST", "/mutate-owner", json=a_review(free, namespace=namespace)
        )
        assert (status, "Grant that permission" in text) == (500, True)

        await grant(name, LOCAL_QUEUES, NAMESPACES)
        await eventually(webhook.ready)
        assert await ask(webhook, "/mutate-pod", a_review(a_pod(), namespace=namespace, resource=PODS)) == []
        assert webhook.logs("cannot read a scheduling class")
    finally:
        webhook.kill()


async def test_sigterm_drains_and_the_outage_blocks_only_queued_jobs(
    plane, kube, user, namespace, namespace_selector, make_namespace
):
    classed = await make_namespace({keys.SCHEDULING_CLASS: "any"})
    async with Webhook(plane) as webhook, registration(plane, kube, webhook, namespace_selector, [JOBS.name]):
        job = a_job("leaving")
        job["metadata"]["finalizers"] = ["example.com/wait"]
        await user.create(JOBS, namespace, job)
        await user.delete(JOBS, namespace, "leaving")
        await user.create(JOBS, namespace, a_job("admitted"))

        async def slowly(review):
            yield review[:10]
            webhook.signal(signal.SIGTERM)
            await eventually(lambda: webhook.logs("draining"))
            yield review[10:]

        review = json.dumps(a_review(a_job(suspend=False))).encode()
        status, text = await webhook.request("POST", "/mutate-owner", data=slowly(review))
        assert (status, json.loads(text)["response"]["patchType"]) == (200, "JSONPatch")
        assert await webhook.wait() == 0

        with pytest.raises(ApiError, match=r"queued\.owners\.usher"):
            await user.create(JOBS, namespace, a_job())
        await user.create(JOBS, namespace, a_job(queue=None))
        await user.create(PODS, classed, a_pod())
        await user.patch(PODS, classed, "pod", {"metadata": {"labels": {"a": "b"}}})
        await user.patch(JOBS, namespace, "leaving", {"metadata": {"finalizers": None}})
        async with connect(str(kubeconfig_of(plane, WORKER, "system:masters"))) as worker:
            await worker.patch(JOBS, namespace, "admitted", {"spec": {"suspend": False}})
    await user.create(JOBS, namespace, a_job("later"))
