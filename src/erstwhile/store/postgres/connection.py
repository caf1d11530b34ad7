"""One connection to PostgreSQL, which takes and gives the values that SQLite does."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Dumper, Loader
from psycopg.pq import Format
from psycopg.types.numeric import NumericBinaryLoader

from erstwhile.model.errors import ErstwhileError
from erstwhile.store.postgres import dialect
from erstwhile.store.postgres.errors import explained
from erstwhile.store.postgres.vectors import PostgresVectors, Untyped

_ROWS_AT_ONCE = 1_000
_PLANNED = ("SELECT", "WITH", "INSERT", "UPDATE", "DELETE")
_USES_UNPREPARED, _PLAN_SECONDS = 2, 5
_USUAL_LIST = 20  # a kept plan takes every list for a short one


class _Sums(Loader):
    """The sum of integers is an integer, and not a Decimal."""

    format = Format.BINARY

    def load(self, data: Buffer) -> int | float:
        number = NumericBinaryLoader(self.oid).load(data)
        return int(number) if number == int(number) else float(number)


class _AsItIs(Dumper):
    format = Format.BINARY

    def dump(self, obj: Untyped) -> bytes:
        return bytes(obj)


def _sent(value: Any) -> Any:
    kind = type(value)
    if kind is str:
        return value.replace("\0", "\ufffd")  # PostgreSQL's text can't hold a NUL
    if kind is list:
        # Without a type of its own, the array takes that of the column.
        return f"{{{','.join(map(str, value))}}}" if all(type(one) is int for one in value) else [*map(_sent, value)]
    return int(value) if kind is bool else value


@dataclass(slots=True)
class _Session:
    """What a connection shares with its guests."""

    schema: str = ""  # on the search path now
    planned_at: float = field(default_factory=time.monotonic)


class PostgresConnection:
    def __init__(self, raw: psycopg.Connection[Any], name: str) -> None:
        self.raw, self.name = raw, name
        self.opening: list[tuple[Any, ...]] = []  # what the last statement that began the transaction gave
        self.vectors = PostgresVectors(self)
        self._schema = ""
        self._session = _Session()
        raw.adapters.register_loader("numeric", _Sums)
        raw.adapters.register_dumper(Untyped, _AsItIs)

    def run(self, sql: str, *values: Any) -> list[tuple[Any, ...]]:
        is_usual = not any(type(value) is list and len(value) > _USUAL_LIST for value in values)
        with self._sending(keep_plan=is_usual and sql.lstrip().startswith(_PLANNED)) as cursor:
            return _rows(cursor.execute(dialect.query(sql), [*map(_sent, values)], binary=True))

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        left = iter(rows)
        while some := list(islice(left, _ROWS_AT_ONCE)):
            if len(some) == 1:
                self.run(sql, *some[0])
                continue
            with self._sending(keep_plan=True) as cursor:
                cursor.executemany(dialect.query(sql), [[*map(_sent, row)] for row in some])

    @contextmanager
    def _sending(self, *, keep_plan: bool) -> Iterator[psycopg.RawCursor[Any]]:
        """Planning takes longer than most look-ups, so plans are kept: but briefly, since tables outgrow them."""
        session = self._session
        if session.schema != self._schema:
            self.script(f"SET LOCAL search_path = {dialect.quoted(self._schema)}")
            session.schema = self._schema
        if keep_plan and time.monotonic() > session.planned_at + _PLAN_SECONDS:
            self.script("DISCARD PLANS")
            session.planned_at = time.monotonic()
        self.raw.prepare_threshold = _USES_UNPREPARED if keep_plan and self._schema else None
        try:
            yield psycopg.RawCursor(self.raw)
        except psycopg.Error as error:
            raise self.explained(error) from None
        finally:
            self.raw.prepare_threshold = None

    def joined(self, sql: str, *values: Any) -> bytes:
        return b"".join([item for (item,) in self.run(sql, *values)])

    def listed(self, sql: str, *values: Any) -> str:
        return self.run(f"SELECT string_agg(item::text, ' ') FROM ({sql}) AS items", *values)[0][0] or ""

    def define(self, sql: str) -> None:
        self.script(dialect.definition(sql))

    def script(self, sql: str) -> None:
        """Several statements in PostgreSQL's own dialect, without values."""
        try:
            self.raw.execute(sql)
        except psycopg.Error as error:
            raise self.explained(error) from None

    def begin(self, sql: str) -> None:
        """The driver's errors pass through, for the pool to judge."""
        self.begun_in("")
        cursor = self.raw.execute(sql)
        while cursor.nextset():
            pass
        self.opening = _rows(cursor)

    def begun_in(self, schema: str) -> None:
        self._schema = self._session.schema = schema

    def guest(self, schema: str) -> "PostgresConnection":
        """Reads another schema within this transaction."""
        guest = copy(self)
        guest._schema, guest.vectors = schema, PostgresVectors(guest)
        return guest

    def tables(self, schema: str) -> list[str]:
        within = "SELECT oid FROM pg_namespace WHERE nspname = ?"
        # By what depends on the schema, since the catalogue of tables has no index that starts with it.
        sql = (
            "SELECT relname FROM pg_depend JOIN pg_class ON oid = objid WHERE classid = 'pg_class'::regclass "
            f"AND refclassid = 'pg_namespace'::regclass AND refobjid = ({within}) AND relkind = 'r' ORDER BY relname"
        )
        return [name for (name,) in self.run(sql, schema)]

    def explained(self, error: psycopg.Error) -> ErstwhileError:
        return explained(error, self.name, lost=self.raw.closed)


def _rows(cursor: psycopg.Cursor[Any]) -> list[tuple[Any, ...]]:
    return cursor.fetchall() if cursor.pgresult and cursor.pgresult.ntuples else []
