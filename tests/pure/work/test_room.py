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
        self.room.make_room(self.now)
        return self.room.free

    def fill(self):
        """With passes that do not end."""
        while len(self.room.held) < SIZE:
            self.begin(self.room.free or self.look())

    def hang_until_held_back(self, namespace):
        while (free := self.look()) and namespace not in self.room.crowding(self.now):
            self.begin(free, namespace)


@pytest.fixture
def play():
    return Play()


def test_with_no_answer_an_eighth_of_the_slots_open_at_a_time_and_then_are_freed(play):
    taken = [len(play.begin(play.room.free))]
    for _ in range(9):
        assert play.look(0) == 0
        taken.append(len(play.begin(play.look())))
    assert (taken, play.room.in_slots) == ([8] * 10, SIZE)


def test_a_slow_api_server_gets_no_more_than_the_size(play):
    play.end(play.begin(1), 0.2)
    play.fill()
    assert [play.look(0.5), play.look(0.3)] == [0, 8]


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
    play.fill()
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


@pytest.mark.parametrize(("failed", "slots"), [(False, [32, 64, 64]), (True, [8, 8, 8])])
def test_slots_open_as_passes_succeed_and_not_as_they_fail(play, failed, slots):
    seen = []
    for _ in slots:
        first, *_ = play.begin(play.room.free)
        play.end([first], 0.01, failed)
        seen.append(play.room.in_slots + play.room.free)
    assert seen == slots


def test_failures_close_the_slots_that_a_burst_opened(play):
    burst = play.begin(SIZE)
    play.end(burst[:1], 0.01)
    play.end(burst[1:], 0.01, failed=True)
    assert play.room.free == 8


def test_usage_is_counted_once_and_while_a_pass_still_runs(play):
    ending, _ = play.begin(2, "a"), play.begin(1, "b")
    play.now = 1
    assert play.room.take_usage(1) == {"a": 2, "b": 1}
    play.now = 3
    play.end(ending, 3)
    assert play.room.take_usage(4) == {"a": 4, "b": 3}
