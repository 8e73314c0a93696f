"""The sandbox's etcd, through its JSON gateway.

A write to a Workload costs the API server ten times what it costs to announce one that it finds in etcd. So
what a benchmark does not time is written here, as copies of objects that the API server has stored.
"""

import asyncio
from base64 import b64decode, b64encode
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

import aiohttp

from worker.kube.resources import KUEUE_GROUP, Resource

T = TypeVar("T")


def key_of(resource: Resource, *path: str) -> bytes:
    group = [resource.group] if resource.group == KUEUE_GROUP else []
    return "/".join(["/registry", *group, resource.plural, *path]).encode()


class Etcd:
    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session

    async def get(self, key: bytes) -> bytes:
        return b64decode((await self._call("range", key=key))["kvs"][0]["value"])

    async def put(self, key: bytes, value: bytes) -> None:
        await self._call("put", key=key, value=value)

    async def clear(self, resource: Resource) -> None:
        folder = key_of(resource)
        await self._call("deleterange", key=folder + b"/", range_end=folder + b"0")

    async def _call(self, verb: str, **fields: bytes) -> Any:
        body = {name: b64encode(value).decode() for name, value in fields.items()}
        async with self._session.post(f"/v3/kv/{verb}", json=body, raise_for_status=True) as reply:
            return await reply.json()


async def for_each(items: Sequence[T], act: Callable[[T], Awaitable[object]], at_once: int) -> None:
    remaining = iter(items)

    async def take_turns() -> None:
        for item in remaining:
            await act(item)

    async with asyncio.TaskGroup() as tasks:
        for _ in range(min(at_once, len(items))):
            tasks.create_task(take_turns())
