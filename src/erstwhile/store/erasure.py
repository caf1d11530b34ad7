"""The only statements that take rows out of the ledger, or rewrite them in place."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import groupby
from typing import TypeVar

from erstwhile.model.identity import facets
from erstwhile.model.records import Assertion, Change, Link, Passage, Proposal, Record, Row
from erstwhile.store.engine import PAGE, Connection, in_pages
from erstwhile.store.index import EMBEDDABLE, Entry
from erstwhile.store.judgements import Judgements
from erstwhile.store.ledger import CHANGES, VERSIONED, Selection, read_stamp
from erstwhile.store.proposals import PROPOSALS

R = TypeVar("R", bound=Row)

PROJECT_NAME = "a project's name"

_STAMPED = ("records", "passages", "assertions")
_MOST_CLUES = 12  # with more, reading every row is as quick

_NAMES = [
    (PROJECT_NAME, "records", "project"),
    (PROJECT_NAME, "changes", "project"),
    ("a world's name", "records", "world"),
    ("a type's name", "records", "type"),
    ("an actor's name", "changes", "actor"),
    ("a model's name", "changes", "model"),
]


class LedgerEraser:
    """Finds, deletes and rewrites the ledger's rows for an erasure."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def every(self, row: type[R]) -> Iterator[R]:
        """Yield every version of a type of row, current or not."""
        return VERSIONED[row].every(self._connection, "key")

    def maybe_holding(self, row: type[R], columns: Sequence[str], clues: Collection[str]) -> Iterator[R]:
        """Yield the versions that have one of the clues in one of these columns, and perhaps others.

        A clue is small ASCII letters and digits. Any text that is not ASCII counts, since only Python can fold it.
        """
        if len(clues) > _MOST_CLUES or "" in clues:
            return self.every(row)
        holds = " OR ".join(["length({0}) <> octet_length({0})", *["lower({0}) LIKE ?"] * len(clues)])
        tests = [f"""("{column}" NOT IN ('', '[]', '{{}}') AND ({holds.format(column)}))""" for column in columns]
        return self._where(row, " OR ".join(tests), *(f"%{clue}%" for _ in columns for clue in clues))

    def messages(self, is_wanted: Callable[[str], bool]) -> Iterator[list[Passage]]:
        """Yield the pieces of each message, in any version, whose whole text is wanted."""
        rows = in_pages(self._connection, "passages", "key", "record, since, ordinal - piece, text")
        for _, group in groupby(rows, key=lambda row: row[1:4]):
            pieces = list(group)
            if is_wanted("".join([piece[4] for piece in pieces])):
                yield list(self._where(Passage, "key IN (?*)", [piece[0] for piece in pieces]))

    def assertions_resting_on(
        self, *, ids: list[str], successors: list[str], passages: list[str], or_any_evidence: bool
    ) -> Iterator[Assertion]:
        """Yield every version of the assertions that have one of these ids, successors or passages."""
        tests = ["+id IN (?*)", "successor IN (?*)", "+passage IN (?*)"]
        if or_any_evidence:
            tests.append("""quote || url || "commit" || path <> ''""")
        return self._where(Assertion, " OR ".join(tests), ids, successors, passages)

    def branches(self) -> set[str]:
        """Return the names of the branches in the stamps of the ledger's rows."""
        sql = " UNION ".join(f"SELECT code FROM {table} WHERE code <> ''" for table in _STAMPED)
        return {read_stamp(code).state.branch for (code,) in self._connection.run(sql)}

    def _where(self, row: type[R], condition: str, *values: object) -> Iterator[R]:
        """Yield the versions that meet a condition, in the order written, without holding them all in memory."""
        table = VERSIONED[row]
        sql = f"SELECT key, {table.columns} FROM {table.name} WHERE key > ? AND ({condition}) ORDER BY key LIMIT ?"
        after = -1
        while True:
            found = self._connection.run(sql, after, *values, PAGE)
            yield from (table.decode(version[1:]) for version in found)
            if len(found) < PAGE:
                return
            after = found[-1][0]

    def changes(self) -> Iterator[Change]:
        return CHANGES.every(self._connection, "position")

    def reasons(self) -> list[tuple[str, str]]:
        """Return the id and the reason of each change that has one."""
        return self._connection.run("SELECT id, reason FROM changes WHERE reason <> '' ORDER BY position")

    def changes_with_reason(self, reason: str) -> list[str]:
        return [id for (id,) in self._connection.run("SELECT id FROM changes WHERE reason = ?", reason)]

    def changes_among(self, ids: list[str]) -> list[str]:
        """Return those of the changes that this ledger holds, oldest first."""
        return [id for (id,) in self._connection.run("SELECT id FROM changes WHERE id IN (?*) ORDER BY position", ids)]

    def holders_of_passages(self) -> list[tuple[str, str]]:
        """Return the id and type of each source and note."""
        return self._connection.run("SELECT id, min(type) FROM records WHERE kind IN ('source', 'note') GROUP BY id")

    def proposals(self) -> Iterator[Proposal]:
        return PROPOSALS.every(self._connection, "id", "")

    def selected(self, position: int, selection: Selection) -> list[str]:
        where, values = selection.where(position)
        return [id for (id,) in self._connection.run(f"SELECT id FROM records WHERE {where} ORDER BY +key", *values)]

    def names(self) -> Iterator[tuple[str, str]]:
        """Yield each name that many records share, and so none takes with it, after what it is the name of."""
        for what, table, column in _NAMES:
            yield from ((what, name) for (name,) in self._connection.run(f"SELECT DISTINCT {column} FROM {table}"))

    def positions(self, row: type[Row], ids: list[str]) -> set[int]:
        """Return the positions of the changes that opened or closed a version of these rows."""
        found = self._connection.run(f"SELECT DISTINCT since, until FROM {VERSIONED[row].name} WHERE id IN (?*)", ids)
        return {position for bounds in found for position in bounds if position}

    def delete(self, row: type[Row], ids: list[str]) -> None:
        run = self._connection.run
        if row is Record:
            run("DELETE FROM facets WHERE version IN (SELECT key FROM records WHERE id IN (?*))", ids)
        run(f"DELETE FROM {VERSIONED[row].name} WHERE id IN (?*)", ids)
        run("DELETE FROM usage WHERE id IN (?*)", ids)

    def rewrite(self, row: type[R], ids: list[str], change: Callable[[R], R]) -> None:
        """Apply `change` to every version of these rows, also those that gave way within their own change."""
        table = VERSIONED[row]
        run = self._connection.run
        found = run(f"SELECT key, {table.columns} FROM {table.name} WHERE id IN (?*)", ids)
        versions = {values[0]: change(table.decode(values[1:])) for values in found}
        self._connection.run_many(
            f"{table.update} WHERE key = ?", ([*table.encode(version), key] for key, version in versions.items())
        )
        records = {key: version for key, version in versions.items() if isinstance(version, Record)}
        if records:
            run("DELETE FROM facets WHERE version IN (?*)", list(records))
            pairs = ((facet, key) for key, record in records.items() for facet in facets(record))
            self._connection.run_many("INSERT INTO facets VALUES (?, ?)", pairs)

    def unmerge(self, links: Sequence[Link]) -> None:
        """Mark the records that were merged into an erased one as having been active all along."""
        merged = (
            "SELECT 1 FROM links WHERE links.id = ? AND links.since <= records.since "
            "AND (links.until IS NULL OR links.until > records.since)"
        )
        self._connection.run_many(
            f"UPDATE records SET status = 'active' WHERE id = ? AND +status = 'merged' AND EXISTS ({merged})",
            ((link.source, link.id) for link in links),
        )

    def set_reasons(self, changes: list[str], reason: str) -> None:
        self._connection.run("UPDATE changes SET reason = ? WHERE id IN (?*)", reason, changes)

    def rename_project_in_changes(self, names: list[str], new: str) -> None:
        self._connection.run("UPDATE changes SET project = ? WHERE project IN (?*)", new, names)

    def delete_proposals(self, ids: list[str]) -> None:
        self._connection.run("DELETE FROM proposal_keys WHERE proposal IN (?*)", ids)
        self._connection.run("DELETE FROM proposals WHERE id IN (?*)", ids)

    def speakers_among(self, names: list[str]) -> set[str]:
        sql = "SELECT DISTINCT speaker FROM passages WHERE speaker IN (?*)"
        return {name for (name,) in self._connection.run(sql, names)}


