"""Spaces as the schemas of one PostgreSQL database."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from erstwhile.model.errors import Unavailable
from erstwhile.store import formats
from erstwhile.store.engine import Database, damaged
from erstwhile.store.postgres import _CREATING, PostgresDatabase, begin_statements, server_at
from erstwhile.store.postgres.dialect import PRELUDE, definition, quoted
from erstwhile.store.sqlite import files
from erstwhile.store.sqlite.files import Files
from erstwhile.system.settings import Settings

if TYPE_CHECKING:
    from erstwhile.store.console import Console
    from erstwhile.store.postgres.connection import PostgresConnection

_PREFIX = "erstwhile_"
# Whole tables are read here, and a backup may run while the transaction waits.
_UNHURRIED = "SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0"
_OURS = (
    "SELECT nspname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace "
    "WHERE relname = 'alembic_version' AND starts_with(nspname, ?)"
)
_SIZE = (
    "SELECT coalesce(sum(pg_total_relation_size(pg_class.oid)), 0) FROM pg_class "
    "JOIN pg_namespace ON pg_namespace.oid = relnamespace WHERE relkind = 'r' AND nspname = ?"
)
_CONDITION = """
    SELECT split_part(current_setting('server_version'), ' ', 1),
        coalesce((SELECT extversion FROM pg_extension WHERE extname = 'vector'), ''),
        coalesce((SELECT default_version FROM pg_available_extensions WHERE name = 'vector'), ''),
        current_setting('is_superuser') = 'on', has_database_privilege(current_database(), 'CREATE'),
        current_setting('transaction_read_only') = 'on'
