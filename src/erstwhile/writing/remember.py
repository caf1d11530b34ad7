"""Plans `remember`: a new record, or one more assertion of a record that the memory already holds."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from math import inf

from erstwhile.model.errors import Refused
from erstwhile.model.records import Assertion, Record
from erstwhile.model.requests.writes import Content, NewMemory, Remember
from erstwhile.model.text.passages import sections
from erstwhile.model.time.showing import local_bound
from erstwhile.recall.state import history, merges
from erstwhile.recall.state.status import periods_of, status_of
from erstwhile.recall.state.trust import is_untrusted
from erstwhile.recall.view import View, per_view
from erstwhile.writing import assertions
from erstwhile.writing.commit import plan_each
from erstwhile.writing.draft import Draft
from erstwhile.writing.passages import append_passages, said_now
from erstwhile.writing.policy import amend_or_hold, hold_succession
from erstwhile.writing.proposals.verdicts import vouch, vouching_together
from erstwhile.writing.records import (
    DEFAULT_TYPE,
    as_record,
    check_fields,
    check_name_is_free,
    cut_note,
    existing,
    is_described,
    is_retracted,
    link,
    reclaim,
    referent,
    repeated_records,
    with_names,
)
from erstwhile.writing.replies import StoredMemory, WriteReply
from erstwhile.writing.vocabulary import implied, said_fields


@dataclass(frozen=True, slots=True)
class Remembered:
    """The record that one memory came to, and the assertions that it added."""

    id: str
    is_new: bool
    assertions: Sequence[Assertion]
    note: str = ""


def remember_all(draft: Draft, request: Remember) -> WriteReply:
    """Plan a whole `remember`, and say what each memory did once all of them are in place."""

    def plan(item: NewMemory, place: str) -> Remembered:
        remembered = remember(draft, item)
        draft.earlier_items[place] = remembered.id
        return remembered

    with vouching_together(draft):
        stored = plan_each("memories", request.memories, NewMemory, plan)
    ids = [remembered.id for remembered in stored]
    ended = _ended_by(draft, ids)
    hold_succession(draft, ids)
    return WriteReply(memories=tuple(_describe(draft.view, remembered, ended[remembered.id]) for remembered in stored))


def remember(draft: Draft, item: NewMemory) -> Remembered:
    """Plan one memory: its record, its assertions and its links."""
    view = draft.view
    new = as_record(draft, item)
    if new.kind == "entity" and not view.entity(new.title, new.world):
        reclaim(draft, new.title, new.world)
    repeated = repeated_records(view, new)
    known = next((old for old in repeated if not is_retracted(view, old)), None)
    note = ""
    if known:
        record = _add_to(draft, known, replace(new, fields=said_fields(view, known, new, item)))
    else:
        record = _create(draft, new, retracted=repeated)
        if repeated:
            note = f"The same was retracted as {repeated[-1].id}. This is a new {new.kind}."
    if record.type == "event" and not item.valid_from:
        item = item.model_copy(update={"valid_from": record.fields.get("date", "")})
    said = assertions.say(draft, record, item)
    if said:
        survivor = merges.root(view, record.id)
        amend_or_hold(draft, survivor, replace(survivor, status="active"))  # it comes out of the archive
        if known:
            vouch(draft, record.id, with_links=False)
        record = view.record(record.id)
    else:
        note = "The assistant only repeated what the memory held, so that adds no saying."
    if item.subject and not item.relation:
        link(draft, "about", record, referent(draft, item.subject, record.world))
    add_links(draft, record, item)
    remember_implied(draft, record, known)
    return Remembered(merges.root(view, record.id).id, known is None, said, note)


def add_links(draft: Draft, record: Record, item: Content) -> None:
    """Link a record to what the item says that it is about, rests on and replaces."""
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
    """Keep in step with a record the claims that its fields stand for, such as a signal's observer."""
    if before is not None and before.fields == record.fields:
        return
    view = draft.view
    wanted = implied(view, record)
    had = _implied_before(view, before) if before else []
    for item in wanted:
        if item not in had:
            remember(draft, item)
    dropped = [item for item in had if item not in wanted]
    if not dropped:
        return
    kept = {claim.id for item in implied(view, record) for claim in _claims_for(view, item)}
    outdated = {claim.id: claim for item in dropped for claim in _claims_for(view, item)}
    for claim in outdated.values():
        if claim.id not in kept:
            amend_or_hold(draft, claim, replace(claim, status="retracted"))


