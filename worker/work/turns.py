"""A queue in which namespaces take turns."""

from collections import OrderedDict, deque
from typing import Generic, TypeVar

T = TypeVar("T")


class Turns(Generic[T]):
    def __init__(self) -> None:
        self._lines: OrderedDict[str, deque[T]] = OrderedDict()
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def add(self, namespace: str, item: T) -> None:
        self._lines.setdefault(namespace, deque()).append(item)
        self._length += 1

    def take(self) -> T:
        namespace = next(iter(self._lines))
        self._lines.move_to_end(namespace)
        return self._removed(namespace, self._lines[namespace].popleft())

    def shed(self) -> T:
        """The newest item of the namespace that has most."""
        namespace = max(self._lines, key=lambda each: len(self._lines[each]))
        return self._removed(namespace, self._lines[namespace].pop())

    def _removed(self, namespace: str, item: T) -> T:
        self._length -= 1
        if not self._lines[namespace]:
            del self._lines[namespace]
        return item
