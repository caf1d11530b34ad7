"""How often the owner accepts what each job proposes."""

from erstwhile.dreaming.jobs import JOBS
from erstwhile.dreaming.keeping import author
from erstwhile.model.replies import Reply, filled
from erstwhile.recall.view import View
from erstwhile.store.proposals import Proposals

_LATEST, _ENOUGH, _POOR = 50, 10, 0.3


def acceptance(view: View) -> list[Reply]:
    table = Proposals(view.ledger.connection)
    waiting = table.count_waiting(view.now)

    def of(job: str) -> Reply:
        actor = author(job).actor
        reviewed = table.latest(["accepted", "rejected"], actor=actor, limit=_LATEST)
        accepted = sum(proposal.state == "accepted" for proposal in reviewed)
        counts = {"job": job, "waiting": waiting.get(actor, 0), "reviewed": len(reviewed), "accepted": accepted}
        if not reviewed:
            return counts
        rate = accepted / len(reviewed)
        return counts | {"rate": round(rate, 2)} | filled(poor=len(reviewed) >= _ENOUGH and rate < _POOR)

    return [of(job) for job in JOBS]