"""


class Condition(NamedTuple):
    """The state of a database, and of the role that is connected to it."""

    name: str
    version: str
    pgvector: str
    pgvector_on_offer: str
    is_superuser: bool
    may_create: bool
    is_read_only: bool


class Schemas:
    """The `Storage` that keeps each space in a schema."""

    def __init__(self, settings: Settings) -> None:
        self._url = settings.database_url
        self._files = Files(settings)
        self._server = server_at(self._url)

    def condition(self) -> Condition:
        with self._server.connection() as connection:
            return Condition(self._server.name, *connection.run(_CONDITION)[0])

    def names(self) -> list[str]:
        return [schema.removeprefix(_PREFIX) for schema in self._schemas_starting_with(_PREFIX) if "." not in schema]

    def open(self, name: str, before_upgrade: Callable[[], None] = lambda: None) -> Database:
        return PostgresDatabase(self._url, _PREFIX + name, before_upgrade)

    def accounts(self) -> Database:
        return PostgresDatabase(self._url, "erstwhile", format=formats.ACCOUNTS)

    def has_accounts(self) -> bool:
        return "erstwhile" in self._schemas_starting_with("erstwhile")

    def place(self, name: str) -> str:
        return f"the schema {_PREFIX}{name} in {self._server.name}"

    def size(self, name: str) -> int:
        with self._server.connection() as connection:
            return int(connection.run(_SIZE, _PREFIX + name)[0][0])

    def snapshot(self, name: str) -> AbstractContextManager["PostgresConnection"]:
        return self._transaction(name, writes=False)

    def summarise(self, name: str) -> files.Summary:
        with self.snapshot(name) as connection:
            return self._summary(connection, name)

    def verify(self, name: str) -> files.Summary:
        with self.snapshot(name) as connection:
            summary = self._summary(connection, name)
            fault = files.fault_in_ledger(connection, summary.changes)
            if fault:
                raise damaged(self._subject(name), fault)
        return summary

    def copy(self, name: str, draft: Path) -> None:
        from erstwhile.store.postgres import copy

        with self.snapshot(name) as connection:
            copy.to_file(connection, self._summary(connection, name).format, draft)
        files.verify(draft, self._subject(name))

    def overwrite(self, name: str, source: Path, first: Callable[[], None]) -> None:
        from erstwhile.store.postgres import copy

        if name not in self.names() and self._create_from(name, source):
            return
        with self._transaction(name, writes=True) as connection:
            is_outdated = self._summary(connection, name).format != formats.SPACE.current
            first()
            if is_outdated:
                copy.remake(connection, _PREFIX + name)
            copy.from_file(source, connection)

    def delete(self, name: str, first: Callable[[], None]) -> None:
        with self._transaction(name, writes=True) as connection:
            first()
            _run_exclusively(connection, f"DROP SCHEMA {quoted(_PREFIX + name)} CASCADE")

    def discard(self, name: str) -> None:
        self.delete(name, lambda: None)

    def set_aside(self, name: str) -> str:
        """Rename the schema to the first free `NAME.NUMBER`. No space has a dot in its name."""
        taken = self._schemas_starting_with(f"{_PREFIX}{name}.")
        number = next(number for number in count(1) if f"{_PREFIX}{name}.{number}" not in taken)
        aside = f"{name}.{number}"
        with self._transaction(name, writes=True) as connection:
            _run_exclusively(connection, f"ALTER SCHEMA {quoted(_PREFIX + name)} RENAME TO {quoted(_PREFIX + aside)}")
        return self.place(aside)

    def leftovers(self, name: str) -> list[str]:
        """Return the schemas that were set aside, and the files that the space was before it moved here."""
        places = [
            self.place(schema.removeprefix(_PREFIX)) for schema in self._schemas_starting_with(f"{_PREFIX}{name}.")
        ]
        if name in self._files.names():
            places.append(self._files.place(name))
        return places + self._files.leftovers(name)

    def purge(self, name: str) -> None:
        from erstwhile.store.postgres import purge

        purge.purge(self._server, _PREFIX + name)

    def beyond_reach(self) -> list[str]:
        from erstwhile.store.postgres import purge

        return purge.beyond_reach(self._server)

    def console(self, name: str) -> "Console":
        from erstwhile.store.postgres.console import SchemaConsole

        return SchemaConsole(self._server, _PREFIX + name)

    def _create_from(self, name: str, source: Path) -> bool:
        """Make and fill the schema in one transaction, so that no empty one hides a loss. False if it exists by now."""
        from erstwhile.store.postgres import copy

        schema = _PREFIX + name
        begin = begin_statements(schema, _UNHURRIED, writes=True, first=f"SELECT pg_advisory_xact_lock({_CREATING})")
        with self._server.transaction(begin, writes=True) as connection:
            if connection.tables(schema):
                return False
            if not connection.run("SELECT 1 FROM pg_namespace WHERE nspname = ?", schema):
                connection.script(f"CREATE SCHEMA {quoted(schema)}")
            connection.script(PRELUDE + definition(formats.SPACE.schema()))
            connection.vectors.install()
            connection.tune_tables()
            copy.from_file(source, connection)
        return True

    def _schemas_starting_with(self, prefix: str) -> list[str]:
        with self._server.connection() as connection:
            return sorted(schema for (schema,) in connection.run(_OURS, prefix))

    def _subject(self, name: str) -> str:
        return f"The{self.place(name).removeprefix('the')}"

    @contextmanager
    def _transaction(self, name: str, *, writes: bool) -> Iterator["PostgresConnection"]:
        """Open a transaction in a space, whatever its format."""
        begin = begin_statements(_PREFIX + name, _UNHURRIED, writes=writes)
        gone = Unavailable(f"{self._subject(name)} is gone, or this role lacks USAGE on it.")
        with self._server.transaction(begin, writes=writes, missing=lambda: gone) as connection:
            yield connection

    def _summary(self, connection: "PostgresConnection", name: str) -> files.Summary:
        version = files.format_of(connection, self._subject(name))
        needed = files.tables() if version == formats.SPACE.current else ["changes", "proposals"]
        missing = sorted(set(needed) - set(connection.tables(_PREFIX + name)))
        if missing:
            raise damaged(self._subject(name), f"it lacks the table {missing[0]}")
        return files.summary_of(connection, self._subject(name))


def _run_exclusively(connection: "PostgresConnection", sql: str) -> None:
    connection.script(f"LOCK TABLE alembic_version IN ACCESS EXCLUSIVE MODE; {sql}")
