"""The text of a PDF's pages, through pdfminer, which comes with the markitdown extra. Import this module lazily.

markitdown's own converter takes two columns of prose for a table, glues their words together and drops the pages.
"""

import io
import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pdfminer.converter import PDFPageAggregator
from pdfminer.layout import LAParams, LTContainer, LTTextBox, LTTextBoxVertical, LTTextLine, LTTextLineHorizontal
from pdfminer.pdfdocument import PDFEncryptionError
from pdfminer.pdfinterp import PDFPageInterpreter, PDFResourceManager
from pdfminer.pdfpage import PDFPage

from erstwhile.files.readers.decoding import clean
from erstwhile.files.readers.documents.html import without_break_hints
from erstwhile.model.errors import Refused

MAX_PAGE_CHARACTERS = 100_000
MAX_CHARACTERS = 5_000_000

_UNKNOWN = "\ufffd"
_UNREADABLE = re.compile(r"[\x01-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")
_LIGATURE = re.compile(r"[\ufb00-\ufdff\ufe70-\ufefc]")
_BROKEN_WORD = re.compile(r"\b([^\W\d_]++)([-\xad])\n([^\W\d_]++)")
_WORD = re.compile(r"[\w-]+")
_LONGEST_CELL = 30  # bytes, so that a narrow column of Chinese is still prose

logging.getLogger("pdfminer").setLevel(logging.ERROR)  # it warns of each flaw that it gets past


@dataclass(frozen=True)
class Pages:
    """The text of each page, which is empty where there is none to read, and what was left out."""

    texts: list[str]
    skipped: dict[str, int]


class _Layout(PDFPageAggregator):
    """Lays out pages, and refuses too many characters before it holds them all."""

    def __init__(self, resources: PDFResourceManager, name: str) -> None:
        super().__init__(resources, laparams=LAParams(all_texts=True, detect_vertical=True))
        self._name = name
        self._total = 0
        self._on_page: Counter[int] = Counter()

    def render_char(self, *args: Any, **kwargs: Any) -> float:
        self._total += 1
        self._on_page[self.pageno] += 1
        if self._total > MAX_CHARACTERS or self._on_page[self.pageno] > MAX_PAGE_CHARACTERS:
            raise Refused(
                f"{self._name} is over the limit of {MAX_CHARACTERS:,} characters, "
                f"or {MAX_PAGE_CHARACTERS:,} on a page. Split it."
            )
        return super().render_char(*args, **kwargs)

    def handle_undefined_char(self, *_: Any, **__: Any) -> str:
        return _UNKNOWN


def pages(content: bytes, name: str) -> Pages:
    """Return a PDF's pages. `name` is the file's, for a refusal."""
    try:
        drawn = list(_drawn_pages(content, name))
    except PDFEncryptionError as error:
        raise Refused(f"Can't import {name}: it is locked by a password. Save a copy without one.") from error
    words = {word for text in drawn for word in _WORD.findall(text.lower())}
    texts = []
    skipped: Counter[str] = Counter()
    for text in drawn:
        if len(_UNREADABLE.findall(text)) > len("".join(text.split())) / 3:
            skipped["PDF pages whose fonts don't say which letters they draw"] += 1
            text = ""
        elif not text.strip():
            skipped["PDF pages without text, such as scans"] += 1
        text = _BROKEN_WORD.sub(lambda broken: _joined(broken, words), text)
        texts.append(without_break_hints(_UNREADABLE.sub(_UNKNOWN, text)))
    return Pages(texts, dict(skipped))


def _drawn_pages(content: bytes, name: str) -> Iterator[str]:
    resources = PDFResourceManager()
    layout = _Layout(resources, name)
    interpreter = PDFPageInterpreter(resources, layout)
    for page in PDFPage.get_pages(io.BytesIO(content)):
        interpreter.process_page(page)
        text = clean(_page_text(list(_boxes(layout.get_result()))))
        yield _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)


def _boxes(container: LTContainer[Any]) -> Iterator[LTTextBox]:
    for item in container:
        if isinstance(item, LTTextBox):
            yield item
        elif isinstance(item, LTContainer):
            yield from _boxes(item)


def _page_text(boxes: list[LTTextBox]) -> str:
    """Return a page paragraph by paragraph or, if it is mostly short pieces as in a table or form, row by row."""
    if _is_one_vertical_tier(boxes):
        boxes = sorted(boxes, key=lambda box: -box.x1)
    lines = [line for box in boxes for line in box]
    in_cells = sum(len(line) for line in lines if _could_be_cell(line))
    if in_cells <= sum(map(len, lines)) / 3:
        return "\n\n".join("\n".join(map(_line_text, box)) for box in boxes)
    rows: list[list[LTTextLine]] = []
    for line in sorted(lines, key=lambda line: -line.y0):
        if rows and rows[-1][0].y0 - line.y0 < line.height / 2:
            rows[-1].append(line)
        else:
            rows.append([line])
    return "\n".join(" | ".join(map(_line_text, sorted(row, key=lambda line: line.x0))) for row in rows)


def _is_one_vertical_tier(boxes: list[LTTextBox]) -> bool:
    """Return whether the lines run down the whole page, as in a Japanese book, which is read from the right."""
    vertical = [box for box in boxes if isinstance(box, LTTextBoxVertical)]
    if len(vertical) <= len(boxes) / 2:
        return False
    extent = max(box.y1 for box in vertical) - min(box.y0 for box in vertical)
    return max(box.height for box in vertical) > extent / 2


def _could_be_cell(line: LTTextLine) -> bool:
    text = line.get_text()
    return isinstance(line, LTTextLineHorizontal) and len(text.encode(errors="replace")) <= _LONGEST_CELL


def _line_text(line: LTTextLine) -> str:
    """Return a line in reading order. Hebrew and Arabic are mostly drawn from the left, so from their last letter."""
    text = " ".join(line.get_text().split())
    if text.isascii() or not isinstance(line, LTTextLineHorizontal):
        return text
    glyphs = [glyph.get_text() for glyph in line]
    directions = "".join(map(_direction, glyphs))
    if directions.count("R") <= directions.count("L"):
        return text
    for run in re.finditer(r"[LN](?:[^R]*[LN])?", directions):  # these keep their order
        glyphs[run.start() : run.end()] = reversed(glyphs[run.start() : run.end()])
    return " ".join("".join(reversed(glyphs)).split())


def _direction(glyph: str) -> str:
    """Return "R" or "L" for a letter by the side on which its script begins, "N" for a digit, and otherwise " "."""
    kind = unicodedata.bidirectional(glyph[0]) if glyph else ""
    return {"R": "R", "AL": "R", "L": "L", "EN": "N", "AN": "N"}.get(kind, " ")


def _joined(broken: re.Match[str], words: set[str]) -> str:
    """Return a word that a line's end divided. It keeps its hyphen if the document suggests a compound."""
    start, hyphen, end = broken.groups()
    is_compound = end[0].isupper() or f"{start}-{end}".lower() in words
    if hyphen == "-" and is_compound and (start + end).lower() not in words:
        return f"{start}-{end}"
    return start + end
