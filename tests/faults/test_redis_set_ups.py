"""Jobs go through Redis as users run it."""

import asyncio
import re
from contextlib import closing, suppress
from pathlib import Path

import pytest

from tests.faults.sentinel import client_of, sentinel_group
from tests.support.cluster import eventually, eventually_passes
from worker.sandbox.objects import a_job
from worker.sandbox.process import LOOPBACK
from worker.sandbox.programs import find_program
from worker.sandbox.redis_server import redis_server

pytestmark = pytest.mark.pods

DOCS = Path(__file__).parents[2] / "docs" / "reliability.md"
LUA = Path(__file__).parents[2] / "worker" / "stream" / "lua"


def documented_rights():
    return re.search(r"ACL SETUSER usher on >PASSWORD ([^`]+)```", DOCS.read_text())[1].split()


async def there_and_back(queued, server):
    """A start, and then a stop whose news is flushed."""
    story = await queued()
    await story.run()
    await story.evict()
    async with client_of(server) as client:
        await client.flushall()
    await story.restored()
    await story.released()


async def test_tls_and_the_documented_acl(plane, start_usher, tls_redis, queued):
    user = ["--user", "alice", "on", ">sesame", *documented_rights()]
    async with tls_redis(plane.authority.issue("redis", LOOPBACK), *user) as server:
        url = f"rediss://alice:sesame@{server.tls_address}/1?ssl_ca_certs={plane.authority.cert}"
        async with start_usher("run", env={"USHER_REDIS_URL": url}) as usher, client_of(server) as admin:
            await there_and_back(queued, server)
            await eventually(lambda: ran(admin, "xinfo|consumers"))
            assert await usher.stop() == 0
            assert await admin.acl_log() == []
            assert not re.search("alice|sesame", usher.output)


async def ran(client, command):
    return f"cmdstat_{command}" in await client.info("commandstats")


def test_the_documented_acl_has_every_command_of_the_scripts():
    scripts = "".join(file.read_text() for file in LUA.iterdir())
    used = {command.lower() for command in re.findall(r"redis\.p?call\('(\w+)'", scripts)}
    assert used
    assert used <= {right.lstrip("+").partition("|")[0] for right in documented_rights()}


async def test_valkey(start_usher, queued):
    async with (
        redis_server(executable=await find_program("valkey-server")) as valkey,
        start_usher("run", "--redis-url", valkey.url) as usher,
    ):
        await there_and_back(queued, valkey)
        assert not usher.logs("waiting for Redis")


async def test_a_full_redis_loses_nothing(start_usher, submit, queued):
    async with (
        redis_server() as server,
        client_of(server) as client,
        start_usher("run", "--redis-url", server.url) as usher,
    ):
        admitted, evicted = await queued("admitted"), await queued("evicted")
        await evicted.run()
        await client.config_set("maxmemory", 1)
        await admitted.admit()
        await evicted.evict()
        new = await submit(a_job("new"))

        async def says_why():
            status, text = await usher.get("/readyz")
            assert (status, "maxmemory" in text) == (503, True)

        await eventually_passes(says_why)
        await client.config_set("maxmemory", 0)
        await admitted.suspended(False)
        await evicted.released()
        await new.workload()
        await eventually(usher.ready)


async def test_deleting_jobs_drains_a_full_redis(start_usher, submit, queued):
    bulky = a_job()
    bulky["spec"]["template"]["metadata"] = {"labels": {f"label-{n}": "x" * 60 for n in range(180)}}
    async with (
        redis_server() as server,
        client_of(server) as client,
        start_usher("run", "--redis-url", server.url) as usher,
    ):
        known = await queued("known")
        fillers = [
            await submit(bulky | {"metadata": bulky["metadata"] | {"name": f"filler-{n}"}}) for n in range(30)
        ]
        for filler in fillers:
            await filler.workload()
        await client.config_set("maxmemory", (await client.info("memory"))["used_memory"] - 400_000)
        new = await submit(a_job("new"))
        await eventually(lambda: usher.logs("Redis is full"))
        await known.start()
        assert not await new.workloads()

        for filler in fillers:
            await filler.delete()
        await new.start()
        await eventually(usher.ready)


async def test_a_job_too_large_for_a_snapshot_lives_on_reads(start_usher, submit):
    manifest = a_job(grace=600)
    manifest["spec"]["template"]["metadata"] = {"annotations": {f"note-{n}": "x" for n in range(3000)}}
    async with (
        redis_server() as server,
        client_of(server) as client,
        start_usher("run", "--redis-url", server.url) as usher,
    ):
        job = await submit(manifest)
        await job.run()
        assert await client.memory_usage(f"{usher.logs('started')[0]['prefix']}:bodies", samples=0) < 20_000
        await job.evict()
        await job.finish_pods(await job.terminating(1))
        await job.released()


async def test_a_failover_that_loses_an_admission(start_usher, queued):
    async with (
        sentinel_group() as group,
        start_usher("watch", "--redis-url", group.url) as watcher,
    ):
        async with start_usher("work", "--redis-url", group.url):
            story = await queued()
        primary, _ = await group.roles()

        async def publish_the_admission():
            await story.admit()
            async with group.client(primary) as client:
                await eventually(lambda: client.xlen(f"{watcher.logs('started')[0]['prefix']}:urgent"))

        await group.fail_over(publish_the_admission)
        async with start_usher("work", "--redis-url", group.url):
            await story.suspended(False)
        assert watcher.logs("listing again", reason="redis_lost_writes")


async def test_a_managed_failover_behind_one_address(start_usher, queued):
    """The old primary lives on as a replica, and keeps its connections."""
    async with redis_server() as old, redis_server() as new:
        primary = old

        async def relay(reader, writer):
            with suppress(ConnectionError), closing(writer):
                while data := await reader.read(2**16):
                    writer.write(data)

        async def accept(reader, writer):
            from_redis, to_redis = await asyncio.open_connection(LOOPBACK, primary.port)
            await asyncio.gather(relay(reader, to_redis), relay(from_redis, writer))

        async with await asyncio.start_server(accept, LOOPBACK, 0) as address, client_of(old) as client:
            url = f"redis://{LOOPBACK}:{address.sockets[0].getsockname()[1]}"
            async with start_usher("run", "--redis-url", url):
                story = await queued()
                primary = new
                await client.replicaof(LOOPBACK, new.port)
                await story.start()
