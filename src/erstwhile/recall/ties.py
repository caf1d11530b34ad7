"""Ties: in which turn of a conversation, on which branch and at which commit a change was made.

A tie is a mark beside the change, and not evidence, so it has no say in trust, strength or undo.
"""

from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from erstwhile.model.records import Assertion, Mark, Passage, whole_id
from erstwhile.model.replies import ReplyRecord, shorten
from erstwhile.recall.hits import PassageHit
from erstwhile.recall.state.citations import TIE
from erstwhile.recall.view import View

_FOLLOWING_PASSAGES = 40
_MAX_MESSAGES = 3
_TEXT_CHARS = 800


@dataclass(frozen=True, slots=True)
class ExchangeMessage(ReplyRecord):
    """The prompt of the turn in which a record was made, or a message that answered it."""

    id: str
    by: str
    at: str
    text: str
    labels: tuple[str, ...]
    code: tuple[str, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class MadeIn(ReplyRecord):
    """A tie as `fetch` shows it."""

    source: str
    title: str
    branch: str
    commit: str
    exchange: tuple[ExchangeMessage, ...]


def is_untied(view: View, id: str) -> bool:
    """Tell whether `id` is an agent's change or a proposal that never had a tie. An undone tie stays undone."""
    if view.ledger.versions(Mark, view.position, kind=TIE, name=id):
        return False
    change = view.ledger.change(id=id)
    if change:
        return change.authority == "agent"
    return view.tables.proposals.find(id) is not None


def tie_of(view: View, assertion: Assertion) -> dict[str, Any]:
    """Return the stored tie of the change that made an assertion, which is empty if there is none."""
    first_version = view.ledger.versions(Assertion, view.position, id=assertion.id)[0]
    change = view.ledger.change(position=first_version.since)
    if not change:
        return {}
    proposal = view.tables.proposals.find(change.id) if change.accepted_by else None
    marks = view.ledger.rows(Mark, view.position, kind=TIE, name=whole_id(proposal.id) if proposal else change.id)
    return marks[0].value if marks else {}


def made_in(view: View, assertions: list[Assertion]) -> MadeIn | None:
    """Return where the earliest assertion that has a tie was made, if there is anything to show of that."""
    ties = (tie_of(view, assertion) for assertion in assertions if assertion.stance == "says")
    tie = next((tie for tie in ties if tie), {})
    messages = _exchange(view, tie["turn"]) if "turn" in tie else []
    if not (messages or tie.get("branch") or tie.get("commit")):
        return None
    hits = [PassageHit.of(view, message) for message in messages]
    return MadeIn(
        source=hits[0].source if hits else "",
        title=hits[0].title if hits else "",
        branch=tie.get("branch", ""),
        commit=tie.get("commit", ""),
        exchange=tuple(
            ExchangeMessage(hit.id, hit.by, hit.at, shorten(hit.text, _TEXT_CHARS), hit.labels, hit.code)
            for hit in hits
        ),
    )


def _exchange(view: View, turn: str) -> list[Passage]:
    """Return a turn's prompt and the first messages that answer it.

    They are looked up on read, since the answer may be imported later, and either message may be erased.
    """
    found = view.ledger.rows(Passage, view.position, origin=turn, limit=1)
    if not found or not view.find(found[0].record):
        return []
    prompt = found[0]
    following = view.ledger.passages(view.position, prompt.record, start=prompt.ordinal + 1, limit=_FOLLOWING_PASSAGES)
    messages = (passage for passage in following if not passage.piece)
    answers = takewhile(lambda message: message.speaker != prompt.speaker, messages)
    return [prompt, *answers][:_MAX_MESSAGES]
