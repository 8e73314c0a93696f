"""`--manage-unlabelled` and retention, with the chart's webhook and rights. `tests/kueue` has more kinds."""

from tests.support.cluster import eventually, refreshed
from tests.support.driver import K, uid
from worker.sandbox.objects import JOBS, a_job


async def test_a_job_is_held_until_it_has_a_queue_or_the_option_is_off(charted_usher, kube, submit):
    running = await submit(a_job("running", queue=None, suspend=False))
    values = {"manageUnlabelled": True, "deleteDeactivatedAfter": 0}
    async with charted_usher(
        "--manage-unlabelled", "--delete-deactivated-after=0", webhook=True, values=values
    ):
        new = await submit(a_job("new", queue=None, suspend=False))
        assert new.created["spec"]["suspend"]
        await running.suspended()
        held = await new.workload()
        await new.edit({"metadata": {"labels": {K + "queue-name": "main"}}})
        assert uid(await new.workload(lambda each: each["spec"].get("queueName") == "main")) == uid(held)

        await new.start()
        await new.edit_workload({"spec": {"active": False}})
        await new.evict("DeactivatedDueToAdmissionCheck")

        async def is_gone():
            return await refreshed(kube, JOBS, new.created) is None

        await eventually(is_gone)
    async with charted_usher():
        await running.suspended(False)
        assert await running.workloads() == []
