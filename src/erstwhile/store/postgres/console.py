"""The owner's SQL on PostgreSQL: a cursor, which only a SELECT can be, in a transaction that never commits."""

import re
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import psycopg
from psycopg.types.numeric import NumericLoader
from psycopg.types.string import TextLoader

from erstwhile.model.errors import ErstwhileError, Refused
from erstwhile.store import console
from erstwhile.store.postgres.connection import PostgresConnection
from erstwhile.store.postgres.dialect import quoted
from erstwhile.store.postgres.pool import Server

_ISO = """
    CREATE FUNCTION pg_temp.iso(bigint) RETURNS text STABLE LANGUAGE sql
    RETURN to_char(timestamp 'epoch' + floor($1 / 1e6) * interval '1 second', 'YYYY-MM-DD"T"HH24:MI:SS"Z"');
"""
_VIEWS = """
    SELECT relname, array_agg(attname::text ORDER BY attnum) FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
    WHERE relnamespace = pg_my_temp_schema() AND attnum > 0 GROUP BY pg_class.oid, relname ORDER BY pg_class.oid
"""
_AS_THEY_ARE = ("bool", "bytea", "int2", "int4", "int8", "float4", "float8", "numeric")
_LONGEST_MILLISECONDS = 2**31 - 1


class SchemaConsole:
    """Runs the owner's queries on a schema."""

    def __init__(self, server: Server, schema: str) -> None:
        self._server = server
        self._schema = quoted(schema)

    def views(self) -> dict[str, list[str]]:
        with self._session() as connection:
            return dict(connection.run(_VIEWS))

    def query(self, sql: str, *, limit: int, seconds: float) -> console.Result:
        deadline = time.monotonic() + seconds
        with self._session() as connection:
            cursor = _plain_cursor(connection.raw)
            try:
                _allow_until(connection, deadline)
                # Asking for binary takes the protocol that admits one statement alone.
                cursor.execute(f"DECLARE asked NO SCROLL CURSOR FOR {sql}", binary=True)
                columns = [column.name for column in cursor.execute("FETCH 0 FROM asked").description or ()]
                _allow_until(connection, deadline)
                with closing(cursor.stream(f"FETCH {limit + 1} FROM asked")) as rows:  # type: ignore[type-var]
                    return console.Result(columns, *console.first_rows(rows, limit))
            except psycopg.Error as error:
                raise _explained(error, connection, seconds) from None
            except ValueError as error:
                raise console.failed(error) from None

    @contextmanager
    def _session(self) -> Iterator[PostgresConnection]:
        """Yield a connection with the views. It is closed afterwards, so nothing that was set or locked lasts."""
        views = re.sub(r"\biso\(", "pg_temp.iso(", console.view_definitions()).replace("main.", f"{self._schema}.")
        begin = f"BEGIN ISOLATION LEVEL REPEATABLE READ; SET LOCAL search_path = {self._schema}; SET LOCAL timezone = 0"
        with self._server.transaction(begin, writes=False) as connection, closing(connection.raw):
            connection.script(f"{_ISO} {views} SET TRANSACTION READ ONLY")
            yield connection


def _plain_cursor(raw: psycopg.Connection[Any]) -> psycopg.Cursor[Any]:
    """Return a cursor that gives times, arrays and JSON as the text that PostgreSQL writes for them."""
    cursor = raw.cursor()
    cursor.adapters.register_loader("numeric", NumericLoader)
    for kind in psycopg.postgres.types:
        if kind.array_oid:
            cursor.adapters.register_loader(kind.array_oid, TextLoader)
        if kind.oid and kind.name not in _AS_THEY_ARE:
            cursor.adapters.register_loader(kind.oid, TextLoader)
    return cursor


def _allow_until(connection: PostgresConnection, deadline: float) -> None:
    left = min(max(round((deadline - time.monotonic()) * 1000), 1), _LONGEST_MILLISECONDS)
    connection.script(f"SET LOCAL statement_timeout = {left}")


def _explained(error: psycopg.Error, connection: PostgresConnection, seconds: float) -> ErstwhileError:
    """Return a failed query's error.

    The owner wrote the query, and may hear all that the server says of it.
    """
    if connection.raw.closed:
        return connection.explained(error)
    if isinstance(error, psycopg.errors.QueryCanceled):
        return console.stopped(seconds)
    if isinstance(error, psycopg.errors.OutOfMemory | psycopg.errors.ProgramLimitExceeded):
        return Refused(console.TOO_LARGE)
    cause = error.diag.message_primary or error
    if isinstance(error, psycopg.errors.SyntaxError | psycopg.errors.ReadOnlySqlTransaction):
        return Refused(f"The query failed: {cause}. {console.ONLY_READS}")
    return console.failed(cause)
