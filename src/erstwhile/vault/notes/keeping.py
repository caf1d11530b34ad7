"""Plans what a file's arrival, edit or return does to its note."""

from dataclasses import replace

from erstwhile.model import limits
from erstwhile.model.identity import origin_facet
from erstwhile.model.records import PERSONAL, Assertion, Record
from erstwhile.recall.projects import project_name
from erstwhile.recall.view import View
from erstwhile.store.vault import VAULT_ORIGIN
from erstwhile.vault.notes import markup
from erstwhile.vault.notes.entries import Entry
from erstwhile.vault.run import removal_in_vault
from erstwhile.writing.draft import Draft
from erstwhile.writing.passages import cut_note
from erstwhile.writing.shaping import with_names
from erstwhile.writing.tombstones import screen_note


def keep(draft: Draft, entry: Entry, read: Record) -> str:
    """Saves the entry with the note, and returns the outcome."""
    view = draft.view
    old = view.find(entry.note) if entry.note else _left_behind(view, read)
    screened = screen_note(view, read)
    entry = replace(entry, erased="note" if screened.is_closed else "text" if screened.skipped else "")
    if (new := screened.note) is None:
        replace(entry, gone=False, unlinked=False, links={}).save(view.ledger.connection)
        return "erased"
    tags = with_names(new.tags, markup.tags(new.text))[: limits.LIST]
    new = replace(new, tags=tags, project=project_name(view, _named_project(new) or draft.project))
    note, outcome = _update(draft, old, new, is_copy=bool(entry.copy_of)) if old else (_add(draft, new), "added")
    replace(entry, note=note.id, gone=False, unlinked=True, proposal="").save(view.ledger.connection)
    return outcome


def _left_behind(view: View, read: Record) -> Record | None:
    """A note whose entry was lost, as it is when a space is restored from an export."""
    return next((found for found in view.with_facet(origin_facet(read.origin)) if found.kind == "note"), None)


def _named_project(note: Record) -> str:
    """What its `project` property names. A link means another note, and text from outside chooses no scope."""
    name = note.fields.get("project")
    if not isinstance(name, str) or "[[" in name or note.untrusted:
        return ""
    return name.strip()[: limits.NAME_CHARS]


def _add(draft: Draft, new: Record) -> Record:
    note = draft.add(replace(new, author=draft.author.actor, at=min(new.at, draft.now)))
    cut_note(draft, None, note)
    draft.add(Assertion(record=note.id, speaker=note.author, said_at=note.at, ordinal=draft.view.ledger.next_ordinal()))
    return note


def _update(draft: Draft, old: Record, new: Record, *, is_copy: bool) -> tuple[Record, str]:
    """It adds no saying, so a note that was superseded stays so."""
    said = {name: getattr(new, name) for name in ("title", "text", "fields", "tags", "aliases", "origin", "untrusted")}
    returns = old.status == "archived" and not is_copy and removal_in_vault(draft.view, old) is not None
    # A project that was given by other means holds until the property changes.
    is_placed_anew = _named_project(old) != _named_project(new) or (old.project == PERSONAL and old.text != new.text)
    project = new.project if is_placed_anew else old.project
    note = draft.amend(old, replace(old, status="active" if returns else old.status, project=project, **said))
    cut_note(draft, old, note)
    if project != old.project:
        for claim in draft.view.records(subject=note.id):
            if claim.origin == VAULT_ORIGIN + note.id and claim.project == old.project:
                draft.amend(claim, replace(claim, project=project))
    return note, "restored" if returns else "moved" if note.origin != old.origin else "updated" * (note != old)
