"""Saved web pages, as the text that a person sees. HTML is parsed in one pass, with no tree and no fetching."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from erstwhile.files.readers.decoding import clean
from erstwhile.files.readers.documents.outline import Block, by_heading, document, written_at
from erstwhile.files.readers.file import File
from erstwhile.model.errors import Refused
from erstwhile.model.imports import SourceText
from erstwhile.model.text.passages import label
from erstwhile.model.text.private import without_private

NAME = "HTML"

MAX_DEPTH = 1000
_FEED_BYTES = 1 << 14

_UNSEEN = re.compile("script|style|noscript|template|nav|iframe|svg|canvas|select|button|noembed|noframes|title")
READINGS = ("rt", "rtc", "rp")  # what ruby sets above a word, such as furigana
_PAGE_NUMBER_CLASSES = frozenset({".pagenum", ".pageno"})
_NOTE_MARK = re.compile(r"[\[(]?(?:\d{1,4}|[a-z]|[*†‡§]{1,3})[\])]?")
_EXPONENT = re.compile(r"[-−+]?\d")
_BREAK_HINTS = re.compile(r"[\xad\u200b\u2060\ufeff]")
_BLOCK = re.compile(
    "address|article|aside|blockquote|body|caption|d[dlt]|details|div|fieldset|figcaption|figure|footer|form|h[1-6]"
    "|header|hr|li|main|[ou]l|p|pre|section|summary|table|tr"
)
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_ROLES = frozenset({"navigation", "menu", "menubar", "search", "doc-toc", "doc-pagebreak"})
_HIDING = re.compile(
    r"(?:^|;)\s*+(?:display\s*+:\s*+none|visibility\s*+:\s*+(?:hidden|collapse)|color\s*+:\s*+transparent"
    r"|(?:opacity|font-size)\s*+:\s*+0++(?:\.0++)?+(?![.\d])|(?:left|top|text-indent)\s*+:\s*+-\d{4})",
    re.I,
)
_STYLE = re.compile(r"<style\b([^<>]*+)>([^<]*+)", re.I)
_CSS_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
_PAGE = re.compile(r"(?>\s++|<!--.*?-->|<\?xml[^>]*+>)*+<(?:!doctype\s++html|html|head|body)[\s>]", re.I | re.DOTALL)
_FRAGMENT = re.compile(r"\s*+<(?:div|p|h1|article|section|main|table|meta|title)[\s>]", re.I)
_TAG = re.compile(r"<[a-zA-Z][^<>]*+>")


@dataclass
class Page:
    """A page's title, its meta tags, and its visible paragraphs and headings."""

    title: str = ""
    meta: dict[str, str] = field(default_factory=dict)
    blocks: list[Block] = field(default_factory=list)


def parse(html: str, name: str) -> Page:
    """Return what a person would see of the HTML. `name` is the file's, for a refusal."""
    from lxml import etree

    html = without_private(html)  # the parser would drop the tags and keep their text
    sheets = (css for attributes, css in _STYLE.findall(html) if "print" not in attributes)
    builder = _PageBuilder(name, {selector for css in sheets for selector in _hidden_by(css)})
    parser = etree.HTMLParser(target=builder, encoding="utf-8", no_network=True, huge_tree=True)
    data = html.encode()
    for start in range(0, len(data), _FEED_BYTES):  # in pieces, so that a refusal ends the parsing
        parser.feed(data[start : start + _FEED_BYTES])
    return parser.close() if data else Page()


def without_break_hints(text: str) -> str:
    """Return the text without soft hyphens and the like, which nobody sees and which would divide a word."""
    return _BREAK_HINTS.sub("", text)


def recognises(file: File) -> bool:
    """Return whether the file is HTML. Markdown may begin with a tag too, so a fragment's suffix counts."""
    head = file.head or ""
    if file.suffix in (".html", ".htm", ".xhtml"):
        return bool(_TAG.search(head)) and "\0" not in head
    return bool(_PAGE.match(head) or (not file.suffix and _FRAGMENT.match(head) and head.rstrip().endswith(">")))


def read(file: File) -> Iterator[SourceText]:
    page = parse(file.text(), file.name)
    if not page.blocks:
        raise Refused(f"Can't import {file.name}: the page has no visible text. Save it from a browser once it shows.")
    title = page.title.strip() or next((label(block.text) for block in page.blocks if block.level == 1), "")
    at = written_at(page.meta.get("article:published_time") or page.meta.get("date", ""))
    yield document(file, by_heading(page.blocks), title, at, page.meta.get("author", ""))


def _hidden_by(css: str) -> set[str]:
    """Return the selectors of rules that always hide, and not only under a condition such as `@media print`."""
    hidden: set[str] = set()
    opened: list[str] = []
    pieces = re.split(r"([{}])", _CSS_COMMENT.sub("", css))
    for text, brace in zip(pieces[::2], pieces[1::2], strict=False):
        if brace == "{":
            opened.append(text.rpartition(";")[2])
        elif opened:
            selectors = opened.pop()
            if not opened and _HIDING.search(text):
                hidden.update(map(str.strip, selectors.split(",")))
    return hidden


