"""Remove what Usher would leave in the way.

Invariant: every write names the resourceVersion that was surveyed. One that loses a race is never resent;
the next survey finds what is still to do, and that includes pods that were born meanwhile.
"""

import asyncio
from collections.abc import Iterator, Sequence
from typing import Literal, get_args

from msgspec import Struct

from worker.admin.installation import Installation
from worker.admin.leftovers import Leftovers, Removal, What, survey
from worker.admin.live_workers import live_workers
from worker.errors import UsherError
from worker.kube.client import Kube
from worker.kube.errors import KubeError
from worker.text import printable

# The API server may call a webhook for a moment after its configuration is gone.
PAUSES = (0, 0, 0.5, 1, 2)
AT_ONCE = 16

_RUNNING = (
    "Usher's workers still run: they would file new Workloads, and delete ungated pods. Stop them first."
)
_UNSURE = (
    "Usher's workers must be stopped first, and whether they are could not be seen. "
    "Run this as someone who may list all pods, and leave out --redis-url if that Redis is gone."
)
_UNCHECKED = "The result could not be checked. Run uninstall again."
_WORDS = {
    "webhook": "",
    "finalizer": "the finalizer of ",
    "hold": "the hold on ",
    "template-gate": "the gate in the templates of ",
    "pod-gate": "the gate of ",
}


class Outcome(Struct):
    what: What
    resource: str
    namespace: str
    name: str
    result: Literal["planned", "removed", "failed"] = "planned"
    error: str = ""


class Caution(Struct):
    message: str
    items: Sequence[str]


class UninstallReport(Struct):
    removals: list[Outcome]
    warnings: list[Caution]

    @property
    def failed(self) -> bool:
        unchecked = any(warning.message == _UNCHECKED for warning in self.warnings)
        return unchecked or any(entry.result == "failed" for entry in self.removals)


async def uninstall(installation: Installation, *, for_real: bool) -> UninstallReport:
    """Raises `UsherError` only before it has written anything."""
    found = await survey(installation)
    warnings = [
        *await _workers(installation, refuse=for_real),
        *(Caution(*each) for each in found.warnings.items()),
    ]
    entries: dict[tuple[What, str], Outcome] = {}
    _enter(found, entries)
    if for_real:
        try:
            await _remove_all(installation, found, entries)
        except UsherError as error:
            warnings.append(Caution(_UNCHECKED, [str(error)]))
    order = get_args(What)
    return UninstallReport(sorted(entries.values(), key=lambda entry: order.index(entry.what)), warnings)


def report_lines(report: UninstallReport) -> Iterator[str]:
    verbs = {"planned": "would remove", "removed": "removed", "failed": "could not remove"}
    for entry in report.removals:
        name = "/".join(filter(None, (entry.resource, entry.namespace, entry.name)))
        cause = f": {entry.error}" if entry.error else ""
        yield printable(f"{verbs[entry.result]} {_WORDS[entry.what]}{name}{cause}")
    if not report.removals:
        yield "There is nothing to remove."
    for warning in report.warnings:
        yield f"\nwarning: {warning.message}"
        yield from (f"  - {printable(item)}" for item in warning.items)
    if any(entry.result == "planned" for entry in report.removals):
        yield "\nNothing was changed. Add --yes to go ahead."


def _enter(found: Leftovers, entries: dict[tuple[What, str], Outcome]) -> list[tuple[Removal, Outcome]]:
    return [(each, entries.setdefault((each.what, each.uid), _entry_for(each))) for each in found.removals]


def _entry_for(removal: Removal) -> Outcome:
    return Outcome(removal.what, removal.resource.name, removal.namespace, removal.name)


async def _remove_all(
    installation: Installation, found: Leftovers, entries: dict[tuple[What, str], Outcome]
) -> None:
    for pause in PAUSES:
        if not found.removals:
            return
        await asyncio.sleep(pause)
        await _remove_in_order(installation.kube, _enter(found, entries))
        found = await survey(installation)
        _settle(found, entries)


def _settle(found: Leftovers, entries: dict[tuple[What, str], Outcome]) -> None:
    """What a new survey no longer shows is gone, and what it shows is not, whatever the writes said."""
    left = {(each.what, each.uid) for each, _ in _enter(found, entries)}
    for key, entry in entries.items():
        if key in left:
            entry.result, entry.error = "failed", entry.error or "something keeps putting it there"
        else:
            entry.result, entry.error = "removed", ""


async def _remove_in_order(kube: Kube, work: Sequence[tuple[Removal, Outcome]]) -> None:
    room = asyncio.Semaphore(AT_ONCE)

    async def remove(removal: Removal, entry: Outcome) -> None:
        async with room:
            try:
                await _write(kube, removal)
                entry.result, entry.error = "removed", ""
            except KubeError as error:
                entry.result, entry.error = "failed", getattr(error, "message", str(error))
            except TimeoutError:
                entry.result, entry.error = "failed", "its pods have yet to go, and it stays suspended"

    for what in get_args(What):
        await asyncio.gather(*(remove(removal, entry) for removal, entry in work if removal.what == what))
        if any(entry.what == "webhook" and entry.result == "failed" for _, entry in work):
            for _, entry in work:
                if entry.what != "webhook":
                    entry.result, entry.error = "failed", "the webhook has to go first"
            return


async def _write(kube: Kube, removal: Removal) -> None:
    target = removal.resource, removal.namespace, removal.name
    if removal.regating:
        await removal.regating.carry_out(kube, removal.namespace, removal.name)
    elif isinstance(removal.patch, list):
        condition = {"op": "replace", "path": "/metadata/resourceVersion", "value": removal.version}
        await kube.patch(*target, [condition, *removal.patch], metadata_only=True)
    elif removal.patch:
        metadata = removal.patch["metadata"] | {"resourceVersion": removal.version}
        await kube.patch(*target, removal.patch | {"metadata": metadata}, metadata_only=True)
    else:
        await kube.delete(*target, preconditions={"uid": removal.uid, "resourceVersion": removal.version})


async def _workers(installation: Installation, *, refuse: bool) -> list[Caution]:
    seen, doubts = await live_workers(installation)
    if not (seen or doubts):
        return []
    caution = Caution(_RUNNING, seen) if seen else Caution(_UNSURE, doubts)
    if refuse:
        cause, _, remedy = caution.message.rpartition(". ")
        evidence = "; ".join(item.rstrip(".") for item in caution.items)
        raise UsherError(f"nothing was changed. {cause} ({evidence}). {remedy}")
    return [caution]
