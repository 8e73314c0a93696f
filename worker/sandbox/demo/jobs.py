"""The scenes that show what happens to Jobs."""

import asyncio
import signal

from worker.kube.client import Object
from worker.kube.resources import EVENTS, PODS
from worker.sandbox.demo.stage import JOB_NAME, NAMESPACE, ON_DEMAND, POOL, SPOT, SPOT_TOLERATION, Stage
from worker.sandbox.kubelets import STOP_AFTER
from worker.sandbox.objects import JOBS, a_job
from worker.sandbox.status import condition, is_true
from worker.sandbox.waiting import until

CHECK = "provisioning"
REQUEST = "autoscaling.x-k8s.io/consume-provisioning-request"
BATCH = "example.com/batch"
TRAINERS = {"train-1": 2, "train-2": 3, "train-3": 1}
PREEMPTED = "train-1"
STOP_SECONDS = 3
CROWD = 20


async def admission(stage: Stage) -> None:
    screen = stage.screen
    await screen.scene("Admission through a provisioning check")
    jobs = {name: await stage.submit(_trainer(name)) for name in TRAINERS}
    screen.say("you", f"submit the Jobs {', '.join(jobs)}, suspended and with a queue label")
    workloads = [await stage.scheduler.workload_of(job) for job in jobs.values()]
    screen.say("usher", f"files the Workloads {', '.join(each['metadata']['name'] for each in workloads)}")
    for workload in workloads:
        await stage.scheduler.reserve(workload, SPOT, checks=[CHECK])
    screen.say("stand-in", f"reserves quota on the flavor {SPOT}; the check {CHECK} is pending")
    suspended = [(await stage.read(JOBS, name))["spec"]["suspend"] for name in jobs]
    screen.expect(all(suspended) and not await stage.kube.items(PODS), "The Jobs wait, and have no pods.")

    for name, job in jobs.items():
        await stage.add_node(f"{SPOT}-for-{name}", SPOT, {BATCH: name})
        await stage.scheduler.admit(job, checks=_provisioned(name))
    screen.say("stand-in", "adds a node for each, marks the check ready with its podSetUpdates, and admits")
    started = {name: await stage.started(name) for name in jobs}
    screen.say("usher", "merges the flavor and the check into each pod template, and starts the Job")
    rows = [(name, *placement(pod_spec(job))) for name, job in started.items()]
    screen.table(("Job", "nodeSelector", "Tolerates"), rows)
    screen.expect(
        all(
            pod_spec(job)["nodeSelector"] == {POOL: SPOT, BATCH: name}
            and pod_spec(job)["tolerations"] == [SPOT_TOLERATION]
            and job["spec"]["template"]["metadata"]["annotations"][REQUEST] == name
            for name, job in started.items()
        ),
        "Each Job started with its flavor and its own provisioning request.",
    )
    pods = [pod for name, count in TRAINERS.items() for pod in await stage.running(name, count)]
    screen.say("kubernetes", "makes the pods and places them")
    await stage.show_pods(pods)
    screen.expect(
        all(pod["spec"]["nodeName"] == f"{SPOT}-for-{pod['metadata']['labels'][JOB_NAME]}" for pod in pods),
        "Every pod runs on the node of its flavor that was added for its Job.",
    )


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


async def killed_worker(stage: Stage) -> None:
    screen, (victim, survivor) = stage.screen, stage.workers
    await screen.scene("A worker is killed")
    jobs = [await stage.submit(a_job(f"sweep-{number}")) for number in range(1, CROWD + 1)]
    workloads = [await stage.scheduler.workload_of(job) for job in jobs]
    for job in jobs:  # Once the Job controller has written too, the workers have nothing left to do.
        await stage.wait_for(JOBS, job["metadata"]["name"], "to wait", lambda now: is_true(now, "Suspended"))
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
        pods = [pod for job in jobs for pod in await stage.running(job["metadata"]["name"], 1)]
    claimed = await survivor.metric("usher_claimed_total")
    screen.say("usher", f"goes on with the worker {survivor.pid}. Entries taken over: {claimed:g}")
    screen.expect(
        {job["metadata"]["generation"] for job in started} == {2}
        and {await stage.flavor_under(pod) for pod in pods} == {ON_DEMAND},
        f"All {len(started)} Jobs started, each with a single write, and their pods run on {ON_DEMAND}.",
    )


def _trainer(name: str) -> Object:
    slow_to_stop = {"annotations": {STOP_AFTER: str(STOP_SECONDS)}}
    return a_job(name, parallelism=TRAINERS[name], grace=30, pod_metadata=slow_to_stop)


def _provisioned(name: str) -> dict[str, list[Object]]:
    return {CHECK: [{"name": "main", "annotations": {REQUEST: name}, "nodeSelector": {BATCH: name}}]}


def pod_spec(job: Object) -> Object:
    spec: Object = job["spec"]["template"]["spec"]
    return spec


def placement(pod: Object) -> tuple[str, str]:
    """The node selector and the tolerated taints, as table cells."""
    selector = "\n".join(f"{key}={value}" for key, value in pod.get("nodeSelector", {}).items())
    return selector or "-", "\n".join(each["key"] for each in pod.get("tolerations", ())) or "-"
