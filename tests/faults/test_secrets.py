"""A secret in a Job's env or command goes to the Workload, as Kueue needs, and nowhere else."""

import json

from tests.support import unique
from tests.support.cluster import eventually
from worker.kube.resources import EVENTS, WORKLOADS
from worker.sandbox.objects import JOBS
from worker.sandbox.redis_server import redis_server

SECRET = unique("hunter")
CONTAINER = {
    "name": "main",
    "image": "busybox",
    "command": ["login", f"--password={SECRET}"],
    "env": [{"name": "TOKEN", "value": SECRET}, {"name": "ODD", "value": f'"}}]: {SECRET}\n{SECRET}'}],
}
POD = {
    "containers": [CONTAINER],
    "initContainers": [CONTAINER | {"name": "init"}],
    "nodeSelector": {"zone": "a"},
}
# As `kubectl apply` leaves it.
APPLIED = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(POD)}


async def test_a_secret_is_in_neither_redis_nor_logs_nor_events(
    start_usher, proxy, kube, namespace, queued, make_flavor
):
    quoted = []

    async def spoil(call):
        """As a mutating webhook might. The API server refuses, and quotes the template."""
        if call.verb != "patch" or not call.about(JOBS):
            return None
        image = {"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "other"}
        unreadable = {"op": "replace", "path": "/spec/parallelism", "value": "many"}
        call.body = json.dumps([*json.loads(call.body), unreadable if len(quoted) > 2 else image]).encode()
        answer = await proxy.forward(call)
        quoted.append(SECRET.encode() in answer.body)
        return answer

    # The append-only file holds everything that was ever written, and not only what is left at the end.
    async with (
        redis_server("--appendonly", "yes", "--appendfsync", "always") as redis,
        start_usher("run", "--redis-url", redis.url, kubeconfig=proxy.kubeconfig) as usher,
    ):
        story, clashing = [
            await queued(name, pod=POD, annotations=APPLIED, pod_metadata={"annotations": {"token": SECRET}})
            for name in ("runs", "clashes")
        ]
        await clashing.admit(await make_flavor({"zone": "b"}))
        await clashing.finished()
        with proxy.ruled_by(spoil):
            await story.admit()
            await story.events("StartRejected")
            await eventually(lambda: len(usher.logs("stuck")) >= 3)
        await story.suspended(False)
        await story.evict()
        await story.released()
        await story.events("Stopped")
        _, exported = await usher.get("/metrics")
        written = b"".join(file.read_bytes() for file in redis.folder.glob("appendonlydir/*"))
        logged = usher.output

    assert quoted[0]
    assert quoted[-1]
    assert SECRET in json.dumps(await kube.items(WORKLOADS, namespace))
    assert f"{namespace}/runs".encode() in written
    assert SECRET.encode() not in written
    assert "field is immutable" in logged
    assert SECRET not in logged + exported + json.dumps(await kube.items(EVENTS, namespace))
