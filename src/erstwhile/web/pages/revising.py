"""The owner's revisions of a record. Each form posts to the citation that it showed, so a stale one is refused."""

from erstwhile.model.errors import Refused
from erstwhile.model.records import Record, parse_citation
from erstwhile.model.replies import Reply, filled
from erstwhile.web.retyping import is_untouched, retyped
from erstwhile.web.routing import Done, action
from erstwhile.web.visit import Visit


@action("/records/{id}/correct")
def correct(visit: Visit) -> Done:
    record = _shown(visit)
    text, title = retyped(record.text, str(visit.given.get("text", ""))), visit.text("title")
    if record.text and not text.strip():
        raise Refused("The text can't be empty. Retract the record if it was never true.")
    changed = filled(text=text != record.text and text, title=not is_untouched(record.title, title) and title)
    if not is_untouched(visit.text("target_was"), visit.text("target")):
        changed["value" if record.value else "object"] = visit.text("target")
    if not changed:
        raise Refused("Nothing was changed. Edit the text, then save it.")
    return _revise(visit, record, {"action": "correct"} | changed, "Corrected.")


@action("/records/{id}/end")
def end(visit: Visit) -> Done:
    revision = filled(action="end", valid_until=visit.text("until"))
    return _revise(visit, _shown(visit), revision, "Ended. It stays findable as something that once held.")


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
        reply = visit.memory.revise([{"id": record.citation} | revision], reason=visit.text("reason"))
    except Refused as refusal:  # a form has no list of revisions
        raise Refused(str(refusal).replace("revisions[0]: ", "").replace("`valid_until`: ", "")) from None
    return Done(
        f"{message} {reply['revisions'][0].get('note', '')}".strip(),
        go=visit.link(record.id),
        undo=visit.url("/undo", change=reply["change"]) if "change" in reply else "",
    )
