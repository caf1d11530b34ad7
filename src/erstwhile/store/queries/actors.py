"""Who decided what, and what nobody has looked at yet."""

import json
from dataclasses import dataclass
from typing import Any

from erstwhile.model.records import Change
from erstwhile.model.time.dates import DAY
from erstwhile.store.engine import Connection
from erstwhile.store.ledger import CHANGES, VISIBLE
from erstwhile.store.queries.changes import ChangeQueries

_ORDERS = {
    "newest": "position DESC",
    "oldest": "position",
    "least_certain": "certainty IS NULL, certainty, position DESC",
}
_NOT_JUST_A_NAME = "(kind != 'entity' OR text != '')"


@dataclass(frozen=True, slots=True, kw_only=True)
class Sought:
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


def _wrote_what_is_now(authority: str, records: str = "") -> str:
    return " OR ".join(
        f"EXISTS (SELECT 1 FROM {table} AS written WHERE written.since = changes.position AND EXISTS "
        f"(SELECT 1 FROM {table} WHERE id = written.id AND {VISIBLE} AND authority = '{authority}' {more}))"
        for table, more in (("records", records), ("assertions", ""), ("links", ""))
    )


# Approval makes rows the owner's, so a change is approved once some of its rows are theirs and none is an agent's.
# A change that only gives verdicts needs none itself, or reviewing would never end.
_UNREVIEWED = (
    "authority = 'agent' AND (id IN (?*) OR NOT EXISTS "
    f"(SELECT 1 FROM marks WHERE kind = 'verdict' AND name = changes.id AND {VISIBLE})) "
    f"AND ({_wrote_what_is_now('agent', f'AND {_NOT_JUST_A_NAME}')} "
    f"OR NOT (verb = 'resolve' OR {_wrote_what_is_now('owner')}))"
)


class ActivityQueries:
    """Who made which changes and proposals, and what is still to be reviewed."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def changes(self, position: int, sought: Sought, *, order: str, page: range) -> list[Change]:
        given = {
            "position > ?": sought.after,
            "position <= ?": min(sought.upto, position),
            "id = ?": sought.id,
            "batch = ?": sought.batch,
            "position IN (?*)": sought.positions,
            "actor IN (?*)": sought.actors,
            "verb = ?": sought.verb,
        }
        tests = [test for test, value in given.items() if value is not None]
        values: list[Any] = [value for value in given.values() if value is not None]
        queries = ChangeQueries(self._connection)
        for wanted, sifted in ((sought.text, queries.changes_holding), (sought.world, queries.changes_within)):
            if wanted:
                test, more = sifted(position, wanted)
                tests, values = [*tests, test], [*values, *more]
        if sought.unreviewed:
            tests.append(_UNREVIEWED)
            values += [sought.self_judged or [], *[position] * _UNREVIEWED.count(VISIBLE) * 2]
        sql = f"SELECT {CHANGES.columns} FROM changes WHERE {' AND '.join(tests)} ORDER BY {_ORDERS[order]}"
        return [
            CHANGES.decode(row)
            for row in self._connection.run(f"{sql} LIMIT ? OFFSET ?", *values, len(page), page.start)
        ]

    def actors(self, position: int) -> list[str]:
        sql = "SELECT DISTINCT actor FROM changes WHERE position <= ? UNION SELECT actor FROM proposals ORDER BY 1"
        return [actor for (actor,) in self._connection.run(sql, position)]

    def activity(self, now: int) -> list[tuple[str, str, str, int, int]]:
        """For each actor and declared model: `changes` or a state of proposals, how many, and when the latest was
        made.
        """
        state = "CASE WHEN state != 'pending' THEN state WHEN expires > ? THEN 'waiting' ELSE 'lapsed' END"
        sql = (
            "SELECT actor, model, 'changes', count(*), max(at) FROM changes GROUP BY 1, 2 UNION ALL "
            f"SELECT actor, model, {state}, count(*), max(at) FROM proposals GROUP BY 1, 2, 3 ORDER BY 5 DESC, 1, 2, 3"
        )
        return self._connection.run(sql, now)

    def daily_changes(self, after: int) -> list[tuple[int, str, int, int]]:
        """For each day since 1970 and actor: how many changes after a position, and when the latest was made."""
        sql = "SELECT at / ?, actor, count(*), max(at) FROM changes WHERE position > ? GROUP BY 1, 2 ORDER BY 1, 2"
        return self._connection.run(sql, DAY, after)

    def census(self) -> dict[str, int]:
        """How many active records there are of each kind, and how many are `unreviewed`, in one pass."""
        tests = {kind: f"kind = '{kind}'" for kind in ("claim", "entity", "note", "source")}
        tests["unreviewed"] = f"authority = 'agent' AND {_NOT_JUST_A_NAME}"
        counts = ", ".join(f"count(*) FILTER (WHERE {test})" for test in tests.values())
        (row,) = self._connection.run(f"SELECT {counts} FROM records WHERE +until IS NULL AND +status = 'active'")
        return dict(zip(tests, row, strict=True))

    def verdicts_given(self, position: int) -> list[tuple[str, str, str, dict[str, str]]]:
        """The change, its actor, the verdict's authority, and the verdict."""
        sql = (
            "SELECT changes.id, actor, marks.authority, value FROM marks JOIN changes ON changes.id = name "
            f"WHERE kind = 'verdict' AND {VISIBLE} ORDER BY name, +key"
        )
        return [
            (id, by, how, json.loads(value)) for id, by, how, value in self._connection.run(sql, position, position)
        ]

    def waiting_proposals(self, now: int, actors: list[str] | None) -> list[str]:
        """Oldest first."""
        return self._ids("proposals", "state = 'pending' AND expires > ?", [now], "actor", actors, "at, id")

    def decided_proposals(self, now: int, actors: list[str] | None) -> list[str]:
        """Also those that lapsed. The latest decision first."""
        test, order = "(state != 'pending' OR expires <= ?)", "coalesce(decided_at, expires) DESC, id"
        return self._ids("proposals", test, [now], "actor", actors, order)

    def unreviewed_records(self, position: int, actors: list[str] | None) -> list[str]:
        """Newest first."""
        test = f"{VISIBLE} AND authority = 'agent' AND +status = 'active' AND {_NOT_JUST_A_NAME}"
        return self._ids("records", test, [position, position], "author", actors, "key DESC")

    def _ids(
        self, table: str, test: str, values: list[Any], who: str, actors: list[str] | None, order: str
    ) -> list[str]:
        if actors is not None:
            test, values = f"{test} AND {who} IN (?*)", [*values, actors]
        return [id for (id,) in self._connection.run(f"SELECT id FROM {table} WHERE {test} ORDER BY {order}", *values)]
