"""The status tests of a drafted declaration."""

import json
import re
from collections.abc import Iterator

from worker.kinds.schemas.field import Field
from worker.kinds.schemas.layout import Trail, is_plain, trails, value_or
from worker.kinds.schemas.lines import comment, entry

# With each outcome, its usual names, and the others that are taken where the schema lists them.
_OUTCOMES = {
    "succeeded": (("Succeeded", "Complete", "Completed"), ("Successful", "Success", "Done")),
    "failed": (("Failed",), ("Error", "Failure", "Terminated")),
}
_PHASE = re.compile(r"phase|state|stage|\w+(Phase|State|Status)")


def status_tests(root: Field) -> Iterator[str]:
    status = [trail for trail in trails(root, "status") if is_plain(trail) and len(trail) <= 3]
    phases = [each for each in status if each[-1].field.type == "string" and _PHASE.fullmatch(each[-1].name)]
    listed = next((each for each in phases if _lists_an_end(each[-1].field)), None)
    unlisted = next((each for each in phases if not each[-1].field.choices), None)
    conditions = next((each for each in status if len(each) == 2 and _condition_type(each)), None)
    if conditions and not listed:
        yield from _by_conditions(conditions)
    elif phase := listed or unlisted:
        yield from _by_phase(phase)
    else:
        yield from comment(
            "The schema shows no condition or phase that ends it, so it keeps its quota until it is deleted. "
            "If it does finish, give the expressions succeeded and failed."
        )


def _condition_type(trail: Trail) -> Field | None:
    item = trail[-1].field.items if trail[-1].name == "conditions" else None
    if not (item and (status := item.get("status")) and "True" in (status.choices or ["True"])):
        return None
    named = item.get("type")
    return named if named and (_lists_an_end(named) or not named.choices) else None


def _lists_an_end(field: Field) -> bool:
    return bool(field.choices) and any(_words(field).values())


def _by_conditions(conditions: Trail) -> Iterator[str]:
    named = _condition_type(conditions)
    assert named
    yield from _guess("these conditions end it", named)
    for outcome, words in _words(named).items():
        if words:
            test = f'c.?type.orValue("") in {json.dumps(words)} && c.?status.orValue("") == "True"'
            yield f"{outcome}: >-"
            yield f"  {value_or(conditions, '[]')}.exists(c,"
            yield f"    {test})"


def _by_phase(phase: Trail) -> Iterator[str]:
    field, value = phase[-1].field, value_or(phase, '""')
    yield from _guess(f"these values of {field.path} end it", field)
    for outcome, words in _words(field).items():
        if words:
            yield entry(outcome, f"{value} in {json.dumps(words)}")
        else:
            yield from comment(f"If one of them means that it has {outcome}, give that expression too.")


def _guess(what: str, field: Field) -> Iterator[str]:
    if field.choices:
        return comment(f"Guess: {what} for good. The schema lists {', '.join(filter(None, field.choices))}.")
    return comment(f"Guess: {what} for good. The schema lists none, so look at a job that has finished.")


def _words(field: Field) -> dict[str, list[str]]:
    return {
        outcome: [each for each in field.choices if each.capitalize() in usual + rare]
        if field.choices
        else list(usual)
        for outcome, (usual, rare) in _OUTCOMES.items()
    }
