"""Lifts tombstones, so that a file or a session is read in again. What was erased doesn't come back by itself."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from erstwhile.app.erase.files import read_files_anew
from erstwhile.app.session import Session
from erstwhile.files import readers
from erstwhile.files.importer.save import with_distinct_origin
from erstwhile.files.vault.disk import NOTE_BYTES, Files
from erstwhile.files.vault.notes.parse import read_note
from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.imports import SourceText
from erstwhile.model.records import Mark, parse_citation
from erstwhile.model.replies import Reply, headline
from erstwhile.model.tombstones import ERASE, TOMBSTONE
from erstwhile.recall.view import View
from erstwhile.system.settings import Settings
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
    find = partial(_left_by, id=name) if parse_citation(name) else _finder_for_file(session.settings, name)

    def plan(draft: Draft) -> int:
        lifted = 0
        with draft.attempt() as attempt:
            # One tombstone hides those behind it, and two erasures may have left the same one.
            while names := list({mark.name for mark in find(draft.view)}):
                draft.remove(*draft.view.ledger.rows(Mark, draft.view.position, kind=TOMBSTONE, name=names))
                lifted += len(names)
            if dry_run:
                attempt.abandon()
        return lifted

    done = commit(space, session.change_context(LIFT), plan)
    if done.change is None:
        return {"lifted": False, "tombstones": done.result}
    read_files_anew(session.settings, space)
    return {"lifted": True, "tombstones": done.result, "change": done.change.id}


def _left_by(view: View, id: str) -> list[Mark]:
    change = view.ledger.change(id=id)
    if change is None or change.verb != ERASE:
        raise NotFound(f"{headline(id)} is no erasure. Give a file's path, or an erasure's id from `erstwhile log`.")
    return [mark for mark in view.ledger.rows(Mark, view.position, kind=TOMBSTONE) if mark.since == change.position]


def _finder_for_file(settings: Settings, name: str) -> Callable[[View], list[Mark]]:
    """Read the file, and return what finds the tombstones that hold against it."""
    vault = Path(os.path.realpath(settings.vault_folder))
    given = os.path.expanduser(name.replace("\0", ""))  # noqa: PTH111 - Path's raises for an unknown user
    candidates = (given, vault / given)
    paths = [Path(os.path.realpath(path)) for path in candidates if os.path.isfile(path)]  # noqa: PTH113
    if not paths:
        raise NotFound(f'There is no file "{headline(name)}". Give its path, or the id of the erasure.')
    path = paths[0]
    texts = list(_source_texts(path))
    notes = []
    if path.is_relative_to(vault) and path.suffix.lower() == ".md":
        inside = path.relative_to(vault).as_posix()
        content = Files(vault).read(inside, most=NOTE_BYTES)
        if content:
            notes.append(read_note(vault, inside, content))

    def find(view: View) -> list[Mark]:
        marks = [mark for text in texts for mark in screen(view, text).tombstones]
        return marks + [mark for note in notes for mark in screen_note(view, note).tombstones]

    return find


def _source_texts(path: Path) -> Iterator[SourceText]:
    for found in readers.read(path):
        if isinstance(found, SourceText):
            yield redact(with_distinct_origin(found))[0]
