"""XML of any vocabulary, as its text under the names of its elements. No entity is expanded, and nothing is fetched."""

import re
from collections.abc import Iterator
from html import escape
from html.entities import html5
from itertools import groupby
from typing import Any

from erstwhile.files.readers.decoding import clean
from erstwhile.files.readers.documents import html
from erstwhile.files.readers.documents.outline import document
from erstwhile.files.readers.file import File
from erstwhile.model.errors import Refused
from erstwhile.model.imports import Part, SourceText
from erstwhile.model.text.passages import label
from erstwhile.model.text.private import without_private

NAME = "XML"

MAX_BYTES = 20_000_000
MAX_DEPTH = 100

_SUFFIXES = (".xml", ".rss", ".atom", ".opml", ".dbk", ".docbook", ".dita", ".tei", ".fb2")
_ROOT = re.compile(r"(?>\s++|<!--.*?-->|<[?!](?:[^<>\[]|\[[^\]]*+\])*+>)*+<(?:[\w.-]++:)?([\w.-]++)", re.DOTALL)
# The root elements of what build tools, test runners, editors and the makers of apps write.
_TOOL_ROOTS = re.compile(
    r"project|module|component|manifest|resources|configuration|settings|packages?|assembly|beans|web-app|ruleset"
    r"|testsuites?|coverage|checkstyle|lint|issues|svg|vector|selector|shape|menu|plist|urlset|sitemapindex"
    r"|ivy-module|metadata|schema|stylesheet|\w*Layout|\w+View",
    re.I,
)
_TOOL_NAMESPACES = ("schemas.android.com", "schemas.openxmlformats.org", "opendocument:xmlns")
_PACKAGE_MARKS = ("mimetype", "[Content_Types].xml", "META-INF/MANIFEST.MF")
_REFERENCE = re.compile(r"<!\[CDATA\[.*?(?:\]\]>|\Z)|<!--.*?(?:-->|\Z)|&(?!#)([\w.:-]++;)?", re.DOTALL)
_ESCAPED_HTML = re.compile(r"</(?:p|div|a|li|span|b|i|em|strong|code)>|<(?:p|br ?/?)>|<img\s")
_MAY_HOLD_HTML = frozenset({"description", "content", "encoded", "summary", "title"})
_KEYS = ("key", "name")
_PARAGRAPHS = frozenset({"p", "para", "simpara"})
_SET_APART = _PARAGRAPHS | {"br", "entry", "footnote", "item", "l", "lb", "li", "listitem", "note", "td", "title"}
_ENCODED_FILE = re.compile(r"\s*+(?:[A-Za-z0-9+/]{60,}+\s*+){8,}+[A-Za-z0-9+/=]*+\s*+")


def recognises(file: File) -> bool:
    head = (file.head or "").lstrip()
    if file.member and (is_for_tools(file) or _is_in_package(file)):
        return False
    if file.suffix in _SUFFIXES:
        return head.startswith("<")
    return file.suffix in ("", ".txt") and head.startswith(("<?xml", "<rss", "<feed"))


def is_for_tools(file: File) -> bool:
    """Return whether this is XML for a build or an app, which says nothing that a person wants to recall."""
    if file.suffix != ".xml":
        return False
    try:
        head = file.head or ""
    except OSError:  # reading it says what is wrong
        return False
    root = _ROOT.match(head)
    if not root:
        return False
    opening = head[root.end() :].partition(">")[0]
    return bool(_TOOL_ROOTS.fullmatch(root[1])) or any(name in opening for name in _TOOL_NAMESPACES)


def read(file: File) -> Iterator[SourceText]:
    file.content(MAX_BYTES)  # refuses a larger one
    root = _parse(file)
    parts = []
    for locator, lines in groupby(_lines(root, (), file.name), key=lambda line: line[0]):
        text = "".join(line for _, line in lines)
        parts.append(Part(html.without_break_hints(clean(text)), locator))
    yield document(file, parts, _title(root) or _title(root.find("{*}channel")))


def _is_in_package(file: File) -> bool:
    """Return whether an archive's member is a piece of one thing, such as an OpenDocument file."""
    return any(file.beside(folder / mark) for folder in file.path.parents for mark in _PACKAGE_MARKS)


