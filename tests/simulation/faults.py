"""What befalls requests, watches, processes and Redis."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from tests.simulation.processes import CLAIM_AFTER
from worker.kube.resources import PODS, WORKLOADS

LONG = CLAIM_AFTER + 1  # Long enough for another worker to claim the entries.
_POLLS = (
    "tend.lua",
    "heartbeat.lua",
    "XREADGROUP",
    "delivered.lua",
    "XAUTOCLAIM",
    "XINFO CONSUMERS",
    "remove_consumers.lua",
)


class Fate(NamedTuple):
    delay: float
    before: Callable | None = None
    after: Callable | None = None
    lost: str = ""
    abandoned: bool = False


def is_write(what):
    return what.startswith(("POST", "PATCH", "DELETE"))


class NoFaults:
    def __init__(self, world):
        self.watch_epoch = 0
        self._world, self._chance = world, world.chance

    def fate_of(self, process, what):
        return Fate(self._chance.uniform(0.001, 0.02))

    def delivery(self, process, resource, written_at):
        """When a watch hands over a change."""
        return written_at + self._chance.uniform(0, 0.02)


class OneCrash(NoFaults):
    """Kills the worker at its request with this number, before it is sent or before its reply."""

    def __init__(self, world, number, moment):
        super().__init__(world)
        self.requests, self._since_write, self.struck = [], [], False
        self._number, self._moment = number, moment

    def fate_of(self, process, what):
        fate = super().fate_of(process, what)
        if process.role == "watcher" or what in _POLLS:
            return fate
        # A worker that waits repeats the same reads until its next write. They count once.
        if what in self._since_write and not is_write(what):
            return fate
        self._since_write = [] if is_write(what) and "events" not in what else [*self._since_write, what]
        self.requests.append(what)
        if len(self.requests) - 1 != self._number:
            return fate
        self.struck = True
        return fate._replace(**{self._moment: process.kill})


class Storm(NoFaults):
    """Each storm has only some of the faults: with all at once, little gets far enough to race."""

    ON_REQUESTS = ("crash", "pause", "slow", "lost_request", "lost_reply", "abandoned", "overtaken")
    AT_ANY_TIME = (
        "flush",
        "roll_back",
        "fill",
        "lag_watch",
        "cut_watches",
        "compact",
        "kill_one",
        "pause_one",
    )

    def __init__(self, world, meddle):
        """`meddle` has Kueue or a user act. It is called when a write is held up, as that makes a race."""
        super().__init__(world)
        self.raging, self._meddle = True, meddle
        self._on_requests = world.some_of(self.ON_REQUESTS)
        self._at_any_time = world.some_of(self.AT_ANY_TIME)
        self._write_risk = self._chance.choice([0.1, 0.25, 0.4])
        self._lagging = {}
        self._usual_lag = {each: self._chance.choice([0, 0, 0.1, 0.7]) for each in self._watched()}

    def fate_of(self, process, what):
        fate, chance = super().fate_of(process, what), self._chance
        risk = self._write_risk / (1 if is_write(what) and "events" not in what else 30)
        if not self.raging or chance.random() > risk:
            return fate
        fault, moment = chance.choice(self._on_requests), chance.choice(["before", "after"])
        seconds = chance.uniform(0, LONG if chance.random() < 0.3 else 0.6)
        self._world.count(fault)
        self._world.note(f"{process.name} {what}: {fault}")
        if is_write(what):
            self._world.later(0 if fault == "overtaken" else self._world.a_while(0.2), self._meddle)
        match fault:
            case "overtaken":
                return fate
            case "crash":
                return fate._replace(**{moment: process.kill})
            case "pause":
                return fate._replace(**{moment: partial(process.pause, seconds)})
            case "lost_request" | "lost_reply":
                return fate._replace(lost=fault.removeprefix("lost_"))
        self._world.unrest_for(seconds)
        return Fate(seconds, abandoned=fault == "abandoned")

    def delivery(self, process, resource, written_at):
        held = (self._lagging.get((name, resource), 0) for name in (process.name, None))
        lag = self._usual_lag.get(resource, 0) if self.raging else 0
        self._world.unrest_for(lag)
        return max(super().delivery(process, resource, written_at) + lag, *held)

    def strike(self):
        fault = self._chance.choice(self._at_any_time)
        self._world.count(fault)
        getattr(self, fault)()

    def flush(self):
        self._world.note("Redis is flushed")
        self._world.redis.flush()

    def roll_back(self):
        def restore(saved):
            self._world.note("Redis is rolled back")
            self._world.redis.restore(saved)

        self._world.later(self._world.a_while(2), restore, self._world.redis.save())

    def fill(self):
        """It then takes no new job."""
        socket, seconds = self._world.redis.socket, self._world.a_while(2)
        self._world.note(f"Redis is full for {seconds:.2f} s")
        socket.full = True
        self._world.later(seconds, setattr, socket, "full", False)

    def lag_watch(self):
        """For one watcher, which then repeats what the other has published, or for all."""
        world, seconds = self._world, self._chance.uniform(0, LONG)
        resource = self._chance.choice(self._watched())
        name = self._chance.choice([None, self._victim().name])
        world.note(f"{resource.plural} reach {name or 'everyone'} {seconds:.2f} s late")
        self._lagging[name, resource] = world.loop.time() + seconds
        world.unrest_for(seconds)

    def cut_watches(self):
        self._world.note("every watch is cut")
        self.watch_epoch += 1

    def compact(self):
        """A cut watch finds out with its next change, and then gets 410 unless it had seen them all."""
        self._world.server.compacted = self._world.server.revision
        self.cut_watches()

    def kill_one(self):
        self._victim().kill()

    def pause_one(self):
        self._victim().pause(self._chance.uniform(0, LONG))

    def _watched(self):
        return [WORKLOADS, self._world.shape.resource, PODS]

    def _victim(self):
        processes = self._world.processes
        return self._chance.choice([each for each in processes if not each.dead] or processes)
