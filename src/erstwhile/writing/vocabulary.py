"""Plans what vocabularies ask of a write, and their own coming and going."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from erstwhile.model import limits
from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.identity import slug
from erstwhile.model.records import Mark, Operation, Passage, Record, parse_citation
from erstwhile.model.replies import compact, headline
from erstwhile.model.requests.validation import parse
from erstwhile.model.requests.writes import NewMemory
from erstwhile.model.vocabulary import FieldSpec, Vocabulary, VocabularyFile
from erstwhile.recall.state.vocabulary import BUILT_IN, MARK, added, vocabulary
from erstwhile.recall.view import View
from erstwhile.writing.draft import Draft


def add_vocabulary(draft: Draft, file: VocabularyFile) -> None:
    """Add a vocabulary, in place of any of the same name."""
    if file.name in BUILT_IN:
        raise Refused(
            f"{file.name} is built in. Give yours another `name`: it can still extend the types of {file.name}."
        )
    old = next((mark for mark in added(draft.view) if mark.name == file.name), None)
    if old:
        draft.amend(old, replace(old, value=file.stated()))
    else:
        draft.add(Mark(kind=MARK, name=file.name, value=file.stated()))


def remove_vocabulary(draft: Draft, name: str) -> None:
    if slug(name) in BUILT_IN:
        raise Refused(f"{slug(name)} is built in, and is always on. Add a vocabulary of your own to extend it.")
    marks = {mark.name: mark for mark in added(draft.view)}
    if slug(name) not in marks:
        raise NotFound(f'No added vocabulary is named "{headline(name)}". Added: {", ".join(marks) or "none"}.')
    draft.remove(marks[slug(name)])


def conform(view: View, record: Record) -> Record:
    """Return a record with its fields in their declared spellings, and defaults for those that are missing."""
    known = vocabulary(view)
    declared = known.fields(record)
    fields = known.spelled(record)
    for name, field in declared.items():
        if field.default is not None and name not in fields:
            fields = fields | {name: field.spelled(field.default)}
    record = replace(record, fields=fields)
    text = next((fields[name] for name, field in declared.items() if field.is_text and name in fields), None)
    if isinstance(text, str) and not record.text.strip() and not view.find(record.id):
        return replace(record, text=text, title=record.title or headline(text, 80))
    return record


def said_fields(view: View, known: Record, new: Record, item: NewMemory) -> dict[str, Any]:
    """Return the fields that saying a record again sets. A default only fills a gap: it must not reopen a need."""
    given = vocabulary(view).spelled(replace(new, fields=item.fields))
    return {name: value for name, value in new.fields.items() if name in given or name not in known.fields}


def implied(view: View, record: Record) -> list[NewMemory]:
    """Return the claims that a stored record's fields stand for, such as a signal's observer."""
    known = vocabulary(view)
    values = known.spelled(record)
    claims = []
    for name, field in known.type(record.type).fields.items():
        if field.relation and not _is_empty(values.get(name)):
            ends = values[name] if isinstance(values[name], list) else [values[name]]
            if len(ends) > limits.LIST:
                raise Refused(f"`fields.{name}` has at most {limits.LIST} items. Send fewer.")
            claims += [_implied_claim(view, record, name, field, end) for end in ends]
    return claims


def _implied_claim(view: View, record: Record, name: str, field: FieldSpec, end: Any) -> NewMemory:
    """Return the claim for one value of a field: a name, an id, or an object with either and the claim's fields."""
    fields = dict(end) if isinstance(end, dict) else {"name": end}
    id = fields.pop("id", None)
    title = fields.pop("name", None)
    reference = id or title
    if not isinstance(reference, str) or not reference.strip():
        raise Refused(f"`fields.{name}` takes a name or an id, or a list of them, not {headline(compact(end))}.")
    other = _other_end(view, reference.strip(), record.world)
    if other is None and field.existing:
        raise NotFound(f'`fields.{name}`: nothing is named "{headline(reference)}". Search for it, and give its id.')
    ends = [(record.id, _mention(record)), (other.id, _mention(other)) if other else (reference, reference.strip())]
    (subject, first), (object, last) = ends if field.direction == "out" else ends[::-1]
    phrase = vocabulary(view).relation(field.relation).phrase or field.relation.replace("_", " ")
    claim = {"text": f"{first} {phrase} {last}.", "subject": subject, "relation": field.relation, "object": object}
    return parse(NewMemory, claim | {"fields": fields, "world": record.world, "project": record.project})


def _other_end(view: View, reference: str, world: str) -> Record | None:
    try:
        return view.named(reference, world)
    except NotFound:
        if parse_citation(reference):
            raise
        return None


def _mention(record: Record) -> str:
    """Return how the sentence of an implied claim names a record."""
    if record.kind == "entity":
        return record.title
    return f'"{headline(record.text if record.kind == "claim" else record.title, 120).rstrip(".")}"'


def _is_empty(value: Any) -> bool:
    return value is None or value in ("", [])


