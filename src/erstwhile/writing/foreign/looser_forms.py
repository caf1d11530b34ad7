"""Looser forms of an imported memory that was refused.

Each keeps what it displaces, under a name that no vocabulary declares.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from erstwhile.model import limits
from erstwhile.model.identity import slug
from erstwhile.model.records import Record
from erstwhile.model.requests.types import date_meant_now
from erstwhile.model.vocabulary import Vocabulary

Item = dict[str, Any]  # a memory or a revision, as another system's reader gives it

_PREFIX = "imported_"
_NAMESAKES = 20


def looser_forms(item: Item, known: Vocabulary) -> Iterator[Item]:
    """Yield the item with one thing loosened, then with more and more, then retitled, and last without its type."""
    of_values: list[Callable[[Item], Item]] = [
        partial(_without_odd_values, known=known),
        partial(_without_type_of_another_kind, known=known),
        _as_note,
        _without_odd_shares,
    ]
    of_meaning: list[Callable[[Item], Item]] = [
        lambda form: _set_aside(form, "valid_until"),
        lambda form: _set_aside(form, "valid_from", "valid_until"),
        partial(_with_undeclared_relation, known=known),
    ]
    steps = [*of_values, *of_meaning]
    piled = [item]
    for step in steps:
        piled.append(step(piled[-1]))
    forms = [step(item) for step in steps]
    forms += piled
    forms += _retitled(item)
    forms += _retitled(piled[len(of_values)])
    forms.append(_without_declared_type(item, known))
    forms.append(_without_declared_type(piled[-1], known))
    tried = [item]
    for form in forms:
        if form not in tried:
            tried.append(form)
            yield form


def without_relative_dates(item: Item) -> Item:
    """Set aside a date such as "today", which was not written on the day of the import."""
    relative = [name for name in ("valid_from", "valid_until") if _is_relative(str(item.get(name, "")))]
    return _set_aside(item, *relative)


def _is_relative(date: str) -> bool:
    return len(date) <= limits.NAME_CHARS and bool(date_meant_now(date))


def _set_aside(item: Item, *names: str) -> Item:
    """Move these arguments into the item's fields."""
    moved = {_PREFIX + name: item[name] for name in names if name in item}
    if not moved:
        return item
    rest = {name: value for name, value in item.items() if name not in names}
    return rest | {"fields": _fields(item) | moved}


def _fields(item: Item) -> Item:
    return dict(item.get("fields", {}))


def _slug(item: Item, name: str) -> str:
    return slug(str(item.get(name, "")))


def _without_odd_values(item: Item, known: Vocabulary) -> Item:
    """Rename the fields whose values aren't what a vocabulary declares."""
    record = Record(kind="claim", type=_slug(item, "type"), relation=_slug(item, "relation"), fields=_fields(item))
    declared = known.fields(record)
    values = known.spelled(record)
    odd = [name for name, value in values.items() if name in declared and declared[name].wanted_instead_of(value)]
    if not odd:
        return item
    return item | {"fields": {_PREFIX + name if name in odd else name: value for name, value in values.items()}}


def _without_type_of_another_kind(item: Item, known: Vocabulary) -> Item:
    kinds = known.type(_slug(item, "type")).kind
    if kinds and item.get("kind", kinds[0]) not in kinds:
        return _set_aside(item, "type")
    return item


def _as_note(item: Item) -> Item:
    """Make a note of a claim that is too long."""
    is_long = len(str(item.get("text", ""))) > limits.SENTENCE_CHARS
    if is_long and item.get("kind", "claim") == "claim":
        return item | {"kind": "note"}
    return item


def _without_odd_shares(item: Item) -> Item:
    """Set confidence and importance aside, unless both are numbers from 0 to 1."""
    shares = (item.get(name, 0) for name in ("confidence", "importance"))
    if all(isinstance(share, int | float) and 0 <= share <= 1 for share in shares):
        return item
    return _set_aside(item, "confidence", "importance")


def _with_undeclared_relation(item: Item, known: Vocabulary) -> Item:
    relation = _slug(item, "relation")
    return item | {"relation": _PREFIX + relation} if relation in known.relations else item


def _without_declared_type(item: Item, known: Vocabulary) -> Item:
    kind = known.kind_of(_slug(item, "type"))
    return {"kind": kind} | _set_aside(item, "type") if kind else item


def _retitled(item: Item) -> Iterator[Item]:
    """Yield the item under other titles: two notes can't share one, nor two entities of different types a name."""
    title = item.get("title")
    if title and item.get("kind") == "entity":
        yield item | {"title": f"{title} ({item.get('type', 'thing')})"}
    elif title and item.get("kind") == "note":
        yield from (item | {"title": f"{title} ({number})"} for number in range(2, _NAMESAKES))
