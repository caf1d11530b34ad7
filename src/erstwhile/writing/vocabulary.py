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
    """One of the same name is replaced."""
    if file.name in BUILT_IN:
        raise Refused(
            f"{file.name} is built in. Give yours another `name`: it can still extend the types of {file.name}."
        )
    if old := next((mark for mark in added(draft.view) if mark.name == file.name), None):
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
    """Declared spellings, and the defaults of fields that are missing."""
    known = vocabulary(view)
    declared, fields = known.fields(record), known.spelled(record)
    fields |= {
        name: f.spelled(f.default) for name, f in declared.items() if f.default is not None and name not in fields
    }
    record = replace(record, fields=fields)
    text = next((fields[name] for name, field in declared.items() if field.is_text and name in fields), None)
    if isinstance(text, str) and not record.text.strip() and not view.find(record.id):
        return replace(record, text=text, title=record.title or headline(text, 80))
    return record


def said_fields(view: View, known: Record, new: Record, item: NewMemory) -> dict[str, Any]:
    """What saying a record again sets. A default only fills a gap: it must not reopen a resolved need."""
    given = vocabulary(view).spelled(replace(new, fields=item.fields))
    return {name: value for name, value in new.fields.items() if name in given or name not in known.fields}


def implied(view: View, record: Record) -> list[NewMemory]:
    """The claims that a stored record's fields stand for, such as a signal's observer."""
    known = vocabulary(view)
    values = known.spelled(record)
    claims = []
    for name, field in known.type(record.type).fields.items():
        if field.relation and not _is_empty(values.get(name)):
            ends = values[name] if isinstance(values[name], list) else [values[name]]
            if len(ends) > limits.LIST:
                raise Refused(f"`fields.{name}` has at most {limits.LIST} items. Send fewer.")
            claims += [_edge(view, record, name, field, end) for end in ends]
    return claims


def _edge(view: View, record: Record, name: str, field: FieldSpec, end: Any) -> NewMemory:
    """An end is a name or an id, or an object that has one of them beside the claim's own fields."""
    fields = dict(end) if isinstance(end, dict) else {"name": end}
    id, title = fields.pop("id", None), fields.pop("name", None)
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
    if record.kind == "entity":
        return record.title
    return f'"{headline(record.text if record.kind == "claim" else record.title, 120).rstrip(".")}"'


def _is_empty(value: Any) -> bool:
    return value is None or value in ("", [])


def declared_rules(view: View, operation: Operation) -> Iterator[str]:
    """Judges only what the operation writes, so a new vocabulary leaves older records as they are."""
    before, after = operation.before, operation.after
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
        problems = [*_kind(known, old, after), *_fields(known, old, after), *_endpoints(view, old, after)]
        if problems and not _stood_before(view, after):
            yield from (f'"{headline(after.title or after.text)}": {problem}' for problem in problems)


def _stood_before(view: View, record: Record) -> bool:
    """Going back to an earlier version, as undo does, writes nothing new."""
    return record in view.ledger.versions(Record, view.position - 1, id=record.id)


def _kind(known: Vocabulary, old: Record | None, new: Record) -> Iterator[str]:
    kinds = known.type(new.type).kind
    if kinds and new.kind not in kinds and not (old and old.type == new.type):
        yield f"the type {new.type} is of kind {' or '.join(kinds)}, not {new.kind}. Change the `kind` or the `type`."


def _fields(known: Vocabulary, old: Record | None, new: Record) -> Iterator[str]:
    values = known.spelled(new)
    kept = known.spelled(old) if old and (old.type, old.relation) == (new.type, new.relation) else None
    for name, field in known.fields(new).items():
        value = values.get(name)
        if kept is not None and kept.get(name) == value:
            continue
        if not _is_empty(value):
            if wanted := field.wanted_instead_of(value):
                yield f"`fields.{name}` must be {wanted}, not {headline(compact(value))}."
        elif field.required:
            owner = f"type {new.type}" if name in known.type(new.type).fields else f"relation {new.relation}"
            yield f"the {owner} requires `fields.{name}`. Give {field.wanted_instead_of(None) or 'it a value'}."


def _endpoints(view: View, old: Record | None, new: Record) -> Iterator[str]:
    known = vocabulary(view)
    if new.relation not in known.relations:
        return
    if old and (old.subject, old.relation, old.object) == (new.subject, new.relation, new.object):
        return
    subject, object = _type_of(view, new.subject), _type_of(view, new.object)
    if subject and (declared := known.endpoints_instead_of(new.relation, subject, object)):
        pairs = (f"from {_either(one.subject)} to {_either(one.object)}" for one in declared)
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
    known = vocabulary(view)
    fixed = [name for name, field in known.fields(old).items() if field.fixed]
    fixed_text = known.type(old.type).fixed_text
    if not (fixed or fixed_text):
        return
    was, now = known.spelled(old), known.spelled(replace(old, fields=new.fields))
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
