"""A room, played with passes that take as long as the test says."""

import itertools

import pytest

from worker.api.names import Key
from worker.stream.passes import Stream, StreamEntry
from worker.work.room import CEILING, LOOK_SECONDS, Room

SIZE = 64


class Play:
    def __init__(self):
        self.room, self.now, self._numbers = Room(SIZE), 0.0, itertools.count()

    def begin(self, count, namespace="ns"):
        entries = [
            StreamEntry(Stream.urgent, b"%d" % next(self._numbers), Key("jobs.batch", namespace, "job"))
            for _ in range(count)
        ]
        for entry in entries:
            self.room.enter(entry, self.now)
        return entries

    def end(self, entries, seconds, failed=False):
        for entry in entries:
            self.room.passed(entry, seconds, failed=failed)
            self.room.leave(entry, self.now)

    def look(self, after=LOOK_SECONDS * 1.01):
        self.now += after
        self.room.set_overdue_aside(self.now)
        return self.room.free

    def hang_until_held_back(self, namespace):
        while (free := self.look()) and namespace not in self.room.crowding(self.now):
            self.begin(free, namespace)


@pytest.fixture
def play():
    return Play()


def test_passes_that_hang_free_their_slots_an_eighth_at_a_time(play):
    play.begin(SIZE)
    assert [play.look(0), play.look(), play.look(0), play.look()] == [0, 8, 8, 16]


def test_a_slow_api_server_gets_no_more_than_the_size(play):
    play.end(play.begin(1), 0.2)
    play.begin(SIZE)
    assert [play.look(0.7), play.look(0.2)] == [0, 8]


@pytest.mark.parametrize(
    "earlier",
    [
        pytest.param([10] * SIZE, id="timeouts"),
        pytest.param([0.005, *[0.5] * 63], id="a burst that is over"),
    ],
)
def test_earlier_slowness_does_not_make_hanging_usual(play, earlier):
    for entry, seconds in zip(play.begin(SIZE), earlier, strict=True):
        play.end([entry], seconds)
    play.begin(SIZE)
    assert play.look() == 8


def test_a_pass_that_only_awaits_its_acknowledgement_is_not_overdue(play):
    for entry in play.begin(SIZE):
        play.room.passed(entry, 0, failed=False)
    assert play.look(60) == 0


def test_namespaces_that_hang_leave_slots_for_the_next(play):
    left = []
    for namespace in "abc":
        play.hang_until_held_back(namespace)
        left.append(CEILING * SIZE - len(play.room.held))
    assert left[0] >= SIZE
    assert left[-1] > 0
    assert play.room.crowding(play.now) == set("abc")


def test_a_namespace_that_fills_every_slot_and_does_not_hang_is_not_held_back(play):
    play.hang_until_held_back("slow")
    for _ in range(8):
        play.look()
    assert len(play.begin(play.room.free, "busy")) == SIZE
    assert play.room.crowding(play.now) == {"slow"}


def test_nothing_is_taken_past_the_ceiling(play):
    for number in range(100):
        play.begin(play.look(), f"ns-{number}")
    assert len(play.room.held) == CEILING * SIZE


def test_failures_narrow_the_room_and_successes_widen_it(play):
    play.end(play.begin(300), 0.01, failed=True)
    assert play.room.free == 8
    play.end(play.begin(8), 0.01)
    assert play.room.free == 16
    play.end(play.begin(300), 0.01)
    assert play.room.free == SIZE


def test_usage_is_counted_once_and_while_a_pass_still_runs(play):
    ending, _ = play.begin(2, "a"), play.begin(1, "b")
    play.now = 1
    assert play.room.take_usage(1) == {"a": 2, "b": 1}
    play.now = 3
    play.end(ending, 3)
    assert play.room.take_usage(4) == {"a": 4, "b": 3}
