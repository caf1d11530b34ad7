"""PDF, Word, Excel, PowerPoint and Outlook files, through the optional markitdown extra."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime, time
from importlib import import_module
from typing import Any

from erstwhile.files.readers.decoding import clean
from erstwhile.files.readers.documents.html import without_break_hints
from erstwhile.files.readers.documents.outline import document
from erstwhile.files.readers.documents.tables import labelled
from erstwhile.files.readers.file import MAX_DOCUMENT_BYTES, File
from erstwhile.files.readers.folder import Folder
from erstwhile.model.errors import Refused
from erstwhile.model.imports import Part, SourceText
from erstwhile.model.text.passages import sections

NAME = "PDF, Word, Excel, PowerPoint and Outlook"

MAX_SHEET_CELLS = 5_000_000

_PDF = b"%PDF-"
_COMPOUND = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_OUTLOOK = "__substg1.0_".encode("utf-16-le")
_WORD_BODY = "word/document.xml"
_MAIN_FILES = {_WORD_BODY: "Word", "xl/workbook.xml": "Excel", "ppt/presentation.xml": "PowerPoint"}
_SLIDE = re.compile(r"<!-- Slide number: \d+ -->")
_PICTURE = re.compile(r"!\[[^\[\]]*+\]\([^()]*+\)")
_NOTE_LINK = re.compile(r"\[\[(\d++)\]\]\(#(?:foot|end)note-\d++\)")
_BACK_LINK = re.compile(r" ?\[↑\]\(#(?:foot|end)note-ref-\d++\)")
_ESCAPE = re.compile(r"\\([_*])")
_RUBY = re.compile(rb"<w:rt>.*?(?:</w:rt>|\Z)|</?w:ruby(?:Base)?>", re.DOTALL)


def recognises(file: File) -> bool:
    return file.head_bytes.lstrip().startswith((_PDF, _COMPOUND))


def read(file: File) -> Iterator[SourceText]:
    content = file.content()
    if not content.startswith(_COMPOUND):
        with _converting(file, "PDF"):
            from erstwhile.files.readers.documents import pdf

            pages = pdf.pages(content, file.name)
        yield replace(_with_text(file, "PDF", _numbered("page", pages.texts)), skipped=pages.skipped)
    elif _OUTLOOK in content:
        with _converting(file, "Outlook mail"):
            mail = _to_markdown("OutlookMsgConverter", content)
        subject = re.search(r"^\*\*Subject:\*\* (.+)", mail, re.MULTILINE)
        yield document(file, [Part(mail)], subject[1] if subject else "")
    else:
        raise Refused(
            f"Can't import {file.name}: it is an Office file with a password, or from before 2007. "
            "Save it as .docx, .xlsx or .pptx, without a password."
        )


def claims(folder: Folder) -> bool:
    return folder.archive is not None and any(map(folder.file, _MAIN_FILES))


def read_folder(folder: Folder) -> Iterator[SourceText]:
    file = folder.archive or File(folder.path)
    _check_xml(folder)
    kind = next(kind for path, kind in _MAIN_FILES.items() if folder.file(path))
    content = file.content()
    with _converting(file, kind):
        if kind == "Excel":
            parts = _sheets(content, file.name)
        elif kind == "Word":
            parts = sections(_to_markdown("DocxConverter", _without_ruby(content)))
        else:
            parts = _numbered("slide", _SLIDE.split(_to_markdown("PptxConverter", content))[1:])
    yield _with_text(file, kind, parts)


@contextmanager
def _converting(file: File, kind: str) -> Iterator[None]:
    """Turn a missing extra, and whatever its libraries raise, into a refusal."""
    missing = Refused(
        f"Can't import {file.name}: reading {kind} needs the markitdown extra. "
        'Run `pip install ".[markitdown]"` in your clone of Erstwhile.'
    )
    with warnings.catch_warnings(action="ignore"):
        try:
            markitdown = import_module("markitdown")
        except ImportError as error:
            raise missing from error
        try:
            yield
        except Refused:
            raise
        except (ImportError, markitdown.MissingDependencyException) as error:
            raise missing from error
        except Exception as error:  # each format's library has errors of its own
            raise Refused(
                f"Can't import {file.name} as {kind}: it is damaged or too complex ({type(error).__name__}). "
                "Open it and save a new copy."
            ) from error


def _to_markdown(converter: str, content: bytes) -> str:
    """Call one converter on bytes. markitdown's own entry point could also fetch addresses and load plugins."""
    from markitdown import StreamInfo, converters

    result = getattr(converters, converter)().convert(io.BytesIO(content), StreamInfo(charset="utf-8"))
    text = _PICTURE.sub("", without_break_hints(clean(result.markdown)))
    text = _NOTE_LINK.sub(r"[^\1]", _BACK_LINK.sub("", text))
    return _ESCAPE.sub(r"\1", text)


