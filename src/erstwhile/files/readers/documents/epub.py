"""EPUB books, packed or unpacked, in reading order and cited by the titles of their table of contents."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any
from urllib.parse import unquote

from erstwhile.files.readers.documents import html
from erstwhile.files.readers.documents.outline import document
from erstwhile.files.readers.file import MAX_DOCUMENT_BYTES, File
from erstwhile.files.readers.folder import Folder
from erstwhile.model.errors import Refused
from erstwhile.model.imports import Part, SourceText
from erstwhile.model.text.passages import label

NAME = "EPUB"

_CONTAINER = "META-INF/container.xml"
_LARGEST_INDEX = 10_000_000
# Books without DRM scramble their fonts by these two methods.
_FONT_SCRAMBLING = ("http://www.idpf.org/2008/embedding", "http://ns.adobe.com/pdf/enc#RC")

Contents = dict[tuple[str, str], str]  # a title for each file and anchor


def claims(folder: Folder) -> bool:
    return folder.file(_CONTAINER) is not None


def read_folder(folder: Folder) -> Iterator[SourceText]:
    _refuse_drm(folder)
    path = next((root.get("full-path", "") for root in _xml(folder, _CONTAINER).iter("{*}rootfile")), "")
    package = _xml(folder, path)
    items = {item.get("id"): item for item in package.iter("{*}item")}
    spine = (items[ref.get("idref")] for ref in package.iter("{*}itemref") if ref.get("idref") in items)
    pages = [_target(path, item.get("href"))[0] for item in spine if not _is_contents(item)]
    lines = _lines(folder, list(dict.fromkeys(pages)), _contents(folder, path, list(items.values())))
    parts = []
    for chapter, group in groupby(lines, key=lambda line: line[0]):
        parts.append(Part("".join(text for _, text in group), chapter))
    if not parts:
        raise Refused(f"Can't import {folder.name}: the book has only pictures. Run it through OCR first.")
    title = next(map(_text, package.iter("{*}title")), "")
    authors = ", ".join(filter(None, map(_text, package.iter("{*}creator"))))
    at = _member(folder, path).modified_at if folder.archive is None else folder.archive.modified_at
    yield replace(document(File(folder.path), parts, title, at, authors), type="book")


def _refuse_drm(folder: Folder) -> None:
    if folder.file("META-INF/encryption.xml"):
        methods = _xml(folder, "META-INF/encryption.xml").iter("{*}EncryptionMethod")
        if any(method.get("Algorithm") not in _FONT_SCRAMBLING for method in methods):
            raise Refused(f"Can't import {folder.name}: the book is locked by DRM. Get a copy without DRM.")


def _lines(folder: Folder, pages: list[str], contents: Contents) -> Iterator[tuple[str, str]]:
    """Yield each paragraph with its chapter. A file that the contents leave out continues the chapter before it."""
    chapter = ""
    size = 0
    for page in pages:
        file = _member(folder, page)
        size += file.size
        if size > MAX_DOCUMENT_BYTES:
            raise Refused(f"{folder.name} has text over the limit of {MAX_DOCUMENT_BYTES // 10**6} MB. Split it.")
        if file.head is None and b"<html" not in file.head_bytes:  # a picture may be a page of its own
            continue
        blocks = html.parse(file.text(), file.name).blocks
        chapter = contents.get((page, ""), chapter)
        if not contents:
            chapter = next((label(block.text) for block in blocks if block.level), chapter)
        for block in blocks:
            for anchor in block.anchors:
                chapter = contents.get((page, anchor), chapter)
            yield chapter, block.text + "\n\n"


def _contents(folder: Folder, package: str, items: list[Any]) -> Contents:
    """Return the table of contents, from EPUB 3's navigation page or else from EPUB 2's NCX file."""
    older = (item for item in items if item.get("media-type") == "application/x-dtbncx+xml")
    for item in [*filter(_is_contents, items), *older][:2]:
        path = _target(package, item.get("href"))[0]
        if not folder.file(path):
            continue
        found = {_target(path, link): title for link, title in _entries(_xml(folder, path))}
        if found:
            return found
    return {}


def _entries(root: Any) -> Iterator[tuple[str, str]]:
    """Yield each link of a table of contents, with the path of titles down to it."""
    lists = sorted(root.iter("{*}nav"), key=lambda nav: "toc" not in nav.attrib.values()) or root.findall("{*}navMap")
    if not lists:
        return
    titles: dict[Any, str] = {}
    for entry in lists[0].iter("{*}li", "{*}navPoint"):
        name = next(entry.iterchildren("{*}a", "{*}span", "{*}navLabel"), None)
        if name is None:
            continue
        above = titles.get(next(entry.iterancestors("{*}li", "{*}navPoint"), None), "")
        titles[entry] = " > ".join(filter(None, [*above.split(" > ")[-3:], label(_text(name))]))
        link = name.get("href") or next((content.get("src") for content in entry.iterchildren("{*}content")), None)
        if link:
            yield link, titles[entry]


def _is_contents(item: Any) -> bool:
    return "nav" in item.get("properties", "").split()


def _target(source: str, link: str | None) -> tuple[str, str]:
    """Return the file and the anchor that a link in `source` leads to."""
    path, _, anchor = (link or "").partition("#")
    return posixpath.normpath(posixpath.join(posixpath.dirname(source), unquote(path))), unquote(anchor)


def _text(element: Any) -> str:
    text = html.without_break_hints("".join(element.itertext()))
    return " ".join(text.replace("&nbsp;", " ").split())


def _member(folder: Folder, path: str) -> File:
    file = folder.file(path)
    if file:
        return file
    raise Refused(f'Can\'t import {folder.name}: the book lacks its file "{label(path)}". Get a new copy.')


def _xml(folder: Folder, path: str) -> Any:
    from lxml import etree

    file = _member(folder, path)
    text = file.text() if file.size <= _LARGEST_INDEX else ""
    if "<!ENTITY" in text:
        raise Refused(f"Can't import {folder.name}: it declares XML entities, which can hide any size. Save it again.")
    parser = etree.XMLParser(resolve_entities=False, no_network=True, recover=True, encoding="utf-8")
    root = etree.fromstring(text.strip().encode() or b" ", parser) if "<" in text else None
    if root is None:
        raise Refused(f'Can\'t import {folder.name}: its file "{label(path)}" is damaged or huge. Get a new copy.')
    etree.strip_elements(root, *(f"{{*}}{tag}" for tag in html.READINGS), with_tail=False)
    return root
