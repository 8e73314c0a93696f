"""How many of a stream's entries a worker may take now. It has no clock of its own, and does no I/O.

Nobody can tell beforehand which request will hang. So a pass that takes far longer than the others is set
aside: it goes on, but frees its slot. A ceiling bounds those, and no namespace can reach it alone.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice, takewhile

from worker.stream.passes import StreamEntry

CEILING = 4  # Times the size. The API server counts a request that hangs against Usher's share too.
HEADROOM = 4  # Times as many slots open as were in use when a pass succeeded.
OVERDUE = 4  # Times as long as a usual pass.
LOOK_SECONDS = (
    0.025  # No pass is overdue sooner, and an eighth of the slots at most are freed or opened so often.
)
LONGEST_USUAL_SECONDS = 1  # The least timeout that a webhook can have.
_SHORTEST_REQUEST_SECONDS = 0.001


class Room:
    def __init__(self, size: int) -> None:
        self.held: dict[StreamEntry, float] = {}  # Each with the time up to which it is in `_usage`.
        self._size, self._eighth = size, max(size // 8, 1)
        self._slots, self._failing = self._eighth, False
        self._running: dict[StreamEntry, float] = {}  # Those that may become overdue, and when each began.
        self._aside: set[StreamEntry] = set()
        self._usual = 0.0
        self._quickest: float | None = None  # Since the slots were last all empty.
        self._look_at = 0.0
        self._usage: dict[str, float] = defaultdict(float)

    @property
    def in_slots(self) -> int:
        return len(self.held) - len(self._aside)

    @property
    def free(self) -> int:
        return max(min(self._slots - self.in_slots, self._below_ceiling), 0)

    @property
    def _below_ceiling(self) -> int:
        return CEILING * self._size - len(self.held)

    def enter(self, entry: StreamEntry, now: float) -> None:
        self.held[entry] = self._running[entry] = now

    def passed(self, entry: StreamEntry, seconds: float, *, failed: bool) -> None:
        """Slots open only as passes succeed, so those that fail do not fill the API server's cores either."""
        self._running.pop(entry, None)
        self._failing = failed
        self._open(self._slots // 2 if failed else HEADROOM * self.in_slots)
        if _SHORTEST_REQUEST_SECONDS < seconds < LONGEST_USUAL_SECONDS:
            self._usual += (seconds - self._usual) / 4
            self._quickest = min(seconds, self._quickest or seconds)

    def leave(self, entry: StreamEntry, now: float) -> None:
        self._usage[entry.key.namespace] += now - self.held.pop(entry)
        self._running.pop(entry, None)
        self._aside.discard(entry)
        if self._quickest and not self.in_slots:  # A burst's passes slowed each other, and that is over.
            self._usual, self._quickest = self._quickest, None

    def make_room(self, now: float) -> bool:
        """For when none is free. Slots open with time too, so that no burst awaits a slow answer."""
        if self._failing or self._slots == self._size:
            return self.set_overdue_aside(now)
        if now < max(self._look_at, next(iter(self._running.values()), now) + LOOK_SECONDS):
            return False
        self._open(self._slots + self._eighth)
        self._look_at = now + LOOK_SECONDS
        return True

    def set_overdue_aside(self, now: float) -> bool:
        """Whether there were any."""
        if now < self._look_at:
            return False
        overdue = list(islice(self._overdue(now), self._eighth))
        for entry in overdue:
            del self._running[entry]
            self._aside.add(entry)
            self._look_at = now + LOOK_SECONDS
        return bool(overdue)

    def crowding(self, now: float) -> set[str]:
        """Namespaces whose overdue passes hold as much as is left for all the others."""
        overdue = Counter(entry.key.namespace for entry in (*self._aside, *self._overdue(now)))
        return {namespace for namespace, count in overdue.items() if count >= self._below_ceiling}

    def take_usage(self, now: float) -> dict[str, float]:
        """The seconds for which each namespace's entries were held, since the last call."""
        for entry, counted_to in self.held.items():
            self._usage[entry.key.namespace] += now - counted_to
            self.held[entry] = now
        usage, self._usage = self._usage, defaultdict(float)
        return usage

    def _open(self, slots: int) -> None:
        self._slots = min(max(slots, self._eighth), self._size)

    def _overdue(self, now: float) -> Iterator[StreamEntry]:
        patience = min(max(OVERDUE * self._usual, LOOK_SECONDS), LONGEST_USUAL_SECONDS)
        return takewhile(lambda entry: now - self._running[entry] >= patience, self._running)
