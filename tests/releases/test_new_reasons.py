"""The reasons for waiting that Kueue gives from 0.20, which 0.19 has behind a feature gate."""

import pytest

from tests.support.kueue import KUEUE_BIN, kueue_manager, make_queue, plane_with_pods
from worker.api import keys
from worker.kube.resources import WORKLOAD_PRIORITY_CLASSES
from worker.sandbox.objects import a_job, an_object
from worker.sandbox.status import condition

pytestmark = [
    pytest.mark.pods,
    pytest.mark.stand_in,  # So that both jobs are in one queue. It admits nothing here.
    pytest.mark.skipif(not KUEUE_BIN, reason="KUEUE_BIN is not set"),
]


@pytest.fixture(scope="module")
async def plane(shared):
    async with plane_with_pods(kueue=False) as plane:
        yield plane


async def test_a_preempted_job_waits_under_the_new_reason_and_returns(
    plane, kube, namespace, charted_usher, make_flavor, submit
):
    await kube.create(WORKLOAD_PRIORITY_CLASSES, "", an_object(WORKLOAD_PRIORITY_CLASSES, "high", value=9))
    async with kueue_manager(plane, kube, gates={"UnadmittedWorkloadsObservability": True}), charted_usher():
        await make_queue(kube, namespace, {await make_flavor({"zone": "a"}): 1})
        low = await submit(a_job("low"))
        await low.running(1)
        high = await submit(a_job("high", labels={keys.PRIORITY_CLASS: "high"}))
        await high.running(1)
        await low.workload(
            lambda workload: condition(workload, "QuotaReserved")["reason"] == "WaitingForQuota"
        )
        await high.finish_pods()
        await low.finish_pods(await low.running(1))
        assert (await low.finished())["reason"] == "Succeeded"
