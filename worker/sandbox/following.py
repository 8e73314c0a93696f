"""Follow a resource in a sandbox, whose API server may be restarted."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any

from worker.kube.client import Kube, Object
from worker.kube.errors import ApiError, KubeError
from worker.kube.resources import Resource


async def changes(kube: Kube, resource: Resource, namespace: str = "") -> AsyncIterator[tuple[str, Object]]:
    """What there is, as ADDED, and then each change. If the server forgets its history, that begins again."""
    version = ""
    while True:
        try:
            if not version:
                pages = [page async for page in kube.pages(resource, namespace)]
                version = pages[0]["metadata"]["resourceVersion"]
                for item in (item for page in pages for item in page["items"]):
                    yield "ADDED", item
            async for change, obj in kube.watch(resource, version, namespace=namespace):
                version = obj["metadata"]["resourceVersion"]
                if change != "BOOKMARK":
                    yield change, obj
        except KubeError as error:
            if isinstance(error, ApiError) and error.expired:
                version = ""
            await asyncio.sleep(0.2)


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
