"""Templates, and the one place where text from the cluster becomes HTML."""

from datetime import UTC, datetime

import jinja2
from aiohttp import web
from markupsafe import Markup

from worker.explain.headline import TONES
from worker.explain.queueing.amounts import quantities, quantity
from worker.explain.queueing.shown import refusals_of, waited
from worker.explain.values import update_values
from worker.text import printable

_CURRENT = {"trouble": "", "age": 0, "loading": False, "section": ""}
_UNITS = {"d": 86400, "h": 3600, "min": 60}


def page(template: str, status: int = 200, **values: object) -> web.Response:
    html = _TEMPLATES.get_template(template).render(_CURRENT | values)
    return web.Response(text=html, status=status, content_type="text/html")


def _ago(time: str) -> str:
    try:
        seconds = (datetime.now(UTC) - datetime.fromisoformat(time)).total_seconds()
    except (ValueError, TypeError):
        return time
    return next(
        (f"{seconds // size:.0f} {unit} ago" for unit, size in _UNITS.items() if seconds >= size), "just now"
    )


def _waited(since: str) -> str:
    return waited(since, datetime.now(UTC))


def _ahead(time: str) -> str:
    return f"in {waited(datetime.now(UTC).isoformat(), datetime.fromisoformat(time))}"


def _visible(value: object) -> object:
    """Autoescape sees to markup, and this to characters that would hide or reorder text."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return "\n".join(printable(line) for line in value.split("\n"))
    return value


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=_visible,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(ago=_ago, waited=_waited, ahead=_ahead, quantities=quantities, number="{:,}".format)
_TEMPLATES.globals.update(
    tones=TONES, update_values=update_values, quantity=quantity, refusals_of=refusals_of
)
