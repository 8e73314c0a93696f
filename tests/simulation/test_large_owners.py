"""Owners whose pods take their seats along. The limits are lowered, so that a few dozen pods will do."""

from collections import Counter

import pytest
from msgspec.structs import replace

from tests.simulation import sabotage
from tests.simulation.api_server import NAMESPACE
from tests.simulation.faults import NoFaults
from tests.simulation.processes import PREFIX
from tests.simulation.shapes import CONTROLLER, Cluster
from tests.simulation.test_races import race
from tests.simulation.users import USER
from tests.simulation.world import AS_IF_LARGE, Violation
from worker.api import keys
from worker.kinds.kind import Kind
from worker.kube.resources import PODS
from worker.stream.store import pod_id

STRIDE = 10
LIMITS = {"worker.holds.seats.FEW_PODS": 4, "worker.holds.seats.LEAST_STRIDE": STRIDE}


class Counting(NoFaults):
    def __init__(self, world):
        super().__init__(world)
        self.sent = Counter()

    def fate_of(self, process, what):
        self.sent[what] += process.role == "worker"
        return super().fate_of(process, what)


async def with_workers(world, user, count):
    spec = {"replicas": 40, "made": count}
    world.server.update(USER, world.shape.resource, "a", lambda owner: owner["spec"].update(spec))
    await world.settle()


def seats_of(user):
    return user.owner["metadata"]["annotations"][keys.SEATS].split(",")


@pytest.fixture
def slow_controller(monkeypatch):
    """It has made only `spec.made` of its workers so far, and is ready with those."""
    reconcile = Cluster.reconcile
    monkeypatch.setattr(Cluster, "kind", Kind(replace(Cluster.kind.declaration, ready="true"), "the test"))

    def so_far(owner):
        return owner | {"spec": owner["spec"] | {"replicas": owner["spec"].get("made", 1)}}

    monkeypatch.setattr(Cluster, "wanted", lambda shape, owner: shape.counts(so_far(owner)))
    monkeypatch.setattr(
        Cluster, "reconcile", lambda shape, server, owner: reconcile(shape, server, so_far(owner))
    )
    monkeypatch.setattr(Cluster, "gives_spare_quota_back", False)


@pytest.mark.usefixtures("slow_controller")
def test_a_growing_owners_pods_are_listed_once_in_a_stride_and_its_seats_stay_few():
    async def story(world, user):
        await with_workers(world, user, 4)
        world.kueue.admit(user.workload)
        await world.settle()
        world.faults = counting = Counting(world)
        for count in range(5, 25):
            await with_workers(world, user, count)
            assert len(seats_of(user)) <= STRIDE
        assert world.shape.running(world.server, user.owner)["main"] == 24
        assert counting.sent["GET pods"] == 20 // STRIDE

        counting.sent.clear()
        for pod in world.server.all(PODS):
            name = pod["metadata"]["name"]
            world.server.update(CONTROLLER, PODS, name, lambda pod: pod["status"].update(podIP="x"), "status")
        await world.settle()
        assert not counting.sent["acknowledge.lua"]

        world.kueue.evict(user.workload)  # Which must wait for the pods that are on no list.

    race(story, "cluster", seeds=1, limits=LIMITS)


async def add_a_spare_beside_a_pod_with_no_snapshot(world, user):
    world.kueue.admit(user.workload)
    await world.settle()
    world.redis.call("HDEL", f"{PREFIX}:bodies", pod_id(world.shape.resource.name, NAMESPACE, "a-main-0"))
    user.toggle_spare()


def test_the_count_on_the_owner_keeps_a_pod_from_a_seat_that_only_looks_free(monkeypatch):
    race(add_a_spare_beside_a_pod_with_no_snapshot, "cluster", limits=AS_IF_LARGE)
    sabotage.without_the_count_of_seats(monkeypatch)
    with pytest.raises(Violation, match="started without quota"):
        race(add_a_spare_beside_a_pod_with_no_snapshot, "cluster", seeds=1, limits=AS_IF_LARGE)
