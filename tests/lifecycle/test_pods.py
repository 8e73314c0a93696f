"""Both holds, as the chart installs them, judged by what becomes of the pods."""

import pytest

from tests.support import unique
from tests.support.driver import uids
from tests.support.samples import GATED_DEPLOYMENTS, a_deployment
from worker.sandbox.objects import a_job

pytestmark = pytest.mark.pods


@pytest.fixture(scope="module", autouse=True)
async def usher(charted_usher):
    async with charted_usher(declarations=[GATED_DEPLOYMENTS], webhook=True) as usher:
        yield usher


def nodes(pods):
    return {pod["spec"]["nodeName"] for pod in pods}


@pytest.mark.parametrize(
    "manifest", [a_job(parallelism=2), a_deployment(replicas=2)], ids=["suspend", "gate"]
)
async def test_preempted_pods_come_back_on_the_next_flavors_node(submit, make_flavor, manifest):
    first, second = [await make_flavor({"pool": unique("pool")}) for _ in range(2)]
    job = await submit(manifest)
    assert nodes(await job.run(first)) == {first}
    await job.workload_with("PodsReady")
    await job.evict()
    await job.released()
    await job.running(0)
    assert nodes(await job.run(second)) == {second}


@pytest.mark.parametrize("server_side", [False, True])
async def test_applying_a_running_job_again_keeps_its_pods(submit, server_side):
    manifest = a_job()
    del manifest["spec"]["suspend"]
    job = await submit(manifest, by="apply --server-side" if server_side else "apply")
    pods = await job.run()
    applied, said = await job.apply(server_side=server_side)
    assert applied, said
    assert uids(await job.running(1)) == uids(pods)
    await job.finish_pods()
    assert (await job.finished())["reason"] == "Succeeded"
