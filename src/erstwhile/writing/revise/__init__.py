"""Plans `revise`: finds the record, checks the arguments, and hands both to the action."""

from dataclasses import replace

from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.records import GLOBAL, Mark, Record, Step, parse_citation
from erstwhile.model.replies import headline
from erstwhile.model.requests.writes import Revise, Revision
from erstwhile.model.time.showing import local_bound
from erstwhile.recall.state import merges
from erstwhile.recall.state.projects import RENAMED
from erstwhile.recall.state.status import periods_of, status_of
from erstwhile.recall.view import View
from erstwhile.writing.commit import plan_each
from erstwhile.writing.draft import Draft
from erstwhile.writing.policy import as_given, hold_succession, unless_held
from erstwhile.writing.proposals.verdicts import vouch, vouching_together
from erstwhile.writing.records import repeated_records
from erstwhile.writing.replies import RevisionMade, WriteReply
from erstwhile.writing.revise import (
    actions,  # noqa: F401 - they register their actions
    amend,  # noqa: F401 - they register their actions
)
from erstwhile.writing.revise.actions import ACTIONS, absorb
from erstwhile.writing.revise.amend import merge_if_repeated
from erstwhile.writing.revise.undo import undo

_NOT_OF_A_RECORD = {"undo": frozenset({"others"}), "rename_project": frozenset({"project"})}
# In these the owner reads a record and stands behind it. Ending or doubting one is no endorsement.
_ENDORSING = ("correct", "amend", "confirm")
_RESTATING = ("correct", "amend")


def revise(draft: Draft, request: Revise) -> WriteReply:
    """Plan a whole `revise`, and say how each record stands once all revisions are made."""

    def plan(item: Revision, _: str) -> RevisionMade:
        made = unless_held(draft, lambda: Step("revise", {"revisions": [as_given(item)]}), lambda: _revise(draft, item))
        return made or RevisionMade(item.id, item.action, "proposed")

    with vouching_together(draft):
        revisions = plan_each("revisions", request.revisions, Revision, plan)
    restated = [made.id for made in revisions if made.action in _RESTATING and not made.outcome]
    hold_succession(draft, [record.id for record in merges.roots(draft.view, restated)])
    return WriteReply(revisions=tuple(_with_status(draft.view, made) for made in revisions))


def rename_project(draft: Draft, old: str, new: str) -> str:
    """Move a project's records to another name, and return a note. Renaming it to one that exists merges the two."""
    view = draft.view
    if new.lower() == GLOBAL:
        new = GLOBAL
    if not new or new == old or old.lower() == GLOBAL:
        raise Refused("Give the project's name as `id`, and another name as `project`. `global` can't be renamed.")
    records = view.records(project=old)
    if not records:
        raise NotFound(f'No record is in the project "{headline(old)}". `status` lists the projects.')
    for mark in view.ledger.rows(Mark, view.position, kind=RENAMED):
        if mark.name in (old, new):
            draft.remove(mark)
        elif mark.value["to"] == old:
            draft.amend(mark, replace(mark, value={"to": new}))
    draft.add(Mark(kind=RENAMED, name=old, value={"to": new}))
    for record in records:
        draft.amend(record, replace(record, project=new))
    for record in records:
        _merge_moved(draft, view.record(record.id))
    return f"{len(records):,} records moved to {new}. What is stored under the old name will go there too."


def _merge_moved(draft: Draft, record: Record) -> None:
    """Merge a claim or a note that has moved into one that says the same in its new project."""
    merge_if_repeated(draft, record)
    if record.kind != "note" or record.status != "active":
        return
    for other in repeated_records(draft.view, record):
        if other.status == "active" and other.text == record.text:
            absorb(draft, other, record)
            return


def _revise(draft: Draft, item: Revision) -> RevisionMade:
    _check_arguments(item)
    if item.action == "undo":
        undo(draft, item.id, item.others)
        return RevisionMade(item.id, item.action)
    if item.action == "rename_project":
        return RevisionMade(item.id, item.action, note=rename_project(draft, item.id, item.project))
    record = _target(draft, item)
    note = ACTIONS[item.action].plan(draft, record, item)
    if item.action in _RESTATING and record.kind == "entity" and not record.text:
        _scope_description(draft, record.id)
    # Tagging or renaming a document says nothing for its text.
    if item.action in _ENDORSING and (record.kind != "source" or item.action == "confirm"):
        vouch(draft, record.id)
    return RevisionMade(record.id, item.action, note=note or "")


def _check_arguments(item: Revision) -> None:
    """Refuse arguments that the action doesn't take, and name an action that does."""
    given = set(item.model_dump(exclude_defaults=True)) - {"id", "action"}
    takes = _NOT_OF_A_RECORD[item.action] if item.action in _NOT_OF_A_RECORD else ACTIONS[item.action].takes
    extra = given - takes
    if not extra:
        return
    message = f"`{item.action}` doesn't take {', '.join(sorted(extra))}. It takes: {', '.join(['id', *sorted(takes)])}."
    better = [name for name in ("amend", "correct") if extra <= ACTIONS[name].takes]
    if better:
        message += f" Use `{better[0]}` for that."
    raise Refused(message)


def _scope_description(draft: Draft, id: str) -> None:
    """Keep an entity's first description in the project where it was given. Its name stays shared."""
    entity = draft.view.record(id)
    if entity.text:
        draft.amend(entity, replace(entity, project=draft.project))


def _target(draft: Draft, item: Revision) -> Record:
    """Return the record that a revision names, if it is at the cited revision and the action applies to it."""
    view = draft.view
    id, rev = parse_citation(item.id) or ("", None)
    passage = view.passage(id) if id else None
    if passage:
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
    """Return what the caller can do about a record whose status doesn't suit the action."""
    return {
        "active": "It applies only to what is archived; to take back an `end`, undo that change.",
        "archived": "Use `restore` first.",
        "merged": f"Revise {merges.root(view, record.id).id}, which absorbed it, or unmerge it first.",
    }.get(record.status, "If it was true after all, undo the change that retracted it, or remember it again.")


def _with_status(view: View, made: RevisionMade) -> RevisionMade:
    record = view.find(made.id)
    if record is None:
        return made
    period = periods_of(view, record.id).period() if record.status == "active" else {}
    return replace(
        made,
        citation=record.citation,
        status=status_of(view, record),
        valid_from=local_bound(period.get("valid_from", "")),
        valid_until=local_bound(period.get("valid_until", "")),
    )
