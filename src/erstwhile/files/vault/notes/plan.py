"""Plans what a file's arrival, edit, return or removal does to its note."""

from dataclasses import replace
from functools import partial

from erstwhile.files.vault.notes.parse import path_of
from erstwhile.files.vault.notes.scan import Entry, Scan, is_gone, slot_of
from erstwhile.files.vault.run import MOST_REMOVALS, Run, removal_in_vault
from erstwhile.model import limits
from erstwhile.model.code.anchors import CodeState
from erstwhile.model.code.stamps import NO_STATE, CodeStamp, is_recent
from erstwhile.model.errors import Refused
from erstwhile.model.identity import origin_facet
from erstwhile.model.records import PERSONAL, Assertion, Record
from erstwhile.model.time.dates import day
from erstwhile.recall.state.projects import project_name
from erstwhile.recall.view import View
from erstwhile.store.proposals import Proposals
from erstwhile.store.vault import VAULT_ORIGIN, KnownFile, VaultFiles
from erstwhile.writing import plans
from erstwhile.writing.commit import ChangeContext, commit, one_line
from erstwhile.writing.draft import Draft
from erstwhile.writing.passages import redate
from erstwhile.writing.proposals.propose import propose
from erstwhile.writing.records import cut_note
from erstwhile.writing.tombstones import screen_note


def keep(draft: Draft, entry: Entry, read: Record, saved_at: int) -> str:
    """Store the note that was read from a file, save its entry, and return the outcome."""
    view = draft.view
    old = view.find(entry.note) if entry.note else _left_behind(view, read)
    screened = screen_note(view, read)
    if screened.is_closed:
        entry = replace(entry, erased="note")
    else:
        entry = replace(entry, erased="text" if screened.skipped else "")
    new = screened.note
    if new is None:
        replace(entry, gone=False, unlinked=False, links={}).save(view.tables.vault_files)
        return "erased"
    new = replace(new, project=project_name(view, _named_project(new) or draft.project))
    if old and _is_read_again(view, entry, old):  # under new rules, a vault that has moved revises no note
        new = replace(new, fields=new.fields | {"path": old.fields["path"]})
    if old:
        note, outcome = _update(draft, old, new, saved_at, is_copy=bool(entry.copy_of))
    else:
        note = _add(draft, new, saved_at)
        outcome = "added"
    states_date = new.at != saved_at
    if states_date and new.at <= draft.now and redate(draft, note, new.at):
        outcome = outcome or "updated"
    replace(entry, note=note.id, gone=False, unlinked=True, proposal="").save(view.tables.vault_files)
    return outcome


def _is_read_again(view: View, entry: Entry, note: Record) -> bool:
    """Return whether a note's file is just as it was at the last sync."""
    before = Entry.load(view.tables.vault_files, entry.slot)
    return before.hash == entry.hash and not before.gone and "path" in note.fields


def _left_behind(view: View, read: Record) -> Record | None:
    """Return the file's note if its entry was lost, as it is when a space is restored from an export."""
    return next((found for found in view.with_facet(origin_facet(read.origin)) if found.kind == "note"), None)


def _named_project(note: Record) -> str:
    """Return what a note's `project` property names.

    A link there means another note, and text from outside chooses no scope.
    """
    name = note.fields.get("project")
    if not isinstance(name, str) or "[[" in name or note.untrusted:
        return ""
    return name.strip()[: limits.NAME_CHARS]


def _add(draft: Draft, new: Record, saved_at: int) -> Record:
    note = draft.add(replace(new, author=draft.author.actor, at=min(new.at, draft.now)))
    cut_note(draft, None, note)
    written_at = saved_at if day(saved_at) == day(note.at) else note.at  # today's daily note has no time of day
    code = CodeStamp(_state_at(draft, note, written_at))
    ordinal = draft.view.ledger.next_ordinal()
    draft.add(Assertion(record=note.id, speaker=note.author, said_at=note.at, ordinal=ordinal, code=code))
    return note


