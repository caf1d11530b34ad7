"""Plans the renaming of a project. Renaming it to one that exists merges the two."""

from dataclasses import replace

from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.records import GLOBAL, Mark
from erstwhile.model.replies import headline
from erstwhile.recall.projects import RENAMED
from erstwhile.writing.amending import join_twin
from erstwhile.writing.draft import Draft
from erstwhile.writing.pairing import absorb
from erstwhile.writing.twins import twins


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
