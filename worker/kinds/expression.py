"""CEL, behind the one module that knows the library."""

import re
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_lists, ext_math, ext_optional, ext_strings

from worker.kinds.extent import MOST_READ, has_more_values
from worker.kinds.inputs import selected, selection_of

Scope = dict[str, Any]  # Variables, by name.

# Jobs differ in little that an expression reads, so its latest answers are kept, for small inputs.
REMEMBERED = 64
SMALL_CHARACTERS = 512

_EXTENSIONS = [
    ext_bindings.ExtBindings(),
    ext_lists.ExtLists(),
    ext_math.ExtMath(),
    ext_optional.ExtOptional(),
    ext_strings.ExtStrings(),
]
_ENVIRONMENTS: dict[tuple[str, ...], Any] = {
    names: cel.NewEnv(variables=dict.fromkeys(names, cel.Type.DYN), extensions=_EXTENSIONS)
    for names in (("self",), ("self", "item", "index"), ("self", "needed"))
}
_QUOTED = re.compile(r'"(.*?)"?$')
_TYPES: dict[type, str] = {bool: "BOOL", int: "INT", str: "STRING", list: "LIST", dict: "MAP"}


class ExpressionError(ValueError):
    """Its text begins with the declaration's field."""


class Expression:
    def __init__(self, field: str, source: str | int, gives: tuple[type, ...], *variables: str) -> None:
        self.field = field
        self._gives = gives
        self._text = str(source).lower() if isinstance(source, bool) else str(source)
        self._environment = _ENVIRONMENTS[("self", *variables)]
        self._reads = {
            name: selection
            for name in ("self", *variables)
            if (selection := selection_of(name, self._text)) is not None
        }
        self._answers: dict[str, Any] = {}
        try:
            self._program = self._environment.compile(self._text)
        except Exception as error:  # The library has no exception type of its own.
            raise ExpressionError(f"{field}: {_first_line(str(error))}") from None
        declared = str(self._program.return_type())
        if not declared.startswith(("DYN", *(_TYPES[kind] for kind in gives))):
            raise self._wrong_type(declared)

    def __call__(self, scope: Scope) -> Any:
        """A list or a map may be shared with other callers: copy it to change it."""
        inputs = {name: selected(scope[name], read) for name, read in self._reads.items()}
        if len(key := repr(inputs)) > SMALL_CHARACTERS:
            if has_more_values(inputs, MOST_READ):
                raise ExpressionError(f"{self.field}: it would read over {MOST_READ} fields and list items")
            return self.evaluate(inputs)
        if key not in self._answers:
            if len(self._answers) == REMEMBERED:
                self._answers.clear()
            self._answers[key] = self.evaluate(inputs)
        return self._answers[key]

    def evaluate(self, scope: Scope) -> Any:
        """Afresh, and on all of `scope`."""
        try:
            result = self._program.eval(self._environment.Activation(scope))
            value = result.plain_value()
        except RuntimeError as error:
            raise self._failure(str(error)) from None
        # The library returns its errors, as non-empty strings that would read as true.
        if result.type() == cel.Type.ERROR:
            raise self._failure(value)
        if type(value) not in self._gives:
            raise self._wrong_type(str(result.type()))
        return value

    def _failure(self, message: str) -> ExpressionError:
        """A quoted key that the expression does not spell came from the object, which may hold secrets."""
        cause = _QUOTED.sub(lambda key: key[0] if key[1] in self._text else '"…"', _first_line(message))
        return ExpressionError(f"{self.field}: {cause}")

    def _wrong_type(self, found: str) -> ExpressionError:
        wanted = " or ".join(_TYPES[kind].lower() for kind in self._gives)
        return ExpressionError(f"{self.field}: gives {found.lower()} where {wanted} is needed")


def serialized(source: str | int) -> bytes:
    """The syntax tree of any expression of a declaration that was loaded."""
    variables = {name: cel.Type.DYN for names in _ENVIRONMENTS for name in names}
    return bytes(cel.NewEnv(variables=variables, extensions=_EXTENSIONS).compile(str(source)).serialize())


def _first_line(text: str) -> str:
    # An error in converting an object goes on to quote it, and objects hold secrets.
    return (
        text.partition("\n")[0]
        .partition(" for '")[0]
        .removeprefix("INVALID_ARGUMENT: ")
        .removeprefix("NOT_FOUND: ")
        .removeprefix("ERROR: ")
        .removesuffix(" [INVALID_ARGUMENT]")
    )
