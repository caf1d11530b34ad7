"""The search index's tables: entries, their keywords and their vectors, and checks that they fit the ledger."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, get_args

from erstwhile.model.records import Status
from erstwhile.store.engine import Connection, in_pages, next_key
from erstwhile.store.judgements import Judgements
from erstwhile.store.ledger import VISIBLE, Selection
from erstwhile.store.similar import SimilarPairs

BUCKETS = 2048
_BUCKETS_MERGED_AT_ONCE = 256
BACKLOG_COUNTED = 65  # enough to tell a small backlog from a large one
# Most of a session's steps are these, and they are sought by their exact words, so they get no vector.
KEYWORD_ONLY_STEPS = ("command", "files")

# The keys of the entries that get a vector.
EMBEDDABLE = (
    "SELECT key FROM entries WHERE record <> '' AND NOT EXISTS "
    f"(SELECT 1 FROM passages WHERE id = entries.passage AND step IN {KEYWORD_ONLY_STEPS})"
)
_TEXT = "text || coalesce((SELECT text FROM passages WHERE id = entries.passage LIMIT 1), '')"
# Used with EXCEPT and not NOT IN, which PostgreSQL runs in quadratic time once a table outgrows its working memory.
_COUNT = "SELECT count(*) FROM ({}) AS found"
# Erasure leaves an entry in its place, without a record.
_DISAGREEMENTS = {
    "passages are not in the index": _COUNT.format(
        "SELECT id FROM passages WHERE until IS NULL EXCEPT SELECT passage FROM entries WHERE until IS NULL"
    ),
    "claims and entities are not in the index": _COUNT.format(
        "SELECT id FROM records WHERE until IS NULL AND kind IN ('claim', 'entity') "
        "EXCEPT SELECT record FROM entries WHERE until IS NULL AND passage = '' AND assertion = ''"
    ),
    "entries stand for nothing in the ledger": (
        "SELECT count(*) FROM entries WHERE record <> '' "
        "AND (NOT EXISTS (SELECT 1 FROM records WHERE id = entries.record) "
        "OR (passage <> '' AND NOT EXISTS (SELECT 1 FROM passages WHERE id = entries.passage)))"
    ),
    "entries are missing": "SELECT coalesce(max(key), 0) - count(*) FROM entries",
    "entries have no vector, and wait for none": _COUNT.format(
        f"{EMBEDDABLE} EXCEPT SELECT entry FROM vectors EXCEPT SELECT entry FROM unembedded"
    ),
    "vectors have no entry": _COUNT.format("SELECT entry FROM vectors EXCEPT SELECT key FROM entries"),
    "vectors and sketches are unpaired": "SELECT abs(count(*) - (SELECT count(*) FROM sketches)) FROM vectors",
}
# A sketch is a few keys, then a bit for each dimension, in words of eight bytes.
_KEYS_IN_SKETCH = {"sketches": 1, "sentence_sketches": 3}


class Blocks:
    """The keyword index's tables. `recall/index/postings.py` says what the blocks hold."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def add_fresh(self, last_entry: int, block: bytes) -> None:
        self._connection.run("INSERT INTO fresh_postings VALUES (?, ?)", last_entry, block)

    def fresh_after(self, entry: int) -> bytes:
        """Return the postings that are in no segment yet, for the entries after this one."""
        sql = "SELECT block AS item FROM fresh_postings WHERE last_entry > ? ORDER BY last_entry"
        return self._connection.joined(sql, entry)

    def sealed(self) -> tuple[int, int]:
        """Return the number of the last segment, and the last entry in it."""
        found = self._connection.run("SELECT number, last_entry FROM segments ORDER BY number DESC LIMIT 1")
        return found[0] if found else (0, 0)

    def seal(self, last_entry: int, buckets: Iterable[tuple[int, bytes]]) -> None:
        """Replace the fresh postings with a new segment."""
        number = next_key(self._connection, "segments", "number")
        self._connection.run("INSERT INTO segments VALUES (?, ?)", number, last_entry)
        rows = ((number * BUCKETS + bucket, block) for bucket, block in buckets)
        self._connection.run_many("INSERT INTO postings VALUES (?, ?)", rows)
        self._connection.run("DELETE FROM fresh_postings")

    def segments(self) -> list[int]:
        """Return the segments' numbers in order. Merging leaves gaps between them."""
        return [number for (number,) in self._connection.run("SELECT number FROM segments ORDER BY number")]

    def merge(self, segments: list[int]) -> None:
        """Join neighbouring segments into the last of them."""
        *earlier, last = segments
        for start in range(0, BUCKETS, _BUCKETS_MERGED_AT_ONCE):
            buckets = range(start, start + _BUCKETS_MERGED_AT_ONCE)
            joined = self.buckets(buckets, segments)
            ranges = [(number * BUCKETS + buckets.start, number * BUCKETS + buckets.stop) for number in segments]
            self._connection.run_many("DELETE FROM postings WHERE key >= ? AND key < ?", ranges)
            rows = [(last * BUCKETS + bucket, block) for bucket, block in joined.items() if block]
            self._connection.run_many("INSERT INTO postings VALUES (?, ?)", rows)
        self._connection.run("DELETE FROM segments WHERE number IN (?*)", earlier)

    def bucket(self, bucket: int, segments: Sequence[int]) -> bytes:
        """Return one bucket of each of these segments, end to end."""
        keys = [number * BUCKETS + bucket for number in segments]
        return self._connection.joined("SELECT block AS item FROM postings WHERE key IN (?*) ORDER BY key", keys)

    def buckets(self, buckets: Iterable[int], segments: Sequence[int]) -> dict[int, bytes]:
        """Return what `bucket` does for each of several buckets, in one statement."""
        blocks: dict[int, list[bytes]] = {bucket: [] for bucket in buckets}
        keys = [number * BUCKETS + bucket for number in segments for bucket in blocks]
        if keys:
            sql = "SELECT key, block FROM postings WHERE key IN (?*) ORDER BY key"
            for key, block in self._connection.run(sql, keys):
                blocks[key % BUCKETS].append(block)
        return {bucket: b"".join(found) for bucket, found in blocks.items()}

    def clear(self) -> None:
        for table in ("fresh_postings", "postings", "segments"):
            self._connection.run(f"DELETE FROM {table}")


