"""The short lists that a project's brief chooses from. The database sorts, so that few rows are decoded."""

from collections.abc import Sequence

from erstwhile.model.records import Passage, Record
from erstwhile.store.engine import Connection
from erstwhile.store.ledger import RECORDS, VERSIONED, VISIBLE, Selection

_WEIGHTY = "pinned DESC, authority = 'owner' DESC, coalesce(importance, 0.5) DESC"
_BACKED = (
    "fields != '{}' OR EXISTS (SELECT 1 FROM usage WHERE usage.id = records.id AND helped > 0) OR "
    f"(SELECT count(*) FROM assertions WHERE record = records.id AND stance IN ('says', 'confirms') AND {VISIBLE}) > 1"
)


class BriefQueries:
    """The short lists that a brief chooses from."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def foremost(self, position: int, selection: Selection, *, other_than: list[str], limit: int) -> list[Record]:
        """Return the pinned, then the owner's, then the important, then the newest, but no type in `other_than`."""
        return self._first(position, selection, other_than, f"{_WEIGHTY}, key DESC", limit)

    def best_backed(self, position: int, selection: Selection, *, limit: int) -> list[Record]:
        """Return records as `foremost` does, but with those that are `backed` before the newest."""
        order = f"{_WEIGHTY}, ({_BACKED}) DESC, key DESC"
        return self._first(position, selection, [], order, position, position, limit)

    def backed(self, position: int, ids: list[str]) -> set[str]:
        """Return the ids of the records that have fields such as reasons, were said again, or have helped."""
        sql = f"SELECT id FROM records WHERE id IN (?*) AND {VISIBLE} AND ({_BACKED})"
        return {id for (id,) in self._connection.run(sql, ids, *[position] * 4)}

    def newest(self, position: int, selection: Selection, *, other_than: list[str], limit: int) -> list[Record]:
        return self._first(position, selection, other_than, "key DESC", limit)

    def last_spoken_in(self, position: int, selection: Selection, *, limit: int) -> list[Record]:
        """Return sources by the time of their last passage, the latest first."""
        where, values = selection.where(position)
        last = f"SELECT at FROM passages WHERE record = records.id AND {VISIBLE} ORDER BY ordinal DESC LIMIT 1"
        sql = f"SELECT key FROM records WHERE {where} ORDER BY coalesce(({last}), at) DESC, key DESC LIMIT ?"
        return self._records(sql, *values, position, position, limit)

    def last_messages(self, position: int, source: str, *, limit: int) -> list[Passage]:
        """Return the opening passage of each of a source's last messages, the latest first."""
        return self._passages(position, [source], "piece = 0 AND step = '' ORDER BY ordinal DESC LIMIT ?", limit)

    def latest_steps(self, position: int, sources: list[str], step: str, *, after: int, limit: int) -> list[Passage]:
        """Return the sources' steps of one kind since a time, the latest first."""
        rest = "step = ? AND at > ? ORDER BY at DESC, key DESC LIMIT ?"
        return self._passages(position, sources, rest, step, after, limit)

    def unfinished_lists(self, position: int, sources: list[str], *, limit: int) -> list[Passage]:
        """Return each source's last to-do list if it has an unchecked entry, the latest first."""
        later = "SELECT 1 FROM passages AS later WHERE later.record = passages.record AND ordinal > passages.ordinal"
        rest = (
            f"step = 'todo' AND text LIKE ? AND NOT EXISTS ({later} AND step = 'todo' AND piece = 0 AND {VISIBLE}) "
            "ORDER BY coalesce(at, 0) DESC, key LIMIT ?"
        )
        return self._passages(position, sources, rest, "%- [ ] %", position, position, limit)

    def said_with_any(
        self, position: int, sources: list[str], speakers: Sequence[str], words: Sequence[str], *, limit: int
    ) -> list[Passage]:
        """Return these speakers' passages that contain one of the lower-case words, the latest first."""
        has_any = " OR ".join("lower(text) LIKE ?" for _ in words)
        rest = f"lower(speaker) IN (?*) AND ({has_any}) ORDER BY coalesce(at, 0) DESC, key DESC LIMIT ?"
        return self._passages(position, sources, rest, list(speakers), *[f"%{word}%" for word in words], limit)

    def opening_with_any(
        self, position: int, selection: Selection, words: Sequence[str], *, limit: int
    ) -> list[Record]:
        """Return the records whose opening contains one of the lower-case words, in the order of `foremost`."""
        where, values = selection.where(position)
        has_any = " OR ".join("lower(substr(text, 1, 300)) LIKE ?" for _ in words)
        sql = f"SELECT key FROM records WHERE {where} AND ({has_any}) ORDER BY {_WEIGHTY}, key DESC LIMIT ?"
        return self._records(sql, *values, *[f"%{word}%" for word in words], limit)

    def naming_any(self, position: int, selection: Selection, words: Sequence[str], *, limit: int) -> list[Record]:
        """Return the records that may have one of the words in their title or text, in the order of `foremost`."""
        where, values = selection.where(position)
        has_any = " OR ".join("lower(title || ' ' || text) LIKE lower(?)" for _ in words)
        sql = f"SELECT key FROM records WHERE {where} AND ({has_any}) ORDER BY {_WEIGHTY}, key DESC LIMIT ?"
        return self._records(sql, *values, *[f"%{word}%" for word in words], limit)

    def cited_paths(
        self, position: int, selection: Selection, words: Sequence[str], *, limit: int
    ) -> list[tuple[str, str]]:
        """Return the selected records' ids, with each path in their evidence that may have one of the words."""
        where, values = selection.where(position)
        has_any = " OR ".join("lower(path) LIKE lower(?)" for _ in words)
        sql = (
            f"SELECT record, path FROM assertions WHERE path != '' AND ({has_any}) AND stance IN ('says', 'confirms') "
            f"AND {VISIBLE} AND EXISTS (SELECT 1 FROM records WHERE id = assertions.record AND {where}) "
            "ORDER BY key DESC LIMIT ?"
        )
        return self._connection.run(sql, *[f"%{word}%" for word in words], position, position, *values, limit)

    def lately_asserted(self, position: int, selection: Selection, *, after: int, limit: int) -> list[str]:
        """Return the ids of records with an assertion since `after` that may have ended something, latest first."""
        where, values = selection.where(position)
        sql = (
            f"SELECT record FROM assertions WHERE since > ? AND {VISIBLE} AND EXISTS (SELECT 1 FROM records "
            f"WHERE id = assertions.record AND {where} AND (stance = 'ends' OR relation != '')) "
            "ORDER BY since DESC, key DESC LIMIT ?"
        )
        return list(dict.fromkeys(id for (id,) in self._connection.run(sql, after, position, position, *values, limit)))

    def entry_keys(self, record: str, passage: str) -> list[int]:
        """Return the keys of the index entries of one passage, or the latest of a whole record."""
        sql = "SELECT key FROM entries WHERE record = ? AND ? IN ('', passage) ORDER BY key DESC LIMIT 50"
        return [key for (key,) in self._connection.run(sql, record, passage)]

    def _passages(self, position: int, sources: list[str], rest: str, *values: object) -> list[Passage]:
        """Return the sources' passages under the further conditions and the order in `rest`."""
        table = VERSIONED[Passage]
        sql = f"SELECT {table.columns} FROM passages WHERE record IN (?*) AND {VISIBLE} AND {rest}"
        return [table.decode(row) for row in self._connection.run(sql, sources, position, position, *values)]

    def _records(self, keys: str, *values: object) -> list[Record]:
        """Return the records whose keys the query `keys` selects, in its order."""
        order = [key for (key,) in self._connection.run(keys, *values)]
        found = self._connection.run(f"SELECT key, {RECORDS.columns} FROM records WHERE key IN (?*)", order)
        by_key = {key: RECORDS.decode(row) for key, *row in found}
        return [by_key[key] for key in order]

    def _first(
        self, position: int, selection: Selection, other_than: list[str], order: str, *more: int
    ) -> list[Record]:
        where, values = selection.where(position)
        where += " AND type != ?" * len(other_than)
        sql = f"SELECT key FROM records WHERE {where} ORDER BY {order} LIMIT ?"
        return self._records(sql, *values, *other_than, *more)
