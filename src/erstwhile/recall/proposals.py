"""Proposals as replies show them."""

from erstwhile.model.proposals import Proposal
from erstwhile.model.replies import Reply, filled
from erstwhile.recall.hits import when
from erstwhile.recall.judges import judge_of
from erstwhile.recall.view import View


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
    } | filled(
        unverified_model=proposal.model,
        labels=["untrusted"] * proposal.untrusted,
        reason=proposal.reason,
        certainty=proposal.certainty,
        decided_by=proposal.decided_by,
        comment=proposal.comment,
        change=proposal.change,
    )
