"""What is stored in Redis, as a value that changes whenever a stored type or a script does."""

from importlib.metadata import version
from importlib.resources import files

import msgspec

from worker.decide.snapshots import Snapshot, Standing
from worker.stream.passes import Trouble

STORED_TYPES = (Snapshot, Standing, Trouble)


def scripts() -> dict[str, bytes]:
    """Each script by name, with `common.lua` in front."""
    folder = files("worker.stream") / "lua"
    common = (folder / "common.lua").read_bytes()
    return {file.name.removesuffix(".lua"): common + file.read_bytes() for file in folder.iterdir()}


def stored_format() -> list[object]:
    """The release is part of it, because a field can keep its type and change its meaning."""
    return [version("kueue-usher"), msgspec.json.schema_components(STORED_TYPES), scripts()]
