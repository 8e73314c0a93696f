"""However many pods an owner has, a pass reads one snapshot for each way in which they differ."""

import itertools

from tests.stream.rig import ADMITTED, JOBS, a_workload, an_owner, key
from worker.api import keys
from worker.kinds.loader import builtin_kinds
from worker.kube.catalog import Served
from worker.kube.resources import PODS
from worker.lifecycle.snapshots import likeness
from worker.sandbox.objects import a_job, an_object
from worker.sources.pods import Pods
from worker.stream.keyspace import pod_collection
from worker.stream.store import SnapshotChange, pod_id
from worker.unit.pod import Pod


def a_pod(number, version=1, *, seats_matter=False, owner="job", **fields):
    pod = Pod(f"{owner}-{number}", f"uid-{number}", str(version), **fields)
    change = SnapshotChange.storing(pod_id(JOBS, "ns", pod.name), pod.version, key(owner), pod)
    return change._replace(likeness=likeness(pod, seats_matter=seats_matter))


async def pods_after(rig, *changes):
    """What the pass that they earn sees, or None if they earn none."""
    await rig.store.publish(pod_collection(JOBS), changes)
    view = (await rig.drain()).get("job")
    return view and sorted((pod.copies, pod.name, pod.ready) for pod in view.pods)


async def test_pods_that_are_alike_come_as_one_with_their_number(rig):
    await rig.publish(an_owner(1))
    pods = [*(a_pod(number) for number in range(300)), a_pod(0, owner="job-2")]
    assert await pods_after(rig, *pods) == [(300, "job-0", False)]
    assert await pods_after(rig, a_pod(0, 2, ready=True)) == [(1, "job-0", True), (299, "job-1", False)]
    assert await pods_after(rig, SnapshotChange(pod_id(JOBS, "ns", "job-0"), "3")) == [(299, "job-1", False)]


async def test_a_status_report_that_changes_nothing_earns_no_pass(rig):
    await rig.publish(an_owner(1))
    assert await pods_after(rig, a_pod(0, 1, ready=True), a_pod(1, 1, seats_matter=True))
    assert not await pods_after(rig, a_pod(0, 2, ready=True), a_pod(1, 2, seats_matter=True))


async def test_any_change_to_a_gated_pod_does_as_it_may_end_a_conflict(rig):
    await rig.publish(an_owner(1))
    assert await pods_after(rig, a_pod(0, 1, gated=True))
    assert await pods_after(rig, a_pod(0, 2, gated=True))


async def test_pods_come_one_by_one_where_a_seat_may_name_them(rig):
    await rig.publish(an_owner(1), a_workload(1))
    gated = [a_pod(number, gated=True, seats_matter=True) for number in (0, 1)]
    listed = [a_pod(number, seats_matter=True) for number in (2, 3)]
    carrying = [a_pod(number, seats_matter=True, seated_by="uid") for number in (4, 5)]
    seen = await pods_after(rig, *gated, *listed, *carrying)
    assert [name for copies, name, _ in seen if copies == 2] == ["job-0", "job-4"]
    await rig.publish(a_workload(2, *ADMITTED))
    assert [(copies, name[-1]) for copies, name, _ in await pods_after(rig)] == [
        *((1, number) for number in "0123"),
        (2, "4"),
    ]


async def test_a_listing_removes_them_from_their_number(rig):
    await rig.publish(an_owner(1))
    await pods_after(rig, a_pod(0, 1), a_pod(1, 5), a_pod(2, 5))
    await rig.store.sweep(pod_collection(JOBS), "5")
    assert await pods_after(rig) == [(2, "job-1", False)]


async def test_a_group_gets_a_pass_for_all_but_such_a_report(rig):
    watched = Pods(Served(builtin_kinds()[PODS.name], PODS)).watched()[0]
    versions = map(str, itertools.count(1))

    async def earns_a_pass(annotations={}, **status):  # noqa: B006
        labels = {keys.QUEUE_NAME: "main", keys.POD_GROUP: "g"}
        pod = an_object(PODS, "p", labels, spec=a_job()["spec"]["template"]["spec"], status=status)
        version = next(versions)
        pod["metadata"] |= {
            "namespace": "ns",
            "uid": "u",
            "resourceVersion": version,
            "annotations": annotations,
        }
        await rig.publish(watched.translate(pod, version, False))
        return bool(await rig.drain())

    assert await earns_a_pass(phase="Running")
    assert not await earns_a_pass(phase="Running", podIP="10.0.0.1")
    assert await earns_a_pass(phase="Running", conditions=[{"type": "Ready", "status": "True"}])
    assert await earns_a_pass(phase="Failed")
    assert await earns_a_pass({keys.RETRIABLE_IN_GROUP: "false"}, phase="Failed")
