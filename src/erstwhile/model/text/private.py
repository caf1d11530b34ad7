"""Finds the text that someone marked with `<private>…</private>`, which is never kept."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence

Span = tuple[int, int]

_TAG = re.compile(r"""<(?P<closing>/)?private(?:\s{1,8}[\w-]{1,40}=[^<>\n]{1,200}|\s{0,8})>""", re.IGNORECASE)
_QUOTES = ("``", '""', "''", "“”", "‘’")
_CODE = re.compile(r"```.*?```|~~~.*?~~~|`[^`\n]+`", re.DOTALL)
_NOTHING_BETWEEN = re.compile(r"[\s.…]*|\s+(?:and|or|/)\s+")
_CALLED_A_TAG = re.compile(r" (?:tags?|elements?|markers?)\b")
_TYPE_NAME = re.compile(r"(?:[A-Z]\w*|::)\Z")


def without_private(text: str) -> str:
    """Return the text with its private spans left out."""
    return leave_out(text, private_spans(text))


def private_spans(text: str) -> list[Span]:
    """Return where the private text is, tags included, in order and without overlaps.

    A tag that is never closed hides the rest of the text, unless it is only code, or talk about the tag.
    """
    spans: list[Span] = []
    unclosed: list[re.Match[str]] = []
    for tag in _TAG.finditer(text):
        if _is_quoted(text, tag):
            continue
        if not tag["closing"]:
            unclosed.append(tag)
        elif unclosed:
            opening = unclosed.pop()
            if not _NOTHING_BETWEEN.fullmatch(text, opening.end(), tag.start()):
                spans.append((opening.start(), tag.end()))
    if unclosed:
        spans.extend(_unclosed_spans(text, unclosed))
    return _merged(spans)


def leave_out(text: str, spans: Sequence[Span]) -> str:
    """Cut the spans out of the text, with one space where words would otherwise meet or stand two apart."""
    if not spans:
        return text
    starts = [0, *(end for _, end in spans)]
    ends = [*(start for start, _ in spans), len(text)]
    kept: list[str] = []
    for start, end in zip(starts, ends, strict=True):
        piece = text[start:end]
        before = kept[-1][-1] if kept else "\n"
        if start > 0 and before.isspace():
            piece = piece.removeprefix(" ")
        elif before.isalnum() and piece[:1].isalnum():
            piece = " " + piece
        if piece:
            kept.append(piece)
    return "".join(kept)


def _is_quoted(text: str, tag: re.Match[str]) -> bool:
    return text[tag.start() - 1 : tag.start()] + text[tag.end() : tag.end() + 1] in _QUOTES


def _unclosed_spans(text: str, tags: list[re.Match[str]]) -> Iterator[Span]:
    code = [match.span() for match in _CODE.finditer(text)]
    for tag in tags:
        if _CALLED_A_TAG.match(text, tag.end()) or _is_type_argument(text, tag):
            continue
        place = bisect_right(code, (tag.start(), 0)) - 1
        if place < 0 or code[place][1] <= tag.start():
            yield tag.start(), len(text)
            return
        starts_line = text[tag.start() - 1] == "\n"
        if starts_line or text[tag.end()].isalnum():
            yield tag.start(), code[place][1]


def _is_type_argument(text: str, tag: re.Match[str]) -> bool:
    """Say whether the tag is part of a generic type, such as `Key<Private>`."""
    before = text[max(tag.start() - 64, 0) : tag.start()]
    if text[tag.end() : tag.end() + 1].isalnum():
        return False
    return bool(_TYPE_NAME.search(before)) or (tag[0] == "<Private>" and before[-1:].isalnum())


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged
