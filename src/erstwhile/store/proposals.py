"""Proposals, which wait beside the ledger until one becomes a change."""

import json
from collections.abc import Iterable
from typing import Any

from erstwhile.model.records import Proposal
from erstwhile.store.engine import Connection
from erstwhile.store.ledger import Table, read_stamp

PROPOSALS = Table(
    "proposals",
    Proposal,
    steps=json.loads,
    diff=json.loads,
    pins=json.loads,
    alters=json.loads,
    altered=json.loads,
    untrusted=bool,
    code=read_stamp,
)
_WAITING = "state = 'pending' AND expires > ?"
OLDEST_FIRST = "at, substr(id, 1, 12), length(id), id"  # a proposal's parts by their numbers
_BATCH = "batch:"


class Proposals:
    """A space's proposals, as one transaction sees them."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def _select(self, rest: str, *values: Any) -> list[Proposal]:
        rows = self._connection.run(f"SELECT {PROPOSALS.columns} FROM proposals WHERE {rest}", *values)
        return [PROPOSALS.decode(row) for row in rows]

    def find(self, id: str) -> Proposal | None:
        """Return the proposal with this id, or the one that became the change with this id."""
        return next(iter(self._select("id = ? OR (change = ? AND change != '')", id, id)), None)

    def waiting(self, now: int, *, actor: str = "", limit: int = 2**31, offset: int = 0) -> list[Proposal]:
        """Return the proposals that wait, of one actor or of all, oldest first."""
        rest = f"{_WAITING} AND ? IN ('', actor) ORDER BY {OLDEST_FIRST} LIMIT ? OFFSET ?"
        return self._select(rest, now, actor, limit, offset)

    def parts_of(self, id: str) -> list[Proposal]:
        """Return the proposals that one was split into, in their order."""
        return self._select(f"substr(id, 1, 13) = ? ORDER BY {OLDEST_FIRST}", f"{id}.")

    def decided_in(self, batch: str) -> list[Proposal]:
        """Return the proposals whose decision was made in a batch, and still stands."""
        return self.with_key(_BATCH + batch)

    def latest(self, states: list[str], *, actor: str = "", limit: int = 2**31, offset: int = 0) -> list[Proposal]:
        """Return the proposals in these states, newest first."""
        rest = "state IN (?*) AND ? IN ('', actor) ORDER BY at DESC, id LIMIT ? OFFSET ?"
        return self._select(rest, states, actor, limit, offset)

    def count_waiting(self, now: int) -> dict[str, int]:
        """Return how many proposals of each actor wait."""
        sql = f"SELECT actor, count(*) FROM proposals WHERE {_WAITING} GROUP BY actor ORDER BY actor"
        return dict(self._connection.run(sql, now))

    def with_key(self, key: str) -> list[Proposal]:
        """Return the proposals that were filed under a key, oldest first."""
        return self._select("id IN (SELECT proposal FROM proposal_keys WHERE key = ?) ORDER BY at, id", key)

    def altering(self, then: int) -> dict[str, list[str]]:
        """Return, by record, the proposals that would alter it: those that still wait, and did at that time."""
        sql = f"SELECT id, altered FROM proposals WHERE {_WAITING} AND at <= ? ORDER BY at, id"
        found: dict[str, list[str]] = {}
        for id, altered in self._connection.run(sql, then, then):
            for record in json.loads(altered):
                found.setdefault(record, []).append(id)
        return found

    def add(self, proposal: Proposal, keys: Iterable[str]) -> None:
        """Add a proposal. Its keys are digests of the things that it asks for."""
        self._connection.run(PROPOSALS.insert, *PROPOSALS.encode(proposal))
        self.file_under(proposal.id, keys)

    def file_under(self, id: str, keys: Iterable[str]) -> None:
        """Give a proposal more keys, by which `with_key` finds it."""
        sql = "INSERT INTO proposal_keys VALUES (?, ?) ON CONFLICT DO NOTHING"
        self._connection.run_many(sql, ((key, id) for key in keys))

    def unfile(self, id: str) -> None:
        """Remove a proposal's keys, so that it no longer answers for what it asked."""
        self._connection.run("DELETE FROM proposal_keys WHERE proposal = ?", id)

    def join_batch(self, id: str, batch: str) -> None:
        """Note that a proposal was decided in a batch. A rejection makes no change that could say so."""
        self.file_under(id, [_BATCH + batch])

    def leave_batches(self, ids: list[str]) -> None:
        """Note that these proposals' decisions were taken back."""
        sql = "DELETE FROM proposal_keys WHERE proposal IN (?*) AND substr(key, 1, 6) = ?"
        self._connection.run(sql, ids, _BATCH)

    def update(self, proposal: Proposal) -> None:
        self._connection.run(f"{PROPOSALS.update} WHERE id = ?", *PROPOSALS.encode(proposal), proposal.id)