def declared_rules(view: View, operation: Operation) -> Iterator[str]:
    """Object to what a vocabulary forbids. Only what the operation writes is judged, so older records can stay."""
    before = operation.before
    after = operation.after
    if isinstance(operation.row, Passage):
        yield from _fixed_passage(view, operation.row)
    elif isinstance(after, Mark) and after.kind == MARK:
        if sum(mark.name == after.name for mark in added(view)) > 1:
            yield f"Another vocabulary is named {after.name} by now. Remove that one first."
    elif isinstance(after, Record) and after.status != "undone" and operation.name != "set status":
        old = before if isinstance(before, Record) else None
        if old and (old.type == after.type or not _stood_before(view, after)):
            yield from _fixed_parts(view, old, after)
        known = vocabulary(view)
        problems = [
            *_wrong_kind(known, old, after),
            *_wrong_fields(known, old, after),
            *_wrong_endpoints(view, old, after),
        ]
        if problems and not _stood_before(view, after):
            yield from (f'"{headline(after.title or after.text)}": {problem}' for problem in problems)


def _stood_before(view: View, record: Record) -> bool:
    """Tell whether the record goes back to an earlier version, as in an undo, which writes nothing new."""
    return record in view.ledger.versions(Record, view.position - 1, id=record.id)


def _wrong_kind(known: Vocabulary, old: Record | None, new: Record) -> Iterator[str]:
    kinds = known.type(new.type).kind
    if kinds and new.kind not in kinds and not (old and old.type == new.type):
        yield f"the type {new.type} is of kind {' or '.join(kinds)}, not {new.kind}. Change the `kind` or the `type`."


def _wrong_fields(known: Vocabulary, old: Record | None, new: Record) -> Iterator[str]:
    """Object to fields that are missing or have a wrong value, unless they were so before."""
    values = known.spelled(new)
    kept = known.spelled(old) if old and (old.type, old.relation) == (new.type, new.relation) else None
    for name, field in known.fields(new).items():
        value = values.get(name)
        if kept is not None and kept.get(name) == value:
            continue
        if not _is_empty(value):
            wanted = field.wanted_instead_of(value)
            if wanted:
                yield f"`fields.{name}` must be {wanted}, not {headline(compact(value))}."
        elif field.required:
            owner = f"type {new.type}" if name in known.type(new.type).fields else f"relation {new.relation}"
            yield f"the {owner} requires `fields.{name}`. Give {field.wanted_instead_of(None) or 'it a value'}."


def _wrong_endpoints(view: View, old: Record | None, new: Record) -> Iterator[str]:
    """Object to a new triple whose ends aren't of the types that its relation declares."""
    known = vocabulary(view)
    if new.relation not in known.relations:
        return
    if old and (old.subject, old.relation, old.object) == (new.subject, new.relation, new.object):
        return
    subject = _type_of(view, new.subject)
    object = _type_of(view, new.object)
    declared = known.endpoints_instead_of(new.relation, subject, object) if subject else None
    if declared:
        pairs = (f"from {_either(pair.subject)} to {_either(pair.object)}" for pair in declared)
        yield (
            f"{new.relation} goes {'; or '.join(pairs)}; this goes from {subject} to {object or 'a plain value'}. "
            "Use another relation, or check the direction and the types of both ends."
        )


def _type_of(view: View, id: str) -> str | None:
    record = view.find(id) if id else None
    return record.type if record else None


def _either(types: list[str]) -> str:
    return " or ".join(types) or "anything"


def _fixed_parts(view: View, old: Record, new: Record) -> Iterator[str]:
    """Object to a change of what the record's type or relation declares fixed."""
    known = vocabulary(view)
    fixed = [name for name, field in known.fields(old).items() if field.fixed]
    fixed_text = known.type(old.type).fixed_text
    if not (fixed or fixed_text):
        return
    was = known.spelled(old)
    now = known.spelled(replace(old, fields=new.fields))
    changed = [name for name in fixed if was.get(name) != now.get(name)]
    # Under another type or relation the rest would no longer be protected.
    attributes = {
        "type": fixed_text or any(field.fixed for field in known.type(old.type).fields.values()),
        "relation": any(field.fixed for field in known.relation(old.relation).fields.values()),
        "text": fixed_text,
        "confidence": "confidence" in fixed,
    }
    changed += [name for name, held in attributes.items() if held and getattr(old, name) != getattr(new, name)]
    if changed:
        yield _never_changes(view, old, changed)


def _fixed_passage(view: View, passage: Passage) -> Iterator[str]:
    """Object to a change of the passages of a record whose text is fixed."""
    record = view.find(passage.record)
    if record and vocabulary(view).type(record.type).fixed_text:
        old = view.at(view.position - 1).find(record.id)
        if old and old.type == record.type:
            yield _never_changes(view, record, ["text"])


def _never_changes(view: View, record: Record, names: list[str]) -> str:
    return (
        f"The {', '.join(f'`{name}`' for name in dict.fromkeys(names))} of the {record.type} {view.label(record)} can "
        f"never change. Put your reading in another field, or retract it and remember a new {record.type}."
    )
