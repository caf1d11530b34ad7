"""What waits for the owner: proposals, findings and unreviewed records, each decided with one key.

A finding as the review shows it: its verdicts as keys, and its details in words.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

from erstwhile.app.reflect.queue import reflect
from erstwhile.app.review import Action, Queue, Reviewing
from erstwhile.model import proposal_diff
from erstwhile.model.errors import Refused
from erstwhile.model.identity import digest
from erstwhile.model.limits import REPLY_CHARS
from erstwhile.model.replies import Reply, compact
from erstwhile.model.requests import reads
from erstwhile.model.requests.validation import validate_request
from erstwhile.server.dashboard.request import Done, Shown, Visit, action, page

_LAID_OUT = {"id", "check", "summary", "subjects", "verdicts", "passages", "more_passages", "parts"}
_KEYS = {"dismiss": "d", "defer": "f"}
_LABELS = {
    "end_first": "End the first",
    "end_second": "End the second",
    "retract_first": "Retract the first",
    "retract_second": "Retract the second",
    "contradict": "Mark as disputed",
    "ask": "Keep as a question",
    "done": "Mark as read",
}
# The argument that a verdict can't do without, and what to ask for.
_NEEDS = {
    "answer": ("text", "The answer"),
    "correct": ("text", "What follows now"),
    "rename": ("text", "The new name"),
    "group": ("text", "The name of the group"),
    "split": ("text", "First part; second part"),
    "additive": ("text", "What it adds"),
    "contradictory": ("text", "The gap"),
    "redundant": ("reason", "The id of the record that says so"),
    "unrelated": ("reason", "Why it is unrelated"),
    "resolved": ("reason", "What closed the gap"),
    "accepted": ("reason", "Why the gap is accepted"),
}


@dataclass(frozen=True, slots=True)
class Choice:
    verdict: str
    label: str
    key: str
    field: str = ""
    prompt: str = ""


def label(name: str) -> str:
    return _LABELS.get(name) or name.replace("_", " ").capitalize()


def laid_out(finding: Reply) -> Reply:
    digits = map(str, count(1))
    # Those that take one key come first, so that the digits run in the order of the page.
    verdicts = sorted(finding.get("verdicts", []), key=lambda verdict: verdict in _NEEDS)
    choices = [Choice(one, label(one), _KEYS.get(one) or next(digits), *_NEEDS.get(one, ())) for one in verdicts]
    details = [row for name, value in finding.items() if name not in _LAID_OUT for row in _details(name, value)]
    return finding | {"choices": choices, "details": details}


def _details(name: str, value: Any) -> Iterator[tuple[str, list[Reply]]]:
    """Labels, each with its values. A value has a `title`, and an `id` if it is a record."""
    if isinstance(value, dict) and "id" not in value:
        for inner, part in value.items():
            yield from _details(f"{name} of" if inner == "of" else inner, part)
    else:
        values = value if isinstance(value, list) else [value]
        yield name.replace("_", " "), [one if isinstance(one, dict) else {"title": str(one)} for one in values]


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
    return {"items": items, "total": listed["total"], "next_offset": listed.get("next_offset"), "words": proposal_diff}


def _laid_out(diff: Reply) -> Reply:
    """Its `element` changes with what it shows, so the focus doesn't stay on something that changed under it."""
    state = digest(compact([diff.get(name) for name in ("citation", "seen", "labels")]))
    return diff | {"sections": proposal_diff.sections(diff["diff"]), "element": f"{diff['id']}-{state[:8]}"}


def _findings(visit: Visit) -> dict[str, Any]:
    asked = {"checks": visit.texts("check"), "settled": bool(visit.text("settled")), "offset": visit.number("offset")}
    with visit.session.space().view() as view:
        reply = reflect(view, validate_request(reads.Reflect, asked | {"limit": _SHOWN, "max_chars": REPLY_CHARS}))
    items = [laid_out(finding) for finding in reply["findings"]]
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
        return Done(proposal_diff.NOTHING)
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
    return _undoable(visit, f"Your verdict is kept: {label(visit.text('verdict')).lower()}.", reply)


def _undoable(visit: Visit, message: str, reply: Reply) -> Done:
    if "change" not in reply:
        return Done("That was so already.")
    return Done(message, undo=visit.url("/undo", change=reply["change"]))
