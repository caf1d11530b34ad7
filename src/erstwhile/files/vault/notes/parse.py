"""Turns one of the owner's files into the note that stands for it, with its secrets redacted.

The links and tags in Obsidian's Markdown. Nothing inside code counts.

Which file a link means, as Obsidian decides it.
"""

import io
import posixpath
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from erstwhile.files.readers import file
from erstwhile.files.readers.documents import front_matter
from erstwhile.files.readers.file import HEAD_BYTES, printable
from erstwhile.files.vault import disk
from erstwhile.files.vault.disk import Content
from erstwhile.model import limits
from erstwhile.model.errors import Refused
from erstwhile.model.records import Record
from erstwhile.model.replies import headline
from erstwhile.model.secrets import scrub, scrub_value
from erstwhile.model.text.private import without_private
from erstwhile.model.time.dates import parse_moment
from erstwhile.store.vault import VAULT_ORIGIN
from erstwhile.writing.records import with_names

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_DATED_BY = ("date", "created")


def origin_of(path: str) -> str:
    return VAULT_ORIGIN + scrub(printable(path)).text


def path_of(note: Record) -> str:
    return note.origin.removeprefix(VAULT_ORIGIN)


def read_note(root: Path, path: str, content: Content) -> Record:
    header, body = front_matter.split(without_private(_text(content.data)))
    properties = front_matter.properties(header)
    # The header is kept as text where it can't be parsed, or is all that the note says.
    text = scrub(header + body if properties is None or not body.strip() else body).text
    fields = scrub_value(properties or {})[0]
    name = scrub(printable(PurePosixPath(path).stem)).text
    title = headline(" ".join(_take(fields, "title")), 300) or name
    tags = [tag.lstrip("#") for tag in _take(fields, "tags", "tag", divider=r"[,\s]")]
    aliases = [name] * (name != title) + _take(fields, "aliases", "alias", divider=",")
    return Record(
        kind="note",
        type="note",
        title=title,
        text=text if text.strip() else title,
        fields=fields | {"path": scrub(printable(root / path)).text},
        tags=with_names((), tags),
        aliases=with_names((), aliases)[: limits.LIST],
        origin=origin_of(path),
        at=_written_at(fields, content),
    )


def _text(data: bytes) -> str:
    raw = file.text_stream(io.BytesIO(data), file.encoding_of(data[:HEAD_BYTES])).read()
    if not file.is_text(raw[:HEAD_BYTES]):
        raise Refused("It is not text, and was skipped. Save it as UTF-8.")
    if disk.is_unfinished(raw):
        raise Refused(disk.UNFINISHED)
    if len(raw) > limits.NOTE_CHARS:
        raise Refused(f"It has over {limits.NOTE_CHARS:,} characters, and was skipped. Split it.")
    if disk.has_markers(raw):
        raise Refused(disk.MARKERS)
    return file.repaired(raw)


def _take(fields: dict[str, Any], *names: str, divider: str = "\n") -> list[str]:
    """Takes out one of Obsidian's own properties, which is a list or, in an old vault, one divided line."""
    items: list[Any] = []
    for value in [fields.pop(key) for key in list(fields) if key.casefold() in names]:
        items += value if isinstance(value, list) else re.split(divider, value) if isinstance(value, str) else [value]
    words = (str(item).strip() for item in items if type(item) in (str, int, float))
    return [word[: limits.NAME_CHARS] for word in words if word]


def _written_at(fields: dict[str, Any], content: Content) -> int:
    for key, value in fields.items():
        if key.casefold() in _DATED_BY and re.match(r"\d{4}", str(value)):
            with suppress(Refused):
                return parse_moment(str(value)).earliest
    return max(content.stamp.mtime_ns // 1000, 0)


_WIKILINK = re.compile(r"(?<!\\)\[\[([^\[\]\n]{1,1000}+)\]\]")
_MARKDOWN_LINK = re.compile(r"\]\((?:<([^<>\n]{1,1000}+)>|([^\s()<>]{1,1000}+))[^()\n]{0,300}+\)")
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:|//", re.IGNORECASE)
_CODE_SPAN = re.compile(r"(?<![`\\])(`{1,8}+)(?!`).{1,2000}?(?<!`)\1(?!`)", re.DOTALL)
_TAG = re.compile(
    r"""(?<!\S)#([^\s\0-\x1f!"#$%&'()*+,.:;<=>?@^`{|}~\[\]\\\u2010-\u206f\u3000-\u3003\uff01-\uff1f]++)"""
)
_ATTACHMENT = re.compile(
    r"\.(?:png|jpe?g|gif|svg|webp|avif|bmp|pdf|mp[34]|m4a|wav|ogg|flac|mov|mkv|webm|canvas|base)$", re.IGNORECASE
)


def links(markdown: str) -> list[str]:
    """What each link names, without its heading, block or label."""
    return list(dict.fromkeys(_targets(_prose(markdown)))) if "]" in markdown else []


def property_links(properties: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Each property that holds a link, with what the link names."""
    for name, value in properties.items():
        for item in value if isinstance(value, list) else [value]:
            # YAML reads a link that was left unquoted as a list in a list.
            if isinstance(item, list) and len(item) == 1:
                inner = item[0][0] if isinstance(item[0], list) and item[0] else item[0]
                item = f"[[{inner}]]" if isinstance(inner, str) else None
            if isinstance(item, str):
                yield from ((name, target) for target in _targets(item))


def tags(markdown: str) -> list[str]:
    if not _TAG.search(markdown):
        return []
    found = (tag.strip("/") for tag in _TAG.findall(_WIKILINK.sub("[]", _prose(markdown))))
    return [tag for tag in found if tag and not tag.isdecimal()]


def _targets(text: str) -> Iterator[str]:
    # A table escapes the pipe.
    named = [link.partition("|")[0].rstrip("\\").partition("#")[0] for link in _WIKILINK.findall(text)]
    addresses = (bracketed or bare for bracketed, bare in _MARKDOWN_LINK.findall(text))
    named += [unquote(address.partition("#")[0]) for address in addresses if not _SCHEME.match(address)]
    return (name for name in map(str.strip, named) if name and "\0" not in name and not _ATTACHMENT.search(name))


def _prose(markdown: str) -> str:
    if not any(mark in markdown for mark in ("`", "~~~", "    ", "\t")):
        return markdown
    blocks = (token.content for token in _parser().parse(markdown) if token.type == "inline")
    return "\n".join(_CODE_SPAN.sub("`", block) for block in blocks)


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False, "maxNesting": 60}).disable(["inline", "text_join", "reference"])


def _folded(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold().removesuffix(".md")


def last_name(path: str) -> str:
    """What a file and every link to it have in common."""
    return _folded(path.rpartition("/")[2])


class Names:
    def __init__(self, paths: Iterable[str]) -> None:
        self._by_name: dict[str, dict[str, str]] = {}
        for path in paths:
            self._by_name.setdefault(last_name(path), {})[_folded(path)] = path

    def resolve(self, link: str, source: str) -> str | None:
        """A path from the root wins, then one from the source's folder, then the nearest that ends as the link does."""
        found = self._by_name.get(last_name(link), {})
        wanted, folder = _folded(link), posixpath.dirname(_folded(source))
        relative = posixpath.normpath(posixpath.join(folder, wanted)).lstrip("/")
        if wanted.startswith(("./", "../", "/")):
            return found.get(relative)
        if exact := found.get(wanted) or found.get(relative):
            return exact
        ending = [path for path in found if path.endswith(f"/{wanted}")]
        return found.get(min(ending, key=lambda path: (not path.startswith(f"{folder}/"), len(path), path), default=""))
