"""Plans one memory of another system: in its speaker's name, with its earlier wordings, as strictly as it can be."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from erstwhile.model.errors import Refused
from erstwhile.model.imports import Part, SourceText, Wording
from erstwhile.model.records import Record
from erstwhile.model.replies import headline
from erstwhile.model.requests.validation import parse
from erstwhile.model.requests.writes import NewMemory, Revision
from erstwhile.model.secrets import scrub
from erstwhile.model.text.casing import sentence_key
from erstwhile.recall.state import merges
from erstwhile.recall.state.vocabulary import vocabulary
from erstwhile.writing import assertions, rules
from erstwhile.writing.commit import refuse_all
from erstwhile.writing.draft import Draft
from erstwhile.writing.foreign.looser_forms import Item, looser_forms, without_relative_dates
from erstwhile.writing.foreign.receipts import Withheld
from erstwhile.writing.records import repeated_records
from erstwhile.writing.remember import add_links, remember
from erstwhile.writing.revise import amend
from erstwhile.writing.tombstones import screen

_AMENDED = ("type", "title", "fields", "confidence", "importance")
_CORRECTED = ("text", "subject", "relation", "object", "value")


@dataclass(frozen=True, slots=True)
class Told:
    """The record that one entry came to."""

    id: str
    is_own: bool  # the entry made the record, and didn't just say again what the memory held
    revisions: int = 0
    is_loosened: bool = False


@contextmanager
def speaking(draft: Draft, by: str, at: int | None) -> Iterator[None]:
    """Plan the block in another speaker's name, at their time. Their clock may be wrong, so it is now at the latest."""
    author = draft.author
    said_at = draft.said_at
    draft.author = replace(author, actor=headline(scrub(by).text, 200) or author.actor)
    draft.said_at = said_at if at is None else min(at, draft.now)
    try:
        yield
    finally:
        draft.author = author
        draft.said_at = said_at


@contextmanager
def checked(draft: Draft) -> Iterator[None]:
    """Take the block back if it breaks a rule. The commit would refuse a whole chunk for one such entry."""
    with draft.attempt() as attempt:
        yield
        refuse_all(rules.broken_by(draft.view, attempt.operations))


def tell(draft: Draft, item: Item, earlier: Sequence[Wording]) -> Told:
    """Plan a new entry, with its earlier wordings as revisions if they can be kept."""
    _withhold_erased(draft, item)
    history = _distinct([wording for wording in earlier if not _is_erased(draft, wording.text)], item)
    if history:
        with suppress(Refused):
            return _loosely(draft, item, lambda form: _with_history(draft, form, history))
    told = _loosely(draft, item, lambda form: _remember(draft, parse(NewMemory, form)))
    return replace(told, is_loosened=told.is_loosened or bool(history))


def update(draft: Draft, record: Record, item: Item) -> Told:
    """Plan what the other system has changed in an entry that an earlier import brought."""
    _withhold_erased(draft, item)
    return _loosely(draft, item, lambda form: _update(draft, record, parse(NewMemory, form)))


def is_vouched_for(draft: Draft, id: str) -> bool:
    """Tell whether the owner wrote or accepted a record.

    Agents must treat what was merely imported as the owner's too. A later import need not.
    """
    return any(member.authority == "owner" for member in merges.group(draft.view, id))


def _is_erased(draft: Draft, text: str) -> bool:
    return screen(draft.view, SourceText("", "document", "", [Part(text)])).skipped > 0


def _withhold_erased(draft: Draft, item: Item) -> None:
    if "text" in item and _is_erased(draft, str(item["text"])):
        raise Withheld("entries erased since")


def _distinct(earlier: list[Wording], item: Item) -> list[Wording]:
    """Return the earlier wordings that aren't empty or the same as the next."""
    texts = [*(wording.text.strip() for wording in earlier), str(item.get("text", "")).strip()]
    return [wording for number, wording in enumerate(earlier) if texts[number] not in ("", texts[number + 1])]


def _loosely(draft: Draft, item: Item, plan: Callable[[Item], Told]) -> Told:
    """Plan an item, or else the first looser form of it that isn't refused."""
    datable = without_relative_dates(item)
    if datable != item:
        return replace(_loosely(draft, datable, plan), is_loosened=True)
    try:
        with checked(draft):
            return plan(item)
    except Withheld:
        raise
    except Refused:
        for form in looser_forms(item, vocabulary(draft.view)):
            try:
                with checked(draft):
                    return replace(plan(form), is_loosened=True)
            except Withheld:
                raise
            except Refused:
                continue
        raise


