"""Wait for a condition, with a deadline."""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar, cast

from worker.errors import UsherError

T = TypeVar("T")


class GaveUp(UsherError):
    """What was waited for did not happen in time."""


async def until(
    check: Callable[[], Awaitable[T | None] | T | None], what: str, timeout: float = 60, every: float = 0.05
) -> T:
    """The first true value that `check` gives."""
    deadline = time.monotonic() + timeout
    while True:
        value = check()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return cast(T, value)
        if time.monotonic() > deadline:
            raise GaveUp(f"gave up after {timeout:g} s of waiting for {what}")
        await asyncio.sleep(every)
