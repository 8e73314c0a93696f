"""The shared control plane, and the stand-in scheduler on it."""

import pytest

from tests.support.cluster import SERVICE_ACCOUNTS, eventually, eventually_passes, service_account_token
from worker.kube.client import connect
from worker.kube.errors import ApiError
from worker.kube.resources import PODS, WORKLOADS
from worker.sandbox.objects import JOBS, a_job, an_object
from worker.sandbox.status import NotSchedulable, condition, is_true

TEMPLATE = a_job(requests={"cpu": "1", "memory": "1Gi"})["spec"]["template"]


@pytest.fixture
async def workload(kube, namespace):
    pod_sets = [{"name": name, "count": 3, "template": TEMPLATE} for name in ("driver", "workers")]
    return await kube.create(WORKLOADS, namespace, an_object(WORKLOADS, "w", spec={"podSets": pod_sets}))


async def test_pods_and_jobs_need_no_controller(kube, namespace):
    await kube.create(PODS, namespace, an_object(PODS, "pod", spec=TEMPLATE["spec"]))
    await kube.create(JOBS, namespace, a_job())
    assert [pod["metadata"]["name"] for pod in await kube.items(PODS, namespace)] == ["pod"]


async def test_a_service_account_is_known_and_has_no_rights(plane, kube, namespace):
    await kube.create(SERVICE_ACCOUNTS, namespace, an_object(SERVICE_ACCOUNTS, "nobody"))
    token = await service_account_token(kube, namespace, "nobody")
    async with connect(str(plane.write_kubeconfig("nobody", {"token": token}))) as nobody:
        with pytest.raises(ApiError, match=f"403.*serviceaccount:{namespace}:nobody"):
            await nobody.items(PODS, namespace)


async def test_an_admission_has_flavors_counts_checks_and_topology(scheduler, workload):
    updates = [{"name": "workers", "labels": {"a": "b"}}]
    flavors = {"driver": "small", "workers": {"cpu": "big"}}
    written = await scheduler.admit(
        workload, flavors, counts={"workers": 2}, checks={"capacity": updates}, topology=True
    )
    driver, workers = written["status"]["admission"]["podSetAssignments"]
    assert (driver["count"], driver["flavors"]) == (3, {"cpu": "small", "memory": "small"})
    assert (workers["count"], workers["flavors"]) == (2, {"cpu": "big"})
    assert workers["topologyAssignment"]["slices"][0]["podCounts"] == {"universal": 2}
    assert written["status"]["admissionChecks"][0]["podSetUpdates"] == updates
    assert is_true(written, "Admitted")


async def test_admitting_a_reserved_workload_keeps_its_flavors(scheduler, workload):
    reserved = await scheduler.reserve(workload, "spot", checks=["capacity"])
    assert not is_true(reserved, "Admitted")
    admitted = await scheduler.admit(workload)
    assert admitted["status"]["admission"] == reserved["status"]["admission"]
    assert [check["state"] for check in admitted["status"]["admissionChecks"]] == ["Ready"]


async def test_an_eviction_erases_the_updates_and_leaves_the_quota(scheduler, workload):
    await scheduler.admit(workload, "spot", checks={"capacity": [{"name": "driver", "labels": {"a": "b"}}]})
    evicted = await scheduler.evict(workload, "PodsReadyTimeout")
    assert condition(evicted, "Evicted")["reason"] == "PodsReadyTimeout"
    assert is_true(evicted, "Admitted")
    assert "podSetUpdates" not in evicted["status"]["admissionChecks"][0]
    with pytest.raises(NotSchedulable, match="has not released"):
        await scheduler.admit(workload, "spot")


async def test_eventually_wants_a_true_value_and_says_what_it_got():
    values = iter([None, [], 7])
    assert await eventually(lambda: next(values)) == 7
    with pytest.raises(AssertionError, match=r"test_eventually_wants.*still gives None"):
        await eventually(lambda: None, timeout=0)


async def test_eventually_passes_retries_assertions_and_raises_the_last():
    values = iter([1, 2, 3])

    async def second():
        assert next(values) == 2

    await eventually_passes(second)
    with pytest.raises(AssertionError, match="assert 3 == 2"):
        await eventually_passes(second, timeout=0)
