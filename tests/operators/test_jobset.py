"""JobSets under their real operator."""

import pytest

from tests.support.driver import uids
from tests.support.kueue import plane_with_pods
from tests.support.operators import JOBSET_BIN, JOBSETS, a_jobset, jobset_operator
from worker.sandbox.objects import JOBS

pytestmark = [pytest.mark.pods, pytest.mark.skipif(not JOBSET_BIN, reason="JOBSET_BIN is not set")]


@pytest.fixture(scope="module")
async def plane(shared):
    async with plane_with_pods(crds=["jobset"]) as plane, jobset_operator(plane):
        yield plane


@pytest.fixture(scope="module", autouse=True)
async def usher(charted_usher):
    async with charted_usher(kinds=[JOBSETS.name, JOBS.name], webhook=True) as usher:
        yield usher


def selectors(pods):
    return [pod["spec"]["nodeSelector"] for pod in pods]


async def test_it_waits_runs_and_finishes(submit, make_flavor):
    jobset = await submit(a_jobset({"leader": 1, "workers": 2}, parallelism=2))
    pod_sets = (await jobset.workload())["spec"]["podSets"]
    assert {each["name"]: each["count"] for each in pod_sets} == {"leader": 2, "workers": 4}
    await jobset.owner(lambda owner: sum(each["suspended"] for each in _statuses(owner)) == 3)
    assert not await jobset.pods()

    pods = await jobset.run(await make_flavor({"zone": "a"}))
    assert selectors(pods) == [{"zone": "a"}] * 6
    await jobset.workload_with("PodsReady")

    await jobset.finish_pods()
    assert (await jobset.finished())["reason"] == "Succeeded"


async def test_a_failed_job_fails_it(submit, make_flavor):
    jobset = await submit(a_jobset({"workers": 1}))
    await jobset.finish_pods(await jobset.run(await make_flavor({"zone": "a"})), "Failed")
    assert (await jobset.finished())["reason"] == "Failed"


async def test_it_is_preempted_and_returns_on_another_flavor(submit, make_flavor):
    jobset = await submit(a_jobset({"leader": 1, "workers": 2}))
    await jobset.run(await make_flavor({"zone": "a"}))
    await jobset.evict()
    await jobset.released()
    assert selectors(await jobset.run(await make_flavor({"zone": "b"}))) == [{"zone": "b"}] * 3
    await jobset.finish_pods()
    assert (await jobset.finished())["reason"] == "Succeeded"


@pytest.mark.parametrize("server_side", [False, True], ids=["client-side", "server-side"])
async def test_applying_its_unchanged_manifest_leaves_its_pods(submit, make_flavor, server_side):
    manifest = a_jobset({"workers": 2})
    jobset = await submit(manifest, by="apply --server-side" if server_side else "apply")
    pods = await jobset.run(await make_flavor({"zone": "a"}))
    await jobset.apply(server_side=server_side)
    await jobset.finish_pods(pods)
    assert (await jobset.finished())["reason"] == "Succeeded"
    assert uids(await jobset.pods()) == uids(pods)


def _statuses(jobset):
    return jobset["status"]["replicatedJobsStatus"]
