"""Spaces as wholes: opened, listed, restored and deleted."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from shlex import quote
from typing import NamedTuple

from erstwhile.model.errors import NotFound, Refused, Unavailable
from erstwhile.model.records import new_id
from erstwhile.model.replies import Reply, without_empty
from erstwhile.model.time.dates import microseconds
from erstwhile.model.time.showing import local_iso, to_the_second
from erstwhile.recall.index import update
from erstwhile.recall.space import Space
from erstwhile.store import backups
from erstwhile.store.engine import Connection, Unusable
from erstwhile.store.index import Index
from erstwhile.store.sqlite import SqliteDatabase
from erstwhile.store.sqlite import files as sqlite_files
from erstwhile.store.storage import storage_of
from erstwhile.system.disk import replace_file, writing_in
from erstwhile.system.settings import Settings
from erstwhile.writing import rescope

_SQLITE = "sqlite"
_POSTGRESQL = "postgresql"

# Takes from a copy of a space what a later state of it has erased, and returns how many things went.
EraseAgain = Callable[[Space, Connection], int]
_Snapshot = Callable[[], AbstractContextManager[Connection]]


class Stranded(NamedTuple):
    """Why a space or the accounts can't be opened where the settings look, and how to bring them there."""

    cause: str
    fix: str


def open_space(settings: Settings, name: str, *, anew: bool = False) -> Space:
    """Open a space, creating or upgrading it as needed. A lost one is begun again only `anew`."""
    if not anew:
        _refuse_lost(settings, name)
    database = storage_of(settings).open(name, partial(backups.before_migration, settings, name))
    space = Space(name, database)
    update.ensure_current(space)
    rescope.upgrade(settings, space)
    if anew:
        _forget_engine(settings, name)
    if settings.database_url and not _last_engine(settings, name) and not _has_unrelated_file(settings, name):
        _note_engine(settings, name)
    return space


def _refuse_lost(settings: Settings, name: str) -> None:
    """Refuse a space that is on the other engine, half imported, or gone though it has backups."""
    elsewhere = on_other_engine(settings, name)
    if elsewhere:
        raise Unavailable(f"{elsewhere.cause} {elsewhere.fix}")
    if _is_half_imported(settings, name):
        raise Unavailable(
            f"The import that brings back the space {name} has not finished. If it was stopped, run it again or "
            f"restore a backup. To go on with an empty space, delete {_import_note(settings, name)}."
        )
    backup = last_of_lost(settings, name)
    if backup:
        raise Unavailable(
            f"The space {name} is missing from {storage_of(settings).place(name)}, though it has backups. "
            f"Bring it back with `erstwhile backup --restore {backup.name}` or by importing its export, "
            f"or begin anew with `erstwhile spaces create {name}`."
        )


def _import_note(settings: Settings, name: str) -> Path:
    """Return the file that names the process filling a lost space from an export. A kill leaves it behind."""
    return settings.spaces_folder / f".{name}.importing"


def _is_half_imported(settings: Settings, name: str) -> bool:
    """Tell whether the space is the empty one that another process made to import into."""
    try:
        importer = _import_note(settings, name).read_bytes()
    except OSError:
        return False
    storage = storage_of(settings)
    return importer != b"%d" % os.getpid() and name in storage.names() and storage.summarise(name).is_empty


def last_of_lost(settings: Settings, name: str) -> Path | None:
    """Return the newest backup of a space that is gone, and was not deleted."""
    if name in storage_of(settings).names():
        return None
    found = backups.list_backups(settings, name)
    if not found or _was_deleted(settings, name, found):
        return None
    return found[0]


def _was_deleted(settings: Settings, name: str, found: list[Path]) -> bool:
    """Tell whether a missing space was deleted on purpose. `found` are its backups, newest first."""
    newest = found[0].name if found else ""
    with suppress(OSError):
        if _deletion_note(settings, name).read_bytes() == newest.encode():
            return True
    return newest.endswith(".before-delete.db")


def on_other_engine(settings: Settings, name: str) -> Stranded | None:
    """Return what keeps a space from opening, if its latest state is on the engine that the settings don't name."""
    file = settings.space_file(name)
    note = _engine_note(settings, name)
    last = _last_engine(settings, name)
    if is_left_behind(settings, name):
        otherwise = f"delete {note}" if last == _SQLITE else f"run `erstwhile spaces create {name}`"
        return Stranded(
            f"The space {name} is still in {file}, and the settings name PostgreSQL.",
            f"Move it with `erstwhile backup --restore {quote(str(file))} --space {name}`. "
            f"To go on without it, {otherwise}.",
        )
    if last == _POSTGRESQL and not settings.database_url:
        return Stranded(
            f"The space {name} is on PostgreSQL, and the settings name no database.",
            f"Set `database_url` in {settings.home / 'config.toml'}. To move it to SQLite, run `erstwhile backup "
            f"--space {name}` with that setting, then `erstwhile backup --restore FILE` without it. "
            f"To go on without it, delete {note}.",
        )
    return None


