"""Gives a record its shape from what the caller sent, resolves what it refers to, and finds those that it repeats."""

import json
import re
from dataclasses import replace
from itertools import product

from erstwhile.model import limits
from erstwhile.model.errors import Refused
from erstwhile.model.identity import identity, name_facet, name_key, title_facet, wording_facet
from erstwhile.model.records import GLOBAL, REAL, THING, Kind, Link, LinkKind, Record, parse_citation
from erstwhile.model.replies import headline
from erstwhile.model.requests.writes import Content, NewMemory
from erstwhile.model.text.casing import are_told_apart
from erstwhile.model.text.passages import sections
from erstwhile.model.time.dates import parse_moment
from erstwhile.model.time.periods import UNKNOWN
from erstwhile.recall.state import merges
from erstwhile.recall.state.projects import project_name
from erstwhile.recall.state.vocabulary import vocabulary
from erstwhile.recall.view import View
from erstwhile.store.vault import VAULT_ORIGIN
from erstwhile.writing import policy
from erstwhile.writing.draft import Draft
from erstwhile.writing.passages import replace_passages, said_in
from erstwhile.writing.vocabulary import conform

DEFAULT_TYPE = {"claim": "fact", "entity": THING, "note": "note", "source": "document"}
EARLIER_ITEM = re.compile(r"memories\[\d+\]")  # how a memory names one before it in the same call


