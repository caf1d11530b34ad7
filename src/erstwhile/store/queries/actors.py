"""Queries on who made which changes and proposals, and on what nobody has reviewed yet."""

import json
import sys
from dataclasses import dataclass

from erstwhile.model.records import Change
from erstwhile.model.time.dates import MINUTE
from erstwhile.store.engine import Connection
from erstwhile.store.ledger import CHANGES, VISIBLE
from erstwhile.store.proposals import OLDEST_FIRST
from erstwhile.store.queries.changes import ChangeQueries, Condition

_ORDERS = {
    "newest": "position DESC",
    "oldest": "position",
    "least_certain": "certainty IS NULL, certainty, position DESC",
}
_NOT_JUST_A_NAME = "(kind != 'entity' OR text != '')"


@dataclass(frozen=True, slots=True, kw_only=True)
class ChangeFilter:
    """Which changes a read is about. None doesn't narrow."""

    id: str | None = None
    batch: str | None = None
    positions: list[int] | None = None
    actors: list[str] | None = None
    verb: str | None = None
    text: str | None = None
    world: str | None = None
    after: int = 0
    upto: int = 2**31 - 1
    unreviewed: bool = False
    self_judged: list[str] | None = None  # changes whose verdicts don't count as a review


class ActivityQueries:
    """Who made which changes and proposals, and what is still to be reviewed."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def changes(self, position: int, wanted: ChangeFilter, *, order: str, page: range) -> list[Change]:
        """Return one page of the changes that pass a filter."""
        given = {
            "position > ?": wanted.after,
            "position <= ?": min(wanted.upto, position),
            "id = ?": wanted.id,
            "batch = ?": wanted.batch,
            "position IN (?*)": wanted.positions,
            "actor IN (?*)": wanted.actors,
            "verb = ?": wanted.verb,
        }
        conditions = [Condition(sql, [value]) for sql, value in given.items() if value is not None]
        queries = ChangeQueries(self._connection)
        if wanted.text:
            conditions.append(queries.changes_holding(position, wanted.text))
        if wanted.world:
            conditions.append(queries.changes_within(position, wanted.world))
        if wanted.unreviewed:
            conditions.append(_unreviewed(position, wanted.self_judged or []))

        where = " AND ".join(condition.sql for condition in conditions)
        values = [value for condition in conditions for value in condition.values]
        sql = f"SELECT {CHANGES.columns} FROM changes WHERE {where} ORDER BY {_ORDERS[order]} LIMIT ? OFFSET ?"
        return [CHANGES.decode(row) for row in self._connection.run(sql, *values, len(page), page.start)]

    def actors(self, position: int) -> list[str]:
        """Return everyone who has made a change or a proposal."""
        sql = "SELECT DISTINCT actor FROM changes WHERE position <= ? UNION SELECT actor FROM proposals ORDER BY 1"
        return [actor for (actor,) in self._connection.run(sql, position)]

    def activity(self, now: int) -> list[tuple[str, str, str, int, int]]:
        """Count what each actor made with each declared model.

        A row has the actor, the model, `changes` or a state of proposals, how many, and when the latest was made.
        """
        state = "CASE WHEN state != 'pending' THEN state WHEN expires > ? THEN 'waiting' ELSE 'lapsed' END"
        sql = (
            "SELECT actor, model, 'changes', count(*), max(at) FROM changes GROUP BY 1, 2 UNION ALL "
            f"SELECT actor, model, {state}, count(*), max(at) FROM proposals GROUP BY 1, 2, 3 ORDER BY 5 DESC, 1, 2, 3"
        )
        return self._connection.run(sql, now)

    def quarter_hours(self, after: int) -> list[tuple[str, int, int]]:
        """Count the changes after a position by quarters of an hour, of which every zone's days are made.

        A row has the actor, how many changes they made in one quarter, and the latest one's time.
        """
        sql = "SELECT actor, count(*), max(at) FROM changes WHERE position > ? GROUP BY at / ?, actor ORDER BY 3, 1"
        return self._connection.run(sql, after, 15 * MINUTE)

    def census(self) -> dict[str, int]:
        """Count the active records of each kind, and those that are `unreviewed`, in one pass."""
        tests = {kind: f"kind = '{kind}'" for kind in ("claim", "entity", "note", "source")}
        tests["unreviewed"] = f"authority = 'agent' AND {_NOT_JUST_A_NAME}"
        counts = ", ".join(f"count(*) FILTER (WHERE {test})" for test in tests.values())
        (row,) = self._connection.run(f"SELECT {counts} FROM records WHERE +until IS NULL AND +status = 'active'")
        return dict(zip(tests, row, strict=True))

    def verdicts_given(self, position: int) -> list[tuple[str, str, str, dict[str, str]]]:
        """Return each verdict on a change: the change's id, its actor, the verdict's authority, and the verdict."""
        sql = (
            "SELECT changes.id, actor, marks.authority, value FROM marks JOIN changes ON changes.id = name "
            f"WHERE kind = 'verdict' AND {VISIBLE} ORDER BY name, +key"
        )
        rows = self._connection.run(sql, position, position)
        return [(id, actor, authority, json.loads(value)) for id, actor, authority, value in rows]

    def waiting_proposals(self, now: int) -> dict[str, str]:
        """Return the ids of the proposals that wait, oldest first, each with its actor."""
        return self._proposals("state = 'pending' AND expires > ?", now, OLDEST_FIRST)

    def decided_proposals(self, now: int) -> dict[str, str]:
        """Return the ids of the proposals that were decided or have lapsed, the latest first, each with its actor."""
        test = "state != 'split' AND (state != 'pending' OR expires <= ?)"
        order = "coalesce(decided_at, expires) DESC, id"
        return self._proposals(test, now, order)

    def unreviewed_records(self, position: int, *, after: int = 0) -> dict[str, str]:
        """Return the ids of agents' active records written after a position, oldest first, each with its author."""
        test = f"since > ? AND {VISIBLE} AND authority = 'agent' AND +status = 'active' AND {_NOT_JUST_A_NAME}"
        rows = self._connection.run(
            f"SELECT id, author FROM records WHERE {test} ORDER BY since, key", after, position, position
        )
        return {id: sys.intern(author) for id, author in rows}

    def _proposals(self, test: str, now: int, order: str) -> dict[str, str]:
        return dict(self._connection.run(f"SELECT id, actor FROM proposals WHERE {test} ORDER BY {order}", now))


