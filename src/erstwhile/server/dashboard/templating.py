"""Templates. Whatever they are given is escaped, and what would draw nothing is spelled out."""

from datetime import date
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.responses import HTMLResponse

from erstwhile.model.records import parse_citation
from erstwhile.model.replies import counted, headline
from erstwhile.model.text.diff import compare, exposed, visible
from erstwhile.model.time.dates import DAY, HOUR, MINUTE, parse_moment
from erstwhile.model.time.zones import zone_name
from erstwhile.server.dashboard.formatting import calendar_words, through
from erstwhile.system.clock import now

_UNITS = (("day", DAY), ("hour", HOUR), ("minute", MINUTE))


def html(template: str, title: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    """Render a template as a response. Without a `visit` and a `route`, the page has no navigation."""
    page = _environment().get_template(template).render({"title": title, "visit": None, "route": None} | values)
    return HTMLResponse(page.encode(errors="replace"), status)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("erstwhile.server.dashboard"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_legible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "ago": _ago,
        "compare": compare,
        "counted": counted,
        "exposed": _exposed,
        "headline": headline,
        "id_only": _id_only,
        "message": _message,
        "number": "{:,}".format,
        "percent": "{:.0%}".format,
        "through": through,
        "verbatim": Markup.escape,
    }
    environment.globals["zone_name"] = zone_name
    return environment


def _legible(value: Any) -> Any:
    """Spell out a text's invisible characters. `verbatim` gets past this, for a field that must come back unchanged."""
    return visible(value) if type(value) is str else value


def _exposed(text: str) -> str:
    return "\n".join(map(exposed, text.split("\n")))


def _id_only(part: str) -> str:
    """Return the id in a part of an address, or nothing if it is other text, which no link may hold."""
    cited = parse_citation(part)
    return cited[0] if cited else ""


def _ago(at: str) -> str:
    """Word a reply's time by its age if it is recent, and else, or if it is a date without a time, as its day."""
    then = parse_moment(at).earliest
    age = now() - then
    if at.endswith("T00:00:00Z") or not -MINUTE < age < 7 * DAY:
        return calendar_words(date.fromisoformat(at[:10]))
    for unit, size in _UNITS:
        if age >= size:
            return f"{counted(age // size, unit)} ago"
    return "just now"


def _message(text: str) -> Markup:
    """Mark up one of Erstwhile's own messages, which put commands between backticks."""
    parts = enumerate(visible(text).split("`"))
    return Markup().join(Markup("<code>{}</code>").format(part) if place % 2 else part for place, part in parts)
