"""`usher kinds`, with `draft` and `check`: declarations, offline."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from worker.cli.commands.resolve import Output
from worker.cli.options import KindFiles
from worker.errors import UsherError

if TYPE_CHECKING:
    from worker.explain.layout import Layout
    from worker.kinds.report import ObjectReport, PodSetReport, Tests
    from worker.kinds.schemas.mismatches import Mismatch

app = typer.Typer()
group = typer.Typer()
app.add_typer(group, name="kinds")

Declarations = Annotated[
    str, typer.Argument(metavar="FILE", help="A file of declarations, or a built-in kind such as jobs.batch.")
]
Objects = Annotated[
    list[Path], typer.Argument(metavar="OBJECT…", help="YAML or JSON files of jobs; - is standard input.")
]
CrdFile = Annotated[
    Path, typer.Argument(metavar="CRD-FILE", help="A YAML or JSON file of CRDs; - is standard input.")
]
Crds = Annotated[
    list[Path] | None,
    typer.Option("--crd", metavar="FILE", help="Also compare the declaration with its CRD. May be repeated."),
]


@group.callback(invoke_without_command=True)
def kinds(context: typer.Context, files: KindFiles = None, output: Output = "table") -> None:
    """List the kinds of job that Usher knows."""
    if context.invoked_subcommand:
        return
    from worker.cli.kinds import declared_kinds
    from worker.explain.layout import Layout, Row
    from worker.explain.output import print_blocks, print_json
    from worker.kinds.loader import known_kinds
    from worker.kinds.report import KindReport

    reports = [KindReport.of(kind) for _, kind in sorted(known_kinds(declared_kinds(files)).items())]
    if output == "json":
        print_json(reports)
        return
    header = Row(("RESOURCE", "HELD BY", "QUEUE LABEL", "SOURCE"), "bright_black")
    rows = [
        Row((each.resource, each.suspend_field or "gate", each.queue_label, each.source)) for each in reports
    ]
    # One row is one line, however narrow the terminal.
    print_blocks([Layout.of_stdout()._replace(width=10**6).table([header, *rows], 0)])


@group.command()
def draft(path: CrdFile) -> None:
    """Print a declaration drafted from each CRD's schema, with a comment at each guess."""
    from worker.cli.crds import drafts

    print("---\n".join(drafts(path)), end="")


@group.command()
def check(declarations: Declarations, paths: Objects, crds: Crds = None, output: Output = "table") -> None:
    """Show the pod sets and tests that a declaration gives for some objects, with no cluster.

    Exits 1 if some are refused or unreadable, or the CRD does not match, and 2 on input that it cannot use.
    """
    from worker.cli.crds import mismatches_by_resource
    from worker.cli.kinds import declared_kinds
    from worker.explain.layout import Layout
    from worker.explain.output import print_blocks, print_json
    from worker.kinds import report
    from worker.kinds.loader import builtin_kinds
    from worker.manifests import read_objects

    if [declarations, *map(str, [*paths, *(crds or ())])].count("-") > 1:
        raise UsherError("standard input can be read only once. Give - for one file, and name the others.")
    built_in = builtin_kinds()
    if declarations not in built_in and declarations != "-" and not Path(declarations).exists():
        raise UsherError(f"{declarations} is neither a file nor a built-in kind. `usher kinds` lists those.")
    chosen = [built_in[declarations]] if declarations in built_in else declared_kinds([Path(declarations)])
    objects = [obj for path in paths for obj in read_objects(path)]
    reports = list(report.check(chosen, list(built_in.values()), objects))
    if not reports:
        resources = ", ".join(kind.resource for kind in chosen)
        raise UsherError(f"the files hold no object of {resources}. Look at their apiVersion and kind.")
    tried = {each.resource for each in reports}
    found = mismatches_by_resource([kind for kind in chosen if kind.resource in tried], crds) if crds else {}
    for each in reports if crds else ():
        each.mismatches = found[each.resource]
    if output == "json":
        print_json(reports)
    else:
        layout = Layout.of_stdout()
        schemas = (_schema_lines(resource, its, layout) for resource, its in found.items())
        print_blocks([*(_lines(each, layout) for each in reports), *schemas])
    unfit = any(each.verdict in ("refused", "unreadable") for each in reports)
    raise typer.Exit(int(unfit or any(found.values())))


def _schema_lines(resource: str, mismatches: "list[Mismatch]", layout: "Layout") -> Iterator[str]:
    verdict, colour = ("does not match", "red") if mismatches else ("matches", None)
    yield from layout.text(f"The declaration of {resource} {verdict} its CRD", colour=colour, bold=True)
    for each in mismatches:
        yield from layout.text(f"{each.field}: {each.message}. {each.remedy}", 2, colour)


def _lines(report: "ObjectReport", layout: "Layout") -> Iterator[str]:
    from worker.explain.layout import Row

    name = f"{report.namespace}/{report.name}".lstrip("/")
    colour = "red" if report.reason else None
    yield from layout.text(f"{report.kind} {name}: {report.verdict}", colour=colour, bold=True)
    if report.reason:
        yield from layout.text(report.reason, 2, colour)
    for pod_set in report.pod_sets:
        needed = f", ready with {pod_set.needed}" if pod_set.needed != pod_set.count else ""
        yield from layout.text(f"pod set {pod_set.name}: count {pod_set.count}{needed}", 2)
        yield from layout.table([Row(cells) for cells in _pod_set_rows(pod_set)], 4)
    if report.tests:
        yield from layout.table([Row(cells) for cells in _test_rows(report.tests)], 2)
    for warning in report.warnings:
        yield from layout.text(f"warning: {warning}", 2, "yellow")


def _pod_set_rows(pod_set: "PodSetReport") -> Iterator[tuple[str, str]]:
    for container in pod_set.containers:
        title = f"{'init container' if container.init else 'container'} {container.name}"
        yield title, _pairs(container.requests) or "no requests"
    if pod_set.node_selector:
        yield "nodeSelector", _pairs(pod_set.node_selector)


def _test_rows(tests: "Tests") -> Iterator[tuple[str, str]]:
    words = {True: "yes", False: "no", None: "its pods decide"}
    if tests.suspended is not None:
        yield "suspended", words[tests.suspended]
    yield "active", words[tests.active]
    yield "ready", words[tests.ready]
    yield "finished", (tests.outcome or "no") + (f": {tests.message}" if tests.message else "")


def _pairs(values: Mapping[str, str]) -> str:
    return " ".join(f"{key}={value}" for key, value in values.items())
