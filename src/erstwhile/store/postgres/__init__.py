"""A database as a schema on a PostgreSQL server. The driver is loaded only when one is opened."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock
from typing import TYPE_CHECKING

from erstwhile.model.errors import Unavailable
from erstwhile.store import formats
from erstwhile.store.postgres.dialect import PRELUDE, definition, quoted

if TYPE_CHECKING:
    from erstwhile.store.postgres.connection import PostgresConnection
    from erstwhile.store.postgres.pool import Server

_PATIENCE_SECONDS = 60
# A writer that sends nothing for this long is cut off, so that a frozen process can't hold the space.
_SILENCE_SECONDS = 45
_CREATING = int.from_bytes(b"erstwhil")
# The queries were written to probe indexes and to join in the order given, which a new table's missing statistics
# must not talk the planner out of. None runs for long enough to gain from compiling or from workers.
_PLANNER = (
    "SET LOCAL enable_seqscan = off; SET LOCAL enable_mergejoin = off; SET LOCAL random_page_cost = 1.1; "
    "SET LOCAL join_collapse_limit = 1; SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0"
)
_FLUSHED = "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'"


def server_at(url: str) -> "Server":
    """Return this process's connections to one database, which all its schemas share."""
    try:
        from erstwhile.store.postgres.pool import Server
    except ImportError:
        raise Unavailable(
            "ERSTWHILE_DATABASE_URL or `database_url` names a PostgreSQL server, and the driver is not installed. "
            "Install Erstwhile with its extra, as `erstwhile[postgres]`."
        ) from None
    return Server.at(url)


def begin_statements(schema: str, settings: str, *, writes: bool, first: str = "") -> str:
    """Return the statements that begin a transaction in a schema, to be sent in one round trip.

    Nothing outlasts the transaction, so the connection can serve any schema next. Unless told what to do `first`, it
    locks the table `alembic_version`: readers share it, a writer keeps other writers out, and whoever takes it in
    ACCESS EXCLUSIVE mode has the schema alone.
    """
    isolation = "READ COMMITTED" if writes else "REPEATABLE READ READ ONLY"
    lock = "EXCLUSIVE" if writes else "ACCESS SHARE"
    statements = [
        f"BEGIN ISOLATION LEVEL {isolation}",
        f"SET LOCAL search_path = {quoted(schema)}",
        f"SET LOCAL lock_timeout = '{_PATIENCE_SECONDS}s'",
        settings,
    ]
    if writes:
        statements.append(_FLUSHED)
    statements.append(first or f"LOCK TABLE alembic_version IN {lock} MODE")
    return "; ".join(statements)


class PostgresDatabase:
    """One space in one schema, created on first use."""

    def __init__(
        self,
        url: str,
        schema: str,
        before_upgrade: Callable[[], None] = lambda: None,
        *,
        format: formats.Format = formats.SPACE,
    ) -> None:
        self.server = server_at(url)
        self.schema = schema
        self.format = format
        self.where = f"The schema {schema} in {self.server.name}"
        self._writer = Lock()
        self.server.users.add(self)
        try:
            self._open(before_upgrade)
        except BaseException:
            self.close()
            raise

    def _open(self, before_upgrade: Callable[[], None]) -> None:
        if "alembic_version" not in self._tables():
            self._create()
        with self.reading() as connection:
            outdated = self._format(connection) != self.format.current
        if outdated:
            before_upgrade()
            with self.writing() as connection:
                connection.script("LOCK TABLE alembic_version IN ACCESS EXCLUSIVE MODE")
                self.format.upgrade(connection)
                if self.format is formats.SPACE:
                    connection.tune_tables()

    @contextmanager
    def reading(self, beside: object = None) -> Iterator["PostgresConnection"]:
        host = self.server.own(beside)
        if host:
            yield self._guest_of(host)
            return
        begin = begin_statements(self.schema, _PLANNER, writes=False)
        with self.server.transaction(begin, writes=False, missing=self._gone) as connection:
            connection.begun_in(self.schema)
            yield connection

    def _guest_of(self, host: "PostgresConnection") -> "PostgresConnection":
        """Return a connection that reads this schema within the host's transaction.

        The host's snapshot is older than this read's lock, and shows a schema made since as empty.
        """
        guest = host.guest(self.schema)
        if not guest.run("SELECT to_regclass('alembic_version')::text")[0][0] or not guest.run("TABLE alembic_version"):
            raise self._gone()
        return guest

    @contextmanager
    def writing(self, *, durable: bool = True) -> Iterator["PostgresConnection"]:
        """Open the write transaction, which is durable whatever `durable` says.

        Processes outlive a crash of the server, and would keep in memory what it had lost.
        """
        # A newer version may have upgraded the schema since this process opened it.
        begin = f"{self._begin_writing()}; TABLE alembic_version"
        with self._writer, self.server.transaction(begin, writes=True, missing=self._gone) as connection:
            self._known(connection.opening)
            connection.begun_in(self.schema)
            yield connection

    def read_ahead(self) -> None:
        """Do nothing: the server keeps its own cache."""

    def close(self) -> None:
        self.server.leave(self)

    def _begin_writing(self, first: str = "") -> str:
        silence = f"SET LOCAL idle_in_transaction_session_timeout = '{_SILENCE_SECONDS}s'"
        return begin_statements(self.schema, f"{_PLANNER}; {silence}", writes=True, first=first)

    def _gone(self) -> Unavailable:
        return Unavailable(
            f"{self.where} was deleted or replaced while in use, or this role lacks USAGE on it. Nothing was written. "
            "If it is gone, the owner can run `erstwhile backup --restore` or `erstwhile spaces create`."
        )

    def _format(self, connection: "PostgresConnection") -> str:
        return self._known(connection.run("TABLE alembic_version"))

    def _known(self, rows: list[tuple[object, ...]]) -> str:
        if len(rows) != 1:
            raise self._foreign()
        return self.format.known(str(rows[0][0]), self.where)

    def _foreign(self) -> Unavailable:
        return Unavailable(f"{self.where} is not an Erstwhile {self.format.what}. Rename it, or use another database.")

    def _tables(self) -> list[str]:
        with self.server.connection() as connection:
            return connection.tables(self.schema)

    def _create(self) -> None:
        """Create the schema. One lock serves every schema, because they share the extension."""
        begin = self._begin_writing(f"SELECT pg_advisory_xact_lock({_CREATING})")
        with self.server.transaction(begin, writes=True) as connection:
            tables = connection.tables(self.schema)
            if tables:
                if "alembic_version" not in tables:
                    raise self._foreign()
                return
            if not connection.run("SELECT 1 FROM pg_namespace WHERE nspname = ?", self.schema):
                connection.script(f"CREATE SCHEMA {quoted(self.schema)}")
            connection.script(PRELUDE + definition(self.format.schema()))
            if "vectors" in connection.tables(self.schema):
                connection.vectors.install()
                connection.tune_tables()
