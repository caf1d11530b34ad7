"""Plans `remember`: a new record, or one more saying of a record that the memory already holds."""

from dataclasses import dataclass, replace

from erstwhile.model import limits
from erstwhile.model.cutting import sections
from erstwhile.model.errors import Refused
from erstwhile.model.identity import identity, name_key, wording_facet
from erstwhile.model.records import GLOBAL, REAL, Record
from erstwhile.model.replies import headline
from erstwhile.model.writes import Content, NewMemory
from erstwhile.recall.view import View
from erstwhile.writing.draft import Draft
from erstwhile.writing.passages import append_passages, cut_note
from erstwhile.writing.references import UNTYPED_ENTITY, link, referent
from erstwhile.writing.saying import say

_DEFAULT_TYPE = {"claim": "fact", "entity": UNTYPED_ENTITY, "note": "note", "source": "document"}


@dataclass(frozen=True, slots=True)
class Remembered:
    id: str
    outcome: str
    note: str = ""


def remember(draft: Draft, item: NewMemory) -> Remembered:
    new = _as_record(draft, item)
    twins = _twins(draft.view, new)
    known = next((twin for twin in twins if twin.status != "retracted"), None)
    if known:
        record, result = _said_again(draft, known, new), Remembered(known.id, "confirmed")
    else:
        record = draft.add(replace(new, text="") if new.kind == "source" else new)
        note = twins and f"The same was retracted as {twins[-1].id}. This is a new {new.kind}."
        result = Remembered(record.id, "created", note or "")
        cut_note(draft, None, record)
        if record.kind == "source":
            append_passages(draft, record, sections(new.text))
    say(draft, record, item)
    for reference in [*item.about, *[item.subject] * bool(item.subject and not item.relation)]:
        link(draft, "about", record, referent(draft, reference, record.world))
    return result


def _as_record(draft: Draft, item: NewMemory) -> Record:
    text = item.text if item.kind in ("note", "source") else item.text.strip()
    title = item.title
    if item.kind == "entity" and not title:
        title, text = text, ""
    elif item.kind != "claim" and not title:
        title = headline(text.strip().partition("\n")[0].lstrip("# "), 80)
    record = Record(
        kind=item.kind,
        type=item.type or _DEFAULT_TYPE[item.kind],
        title=title,
        text=text,
        fields=item.fields,
        tags=with_names((), item.tags),
        world=item.world or REAL,
        project=GLOBAL if item.kind == "entity" else project_named(item.project) or draft.project,
        confidence=item.confidence,
        author=draft.author.actor,
        at=draft.now,
    )
    check_text(record)
    return with_triple(draft, record, item) if item.relation or item.object or item.value else record


def project_named(name: str) -> str:
    return GLOBAL if name.lower() == GLOBAL else name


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


def _twins(view: View, new: Record) -> list[Record]:
    if new.kind == "entity":
        return list(filter(None, [view.entity(new.title, new.world)]))
    twins = view.with_facet(key) if (key := identity(new)) else []
    if new.kind == "claim":
        # The same sentence is the same claim, also where only one of its sayings spelled out the triple.
        worded = view.with_facet(wording_facet(new))
        twins += [twin for twin in worded if bool(twin.relation) != bool(new.relation)]
    return sorted(twins, key=lambda twin: twin.status != "active")


def _said_again(draft: Draft, known: Record, new: Record) -> Record:
    """What the new saying adds is kept; what the record already says is never replaced here."""
    label = draft.view.label(known)
    if known.kind == "note" and known.text.strip() != new.text.strip():
        raise Refused(f"The note {label} exists with another text. Use `revise` to correct it, or another title.")
    default = _DEFAULT_TYPE[known.kind]
    if known.kind == "entity" and default not in (known.type, new.type) and known.type != new.type:
        raise Refused(f"{label} is a {known.type}. Give this {new.type} another name, or amend that one's type.")
    triple = known if known.relation else new
    after = replace(
        known,
        status="active",
        type=new.type if known.type == default else known.type,
        title=known.title or new.title,
        text=known.text or new.text,
        subject=triple.subject,
        relation=triple.relation,
        object=triple.object,
        value=triple.value,
        fields=known.fields | new.fields,
        tags=with_names(known.tags, list(new.tags)),
        confidence=known.confidence if new.confidence is None else new.confidence,
    )
    return draft.amend(known, after)
