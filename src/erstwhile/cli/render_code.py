"""How the lines that a record was about look in a terminal, beside today's."""

from typing import TYPE_CHECKING

from erstwhile.cli.output import console, line
from erstwhile.model.replies import Reply
from erstwhile.model.text.diff import visible

if TYPE_CHECKING:
    from rich.text import Text

_SIDE_BY_SIDE = 120  # columns. In fewer, today's lines follow the old ones.
_GONE = "now: nothing stands there"


def code_lines(reply: Reply) -> None:
    """Print the `code_lines` of a reply of `fetch`."""
    for pair in reply.get("code_lines", []):
        old = _side("then", pair["old"], pair.get("new", pair["old"]), "red")
        new = _side("now", pair["new"], pair["old"], "green") if "new" in pair else [(_GONE, "dim")]
        if console().is_terminal and console().width >= _SIDE_BY_SIDE:
            _side_by_side(old, new)
            continue
        for row in (*old, *new):
            line(row)


def _side(heading: str, excerpt: Reply, other: Reply, colour: str) -> list[tuple[str, str]]:
    """Return an excerpt's rows with their styles. Lines that the other side lacks are coloured."""
    rows = [(f"{heading}: {excerpt['path']}", "dim")]
    for number, text in enumerate(excerpt["lines"], excerpt["first_line"]):
        rows.append((f"{number:>5} │ {text.expandtabs(4)}", "" if text in other["lines"] else colour))
    return rows


def _side_by_side(old: list[tuple[str, str]], new: list[tuple[str, str]]) -> None:
    from rich.table import Table

    table = Table.grid(expand=True, padding=(0, 2))
    table.add_column(ratio=1, overflow="fold")
    table.add_column(ratio=1, overflow="fold")
    table.add_row(_column(old), _column(new))
    console().print(table)


def _column(rows: list[tuple[str, str]]) -> "Text":
    from rich.text import Text

    return Text("\n").join(Text(visible(text), style) for text, style in rows)
