"""Proposed notes, which wait in `_inbox/` for the owner to move them out."""

from erstwhile.files.vault.pages import parse
from erstwhile.files.vault.pages.folder import INBOX, Folder, is_generated_folder
from erstwhile.files.vault.pages.names import stem_of
from erstwhile.files.vault.run import Run
from erstwhile.model.errors import Refused
from erstwhile.model.records import Proposal, Record
from erstwhile.recall.view import View
from erstwhile.writing.proposals import decide

_DELETED = "Its file was deleted in the vault."


def note_of(proposal: Proposal) -> Record | None:
    """Return the note that a proposal creates, if that is all it asks: moving a file must accept nothing unseen."""
    asked = [item for step in proposal.steps for item in step["arguments"].get("memories", [None, None])]
    created = [entry for entry in proposal.diff if (entry.get("op"), entry.get("kind")) == ("create", "note")]
    if len(asked) != 1 or len(created) != 1:
        return None
    values = {name: change["to"] for name, change in created[0]["changes"].items()}
    return Record(
        id=proposal.id,
        kind="note",
        **{name: values[name] for name in ("type", "title", "text", "project", "world") if name in values},
        fields={name.removeprefix("fields."): value for name, value in values.items() if name.startswith("fields.")},
        tags=tuple(values.get("tags", ())),
        aliases=tuple(values.get("aliases", ())),
        author=proposal.actor,
        at=proposal.at,
    )


def waiting(view: View) -> dict[str, tuple[Proposal, Record]]:
    """Return the waiting proposals that have a page, each with its note, by id."""
    proposals = view.tables.proposals.waiting(view.now)
    found = {}
    for proposal in proposals:
        note = note_of(proposal)
        if note:
            found[proposal.id] = (proposal, note)
    return found


def holds(path: str) -> bool:
    """Return whether a path lies in the inbox."""
    return path.startswith(f"{INBOX}/")


def reject(run: Run, id: str) -> None:
    decide.reject(run.space, run.author, id, _DELETED)
    run.generated["rejected"] += 1


def reopen(run: Run, id: str) -> None:
    """Put a proposal back in the queue, if it was rejected by deleting the file that has now returned."""
    with run.space.view() as view:
        proposal = view.tables.proposals.find(id)
    if proposal and (proposal.state, proposal.comment) == ("rejected", _DELETED):
        decide.reconsider(run.space, run.author, id)
        run.generated["restored"] += 1


def accept(run: Run, id: str) -> tuple[str, int]:
    """Accept a proposed note, unless an interrupted sync has. Return its id and the position of that change."""
    with run.space.view() as view:
        proposal = view.tables.proposals.find(id)
    if proposal is None or note_of(proposal) is None:
        raise Refused("This memory knows no such proposal. To keep the text as your own, remove `proposal` from it.")
    if proposal.state != "accepted":
        decide.accept(run.space, run.author, id)
        run.generated["accepted"] += 1
    with run.space.view() as view:
        change = view.ledger.change(id=decide.proposal_named(view, id).change)
        rows = [operation.row for operation in view.ledger.operations(change.position)] if change else []
    note = next((row for row in rows if isinstance(row, Record) and row.kind == "note"), None)
    if change is None or note is None:
        raise Refused("The memory holds this note already. Delete the file.")
    return note.id, change.position


def fetch_strays(folder: Folder) -> None:
    """Move the proposed notes that were put among the owner's own to where accepted notes are kept."""
    run = folder.run
    gone = [
        entry for entry in folder.entries.values() if holds(entry.path) and not run.files.stamp(folder.full(entry.path))
    ]
    if not gone:
        return
    everything = dict(
        run.files.walk(enters=lambda path: not is_generated_folder(run.files.root / path), on_error=run.failed)
    )
    for entry in gone:
        name = stem_of(entry.path)
        candidates = [path for path, stamp in everything.items() if stem_of(path) == name or stamp == entry.stamp]
        for path in candidates:
            content = run.files.read(path)
            if content and parse.read(content.data.decode(errors="replace").replace("\r", "")).key == entry.key:
                run.files.move(path, folder.full(f"Notes/{stem_of(path)}.md"))
                break
