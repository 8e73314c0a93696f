"""Quota does not wait for the garbage collector, which does not run here."""

from worker.sandbox.objects import a_job


async def test_a_deleted_job_frees_its_quota_and_its_name_can_be_used_again(charted_usher, submit):
    async with charted_usher():
        job = await submit(a_job())
        await job.start()
        await job.delete()
        assert (await job.finished())["reason"] == "OwnerNotFound"
        second = await submit(a_job())
        await job.no_workload()
        await second.start()
