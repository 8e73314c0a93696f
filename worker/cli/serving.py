"""Wiring for the long-running roles."""

import asyncio
import gc
import secrets
import signal
import socket
import sys
from collections.abc import Callable, Coroutine, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any

import structlog
import uvloop
from aiohttp import web

from worker.cli.logs import configure_logging
from worker.health import health_routes, serving
from worker.kinds.kind import Kind
from worker.kube.catalog import Catalog
from worker.kube.client import Kube
from worker.kube.discovery import cluster_identity, require_kueue
from worker.kube.kueue import KueueConfigMap
from worker.kube.scope import NamespaceScope
from worker.kube.standby import Standby
from worker.kube.transport import open_transport
from worker.stream import connection
from worker.stream.keyspace import Keyspace, prefix_for, readings_of
from worker.stream.presence import Presence, Serving
from worker.watch.watcher import Watcher
from worker.work.context import Settings
from worker.work.rollout import Rollout
from worker.work.worker import Worker

log = structlog.get_logger()

DEEPEST_OBJECT = 10_000  # The API server's limit. Decoding one that deep must not end a watch.
YOUNG_OBJECTS = 20_000  # With Python's 700, collecting takes a tenth of a busy worker's time.


@dataclass(frozen=True)
class ServerOptions:
    watches: bool
    works: bool
    kinds: Sequence[Kind]
    redis_url: str | None
    listen: str
    kubeconfig: str | None
    context: str | None
    namespaces: Sequence[str]
    namespace_selector: str
    kueue_config: str  # The ConfigMap, as NAMESPACE/NAME.
    settings: Settings


def serve(server: ServerOptions) -> None:
    configure_logging()
    sys.setrecursionlimit(DEEPEST_OBJECT + 1000)
    uvloop.run(_serve(server))


async def _serve(server: ServerOptions) -> None:
    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)

    async with AsyncExitStack() as stack:
        redis = await stack.enter_async_context(connection.connect(server.redis_url))
        if server.redis_url and not await connection.check_server(redis):
            log.warning(connection.UNTOLD)
        transport = await stack.enter_async_context(open_transport(server.kubeconfig, server.context))
        kube = Kube(transport)
        await require_kueue(kube)
        cluster = await cluster_identity(kube)
        prefix = prefix_for(
            cluster, server.kinds, server.namespaces, server.namespace_selector, server.settings.dry_run
        )
        keyspace = Keyspace(redis, prefix, server.kinds)
        kueue = KueueConfigMap(kube, server.kueue_config)
        catalog = Catalog(kube, server.kinds, kueue, dry_run=server.settings.dry_run)
        scope = NamespaceScope(kube, server.namespaces, server.namespace_selector)
        if scope.mirror:
            await scope.mirror.load()
        await catalog.load()

        name = f"{socket.gethostname()}-{secrets.token_hex(4)}"
        presence = rollout = None
        if server.works and server.redis_url and not server.settings.dry_run:
            serves = Serving(name, keyspace.resources, server.namespaces, server.namespace_selector)
            presence = Presence(keyspace, cluster, serves, readings_of(server.kinds))
            rollout = Rollout(kube, presence)
        roles: list[Watcher | Worker] = []
        roles += [Watcher(kube, catalog, scope, keyspace, name)] if server.watches else []
        roles += (
            [Worker(kube, catalog, scope, keyspace, name, server.settings, rollout)] if server.works else []
        )
        for role in roles:
            await role.prepare()
        if presence:
            await presence.announce()
            stack.push_async_callback(presence.withdraw)
        standby = Standby(transport, server.settings.concurrency if server.works else 0)
        await standby.open_connections()

        def obstacles() -> list[str]:
            return (
                ["shutting down"]
                if stopping.is_set()
                else [each for role in roles for each in role.obstacles()]
            )

        app = web.Application()
        app.add_routes(health_routes(obstacles))
        await stack.enter_async_context(serving(app, server.listen))
        if server.redis_url is None:
            log.info("no --redis-url: using an embedded queue (fakeredis), which serves this process alone")
        log.info(
            "started", name=name, kinds=keyspace.resources, prefix=prefix, dry_run=server.settings.dry_run
        )
        gc.freeze()  # What is imported stays, and walking it would pause every pass.
        gc.set_threshold(YOUNG_OBJECTS)
        await _run(
            roles,
            [each.keep_current for each in (catalog, scope.mirror, standby, presence) if each],
            stopping,
        )
    log.info("stopped")


async def _run(
    roles: list[Watcher | Worker],
    chores: list[Callable[[], Coroutine[Any, Any, None]]],
    stopping: asyncio.Event,
) -> None:
    """All in one group: a task that dies takes the process with it, and so cannot go unnoticed."""
    async with asyncio.TaskGroup() as tasks:
        shared = [tasks.create_task(chore()) for chore in chores]
        await asyncio.wait([tasks.create_task(role.run(stopping)) for role in roles])
        for task in shared:
            task.cancel()
