"""What cannot work ends at once, in one line with cause and remedy."""

import pytest

from tests.support.cluster import SERVICE_ACCOUNTS, service_account_token
from worker.sandbox.plane import control_plane
from worker.sandbox.process import free_port
from worker.sandbox.redis_server import redis_server


@pytest.fixture
def refusal(start_usher):
    async def refusal(*args, **options):
        async with start_usher(*args, wait=False, confined=False, **options) as usher:
            assert await usher.wait() == 2
            (line,) = usher.output.splitlines()
        return line

    return refusal


async def test_no_kubeconfig(refusal, tmp_path):
    line = await refusal("run", kubeconfig=tmp_path / "none", env={"KUBERNETES_SERVICE_HOST": ""})
    assert "cannot find a cluster" in line
    assert "KUBECONFIG" in line


async def test_no_cluster(refusal, plane):
    address = f"https://127.0.0.1:{free_port()}"
    line = await refusal("run", kubeconfig=plane.write_kubeconfig("nowhere", {"token": "x"}, address))
    assert f"cannot reach the API server at {address}" in line


async def test_no_kueue(refusal):
    async with control_plane() as bare:
        assert "Install Kueue" in await refusal("run", kubeconfig=bare.kubeconfig)


async def test_no_permission(refusal, plane, kube, namespace):
    await kube.create(SERVICE_ACCOUNTS, namespace, {"metadata": {"name": "nobody"}})
    token = await service_account_token(kube, namespace, "nobody")
    line = await refusal("run", kubeconfig=plane.write_kubeconfig("nobody", {"token": token}))
    assert "is forbidden" in line
    assert "Grant that permission" in line


@pytest.mark.parametrize(
    "url", ["localhost:6379", "redis://:hunter2@127.0.0.1:{port}", "redis://:hunter2@127.0.0.1:port"]
)
async def test_a_wrong_redis_url(refusal, url):
    line = await refusal("work", env={"USHER_REDIS_URL": url.format(port=free_port())})
    assert "--redis-url" in line
    assert "hunter2" not in line


@pytest.mark.parametrize("policy", ["allkeys-lru", "volatile-lru"])
async def test_a_redis_that_evicts_and_forbids_config(refusal, policy):
    async with redis_server("--maxmemory-policy", policy, "--rename-command", "CONFIG", "") as redis:
        line = await refusal("work", "--redis-url", redis.url)
    assert f"its maxmemory-policy is {policy}. Set it to noeviction" in line


async def test_a_role_apart_needs_redis(refusal):
    assert "Give --redis-url" in await refusal("watch")


async def test_an_unknown_kind(refusal):
    line = await refusal("run", "--kinds", "jobs.batch,jobz.batch")
    assert "unknown kind 'jobz.batch'" in line
    assert "--kind-file" in line


async def test_a_port_that_is_taken(refusal, redis_url):
    taken = redis_url.removeprefix("redis://").partition("/")[0]
    assert f"cannot listen on {taken}" in await refusal("run", "--listen", taken)
