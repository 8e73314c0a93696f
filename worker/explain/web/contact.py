"""Whether the API server still answers. A watch that is silent does not tell."""

import asyncio
import time
from collections.abc import Callable
from typing import NoReturn

from worker.errors import UsherError
from worker.kube.client import Kube
from worker.kube.discovery import require_kueue

PAUSE_SECONDS = 2
PATIENCE_SECONDS = 5
NO_ANSWER = "the API server does not answer in time. Check that kubectl reaches it with the same kubeconfig."


class Contact:
    def __init__(self, kube: Kube, watch_failure: Callable[[], Exception | None]) -> None:
        self._kube, self._watch_failure = kube, watch_failure
        self._failure = ""
        self._current_at = time.time()  # The monotonic clock stops while a laptop sleeps.

    @property
    def trouble(self) -> str:
        return self._failure or str(self._watch_failure() or "")

    @property
    def age(self) -> float:
        """Seconds since what is in memory was known to be current."""
        return time.time() - self._current_at

    async def keep_checking(self) -> NoReturn:
        while True:
            await asyncio.sleep(PAUSE_SECONDS)
            try:
                async with asyncio.timeout(PATIENCE_SECONDS):
                    await require_kueue(self._kube)
            except (UsherError, TimeoutError) as error:
                self._failure = str(error) or NO_ANSWER
            else:
                self._failure = ""
            if not self.trouble:
                self._current_at = time.time()
