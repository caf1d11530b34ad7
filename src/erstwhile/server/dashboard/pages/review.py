"""The review page: proposals and unreviewed records, decided one by one or many at once."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from erstwhile.app.review import Action, OwnerReview, Queue
from erstwhile.app.review_replies import Decision, Diff
from erstwhile.model import proposal_diff
from erstwhile.model.errors import Refused
from erstwhile.model.identity import digest
from erstwhile.model.proposal_diff import Quote, Section
from erstwhile.model.records import whole_id
from erstwhile.model.replies import Reply, compact
from erstwhile.recall.undone import undone_by
from erstwhile.server.dashboard.pages.findings import duplicates_of, findings_tab
from erstwhile.server.dashboard.request import Done, Shown, Visit, action, page

_CHIPS = 6
_QUEUES: dict[str, Queue] = {"proposals": "waiting", "unreviewed": "unreviewed", "decided": "decided"}
_ON_ALL: dict[str, tuple[Action, Queue]] = {
    "accept": ("accept", "waiting"),
    "reject": ("reject", "waiting"),
    "approve": ("approve", "unreviewed"),
    "retract": ("retract", "unreviewed"),
}
# The rows of a claim's diff that its two lines leave to the fold.
_FOLDED = ("text", "saying", "from", "passage", "quote")


@dataclass(frozen=True, slots=True)
class Brief:
    """A claim that only adds to the memory: its sentence, and its other attributes with their labels."""

    text: str
    facts: list[tuple[str, str]]


@page("/review", section="review", for_owner=True)
def review(visit: Visit) -> Shown:
    tab = visit.text("tab") or "proposals"
    if tab not in (*_QUEUES, "findings"):
        raise Refused("Review has no such tab. It has proposals, findings, unreviewed and decided.")
    values = findings_tab(visit) if tab == "findings" else _queue_tab(visit, _QUEUES[tab])
    return Shown("review.html", "Review", {"tab": tab, **values})


@action("/review/accept")
def accept(visit: Visit) -> Done:
    """Accept proposals, or approve records."""
    return _decide(visit, "accept", _chosen(visit))


@action("/review/reject")
def reject(visit: Visit) -> Done:
    return _decide(visit, "reject", _chosen(visit))


@action("/review/retract")
def retract(visit: Visit) -> Done:
    return _decide(visit, "retract", _chosen(visit))


@action("/review/undo")
def take_back(visit: Visit) -> Done:
    _decide(visit, "undo", _chosen(visit))
    return Done("Back in the queue.")


@action("/review/all")
def decide_all(visit: Visit) -> Done:
    """Decide all that one agent or session has in a queue, unless that is no longer as many as the page said."""
    origin = visit.arguments("by", "session")
    if visit.text("decision") not in _ON_ALL or not origin:
        raise Refused("Choose an agent or a session, and what to do with all of it.")
    decision, queue = _ON_ALL[visit.text("decision")]
    by = visit.text("by")
    session = visit.text("session")
    owner_review = OwnerReview(visit.session)
    if owner_review.listing(queue, by=by, session=session, limit=1).total != visit.number("total"):
        raise Refused("The queue has changed since it was shown, so nothing was decided. Look at it again.")
    whole = owner_review.everything(decision, by=by, session=session)
    if not whole.ids:
        raise Refused("All that is left rests on outside text. Decide each by itself.")
    shown = _with_seen(visit.texts("shown"))
    chosen: dict[str, str] = {}
    for id in whole.ids:
        # What the page showed is decided as it was shown, which for a proposal may be memory by memory.
        own = {name: seen for name, seen in shown.items() if id in (name, whole_id(name))}
        chosen |= own or {id: ""}
    done = _decide(visit, decision, chosen)
    if not whole.left_out:
        return done
    return Done(f"{done.message} Left for you, as untrusted: {len(whole.left_out):,}.", undo=done.undo)


def _chosen(visit: Visit) -> dict[str, str]:
    """Return the ids that a form decides, each with the fingerprint of the diff that was shown for it."""
    if visit.text("id"):
        return {visit.text("id"): visit.text("seen")}
    chosen = _with_seen(visit.texts("chosen"))
    if not chosen:
        raise Refused("Nothing is selected. Tick what you want to decide.")
    return chosen


def _with_seen(values: list[str]) -> dict[str, str]:
    pairs = (value.partition(" ") for value in values)
    return {id: seen for id, _, seen in pairs}


def _decide(visit: Visit, decision: Action, chosen: Mapping[str, str]) -> Done:
    owner_review = OwnerReview(visit.session)
    result = owner_review.decide(decision, list(chosen), reason=visit.text("reason"), seen=chosen)
    failed = [decided for decided in result.decisions if decided.error]
    for decided in failed:
        if decided.unseen:
            owner_review.diff(decided.id)  # stores the new diff, which the page shows next
    taken = [decided for decided in result.decisions if not decided.error and decided.outcome != "unchanged"]
    if failed and not taken:
        raise Refused(failed[0].error)
    if not taken:
        return Done(proposal_diff.NOTHING)
    undo = visit.url("/review/undo", id=result.batch or taken[0].id)
    return Done(_outcome_words(taken, failed), undo=undo)


def _outcome_words(taken: list[Decision], failed: list[Decision]) -> str:
    outcome = taken[0].outcome.capitalize()
    if failed:
        return f"{outcome} {len(taken):,}. Left for another look: {len(failed):,}. {failed[0].error}"
    return f"{outcome}." if len(taken) == 1 else f"{outcome} {len(taken):,}."


def _queue_tab(visit: Visit, queue: Queue) -> dict[str, Any]:
    owner_review = OwnerReview(visit.session)
    shown = owner_review.page(queue, **visit.arguments("by", "session"), offset=visit.number("offset"))
    ids = [diff.subject.hit.id for diff in shown.diffs]
    items = [_diff_item(diff) for diff in shown.diffs]
    return {
        "items": [item | _undoing(visit, item) for item in items],
        "duplicates": duplicates_of(visit, ids) if queue == "unreviewed" else {},
        "origins": owner_review.origins(queue),
        "chips": _CHIPS,
        "total": shown.total,
        "next_offset": shown.next_offset,
        "words": proposal_diff,
    }


def _diff_item(diff: Diff) -> Reply:
    """Return a diff for the template.

    Its `element` changes with what it shows, so the focus doesn't stay on something that changed under it.
    """
    hit = diff.subject.hit
    state = digest(compact([hit.citation, diff.seen, hit.labels]))
    sections = proposal_diff.sections(diff.diff)
    return diff.as_reply() | {"sections": sections, "brief": _brief(sections), "element": f"{hit.id}-{state[:8]}"}


def _undoing(visit: Visit, item: Reply) -> Reply:
    """Return `undone_by` for an accepted proposal whose change has been undone since."""
    if "change" not in item:
        return {}
    with visit.session.space().view() as view:
        change = view.ledger.change(id=item["change"])
        undo = undone_by(view, change) if change else None
    return {"undone_by": undo.id} if undo else {}


def _brief(sections: list[Section]) -> Brief | None:
    """Return the short form of a diff that adds or approves one claim, and ends, changes or warns of nothing."""
    headings = [section.heading for section in sections if section.heading != "Names"]
    if headings not in (["New claim"], ["Approves claim"]):
        return None
    text = ""
    facts = []
    for row in sections[0].rows:
        if not isinstance(row, Quote):
            if row.warns:
                return None
        elif len(row.blocks) != 1:
            return None
        elif row.label == "text":
            text = row.blocks[0].text
        elif row.label not in _FOLDED:
            facts.append((row.label, row.blocks[0].text))
    return Brief(text, list(dict.fromkeys(facts))) if text else None
