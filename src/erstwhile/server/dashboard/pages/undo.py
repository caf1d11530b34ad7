"""Undoing a change or a batch. One that is blocked leads to a page that shows by what, and offers to undo all."""

from functools import partial

from erstwhile.model.errors import Refused
from erstwhile.server.dashboard.request import Done, Visit, action
from erstwhile.writing.commit import ChangeContext, commit
from erstwhile.writing.revise.undo import AlreadyUndone, obstacles_to


@action("/undo")
def undo(visit: Visit) -> Done:
    """Undo `change`, together with the `others` that the owner was shown to be in its way."""
    id = visit.text("change")
    others = visit.texts("others")
    try:
        visit.memory.revise([{"id": id, "action": "undo", "others": others}])
    except Refused:
        explained = _explained(visit, id)
        if explained:
            return explained
        raise
    if others:
        return Done("Undone together, as one change.", go=visit.url("/activity", change=id))
    return Done("Undone.")


def _explained(visit: Visit, id: str) -> Done | None:
    """Return the outcome of a refused undo that was blocked, or that came too late."""
    context = ChangeContext(visit.session.author, "undo")
    try:
        obstacles = commit(visit.session.space(), context, partial(obstacles_to, id=id)).result
    except AlreadyUndone:
        return Done("That was undone already.")
    if not obstacles:
        return None
    later = [obstacle.change.id for obstacle in obstacles]
    return Done("Nothing was undone yet.", go=visit.url("/activity", change=id, blocked_by=later))
