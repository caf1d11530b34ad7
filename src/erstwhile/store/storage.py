"""The project names that a home's spaces hold.

Where the databases are kept: as files in the home, or as schemas on a PostgreSQL server.
"""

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
        """Of the spaces that exist, sorted."""

    def open(self, name: str, before_upgrade: Callable[[], None] = ...) -> Database:
        """Creates the space if it is missing, and migrates it if it is old."""

    def accounts(self) -> Database:
        """The one database of users and credentials, likewise."""

    def has_accounts(self) -> bool:
        """Whether that database exists. Asking doesn't create it."""

    def place(self, name: str) -> str:
        """Where the space is, as the owner is told."""

    def size(self, name: str) -> int:
        """In bytes."""

    def snapshot(self, name: str) -> AbstractContextManager[Connection]:
        """One state of the space, however much is written meanwhile. It neither creates nor migrates it."""

    def summarise(self, name: str) -> Summary: ...

    def verify(self, name: str) -> Summary:
        """Holds a space to what a backup has to meet."""

    def copy(self, name: str, draft: Path) -> None:
        """Writes one snapshot as a SQLite file, without traces, and checks it. Writers go on meanwhile."""

    def overwrite(self, name: str, source: Path, first: Callable[[], None]) -> None:
        """One transaction, which other processes see like any other. No write can land between `first` and it."""

    def delete(self, name: str, first: Callable[[], None]) -> None:
        """No write can land between `first` and the removal, and a writer that waited finds the space gone."""

    def discard(self, name: str) -> None:
        """Deletes a space that can't be read."""

    def set_aside(self, name: str) -> str:
        """Frees the name of a space that can't be read, and says where that is now."""

    def leftovers(self, name: str) -> list[str]:
        """The places of former states of the space, which nothing reads any more."""

    def purge(self, name: str) -> None:
        """Leaves no byte of a deleted row in the space's own files."""

    def beyond_reach(self) -> list[str]:
        """Where the engine may keep a deleted row all the same."""

    def console(self, name: str) -> "Console": ...


def storage_of(settings: Settings) -> Storage:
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
