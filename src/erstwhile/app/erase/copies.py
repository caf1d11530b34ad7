"""Finds the copies of a space, and repeats its erasures in them.

Its copies are its backups, its former files, and the spaces that were restored from it.
"""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from erstwhile.app.erase.plan import plan
from erstwhile.app.erase.secrets import redaction_of
from erstwhile.app.erase.select import Chosen
from erstwhile.app.erase.wipe import wipe
from erstwhile.model.errors import Unavailable
from erstwhile.model.records import Author, Mark, Operation
from erstwhile.model.tombstones import BLANK, ERASE, ERASED, KEY, MAY_RETURN, OPENING, SECRETS, TOMBSTONE
from erstwhile.recall.space import Space
from erstwhile.recall.state.citations import TIE
from erstwhile.recall.view import View
from erstwhile.store import backups
from erstwhile.store.engine import Connection, TooNew, Unusable
from erstwhile.store.erasure import LedgerEraser
from erstwhile.store.sqlite.files import summarise, verify
from erstwhile.store.storage import storage_of
from erstwhile.store.tables import Tables
from erstwhile.system import audit
from erstwhile.system.settings import Settings, user_name
from erstwhile.writing.commit import ChangeContext, commit
from erstwhile.writing.draft import Draft

_DEFAULT = "default"
_LATEST = 2**31 - 1


@dataclass(frozen=True, slots=True)
class CopyFile:
    """A backup or a former file of a space."""

    path: Path
    space: str  # of which it is a state


@dataclass(slots=True)
class Copies:
    """The copies of a space, by what an erasure does with them."""

    # The erasure is repeated in these.
    spaces: list[str] = field(default_factory=list)
    files: list[CopyFile] = field(default_factory=list)
    # These were set aside as damaged, and can only be deleted.
    unreadable: list[Path] = field(default_factory=list)
    unreadable_schemas: list[str] = field(default_factory=list)  # by the names that the storage gave them
    # These are named, and never edited.
    other_spaces: list[str] = field(default_factory=list)
    other_files: list[str] = field(default_factory=list)


def copies_of(settings: Settings, space: str, owned: Collection[str] | None) -> Copies:
    """Return the copies of a space.

    `owned` names the spaces that may be altered. None stands for all, as for the owner of the machine.
    """
    storage = storage_of(settings)
    found = Copies()
    # Every copy of a memory begins with the same change, and no other space does.
    first = storage.summarise(space).first_change
    files = _files(settings)
    firsts = {file: _first_change(file.path) for file in files}
    related = {file for file in files if first and firsts[file] == first}

    for name in storage.names():
        if name == space or not first or _first_change_of_space(settings, name) != first:
            continue
        is_owned = owned is None or name in owned
        if is_owned and _was_restored_from(settings, name, space, related):
            found.spaces.append(name)
        else:
            found.other_spaces.append(name)

    for file in files:
        is_copy = file in related and file.space not in found.other_spaces
        may_be_copy = file.space in found.spaces and not firsts[file]  # it can't be read
        if not (file.space == space or is_copy or may_be_copy):
            continue
        if owned is not None and file.space not in owned:
            found.other_files.append(str(file.path))
        elif file.path.suffix == ".unusable" and _is_damaged(file.path):
            found.unreadable.append(file.path)
        else:
            found.files.append(file)

    for name in (space, *found.spaces):
        for path in backups.known_copies(settings, name):
            is_held = backups.label_of(path) is not None or path.resolve().is_relative_to(settings.home.resolve())
            if is_held and first and _first_change(path) == first:
                found.files.append(CopyFile(path, name))
            else:
                found.other_files.append(str(path))
    found.files = list({file.path.resolve(): file for file in found.files}.values())
    listed = {str(file.path) for file in files}
    schemas = [place for place in storage.leftovers(space) if place not in listed]
    numbered = {storage.place(f"{space}.{number}"): f"{space}.{number}" for number in range(1, len(schemas) + 1)}
    found.unreadable_schemas = [numbered[place] for place in schemas if place in numbered]
    found.other_files += [place for place in schemas if place not in numbered]
    return found


def _files(settings: Settings) -> list[CopyFile]:
    """Return the backups and former files of all spaces."""
    found = []
    for folder in dict.fromkeys([settings.backup_folder, settings.home / "backups"]):
        for path in sorted(folder.glob("*.db"), reverse=True):
            label = backups.label_of(path)
            if label:
                found.append(CopyFile(path, label.space))
    former = sorted(settings.spaces_folder.glob("*.unusable"))
    if settings.database_url:
        former += sorted(settings.spaces_folder.glob("*.db"))
    return found + [CopyFile(path, path.name.partition(".")[0]) for path in former]