def _update(draft: Draft, old: Record, new: Record, saved_at: int, *, is_copy: bool) -> tuple[Record, str]:
    """Amend a note, and return it with the outcome. No assertion is added, so a superseded note stays so."""
    said = {name: getattr(new, name) for name in ("title", "text", "fields", "tags", "aliases", "origin", "untrusted")}
    returns = old.status == "archived" and not is_copy and removal_in_vault(draft.view, old) is not None
    # A project that was given by other means holds until the property changes.
    is_placed_anew = _named_project(old) != _named_project(new) or (old.project == PERSONAL and old.text != new.text)
    project = new.project if is_placed_anew else old.project
    note = replace(old, status="active" if returns else old.status, project=project, **said)
    if note.text != old.text:
        note = replace(note, code=CodeStamp(_state_at(draft, note, saved_at), min(saved_at, draft.now)))
    note = draft.amend(old, note)
    cut_note(draft, old, note)
    if project != old.project:
        for claim in draft.view.records(subject=note.id):
            if claim.origin == VAULT_ORIGIN + note.id and claim.project == old.project:
                draft.amend(claim, replace(claim, project=project))
    if returns:
        return note, "restored"
    if note.origin != old.origin:
        return note, "moved"
    return note, "updated" if note != old else ""


def _state_at(draft: Draft, note: Record, written_at: int) -> CodeState:
    """Return the state of the code in which a note was written, which is known only if that was just now."""
    return draft.code_for(note) if is_recent(written_at, draft.now) else NO_STATE


def withdraw_overtaken(run: Run, scan: Scan, moves: dict[str, KnownFile]) -> None:
    """Let a proposal to archive notes lapse once one of its files is back. Those still gone are missing again."""
    back = [*moves.values(), *filter(None, (scan.known.get(slot_of(path)) for path in scan.changed))]
    ids = {Entry.of(row).proposal for row in back if is_gone(row)} - {""}
    if not ids:
        return
    here = {row.path for row in back}
    with run.space.database.writing() as connection:
        table = Proposals(connection)
        now = run.space.latest(connection).now
        waiting = [found for found in map(table.find, ids) if found and found.is_waiting(now)]
        for proposal in waiting:
            table.update(replace(proposal, expires=now))
        for row in filter(is_gone, scan.known.values()):
            if row.path not in here and any(Entry.of(row).proposal == proposal.id for proposal in waiting):
                replace(Entry.of(row), gone=False, proposal="").save(VaultFiles(connection))
                scan.missing[row.path] = row


def remove(run: Run, scan: Scan) -> None:
    """Archive the notes whose files are gone, or ask the owner first where they are many."""
    if scan.missing and "" not in scan.unreadable:
        context = ChangeContext(
            replace(run.author, authority="import"), "archive", reason="The file has left the vault."
        )
        run.notes["archived"] += commit(run.space, context, partial(_plan_removal, run, scan, context)).result


def _plan_removal(run: Run, scan: Scan, context: ChangeContext, draft: Draft) -> int:
    """Plan the removal of the missing files' notes, and return how many were archived."""
    table = draft.view.tables.vault_files
    hidden = tuple(f"{folder}/" for folder in scan.unreadable)
    notes = {note.id: note for note in draft.view.records(id=[row.key for row in scan.missing.values()])}
    table.drop(slot for slot, row in scan.missing.items() if row.key not in notes)
    gone = {note.id: note for note in notes.values() if not path_of(note).startswith(hidden)}
    active = [note for note in gone.values() if note.status == "active"]
    proposal = ""
    if len(active) > MOST_REMOVALS:
        proposal = _ask(run, draft, context, active)
        active = []
    for note in active:
        draft.amend(note, replace(note, status="archived"))
    for row in scan.missing.values():
        if row.key in gone:
            replace(Entry.of(row), gone=True, proposal=proposal).save(table)
    return len(active)


def _ask(run: Run, draft: Draft, context: ChangeContext, notes: list[Record]) -> str:
    """Propose to archive these notes, and return the proposal's id, or "" if there is none."""
    steps = plans.revising([{"id": note.id, "action": "archive"} for note in notes])
    reason = f"{len(notes):,} files left the vault at once."
    try:
        proposal = propose(draft, replace(context, reason=reason), steps)
    except Refused as error:
        run.warnings.append(f"{reason} Their notes were kept. {one_line(error)[:300]}.")
        return ""
    if not proposal:
        return ""
    run.proposals.append(proposal.id)
    return proposal.id
