"""Plans `remember`: a new record, or one more saying of a record that the memory already holds."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from erstwhile.model.cutting import sections
from erstwhile.model.errors import Refused
from erstwhile.model.records import Assertion, Record
from erstwhile.model.writes import Content, NewMemory
from erstwhile.recall import merges
from erstwhile.recall.trust import is_untrusted
from erstwhile.recall.view import View
from erstwhile.writing import saying
from erstwhile.writing.approving import vouch
from erstwhile.writing.draft import Draft
from erstwhile.writing.holding import amend_or_hold
from erstwhile.writing.passages import append_passages, cut_note
from erstwhile.writing.references import existing, link, reclaimed, referent
from erstwhile.writing.shaping import DEFAULT_TYPE, as_record, check_fields, is_described, with_names
from erstwhile.writing.twins import is_retracted, twins
from erstwhile.writing.vocabularies import implied, said_fields


@dataclass(frozen=True, slots=True)
class Remembered:
    id: str
    is_new: bool
    sayings: Sequence[Assertion]
    note: str = ""


def remember(draft: Draft, item: NewMemory) -> Remembered:
    new = as_record(draft, item)
    if new.kind == "entity" and not draft.view.entity(new.title, new.world):
        reclaimed(draft, new.title, new.world)
    found = twins(draft.view, new)
    known = next((twin for twin in found if not is_retracted(draft.view, twin)), None)
    note = ""
    if known:
        record = _said_again(draft, known, replace(new, fields=said_fields(draft.view, known, new, item)))
    else:
        # Retracting it and saying it again is no way to lose the label.
        if draft.author.authority == "agent" and any(is_untrusted(draft.view, twin) for twin in found):
            new = replace(new, untrusted=True)
        record = draft.add(replace(new, text="") if new.kind == "source" else new)
        note = f"The same was retracted as {found[-1].id}. This is a new {new.kind}." if found else ""
        cut_note(draft, None, record)
        if record.kind == "source":
            append_passages(draft, record, sections(new.text))
    if record.type == "event" and not item.valid_from:
        item = item.model_copy(update={"valid_from": record.fields.get("date", "")})
    if sayings := saying.say(draft, record, item):
        survivor = merges.root(draft.view, record.id)
        amend_or_hold(draft, survivor, replace(survivor, status="active"))  # it comes out of the archive
        if known:
            vouch(draft, record.id, with_links=False)
        record = draft.view.record(record.id)
    else:
        note = "The assistant only repeated what the memory held, so that adds no saying."
    if item.subject and not item.relation:
        link(draft, "about", record, referent(draft, item.subject, record.world))
    add_links(draft, record, item)
    remember_implied(draft, record, known)
    return Remembered(merges.root(draft.view, record.id).id, known is None, sayings, note)


def add_links(draft: Draft, record: Record, item: Content) -> None:
    for reference in item.about:
        link(draft, "about", record, referent(draft, reference, record.world))
    for reference in item.premises:
        premise = existing(draft, reference, record.world, survivor=False)
        if is_retracted(draft.view, premise):
            raise Refused(f"{draft.view.label(premise)} is retracted, so nothing can rest on it. Name other premises.")
        link(draft, "premise", record, premise)
    for reference in item.replaces:
        saying.succeed(draft, existing(draft, reference, record.world), merges.root(draft.view, record.id))


def remember_implied(draft: Draft, record: Record, before: Record | None) -> None:
    """Some fields, such as a signal's observer, are edges of the graph, and so are claims of their own."""
    if before is not None and before.fields == record.fields:
        return
    wanted, had = implied(draft.view, record), _implied_before(draft.view, before) if before else []
    for item in wanted:
        if item not in had:
            remember(draft, item)
    if outdated := [item for item in had if item not in wanted]:
        kept = {claim.id for item in implied(draft.view, record) for claim in _edges(draft.view, item)}
        for claim in {claim.id: claim for item in outdated for claim in _edges(draft.view, item)}.values():
            if claim.id not in kept:
                amend_or_hold(draft, claim, replace(claim, status="retracted"))


def _implied_before(view: View, record: Record) -> list[NewMemory]:
    """Field by field: one that names what has since been erased or undone must not keep the record from changing."""
    found = []
    for name, value in record.fields.items():
        for end in value if isinstance(value, list) else [value]:
            with suppress(Refused):
                found += implied(view, replace(record, fields={name: end}))
    return found


def _edges(view: View, item: NewMemory) -> list[Record]:
    """The standing claims that an implied one came to."""
    if not (view.find(item.subject) and view.find(item.object)):
        return []
    subjects, objects = merges.ids(view, item.subject), merges.ids(view, item.object)
    claims = view.records(subject=subjects, relation=item.relation, object=objects)
    return [claim for claim in claims if claim.status == "active"]


def _said_again(draft: Draft, known: Record, new: Record) -> Record:
    """What the new saying adds is kept; what the record already says is never replaced here."""
    label = draft.view.label(known)
    if known.kind == "note" and known.text.strip() != new.text.strip():
        raise Refused(f"The note {label} exists with another text. Use `revise` to correct it, or another title.")
    default = DEFAULT_TYPE[known.kind]
    if known.kind == "entity" and default not in (known.type, new.type) and known.type != new.type:
        raise Refused(f"{label} is a {known.type}. Give this {new.type} another name, or amend that one's type.")
    triple = known if known.relation else new
    after = replace(
        known,
        type=new.type if known.type == default else known.type,
        title=known.title or new.title,
        text=known.text or new.text,
        subject=triple.subject,
        relation=triple.relation,
        object=triple.object,
        value=triple.value,
        fields=known.fields | new.fields,
        tags=with_names(known.tags, list(new.tags)),
        aliases=with_names(known.aliases, list(new.aliases)),
        confidence=known.confidence if new.confidence is None else new.confidence,
        importance=known.importance if new.importance is None else new.importance,
        pinned=known.pinned or new.pinned,
    )
    if known.kind == "entity" and not known.text and is_described(new):
        after = replace(after, project=new.project)
    check_fields(known, after)
    amend_or_hold(draft, known, after)
    return draft.view.record(known.id)
