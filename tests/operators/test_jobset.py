"""JobSets under their real operator."""

import pytest

from tests.support.driver import uids
from tests.support.elastic import ElasticJob, counts_of, elastic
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


def of_job(pods, name):
    return [pod for pod in pods if pod["metadata"]["labels"]["batch.kubernetes.io/job-name"] == name]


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


async def test_an_elastic_one_grows_shrinks_and_moves(submit, make_flavor, scheduler):
    def scale(count):
        spec = "/spec/replicatedJobs/1/template/spec"
        fields = ("parallelism", "completions")
        return jobset.edit([{"op": "replace", "path": f"{spec}/{each}", "value": count} for each in fields])

    flavor = await make_flavor({"zone": "a"})
    jobset = await submit(elastic(a_jobset({"leader": 1, "workers": 2})), driver=ElasticJob)
    first = await jobset.run(flavor)
    await scale(3)
    await jobset.gated(4)
    await scheduler.admit(await jobset.asks_for(1, 6), flavor)
    assert uids(first) < uids(await jobset.running(7))
    await jobset.shrinks(scale(2), to=5)
    await jobset.runs_on(1, 4)

    await scale(3)
    await jobset.asks_for(1, 6)
    await jobset.evict()
    await jobset.released()
    await jobset.workload(lambda workload: counts_of(workload) == [1, 6])
    assert selectors(await jobset.run(await make_flavor({"zone": "b"}))) == [{"zone": "b"}] * 7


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


async def test_its_jobs_keep_nothing_of_the_first_flavor(submit, make_flavor):
    toleration = {"key": "spot", "operator": "Exists"}
    jobset = await submit(a_jobset({"workers": 2}, pod={"nodeSelector": {"disk": "ssd"}}))
    await jobset.run(await make_flavor({"disk": "ssd", "spot": "true"}, [toleration]))
    await jobset.evict()
    await jobset.released()
    second = {"disk": "ssd", "reserved": "true"}
    pods = await jobset.run(await make_flavor(second))
    assert selectors(pods) == [second] * 2
    assert not any(toleration in pod["spec"]["tolerations"] for pod in pods)


async def test_jobs_that_finish_give_their_quota_back_and_the_rest_move(submit, make_flavor):
    jobset = await submit(a_jobset({"workers": 3}, parallelism=2))
    pods = await jobset.run(await make_flavor({"spot": "true"}))
    for done in (1, 2):
        await jobset.finish_pods(of_job(pods, f"set-workers-{done - 1}"))
        reclaimable = [{"name": "workers", "count": 2 * done}]
        await jobset.workload(lambda w, wanted=reclaimable: w["status"]["reclaimablePods"] == wanted)

    await jobset.evict()
    await jobset.released()
    pods = await jobset.run(await make_flavor({"reserved": "true"}), pods=2)
    assert selectors(of_job(pods, "set-workers-2")) == [{"reserved": "true"}] * 2
    await jobset.finish_pods()
    assert (await jobset.finished())["reason"] == "Succeeded"


async def test_its_quota_is_held_while_its_pods_take_their_grace_period(submit, make_flavor):
    jobset = await submit(a_jobset({"leader": 1, "workers": 1}, grace=600))
    await jobset.run(await make_flavor({"zone": "a"}))
    await jobset.evict()
    first, last = await jobset.terminating(2)
    await jobset.owner(lambda owner: not any(each["active"] for each in _statuses(owner)))
    await jobset.finish_pods([first])
    await jobset.terminating(1)
    assert "admission" in (await jobset.workload())["status"]
    await jobset.finish_pods([last])
    await jobset.released()


@pytest.mark.parametrize("evicted", [False, True], ids=["its pods end", "it is evicted"])
async def test_a_deleted_one_that_is_kept_holds_its_quota_until(submit, evicted):
    jobset = await submit(a_jobset({"workers": 2}))
    await jobset.run()
    await jobset.workload_with("PodsReady")
    await jobset.edit({"metadata": {"finalizers": ["example.com/keep"]}})
    await jobset.kube.delete(JOBSETS, jobset.namespace, jobset.name)
    await (jobset.evict() if evicted else jobset.finish_pods())
    assert (await jobset.finished())["reason"] == "OwnerNotFound"
    await jobset.running(0)


@pytest.mark.parametrize("server_side", [False, True], ids=["client-side", "server-side"])
async def test_applying_its_unchanged_manifest_leaves_its_pods(submit, make_flavor, server_side):
    manifest = a_jobset({"workers": 2})
    # JobSet sets this only on creation, and itself refuses an apply that would take it out.
    manifest["spec"]["replicatedJobs"][0]["template"]["spec"]["completionMode"] = "Indexed"
    jobset = await submit(manifest, by="apply --server-side" if server_side else "apply")
    pods = await jobset.run(await make_flavor({"zone": "a"}))
    applied, said = await jobset.apply(server_side=server_side)
    assert applied or (server_side and "conflict" in said), said
    await jobset.finish_pods(pods)
    assert (await jobset.finished())["reason"] == "Succeeded"
    assert uids(await jobset.pods()) == uids(pods)


def _statuses(jobset):
    return jobset["status"]["replicatedJobsStatus"]
