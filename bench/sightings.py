"""When a watch first showed each object changed.

It asks for metadata only. That costs little, and shares no encoding on the API server with any contender.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Collection
from contextlib import aclosing, asynccontextmanager, suppress

import msgspec

from bench.meters import PATIENCE_SECONDS
from bench.specimen import NAMESPACE, job_name, number_of
from worker.kube.resources import Resource
from worker.kube.transport import HttpRequest, Transport
from worker.sandbox.waiting import GaveUp

METADATA_ONLY = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
STALL_SECONDS = 60


class Sightings:
    def __init__(self) -> None:
        self._at: dict[int, float] = {}
        self._news = asyncio.Event()

    async def of(self, numbers: Collection[int]) -> list[float]:
        """Waits for all, as long as something keeps changing."""
        for number in numbers:
            while number not in self._at:
                self._news.clear()
                try:
                    async with asyncio.timeout(STALL_SECONDS):
                        await self._news.wait()
                except TimeoutError:
                    left = sum(each not in self._at for each in numbers)
                    raise GaveUp(
                        f"nothing changed for {STALL_SECONDS} s with {left} of {len(numbers)} to go, "
                        f"the first being {job_name(number)}"
                    ) from None
        return [self._at[number] for number in numbers]

    async def follow(self, api: Transport, resource: Resource, version: str) -> None:
        while True:  # The API server ends the watch of a client that falls behind.
            params = {"watch": "true", "resourceVersion": version}
            request = HttpRequest("GET", resource.path(NAMESPACE), params, {"Accept": METADATA_ONLY})
            async with aclosing(api.stream(request, PATIENCE_SECONDS)) as replies:
                async for reply in replies:
                    event = msgspec.json.decode(reply.body)
                    metadata = event["object"]["metadata"]
                    version = metadata["resourceVersion"]
                    if event["type"] == "MODIFIED":
                        self._at.setdefault(number_of(metadata["name"]), time.monotonic())
                        self._news.set()


@asynccontextmanager
async def sightings(api: Transport, resource: Resource) -> AsyncIterator[Sightings]:
    page = await api.send(HttpRequest("GET", resource.path(NAMESPACE), {"limit": "1"}, {}))
    version = msgspec.json.decode(page.body)["metadata"]["resourceVersion"]
    seen = Sightings()
    following = asyncio.create_task(seen.follow(api, resource, version))
    try:  # A task group would wrap the caller's error.
        yield seen
    finally:
        following.cancel()
        with suppress(asyncio.CancelledError):
            await following