@dataclass
class _Mark:
    """An open superscript or link within the book or page, which may turn out to be the mark of a footnote."""

    depth: int
    start: int  # where its text begins among the paragraph's pieces
    is_raised: bool = False
    is_link: bool = False
    is_note: bool = False

    def shown(self, text: str, before: str) -> str:
        """Return the text so that it can't be taken for the end of the word or number `before` it."""
        if not before.strip():  # a footnote begins with its own mark
            return f"{text} " if _NOTE_MARK.fullmatch(text) and (self.is_raised or self.is_note) else text
        if _NOTE_MARK.fullmatch(text.strip()) and (self.is_note or (self.is_raised and self.is_link)):
            return " " if text[-1].isspace() else ""
        if _EXPONENT.match(text) and before[-1].isalnum() and (self.is_raised or before[-1].isascii()):
            return f"^{text}"
        return text


class _PageBuilder:
    """Builds a `Page` from the parser's events."""

    def __init__(self, name: str, hidden: set[str]) -> None:
        self._name = name
        self._hidden = hidden
        self._page = Page()
        self._open: list[str] = []
        self._unseen_from = 0  # the depth of the outermost open element that is hidden
        self._level = 0  # of the open heading
        self._preformatted = 0  # how many `pre` elements are open
        self._text: list[str] = []
        self._title: list[str] = []
        self._anchors: list[str] = []
        self._mark: _Mark | None = None

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self._open.append(tag)
        if len(self._open) > MAX_DEPTH:
            raise Refused(f"Can't import {self._name}: it nests deeper than {MAX_DEPTH:,} elements. Save it as text.")
        if tag == "meta":
            key = attributes.get("name") or attributes.get("property") or ""
            self._page.meta.setdefault(key.lower(), clean(attributes.get("content") or ""))
        if tag == "rb" and self._unseen_from and self._open[self._unseen_from - 1] in READINGS:
            self._unseen_from = 0  # a reading needs no end tag
        if not self._unseen_from and self._is_unseen(tag, attributes):
            self._unseen_from = len(self._open)
        if not self._unseen_from:
            self._lay_out(tag)
            self._open_mark(tag, attributes)
        anchor = attributes.get("id")
        if not anchor and tag == "a":
            anchor = attributes.get("name")
        if anchor:
            self._anchors.append(anchor)

    def end(self, tag: str) -> None:
        if self._mark and self._mark.depth == len(self._open):
            self._close_mark(self._mark)
        if not self._unseen_from and _BLOCK.fullmatch(tag):
            self._flush()
            if tag in _HEADINGS:
                self._level = 0
            elif tag == "pre":
                self._preformatted -= 1
        if self._unseen_from == len(self._open):
            self._unseen_from = 0
        del self._open[-1:]

    def data(self, text: str) -> None:
        if not self._unseen_from:
            self._text.append(text if self._preformatted else text.replace("\n", " "))
        elif self._open[-2:] == ["head", "title"]:
            self._title.append(clean(text))

    def close(self) -> Page:
        self._flush()
        self._page.title = without_break_hints("".join(self._title))
        return self._page

    def _lay_out(self, tag: str) -> None:
        if _BLOCK.fullmatch(tag):
            self._flush()
            self._level = _HEADINGS.get(tag, self._level)
            if tag == "pre":
                self._preformatted += 1
        elif tag in ("br", "td", "th"):
            self._text.append("\n" if tag == "br" else " | ")

    def _open_mark(self, tag: str, attributes: Mapping[str, str]) -> None:
        is_link = tag == "a" and "#" in attributes.get("href", "")
        is_note = "noteref" in attributes.get("epub:type", "") or attributes.get("role") == "doc-noteref"
        if tag == "sup" or is_link or is_note:
            self._mark = self._mark or _Mark(len(self._open), len(self._text))
            self._mark.is_raised |= tag == "sup"
            self._mark.is_link |= is_link
            self._mark.is_note |= is_note

    def _close_mark(self, mark: _Mark) -> None:
        self._mark = None
        before = "".join(self._text[max(mark.start - 3, 0) : mark.start])
        text = mark.shown("".join(self._text[mark.start :]), before)
        self._text[mark.start :] = [text] if text else []

    def _is_unseen(self, tag: str, attributes: Mapping[str, str]) -> bool:
        names = [f".{name}" for name in attributes.get("class", "").split()] + [f"#{attributes.get('id', '')}"]
        return bool(
            _UNSEEN.fullmatch(tag)
            or tag in READINGS
            or "pagebreak" in attributes.get("epub:type", "").split()
            or (tag in ("span", "a") and not _PAGE_NUMBER_CLASSES.isdisjoint(names))
            or "hidden" in attributes
            or (tag == "dialog" and "open" not in attributes)
            or attributes.get("aria-hidden") == "true"
            or attributes.get("role") in _ROLES
            or _HIDING.search(attributes.get("style", ""))
            or any(name in self._hidden or tag + name in self._hidden for name in names)
        )

    def _flush(self) -> None:
        text = without_break_hints(clean("".join(self._text)))
        self._text.clear()
        self._mark = None
        if not self._preformatted:
            text = "\n".join(" ".join(line.split()) for line in text.split("\n")).strip().removeprefix("| ")
        if text.strip(" |\n\t"):
            self._page.blocks.append(Block(text.strip("\n"), self._level, tuple(self._anchors)))
            self._anchors.clear()
