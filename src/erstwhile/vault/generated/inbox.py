"""Proposed notes, which wait in `_inbox/` for the owner to move them out."""

from erstwhile.model.errors import Refused
from erstwhile.model.proposals import Proposal
from erstwhile.model.records import Record
from erstwhile.recall.view import View
from erstwhile.store.proposals import Proposals
from erstwhile.vault.generated import names, reading
from erstwhile.vault.generated.folder import Folder, is_generated_folder
from erstwhile.vault.run import Run
from erstwhile.writing import review

_DELETED = "Its file was deleted in the vault."


def note_of(proposal: Proposal) -> Record | None:
    """Only where that note is all that was asked for: moving a file must accept nothing unseen."""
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
    proposals = Proposals(view.ledger.connection).waiting(view.now)
    return {proposal.id: (proposal, note) for proposal in proposals if (note := note_of(proposal))}


def holds(path: str) -> bool:
    return path.startswith(f"{names.INBOX}/")


def reject(run: Run, id: str) -> None:
    review.reject(run.space, run.author, id, _DELETED)
    run.generated["rejected"] += 1


def reopen(run: Run, id: str) -> None:
    """Put a proposal back in the queue, if it was rejected by deleting the file that has now returned."""
    with run.space.view() as view:
        proposal = Proposals(view.ledger.connection).find(id)
    if proposal and (proposal.state, proposal.comment) == ("rejected", _DELETED):
        review.reconsider(run.space, run.author, id)
        run.generated["restored"] += 1


def accept(run: Run, id: str) -> tuple[str, int]:
    """The note's id, and the position at which it was accepted, now or by a sync that was cut short."""
    with run.space.view() as view:
        proposal = Proposals(view.ledger.connection).find(id)
    if proposal is None or note_of(proposal) is None:
        raise Refused("This memory knows no such proposal. To keep the text as your own, remove `proposal` from it.")
    if proposal.state != "accepted":
        review.accept(run.space, run.author, id)
        run.generated["accepted"] += 1
    with run.space.view() as view:
        change = view.ledger.change(id=review.proposal_named(view, id).change)
        rows = [operation.row for operation in view.ledger.operations(change.position)] if change else []
    note = next((row for row in rows if isinstance(row, Record) and row.kind == "note"), None)
    if change is None or note is None:
        raise Refused("The memory holds this note already. Delete the file.")
    return note.id, change.position


def fetch_strays(folder: Folder) -> None:
    """One that was moved in among the owner's notes goes to where accepted notes are kept."""
    run = folder.run
    gone = [e for e in folder.entries.values() if holds(e.path) and not run.files.stamp(folder.full(e.path))]
    if not gone:
        return
    everything = dict(
        run.files.walk(enters=lambda path: not is_generated_folder(run.files.root / path), on_error=run.failed)
    )
    for entry in gone:
        name = names.stem_of(entry.path)
        for path in [p for p, stamp in everything.items() if names.stem_of(p) == name or stamp == entry.stamp]:
            content = run.files.read(path)
            if content and reading.read(content.data.decode(errors="replace").replace("\r", "")).key == entry.key:
                run.files.move(path, folder.full(f"Notes/{names.stem_of(path)}.md"))
                break
