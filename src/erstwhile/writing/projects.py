"""Plans the renaming of a project. Renaming it to one that exists merges the two."""

from dataclasses import replace

from erstwhile.model.changes import Author
from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.records import GLOBAL, PERSONAL, Mark
from erstwhile.model.remotes import is_hosted
from erstwhile.model.replies import headline
from erstwhile.recall.projects import RENAMED, project_name
from erstwhile.recall.space import Space
from erstwhile.recall.view import View
from erstwhile.store.timeline import is_used
from erstwhile.writing.amending import join_twin
from erstwhile.writing.commit import Intent, commit
from erstwhile.writing.draft import Draft
from erstwhile.writing.pairing import absorb
from erstwhile.writing.twins import twins


def link_names(space: Space, project: str, remote: str, *, if_used: bool = False) -> None:
    """Make two names of one repository lead to the same records. If each has records of its own, they stay apart.

    With `if_used`, nothing is done unless `project` has records.
    """
    if project == remote or not is_hosted(remote) or project.lower() in (GLOBAL, PERSONAL):
        return

    def missing(view: View) -> Mark | None:
        ours, theirs = project_name(view, project), project_name(view, remote)
        if ours == theirs:
            return None
        if not is_used(view.ledger.connection, "project", ours):
            return None if if_used or ours != project else Mark(kind=RENAMED, name=project, value={"to": theirs})
        if theirs == remote and not is_used(view.ledger.connection, "project", remote):
            return Mark(kind=RENAMED, name=remote, value={"to": ours})
        return None

    def plan(draft: Draft) -> None:
        mark = missing(draft.before)
        if mark:
            draft.add(mark)

    with space.view() as view:
        is_missing = missing(view) is not None
    if is_missing:
        commit(space, Intent(Author("erstwhile", "upkeep", "import"), "link_project", project), plan)


def rename_project(draft: Draft, old: str, new: str) -> str:
    view = draft.view
    new = GLOBAL if new.lower() == GLOBAL else new
    if not new or new == old or old.lower() == GLOBAL:
        raise Refused("Give the project's name as `id`, and another name as `project`. `global` can't be renamed.")
    if not (records := view.records(project=old)):
        raise NotFound(f'No record is in the project "{headline(old)}". `status` lists the projects.')
    for mark in view.ledger.rows(Mark, view.position, kind=RENAMED):
        if mark.name in (old, new):
            draft.remove(mark)
        elif mark.value["to"] == old:
            draft.amend(mark, replace(mark, value={"to": new}))
    draft.add(Mark(kind=RENAMED, name=old, value={"to": new}))
    moved = [draft.amend(record, replace(record, project=new)) for record in records]
    for record in (view.record(record.id) for record in moved):
        join_twin(draft, record)
        if record.kind == "note" and record.status == "active":
            same = (twin for twin in twins(view, record) if twin.status == "active" and twin.text == record.text)
            if twin := next(same, None):
                absorb(draft, twin, record)
    return f"{len(records):,} records moved to {new}. What is stored under the old name will go there too."
