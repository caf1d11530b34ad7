"""The queries behind the checks of `reflect`. Each is bounded, and reads little besides ids."""

from collections.abc import Sequence
from typing import NamedTuple

from erstwhile.store.engine import Connection
from erstwhile.store.ledger import VISIBLE, Ledger

_ACTIVE_NOW = "+until IS NULL AND +status = 'active'"
_PAIRS = """
    SELECT theirs.record, ours.record, pair.closeness, (SELECT judged FROM sentences WHERE entry = pair.entry) FROM {}
    WHERE ours.key = pair.entry AND theirs.key = pair.other AND pair.other < pair.entry
    AND +ours.until IS NULL AND +theirs.until IS NULL AND {}
"""
_JUDGED_PAIRS = """
    SELECT theirs.record, ours.record FROM {}
    WHERE ours.key = pair.later AND theirs.key = pair.earlier AND +pair.label IN (?*)
    AND +ours.until IS NULL AND +theirs.until IS NULL AND +ours.passage = '' AND +theirs.passage = '' {}
"""


# When a passage arrived: the position and the ordinal of its first version. Edits around it don't move this.
Arrival = tuple[int, int]

# Commands and lists of files state nothing that a reader could remember.
_WORTH_READING = "step NOT IN ('command', 'files')"
_ACTIVE_AT_POSITION = f"+status = 'active' AND {VISIBLE}"
_UNREFERRED = (
    "NOT EXISTS (SELECT 1 FROM links WHERE target = records.id AND +until IS NULL AND +kind <> 'merged') "
    "AND NOT EXISTS (SELECT 1 FROM records AS c WHERE c.subject = records.id AND {live}) "
    "AND NOT EXISTS (SELECT 1 FROM records AS c WHERE c.object = records.id AND {live})"
).format(live="+c.until IS NULL AND +c.status IN ('active', 'merged')")
_UNCITED = (
    "NOT EXISTS (SELECT 1 FROM passages AS p WHERE p.record = records.id AND "
    "EXISTS (SELECT 1 FROM assertions AS a WHERE a.passage = p.id AND +a.until IS NULL))"
)


class SimilarPair(NamedTuple):
    """The ids of two similar claims, the one stored earlier first, and how close they are."""

    first: str
    second: str
    closeness: float
    is_judged: bool  # whether the pair judge has seen the second beside its nearest neighbours


