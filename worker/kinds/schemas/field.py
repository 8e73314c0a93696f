"""A place in an object, as its schema describes it and as the API server prunes it."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Any, NamedTuple

Schema = Mapping[str, Any]

_PRESERVE = "x-kubernetes-preserve-unknown-fields"
_TEXT: Schema = {"type": "string"}
ANYTHING: Schema = {_PRESERVE: True}
_METADATA: Schema = {
    "type": "object",
    "properties": {
        **dict.fromkeys(("name", "generateName", "namespace", "uid", "resourceVersion", "selfLink"), _TEXT),
        **dict.fromkeys(("creationTimestamp", "deletionTimestamp"), _TEXT),
        **dict.fromkeys(("generation", "deletionGracePeriodSeconds"), {"type": "integer"}),  # noqa: RUF024
        **dict.fromkeys(("labels", "annotations"), {"type": "object", "additionalProperties": _TEXT}),  # noqa: RUF024
        **dict.fromkeys(("ownerReferences", "finalizers", "managedFields"), ANYTHING),
    },
}
# The API server keeps these in every object, whatever its schema says.
_OF_EVERY_OBJECT = {"apiVersion": _TEXT, "kind": _TEXT, "metadata": _METADATA}


class Field(NamedTuple):
    path: str  # `[]` stands for any item of a list, and `*` for any key of a map.
    schema: Schema
    named: Mapping[str, Schema] = {}  # What a `$ref` can point to.

    @classmethod
    def of_object(cls, schema: Schema, named: Mapping[str, Schema] | None = None) -> "Field":
        return cls("", schema, named or {}).having(_OF_EVERY_OBJECT)

    def having(self, fields: Mapping[str, Schema]) -> "Field":
        properties = _a_map(self.schema.get("properties")) | dict(fields)
        return self._replace(schema={**self.schema, "properties": properties})

    @property
    def type(self) -> str:
        return str(self.schema.get("type") or "")

    @property
    def names(self) -> list[str]:
        return [name for name in _a_map(self.schema.get("properties")) if isinstance(name, str)]

    @property
    def choices(self) -> list[str]:
        return [value for value in _a_list(self.schema.get("enum")) if isinstance(value, str)]

    @property
    def open(self) -> bool:
        """Whether it keeps fields that it does not describe."""
        return bool(self.schema.get(_PRESERVE)) or not (self.type or self.names)

    @property
    def whole_object(self) -> bool:
        return bool(self.schema.get("x-kubernetes-embedded-resource"))

    @property
    def items(self) -> "Field | None":
        if self.type != "array":
            return self._below("[]", ANYTHING) if self.open and not self.type else None
        kept = ANYTHING if self.open else {}
        return self._below("[]", _a_map(self.schema.get("items")) | dict(kept))

    @property
    def values(self) -> "Field | None":
        """What it holds under a name that it does not list."""
        return self._unlisted("*")

    def requires(self, name: str) -> bool:
        return name in _a_list(self.schema.get("required"))

    def get(self, name: str) -> "Field | None":
        if name in (properties := _a_map(self.schema.get("properties"))):
            return self._below(f".{name}", _a_map(properties[name]))
        return self._unlisted(name)

    def at(self, *names: str) -> "Field | None":
        field: Field | None = self
        for name in names:
            field = field and field.get(name)
        return field

    def listed(self) -> Iterator[tuple[str, "Field"]]:
        return ((name, field) for name in self.names if (field := self.get(name)))

    def path_to(self, name: str) -> str:
        return f"{self.path}.{name}".removeprefix(".")

    def _unlisted(self, name: str) -> "Field | None":
        values = self.schema.get("additionalProperties")
        if isinstance(values, dict) or values is True:
            return self._below(f".{name}", _a_map(values))
        return self._below(f".{name}", ANYTHING) if self.open and self.type in ("", "object") else None

    def _below(self, step: str, schema: Schema) -> "Field":
        # The API server's documents wrap a reference in `allOf` where the field has a description.
        wrapped = next((each for each in _a_list(schema.get("allOf")) if "$ref" in _a_map(each)), schema)
        if target := self.named.get(str(wrapped.get("$ref")).rpartition("/")[2]):
            opaque = target.get("type") == "object" and "properties" not in target
            schema = ANYTHING if opaque else target
        field = Field((self.path + step).removeprefix("."), schema, self.named)
        return field.having(_OF_EVERY_OBJECT) if field.whole_object else field


def nearest(name: str, names: list[str]) -> str | None:
    by_lower_case = {each.lower(): each for each in names}
    return next(
        (by_lower_case[each] for each in get_close_matches(name.lower(), by_lower_case, 1, cutoff=0.7)), None
    )


def _a_map(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _a_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
