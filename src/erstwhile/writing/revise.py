"""Plans `revise`: finds the record, checks the arguments, and hands both to the action."""

from dataclasses import replace

from erstwhile.model.errors import Refused
from erstwhile.model.proposals import Step
from erstwhile.model.records import Record, parse_citation
from erstwhile.model.replies import Reply, filled
from erstwhile.model.writes import Revise, Revision
from erstwhile.recall import merges
from erstwhile.recall.standing import standing, status_of
from erstwhile.recall.view import View
from erstwhile.writing import amending, judging, pairing  # noqa: F401 - they register their actions
from erstwhile.writing.actions import ACTIONS
from erstwhile.writing.approving import vouch, vouching_together
from erstwhile.writing.commit import each
from erstwhile.writing.draft import Draft
from erstwhile.writing.holding import as_given, hold_succession, unless_held
from erstwhile.writing.projects import rename_project
from erstwhile.writing.undo import undo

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
    return filled(id=id, action=item.action, note=note)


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
    return filled(citation=record.citation, status=status_of(view, record), **period)