class Candidates:
    """Where the checks on pairs look: in the space as it stands now, the most recently written first."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def similar_pairs(self, least: float, below: float, limit: int) -> list[SimilarPair]:
        """Return the pairs whose closeness lies in a half-open range."""
        tables = "lookalikes AS pair CROSS JOIN entries AS ours CROSS JOIN entries AS theirs"
        rest = "pair.closeness >= ? AND pair.closeness < ? ORDER BY pair.entry DESC, pair.other DESC LIMIT ?"
        return [SimilarPair(*row) for row in self._connection.run(_PAIRS.format(tables, rest), least, below, limit)]

    def similar_pairs_among(self, ids: Sequence[str]) -> list[SimilarPair]:
        """Return the pairs that these claims make with each other."""
        tables = "entries AS ours CROSS JOIN lookalikes AS pair CROSS JOIN entries AS theirs"
        sql = _PAIRS.format(tables, "ours.record IN (?*) AND theirs.record IN (?*) ORDER BY +pair.entry, +pair.other")
        return [SimilarPair(*row) for row in self._connection.run(sql, [*ids], [*ids])]

    def judged_pairs(self, labels: Sequence[str], limit: int) -> list[tuple[str, str]]:
        """Return the ids of the pairs of claims whose judgement has one of these labels."""
        tables = "judgements AS pair CROSS JOIN entries AS ours CROSS JOIN entries AS theirs"
        sql = _JUDGED_PAIRS.format(tables, "ORDER BY pair.later DESC, pair.earlier DESC LIMIT ?")
        return self._connection.run(sql, [*labels], limit)

    def judged_pairs_among(self, labels: Sequence[str], ids: Sequence[str]) -> list[tuple[str, str]]:
        """Return those of the judged pairs that these claims make with each other."""
        tables = "entries AS ours CROSS JOIN entries AS theirs CROSS JOIN judgements AS pair"
        sql = _JUDGED_PAIRS.format(tables, "AND ours.record IN (?*) AND theirs.record IN (?*)")
        return self._connection.run(sql, [*labels], [*ids], [*ids])

    def projects_ever_used(self) -> list[str]:
        """Return the projects of any version of any record, and those in which any change was made."""
        sql = "SELECT DISTINCT project FROM records UNION SELECT project FROM changes"
        return [name for (name,) in self._connection.run(sql)]

    def claims_said_in(self, position: int, projects: list[str], shared: str) -> list[str]:
        """Return the ids of these projects' active claims, and of the `shared` project's that were written in them.

        The most recently written comes first.
        """
        there = "since IN (SELECT position FROM changes WHERE project IN (?*))"
        sql = f"""
            SELECT id FROM records WHERE kind = 'claim' AND {_ACTIVE_AT_POSITION} AND key IN (
                SELECT key FROM records WHERE project IN (?*)
                UNION SELECT key FROM records WHERE +project = ? AND {there}
                UNION SELECT key FROM records WHERE +project = ? AND id IN (SELECT record FROM assertions WHERE {there})
            ) ORDER BY key DESC
        """
        found = self._connection.run(sql, position, position, projects, shared, projects, shared, projects)
        return [id for (id,) in found]

    def relations_ever_used(self) -> list[str]:
        """Return the relations of any version of any claim, so that an index alone answers."""
        return [name for (name,) in self._connection.run("SELECT DISTINCT relation FROM records WHERE subject > ''")]

    def relations(self, names: list[str], limit: int) -> list[tuple[str, str, int, str]]:
        """Return these relations in each world, with how many claims use one, and the id of the first."""
        used = f"""
            SELECT world, relation, count(*) AS uses, min(key) AS oldest, max(key) AS newest FROM records
            WHERE subject > '' AND relation IN (?*) AND {_ACTIVE_NOW} GROUP BY world, relation
        """
        sql = f"SELECT used.world, used.relation, uses, id FROM ({used}) AS used JOIN records ON key = oldest"
        return self._connection.run(f"{sql} ORDER BY newest DESC LIMIT ?", names, limit)

    def linked(self, kind: str, limit: int) -> list[str]:
        """Return the ids of the records from which a link of this kind leads."""
        sql = "SELECT source FROM links WHERE kind = ? AND +until IS NULL ORDER BY key DESC LIMIT ?"
        return [id for (id,) in self._connection.run(sql, kind, limit)]

    def with_other_values(self, relations: list[str], limit: int, *, elsewhere: bool = False) -> list[str]:
        """Return the ids of the claims of these relations whose subject may have another value.

        With `elsewhere`, only a value in another project counts.
        """
        is_other = "+project != own.project" if elsewhere else "id != own.id"
        sql = f"""
            SELECT id FROM records AS own WHERE subject > '' AND relation IN (?*) AND {_ACTIVE_NOW} AND (
                EXISTS (SELECT 1 FROM records WHERE subject = own.subject AND relation = own.relation AND {is_other})
                OR EXISTS (SELECT 1 FROM links WHERE source = own.subject AND kind = 'merged')
                OR EXISTS (SELECT 1 FROM links WHERE target = own.subject AND kind = 'merged')
            ) ORDER BY +key DESC LIMIT ?
        """
        return [id for (id,) in self._connection.run(sql, relations, limit)]

    def on_moving_premises(self, relations: list[str], limit: int) -> list[str]:
        """Return the ids of records with a premise that was reworded, put away or ended, or has such a relation."""
        sql = """
            SELECT link.source FROM links AS link CROSS JOIN records AS premise
            WHERE link.kind = 'premise' AND +link.until IS NULL AND premise.id = link.target AND +premise.until IS NULL
            AND (
                premise.status != 'active' OR premise.rev != link.target_rev OR premise.relation IN (?*)
                OR premise.type = 'event'
                OR EXISTS (SELECT 1 FROM assertions WHERE record = premise.id AND valid_until != '')
            ) GROUP BY link.source ORDER BY max(premise.key) DESC, link.source LIMIT ?
        """
        return [id for (id,) in self._connection.run(sql, relations, limit)]


class HousekeepingQueries:
    """The records and passages that may be idle, unconnected or unread."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def last_written(self, records: list[str]) -> dict[str, Arrival]:
        """Return for each record the latest that any of its passages can have arrived."""
        newest = f"SELECT max(key) FROM passages WHERE record IN (?*) AND {_WORTH_READING} GROUP BY record"
        found = self._connection.run(f"SELECT record, since, ordinal FROM passages WHERE key IN ({newest})", records)
        return {record: (since, ordinal) for record, since, ordinal in found}

    def arrivals(self, position: int, record: str, after: Arrival, limit: int) -> list[tuple[str, Arrival]]:
        """Return the ids of the passages that arrived later and still stand, in order of arrival."""
        sql = (
            "SELECT id, since, ordinal FROM passages AS p WHERE key IN (SELECT key FROM passages WHERE record = ?) "
            f"AND (+since, +ordinal) > (?, ?) AND +since <= ? AND {_WORTH_READING} "
            "AND key = (SELECT min(key) FROM passages WHERE id = p.id) "
            f"AND EXISTS (SELECT 1 FROM passages WHERE id = p.id AND {VISIBLE}) ORDER BY key LIMIT ?"
        )
        found = self._connection.run(sql, record, *after, position, position, position, limit)
        return [(id, (since, ordinal)) for id, since, ordinal in found]

    def idle_ids(self, position: int, before: int, among: list[str], limit: int) -> list[str]:
        """Return the claims and agents' notes that nothing spares and nobody has used since a time, oldest first."""
        only, values = _among(among)
        sql = (
            f"SELECT id FROM records WHERE {only}+since <= ? AND {_ACTIVE_AT_POSITION} AND pinned = 0 "
            "AND coalesce(importance, 0) <= 0.5 AND (kind = 'claim' OR (kind = 'note' AND authority = 'agent')) "
            "AND NOT EXISTS (SELECT 1 FROM usage WHERE usage.id = records.id AND last_at > ?) "
            f"AND {_UNREFERRED} AND {_UNCITED} ORDER BY key LIMIT ?"
        )
        last_position = Ledger(self._connection).position_at(before)
        found = self._connection.run(sql, *values, last_position, position, position, before, limit)
        return [id for (id,) in found]

    def unconnected(self, ids: list[str]) -> set[str]:
        """Return those of the ids that no claim names, and that no link leads to or from."""
        linked = "SELECT 1 FROM links WHERE (source = records.id OR target = records.id) AND +until IS NULL"
        sql = f"SELECT id FROM records WHERE id IN (?*) AND {_UNREFERRED} AND NOT EXISTS ({linked})"
        return {id for (id,) in self._connection.run(sql, ids)}


def _among(ids: list[str]) -> tuple[str, list[list[str]]]:
    """Return the start of a WHERE clause that keeps only these ids, and its values. No ids keep everything."""
    if not ids:
        return "", []
    return "id IN (?*) AND ", [ids]