@dataclass(frozen=True, slots=True)
class Entry:
    """One searchable text, and the row of the ledger that it comes from."""

    key: int
    record: str
    passage: str
    assertion: str
    text: str


class Origin(NamedTuple):
    """The ids of an entry's record, and of its passage if it is one."""

    record: str
    passage: str


@dataclass(frozen=True, slots=True)
class IndexState:
    """How far the index has got, and which model made its vectors."""

    epoch: str  # changes whenever anything but an addition happens to the index
    embedder: str  # the model's fingerprint; empty until there is a vector
    dimensions: int
    last_entry: int
    last_sketch: int
    last_segment: int
    backlog: int  # the entries that wait for a vector, counted up to `BACKLOG_COUNTED`
    languages: tuple[str, ...]  # those other than English that some entry may be in


class Index:
    """The search index as one transaction sees it."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.blocks = Blocks(connection)
        self.similar = SimilarPairs(connection)
        self.judgements = Judgements(connection)
        self.vector_table = connection.vectors

    def state(self) -> dict[str, str]:
        """Return the index's named values, such as its version and its epoch."""
        return dict(self._connection.run("SELECT name, value FROM index_state"))

    def summary(self) -> IndexState:
        """Return in one statement all that a search must know of the index before it uses it."""
        sql = f"""
            SELECT coalesce((SELECT value FROM index_state WHERE name = 'epoch'), ''),
            coalesce((SELECT value FROM index_state WHERE name = 'embedder'), ''),
            coalesce((SELECT value FROM index_state WHERE name = 'languages'), ''),
            coalesce((SELECT value FROM index_state WHERE name = 'dimensions'), '0'),
            (SELECT coalesce(max(key), 0) FROM entries),
            (SELECT coalesce(max(key), 0) FROM sketches),
            (SELECT coalesce(max(number), 0) FROM segments),
            (SELECT count(*) FROM (SELECT 1 FROM unembedded LIMIT {BACKLOG_COUNTED}) AS few)
        """
        epoch, embedder, languages, *numbers = self._connection.run(sql)[0]
        dimensions, last_entry, last_sketch, last_segment, backlog = map(int, numbers)
        held = tuple(languages.split())
        return IndexState(epoch, embedder, dimensions, last_entry, last_sketch, last_segment, backlog, held)

    def add_languages(self, languages: set[str]) -> None:
        """Note that some entries are indexed under these languages' forms."""
        known = set(self.state().get("languages", "").split())
        if not languages <= known:
            self.set_state("languages", " ".join(sorted(known | languages)))

    def set_state(self, name: str, value: str) -> None:
        sql = "INSERT INTO index_state VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
        self._connection.run(sql, name, value)

    def number(self, record: str) -> int:
        """Return the number that stands for a record in its entries, giving it one if it has none."""
        found = self._connection.run("SELECT number FROM numbers WHERE record = ?", record)
        return int(found[0][0]) if found else self.assign_number(record)

    def assign_number(self, record: str) -> int:
        """Give a new record its number. In an index that is being rebuilt, it keeps the one that it had."""
        sql = (
            "INSERT INTO numbers VALUES ((SELECT coalesce(max(number), 0) + 1 FROM numbers), ?) "
            "ON CONFLICT (record) DO UPDATE SET record = excluded.record RETURNING number"
        )
        return int(self._connection.run(sql, record)[0][0])

    def numbers_in(self, position: int, selection: Selection) -> str:
        """Return the numbers of a selection's records, separated by spaces."""
        where, values = selection.where(position)
        return self._numbers(f"SELECT id FROM records WHERE {where}", *values)

    def numbers_outside(self, position: int, selection: Selection) -> str:
        """Return the numbers of the records that a broad selection leaves out, which are the few."""
        statuses = [status for status in get_args(Status) if status not in selection.statuses]
        worlds = [world for world in self._worlds() if selection.worlds and world not in selection.worlds]
        either = " UNION ALL ".join(
            f"SELECT id FROM records WHERE {column} IN (?*) AND {VISIBLE}" for column in ("status", "world")
        )
        return self._numbers(either, statuses, position, position, worlds, position, position)

    def _numbers(self, ids: str, *values: object) -> str:
        sql = f"SELECT number AS item FROM ({ids}) AS chosen CROSS JOIN numbers WHERE record = chosen.id"
        return self._connection.listed(sql, *values)

    def _worlds(self) -> list[str]:
        """Return every world, hopping along the index from each to the next: DISTINCT would read every record."""
        sql = """
            WITH RECURSIVE worlds (name) AS (
                SELECT min(world) FROM records WHERE world > ''
                UNION ALL
                SELECT (SELECT min(world) FROM records WHERE world > worlds.name) FROM worlds WHERE name IS NOT NULL
            )
            SELECT name FROM worlds WHERE name IS NOT NULL
        """
        return [world for (world,) in self._connection.run(sql)]

    def next_key(self) -> int:
        return next_key(self._connection, "entries")

    def add(self, entries: Sequence[tuple[Entry, bytes]]) -> None:
        """Add entries, each with its packed traits."""
        self._connection.run_many(
            "INSERT INTO entries (key, traits, record, passage, assertion, text) VALUES (?, ?, ?, ?, ?, ?)",
            ((entry.key, info, entry.record, entry.passage, entry.assertion, entry.text) for entry, info in entries),
        )

    def add_to_backlog(self, keys: Iterable[int]) -> None:
        self._connection.run_many("INSERT INTO unembedded VALUES (?)", ((key,) for key in keys))

    def take_from_backlog(self, keys: list[int]) -> list[int]:
        """Remove these entries from the backlog, and return in order those that were still in it."""
        taken = self._connection.run("DELETE FROM unembedded WHERE entry IN (?*) RETURNING entry", keys)
        return sorted(key for (key,) in taken)

    def add_speakers(self, called: Iterable[tuple[str, int]]) -> None:
        """Add pairs of a name and the code of a speaker who goes by it."""
        self._connection.run_many("INSERT INTO speakers VALUES (?, ?) ON CONFLICT DO NOTHING", called)

    def speakers(self) -> dict[str, list[int]]:
        """Return the codes of the speakers who go by each name."""
        found: dict[str, list[int]] = {}
        for name, code in self._connection.run("SELECT name, code FROM speakers ORDER BY 1, 2"):
            found.setdefault(name, []).append(code)
        return found

    def close(self, keys: list[int], position: int) -> None:
        """Hide entries from a position on."""
        self._connection.run("UPDATE entries SET until = ? WHERE key IN (?*)", position, keys)

    def open_entries(self, record: str) -> list[Entry]:
        """Return a record's standing entries, without their passages' text."""
        sql = "SELECT key, record, passage, assertion, text FROM entries WHERE record = ? AND +until IS NULL"
        return [Entry(*row) for row in self._connection.run(f"{sql} ORDER BY key", record)]

    def talk_before(self, position: int, record: str, ordinal: int) -> int:
        """Return the key of the last indexed passage before a place in a conversation that is no step, or 0."""
        passage = f"""
            SELECT id FROM passages WHERE record = ? AND ordinal < ? AND step = '' AND {VISIBLE}
            ORDER BY ordinal DESC LIMIT 1
        """
        sql = f"SELECT key FROM entries WHERE record = ? AND +until IS NULL AND passage = ({passage})"
        found = self._connection.run(f"{sql} ORDER BY key DESC LIMIT 1", record, record, ordinal, position, position)
        return int(found[0][0]) if found else 0

    def entries(self, keys: list[int], *, texts: bool = True) -> dict[int, Entry]:
        """Return these entries by key."""
        text = _TEXT if texts else "''"
        sql = f"SELECT key, record, passage, assertion, {text} FROM entries WHERE key IN (?*) ORDER BY key"
        return {row[0]: Entry(*row) for row in self._connection.run(sql, keys)}

    def origins(self, keys: list[int]) -> dict[int, Origin]:
        """Return what these entries come from, by key."""
        rows = self._connection.run("SELECT key, record, passage FROM entries WHERE key IN (?*)", keys)
        return {key: Origin(record, passage) for key, record, passage in rows}

    def traits_between(self, after: int, upto: int) -> bytes:
        """Return the packed traits of a range of entries, end to end."""
        sql = "SELECT traits AS item FROM entries WHERE key > ? AND key <= ? ORDER BY key"
        return self._connection.joined(sql, after, upto)

    def closed_after(self, position: int) -> str:
        """Return pairs of an entry's key and the position that closed it, separated by spaces."""
        return self._connection.listed("SELECT key || ' ' || until AS item FROM entries WHERE until > ?", position)

    def backlog(self, at_most: int = 2**31) -> int:
        """Return how many entries wait for a vector."""
        sql = "SELECT count(*) FROM (SELECT 1 FROM unembedded LIMIT ?) AS few"
        return int(self._connection.run(sql, at_most)[0][0])

    def unembedded(self, limit: int, *, below: int = 2**31) -> list[int]:
        """Return the entries that wait for a vector, the last added first."""
        sql = "SELECT entry FROM unembedded WHERE entry < ? ORDER BY entry DESC LIMIT ?"
        return [key for (key,) in self._connection.run(sql, below, limit)]

    def backlog_traits(self, after: int, limit: int) -> list[tuple[int, bytes]]:
        """Return the keys and packed traits of the next entries that wait for a vector."""
        sql = """SELECT entry, (SELECT traits FROM entries WHERE key = entry) FROM unembedded
            WHERE entry > ? ORDER BY entry LIMIT ?"""
        return [(key, bytes(traits or b"")) for key, traits in self._connection.run(sql, after, limit)]

    def waiting_among(self, keys: list[int]) -> list[int]:
        """Return those of the entries that wait for a vector."""
        return [key for (key,) in self._connection.run("SELECT entry FROM unembedded WHERE entry IN (?*)", keys)]

    def add_vectors(self, packed: Mapping[int, tuple[bytes, bytes]]) -> None:
        """Store each entry's vector and sketch."""
        self._connection.vectors.add((key, vector) for key, (vector, _) in packed.items())
        sql = "INSERT INTO sketches VALUES ((SELECT coalesce(max(key), 0) + 1 FROM sketches), ?)"
        self._connection.run_many(sql, ((sketch,) for _, sketch in packed.values()))

    def sketches_between(self, after: int, upto: int) -> bytes:
        """Return a range of sketches, end to end."""
        return self._connection.joined("SELECT sketch AS item FROM sketches WHERE key > ? AND key <= ?", after, upto)

    def vectors(self, keys: list[int]) -> bytes:
        """Return packed vectors, each of which starts with its entry's key."""
        return self._connection.vectors.packed(keys)

    def clear_vectors(self) -> None:
        """Drop every vector, and queue every entry for a new one."""
        for table in ("vectors", "sketches", "sentence_sketches", "unembedded"):
            self._connection.run(f"DELETE FROM {table}")
        self._connection.run(f"INSERT INTO unembedded {EMBEDDABLE}")

    def clear(self) -> None:
        for table in ("entries", "speakers", "sentences", "sentence_terms", "lookalikes"):
            self._connection.run(f"DELETE FROM {table}")
        self._connection.run("DELETE FROM index_state WHERE name = 'languages'")
        self.blocks.clear()
        self.judgements.clear()
        self.clear_vectors()


