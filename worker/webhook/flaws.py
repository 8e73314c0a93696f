"""What keeps an owner from being queued, whoever writes it."""

import re

from worker.api import keys
from worker.webhook import unheeded
from worker.webhook.change import Version
from worker.webhook.topology import topology_flaws

_SUBDOMAIN = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*"
_ADMISSION_GATE = re.compile(_SUBDOMAIN + r"/[A-Za-z0-9/\-._~%!$&'()*+;=:]+")


def flaws(version: Version) -> list[str]:
    # A fault in a status test may pass, so only one that leaves it without a size counts.
    unfit = version.owner.refusal or version.sizing.failure
    return [
        *([f"it cannot be queued: {unfit}"] if unfit else []),
        *_metadata_flaws(version),
        *unheeded.refusals(version),
        *topology_flaws(version.drafts),
        *version.kind.adapter.flaws(version.obj),
    ]


def admission_gates(version: Version) -> list[str]:
    text = version.annotations.get(keys.ADMISSION_GATED_BY, "")
    return [gate.strip() for gate in text.split(",")] if text else []


def _metadata_flaws(version: Version) -> list[str]:
    found = []
    if version.queue and (len(version.queue) > 63 or not re.fullmatch(_SUBDOMAIN, version.queue)):
        found.append(
            f"the label {version.kind.queue_label} is {version.queue!r}, which no LocalQueue can be named. "
            "Use lower-case letters, digits, - and ."
        )
    if keys.MAX_EXEC_SECONDS in version.labels and version.owner.max_seconds is None:
        found.append(f"the label {keys.MAX_EXEC_SECONDS} must be a whole number from 1 to {2**31 - 1}")
    gates = admission_gates(version)
    if len(set(gates)) < len(gates) or not all(
        len(gate) <= 63 and _ADMISSION_GATE.fullmatch(gate) for gate in gates
    ):
        found.append(
            f"the annotation {keys.ADMISSION_GATED_BY} must list distinct names such as example.com/gate, "
            "of at most 63 characters each, with commas"
        )
    return found
