"""PDF, Word, Excel, PowerPoint and Outlook files, through markitdown, which is an optional extra."""

import io
import re
import warnings
from collections.abc import Iterator

from erstwhile.files.readers.decoding import clean
from erstwhile.files.readers.documents.outline import document
from erstwhile.files.readers.documents.tables import labelled
from erstwhile.files.readers.file import MAX_DOCUMENT_BYTES, File
from erstwhile.files.readers.folder import Folder
from erstwhile.model.errors import Refused
from erstwhile.model.imports import Part, SourceText
from erstwhile.model.text.passages import sections

NAME = "PDF, Word, Excel, PowerPoint and Outlook"

_PDF = b"%PDF-"
_COMPOUND = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_OUTLOOK = "__substg1.0_".encode("utf-16-le")
_MAIN_FILES = {
    "word/document.xml": ("Word", "DocxConverter"),
    "xl/workbook.xml": ("Excel", "XlsxConverter"),
    "ppt/presentation.xml": ("PowerPoint", "PptxConverter"),
}
_SLIDE = re.compile(r"<!-- Slide number: \d+ -->")
_PICTURE = re.compile(r"!\[[^\[\]]*+\]\([^()]*+\)")
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_ESCAPE = re.compile(r"\\([|_*\\])")
_NO_VALUE = re.compile(r"NaN|NaT|Unnamed: \d+")


def recognises(file: File) -> bool:
    return file.head_bytes.lstrip().startswith((_PDF, _COMPOUND))


def read(file: File) -> Iterator[SourceText]:
    content = file.content()
    if not content.startswith(_COMPOUND):
        pages = _to_markdown(file, "PDF", "PdfConverter", content)
        # The converter marks no pages in a PDF that has forms or tables.
        parts = _numbered("page", pages.split("\f")) if "\f" in pages else [Part(pages)]
        yield _with_text(file, "PDF", parts)
    elif _OUTLOOK in content:
        mail = _to_markdown(file, "Outlook mail", "OutlookMsgConverter", content)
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
    kind, converter = next(found for path, found in _MAIN_FILES.items() if folder.file(path))
    text = _PICTURE.sub("", _to_markdown(file, kind, converter, file.content()))
    parts = _numbered("slide", _SLIDE.split(text)[1:]) if kind == "PowerPoint" else sections(text)
    if kind == "Excel":
        parts = [Part(labelled(_rows(sheet.text)), sheet.locator) for sheet in parts]
    yield _with_text(file, kind, parts)


def _to_markdown(file: File, kind: str, converter: str, content: bytes) -> str:
    """Call one converter on bytes. markitdown's own entry point could also fetch addresses and load plugins."""
    missing = Refused(
        f"Can't import {file.name}: reading {kind} needs the markitdown extra. "
        'Run `pip install ".[markitdown]"` in your clone of Erstwhile.'
    )
    with warnings.catch_warnings(action="ignore"):
        try:
            from markitdown import MissingDependencyException, StreamInfo, converters
        except ImportError as error:
            raise missing from error
        try:
            result = getattr(converters, converter)().convert(io.BytesIO(content), StreamInfo(charset="utf-8"))
        except MissingDependencyException as error:
            raise missing from error
        except Exception as error:  # each format's library has errors of its own
            raise Refused(
                f"Can't import {file.name} as {kind}: it is damaged, too complex or has a password "
                f"({type(error).__name__}). Save a new copy without a password."
            ) from error
    return clean(result.markdown)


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


def _rows(table: str) -> list[list[str]]:
    """Return the cells of a Markdown table, without its second line, which is only a rule."""
    lines = [line for line in table.split("\n") if line.startswith("|")]
    return [[_value(cell.strip()) for cell in _CELL_BORDER.split(line)[1:-1]] for line in lines[:1] + lines[2:]]


def _value(cell: str) -> str:
    return "" if _NO_VALUE.fullmatch(cell) else _ESCAPE.sub(r"\1", cell)


def _numbered(unit: str, texts: list[str]) -> list[Part]:
    return [Part(text.strip() + "\n\n", f"{unit} {number}") for number, text in enumerate(texts, 1)]


def _with_text(file: File, kind: str, parts: list[Part]) -> SourceText:
    """Return the document of the parts that have text, or refuse a file that has none."""
    parts = [part for part in parts if part.text.strip()]
    if not parts:
        raise Refused(
            f"Can't import {file.name}: this {kind} file has no text. If it is scanned, run it through OCR first."
        )
    return document(file, parts)
