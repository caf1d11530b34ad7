"""The plans that a request, or a step of a proposal, can name."""

from collections.abc import Callable, Sequence
from typing import Any

from pydantic import BaseModel

from erstwhile.model import limits
from erstwhile.model.records import Step
from erstwhile.model.requests import writes
from erstwhile.model.requests.validation import parse
from erstwhile.writing.draft import Draft
from erstwhile.writing.ingest import ingest_all
from erstwhile.writing.proposals.verdicts import approve, resolve, settle
from erstwhile.writing.remember import remember_all
from erstwhile.writing.replies import WriteReply
from erstwhile.writing.revise import revise

Plan = Callable[[Draft, Any], WriteReply]

PLANS: dict[str, tuple[type[BaseModel], Plan]] = {
    "remember": (writes.Remember, remember_all),
    "ingest": (writes.Ingest, ingest_all),
    "revise": (writes.Revise, revise),
    "resolve": (writes.Resolve, resolve),
    "settle": (writes.Settle, settle),
    "approve": (writes.Approve, approve),
}
# The argument that holds a request's items, each of which is accepted or rejected for itself.
ITEMS = {"remember": "memories", "revise": "revisions", "resolve": "verdicts", "approve": "ids"}


def revising(revisions: list[dict[str, str]]) -> list[Step]:
    """Return the steps that make these revisions, each within the limit of a batch."""
    starts = range(0, len(revisions), limits.BATCH)
    return [Step("revise", {"revisions": revisions[start : start + limits.BATCH]}) for start in starts]


def run(draft: Draft, steps: Sequence[Step]) -> WriteReply:
    """Plan steps in order. Where two fill the same member of the reply, it is the later one's."""
    reply = WriteReply()
    for step in steps:
        model, plan = PLANS[step.tool]
        reply = reply.updated_by(plan(draft, parse(model, step.arguments)))
    return reply
