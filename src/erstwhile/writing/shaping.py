"""Gives a record its shape from what the caller sent."""

import json
from dataclasses import replace

from erstwhile.model import limits
from erstwhile.model.dates import parse_moment
from erstwhile.model.errors import Refused
from erstwhile.model.identity import name_key
from erstwhile.model.periods import UNKNOWN
from erstwhile.model.records import GLOBAL, REAL, THING, Record
from erstwhile.model.replies import headline
from erstwhile.model.writes import Content, NewMemory
from erstwhile.recall.projects import project_name
from erstwhile.recall.vocabulary import vocabulary
from erstwhile.writing.draft import Draft
from erstwhile.writing.references import referent
from erstwhile.writing.vocabularies import conform

DEFAULT_TYPE = {"claim": "fact", "entity": THING, "note": "note", "source": "document"}


def as_record(draft: Draft, item: NewMemory) -> Record:
    declared = vocabulary(draft.view)
    left_open = "kind" not in item.model_fields_set and not item.relation
    kind = (left_open and declared.kind_of(item.type)) or item.kind
    text = item.text if kind in ("note", "source") else item.text.strip()
    title = item.title
    if kind == "entity" and not title:
        title, text = text, ""
    elif kind != "claim" and not title:
        title = headline(text.strip().partition("\n")[0].lstrip("# "), 80)
    record = Record(
        kind=kind,
        type=item.type or ("inference" if item.premises and kind == "claim" else DEFAULT_TYPE[kind]),
        title=title,
        text=text,
        fields={name: value for name, value in item.fields.items() if value is not None},
        tags=with_names((), item.tags),
        aliases=with_names((), item.aliases),
        world=item.world or REAL,
        confidence=item.confidence,
        importance=item.importance,
        pinned=bool(item.pinned),
        author=draft.author.actor,
        untrusted=kind == "source" and draft.author.authority == "agent",
        at=draft.now,
    )
    if item.relation or item.object or item.value:
        record = with_triple(draft, record, item)
    record = conform(draft.view, with_date(record, item))
    check_text(record)
    if kind == "entity" and not is_described(record):
        return replace(record, project=GLOBAL)  # a name is shared by all projects, and says nothing by itself
    return replace(record, project=project_name(draft.view, item.project or draft.project))


def is_described(entity: Record) -> bool:
    return bool(entity.text or entity.fields)


def with_date(record: Record, item: Content) -> Record:
    """An event's date is part of what it is: the same words on another day are another event."""
    if record.type != "event" or record.kind != "claim":
        return record
    date = item.valid_from or str(record.fields.get("date", ""))
    fields = {name: value for name, value in record.fields.items() if name != "date"}
    if date in ("", UNKNOWN):
        return replace(record, fields=fields)
    return replace(record, fields=fields | {"date": date if date.startswith("label:") else parse_moment(date).text})


def with_names(names: tuple[str, ...], more: list[str]) -> tuple[str, ...]:
    """The first spelling of a tag or an alias wins."""
    spellings: dict[str, str] = {}
    for name in filter(None, (*names, *more)):
        spellings.setdefault(name_key(name), name)
    return tuple(spellings.values())


def check_text(record: Record) -> None:
    if not (record.title if record.kind == "entity" else record.text.strip()):
        raise Refused("`text` is empty. Say what to remember.")
    if len(record.title) > limits.NAME_CHARS:
        raise Refused(f"A name has at most {limits.NAME_CHARS:,} characters. Give a short `title`.")
    if record.kind in ("claim", "entity") and len(record.text) > limits.SENTENCE_CHARS:
        raise Refused(f"A {record.kind} has at most {limits.SENTENCE_CHARS:,} characters. Store this as a note.")


def check_fields(before: Record, after: Record) -> None:
    """One call's are checked as its arguments, but those of several add up."""
    was, size = (len(json.dumps(record.fields, ensure_ascii=False)) for record in (before, after))
    if size > max(was, limits.FIELDS_CHARS):
        raise Refused(f"A record's `fields` have at most {limits.FIELDS_CHARS:,} characters. Keep long text in a note.")


def with_triple(draft: Draft, record: Record, item: Content) -> Record:
    """The record with the item's parts of a triple in place of its own."""
    if record.kind != "claim":
        raise Refused(f"Only a claim has a relation, an object or a value. Link this {record.kind} with `about`.")
    if item.object and item.value:
        raise Refused("Give `object` (an entity) or `value` (plain data), not both.")
    if item.subject:
        record = replace(record, subject=referent(draft, item.subject, record.world).id)
    if item.object or item.value:
        record = replace(record, object=item.object and referent(draft, item.object, record.world).id, value=item.value)
    record = replace(record, relation=item.relation or record.relation)
    if not (record.subject and record.relation and (record.object or record.value)):
        raise Refused("A triple needs `subject`, `relation`, and `object` or `value`. Give all three, or only `text`.")
    return record
