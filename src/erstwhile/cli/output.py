"""Prints to the terminal. Remembered text is never markup, and can't move the cursor or hide itself."""

import json
import re
import sys
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, NoReturn

from erstwhile.model.replies import Reply, compact

if TYPE_CHECKING:
    from rich.console import Console

Styled = str | tuple[str, str]

# Control characters, direction overrides, zero-width marks and tag characters. Joiners stay: scripts need them.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u061c\u180e\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\ufeff\ufff9-\ufffb"
    "\U000e0000-\U000e01ef]"
)
# Letters and marks by their category, but they draw nothing: fillers, variation selectors, the blank Braille cell.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0000-\U000e0fff]")


@cache
def console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, highlight=False, markup=False, emoji=False)


def visible(text: str) -> str:
    return _INVISIBLE.sub(lambda match: f"<U+{ord(match[0]):04X}>", text.replace("\r\n", "\n"))


def exposed(text: str) -> str:
    """Stricter than `visible`, for text that the owner judges: also joiners, odd spaces, tabs and line breaks."""
    return re.sub("[^ -~]", lambda match: f"<U+{ord(match[0]):04X}>" if _draws_nothing(match[0]) else match[0], text)


def _draws_nothing(character: str) -> bool:
    return unicodedata.category(character)[0] in "CZ" or bool(_BLANK.match(character))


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
    print(_INVISIBLE.sub(lambda match: json.dumps(match[0])[1:-1], compact(reply)))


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


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
