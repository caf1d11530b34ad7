"""The traces of recent calls. They live outside the ledger, and no export or backup holds them."""

import json
from collections.abc import Iterable
from dataclasses import astuple

from erstwhile.model.traces import Timing, Trace
from erstwhile.store.engine import Connection
from erstwhile.store.ledger import Table

_TRACES = Table(
    "traces",
    Trace,
    failed=bool,
    arguments=json.loads,
    omitted=lambda text: tuple(json.loads(text)),
    ids=lambda text: tuple(json.loads(text)),
    stages=lambda text: tuple(Timing(*values) for values in json.loads(text)),
)
_NEWEST = "FROM traces WHERE expires > ? AND at > ? ORDER BY at DESC, id LIMIT ?"


class Traces:
    """The traces that are still kept: the newest `keep` that were made after `since` and have not expired."""

    def __init__(self, connection: Connection, *, now: int, since: int, keep: int) -> None:
        self._connection = connection
        self._bounds = (now, since, keep)

    def newest(self) -> list[Trace]:
        rows = self._connection.run(f"SELECT {_TRACES.columns} {_NEWEST}", *self._bounds)
        return [_TRACES.decode(row) for row in rows]

    def ids(self) -> list[str]:
        return [id for (id,) in self._connection.run(f"SELECT id {_NEWEST}", *self._bounds)]

    def find(self, id: str) -> Trace | None:
        sql = f"SELECT {_TRACES.columns} FROM traces WHERE id = ? AND id IN (SELECT id {_NEWEST})"
        rows = self._connection.run(sql, id, *self._bounds)
        return _TRACES.decode(rows[0]) if rows else None

    def add(self, traces: Iterable[Trace]) -> None:
        rows = (_TRACES.encode(trace, stages=[astuple(timing) for timing in trace.stages]) for trace in traces)
        self._connection.run_many(_TRACES.insert, rows)

    def has_lapsed(self) -> bool:
        """Tell whether the table holds any trace that is no longer kept."""
        sql = f"SELECT 1 FROM traces WHERE id NOT IN (SELECT id {_NEWEST}) LIMIT 1"
        return bool(self._connection.run(sql, *self._bounds))

    def drop_lapsed(self) -> None:
        self._connection.run(f"DELETE FROM traces WHERE id NOT IN (SELECT id {_NEWEST})", *self._bounds)


def records_of(connection: Connection, ids: list[str]) -> dict[str, str]:
    """Return the record of each id that is a record's or a passage's. Others, such as a change's, are left out."""
    sql = "SELECT id, id FROM records WHERE id IN (?*) UNION SELECT id, record FROM passages WHERE id IN (?*)"
    return dict(connection.run(sql, ids, ids))


def clear(connection: Connection, now: int) -> None:
    """Delete every trace, and note when, so that a process which holds an earlier one doesn't write it afterwards."""
    connection.run("DELETE FROM traces")
    connection.run("DELETE FROM traces_cleared")
    connection.run("INSERT INTO traces_cleared VALUES (?)", now)


def cleared_at(connection: Connection) -> int:
    return int(connection.run("SELECT coalesce(max(at), 0) FROM traces_cleared")[0][0])
