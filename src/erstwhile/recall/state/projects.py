"""Projects can be renamed and merged. The old name goes on working, since a repository still gives it."""

from erstwhile.model.records import GLOBAL, PERSONAL
from erstwhile.model.remotes import is_hosted, remote_key
from erstwhile.recall.view import View, per_position, per_view

RENAMED = "project"

_PROJECTS_COMPARED = 10_000


@per_view
@per_position
def project_name(view: View, name: str) -> str:
    """Return the name under which the space keeps a project, which may be spelt otherwise or have been renamed."""
    if name.lower() == GLOBAL:
        return GLOBAL
    if name.lower() == PERSONAL and not view.tables.records.is_used("project", name):
        name = PERSONAL
    renamed = {mark.name: str(mark.value["to"]) for mark in view.marks(RENAMED)}
    if name not in renamed and is_hosted(name) and not view.tables.records.is_used("project", name):
        key = remote_key(name)
        names = [*renamed, *view.ledger.ever_used("project", _PROJECTS_COMPARED)]
        name = next((other for other in names if remote_key(other) == key), name)
    return renamed.get(name, name)
