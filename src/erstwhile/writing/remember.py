"""Plans `remember`: a new record, or one more saying of a record that the memory already holds.

Plans a whole `remember`, and says what each memory did once all of them are in place.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from math import inf

from erstwhile.model.errors import Refused
from erstwhile.model.records import Assertion, Record
from erstwhile.model.replies import Reply, without_empty
from erstwhile.model.requests.writes import Content, NewMemory, Remember
from erstwhile.model.text.passages import sections
from erstwhile.recall.state import history, merges
from erstwhile.recall.state.labels import disputes, labels
from erstwhile.recall.state.status import standing, status_of
from erstwhile.recall.state.trust import is_untrusted
from erstwhile.recall.view import View, per_view
from erstwhile.writing import assertions
from erstwhile.writing.commit import each
from erstwhile.writing.draft import Draft
from erstwhile.writing.policy import amend_or_hold, hold_succession
from erstwhile.writing.proposals.verdicts import vouch, vouching_together
from erstwhile.writing.records import (
    DEFAULT_TYPE,
    append_passages,
    as_record,
    check_fields,
    cut_note,
    existing,
    is_described,
    is_retracted,
    link,
    reclaimed,
    referent,
    twins,
    with_names,
)
from erstwhile.writing.vocabulary import implied, said_fields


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
    if sayings := assertions.say(draft, record, item):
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
        assertions.succeed(draft, existing(draft, reference, record.world), merges.root(draft.view, record.id))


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


def remember_all(draft: Draft, request: Remember) -> Reply:
    def plan(item: NewMemory, place: str) -> Remembered:
        stored = remember(draft, item)
        draft.earlier_items[place] = stored.id
        return stored

    with vouching_together(draft):
        stored = each("memories", request.memories, NewMemory, plan)
    ended = _ended(draft, stored)
    hold_succession(draft, [one.id for one in stored])
    return {"memories": [_reply(draft, one, ended[one.id]) for one in stored]}


def _reply(draft: Draft, one: Remembered, ended: list[str]) -> Reply:
    view = draft.view
    record = view.record(one.id)
    status = status_of(view, record)
    return without_empty(
        id=record.id,
        citation=record.citation,
        outcome="created" if one.is_new else "resumed" if _resumes(draft, one) else "confirmed",
        project=record.project,
        status=status != "current" and status,
        **_period(view, record.id),
        ended=ended,
        note=one.note,
    )


@per_view
def _period(view: View, id: str) -> dict[str, str]:
    return standing(view, id).period()


def labelled(view: View, reply: Reply) -> Reply:
    """Labels come last, since they depend on whether a proposal came with the change."""

    def memory(item: Reply) -> Reply:
        record = view.record(item["id"])
        shown = [label for label in labels(view, record) if label != "unreviewed"]
        return item | without_empty(labels=shown, disputed_by=[rival.id for rival in disputes(view, record)])

    def revision(item: Reply) -> Reply:
        return item | without_empty(labels=(record := view.find(item["id"])) and labels(view, record))

    memories, revisions = reply.get("memories", ()), reply.get("revisions", ())
    return reply | without_empty(memories=list(map(memory, memories)), revisions=list(map(revision, revisions)))


def _resumes(draft: Draft, one: Remembered) -> bool:
    if not one.sayings or standing(draft.view, one.id).status == "past":
        return False
    first, first_unended = _first_sayings(draft.view, one.id)
    return first < one.sayings[0].ordinal <= first_unended


@per_view
def _first_sayings(view: View, id: str) -> tuple[float, float]:
    """The ordinals of its first saying, and of the first that is not over."""
    spans = standing(view, id).spans
    unended = (span for span in spans if span.tense(view.now) != "past")
    first, first_unended = (min((span.assertion.ordinal for span in some), default=inf) for some in (spans, unended))
    return first, first_unended


def _ended(draft: Draft, stored: list[Remembered]) -> dict[str, list[str]]:
    """For each stored record, those that were not past before this change and that it has now succeeded."""
    view, before = draft.view, draft.before
    affected = set(history.with_kin(view, (one.id for one in stored)))
    affected |= {link.target for one in stored for link in merges.links_from(view, one.id, "replaces")}
    ended: dict[str, list[str]] = defaultdict(list)
    for id in sorted(affected):
        now = standing(view, id)
        if now.status == "past" and now.successor and not (before.find(id) and standing(before, id).status == "past"):
            ended[merges.root(view, now.successor).id].append(id)
    return ended
