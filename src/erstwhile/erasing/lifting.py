"""Lifts tombstones, so that a file or a session is read in again. What was erased doesn't come back by itself."""

import os
from collections.abc import Iterator
from pathlib import Path

from erstwhile import readers
from erstwhile.erasing.files import read_files_anew
from erstwhile.importing.keeping import with_distinct_origin
from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.material import Material
from erstwhile.model.records import Mark, parse_citation
from erstwhile.model.replies import Reply, filled, headline
from erstwhile.model.tombstones import ERASE, TOMBSTONE
from erstwhile.recall.view import View
from erstwhile.session import Session
from erstwhile.settings import Settings
from erstwhile.vault.files import NOTE_BYTES, Files
from erstwhile.vault.notes.reading import read_note
from erstwhile.writing.commit import commit
from erstwhile.writing.draft import Draft
from erstwhile.writing.ingest import redact
from erstwhile.writing.tombstones import screen, screen_note

LIFT = "lift"  # the verb


def lift(session: Session, name: str, *, dry_run: bool) -> Reply:
    """Lift the tombstones that hold against a file, or all that one erasure left."""
    if session.author.authority != "owner":
        raise Refused("Only the owner can lift a tombstone. Ask the user to run `erstwhile erase --lift`.")
    space = session.space()
    with space.view() as view:
        marks = _left_by(view, name) if parse_citation(name) else _against_file(view, session.settings, name)
        # Two erasures may have left the same one.
        names = list({mark.name for mark in marks})
    if dry_run or not names:
        return {"lifted": False, "tombstones": len(names)}

    def plan(draft: Draft) -> None:
        draft.remove(*draft.view.ledger.rows(Mark, draft.view.position, kind=TOMBSTONE, name=names))

    change = commit(space, session.intent(LIFT), plan).change
    read_files_anew(session.settings, space)
    return {"lifted": True, "tombstones": len(names)} | filled(change=change and change.id)


def _left_by(view: View, id: str) -> list[Mark]:
    change = view.ledger.change(id=id)
    if change is None or change.verb != ERASE:
        raise NotFound(f"{headline(id)} is no erasure. Give a file's path, or an erasure's id from `erstwhile log`.")
    return [mark for mark in view.ledger.rows(Mark, view.position, kind=TOMBSTONE) if mark.since == change.position]


def _against_file(view: View, settings: Settings, name: str) -> list[Mark]:
    vault = Path(os.path.realpath(settings.vault_folder))
    given = os.path.expanduser(name.replace("\0", ""))  # noqa: PTH111 - Path's raises for an unknown user
    path = next((Path(os.path.realpath(one)) for one in (given, vault / given) if os.path.isfile(one)), None)  # noqa: PTH113
    if path is None:
        raise NotFound(f'There is no file "{headline(name)}". Give its path, or the id of the erasure.')
    marks = [mark for material in _materials(path) for mark in screen(view, material).tombstones]
    if path.is_relative_to(vault) and path.suffix.lower() == ".md":
        inside = path.relative_to(vault).as_posix()
        content = Files(vault).read(inside, most=NOTE_BYTES)
        if content:
            marks += screen_note(view, read_note(vault, inside, content)).tombstones
    return marks


def _materials(path: Path) -> Iterator[Material]:
    for found in readers.read(path):
        if isinstance(found, Material):
            yield redact(with_distinct_origin(found))[0]
