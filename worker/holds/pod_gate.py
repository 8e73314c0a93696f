"""The `podGate` hold: as `gate`, but the webhook gates each pod at its creation, so no template needs one."""

from typing import Any

from msgspec.structs import replace

from worker.holds.gate import Gate, too_many
from worker.unit.owner import Owner
from worker.unit.verdict import Verdict


class PodGate(Gate):
    def __init__(self, options: dict[str, Any]) -> None:
        # Otherwise each pod or group has its own queue label, and the owner says only what later pods get.
        self._whole = options.get("workload", "whole") == "whole"

    def read(self, owner: Owner) -> Owner:
        refusal = owner.refusal or (too_many(owner) if self._whole else "")
        return replace(owner, held=True, capped=True, refusal=refusal)

    def waiting(self, owner: Owner) -> bool:
        return not (owner.queue and owner.seats)

    def amend(self, old: Owner | None, new: Owner) -> Verdict:
        return Verdict()

    def lifted(self, old: Owner, new: Owner) -> str:
        return ""

    def refuses_to_join(self, old: Owner | None, new: Owner) -> str:
        if old is None or not self._whole:
            return ""
        return "the pods that it has were never gated. Create it again with its queue label"

    def refuses_to_leave(self, old: Owner, new: Owner) -> str:
        if not self._whole:
            return ""
        return "its pods would stay gated for ever. Keep its queue label, or create it again"
