"""Files of CRDs, for `usher kinds draft` and `usher kinds check --crd`."""

from collections.abc import Sequence
from pathlib import Path

import yaml

from worker.errors import UsherError
from worker.kinds.kind import Kind
from worker.kinds.loader import load_kind
from worker.kinds.schemas.definitions import Definition, definitions_in
from worker.kinds.schemas.drafting import draft
from worker.kinds.schemas.mismatches import Mismatch, mismatches
from worker.manifests import read_objects, source_name

_CLUSTER_SCOPED = "Kueue queues only what is in a namespace. Declare the resource that runs the pods."


def drafts(path: Path) -> list[str]:
    definitions = _read(path)
    if not (namespaced := [each for each in definitions.values() if each.namespaced]):
        raise UsherError(
            f"{source_name(path)}: {', '.join(definitions)} is cluster-scoped. {_CLUSTER_SCOPED}"
        )
    texts = list(map(draft, namespaced))
    for text in texts:  # A CRD that no API server has seen may have names that no declaration can hold.
        load_kind(yaml.safe_load(text), source_name(path))
    return texts


def mismatches_by_resource(kinds: Sequence[Kind], paths: Sequence[Path]) -> dict[str, list[Mismatch]]:
    definitions = {name: each for path in paths for name, each in _read(path).items()}
    for kind in kinds:
        if kind.resource not in definitions:
            raise UsherError(
                f"--crd has no CRD of {kind.resource}, only of {', '.join(definitions)}. "
                "Give that one too, or mend the declaration's resource."
            )
        if not definitions[kind.resource].namespaced:
            raise UsherError(f"{kind.resource} is cluster-scoped. {_CLUSTER_SCOPED}")
    return {kind.resource: mismatches(kind, definitions[kind.resource].root) for kind in kinds}


def _read(path: Path) -> dict[str, Definition]:
    try:
        definitions = definitions_in(read_objects(path))
    except ValueError as error:
        raise UsherError(f"{source_name(path)}: {error}.") from error
    if not definitions:
        raise UsherError(
            f"{source_name(path)} holds no CustomResourceDefinition. "
            "Save one with `kubectl get crd NAME -o yaml`."
        )
    return definitions
