"""A record or a passage as replies show it.

Proposals as replies show them.
"""

from itertools import islice

from erstwhile.model.records import GLOBAL, REAL, Assertion, Passage, Proposal, Record
from erstwhile.model.replies import Reply, headline, without_empty
from erstwhile.model.time.dates import SECOND, Moment, iso
from erstwhile.model.time.periods import said
from erstwhile.recall.state import history, merges, similar
from erstwhile.recall.state.citations import claims_from, outdating
from erstwhile.recall.state.judges import judge_of
from erstwhile.recall.state.labels import awaited, labels
from erstwhile.recall.state.status import standing, status_of
from erstwhile.recall.state.trust import is_untrusted
from erstwhile.recall.view import View

_FOLDED = 3


def record_hit(
    view: View, record: Record, *, text: str | None = None, moment: Moment | None = None, labelled_for: bool = True
) -> Reply:
    """With a moment, the period is the one that held then."""
    if text is None:
        text = record.text if record.kind != "source" else _opening(view, record)
    return {
        "id": record.id,
        "citation": record.citation,
        "kind": record.kind,
        "type": record.type,
        "title": record.title or headline(record.text),
        "url": f"erstwhile://{view.space}/{record.id}",
        "text": text or record.title,
        **_standing(view, record, moment, labelled_for=labelled_for),
    } | without_empty(
        pinned=record.pinned,
        tags=list(record.tags),
        **place_of(record),
    )


def _standing(view: View, record: Record, moment: Moment | None = None, *, labelled_for: bool = True) -> Reply:
    saying = last_saying(view, record)
    return {
        "status": status_of(view, record),
        "at": when(saying.said_at if saying else record.at),
        "by": judge_of(view, saying.speaker if saying else record.publisher or record.author),
    } | without_empty(
        **standing(view, record.id).period(moment), labels=labels(view, record, moment if labelled_for else None)
    )


def passage_hit(view: View, passage: Passage, *, text: str | None = None) -> Reply:
    record = view.record(passage.record)
    hit = {
        "id": passage.id,
        "citation": f"{passage.id}@1",
        "kind": "passage",
        "title": record.title,
        "url": f"erstwhile://{view.space}/{passage.id}",
        "text": passage.text.strip() if text is None else text,
        "status": status_of(view, record) if view.stands(passage) else "past",
        "at": when(record.at if passage.at is None else passage.at),
        "by": passage.speaker or record.publisher or judge_of(view, record.author),
        "source": record.id,
        "locator": locator(passage),
    } | place_of(record)
    return hit | _fate(view, passage, hit["status"])


def _fate(view: View, passage: Passage, status: str) -> Reply:
    """A passage never changes, so it must say when what was taken from it no longer holds, or may not."""
    over = outdating(view, passage)
    found = []
    if over:
        found.append("outdated")
        if status == "current" and len(over) == len(claims_from(view, passage)):
            status = "past"
    if is_untrusted(view, view.record(passage.record)):
        found.append("untrusted")
    return without_empty(
        status=status,
        claims=[short_hit(view, claim) for claim in over if claim.status != "archived"][:_FOLDED],
        newer=[short_hit(view, new) for new in newer_than_passage(view, passage)[:_FOLDED]],
        labels=found,
    )


def newer_than_passage(view: View, passage: Passage) -> list[Record]:
    """What holds in the place of the claims taken from it, then what may."""
    own, over = claims_from(view, passage), outdating(view, passage)
    later: list[Record] = []
    for claim in over:
        if status_of(view, claim) in ("current", "future"):
            later.append(claim)  # as corrected
        elif claim.status != "retracted":
            later += history.successors(view, claim.id)
    for claim in own:
        if claim.status == "active":
            updates = [*awaited(view, claim.id), *islice(similar.likely_updates(view, claim), 1)]
            later += [new for new in (*updates, *similar.later_elsewhere(view, claim)) if new not in own]
    return list({new.id: new for new in later}.values())


def locator(passage: Passage) -> str:
    return passage.locator or f"passage {passage.ordinal + 1}"


def short_hit(view: View, record: Record) -> Reply:
    text = record.title if record.kind in ("note", "source") else record.text or record.title
    return {"id": record.id, "text": headline(text, 400), "citation": record.citation} | _standing(view, record)


def newer_hits(view: View, record: Record) -> list[Reply]:
    """What stands in its place, then what would if the owner agreed, then what only may."""
    later = (*history.successors(view, record.id), *awaited(view, record.id), *similar.newer(view, record))
    return [beside(view, record, new) for new in list({new.id: new for new in later}.values())[:_FOLDED]]


def beside(view: View, record: Record, other: Record) -> Reply:
    """A short hit to show under a record. It names its project if that is another."""
    return short_hit(view, other) | without_empty(
        project=other.project not in (record.project, GLOBAL) and other.project
    )


def last_saying(view: View, record: Record) -> Assertion | None:
    """The saying that a hit's `by` and `at` give. An agent that repeats the owner doesn't take their place."""
    own = view.assertions(record.id) if record.status == "merged" else merges.sayings(view, record.id)
    sayings = [assertion for assertion in own if assertion.stance == "says"]
    not_an_agents = [assertion for assertion in sayings if assertion.authority != "agent"]
    return max(not_an_agents or sayings, key=said, default=None)


def when(at: int) -> str:
    """To the second. Only a change's time, which `known_at` may be given, needs more."""
    return iso(at - at % SECOND)


def place_of(record: Record) -> Reply:
    """What tells it from a record with the same words elsewhere."""
    return without_empty(
        project=record.project != GLOBAL and record.project, world=record.world != REAL and record.world
    )


def _opening(view: View, source: Record) -> str:
    return "".join(passage.text for passage in view.ledger.passages(view.position, source.id, limit=1)).strip()


def proposal_hit(view: View, proposal: Proposal) -> Reply:
    state = "proposed" if proposal.is_waiting(view.now) else "lapsed" if proposal.state == "pending" else proposal.state
    return {
        "id": proposal.id,
        "citation": f"{proposal.id}@1",
        "kind": "proposal",
        "title": proposal.summary,
        "url": f"erstwhile://{view.space}/{proposal.id}",
        "text": proposal.summary,
        "status": state,
        "at": when(proposal.at),
        "by": judge_of(view, proposal.actor),
    } | without_empty(
        unverified_model=proposal.model,
        labels=["untrusted"] * proposal.untrusted,
        reason=proposal.reason,
        certainty=proposal.certainty,
        decided_by=proposal.decided_by,
        comment=proposal.comment,
        change=proposal.change,
    )
