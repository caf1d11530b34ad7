"""Rewrites a PostgreSQL space's files without its deleted rows.

A plain VACUUM only marks their room as free. VACUUM FULL writes new files for a table, its long values and its
indexes, but carries over every row that some transaction could still see.
"""

import time
from contextlib import closing

from erstwhile.model.errors import Unavailable
from erstwhile.store.postgres.connection import PostgresConnection
from erstwhile.store.postgres.dialect import quoted
from erstwhile.store.postgres.pool import Server

_READER_PATIENCE_SECONDS = 30
# Every call that needs the table queues behind a rewrite that waits for it.
_LOCK_PATIENCE = "10s"
_STATISTICS = "pg_catalog.pg_statistic"

# A write in any database holds back what a rewrite may drop; a snapshot does so only in this one, or on a replica.
_HOLDERS = """
    WITH mark AS (SELECT age(?::text::xid) AS age)
    SELECT 'the session with pid ' || pid FROM pg_stat_activity, mark
    WHERE pid <> pg_backend_pid() AND (age(backend_xid) > mark.age
        OR (age(backend_xmin) > mark.age AND coalesce(datname = current_database(), true)))
    UNION ALL SELECT 'the replication slot ' || slot_name FROM pg_replication_slots, mark WHERE age(xmin) > mark.age
    UNION ALL SELECT 'the prepared transaction ' || gid FROM pg_prepared_xacts, mark WHERE age(transaction) > mark.age
"""
_MAY_REWRITE_STATISTICS = """
    SELECT pg_has_role(datdba, 'USAGE')
        AND NOT EXISTS (SELECT FROM pg_replication_slots WHERE catalog_xmin IS NOT NULL)
    FROM pg_database WHERE datname = current_database()
"""
_SAMPLES_OF_EMPTY_TABLES = """
    SELECT attrelid::regclass::text, pg_stats.attname, format_type(atttypid, atttypmod), attcollation <> 0
    FROM pg_stats JOIN pg_class ON pg_class.oid = to_regclass(format('%I.%I', schemaname, tablename))
    JOIN pg_attribute ON attrelid = pg_class.oid AND pg_attribute.attname = pg_stats.attname
    WHERE schemaname = ? AND relkind = 'r' AND reltuples = 0
"""


def purge(server: Server, schema: str) -> None:
    """Rewrite a schema's tables, and the planner's statistics if this role may."""
    # It is closed afterwards, or the pool would pass these settings on.
    with server.connection() as connection, closing(connection.raw):
        if not connection.is_pooled:
            connection.script(f"SET lock_timeout = '{_LOCK_PATIENCE}'; SET statement_timeout = 0")
        tables = [f"{quoted(schema)}.{quoted(name)}" for name in connection.tables(schema) if name != "alembic_version"]
        _sample_again(connection, schema, tables)
        _outwait_readers(connection)
        if connection.run(_MAY_REWRITE_STATISTICS)[0][0]:
            tables.append(_STATISTICS)
        for table in tables:
            _rewrite(connection, table)


def beyond_reach(server: Server) -> list[str]:
    """Return the places where a deleted row may outlast a purge."""
    places = [
        "PostgreSQL's write-ahead log until it is overwritten, and its archive",
        "the server's replicas, its own backups and dumps, its log, and the disk blocks that it has released",
        "the backups in any other home that uses this database: run the same command there",
    ]
    with server.connection() as connection:
        if not connection.run(_MAY_REWRITE_STATISTICS)[0][0]:
            places.append("the planner's former samples, until the database's owner runs `VACUUM FULL pg_statistic`")
    return places


def _sample_again(connection: PostgresConnection, schema: str, tables: list[str]) -> None:
    """Renew the planner's statistics, which quote rows.

    ANALYZE leaves those of an empty table, which setting a column's type drops.
    """
    _run_patiently(connection, f"ANALYZE {', '.join(tables)}")
    for table, column, kind, is_text in connection.run(_SAMPLES_OF_EMPTY_TABLES, schema):
        collation = ' COLLATE "C"' if is_text else ""
        _run_patiently(connection, f"ALTER TABLE {table} ALTER {quoted(column)} TYPE {kind}{collation}")


def _run_patiently(connection: PostgresConnection, sql: str) -> None:
    """Run a statement that may take long, but not wait long, in a transaction of its own."""
    limits = f"SET LOCAL lock_timeout = '{_LOCK_PATIENCE}'; SET LOCAL statement_timeout = 0"
    connection.script(f"BEGIN; {limits}; {sql}; COMMIT")


def _outwait_readers(connection: PostgresConnection) -> None:
    """Wait until no transaction can still see the deleted rows."""
    ((mark,),) = connection.run("SELECT pg_current_xact_id()::xid::text")
    deadline = time.monotonic() + _READER_PATIENCE_SECONDS
    while holders := [holder for (holder,) in connection.run(_HOLDERS, mark)]:
        if time.monotonic() > deadline:
            raise Unavailable(
                f"Something is still reading an older state of {connection.name}: {', '.join(holders)}. "
                "Let it finish, or end it."
            )
        time.sleep(0.02)


def _rewrite(connection: PostgresConnection, table: str) -> None:
    """Rewrite a table, and check that its file has changed.

    PostgreSQL passes over another role's table with no more than a warning.
    """
    file = "SELECT pg_relation_filenode(to_regclass(?))"
    before = connection.run(file, table)
    if connection.is_pooled and table != _STATISTICS:
        # VACUUM runs in no transaction, so a pooler gives it no settings. This gives up on a long holder in its stead.
        _run_patiently(connection, f"LOCK TABLE {table}")
    connection.script(f"VACUUM FULL {table}")
    if connection.run(file, table) == before:
        raise Unavailable(f"This role may not rewrite {table} in {connection.name}. Connect as the table's owner.")
