"""A space's search index, held against its ledger."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from erstwhile.clients.doctor.results import Result, failure, ok, warning
from erstwhile.clients.setup import multilingual
from erstwhile.recall.index import embedding, postings, update
from erstwhile.recall.index.entries import LAYOUT, EntryInfo
from erstwhile.store.engine import Connection
from erstwhile.store.index import Index, disagreements, fresh_blocks, sealed_blocks
from erstwhile.store.ledger import Ledger
from erstwhile.store.storage import storage_of
from erstwhile.system.settings import Settings

_KEY_BITS = 2 ** (postings.HASH_SHIFT - postings.KEY_SHIFT) - 1
_LONGEST = 0xFFFF


def check_index(settings: Settings, name: str) -> Result:
    """Check that a space's entries, keywords and vectors agree with its ledger."""
    mend = f"Run `erstwhile reindex --full --space {name}`."
    with storage_of(settings).snapshot(name) as connection:
        if Index(connection).state().get("version") != update.VERSION:
            return warning("index", f"The index of {name} is another version's, so the next start will be slow.", mend)
        faults = disagreements(connection) or _keyword_faults(connection)
    if faults:
        return failure("index", f"The index of {name} disagrees with the ledger: {'; '.join(faults)}.", mend)
    return ok("index", f"The entries, keywords and vectors of {name} agree with the ledger.")


def check_vectors(settings: Settings, name: str, fingerprint: str) -> Result:
    """Check that a space's vectors are this model's, and that it knows the space's language.

    A backlog is no fault: a server works it off by itself.
    """
    with storage_of(settings).snapshot(name) as connection:
        index = Index(connection)
        is_same = embedding.matches(index, fingerprint)
        backlog = index.backlog()
    if not is_same:
        summary = f"The vectors of {name} are from another model, so search goes by keywords alone."
        return failure("vectors", summary, f"Run `erstwhile reindex --space {name}`.")
    reason = multilingual.reason_to_switch(settings, name)
    if reason:
        return warning("vectors", reason, multilingual.how_to_switch(settings))
    waiting = f" (still to be made: {backlog:,})" if backlog else ""
    return ok("vectors", f"The vectors of {name} are this model's{waiting}.")


def _keyword_faults(connection: Connection) -> list[str]:
    try:
        wrong = _wrongly_posted(connection)
    except (ValueError, IndexError):
        return ["its keywords can't be read"]
    return [f"entries have the wrong keywords ({wrong:,})"] if wrong else []


def _wrongly_posted(connection: Connection) -> int:
    """Count the entries whose postings don't add up to their length in terms, which spares analysing each text."""
    index = Index(connection)
    size = index.next_key()
    packed = index.traits_between(0, size)
    if len(packed) != (size - 1) * LAYOUT.size:
        raise ValueError("traits of the wrong size")
    lengths = np.array([0, *(EntryInfo(*row).length for row in LAYOUT.iter_unpack(packed))])
    posted = np.zeros(size, np.int64)
    capped = lengths == _LONGEST
    for block in _blocks(connection):
        keys = (block >> postings.KEY_SHIFT) & _KEY_BITS
        counts = block & postings.MOST_OFTEN
        np.add.at(posted, keys, counts)
        capped[keys[counts == postings.MOST_OFTEN]] = True
    # Erasing a title takes its terms from the passages under it, and leaves their lengths.
    may_fall_short = capped | bool(Ledger(connection).changes(verb="erase"))
    return int(np.count_nonzero((posted != lengths) & ~(may_fall_short & (posted > 0))))


def _blocks(connection: Connection) -> Iterator[NDArray[Any]]:
    """Yield the postings of terms. Those of other forms of a word are no part of an entry's length."""
    for block in fresh_blocks(connection):
        fresh = np.frombuffer(block, postings.FRESH)
        is_form = np.isin(fresh["bucket"], postings.FORM_BUCKETS)
        yield fresh["posting"][~is_form].astype(np.int64)
    for bucket, block in sealed_blocks(connection):
        if bucket not in postings.FORM_BUCKETS:
            yield np.frombuffer(block, "<i8")
