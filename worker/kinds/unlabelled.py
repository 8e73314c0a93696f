"""Which jobs with no queue label are held. Their queue is "", where that of a job that is left alone is None.

Usher marks each one that it holds, so that it can be found and let run when the option is off again.
"""

from collections.abc import Mapping

from msgspec import Struct

from worker.api import keys


class Unlabelled(Struct, frozen=True):
    # None for a reader that does not know the servers' options, and so believes each mark.
    managed: bool | None = None
    spared: tuple[str, ...] = ()

    def covers(self, namespace: str | None) -> bool:
        return bool(self.managed) and namespace not in self.spared

    def holds(self, namespace: str | None, labels: Mapping[str, str], *, stoppable: bool) -> bool:
        """A job that is not `stoppable` can be held only from its creation, when the webhook marks it."""
        marked = keys.UNLABELLED in labels
        return marked if self.managed is None else self.covers(namespace) and (marked or stoppable)
