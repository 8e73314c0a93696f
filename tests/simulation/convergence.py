"""Promise 3: the state that each owner must reach. Each function yields what is still wrong."""

from collections import Counter

from tests.simulation.kueue import BOOKING, DISKS, assignments, booked, holds_quota
from tests.simulation.prebuilt import NOT_OWED
from tests.simulation.processes import PREFIX
from tests.simulation.safety import has_failed, is_finalized, is_wanted_back, misplaced, quota
from tests.simulation.shapes import ROLE_LABEL, is_gated, is_kept, is_over, owner_uid, selected
from worker.api import keys
from worker.api.pointer import dig
from worker.kube.resources import WORKLOADS
from worker.sandbox.status import is_true


def complaints(world):
    own_checks = world.shape.by_pod or world.sliced
    rechecked = yield from (world.safety.complaints() if own_checks else _of_owners(world))
    if world.safety.failures != world.safety.reports:
        yield "a SchedulingFailure Event is owed"
    # An owner may be at rest with no pods, and is then looked at once more, minutes later.
    podless = sum(b"NoPodsFound" in backoff for backoff in world.redis.call("HVALS", f"{PREFIX}:backoffs"))
    retries = () if rechecked else (("ZCARD", "delayed"), ("HLEN", "backoffs"))
    queued = (("XLEN", "urgent"), ("XLEN", "bulk"), ("XLEN", "retry"), ("ZCARD", "lines"))
    for command, key in (*queued, *retries):
        if world.redis.call(command, f"{PREFIX}:{key}") > (podless if (command, key) in retries else 0):
            yield f"Redis still has {key}"


def _of_owners(world):
    owners = {owner["metadata"]["uid"]: owner for owner in world.server.all(world.shape.resource)}
    rechecked = False  # Whether Usher rightly waits for pods to end, of which it may get no word.
    for workload in world.server.all(WORKLOADS):
        owner = owners.get(owner_uid(workload))
        if owner_uid(workload) is None:  # Prebuilt, for an owner that has ended or gone meanwhile.
            continue
        if _runs_on(world, owner, workload):
            rechecked = True
        elif not is_over(owner):
            rechecked |= bool(quota(workload) - Counter(world.shape.wanted(owner)))
        elif holds_quota(workload) or is_finalized(workload):
            yield f"{workload['metadata']['name']} is not let go, though its owner has finished or gone"
    for owner in owners.values():
        if not is_over(owner):
            owed = (each for each in of_owner(world, owner) if not (world.prebuilt and each in NOT_OWED))
            yield from (f"{owner['metadata']['name']}: {each}" for each in owed)
    return rechecked


def _runs_on(world, owner, workload):
    """A deleted owner that someone keeps runs until it ends, or until its quota is wanted."""
    has_quota = quota(workload) and not is_wanted_back(workload)
    return is_kept(owner) and has_quota and world.shape.running(world.server, owner)


def of_owner(world, owner):
    workload, shape = world.workload_of(owner), world.shape
    queue = dig(owner, "metadata", "labels", shape.kind.queue_label)
    if not (queue and workload):
        if queue or workload:
            yield "it has no Workload" if queue else "it left the queue and still has a Workload"
        return
    if owner["metadata"]["uid"] in world.safety.revived:
        yield "its deactivated Workload was replaced by an active one"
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
    if any(has_traces(each["template"]) for each in workload["spec"]["podSets"]):
        yield "an admission has got into its Workload's templates"


def _held(world, owner, workload):
    if world.shape.running(world.server, owner):
        yield "it runs without being admitted"
    if any(map(has_traces, world.shape.templates(owner).values())):
        yield "its templates are not restored"
    counts = Counter(world.shape.counts(owner))
    asked = Counter({each["name"]: each["count"] for each in workload["spec"]["podSets"]})
    # A reserved Workload's counts cannot change, and a lower count gives nothing back until the start.
    if not (counts <= asked if holds_quota(workload) else counts == asked):
        yield "its Workload asks for other counts"


def _waiting(world, owner, workload, queue):
    yield from _held(world, owner, workload)
    if is_true(workload, "PodsReady"):
        yield "PodsReady is still true"
    if not holds_quota(workload):
        asked = workload["spec"]["podSets"][-1]["template"]
        ours, theirs = (
            dig(each, "spec", "nodeSelector") or {} for each in (owner["spec"]["template"], asked)
        )
        if (queue, ours) != (workload["spec"]["queueName"], theirs):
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
        if {selected(each, "disk") for each in (owner["spec"]["template"], *pods)} <= {None, DISKS[flavor]}:
            yield "it stays failed, though nothing conflicts"


def _running(world, owner, workload):
    shape, allowed = world.shape, quota(workload)
    running, wanted = shape.running(world.server, owner), Counter(shape.wanted(owner))
    spares = Counter(main=owner["spec"].get("spares", 0))  # A pod that a scale-down has made one runs on.
    conflicting = _conflicting(world, owner, workload) if shape.gated and running else Counter()
    wanted -= conflicting
    too_much = allowed - running - conflicting and shape.gives_spare_quota_back
    if running - allowed or too_much or not wanted <= running <= wanted + spares:
        yield f"it runs {dict(running)} on quota for {dict(allowed)}"
    if shape.gated:
        pods = [pod for pod in shape.pods(world.server, owner) if not is_gated(pod)]
        placed = [(pod, pod["metadata"]["labels"][ROLE_LABEL]) for pod in pods]
    else:
        by_hand = owner["metadata"]["uid"] in world.safety.run_by_hand
        placed = [] if by_hand else [(owner["spec"]["template"], "main")]
    yield from filter(None, (misplaced(template, pod_set, workload) for template, pod_set in placed))
    incomplete = shape.gated and Counter(shape.counts(owner)) - running
    if not (is_true(workload, "PodsReady") or incomplete):
        yield "PodsReady is not true"


def _conflicting(world, owner, workload):
    """Later pods that ask for another disk than the flavor's. They stay gated, and the rest run on."""
    (flavor,) = set(assignments(workload)["main"]["flavors"].values())
    return Counter(
        pod["metadata"]["labels"][ROLE_LABEL]
        for pod in world.shape.pods(world.server, owner)
        if is_gated(pod) and selected(pod, "disk") not in (None, DISKS[flavor])
    )


def has_traces(template):
    said = [*(dig(template, "metadata", "labels") or ()), *(dig(template, "metadata", "annotations") or ())]
    return bool(
        selected(template, "pool")
        or selected(template, "rack")
        or dig(template, "spec", "tolerations")
        or any(key == BOOKING or key.startswith(keys.KUEUE) for key in said)
    )
