"""The running order."""

import asyncio
import shlex
from contextlib import suppress
from pathlib import Path

from worker.kube.resources import WORKLOADS
from worker.sandbox.demo import jobs, numbers, preemption, spark
from worker.sandbox.demo.screen import Screen
from worker.sandbox.demo.stage import ON_DEMAND, Stage, set_stage
from worker.sandbox.objects import QUEUE, QUEUE_LABEL
from worker.sandbox.programs import find_program
from worker.sandbox.status import NotSchedulable, is_true
from worker.sandbox.usher import usher_process

SCENES = (
    jobs.admission,
    jobs.conflict,
    preemption.preemption,
    spark.spark,
    jobs.killed_worker,
    numbers.metrics,
)


async def show(screen: Screen, *, keep: bool) -> None:
    screen.heading("Usher, on a real control plane")
    screen.note(
        "Kueue is not running here. Admissions come from a stand-in for Kueue's scheduler, on minimal CRDs. "
        "Kubernetes' own controllers and scheduler make and place the pods. The kubelets are a stand-in too, "
        "so no container runs."
    )
    kubectl = await find_program("kubectl") if keep else None
    async with set_stage(screen) as stage:
        for scene in SCENES:
            await scene(stage)
        screen.heading("All went as expected")
        if kubectl:
            await _stay_up(stage, kubectl)
    screen.note(
        "Every server is stopped. To look around, run `make demo ARGS=--keep` or `usher demo --keep`."
    )


async def _stay_up(stage: Stage, kubectl: Path) -> None:
    screen, kubeconfig = stage.screen, stage.plane.kubeconfig
    async with usher_process("ui", kubeconfig=kubeconfig) as ui:
        screen.note("See why each job waits, runs or failed:")
        screen.copyable(ui.link())
        screen.note("Point kubectl at the cluster, in another terminal:")
        screen.copyable(f"export KUBECONFIG={shlex.quote(str(kubeconfig))}")
        screen.copyable(f"{shlex.quote(str(kubectl))} get jobs,sparkapplications,workloads,pods -o wide")
        screen.note(
            f"The stand-in admits any job that you label {QUEUE_LABEL}={QUEUE}, on the flavor {ON_DEMAND}."
        )
        screen.note("Press Ctrl-C to stop everything.")
        while True:
            await _admit_the_waiting(stage)
            await asyncio.sleep(1)


async def _admit_the_waiting(stage: Stage) -> None:
    for workload in await stage.kube.items(WORKLOADS):
        if not is_true(workload, "QuotaReserved"):
            with suppress(NotSchedulable):
                await stage.scheduler.admit(workload, ON_DEMAND)
                stage.screen.say("stand-in", f"admits {workload['metadata']['name']}")
