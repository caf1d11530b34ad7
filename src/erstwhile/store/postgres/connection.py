"""One connection to PostgreSQL, which takes and gives the values that SQLite does, and its table of vectors.

Vectors are in pgvector's `halfvec`, which holds their eight-bit components exactly, and is scored in the database.
"""

import re
import struct
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Dumper, Loader
from psycopg.pq import Format
from psycopg.types.numeric import NumericBinaryLoader

from erstwhile.model.errors import ErstwhileError, Unavailable
from erstwhile.store.engine import IN_ANY_TEXTS
from erstwhile.store.postgres import dialect
from erstwhile.store.postgres.errors import explained
from erstwhile.store.postgres.statements import Statements

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


_MOST_DIMENSIONS = 16_000
_KEY_BYTES = 8
_HEADER = struct.Struct(">HH")  # of pgvector's binary forms: the dimensions, and a zero
_INSTALLED = "SELECT extnamespace::regnamespace::text, extversion FROM pg_extension WHERE extname = 'vector'"
_ESCAPED = re.compile(r'["\\\0]')
_ROWS_AT_ONCE = 1_000
_PLANNED = ("SELECT", "WITH", "INSERT", "UPDATE", "DELETE")
_USUAL_LIST = 200  # a kept plan takes every list for a short one


def is_recent(pgvector: str) -> bool:
    """Return whether this version of pgvector has `halfvec`, which came with 0.7."""
    return [int(part) for part in pgvector.split(".")[:2] if part.isdecimal()] >= [0, 7]


class PostgresVectors:
    """The table of vectors on PostgreSQL."""

    def __init__(self, connection: "PostgresConnection") -> None:
        self._connection = connection

    @property
    def _home(self) -> str:
        """The extension's schema. It stays off the search path, where its tables could pass for a space's."""
        session = self._connection.session
        if not session.vector_schema:
            session.vector_schema = self._connection.run(_INSTALLED)[0][0]
        return session.vector_schema

    def install(self) -> None:
        """Give a new, empty table its type, adding pgvector to the database if need be."""
        run = self._connection.run
        name = self._connection.name
        if not run(_INSTALLED):
            if not run("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'"):
                raise Unavailable(f"The server of {name} lacks pgvector. Install it there, in version 0.7 or later.")
            try:
                run("CREATE EXTENSION vector SCHEMA public")
            except Unavailable:
                raise Unavailable(
                    f"This role can't add pgvector to {name}. Have a superuser run `CREATE EXTENSION vector` there."
                ) from None
        ((home, version),) = run(_INSTALLED)
        if not is_recent(version):
            raise Unavailable(f"{name} has pgvector {version}. Install 0.7 or later: `ALTER EXTENSION vector UPDATE`.")
        self._connection.session.vector_schema = home
        run(f"ALTER TABLE vectors ALTER vector TYPE {home}.halfvec USING NULL")

    def add(self, rows: Iterable[tuple[int, bytes]]) -> None:
        self._connection.run_many(
            "INSERT INTO vectors VALUES (?, ?)", ((entry, _to_halfvec(packed[_KEY_BYTES:])) for entry, packed in rows)
        )

    def rows(self, entries: list[int]) -> list[tuple[int, bytes]]:
        found = self._connection.run("SELECT entry, vector FROM vectors WHERE entry IN (?*) ORDER BY entry", entries)
        return [(entry, entry.to_bytes(_KEY_BYTES, "little") + _from_halfvec(halves)) for entry, halves in found]

    def packed(self, entries: list[int]) -> bytes:
        return b"".join(packed for _, packed in self.rows(entries))

    def cosines(self, entries: list[int], vector: "NDArray[np.float32]") -> list[tuple[int, float]]:
        """Return each entry's cosine with `vector`, in single precision as elsewhere.

        pgvector gives a vector of zeros NaN for a distance, which counts as a cosine of 0.
        """
        home = self._home
        query = Untyped(_HEADER.pack(len(vector), 0) + vector.astype(">f4").tobytes())
        distance = f"vector::{home}.vector OPERATOR({home}.<=>) ?::{home}.vector"
        sql = f"SELECT entry, 1 - coalesce(nullif({distance}, 'NaN'), 1) FROM vectors WHERE entry IN (?*)"
        return self._connection.run(f"{sql} ORDER BY entry", query, entries)

    def misfits(self, dimensions: int) -> int:
        sql = f"SELECT count(*) FROM vectors WHERE {self._home}.vector_dims(vector) <> ?"
        return int(self._connection.run(sql, dimensions)[0][0])


class Untyped(bytes):
    """A value in the binary form of whatever type its place in the statement has."""


def _to_halfvec(eighths: bytes) -> Untyped:
    import numpy as np

    if len(eighths) > _MOST_DIMENSIONS:
        raise Unavailable(f"pgvector holds at most {_MOST_DIMENSIONS:,} dimensions. Choose a smaller embedder.")
    return Untyped(_HEADER.pack(len(eighths), 0) + np.frombuffer(eighths, np.int8).astype(">f2").tobytes())


