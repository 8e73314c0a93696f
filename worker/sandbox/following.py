"""Follow a resource in a sandbox, whose API server may be restarted."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any

from worker.kube.client import Kube, Object
from worker.kube.follow import Follower
from worker.kube.resources import Resource


def changes(kube: Kube, resource: Resource, namespace: str = "") -> AsyncIterator[tuple[str, Object]]:
    return Follower(kube, resource, namespace=namespace).objects()


@asynccontextmanager
async def in_background(work: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """If the work fails, the end of the block raises its error."""
    task = asyncio.create_task(work)
    try:
        yield
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
