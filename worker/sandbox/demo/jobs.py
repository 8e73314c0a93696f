"""The scenes that show what happens to Jobs."""

import asyncio
import signal

from worker.kube.client import Object
from worker.kube.resources import EVENTS
from worker.sandbox.demo.stage import NAMESPACE, ON_DEMAND, POOL, SPOT, SPOT_TOLERATION, Stage
from worker.sandbox.job_controller import report_pods
from worker.sandbox.objects import JOBS, a_job
from worker.sandbox.status import condition, is_true
from worker.sandbox.waiting import until

CHECK = "provisioning"
REQUEST = "autoscaling.x-k8s.io/consume-provisioning-request"
BATCH = "example.com/batch"
TRAINERS = {"train-1": 2, "train-2": 4, "train-3": 1}
PREEMPTED = "train-1"
CROWD = 20


async def admission(stage: Stage) -> None:
    screen = stage.screen
    await screen.scene("Admission through a provisioning check")
    jobs = {name: await stage.submit(a_job(name, parallelism=pods)) for name, pods in TRAINERS.items()}
    screen.say("you", f"submit the Jobs {', '.join(jobs)}, suspended and with a queue label")
    workloads = [await stage.scheduler.workload_of(job) for job in jobs.values()]
    screen.say("usher", f"files the Workloads {', '.join(each['metadata']['name'] for each in workloads)}")
    for workload in workloads:
        await stage.scheduler.reserve(workload, SPOT, checks=[CHECK])
    screen.say("stand-in", f"reserves quota on the flavor {SPOT}; the check {CHECK} is pending")
    screen.expect(all([(await stage.read(JOBS, name))["spec"]["suspend"] for name in jobs]), "The Jobs wait.")

    for name, job in jobs.items():
        await stage.scheduler.admit(job, checks=_provisioned(name))
    screen.say("stand-in", "marks the check ready, with its podSetUpdates, and admits them")
    started = {name: await stage.started(name) for name in jobs}
    screen.say("usher", "merges the flavor and the check into each pod template, and starts the Job")
    _show_placements(stage, "Job", started)
    screen.expect(
        all(
            _pod(job)["nodeSelector"] == {POOL: SPOT, BATCH: name}
            and _pod(job)["tolerations"] == [SPOT_TOLERATION]
            and job["spec"]["template"]["metadata"]["annotations"][REQUEST] == name
            for name, job in started.items()
        ),
        "Each Job started with its flavor and its own provisioning request.",
    )
    for name, job in started.items():
        await report_pods(stage.kube, job, TRAINERS[name])


async def conflict(stage: Stage) -> None:
    screen = stage.screen
    await screen.scene("A conflict")
    job = await stage.submit(a_job("picky", pod={"nodeSelector": {BATCH: "old"}}))
    screen.say("you", f"submit the Job picky, which selects {BATCH}=old")
    await stage.scheduler.admit(job, SPOT, checks=_provisioned("new"))
    screen.say("stand-in", f"admits it, but the check asks for {BATCH}=new")
    fields = f"involvedObject.uid={job['metadata']['uid']},reason=SchedulingFailure"
    events: list[Object] = await until(
        lambda: stage.kube.items(EVENTS, NAMESPACE, fields=fields), "a SchedulingFailure Event"
    )
    screen.say("usher", "refuses to start it, and says why")
    screen.table(["Event"], [[f"{each['type']} {each['reason']}: {each['message']}"] for each in events])
    workload = await stage.workload_once(job, "to be let go", lambda w: not w["metadata"].get("finalizers"))
    screen.expect(
        len(events) == 1
        and condition(workload, "Finished").get("reason") == "FailedToStart"
        and (await stage.read(JOBS, "picky"))["spec"]["suspend"],
        "One Event; the Job stays suspended; its Workload is finished, which frees the quota.",
    )


async def preemption(stage: Stage) -> None:
    screen = stage.screen
    await screen.scene("A preemption, and the way back")
    before = await stage.read(JOBS, PREEMPTED)
    await stage.scheduler.evict(before, "Preempted")
    screen.say("stand-in", f"preempts {PREEMPTED}")
    stopped = await stage.wait_for(JOBS, PREEMPTED, "to stop", lambda job: "nodeSelector" not in _pod(job))
    screen.say("usher", "suspends it, and takes out all that the admission put in")
    screen.expect(
        stopped["spec"]["suspend"] and is_true(await stage.scheduler.workload_of(before), "QuotaReserved"),
        f"The quota is still held, as {stopped['status']['active']} pods are active.",
    )
    await report_pods(stage.kube, stopped, 0)
    screen.say("stand-in", "reports that the pods are gone")
    await stage.workload_once(before, "to release its quota", lambda w: not is_true(w, "QuotaReserved"))
    screen.say("usher", "gives the quota back")
    await stage.scheduler.admit(before, ON_DEMAND)
    screen.say("stand-in", f"admits it again, on the flavor {ON_DEMAND}")
    after = await stage.started(PREEMPTED)
    _show_placements(stage, PREEMPTED, {"first run": before, "stopped": stopped, "second run": after})
    screen.expect(
        _pod(after)["nodeSelector"] == {POOL: ON_DEMAND} and "tolerations" not in _pod(after),
        "The second run carries nothing of the first.",
    )


async def killed_worker(stage: Stage) -> None:
    screen, (victim, survivor) = stage.screen, stage.workers
    await screen.scene("A worker is killed")
    jobs = [await stage.submit(a_job(f"sweep-{number}")) for number in range(1, CROWD + 1)]
    workloads = [await stage.scheduler.workload_of(job) for job in jobs]
    screen.say("you", f"submit {CROWD} more Jobs")
    stage.samples_of_the_dead = await victim.samples()
    # Frozen in its blocking read, it is still handed work, and so dies holding some.
    victim.signal(signal.SIGSTOP)
    await asyncio.gather(*(stage.scheduler.admit(workload, ON_DEMAND) for workload in workloads))
    victim.kill()
    screen.say("you", f"freeze the worker {victim.pid}")
    screen.say("stand-in", f"admits all {CROWD}")
    screen.say("you", f"kill -9 {victim.pid}")
    with screen.busy("Waiting for the other worker"):
        started = [await stage.started(job["metadata"]["name"]) for job in jobs]
    claimed = await survivor.metric("usher_claimed_total")
    screen.say("usher", f"goes on with the worker {survivor.pid}. Entries taken over: {claimed:g}")
    screen.expect(
        {job["metadata"]["generation"] for job in started} == {2},
        f"All {len(started)} Jobs started, each with a single write.",
    )


def _provisioned(name: str) -> dict[str, list[Object]]:
    return {CHECK: [{"name": "main", "annotations": {REQUEST: name}, "nodeSelector": {BATCH: name}}]}


def _pod(job: Object) -> Object:
    spec: Object = job["spec"]["template"]["spec"]
    return spec


def placement(pod: Object) -> tuple[str, str]:
    """The node selector and the tolerated taints, as table cells."""
    selector = "\n".join(f"{key}={value}" for key, value in pod.get("nodeSelector", {}).items())
    return selector or "-", "\n".join(each["key"] for each in pod.get("tolerations", ())) or "-"


def _show_placements(stage: Stage, heading: str, jobs: dict[str, Object]) -> None:
    rows = [(label, *placement(_pod(job))) for label, job in jobs.items()]
    stage.screen.table((heading, "nodeSelector", "Tolerates"), rows)
