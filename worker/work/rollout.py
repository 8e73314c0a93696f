"""While workers read a kind in two ways, as in a rollout, the way that was there first holds.

The later workers leave its jobs alone until the earlier ones have gone or have no watcher. Which declaration
is newer plays no part, so a rollback is a rollout like any other. Safety needs none of this.
"""

import asyncio

import structlog

from worker.api.names import Key
from worker.kube.client import Kube
from worker.kube.errors import ApiError
from worker.kube.resources import NAMESPACES
from worker.lifecycle import sizes
from worker.stream.presence import Presence, Serving
from worker.unit.steps import Seat, Start, Step, Stuck, Ungate, Wait, Write
from worker.unit.unit import Observed

log = structlog.get_logger()

GIVING_WAY = "rollout"  # As a backoff's reason.
SELECTED_SECONDS = 5


def is_uncontested(step: Step, seen: Observed) -> bool:
    """Whether the others would not undo it. So quota is not left idle while they are on their way out."""
    owner = seen.owner
    if isinstance(step, Wait) or owner is None or owner.deleting:
        return True
    if any(each.evicted and each.holds_quota for each in seen.workloads):
        return True
    if isinstance(step, Write | Stuck) and not isinstance(step, Start | Seat | Ungate):
        return False
    return any(each.may_run and not sizes.resized(owner, each) for each in seen.workloads)


class Rollout:
    def __init__(self, kube: Kube, presence: Presence) -> None:
        self._kube, self._presence = kube, presence
        self._clock = asyncio.get_running_loop().time
        self._selected: dict[tuple[str, str], tuple[float, bool]] = {}  # By selector and namespace.
        self._told: set[tuple[str, str]] = set()

    async def gives_way(self, key: Key, step: Step, seen: Observed) -> bool:
        """Raises `KubeError`."""
        if not (seniors := self._presence.seniors()) or is_uncontested(step, seen):
            return False
        for senior in seniors:
            if key.resource in senior.kinds and await self._serves(senior, key.namespace):
                own = self._presence.serving.readings[key.resource]
                if differs := senior.readings.get(key.resource) != own:
                    self._tell(key.resource, senior.name)
                return differs
        return False

    async def _serves(self, other: Serving, namespace: str) -> bool:
        """For a namespace that this worker serves."""
        if other.namespaces and namespace not in other.namespaces:
            return False
        if other.selector in ("", self._presence.serving.selector):
            return True
        until, selected = self._selected.get((other.selector, namespace), (0, False))
        if until < self._clock():
            selected = await self._selects(other.selector, namespace)
            self._selected[other.selector, namespace] = self._clock() + SELECTED_SECONDS, selected
        return selected

    async def _selects(self, selector: str, namespace: str) -> bool:
        try:
            return bool(
                await self._kube.items(NAMESPACES, labels=selector, fields=f"metadata.name={namespace}")
            )
        except ApiError as error:
            if error.code == 403:
                return False  # Better two workers for a job than none.
            raise

    def _tell(self, kind: str, name: str) -> None:
        if (kind, name) not in self._told:
            self._told.add((kind, name))
            log.info("giving way to a worker with another declaration or release", kind=kind, worker=name)
