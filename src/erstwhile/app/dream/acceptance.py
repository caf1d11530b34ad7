"""How often the owner accepts what each job proposes."""

from dataclasses import dataclass

from erstwhile.app.dream.jobs import JOBS, author
from erstwhile.model.replies import ReplyRecord
from erstwhile.recall.view import View

_LATEST_REVIEWED = 50
# A job is poor once this many of its proposals were reviewed, and less than this share of them accepted.
_ENOUGH_REVIEWED = 10
_POOR_RATE = 0.3


@dataclass(frozen=True, slots=True, kw_only=True)
class JobAcceptance(ReplyRecord):
    """What became of a job's latest proposals."""

    job: str
    waiting: int
    reviewed: int
    accepted: int
    rate: float | None  # None until one is reviewed
    poor: bool


def acceptance_by_job(view: View) -> list[JobAcceptance]:
    """Return the figures of every job, also of those that have proposed nothing."""
    proposals = view.tables.proposals
    waiting = proposals.count_waiting(view.now)
    figures = []
    for job in JOBS:
        actor = author(job).actor
        reviewed = proposals.latest(["accepted", "rejected"], actor=actor, limit=_LATEST_REVIEWED)
        accepted = sum(proposal.state == "accepted" for proposal in reviewed)
        figures.append(
            JobAcceptance(
                job=job,
                waiting=waiting.get(actor, 0),
                reviewed=len(reviewed),
                accepted=accepted,
                rate=round(accepted / len(reviewed), 2) if reviewed else None,
                poor=len(reviewed) >= _ENOUGH_REVIEWED and accepted / len(reviewed) < _POOR_RATE,
            )
        )
    return figures
