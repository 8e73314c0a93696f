"""A first declaration for a CRD, with a comment at each guess."""

from collections.abc import Iterator, Sequence

from worker.kinds.schemas import layout
from worker.kinds.schemas.definitions import Definition
from worker.kinds.schemas.drafted_sets import can_be_declared, pod_sets
from worker.kinds.schemas.drafted_tests import status_tests
from worker.kinds.schemas.layout import Trail
from worker.kinds.schemas.lines import comment, entry
from worker.kinds.schemas.mismatches import GATES, LABELS, STARTED, keeps


def draft(definition: Definition) -> str:
    return "".join(f"{line}\n" for line in _lines(definition))


def _lines(definition: Definition) -> Iterator[str]:
    yield from comment(
        f"Drafted from the schema of {definition.kind} {definition.version}. Check each guess."
    )
    yield from ("apiVersion: usher/v1", "kind: JobKind", entry("resource", definition.resource))
    spec = list(layout.trails(definition.root, "spec"))
    templates = list(filter(layout.has_pods, spec))
    unusable = [each for each in templates if not (layout.is_template(each) and can_be_declared(each))]
    if unusable or not templates:
        yield from _pod_by_pod(definition, unusable)
        return
    yield from pod_sets(templates)
    yield "hold:"
    yield from _indented(_hold(spec, templates))
    yield from comment("Its pods tell whether it is active and ready. Expressions of those names can, too.")
    yield "pods:"
    yield from _indented(_stamp() if _all_keep(templates, LABELS) else _labels(definition, templates))
    yield from status_tests(definition.root)


def _pod_by_pod(definition: Definition, unusable: Sequence[Trail]) -> Iterator[str]:
    found = (
        f"No pod set can be read from {unusable[0][-1].field.path}"
        if unusable
        else "The schema shows no pod template"
    )
    yield from comment(
        f"{found}, so each pod gets a Workload of its own as it is created. To admit the job as a whole, "
        "write its podSets by hand. A resource that makes no pods needs no declaration."
    )
    yield from ("hold:", "  podGate: {workload: each}", "pods:")
    yield from _indented(_labels(definition, ()))


def _hold(spec: list[Trail], templates: Sequence[Trail]) -> Iterator[str]:
    startable = _all_keep(templates, *STARTED)
    if startable and (suspend := layout.suspend_field(spec)):
        yield from comment("Guess: while this is true, the operator deletes the pods and makes none.")
        yield entry("suspend", layout.path_of(suspend))
    elif startable and (value := layout.held_value(spec)):
        trail, held, released = value
        yield from comment(f"Guess: while this is {held}, the operator deletes the pods and makes none.")
        yield "value:"
        yield from _indented(
            map(entry, ("path", "held", "released"), (layout.path_of(trail), held, released))
        )
    elif _all_keep(templates, GATES, LABELS):
        yield from comment("Guess: nothing suspends it, and its operator makes again a pod that was deleted.")
        yield "gate: true"
    else:
        yield from comment(
            "The CRD would prune gates or labels from a template, so the pods themselves are gated."
        )
        yield "podGate: {workload: whole}"


def _stamp() -> Iterator[str]:
    yield from comment("Guess: a template's labels reach its pods. The webhook adds some to find them by.")
    yield "stamp: true"
    yield from _through()


def _labels(definition: Definition, templates: Sequence[Trail]) -> Iterator[str]:
    group = definition.resource.partition(".")[2]
    yield from comment(
        "Guess, and most likely wrong: the label that holds the job's name. Pods that lack it run with no "
        "quota. Find the real one with `kubectl get pods --show-labels`."
    )
    yield entry("ownerLabel", f"{group}/{definition.kind.lower()}")
    if len(templates) > 1 or not all(map(layout.is_plain, templates)):
        yield from comment("Guess, likewise: the label that holds the name of a pod's pod set.")
        yield entry("podSetLabel", f"{group}/role")
    yield from _through()


def _through() -> Iterator[str]:
    return comment("If other objects stand between a job and its pods: through: [statefulsets.apps]")


def _all_keep(templates: Sequence[Trail], *paths: str) -> bool:
    return all(keeps(template[-1].field, path) for template in templates for path in paths)


def _indented(lines: Iterator[str]) -> Iterator[str]:
    return (f"  {line}" for line in lines)
