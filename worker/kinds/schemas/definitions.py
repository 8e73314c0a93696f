"""A resource's schema, from its CustomResourceDefinition or from the API server's OpenAPI document."""

import re
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct

from worker.api.pointer import dig
from worker.kinds.schemas.field import ANYTHING, Field

Object = dict[str, Any]

_API_VERSION = "apiextensions.k8s.io/v1"
_VERSION = re.compile(r"v(\d{1,9})(?:(alpha|beta)(\d{1,9}))?")
_MATURITY = (None, "beta", "alpha")


class Definition(NamedTuple):
    resource: str
    kind: str
    version: str
    namespaced: bool
    root: Field


class _Names(Struct):
    plural: str
    kind: str


class _Version(Struct):
    name: str
    served: bool = True
    schema: dict[str, Object] | None = None


class _Spec(Struct, rename="camel"):
    group: str
    names: _Names
    versions: list[_Version]
    scope: Literal["Namespaced", "Cluster"] = "Namespaced"
    preserve_unknown_fields: bool | None = None


class _Crd(Struct):
    spec: _Spec


def definitions_in(objects: Iterable[Object]) -> dict[str, Definition]:
    """By resource. Other objects are passed over, and the last of two CRDs counts. Raises ValueError."""
    found = (_definition(obj) for obj in objects if obj.get("kind") == "CustomResourceDefinition")
    return {each.resource: each for each in found}


def in_document(document: Object, group: str, version: str, kind: str) -> Field | None:
    named = dig(document, "components", "schemas") or {}
    wanted = {"group": group, "version": version, "kind": kind}
    found = (each for each in named.values() if wanted in each.get("x-kubernetes-group-version-kind", ()))
    schema = next(found, None)
    # A resource with no schema is published as a bare object.
    return schema and Field.of_object(schema if "properties" in schema else ANYTHING, named)


def _definition(obj: Object) -> Definition:
    name = f"the CRD {dig(obj, 'metadata', 'name') or 'with no name'}"
    advice = "Save it as a cluster has it, with `kubectl get crd NAME -o yaml`"
    if obj.get("apiVersion") != _API_VERSION:
        raise ValueError(f"{name} is not an {_API_VERSION}. {advice}")
    try:
        spec = msgspec.convert(obj, _Crd).spec
    except msgspec.ValidationError as error:
        raise ValueError(f"{name} is malformed ({error}). {advice}") from None
    if not (served := [version for version in spec.versions if version.served]):
        raise ValueError(f"{name} serves no version. {advice}")
    version = min(served, key=_preference)
    schema = (version.schema or {}).get("openAPIV3Schema") or ANYTHING
    root = Field.of_object(ANYTHING if spec.preserve_unknown_fields else schema)
    resource = f"{spec.names.plural}.{spec.group}"
    return Definition(resource, spec.names.kind, version.name, spec.scope == "Namespaced", root)


def _preference(version: _Version) -> tuple[int, int, int, str]:
    """The order of the API server's discovery, whose first version the servers use."""
    if not (parts := _VERSION.fullmatch(version.name)):
        return len(_MATURITY), 0, 0, version.name
    return _MATURITY.index(parts[2]), -int(parts[1]), -int(parts[3] or 0), ""
