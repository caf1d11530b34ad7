"""Spaces as SQLite files in the home: copied while in use, checked, overwritten and removed."""

import re
import shutil
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from erstwhile.model.tombstones import ERASE
from erstwhile.store import formats
from erstwhile.store.engine import Connection, Database, Unusable, damaged
from erstwhile.store.ledger import CHANGES, VERSIONED
from erstwhile.store.proposals import PROPOSALS
from erstwhile.store.sqlite import SqliteDatabase, create
from erstwhile.store.sqlite.connection import SqliteConnection, explained, full, parts
from erstwhile.system.disk import flush, make_file
from erstwhile.system.settings import Settings

if TYPE_CHECKING:
    from erstwhile.store.console import Console

TIME = "%Y-%m-%dT%H%M%S.%fZ"  # in the name of a copy
_LEDGER = (CHANGES, *VERSIONED.values(), PROPOSALS)


class Summary(NamedTuple):
    """What a space holds, in brief. It is equal for two copies of the same state."""

    format: str
    first_change: str  # the same in every copy of one memory, whatever its age
    changes: int
    last_change: str
    last_at: int
    proposals: int
    last_decision: int

    @property
    def is_empty(self) -> bool:
        return not (self.changes or self.proposals)


@contextmanager
def open_file(path: Path, named: Path | str = "") -> Iterator[SqliteConnection]:
    """Open a file that can be written, and explain its errors under the name of what it is a copy of."""
    with explained(path, named):
        connection = SqliteConnection(path)
        with closing(connection.raw):
            yield connection


@contextmanager
def snapshot(path: Path, named: str = "") -> Iterator[SqliteConnection]:
    """Read one state of a file, without creating or migrating it."""
    with explained(path, named):
        connection = SqliteConnection.to_read(path)
        with closing(connection.raw):
            connection.run("PRAGMA query_only = ON; BEGIN")
            yield connection
            connection.require_unmoved()


def tables() -> list[str]:
    """Return the names of the current format's tables."""
    return re.findall(r"^CREATE TABLE (\w+)", formats.SPACE.schema(), re.MULTILINE)


def summarise(path: Path) -> Summary:
    with snapshot(path) as connection:
        return summary_of(connection, path)


def format_of(connection: Connection, named: Path | str) -> str:
    ((version,),) = connection.run("SELECT coalesce(max(version_num), '') FROM alembic_version")
    return formats.SPACE.known(version, str(named))


def summary_of(connection: Connection, named: Path | str) -> Summary:
    version = format_of(connection, named)
    head = connection.run("SELECT position, id, at FROM changes ORDER BY position DESC LIMIT 1") or [(0, "", 0)]
    (proposals,) = connection.run("SELECT count(*), coalesce(max(decided_at), 0) FROM proposals")
    (first,) = connection.run("SELECT coalesce(max(id), '') FROM changes WHERE position = 1")
    return Summary(version, *first, *head[0], *proposals)


def holds_all(connection: Connection, other: Connection) -> bool:
    """Return whether a copy of a space has every change, proposal and decision that another has.

    Erasing and upgrading make a change of their own in each copy, so those at the other's end don't count.
    """
    head = other.run(
        "SELECT position, id FROM changes WHERE verb <> ? AND actor <> 'erstwhile' ORDER BY position DESC LIMIT 1",
        ERASE,
    )
    if head and not connection.run("SELECT 1 FROM changes WHERE position = ? AND id = ?", *head[0]):
        return False
    states = dict(connection.run("SELECT id, state FROM proposals"))
    for id, state, at in other.run("SELECT id, state, at FROM proposals"):
        if id in states:
            if state not in ("pending", states[id]):
                return False
        elif not connection.run("SELECT 1 FROM changes WHERE at >= ? AND verb = ? LIMIT 1", at, ERASE):
            return False
    return True


def erasures(connection: Connection) -> set[str]:
    """Return the ids of the changes that erased something."""
    return {id for (id,) in connection.run("SELECT id FROM changes WHERE verb = ?", ERASE)}


def verify(path: Path, named: str = "") -> Summary:
    """Check a file's pages and its ledger, and return its summary."""
    with snapshot(path, named) as connection:
        return _verified(connection, named or path)


def copy(source: Path, draft: Path) -> None:
    """Write one snapshot as a single file, without traces, and check it. Writers go on meanwhile."""
    with explained(draft):
        # A copy that can't fit would take the last room from the writers, at every try.
        if shutil.disk_usage(draft.parent).free < source.stat().st_size:
            raise full(draft)
        make_file(draft)
    with snapshot(source) as original, open_file(draft, source) as duplicate:
        _copy_pages(original, duplicate)
        # The original's own journal mode comes along, and a WAL file needs side files to be read.
        duplicate.run("PRAGMA journal_mode = DELETE")
        _verified(duplicate, source)
        # A copy outlives them. Emptying the table frees all its pages, which secure delete zeroes.
        if duplicate.raw.table_exists("main", "traces"):
            duplicate.run("DELETE FROM traces")


def _copy_pages(source: SqliteConnection, target: SqliteConnection, first: Callable[[], None] = lambda: None) -> None:
    with target.raw.backup("main", source.raw, "main") as pages:
        pages.step(0)  # takes the write lock
        first()
        pages.step()


def _verified(connection: SqliteConnection, named: Path | str) -> Summary:
    summary = summary_of(connection, named)
    require_integrity(connection, named)
    _read_ledger(connection, named, summary)
    return summary


