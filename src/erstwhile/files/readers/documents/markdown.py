"""The links and tags in Obsidian's Markdown, and the files that links mean. Nothing inside code counts."""

import posixpath
import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_WIKILINK = re.compile(r"(?<!\\)\[\[([^\[\]\n]{1,1000}+)\]\]")

_MARKDOWN_LINK = re.compile(r"\]\((?:<([^<>\n]{1,1000}+)>|([^\s()<>]{1,1000}+))[^()\n]{0,300}+\)")

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:|//", re.IGNORECASE)

_CODE_SPAN = re.compile(r"(?<![`\\])(`{1,8}+)(?!`).{1,2000}?(?<!`)\1(?!`)", re.DOTALL)

_TAG = re.compile(
    r"""(?<!\S)#([^\s\0-\x1f!"#$%&'()*+,.:;<=>?@^`{|}~\[\]\\\u2010-\u206f\u3000-\u3003\uff01-\uff1f]++)"""
)

_LONG_TAG = re.compile(r"(?<!\S)#\[\[([^\[\]\n]{1,200}+)\]\]")

_ATTACHMENT = re.compile(
    r"\.(?:png|jpe?g|gif|svg|webp|avif|bmp|pdf|mp[34]|m4a|wav|ogg|flac|mov|mkv|webm|canvas|base)$", re.IGNORECASE
)


def links(markdown: str) -> list[str]:
    """Return what each link names, without its heading, block or label."""
    return list(dict.fromkeys(_targets(_prose(markdown)))) if "]" in markdown else []


def property_links(properties: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield each property that holds a link, with what the link names."""
    for name, value in properties.items():
        items = value if isinstance(value, list) else [value]
        for item in items:
            # YAML reads a link that was left unquoted as a list in a list.
            if isinstance(item, list) and len(item) == 1:
                inner = item[0][0] if isinstance(item[0], list) and item[0] else item[0]
                item = f"[[{inner}]]" if isinstance(inner, str) else None
            if isinstance(item, str):
                yield from ((name, target) for target in _targets(item))


def has_tags(markdown: str) -> bool:
    """Return quickly whether a text may have tags."""
    return bool(_TAG.search(markdown)) or "#[[" in markdown


def tags(markdown: str) -> list[str]:
    """Return the `#tags` in a text, and Logseq's `#[[long tags]]`."""
    prose = _prose(markdown)
    found = [tag.strip("/") for tag in _TAG.findall(_WIKILINK.sub("[]", prose))]
    found += _LONG_TAG.findall(prose)
    return [tag for tag in found if tag and not tag.isdecimal()]


def _targets(text: str) -> Iterator[str]:
    # A table escapes the pipe.
    named = [link.partition("|")[0].rstrip("\\").partition("#")[0] for link in _WIKILINK.findall(text)]
    addresses = (bracketed or bare for bracketed, bare in _MARKDOWN_LINK.findall(text))
    named += [unquote(address.partition("#")[0]) for address in addresses if not _SCHEME.match(address)]
    return (name for name in map(str.strip, named) if name and "\0" not in name and not _ATTACHMENT.search(name))


def _prose(markdown: str) -> str:
    """Return a text without its code."""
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
    """Return the file's name as links are matched against it."""
    return _folded(path.rpartition("/")[2])


class Names:
    """Finds which file a link means, as Obsidian decides it."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._by_name: dict[str, dict[str, str]] = {}
        for path in paths:
            self._by_name.setdefault(last_name(path), {})[_folded(path)] = path

    def resolve(self, link: str, source: str) -> str | None:
        """Return the path of the file that a link in `source` means.

        A path from the root wins, then one from the source's folder, then the nearest that ends as the link does.
        """
        found = self._by_name.get(last_name(link), {})
        wanted = _folded(link)
        folder = posixpath.dirname(_folded(source))
        relative = posixpath.normpath(posixpath.join(folder, wanted)).lstrip("/")
        if wanted.startswith(("./", "../", "/")):
            return found.get(relative)
        exact = found.get(wanted) or found.get(relative)
        if exact:
            return exact
        ending = [path for path in found if path.endswith(f"/{wanted}")]
        nearest = min(ending, key=lambda path: (not path.startswith(f"{folder}/"), len(path), path), default="")
        return found.get(nearest)
