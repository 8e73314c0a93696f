"""Wait for a condition, with a deadline."""

import asyncio
import inspect
import time
from collections.abc import Callable
from typing import Any

from worker.errors import UsherError


class GaveUp(UsherError):
    """What was waited for did not happen in time."""


async def until(check: Callable[[], object], what: str, timeout: float = 60, every: float = 0.05) -> Any:
    """The first true value that `check`, plain or async, gives."""
    deadline = time.monotonic() + timeout
    while True:
        value = check()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        if time.monotonic() > deadline:
            raise GaveUp(f"gave up after {timeout:g} s of waiting for {what}")
        await asyncio.sleep(every)