def require_integrity(connection: SqliteConnection, named: Path | str) -> None:
    verdict = connection.run("PRAGMA integrity_check(1)")[0][0]
    if verdict != "ok":
        raise damaged(named, " ".join(verdict.removeprefix("*** in database main ***").split()))


def _read_ledger(connection: SqliteConnection, named: Path | str, summary: Summary) -> None:
    """Decode every row of the ledger, since SQLite's own check doesn't look into values."""
    fault = fault_in_ledger(connection, summary.changes)
    if fault:
        raise damaged(named, fault)
    if summary.format != formats.SPACE.current:  # an older format has other columns
        return
    for table in _LEDGER:
        rows = connection.each(f"SELECT {table.columns} FROM {table.name}")
        try:
            deque(map(table.decode, rows) if table.has_decoders else rows, maxlen=0)
        except Unusable:
            raise damaged(named, f"one of its {table.name} can't be read") from None


def has_whole_ledger(path: Path) -> bool:
    """Return whether an export can still be made from a damaged file."""
    needed = [table.name for table in _LEDGER] + ["proposal_keys", "usage", "index_state"]
    with suppress(Unusable), snapshot(path) as connection:
        _read_ledger(connection, path, summary_of(connection, path))
        return all(connection.run(f"PRAGMA integrity_check({table})") == [("ok",)] for table in needed)
    return False


def fault_in_ledger(connection: Connection, head: int) -> str:
    """Return what is wrong with the positions in a ledger, or "" if nothing is."""
    if connection.run("SELECT count(*) FROM changes WHERE position > 0")[0][0] != head:
        return "its ledger has a gap"
    for table in VERSIONED.values():
        if connection.run(f"SELECT 1 FROM {table.name} WHERE since > ? OR until > ? LIMIT 1", head, head):
            return f"it has {table.name} that no change wrote"
    return ""


def overwrite(path: Path, source: Path, first: Callable[[], None]) -> None:
    """Replace a space's content with that of `source`, calling `first` once the write lock is held."""
    with snapshot(source) as wanted:
        if create(path, lambda draft: _copy_pages(wanted, draft)):
            return
        summarise(path)  # SQLite would overwrite a file that is no space, too
        with open_file(path) as live:
            _copy_pages(wanted, live, first)
            # Frees the room that the copy took in the WAL, unless a reader is in the way.
            live.raw.set_busy_timeout(1_000)
            live.run("PRAGMA wal_checkpoint(TRUNCATE)")


def delete(path: Path, first: Callable[[], None]) -> None:
    """Delete a space's files, calling `first` once the write lock is held."""
    with open_file(path) as connection:
        connection.run("BEGIN IMMEDIATE")
        first()
        try:
            discard(path)
        except PermissionError:
            # Windows keeps a file while anyone has it open, and that includes us.
            connection.raw.close()
            discard(path)


def discard(path: Path) -> None:
    for part in parts(path):
        part.unlink(missing_ok=True)


def move(path: Path, target: Path) -> None:
    """Move a file with its WAL, which holds the newest changes.

    A WAL left over at the target is deleted, since it would be replayed into the file.
    """
    for leftover in parts(target)[1:]:
        leftover.unlink(missing_ok=True)
    for part, place in zip(parts(path), parts(target), strict=True):
        if part.exists():
            part.replace(place)
    flush(target.parent)


class Files:
    """The `Storage` that keeps each space in a SQLite file."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._file = settings.space_file

    def names(self) -> list[str]:
        return sorted(path.stem for path in self._settings.spaces_folder.glob("*.db"))

    def open(self, name: str, before_upgrade: Callable[[], None] = lambda: None) -> Database:
        return SqliteDatabase(self._file(name), before_upgrade)

    def accounts(self) -> Database:
        return SqliteDatabase(self._settings.accounts_file, format=formats.ACCOUNTS)

    def has_accounts(self) -> bool:
        return self._settings.accounts_file.exists()

    def place(self, name: str) -> str:
        return str(self._file(name))

    def size(self, name: str) -> int:
        size = 0
        for suffix in ("", "-wal"):
            with suppress(FileNotFoundError):
                size += Path(f"{self._file(name)}{suffix}").stat().st_size
        return size

    def snapshot(self, name: str) -> AbstractContextManager[Connection]:
        return snapshot(self._file(name))

    def summarise(self, name: str) -> Summary:
        return summarise(self._file(name))

    def verify(self, name: str) -> Summary:
        return verify(self._file(name))

    def copy(self, name: str, draft: Path) -> None:
        copy(self._file(name), draft)

    def overwrite(self, name: str, source: Path, first: Callable[[], None]) -> None:
        overwrite(self._file(name), source, first)

    def delete(self, name: str, first: Callable[[], None]) -> None:
        delete(self._file(name), first)

    def discard(self, name: str) -> None:
        with explained(self._file(name)):
            discard(self._file(name))

    def set_aside(self, name: str) -> str:
        aside = self._file(name).with_name(f"{name}.{datetime.now(UTC):{TIME}}.unusable")
        move(self._file(name), aside)
        return str(aside)

    def leftovers(self, name: str) -> list[str]:
        return sorted(map(str, self._settings.spaces_folder.glob(f"{name}.*.unusable")))

    def purge(self, name: str) -> None:
        with closing(SqliteDatabase(self._file(name))) as database:
            database.purge()

    def beyond_reach(self) -> list[str]:
        return []

    def console(self, name: str) -> "Console":
        from erstwhile.store.sqlite.console import SqliteConsole

        return SqliteConsole(self._file(name))
