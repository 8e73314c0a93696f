from contextlib import asynccontextmanager

import pytest

from tests.faults.proxy import proxy_to
from worker.sandbox.objects import a_job
from worker.sandbox.process import LOOPBACK, free_port
from worker.sandbox.redis_server import redis_server


@pytest.fixture(scope="module")
async def proxy(plane):
    async with proxy_to(plane) as proxy:
        yield proxy


@pytest.fixture
def queued(submit):
    """Creates a Job, and gives its driver once it has a Workload."""

    async def queued(name="job", **fields):
        job = await submit(a_job(name, **fields))
        await job.workload()
        return job

    return queued


@pytest.fixture
def tls_redis():
    """Starts a Redis that serves a certificate on its `tls_address`."""

    @asynccontextmanager
    async def start(pair, *args):
        port = free_port()
        tls = ["--tls-port", str(port), "--tls-cert-file", str(pair.cert), "--tls-key-file", str(pair.key)]
        async with redis_server(*tls, "--tls-auth-clients", "no", *args) as server:
            server.tls_address = f"{LOOPBACK}:{port}"
            yield server

    return start
