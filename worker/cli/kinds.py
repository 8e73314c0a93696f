"""`--kinds` and `--kind-file`, turned into kinds."""

from pathlib import Path

from worker.cli.options import DEFAULT_KINDS, comma_list
from worker.errors import UsherError
from worker.kinds.kind import Kind
from worker.kinds.loader import choose_kinds, known_kinds, load_kind
from worker.manifests import read_objects


def declared_kinds(files: list[Path] | None) -> list[Kind]:
    kinds = []
    for file in files or ():
        documents = read_objects(file)
        if not documents:
            raise UsherError(f"{file} declares no kind. docs/declarations.md gives the form.")
        kinds += [load_kind(document, str(file)) for document in documents]
    return kinds


def managed_kinds(names: str | None, files: list[Path] | None) -> list[Kind]:
    declared = declared_kinds(files)
    default = list(dict.fromkeys(kind.resource for kind in declared)) or [DEFAULT_KINDS]
    return choose_kinds(known_kinds(declared), comma_list(names) or default)
