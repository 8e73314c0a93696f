"""Which kinds this cluster can hand to MultiKueue, and what Kueue's configuration lacks for that."""

from collections.abc import Iterator, Sequence
from functools import partial

from worker.admin.findings import Finding
from worker.admin.installation import Installation
from worker.admin.kueue_config import entry_of, read_kueue_config
from worker.kube.catalog import Served
from worker.kube.kueue import KueueConfig
from worker.kube.multikueue import is_manager

CHECK = "multikueue"

_finding = partial(Finding, CHECK)


async def check_multikueue(installation: Installation) -> list[Finding]:
    if not await is_manager(installation.kube):
        return [
            _finding("ok", "no AdmissionCheck is MultiKueue's, so this is no manager. It can be a worker")
        ]
    return list(judge(await read_kueue_config(installation), await installation.served()))


def judge(config: KueueConfig, served: Sequence[Served]) -> Iterator[Finding]:
    """Of a manager. A kind that Kueue still claims is dispatched by Kueue's own adapter."""
    ushers = [each for each in served if not config.claim_on(each.kind.resource)]
    carried = {
        entry_of(each.resource): each.kind.resource for each in ushers if each.kind.declaration.managed_by
    }
    if ready := [name for entry, name in carried.items() if entry in config.dispatched]:
        yield _finding("ok", f"MultiKueue can dispatch {', '.join(ready)}")
    if lacking := [entry for entry in carried if entry not in config.dispatched]:
        yield _finding(
            "warning",
            "Kueue has no adapter for these kinds, so it deactivates their jobs in MultiKueue's queues",
            "Add each to multiKueue.externalFrameworks as {name: ENTRY}, let Kueue get, list and watch the "
            "kind and patch its status, and restart Kueue.",
            lacking,
        )
    if local := [each.kind.resource for each in ushers if not each.kind.declaration.managed_by]:
        yield _finding(
            "warning",
            "MultiKueue cannot dispatch these kinds, so the webhook refuses them in its queues",
            "Give them other queues. If a kind's operator honours spec.managedBy, declare managedBy for it.",
            local,
        )
    for each in served:
        if each not in ushers and (entry := entry_of(each.resource)) in config.dispatched:
            yield _finding(
                "failed",
                f"Kueue does not start with {entry} in multiKueue.externalFrameworks while it claims it",
                "Take it out of that list, or the kind out of integrations.frameworks.",
            )
        elif each not in ushers:
            yield _finding(
                "ok", f"Kueue's own integration decides whether {each.kind.resource} is dispatched"
            )
