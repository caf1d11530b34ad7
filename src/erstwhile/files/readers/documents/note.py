"""What a note says about itself: its title, tags, aliases, date and other properties. For the vault and for imports."""

import re
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from erstwhile.files.readers.documents import front_matter, markdown
from erstwhile.files.readers.documents.note_dates import stated_date
from erstwhile.model import limits
from erstwhile.model.identity import name_key
from erstwhile.model.secrets import scrub
from erstwhile.model.text.private import without_private

_PAGE_PROPERTY = re.compile(r"([^\s:]{1,100}):: (.*)")
_LOGSEQS_OWN = ("id", "collapsed", "filters")
_LINK_OR_ITEM = re.compile(r"\[\[[^\[\]]*+\]\]|[^,\s](?:(?!\[\[)[^,])*+")


@dataclass(frozen=True, slots=True)
class Note:
    """A note's text and properties, without private text."""

    header: str  # the front matter, only where it can't be parsed or is all that the note says
    body: str
    title: str  # empty unless a property gives one
    tags: tuple[str, ...]
    aliases: tuple[str, ...]
    fields: dict[str, Any]  # the other properties
    at: int | None  # None unless the note states a date


def parse_note(text: str, path: PurePath) -> Note:
    """Return the note in the text of the file at `path`."""
    header, body = front_matter.split(without_private(text))
    properties = front_matter.properties(header)
    if properties is not None and body.strip():
        header = ""
    is_markdown = path.suffix.lower() in (".md", ".markdown", ".mdx")
    fields = (_page_properties(body) if is_markdown else {}) | (properties or {})
    title = " ".join(" ".join(_take(fields, "title")).split())
    tags = [tag.lstrip("#") for tag in _take(fields, "tags", "tag", dividers=", ")]
    if is_markdown and markdown.has_tags(body):
        tags += markdown.tags(scrub(body).text)  # a password may begin with a hash
    aliases = _take(fields, "aliases", "alias", dividers=",")
    at = stated_date(fields, path, header + body)
    return Note(header, body, title, _distinct(tags), _distinct(aliases), fields, at)


def words_in(value: object) -> list[str]:
    """Return the texts and numbers of a property, which is one of them or a list."""
    if isinstance(value, list):
        return [word for item in value for word in words_in(item)]
    word = str(value).strip() if type(value) in (str, int, float) else ""
    return [word] if word else []


def _page_properties(body: str) -> dict[str, Any]:
    """Return the `name:: value` lines with which Logseq begins a page. They stay in its text too."""
    found: dict[str, Any] = {}
    for line in body[: front_matter.MAX_CHARACTERS].lstrip().splitlines():
        stated = _PAGE_PROPERTY.fullmatch(line)
        if stated is None:
            break
        name = stated[1]
        value = stated[2].strip()
        if name in ("tags", "alias"):
            found[name] = [*found.get(name, []), *_LINK_OR_ITEM.findall(value)]
        elif name == "title":  # the page's name, where the file's can't spell it
            found["alias"] = [value, *found.get("alias", [])]
        elif value and name not in _LOGSEQS_OWN:
            found[name] = value
    return found


def _take(fields: dict[str, Any], *names: str, dividers: str = "") -> list[str]:
    """Remove a property and return its items. It is a list, or one line that the first of `dividers` in it divides."""
    items = []
    for key in [key for key in fields if key.casefold() in names]:
        value = fields.pop(key)
        if isinstance(value, str):
            divider = next((divider for divider in dividers if divider in value), None)
            value = value.split(divider) if divider else value
        items += words_in(value)
    return [item.removeprefix("[[").removesuffix("]]") if dividers else item for item in items]


def _distinct(names: list[str]) -> tuple[str, ...]:
    """Return the first spelling of each name, within the limits of a record."""
    spellings: dict[str, str] = {}
    for name in filter(None, names):
        spellings.setdefault(name_key(name), name[: limits.NAME_CHARS])
    return tuple(spellings.values())[: limits.LIST]
