"""What a record or a passage says about code, and the moment that it is anchored to. It needs no checkout."""

from dataclasses import replace
from typing import NamedTuple

from erstwhile.model.code.anchors import CodeState, Evidence, Statement
from erstwhile.model.code.stamps import NO_STATE, CodeStamp
from erstwhile.model.records import REAL, Assertion, Passage, Record
from erstwhile.model.steps import Commit, checked_text
from erstwhile.model.time.dates import Moment
from erstwhile.recall.state import merges
from erstwhile.recall.state.status import periods_of
from erstwhile.recall.state.trust import is_owners
from erstwhile.recall.view import View, per_position

_STORIES = ("commit", "files")
_DETACHED = "HEAD"  # what a transcript gives where no branch is checked out


class _Occasion(NamedTuple):
    """A time at which a text was written or vouched for, and how the code stood then."""

    at: int
    state: CodeState


def statement_of(view: View, item: Record | Passage, moment: Moment | None = None) -> Statement | None:
    """Return what is to be checked of a record or a passage, now or at a moment. None means that nothing is.

    A record is anchored to the last time that it was said, confirmed or reworded. An event is history, and so is
    a record outside its period.
    """
    record = view.record(item.record) if isinstance(item, Passage) else item
    if record.world != REAL or record.status == "retracted":
        return None
    if record.kind == "source":
        return _of_passage(record, item) if isinstance(item, Passage) else None
    if not record.text or record.type == "event" or not _holds(view, record, moment):
        return None
    sayings = _sayings(view, record)
    occasions = [_Occasion(saying.said_at, saying.code.state) for saying in sayings]
    written = item.code
    if item is record and written.at is None and record.rev > 1:
        written = CodeStamp(at=_unstamped_rewordings(view).get((record.id, record.text)))
    if written.at is not None:
        occasions = [_Occasion(written.at, written.state), *(later for later in occasions if later.at >= written.at)]
    anchor = _latest(occasions or [_Occasion(record.at, NO_STATE)], moment)
    evidence = _evidence(sayings, anchor.at) if item is record else ()
    return Statement(text=item.text, said_at=anchor.at, state=anchor.state, evidence=evidence)


def is_story(item: Record | Passage) -> bool:
    """Tell whether it records what was once done, as a commit does. That stays true, whatever became of the code."""
    return isinstance(item, Passage) and item.step in _STORIES


@per_position
def _unstamped_rewordings(view: View) -> dict[tuple[str, str], int]:
    """Return when 0.1.0 gave records their later texts, which only the ledger's changes tell."""
    return view.tables.records.unstamped_rewordings(view.position)


def _holds(view: View, record: Record, moment: Moment | None) -> bool:
    periods = periods_of(view, record.id)
    return periods.holds(moment) != "no" if moment else periods.status == "current"


def _sayings(view: View, record: Record) -> list[Assertion]:
    """Return the assertions that vouch for this very wording. An agent's can't vouch for what is the owner's."""
    same_wording = {member.id for member in merges.group(view, record.id) if member.text == record.text}
    sayings = [
        assertion
        for assertion in merges.assertions_of(view, record.id)
        if assertion.stance in ("says", "confirms") and assertion.record in same_wording and not assertion.wording
    ]
    if is_owners(view, record.id):
        return [saying for saying in sayings if saying.authority != "agent"] or sayings[:1]
    return sayings


def _latest(occasions: list[_Occasion], moment: Moment | None) -> _Occasion:
    """Return the last occasion, or the last by a moment. Before them all, it is the first."""
    in_order = sorted(occasions, key=lambda occasion: occasion.at)
    by_then = [occasion for occasion in in_order if moment is None or occasion.at <= moment.latest]
    return by_then[-1] if by_then else in_order[0]


def _evidence(sayings: list[Assertion], anchored_at: int) -> tuple[Evidence, ...]:
    """Return the evidence that may lie in the repository. An earlier saying's commit would pin it to the past."""
    found = []
    for saying in sayings:
        if saying.said_at > anchored_at:
            continue
        quotes_code = bool(saying.path or saying.commit) or not (saying.passage or saying.url)
        quote = saying.quote if quotes_code else ""
        commit = saying.commit if saying.said_at == anchored_at else ""
        if saying.path or quote or commit:
            found.append(Evidence(path=saying.path, quote=quote, commit=commit))
    return tuple(dict.fromkeys(found))


def _of_passage(source: Record, passage: Passage) -> Statement | None:
    text = checked_text(passage.text, passage.step, passage.outcome)
    if not text:
        return None
    said_at = next(at for at in (passage.at, passage.code.at, source.at) if at is not None)
    return Statement(text=text, said_at=said_at, state=_state_of(source, passage))


def _state_of(source: Record, passage: Passage) -> CodeState:
    """Return a passage's state. Where none was stored, its commit or its session's branch stands in."""
    state = passage.code.state
    if state == NO_STATE and source.type == "conversation":
        state = CodeState(branch=str(source.fields.get("branch") or ""))
    if state.branch == _DETACHED:
        state = replace(state, branch="")
    if source.type == "commits" and not state.commit:
        return replace(state, commit=passage.locator)
    if passage.step == "commit" and source.type != "commits" and not passage.piece:
        return replace(state, commit=Commit.of(passage.text).hash or state.commit)
    return state