def is_left_behind(settings: Settings, name: str) -> bool:
    """Tell whether the settings name PostgreSQL, and the space's SQLite file has writes that nothing else has."""
    file = settings.space_file(name)
    if not settings.database_url or not os.path.exists(file):  # noqa: PTH110 - Path's raises without access
        return False
    if _last_engine(settings, name) == _SQLITE:
        return True
    if name in storage_of(settings).names():
        return False
    found = backups.list_backups(settings, name)
    if _was_deleted(settings, name, found):
        return False
    with suppress(Unavailable):
        if sqlite_files.summarise(file).is_empty:
            return False
    return not found or _last_change(file) >= _last_change(found[0])


def _engine_note(settings: Settings, name: str) -> Path:
    """Return the file that names the engine with a space's latest state. A space that never left SQLite has none."""
    return settings.spaces_folder / f".{name}.engine"


def _last_engine(settings: Settings, name: str) -> str:
    with suppress(OSError):
        return _engine_note(settings, name).read_text(encoding="ascii", errors="replace")
    return ""


def _note_engine(settings: Settings, name: str) -> None:
    engine = _POSTGRESQL if settings.database_url else _SQLITE
    with suppress(OSError):  # a server on PostgreSQL needs no home that it can write
        replace_file(_engine_note(settings, name), engine.encode())


def _forget_engine(settings: Settings, name: str) -> None:
    with suppress(OSError):
        _engine_note(settings, name).unlink()


def _has_unrelated_file(settings: Settings, name: str) -> bool:
    """Tell whether SQLite has another memory under the name of a space on PostgreSQL. Both then stay in use."""
    if not os.path.exists(settings.space_file(name)):  # noqa: PTH110 - Path's raises without access
        return False
    with suppress(Unavailable):
        theirs = sqlite_files.summarise(settings.space_file(name)).first_change
        return not theirs or theirs != storage_of(settings).summarise(name).first_change
    return True


def _last_change(path: Path) -> int:
    with suppress(Unavailable):
        return sqlite_files.summarise(path).last_at
    return 0


def _deletion_note(settings: Settings, name: str) -> Path:
    """Return the file that notes a deletion by the newest backup then, so that it says nothing of a later space."""
    return settings.spaces_folder / f".{name}.deleted"


def require(settings: Settings, name: str) -> None:
    """Refuse a space that doesn't exist or can't be opened here."""
    _refuse_lost(settings, name)
    names = storage_of(settings).names()
    if name not in names:
        existing = f"The spaces are {', '.join(names)}." if names else "There are none yet."
        raise NotFound(f'There is no space "{name}". {existing} `erstwhile spaces create {name}` makes it.')


def describe(settings: Settings, name: str) -> Reply:
    """Return a space's size and latest activity, without migrating it and without failing on a damaged one."""
    storage = storage_of(settings)
    newest = next(map(backups.label_of, backups.list_backups(settings, name)), None)
    about = without_empty(
        name=name,
        default=name == next(iter(settings.grants)),
        bytes=storage.size(name),
        backed_up_at=to_the_second(microseconds(newest.at)) if newest else "",
    )
    try:
        return about | _activity(storage.summarise(name))
    except Unavailable as error:
        return about | {"problem": str(error)}


def contents(path: Path) -> Reply:
    """Return how many changes a backup holds, and when the last was made."""
    return _activity(sqlite_files.summarise(path))


def _activity(summary: sqlite_files.Summary) -> Reply:
    return without_empty(changes=summary.changes, changed_at=local_iso(summary.last_at) if summary.changes else "")


def create(settings: Settings, name: str) -> None:
    if name in storage_of(settings).names():
        raise Refused(f"The space {name} exists already. Use it with `--space {name}`.")
    open_space(settings, name, anew=True).database.close()


@contextmanager
def bringing_back(settings: Settings, name: str) -> Iterator[None]:
    """Let the block fill a lost space from an export. If it fails, no empty space is left in the lost one's place."""
    storage = storage_of(settings)
    is_awaited = last_of_lost(settings, name) or on_other_engine(settings, name)
    is_retry = _is_half_imported(settings, name)
    if not is_retry and (name in storage.names() or not is_awaited):
        yield
        return

    def require_empty() -> None:
        if not storage.summarise(name).is_empty:
            raise Refused(f"The space {name} has been written to meanwhile.")

    last_engine = _last_engine(settings, name)
    with writing_in(settings.spaces_folder):
        replace_file(_import_note(settings, name), b"%d" % os.getpid())
    try:
        open_space(settings, name, anew=True).database.close()
        yield
    except BaseException:
        with suppress(Refused, Unavailable, OSError):
            storage.delete(name, require_empty)
            replace_file(_engine_note(settings, name), last_engine.encode())
        raise
    finally:
        _import_note(settings, name).unlink(missing_ok=True)
    if settings.database_url or last_engine:
        _note_engine(settings, name)


