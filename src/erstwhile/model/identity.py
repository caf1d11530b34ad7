"""When two names, or two claims, are the same. Records are found by the facets that these rules give them."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterator
from typing import Any, Literal

from erstwhile.model.records import Record

_SEPARATORS = re.compile(r"[\s_-]+")
_HUMP = re.compile(r"_|(?<=[a-z])(?=[A-Z])")
_LONGEST_FILTERABLE_VALUE = 500
_DEEPEST_PARENT_TAG = 10
# The two halfwidth sound marks count as letters, and become marks.
_MARK = r"(?:[^\w\s]|[\uff9e\uff9f])"
_RUN_OF_MARKS = re.compile(rf"(?<={_MARK})({_MARK}{{32}})")


def normalized(form: Literal["NFC", "NFKC"], text: str) -> str:
    """Return the text in a Unicode normal form. A long run of marks goes in pieces, or time would be quadratic."""
    if text.isascii():
        return text
    return "".join(unicodedata.normalize(form, piece) for piece in _RUN_OF_MARKS.split(text))


def name_key(name: str) -> str:
    """Return what all spellings of a name share: `Release Plan` is `release-plan`; `C`, `C++` and `C#` stay apart."""
    return _SEPARATORS.sub("-", _caseless(name)).strip("-") or name.strip()


def slug(name: str) -> str:
    """Return the one spelling of a type, a relation or a field's name: `LIVES IN` is `lives_in`."""
    return name_key(name).replace("-", "_")


def text_key(text: str) -> str:
    """Return a sentence without its case, spacing and final stop. Signs and a question mark have meaning, and stay."""
    return " ".join(_caseless(text).replace("’", "'").split()).rstrip(".!。 ")


def triple_text(subject: str, relation: str, object: str) -> str:
    """Return a triple in words: `worksAt` and `works_at` become "works at"."""
    return f"{subject} {_HUMP.sub(' ', relation).lower()} {object}"


def digest(*parts: str) -> str:
    """Return a short, stable hash of some texts."""
    return hashlib.blake2b(json.dumps(parts).encode(), digest_size=12).hexdigest()


def name_facet(world: str, name: str) -> str:
    return digest("name", world, name_key(name))


def title_facet(title: str) -> str:
    return digest("title", name_key(title))


def tag_facet(tag: str) -> str:
    return digest("tag", name_key(tag.lstrip("#")))


def field_facet(name: str, value: Any) -> str:
    return digest("field", slug(name), _caseless(value if isinstance(value, str) else json.dumps(value)))


def origin_facet(origin: str) -> str:
    return digest("origin", origin)


def wording_facet(record: Record) -> str:
    """Return the facet that finds a claim by its sentence, whether or not it has a triple too."""
    return digest("wording", record.world, record.project, text_key(record.text), _occasion(record))


def identity(record: Record) -> str | None:
    """Return the facet that no two live records may share. Entities and sources have none: names can be shared."""
    if record.kind == "note" and not record.origin and record.type != "journal":
        return digest("note", record.world, record.project, name_key(record.title))
    if record.kind != "claim":
        return None
    if not record.relation:
        return digest("claim", wording_facet(record))
    triple = (record.subject, record.relation, record.object, text_key(record.value))
    return digest("triple", record.world, record.project, *triple, _occasion(record))


def facets(record: Record) -> set[str]:
    """Return every hash by which the record can be looked up."""
    found = {*_tag_facets(record.tags), *_field_facets(record.fields)}
    if record.kind == "note":  # in its file, they are a property like any other
        found.update(field_facet("aliases", alias) for alias in record.aliases)
    key = identity(record)
    if key:
        found.add(key)
    if record.origin:
        found.add(origin_facet(record.origin))
    if record.kind == "claim":
        return found | {wording_facet(record)}
    names = (record.title, *record.aliases)
    if record.kind == "entity":
        return found | {name_facet(record.world, name) for name in names}
    return found | {title_facet(name) for name in names}


def _caseless(text: str) -> str:
    return normalized("NFKC", normalized("NFKC", text).casefold())


def _occasion(record: Record) -> str:
    return str(record.fields.get("date", "")) if record.type == "event" else ""


def _tag_facets(tags: tuple[str, ...]) -> Iterator[str]:
    """Yield the facet of each tag and of its parents, so that `work` finds `work/billing`."""
    for tag in tags:
        yield tag_facet(tag)
        levels = tag.split("/", _DEEPEST_PARENT_TAG)
        yield from (tag_facet("/".join(levels[:end])) for end in range(1, len(levels)))


def _field_facets(fields: dict[str, Any]) -> Iterator[str]:
    for name, value in fields.items():
        items = value if isinstance(value, list) else [value]
        for item in items:
            if not isinstance(item, dict | list) and len(str(item)) <= _LONGEST_FILTERABLE_VALUE:
                yield field_facet(name, item)
