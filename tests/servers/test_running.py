"""Readiness, shutdown, logs and metrics of the long-running roles."""

import json

import pytest

from tests.support.cluster import events_of, eventually, eventually_passes, private_plane
from worker.kube.resources import Resource
from worker.kube.transport import HttpRequest
from worker.sandbox.crds import install_crds
from worker.sandbox.objects import a_job, an_object
from worker.sandbox.redis_server import redis_server

METADATA_IN_REPLY = {
    "Content-Type": "application/json",
    "Accept": "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1",
}


@pytest.fixture(scope="module")
async def plane():
    async with private_plane() as plane:
        yield plane


async def readiness(usher, status, words=""):
    async def reached():
        code, text = await usher.get("/readyz")
        assert code == status
        assert words in text

    await eventually_passes(reached)
    assert (await usher.get("/healthz"))[0] == 200


async def test_the_embedded_queue_runs_a_job_and_sigterm_drains(start_usher, kube, submit, namespace):
    async with start_usher("run") as usher:
        job = a_job(pod={"containers": [{"name": "c", "image": "private-image"}]})
        story = await submit(job)
        await story.start()
        assert await usher.stop() == 0
        lines = [json.loads(line) for line in usher.output.splitlines()]
    assert len(await events_of(kube, story.created, "Started")) == 1
    assert sum("embedded queue" in line["event"] for line in lines) == 1
    steps = [(line["key"], line["step"]) for line in lines if line.get("result") == "ok"]
    assert steps == [(f"jobs.batch/{namespace}/job", step) for step in ("create", "start")]
    assert "private-image" not in str(lines)


async def test_readiness_tells_the_truth(start_usher, plane, submit, namespace):
    async with redis_server() as redis, start_usher("work", "--redis-url", redis.url, wait=False) as worker:
        await readiness(worker, 503, "no watcher")
        async with start_usher("watch", "--redis-url", redis.url) as watcher:
            for server, words in ((redis, "Redis"), (plane.api_server, "API server")):
                server.kill()
                for role in (watcher, worker):
                    await readiness(role, 503, words)
                await server.start()
                for role in (watcher, worker):
                    await readiness(role, 200)
            await (await submit(a_job())).start()

            exported = {sample.name for role in (watcher, worker) for sample in await role.samples()}
            assert exported >= {
                "usher_admission_to_start_seconds_bucket",
                "usher_step_seconds_bucket",
                "usher_queue_depth",
                "usher_queue_oldest_seconds",
                "usher_stuck_owners",
                "usher_watch_age_seconds",
                *(
                    f"usher_{name}_total"
                    for name in ("conflicts", "steps", "kube_requests", "retries", "claimed", "relists")
                ),
            }
            assert namespace not in (await worker.get("/metrics"))[1]
            assert await watcher.stop() == 0
        await readiness(worker, 503, "no watcher")
        assert await worker.stop() == 0


async def test_malformed_and_huge_objects_stop_no_other(start_usher, kube, scheduler, namespace, tmp_path):
    things = Resource("example.com", "v1", "things", "Thing")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    crd = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": things.name},
        "spec": {
            "group": things.group,
            "scope": "Namespaced",
            "names": {"plural": things.plural, "kind": things.kind},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }
    await install_crds(kube, [crd])
    declaration = {
        "apiVersion": "usher/v1",
        "kind": "JobKind",
        "resource": things.name,
        "podSets": [{"name": "main", "template": "spec.template"}],
        "hold": {"suspend": "spec.suspend"},
        "active": "self.?status.?active.orValue(0) > 0",
        "ready": False,
    }
    (tmp_path / "things.json").write_text(json.dumps(declaration))

    async def a_thing(name, **spec):
        job = a_job(name)
        thing = an_object(things, name, job["metadata"]["labels"], spec=job["spec"] | spec)
        body = json.dumps(thing).replace('"DEEP"', "[" * 4000 + "]" * 4000).encode()
        request = HttpRequest("POST", things.path(namespace), {}, METADATA_IN_REPLY, body)
        return await kube.call("create", things.name, request)

    async with start_usher("run", "--kind-file", tmp_path / "things.json") as usher:
        broken = [
            await a_thing("no-template", template="none"),
            await a_thing("bad-label", template={"metadata": {"labels": {"a": 1}}}),
            await a_thing(
                "bad-size", template={"spec": {"containers": [{"resources": {"limits": {"cpu": "x"}}}]}}
            ),
        ]
        await a_thing("deep", extra="DEEP")
        huge = await a_thing("huge", extra="<" * 200_000)
        await scheduler.workload_of(huge)
        await scheduler.admit(await a_thing("sound"))
        await eventually(
            lambda: usher.logs("step", key=f"{things.name}/{namespace}/sound", step="start", result="ok")
        )
        for thing in broken:
            assert await eventually(lambda thing=thing: events_of(kube, thing, "UnreadableJob"))
        await readiness(usher, 200)
