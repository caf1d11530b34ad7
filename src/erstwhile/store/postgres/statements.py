"""Sends statements through libpq itself, and keeps the plans of those that recur.

The driver's cursors take more time than most look-ups do, and give up Python's lock several times for each. Here a
statement is one blocking call. The driver still converts the values.
"""

import time
from collections.abc import Sequence
from typing import Any

import psycopg
from psycopg.adapt import PyFormat, Transformer
from psycopg.errors import error_from_result
from psycopg.pq import ExecStatus, Format
from psycopg.pq.abc import PGresult

_MOST_KEPT = 300
_PLAN_SECONDS = 5
_SUCCEEDED = (ExecStatus.TUPLES_OK, ExecStatus.COMMAND_OK, ExecStatus.EMPTY_QUERY)

Rows = list[tuple[Any, ...]]
_Signature = tuple[str, tuple[int, ...] | None]  # a statement, and the types of its values


class Statements:
    """Runs statements on one connection. Failures are the driver's errors."""

    def __init__(self, raw: psycopg.Connection[Any]) -> None:
        self._wire = raw.pgconn
        self._values = Transformer(raw)
        self._names: dict[_Signature, bytes] = {}
        self._seen_once: set[_Signature] = set()
        self._planned_at = time.monotonic()

    def script(self, sql: str) -> None:
        """Run statements that have no values."""
        self._checked(self._wire.exec_(sql.encode()))

    def run(self, sql: str, values: Sequence[Any], *, keep_plan: bool) -> Rows:
        """Run one statement, and return its rows."""
        sent: Any = self._values.dump_sequence(values, [PyFormat.AUTO] * len(values))
        types = self._values.types
        formats = self._values.formats
        name = self._name((sql, types)) if keep_plan else None
        if name:
            result = self._wire.exec_prepared(name, sent, formats, Format.BINARY)
        else:
            result = self._wire.exec_params(sql.encode(), sent, types, formats, Format.BINARY)
        return self._rows(self._checked(result))

    def forget(self) -> None:
        """Drop the prepared statements."""
        if self._names:
            self.script("DEALLOCATE ALL")
        self._names.clear()

    def _name(self, signature: _Signature) -> bytes | None:
        """Return a statement's name, from its second use on.

        Planning takes longer than most look-ups, so plans are kept: but briefly, since tables outgrow them.
        """
        name = self._names.get(signature)
        if name is None:
            return self._prepared(signature)
        if time.monotonic() > self._planned_at + _PLAN_SECONDS:
            self.script("DISCARD PLANS")
            self._planned_at = time.monotonic()
        return name

    def _prepared(self, signature: _Signature) -> bytes | None:
        if signature not in self._seen_once:
            if len(self._seen_once) >= _MOST_KEPT:
                self._seen_once.clear()
            self._seen_once.add(signature)
            return None
        if len(self._names) >= _MOST_KEPT:
            self.forget()
        sql, types = signature
        name = b"erstwhile_%d" % len(self._names)
        self._checked(self._wire.prepare(name, sql.encode(), types))
        self._names[signature] = name
        return name

    def _rows(self, result: PGresult) -> Rows:
        count = result.ntuples
        if not count:
            return []
        self._values.set_pgresult(result, format=Format.BINARY)
        try:
            return self._values.load_rows(0, count, tuple)
        finally:
            self._values.set_pgresult(None)

    def _checked(self, result: PGresult) -> PGresult:
        if result.status not in _SUCCEEDED:
            raise error_from_result(result)
        return result
