"""Bulk work gives way to urgent work, and is never starved by it."""

import asyncio

from worker.sandbox.objects import JOBS


async def test_new_jobs_get_workloads_while_starts_wait_for_room(start_usher, proxy, queued, scheduler):
    held, release = [], asyncio.Event()

    async def hold_starts(call):
        if call.verb == "patch" and call.about(JOBS):
            held.append(call)
            await release.wait()

    async with start_usher("run", "--concurrency", "1", kubeconfig=proxy.kubeconfig) as usher:
        admitted = [await queued(f"admitted-{number}") for number in range(2)]
        usher.kill()  # So that no bulk entry is left for these, which could start them too.
        for story in admitted:
            await scheduler.admit(story.created)
        with proxy.ruled_by(hold_starts):
            await usher.start()
            await usher.until(lambda: held, "send a start")
            for number in range(3):
                await queued(f"new-{number}")
            assert len(held) == 1
            release.set()
        for story in admitted:
            await story.job(lambda job: not job["spec"]["suspend"])
