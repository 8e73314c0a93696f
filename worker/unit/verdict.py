"""What the webhook, or a kind's adapter, answers to a write."""

from collections.abc import Sequence

from msgspec import Struct

from worker.api.pointer import Op


class Verdict(Struct, frozen=True):
    """An empty one lets the object through as it is."""

    patch: Sequence[Op] = ()
    refusals: Sequence[str] = ()
    warnings: Sequence[str] = ()

    def __bool__(self) -> bool:
        return bool(self.patch or self.refusals or self.warnings)

    def __add__(self, other: "Verdict") -> "Verdict":
        # Both may make the same absent parent, and making it twice would empty it.
        made = {op["path"] for op in self.patch}
        again = [
            op for op in other.patch if op in self.patch or (op.get("value") == {} and op["path"] in made)
        ]
        patch = [*self.patch, *(op for op in other.patch if op not in again)]
        return Verdict(patch, [*self.refusals, *other.refusals], [*self.warnings, *other.warnings])

    @property
    def result(self) -> str:
        return "refused" if self.refusals else "patched" if self.patch else "allowed"
