"""A tie says in which turn, on which branch and at which commit a change was made.

It is a mark beside the change, and not evidence, so it has no say in trust, strength or undo.
"""

from itertools import takewhile

from erstwhile.model.records import Assertion, Mark, Passage
from erstwhile.model.replies import Reply, shorten, without_empty
from erstwhile.recall.hits import passage_hit
from erstwhile.recall.state.citations import TIE
from erstwhile.recall.view import View

__all__ = ["TIE", "is_untied", "made_in", "tie_of"]

_FOLLOWING = 40
_MESSAGES = 3
_TEXT_CHARS = 800


def is_untied(view: View, id: str) -> bool:
    """It is a change or a proposal of this space, and never had a tie: one that was undone stays undone."""
    if view.ledger.versions(Mark, view.position, kind=TIE, name=id):
        return False
    change = view.ledger.change(id=id)
    return change.authority == "agent" if change else view.tables.proposals.find(id) is not None


def tie_of(view: View, saying: Assertion) -> Reply:
    first = view.ledger.versions(Assertion, view.position, id=saying.id)[0]
    if not (change := view.ledger.change(position=first.since)):
        return {}
    proposal = change.accepted_by and view.tables.proposals.find(change.id)
    marks = view.ledger.rows(Mark, view.position, kind=TIE, name=proposal.id if proposal else change.id)
    return marks[0].value if marks else {}


def made_in(view: View, sayings: list[Assertion]) -> Reply:
    """Of the earliest saying that has a tie."""
    tie = next(filter(None, (tie_of(view, saying) for saying in sayings if saying.stance == "says")), {})
    hits = [passage_hit(view, message) for message in _exchange(view, tie["turn"])] if "turn" in tie else []
    return without_empty(
        source=hits and hits[0]["source"],
        title=hits and hits[0]["title"],
        branch=tie.get("branch"),
        commit=tie.get("commit"),
        exchange=[
            without_empty(
                id=hit["id"],
                by=hit["by"],
                at=hit["at"],
                text=shorten(hit["text"], _TEXT_CHARS),
                labels=hit.get("labels"),
            )
            for hit in hits
        ],
    )


def _exchange(view: View, turn: str) -> list[Passage]:
    """Looked up on read, since the answer may be imported later, and either message may be erased."""
    if not (held := view.ledger.rows(Passage, view.position, origin=turn, limit=1)) or not view.find(held[0].record):
        return []
    prompt = held[0]
    later = view.ledger.passages(view.position, prompt.record, start=prompt.ordinal + 1, limit=_FOLLOWING)
    answers = takewhile(lambda message: message.speaker != prompt.speaker, (one for one in later if not one.piece))
    return [prompt, *answers][:_MESSAGES]
