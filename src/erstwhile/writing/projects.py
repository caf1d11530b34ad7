"""Links two names of one repository, so that clones on other machines find the same project."""

from erstwhile.model.records import GLOBAL, PERSONAL, Author, Mark
from erstwhile.model.remotes import is_hosted
from erstwhile.recall.space import Space
from erstwhile.recall.state.projects import RENAMED, project_name
from erstwhile.recall.view import View
from erstwhile.writing.commit import ChangeContext, commit
from erstwhile.writing.draft import Draft


def link_names(space: Space, project: str, remote: str, *, if_used: bool = False) -> None:
    """Make two names of one repository lead to the same records. If each has records of its own, they stay apart.

    With `if_used`, nothing is done unless `project` has records.
    """
    if project == remote or not is_hosted(remote) or project.lower() in (GLOBAL, PERSONAL):
        return

    def missing(view: View) -> Mark | None:
        ours = project_name(view, project)
        theirs = project_name(view, remote)
        if ours == theirs:
            return None
        if not view.tables.records.is_used("project", ours):
            return None if if_used or ours != project else Mark(kind=RENAMED, name=project, value={"to": theirs})
        if theirs == remote and not view.tables.records.is_used("project", remote):
            return Mark(kind=RENAMED, name=remote, value={"to": ours})
        return None

    def plan(draft: Draft) -> None:
        mark = missing(draft.before)
        if mark:
            draft.add(mark)

    with space.view() as view:
        is_missing = missing(view) is not None
    if is_missing:
        commit(space, ChangeContext(Author("erstwhile", "upkeep", "import"), "link_project", project), plan)
