"""The steps of coding sessions and the imported commits, read for many sources at once."""

from erstwhile.model.records import Passage
from erstwhile.model.time.dates import date_only_bound
from erstwhile.store.engine import Connection
from erstwhile.store.ledger import VERSIONED, VISIBLE, Selection, edge_for

_PASSAGES = VERSIONED[Passage]


class SessionQueries:
    """The queries behind a session's digest and the work of a period."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def landmarks(self, position: int, sources: list[str]) -> list[Passage]:
        """Return, in order, the sources' `files` and `commit` steps, and each speaker's last passage of each step."""
        sql = f"""
            SELECT {_PASSAGES.columns} FROM passages WHERE key IN (
                SELECT key FROM (
                    SELECT key, step, row_number() OVER (PARTITION BY record, step, speaker ORDER BY ordinal DESC) AS n
                    FROM passages WHERE record IN (?*) AND piece = 0 AND {VISIBLE}
                ) AS numbered WHERE n = 1 OR step IN ('files', 'commit')
                UNION SELECT key FROM passages WHERE record IN (?*) AND step = 'todo' AND piece > 0 AND {VISIBLE}
            ) ORDER BY record, ordinal
        """
        rows = self._connection.run(sql, sources, position, position, sources, position, position)
        return [_PASSAGES.decode(row) for row in rows]

    def active(self, position: int, selection: Selection, start: int, end: int) -> list[tuple[str, int]]:
        """Return each selected source that has a passage from `start` to before `end`, with the first one's time."""
        where, values = selection.where(position)
        sql = f"""
            SELECT record, min(at) FROM passages WHERE record IN (SELECT id FROM records WHERE {where})
            AND at >= {edge_for("at")} AND at < {edge_for("at")} AND {VISIBLE} GROUP BY record
        """
        edges = (date_only_bound(start), start, date_only_bound(end), end)
        return self._connection.run(sql, *values, *edges, position, position)

    def files_naming(self, position: int, selection: Selection, start: int, end: int, name: str) -> list[Passage]:
        """Return the selected sources' `files` steps from `start` to before `end` that may have a name in a path."""
        where, values = selection.where(position)
        sql = f"""
            SELECT {_PASSAGES.columns} FROM passages WHERE record IN (SELECT id FROM records WHERE {where})
            AND step = 'files' AND at >= ? AND at < ? AND lower(text) LIKE lower(?) AND {VISIBLE} ORDER BY at, key
        """
        rows = self._connection.run(sql, *values, start, end, f"%{name}%", position, position)
        return [_PASSAGES.decode(row) for row in rows]

    def failures_with(self, position: int, selection: Selection, word: str, *, limit: int) -> list[Passage]:
        """Return the selected sources' failed commands that have a word in their text, the latest first."""
        where, values = selection.where(position)
        sql = f"""
            SELECT {_PASSAGES.columns} FROM passages WHERE record IN (SELECT id FROM records WHERE {where})
            AND outcome = 'failed' AND text LIKE ? AND {VISIBLE} ORDER BY coalesce(at, 0) DESC, key DESC LIMIT ?
        """
        rows = self._connection.run(sql, *values, f"%{word}%", position, position, limit)
        return [_PASSAGES.decode(row) for row in rows]

    def commits(self, position: int, selection: Selection, start: int, end: int) -> list[Passage]:
        """Return the selected sources' `commit` steps from `start` to before `end`, the oldest first."""
        where, values = selection.where(position)
        sql = f"""
            SELECT {_PASSAGES.columns} FROM passages WHERE record IN (SELECT id FROM records WHERE {where})
            AND step = 'commit' AND piece = 0 AND at >= ? AND at < ? AND {VISIBLE} ORDER BY at, key
        """
        return [_PASSAGES.decode(row) for row in self._connection.run(sql, *values, start, end, position, position)]

    def project_names(self) -> list[str]:
        """Return the projects that have an active record."""
        is_active = "SELECT 1 FROM records WHERE project = used.project AND +until IS NULL AND +status = 'active'"
        used = "SELECT DISTINCT project FROM records"
        sql = f"SELECT project FROM ({used}) AS used WHERE EXISTS ({is_active}) ORDER BY 1"
        return [name for (name,) in self._connection.run(sql)]

    def projects(self) -> list[tuple[str, str, int, int, int]]:
        """Return each project with one record's id, its numbers of conversations and memories, and its newest time."""
        sql = """
            SELECT +project, min(id), count(CASE WHEN type = 'conversation' THEN 1 END),
                count(CASE WHEN kind IN ('claim', 'note') THEN 1 END), max(at)
            FROM records WHERE +until IS NULL AND +status = 'active' GROUP BY 1 ORDER BY 5 DESC, 1
        """
        return self._connection.run(sql)
