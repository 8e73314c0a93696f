"""The parts of a variable that an expression can read, found in its text.

Converting an object is most of what CEL costs, and most of an object is of no interest to any one expression.
"""

import re
from typing import Any

# By field, what is read below it. Empty is all of the value.
Selection = dict[str, "Selection"]

# A name before a bracket is a function, and a comment may hide the bracket.
_FIELDS = r"((?:\.\??\w+\b(?!\s*(?:\(|//)))*)"


def selection_of(variable: str, text: str) -> Selection | None:
    """None if it is not read. Whatever is not a plain chain of fields selects more, and never less."""
    chains = re.findall(rf"\b{variable}\b{_FIELDS}", text)
    return _joined([re.findall(r"\w+", chain) for chain in chains]) if chains else None


def selected(value: Any, selection: Selection) -> Any:
    if not selection or not isinstance(value, dict):
        return value
    return {field: selected(value[field], below) for field, below in selection.items() if field in value}


def _joined(paths: list[list[str]]) -> Selection:
    if not all(paths):
        return {}
    fields = dict.fromkeys(path[0] for path in paths)
    return {field: _joined([path[1:] for path in paths if path[0] == field]) for field in fields}
