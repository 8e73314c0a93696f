"""What is said of an elastic job that runs, and asks for more pods than it has quota for."""

from worker.api.workload import Workload
from worker.explain.headline import Headline, cluster_queue
from worker.lifecycle import sizes
from worker.unit.unit import Unit


def between_slices(unit: Unit, workload: Workload) -> Headline | None:
    """Kueue has given the next slice its quota, and the job runs by the last until that one is admitted."""
    last = next((each for each in unit.workloads if each.name == workload.replaces), None)
    if not (last and unit.in_force(last) and workload.holds_quota) or workload.evicted or workload.deleting:
        return None
    checks = ", ".join(check.name for check in workload.checks if check.state != "Ready")
    return Headline("running", f"is running on quota from {cluster_queue(workload)}.").then(
        f"It has the quota to grow{_by(unit, last)}, and waits for admission checks: {checks}."
        if checks
        else f"It is about to grow{_by(unit, last)}."
    )


def growth(unit: Unit, workload: Workload) -> str:
    """A sentence, unless it has all that it asks for."""
    if not (by := _by(unit, workload)):
        return ""
    successor = next((each for each in unit.workloads if each.replaces == workload.name), None)
    if successor is None:
        return f"Usher is about to ask for quota to grow{by}."
    if not successor.active:
        return f"It cannot grow{by} until spec.active is true on Workload {successor.name}."
    quota = successor.condition("QuotaReserved")
    why = f": {quota.message.rstrip('.')}" if quota and quota.message else ""
    return f"To grow{by}, it waits for quota as Workload {successor.name}{why}."


def _by(unit: Unit, workload: Workload) -> str:
    more = sum(sizes.lacking(unit, workload).values())
    return f" by {more} {'pod' if more == 1 else 'pods'}" if more else ""
