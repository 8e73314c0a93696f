"""Promise 3: the state that each owner must reach. Each function yields what is still wrong."""

from tests.simulation.kueue import BOOKING, DISKS, assignments, booked, holds_quota
from tests.simulation.processes import PREFIX
from tests.simulation.safety import has_failed, is_finalized, misplaced, quota
from tests.simulation.shapes import ROLE_LABEL, is_gated, is_over, owner_uid
from worker.api import keys
from worker.api.pointer import dig
from worker.kube.resources import WORKLOADS
from worker.sandbox.status import is_true


def complaints(world):
    owners = {owner["metadata"]["uid"]: owner for owner in world.server.all(world.shape.resource)}
    for workload in world.server.all(WORKLOADS):
        if is_over(owners.get(owner_uid(workload))) and (holds_quota(workload) or is_finalized(workload)):
            yield f"{workload['metadata']['name']} is not let go, though its owner has finished or gone"
    for owner in owners.values():
        if not is_over(owner):
            yield from (f"{owner['metadata']['name']}: {each}" for each in _of_owner(world, owner))
    if world.safety.failures != world.safety.reports:
        yield "a SchedulingFailure Event is owed"
    for command, key in (("XLEN", "urgent"), ("XLEN", "bulk"), ("ZCARD", "delayed"), ("HLEN", "backoffs")):
        if world.redis.call(command, f"{PREFIX}:{key}"):
            yield f"Redis still has {key}"


def _of_owner(world, owner):
    workload, shape = world.workload_of(owner), world.shape
    queue = dig(owner, "metadata", "labels", shape.kind.queue_label)
    if not (queue and workload):
        if queue or workload:
            yield "it has no Workload" if queue else "it left the queue and still has a Workload"
        return
    if "deletionTimestamp" in workload["metadata"]:
        yield "its Workload is stuck being deleted"
    elif is_true(workload, "Finished"):
        yield from _failed(world, owner, workload)
    elif holds_quota(workload) and is_true(workload, "Evicted"):
        yield "it is evicted and still holds quota"
    elif is_true(workload, "Admitted"):
        yield from _running(world, owner, workload)
    else:
        yield from _waiting(world, owner, workload, queue)
    if not is_true(workload, "Finished") and dig(owner, "metadata", "annotations", keys.SCHEDULING_FAILURE):
        yield "it is queued again and still says that it failed"
    if dig(owner, "metadata", "annotations", keys.STOPPING):
        yield "its stop is half done"
    if any(_has_traces(each["template"]) for each in workload["spec"]["podSets"]):
        yield "an admission has got into its Workload's templates"


def _held(world, owner, workload):
    if world.shape.running(world.server, owner):
        yield "it runs without being admitted"
    if any(map(_has_traces, world.shape.templates(owner).values())):
        yield "its templates are not restored"
    if world.shape.counts(owner) != {each["name"]: each["count"] for each in workload["spec"]["podSets"]}:
        yield "its Workload asks for other counts"


def _waiting(world, owner, workload, queue):
    yield from _held(world, owner, workload)
    if is_true(workload, "PodsReady"):
        yield "PodsReady is still true"
    if not holds_quota(workload):
        asked = workload["spec"]["podSets"][-1]["template"]
        if (queue, _disk(owner["spec"]["template"])) != (workload["spec"]["queueName"], _disk(asked)):
            yield "its Workload has missed an edit"


def _failed(world, owner, workload):
    yield from _held(world, owner, workload)
    if not has_failed(workload) or is_finalized(workload):
        yield "its Workload is finished, and neither let go nor replaced"
    elif not dig(owner, "metadata", "annotations", keys.SCHEDULING_FAILURE):
        yield "it does not say why it failed"
    elif assignments(workload) and (update := booked(workload)) and "nodeSelector" not in update:
        (flavor,) = assignments(workload)["main"]["flavors"].values()
        pods = world.shape.pods(world.server, owner) if world.shape.gated else []
        if {_disk(each) for each in (owner["spec"]["template"], *pods)} <= {None, DISKS[flavor]}:
            yield "it stays failed, though nothing conflicts"


def _running(world, owner, workload):
    shape, allowed = world.shape, quota(workload)
    if (running := shape.running(world.server, owner)) - allowed or running != shape.wanted(owner):
        yield f"it runs {dict(running)} on quota for {dict(allowed)}"
    if shape.gated:
        pods = [pod for pod in shape.pods(world.server, owner) if not is_gated(pod)]
        placed = [(pod, pod["metadata"]["labels"][ROLE_LABEL]) for pod in pods]
    else:
        by_hand = owner["metadata"]["uid"] in world.safety.run_by_hand
        placed = [] if by_hand else [(owner["spec"]["template"], "main")]
    yield from filter(None, (misplaced(template, pod_set, workload) for template, pod_set in placed))
    if not is_true(workload, "PodsReady"):
        yield "PodsReady is not true"


def _disk(template):
    return dig(template, "spec", "nodeSelector", "disk")


def _has_traces(template):
    said = [*(dig(template, "metadata", "labels") or ()), *(dig(template, "metadata", "annotations") or ())]
    return bool(
        dig(template, "spec", "nodeSelector", "pool")
        or dig(template, "spec", "tolerations")
        or any(key == BOOKING or key.startswith(keys.KUEUE) for key in said)
    )