def disagreements(connection: Connection) -> list[str]:
    """Return each way in which the index disagrees with the ledger, with a count."""
    counts = {what: connection.run(sql)[0][0] for what, sql in _DISAGREEMENTS.items()}
    dimensions = int(Index(connection).state().get("dimensions", 0))
    counts["vectors have the wrong size"] = connection.vectors.misfits(dimensions)
    words = math.ceil(dimensions / 64)
    counts["sketches have the wrong size"] = sum(
        connection.run(f"SELECT count(*) FROM {table} WHERE length(sketch) <> ?", 8 * (keys + words))[0][0]
        for table, keys in _KEYS_IN_SKETCH.items()
    )
    return [f"{what} ({count:,})" for what, count in counts.items() if count]


def first_change_at(connection: Connection) -> int:
    return int(connection.run("SELECT coalesce(min(at), 0) FROM changes")[0][0])


def fresh_blocks(connection: Connection) -> Iterator[bytes]:
    return (block for _, block in in_pages(connection, "fresh_postings", "last_entry", "block"))


def sealed_blocks(connection: Connection) -> Iterator[tuple[int, bytes]]:
    """Yield each sealed block with its bucket."""
    return ((key % BUCKETS, block) for key, block in in_pages(connection, "postings", "key", "block"))
