"""The adapters that a declaration can pick by name."""

from worker.kinds.adapters.base import Adapter
from worker.kinds.adapters.job import JobAdapter

ADAPTERS: dict[str, Adapter] = {
    "job": JobAdapter(),
}
