"""Every test here runs on fakeredis and on redis-server."""

import pytest

from tests.stream.rig import Rig
from worker.sandbox.redis_server import redis_server
from worker.stream.connection import connect


@pytest.fixture(scope="module", params=["fakeredis", "redis-server"])
async def redis(request):
    if request.param == "fakeredis":
        async with connect(None) as client:
            yield client
    else:
        # The URL asks for what would break the client, were it heeded.
        async with redis_server() as server, connect(f"{server.url}?protocol=3&socket_timeout=0.1") as client:
            yield client


@pytest.fixture
async def rig(redis):
    await redis.flushall()
    rig = Rig(redis)
    await rig.store.begin()
    await rig.store.queue_every_key()
    return rig
