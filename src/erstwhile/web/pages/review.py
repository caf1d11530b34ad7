"""What waits for the owner: proposals, findings and unreviewed records, each decided with one key."""

from typing import Any

from erstwhile.model import describing, reads
from erstwhile.model.errors import Refused
from erstwhile.model.identity import digest
from erstwhile.model.intake import admit
from erstwhile.model.limits import REPLY_CHARS
from erstwhile.model.replies import Reply, compact
from erstwhile.reflection.queue import reflect
from erstwhile.reviewing import Action, Queue, Reviewing
from erstwhile.web.presenting import findings
from erstwhile.web.routing import Done, Shown, action, page
from erstwhile.web.visit import Visit

# Few, since each proposal or approval is planned afresh to show what it would do now.
_SHOWN = 10
_QUEUES: dict[str, Queue] = {"proposals": "waiting", "unreviewed": "unreviewed", "decided": "decided"}


@page("/review", section="review", for_owner=True)
def review(visit: Visit) -> Shown:
    tab = visit.text("tab") or "proposals"
    if tab not in (*_QUEUES, "findings"):
        raise Refused("`tab` must be proposals, findings, unreviewed or decided.")
    values = _findings(visit) if tab == "findings" else _queue(visit, _QUEUES[tab])
    return Shown("review.html", "Review", {"tab": tab, **values})


def _queue(visit: Visit, queue: Queue) -> dict[str, Any]:
    reviewing = Reviewing(visit.session)
    listed = reviewing.listing(queue, by=visit.text("by"), limit=_SHOWN, offset=visit.number("offset"))
    ids = [hit["id"] for hit in listed.get("proposals") or listed.get("records", [])]
    items = [_laid_out(diff) for diff in reviewing.diffs(ids)]
    return {"items": items, "total": listed["total"], "next_offset": listed.get("next_offset"), "words": describing}


def _laid_out(diff: Reply) -> Reply:
    """Its `element` changes with what it shows, so the focus doesn't stay on something that changed under it."""
    state = digest(compact([diff.get(name) for name in ("citation", "seen", "labels")]))
    return diff | {"sections": describing.sections(diff["diff"]), "element": f"{diff['id']}-{state[:8]}"}


def _findings(visit: Visit) -> dict[str, Any]:
    asked = {"checks": visit.texts("check"), "settled": bool(visit.text("settled")), "offset": visit.number("offset")}
    with visit.session.space().view() as view:
        reply = reflect(view, admit(reads.Reflect, asked | {"limit": _SHOWN, "max_chars": REPLY_CHARS}))
    items = [findings.laid_out(finding) for finding in reply["findings"]]
    return {"items": items, "counts": reply.get("counts", {}), "next_offset": reply.get("next_offset")}


def _decide(visit: Visit, decision: Action) -> Reply:
    reviewing = Reviewing(visit.session)
    reply = reviewing.decide(decision, [visit.text("id")], reason=visit.text("reason"), seen=visit.text("seen"))
    decided: Reply = reply["decisions"][0]
    if "unseen" in decided:
        reviewing.diff(decided["id"])  # stores the new diff, which the page shows next
    if "error" in decided:
        raise Refused(decided["error"])
    return decided


@action("/review/accept")
def accept(visit: Visit) -> Done:
    """Given a record, it approves that."""
    decided = _decide(visit, "accept")
    if decided["outcome"] == "unchanged":
        return Done(describing.NOTHING)
    return Done(f"{decided['outcome'].capitalize()}.", undo=visit.url("/review/undo", id=decided["id"]))


@action("/review/reject")
def reject(visit: Visit) -> Done:
    return Done("Rejected.", undo=visit.url("/review/undo", id=_decide(visit, "reject")["id"]))


@action("/review/undo")
def take_back(visit: Visit) -> Done:
    _decide(visit, "undo")
    return Done("It waits for you again.")


@action("/review/retract")
def retract(visit: Visit) -> Done:
    reply = visit.memory.revise([{"id": visit.text("id"), "action": "retract"}], **visit.arguments("reason"))
    return _undoable(visit, "Retracted.", reply)


@action("/review/verdict")
def give_verdict(visit: Visit) -> Done:
    reply = visit.memory.resolve([visit.arguments("id", "verdict", "text", "reason", "until")])
    return _undoable(visit, f"Your verdict is kept: {findings.label(visit.text('verdict')).lower()}.", reply)


def _undoable(visit: Visit, message: str, reply: Reply) -> Done:
    if "change" not in reply:
        return Done("That was so already.")
    return Done(message, undo=visit.url("/undo", change=reply["change"]))
