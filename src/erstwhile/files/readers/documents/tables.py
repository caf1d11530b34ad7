"""CSV and its relatives, and the rows of any spreadsheet."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, repeat

from erstwhile.files.readers.documents.outline import document
from erstwhile.files.readers.file import File
from erstwhile.model.errors import Refused
from erstwhile.model.imports import Part, SourceText
from erstwhile.model.text.passages import label

NAME = "CSV"

MAX_CELLS = 1_000_000

_SAMPLE_ROWS = 50
_PERIOD = re.compile(r"(?:19|20)\d\d(?:-\d\d){0,2}|\d\d?[/.]\d\d?[/.]\d{2,4}")
_ADDRESS = re.compile(r"[^\s@]++@\S+$|\w++://")
_NO_VALUE = frozenset({"-", "?", "n/a", "na", "nan", "none", "null", "tbd", "unknown"})
# These settle a table that has only words, where shapes say nothing.
_COLUMN_NAMES = re.compile(
    r"(?:(?:first|last|full) ?)?name|address|amount|answer|assignee|author|category|city|comments?|company|country"
    r"|date|decision|definition|department|description|e-?mail|id|item|key|label|location|notes?|owner|phone|price"
    r"|priority|product|project|question|reason|role|status|subject|summary|tags?|task|team|term|text|title|type|url"
    r"|value",
    re.I,
)


def recognises(file: File) -> bool:
    """Return whether the file is a table.

    Prose has commas too, so without a table's suffix the first lines must be many, even and terse.
    """
    if file.head is None or file.suffix not in (".csv", ".tsv", ".dat", ".tab", ""):
        return False
    if file.suffix in (".csv", ".tsv"):
        return not file.head.lstrip().startswith(("{", "[{"))
    lines = file.head.splitlines()[:20]
    widths = {len(row) for row in csv.reader(lines, delimiter=_delimiter(file.head))}
    return len(lines) > 2 and len(widths) == 1 and min(widths) > 2 and not re.search(r", |[{\[]", lines[0])


def read(file: File) -> Iterator[SourceText]:
    text = file.text()
    declared = re.match(r"sep=([,;\t|])\n", text)  # Excel's own way to say it
    if declared:
        text = text[declared.end() :]
    rows: list[list[str]] = []
    width = 0
    try:
        for row in csv.reader(io.StringIO(text), delimiter=declared[1] if declared else _delimiter(text)):
            rows.append(row)
            width = max(width, len(row), 1)
            if len(rows) * width > MAX_CELLS:
                raise Refused(f"{file.name} is over the limit of {MAX_CELLS:,} cells. Split it.")
    except csv.Error as error:
        raise Refused(f"Can't import {file.name}: row {len(rows) + 1} is bad ({error}). Check its quotes.") from error
    table = labelled(rows)
    yield document(file, [Part(table)] if table else [])


def labelled(table: list[list[str]]) -> str:
    """Return a line for each row. Under a header, each value follows its column's name, so any passage stands alone."""
    rows = []
    for row in table:
        cells = [" ".join(cell.split()) for cell in row]
        if any(cells):
            rows.append(cells)
    header = _header_index(rows)
    lines = ["; ".join(filter(None, row)) for row in rows[: header + 1]]
    if header < len(rows):
        names = [f"{label(name)}: " if name else "" for name in rows[header]]
        for row in rows[header + 1 :]:
            named = zip(chain(names, repeat("")), row, strict=False)
            lines.append("; ".join(name + cell for name, cell in named if cell))
    return "".join(line + "\n" for line in lines)


def _header_index(rows: list[list[str]]) -> int:
    """Return the index of the row that names the columns, or the number of rows if none does.

    What stands above the header, such as a title or the names of groups of columns, fills few cells.
    """
    filled = [sum(map(bool, row)) for row in rows[:10]]
    usual = sorted(filled)[(len(filled) - 1) // 2] if filled else 0
    first = next((index for index, count in enumerate(filled) if count > max(1, usual / 2)), None)
    if first is None or not _is_header(rows[first], rows[first + 1 : first + 1 + _SAMPLE_ROWS]):
        return len(rows)
    return first


def _is_header(row: list[str], below: list[list[str]]) -> bool:
    """Return whether the row differs from those below as names do from values. In doubt it is data."""
    columns = []
    for index, top in enumerate(row):
        cells = [other[index] for other in below if index < len(other) and other[index] and other != row]
        if top:
            columns.append((top, cells))
    periods = [top for top, cells in columns if _PERIOD.fullmatch(top) and not any(map(_PERIOD.fullmatch, cells))]
    if len(periods) > 1:  # as in "country, 2023, 2024"
        return True
    known = sum(1 for top, _ in columns if _COLUMN_NAMES.fullmatch(top))
    if known > len(columns) / 2:
        return True
    if any(_is_value(top) for top, _ in columns):
        return False
    unlike = sum(1 for top, cells in columns if _stands_out(top, cells))
    alike = sum(1 for top, cells in columns if top in cells or (_has_digit(top) and _shape(top) in map(_shape, cells)))
    if unlike or alike:
        return unlike > alike
    other_case = sum(1 for top, cells in columns if _differs_in_case(top, cells))
    return known > 1 or other_case > len(columns) / 2


def _stands_out(top: str, cells: list[str]) -> bool:
    """Return whether words stand above a column of numbers, dates, addresses or codes."""
    if _has_digit(top):
        values = sum(map(_is_value, cells))
    else:
        values = sum(1 for cell in cells if _is_value(cell) or (_has_digit(cell) and len(cell.split()) <= 2))
    return values > len(cells) * 0.75 and top.casefold() not in _NO_VALUE


def _differs_in_case(top: str, cells: list[str]) -> bool:
    """Return whether the top is all in small letters or all in capitals and no cell below it is, or the reverse."""
    return any({case(cell) for cell in cells} == {not case(top)} for case in (str.islower, str.isupper))


def _is_value(cell: str) -> bool:
    return bool(_ADDRESS.match(cell)) or (_has_digit(cell) and not any(map(str.isalpha, cell)))


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _shape(cell: str) -> str:
    """Return a cell's pattern of letters and digits, which "B4" and "AC17" share."""
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d_]+", "a", cell))


def _delimiter(text: str) -> str:
    """Return the delimiter that divides the most lines alike."""

    def evenness(delimiter: str) -> tuple[int, int]:
        widths = Counter(map(len, csv.reader(io.StringIO(text[:16_000]), delimiter=delimiter)))
        return max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))

    return max(",;\t|", key=evenness)
