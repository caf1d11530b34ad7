"""Adding a fact, a rule or a note. It is saved only once the owner has seen what it would outdate."""

from starlette.responses import Response

from erstwhile.app.tools.rehearsal import Foreseen, foresee
from erstwhile.model.errors import Refused
from erstwhile.model.records import GLOBAL, PERSONAL
from erstwhile.model.replies import Reply
from erstwhile.model.requests.validation import validate_request
from erstwhile.model.requests.writes import Remember
from erstwhile.recall.filters import near_names
from erstwhile.recall.view import View
from erstwhile.server.dashboard.forms import listed, retyped
from erstwhile.server.dashboard.mistakes import Mistake
from erstwhile.server.dashboard.pages.editing import choices
from erstwhile.server.dashboard.pages.pairs import VERDICTS, revision_for
from erstwhile.server.dashboard.request import Done, Shown, Visit, action, page
from erstwhile.server.dashboard.templating import html

_KINDS = {"fact": "claim", "rule": "claim", "note": "note"}
_TRIPLE = ("subject", "relation", "object", "value")


@page("/add", section="add", for_owner=True)
def add_page(visit: Visit) -> Shown:
    with visit.session.space().view() as view:
        values = {"choices": choices(view), "project": _project_beside(view, visit.text("beside"))}
    return Shown("add.html", "Add", values)


def _project_beside(view: View, id: str) -> str:
    """Return the project of the record whose page the owner came from. What has none applies everywhere."""
    passage = view.passage(id) if id else None
    record = view.find(passage.record if passage else id) if id else None
    if record is None or record.project == PERSONAL:
        return GLOBAL
    return record.project


@action("/add/preview")
def preview(visit: Visit) -> Response:
    """Show what the form's memory would do. It is posted, so that no address holds the text."""
    foreseen = _foreseen(visit, _memory(visit))
    with visit.session.space().view() as view:
        near = {name: near_names(view, name) for name in foreseen.new_names}
    values = {"foreseen": foreseen.as_reply(), "affected": foreseen.affected, "near": near}
    return html("add_preview.html", "Add", visit=visit, **values)


@action("/add")
def add(visit: Visit) -> Done:
    """Save the memory with the verdict on one older claim, unless it bears on a record that the form hasn't shown."""
    memory = _memory(visit)
    if not set(_foreseen(visit, memory).affected) <= set(visit.text("shown").split()):
        return Done("", question="Not saved yet: it bears on what is remembered. Look at that, then save.")
    verdict, _, older = visit.text("settle").partition(" ")
    if verdict == "end":
        memory["replaces"] = [older]
    reply = visit.memory.call("remember", {"memories": [memory]})
    (stored,) = reply["memories"]
    message = "Added." if stored["outcome"] == "created" else "It was known, and is now said once more."
    settling = ""
    try:
        if verdict and verdict != "end":
            settling = visit.memory.write(
                "revise", revisions=[revision_for(visit, verdict, older, stored["id"])]
            ).change
        message += " The older is ended." if verdict == "end" else f" {VERDICTS.get(verdict, '')}"
    except Refused as refusal:  # the memory is saved, so the form must not stay as if it weren't
        message += f" The two are not settled. {visit.mistake(refusal)}"
    go = visit.url(f"/records/{stored['id']}", valid_at="", known_at="")
    return Done(message.strip(), go=go, undo=visit.url("/undo", change=reply["change"], others=settling))


def _memory(visit: Visit) -> Reply:
    """Return the form's fields as an item of `remember`, without those that its kind hides."""
    what = visit.text("what")
    if what not in _KINDS:
        raise Mistake("Choose a fact, a rule or a note.", "what")
    if not visit.text("text"):
        raise Mistake("Write what is to be remembered.", "text")
    memory: Reply = {"kind": _KINDS[what], "type": what, "text": retyped("", str(visit.given["text"]))}
    memory |= visit.arguments("project", "valid_from", "valid_until")
    memory |= {"tags": listed(visit.text("tags")), "pinned": bool(visit.text("pinned"))}
    if what == "fact":
        memory |= visit.arguments(*_TRIPLE)
    if what == "note":
        memory |= visit.arguments("title")
    return memory


def _foreseen(visit: Visit, memory: Reply) -> Foreseen:
    return foresee(visit.session, validate_request(Remember, {"memories": [memory]}))
