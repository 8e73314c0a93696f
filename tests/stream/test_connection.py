from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from worker.sandbox.redis_server import redis_server
from worker.stream.connection import StreamError, check_server, connect


def of_version(version):
    info = {"redis_version": version, "maxmemory_policy": "noeviction"}
    return SimpleNamespace(info=AsyncMock(return_value=info))


@pytest.mark.parametrize("version", ["5.0.14", "6.0.20", "6.2.6"])
async def test_an_old_redis_is_refused(version):
    with pytest.raises(StreamError, match=f"Redis {version} is too old .* Use Redis 7 or later"):
        await check_server(of_version(version))


@pytest.mark.parametrize("version", ["7.0.0", "10.1.0", 7.2])
async def test_a_later_one_is_not(version):
    assert await check_server(of_version(version))


async def test_a_user_who_may_not_run_info_is_not_refused():
    """The least ACL of earlier releases lacks it."""
    no_info = redis_server("--user", "default", "on", "nopass", "+@all", "-info")
    async with no_info as server, connect(server.url) as client:
        assert await check_server(client) is False
