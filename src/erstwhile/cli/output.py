"""Prints to the terminal. Remembered text is never markup, and can't move the cursor or hide itself."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, NoReturn

from erstwhile.model.invisible import escaped, visible
from erstwhile.model.replies import Reply, compact

if TYPE_CHECKING:
    from rich.console import Console

Styled = str | tuple[str, str]


@cache
def console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, highlight=False, markup=False, emoji=False)


def line(*parts: Styled, indent: int = 0, stderr: bool = False) -> None:
    """Parts are text, or text with a style."""
    from rich.text import Text

    out = console(stderr=stderr)
    text = Text.assemble(*((visible(p), "") if isinstance(p, str) else (visible(p[0]), p[1]) for p in parts))
    for row in text.wrap(out, max(out.width - indent, 20)) if out.is_terminal else text.split(allow_blank=True):
        row.rstrip()
        out.print(Text(" " * indent * bool(row)) + row, soft_wrap=True)


def _print_json(reply: Reply) -> None:
    """JSON is read in terminals too, so what is invisible is escaped. It decodes to the same value."""
    print(escaped(compact(reply)))


def answer(reply: Reply, as_json: bool, show: Callable[[Reply], None]) -> None:
    from erstwhile import audit

    audit.note(reply)
    if as_json:
        _print_json(reply)
        return
    show(reply)
    if warning := reply.get("warning"):
        line((warning, "yellow"), stderr=True)


def fail(message: str) -> NoReturn:
    if "--json" in sys.argv:
        _print_json({"error": message})
    # A command sends a batch of one, so the item's number tells nothing.
    message = re.sub(r"\n(?:memories|revisions|verdicts)\[0\]: ", " ", message)
    line(("Error: ", "bold red"), message, stderr=True)
    sys.exit(1)


@contextmanager
def progress(label: str) -> Iterator[Callable[..., None]]:
    """Yields a function that takes how much is done, of how much, and optionally a remark."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    out = console(stderr=True)
    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*columns, console=out, transient=True, disable=not out.is_terminal) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total, more="": bar.update(task, completed=done, total=total, description=f"{label} {more}")
