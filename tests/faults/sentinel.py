"""A primary, its replica and one Sentinel."""

import asyncio
from contextlib import asynccontextmanager

from redis.asyncio import Redis
from redis.exceptions import RedisError

from tests.support import unique
from worker.sandbox.process import LOOPBACK, Process, free_port
from worker.sandbox.redis_server import redis_server
from worker.sandbox.waiting import until

SERVICE = "usher"


def client_of(server, **options):
    return Redis.from_url(
        f"redis://{LOOPBACK}:{server.port}", decode_responses=True, socket_timeout=30, **options
    )


class SentinelProcess(Process):
    def __init__(self, primary, settings):
        self.port = free_port()
        config = primary.folder / "sentinel.conf"
        lines = [
            f"bind {LOOPBACK}",
            f"port {self.port}",
            f"dir {primary.folder}",
            f"sentinel monitor {SERVICE} {LOOPBACK} {primary.port} 1",
            f"sentinel down-after-milliseconds {SERVICE} 2000",
            f"sentinel failover-timeout {SERVICE} 5000",
            *settings,
        ]
        config.write_text("\n".join(lines))
        super().__init__(
            "sentinel", [primary.command[0], config, "--sentinel"], primary.folder / "sentinel.log"
        )

    async def ready(self):
        return "+slave slave" in self.output


class Group:
    def __init__(self, servers, sentinel, password, sentinel_password):
        self.sentinel = sentinel
        self.url = f"redis+sentinel://{LOOPBACK}:{sentinel.port}/{SERVICE}"
        self._servers = {server.port: server for server in servers}
        self._password, self._sentinel_password = password, sentinel_password

    def client(self, server):
        return client_of(server, password=self._password)

    async def roles(self):
        """The primary and the replica, once both agree with Sentinel and are in step."""
        return await until(self._settled_roles, "Redis to replicate", 120, every=0.2)

    async def restart_primary(self):
        primary, _ = await self.roles()
        await self._restart(primary, follows=None)

    async def fail_over(self, meanwhile=lambda: asyncio.sleep(1)):
        """What is written during `meanwhile` never reaches the replica, which then takes over."""
        old, new = await self.roles()
        marker = unique("lost")
        async with self.client(old) as primary, self.client(new) as replica:
            await replica.config_set("masterauth", "wrong")
            await primary.client_kill_filter(_type="replica")
            await primary.set(marker, 1)
            await meanwhile()
            old.kill()
            await replica.config_set("masterauth", self._password or "")

            async def promoted():
                return await self._primary() is new

            await self.sentinel.until(promoted, "promote the replica", 120)
            assert not await replica.exists(marker), "the failover lost no write"
        await self._restart(old, follows=new)

    async def _primary(self):
        async with client_of(self.sentinel, password=self._sentinel_password) as sentinel:
            _, port = await sentinel.execute_command("SENTINEL", "GET-MASTER-ADDR-BY-NAME", SERVICE)
        return self._servers[int(port)]

    async def _settled_roles(self):
        primary = await self._primary()
        (replica,) = (server for server in self._servers.values() if server is not primary)
        try:
            async with self.client(replica) as client:
                linked = (await client.info("replication")).get("master_link_status") == "up"
        except RedisError:
            return None
        return (primary, replica) if linked else None

    async def _restart(self, server, follows):
        if "--replicaof" in server.command:
            del server.command[-3:]
        server.command += _following(follows) if follows else []
        await server.restart()


def _following(primary):
    return ["--replicaof", LOOPBACK, str(primary.port)]


@asynccontextmanager
async def sentinel_group(password=None, sentinel_password=None):
    args, settings = ["--repl-diskless-sync-delay", "0"], []
    if password:
        args += ["--requirepass", password, "--masterauth", password]
        settings += [f"sentinel auth-pass {SERVICE} {password}"]
    if sentinel_password:
        settings += [f"requirepass {sentinel_password}"]
    async with redis_server(*args) as primary, redis_server(*args, *_following(primary)) as replica:
        # Sentinel asks for replicas as it starts, and then only every ten seconds.
        await primary.until(lambda: "succeeded" in primary.output, "feed its replica")
        async with SentinelProcess(primary, settings) as sentinel:
            yield Group([primary, replica], sentinel, password, sentinel_password)
