"""From messages to the claims that were made in their turns."""

from erstwhile.store.engine import Connection
from erstwhile.store.ledger import VISIBLE


class TieQueries:
    """The queries that lead from a passage to its turn, and from a change to its claims."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def turns_of(self, position: int, passages: list[str], answerers: list[str]) -> dict[str, str]:
        """Return for each passage the origin of the prompt that began its turn.

        `answerers` begin none, except by a plan that was sent as a prompt.
        """
        prompt = (
            "SELECT origin FROM passages WHERE record = asked.record AND ordinal <= asked.ordinal "
            f"AND {VISIBLE} AND (NOT (lower(speaker) IN (?*)) OR (step = 'plan' AND origin = turn)) "
            "ORDER BY ordinal DESC LIMIT 1"
        )
        sql = f"SELECT id, coalesce(({prompt}), '') FROM passages AS asked WHERE id IN (?*)"
        return dict(self._connection.run(sql, position, position, answerers, passages))

    def said_in(self, position: int, made: list[str]) -> list[tuple[str, str]]:
        """Return each change or accepted proposal with each record to which it added an assertion that still stands."""
        sql = f"""
            SELECT made.id, said.record FROM (
                SELECT id, position FROM changes WHERE id IN (?*)
                UNION ALL SELECT proposals.id, position FROM proposals JOIN changes ON changes.id = proposals.change
                WHERE proposals.id IN (?*)
                UNION ALL SELECT whole.id, position FROM proposals AS whole
                CROSS JOIN proposals AS part CROSS JOIN changes
                WHERE whole.id IN (?*) AND whole.state = 'split' AND part.change > ''
                AND substr(part.id, 1, 13) = whole.id || '.' AND changes.id = part.change
            ) AS made CROSS JOIN assertions AS said
            WHERE said.since = made.position AND said.stance = 'says'
            AND NOT EXISTS (SELECT 1 FROM assertions WHERE id = said.id AND +since < said.since)
            AND EXISTS (SELECT 1 FROM assertions WHERE id = said.id AND {VISIBLE})
            ORDER BY said.key
        """
        return self._connection.run(sql, made, made, made, position, position)