def _without_ruby(content: bytes) -> bytes:
    """Return a Word file in which words with furigana are plain words. The converter would drop them."""
    with zipfile.ZipFile(io.BytesIO(content)) as original:
        body = original.read(_WORD_BODY)
        if b"<w:ruby>" not in body:
            return content
        copy = io.BytesIO()
        with zipfile.ZipFile(copy, "w", zipfile.ZIP_DEFLATED) as plain:
            for name in original.namelist():
                if name == _WORD_BODY:
                    plain.writestr(name, _RUBY.sub(b"", body))
                else:
                    plain.writestr(name, original.read(name) if name.endswith((".xml", ".rels")) else b"")
    return copy.getvalue()


def _sheets(content: bytes, name: str) -> list[Part]:
    """Return a part for each sheet. markitdown's converter would turn "007" into 7, and "NA" into no value."""
    import openpyxl

    parts = []
    cells = 0
    with closing(openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)) as book:
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs state them wrongly
            rows = []
            for row in sheet.iter_rows():
                cells += len(row) or 1
                if cells > MAX_SHEET_CELLS:
                    raise Refused(f"{name} is over the limit of {MAX_SHEET_CELLS:,} cells. Split it.")
                if row:
                    rows.append([_shown(cell) for cell in row])
            parts.append(Part(clean(labelled(rows)), sheet.title))
    return parts


def _shown(cell: Any) -> str:
    """Return a cell's value as text, with Excel's 15 digits."""
    value = cell.value
    if isinstance(value, datetime) and value.time() == time.min:
        return value.date().isoformat()
    if isinstance(value, int | float) and not isinstance(value, bool):
        if cell.number_format.endswith("%"):
            return f"{value * 100:.15g}%"
        if set(cell.number_format) == {"0"}:  # as for a postal code
            return f"{value:0{len(cell.number_format)}.15g}"
        return f"{value:.15g}"
    return "" if value is None else str(value)


def _check_xml(folder: Folder) -> None:
    """Refuse XML that is too large or declares entities: the converters hold it all, and some expand those."""
    if not folder.members:
        return
    size = 0
    for member in folder.members.under(folder.path):
        if member.suffix == ".svg" or not (member.suffix == ".xml" or (member.head or "").lstrip().startswith("<")):
            continue
        size += member.size
        if size > MAX_DOCUMENT_BYTES:
            raise Refused(f"{folder.name} expands past the limit of {MAX_DOCUMENT_BYTES // 10**6} MB. Split it.")
        if "<!ENTITY" in member.text():
            raise Refused(
                f"Can't import {folder.name}: it declares XML entities, which can hide any size. Save it again."
            )


def _numbered(unit: str, texts: list[str]) -> list[Part]:
    return [Part(text.strip() + "\n\n", f"{unit} {number}") for number, text in enumerate(texts, 1)]


def _with_text(file: File, kind: str, parts: list[Part]) -> SourceText:
    """Return the document of the parts that have text, or refuse a file that has none."""
    parts = [part for part in parts if part.text.strip()]
    if not parts:
        raise Refused(
            f"Can't import {file.name}: this {kind} file has no text that can be read. "
            "If it shows some, as a scan does, run it through OCR first."
        )
    return document(file, parts)
