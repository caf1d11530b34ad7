"""Plans `revise`. Each action is a small function that says which of a revision's arguments it takes."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from erstwhile.model.errors import Refused
from erstwhile.model.records import Record, parse_citation
from erstwhile.model.terms import contains, fold
from erstwhile.model.writes import Revision
from erstwhile.writing.draft import Draft
from erstwhile.writing.passages import cut_note
from erstwhile.writing.remember import check_text, with_triple
from erstwhile.writing.saying import say
from erstwhile.writing.undo import undo

Plan = Callable[[Draft, Record, Revision], str | None]


@dataclass(frozen=True, slots=True)
class Revised:
    id: str
    action: str
    note: str = ""


@dataclass(frozen=True, slots=True)
class _Action:
    plan: Plan
    takes: frozenset[str]
    statuses: tuple[str, ...]


_ACTIONS: dict[str, _Action] = {}


def action(takes: str = "", *, on: tuple[str, ...] = ("active",)) -> Callable[[Plan], Plan]:
    """Registers a plan under its name. It may return a note for the reply."""

    def register(plan: Plan) -> Plan:
        _ACTIONS[plan.__name__] = _Action(plan, frozenset(takes.split()), on)
        return plan

    return register


def revise(draft: Draft, item: Revision) -> Revised:
    given = set(item.model_dump(exclude_defaults=True)) - {"id", "action"}
    takes = _ACTIONS[item.action].takes if item.action != "undo" else frozenset()
    if extra := ", ".join(sorted(given - takes)):
        raise Refused(f"`{item.action}` doesn't take {extra}. It takes: {', '.join(['id', *sorted(takes)])}.")
    if item.action == "undo":
        undo(draft, item.id)
        return Revised(item.id, item.action)
    record = _target(draft, item)
    return Revised(record.id, item.action, _ACTIONS[item.action].plan(draft, record, item) or "")


def _target(draft: Draft, item: Revision) -> Record:
    id, rev = parse_citation(item.id) or ("", None)
    if id and (passage := draft.view.passage(id)):
        raise Refused(f"{id} is a passage, and passages never change. Revise its source, {passage.record}.")
    record = draft.view.named(item.id)
    if rev not in (None, record.rev, (draft.before.find(id) or record).rev):
        raise Refused(f"{item.id} has moved on to {record.citation}. Fetch that, then revise it if you still want to.")
    if record.status not in _ACTIONS[item.action].statuses:
        raise Refused(
            f"{draft.view.label(record)} is {record.status}, so `{item.action}` doesn't apply. "
            "Fetch it to see its history; undo takes a change back."
        )
    return record


@action("text title subject relation object value fields evidence")
def correct(draft: Draft, record: Record, item: Revision) -> str | None:
    if record.kind == "source":
        raise Refused("A source is kept verbatim. Remember a claim that sets it right, or retract the source.")
    text = item.text if record.kind == "note" else item.text.strip()
    after = replace(record, text=text or record.text, title=item.title or record.title)
    after = replace(after, fields=record.fields | item.fields)
    note = None
    if item.subject or item.relation or item.object or item.value:
        after = with_triple(draft, after, item)
    elif record.relation and after.text != record.text:
        target = record.value or draft.view.record(record.object).title
        if not contains(fold(after.text), fold(target)):
            after = replace(after, subject="", relation="", object="", value="")
            note = f'The triple was dropped, since "{target}" is no longer in the text. Correct it to give a new one.'
    if after == record:
        raise Refused(f"That is what {draft.view.label(record)} says already. Give the corrected text.")
    check_text(after)
    after = draft.amend(record, after)
    cut_note(draft, record, after)
    if item.evidence:
        say(draft, after, item)
    return note


@action(on=("active", "archived"))
def retract(draft: Draft, record: Record, item: Revision) -> None:
    draft.amend(record, replace(record, status="retracted"))
