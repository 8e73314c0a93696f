"""A healthy Job's start beside a tenant that keeps the workers busy, over its start alone."""

import asyncio
import json
import statistics
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import NamedTuple

from bench import neighbours
from bench.contenders import Installation, paused, usher
from bench.effort import Effort, Figures, spreads
from bench.lab import Lab
from bench.meters import PATIENCE_SECONDS, settle
from bench.neighbours import ELSEWHERE, SetOff
from bench.specimen import NAMESPACE
from bench.starting import trickle
from tests.support.samples import GATED_DEPLOYMENTS
from worker.kube.resources import NAMESPACES
from worker.sandbox.objects import DEPLOYMENTS, JOBS, a_namespace
from worker.sandbox.waiting import until

ALONE, BESIDE = 10, 20  # Healthy starts in each phase.
APART_SECONDS = 0.1
PHASES = ("onset", "retrying")


class Case(NamedTuple):
    neighbour: Callable[[Lab, str, int], AbstractAsyncContextManager[SetOff]]
    size: int
    namespace: str
    lasts: bool = False  # Its jobs are tried again for ever.


CASES = {
    "timing_out_elsewhere": Case(neighbours.timing_out, 70, ELSEWHERE, lasts=True),
    "timing_out_same_namespace": Case(neighbours.timing_out, 70, NAMESPACE, lasts=True),
    "denied_elsewhere": Case(neighbours.denied, 300, ELSEWHERE, lasts=True),
    "denied_same_namespace": Case(neighbours.denied, 300, NAMESPACE, lasts=True),
    "ungating_elsewhere": Case(neighbours.ungating, 1500, ELSEWHERE),
    "ungating_same_namespace": Case(neighbours.ungating, 1500, NAMESPACE),
    "burst_elsewhere": Case(neighbours.burst, 1000, ELSEWHERE),
}


async def run(lab: Lab, effort: Effort) -> Figures:
    await lab.kube.create(NAMESPACES, "", a_namespace(ELSEWHERE))
    declaration = lab.plane.folder / "gated-deployments.json"
    declaration.write_text(json.dumps(GATED_DEPLOYMENTS))
    await lab.reset(0)
    kinds, turns = f"{JOBS.name},{DEPLOYMENTS.name}", defaultdict(list)
    async with usher(lab.plane.kubeconfig, "--kind-file", str(declaration), kind=kinds) as running:
        for name in effort.interleaved(list(CASES)):
            turns[name].append(turn := await _turn(lab, running, CASES[name], effort))
            ratios = (f"{phase} {turn[phase]['median']:.1f}" for phase in PHASES if phase in turn)
            print(f"  {name}: over {turn['alone_ms']:.0f} ms alone, {', '.join(ratios)}", flush=True)
    return {
        "cases": {name: {"size": effort.of(case.size)} | spreads(turns[name]) for name, case in CASES.items()}
    }


async def _turn(lab: Lab, running: Installation, case: Case, effort: Effort) -> Figures:
    alone = range(effort.of(ALONE))
    at_onset = range(alone.stop, alone.stop + effort.of(BESIDE))
    later = range(at_onset.stop, at_onset.stop + len(at_onset))
    moments = [n * APART_SECONDS for n in range(len(at_onset))]
    await _start_over(lab, running, later.stop)
    async with case.neighbour(lab, case.namespace, size := effort.of(case.size)) as set_off:
        await running.drain()
        await settle((running.processes | lab.processes).values())
        usual = statistics.median(await trickle(lab, alone, moments=[n * APART_SECONDS / 2 for n in alone]))
        phases = {"onset": await trickle(lab, at_onset, moments=moments, first=set_off)}
        if case.lasts:
            await until(partial(running.has_stuck, size), "each neighbour's first try", PATIENCE_SECONDS)
            phases["retrying"] = await trickle(lab, later, moments=moments)
    return {"alone_ms": 1000 * usual} | {
        phase: {"median": statistics.median(seconds) / usual, "slowest": max(seconds) / usual}
        for phase, seconds in phases.items()
    }


async def _start_over(lab: Lab, running: Installation, healthy: int) -> None:
    """Redis is flushed, as the last turn's jobs would each cost a pass for having gone."""

    async def listed() -> bool:
        states = await running.redis.keys("usher:*:state")
        return bool(states) and await running.redis.hexists(states[0], "synced")

    with paused({role: running.processes[role] for role in ("watcher", "worker")}):
        await asyncio.gather(lab.etcd.clear(DEPLOYMENTS), lab.reset(healthy))
        await running.redis.flushall()
    await until(listed, "the watcher to list again", PATIENCE_SECONDS)