def as_record(draft: Draft, item: NewMemory) -> Record:
    """Return the record that a memory describes. Entities that its triple names are created if they are missing."""
    kind = item.kind
    if "kind" not in item.model_fields_set and not item.relation:
        kind = vocabulary(draft.view).kind_of(item.type) or kind
    record = replace(
        plain_record(item, kind),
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


def plain_record(item: NewMemory, kind: Kind) -> Record:
    """Return as much of a memory's record as follows from the memory alone, without its triple."""
    text = item.text if kind in ("note", "source") else item.text.strip()
    title = item.title
    if kind == "entity" and not title:
        title = text
        text = ""
    elif kind != "claim" and not title:
        first_line = text.strip().partition("\n")[0]
        title = headline(first_line.lstrip("# "), 80)
    default_type = "inference" if item.premises and kind == "claim" else DEFAULT_TYPE[kind]
    return Record(
        kind=kind,
        type=item.type or default_type,
        title=title,
        text=text,
        fields={name: value for name, value in item.fields.items() if value is not None},
        tags=with_names((), item.tags),
        aliases=with_names((), item.aliases),
        world=item.world or REAL,
        confidence=item.confidence,
        importance=item.importance,
        pinned=bool(item.pinned),
        author="",
        at=0,
    )


def with_triple(draft: Draft, record: Record, item: Content) -> Record:
    """Return the record with the item's parts of a triple in place of its own."""
    if record.kind != "claim":
        raise Refused(f"Only a claim has a relation, an object or a value. Link this {record.kind} with `about`.")
    if item.object and item.value:
        raise Refused("Give `object` (an entity) or `value` (plain data), not both.")
    if item.subject:
        record = replace(record, subject=referent(draft, item.subject, record.world).id)
    if item.object:
        record = replace(record, object=referent(draft, item.object, record.world).id, value="")
    elif item.value:
        record = replace(record, object="", value=item.value)
    record = replace(record, relation=item.relation or record.relation)
    if not (record.subject and record.relation and (record.object or record.value)):
        raise Refused("A triple needs `subject`, `relation`, and `object` or `value`. Give all three, or only `text`.")
    return record


def with_date(record: Record, item: Content) -> Record:
    """Return an event with its date among its fields: the same words on another day are another event."""
    if record.type != "event" or record.kind != "claim":
        return record
    date = item.valid_from or str(record.fields.get("date", ""))
    fields = {name: value for name, value in record.fields.items() if name != "date"}
    if date.startswith("label:"):
        fields["date"] = date
    elif date not in ("", UNKNOWN):
        fields["date"] = parse_moment(date).text
    return replace(record, fields=fields)


def with_names(names: tuple[str, ...], more: list[str]) -> tuple[str, ...]:
    """Return tags or aliases with more added. The first spelling of each wins."""
    spellings: dict[str, str] = {}
    for name in (*names, *more):
        if name:
            spellings.setdefault(name_key(name), name)
    return tuple(spellings.values())


def is_described(entity: Record) -> bool:
    """Tell whether an entity is more than a name."""
    return bool(entity.text or entity.fields)


def check_text(record: Record) -> None:
    """Refuse a record whose text is empty, or whose text or title is too long."""
    wording = record.title if record.kind == "entity" else record.text.strip()
    if not wording:
        raise Refused("`text` is empty. Say what to remember.")
    if len(record.title) > limits.NAME_CHARS:
        raise Refused(f"A name has at most {limits.NAME_CHARS:,} characters. Give a short `title`.")
    if record.kind in ("claim", "entity") and len(record.text) > limits.SENTENCE_CHARS:
        raise Refused(f"A {record.kind} has at most {limits.SENTENCE_CHARS:,} characters. Store this as a note.")


def check_fields(before: Record, after: Record) -> None:
    """Refuse fields that grow past their limit. One call's are checked as arguments, but those of several add up."""
    old_size = len(json.dumps(before.fields, ensure_ascii=False))
    new_size = len(json.dumps(after.fields, ensure_ascii=False))
    if new_size > max(old_size, limits.FIELDS_CHARS):
        raise Refused(f"A record's `fields` have at most {limits.FIELDS_CHARS:,} characters. Keep long text in a note.")


def check_name_is_free(draft: Draft, before: Record | None, note: Record) -> None:
    """Refuse to give a note a name that a note in the vault has, since links and `fetch` could mean either."""
    if note.kind != "note" or note.type == "journal" or note.origin or draft.author.authority == "import":
        return
    had = {name_key(name) for name in (before.title, *before.aliases)} if before else set()
    for name in (name for name in (note.title, *note.aliases) if name_key(name) not in had):
        for other in draft.view.with_facet(title_facet(name)):
            if other.origin.startswith(VAULT_ORIGIN) and (other.status, other.world) == ("active", note.world):
                raise Refused(
                    f"The note {draft.view.label(other)} has that name. It is the owner's file "
                    f"{other.origin.removeprefix(VAULT_ORIGIN)} in the vault. Edit that file, or choose another title."
                )


def cut_note(draft: Draft, before: Record | None, note: Record) -> None:
    """Give a new or reworded note its passages. Any other record is left alone."""
    if note.kind != "note":
        return
    if before is None or before.title != note.title:
        replace_passages(draft, note, said_in(note.code.state, sections(note.text)), keep=False)
    elif before.text != note.text:
        replace_passages(draft, note, said_in(note.code.state, sections(note.text)))


def referent(draft: Draft, reference: str, world: str) -> Record:
    """Return any record by its id, or an entity by its name, which is created if it is missing."""
    cited = parse_citation(_resolved(draft, reference))
    if cited:
        return draft.view.record(cited[0])
    if not reference:
        raise Refused("A name is empty. Leave it out, or give one.")
    found = draft.view.entity(reference, world) or reclaim(draft, reference, world)
    if found:
        return found
    return draft.add(
        Record(kind="entity", type=THING, title=reference, world=world, author=draft.author.actor, at=draft.now)
    )


def reclaim(draft: Draft, name: str, world: str) -> Record | None:
    """Return a retracted entity that active claims still name: a second of that name would split their succession.

    It comes back without its description, unless the owner retracted it and an agent names it.
    """
    view = draft.view
    for entity in view.with_facet(name_facet(world, name)):
        if entity.status == "retracted" and is_named_by_a_claim(view, entity):
            with draft.attempt() as attempt:
                draft.amend(entity, replace(entity, status="active", text=""))
                if draft.author.authority == "agent" and policy.needs_owner(draft, attempt.operations):
                    attempt.abandon()
            return view.record(entity.id)
    return None


def existing(draft: Draft, reference: str, world: str, *, survivor: bool = True) -> Record:
    """Return a record that must be there already; of a merged one, by default, its survivor."""
    record = draft.view.named(_resolved(draft, reference), world)
    return merges.root(draft.view, record.id) if survivor else record


def link(draft: Draft, kind: LinkKind, source: Record, target: Record) -> None:
    """Link two records, unless they have such a link already."""
    if source.id == target.id:
        raise Refused(f"{draft.view.label(source)} can't have a link of kind {kind} to itself. Name another record.")
    if not any((old.kind, old.target) == (kind, target.id) for old in draft.view.links_from(source.id)):
        draft.add(Link(kind=kind, source=source.id, target=target.id, target_rev=target.rev, at=draft.now))


def repeated_records(view: View, new: Record) -> list[Record]:
    """Return the records that a new or altered one would repeat: active ones first, retracted ones last."""
    if new.kind == "entity":
        entity = view.entity(new.title, new.world)
        return [entity] if entity else []
    keys = _identities(view, new)
    if new.kind != "claim":
        found = view.with_facet(*keys)
    elif view.with_facet(*keys, wording_facet(new)):
        # The same sentence is the same claim, also where only one of its assertions spelled out the triple.
        same_wording = view.with_facet(wording_facet(new))
        found = view.with_facet(*keys) + [old for old in same_wording if bool(old.relation) != bool(new.relation)]
    else:
        return []
    others = [old for old in found if old.id != new.id and not are_told_apart(old, new)]
    return sorted(others, key=lambda old: (is_retracted(view, old), old.status != "active"))


def is_retracted(view: View, record: Record) -> bool:
    """Tell whether the record is retracted, or was merged into one that is."""
    return merges.root(view, record.id).status == "retracted"


def _identities(view: View, record: Record) -> list[str]:
    """Return a record's identity under each name of its ends: merged entities are one thing, whichever was used."""
    subjects = merges.ids(view, record.subject) if record.subject else [""]
    objects = merges.ids(view, record.object) if record.object else [""]
    keys = (identity(replace(record, subject=subject, object=object)) for subject, object in product(subjects, objects))
    return [key for key in keys if key]


def is_named_by_a_claim(view: View, entity: Record) -> bool:
    ids = merges.ids(view, entity.id)
    ends = ("subject", "object")
    return any(view.ledger.rows(Record, view.position, status="active", limit=1, **{end: ids}) for end in ends)


def _resolved(draft: Draft, reference: str) -> str:
    """Return the id of the earlier memory of this call that a reference names, or else the reference."""
    if reference not in draft.earlier_items and EARLIER_ITEM.fullmatch(reference):
        raise Refused(f"{reference} is not an earlier, valid memory of this call. Put it before the one that names it.")
    return draft.earlier_items.get(reference, reference)
