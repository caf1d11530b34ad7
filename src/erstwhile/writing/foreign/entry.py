"""Plans one memory of another system: in its speaker's name, with its earlier wordings, as strictly as it can be.

Looser forms of a memory that was refused. Each keeps what it displaces, under a name that nothing declares.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

from erstwhile.model import limits
from erstwhile.model.errors import Refused
from erstwhile.model.identity import slug
from erstwhile.model.imports import Part, SourceText, Wording
from erstwhile.model.records import Record
from erstwhile.model.replies import headline
from erstwhile.model.requests.validation import parse
from erstwhile.model.requests.writes import NewMemory, Revision
from erstwhile.model.secrets import scrub
from erstwhile.model.text.casing import sentence_key
from erstwhile.model.vocabulary import Vocabulary
from erstwhile.recall.state import merges
from erstwhile.recall.state.vocabulary import vocabulary
from erstwhile.writing import assertions, rules
from erstwhile.writing.commit import refuse_all
from erstwhile.writing.draft import Draft
from erstwhile.writing.foreign.receipts import Withheld
from erstwhile.writing.records import twins
from erstwhile.writing.remember import add_links, remember
from erstwhile.writing.revise import amend
from erstwhile.writing.tombstones import screen

Item = dict[str, Any]

_PREFIX = "imported_"
_NAMESAKES = 20


def looser_forms(item: Item, known: Vocabulary) -> Iterator[Item]:
    """The item with one thing loosened, then with more and more, and last under another title."""
    steps: list[Callable[[Item], Item]] = [
        lambda item: _odd_values(item, known),
        lambda item: _type_of_another_kind(item, known),
        _as_note,
        lambda item: _set_aside(item, "confidence", "importance") if _is_out_of_range(item) else item,
        lambda item: _set_aside(item, "valid_until"),
        lambda item: _set_aside(item, "valid_from", "valid_until"),
        lambda item: _undeclared_relation(item, known),
        lambda item: _undeclared_type(item, known),
    ]
    piled = [item]
    for step in steps:
        piled.append(step(piled[-1]))
    forms = [*(step(item) for step in steps[:-1]), *piled[:-1]]
    tried = [item]
    for form in (*forms, *_retitled(item), *_retitled(piled[4]), steps[-1](item), piled[-1]):
        if form not in tried:
            tried.append(form)
            yield form


def _set_aside(item: Item, *names: str) -> Item:
    if not (moved := {_PREFIX + name: item[name] for name in names if name in item}):
        return item
    return {name: value for name, value in item.items() if name not in names} | {"fields": _fields(item) | moved}


def _fields(item: Item) -> Item:
    return dict(item.get("fields", {}))


def _slug(item: Item, name: str) -> str:
    return slug(str(item.get(name, "")))


def _odd_values(item: Item, known: Vocabulary) -> Item:
    record = Record(kind="claim", type=_slug(item, "type"), relation=_slug(item, "relation"), fields=_fields(item))
    declared, values = known.fields(record), known.spelled(record)
    odd = [name for name, value in values.items() if name in declared and declared[name].wanted_instead_of(value)]
    return item | {"fields": {_PREFIX * (name in odd) + name: value for name, value in values.items()}} if odd else item


def _type_of_another_kind(item: Item, known: Vocabulary) -> Item:
    kinds = known.type(_slug(item, "type")).kind
    return _set_aside(item, "type") if kinds and item.get("kind", kinds[0]) not in kinds else item


def _as_note(item: Item) -> Item:
    is_long = len(str(item.get("text", ""))) > limits.SENTENCE_CHARS
    return item | {"kind": "note"} if is_long and item.get("kind", "claim") == "claim" else item


def _is_out_of_range(item: Item) -> bool:
    shares = (item.get(name, 0) for name in ("confidence", "importance"))
    return not all(isinstance(share, int | float) and 0 <= share <= 1 for share in shares)


def _undeclared_relation(item: Item, known: Vocabulary) -> Item:
    relation = _slug(item, "relation")
    return item | {"relation": _PREFIX + relation} if relation in known.relations else item


def _undeclared_type(item: Item, known: Vocabulary) -> Item:
    kind = known.kind_of(_slug(item, "type"))
    return {"kind": kind} | _set_aside(item, "type") if kind else item


def _retitled(item: Item) -> Iterator[Item]:
    """Two notes can't share a title, nor two entities of different types a name."""
    if (title := item.get("title")) and item.get("kind") == "entity":
        yield item | {"title": f"{title} ({item.get('type', 'thing')})"}
    elif title and item.get("kind") == "note":
        yield from (item | {"title": f"{title} ({number})"} for number in range(2, _NAMESAKES))


_AMENDED = ("type", "title", "fields", "confidence", "importance")
_CORRECTED = ("text", "subject", "relation", "object", "value")


@dataclass(frozen=True, slots=True)
class Told:
    id: str
    is_own: bool  # the entry made the record, and didn't just say again what the memory held
    revisions: int = 0
    is_loosened: bool = False


