"""Writes a page's front matter, around whatever the owner has added to it."""

import io
import re
from datetime import date
from typing import Any

from erstwhile.files.readers.documents import front_matter
from erstwhile.files.vault.pages.escaping import quoted
from erstwhile.files.vault.pages.parse import Page
from erstwhile.model.errors import Refused

LESSON_FIELDS = ("Category", "Durability", "Scope", "Agent", "Source")

_OURS = ("id", "proposal", "type", "tags", "aliases", "project", "world", "by", "labels", "about", "change")

_OURS_IN_A_LESSON = (*_OURS, *LESSON_FIELDS, "Tags", "Date")

_BARE = re.compile(r"(?!(?i:true|false|null|yes|no|on|off|y|n)$)[^\W\d_][\w./-]*(?: [\w./-]+)*|\d{4}-\d\d-\d\d")

_DATE = re.compile(r"""^Date: *["']?(\d{4}-\d\d-\d\d)\b""", re.MULTILINE)

_ONE_PROPERTY = re.compile(r'(\w+): (?:[^#"]|"(?:[^"\\]|\\.)*+")*+')


class Wikilink(str):
    """A link that the page itself makes, unlike text that only looks like one."""

    __slots__ = ()


def written(properties: dict[str, Any]) -> str:
    """Return the front matter that has just these properties."""
    return "---\n" + "".join(f"{name}: {_value(value)}\n" for name, value in properties.items()) + "---\n"


def _value(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, Wikilink):
        return f'"{value}"'
    return value if isinstance(value, str) and _BARE.fullmatch(value) else quoted(value)


def settled_date(old: Page, day: str) -> str:
    """Return a lesson's date: the one on its old page if another time zone explains it, or else `day`."""
    found = _DATE.search(old.header)
    if not found:
        return day
    try:
        apart = abs(date.fromisoformat(found[1]) - date.fromisoformat(day))
    except ValueError:
        return day
    return found[1] if apart.days <= 1 else day


def merged(old: Page, properties: dict[str, Any]) -> str:
    """Return the front matter with these properties, and with whatever the owner added to the old page's."""
    ours = _OURS_IN_A_LESSON if "Date" in properties else _OURS
    lines = (_ONE_PROPERTY.fullmatch(line) for line in old.header.splitlines()[1:-1])
    if all(line and line[1] in ours for line in lines) and (old.key or not old.header):
        return written(properties)
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    before = old.properties()  # which also refuses what would expand without bound
    yaml = YAML(pure=True)
    yaml.preserve_quotes = True
    yaml.width = front_matter.MAX_CHARACTERS
    yaml.indent(sequence=4, offset=2)
    source = old.header.rstrip().partition("\n")[2][:-3]
    try:
        theirs = yaml.load(source)
        new = yaml.load(written(properties)[4:-4])
    except (YAMLError, ValueError):
        raise Refused("Its front matter can't be rewritten safely. Look for a repeated key or a wrong date.") from None
    if theirs is None:
        return "---\n" + source + written(properties)[4:]
    for name in (name for name in ours if name in theirs and before.get(name) != properties.get(name)):
        if not old.key and name in ("id", "by", "labels", "about", "change", "proposal"):
            theirs[f"former_{name}"] = theirs[name]  # a file from elsewhere meant something else by it
        if name not in new:
            _drop(theirs, name)
    theirs.update({name: value for name, value in new.items() if before.get(name) != properties[name]})
    out = io.StringIO()
    yaml.dump(theirs, out)
    return f"---\n{out.getvalue()}---\n"


def _drop(mapping: Any, name: str) -> None:
    """Delete a property. One with a comment is only emptied, since ruamel hangs that on the property before it."""
    if name in mapping.ca.items:
        mapping[name] = None
    else:
        del mapping[name]
