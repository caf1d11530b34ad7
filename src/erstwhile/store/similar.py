"""The index's tables for claims' sentences, and for the pairs of them that are similar."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from erstwhile.model.judgements import Judgement
from erstwhile.store.engine import IN_ANY_TEXTS, Connection
from erstwhile.store.ledger import VISIBLE

# The closeness of a pair that is not close, and counts only if the pair judge finds something in it.
LOOSE = 0.0

_STANDS = "{0}.since <= ? AND (+{1}.until IS NULL OR +{1}.until > ?)"
# Our sentence has a pair of which the pair judge said anything but `both`, or which it has yet to see.
_IS_IN_QUESTION = """(
    our.judged = 0
    OR EXISTS (SELECT 1 FROM judgements WHERE later = our.entry AND label <> 'both')
    OR EXISTS (SELECT 1 FROM judgements WHERE earlier = our.entry AND label <> 'both')
    OR EXISTS (SELECT 1 FROM sentences WHERE judged = 0) AND EXISTS (
        SELECT 1 FROM lookalikes AS link CROSS JOIN sentences AS unseen
        WHERE link.entry = our.entry AND unseen.entry = link.other AND +unseen.judged = 0
    )
)"""
_IS_JUDGED_OR_WAITING = "(back.label IS NOT NULL OR forth.label IS NOT NULL OR ours_judged = 0 OR theirs_judged = 0)"


class Sentence(NamedTuple):
    """The index entry that holds a claim's own sentence. Its world and project are hashes."""

    entry: int
    world: int
    project: int
    text: str


class SimilarPair(NamedTuple):
    """The other claim of a pair, how close it is, and what the pair judge said in either order."""

    record: str
    our_entry: int
    entry: int
    closeness: float
    said: tuple[int, int]  # the time and ordinal of its own last assertion
    was_merged: bool  # ever, either way, so that other assertions may count for it
    is_ours_judged: bool  # the pair judge, or for now its screen, is done with our sentence
    is_judged: bool
    as_earlier: Judgement | None
    as_later: Judgement | None


