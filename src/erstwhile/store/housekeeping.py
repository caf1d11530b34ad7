"""What the housekeeping checks ask of the ledger. Each reads only ids, so that a large space costs one pass."""

from erstwhile.store.ledger import VISIBLE, Ledger

# When a passage arrived: the position and the ordinal of its first version. Edits around it don't move this.
Arrival = tuple[int, int]

_ACTIVE = f"+status = 'active' AND {VISIBLE}"
_UNREFERRED = (
    "NOT EXISTS (SELECT 1 FROM links WHERE target = records.id AND +until IS NULL AND +kind <> 'merged') "
    "AND NOT EXISTS (SELECT 1 FROM records AS c WHERE c.subject = records.id AND {live}) "
    "AND NOT EXISTS (SELECT 1 FROM records AS c WHERE c.object = records.id AND {live})"
).format(live="+c.until IS NULL AND +c.status IN ('active', 'merged')")
_UNCITED = (
    "NOT EXISTS (SELECT 1 FROM passages AS p WHERE p.record = records.id AND "
    "EXISTS (SELECT 1 FROM assertions AS a WHERE a.passage = p.id AND +a.until IS NULL))"
)


def _among(ids: list[str]) -> tuple[str, list[list[str]]]:
    return ("id IN (?*) AND ", [ids]) if ids else ("", [])


def active_ids(ledger: Ledger, position: int, kind: str, among: list[str], limit: int) -> list[str]:
    """The most recently written first."""
    only, values = _among(among)
    sql = f"SELECT id FROM records WHERE {only}kind = ? AND {_ACTIVE} ORDER BY key DESC LIMIT ?"
    return [id for (id,) in ledger.connection.run(sql, *values, kind, position, position, limit)]


def last_written(ledger: Ledger, records: list[str]) -> dict[str, Arrival]:
    """No passage of these records arrived later."""
    newest = "SELECT max(key) FROM passages WHERE record IN (?*) GROUP BY record"
    found = ledger.connection.run(f"SELECT record, since, ordinal FROM passages WHERE key IN ({newest})", records)
    return {record: (since, ordinal) for record, since, ordinal in found}


def arrivals(ledger: Ledger, position: int, record: str, after: Arrival, limit: int) -> list[tuple[str, Arrival]]:
    """The ids of the passages that arrived later and still stand, in order of arrival."""
    sql = (
        "SELECT id, since, ordinal FROM passages AS p WHERE key IN (SELECT key FROM passages WHERE record = ?) "
        "AND (+since, +ordinal) > (?, ?) AND +since <= ? "
        "AND key = (SELECT min(key) FROM passages WHERE id = p.id) "
        f"AND EXISTS (SELECT 1 FROM passages WHERE id = p.id AND {VISIBLE}) ORDER BY key LIMIT ?"
    )
    found = ledger.connection.run(sql, record, *after, position, position, position, limit)
    return [(id, (since, ordinal)) for id, since, ordinal in found]


def idle_ids(ledger: Ledger, position: int, before: int, among: list[str], limit: int) -> list[str]:
    """Claims, and agents' notes, that nothing spares and nobody has touched since a time. The oldest first."""
    only, values = _among(among)
    sql = (
        f"SELECT id FROM records WHERE {only}+since <= ? AND {_ACTIVE} AND pinned = 0 "
        "AND coalesce(importance, 0) <= 0.5 AND (kind = 'claim' OR (kind = 'note' AND authority = 'agent')) "
        "AND NOT EXISTS (SELECT 1 FROM usage WHERE usage.id = records.id AND last_at > ?) "
        f"AND {_UNREFERRED} AND {_UNCITED} ORDER BY key LIMIT ?"
    )
    found = ledger.connection.run(sql, *values, ledger.position_at(before), position, position, before, limit)
    return [id for (id,) in found]


def unconnected(ledger: Ledger, ids: list[str]) -> set[str]:
    """Those that no claim names, and that no link leads to or from."""
    linked = "SELECT 1 FROM links WHERE (source = records.id OR target = records.id) AND +until IS NULL"
    sql = f"SELECT id FROM records WHERE id IN (?*) AND {_UNREFERRED} AND NOT EXISTS ({linked})"
    return {id for (id,) in ledger.connection.run(sql, ids)}
