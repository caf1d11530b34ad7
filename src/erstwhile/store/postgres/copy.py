"""A PostgreSQL space to and from the SQLite file that a backup is on either engine, a few rows at a time."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import psycopg

from erstwhile.store import formats
from erstwhile.store.postgres.connection import PostgresConnection
from erstwhile.store.postgres.dialect import definition, quoted
from erstwhile.store.sqlite import files
from erstwhile.store.sqlite.connection import SqliteConnection, explained
from erstwhile.system.disk import make_file

_ROWS_AT_ONCE = 500
_TYPES = {"bigint": "INTEGER", "text": "TEXT", "character varying": "TEXT", "double precision": "DOUBLE PRECISION"}
_COLUMNS = """
    SELECT attname, format_type(atttypid, NULL), attnotnull, pg_get_expr(adbin, adrelid) FROM pg_attribute
    LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid = to_regclass(?) AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
_KEYS = "SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = to_regclass(?) AND contype IN ('p', 'u')"
_INDEXES = """
    SELECT pg_get_indexdef(indexrelid) FROM pg_index
    WHERE indrelid = to_regclass(?) AND indexrelid NOT IN (SELECT conindid FROM pg_constraint)
"""


def to_file(space: PostgresConnection, version: str, draft: Path) -> None:
    """Copy a space into a new SQLite file of the same format."""
    with explained(draft):
        make_file(draft)
    with files.open_file(draft) as file:
        tables = formats.SPACE.schema() if version == formats.SPACE.current else _older_schema(space, version)
        file.run(f"BEGIN; {tables}")
        for table, columns in _columns(file).items():
            # A copy outlives the traces.
            if table not in ("alembic_version", "traces"):
                _read(space, table, columns, file)
        file.run("COMMIT")


def from_file(source: Path, space: PostgresConnection) -> None:
    """Replace a space's rows with those of a SQLite file.

    Rows are deleted and not truncated, so that readers go on with the old state until the commit.
    """
    with files.snapshot(source) as file:
        tables = {table: columns for table, columns in _columns(file).items() if table in files.tables()}
        del tables["alembic_version"]
        for table, columns in tables.items():
            space.run(f"DELETE FROM {table}")
            _write(file, table, columns, space)
    space.script(f"ANALYZE {', '.join(tables)}")


def remake(space: PostgresConnection, schema: str) -> None:
    """Put empty tables of the current format in the place of older ones, which a failing migration may have left."""
    tables = ", ".join(map(quoted, space.tables(schema)))
    space.script(f"LOCK TABLE alembic_version IN ACCESS EXCLUSIVE MODE; DROP TABLE {tables}")
    space.script(definition(formats.SPACE.schema()))
    space.vectors.install()
    space.tune_tables()


def _columns(file: SqliteConnection) -> dict[str, list[str]]:
    tables = file.run("SELECT name FROM sqlite_schema WHERE type = 'table'")
    sql = "SELECT name FROM pragma_table_info(?)"
    return {table: [quoted(column) for (column,) in file.run(sql, table)] for (table,) in tables}


def _read(space: PostgresConnection, table: str, columns: list[str], file: SqliteConnection) -> None:
    listed = "entry" if table == "vectors" else ", ".join(columns)
    space.run(f"DECLARE copied NO SCROLL CURSOR FOR SELECT {listed} FROM {quoted(table)}")
    while rows := space.run(f"FETCH {_ROWS_AT_ONCE} FROM copied"):
        if table == "vectors":
            file.vectors.add(space.vectors.rows([entry for (entry,) in rows]))
        else:
            file.run_many(f"INSERT INTO {quoted(table)} VALUES ({', '.join('?' * len(columns))})", rows)
    space.run("CLOSE copied")


def _write(file: SqliteConnection, table: str, columns: list[str], space: PostgresConnection) -> None:
    if table == "vectors":
        entries = (entry for (entry,) in file.raw.execute("SELECT entry FROM vectors"))
        while batch := list(islice(entries, _ROWS_AT_ONCE)):
            space.vectors.add(file.vectors.rows(batch))
        return
    listed = ", ".join(columns)
    try:
        with space.raw.cursor().copy(f"COPY {table} ({listed}) FROM STDIN") as stream:
            for row in file.raw.execute(f"SELECT {listed} FROM {table}"):
                stream.write_row([_without_nul(value) for value in row])
    except psycopg.Error as error:
        raise space.explained(error) from None


def _without_nul(value: Any) -> Any:
    return value.replace("\0", "\ufffd") if isinstance(value, str) else value


def _older_schema(space: PostgresConnection, version: str) -> str:
    """Return SQLite's definition of an older format, which only the server's catalogue still knows."""
    tables = space.tables(space.run("SELECT current_schema()")[0][0])
    statements = [statement for table in tables for statement in _definitions(space, quoted(table))]
    portable = re.sub(r"::text| USING btree|(?<= ON )\S+\.", "", "; ".join(statements))
    return f"{portable}; INSERT INTO alembic_version VALUES ('{version}');"


def _definitions(space: PostgresConnection, table: str) -> Iterator[str]:
    """Yield the statements that create a table and its indexes."""
    parts = []
    for name, kind, is_required, default in space.run(_COLUMNS, table):
        column = f"{quoted(name)} {_TYPES.get(kind, 'BYTEA')}"
        if is_required:
            column += " NOT NULL"
        if default:
            column += f" DEFAULT {default}"
        parts.append(column)
    parts += [key for (key,) in space.run(_KEYS, table)]
    yield f"CREATE TABLE {table} ({', '.join(parts)})"
    yield from (index for (index,) in space.run(_INDEXES, table))
