"""Owners of more than 64 pods: the seats that pods take along, and when the pods must be listed."""

from msgspec.structs import replace

from tests.pure.lifecycle.builders import Scene, controlled_by
from worker.api import keys
from worker.api.pointer import dig
from worker.lifecycle.table import decide
from worker.unit.steps import Part, ReadLive, Seat

WHOLE, GATED_ONLY = ReadLive(), ReadLive(Part.GATED_PODS)


def names(count, letter="p"):
    return [f"{letter}{number}" for number in range(count)]


def running(pods, count=100, **how):
    return Scene.gated(count).admitted().with_pods(names(pods), **how).take("seat", "start")


def recorded(scene):
    owner = scene.observed().owner
    return set(owner.seats), owner.applied.pod_sets["main"].taken


def test_a_small_owner_keeps_every_seat_and_no_count():
    scene = running(10, count=64).pod("q")
    assert scene.decide(live=False) == WHOLE
    assert recorded(scene.take("seat", "start")) == ({*names(10), "q"}, None)
    assert not any(dig(pod, "metadata", "annotations", keys.SEAT) for pod in scene.pods)


def test_a_listing_drops_the_seats_that_pods_have_taken_along_and_counts_afresh():
    scene = running(10).gone("p0", "p1").pod("q").take("seat")
    assert recorded(scene) == ({"q"}, 9)


def test_without_a_listing_no_seat_is_dropped_and_the_count_only_rises():
    scene = running(10).gone("p0", "p1").pod("q")
    assert scene.decide(live=False) == GATED_ONLY
    step = decide(replace(scene.observed(), live=False, live_part=Part.GATED_PODS))
    assert isinstance(step, Seat)
    scene.carry_out(step)
    assert recorded(scene) == ({*names(10), "q"}, 11)


def test_the_pods_are_listed_where_the_count_leaves_no_room():
    assert running(100).take("seat").gone("p0").pod("q").decide(live=False) == WHOLE


def test_or_where_a_seat_was_given_that_the_count_does_not_know_of():
    assert running(10).seats(*names(10), "unseen").pod("q").decide(live=False) == WHOLE
    assert running(10).seats(*names(10)).pod("q").decide(live=False) == GATED_ONLY


def test_or_where_many_are_gated():
    assert running(10).with_pods(names(4, "q")).decide(live=False) == WHOLE


def test_a_start_of_many_at_once_is_followed_by_one_write_that_clears_their_seats():
    scene = running(100).take("seat")
    assert recorded(scene) == ({"p0"}, 100)
    assert scene.next() == scene.next(live=False) == "Wait running"


def test_seats_as_an_earlier_release_stored_them_stay_as_their_pods_have_no_other():
    scene = running(90).seats(*names(90))
    for pod in scene.pods:
        del pod["metadata"]["annotations"][keys.SEAT]
    assert scene.next() == "Wait running"
    assert recorded(scene.pod("q").take("seat")) == ({*names(90), "q"}, 91)


def test_a_seat_that_was_taken_along_says_whose_the_pod_is_and_a_copy_of_it_does_not():
    scene = running(2, metadata=controlled_by("ReplicaSet", "gone")).seats("another")
    scene.pods[1]["metadata"]["uid"] = "a-copy"
    claimants = scene.observed().claimants
    assert [claimants.of(scene.kind.read_pod(pod)) for pod in scene.pods] == ["owner-1", None]


def test_one_snapshot_counts_for_all_its_copies():
    scene = running(100, ready=True).take("seat").pod("spare")
    seen = scene.observed(live=False)
    alike = replace(seen, pods=(replace(seen.pods[0], copies=100), seen.pods[-1]))
    assert decide(alike).name == "pods_ready"
