"""A process's connections to one PostgreSQL database: few, shared by all schemas, and replaced when they die."""

import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, ClassVar
from weakref import WeakSet

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from erstwhile.model.errors import Unavailable
from erstwhile.store.postgres.connection import PostgresConnection
from erstwhile.store.postgres.errors import in_doubt, may_be_restarting, unreachable

READERS = 6
WRITERS = 4
_PATIENCE_SECONDS = 60
_CONNECT_SECONDS = 10
_RESTART_SECONDS = 5
_IDLE_SECONDS = 60
_OLDEST = 14
# Both ends notice within half a minute that the other's machine is gone.
_DEFAULTS = {
    "fallback_application_name": "erstwhile",
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
}
_WATCHFUL = (
    "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3; "
    "SET tcp_user_timeout = 25000"
)


class Server:
    """The pool of connections to one database."""

    _all: ClassVar[dict[str, "Server"]] = {}

    @classmethod
    def at(cls, url: str) -> "Server":
        return cls._all.get(url) or cls._all.setdefault(url, cls(url))

    def __init__(self, url: str) -> None:
        self._options: dict[str, Any] = _DEFAULTS | _patience() | _parsed(url) | {"client_encoding": "UTF8"}
        host, port, database = (self._options.get(part, "") for part in ("host", "port", "dbname"))
        port_suffix = f":{port}" if port else ""
        self.name = f"PostgreSQL at {host or 'localhost'}{port_suffix}/{database}"
        self.users: WeakSet[object] = WeakSet()  # connections are kept only while there are any
        self._idle: list[tuple[PostgresConnection, float]] = []
        # Apart, so that writers who wait for a lock can't keep readers out.
        self._places = {False: threading.Semaphore(READERS), True: threading.Semaphore(WRITERS)}
        self._holders: Counter[int] = Counter()
        self._lock = threading.RLock()  # the collector may close a database at any point
        self._was_up = False

    def leave(self, user: object) -> None:
        """Note that a database was closed, and close the idle connections after the last one."""
        self.users.discard(user)
        if not self.users:
            self._close_idle()

    def own(self, connection: object) -> PostgresConnection | None:
        """Return `connection` if it leads to this database."""
        return connection if isinstance(connection, PostgresConnection) and connection.name == self.name else None

    def connection(self) -> AbstractContextManager[PostgresConnection]:
        """Lend a connection outside any transaction and any schema: for the catalogue, and for VACUUM."""
        return self._lent("SELECT", writes=False, missing=None)

    @contextmanager
    def transaction(
        self, begin: str, *, writes: bool, missing: Callable[[], Unavailable] | None = None
    ) -> Iterator[PostgresConnection]:
        """Lend a connection in a transaction. `missing` gives the error for a table that `begin` doesn't find."""
        with self._lent(begin, writes=writes, missing=missing) as connection:
            yield connection
            if writes:
                self._commit(connection)
            else:
                with suppress(psycopg.Error):  # what was read stands either way
                    connection.statements.script("COMMIT")

    def _commit(self, connection: PostgresConnection) -> None:
        # PostgreSQL would answer this COMMIT by rolling back, without an error.
        if connection.raw.pgconn.transaction_status != TransactionStatus.INTRANS:
            raise Unavailable(f"A statement failed in {self.name}. Nothing was written; try again.")
        try:
            connection.raw.execute("COMMIT")
        except psycopg.Error as error:
            if connection.raw.closed and not isinstance(error, psycopg.errors.IdleInTransactionSessionTimeout):
                raise in_doubt(self.name) from None
            raise connection.explained(error) from None

    @contextmanager
    def _lent(
        self, begin: str, *, writes: bool, missing: Callable[[], Unavailable] | None
    ) -> Iterator[PostgresConnection]:
        with self._place(writes):
            connection = self._begun(begin, writes, missing)
            try:
                yield connection
            finally:
                self._take_back(connection)

    @contextmanager
    def _place(self, writes: bool) -> Iterator[None]:
        """Hold one of the places for readers or for writers.

        A thread that has a connection gets a second without waiting: all might be waiting for each other.
        """
        thread = threading.get_ident()
        places = None if self._holders[thread] else self._places[writes]
        if places and not places.acquire(timeout=_PATIENCE_SECONDS):
            raise Unavailable(
                f"Every connection to {self.name} has been busy for {_PATIENCE_SECONDS} seconds. "
                "Nothing was written; try again."
            )
        with self._lock:
            self._holders[thread] += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= Counter([thread])
            if places:
                places.release()

    def _begun(self, begin: str, writes: bool, missing: Callable[[], Unavailable] | None) -> PostgresConnection:
        """Return a connection on which `begin` has run, replacing idle ones that have died."""
        while True:
            with self._lock:
                kept = self._idle.pop()[0] if self._idle else None
            connection = kept or self._connect()
            try:
                connection.begin(begin, writes=writes)
            except psycopg.Error as error:
                if kept and connection.raw.closed:
                    self._close_idle()  # they are as old, and each might take its time to say so
                    continue
                self._take_back(connection)
                if missing and isinstance(error, psycopg.errors.UndefinedTable):
                    raise missing() from None
                raise connection.explained(error) from None
            except BaseException:
                connection.raw.close()
                raise
            return connection

    def _take_back(self, connection: PostgresConnection) -> None:
        raw = connection.raw
        status = raw.pgconn.transaction_status
        with suppress(psycopg.Error):
            if status in (TransactionStatus.INTRANS, TransactionStatus.INERROR):
                connection.statements.script("ROLLBACK")
            if status == TransactionStatus.INERROR:
                connection.statements.forget()  # one of them may no longer fit its tables
        with self._lock:
            if self.users and raw.pgconn.transaction_status == TransactionStatus.IDLE:
                self._idle.append((connection, time.monotonic()))
            else:
                raw.close()
            while self._idle and (
                len(self._idle) > READERS + WRITERS or time.monotonic() - self._idle[0][1] > _IDLE_SECONDS
            ):
                self._idle.pop(0)[0].raw.close()

    def _close_idle(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop()[0].raw.close()

    def _connect(self) -> PostgresConnection:
        raw = self._reached()
        try:
            encoding = raw.info.parameter_status("server_encoding")
            if encoding != "UTF8":
                raise Unavailable(f"{self.name} has the encoding {encoding}. Create a database with ENCODING 'UTF8'.")
            if raw.info.server_version < _OLDEST * 10_000:
                version = raw.info.server_version // 10_000
                raise Unavailable(f"{self.name} is too old, at version {version}. Upgrade it to {_OLDEST} or later.")
            connection = PostgresConnection(raw, self.name)
            if not connection.is_pooled:
                connection.script(_WATCHFUL)
        except BaseException:
            raw.close()
            raise
        return connection

    def _reached(self) -> psycopg.Connection[Any]:
        """Connect to the server. One that answered a moment ago may be restarting, and is waited for."""
        deadline = time.monotonic() + _RESTART_SECONDS
        while True:
            try:
                raw = psycopg.connect(autocommit=True, prepare_threshold=None, **self._options)
            except psycopg.Error as error:
                if self._was_up and may_be_restarting(error) and time.monotonic() < deadline:
                    time.sleep(0.05)
                    continue
                self._was_up = False
                raise unreachable(error, self.name) from None
            self._was_up = True
            return raw


def _patience() -> dict[str, Any]:
    return {"connect_timeout": os.environ.get("PGCONNECT_TIMEOUT") or _CONNECT_SECONDS}


def _parsed(url: str) -> dict[str, Any]:
    """Return the parts of an address, or an error that doesn't show it.

    libpq's errors quote the address, and it takes the rest of a password with `@` or `/` for the host or name.
    """
    with suppress(psycopg.Error, ValueError):
        parts: dict[str, Any] = conninfo_to_dict(url)
        if "@" not in "".join(parts.get(part, "") for part in ("host", "port", "dbname")):
            return parts
    raise Unavailable(
        "ERSTWHILE_DATABASE_URL can't be read. Write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
        "with any of @ / % and spaces in the password percent-encoded."
    )


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=Server._all.clear)
