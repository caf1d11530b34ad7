"""The owner's own notes. Their files are only ever read."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from operator import setitem
from pathlib import Path

from erstwhile.files.vault.disk import NOTE_BYTES, Content
from erstwhile.files.vault.notes import plan
from erstwhile.files.vault.notes.copies import archive_copies
from erstwhile.files.vault.notes.links import Linker, mention_of
from erstwhile.files.vault.notes.moves import find_moves
from erstwhile.files.vault.notes.parse import path_of, read_note, saved_at
from erstwhile.files.vault.notes.plan import keep
from erstwhile.files.vault.notes.scan import (
    RULES_STATE,
    UNSEEN,
    Entry,
    Scan,
    is_gone,
    is_unlinked,
    is_untrusted,
    scan,
    settled,
    slot_of,
)
from erstwhile.files.vault.run import Run
from erstwhile.model.code.stamps import is_recent
from erstwhile.model.errors import Refused
from erstwhile.model.records import PERSONAL
from erstwhile.recall.caller_code import checkout_in
from erstwhile.store.vault import VAULT_ORIGIN, KnownFile, VaultFiles
from erstwhile.system import clock
from erstwhile.writing.commit import ChangeContext, commit, one_line
from erstwhile.writing.draft import Draft

# One change takes about this many bytes of notes, so that no agent's write waits long behind it.
_CHANGE_BYTES = 200_000
_STEP_BYTES = 2_000
_EMPTY_NANOSECONDS = 30 * 10**9  # how long an emptied file is taken for one that is being written

_ERASED = {
    "note": "Its note was erased, so it is not read. Delete the file, or run `erstwhile erase --lift` with its path.",
    "text": "It holds erased text, which is left out. Take that out, or run `erstwhile erase --lift` with its path.",
}


@dataclass(frozen=True, slots=True)
class _Step:
    path: str
    plan: Callable[[Draft], str]  # returns the outcome, if there is one to count
    size: int = 0
    text: str = ""  # of a note whose file was saved just now


def index(run: Run) -> None:
    """Bring the ledger's notes into step with the owner's files."""
    found = scan(run, _known(run))
    moves = find_moves(run, found) if found.changed else {}
    plan.withdraw_overtaken(run, found, moves)
    _follow(run, found, moves)
    _apply(run, _reading_steps(run, found, moves))
    if (found.changed or found.missing) and not run.is_stopping():
        _commit(run, [_Step(".", partial(archive_copies, found))])
    _apply(run, _linking_steps(run, found))
    _report(run, found)
    if run.is_stopping():
        return
    # A first look that finds no note at all is a look at the wrong folder.
    if found.stamps or any(row.hash for row in found.missing.values()):
        plan.remove(run, found)
    if found.new_rules:
        with run.space.database.writing(durable=False) as connection:
            VaultFiles(connection).set_state(RULES_STATE, found.new_rules)


def _known(run: Run) -> dict[str, KnownFile]:
    """Return what is known of the owner's files, by slot.

    At the first sync, the ledger may know files already: from another folder, or from an export.
    """
    with run.space.view() as view:
        table = view.tables.vault_files
        known = table.slots()
        if known or table.state(RULES_STATE):
            return known
        notes = table.notes_in_ledger()
    with run.space.database.writing() as connection:
        for id, origin in notes:
            Entry(slot_of(origin.removeprefix(VAULT_ORIGIN)), note=id).save(VaultFiles(connection))
        return VaultFiles(connection).slots()


def _follow(run: Run, found: Scan, moves: dict[str, KnownFile]) -> None:
    """Move entries with their files, and mark the notes whose links may now lead elsewhere.

    This is saved before any note is touched, so that a sync which is killed is finished by the next.
    """
    arrived = [path for path in found.changed if path in moves or slot_of(path) not in found.known]
    if not (arrived and found.known):
        return
    signs = {*map(mention_of, arrived), *(row.key for row in moves.values())} - {""}
    with run.space.database.writing(durable=False) as connection:
        table = VaultFiles(connection)
        for entry in map(Entry.of, found.known.values()):
            if any(key.partition(" ")[0] in signs or id in signs for key, id in entry.links.items()):
                replace(Entry.load(table, entry.slot), unlinked=True).save(table)
        moved = {path: Entry.load(table, row.path) for path, row in moves.items()}
        table.drop(entry.slot for entry in moved.values())
        for path, entry in moved.items():
            replace(entry, slot=slot_of(path), stamp=UNSEEN, hash="").save(table)
            found.missing.pop(entry.slot, None)
        found.known = table.slots()


def _reading_steps(run: Run, found: Scan, moves: dict[str, KnownFile]) -> Iterator[_Step]:
    """Yield a step for each changed file. Files are read as their turn comes, outside the write lock."""
    root = Path(os.path.realpath(run.files.root))
    for path in sorted(found.changed, key=lambda path: (path not in moves, path)):
        row = found.known.get(slot_of(path))
        entry = Entry.of(row) if row else Entry(slot_of(path))
        try:
            content = run.files.read(path, most=NOTE_BYTES)
            if content is None:
                continue
            if row and content.hash != row.hash and _was_just_emptied(content):
                raise Refused("It is empty, perhaps half-written. A sync applies that once it has been so for 30 s.")
            is_same = content.hash == entry.hash and not (entry.gone or found.new_rules)
            entry = replace(entry, stamp=settled(content.stamp), hash=content.hash)
            if is_same:
                yield _Step(path, partial(_touch, entry))
                continue
            note = read_note(root, path, content, partial(setitem, run.encodings, path))
            note = replace(note, untrusted=is_untrusted(run, path))
        except OSError as error:
            run.failed(path, error)
        except Refused as error:
            run.problems[path] = str(error)
        else:
            is_fresh = is_recent(saved_at(content), clock.now())
            step = partial(keep, entry=entry, read=note, saved_at=saved_at(content))
            yield _Step(path, step, len(content.data), note.text if is_fresh else "")


def _was_just_emptied(content: Content) -> bool:
    return not content.data and abs(time.time_ns() - content.stamp.mtime_ns) < _EMPTY_NANOSECONDS


def _linking_steps(run: Run, found: Scan) -> Iterator[_Step]:
    """Yield a step for each note whose links are unresolved. Links come last, when every note has an id."""
    known = found.known
    if found.changed or found.missing:
        with run.space.database.reading() as connection:
            known = VaultFiles(connection).slots()
    slots = {slot for slot, row in known.items() if is_unlinked(row) and not is_gone(row)}
    waiting = [path for path in found.stamps if slot_of(path) in slots] if slots else []
    linker = Linker(run, found)
    for path in sorted(waiting):
        yield _Step(path, partial(linker.link, path), found.stamps[path].size // 10)


def _report(run: Run, found: Scan) -> None:
    """Name the files that are left out, wholly or in part, for as long as they are."""
    with run.space.view() as view:
        flagged = view.tables.vault_files.flagged()
        if not flagged:
            return
        for path in found.stamps:
            row = flagged.get(slot_of(path))
            if row is None:
                continue
            entry = Entry.of(row)
            original = view.find(entry.copy_of)
            if entry.erased:
                run.problems.setdefault(path, _ERASED[entry.erased])
            elif original:
                run.problems[path] = (
                    f"It is a copy of an earlier revision of {path_of(original)}, and its note is archived. "
                    "Delete it, or edit it to make it a note of its own."
                )


def _touch(entry: Entry, draft: Draft) -> str:
    entry.save(draft.view.tables.vault_files)
    return ""


def _apply(run: Run, steps: Iterable[_Step]) -> None:
    """Commit the steps, in changes of about `_CHANGE_BYTES`."""
    batch: list[_Step] = []
    size = 0
    for step in steps:
        if run.is_stopping():
            return
        batch.append(step)
        size += _STEP_BYTES + step.size
        if size >= _CHANGE_BYTES:
            _commit(run, batch)
            batch = []
            size = 0
    if batch:
        _commit(run, batch)


def _commit(run: Run, steps: list[_Step]) -> None:
    """Commit the steps as one change, or one by one if that is refused, so that no file holds up another."""
    context = ChangeContext(replace(run.author, authority="import"), "sync", run.project)
    texts = [step.text for step in steps if step.text]
    is_in_repository = run.settings.check_code and run.project != PERSONAL
    checkout = checkout_in(run.settings, str(run.files.root)) if texts and is_in_repository else None
    if checkout:
        context = replace(context, code=checkout.state_for(texts))
    try:
        outcomes = commit(run.space, context, lambda draft: [step.plan(draft) for step in steps]).result
    except Refused as error:
        if len(steps) == 1:
            run.problems[steps[0].path] = f"It was not applied. {one_line(error)[:500]}."
            return
        for step in steps:
            _commit(run, [step])
    else:
        run.notes.update(filter(None, outcomes))