def _unreviewed(position: int, self_judged: list[str]) -> Condition:
    """Return the condition that a change is an agent's, and has been neither judged nor approved.

    Approval makes rows the owner's, so a change is approved once some of its rows are theirs and none is an agent's.
    A change that only gives verdicts needs none itself, or reviewing would never end.
    """
    has_verdict = f"EXISTS (SELECT 1 FROM marks WHERE kind = 'verdict' AND name = changes.id AND {VISIBLE})"
    has_agents_rows = _has_rows_of("agent", f"AND {_NOT_JUST_A_NAME}")
    has_owners_rows = _has_rows_of("owner")
    sql = (
        f"authority = 'agent' AND (id IN (?*) OR NOT {has_verdict}) "
        f"AND ({has_agents_rows} OR NOT (verb = 'resolve' OR {has_owners_rows}))"
    )
    positions = [position, position] * sql.count(VISIBLE)
    return Condition(sql, [self_judged, *positions])


def _has_rows_of(authority: str, test_on_records: str = "") -> str:
    """Return SQL that tells whether a change wrote a row that now has this authority."""
    return " OR ".join(
        f"EXISTS (SELECT 1 FROM {table} AS written WHERE written.since = changes.position AND EXISTS "
        f"(SELECT 1 FROM {table} WHERE id = written.id AND {VISIBLE} AND authority = '{authority}' {test}))"
        for table, test in (("records", test_on_records), ("assertions", ""), ("links", ""))
    )
