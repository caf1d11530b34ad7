"""Plans `revise`: finds the record, checks the arguments, and hands both to the action.

Plans the renaming of a project. Renaming it to one that exists merges the two.
"""

from dataclasses import replace

from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.records import GLOBAL, PERSONAL, Author, Mark, Record, Step, parse_citation
from erstwhile.model.remotes import is_hosted
from erstwhile.model.replies import Reply, headline, without_empty
from erstwhile.model.requests.writes import Revise, Revision
from erstwhile.recall.space import Space
from erstwhile.recall.state import merges
from erstwhile.recall.state.projects import RENAMED, project_name
from erstwhile.recall.state.status import standing, status_of
from erstwhile.recall.view import View
from erstwhile.writing.commit import ChangeContext, commit, each
from erstwhile.writing.draft import Draft
from erstwhile.writing.policy import as_given, hold_succession, unless_held
from erstwhile.writing.proposals.verdicts import vouch, vouching_together
from erstwhile.writing.records import twins
from erstwhile.writing.revise import (
    actions,  # noqa: F401 - they register their actions
    amend,  # noqa: F401 - they register their actions
)
from erstwhile.writing.revise.actions import ACTIONS, absorb
from erstwhile.writing.revise.amend import join_twin
from erstwhile.writing.revise.undo import undo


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


_NOT_OF_A_RECORD = {"undo": frozenset[str](), "rename_project": frozenset({"project"})}
# In these the owner reads a record and stands behind it. Ending or doubting one is no endorsement.
_ENDORSING = ("correct", "amend", "confirm")
_RESTATING = ("correct", "amend")


def revise(draft: Draft, request: Revise) -> Reply:
    def plan(item: Revision, _: str) -> Reply:
        done = unless_held(draft, lambda: Step("revise", {"revisions": [as_given(item)]}), lambda: _revise(draft, item))
        return done or {"id": item.id, "action": item.action, "outcome": "proposed"}

    with vouching_together(draft):
        planned = each("revisions", request.revisions, Revision, plan)
    restated = [done["id"] for done in planned if done["action"] in _RESTATING and "outcome" not in done]
    hold_succession(draft, [record.id for record in merges.roots(draft.view, restated)])
    return {"revisions": [done | _standing(draft, done["id"]) for done in planned]}


def _revise(draft: Draft, item: Revision) -> Reply:
    given = set(item.model_dump(exclude_defaults=True)) - {"id", "action"}
    takes = _NOT_OF_A_RECORD[item.action] if item.action in _NOT_OF_A_RECORD else ACTIONS[item.action].takes
    if extra := given - takes:
        better = next((f" Use `{name}` for that." for name in ("amend", "correct") if extra <= ACTIONS[name].takes), "")
        raise Refused(
            f"`{item.action}` doesn't take {', '.join(sorted(extra))}. "
            f"It takes: {', '.join(['id', *sorted(takes)])}.{better}"
        )
    id, note = item.id, None
    if item.action == "undo":
        undo(draft, item.id)
    elif item.action == "rename_project":
        note = rename_project(draft, item.id, item.project)
    else:
        record = _target(draft, item)
        id, note = record.id, ACTIONS[item.action].plan(draft, record, item)
        if item.action in _RESTATING and record.kind == "entity" and not record.text:
            _scope_description(draft, id)
        # Tagging or renaming a document says nothing for its text.
        if item.action in _ENDORSING and (record.kind != "source" or item.action == "confirm"):
            vouch(draft, id)
    return without_empty(id=id, action=item.action, note=note)


def _scope_description(draft: Draft, id: str) -> None:
    """Keep an entity's first description in the project where it was given. Its name stays shared."""
    entity = draft.view.record(id)
    if entity.text:
        draft.amend(entity, replace(entity, project=draft.project))


def _target(draft: Draft, item: Revision) -> Record:
    view = draft.view
    id, rev = parse_citation(item.id) or ("", None)
    if id and (passage := view.passage(id)):
        raise Refused(f"{id} is a passage, and passages never change. Revise its source, {passage.record}.")
    record = view.named(item.id)
    if not id and item.action != "unmerge":
        record = merges.root(view, record.id)  # an absorbed name means the survivor, as it does to `fetch`
    if rev not in (None, record.rev, (draft.before.find(id) or record).rev):
        raise Refused(f"{item.id} has moved on to {record.citation}. Fetch that, then revise it if you still want to.")
    if record.status not in ACTIONS[item.action].statuses:
        status = status_of(view, record)
        raise Refused(f"{view.label(record)} is {status}, so `{item.action}` doesn't apply. {_way_on(view, record)}")
    return record


def _way_on(view: View, record: Record) -> str:
    return {
        "active": "It applies only to what is archived; to take back an `end`, undo that change.",
        "archived": "Use `restore` first.",
        "merged": f"Revise {merges.root(view, record.id).id}, which absorbed it, or unmerge it first.",
    }.get(record.status, "If it was true after all, undo the change that retracted it, or remember it again.")


def _standing(draft: Draft, id: str) -> Reply:
    view = draft.view
    if not (record := view.find(id)):
        return {}
    period = standing(view, id).period() if record.status == "active" else {}
    return without_empty(citation=record.citation, status=status_of(view, record), **period)