@contextmanager
def speaking(draft: Draft, by: str, at: int | None) -> Iterator[None]:
    """The other system's clock may be wrong, but nothing was said later than it was stored."""
    author, said_at = draft.author, draft.said_at
    draft.author = replace(author, actor=headline(scrub(by).text, 200) or author.actor)
    draft.said_at = said_at if at is None else min(at, draft.now)
    try:
        yield
    finally:
        draft.author, draft.said_at = author, said_at


@contextmanager
def checked(draft: Draft) -> Iterator[None]:
    """The commit would refuse a whole chunk for one entry that breaks a rule."""
    with draft.attempt() as attempt:
        yield
        refuse_all(rules.broken_by(draft.view, attempt.operations))


def tell(draft: Draft, item: Item, earlier: Sequence[Wording]) -> Told:
    _withhold_erased(draft, item)
    if history := _distinct([wording for wording in earlier if not _is_erased(draft, wording.text)], item):
        with suppress(Refused):
            return _loosely(draft, item, lambda form: _with_history(draft, form, history))
    told = _loosely(draft, item, lambda form: _remember(draft, parse(NewMemory, form)))
    return replace(told, is_loosened=told.is_loosened or bool(history))


def update(draft: Draft, record: Record, item: Item) -> Told:
    """The other system has changed what an earlier import brought."""
    _withhold_erased(draft, item)
    return _loosely(draft, item, lambda form: _update(draft, record, parse(NewMemory, form)))


def is_vouched_for(draft: Draft, id: str) -> bool:
    """Agents must treat what was imported as the owner's. A later import need not."""
    return any(member.authority == "owner" for member in merges.group(draft.view, id))


def _is_erased(draft: Draft, text: str) -> bool:
    return screen(draft.view, SourceText("", "document", "", [Part(text)])).skipped > 0


def _withhold_erased(draft: Draft, item: Item) -> None:
    if "text" in item and _is_erased(draft, str(item["text"])):
        raise Withheld("entries erased since")


def _distinct(earlier: list[Wording], item: Item) -> list[Wording]:
    texts = [*(wording.text.strip() for wording in earlier), str(item.get("text", "")).strip()]
    return [wording for number, wording in enumerate(earlier) if texts[number] not in ("", texts[number + 1])]


def _loosely(draft: Draft, item: Item, plan: Callable[[Item], Told]) -> Told:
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
    with draft.attempt() as attempt:
        done = remember(draft, memory)
        if done.is_new:
            if done.note and any(
                _was_retracted_here(draft, twin) for twin in twins(draft.view, draft.view.record(done.id))
            ):
                raise Withheld("entries retracted, merged or archived since")
            return Told(done.id, is_own=True)
        changed = (op.before for op in attempt.operations if isinstance(op.before, Record))
        if not (known := next((record for record in changed if record.id in merges.ids(draft.view, done.id)), None)):
            return Told(done.id, is_own=False)
        attempt.abandon()
    return _say_again(draft, known, memory)


def _say_again(draft: Draft, known: Record, memory: NewMemory) -> Told:
    """An import fills a record's gaps, overwrites nothing, and leaves the owner's and the archive as they are."""
    if known.status == "archived" or is_vouched_for(draft, known.id):
        assertions.say(draft, known, memory)
        add_links(draft, known, memory)
    else:
        fields = {name: value for name, value in memory.fields.items() if name not in known.fields}
        held = {name: None for name in ("confidence", "importance") if getattr(known, name) is not None}
        remember(draft, memory.model_copy(update={"fields": fields, **held}))
    return Told(known.id, is_own=False)


def _was_retracted_here(draft: Draft, twin: Record) -> bool:
    """What the other system itself took back, it may say again."""
    root = merges.root(draft.view, twin.id)
    change = draft.view.ledger.change(position=root.since)
    return root.status == "retracted" and change is not None and change.authority != "import"


def _with_history(draft: Draft, item: Item, earlier: list[Wording]) -> Told:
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
    period = {name: value for name in ("valid_from", "valid_until") if (value := getattr(memory, name))}
    if period:
        period["assertion"] = [a.id for a in draft.view.assertions(record.id) if a.stance == "says"][-1]
    amend.amend(draft, record, parse(Revision, {"id": record.id, "action": "amend", **given, **names, **period}))
    record = draft.view.record(record.id)
    if memory.text.strip() not in ("", record.text.strip()) and (memory.title or record.kind != "entity"):
        _reword(draft, record, memory)
    add_links(draft, merges.root(draft.view, record.id), memory)
    return Told(record.id, is_own=True)


def _reword(draft: Draft, record: Record, memory: NewMemory) -> None:
    """A revision bears the commit's time, so sayings keep when each wording was said, and by whom."""
    parts = {name: getattr(memory, name) for name in (_CORRECTED if memory.relation else ("text",))}
    amend.correct(draft, record, parse(Revision, {"id": record.id, "action": "correct", **parts}))
    if record.kind == "claim" and sentence_key(record.text) != sentence_key(memory.text):
        for said in draft.view.assertions(record.id):
            if said.stance == "says" and not said.wording:
                draft.amend(said, replace(said, wording=record.text))
    assertions.say(draft, draft.view.record(record.id), memory)
