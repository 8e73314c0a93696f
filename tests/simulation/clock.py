"""An event loop whose clock jumps to the next timer, so that waiting costs nothing and every run is alike."""

import asyncio
import itertools
from datetime import UTC, datetime

EPOCH = 1_800_000_000


class _NumberedTask(asyncio.Task):
    """A task group cancels its tasks in set order, which by default follows their addresses."""

    def __init__(self, coroutine, number, **options):
        self._number = number
        super().__init__(coroutine, **options)

    def __hash__(self):
        return self._number


class VirtualLoop(asyncio.BaseEventLoop):
    def __init__(self):
        super().__init__()
        self._now = 0.0
        self._selector = self
        numbers = itertools.count()
        self.set_task_factory(
            lambda loop, coroutine, **options: _NumberedTask(coroutine, next(numbers), loop=loop, **options)
        )

    def time(self):
        return self._now

    def timestamp(self):
        return EPOCH + self._now

    def datetime(self):
        return datetime.fromtimestamp(self.timestamp(), UTC)

    def select(self, timeout):
        assert timeout is not None, "every task waits, and no timer is set"
        self._now += timeout

    def _process_events(self, events):
        """There are no sockets."""

    def _write_to_self(self):
        """There are no other threads to wake."""