def _parse(file: File) -> Any:
    from lxml import etree

    text = _REFERENCE.sub(_without_entity, without_private(file.text()).lstrip())
    parser = etree.XMLParser(
        resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True, encoding="utf-8"
    )
    try:
        root = etree.fromstring(text.encode(), parser)
    except etree.XMLSyntaxError as error:
        raise Refused(f"Can't import {file.name}: it isn't well-formed XML ({error.msg}). Correct it.") from error
    etree.strip_elements(root, "{*}rt", "{*}rp", with_tail=False)
    return root


def _without_entity(found: re.Match[str]) -> str:
    """Return what stands for a reference: HTML's character of that name, or else the reference as plain text."""
    if found[0].startswith("<"):
        return found[0]
    return escape(html5.get(found[1] or "", found[0]))


def _lines(element: Any, titles: tuple[str, ...], name: str, depth: int = 0) -> Iterator[tuple[str, str]]:
    """Yield an element as indented lines, each with the path of titles above it. `name` is the file's."""
    if depth >= MAX_DEPTH:
        raise Refused(f"Can't import {name}: its XML nests deeper than {MAX_DEPTH}. Flatten it.")
    tag = _name(element.tag)
    has_text = any(text and text.strip() for text in [element.text, *(child.tail for child in element)])
    is_leaf = has_text or not len(element) or tag in _PARAGRAPHS
    title = "" if is_leaf else _title(element)
    if title:
        titles = (*titles[-3:], title)
    locator = " > ".join(titles)
    heading = " " * min(depth, 8) + _heading(element, is_leaf=is_leaf)
    if not is_leaf:
        yield locator, f"{heading}\n"
        for child in element:
            yield from _lines(child, titles, name, depth + 1)
        return
    text = _text(element, name)
    if tag in _PARAGRAPHS and text:
        yield locator, f"{heading}: {text}\n\n" if element.attrib else f"{text}\n\n"
    elif text:
        yield locator, f"{heading}: {text}\n"
    elif tag not in _PARAGRAPHS:
        yield locator, f"{heading}\n"


def _heading(element: Any, *, is_leaf: bool) -> str:
    """Return an element's name and attributes.

    A setting's value comes right after the setting's name, as in "password: ...", so that a secret is known as one.
    """
    tag = _name(element.tag)
    attributes = {_name(key): value for key, value in element.items() if value.strip()}
    key = next((key for key in _KEYS if key in attributes), "")
    previous = element.getprevious()
    setting = ""
    if key and "value" in attributes:
        name = attributes.pop(key)
        attributes = {name: attributes.pop("value")} | attributes
    elif key and is_leaf and (element.text or "").strip():
        setting = attributes.pop(key)
    elif tag in ("value", "string") and previous is not None and _name(previous.tag) in _KEYS:
        setting = label(previous.text or "")
    listed = "; ".join(f"{name}: {value}" for name, value in attributes.items())
    return " ".join(filter(None, [tag, f"({listed})" if listed else "", setting]))


def _text(element: Any, name: str) -> str:
    """Return all the text in an element. Feeds hold theirs as escaped HTML, and an embedded file is left out."""
    text = "".join(_pieces(element))
    tag = _name(element.tag)
    if tag in _MAY_HOLD_HTML and (element.get("type") == "html" or _ESCAPED_HTML.search(text)):
        return "\n\n".join(block.text for block in html.parse(text, name).blocks)
    if _ENCODED_FILE.fullmatch(text):
        return "[an embedded file]"
    if tag in _PARAGRAPHS:
        return " ".join(text.split())
    return text.strip()


def _pieces(element: Any) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        gap = " " if _name(child.tag) in _SET_APART else ""
        yield gap
        yield from _pieces(child)
        if not child.text and not len(child) and child.attrib and _name(child.tag) not in ("pb", "lb", "anchor"):
            yield f"[{' '.join(child.values())}]"  # a link or a cross-reference
        yield gap
        yield child.tail or ""


def _title(element: Any) -> str:
    """Return the title that an element has among its first children, or in DocBook's `info`."""
    if element is None or _name(element.tag).endswith("info"):
        return ""
    for child in element[:10]:
        for title in child[:10] if _name(child.tag).endswith("info") else [child]:
            if _name(title.tag) == "title":
                return label(clean("".join(title.itertext())))
    return ""


def _name(tag: str) -> str:
    """Return a name without its namespace."""
    return tag.rpartition("}")[2]
