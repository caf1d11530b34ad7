"""The index's tables for claims' sentences, and for the pairs of them that look alike."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from erstwhile.store.engine import Connection, next_key
from erstwhile.store.ledger import VISIBLE

_STANDS = "{0}.since <= ? AND (+{1}.until IS NULL OR +{1}.until > ?)"


class Sentence(NamedTuple):
    entry: int
    world: int
    project: int
    text: str


class SimilarPair(NamedTuple):
    record: str
    text: str
    closeness: float
    said: tuple[int, int]  # the time and ordinal of its own last saying
    was_merged: bool  # ever, either way, so that other sayings may count for it


class SimilarPairs:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def add_sentences(self, position: int, sentences: Sequence[Sentence], terms: Iterable[tuple[int, int]]) -> None:
        """`terms` are pairs of a term and an entry."""
        rows = ((one.entry, position, one.world, one.project) for one in sentences)
        self._connection.run_many("INSERT INTO sentences VALUES (?, ?, ?, ?)", rows)
        self._connection.run_many("INSERT INTO sentence_terms VALUES (?, ?)", terms)

    def sentences(self, entries: list[int]) -> list[Sentence]:
        """Those of the entries that are sentences."""
        sql = "SELECT entry, world, project, text FROM sentences JOIN entries ON key = entry WHERE entry IN (?*)"
        return [Sentence(*row) for row in self._connection.run(f"{sql} ORDER BY entry", entries)]

    def with_terms(self, terms: list[int], below: int, limit: int) -> dict[int, list[int]]:
        """The newest entries of each."""
        few = "SELECT term, entry FROM sentence_terms WHERE term = ? AND entry < ? ORDER BY entry DESC LIMIT ?"
        sql = " UNION ALL ".join([f"SELECT term, entry FROM ({few}) AS few"] * len(terms))
        found: dict[int, list[int]] = {term: [] for term in terms}
        for term, entry in (
            self._connection.run(sql, *(v for one in terms for v in (one, below, limit))) if terms else ()
        ):
            found[term].append(entry)
        return found

    def frequencies(self, terms: list[int], at_most: int) -> dict[int, int]:
        few = "SELECT 1 FROM sentence_terms WHERE term = asked LIMIT ?"
        sql = f"WITH terms (asked) AS (?*) SELECT asked, (SELECT count(*) FROM ({few}) AS few) FROM terms"
        return dict(self._connection.run(sql, terms, at_most))

    def add_sketches(self, sketches: Iterable[bytes]) -> None:
        self._connection.run_many(
            "INSERT INTO sentence_sketches VALUES (?, ?)", enumerate(sketches, self.sketched() + 1)
        )

    def sketched(self) -> int:
        return next_key(self._connection, "sentence_sketches") - 1

    def sketches_after(self, key: int) -> bytes:
        return self._connection.joined("SELECT sketch AS item FROM sentence_sketches WHERE key > ? ORDER BY key", key)

    def add_pairs(self, pairs: Iterable[tuple[int, int, float]]) -> None:
        both = (row for a, b, closeness in pairs for row in ((a, b, closeness), (b, a, closeness)))
        self._connection.run_many("INSERT INTO lookalikes VALUES (?, ?, ?) ON CONFLICT DO NOTHING", both)

    def drop_comparable_pairs(self, entries: list[int]) -> None:
        """Those between these entries and any other that has a vector."""
        embedded = "EXISTS (SELECT 1 FROM vectors WHERE vectors.entry = other)"
        sql = f"DELETE FROM lookalikes WHERE entry IN (?*) AND {embedded} RETURNING other, entry"
        mirrored = self._connection.run(sql, entries)
        self._connection.run_many("DELETE FROM lookalikes WHERE entry = ? AND other = ?", mirrored)

    def of(self, records: list[str], position: int, limit: int) -> dict[str, list[SimilarPair]]:
        """For each record, those whose sentence, as worded at a position, looks like its own, the closest first."""
        saying = (
            f"FROM assertions WHERE record = near.record AND stance = 'says' AND {VISIBLE} "
            "ORDER BY said_at DESC, ordinal DESC LIMIT 1"
        )
        sql = f"""
            SELECT asked, record, text, closeness,
            coalesce((SELECT said_at {saying}), 0), coalesce((SELECT ordinal {saying}), 0),
            EXISTS (SELECT 1 FROM links WHERE source = near.record AND +kind = 'merged')
            OR EXISTS (SELECT 1 FROM links WHERE target = near.record AND kind = 'merged')
            FROM (
                SELECT ours.record AS asked, theirs.record, theirs.text, pair.closeness, pair.other,
                row_number() OVER (PARTITION BY ours.record ORDER BY pair.closeness DESC, pair.other DESC) AS place
                FROM entries AS ours
                CROSS JOIN sentences AS our CROSS JOIN lookalikes AS pair
                CROSS JOIN sentences AS their CROSS JOIN entries AS theirs
                WHERE ours.record IN (?*) AND our.entry = ours.key AND pair.entry = our.entry
                AND their.entry = pair.other AND theirs.key = their.entry
                AND {_STANDS.format("our", "ours")} AND {_STANDS.format("their", "theirs")}
            ) AS near WHERE place <= ? ORDER BY closeness DESC, other DESC
        """
        rows = self._connection.run(sql, *[position] * 4, records, *[position] * 4, limit)
        found: dict[str, list[SimilarPair]] = {id: [] for id in records}
        for asked, id, text, closeness, at, ordinal, merged in rows:
            found[asked].append(SimilarPair(id, text, closeness, (at, ordinal), bool(merged)))
        return found
