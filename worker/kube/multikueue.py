"""Which queues MultiKueue serves: those whose ClusterQueue has an AdmissionCheck of its."""

from collections.abc import Coroutine
from typing import NoReturn

import structlog

from worker.api import keys
from worker.api.names import OBJECT_NAME
from worker.api.pointer import dig
from worker.kube.client import Kube, Object
from worker.kube.errors import ApiError
from worker.kube.follow import Mirror
from worker.kube.resources import ADMISSION_CHECKS, CLUSTER_QUEUES, LOCAL_QUEUES

log = structlog.get_logger()


async def is_manager(kube: Kube) -> bool:
    return any(map(_is_multikueues, await kube.items(ADMISSION_CHECKS)))


def _is_multikueues(check: Object) -> bool:
    return bool(dig(check, "spec", "controllerName") == keys.MULTIKUEUE)


class DispatchingQueues:
    """The checks are mirrored, so that where none is MultiKueue's a question costs no request."""

    def __init__(self, kube: Kube) -> None:
        self._kube, self._checks = kube, Mirror(kube, ADMISSION_CHECKS, _is_multikueues)

    async def load(self) -> None:
        try:
            await self._checks.load()
        except ApiError as error:
            if error.code not in (403, 404):
                raise
            log.warning("cannot list AdmissionChecks, so no job is handed to MultiKueue", error=str(error))

    def upkeep(self) -> list[Coroutine[None, None, NoReturn]]:
        return [self._checks.keep_current()] if self._checks.loaded else []

    async def has(self, namespace: str, queue: str) -> bool:
        """Raises `KubeError`."""
        checks = {name for name, multikueues in self._checks.items.items() if multikueues}
        if not (checks and OBJECT_NAME.fullmatch(queue)):
            return False
        name = dig(await self._kube.get(LOCAL_QUEUES, namespace, queue), "spec", "clusterQueue")
        cluster_queue = await self._kube.get(CLUSTER_QUEUES, "", name) if name else None
        rules = dig(cluster_queue, "spec", "admissionChecksStrategy", "admissionChecks") or ()
        return any(rule["name"] in checks for rule in rules)
