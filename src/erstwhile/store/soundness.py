"""Whether a space's file is whole, and whether its index agrees with its ledger. Nothing here writes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from erstwhile.store import copies
from erstwhile.store.engine import Connection
from erstwhile.store.erasure import in_pages

_WORDED = "SELECT record FROM entries WHERE until IS NULL AND passage = '' AND assertion = ''"
# Erasure leaves an entry in its place, without a record.
_DISAGREEMENTS = {
    "passages are not in the index": (
        "SELECT count(*) FROM passages WHERE until IS NULL "
        "AND id NOT IN (SELECT passage FROM entries WHERE until IS NULL)"
    ),
    "claims and entities are not in the index": (
        f"SELECT count(*) FROM records WHERE until IS NULL AND kind IN ('claim', 'entity') AND id NOT IN ({_WORDED})"
    ),
    "entries stand for nothing in the ledger": (
        "SELECT count(*) FROM entries WHERE record <> '' AND (record NOT IN (SELECT id FROM records) "
        "OR (passage <> '' AND passage NOT IN (SELECT id FROM passages)))"
    ),
    "entries are missing": "SELECT coalesce(max(key), 0) - count(*) FROM entries",
    "entries have no vector, and wait for none": (
        "SELECT count(*) FROM entries WHERE record <> '' "
        "AND key NOT IN (SELECT entry FROM vectors) AND key NOT IN (SELECT entry FROM unembedded)"
    ),
    "vectors have no entry": "SELECT count(*) FROM vectors WHERE entry NOT IN (SELECT key FROM entries)",
    "vectors and sketches are unpaired": "SELECT abs(count(*) - (SELECT count(*) FROM sketches)) FROM vectors",
    "vectors have the wrong size": (
        "SELECT count(*) FROM vectors WHERE length(vector) - 8 <> "
        "coalesce((SELECT CAST(value AS INTEGER) FROM index_state WHERE name = 'dimensions'), 0)"
    ),
}


@contextmanager
def snapshot(path: Path) -> Iterator[Connection]:
    """One state of the file, however much is written meanwhile. It neither creates nor migrates it."""
    with copies.opened_copy(path) as connection:
        connection.run("PRAGMA query_only = ON; BEGIN")
        yield connection


def verify(path: Path) -> copies.Summary:
    """Holds a space to what a backup has to meet."""
    with copies.opened_copy(path) as connection:
        connection.run("PRAGMA query_only = ON; BEGIN")
        summary = copies.summary_of(connection, path)
        if fault := copies.fault_in(connection, summary.changes):
            raise copies.Unusable(f"{path} is damaged ({fault}).")
    return summary


def disagreements(connection: Connection) -> list[str]:
    counts = {what: connection.run(sql)[0][0] for what, sql in _DISAGREEMENTS.items()}
    return [f"{what} ({count:,})" for what, count in counts.items() if count]


def first_change_at(connection: Connection) -> int:
    return int(connection.run("SELECT coalesce(min(at), 0) FROM changes")[0][0])


def fresh_blocks(connection: Connection) -> Iterator[bytes]:
    return (block for _, block in in_pages(connection, "fresh_postings", "last_entry", "block"))


def sealed_blocks(connection: Connection) -> Iterator[bytes]:
    return (block for _, block in in_pages(connection, "postings", "key", "block"))