def _first_change(path: Path) -> str:
    with suppress(Unavailable):
        return summarise(path).first_change
    return ""


def _first_change_of_space(settings: Settings, name: str) -> str:
    with suppress(Unusable):
        return storage_of(settings).summarise(name).first_change
    return ""


def _is_damaged(path: Path) -> bool:
    try:
        verify(path)
    except Unusable as error:
        return not isinstance(error, TooNew)
    return False


def _was_restored_from(settings: Settings, other: str, space: str, related: set[CopyFile]) -> bool:
    """Tell the copy from the original, since erasing in a scratch copy must leave the original alone.

    The original is where their last common change was made. Where the audit log doesn't say, it is the default space,
    or else the one with the oldest backup.
    """
    storage = storage_of(settings)
    made_in = audit.spaces_of_changes(settings)
    common = list(made_in)
    for name in (space, other):
        with storage.snapshot(name) as connection:
            common = LedgerEraser(connection).changes_among(common)
    if common and made_in[common[-1]] in storage.names():
        return made_in[common[-1]] == space
    if _DEFAULT in (space, other):
        return space == _DEFAULT
    labels = [label for file in related if file.space in (space, other) and (label := backups.label_of(file.path))]
    return not labels or min(labels, key=lambda label: label.at).space == space


@dataclass(frozen=True, slots=True)
class Erasures:
    """What a space records of all that was ever erased from it."""

    marks: list[Mark]  # one for each erased row
    tombstones: list[Mark]  # with their key
    reasons: list[str]  # the changes that lost theirs
    ties: list[str]  # that were emptied

    @property
    def ids(self) -> list[str]:
        return [mark.name for mark in self.marks if mark.name]


def erasures_in(tables: Tables) -> Erasures:
    """Return a space's erasures, reading only what every format has."""
    ledger = tables.ledger
    return Erasures(
        marks=ledger.rows(Mark, _LATEST, kind=ERASED),
        tombstones=ledger.rows(Mark, _LATEST, kind=[KEY, TOMBSTONE, OPENING]),
        reasons=tables.eraser.changes_with_reason(BLANK),
        ties=[mark.id for mark in ledger.rows(Mark, _LATEST, kind=TIE) if not mark.value],
    )


def erase_again(copy: Space, later: Connection) -> int:
    """Take from a copy what a later state of the same memory has erased, and return how many things went."""
    erasures = erasures_in(Tables(later))

    def choose(view: View) -> Chosen:
        if any(mark.value.get(SECRETS) for mark in erasures.marks):
            return Chosen(redaction=redaction_of(view, {}), keep_copies=True)
        return Chosen(keep_copies=True)

    return repeat(copy, ChangeContext(Author(user_name(), "cli", "owner"), ERASE), erasures, choose)


def repeat(copy: Space, context: ChangeContext, erasures: Erasures, choose: Callable[[View], Chosen]) -> int:
    """Repeat the erasures in a copy, and return how many things went. `choose` adds what only the copy holds."""

    def wipe_copy(draft: Draft) -> int:
        view = draft.view
        _carry_tombstones(draft, erasures.tombstones)
        chosen = choose(view)
        chosen.add_ids(view, [mark.name for mark in erasures.marks if mark.name and not mark.value.get(MAY_RETURN)])
        returning = [mark.name for mark in erasures.marks if mark.value.get(MAY_RETURN)]
        chosen.add_records(view, returning)
        chosen.reasons.update(erasures.reasons)
        chosen.ties.update(erasures.ties)
        made = plan(view, chosen)
        view.tables.clear_traces(draft.now)
        view.tables.usage.clear()
        if made.is_empty:
            return 0
        wipe(draft, made)
        return len(made.touched) or 1

    return commit(copy, context, wipe_copy).result


def _carry_tombstones(draft: Draft, tombstones: list[Mark]) -> None:
    """Add the tombstones that a copy lacks, unless it has a key of its own, with which they would mean nothing."""
    held = draft.view.ledger.rows(Mark, draft.view.position, kind=[KEY, TOMBSTONE, OPENING])
    if len({mark.value["key"] for mark in (*held, *tombstones) if mark.kind == KEY}) > 1:
        return
    names = {(mark.kind, mark.name) for mark in held}
    missing = [mark for mark in tombstones if (mark.kind, mark.name) not in names]
    new = [Mark(kind=mark.kind, name=mark.name, value=mark.value, authority="owner") for mark in missing]
    draft.apply([Operation(None, mark) for mark in new])
