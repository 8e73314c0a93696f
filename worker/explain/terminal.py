"""An explanation as lines of text."""

from collections.abc import Iterable, Iterator

from worker.api.workload import Check
from worker.explain.headline import TONES
from worker.explain.layout import Layout, Row, pair
from worker.explain.model import Explanation
from worker.explain.queueing.shown import holder_table, quota_table, refusals_of
from worker.explain.queueing.standing import Standing
from worker.explain.values import update_values

_COLOURS = {"bad": "red", "wait": "yellow", "good": "green", "plain": None}


def explanation_lines(explanation: Explanation, layout: Layout) -> Iterator[str]:
    yield from layout.text(explanation.summary, 0, _COLOURS[TONES[explanation.state]], bold=True)
    yield ""
    yield from layout.table([Row(each) for each in explanation.particulars.items()], 2)
    timeline = [
        Row(
            (each.time, each.source, ": ".join(filter(None, (each.reason, each.message)))),
            "red" if each.warning else None,
        )
        for each in explanation.timeline
    ]
    standing = explanation.standing
    sections: dict[str, Iterable[Iterable[str]]] = {
        "Problems": (layout.text(problem, 2, "red") for problem in explanation.further_problems),
        "Notes": (layout.text(note, 2) for note in explanation.notes),
        "Quota": [_quota(standing, layout)] if standing else [],
        "Who holds it": [_table(holder_table(standing), layout)] if standing else [],
        "Admission Checks": (_check(check, layout) for check in explanation.admission_checks),
        "What each pod set gets": map(layout.pod_set, explanation.pod_sets),
        "Timeline": [layout.table(timeline, 2)],
    }
    for title, blocks in sections.items():
        if lines := [line for block in blocks for line in block]:
            yield ""
            yield from layout.text(title, bold=True)
            yield from lines


def _quota(standing: Standing, layout: Layout) -> Iterator[str]:
    yield from _table(quota_table(standing), layout)
    for refusal in refusals_of(standing):
        yield from layout.text(refusal, 2)


def _table(rows: list[tuple[str, ...]], layout: Layout) -> Iterator[str]:
    header = [Row([cell.upper() for cell in cells], "bright_black") for cells in rows[:1]]
    return layout.table([*header, *map(Row, rows[1:])], 2)


def _check(check: Check, layout: Layout) -> Iterator[str]:
    colour = {"Ready": "green", "Pending": "yellow"}.get(check.state, "red")
    yield from layout.text(f"{check.name}: {check.state}", 2, colour, bold=True)
    details = {
        "Message": check.message or None,
        "Last transition": check.last_transition_time,
        "Requeue after seconds": check.requeue_after_seconds,
        "Retry count": check.retry_count,
    }
    yield from layout.table(
        [Row((name, str(value))) for name, value in details.items() if value is not None], 4
    )
    for update in check.pod_set_updates or ():
        yield from layout.text(f"Pod set updates for {update.name}", 4)
        yield from layout.table([Row((value.field, pair(value))) for value in update_values(update)], 6)
