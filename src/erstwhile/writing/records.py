"""Gives a record its shape from what the caller sent.

Finds the records that a new or altered one would repeat.

Resolves what a memory refers to: entities by name, links, and evidence.

Plans the passages of sources and notes.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate, product

from erstwhile.model import limits
from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.identity import identity, name_facet, name_key, wording_facet
from erstwhile.model.imports import Part
from erstwhile.model.records import GLOBAL, REAL, THING, Link, LinkKind, Operation, Passage, Record, parse_citation
from erstwhile.model.replies import headline
from erstwhile.model.requests.writes import Content, Evidence, NewMemory
from erstwhile.model.text.casing import are_told_apart
from erstwhile.model.text.passages import pieces_of, sections
from erstwhile.model.time.dates import parse_moment
from erstwhile.model.time.periods import UNKNOWN
from erstwhile.recall.state import merges
from erstwhile.recall.state.projects import project_name
from erstwhile.recall.state.vocabulary import vocabulary
from erstwhile.recall.view import View
from erstwhile.writing import policy
from erstwhile.writing.draft import Draft
from erstwhile.writing.vocabulary import conform


def referent(draft: Draft, reference: str, world: str) -> Record:
    """Any record by its id, or an entity by its name, created when missing."""
    if cited := parse_citation(_resolved(draft, reference)):
        return draft.view.record(cited[0])
    if not reference:
        raise Refused("A name is empty. Leave it out, or give one.")
    if found := draft.view.entity(reference, world) or reclaimed(draft, reference, world):
        return found
    return draft.add(
        Record(kind="entity", type=THING, title=reference, world=world, author=draft.author.actor, at=draft.now)
    )


def reclaimed(draft: Draft, name: str, world: str) -> Record | None:
    """A retracted entity that standing claims still name. A second one of that name would split their succession.

    It comes back without its description, unless the owner retracted it and an agent names it.
    """
    view = draft.view
    for entity in view.with_facet(name_facet(world, name)):
        ids, rows = merges.ids(view, entity.id), view.ledger.rows
        naming = (rows(Record, view.position, status="active", limit=1, **{end: ids}) for end in ("subject", "object"))
        if entity.status == "retracted" and any(naming):
            with draft.attempt() as attempt:
                draft.amend(entity, replace(entity, status="active", text=""))
                if draft.author.authority == "agent" and policy.needs_owner(draft, attempt.operations):
                    attempt.abandon()
            return view.record(entity.id)
    return None


def existing(draft: Draft, reference: str, world: str, *, survivor: bool = True) -> Record:
    """A record that must be there already; of a merged one, by default, its survivor."""
    record = draft.view.named(_resolved(draft, reference), world)
    return merges.root(draft.view, record.id) if survivor else record


def _resolved(draft: Draft, reference: str) -> str:
    if reference not in draft.earlier_items and re.fullmatch(r"memories\[\d+\]", reference):
        raise Refused(f"{reference} is not an earlier, valid memory of this call. Put it before the one that names it.")
    return draft.earlier_items.get(reference, reference)


def link(draft: Draft, kind: LinkKind, source: Record, target: Record) -> None:
    if source.id == target.id:
        raise Refused(f"{draft.view.label(source)} can't have a link of kind {kind} to itself. Name another record.")
    if not any((old.kind, old.target) == (kind, target.id) for old in draft.view.links_from(source.id)):
        draft.add(Link(kind=kind, source=source.id, target=target.id, target_rev=target.rev, at=draft.now))


def cited_passage(draft: Draft, evidence: Evidence) -> Passage | None:
    view = draft.view
    if not evidence.passage:
        if not (evidence.url or evidence.commit or evidence.path):
            raise Refused("Evidence needs a passage, url, commit or path. `ingest` the source, then cite its passage.")
        return None
    id, _ = parse_citation(evidence.passage) or (evidence.passage, None)
    passage = view.passage(id)
    if passage and " ".join(evidence.quote.split()) in " ".join(passage.text.split()):
        return passage
    source = view.find(passage.record if passage else id)
    if source is None or source.kind not in ("source", "note"):
        raise NotFound(f'No passage or source has the id "{headline(id)}". Cite one that `ingest` or `search` gave.')
    holding = list(draft.quoting(source.id, evidence.quote))
    # A message is shown as one hit under one id, so that id may cite any part of it.
    for found in holding if evidence.quote or len(holding) == 1 else ():
        if passage is None or (found.speaker and found.ordinal - found.piece == passage.ordinal - passage.piece):
            return found
    if not evidence.quote:
        raise Refused(f"{view.label(source)} has several passages. Cite one, or add a quote.")
    where = f"It stands in passage {holding[0].id}." if holding else "Quote a short part of it word for word."
    raise Refused(f'The quote "{headline(evidence.quote)}" is not in {id}. {where}')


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


def twins(view: View, new: Record) -> list[Record]:
    """Active ones first, retracted ones last."""
    if new.kind == "entity":
        return list(filter(None, [view.entity(new.title, new.world)]))
    # Merged entities are one thing, whichever of their names a triple was stored under.
    subjects, objects = (merges.ids(view, id) if id else [""] for id in (new.subject, new.object))
    keys = (identity(replace(new, subject=s, object=o)) for s, o in product(subjects, objects))
    found = view.with_facet(*filter(None, keys))
    if new.kind == "claim":
        # The same sentence is the same claim, also where only one of its sayings spelled out the triple.
        found += [twin for twin in view.with_facet(wording_facet(new)) if bool(twin.relation) != bool(new.relation)]
    others = [twin for twin in found if twin.id != new.id and not are_told_apart(twin, new)]
    return sorted(others, key=lambda twin: (is_retracted(view, twin), twin.status != "active"))


def is_retracted(view: View, record: Record) -> bool:
    return merges.root(view, record.id).status == "retracted"


def _passages(record: Record, parts: Iterable[Part], ordinal: int) -> Iterator[Passage]:
    for part in parts:
        for piece, text in enumerate(pieces_of(part)):
            yield Passage(
                record=record.id,
                ordinal=ordinal,
                piece=piece,
                text=text,
                locator=part.locator,
                speaker=part.speaker,
                at=part.at,
                origin=part.origin,
            )
            ordinal += 1


def append_passages(draft: Draft, record: Record, parts: Iterable[Part]) -> list[Passage]:
    last = draft.view.ledger.last_passages(draft.view.position, record.id, 1)
    added = list(_passages(record, parts, last[0].ordinal + 1 if last else 0))
    draft.apply([Operation(None, passage) for passage in added])
    return added


def cut_as_before(parts: Iterable[Part], old: list[Passage]) -> list[Part]:
    """An unchanged section keeps its passages, whichever setting or model cut them."""
    held: list[list[Passage]] = []
    for passage in old:
        if not passage.piece or not held:
            held.append([])
        held[-1].append(passage)
    cuts = {
        (pieces[0].locator, "".join(piece.text for piece in pieces).rstrip()): tuple(
            accumulate(len(piece.text) for piece in pieces[:-1])
        )
        for pieces in held
    }
    return [replace(part, cuts=cuts.get((part.locator, part.text.rstrip()), part.cuts)) for part in parts]


def replace_passages(draft: Draft, record: Record, parts: Iterable[Part], *, keep: bool = True) -> list[Passage]:
    """Makes these parts the record's text, and returns the new passages. Unchanged ones keep their ids."""
    old = draft.view.passages(record.id)
    unused: dict[tuple[str, str], list[Passage]] = {}
    for passage in reversed(old if keep else []):
        unused.setdefault((passage.locator, passage.text.strip()), []).append(passage)
    operations, added, kept = [], [], set()
    for passage in _passages(record, cut_as_before(parts, old if keep else []), 0):
        if same := unused.get((passage.locator, passage.text.strip())):
            before = same.pop()
            kept.add(before.id)
            # Only its place, and the blank lines around it, may differ.
            after = replace(before, ordinal=passage.ordinal, piece=passage.piece, text=passage.text)
            operations += [Operation(before, after)] * (after != before)
        else:
            added.append(passage)
            operations.append(Operation(None, passage))
    draft.apply([*(Operation(passage, None) for passage in old if passage.id not in kept), *operations])
    return added


def cut_note(draft: Draft, before: Record | None, note: Record) -> None:
    if note.kind == "note" and (before is None or (before.title, before.text) != (note.title, note.text)):
        replace_passages(draft, note, sections(note.text), keep=before is not None and before.title == note.title)
