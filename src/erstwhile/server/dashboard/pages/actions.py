"""The owner's revisions of a record. A form posts to the citation it showed, so a stale one is refused."""

from erstwhile.model.errors import Refused
from erstwhile.model.records import Record, parse_citation
from erstwhile.model.replies import Reply, without_empty
from erstwhile.model.text.terms import contains, fold
from erstwhile.model.time.showing import local_bound
from erstwhile.recall.state.status import periods_of
from erstwhile.server.dashboard.forms import is_untouched, retyped
from erstwhile.server.dashboard.request import Done, Visit, action

_PAIR_VERDICTS = {
    "end": "Ended. The older stays findable as something that once held.",
    "coexist": "Both hold. Neither is taken for an update of the other.",
}


@action("/records/{id}/correct")
def correct(visit: Visit) -> Done:
    """Save an edited record, or first ask what becomes of a triple that the new sentence may not match."""
    record = _shown(visit)
    text = retyped(record.text, str(visit.given.get("text", "")))
    title = visit.text("title")
    if record.text and not text.strip():
        raise Refused("The text can't be empty. Retract the record if it was never true.")
    changed = {}
    if text and text != record.text:
        changed["text"] = text
    if title and not is_untouched(record.title, title):
        changed["title"] = title
    triple = _edited_triple(visit, record)
    if visit.text("triple") == "drop":
        triple = {"remove": ["triple"]}
    elif record.relation and "text" in changed:
        question = _triple_question(visit, record, text, triple)
        if question and visit.text("triple") != "keep":
            return Done("", question=question)
        triple = {"relation": record.relation} | triple  # naming any part of a triple keeps the rest
    if not (changed or triple):
        raise Refused("Nothing was changed. Edit the text, then save it.")
    return _revise(visit, record, {"action": "correct"} | changed | triple, "Corrected.")


def _edited_triple(visit: Visit, record: Record) -> Reply:
    """Return the parts of the triple that the person changed, by the names that `revise` gives them."""
    arguments = {"subject": "subject", "relation": "relation", "target": "value" if record.value else "object"}
    edited = without_empty(value=visit.text("value"))  # only a claim without a triple has this field
    for field, argument in arguments.items():
        if field not in visit.given or is_untouched(visit.text(f"{field}_was"), visit.text(field)):
            continue
        if not visit.text(field):
            raise Refused("A fact's fields can't be empty. Fill in all three.")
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


@action("/records/{id}/end")
def end(visit: Visit) -> Done:
    record = _shown(visit)
    until = visit.text("until")
    with visit.session.space().view() as view:
        current = periods_of(view, record.id)
        stated = current.period().get("valid_until", "")
        if until and until in (stated, local_bound(stated)):
            raise Refused(f"Nothing was changed: its end is {stated} already.")
        if not until and stated and current.status == "past":
            raise Refused(f"Nothing was changed: it has ended already ({stated}). Give another date to change that.")
    revision = without_empty(action="end", valid_until=until)
    return _revise(visit, record, revision, "Ended. It stays findable as something that once held.")


@action("/records/{id}/pair")
def settle_pair(visit: Visit) -> Done:
    """Give a verdict on an older and a newer claim, from the page of either."""
    verdict = visit.text("verdict")
    if verdict not in _PAIR_VERDICTS:
        raise Refused("`verdict` must be end or coexist.")
    revision = {"id": visit.text("older"), "action": verdict, "others": [visit.text("newer")]}
    return _revise(visit, _shown(visit), revision, _PAIR_VERDICTS[verdict])


@action("/records/{id}/archive")
def archive(visit: Visit) -> Done:
    return _revise(visit, _shown(visit), {"action": "archive"}, "Archived. Search leaves it out unless asked.")


@action("/records/{id}/restore")
def restore(visit: Visit) -> Done:
    return _revise(visit, _shown(visit), {"action": "restore"}, "Restored.")


@action("/records/{id}/retract")
def retract(visit: Visit) -> Done:
    return _revise(visit, _shown(visit), {"action": "retract"}, "Retracted, as never true.")


def _shown(visit: Visit) -> Record:
    """Return the record that the form showed, and refuse if it has been revised since."""
    id, rev = parse_citation(visit.parts["id"]) or ("", None)
    if rev is None:
        raise Refused("The form doesn't say which revision it showed. Reload the page, and try again.")
    with visit.session.space().view() as view:
        record = view.record(id)
    if record.rev != rev:
        raise Refused("It was revised since this page was shown, so nothing was saved. Copy your text, and reload.")
    return record


def _revise(visit: Visit, record: Record, revision: Reply, message: str) -> Done:
    try:
        reply = visit.memory.write(
            "revise", revisions=[{"id": record.citation} | revision], reason=visit.text("reason")
        )
    except Refused as refusal:  # a form has no list of revisions
        raise Refused(str(refusal).replace("revisions[0]: ", "").replace("`valid_until`: ", "")) from None
    return Done(
        f"{message} {reply.revisions[0].note}".strip(),
        go=visit.link(record.id),
        undo=visit.url("/undo", change=reply.change) if reply.change else "",
    )
