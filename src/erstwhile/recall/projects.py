"""Projects can be renamed and merged. The old name goes on working, since a repository still gives it."""

from erstwhile.model.records import GLOBAL, Mark
from erstwhile.recall.view import View, per_view

RENAMED = "project"


@per_view
def project_name(view: View, name: str) -> str:
    if name.lower() == GLOBAL:
        return GLOBAL
    marks = view.ledger.rows(Mark, view.position, kind=RENAMED, name=name)
    return str(marks[0].value["to"]) if marks else name
