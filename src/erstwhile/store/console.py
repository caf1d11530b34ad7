"""The owner's own SQL, which can only read: what it is on every engine."""

import math
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from erstwhile.model.errors import Refused

ONLY_READS = "Only one SELECT is run here, and nothing was changed. `erstwhile sql` alone lists the views."
TOO_LARGE = "The query needs too much memory. Ask for fewer or shorter values."

_RESULT_CHARS = 200_000_000


class Result(NamedTuple):
    """The answer to one query."""

    columns: list[str]
    rows: list[list[Any]]
    truncated: bool


class Console(Protocol):
    """Runs the owner's queries on one space."""

    def views(self) -> dict[str, list[str]]:
        """Return each view's name with its columns."""

    def query(self, sql: str, *, limit: int, seconds: float) -> Result: ...


def view_definitions() -> str:
    return (Path(__file__).parent / "views.sql").read_text(encoding="utf-8")


def stopped(seconds: float) -> Refused:
    return Refused(f"The query was stopped after {seconds:g} s. Narrow it, or raise --timeout.")


def failed(cause: object) -> Refused:
    return Refused(f"The query failed: {cause}. `erstwhile sql` alone lists the views.")


def first_rows(found: Iterable[Sequence[Any]], limit: int) -> tuple[list[list[Any]], bool]:
    """Return the first `limit` rows, and whether there were more."""
    rows = []
    size = 0
    for row in islice(found, limit + 1):
        rows.append([_plain(value) for value in row])
        size += sum(len(value) for value in rows[-1] if isinstance(value, str))
        if size > _RESULT_CHARS:
            raise Refused(TOO_LARGE)
    return rows[:limit], len(rows) > limit


def _plain(value: Any) -> Any:
    """Return a value in a form that JSON can carry."""
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, Decimal):
        value = int(value) if value.is_finite() and value == value.to_integral_value() else float(value)
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
