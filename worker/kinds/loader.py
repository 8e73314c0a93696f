"""From declarations to kinds."""

from collections.abc import Iterable, Sequence
from functools import cache
from importlib.resources import files

import msgspec

from worker.api.pointer import dig
from worker.errors import UsherError
from worker.kinds.declaration import PATTERNS_IN_WORDS, Declaration
from worker.kinds.kind import BUILT_IN, Kind
from worker.kinds.unlabelled import Unlabelled
from worker.text import cut


def load_kind(document: object, source: str) -> Kind:
    try:
        return Kind(msgspec.convert(document, Declaration), source, builtin_kinds)
    except ValueError as error:
        resource = dig(document, "resource")
        which = f"declaration of {cut(resource, 253)}" if isinstance(resource, str) else "kind declaration"
        raise UsherError(
            f"{source}: faulty {which}: {_cause(error)}. docs/declarations.md gives the form."
        ) from error


def _cause(error: ValueError) -> str:
    """The field, then what is wrong with it."""
    cause, _, place = str(error).partition(" - at `$.")
    for pattern, words in PATTERNS_IN_WORDS.items():
        cause = cause.replace(f"`str` matching regex {pattern!r}", words)
    return f"{place.removesuffix('`')}: {cause}" if place else cause


@cache
def builtin_kinds() -> dict[str, Kind]:
    declarations = sorted((files("worker.kinds") / "builtin").iterdir(), key=lambda file: file.name)
    kinds = (load_kind(msgspec.yaml.decode(file.read_bytes()), BUILT_IN) for file in declarations)
    return {kind.resource: kind for kind in kinds}


def known_kinds(declared: Iterable[Kind] = ()) -> dict[str, Kind]:
    """A user's declaration replaces a built-in one of the same resource."""
    own: dict[str, Kind] = {}
    for kind in declared:
        if (other := own.setdefault(kind.resource, kind)).declaration != kind.declaration:
            raise UsherError(
                f"{kind.source}: resource: {kind.resource} is also declared in {other.source}. Keep one."
            )
    return builtin_kinds() | own


def choose_kinds(known: dict[str, Kind], names: Sequence[str]) -> list[Kind]:
    for name in names:
        if name not in known:
            raise UsherError(
                f"unknown kind {name!r}. Choose from {', '.join(known)}, or declare it with --kind-file."
            )
    return [known[name] for name in names]


@cache
def member_kind(unlabelled: Unlabelled) -> Kind:
    """Reads a pod that has a Workload of its own, as a part of another kind."""
    plain = builtin_kinds()["pods"].declaration
    declaration = msgspec.structs.replace(plain, queue_label="usher/queue-name", ignore=False)
    return Kind(declaration, BUILT_IN).under(unlabelled)
