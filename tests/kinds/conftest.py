import pytest

from tests.kinds.operators import OPERATORS, Job
from tests.kinds.played import Played
from tests.webhook.harness import kubeconfig_of, registered_webhook
from worker.kube.client import connect
from worker.kube.discovery import discover
from worker.sandbox.objects import a_job


@pytest.fixture(scope="module")
async def user(plane):
    """Someone whom the webhook does not trust."""
    async with connect(str(kubeconfig_of(plane, "carol", "system:masters"))) as kube:
        yield kube


@pytest.fixture(scope="module")
async def usher(plane, kube, namespace_selector, install_shared_crds, start_usher, redis_url):
    """Workers and the webhook, for every built-in kind."""
    kinds = [operator.resource.name for operator in OPERATORS]
    if not all([await discover(kube, kind) for kind in kinds]):  # They are megabytes, and slow to send again.
        await install_shared_crds("jobset", "kuberay", "kubeflow-trainer", "kubeflow-spark", "apache-spark")
    async with (
        registered_webhook(plane, kube, namespace_selector, *kinds),
        start_usher("run", "--kinds", ",".join(kinds), "--redis-url", redis_url) as usher,
    ):
        yield usher


@pytest.fixture
def submit(usher, kube, user, namespace):
    return lambda operator, manifest, where=namespace: Played.submit(kube, user, where, operator, manifest)


@pytest.fixture
def caught_up(kube, namespace, make_flavor):
    """Takes a Job from its creation to its release. By then Usher has acted on what came before."""

    async def wait():
        job = a_job()
        job["metadata"] = {"generateName": "canary-", "labels": job["metadata"]["labels"]}
        canary = Played(kube, Job(), await kube.create(Job.resource, namespace, job))
        await canary.admit(await make_flavor())
        await canary.until_suspended(False)
        await canary.evict()
        await canary.until_workload("QuotaReserved", False)

    return wait
