"""The `podSets` of a drafted declaration."""

import re
from collections.abc import Iterator, Sequence

from worker.kinds.schemas.layout import EACH, Step, Trail, is_plain, path_of, selection, value_or
from worker.kinds.schemas.lines import comment, entry

_COUNT = re.compile(
    r"replicas|replicaCount|count|size|instances|parallelism|workers|nodes|num(Of)?(Hosts|Nodes|Workers|Replicas)"
)
_ONE_OF_A_GROUP = re.compile(r"leader|head|master|driver|launcher|submitter|coordinator", re.IGNORECASE)
_SIZES = ("cores", "cpu", "memory", "resource")
_FILLER = ("spec", "specs", "template", "pod", "group", "stateful", "set")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-z0-9]*")


def can_be_declared(template: Trail) -> bool:
    """`forEach` goes through one list or map, and `template` is a field of its items."""
    return sum(step.name == EACH for step in template) <= 1 and template[-1].name != EACH


def pod_sets(templates: Sequence[Trail]) -> Iterator[str]:
    yield "podSets:"
    names: list[str] = []
    for template in templates:
        name = _name(template)
        names.append(f"{name}-{len(names) + 1}" if name in names else name)
        first, *rest = _pod_set(template, names[-1], [each for each in templates if each is not template])
        yield from (f"  - {first}", *(f"    {line}" for line in rest))


def _pod_set(template: Trail, name: str, others: Sequence[Trail]) -> Iterator[str]:
    inside = next((at + 1 for at, step in enumerate(template) if step.name == EACH), 0)
    if inside:
        yield entry("forEach", path_of(template[: inside - 1]))
        yield from _name_from(template[:inside], name)
    else:
        yield entry("name", name)
    text, optional = selection(template)
    if optional and others:
        yield from comment(
            "Guess: without this template the job has no such pods. Else give a defaultTemplate."
        )
        yield entry("when", f"{text}.hasValue()")
    if not template[-1].field.names:
        yield from comment("Guess, by its name alone: this is a pod template.")
    if sizes := [each for each in template[-2].field.names if each in _SIZES] if template[:-1] else []:
        yield from comment(
            f"If the operator sizes these pods by {' and '.join(sizes)}, the template is not their size. "
            "Then hold with podGate: {workload: each}."
        )
    yield entry("template", path_of(template[inside:]))
    yield from _count(template, others)


def _name(template: Trail) -> str:
    for step in reversed(template):
        if words := [word for word in map(str.lower, _WORD.findall(step.name)) if word not in _FILLER]:
            return "-".join(words)[:50].strip("-")
    return "main"


def _name_from(item: Trail, name: str) -> Iterator[str]:
    if item[-2].field.type != "array":
        yield from comment("Guess: each key of this map is a role.")
        yield entry("nameFrom", "index")
        return
    field, numbered = item[-1].field, f'"{name}-" + string(index)'
    texts = [step for step in _steps(item) if step.field.type == "string"]
    named = [step for step in texts if step.name == "name" or (step.name.endswith("Name") and step.required)]
    best = min(named, key=lambda step: len(step.name), default=None)
    yield from comment(f"Guess: {best.name if best else 'its place'} tells one of {field.path} from another.")
    yield entry("nameFrom", value_or((*item, best), numbered) if best else numbered)


def _count(template: Trail, others: Sequence[Trail]) -> Iterator[str]:
    """The product of the counts on the way to it."""
    factors, used, unused = [], [], []
    for length in range(1, len(template) + 1):
        holder = tuple(step._replace(required=True) for step in template[:length])
        numbers = {step.name: step for step in _steps(holder) if step.field.type == "integer"}
        shared = any(path_of(other[:length]) == path_of(holder) for other in others)
        alone = shared and is_plain(template) and _ONE_OF_A_GROUP.search(path_of(template[length:]))
        for name, step in numbers.items():
            if not _COUNT.fullmatch(name) or (alone and (name != "replicas" or length > 1)):
                unused += [step.field.path] if length >= len(template) - 1 and not shared else []
                continue
            factor = value_or((*holder, step), _default(step))
            if name == "parallelism" and "completions" in numbers:
                factor = f"math.least({factor}, {value_or((*holder, numbers['completions']), factor)})"
            factors.append(factor)
            used.append(step.field.path)
    if factors:
        yield from comment(f"Guess: the operator makes as many pods as {' times '.join(used)}.")
        if most := next((path for path in unused if path.endswith("maxReplicas")), None):
            yield from comment(f"If an autoscaler may add more, count {most}.")
    else:
        yield from comment(
            "Guess: one pod." + (f" Or does {' or '.join(unused)} count them?" if unused else "")
        )
    yield entry("count", " * ".join(factors) or 1)


def _steps(trail: Trail) -> list[Step]:
    field = trail[-1].field
    return [Step(name, each, field.requires(name)) for name, each in field.listed() if name.isidentifier()]


def _default(step: Step) -> str:
    default = step.field.schema.get("default")
    return str(default) if type(default) is int and 0 <= default < 2**31 else "1"
