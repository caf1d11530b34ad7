"""Sets remembered text to the right of a rule, where no row of it can pass for one of Erstwhile's own."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from erstwhile.cli.output import console, line
from erstwhile.model.comparing import Block, Stretch
from erstwhile.model.replies import counted

if TYPE_CHECKING:
    from rich.text import Text

_LABEL = 13
_COLOURS = {" ": "none", "-": "red", "+": "green"}
_MARKED = "bold reverse"


def said(label: str, words: str, style: str = "none") -> None:
    """Erstwhile's own words, which have no rule before them."""
    line((f"{label:>{_LABEL}}   ", "dim"), (words, style))


def quoted(label: str, text: str, sign: str = " ", marked: Sequence[Stretch] = ()) -> None:
    blocks(label, [Block(text, sign, marked)])


def blocks(label: str, shown: Iterable[Block]) -> None:
    from rich.text import Text

    for block in shown:
        if block.is_folded:
            said(label, f"… {counted(block.length, 'unchanged line')}", "dim")
            label = ""
            continue
        for pieces in block.lines():
            _rows(label, Text.assemble(*((text, _MARKED * is_marked) for text, is_marked in pieces)), block.sign)
            label = ""


def _rows(label: str, text: "Text", sign: str) -> None:
    from rich.text import Text

    out, colour = console(), _COLOURS[sign]
    text.style = colour
    rows = list(text.wrap(out, max(out.width - _LABEL - 5, 2), overflow="fold")) if out.is_terminal else [text]
    for row in rows:
        margin = Text.assemble((f"{label:>{_LABEL}} ", "dim"), (sign, colour), ("│", "dim"), " " * bool(row))
        out.print(margin + row, soft_wrap=True)
        if row.spans and not out.color_system:
            out.print(f"{'':{_LABEL + 4}}{_carets(row)}", soft_wrap=True)
        label = ""


def _carets(row: "Text") -> str:
    """Where there are no styles to mark words with."""
    from rich.cells import cell_len

    carets, done = [], 0
    for start, end, _ in row.spans:
        carets.append(" " * cell_len(row.plain[done:start]) + "^" * cell_len(row.plain[start:end]))
        done = end
    return "".join(carets)
