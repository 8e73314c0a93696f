"""Many small calls to Redis, made as few."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Generic, NoReturn, TypeVar

from worker.stream.connection import StreamError

Item = TypeVar("Item")
Result = TypeVar("Result")

LINGER_SECONDS = 0.05


class Batcher(Generic[Item, Result]):
    """What is asked while one call is under way goes together in the next.

    A batch of fewer than `enough()` items waits a moment for more.
    """

    def __init__(
        self,
        call: Callable[[Sequence[Item]], Awaitable[Sequence[Result]]],
        enough: Callable[[], int] = lambda: 1,
    ) -> None:
        self._call = call
        self._enough = enough
        self._waiting: list[tuple[Item, asyncio.Future[Result]]] = []
        self._asked = asyncio.Event()

    def __call__(self, item: Item) -> asyncio.Future[Result]:
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, future))
        self._asked.set()
        return future

    async def keep_calling(self) -> NoReturn:
        while True:
            await self._asked.wait()
            if len(self._waiting) < self._enough():
                await self._linger()
            self._asked.clear()
            batch, self._waiting = self._waiting, []
            try:
                results = await self._call([item for item, _ in batch])
            except StreamError as error:
                for _, future in batch:
                    if not future.done():
                        future.set_exception(error)
            else:
                for (_, future), result in zip(batch, results, strict=True):
                    if not future.done():
                        future.set_result(result)

    async def _linger(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(LINGER_SECONDS):
                while len(self._waiting) < self._enough():
                    self._asked.clear()
                    await self._asked.wait()
