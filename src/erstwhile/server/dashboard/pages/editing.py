"""The form that edits a record. Each field comes back with what it showed, so that only what was touched is saved."""

import json
from dataclasses import dataclass
from typing import Any

from erstwhile.model.errors import Refused
from erstwhile.model.records import GLOBAL, PERSONAL, Record
from erstwhile.model.replies import Reply, without_empty
from erstwhile.model.requests.validation import parse
from erstwhile.model.requests.writes import Revision
from erstwhile.model.text.terms import contains, fold
from erstwhile.model.time.periods import UNKNOWN, check_period, spans_of
from erstwhile.model.time.showing import local_bound
from erstwhile.recall.state import merges
from erstwhile.recall.state.status import in_force
from erstwhile.recall.state.vocabulary import vocabulary
from erstwhile.recall.view import View
from erstwhile.server.dashboard.forms import is_untouched, listed, retyped
from erstwhile.server.dashboard.mistakes import Mistake
from erstwhile.server.dashboard.pages.actions import revise, shown_record
from erstwhile.server.dashboard.request import Done, Visit, action

_MOST_PERIODS = 10
_MOST_PROJECTS = 200


@dataclass(frozen=True, slots=True)
class Choices:
    """What the fields of a form that writes suggest."""

    projects: list[str]
    types: list[str]
    relations: list[str]


@dataclass(frozen=True, slots=True)
class StatedPeriod:
    """A period as it was stated, and not as later values have shortened it."""

    assertion: str  # empty where all assertions state the same
    start: str
    end: str


@dataclass(frozen=True, slots=True)
class EditForm:
    """What the form shows besides the record itself."""

    choices: Choices
    periods: list[StatedPeriod]
    fields: dict[str, str]


def choices(view: View) -> Choices:
    known = vocabulary(view)
    projects = [GLOBAL, PERSONAL, *view.ledger.ever_used("project", _MOST_PROJECTS)]
    return Choices(list(dict.fromkeys(filter(None, projects))), sorted(known.types), sorted(known.relations))


def edit_form(view: View, record: Record) -> EditForm:
    periods = _stated_periods(view, record) if record.kind in ("claim", "note") else []
    fields = {name: _as_typed(value) for name, value in record.fields.items()}
    if record.type == "event":
        fields.pop("date", None)  # it is the period's start
    return EditForm(choices(view), periods, fields)


def _stated_periods(view: View, record: Record) -> list[StatedPeriod]:
    stated = [said for said in merges.assertions_of(view, record.id) if said.stance == "says"]
    is_one = len({(said.valid_from, said.valid_until) for said in stated}) == 1
    endings = [said for said in in_force(view, record.id) if said.stance == "ends"]
    periods = []
    for said in stated[-1:] if is_one else stated[-_MOST_PERIODS:]:
        (span,) = spans_of(said.record, [said, *endings])
        end = span.end.text if span.ended else said.valid_until
        periods.append(StatedPeriod("" if is_one else said.id, local_bound(said.valid_from), local_bound(end)))
    return periods


