"""Plans what a file's arrival, edit or return does to its note."""

from dataclasses import replace

from erstwhile.model import limits
from erstwhile.model.cutting import sections
from erstwhile.model.identity import origin_facet
from erstwhile.model.material import Material
from erstwhile.model.records import Assertion, Record
from erstwhile.recall.view import View
from erstwhile.vault.notes import markup
from erstwhile.vault.notes.entries import Entry
from erstwhile.vault.run import CHANNEL
from erstwhile.writing.draft import Draft
from erstwhile.writing.passages import cut_note
from erstwhile.writing.shaping import with_names
from erstwhile.writing.tombstones import hasher_of, screen


def keep(draft: Draft, entry: Entry, read: Record) -> str:
    """Saves the entry with the note, and returns the outcome."""
    view = draft.view
    old = view.find(entry.note) if entry.note else _left_behind(view, read)
    if (new := _screened(view, read)) is None:
        replace(entry, gone=False, unlinked=False, links={}).save(view.ledger.connection)
        return "erased"
    new = replace(new, tags=with_names(new.tags, markup.tags(new.text))[: limits.LIST])
    note, outcome = _update(draft, old, new) if old else (_add(draft, new), "added")
    replace(entry, note=note.id, gone=False, unlinked=True, proposal="").save(view.ledger.connection)
    return outcome


def _left_behind(view: View, read: Record) -> Record | None:
    """A note whose entry was lost, as it is when a space is restored from an export."""
    return next((found for found in view.with_facet(origin_facet(read.origin)) if found.kind == "note"), None)


def _screened(view: View, read: Record) -> Record | None:
    """Without what the owner has erased."""
    if hasher_of(view) is None:
        return read
    screened = screen(view, Material(read.origin, "document", read.title, sections(read.text)))
    if not (parts := screened.material.parts):
        return None
    text = "".join(part.text for part in parts) if screened.skipped else read.text
    return replace(read, title=screened.material.title, text=text)


def _add(draft: Draft, new: Record) -> Record:
    note = draft.add(replace(new, author=draft.author.actor, at=min(new.at, draft.now)))
    cut_note(draft, None, note)
    draft.add(Assertion(record=note.id, speaker=note.author, said_at=note.at, ordinal=draft.view.ledger.next_ordinal()))
    return note


def _update(draft: Draft, old: Record, new: Record) -> tuple[Record, str]:
    """It adds no saying, so a note that was superseded stays so."""
    said = {name: getattr(new, name) for name in ("title", "text", "fields", "tags", "aliases", "origin", "untrusted")}
    returns = old.status == "archived" and _was_deleted(draft.view, old)
    note = draft.amend(old, replace(old, status="active" if returns else old.status, **said))
    cut_note(draft, old, note)
    return note, "restored" if returns else "moved" if note.origin != old.origin else "updated" * (note != old)


def _was_deleted(view: View, note: Record) -> bool:
    """Rather than archived by hand, which its file doesn't take back."""
    since = note.since
    for version in reversed(view.ledger.versions(Record, view.position, id=note.id)):
        if version.status != "archived":
            break
        since = version.since
    change = view.ledger.change(position=since)
    return change is not None and change.channel == CHANNEL
