"""The review page: proposals, findings and unreviewed records, each decided with one key."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

from erstwhile.app.reflect.queue import FindingHit, reflect
from erstwhile.app.review import Action, OwnerReview, Queue
from erstwhile.app.review_replies import Decision, Diff
from erstwhile.model import proposal_diff
from erstwhile.model.errors import Refused
from erstwhile.model.identity import digest
from erstwhile.model.limits import REPLY_CHARS
from erstwhile.model.replies import Reply, compact
from erstwhile.model.requests import reads
from erstwhile.model.requests.validation import validate_request
from erstwhile.recall.projects.routes import Workplace
from erstwhile.recall.state.code_changes import project_said_in
from erstwhile.server.dashboard.request import Done, Shown, Visit, action, page
from erstwhile.writing.replies import WriteReply

# Few, since each proposal or approval is planned afresh to show what it would do now.
_SHOWN = 10
_QUEUES: dict[str, Queue] = {"proposals": "waiting", "unreviewed": "unreviewed", "decided": "decided"}
# The members of a finding that the template lays out itself. Any other becomes a row of its details.
_LAID_OUT = {"id", "check", "summary", "subjects", "verdicts", "passages", "more_passages", "parts", "reworded"}
_KEYS = {"dismiss": "d", "defer": "f"}
_LABELS = {
    "end_first": "End the first",
    "end_second": "End the second",
    "retract_first": "Retract the first",
    "retract_second": "Retract the second",
    "contradict": "Mark as disputed",
    "ask": "Keep as a question",
    "done": "Mark as read",
    "follow": "Follow the code",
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
    """A verdict's button: its key, and the field to fill in if it needs one."""

    verdict: str
    label: str
    key: str
    field: str = ""
    prompt: str = ""


@page("/review", section="review", for_owner=True)
def review(visit: Visit) -> Shown:
    tab = visit.text("tab") or "proposals"
    if tab not in (*_QUEUES, "findings"):
        raise Refused("`tab` must be proposals, findings, unreviewed or decided.")
    values = _findings(visit) if tab == "findings" else _queue(visit, _QUEUES[tab])
    return Shown("review.html", "Review", {"tab": tab, **values})


@action("/review/accept")
def accept(visit: Visit) -> Done:
    """Accept a proposal, or approve a record."""
    decided = _decide(visit, "accept")
    if decided.outcome == "unchanged":
        return Done(proposal_diff.NOTHING)
    return Done(f"{decided.outcome.capitalize()}.", undo=visit.url("/review/undo", id=decided.id))


@action("/review/reject")
def reject(visit: Visit) -> Done:
    decided = _decide(visit, "reject")
    return Done("Rejected.", undo=visit.url("/review/undo", id=decided.id))


@action("/review/undo")
def take_back(visit: Visit) -> Done:
    _decide(visit, "undo")
    return Done("It waits for you again.")


@action("/review/retract")
def retract(visit: Visit) -> Done:
    revision = {"id": visit.text("id"), "action": "retract"}
    reply = visit.memory.write("revise", revisions=[revision], **visit.arguments("reason"))
    return _undoable(visit, "Retracted.", reply)


@action("/review/verdict")
def give_verdict(visit: Visit) -> Done:
    _work_in_claims_project(visit)
    reply = visit.memory.write("resolve", verdicts=[visit.arguments("id", "verdict", "text", "reason", "until")])
    return _undoable(visit, f"Your verdict is kept: {_label(visit.text('verdict')).lower()}.", reply)


def _work_in_claims_project(visit: Visit) -> None:
    """Give a verdict on changed code from the claim's project, so that it is anchored to that project's checkout."""
    check, _, rest = visit.text("id").partition(":")
    if check != "code_changed":
        return
    with visit.session.space().view() as view:
        claim = view.find(rest.partition(":")[0])
        if claim:
            visit.session.workplace = Workplace(named=project_said_in(view, claim))


def _undoable(visit: Visit, message: str, reply: WriteReply) -> Done:
    if not reply.change:
        return Done("That was so already.")
    return Done(message, undo=visit.url("/undo", change=reply.change))


def _decide(visit: Visit, decision: Action) -> Decision:
    owner_review = OwnerReview(visit.session)
    result = owner_review.decide(decision, [visit.text("id")], reason=visit.text("reason"), seen=visit.text("seen"))
    (decided,) = result.decisions
    if decided.unseen:
        owner_review.diff(decided.id)  # stores the new diff, which the page shows next
    if decided.error:
        raise Refused(decided.error)
    return decided


def _queue(visit: Visit, queue: Queue) -> dict[str, Any]:
    owner_review = OwnerReview(visit.session)
    listing = owner_review.listing(queue, by=visit.text("by"), limit=_SHOWN, offset=visit.number("offset"))
    diffs = owner_review.diffs([item.hit.id for item in listing.items])
    items = [_diff_item(diff) for diff in diffs]
    return {"items": items, "total": listing.total, "next_offset": listing.next_offset, "words": proposal_diff}


def _diff_item(diff: Diff) -> Reply:
    """Return a diff for the template.

    Its `element` changes with what it shows, so the focus doesn't stay on something that changed under it.
    """
    hit = diff.subject.hit
    state = digest(compact([hit.citation, diff.seen, hit.labels]))
    return diff.as_reply() | {"sections": proposal_diff.sections(diff.diff), "element": f"{hit.id}-{state[:8]}"}


def _findings(visit: Visit) -> dict[str, Any]:
    arguments = {
        "checks": visit.texts("check"),
        "settled": bool(visit.text("settled")),
        "offset": visit.number("offset"),
        "limit": _SHOWN,
        "max_chars": REPLY_CHARS,
    }
    with visit.session.space().view(code=visit.session.code()) as view:
        result = reflect(view, validate_request(reads.Reflect, arguments))
    items = [_finding_item(finding) for finding in result.findings]
    return {"items": items, "counts": result.counts, "next_offset": result.next_offset}


def _finding_item(finding: FindingHit) -> Reply:
    """Return a finding for the template, with its verdicts as buttons and its details as rows."""
    item = finding.as_reply()
    rows: list[tuple[str, list[Reply]]] = []
    for name, value in item.items():
        if name not in _LAID_OUT:
            rows += _rows(name, value)
    return item | {"choices": _choices(finding.verdicts), "details": rows}


def _choices(verdicts: list[str]) -> list[Choice]:
    digits = map(str, count(1))
    choices = []
    # Those that take one key come first, so that the digits run in the order of the page.
    for verdict in sorted(verdicts, key=lambda verdict: verdict in _NEEDS):
        key = _KEYS.get(verdict) or next(digits)
        field, prompt = _NEEDS.get(verdict, ("", ""))
        choices.append(Choice(verdict, _label(verdict), key, field, prompt))
    return choices


def _rows(name: str, value: Any) -> Iterator[tuple[str, list[Reply]]]:
    """Yield one detail's labels, each with its values. A value has a `title`, and an `id` if it is a record."""
    if isinstance(value, dict) and "id" not in value:
        for inner, part in value.items():
            yield from _rows(f"{name} of" if inner == "of" else inner, part)
        return
    values = value if isinstance(value, list) else [value]
    titled = [item if isinstance(item, dict) else {"title": str(item)} for item in values]
    yield name.replace("_", " "), titled


def _label(verdict: str) -> str:
    return _LABELS.get(verdict) or verdict.replace("_", " ").capitalize()
