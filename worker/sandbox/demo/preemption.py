"""The scene in which one Job makes room for another."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from worker.kube.client import Object
from worker.kube.resources import PODS
from worker.sandbox.demo.jobs import PREEMPTED, STOP_SECONDS, TRAINERS, placement, pod_spec
from worker.sandbox.demo.stage import JOB_NAME, NAMESPACE, ON_DEMAND, POOL, SPOT, Stage
from worker.sandbox.following import changes, in_background
from worker.sandbox.kubelets import has_ended, is_running
from worker.sandbox.objects import JOBS, a_job
from worker.sandbox.status import is_true
from worker.sandbox.waiting import until

URGENT = "urgent"
PODS_EACH = TRAINERS[PREEMPTED]
RUNS, STOPPING, ENDED = "runs", "is told to stop", "has ended"


class Sighting(NamedTuple):
    at: float
    job: str
    node: str


# By pod and state, in the order in which the API server stored them.
Timeline = dict[tuple[str, str], Sighting]


async def preemption(stage: Stage) -> None:
    screen = stage.screen
    await screen.scene("A preemption, and the way back")
    before = await stage.read(JOBS, PREEMPTED)
    await _make_room(stage, before)
    stopped = await stage.wait_for(
        JOBS, PREEMPTED, "to be restored", lambda job: "nodeSelector" not in pod_spec(job)
    )
    await stage.scheduler.admit(before, ON_DEMAND)
    screen.say("stand-in", f"admits {PREEMPTED} again, on the flavor {ON_DEMAND}")
    pods = await stage.running(PREEMPTED, PODS_EACH)
    after = await stage.read(JOBS, PREEMPTED)
    runs = {"first run": before, "stopped": stopped, "second run": after}
    rows = [(label, *placement(pod_spec(job))) for label, job in runs.items()]
    screen.table((PREEMPTED, "nodeSelector", "Tolerates"), rows)
    await stage.show_pods(pods)
    screen.expect(
        pod_spec(after)["nodeSelector"] == {POOL: ON_DEMAND}
        and "tolerations" not in pod_spec(after)
        and {await stage.flavor_under(pod) for pod in pods} == {ON_DEMAND},
        "The second run carries nothing of the first.",
    )


async def _make_room(stage: Stage, victim: Object) -> None:
    screen = stage.screen
    urgent = await stage.submit(a_job(URGENT, parallelism=PODS_EACH))
    await stage.scheduler.workload_of(urgent)
    screen.say("you", f"submit the Job {URGENT}")
    async with _following_pods(stage) as timeline:
        await until(lambda: len(timeline) == PODS_EACH, f"the pods of {PREEMPTED}")
        began = time.monotonic()
        await stage.scheduler.evict(victim, "Preempted")
        screen.say("stand-in", f"preempts {PREEMPTED}, whose pods need {STOP_SECONDS} s to stop")
        await stage.workload_once(victim, "to release its quota", lambda w: not is_true(w, "QuotaReserved"))
        screen.say("usher", "suspends it, waits for its pods, and gives the quota back")
        await stage.scheduler.admit(urgent, SPOT)
        screen.say("stand-in", f"at once admits {URGENT} on that quota")
        await until(lambda: len(timeline) == 4 * PODS_EACH, "the old pods to end and the new ones to run")
    since = [(pod, state, seen) for (pod, state), seen in timeline.items() if seen.at > began]
    rows = [(f"{seen.at - began:.2f} s", pod, state, seen.node) for pod, state, seen in since]
    screen.table(("After", "Pod", "", "Node"), rows)
    screen.expect(
        [seen.job for _, _, seen in since[-PODS_EACH:]] == [URGENT] * PODS_EACH,
        f"The pods of {PREEMPTED} had ended before those of {URGENT} came.",
    )


@asynccontextmanager
async def _following_pods(stage: Stage) -> AsyncIterator[Timeline]:
    timeline: Timeline = {}

    async def record() -> None:
        async for _, pod in changes(stage.kube, PODS, NAMESPACE):
            job = pod["metadata"]["labels"][JOB_NAME]
            if job in (PREEMPTED, URGENT) and (state := _state(pod)):
                sighting = Sighting(time.monotonic(), job, pod["spec"]["nodeName"])
                timeline.setdefault((pod["metadata"]["name"], state), sighting)

    async with in_background(record()):
        yield timeline


def _state(pod: Object) -> str | None:
    if has_ended(pod):
        return ENDED
    if is_running(pod):
        return STOPPING if "deletionTimestamp" in pod["metadata"] else RUNS
    return None