def _create(draft: Draft, new: Record, *, retracted: list[Record]) -> Record:
    """Add a record with its passages. `retracted` are the earlier records that said the same."""
    # Retracting it and saying it again is no way to lose the label.
    if draft.author.authority == "agent" and any(is_untrusted(draft.view, old) for old in retracted):
        new = replace(new, untrusted=True)
    if new.kind == "source":
        source = draft.add(replace(new, text=""))
        append_passages(draft, source, said_now(draft, source, sections(new.text)))
        return source
    check_name_is_free(draft, None, new)
    record = draft.add(new)
    cut_note(draft, None, record)
    return record


def _add_to(draft: Draft, known: Record, new: Record) -> Record:
    """Give a record what saying it again adds. What it already says is never replaced here."""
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
    check_name_is_free(draft, known, after)
    amend_or_hold(draft, known, after)
    return draft.view.record(known.id)


def _implied_before(view: View, record: Record) -> list[NewMemory]:
    """Return the claims that an old version's fields stood for.

    It goes field by field: one that names what has since been erased or undone must not keep the record from changing.
    """
    found = []
    for name, value in record.fields.items():
        ends = value if isinstance(value, list) else [value]
        for end in ends:
            with suppress(Refused):
                found += implied(view, replace(record, fields={name: end}))
    return found


def _claims_for(view: View, item: NewMemory) -> list[Record]:
    """Return the active claims that an implied one came to."""
    if not (view.find(item.subject) and view.find(item.object)):
        return []
    subjects = merges.ids(view, item.subject)
    objects = merges.ids(view, item.object)
    claims = view.records(subject=subjects, relation=item.relation, object=objects)
    return [claim for claim in claims if claim.status == "active"]


def _ended_by(draft: Draft, ids: list[str]) -> dict[str, list[str]]:
    """Return, for each record, those that were not past before this change and that it has now succeeded."""
    view = draft.view
    view.preload(ids, with_values=True)
    affected = set(history.with_related_values(view, ids))
    affected |= {link.target for id in ids for link in merges.links_from(view, id, "replaces")}
    succeeded = [
        id for id in sorted(affected) if periods_of(view, id).status == "past" and periods_of(view, id).successor
    ]
    draft.before.preload(succeeded, with_values=True)
    ended: dict[str, list[str]] = defaultdict(list)
    for id in succeeded:
        was_past = draft.before.find(id) is not None and periods_of(draft.before, id).status == "past"
        if not was_past:
            successor = merges.root(view, periods_of(view, id).successor)
            ended[successor.id].append(id)
    return ended


def _describe(view: View, remembered: Remembered, ended: list[str]) -> StoredMemory:
    record = view.record(remembered.id)
    status = status_of(view, record)
    period = _period(view, record.id)
    return StoredMemory(
        id=record.id,
        citation=record.citation,
        outcome=_outcome(view, remembered),
        project=record.project,
        status="" if status == "current" else status,
        valid_from=local_bound(period.get("valid_from", "")),
        valid_until=local_bound(period.get("valid_until", "")),
        ended=tuple(ended),
        note=remembered.note,
    )


@per_view
def _period(view: View, id: str) -> dict[str, str]:
    return periods_of(view, id).period()


def _outcome(view: View, remembered: Remembered) -> str:
    """Return whether a memory created its record, resumed one that was over, or confirmed one."""
    if remembered.is_new:
        return "created"
    if remembered.assertions and periods_of(view, remembered.id).status != "past":
        first, first_unended = _first_ordinals(view, remembered.id)
        if first < remembered.assertions[0].ordinal <= first_unended:
            return "resumed"
    return "confirmed"


@per_view
def _first_ordinals(view: View, id: str) -> tuple[float, float]:
    """Return the ordinals of a record's first assertion, and of its first that is not over."""
    spans = periods_of(view, id).spans
    ordinals = [span.assertion.ordinal for span in spans]
    unended = [span.assertion.ordinal for span in spans if span.tense(view.now) != "past"]
    return min(ordinals, default=inf), min(unended, default=inf)