def _from_halfvec(halves: bytes) -> bytes:
    import numpy as np

    return np.frombuffer(halves, ">f2", offset=_HEADER.size).astype(np.int8).tobytes()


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
    """Return a value as it is sent to the server."""
    kind = type(value)
    if kind is str:
        return value.replace("\0", "\ufffd")  # PostgreSQL's text can't hold a NUL
    if kind is list:
        return _array(value)
    return int(value) if kind is bool else value


def _array(items: list[Any]) -> Any:
    """Return a list as text where that is quick. Without a type of its own, the array takes that of the column."""
    kinds = set(map(type, items))
    if kinds <= {int}:
        return "{" + repr(items)[1:-1] + "}"
    if kinds == {str} and not _ESCAPED.search("".join(items)):
        return '{"' + '","'.join(items) + '"}'
    return [_sent(item) for item in items]


@dataclass(slots=True)
class Session:
    """What a connection shares with its guests."""

    schema: str = ""  # on the search path now
    vector_schema: str = ""


class PostgresConnection:
    """A connection that runs the engines' shared SQL on PostgreSQL.

    Behind a pooler, each transaction may get another session, so nothing is prepared or set beyond one.
    """

    def __init__(self, raw: psycopg.Connection[Any], name: str) -> None:
        raw.adapters.register_loader("numeric", _Sums)
        raw.adapters.register_dumper(Untyped, _AsItIs)
        self.raw = raw
        self.name = name
        self.opening: list[tuple[Any, ...]] = []  # what the last statement that began a write gave
        self.vectors = PostgresVectors(self)
        self.statements = Statements(raw)
        self.session = Session()
        self._schema = ""
        # A pooler greets its clients with a process id of its own making.
        self.is_pooled = self.run("SELECT pg_backend_pid()") != [(raw.info.backend_pid,)]

    def run(self, sql: str, *values: Any) -> list[tuple[Any, ...]]:
        if any(type(value) is list and len(value) > _USUAL_LIST for value in values):
            return self._run(dialect.query(sql.replace(IN_ANY_TEXTS, "IN (?*)")), values, keep_plan=False)
        keep_plan = bool(self._schema) and not self.is_pooled and sql.lstrip().startswith(_PLANNED)
        return self._run(dialect.query(sql), values, keep_plan=keep_plan)

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        left = iter(rows)
        while batch := list(islice(left, _ROWS_AT_ONCE)):
            if len(batch) == 1:
                self.run(sql, *batch[0])
            elif dialect.is_plain_insert(sql):
                values = [value for row in batch for value in row]
                self._run(dialect.insert_of(sql, rows=len(batch)), values, keep_plan=False)
            else:
                self._run_each(dialect.query(sql), batch)

    def _run(self, query: str, values: Sequence[Any], *, keep_plan: bool) -> list[tuple[Any, ...]]:
        self._enter_schema()
        try:
            return self.statements.run(query, [*map(_sent, values)], keep_plan=keep_plan)
        except psycopg.Error as error:
            raise self.explained(error) from None

    def _run_each(self, query: str, rows: list[Sequence[Any]]) -> None:
        """Run a statement for each row, without waiting in between."""
        self._enter_schema()
        try:
            psycopg.RawCursor(self.raw).executemany(query, [[*map(_sent, row)] for row in rows])
        except psycopg.Error as error:
            raise self.explained(error) from None

    def _enter_schema(self) -> None:
        if self.session.schema != self._schema:
            self.script(f"SET LOCAL search_path = {dialect.quoted(self._schema)}")
            self.session.schema = self._schema

    def joined(self, sql: str, *values: Any) -> bytes:
        return b"".join([item for (item,) in self.run(sql, *values)])

    def listed(self, sql: str, *values: Any) -> str:
        return self.run(f"SELECT string_agg(item::text, ' ') FROM ({sql}) AS items", *values)[0][0] or ""

    def define(self, sql: str) -> None:
        self.script(dialect.definition(sql))

    def tune_tables(self) -> None:
        """Have a space's postings stored as they are: unpacking them would take a tenth of a search."""
        self.script("ALTER TABLE postings ALTER block SET STORAGE EXTERNAL, SET (toast_tuple_target = 8160)")

    def script(self, sql: str) -> None:
        """Run several statements in PostgreSQL's own dialect, without values. Unlike `run`, this can be interrupted."""
        try:
            self.raw.execute(sql)
        except psycopg.Error as error:
            raise self.explained(error) from None

    def begin(self, sql: str, *, writes: bool) -> None:
        """Begin a transaction. The driver's errors pass through, for the pool to judge."""
        self.begun_in("")
        if not writes:
            self.statements.script(sql)
            return
        cursor = self.raw.execute(sql)  # the wait for a turn may be long, and the driver's can be interrupted
        while cursor.nextset():
            pass
        self.opening = cursor.fetchall() if cursor.description else []

    def begun_in(self, schema: str) -> None:
        self._schema = self.session.schema = schema

    def guest(self, schema: str) -> "PostgresConnection":
        """Return a connection that reads another schema within this transaction."""
        guest = copy(self)
        guest._schema = schema
        guest.vectors = PostgresVectors(guest)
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
