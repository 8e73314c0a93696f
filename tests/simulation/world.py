"""A cluster, a Redis and some Usher processes, in which everything follows from one seed."""

import asyncio
import gc
import random
from collections import Counter
from contextlib import ExitStack, suppress
from datetime import timedelta
from unittest import mock

from structlog.testing import capture_logs

from tests.simulation.api_server import ApiServer
from tests.simulation.clock import VirtualLoop
from tests.simulation.controllers import Controllers
from tests.simulation.convergence import complaints
from tests.simulation.faults import NoFaults
from tests.simulation.history import describe
from tests.simulation.kueue import Kueue
from tests.simulation.memory_redis import MemoryRedis
from tests.simulation.pod_checks import PodSafety
from tests.simulation.pod_shapes import POD_SHAPES
from tests.simulation.prebuilt import PREBUILT_SHAPES
from tests.simulation.processes import Process
from tests.simulation.safety import Safety
from tests.simulation.shapes import CONTROLLER, RUNTIMES, SHAPES, a_runtime
from tests.simulation.slices import SLICED_SHAPES, SliceSafety, SlicingKueue, slices_of
from tests.simulation.work import Work
from worker.kube.resources import EVENTS

QUIET_SECONDS = 0.3
PATIENCE_SECONDS = 120  # Twice the longest delay between retries.
HISTORY_SHOWN = 40

# Polling less often changes no order of events that chance does not also give, and idle polls cost the most.
_SLOWER_POLLS = {
    "worker.work.worker.TEND_SECONDS": 1,
    "worker.work.worker.BLOCK_SECONDS": 2,
    "worker.stream.queue.BLOCK_SECONDS": 2,
    "worker.work.events.SENDERS": 1,
    "worker.stream.heartbeat.HEARTBEAT_SECONDS": 20,
}
# So that these small owners take the ways of large ones.
AS_IF_LARGE = {
    "worker.holds.seats.FEW_PODS": 0,
    "worker.holds.seats.LEAST_STRIDE": 5,
    "worker.holds.seats.LISTED_FOR_A_READ": 0,
}
AS_IF_BULKY = {"worker.lifecycle.snapshots.SNAPSHOT_BYTES": 450}  # Some snapshots fit, and some do not.


class Violation(AssertionError):
    def __init__(self, message, world):
        super().__init__(message)
        self.world = world


