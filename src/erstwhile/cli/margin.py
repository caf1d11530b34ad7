"""Sets remembered text to the right of a rule, where no row of it can pass for one of Erstwhile's own."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import TYPE_CHECKING

from erstwhile.cli.output import console, counted, line
from erstwhile.model.invisible import exposed

if TYPE_CHECKING:
    from rich.text import Text

Stretch = tuple[int, int]

_LABEL = 13
_COLOURS = {" ": "none", "-": "red", "+": "green"}
_MARKED = "bold reverse"
_CONTEXT = 2
# Matching takes time with the product of the two sizes. Beyond this, all between the common ends counts as changed.
_PAIRS = 4_000_000
# Scripts that are written without spaces are compared by the character.
_WORD = re.compile(r"[^\W\u0e00-\u0eff\u2e80-\u9fff]+|.", re.DOTALL)


def said(label: str, words: str, style: str = "none") -> None:
    """Erstwhile's own words, which have no rule before them."""
    line((f"{label:>{_LABEL}}   ", "dim"), (words, style))


def quoted(label: str, text: str, sign: str = " ", marked: Sequence[Stretch] = ()) -> None:
    start = 0
    for one in text.split("\n"):
        end = start + len(one)
        inside = [(max(a, start) - start, min(b, end) - start) for a, b in marked if a < end and b > start]
        _rows(label, _styled(one, inside), sign)
        label, start = "", end + 1


def compared(label: str, old: str, new: str) -> None:
    """Line by line, and within lines that replace each other, word by word."""
    olds, news = old.split("\n"), new.split("\n")
    for is_same, (a, b), (c, d) in _matched(olds, news):
        if is_same:
            _unchanged(label, olds[a:b], lead=_CONTEXT * (a > 0), tail=_CONTEXT * (b < len(olds) or d < len(news)))
        else:
            _replaced(label, olds[a:b], news[c:d])
        label = ""


def _unchanged(label: str, lines: list[str], *, lead: int, tail: int) -> None:
    if (hidden := len(lines) - lead - tail) < 2:
        quoted(label, "\n".join(lines))
        return
    if lead:
        quoted(label, "\n".join(lines[:lead]))
    said("" if lead else label, f"… {counted(hidden, 'unchanged line')}", "dim")
    if tail:
        quoted("", "\n".join(lines[-tail:]))


def _replaced(label: str, olds: list[str], news: list[str]) -> None:
    words = [_WORD.findall("\n".join(lines)) for lines in (olds, news)]
    changed = [sides for is_same, *sides in _matched(*words) if not is_same] if olds and news else []
    for side, (sign, lines) in enumerate((("-", olds), ("+", news))):
        if lines:
            quoted(label, "\n".join(lines), sign, _stretches(words[side], [sides[side] for sides in changed]))
            label = ""


def _stretches(words: list[str], changed: list[Stretch]) -> list[Stretch]:
    """From places among words to places among characters. A lone space doesn't part two stretches."""
    starts = [0]
    for word in words:
        starts.append(starts[-1] + len(word))
    joined: list[Stretch] = []
    for a, b in (stretch for stretch in changed if stretch[0] < stretch[1]):
        first = joined.pop()[0] if joined and words[joined[-1][1] : a] == [" "] else a
        joined.append((first, b))
    return [(starts[a], starts[b]) for a, b in joined]


def _matched(old: list[str], new: list[str]) -> list[tuple[bool, Stretch, Stretch]]:
    lead = _alike(old, new)
    tail = _alike(old[lead:][::-1], new[lead:][::-1])
    ends = len(old) - tail, len(new) - tail
    middle = [(False, (lead, ends[0]), (lead, ends[1]))]
    if (ends[0] - lead) * (ends[1] - lead) <= _PAIRS:
        found = SequenceMatcher(None, old[lead : ends[0]], new[lead : ends[1]]).get_opcodes()
        middle = [(tag == "equal", (lead + a, lead + b), (lead + c, lead + d)) for tag, a, b, c, d in found]
    last = (True, (ends[0], len(old)), (ends[1], len(new)))
    return [(True, (0, lead), (0, lead))] * (lead > 0) + middle + [last] * (tail > 0)


def _alike(old: list[str], new: list[str]) -> int:
    return next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))


def _styled(one: str, marked: list[Stretch]) -> "Text":
    from rich.text import Text

    text, done, body = Text(), 0, len(one.rstrip(" "))

    def shown(start: int, end: int) -> str:
        return exposed(one[start : min(end, body)]) + "<U+0020>" * (end - max(start, body))

    for start, end in marked:
        text.append(shown(done, start)).append(shown(start, end), _MARKED)
        done = end
    return text.append(shown(done, len(one)))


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
