"""The links and tags in Obsidian's Markdown. Nothing inside code counts."""

import re
from collections.abc import Iterator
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
