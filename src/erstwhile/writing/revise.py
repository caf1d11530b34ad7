"""Plans `revise`: finds the record, checks the arguments, and hands both to the action."""

from erstwhile.model.errors import Refused
from erstwhile.model.records import Record, parse_citation
from erstwhile.model.replies import Reply, filled
from erstwhile.model.writes import Revise, Revision
from erstwhile.recall import merges
from erstwhile.recall.labels import labels
from erstwhile.recall.standing import standing, status_of
from erstwhile.writing import amending, judging, pairing  # noqa: F401 - they register their actions
from erstwhile.writing.actions import ACTIONS
from erstwhile.writing.commit import each
from erstwhile.writing.draft import Draft
from erstwhile.writing.projects import rename_project
from erstwhile.writing.undo import undo

_NOT_OF_A_RECORD = {"undo": frozenset[str](), "rename_project": frozenset({"project"})}


def revise(draft: Draft, request: Revise) -> list[Reply]:
    planned = each("revisions", request.revisions, Revision, lambda item, _: _revise(draft, item))
    return [done | _standing(draft, done["id"]) for done in planned]


def _revise(draft: Draft, item: Revision) -> Reply:
    given = set(item.model_dump(exclude_defaults=True)) - {"id", "action"}
    takes = _NOT_OF_A_RECORD[item.action] if item.action in _NOT_OF_A_RECORD else ACTIONS[item.action].takes
    if extra := ", ".join(sorted(given - takes)):
        raise Refused(f"`{item.action}` doesn't take {extra}. It takes: {', '.join(['id', *sorted(takes)])}.")
    id, note = item.id, None
    if item.action == "undo":
        undo(draft, item.id)
    elif item.action == "rename_project":
        note = rename_project(draft, item.id, item.project)
    else:
        record = _target(draft, item)
        id, note = record.id, ACTIONS[item.action].plan(draft, record, item)
    return filled(id=id, action=item.action, note=note)


def _target(draft: Draft, item: Revision) -> Record:
    view = draft.view
    id, rev = parse_citation(item.id) or ("", None)
    if id and (passage := view.passage(id)):
        raise Refused(f"{id} is a passage, and passages never change. Revise its source, {passage.record}.")
    record = view.named(item.id)
    if rev not in (None, record.rev, (draft.before.find(id) or record).rev):
        raise Refused(f"{item.id} has moved on to {record.citation}. Fetch that, then revise it if you still want to.")
    if record.status not in ACTIONS[item.action].statuses:
        survivor = merges.root(view, record.id)
        fix = "Fetch it to see its history; undo takes a change back."
        fix = f"Revise {survivor.id}, which absorbed it, or unmerge it first." if survivor.id != record.id else fix
        raise Refused(f"{view.label(record)} is {record.status}, so `{item.action}` doesn't apply. {fix}")
    return record


def _standing(draft: Draft, id: str) -> Reply:
    view = draft.view
    if not (record := view.find(id)):
        return {}
    period = standing(view, id).period() if record.status == "active" else {}
    return filled(citation=record.citation, status=status_of(view, record), **period, labels=labels(view, record))
