"""A stand-in for every node's kubelet. It runs no container, and reports what a kubelet would.

A bound pod runs and turns ready. A deleted one takes its whole grace period, fails, and is removed.
Annotations, from the pod's template or patched on later, say the rest:

    sandbox/outcome: Succeeded    # or Failed. It ends so, even within its grace period
    sandbox/seconds: "2.5"        # but not before it has run for this long
    sandbox/stop-after: "0.5"     # once deleted, it takes this long, whatever its grace period
    sandbox/ready: "false"        # it is not ready
"""

import asyncio
import math
import time
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field

from worker.kube.client import Kube, Object
from worker.kube.errors import KubeError
from worker.kube.resources import PODS
from worker.sandbox.following import changes, in_background
from worker.sandbox.objects import NODES, an_object
from worker.sandbox.status import condition, is_true, now

OUTCOME = "sandbox/outcome"
SECONDS = "sandbox/seconds"
STOP_AFTER = "sandbox/stop-after"
READY = "sandbox/ready"

_ROOMY = {
    "cpu": "10k",
    "memory": "100Ti",
    "ephemeral-storage": "100Ti",
    "nvidia.com/gpu": "1k",
    "pods": "10k",
}
_EXIT_CODES = {"Succeeded": 0, "Failed": 1}
_KILLED = 137


async def add_node(
    kube: Kube,
    name: str,
    labels: Mapping[str, str] = {},
    taints: Sequence[Object] = (),
    capacity: Mapping[str, str] = {},
) -> Object:
    """Ready, and by default so large that only quota limits what runs on it."""
    ready = {"type": "Ready", "status": "True", "reason": "KubeletReady", "lastTransitionTime": now()}
    status = {"capacity": {**_ROOMY, **capacity}, "conditions": [ready]}
    await kube.create(
        NODES, "", an_object(NODES, name, {"kubernetes.io/hostname": name, **labels}, status=status)
    )
    # This also takes off the not-ready taint that every node is born with.
    return await kube.patch(NODES, "", name, {"spec": {"taints": list(taints)}})


def has_ended(pod: Object) -> bool:
    return pod["status"]["phase"] in _EXIT_CODES


def is_running(pod: Object) -> bool:
    """It takes room on a node, as it still does in its grace period."""
    return "nodeName" in pod["spec"] and not has_ended(pod)


def kubelets(kube: Kube) -> AbstractAsyncContextManager[None]:
    return in_background(_serve(kube))


@dataclass
class _Bound:
    """A pod as last seen. The times are our own, as the API's are in whole seconds."""

    pod: Object
    started: float = field(default_factory=time.monotonic)
    deleted: float = math.inf
    changed: asyncio.Event = field(default_factory=asyncio.Event)


async def _serve(kube: Kube) -> None:
    bound: dict[str, tuple[_Bound, asyncio.Task[None]]] = {}
    async with asyncio.TaskGroup() as tasks:
        async for change, pod in changes(kube, PODS):
            uid = pod["metadata"]["uid"]
            if change == "DELETED":
                if uid in bound:
                    bound.pop(uid)[1].cancel()
            elif "nodeName" in pod["spec"]:
                if uid not in bound:
                    new = _Bound(pod)
                    bound[uid] = new, tasks.create_task(_tend(kube, new))
                state = bound[uid][0]
                state.pod = pod
                if "deletionTimestamp" in pod["metadata"]:
                    state.deleted = min(state.deleted, time.monotonic())
                state.changed.set()


async def _tend(kube: Kube, state: _Bound) -> None:
    while True:
        state.changed.clear()
        try:
            pause = await _act(kube, state)
        except KubeError:
            pause = 1
        try:
            async with asyncio.timeout(None if pause == math.inf else pause):
                await state.changed.wait()
        except TimeoutError:
            continue


async def _act(kube: Kube, state: _Bound) -> float:
    """At most one write. Returns the seconds until the next is due, if the pod does not change."""
    pod, metadata = state.pod, state.pod["metadata"]
    namespace, name, annotations = metadata["namespace"], metadata["name"], metadata.get("annotations", {})
    grace = metadata.get("deletionGracePeriodSeconds", 0)
    if has_ended(pod):
        if grace:
            await kube.delete(
                PODS, namespace, name, gracePeriodSeconds=0, preconditions={"uid": metadata["uid"]}
            )
        return math.inf

    endings: list[tuple[float, int]] = [(state.deleted + float(annotations.get(STOP_AFTER, grace)), _KILLED)]
    if annotations.get(OUTCOME) in _EXIT_CODES:
        endings.append(
            (state.started + float(annotations.get(SECONDS, 0)), _EXIT_CODES[annotations[OUTCOME]])
        )
    end, exit_code = min(endings)
    ready = annotations.get(READY) != "false"
    if pod["status"]["phase"] == "Running" and end <= time.monotonic():
        status = _status(pod, ready=False, exit_code=exit_code)
    elif pod["status"]["phase"] != "Running" or is_true(pod, "Ready") != ready:
        status = _status(pod, ready=ready)
    else:
        return end - time.monotonic()
    patch = {"metadata": {"resourceVersion": metadata["resourceVersion"]}, "status": status}
    await kube.patch(PODS, namespace, name, patch, subresource="status", metadata_only=True)
    return math.inf


def _status(pod: Object, *, ready: bool, exit_code: int | None = None) -> Object:
    started = pod["status"].get("startTime", now())
    conditions = {entry["type"]: entry for entry in pod["status"].get("conditions", ())}
    for kind, holds in (("Initialized", True), ("ContainersReady", ready), ("Ready", ready)):
        if condition(pod, kind).get("status") != str(holds):
            conditions[kind] = {"type": kind, "status": str(holds), "lastTransitionTime": now()}
    if exit_code is None:
        phase, state = "Running", {"running": {"startedAt": started}}
    else:
        ending: Object = {"exitCode": exit_code, "startedAt": started, "finishedAt": now()}
        phase, state = "Failed" if exit_code else "Succeeded", {"terminated": ending}
    containers = [
        {"name": each["name"], "image": each["image"], "ready": ready, "state": state}
        for each in pod["spec"]["containers"]
    ]
    return {
        "phase": phase,
        "startTime": started,
        "conditions": list(conditions.values()),
        "containerStatuses": containers,
    }