class IndexEraser:
    """Takes erased text out of the search index's tables."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def entries_of(self, records: list[str]) -> list[tuple[Entry, bytes]]:
        """Return the records' open and closed entries in order, each with its packed info and no passage text."""
        sql = "SELECT key, record, passage, assertion, text, traits FROM entries WHERE record IN (?*) ORDER BY key"
        return [(Entry(*row[:5]), bytes(row[5])) for row in self._connection.run(sql, records)]

    def blank(self, keys: list[int], text: str, traits: bytes) -> None:
        """Empty these entries. They can't be deleted, because their keys are places in arrays."""
        run = self._connection.run
        sql = "UPDATE entries SET record = '', passage = '', assertion = '', text = ?, traits = ? WHERE key IN (?*)"
        run(sql, text, traits, keys)
        for table in ("unembedded", "sentences", "sentence_terms"):
            run(f"DELETE FROM {table} WHERE entry IN (?*)", keys)
        run("DELETE FROM lookalikes WHERE entry IN (?*) OR other IN (?*)", keys, keys)
        Judgements(self._connection).forget(keys)

    def reword(self, texts: dict[int, str]) -> None:
        """Give entries new texts, and queue them to be embedded again."""
        self._connection.run_many("UPDATE entries SET text = ? WHERE key = ?", ((texts[key], key) for key in texts))
        self._connection.run("DELETE FROM sentence_terms WHERE entry IN (?*)", list(texts))
        self._connection.run(f"INSERT INTO unembedded {EMBEDDABLE} AND key IN (?*) ON CONFLICT DO NOTHING", list(texts))
        judgements = Judgements(self._connection)
        judgements.forget(list(texts))
        judgements.queue(list(texts))

    def set_traits(self, traits: dict[int, bytes]) -> None:
        self._connection.run_many("UPDATE entries SET traits = ? WHERE key = ?", ((traits[key], key) for key in traits))

    def drop_vectors(self, keys: set[int]) -> None:
        """Delete the entries' vectors and sketches.

        The sketches of sentences are counted by their readers, and so are zeroed instead.
        """
        self._connection.run("DELETE FROM vectors WHERE entry IN (?*)", list(keys))
        self._connection.run("DELETE FROM sketches WHERE key IN (?*)", list(self._sketches("sketches", keys)))
        zeroed = [(bytes(size), key) for key, size in self._sketches("sentence_sketches", keys).items()]
        self._connection.run_many("UPDATE sentence_sketches SET sketch = ? WHERE key = ?", zeroed)

    def _sketches(self, table: str, entries: set[int]) -> dict[int, int]:
        """Return the size of each sketch of these entries, by its key. A sketch starts with its entry's key."""
        rows = in_pages(self._connection, table, "key", "sketch")
        return {key: len(sketch) for key, sketch in rows if int.from_bytes(sketch[:8], "little") in entries}

    def sift_fresh(self, sift: Callable[[int, bytes], bytes]) -> None:
        self._sift("fresh_postings", "last_entry", sift)

    def sift_sealed(self, sift: Callable[[int, bytes], bytes]) -> None:
        self._sift("postings", "key", sift)

    def _sift(self, table: str, column: str, sift: Callable[[int, bytes], bytes]) -> None:
        """Replace each block of postings with what `sift` leaves of it."""
        for key, block in in_pages(self._connection, table, column, "block"):
            left = sift(key, block)
            if not left:
                self._connection.run(f"DELETE FROM {table} WHERE {column} = ?", key)
            elif len(left) != len(block):
                self._connection.run(f"UPDATE {table} SET block = ? WHERE {column} = ?", left, key)

    def forget(self, records: list[str], speakers: list[int]) -> None:
        """Delete the index's numbers for these records, and these speakers' codes."""
        self._connection.run("DELETE FROM numbers WHERE record IN (?*)", records)
        self._connection.run("DELETE FROM speakers WHERE code IN (?*)", speakers)
