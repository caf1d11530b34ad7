"""One connection to PostgreSQL, which takes and gives the values that SQLite does.

Vectors in pgvector's `halfvec`, which holds their eight-bit components exactly, and is scored in the database.

PostgreSQL's failures as a cause and a fix. The server's own words may quote a row, so few are passed on.
"""

import struct
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Dumper, Loader
from psycopg.pq import Format
from psycopg.types.numeric import NumericBinaryLoader

from erstwhile.model.errors import ErstwhileError, Refused, Unavailable
from erstwhile.store.postgres import dialect

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

# Without a session there is no error code, only libpq's words. The first that fits counts.
_AT_THE_DOOR = {
    "password": "Check the user and the password in ERSTWHILE_DATABASE_URL.",
    "pg_hba.conf": "Let this machine and user in, in the server's pg_hba.conf.",
    "permission denied": "Grant this role CONNECT on the database.",
    "too many": "Raise the server's limit of connections, or stop other clients.",
    "connection slots": "Raise the server's limit of connections, or stop other clients.",
    "SSL": "Check `sslmode` in ERSTWHILE_DATABASE_URL, and the server's certificate.",
    'database "': "Create the database, or name another in ERSTWHILE_DATABASE_URL.",
    'role "': "Check the user in ERSTWHILE_DATABASE_URL.",
}
_BY_CODE = {
    "25006": "is read-only, as a replica is. Nothing was written; point ERSTWHILE_DATABASE_URL at the primary.",
    "25P03": "ended a transaction that had been silent for too long. Nothing was written; try again.",
    "40P01": "ended a transaction that was in another's way. Nothing was written; try again.",
    "53100": "has a full disk. Nothing was written; free some room.",
    "53200": "is out of memory. Nothing was written; try again, or give the server more.",
    "55P03": "has kept this waiting too long for a lock that another process holds. Nothing was written; try again.",
    "57014": "cancelled a statement. Nothing was written; try again, or raise this role's statement_timeout.",
    "XX001": "is damaged. `erstwhile backup --restore` replaces a space.",
    "XX002": "has a damaged index. PostgreSQL's REINDEX mends it.",
}
_OWN_WORDS_ARE_SAFE = ("42", "3F", "0A")  # they speak of the statement, and values are sent apart from it
_DOWN = ("Connection refused", "No such file", "the database system is", "closed the connection")


def unreachable(error: psycopg.Error, name: str) -> Unavailable:
    said = str(error).partition("\n")[0].rpartition("failed: ")[2].removeprefix("FATAL:").strip()
    known = (fix for words, fix in _AT_THE_DOOR.items() if words in said)
    fix = next(known, "Check that the server is running, and the address in ERSTWHILE_DATABASE_URL.")
    return Unavailable(f"Can't connect to {name} ({said}). {fix}")


def may_be_restarting(error: psycopg.Error) -> bool:
    return any(words in str(error) for words in _DOWN)


def explained(error: psycopg.Error, name: str, *, lost: bool) -> ErstwhileError:
    code, said = error.sqlstate or "", error.diag.message_primary
    if code in _BY_CODE:
        return Unavailable(f"{name} {_BY_CODE[code]}")
    if lost:
        return Unavailable(f"The connection to {name} was lost. Nothing was written; try again.")
    if code == "42501":
        return Unavailable(
            f"This role lacks a privilege in {name} ({said}). Nothing was written. "
            "Grant it CREATE on the database, or connect as the role that owns Erstwhile's schemas."
        )
    if code == "54000":
        return Refused("A name or a path is longer than PostgreSQL can index (2,600 bytes). Shorten it.")
    cause = said if code.startswith(_OWN_WORDS_ARE_SAFE) else f"{type(error).__name__} {code}".strip()
    return Unavailable(f"{name} refused a statement ({cause}). Nothing was written. The server's log says more.")


def in_doubt(name: str) -> Unavailable:
    return Unavailable(
        f"The connection to {name} was lost while a change was being committed, so it may or may not have been "
        "written. Look at the latest changes before you send it again."
    )


_MOST_DIMENSIONS = 16_000
_KEY_BYTES = 8
_HEADER = struct.Struct(">HH")  # of pgvector's binary forms: the dimensions, and a zero
_INSTALLED = "SELECT extnamespace::regnamespace::text, extversion FROM pg_extension WHERE extname = 'vector'"


def is_recent(pgvector: str) -> bool:
    """`halfvec` came with 0.7."""
    return [int(part) for part in pgvector.split(".")[:2] if part.isdecimal()] >= [0, 7]


class PostgresVectors:
    def __init__(self, connection: "PostgresConnection") -> None:
        self._connection = connection

    @cached_property
    def _home(self) -> str:
        """The extension's schema. It stays off the search path, where its tables could pass for a space's."""
        return str(self._connection.run(_INSTALLED)[0][0])

    def install(self) -> None:
        """Gives a new, empty table its type."""
        run, name = self._connection.run, self._connection.name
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
        run(f"ALTER TABLE vectors ALTER vector TYPE {home}.halfvec USING NULL")

    def add(self, rows: Iterable[tuple[int, bytes]]) -> None:
        self._connection.run_many(
            "INSERT INTO vectors VALUES (?, ?)", ((entry, _halves(packed[_KEY_BYTES:])) for entry, packed in rows)
        )

    def rows(self, entries: list[int]) -> list[tuple[int, bytes]]:
        found = self._connection.run("SELECT entry, vector FROM vectors WHERE entry IN (?*) ORDER BY entry", entries)
        return [(entry, entry.to_bytes(_KEY_BYTES, "little") + _eighths(halves)) for entry, halves in found]

    def packed(self, entries: list[int]) -> bytes:
        return b"".join(packed for _, packed in self.rows(entries))

    def cosines(self, entries: list[int], vector: "NDArray[np.float32]") -> list[tuple[int, float]]:
        """In single precision, as elsewhere. pgvector gives a vector of zeros no distance, but NaN."""
        home, query = self._home, Untyped(_HEADER.pack(len(vector), 0) + vector.astype(">f4").tobytes())
        distance = f"vector::{home}.vector OPERATOR({home}.<=>) ?::{home}.vector"
        sql = f"SELECT entry, 1 - coalesce(nullif({distance}, 'NaN'), 1) FROM vectors WHERE entry IN (?*)"
        return self._connection.run(f"{sql} ORDER BY entry", query, entries)

    def misfits(self, dimensions: int) -> int:
        sql = f"SELECT count(*) FROM vectors WHERE {self._home}.vector_dims(vector) <> ?"
        return int(self._connection.run(sql, dimensions)[0][0])


class Untyped(bytes):
    """A value in the binary form of whatever type its place in the statement has."""


def _halves(eighths: bytes) -> Untyped:
    import numpy as np

    if len(eighths) > _MOST_DIMENSIONS:
        raise Unavailable(f"pgvector holds at most {_MOST_DIMENSIONS:,} dimensions. Choose a smaller embedder.")
    return Untyped(_HEADER.pack(len(eighths), 0) + np.frombuffer(eighths, np.int8).astype(">f2").tobytes())


def _eighths(halves: bytes) -> bytes:
    import numpy as np

    return np.frombuffer(halves, ">f2", offset=_HEADER.size).astype(np.int8).tobytes()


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
