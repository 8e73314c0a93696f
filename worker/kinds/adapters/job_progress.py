"""What a Job has done under MultiKueue, carried from one dispatch to the next.

Each dispatch makes a new Job on a worker, whose status Kueue copies to the manager. The API server there
refuses one that counts fewer ended pods than the last, so after one failed pod the Job would never finish.
"""

from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from worker.api import keys
from worker.api.pointer import dig, put
from worker.unit.owner import Owner

_MOST_BYTES = 64 * 1024  # Of the 256 KiB that an object's annotations may take.


class _Progress(Struct, omit_defaults=True, rename="camel"):
    succeeded: int = 0
    failed: int = 0
    completed_indexes: str = ""
    failed_indexes: str | None = None


def carried(obj: dict[str, Any], owner: Owner) -> Owner:
    """The manager notes it in an annotation, and a worker puts that in a new copy's status."""
    managed = dig(obj, "spec", "managedBy") == keys.MULTIKUEUE
    if not (managed or dig(obj, "metadata", "labels", keys.MULTIKUEUE_ORIGIN)):
        return owner
    done, noted = msgspec.convert(obj.get("status") or {}, _Progress), _Progress()
    with suppress(msgspec.DecodeError):
        noted = msgspec.json.decode(
            dig(obj, "metadata", "annotations", keys.PROGRESS) or "{}", type=_Progress
        )
    suspended = dig(obj, "spec", "suspend")
    if managed:
        text = msgspec.json.encode(done).decode()
        # Not each success while it runs: a copy that starts with fewer of those catches up.
        due = (done.failed != noted.failed or (suspended and done != noted)) and len(text) <= _MOST_BYTES
        return replace(owner, due=tuple(owner.annotating({keys.PROGRESS: text}))) if due else owner
    if owner.edited or not suspended or done.succeeded or done.failed:
        return owner
    fields = msgspec.to_builtins(noted) if noted.succeeded > 0 or noted.failed > 0 else {}
    return replace(owner, due_in_status=tuple(put(f"/status/{name}", fields[name]) for name in fields))
