"""Usher's real watcher and worker, each in a process that can be paused and killed."""

import asyncio
from contextlib import suppress

from tests.simulation.memory_redis import RedisClient
from tests.simulation.transport import MemoryTransport
from worker.errors import UsherError
from worker.kube.catalog import Catalog
from worker.kube.client import Kube
from worker.kube.scope import NamespaceScope
from worker.stream.keyspace import Keyspace
from worker.watch.watcher import Watcher
from worker.work.context import Settings
from worker.work.worker import Worker

PREFIX = "usher:{simulation}"
CLAIM_AFTER = 3


class Process:
    """Its only link to the world is `carry` and `watch_delay`, so holding those is as good as SIGSTOP."""

    def __init__(self, world, role, number):
        self.role, self.name = role, f"{role}-{number}"
        self.awake = asyncio.Event()
        self.awake.set()
        self.dead = False
        self._world, self._pauses = world, 0
        self.task = asyncio.create_task(self._run())

    def kill(self):
        """Another takes its place, under a new name."""
        if not self.dead:
            self._world.note(f"{self.name} is killed")
            self.stop()
            self._world.later(self._world.a_while(1), self._world.spawn, self.role)

    def stop(self):
        self.dead = True
        self.awake.clear()
        self.task.cancel()

    def pause(self, seconds):
        def resume():
            self._pauses -= 1
            if not (self._pauses or self.dead):
                self.awake.set()

        self._world.note(f"{self.name} is paused for {seconds:.2f} s")
        self._pauses += 1
        self.awake.clear()
        self._world.later(seconds, resume)

    async def carry(self, what, serve, connection_lost):
        """One request and its reply, with whatever befalls them."""
        await self.awake.wait()
        fate = self._world.faults.fate_of(self, what)
        if fate.abandoned:  # Its sender gives up on it, and it lands all the same.
            self._world.later(fate.delay, self._world.adopt, serve)
            raise connection_lost
        await self._suffer(fate.before)
        await asyncio.sleep(fate.delay)
        if fate.lost == "request":
            raise connection_lost
        reply = await serve()
        await self._suffer(fate.after)
        if fate.lost == "reply":
            raise connection_lost
        return reply

    async def watch_delay(self, resource, written_at):
        if (delay := self._world.faults.delivery(self, resource, written_at) - self._world.loop.time()) > 0:
            await asyncio.sleep(delay)
        await self.awake.wait()

    async def _suffer(self, mishap):
        if mishap:
            mishap()
        await self.awake.wait()

    async def _run(self):
        world = self._world
        kinds, kube = [world.shape.kind], Kube(MemoryTransport(world, self))
        catalog = Catalog(kube, kinds)
        shared = (
            kube,
            catalog,
            NamespaceScope(kube),
            Keyspace(RedisClient(world.redis, self), PREFIX, kinds),
        )
        settings = Settings(claim_after=CLAIM_AFTER, now=world.loop.datetime)
        role = Watcher(*shared, self.name) if self.role == "watcher" else Worker(*shared, self.name, settings)
        with suppress(UsherError):  # One that cannot start exits, and is restarted.
            await catalog.refresh()
            await role.prepare()
            try:
                await role.run(asyncio.Event())
            except Exception as error:
                world.violate(3, f"{self.name} died of {error!r}")
        self.kill()
