"""What became of the code that the records and proposals under review name."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from erstwhile.app.review_replies import Queued, QueuedRecord
from erstwhile.model.code.anchors import CodeChange, Statement
from erstwhile.model.code.labels import code_labels, code_words
from erstwhile.model.records import REAL, Proposal
from erstwhile.recall.hits import ProposalHit, ShortHit
from erstwhile.recall.state.code_changes import code_changes, preload_code, proposed_changes
from erstwhile.recall.view import View

_Hit = TypeVar("_Hit", ShortHit, ProposalHit)


def with_code(view: View, items: list[Queued]) -> list[Queued]:
    """Return the items of a queue, each with the labels and words that its code calls for."""
    if view.code is None:
        return items
    records = [view.find(item.hit.id) for item in items if isinstance(item, QueuedRecord)]
    preload_code(view, filter(None, records))
    return [_checked(view, item) for item in items]


def _checked(view: View, item: Queued) -> Queued:
    if isinstance(item, QueuedRecord):
        record = view.find(item.hit.id)
        return replace(item, hit=_labelled(item.hit, code_changes(view, record))) if record else item
    proposal = view.tables.proposals.find(item.hit.id)
    if proposal is None or not proposal.is_waiting(view.now):
        return item
    altered = filter(None, map(view.find, proposal.altered))
    changes = [change for record in altered for change in code_changes(view, record)]
    changes += proposed_changes(view, proposal.project, _statements(proposal))
    return replace(item, hit=_labelled(item.hit, changes))


def _statements(proposal: Proposal) -> list[Statement]:
    """Return what a proposal would have the memory hold of its own project's present."""
    statements = []
    for step in proposal.steps:
        for said in (*step["arguments"].get("memories", ()), *step["arguments"].get("revisions", ())):
            is_present = said.get("type") != "event" and not said.get("valid_until")
            is_here = (said.get("world") or REAL) == REAL and said.get("project") in (None, "", proposal.project)
            if said.get("text") and is_present and is_here:
                statements.append(Statement(text=said["text"], said_at=proposal.at, state=proposal.code.state))
    return statements


def _labelled(hit: _Hit, changes: Sequence[CodeChange]) -> _Hit:
    return replace(hit, labels=(*code_labels(changes), *hit.labels), code=code_words(changes))
