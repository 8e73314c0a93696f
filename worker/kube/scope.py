"""Which namespaces Usher manages."""

from collections.abc import Iterable

from worker.kube.client import Kube
from worker.kube.follow import Mirror
from worker.kube.resources import NAMESPACES


class NamespaceScope:
    """With a selector, `mirror` must be loaded and kept current by whoever owns the tasks."""

    def __init__(self, kube: Kube, names: Iterable[str] = (), selector: str = "") -> None:
        self.selector = selector
        self._names = frozenset(names)
        self.mirror = Mirror(kube, NAMESPACES, lambda _: None, labels=selector) if selector else None

    def __contains__(self, namespace: object) -> bool:
        return self.names(namespace) and (self.mirror is None or namespace in self.mirror.items)

    def names(self, namespace: object) -> bool:
        """Whether `--namespaces` allows it, whatever its labels."""
        return not self._names or namespace in self._names
