"""The kinds of value that the tools' arguments are made of."""

import json
import re
from datetime import UTC, date, datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from erstwhile.model import limits
from erstwhile.model.errors import Refused
from erstwhile.model.identity import name_key, slug
from erstwhile.model.records import parse_citation
from erstwhile.model.time.dates import Moment, microseconds, parse_moment

_INTERVAL = re.compile(r"(\d{4}-\d\d-\d\d)/(\d{4}-\d\d-\d\d)")


def spelled_out(value: Any) -> Any:
    """Return a date or a boolean as text: Python callers pass date objects, and models pass `true` for text."""
    if isinstance(value, date):
        return value.isoformat()
    return json.dumps(value) if isinstance(value, bool) else value


def _moment(text: str) -> str:
    try:
        return parse_moment(text).text if text else ""
    except Refused as error:
        raise ValueError(str(error)) from None


def date_meant_now(text: str) -> str:
    """Return the date or the interval that a relative date such as "today" means as it is said, or else ""."""
    if not any(map(str.isalpha, text)):
        return ""
    from erstwhile.model.time.mentions import relative_date  # its patterns are slow to compile

    return relative_date(text, microseconds(datetime.now(UTC)))


def _moment_or_relative(text: str) -> str:
    """Return a date. A relative one must name a calendar unit, or its precision would be invented."""
    try:
        return _moment(text)
    except ValueError:
        meant = date_meant_now(text)
        if not meant or "/" in meant:
            raise
        return meant


def read_date(text: str) -> Moment:
    """Read a date to filter by, which may also be relative, like "last week", or an interval of days."""
    interval = _INTERVAL.fullmatch(text)
    if interval:
        first, last = map(parse_moment, sorted(interval.groups()))
        return Moment(f"{first.text}/{last.text}", first.earliest, last.latest)
    try:
        return parse_moment(text)
    except Refused:
        from erstwhile.model.time.mentions import moment_meant  # its patterns are slow to compile

        meant = moment_meant(text, microseconds(datetime.now(UTC))) if len(text) <= limits.NAME_CHARS else None
        if meant is None:
            raise
        return meant


def _filter(text: str) -> str:
    """Return a date to filter by as `read_date` reads it back, whenever that is."""
    try:
        return read_date(text).text if text else ""
    except Refused as error:
        raise ValueError(str(error)) from None


def _boundary(text: str) -> str:
    """Return one end of a window. A span such as "last week" stands for its first day."""
    return _filter(text).partition("/")[0]


def _moment_or_change(text: str) -> str:
    return text if parse_citation(text) else _filter(text)


def _start(text: str) -> str:
    """Return the start of a period in its usual form: a date, `unknown`, or `label:TEXT`."""
    name, colon, label = text.partition(":")
    if colon and name.strip().lower() == "label":
        if not label.strip():
            raise ValueError("the label is empty. Write it like label:after the merger")
        return f"label:{label.strip()}"
    try:
        return "unknown" if text.lower() == "unknown" else _moment_or_relative(text)
    except ValueError as error:
        hint = "" if any(map(str.isdecimal, text)) else " If it has no date, write label:WHEN."
        raise ValueError(f"{error}{hint}") from None


def _end(text: str) -> str:
    return "open" if text.lower() == "open" else _start(text)


def _storable(fields: dict[str, Any]) -> dict[str, Any]:
    """Return `fields` as plain JSON values, or refuse them."""
    try:
        text = json.dumps(fields, ensure_ascii=False)
    except TypeError as error:
        raise ValueError(f"must be JSON: {error}") from None
    if len(text) > limits.FIELDS_CHARS:
        raise ValueError(f"at most {limits.FIELDS_CHARS:,} characters; keep long text in a note")
    return dict(json.loads(text))


def _as_slug(value: Any) -> Any:
    return slug(value) if isinstance(value, str) else value


def described(description: str | None = None, *, more: str = "", **field: Any) -> Any:
    """Return a described field.

    Agents get the `description`, at a cost in context. `--help` and the manual give `more`, where there is one.
    """
    return Field(description=description, json_schema_extra={"more": more} if more else None, **field)


def optional(description: str | None = None, *, more: str = "") -> Any:
    """Return a described text field that may be left out."""
    return described(description, more=more, default="")


def several(description: str | None = None, *, more: str = "", most: int = limits.LIST) -> Any:
    """Return a described list field that may be left out."""
    return described(description, more=more, default_factory=list, max_length=most)


def _more(text: str) -> Any:
    return Field(json_schema_extra={"more": text})


Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=limits.NAME_CHARS)]
Sentence = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=limits.SENTENCE_CHARS), BeforeValidator(spelled_out)
]
Text = Annotated[str, StringConstraints(max_length=limits.NOTE_CHARS)]
Slug = Annotated[Name, AfterValidator(slug)]
World = Annotated[Name, AfterValidator(name_key)]
Date = Annotated[Name, BeforeValidator(spelled_out), AfterValidator(_moment)]
ValidAt = Annotated[Name, BeforeValidator(spelled_out), AfterValidator(_filter)]
Boundary = Annotated[Name, BeforeValidator(spelled_out), AfterValidator(_boundary)]
Start = Annotated[Name, BeforeValidator(spelled_out), AfterValidator(_start)]
End = Annotated[Name, BeforeValidator(spelled_out), AfterValidator(_end)]
KnownAt = Annotated[Name, BeforeValidator(spelled_out), AfterValidator(_moment_or_change)]
Fields = Annotated[dict[str, Any], AfterValidator(_storable)]
Share = Annotated[float, Field(ge=0, le=1)]
Limit = Annotated[int, Field(ge=1, le=limits.RESULTS), _more("The most items to give")]
Offset = Annotated[int, Field(ge=0, le=2**31)]
Budget = Annotated[int, Field(ge=200, le=limits.REPLY_CHARS), _more("The most characters in the reply")]
# For a choice among fixed words, in any case.
AnyCase = BeforeValidator(_as_slug)