class World:
    def __init__(self, loop, seed, shape):
        self.loop, self.chance, self.shape = (
            loop,
            random.Random(seed),
            (SHAPES | POD_SHAPES | SLICED_SHAPES | PREBUILT_SHAPES)[shape],
        )
        self.sliced = shape in SLICED_SHAPES
        self.prebuilt = shape in PREBUILT_SHAPES
        self.seed = seed
        self.counts, self.processes, self.broken = Counter(), [], loop.create_future()
        self.times = {}  # By revision.
        self.conflict_rate = self.chance.choice([0, 0.1, 0.4])
        self._log, self._adopted, self._unrest_until, self._frozen = [], [], 0, False
        self.server = ApiServer(self.stamp, late_thaw=self.chance.random() < 0.3)
        self.server.observers.append(self._record)
        self.redis = MemoryRedis(self.chance)
        self.faults = NoFaults(self)
        if self.shape.by_pod:
            self.safety = PodSafety(self)
        elif self.sliced:
            self.safety = SliceSafety(self)
        elif self.prebuilt:
            self.safety = Safety(self)
        else:
            self.safety, self.work = Safety(self), Work(self)
        self.server.create(CONTROLLER, RUNTIMES, a_runtime())
        self.kueue = (SlicingKueue if self.sliced else Kueue)(self)
        self.controllers = Controllers(self)

    def stamp(self, later=0):
        return f"{self.loop.datetime() + timedelta(seconds=later):%Y-%m-%dT%H:%M:%SZ}"

    def a_while(self, longest):
        """Mostly short, so that things land between two requests; sometimes long."""
        return longest * self.chance.random() ** 3

    def some_of(self, choices):
        return self.chance.sample(choices, self.chance.randint(1, len(choices)))

    def workload_of(self, owner):
        return next(iter(slices_of(self.server, owner["metadata"]["uid"])), None)

    def spawn(self, role):
        self.processes.append(Process(self, role, len(self.processes) + 1))

    def adopt(self, request):
        async def unanswered():
            with suppress(Exception):
                await request()

        self._adopted.append(asyncio.create_task(unanswered()))

    def later(self, seconds, action, *args):
        self.unrest_for(seconds)
        self.loop.call_later(seconds, action, *args)

    def unrest_for(self, seconds):
        self._unrest_until = max(self._unrest_until, self.loop.time() + seconds)

    def write_requested(self, resource):
        self.unrest_for(0)
        if self._frozen and resource != EVENTS:
            self.violate(3, f"Usher still writes to {resource.plural}")

    def count(self, what):
        self.counts[what] += 1

    def note(self, what):
        if not self.broken.done():
            self._log.append((self.loop.time(), what))

    def history(self):
        return [f"{at:8.3f} {what if isinstance(what, str) else describe(what)}" for at, what in self._log]

    def violate(self, promise, message):
        if not self.broken.done():
            self.broken.set_result((promise, message))

    async def settle(self):
        """Wait until every owner is in its right state, and all has been quiet for a moment."""
        deadline = self.loop.time() + PATIENCE_SECONDS
        while self.loop.time() < deadline:
            await asyncio.sleep(QUIET_SECONDS)
            if self.loop.time() >= self._unrest_until + QUIET_SECONDS and not any(complaints(self)):
                return
        self.violate(3, "; ".join(complaints(self)) or "the writing never stops")

    async def check_at_rest(self):
        """A flush has every key decided once more, from nothing. That must lead to no write."""
        self.note("all is settled, and Redis is flushed")
        self._frozen = True
        self.redis.flush()
        self.unrest_for(1.2)  # A watcher notices within a second.
        await self.settle()

    def _record(self, change):
        self.times[change.revision] = self.loop.time()
        self.count("writes")
        self.unrest_for(0)
        self.note(change)


def simulate(story, seed, shape, *, replay="", limits=None):
    """Run `story(world)`, and return the world. Raises `Violation`."""
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        random.seed(seed)
        gc.disable()  # It would close abandoned generators at moments that no seed decides.
        stack.callback(gc.enable)
        runner = asyncio.Runner(loop_factory=VirtualLoop)
        logs = stack.enter_context(capture_logs())
        for name, value in (
            _SLOWER_POLLS | (limits or {}) | {"time.time": runner.get_loop().timestamp}
        ).items():
            stack.enter_context(mock.patch(name, value))
        stack.enter_context(runner)
        world = World(runner.get_loop(), seed, shape)
        stack.enter_context(mock.patch("worker.sandbox.status.now", world.stamp))
        world.loop.run_until_complete(_tell(story, world))
    promise, message = world.broken.result()
    if bug := next((entry for entry in logs if entry.get("exc_info")), None):
        promise, message = promise or 3, f"{message} (Usher logged an exception: {bug['event']})"
    if promise:
        lines = [f"promise {promise} is broken with seed {seed} ({shape}): {message}", replay]
        raise Violation("\n".join([*lines, *world.history()[-HISTORY_SHOWN:]]), world)
    return world


async def _tell(story, world):
    errors = []
    world.loop.set_exception_handler(lambda _, context: errors.append(context))
    telling = asyncio.create_task(story(world))
    await asyncio.wait([telling, world.broken], return_when=asyncio.FIRST_COMPLETED)
    world.violate(None, "")
    if not telling.cancel():
        telling.result()
    for process in world.processes:
        process.stop()
    await asyncio.wait([process.task for process in world.processes])
    for process in world.processes:
        assert process.task.cancelled() or process.task.result() is None
    assert not errors
