"""The `value` hold: as `suspend`, but what stops the pods is a string, in a field or an annotation."""

from msgspec.structs import replace

from worker.api import keys
from worker.holds.suspend import Suspend
from worker.unit.annotations import ANNOTATIONS, Applied
from worker.unit.owner import Owner
from worker.unit.steps import Stop
from worker.unit.unit import Unit


class Value(Suspend):
    name = "value"

    def __init__(self, options: dict[str, str]) -> None:
        path, self._annotation = options.get("path"), options.get("annotation", "")
        if bool(path) == bool(self._annotation):
            raise ValueError("hold.value: give one of path and annotation")
        if self._annotation.startswith(keys.USHER):
            raise ValueError(f"hold.value.annotation: those under {keys.USHER} are Usher's own")
        self._field = path or f"the annotation {self._annotation}"
        self._path = path.split(".") if path else [*ANNOTATIONS, self._annotation]
        self._held, self._released = options["held"], options.get("released")
        if self._held == self._released:
            raise ValueError("hold.value.released: it is the same as held")

    def read(self, owner: Owner) -> Owner:
        # A change to metadata moves no generation, so any owner may have been stopped since its creation.
        return super().read(replace(owner, edited=owner.edited or self._path[0] == "metadata"))

    def _suspend(self, unit: Unit, applied: Applied | None, why: str) -> Stop:
        # The restore comes next, where its record and the hold would each make the annotations afresh.
        return super()._suspend(unit, None if self._annotation and not unit.owner.annotated else applied, why)
