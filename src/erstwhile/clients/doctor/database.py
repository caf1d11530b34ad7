"""The PostgreSQL server that the settings name, and the files that it has taken the place of."""

from collections.abc import Iterator
from contextlib import suppress

from erstwhile.clients.doctor.results import Result, failure, ok, quoted, warning
from erstwhile.model.errors import Unavailable
from erstwhile.store.postgres.connection import is_recent
from erstwhile.store.postgres.schemas import Schemas
from erstwhile.store.sqlite.files import Files
from erstwhile.system.settings import Settings
from erstwhile.writing.spaces import is_left_behind, last_of_lost


def check_database(settings: Settings) -> Result:
    """Check that the server is writable, has pgvector, and lets this role create spaces."""
    storage = Schemas(settings)
    found = storage.condition()
    has_spaces = bool(storage.names())
    if found.is_read_only:
        return failure("database", f"{found.name} is read-only, as a replica is.", "Name the primary in the URL.")
    if not is_recent(found.pgvector_on_offer):
        return failure("database", f"{found.name} lacks pgvector 0.7 or later.", "Install it on that server.")
    if not (found.pgvector or found.is_superuser):
        mend = "Have a superuser run `CREATE EXTENSION vector` in that database."
        return failure("database", f"pgvector is not set up in {found.name}.", mend)
    if found.pgvector and not is_recent(found.pgvector):
        mend = "Have a superuser run `ALTER EXTENSION vector UPDATE` in that database."
        return failure("database", f"{found.name} has pgvector {found.pgvector}, which is too old.", mend)
    if not found.may_create:
        summary = f"This role can't create a space in {found.name}."
        report = warning if has_spaces else failure
        return report("database", summary, "Grant it CREATE on the database.")
    pgvector = found.pgvector or found.pgvector_on_offer
    return ok("database", f"{found.name} answers, in version {found.version} with pgvector {pgvector}.")


def check_unused_files(settings: Settings) -> Iterator[Result]:
    """Report each SQLite file that PostgreSQL has taken the place of.

    A space's file is as good as a backup of it, and a backup restores on either engine.
    """
    files = Files(settings)
    for name in files.names():
        summary = f"{files.place(name)} is not used while the settings name a PostgreSQL database."
        restore = f"erstwhile backup --restore {quoted(files.place(name))} --space"
        is_needed = is_left_behind(settings, name)
        if not is_needed and _has_moved_on(settings, name):
            mend = f"If it is in the database already, move the file away. If not, run `{restore} NEW-NAME` first."
        else:
            mend = f"Bring it into the database with `{restore} {name}`, then move the file away."
        report = failure if is_needed else warning
        yield report("database", summary, mend)


def _has_moved_on(settings: Settings, name: str) -> bool:
    storage = Schemas(settings)
    with suppress(Unavailable):
        if name in storage.names():
            return not storage.summarise(name).is_empty
        return bool(last_of_lost(settings, name))
    return True
