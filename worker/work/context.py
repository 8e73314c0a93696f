"""A worker's options, and what all its passes share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from worker.kube.catalog import Catalog
from worker.kube.client import Kube
from worker.kube.scope import NamespaceScope
from worker.stream.queue import Queue
from worker.work.echoes import Echoes
from worker.work.events import EventQueue
from worker.work.references import ReferenceSource
from worker.work.rollout import Rollout


@dataclass(frozen=True)
class Settings:
    claim_after: float = 5
    concurrency: int = 64  # Urgent passes at once. Bulk ones and retries each get a quarter as many more.
    dry_run: bool = False
    copied_labels: tuple[str, ...] = ()
    retention: float | None = None  # As in `Observed`.
    now: Callable[[], datetime] = lambda: datetime.now(UTC)


@dataclass(frozen=True)
class Context:
    """What all of a worker's passes share."""

    settings: Settings
    kube: Kube
    catalog: Catalog
    scope: NamespaceScope
    queue: Queue
    references: ReferenceSource
    events: EventQueue
    rollout: Rollout | None = None  # None where no other worker can be seen: with no Redis, or in a dry run.
    echoes: Echoes = field(default_factory=Echoes)