def delete(settings: Settings, name: str, *, backup: bool) -> Path | None:
    """Delete a space, and return its last backup. A server that has it open is told so at its next call."""
    storage = storage_of(settings)
    taken = []

    def take_last() -> None:
        if backup and not storage.summarise(name).is_empty:
            taken.append(backups.back_up(settings, name, before="delete"))

    with backups.locked(settings, name):
        require(settings, name)
        try:
            storage.delete(name, take_last)
        except Unusable as error:
            if backup:
                raise Refused(f"{error.cause} No backup could be taken, so it was kept. Add --no-backup.") from error
            storage.discard(name)
        _forget_engine(settings, name)
        newest = [path.name for path in backups.list_backups(settings, name)[:1]]
        if newest or settings.database_url:
            with suppress(OSError):
                replace_file(_deletion_note(settings, name), "".join(newest).encode())
    return next(iter(taken), None)


def restore(settings: Settings, name: str, backup: Path, erase_again: EraseAgain | None = None) -> Reply:
    """Replace a space with a backup. The reply says where the replaced state is kept, and how much stayed erased."""
    storage = storage_of(settings)
    place = storage.place(name)
    if os.path.exists(place) and backup.samefile(place):  # noqa: PTH110 - it may be no path
        raise Refused(f"{backup} is the space itself. `erstwhile backup --list` shows its backups.")
    copy = partial(sqlite_files.copy, backup)
    with backups.locked(settings, name), backups.drafted(copy, settings.spaces_folder, name) as draft:
        _prepare(settings, name, draft)
        erased = _repeat_erasures(settings, name, backup, draft, erase_again) if erase_again else 0
        reply = without_empty(erased_again=erased or None)
        try:
            return _overwrite(settings, name, draft) | reply
        except Unusable:
            aside = storage.set_aside(name)
            return _overwrite(settings, name, draft) | reply | {"set_aside": aside}


def _prepare(settings: Settings, name: str, draft: Path) -> None:
    """Upgrade a backup's copy and give it a new epoch.

    Running servers won't migrate it or rebuild its index, and reload their arrays only for a new epoch.
    """
    with closing(SqliteDatabase(draft)) as database:
        space = Space(name, database)
        update.ensure_current(space)
        rescope.upgrade(settings, space)
        with database.writing() as connection:
            Index(connection).set_state("epoch", new_id())


def _repeat_erasures(settings: Settings, name: str, backup: Path, draft: Path, erase_again: EraseAgain) -> int:
    """Take from the draft what any space or backup of the same memory has erased, and return how many things went."""
    memory = sqlite_files.summarise(draft).first_change
    erased = 0
    with closing(SqliteDatabase(draft)) as database:
        with database.reading() as connection:
            repeated = sqlite_files.erasures(connection)
        for snapshot in _other_states(settings, name, backup):
            erasures = _erasures_of(snapshot, memory)
            if not erasures <= repeated:
                with snapshot() as later:
                    erased += erase_again(Space(name, database), later)
                repeated |= erasures
        if erased:
            database.purge()
    return erased


def _other_states(settings: Settings, name: str, backup: Path) -> list[_Snapshot]:
    """Return every space, and each backup of the space that is restored or that the backup is of."""
    storage = storage_of(settings)
    label = backups.label_of(backup)
    files = [path for space in {name, label.space if label else name} for path in backups.list_backups(settings, space)]
    return [
        *(partial(storage.snapshot, space) for space in storage.names()),
        *(partial(sqlite_files.snapshot, path) for path in files),
    ]


def _erasures_of(snapshot: _Snapshot, memory: str) -> set[str]:
    """Return the erasures in a state of that memory. One that can't be read has none, and so stops no restore."""
    with suppress(Unavailable), snapshot() as connection:
        if sqlite_files.summary_of(connection, "A copy").first_change == memory:
            return sqlite_files.erasures(connection)
    return set()


def _overwrite(settings: Settings, name: str, draft: Path) -> Reply:
    """Put a prepared copy in the space's place, after backing up what is there."""
    storage = storage_of(settings)
    reply = contents(draft)

    def keep_present() -> None:
        if not storage.summarise(name).is_empty:
            reply["previous"] = str(backups.back_up(settings, name, before="restore"))

    storage.overwrite(name, draft, keep_present)
    _import_note(settings, name).unlink(missing_ok=True)
    if settings.database_url or _last_engine(settings, name):
        _note_engine(settings, name)
    return reply