def _as_typed(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


@action("/records/{id}/correct")
def edit(visit: Visit) -> Done:
    """Save all edits as one change, or first ask what becomes of a triple that the new sentence may not match."""
    record = shown_record(visit)
    correction = _reworded(visit, record)
    triple = _edited_triple(visit, record)
    if visit.text("triple") == "drop":
        triple = {"remove": ["triple"]}
    elif record.relation and "text" in correction:
        question = _triple_question(visit, record, correction["text"], triple)
        if question and visit.text("triple") != "keep":
            return Done("", question=question)
        triple = {"relation": record.relation} | triple  # naming any part of a triple keeps the rest
    correction |= triple
    amendments = [*_edited_periods(visit), _amendment(visit, record)]
    revisions = [{"action": "amend"} | amendment for amendment in amendments if amendment]
    if correction:
        revisions.append({"action": "correct"} | correction)
    if not revisions:
        raise Refused("Nothing was changed. Edit a field, then save.")
    return revise(visit, record, revisions, "Corrected." if correction else "Saved.")


def _is_edited(visit: Visit, name: str) -> bool:
    return name in visit.given and not is_untouched(visit.text(f"{name}_was"), visit.text(name))


def _reworded(visit: Visit, record: Record) -> Reply:
    if "text" not in visit.given:
        return {}
    text = retyped(record.text, str(visit.given["text"]))
    if record.text and not text.strip():
        raise Mistake("The text can't be empty. Retract the record if it was never true.", "text")
    return {"text": text} if text.strip() and text != record.text else {}


def _edited_triple(visit: Visit, record: Record) -> Reply:
    """Return the parts of the triple that the person changed, by the names that `revise` gives them."""
    target_was = "value" if record.value else "object"
    target = visit.text("target_is") if visit.text("target_is") in ("object", "value") else target_was
    edited = {}
    for field, argument in {"subject": "subject", "relation": "relation", "target": target}.items():
        is_recast = field == "target" and record.relation and target != target_was
        if not (_is_edited(visit, field) or is_recast):
            continue
        if not visit.text(field):
            raise Mistake("A fact needs a subject, a relation, and an object or a value.", field)
        edited[argument] = visit.text(field)
    return edited


def _triple_question(visit: Visit, record: Record, text: str, edited: Reply) -> str:
    """Return what to ask before a new sentence is saved beside fields that it may no longer match, if anything."""
    with visit.session.space().view() as view:
        subject = view.record(record.subject).title
        target = record.value or view.record(record.object).title
    unedited = []
    if "subject" not in edited:
        unedited.append(subject)
    if not edited.keys() & {"object", "value"}:
        unedited.append(target)
    missing = [name for name in unedited if not contains(fold(text), fold(name))]
    if not missing:
        return ""
    return f"The sentence doesn't name “{missing[0]}”, but the fields still do. Edit them, or choose:"


def _edited_periods(visit: Visit) -> list[Reply]:
    """Return an amendment for each period that was edited. A field that was emptied takes that bound away."""
    amendments = []
    for assertion in ["", *visit.texts("assertion")]:
        bounds = {}
        for argument, emptied in (("valid_from", UNKNOWN), ("valid_until", "open")):
            field = argument + assertion
            if _is_edited(visit, field):
                bounds[argument] = _read_bound(visit, field, argument, visit.text(field) or emptied)
        if bounds:
            _check_order(visit, assertion, bounds)
            amendments.append(without_empty(assertion=assertion) | bounds)
    return amendments


def _read_bound(visit: Visit, field: str, argument: str, text: str) -> str:
    try:
        return str(getattr(parse(Revision, {"id": "it", "action": "amend", argument: text}), argument))
    except Refused as refusal:
        raise Mistake(str(visit.mistake(refusal)), field) from None


def _check_order(visit: Visit, assertion: str, bounds: dict[str, str]) -> None:
    """Refuse an end before its start beside the right field, since a record may have several periods."""
    start = bounds.get("valid_from", visit.text(f"valid_from{assertion}"))
    end = bounds.get("valid_until", visit.text(f"valid_until{assertion}"))
    try:
        check_period("" if start == UNKNOWN else start, "" if end == "open" else end)
    except Refused as refusal:
        field = "valid_until" if "valid_until" in bounds else "valid_from"
        raise Mistake(str(visit.mistake(refusal)), field + assertion) from None


def _amendment(visit: Visit, record: Record) -> Reply:
    """Return what was edited around the record's wording and its periods."""
    amendment: Reply = {}
    for name in ("title", "project", "type", "world"):
        if _is_edited(visit, name):
            if not visit.text(name):
                raise Mistake("This can be changed, but not left empty.", name)
            amendment[name] = visit.text(name)
    for name in ("tags", "aliases"):
        if _is_edited(visit, name):
            amendment[name] = listed(visit.text(name))
    for name in ("importance", "confidence"):
        if _is_edited(visit, name):
            amendment[name] = _share(visit, name)
    if "pinned_was" in visit.given and visit.text("pinned") != visit.text("pinned_was"):
        amendment["pinned"] = bool(visit.text("pinned"))
    evidence = visit.arguments("url", "quote", "path", "commit")
    if evidence:
        amendment["evidence"] = [evidence]
    more = without_empty(fields=_edited_fields(visit, record), about=listed(visit.text("about")))
    return amendment | more | without_empty(remove=visit.texts("remove"))


def _share(visit: Visit, name: str) -> float:
    percent = visit.text(name).removesuffix("%").strip()
    if not (percent.isascii() and percent.isdecimal() and len(percent) <= 3 and int(percent) <= 100):
        raise Mistake("Type a whole number from 0 to 100.", name)
    return int(percent) / 100


def _edited_fields(visit: Visit, record: Record) -> Reply:
    """Return the record's own fields that were edited or added. None takes one away."""
    edited: Reply = {}
    for name, value in record.fields.items():
        field = f"field:{name}"
        if field not in visit.given:
            continue
        text = retyped(_as_typed(value), str(visit.given[field]))
        if text == _as_typed(value):
            continue
        if not text.strip():
            edited[name] = None
        else:
            edited[name] = text if isinstance(value, str) else _read_json(text, field)
    name, text = visit.text("new_field"), visit.text("new_value")
    if bool(name) != bool(text):
        raise Mistake("A new field needs a name and a value.", "new_value" if name else "new_field")
    if name:
        edited[name] = text
    return edited


def _read_json(text: str, field: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise Mistake('Write this as it was: a number, true or false, or a list such as ["a", "b"].', field) from None