class SimilarPairs:
    """Sentences, their terms and sketches, and the pairs among them."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def add_sentences(self, position: int, sentences: Sequence[Sentence], terms: Iterable[tuple[int, int]]) -> None:
        """Add sentences and their `terms`, which are pairs of a term and an entry."""
        rows = ((sentence.entry, position, sentence.world, sentence.project) for sentence in sentences)
        self._connection.run_many("INSERT INTO sentences VALUES (?, ?, ?, ?, 0)", rows)
        self._connection.run_many("INSERT INTO sentence_terms VALUES (?, ?)", terms)

    def sentences(self, entries: list[int]) -> list[Sentence]:
        """Return those of the entries that are sentences."""
        if not entries:
            return []
        sql = "SELECT entry, world, project, text FROM sentences JOIN entries ON key = entry WHERE entry IN (?*)"
        return [Sentence(*row) for row in self._connection.run(f"{sql} ORDER BY entry", entries)]

    def with_terms(self, terms: list[int], below: int, limit: int) -> dict[int, list[int]]:
        """Return the newest entries that have each term."""
        found: dict[int, list[int]] = {term: [] for term in terms}
        if not terms:
            return found
        newest = "SELECT term, entry FROM sentence_terms WHERE term = ? AND entry < ? ORDER BY entry DESC LIMIT ?"
        sql = " UNION ALL ".join([f"SELECT term, entry FROM ({newest}) AS few"] * len(terms))
        values = [value for term in terms for value in (term, below, limit)]
        for term, entry in self._connection.run(sql, *values):
            found[term].append(entry)
        return found

    def frequencies(self, terms: list[int], at_most: int) -> dict[int, int]:
        """Return how many sentences have each term, counting up to `at_most`."""
        few = "SELECT 1 FROM sentence_terms WHERE term = asked LIMIT ?"
        sql = f"WITH terms (asked) AS (?*) SELECT asked, (SELECT count(*) FROM ({few}) AS few) FROM terms"
        return dict(self._connection.run(sql, terms, at_most))

    def add_sketches(self, sketches: Iterable[bytes]) -> None:
        sql = "INSERT INTO sentence_sketches VALUES ((SELECT coalesce(max(key), 0) + 1 FROM sentence_sketches), ?)"
        self._connection.run_many(sql, ((sketch,) for sketch in sketches))

    def sketches_after(self, key: int) -> bytes:
        return self._connection.joined("SELECT sketch AS item FROM sentence_sketches WHERE key > ? ORDER BY key", key)

    def add_pairs(self, pairs: Iterable[tuple[int, int, float]]) -> None:
        """Store each pair of entries in both directions, with its closeness."""
        rows = []
        for entry, other, closeness in pairs:
            rows.append((entry, other, closeness))
            rows.append((other, entry, closeness))
        self._connection.run_many("INSERT INTO lookalikes VALUES (?, ?, ?) ON CONFLICT DO NOTHING", rows)

    def drop_comparable_pairs(self, entries: list[int]) -> None:
        """Delete the pairs between these entries and any other that has a vector."""
        embedded = "EXISTS (SELECT 1 FROM vectors WHERE vectors.entry = other)"
        sql = f"DELETE FROM lookalikes WHERE entry IN (?*) AND {embedded} RETURNING other, entry"
        mirrored = self._connection.run(sql, entries)
        self._connection.run_many("DELETE FROM lookalikes WHERE entry = ? AND other = ?", mirrored)

    def of(
        self, records: list[str], position: int, limit: int, *, in_question: bool = False
    ) -> dict[str, list[SimilarPair]]:
        """Return each record's similar claims, as they were worded at a position, the closest first.

        With `in_question`, a record gets only its judged and waiting pairs, and none if both hold in all of them.
        """
        of_sentence = f"AND {_IS_IN_QUESTION}" if in_question else ""
        of_pair = f"AND {_IS_JUDGED_OR_WAITING}" if in_question else ""
        last_assertion = (
            f"FROM assertions WHERE record = near.record AND stance = 'says' AND {VISIBLE} "
            "ORDER BY said_at DESC, ordinal DESC LIMIT 1"
        )
        sql = f"""
            SELECT asked, record, entry, other, closeness,
            coalesce((SELECT said_at {last_assertion}), 0), coalesce((SELECT ordinal {last_assertion}), 0),
            EXISTS (SELECT 1 FROM links WHERE source = near.record AND +kind = 'merged')
            OR EXISTS (SELECT 1 FROM links WHERE target = near.record AND kind = 'merged'),
            ours_judged, theirs_judged, back.label, back.replaces, back.both_hold, back.same,
            forth.label, forth.replaces, forth.both_hold, forth.same
            FROM (
                SELECT ours.record AS asked, theirs.record, pair.entry, pair.other, pair.closeness,
                our.judged AS ours_judged, their.judged AS theirs_judged,
                row_number() OVER (PARTITION BY ours.record ORDER BY pair.closeness DESC, pair.other DESC) AS place
                FROM entries AS ours
                CROSS JOIN sentences AS our CROSS JOIN lookalikes AS pair
                CROSS JOIN sentences AS their CROSS JOIN entries AS theirs
                WHERE ours.record {IN_ANY_TEXTS} AND our.entry = ours.key {of_sentence}
                AND pair.entry = our.entry AND their.entry = pair.other AND theirs.key = their.entry
                AND {_STANDS.format("our", "ours")} AND {_STANDS.format("their", "theirs")}
            ) AS near
            LEFT JOIN judgements AS back ON back.earlier = other AND back.later = entry AND back.part = ''
            LEFT JOIN judgements AS forth ON forth.earlier = entry AND forth.later = other AND forth.part = ''
            WHERE (place <= ? OR back.label <> 'both' OR forth.label <> 'both') {of_pair}
            ORDER BY closeness DESC, other DESC
        """
        rows = self._connection.run(sql, *[position] * 4, records, *[position] * 4, limit)
        found: dict[str, list[SimilarPair]] = {id: [] for id in records}
        for asked, id, ours, theirs, closeness, at, ordinal, merged, ours_judged, judged, *judgements in rows:
            pair = SimilarPair(
                record=id,
                our_entry=ours,
                entry=theirs,
                closeness=closeness,
                said=(at, ordinal),
                was_merged=bool(merged),
                is_ours_judged=bool(ours_judged),
                is_judged=bool(judged),
                as_earlier=_judgement(judgements[:4]),
                as_later=_judgement(judgements[4:]),
            )
            found[asked].append(pair)
        return found

    def tie(self, claim: str, others: list[str]) -> None:
        """Pair a claim loosely with each of the others, unless they are a pair already."""
        sql = (
            "SELECT record, key FROM entries CROSS JOIN sentences "
            "WHERE record IN (?*) AND +until IS NULL AND entry = key"
        )
        entries = dict(self._connection.run(sql, [claim, *others]))
        if claim in entries:
            self.add_pairs((entries[claim], entries[other], LOOSE) for other in others if other in entries)


def _judgement(columns: list[Any]) -> Judgement | None:
    return Judgement(*columns) if columns[0] else None