def _remember(draft: Draft, memory: NewMemory) -> Told:
    """Remember an entry, without altering a record that says the same or bringing back one retracted here."""
    view = draft.view
    with draft.attempt() as attempt:
        done = remember(draft, memory)
        if done.is_new:
            if done.note and any(
                _was_retracted_here(draft, old) for old in repeated_records(view, view.record(done.id))
            ):
                raise Withheld("entries retracted, merged or archived since")
            return Told(done.id, is_own=True)
        altered = (operation.before for operation in attempt.operations if isinstance(operation.before, Record))
        known = next((record for record in altered if record.id in merges.ids(view, done.id)), None)
        if known is None:
            return Told(done.id, is_own=False)
        attempt.abandon()
    return _say_again(draft, known, memory)


def _say_again(draft: Draft, known: Record, memory: NewMemory) -> Told:
    """Assert a known record. An import only fills gaps, and leaves the owner's and the archive as they are."""
    if known.status == "archived" or is_vouched_for(draft, known.id):
        assertions.say(draft, known, memory)
        add_links(draft, known, memory)
    else:
        fields = {name: value for name, value in memory.fields.items() if name not in known.fields}
        held = {name: None for name in ("confidence", "importance") if getattr(known, name) is not None}
        remember(draft, memory.model_copy(update={"fields": fields, **held}))
    return Told(known.id, is_own=False)


def _was_retracted_here(draft: Draft, record: Record) -> bool:
    """Tell whether anyone but an import retracted a record. What the other system took back, it may say again."""
    root = merges.root(draft.view, record.id)
    change = draft.view.ledger.change(position=root.since)
    return root.status == "retracted" and change is not None and change.authority != "import"


def _with_history(draft: Draft, item: Item, earlier: list[Wording]) -> Told:
    """Plan an entry as its first wording, then a correction for each later one."""
    memory = parse(NewMemory, item)
    first, *later = earlier
    with speaking(draft, first.by or draft.author.actor, first.at if first.at is not None else draft.said_at):
        told = _remember(draft, parse(NewMemory, item | {"text": first.text}))
    for wording in (*later, Wording(memory.text)):
        record = draft.view.record(told.id)
        if not told.is_own or record.status != "active" or record.kind == "source":
            raise Refused("An earlier wording is another record's.")
        with speaking(draft, wording.by or draft.author.actor, wording.at):
            _reword(draft, record, parse(NewMemory, item | {"text": wording.text}))
    return replace(told, revisions=len(earlier))


def _update(draft: Draft, record: Record, memory: NewMemory) -> Told:
    given = {name: getattr(memory, name) for name in _AMENDED if name in memory.model_fields_set}
    names = {"tags": [*record.tags, *memory.tags], "aliases": [*record.aliases, *memory.aliases]}
    period = {name: getattr(memory, name) for name in ("valid_from", "valid_until") if getattr(memory, name)}
    if period:
        stated = [assertion for assertion in draft.view.assertions(record.id) if assertion.stance == "says"]
        period["assertion"] = stated[-1].id
    amend.amend(draft, record, parse(Revision, {"id": record.id, "action": "amend", **given, **names, **period}))
    record = draft.view.record(record.id)
    if memory.text.strip() not in ("", record.text.strip()) and (memory.title or record.kind != "entity"):
        _reword(draft, record, memory)
    add_links(draft, merges.root(draft.view, record.id), memory)
    return Told(record.id, is_own=True)


def _reword(draft: Draft, record: Record, memory: NewMemory) -> None:
    """Correct a record. A revision bears the commit's time, so assertions keep who said each wording, and when."""
    names = _CORRECTED if memory.relation else ("text",)
    parts = {name: getattr(memory, name) for name in names}
    amend.correct(draft, record, parse(Revision, {"id": record.id, "action": "correct", **parts}))
    if record.kind == "claim" and sentence_key(record.text) != sentence_key(memory.text):
        for said in draft.view.assertions(record.id):
            if said.stance == "says" and not said.wording:
                draft.amend(said, replace(said, wording=record.text))
    assertions.say(draft, draft.view.record(record.id), memory)
