"""Spaces as SQLite files in the home."""

from collections.abc import Callable
from contextlib import AbstractContextManager, closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from erstwhile.settings import Settings
from erstwhile.store import copies, formats
from erstwhile.store.engine import Connection, Database
from erstwhile.store.sqlite import SqliteDatabase
from erstwhile.store.sqlite.errors import explained

if TYPE_CHECKING:
    from erstwhile.store.console import Console


class Files:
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
        return copies.snapshot(self._file(name))

    def summarise(self, name: str) -> copies.Summary:
        return copies.summarise(self._file(name))

    def verify(self, name: str) -> copies.Summary:
        return copies.verify(self._file(name))

    def copy(self, name: str, draft: Path) -> None:
        copies.copy(self._file(name), draft)

    def overwrite(self, name: str, source: Path, first: Callable[[], None]) -> None:
        copies.overwrite(self._file(name), source, first)

    def delete(self, name: str, first: Callable[[], None]) -> None:
        copies.delete(self._file(name), first)

    def discard(self, name: str) -> None:
        with explained(self._file(name)):
            copies.discard(self._file(name))

    def set_aside(self, name: str) -> str:
        aside = self._file(name).with_name(f"{name}.{datetime.now(UTC):{copies.TIME}}.unusable")
        copies.move(self._file(name), aside)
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
