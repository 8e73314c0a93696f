"""`--dry-run`, `--namespaces` and `--namespace-selector`."""

import pytest

from tests.admin.helpers import file_workload, versions
from tests.support import unique
from tests.support.cluster import eventually, eventually_passes
from worker.api import keys
from worker.kube.resources import EVENTS, NAMESPACES, WORKLOADS
from worker.sandbox.objects import JOBS, a_job

# What a worker does first with each job that `fill` makes.
FIRST_STEPS = {
    "new": "create",
    "admitted": "start",
    "unadmitted": "stop",
    "conflicting": "fence",
    "deleted": "finish",
}


@pytest.fixture
def fill(kube, scheduler, make_flavor):
    """Gives the versions of all that it made."""

    async def fill(namespace):
        flavor = await make_flavor({"zone": "a"})
        await kube.create(JOBS, namespace, a_job("new"))
        await kube.create(JOBS, namespace, a_job("unadmitted", suspend=False))
        # This one earns only an Event.
        await kube.create(
            JOBS,
            namespace,
            a_job("refused", annotations={keys.ELASTIC_JOB: "true", keys.KUEUE + "job-min-parallelism": "1"}),
        )
        for name, pod in (
            ("admitted", {}),
            ("conflicting", {"nodeSelector": {"zone": "b"}}),
            ("deleted", {}),
        ):
            job = await kube.create(JOBS, namespace, a_job(name, pod=pod))
            await scheduler.admit(await file_workload(kube, job, job["spec"]["template"]), flavor)
        await kube.delete(JOBS, namespace, "deleted")
        return await versions(kube, namespace, JOBS, WORKLOADS, EVENTS)

    return fill


async def took_first_steps(usher, namespace, result):
    async def logged():
        for name, step in FIRST_STEPS.items():
            assert usher.logs("step", key=f"jobs.batch/{namespace}/{name}", step=step, result=result)
        assert await usher.metric("usher_queue_depth") == 0

    await eventually_passes(logged)


async def test_a_dry_run_logs_and_counts_and_writes_nothing(kube, namespace, fill, start_usher):
    before = await fill(namespace)
    async with start_usher("run", "--dry-run", "--namespaces", namespace) as usher:
        await took_first_steps(usher, namespace, "dry_run")

        async def counted():
            for step in FIRST_STEPS.values():
                logged = len(usher.logs("step", step=step))
                assert await usher.metric("usher_steps_total", step=step, result="dry_run") == logged
            assert await usher.metric("usher_steps_total") == len(usher.logs("step", result="dry_run"))

        await eventually_passes(counted)
        requests = [each for each in await usher.samples() if each.name == "usher_kube_requests_total"]
        assert {each.labels["verb"] for each in requests} <= {"get", "list", "watch"}
        assert await usher.stop() == 0  # It sends any Events that it holds before it exits.
    assert await versions(kube, namespace, JOBS, WORKLOADS, EVENTS) == before


async def test_a_namespace_must_be_both_named_and_selected(kube, submit, make_namespace, fill, start_usher):
    label = {"rollout": unique("wave")}
    managed, unnamed, unselected = (
        await make_namespace(label),
        await make_namespace(label),
        await make_namespace(),
    )
    before = {namespace: await fill(namespace) for namespace in (unnamed, unselected, managed)}
    scope = ("--namespaces", f"{managed},{unselected}", "--namespace-selector", f"rollout={label['rollout']}")
    async with start_usher("run", *scope, confined=False) as usher:
        await took_first_steps(usher, managed, "ok")
        for namespace in (unnamed, unselected):
            assert await versions(kube, namespace, JOBS, WORKLOADS, EVENTS) == before[namespace]

        await kube.patch(NAMESPACES, "", unselected, {"metadata": {"labels": label}})
        await took_first_steps(usher, unselected, "ok")

        await kube.patch(NAMESPACES, "", managed, {"metadata": {"labels": {"rollout": None}}})
        await eventually(lambda: left_alone(kube, submit, usher, managed, unselected))
        assert await usher.stop() == 0
    assert await versions(kube, unnamed, JOBS, WORKLOADS, EVENTS) == before[unnamed]


async def left_alone(kube, submit, usher, namespace, managed):
    """Whether a job that runs without quota goes on running, after a later one elsewhere was stopped."""
    name = unique("late")
    await kube.create(JOBS, namespace, a_job(name, suspend=False))
    await (await submit(a_job(name, suspend=False), namespace=managed)).suspended()
    await eventually(lambda: usher.logs("step", key=f"jobs.batch/{managed}/{name}", step="create"))
    return not (await kube.get(JOBS, namespace, name))["spec"]["suspend"]
