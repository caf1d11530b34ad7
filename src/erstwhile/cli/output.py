"""The terminal: lines, replies, progress, yes-or-no questions and quoted text.

Remembered text is never markup, and can't move the cursor or hide itself. It is quoted to the right of a rule, where no
row of it can pass for one of Erstwhile's own. Questions go to standard error, which leaves the output to the answer.
"""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, NoReturn

import typer

from erstwhile.model.errors import Refused
from erstwhile.model.replies import Reply, compact, counted
from erstwhile.model.text.diff import Block, Stretch, escaped, visible

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

Styled = str | tuple[str, str]

_LABEL = 13
_COLOURS = {" ": "none", "-": "red", "+": "green"}
_MARKED = "bold reverse"


@cache
def console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, highlight=False, markup=False, emoji=False)


def line(*parts: Styled, indent: int = 0, stderr: bool = False) -> None:
    """Print a line, wrapped in a terminal. Each part is text, or text with a style."""
    from rich.text import Text

    out = console(stderr=stderr)
    styled = [(part, "") if isinstance(part, str) else part for part in parts]
    text = Text.assemble(*((visible(words), style) for words, style in styled))
    width = max(out.width - indent, 20)
    rows = text.wrap(out, width) if out.is_terminal else text.split(allow_blank=True)
    for row in rows:
        row.rstrip()
        margin = " " * indent if row else ""
        out.print(Text(margin) + row, soft_wrap=True)


def _print_json(reply: Reply) -> None:
    """Print a reply as JSON. Invisible characters are escaped for terminals, and decode to the same value."""
    print(escaped(compact(reply)))


def answer(reply: Reply, as_json: bool, show: Callable[[Reply], None]) -> None:
    """Print a command's reply, as JSON or through `show`, and note it for the audit log."""
    from erstwhile.system import audit

    audit.note(reply)
    if as_json:
        _print_json(reply)
        return
    show(reply)
    warning = reply.get("warning")
    if warning:
        line((warning, "yellow"), stderr=True)


def fail(message: str, status: int = 1) -> NoReturn:
    """Print an error, and exit."""
    if "--json" in sys.argv:
        _print_json({"error": message})
    # A command sends a batch of one, so the item's number tells nothing.
    message = re.sub(r"\n(?:memories|revisions|verdicts)\[0\]: ", " ", message)
    line(("Error: ", "bold red"), message, stderr=True)
    sys.exit(status)


@contextmanager
def progress(label: str) -> Iterator[Callable[..., None]]:
    """Show a progress bar, and yield a function that takes how much is done, of how much, and optionally a remark."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    out = console(stderr=True)
    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*columns, console=out, transient=True, disable=not out.is_terminal) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total, more="": bar.update(task, completed=done, total=total, description=f"{label} {more}")


def agrees(question: str, *, usually: bool = False) -> bool:
    """Ask a yes-or-no question. Where nobody answers, that is a no. Ctrl-C stops the command."""
    try:
        return typer.confirm(visible(question), default=usually, err=True)
    except typer.Abort as abort:
        if isinstance(abort.__context__, KeyboardInterrupt):
            raise
        line(stderr=True)
        return False


def confirm(question: str, *, yes: bool) -> None:
    """Stop the command unless `--yes` was given or the user agrees."""
    if not (yes or agrees(question)):
        raise Refused("Nothing was changed. Answer y, or add --yes.")


def said(label: str, words: str, style: str = "none") -> None:
    """Print Erstwhile's own words beside a label, with no rule before them."""
    line((f"{label:>{_LABEL}}   ", "dim"), (words, style))


def quoted(label: str, text: str, sign: str = " ", marked: Sequence[Stretch] = ()) -> None:
    """Print remembered text beside a label, behind the rule."""
    blocks(label, [Block(text, sign, marked)])


def blocks(label: str, shown: Iterable[Block]) -> None:
    """Print the blocks of a diff behind the rule, with the label beside the first row."""
    from rich.text import Text

    for block in shown:
        if block.is_folded:
            said(label, f"… {counted(block.length, 'unchanged line')}", "dim")
            label = ""
            continue
        for pieces in block.lines():
            styled = [(text, _MARKED if is_marked else "") for text, is_marked in pieces]
            _rows(label, Text.assemble(*styled), block.sign)
            label = ""


def _rows(label: str, text: "Text", sign: str) -> None:
    from rich.text import Text

    out = console()
    colour = _COLOURS[sign]
    text.style = colour
    rows = list(text.wrap(out, max(out.width - _LABEL - 5, 2), overflow="fold")) if out.is_terminal else [text]
    for row in rows:
        gap = " " if row else ""
        margin = Text.assemble((f"{label:>{_LABEL}} ", "dim"), (sign, colour), ("│", "dim"), gap)
        out.print(margin + row, soft_wrap=True)
        if row.spans and not out.color_system:
            out.print(f"{'':{_LABEL + 4}}{_carets(row)}", soft_wrap=True)
        label = ""


def _carets(row: "Text") -> str:
    """Return carets to print under a row's marked words, where there are no styles to mark them with."""
    from rich.cells import cell_len

    carets = []
    done = 0
    for start, end, _ in row.spans:
        carets.append(" " * cell_len(row.plain[done:start]) + "^" * cell_len(row.plain[start:end]))
        done = end
    return "".join(carets)
