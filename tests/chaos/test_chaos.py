"""Two watchers and three workers, on real servers, with jobs flowing through one fault after another.

`CHAOS_SEED` repeats a run's faults and plots, though not the timing of its processes.
"""

import asyncio
import os
import random
import secrets
import time
from collections import Counter, defaultdict

import pytest
import yaml

from tests.chaos.faults import CLAIM_AFTER, Faults
from tests.chaos.fleet import fleet_of, leftovers
from tests.chaos.history import recording
from tests.chaos.judge import judge
from tests.chaos.pods import judge_pods, late_pods
from tests.chaos.traffic import PLOTS, Life
from tests.faults.sentinel import sentinel_group
from tests.support.cluster import eventually_passes
from tests.support.samples import GATED_DEPLOYMENTS
from worker.sandbox.controllers import controllers
from worker.sandbox.objects import DEPLOYMENTS, JOBS

SETTLE_SECONDS = 180  # A silent watch takes 35 s to be noticed, and a stuck key waits up to 60.
QUIET_SECONDS = 3


class Run:
    def __init__(self, kube, history, seed):
        self.names, self.faults = [], Counter()
        self._kube, self._history, self._seed = kube, history, seed
        self._lives = set()

    async def play(self, schedule, jobs_per_fault):
        """Each fault strikes amid a new wave of jobs, and a wave waits until few earlier ones are left."""
        async with asyncio.TaskGroup() as tasks:
            for fault in schedule:
                await self._ebb(2 * jobs_per_fault)
                wave = [self._begin_life(tasks) for _ in range(jobs_per_fault)]
                await asyncio.wait(wave, timeout=0.3)
                await fault()
                self.faults[fault.__name__] += 1
                print(f"fault {self.faults.total()}: {fault.__name__}, {len(self._lives)} jobs under way")
            await self._ebb(0)

    def _begin_life(self, tasks):
        name = f"job-{len(self.names)}"
        self.names.append(name)
        task = tasks.create_task(self._live(name, random.Random(f"{self._seed} {name}")))
        self._lives.add(task)
        task.add_done_callback(self._lives.discard)
        return task

    async def _live(self, name, chance):
        await asyncio.sleep(chance.uniform(0, 1))
        resource, plot = chance.choice(PLOTS)
        await plot(Life(self._kube, self._history, name, chance, resource))

    async def _ebb(self, most):
        while len(self._lives) > most:
            ended, _ = await asyncio.wait(
                self._lives, timeout=SETTLE_SECONDS, return_when=asyncio.FIRST_COMPLETED
            )
            if not ended:  # The judge says what they waited for.
                for task in self._lives:
                    task.cancel()
            await asyncio.sleep(0)


async def assert_at_rest(redis, fleet):
    async def idle_for_a_while():
        primary, _ = await redis.roles()
        async with redis.client(primary) as client:
            left = await leftovers(client, fleet.prefix)
        assert left.pop("consumers") <= len(fleet.workers)
        assert left == {"entries": 0, "pending": 0, "delayed": 0}
        calls = [call for proxy in fleet.proxies.values() for call in proxy.calls[-50:]]
        assert all(call.method == "GET" or call.at < time.monotonic() - QUIET_SECONDS for call in calls)

    await asyncio.wait_for(fleet.ready(), SETTLE_SECONDS)
    await eventually_passes(idle_for_a_while, timeout=SETTLE_SECONDS, every=0.5)


def assert_promises_kept(history, head, names):
    violations, tally = judge(history.writes, head, names)
    culprits, writes = [violation.job for violation in violations], defaultdict(list)
    for write in history.writes:
        if write.state:
            writes[write.state.job].append(write)
    for name in names:
        tally["late pods"] += len(late_pods(writes[name], history.changes[name]))
        if by_pods := judge_pods(writes[name], history.changes[name]):
            violations += by_pods
            culprits.append(name)
    for culprit in list(dict.fromkeys(culprits))[:5]:
        for revision, state, _ in writes[culprit]:
            print(revision, state)
    assert not violations
    assert all(tally[what] for what in ("admissions", "starts", "ungatings", "evictions", "conflicts"))
    return tally


@pytest.mark.parametrize(
    ("faults", "jobs_per_fault"),
    [
        pytest.param(14, 8, id="short", marks=pytest.mark.timeout(600)),
        pytest.param(200, 10, id="long", marks=[pytest.mark.long, pytest.mark.timeout(7200)]),
    ],
)
async def test_the_promises_hold_through_chaos(plane, kube, tmp_path, faults, jobs_per_fault):
    seed = os.environ.get("CHAOS_SEED") or secrets.token_hex(4)
    print(f"\nCHAOS_SEED={seed}")
    (tmp_path / "kinds.yaml").write_text(yaml.safe_dump(GATED_DEPLOYMENTS))
    kinds = ("--kinds", f"{JOBS.name},{DEPLOYMENTS.name}", "--kind-file", tmp_path / "kinds.yaml")
    async with (
        controllers(plane) as controller_manager,
        sentinel_group() as redis,
        recording(plane) as history,
        fleet_of(plane, *kinds, "--redis-url", redis.url, "--claim-after", str(CLAIM_AFTER)) as fleet,
        asyncio.TaskGroup() as tasks,
    ):
        kubelet, began = tasks.create_task(fleet.keep_alive()), time.monotonic()
        run = Run(kube, history, seed)
        possible = Faults(plane, controller_manager, redis, fleet, history, random.Random(seed))
        await run.play(possible.schedule(faults), jobs_per_fault)
        try:
            await assert_at_rest(redis, fleet)
        finally:
            tally = assert_promises_kept(history, await history.catch_up(), run.names)
        assert not fleet.crashes()
        kubelet.cancel()
        seconds = time.monotonic() - began
    print(f"{len(run.names)} jobs, {len(history.writes)} writes, {seconds:.0f} s: {dict(tally)}")
    print(f"{run.faults.total()} faults: {dict(run.faults)}")
