"""Whether what an owner asks for is within the quota that its Workload has."""

from msgspec.structs import replace

from worker.api.podset import PodSet
from worker.api.workload import Workload
from worker.text import digest
from worker.unit.annotations import Applied
from worker.unit.owner import Owner
from worker.unit.unit import Unit

OUT_OF_DATE = "The job no longer matches its Workload"
EDITED = "The job was edited after its quota was reserved"


def misfit(unit: Unit, workload: Workload, applied: Applied | None) -> str:
    """Why the quota will not do. `applied` is the record of this admission, if it has started the owner."""
    owner = unit.owner
    may_grow = bool(owner.elastic and workload.slice_name and applied and not applied.restored)
    if applied and not may_grow and _grown(owner, applied):
        return OUT_OF_DATE
    if applied and not applied.restored and applied.honoured == demand(owner):
        return ""
    if owner.refusal:
        return owner.refusal
    if applied and not applied.restored:
        fits = _fits_while_running(unit, workload, may_grow)
    else:
        fits = _fits_before_a_start(owner, workload)
    return "" if fits and owner.max_seconds == workload.max_seconds else OUT_OF_DATE


def lacking(unit: Unit, workload: Workload) -> dict[str, int]:
    """By pod set, how many more pods an elastic job asks for than its slice lets run."""
    owner = unit.owner
    if not (owner.elastic and workload.slice_name and (applied := unit.in_force(workload))):
        return {}
    more = {
        each.name: to_run(owner, each) - unit.allowance(workload, applied, each.name)
        for each in owner.pod_sets
    }
    return {name: count for name, count in more.items() if count > 0}


def resized(owner: Owner, workload: Workload) -> bool:
    ours, theirs = ([(each.count, each.size) for each in side.pod_sets] for side in (owner, workload))
    return ours != theirs or owner.max_seconds != workload.max_seconds


def demand(owner: Owner) -> str:
    """A digest of all that `misfit` goes by, but for the counts."""
    return digest([[(each.name, each.size) for each in owner.pod_sets], owner.refusal, owner.max_seconds])


def lowered(owner: Owner, applied: Applied) -> Applied:
    """With the counts that the owner has come down to."""
    if not owner.scales_down:
        return applied
    counts = {pod_set.name: pod_set.count for pod_set in owner.pod_sets}
    pod_sets = {
        name: replace(given, count=count, asked=None)
        if (count := counts.get(name, 0)) < given.count
        else given
        for name, given in applied.pod_sets.items()
    }
    return replace(applied, pod_sets=pod_sets)


def wanted(unit: Unit, workload: Workload) -> list[int]:
    """For each of the Workload's pod sets, how many pods the owner may yet run at once."""
    counts = [pod_set.count for pod_set in workload.pod_sets]
    applied = unit.in_force(workload)
    if applied and applied.honoured:
        return counts  # Its pods are not of the size that Kueue counts in.
    for name, given in applied.pod_sets.items() if applied else ():
        if (index := unit.position(workload, name)) is not None:
            counts[index] = min(counts[index], given.asked or given.count)
    return [
        min(count, unit.owner.remaining.get(pod_set.name, count))
        for count, pod_set in zip(counts, workload.pod_sets, strict=True)
    ]


def needed(unit: Unit, workload: Workload) -> list[int]:
    """As `wanted`, but no fewer than still run."""
    owner, names = unit.owner, [pod_set.name for pod_set in workload.pod_sets]
    pods = unit.tally(unit.hold.on_quota(unit))
    anywhere = sum(count for name, count in pods.items() if name not in names)
    # A status also counts the pods that wait at the gate, and there the seats tell.
    reported = dict.fromkeys(owner.running, 0) if owner.capped else owner.running
    counts = []
    for pod_set, count in zip(workload.pod_sets, wanted(unit, workload), strict=True):
        # With no pod in sight and no number in the status, nothing shows that the surplus has gone.
        unknown = to_run(owner, pod_set)
        running = reported.get(pod_set.name, unknown if owner.active and not pods else 0)
        counts.append(min(max(count, running, pods[pod_set.name] + anywhere), pod_set.count))
    return counts


def _grown(owner: Owner, applied: Applied) -> bool:
    for pod_set in owner.pod_sets:
        given = applied.pod_sets.get(pod_set.name)
        if given is None:
            return True
        # A restore puts back the count that was asked for before a partial admission.
        allowed = given.asked if applied.restored and given.asked else given.count
        if pod_set.count > allowed:
            return True
    return False


def _fits_while_running(unit: Unit, workload: Workload, may_grow: bool) -> bool:
    """By name, as a pod set may have been taken away."""
    owner = unit.owner
    for pod_set in owner.pod_sets:
        index = unit.position(workload, pod_set.name)
        if index is None or not _same_or_shrunk(owner, pod_set, workload.pod_sets[index]):
            return False
        count = 0 if may_grow else to_run(owner, pod_set)
        if count > (workload.pod_sets[index].count if owner.capped else workload.granted(index)):
            return False
        # A JobSet that restarts runs again the pods whose quota has gone back. A mere count is not compared
        # with what is left: the owner may have been scaled down since it was read.
        if pod_set.name in owner.remaining and count > workload.unreclaimed(index):
            return False
    return True


def _fits_before_a_start(owner: Owner, workload: Workload) -> bool:
    if workload.reserved_before(workload.resized_in):
        return False
    ours, theirs = ([(each.name, each.size) for each in side.pod_sets] for side in (owner, workload))
    if ours != theirs:
        return False
    for index, (pod_set, site) in enumerate(zip(owner.pod_sets, owner.sites, strict=True)):
        count = to_run(owner, pod_set)
        if pod_set.count > workload.pod_sets[index].count or count > workload.unreclaimed(index):
            return False
        if count > workload.granted(index) and not (site.count_pointers or owner.capped):
            return False
    return True


def _same_or_shrunk(owner: Owner, pod_set: PodSet, asked: PodSet) -> bool:
    """A pod can be resized in place, and must not be killed for taking less."""
    within = all(amount <= asked.requests.get(name, 0) for name, amount in pod_set.requests.items())
    return pod_set.size == asked.size or (bool(owner.pods) and within)


def to_run(owner: Owner, pod_set: PodSet) -> int:
    return min(pod_set.count, owner.remaining.get(pod_set.name, pod_set.count))
