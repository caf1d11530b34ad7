"""Takes back a change, from wherever a page offers that."""

from erstwhile.web.routing import Done, action
from erstwhile.web.visit import Visit


@action("/undo")
def undo(visit: Visit) -> Done:
    visit.memory.revise([{"id": visit.text("change"), "action": "undo"}])
    return Done("Undone.")
