"""Where the databases are kept: as files in the home, or as schemas on a PostgreSQL server."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from erstwhile.store.engine import Connection, Database
from erstwhile.store.sqlite.files import Files, Summary
from erstwhile.system.settings import Settings

if TYPE_CHECKING:
    from erstwhile.store.console import Console


class Storage(Protocol):
    """Spaces as wholes. Where the fault is in a space's content, a method raises `Unusable`."""

    def names(self) -> list[str]:
        """Return the sorted names of the spaces that exist."""

    def open(self, name: str, before_upgrade: Callable[[], None] = ...) -> Database:
        """Open a space, creating it if it is missing and migrating it if it is old."""

    def accounts(self) -> Database:
        """Open the one database of users and credentials, creating or migrating it if need be."""

    def has_accounts(self) -> bool:
        """Return whether the database of accounts exists, without creating it."""

    def place(self, name: str) -> str:
        """Return where the space is, in words for the owner."""

    def size(self, name: str) -> int:
        """Return the space's size in bytes."""

    def snapshot(self, name: str) -> AbstractContextManager[Connection]:
        """Read one state of the space, however much is written meanwhile, without creating or migrating it."""

    def summarise(self, name: str) -> Summary: ...

    def verify(self, name: str) -> Summary:
        """Check a space as strictly as a backup, and return its summary."""

    def copy(self, name: str, draft: Path) -> None:
        """Write one snapshot as a SQLite file, without traces, and check it. Writers go on meanwhile."""

    def overwrite(self, name: str, source: Path, first: Callable[[], None]) -> None:
        """Replace the space with `source` in one transaction, which other processes see like any other.

        No write can land between `first` and the replacement.
        """

    def delete(self, name: str, first: Callable[[], None]) -> None:
        """Call `first`, then delete the space.

        No write can land between `first` and the removal, and a writer that waited finds the space gone.
        """

    def discard(self, name: str) -> None:
        """Delete a space that can't be read."""

    def set_aside(self, name: str) -> str:
        """Free the name of a space that can't be read, and return where that space is now."""

    def leftovers(self, name: str) -> list[str]:
        """Return the places of former states of the space, which nothing reads any more."""

    def purge(self, name: str) -> None:
        """Leave no byte of a deleted row in the space's own files."""

    def beyond_reach(self) -> list[str]:
        """Return the places where the engine may keep a deleted row even after a purge."""

    def console(self, name: str) -> "Console": ...


def storage_of(settings: Settings) -> Storage:
    """Return the storage that the settings name."""
    if settings.database_url:
        from erstwhile.store.postgres.schemas import Schemas

        return Schemas(settings)
    return Files(settings)


def stored_projects(settings: Settings) -> dict[str, int]:
    """Return each project that has records or proposals, with the time at which it last gained one.

    It creates and migrates nothing.
    """
    storage = storage_of(settings)
    found: dict[str, int] = {}
    for space in storage.names():
        with storage.snapshot(space) as connection:
            rows = connection.run("SELECT project, max(at) FROM records GROUP BY project")
            rows += connection.run("SELECT project, max(at) FROM proposals GROUP BY project")
            for project, at in rows:
                found[project] = max(at, found.get(project, at))
    return found
