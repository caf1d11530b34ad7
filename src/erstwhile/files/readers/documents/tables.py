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
    """Return a line for each row, with each value after its column's name, so that any passage stands alone."""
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
    return next((index for index, count in enumerate(filled) if count > max(1, usual / 2)), len(rows))


def _delimiter(text: str) -> str:
    """Return the delimiter that divides the most lines alike."""

    def evenness(delimiter: str) -> tuple[int, int]:
        widths = Counter(map(len, csv.reader(io.StringIO(text[:16_000]), delimiter=delimiter)))
        return max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))

    return max(",;\t|", key=evenness)
