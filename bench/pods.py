"""Single pods ungated a second, and memory: Usher, and tuned Kueue's own pod integration."""

from collections import defaultdict
from dataclasses import replace

from bench.contenders import KUEUE_TUNED, USHER, contender, open_queue, paused, why_no_kueue
from bench.effort import Effort, Figures, spread, spreads
from bench.etcd import key_of
from bench.lab import Lab
from bench.meters import PATIENCE_SECONDS, rss_mib, settle
from bench.specimen import (
    CHECK,
    CHECK_LABELS,
    FLAVOR_LABELS,
    NAMESPACE,
    UPDATES,
    Specimen,
    Stage,
    job_name,
    reserved_status,
)
from bench.starting import burst
from worker.api import keys
from worker.kube.client import Object
from worker.kube.resources import PODS, WORKLOADS, Resource
from worker.sandbox.objects import QUEUE, a_job, an_object
from worker.sandbox.scheduler import Scheduler
from worker.sandbox.status import is_true
from worker.sandbox.waiting import until


class PodSpecimen(Specimen):
    resource = PODS

    async def record_under(self, lab: Lab, name: str) -> None:
        async def stage(resource: Resource, obj: Object) -> Stage:
            key = key_of(resource, NAMESPACE, obj["metadata"]["name"])
            return Stage(key, await lab.etcd.get(key), obj)

        async def reserved() -> Object | None:
            workloads = await lab.kube.items(WORKLOADS, NAMESPACE)
            return next((each for each in workloads if is_true(each, "QuotaReserved")), None)

        await lab.etcd.clear(PODS)
        await lab.etcd.clear(WORKLOADS)
        async with contender(lab, name) as processes:
            scheduler, pod = Scheduler(lab.kube), await lab.kube.create(PODS, NAMESPACE, _as_gated_by(name))
            if why_no_kueue():
                await scheduler.write(pod, reserved_status)
            await until(reserved, "quota for the first pod", PATIENCE_SECONDS)
            await settle(processes.values())
            with paused(processes):
                self.queued = await stage(PODS, pod)
                self.reserved = await stage(WORKLOADS, await scheduler.workload_of(pod))
                self.admitted = await stage(WORKLOADS, await scheduler.admit(pod, checks=UPDATES))

    def runs_as_admitted(self, obj: Object) -> bool:
        placed = obj["spec"].get("nodeSelector") == FLAVOR_LABELS | CHECK_LABELS
        return placed and not obj["spec"].get("schedulingGates")


async def run(lab: Lab, effort: Effort) -> Figures:
    count, runs = effort.of(2000), defaultdict(list)
    await open_queue(lab, NAMESPACE, [CHECK])
    labs = {}
    for name in [USHER] if why_no_kueue() else [USHER, KUEUE_TUNED]:
        labs[name] = replace(lab, specimen=(specimen := PodSpecimen()))
        await specimen.record_under(labs[name], name)
    for name in effort.interleaved(list(labs)):
        runs[name].append(figures := await _run_once(labs[name], name, count))
        print(f"  {name}: {figures['starts_per_second']:.0f} pods a second", flush=True)
    ratios = [
        ours["starts_per_second"] / theirs["starts_per_second"]
        for ours, theirs in zip(runs[USHER], runs.get(KUEUE_TUNED, ()), strict=False)
    ]
    return {
        "pods": count,
        "contenders": {name: spreads(figures) for name, figures in runs.items()},
        **({"usher_rate_over_kueue_tuned_by_round": spread(ratios)} if ratios else {}),
    }


async def _run_once(lab: Lab, name: str, count: int) -> Figures:
    await lab.reset(count)
    async with contender(lab, name) as processes:
        await lab.collect_garbage()
        await settle((processes | lab.processes).values())
        before = {role: rss_mib(process) for role, process in processes.items()}
        figures = await burst(lab, processes, range(count))
        after = {role: rss_mib(process) for role, process in processes.items()}
    return figures | {"mib_before": before, "mib_after": after}


def _as_gated_by(name: str) -> Object:
    """As that contender's webhook leaves a pod."""
    ours, managed = name == USHER, keys.KUEUE + "managed"
    gates = [keys.ADMISSION_GATE, keys.TOPOLOGY_GATE] if ours else [keys.KUEUE + "admission"]
    spec = a_job(pod={"schedulingGates": [{"name": gate} for gate in gates]})["spec"]["template"]["spec"]
    pod = an_object(
        PODS, job_name(0), {keys.QUEUE_NAME: QUEUE} | ({} if ours else {managed: "true"}), spec=spec
    )
    pod["metadata"]["finalizers"] = [] if ours else [managed]
    return pod
