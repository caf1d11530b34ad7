"""Looser forms of a memory that was refused. Each keeps what it displaces, under a name that nothing declares."""

from collections.abc import Callable, Iterator
from typing import Any

from erstwhile.model import limits
from erstwhile.model.identity import slug
from erstwhile.model.records import Record
from erstwhile.model.vocabulary import Vocabulary

Item = dict[str, Any]

_PREFIX = "imported_"
_NAMESAKES = 20


def looser_forms(item: Item, known: Vocabulary) -> Iterator[Item]:
    """The item with one thing loosened, then with more and more, and last under another title."""
    steps: list[Callable[[Item], Item]] = [
        lambda item: _odd_values(item, known),
        lambda item: _type_of_another_kind(item, known),
        _as_note,
        lambda item: _set_aside(item, "confidence", "importance") if _is_out_of_range(item) else item,
        lambda item: _set_aside(item, "valid_until"),
        lambda item: _set_aside(item, "valid_from", "valid_until"),
        lambda item: _undeclared_relation(item, known),
        lambda item: _undeclared_type(item, known),
    ]
    piled = [item]
    for step in steps:
        piled.append(step(piled[-1]))
    forms = [*(step(item) for step in steps[:-1]), *piled[:-1]]
    tried = [item]
    for form in (*forms, *_retitled(item), *_retitled(piled[4]), steps[-1](item), piled[-1]):
        if form not in tried:
            tried.append(form)
            yield form


def _set_aside(item: Item, *names: str) -> Item:
    if not (moved := {_PREFIX + name: item[name] for name in names if name in item}):
        return item
    return {name: value for name, value in item.items() if name not in names} | {"fields": _fields(item) | moved}


def _fields(item: Item) -> Item:
    return dict(item.get("fields", {}))


def _slug(item: Item, name: str) -> str:
    return slug(str(item.get(name, "")))


def _odd_values(item: Item, known: Vocabulary) -> Item:
    record = Record(kind="claim", type=_slug(item, "type"), relation=_slug(item, "relation"), fields=_fields(item))
    declared, values = known.fields(record), known.spelled(record)
    odd = [name for name, value in values.items() if name in declared and declared[name].wanted_instead_of(value)]
    return item | {"fields": {_PREFIX * (name in odd) + name: value for name, value in values.items()}} if odd else item


def _type_of_another_kind(item: Item, known: Vocabulary) -> Item:
    kinds = known.type(_slug(item, "type")).kind
    return _set_aside(item, "type") if kinds and item.get("kind", kinds[0]) not in kinds else item


def _as_note(item: Item) -> Item:
    is_long = len(str(item.get("text", ""))) > limits.SENTENCE_CHARS
    return item | {"kind": "note"} if is_long and item.get("kind", "claim") == "claim" else item


def _is_out_of_range(item: Item) -> bool:
    shares = (item.get(name, 0) for name in ("confidence", "importance"))
    return not all(isinstance(share, int | float) and 0 <= share <= 1 for share in shares)


def _undeclared_relation(item: Item, known: Vocabulary) -> Item:
    relation = _slug(item, "relation")
    return item | {"relation": _PREFIX + relation} if relation in known.relations else item


def _undeclared_type(item: Item, known: Vocabulary) -> Item:
    kind = known.kind_of(_slug(item, "type"))
    return {"kind": kind} | _set_aside(item, "type") if kind else item


def _retitled(item: Item) -> Iterator[Item]:
    """Two notes can't share a title, nor two entities of different types a name."""
    if (title := item.get("title")) and item.get("kind") == "entity":
        yield item | {"title": f"{title} ({item.get('type', 'thing')})"}
    elif title and item.get("kind") == "note":
        yield from (item | {"title": f"{title} ({number})"} for number in range(2, _NAMESAKES))
